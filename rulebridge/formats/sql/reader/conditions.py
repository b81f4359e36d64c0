"""SQL's three-valued conditions. Each is read as the rows where it is true, or false."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.lowering import Budget, Connective, compare_sum, lower
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.amounts import Amounts
from rulebridge.formats.sql.reader.columns import ColumnTests, Discrepancies, Discrepancy
from rulebridge.formats.sql.reader.constants import constant, numeric
from rulebridge.formats.sql.reader.expressions import Expressions
from rulebridge.formats.sql.reader.guards import matched, typed
from rulebridge.formats.sql.reader.kinds import Kind, Kinds
from rulebridge.formats.sql.reader.names import Names
from rulebridge.formats.sql.reader.nodes import TRUTH, Node, bare, called, meaning_of, operands
from rulebridge.formats.sql.reader.places import BeyondRules, misfits_at, outside, too_large
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.shapes import (
    OPS,
    array_members,
    decides,
    fallbacks,
    is_predicate,
)
from rulebridge.formats.sql.reader.texts import Pattern, compared_pattern, patterns_in
from rulebridge.formats.sql.reader.values import Leaf, Points, WrappedColumn, where
from rulebridge.model import And, Compare, Condition, Domain, Inline, Missing, Op, Or, domain_of
from rulebridge.model.formulas import Formula, Function
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, NEVER, both, complement, tidy

_CONNECTIVES = {exp.And: Connective.AND, exp.Or: Connective.OR}
#: How SQLite's exports test a boolean.
_ANY_CASE = "{0} COLLATE NOCASE"
_TRUTH_WORDS: dict[object, bool] = {
    (1, "1", "true"): True,
    (0, "0", "false"): False,
    # As release 0.3 wrote them.
    (1, "true"): True,
    (0, "false"): False,
}


class Conditions:
    def __init__(self, script: Script, draft: Draft, names: Names) -> None:
        self.script, self.dialect, self._names = script, script.dialect, names
        self.discrepancies, self.kinds = Discrepancies(script), Kinds(script, names)
        self.tests = ColumnTests(draft.columns, self.discrepancies, script.dialect)
        self.amounts, self.expressions = Amounts(script, self), Expressions(names, self)
        #: Tests such as `x = NULL`, which are seldom meant.
        self.against_null: list[Node] = []
        # An expression is read again at each use, so the total work needs a limit.
        self.budget = Budget(10 * len(script.tokens), too_large)
        #: The CASE or IF of each WHEN that is being read. None stands for a test without one.
        self._open_whens: list[Node] = []

    def when(self, node: Node, owner: Node = None, wanted: bool = True) -> Condition:
        """The condition under which one WHEN of the CASE or IF `owner` is taken."""
        self._open_whens.append(owner)
        try:
            with self.tests.apart():
                return self.tests.settled(self.arm(node, owner, wanted))
        except BeyondRules as refusal:
            if type(owner) is exp.Case and owner.this:
                raise
            return self._as_input(bare(node), wanted, refusal)
        finally:
            self._open_whens.pop()

    def _as_input(self, test: Node, wanted: bool, refusal: Refused) -> Condition:
        """A test that rules cannot make becomes a boolean input, if it stands in a WHEN."""
        if not (any(self._open_whens) and self.may_be_input(test)):
            raise refusal
        column = replace(self._names.prepared(test, refusal), domain=Domain.BOOLEAN)
        return self.tests.truth(column, wanted, test)

    def arm(self, node: Node, owner: Node, wanted: bool = True) -> Condition:
        """As `when`, for a CASE that stands inside a condition."""
        if type(owner) is exp.Case and owner.this:
            return self.comparison(owner.this, Op.EQ, node, node)
        return self.holds(node, wanted)

    def holds(self, node: Node, wanted: bool) -> Condition:
        """Where `node` is true or, if false is `wanted`, false. Elsewhere it may be NULL."""
        try:
            return self._test(bare(node), wanted)
        except BeyondRules as refusal:
            return self._as_input(bare(node), wanted, refusal)

    def _test(self, node: Node, wanted: bool) -> Condition:
        kind = type(node)
        if kind is exp.Case and TRUTH in node.meta:
            member: Condition = node.meta[TRUTH].where(wanted)
            return member
        if checked := typed(node, self.dialect):
            # It is false only on text that stands for a missing value, which NULL does not share.
            column = replace(self._names.of(checked), hides_blanks=wanted)
            present = self.discrepancies.see(column, Missing(column.name, negated=True), node)
            return present if wanted else NEVER
        if kind in OPS:
            return self._operator(node, OPS[kind], wanted)
        if kind in _CONNECTIVES:
            return self._joined(_CONNECTIVES[kind], list(operands(node, kind)), wanted, self.holds)
        if kind is exp.Not:
            return lower(Connective.NOT, [node.this], wanted, self.holds)
        if kind is exp.In:
            return self._among(node, wanted)
        if kind is exp.Between and not node.args.get("symmetric"):
            return self._between(node, wanted)
        if kind in (exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ):
            negated = kind is exp.NullSafeNEQ or bool(node.args.get("negate"))
            return self._is(node) if wanted != negated else complement(self._is(node))
        if patterns := patterns_in(node, self.dialect):
            return lower(Connective.OR, patterns, wanted, partial(self._like, node))
        if is_predicate(node):
            raise outside(node, "a test")
        if kind is exp.If and (doubled := self._words_or_booleans(node, wanted)):
            return doubled
        return where(
            self.expressions.cases(node, "a test"), partial(self._truth, wanted, node), node
        )

    def _like(self, node: Node, pattern: Pattern, wanted: bool) -> Condition:
        wanted, text = wanted != pattern.negated, "".join(pattern.parts)

        def test(leaf: Leaf) -> Condition:
            if isinstance(leaf, WrappedColumn) and text.lower() != text.upper() and pattern.is_like:
                self.discrepancies.add(Discrepancy.LIKE, leaf.name, node)
            if len(pattern.parts) == 1:
                return self.compared(leaf, Op.EQ if wanted else Op.NE, text, node)
            operand: Leaf | Formula = leaf
            if isinstance(leaf, WrappedColumn):
                if not leaf.is_exact:
                    self.discrepancies.add(Discrepancy.COLLATION, leaf.name, node)
                has_blanks = not (wanted and text)
                leaf = replace(leaf, domain=Domain.TEXT)
                operand = self.tests.operand(leaf, node, has_blanks=has_blanks)
            if isinstance(operand, Points | WrappedColumn):
                raise outside(node, "a test")
            with misfits_at(node):
                return NEVER if operand is None else pattern.truth(operand).where(wanted)

        return where(self.expressions.cases(pattern.subject), test, node)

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
        # The parser for Spark puts brackets around the start of a chain.
        is_ordered = op not in (Op.EQ, Op.NE) and type(node.this) is exp.Paren
        if type(node.this.this if is_ordered else node.this) in OPS:
            message = "SQL does not read a chain of comparisons as a range"
            raise Refused(node, message, "write it like `18 <= age AND age < 30`")
        return self.comparison(node.this, op if wanted else op.negated, node.expression, node)

    def _between(self, node: Node, wanted: bool) -> Condition:
        def within_end(end: str, wanted: bool) -> Condition:
            op = Op.GE if end == "low" else Op.LE
            return self.comparison(node.this, op if wanted else op.negated, node.args[end], node)

        return self._joined(Connective.AND, ["low", "high"], wanted, within_end)

    def _truth(self, wanted: bool, node: Node, leaf: Leaf) -> Condition:
        """A value that stands as a condition."""
        is_number = type(node) is exp.Column and self.kinds.of(node) not in (
            Kind.TRUTH,
            Kind.UNKNOWN,
        )
        if isinstance(leaf, WrappedColumn) and not is_number:
            return self.tests.truth(leaf, wanted, node)
        return self.compared(leaf, Op.NE if wanted else Op.EQ, 0, node)

    def _is(self, node: Node) -> Condition:
        """IS, which is never NULL itself."""
        left, right = node.this, bare(node.expression)
        if type(right) is exp.Null:
            return self._is_null(left)
        if type(right) is exp.Boolean and type(node) is exp.Is:
            return self.holds(left, right.this)
        if is_predicate(bare(left)) and numeric(right) == 1:
            return self.holds(left, True)
        nulls = both(map(self._is_null, (left, right))) if constant(right) is None else NEVER
        return Or((self.comparison(left, Op.EQ, right, node), nulls))

    def _is_null(self, node: Node) -> Condition:
        if is_predicate(bare(node)):
            true = self.holds(node, True)
            if isinstance(true, Compare) and isinstance(true.attribute, Inline):
                return Missing(true.attribute)

        def test(leaf: Leaf) -> Condition:
            if isinstance(leaf, WrappedColumn):
                return self.tests.missing(leaf, node)
            return ALWAYS if leaf is None else NEVER

        return where(self.expressions.cases(node), test, node)

    def _among(self, node: Node, wanted: bool) -> Condition:
        has_more = any(own for key, own in node.args.items() if key not in ("this", "expressions"))
        if has_more or type(node.this) is exp.Tuple:
            raise outside(node, "a test", kind=BeyondRules)
        listed = [constant(each) for each in node.expressions]
        truth = _TRUTH_WORDS.get(tuple(listed)) if self.dialect == "sqlite" else None
        holes = [] if truth is None else matched(node.this, _ANY_CASE, self.dialect)
        if holes and type(bare(holes[0])) is exp.Column:
            column = self._names.of(bare(holes[0]))
            return self.tests.among(column, [bool(truth)], not wanted, node)
        is_part = type(bare(node.this)) in (exp.Left, exp.Right, exp.Substring)
        cases = [] if is_part else self.expressions.cases(node.this)
        subject = cases[0][1] if cases else None
        values = [value for value in listed if value is not None]
        if len(cases) == 1 and isinstance(subject, WrappedColumn) and values and values == listed:
            return self.tests.among(subject, values, not wanted, node)

        def equals(member: Node, wanted: bool) -> Condition:
            return self.comparison(node.this, Op.EQ if wanted else Op.NE, member, node)

        return lower(Connective.OR, node.expressions, wanted, equals)

    def _words_or_booleans(self, node: Node, wanted: bool) -> Condition | None:
        """DuckDB's exports test `yes` twice, since it loads a column of such words as BOOLEAN."""
        if not matched(node, "IF(typeof({0}) = 'BOOLEAN', {1}, {2})", "duckdb"):
            return None
        second = tidy(self.holds(node.args["false"], wanted))
        mark = self.discrepancies.mark()
        first = tidy(self.holds(node.args["true"], wanted))
        self.discrepancies.drop_all(mark)  # a BOOLEAN column has no blanks
        if first != second:
            raise Refused(node, "the two tests in this IF differ", "make the same change in both")
        return second

    def comparison(self, left: Node, op: Op, right: Node, node: Node) -> Condition:
        is_equality = op in (Op.EQ, Op.NE)
        if is_equality and is_predicate(bare(left)) and constant(right) in (0, 1):
            return self.holds(left, bool(constant(right)) == (op is Op.EQ))
        if pattern := compared_pattern(left, op, right, self.dialect):
            return self._like(node, pattern, True)
        if constant(left) is None and constant(right) is None:
            if is_equality:
                self._names.check_quotes(right)
                if same := self._same_or_empty(left, right, node):
                    return same if op is Op.EQ else complement(same)
            elif fallbacks(bare(left)) or fallbacks(bare(right)):
                with misfits_at(node):
                    return formulas.compare(self.amounts.of(left), op, self.amounts.of(right)).true
        (start, later), (end, added) = self.amounts.shifted(right), self.amounts.shifted(left)
        if later or added:
            with misfits_at(node):
                days = formulas.call(Function.DAYS, self.amounts.of(start), self.amounts.of(end))
                return formulas.compare(days, op, later - added).true
        lefts, rights = self.expressions.cases(left), self.expressions.cases(right)
        if len(lefts) == len(rights) == 1 and None in (lefts[0][1], rights[0][1]):
            self.against_null.append(node)

        def with_left(value: Leaf) -> Condition:
            return where(rights, lambda other: self.compared(value, op, other, node), node)

        return where(lefts, with_left, node)

    def _same_or_empty(self, left: Node, right: Node, node: Node) -> Condition | None:
        """`COALESCE(a, '') = COALESCE(b, '')`, which takes empty text for NULL as rules do."""
        holes = [matched(side, "COALESCE({0}, '')", self.dialect) for side in (left, right)]
        if not all(own and meaning_of(bare(own[0])) for own in holes):
            return None
        a, b = (replace(self.expressions.column(bare(own)), hides_blanks=True) for (own,) in holes)
        return Or((self.tests.related(a, Op.EQ, b, node), both([Missing(a.name), Missing(b.name)])))

    def compared(self, left: Leaf, op: Op, right: Leaf, node: Node) -> Condition:
        self.budget.spend(node)
        if left is None or right is None:
            return NEVER
        if isinstance(right, WrappedColumn | Points):
            if isinstance(left, WrappedColumn | Points):
                first, second = (
                    self.expressions.as_column(left, node),
                    self.expressions.as_column(right, node),
                )
                return self.tests.related(first, op, second, node)
            return self.compared(right, op.mirrored, left, node)
        if isinstance(left, WrappedColumn):
            return self.tests.compared(left, op, right, node)
        if isinstance(left, Points):
            if isinstance(right, int | float) and math.isfinite(right):
                return compare_sum(left.members, op, right, left.base)
            raise outside(node, "a test")
        a, b = (int(x) if isinstance(x, bool) else as_domain(x, Domain.DATE) for x in (left, right))
        if domain_of(a) is not domain_of(b) or (isinstance(a, str) and op not in (Op.EQ, Op.NE)):
            raise outside(node, "a test, since databases differ on how these values compare")
        return ALWAYS if op.holds(a, b) else NEVER

    def may_be_input(self, node: Node) -> bool:
        # In an export it is more likely a damaged guard, and another dialect may know the function.
        is_doubtful = self.script.title or (called(node) and not self.script.sure)
        return bool(self._open_whens) and not (is_doubtful or decides(node))
