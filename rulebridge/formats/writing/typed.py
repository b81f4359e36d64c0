"""What the exports to typed languages share. A language adds its spellings and one template.

The columns are the fields of a `row`, and all that the steps give are the fields of `out`. Every
function takes just those two and has no variables, so a long one can be cut at any point.
"""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce
from typing import Any, ClassVar

from rulebridge._support.templating import render
from rulebridge.formats.writing.braces import BraceWriter
from rulebridge.formats.writing.expressions import ExpressionWriter, has_variable
from rulebridge.formats.writing.module import Group, Statement
from rulebridge.formats.writing.typed_bodies import BODIES, Block, counts_of
from rulebridge.formats.writing.writer import Terms, claim, variables
from rulebridge.model import Compare, Domain, Model, Op, TextTest, Value
from rulebridge.model.attributes import domain_of
from rulebridge.model.formulas import Formula, Function, Operator

#: A text literal, a number, a name or a sign.
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\d[\w.]*|\w+|[^\w\s.,)"]+')
_DATE_HELPERS = {
    Function.MIN: "earlier_day",
    Function.MAX: "later_day",
    Function.IF_MISSING: "if_missing_day",
}


@dataclass(frozen=True)
class Field:
    """A member of the row or of the result."""

    variable: str
    #: A `Domain`, or for what the steps note down, "integer" or "tally".
    type: str
    #: The most items of a list, or the number of tallies. It is 0 for one value.
    size: int = 0
    #: The column, let, target or output that it holds.
    name: str | None = None
    comments: Sequence[str] = ()


@dataclass(frozen=True)
class Routine:
    """A function of `row` and `out`."""

    name: str
    #: "void", "boolean", "integer" or "number".
    returns: str
    lines: Sequence[str]
    comments: Sequence[str] = ()
    #: The names that stand in its code.
    uses: frozenset[str] = frozenset()


class TypedWriter(ExpressionWriter, BraceWriter):
    step = "    "
    words: ClassVar = {"and": "&&", "or": "||", "==": "==", "!=": "!="}
    #: What stands between `row` or `out` and a field.
    member: ClassVar[str]
    #: The missing value of each domain.
    blanks: ClassVar[Mapping[Domain, str]]
    #: The functions of formulas that the language has itself. The others are helpers.
    built_in: ClassVar[Mapping[Function, str]]
    #: The most tokens in one function, if the language has a limit.
    largest_routine: ClassVar[int | None] = None

    def __init__(self, model: Model) -> None:
        #: Each one after those that it calls.
        self.routines: list[Routine] = []
        #: The fields of `out` that only the steps use.
        self.notes: list[Field] = []
        #: The code of those that the entry points read: the main decision's "votes" or "best".
        self.main_notes: dict[str, str] = {}
        self._routine_names: set[str] = set()
        super().__init__(model)
        self.domain = {name: own.domain for name, own in self.chain.attribute.items()}
        for decision in self.chain.decisions:
            self.of(decision).refuse_rounded_classes()

    @abstractmethod
    def constant(self, value: str | bool | date) -> str: ...

    @abstractmethod
    def append(self, variable: str, item: str) -> Statement: ...

    @abstractmethod
    def is_empty(self, variable: str) -> str: ...

    def global_name(self, name: str) -> str:
        """That of a function, from words with underscores between them."""
        return self.join_words(name.split("_"))

    def name_variables(self) -> dict[str, str]:
        reserved = self.reserved | {"rule", "fired", "counts", self.join_words(["rule", "number"])}
        given = dict.fromkeys([*self.chain.results, *filter(has_variable, self.chain.giver)])
        self.column_names = variables(self.model.attribute, self.join_words, self.reserved)
        self.result_names = variables(given, self.join_words, reserved)
        self._field_names = set(self.result_names.values())
        columns = {name: f"row{self.member}{own}" for name, own in self.column_names.items()}
        return columns | {name: self.out(own) for name, own in self.result_names.items()}

    def out(self, *words: str) -> str:
        return f"out{self.member}{self.join_words(list(words)) if words[1:] else words[0]}"

    def columns(self) -> list[Field]:
        """Also those that no rule tests, so that callers' code outlasts a change of the rules."""
        return [
            Field(self.column_names[name], own.domain, 0, name, self.remarks(own.comments))
            for name, own in self.base.attribute.items()
        ]

    def results(self) -> list[Field]:
        return list(map(self._result, self.chain.results))

    def answer(self) -> Field:
        """The main decision's target."""
        return self._result(self.chain.main.name)

    def _result(self, name: str) -> Field:
        attribute, giver = self.chain.attribute[name], self.chain.giver[name]
        size = max(1, len(giver.outcomes)) if attribute.is_list and isinstance(giver, Model) else 0
        return Field(self.result_names[name], attribute.domain, size, name)

    def note(self, word: str, type: str, size: int = 0) -> str:
        """A new field of `out`, for this decision's own use."""
        name = self.join_words([self.result_names[self.model.name], word])
        self.notes.append(Field(claim(name, self._field_names), type, size))
        return self.out(self.notes[-1].variable)

    def render(self, folder: str, **context: Any) -> str:
        main = self.of(self.chain.main)
        steps = self._routine("take_steps", list(self._steps()))
        counts = list(counts_of(main))
        probability = main.model.probability
        inner = [name for name in self.result_names if name not in self.chain.results]
        self.notes += map(self._result, inner)
        return render(
            f"{folder}/base.j2",
            write=self,
            model=self.model,
            main=main.model,
            answer=self.answer(),
            policy=main.model.policy_in_effect,
            steps=steps,
            counts=self._routine("find_counts", counts) if counts else None,
            log_odds=probability and self._expression(self.value(probability.argument), "number"),
            **context,
        )

    def _steps(self) -> Iterator[Block]:
        for step in self.chain.steps:
            if isinstance(step, Model):
                own, policy = self.of(step), step.policy_in_effect
                above = [
                    *own.description(),
                    self.comment_line(f"Of these rules, {policy.summary}."),
                ]
                name = f"decide_{self.result_names[step.name].rstrip('_')}"
                call = self._routine(name, list(BODIES[policy](own)), above)
                yield Block([], [Statement("", call)])
            elif has_variable(step.name):
                setting = Statement(f"{self.variable[step.name]} = ", self.definition(step))
                yield Block([], [setting], self.remarks(step.comments))

    # Functions, and their size.

    def _routine(
        self, name: str, blocks: list[Block], comments: Sequence[str] = (), returns: str = "void"
    ) -> str:
        """Add a function, and return its call. A "boolean" one says whether a block stopped it."""
        while len(runs := self._runs(blocks)) > 1:
            blocks = [self._part(f"{name}_part_{n}", run) for n, run in enumerate(runs, start=1)]
        stop = Statement("", "return" if returns == "void" else "return true")
        lines: list[str] = []
        for block in blocks:
            statements = [*block.statements, stop] if block.stops else block.statements
            body = [self.wrap(2 if block.terms else 1, *each, ";") for each in statements]
            lines += [self.step + line for line in block.comments]
            lines += self.if_block(block.terms, body) if block.terms else body
        if returns != "void":
            lines.append(f"{self.step}return false;")
        code = " ".join(block.code for block in blocks)
        return self._added(Routine(name, returns, lines, comments), code)

    def _runs(self, blocks: list[Block]) -> list[list[Block]]:
        """The blocks in order, with as many to a run as fit one function."""
        if self.largest_routine is None:
            return [blocks]
        runs: list[list[Block]] = [[]]
        filled = 0
        for block in blocks:
            size = _size(block.code) + 2
            if runs[-1] and filled + size > self.largest_routine:
                runs.append([])
                filled = 0
            runs[-1].append(block)
            filled += size
        return runs

    def _part(self, name: str, blocks: list[Block]) -> Block:
        if any(block.stops for block in blocks):
            return Block([self._routine(name, blocks, returns="boolean")], [], stops=True)
        return Block([], [Statement("", self._routine(name, blocks))])

    def _expression(self, code: str, returns: str) -> str:
        """Add a function that works out `code`, and return its call."""
        name = f"{returns}_{len(self.routines) + 1}"
        return self._added(Routine(name, returns, [self.wrap(1, "return ", code, ";")]), code)

    def _added(self, routine: Routine, code: str) -> str:
        name = claim(self.global_name(routine.name), self._routine_names)
        self.routines.append(replace(routine, name=name, uses=frozenset(TOKEN.findall(code))))
        return f"{name}(row, out)"

    def _shortened(self, parts: Sequence[str], joint: str, returns: str) -> list[str]:
        """The operands of a chain, of which the first may call a function that has earlier ones.

        So they are still taken from left to right.
        """
        if self.largest_routine is None:
            return list(parts)
        kept: list[str] = []
        filled = 0
        for part in parts:
            size = _size(part) + 1
            if kept and self._is_long(filled + size):
                kept, filled = [self._expression(Group("", kept, joint), returns)], 0
            kept.append(part)
            filled += size
        return kept

    def _is_long(self, size: int) -> bool:
        """An expression must leave room for the others of its rule."""
        return self.largest_routine is not None and size > self.largest_routine // 4

    # Conditions.

    def all_of(self, terms: Terms, opening: str = "", closing: str = "") -> Group:
        return super().all_of(self._shortened(terms, "&&", "boolean"), opening, closing)

    def any_of(self, choices: Sequence[Terms]) -> str:
        parts = [self.all_of(terms, "(", ")") if len(terms) > 1 else terms[0] for terms in choices]
        return Group("(", self._shortened(parts, "||", "boolean"), "||", ")")

    def points(self, weight: int, terms: Terms) -> str:
        return self.choice([(terms, str(weight))], "0")

    def count(self, points: Sequence[str]) -> str:
        return super().count(self._shortened(points, "+", "integer"))

    def compare(self, test: Compare) -> Terms:
        name = test.attribute
        sides = [self.variable[name], self.literal(test.value)]
        return [*self.order_guard(name), self.relation(sides, test.op, self.domain[name])]

    def is_missing(self, code: str, domain: Domain, negated: bool) -> str:
        if domain is Domain.TEXT:
            return self.test("is_missing", [code], negated)
        return super().is_missing(code, domain, negated)

    def equals(self, variable: str, value: Value | None, negated: bool) -> str:
        assert value is not None
        sides = [variable, self.literal(value)]
        return self.relation(sides, Op.NE if negated else Op.EQ, domain_of(value))

    def matches(self, test: TextTest, negated: bool) -> str:
        arguments = [self.variable[test.attribute], self.literal(test.text)]
        return self.test(test.match.replace(" ", "_"), arguments, negated)

    def test(self, helper: str, arguments: Sequence[str], negated: bool) -> str:
        call = self.helper(helper, arguments)
        return f"!{call}" if negated else call

    # Values.

    def literal(self, value: Value) -> str:
        """Every number is a double."""
        if isinstance(value, str | bool | date):
            return self.constant(self.holdable(value) if isinstance(value, str) else value)
        return repr(float(value))

    def absent(self, domain: Domain) -> str:
        return self.blanks[domain]

    def listed(self, opening: str, parts: Iterable[str], closing: str) -> str:
        group = Group(opening, parts, ",", closing)
        group.last_comma = ""
        return group

    def helper(self, name: str, arguments: Sequence[str]) -> str:
        self.helpers.add(name)
        return self.listed(f"{self.global_name(name)}(", arguments, ")")

    def operation(self, operator: Operator, operands: Sequence[str]) -> str:
        return super().operation(operator, self._shortened(operands, operator, "number"))

    def negative(self, operand: str) -> str:
        """`--` would be another operator."""
        return f"-({operand})" if operand.startswith("-") else f"-{operand}"

    def nan_if_zero(self, code: str) -> str:
        return self.helper("nonzero", [code])

    def first_known_day(self, days: Sequence[Formula]) -> str:
        return self.function(Function.IF_MISSING, days, of_dates=True)

    def function(self, function: Function, arguments: Sequence[Formula], of_dates: bool) -> str:
        def call(*codes: str) -> str:
            if of_dates:
                return self.helper(_DATE_HELPERS[function], codes)
            if function.picks_an_argument and self._is_long(sum(map(_size, codes))):
                codes = (self._expression(codes[0], "number"), *codes[1:])
            if function in self.built_in:
                return self.call(self.built_in[function], codes)
            return self.helper(function, codes)

        codes = list(map(self.formula, arguments))
        return reduce(call, codes) if function.picks_an_argument else call(*codes)


def _size(code: str) -> int:
    return len(TOKEN.findall(code))
