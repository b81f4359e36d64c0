"""The values that an expression can have, case by case: through CASE, COALESCE, casts and sums."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.formulas import Operand
from rulebridge.formats.reading.lowering import MOST_TESTS
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.constants import TIMESTAMPS, WHOLE_TYPES, constant, numeric
from rulebridge.formats.sql.reader.guards import guarded
from rulebridge.formats.sql.reader.kinds import Kind
from rulebridge.formats.sql.reader.names import Names
from rulebridge.formats.sql.reader.nodes import CASTS, Node, Type, bare, meaning_of, operands
from rulebridge.formats.sql.reader.places import misfits_at, outside, too_large
from rulebridge.formats.sql.reader.shapes import choices, fallbacks, is_predicate
from rulebridge.formats.sql.reader.values import (
    Cases,
    Leaf,
    Points,
    WrappedColumn,
    cast,
    total,
    within,
)
from rulebridge.model import Condition, Domain, Op
from rulebridge.model.formulas import Absent, Formula, Operator
from rulebridge.model.tidy import ALWAYS, both

if TYPE_CHECKING:
    from rulebridge.formats.sql.reader.conditions import Conditions

#: How deep casts, or tests that stand as values, may nest. Each such test doubles the work.
_MOST_WRAPPINGS = 5


class Expressions:
    def __init__(self, names: Names, conditions: Conditions) -> None:
        self._names, self._conditions = names, conditions
        self._script, self._kinds, self._tests = (
            conditions.script,
            conditions.kinds,
            conditions.tests,
        )
        #: The kinds of the expressions that are being worked out, from the outermost in.
        self._open: list[type] = []

    def cases(self, node: Node, what: str = "a column or a constant") -> Cases:
        """The values that an expression can have, each with its condition."""
        node = bare(node)
        if node is None or type(node) is exp.Null:
            return [(ALWAYS, None)]
        self._conditions.budget.spend(node)
        if meaning_of(node):
            return [(ALWAYS, self.column(node))]
        if guard := guarded(node, self._script):
            return [(ALWAYS, self.column(guard[1]).within(guard[0]))]
        if (value := constant(node)) is not None:
            return [(ALWAYS, value)]
        if self._conditions.amounts.is_formula(node):
            formula = self._conditions.amounts.of(node)
            if isinstance(formula, Absent) or formulas.constant_in(formula) is not None:
                return [(ALWAYS, formulas.constant_in(formula))]
            is_date = self._kinds.of(node) is Kind.DATE
            return [(ALWAYS, _computed(formula, Domain.DATE if is_date else None))]
        self._open.append(exp.Predicate if is_predicate(node) else type(node))
        if max(map(self._open.count, (exp.Predicate, exp.Cast))) > _MOST_WRAPPINGS:
            raise too_large(node)
        try:
            cases = list(self._worked_out(node, what))
        finally:
            self._open.pop()
        if len(cases) > MOST_TESTS:
            raise too_large(node)
        return cases

    def values(
        self, node: Node, domain: Domain | None = None, *, counted: bool = False
    ) -> list[tuple[Condition, Operand | None]]:
        """The cases of an expression whose value is taken. With `counted`, true is 1."""
        self._names.check_quotes(node)
        if self._conditions.amounts.is_arithmetic(bare(node)):
            formula = self._conditions.amounts.of(node)
            return [(ALWAYS, None if isinstance(formula, Absent) else formula)]
        with self._tests.apart():
            cases = self._counted(node) if counted else self.cases(node, "a value")
            return [
                (self._tests.settled(c), self._operand(leaf, node, domain)) for c, leaf in cases
            ]

    def _operand(self, leaf: Leaf, node: Node, domain: Domain | None = None) -> Operand | None:
        if isinstance(leaf, WrappedColumn):
            if leaf.marked or leaf.domain is Domain.ANY:
                raise outside(node, "a value")
            return self._tests.operand(replace(leaf, domain=leaf.domain or domain), node)
        if isinstance(leaf, float) and not math.isfinite(leaf):
            raise outside(node, "a class", "it is not a finite number")
        if not isinstance(leaf, Points):
            return leaf
        amount: Operand = leaf.base
        with misfits_at(node):
            for member in leaf.members:
                points = formulas.choice(self._tests.settled(member.condition), member.weight, 0)
                amount = formulas.operation(amount, Operator.ADD, points)
        return amount

    def as_column(self, leaf: WrappedColumn | Points, node: Node) -> WrappedColumn:
        if isinstance(leaf, WrappedColumn):
            return leaf
        return _computed(formulas.formula_of(self._operand(leaf, node) or 0), Domain.NUMBER)

    def _counted(self, node: Node) -> Cases:
        """An expression's cases, with 1 and 0 for true and false."""
        if self._kinds.of(node) is not Kind.TRUTH:
            return self.cases(node, "a number")
        return [
            (self._conditions.holds(node, True), 1),
            (self._conditions.holds(node, False), 0),
            (ALWAYS, None),
        ]

    def column(self, node: Node) -> WrappedColumn:
        column = self._names.of(node)
        is_truth = column.is_computed and self._kinds.of(node) is Kind.TRUTH
        return replace(column, domain=Domain.BOOLEAN) if is_truth else column

    def _worked_out(self, node: Node, what: str) -> Iterator[tuple[Condition, Leaf]]:
        if is_predicate(node):
            yield self._conditions.holds(node, True), True
            yield self._conditions.holds(node, False), False
            yield ALWAYS, None
        elif found := choices(node):
            arms, otherwise = found
            for when, then in arms:
                yield from within(self._conditions.arm(when, node), self.cases(then))
            yield from self.cases(otherwise)
        elif parts := fallbacks(node):
            yield from self._coalesce(parts)
        elif type(node) is exp.Collate and node.expression.name == "C":  # it compares exactly
            yield from self.cases(node.this)
        elif type(node) is exp.Nullif:
            yield from self._null_if(node)
        elif isinstance(node, CASTS):
            yield from self._cast(node)
        elif type(node) in (exp.Add, exp.Sub, exp.Mul):
            yield from total(self._addends(node), node)
        elif what != "a test" and self._is_input_function(node):
            yield ALWAYS, self._names.prepared(node, outside(node, "a formula"))
        else:
            raise outside(node, what)

    def _is_input_function(self, node: Node) -> bool:
        """Whether it is a function of the row that holds no rules, and so may become an input."""
        is_call = isinstance(node, exp.Func | exp.Mod | exp.DPipe | exp.Bracket)
        if not is_call or type(node) is exp.Collate or not any(map(meaning_of, node.walk())):
            return False
        return self._conditions.may_be_input(node)

    def _cast(self, node: Node) -> Cases:
        inner, to = bare(node.this), node.to if isinstance(node, exp.Cast) else None
        if to and to.this in WHOLE_TYPES and self._kinds.of(inner) <= Kind.WHOLE:
            return self._counted(inner)
        if to and to.this in TIMESTAMPS and self._script.dialect != "sqlite":
            return self.cases(inner)
        # Only PostgreSQL's NUMERIC keeps every digit.
        is_postgres = self._script.sure and self._script.dialect == "postgres"
        if to and is_postgres and to.this is Type.DECIMAL and not to.expressions:
            return self.cases(inner)
        if to and to.this in (*WHOLE_TYPES, Type.DECIMAL) and self._is_input_function(node):
            fault = Refused(node, "this cast may change the value", "")
            return [(ALWAYS, self._names.prepared(node, fault))]
        return [(own, cast(leaf, node)) for own, leaf in self.cases(inner)]

    def _coalesce(self, parts: Sequence[Node]) -> Iterator[tuple[Condition, Leaf]]:
        cases = self.cases(parts[0])
        others = list(self._coalesce(parts[1:])) if parts[1:] else []
        if len(cases) * len(others) > MOST_TESTS:
            raise too_large(parts[0])
        for condition, leaf in cases:
            if isinstance(leaf, WrappedColumn) and others:
                yield from within(both([condition, self._tests.missing(leaf, parts[0])]), others)
            if leaf is None and others:
                yield from within(condition, others)
            else:
                yield condition, leaf

    def _null_if(self, node: Node) -> Iterator[tuple[Condition, Leaf]]:
        if (value := constant(node.expression)) is None:
            if type(bare(node.expression)) is not exp.Null:
                yield self._conditions.comparison(node.this, Op.EQ, node.expression, node), None
            yield from self.cases(node.this)
            return
        is_blank = value == "" or (isinstance(value, float) and math.isnan(value))
        for condition, leaf in self.cases(node.this):
            if isinstance(leaf, WrappedColumn) and is_blank and not leaf.marked:
                yield condition, replace(leaf, hides_blanks=True)
            else:
                yield both([condition, self._conditions.compared(leaf, Op.NE, value, node)]), leaf
                yield condition, None

    def _addends(self, node: Node) -> Iterator[tuple[int, Cases]]:
        """The terms of a sum, each with the whole number that it is multiplied by."""
        pending = [(1, node)]
        while pending:
            factor, part = pending.pop()
            part = bare(part)
            self._conditions.budget.spend(part)
            if type(part) in (exp.Add, exp.Sub):
                sign = 1 if type(part) is exp.Add else -1
                pending += [(sign * factor, part.expression), (factor, part.this)]
            elif type(part) is exp.Mul:
                *times, other = sorted(operands(part, exp.Mul), key=lambda n: numeric(n) is None)
                pending.append((factor * math.prod(int(numeric(n) or 0) for n in times), other))
            else:
                yield factor, self._counted(part)


def _computed(formula: Formula, domain: Domain | None) -> WrappedColumn:
    name = formulas.attribute_of(formula)
    return WrappedColumn(name, domain, hides_blanks=True, is_computed=True)
