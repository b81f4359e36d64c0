"""SQL's three-valued conditions. Each is read as the rows where it is true, or false."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.lowering import MOST_TESTS, Budget, Connective, compare_sum, lower
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.columns import ColumnTests, Discrepancies, Names
from rulebridge.formats.sql.reader.guards import HOLE, fits, guarded, pattern, typed
from rulebridge.formats.sql.reader.nodes import (
    OPS,
    PREDICATES,
    Node,
    array_members,
    bare,
    choices,
    constant,
    fallbacks,
    numeric,
    operands,
    outside,
    too_large,
)
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.values import (
    Cases,
    Leaf,
    Points,
    WrappedColumn,
    cast,
    total,
    where,
    within,
)
from rulebridge.model import And, Condition, Domain, Missing, Op, Or, domain_of
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, NEVER, both, complement, tidy

_CONNECTIVES = {exp.And: Connective.AND, exp.Or: Connective.OR}
#: How SQLite's exports test a boolean.
_ANY_CASE = f"{HOLE} COLLATE NOCASE"
_TRUTH_WORDS: dict[object, bool] = {
    (1, "1", "true"): True,
    (0, "0", "false"): False,
    # As release 0.3 wrote them.
    (1, "true"): True,
    (0, "false"): False,
}
#: Of casts, and of tests that stand as values. Each such test doubles the work.
_MOST_WRAPPINGS = 5


class Conditions:
    def __init__(self, script: Script, draft: Draft) -> None:
        self.dialect = script.dialect
        self.discrepancies = Discrepancies(script)
        self._tests = ColumnTests(draft.columns, self.discrepancies)
        self._names = Names(script, draft)
        #: Tests such as `x = NULL`, which are seldom meant.
        self.against_null: list[Node] = []
        # An expression is read again wherever a query or a fallback refers to it.
        self.budget = Budget(10 * len(script.tokens), too_large)
        #: The kinds of the expressions that are being worked out, from the outermost in.
        self._open: list[type] = []

    def when(self, node: Node, owner: Node = None, wanted: bool = True) -> Condition:
        """Where one WHEN of the CASE or IF `owner` is taken."""
        return self._tests.settled(self._when(node, owner, wanted))

    def _when(self, node: Node, owner: Node, wanted: bool = True) -> Condition:
        if type(owner) is exp.Case and owner.this:
            return self._comparison(owner.this, Op.EQ, node, node)
        return self._holds(node, wanted)

    def _holds(self, node: Node, wanted: bool) -> Condition:
        """Where `node` is true or, if false is `wanted`, false. Elsewhere it may be NULL."""
        node = bare(node)
        kind = type(node)
        checked = typed(node, self.dialect)
        if checked and type(bare(checked)) is exp.Column:
            # It is false only on text that stands for a missing value, which NULL does not share.
            column = replace(self._column(bare(checked)), hides_blanks=wanted)
            present = self.discrepancies.see(column, Missing(column.name, negated=True), node)
            return present if wanted else NEVER
        if kind in OPS:
            return self._operator(node, OPS[kind], wanted)
        if kind in _CONNECTIVES:
            return self._joined(_CONNECTIVES[kind], list(operands(node, kind)), wanted, self._holds)
        if kind is exp.Not:
            return lower(Connective.NOT, [node.this], wanted, self._holds)
        if kind is exp.In:
            return self._among(node, wanted)
        if kind is exp.Between and not node.args.get("symmetric"):
            return self._between(node, wanted)
        if kind in (exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ):
            negated = kind is exp.NullSafeNEQ or bool(node.args.get("negate"))
            return self._same(node) if wanted != negated else complement(self._same(node))
        if kind in PREDICATES:
            raise outside(node, "a test")
        if kind is exp.If and (doubled := self._words_or_booleans(node, wanted)):
            return doubled
        return where(self.cases(node, "a test"), partial(self._truth, wanted, node), node)

    def _joined(
        self,
        connective: Connective,
        parts: Sequence[Node],
        wanted: bool,
        holds: Callable[[Node, bool], Condition],
    ) -> Condition:
        mark = self.discrepancies.mark()
        condition = lower(connective, parts, wanted, holds)
        if isinstance(condition, And):
            self.discrepancies.drop_guarded(mark, condition.parts)
        return condition

    def _operator(self, node: Node, op: Op, wanted: bool) -> Condition:
        if (members := array_members(node)) is not None:
            among = exp.In(this=node.this.copy(), expressions=[each.copy() for each in members])
            return self._among(among, wanted == (op is Op.EQ))
        if type(node.this) in OPS:
            message = "SQL does not read a chain of comparisons as a range"
            raise Refused(node, message, "write it like `18 <= age AND age < 30`")
        return self._comparison(node.this, op if wanted else op.negated, node.expression, node)

    def _between(self, node: Node, wanted: bool) -> Condition:
        def within_end(end: str, wanted: bool) -> Condition:
            op = Op.GE if end == "low" else Op.LE
            return self._comparison(node.this, op if wanted else op.negated, node.args[end], node)

        return self._joined(Connective.AND, ["low", "high"], wanted, within_end)

    def _truth(self, wanted: bool, node: Node, leaf: Leaf) -> Condition:
        """A value that stands as a condition."""
        if isinstance(leaf, WrappedColumn):
            return self._tests.truth(leaf, wanted, node)
        return self._compared(leaf, Op.NE if wanted else Op.EQ, 0, node)

    def _same(self, node: Node) -> Condition:
        """IS, which is never NULL itself."""
        left, right = node.this, bare(node.expression)
        if type(right) is exp.Null:
            return self._is_null(left)
        if type(right) is exp.Boolean and type(node) is exp.Is:
            return self._holds(left, right.this)
        if type(bare(left)) in PREDICATES and numeric(right) == 1:
            return self._holds(left, True)
        nulls = both(map(self._is_null, (left, right))) if constant(right) is None else NEVER
        return Or((self._comparison(left, Op.EQ, right, node), nulls))

    def _is_null(self, node: Node) -> Condition:
        def test(leaf: Leaf) -> Condition:
            if isinstance(leaf, WrappedColumn):
                return self._tests.missing(leaf, node)
            return ALWAYS if leaf is None else NEVER

        return where(self.cases(node), test, node)

    def _among(self, node: Node, wanted: bool) -> Condition:
        if any(value for key, value in node.args.items() if key not in ("this", "expressions")):
            raise outside(node, "a test")
        listed = [constant(each) for each in node.expressions]
        truth = _TRUTH_WORDS.get(tuple(listed)) if self.dialect == "sqlite" else None
        holes: list[Node] = []
        is_ours = truth is not None and fits(node.this, pattern(_ANY_CASE, self.dialect), holes)
        if is_ours and type(bare(holes[0])) is exp.Column:
            return self._tests.among(self._column(bare(holes[0])), [bool(truth)], not wanted, node)
        cases = self.cases(node.this)
        subject = cases[0][1]
        values = [value for value in listed if value is not None]
        if len(cases) == 1 and isinstance(subject, WrappedColumn) and values and values == listed:
            return self._tests.among(subject, values, not wanted, node)

        def equals(member: Node, wanted: bool) -> Condition:
            return self._comparison(node.this, Op.EQ if wanted else Op.NE, member, node)

        return lower(Connective.OR, node.expressions, wanted, equals)

    def _words_or_booleans(self, node: Node, wanted: bool) -> Condition | None:
        """DuckDB's exports test `yes` twice, since it loads a column of such words as BOOLEAN."""
        form = pattern(f"IF(typeof({HOLE}) = 'BOOLEAN', {HOLE}, {HOLE})", "duckdb")
        if not fits(node, form, []):
            return None
        second = tidy(self._holds(node.args["false"], wanted))
        mark = self.discrepancies.mark()
        first = tidy(self._holds(node.args["true"], wanted))
        self.discrepancies.drop_all(mark)  # a BOOLEAN column has no blanks
        if first != second:
            raise Refused(node, "the two tests in this IF differ", "make the same change in both")
        return second

    def _comparison(self, left: Node, op: Op, right: Node, node: Node) -> Condition:
        lefts, rights = self.cases(left), self.cases(right)
        if len(lefts) == len(rights) == 1 and None in (lefts[0][1], rights[0][1]):
            self.against_null.append(node)

        def with_left(value: Leaf) -> Condition:
            return where(rights, lambda other: self._compared(value, op, other, node), node)

        return where(lefts, with_left, node)

    def _compared(self, left: Leaf, op: Op, right: Leaf, node: Node) -> Condition:
        self.budget.spend(node)
        if left is None or right is None:
            return NEVER
        if isinstance(right, WrappedColumn | Points):
            if isinstance(left, WrappedColumn | Points):
                help = "write text in single quotes, or compare the columns in the table first"
                raise Refused(node, "a rule cannot compare one column with another", help)
            return self._compared(right, op.mirrored, left, node)
        if isinstance(left, WrappedColumn):
            return self._tests.compared(left, op, right, node)
        if isinstance(left, Points):
            if isinstance(right, int | float) and math.isfinite(right):
                return compare_sum(left.members, op, right, left.base)
            raise outside(node, "a test")
        a, b = (int(x) if isinstance(x, bool) else as_domain(x, Domain.DATE) for x in (left, right))
        if domain_of(a) is not domain_of(b) or (isinstance(a, str) and op not in (Op.EQ, Op.NE)):
            raise outside(node, "a test, since databases differ on how these values compare")
        return ALWAYS if op.holds(a, b) else NEVER

    def cases(self, node: Node, what: str = "a column or a constant") -> Cases:
        """The values that an expression can have, each with its condition."""
        node = bare(node)
        if node is None or type(node) is exp.Null:
            return [(ALWAYS, None)]
        self.budget.spend(node)
        if type(node) is exp.Column:
            return [(ALWAYS, self._column(node))]
        guard, inner = guarded(node, self.dialect) or (None, None)
        if guard and type(bare(inner)) is exp.Column:
            return [(ALWAYS, replace(guard, name=self._names.of(bare(inner))))]
        if (value := constant(node)) is not None:
            return [(ALWAYS, value)]
        self._open.append(exp.Predicate if type(node) in PREDICATES else type(node))
        if max(map(self._open.count, (exp.Predicate, exp.Cast))) > _MOST_WRAPPINGS:
            raise too_large(node)
        cases = list(self._worked_out(node, what))
        self._open.pop()
        if len(cases) > MOST_TESTS:
            raise too_large(node)
        return cases

    def _column(self, node: Node) -> WrappedColumn:
        return WrappedColumn(self._names.of(node))

    def _worked_out(self, node: Node, what: str) -> Iterator[tuple[Condition, Leaf]]:
        if type(node) in PREDICATES:
            yield self._holds(node, True), True
            yield self._holds(node, False), False
            yield ALWAYS, None
        elif found := choices(node):
            arms, otherwise = found
            for when, then in arms:
                yield from within(self._when(when, node), self.cases(then))
            yield from self.cases(otherwise)
        elif parts := fallbacks(node):
            yield from self._first_present(parts)
        elif type(node) is exp.Collate and node.expression.name == "C":  # it compares exactly
            yield from self.cases(node.this)
        elif type(node) is exp.Nullif:
            yield from self._unless(node)
        elif isinstance(node, exp.Cast | exp.Date | exp.TsOrDsToDate):
            yield from ((own, cast(leaf, node)) for own, leaf in self.cases(node.this))
        elif type(node) in (exp.Add, exp.Sub, exp.Mul):
            yield from total(self._addends(node), node)
        else:
            raise outside(node, what)

    def _first_present(self, parts: Sequence[Node]) -> Iterator[tuple[Condition, Leaf]]:
        """COALESCE."""
        cases = self.cases(parts[0])
        others = list(self._first_present(parts[1:])) if parts[1:] else []
        if len(cases) * len(others) > MOST_TESTS:
            raise too_large(parts[0])
        for condition, leaf in cases:
            if isinstance(leaf, WrappedColumn) and others:
                yield from within(both([condition, self._tests.missing(leaf, parts[0])]), others)
            if leaf is None and others:
                yield from within(condition, others)
            else:
                yield condition, leaf

    def _unless(self, node: Node) -> Iterator[tuple[Condition, Leaf]]:
        """NULLIF."""
        if (value := constant(node.expression)) is None:
            if type(bare(node.expression)) is not exp.Null:
                raise outside(node, "a column or a constant")
            yield from self.cases(node.this)
            return
        is_blank = value == "" or (isinstance(value, float) and math.isnan(value))
        for condition, leaf in self.cases(node.this):
            if isinstance(leaf, WrappedColumn) and is_blank and not leaf.marked:
                yield condition, replace(leaf, hides_blanks=True)
            else:
                yield both([condition, self._compared(leaf, Op.NE, value, node)]), leaf
                yield condition, None

    def _addends(self, node: Node) -> Iterator[tuple[int, Cases]]:
        """The terms of a sum, each with the whole number that it is multiplied by."""
        pending = [(1, node)]
        while pending:
            factor, part = pending.pop()
            part = bare(part)
            self.budget.spend(part)
            if type(part) in (exp.Add, exp.Sub):
                sign = 1 if type(part) is exp.Add else -1
                pending += [(sign * factor, part.expression), (factor, part.this)]
            elif type(part) is not exp.Mul:
                yield factor, self.cases(part)
            elif isinstance(times := numeric(part.this), int):
                pending.append((factor * times, part.expression))
            elif isinstance(times := numeric(part.expression), int):
                pending.append((factor * times, part.this))
            else:
                raise outside(part, "a sum of whole points")
