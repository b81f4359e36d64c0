"""Python: a module that needs only the standard library."""

import ast
import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cache
from typing import ClassVar

from rulebridge._support.diagnostics import log, quote
from rulebridge.formats import tags
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.python.vocabulary import CONTINUED, RULES_FUNCTION, TYPES, helper_checksum
from rulebridge.formats.writing.module import Group, ModuleWriter, fits
from rulebridge.formats.writing.writer import Terms, sample_model, tags_beside_classes
from rulebridge.model import (
    Between,
    Counts,
    Domain,
    Missing,
    Model,
    Normal,
    OneOf,
    Policy,
    Value,
)
from rulebridge.model.formulas import Precedence

#: Comments that a type checker, linter or formatter would take for an order.
_DIRECTIVE = re.compile(r"\s*(noqa|(type|mypy|pyright|ruff|flake8|fmt|isort)\s*:)", re.IGNORECASE)


class Python(ModuleWriter):
    language = "Python"
    never = "False"
    choice_precedence = Precedence.CHOICE
    step = "    "
    words: ClassVar = {word: word for word in ("and", "or", "==", "!=", "None")}
    types = TYPES
    reserved = frozenset(
        {*keyword.kwlist, *types.values()}
        | {"abs", "datetime", "int", "isnan", "l", "list", "max", "min", "nan", "row", "sum"}
        | {"tuple", "type", "votes"}
    )

    @staticmethod
    def join_words(words: list[str]) -> str:
        return "_".join(words).lower()

    def literal(self, value: Value) -> str:
        if isinstance(value, date):
            return f"date({value.year}, {value.month}, {value.day})"
        if not isinstance(value, str):
            return repr(value)
        return '"' + '\\"'.join(repr(piece)[1:-1] for piece in value.split('"')) + '"'

    def comparand(self, value: Value) -> str:
        # CPython compares a float with a float twice as fast as with an int.
        return self.literal(float(value) if type(value) is int else value)

    def comment_line(self, text: str) -> str:
        return f"{'#:' if _DIRECTIVE.match(text) else '#'} {self.comment(text)}".rstrip()

    def own_remarks(self, comments: Sequence[str]) -> list[str]:
        return self.remarks(tags.escaped(comments))

    def declarations(self) -> Iterator[str]:
        return self._tagged(tags_beside_classes(self.model))

    def caption(self, position: int, *, named: bool = True, counted: bool = True) -> Iterable[str]:
        """The comment lines above one outcome. The options say what its code holds."""
        comments = tags.remarks(self.model, position, named=named, counted=counted)
        if any(map(self.comment, comments)):
            return self._tagged(comments)
        # Linters object to a bare `#` that stands alone.
        return ["#:"] * len(comments)

    def _tagged(self, comments: Iterable[str]) -> Iterator[str]:
        """Comment lines, with long tags broken so that linters accept them at any depth."""
        for comment in comments:
            is_tag = re.match("@[a-z]", comment)
            line, *words = re.split(r"(?<=\S) (?=\S)", comment) if is_tag else [comment]
            for word in words:
                if fits(f"{2 * self.step}# {line} {word}"):
                    line += f" {word}"
                else:
                    yield self.comment_line(line)
                    line = CONTINUED + word
            yield self.comment_line(line)

    def between(self, test: Between) -> Terms:
        chain = [
            self.comparand(test.low),
            f"{test.low_op} {self.variable[test.attribute]}",
            f"{test.high_op} {self.comparand(test.high)}",
        ]
        return [*self.order_guard(test.attribute), Group("", chain, "")]

    def terms(self, condition: Normal) -> Terms:
        terms = super().terms(condition)
        # Linters object to `x and not x`.
        return terms if set(terms).isdisjoint(f"not {term}" for term in terms) else [self.never]

    def one_of(self, test: OneOf) -> Terms:
        if self.domain[test.attribute] is not Domain.BOOLEAN:
            return super().one_of(test)
        # mypy rejects `x is True` where an earlier test has ruled that out.
        truth = f"{'' if test.values[0] else 'not '}{self.variable[test.attribute]}"
        return [*self.missing(Missing(test.attribute, negated=True)), truth]

    def equals(self, variable: str, value: Value | None, negated: bool) -> str:
        if value is None:
            return f"{variable} is {'not ' if negated else ''}None"
        return super().equals(variable, value, negated)

    def in_set(self, variable: str, values: Sequence[Value], negated: bool) -> Terms:
        literals = self.each_literal(values)
        return [self.listed(f"{variable} {'not in' if negated else 'in'} {{", literals, "}")]

    def is_nan(self, variable: str, negated: bool) -> str:
        return f"{'not ' if negated else ''}isnan({variable})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        # A list, because Python cannot compile a chain of 3,000 additions.
        points = (
            self.all_of(terms) if weight == 1 else self.all_of(terms, f"{weight} * (", ")")
            for weight, terms in members
        )
        return self.listed("sum([", points, f"]) >= {needed}")

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        parts: list[str] = []
        for terms, value in cases:
            parts += [Group("else " if parts else "", [value], ""), self.all_of(terms, "if ")]
        return Group("", [*parts, f"else {otherwise}"], "")

    def test(self, terms: Terms) -> str:
        """The `if` of a rule, which needs brackets only if it spans lines."""
        line = f"{self.step}if {self.all_of(terms)}:"
        return line if fits(line) else self.wrap(1, "if ", self.all_of(terms, "(", ")"), ":")

    def counts(self, counts: Counts) -> str:
        return self.listed("{", (f"{self.literal(label)}: {rows}" for label, rows in counts), "}")


def export_python(model: Model, *, name: str | None = None) -> str:
    if name is not None:
        log.warning(
            "a Python module takes the name of its file, so the code is the same under any name; "
            f"save it as {quote(f'{name}.py')}"
        )
    if not model.is_classifier:
        from rulebridge.formats.python.steps import PythonSteps

        return PythonSteps(model).render("python")
    checksums = _checksums(model.policy_in_effect, not model.has_probabilities)
    return _render(model, checksums.lines())


def _render(model: Model, checksums: list[str]) -> str:
    whole = all(type(label) is int for label in model.target.classes)
    return Python(model).render(
        "python",
        label_type="int" if whole else Python.types[model.target.domain],
        or_none=" | None" if model.may_not_answer else "",
        checksums=checksums,
    )


@cache
def _checksums(policy: Policy, is_stale: bool) -> Checksums:
    """A person may add or delete the default, so the helpers of both forms pass."""
    helpers: dict[tuple[str, str], None] = {}
    comments: list[str] = []
    imports: set[str] = set()
    for has_default in (True, False):
        code = _render(sample_model(policy, has_default=has_default, is_stale=is_stale), [])
        module = ast.parse(code)
        comments += (ast.get_docstring(module) or "").splitlines()
        comments += re.findall("# (.*)", code)
        for node in module.body:
            if isinstance(node, ast.ImportFrom):
                imports.update(f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.FunctionDef) and node.name != RULES_FUNCTION.get(policy):
                helpers[node.name, helper_checksum(node)] = None
                if node.name == "_decide" and policy.is_graded:
                    # Without the default's `if`, and with the name `score` left as it is.
                    node.body = [each for each in node.body if not isinstance(each, ast.If)]
                    helpers[node.name, helper_checksum(node)] = None
    return Checksums.of(policy, helpers, comments, sorted(imports))
