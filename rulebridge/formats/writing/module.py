"""What exports to programming languages share: an `if` for each rule, on variables.

Each tested column is read and checked once. A missing number is then NaN and missing text is "",
so that most tests fail on them without a guard. Any other missing value is the language's null.
"""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from rulebridge.formats.writing.writer import Terms, Writer, variables
from rulebridge.language import print_condition
from rulebridge.model import Comments, Compare, Domain, Missing, Model, Normal, OneOf, Rule, Value
from rulebridge.model.formulas import Formula, Operator
from rulebridge.model.rule_base import RECOUNT, STALE_COUNTS

#: Up to 60 characters, ending after a space if there is one.
_PIECE = re.compile(r".{1,60}\Z|.{1,59} |.{60}", re.DOTALL)
_WIDTH = 88


class Group(str):
    """Code on one line that remembers its parts, so that `lines` can break it between them.

    It is a `str` because writers join and compare their terms as text. `joint` is a comma, an
    operator or nothing. With a `closing`, broken parts are indented between the two brackets.
    """

    opening: str
    parts: list[str]
    joint: str
    closing: str
    #: What follows the last part of a list that is broken.
    last_comma = ","

    def __new__(
        cls, opening: str, parts: Iterable[str], joint: str, closing: str = "", flat: str = ""
    ) -> Self:
        """`flat` is how to write it on one line, if not as its parts in a row."""
        parts = list(parts)
        gap = {",": ", ", "": " "}.get(joint, f" {joint} ")
        group = super().__new__(cls, flat or opening + gap.join(parts) + closing)
        group.opening, group.parts, group.joint, group.closing = opening, parts, joint, closing
        return group


class Statement(NamedTuple):
    """Only `code` may be broken over lines."""

    before: str
    code: str


def fits(line: str) -> bool:
    if len(line) > _WIDTH or line.isascii():
        return len(line) <= _WIDTH
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in line) <= _WIDTH


def lines(code: str, indent: str, step: str, before: str = "", after: str = "") -> Iterator[str]:
    """`code` between `before` and `after`, with its outermost groups broken until it fits."""
    whole = indent + before + code + after
    if fits(whole) or not isinstance(code, Group) or not code.parts:
        yield whole
    elif not code.closing:
        yield from _parts(code, indent, step, before + code.opening, after)
    else:
        yield indent + before + code.opening
        if code.joint != ",":
            yield from _parts(code, indent + step, step, "", "")
        elif any(isinstance(part, Group) for part in code.parts):
            for part in code.parts[:-1]:
                yield from lines(part, indent + step, step, after=",")
            yield from lines(code.parts[-1], indent + step, step, after=code.last_comma)
        else:
            *earlier, last = _filled(code.parts, indent + step)
            yield from (*earlier, last.removesuffix(",") + code.last_comma)
        yield indent + code.closing + after


def _parts(group: Group, indent: str, step: str, before: str, after: str) -> Iterator[str]:
    for number, part in enumerate(group.parts, start=1):
        yield from lines(part, indent, step, before, after if number == len(group.parts) else "")
        before = f"{group.joint} " if group.joint else ""


def _filled(values: list[str], indent: str) -> Iterator[str]:
    line = f"{indent}{values[0]},"
    for value in values[1:]:
        if fits(f"{line} {value},"):
            line += f" {value},"
        else:
            yield line
            line = f"{indent}{value},"
    yield line


class ModuleWriter(Writer):
    #: The words for `and`, `or`, `==`, `!=` and `None`.
    words: ClassVar[Mapping[str, str]]
    #: Keywords, and the names that the code beside the rules' variables uses.
    reserved: ClassVar[frozenset[str]]
    #: The values that are held as text.
    textual: ClassVar[tuple[Domain, ...]] = (Domain.TEXT,)
    #: One level of indentation.
    step: ClassVar[str]
    #: What the documented types call each kind of value.
    types: ClassVar[Mapping[Domain, str]]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.variable = variables(model.inputs, self.join_words, self.reserved)
        #: What each variable holds.
        self.domain = model.inputs

    def render(self, folder: str, **context: Any) -> str:
        return super().render(folder, **self.context(), **context)

    def context(self) -> dict[str, Any]:
        """What the templates of both languages get."""
        return {
            "domains": set(self.model.inputs.values()),
            "no_probabilities": f"{STALE_COUNTS}; {RECOUNT}, and export them again",
        }

    @staticmethod
    @abstractmethod
    def join_words(words: list[str]) -> str: ...

    @abstractmethod
    def is_nan(self, variable: str, negated: bool) -> str: ...

    def remarks(self, comments: Comments | Sequence[str]) -> list[str]:
        """Comment lines, unless they are all blank."""
        return list(map(self.comment_line, comments)) if any(map(self.comment, comments)) else []

    def terms(self, condition: Normal) -> Terms:
        terms = super().terms(condition)
        # Linters object to `x and False`.
        return [self.never] if self.never in terms else terms

    def each_literal(self, values: Iterable[Value]) -> list[str]:
        return list(map(self.literal, values))

    def comparand(self, value: Value) -> str:
        """A literal to compare a variable with."""
        return self.literal(value)

    def compare(self, test: Compare) -> Terms:
        comparison = f"{self.variable[test.attribute]} {test.op} {self.comparand(test.value)}"
        return [*self.order_guard(test.attribute), comparison]

    def order_guard(self, name: str) -> Terms:
        """A missing date, unlike NaN, does not fail an order test by itself."""
        is_date = self.domain[name] is Domain.DATE
        return self.missing(Missing(name, negated=True)) if is_date else []

    def one_of(self, test: OneOf) -> Terms:
        variable = self.variable[test.attribute]
        guard = self.missing(Missing(test.attribute, negated=True)) if test.negated else []
        if len(test.values) > 1:
            return [*guard, *self.in_set(variable, test.values, test.negated)]
        return [*guard, self.equals(variable, test.values[0], test.negated)]

    def in_set(self, variable: str, values: Sequence[Value], negated: bool) -> Terms:
        """For a language that cannot write a set, a test of each value."""
        each = [self.equals(variable, value, negated) for value in values]
        return each if negated else [self.any_of([[term] for term in each])]

    def missing(self, test: Missing) -> Terms:
        name = test.attribute
        return [self.is_missing(self.variable[name], self.domain[name], test.negated)]

    def is_missing(self, code: str, domain: Domain, negated: bool) -> str:
        if domain is Domain.NUMBER:
            return self.is_nan(code, negated)
        return self.equals(code, "" if domain in self.textual else None, negated)

    def equals(self, variable: str, value: Value | None, negated: bool) -> str:
        other = self.words["None"] if value is None else self.comparand(value)
        return f"{variable} {self.words['!=' if negated else '==']} {other}"

    def all_of(self, terms: Terms, opening: str = "", closing: str = "") -> Group:
        """The terms as one expression. A lone `or` needs no brackets of its own there."""
        first = terms[0]
        if len(terms) == 1 and isinstance(first, Group) and first.joint == self.words["or"]:
            return Group(opening, first.parts, first.joint, closing)
        return Group(opening, terms, self.words["and"], closing)

    def any_of(self, choices: Sequence[Terms]) -> str:
        parts = (self.all_of(terms, "(", ")") if len(terms) > 1 else terms[0] for terms in choices)
        return Group("(", parts, self.words["or"], ")")

    def bracketed(self, formula: Formula) -> str:
        return Group("(", [self.formula(formula)], "", ")")

    def operation(self, operator: Operator, operands: Sequence[str]) -> str:
        return Group("", operands, operator)

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return self.listed(f"{function}(", arguments, ")")

    def listed(self, opening: str, parts: Iterable[str], closing: str) -> str:
        return Group(opening, parts, ",", closing)

    def enclosed(self, opening: str, code: str, closing: str) -> str:
        """`code` in brackets. If it has brackets of its own, both open on one line."""
        if isinstance(code, Group) and code.closing:
            return Group(opening + code.opening, code.parts, code.joint, code.closing + closing)
        return Group(opening, [code], "", closing)

    def rule_text(self, rule: Rule, opening: str, joint: str, closing: str = "") -> str:
        """The condition as the rules spell it."""
        text = print_condition(rule.condition, self.model.attribute)
        return self.long_text(text, opening, joint, closing)

    def long_text(self, text: str, opening: str, joint: str, closing: str = "") -> str:
        """A string literal, which is written in pieces if it does not fit on a line."""
        return Group(
            opening, self.each_literal(_PIECE.findall(text)), joint, closing, self.literal(text)
        )

    def wrap(self, depth: int, before: str, code: str, after: str = "") -> str:
        """A statement at this depth of indentation, on as many lines as it needs."""
        return "\n".join(lines(code, self.step * depth, self.step, before, after))
