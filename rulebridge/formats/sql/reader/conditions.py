"""SQL's three-valued conditions. Each is read as the rows where it is true, or false."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.formulas import Operand
from rulebridge.formats.reading.lowering import MOST_TESTS, Budget, Connective, compare_sum, lower
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.amounts import Amounts
from rulebridge.formats.sql.reader.columns import ColumnTests, Discrepancies, Discrepancy
from rulebridge.formats.sql.reader.constants import (
    TIMESTAMPS,
    WHOLE_TYPES,
    constant,
    numeric,
)
from rulebridge.formats.sql.reader.guards import guarded, matched, typed
from rulebridge.formats.sql.reader.kinds import Kind, Kinds
from rulebridge.formats.sql.reader.names import Names
from rulebridge.formats.sql.reader.nodes import (
    CASTS,
    TRUTH,
    Node,
    Type,
    bare,
    called,
    meaning_of,
    operands,
)
from rulebridge.formats.sql.reader.places import edge, misfits_at, outside, too_large
from rulebridge.formats.sql.reader.script import NAME_THE_DIALECT, Script
from rulebridge.formats.sql.reader.shapes import (
    OPS,
    array_members,
    choices,
    decides,
    fallbacks,
    is_predicate,
)
from rulebridge.formats.sql.reader.texts import Pattern, compared_pattern, patterns_in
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
from rulebridge.model import And, Compare, Condition, Domain, Inline, Missing, Op, Or, domain_of
from rulebridge.model.formulas import Absent, Formula, Function, Operator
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
#: Of casts, and of tests that stand as values. Each such test doubles the work.
_MOST_WRAPPINGS = 5


class Conditions:
    def __init__(self, script: Script, draft: Draft, names: Names) -> None:
        self.script, self.dialect, self._names = script, script.dialect, names
        self.discrepancies, self.kinds = Discrepancies(script), Kinds(script, names)
        self._tests = ColumnTests(draft.columns, self.discrepancies, script.dialect)
        self.amounts = Amounts(script, self)
        #: Tests such as `x = NULL`, which are seldom meant.
        self.against_null: list[Node] = []
        # An expression is read again wherever a query or a fallback refers to it.
        self.budget = Budget(10 * len(script.tokens), too_large)
        #: The kinds of the expressions that are being worked out, from the outermost in.
        self._open: list[type] = []
        self._open_whens = 0

    def when(self, node: Node, owner: Node = None, wanted: bool = True) -> Condition:
        """Where one WHEN of the CASE or IF `owner` is taken."""
        self._open_whens += 1
        try:
            with self._tests.apart():
                return self._tests.settled(self._when(node, owner, wanted))
        finally:
            self._open_whens -= 1

    def values(
        self, node: Node, domain: Domain | None = None, *, counted: bool = False
    ) -> list[tuple[Condition, Operand | None]]:
        """The cases of an expression whose value is taken. With `counted`, true is 1."""
        self._check_quotes(node)
        if self.amounts.is_arithmetic(bare(node)):
            formula = self.amounts.of(node)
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

    def _counted(self, node: Node) -> Cases:
        """Its cases, with 1 and 0 for true and false."""
        if self.kinds.of(node) is not Kind.TRUTH:
            return self.cases(node, "a number")
        return [(self._holds(node, True), 1), (self._holds(node, False), 0), (ALWAYS, None)]

    def _check_quotes(self, node: Node) -> None:
        """Where text may stand, several databases take double quotes for that."""
        script, meaning = self.script, meaning_of(node) if type(node) is exp.Column else None
        is_clear = script.is_base or (script.sure and self.dialect != "sqlite")
        if is_clear or not meaning or node.table or self._names.is_known(meaning):
            return
        if (place := edge(node)) and script.text[place.start] == '"':
            message = f"{quote(node.name)} in double quotes may be a column or text"
            raise Refused(node, message, f"write text in single quotes, or {NAME_THE_DIALECT}")

    def _when(self, node: Node, owner: Node, wanted: bool = True) -> Condition:
        if type(owner) is exp.Case and owner.this:
            return self._comparison(owner.this, Op.EQ, node, node)
        return self._holds(node, wanted)

    def _holds(self, node: Node, wanted: bool) -> Condition:
        """Where `node` is true or, if false is `wanted`, false. Elsewhere it may be NULL."""
        node = bare(node)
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
        if patterns := patterns_in(node, self.dialect):
            return lower(Connective.OR, patterns, wanted, partial(self._fits, node))
        if is_predicate(node):
            raise outside(node, "a test")
        if kind is exp.If and (doubled := self._words_or_booleans(node, wanted)):
            return doubled
        return where(self.cases(node, "a test"), partial(self._truth, wanted, node), node)

    def _fits(self, node: Node, pattern: Pattern, wanted: bool) -> Condition:
        wanted, text = wanted != pattern.negated, "".join(pattern.parts)

        def test(leaf: Leaf) -> Condition:
            if isinstance(leaf, WrappedColumn) and text.lower() != text.upper() and pattern.is_like:
                self.discrepancies.add(Discrepancy.LIKE, leaf.name, node)
            if len(pattern.parts) == 1:
                return self._compared(leaf, Op.EQ if wanted else Op.NE, text, node)
            operand: Leaf | Formula = leaf
            if isinstance(leaf, WrappedColumn):
                if not leaf.is_exact:
                    self.discrepancies.add(Discrepancy.COLLATION, leaf.name, node)
                has_blanks = not (wanted and text)
                leaf = replace(leaf, domain=Domain.TEXT)
                operand = self._tests.operand(leaf, node, has_blanks=has_blanks)
            if isinstance(operand, Points | WrappedColumn):
                raise outside(node, "a test")
            with misfits_at(node):
                return NEVER if operand is None else pattern.truth(operand).where(wanted)

        return where(self.cases(pattern.subject), test, node)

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
        return self._comparison(node.this, op if wanted else op.negated, node.expression, node)

    def _between(self, node: Node, wanted: bool) -> Condition:
        def within_end(end: str, wanted: bool) -> Condition:
            op = Op.GE if end == "low" else Op.LE
            return self._comparison(node.this, op if wanted else op.negated, node.args[end], node)

        return self._joined(Connective.AND, ["low", "high"], wanted, within_end)

    def _truth(self, wanted: bool, node: Node, leaf: Leaf) -> Condition:
        """A value that stands as a condition."""
        is_number = type(node) is exp.Column and self.kinds.of(node) not in (
            Kind.TRUTH,
            Kind.UNKNOWN,
        )
        if isinstance(leaf, WrappedColumn) and not is_number:
            return self._tests.truth(leaf, wanted, node)
        return self._compared(leaf, Op.NE if wanted else Op.EQ, 0, node)

    def _same(self, node: Node) -> Condition:
        """IS, which is never NULL itself."""
        left, right = node.this, bare(node.expression)
        if type(right) is exp.Null:
            return self._is_null(left)
        if type(right) is exp.Boolean and type(node) is exp.Is:
            return self._holds(left, right.this)
        if is_predicate(bare(left)) and numeric(right) == 1:
            return self._holds(left, True)
        nulls = both(map(self._is_null, (left, right))) if constant(right) is None else NEVER
        return Or((self._comparison(left, Op.EQ, right, node), nulls))

    def _is_null(self, node: Node) -> Condition:
        if is_predicate(bare(node)):
            true = self._holds(node, True)
            if isinstance(true, Compare) and isinstance(true.attribute, Inline):
                return Missing(true.attribute)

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
        holes = [] if truth is None else matched(node.this, _ANY_CASE, self.dialect)
        if holes and type(bare(holes[0])) is exp.Column:
            column = self._names.of(bare(holes[0]))
            return self._tests.among(column, [bool(truth)], not wanted, node)
        is_part = type(bare(node.this)) in (exp.Left, exp.Right, exp.Substring)
        cases = [] if is_part else self.cases(node.this)
        subject = cases[0][1] if cases else None
        values = [value for value in listed if value is not None]
        if len(cases) == 1 and isinstance(subject, WrappedColumn) and values and values == listed:
            return self._tests.among(subject, values, not wanted, node)

        def equals(member: Node, wanted: bool) -> Condition:
            return self._comparison(node.this, Op.EQ if wanted else Op.NE, member, node)

        return lower(Connective.OR, node.expressions, wanted, equals)

    def _words_or_booleans(self, node: Node, wanted: bool) -> Condition | None:
        """DuckDB's exports test `yes` twice, since it loads a column of such words as BOOLEAN."""
        if not matched(node, "IF(typeof({0}) = 'BOOLEAN', {1}, {2})", "duckdb"):
            return None
        second = tidy(self._holds(node.args["false"], wanted))
        mark = self.discrepancies.mark()
        first = tidy(self._holds(node.args["true"], wanted))
        self.discrepancies.drop_all(mark)  # a BOOLEAN column has no blanks
        if first != second:
            raise Refused(node, "the two tests in this IF differ", "make the same change in both")
        return second

    def _comparison(self, left: Node, op: Op, right: Node, node: Node) -> Condition:
        is_equality = op in (Op.EQ, Op.NE)
        if is_equality and is_predicate(bare(left)) and constant(right) in (0, 1):
            return self._holds(left, bool(constant(right)) == (op is Op.EQ))
        if pattern := compared_pattern(left, op, right, self.dialect):
            return self._fits(node, pattern, True)
        if constant(left) is None and constant(right) is None:
            if is_equality:
                self._check_quotes(right)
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
        lefts, rights = self.cases(left), self.cases(right)
        if len(lefts) == len(rights) == 1 and None in (lefts[0][1], rights[0][1]):
            self.against_null.append(node)

        def with_left(value: Leaf) -> Condition:
            return where(rights, lambda other: self._compared(value, op, other, node), node)

        return where(lefts, with_left, node)

    def _same_or_empty(self, left: Node, right: Node, node: Node) -> Condition | None:
        """`COALESCE(a, '') = COALESCE(b, '')`, which takes empty text for NULL as rules do."""
        holes = [matched(side, "COALESCE({0}, '')", self.dialect) for side in (left, right)]
        if not all(own and meaning_of(bare(own[0])) for own in holes):
            return None
        a, b = (replace(self._column(bare(own)), hides_blanks=True) for (own,) in holes)
        return Or(
            (self._tests.related(a, Op.EQ, b, node), both([Missing(a.name), Missing(b.name)]))
        )

    def _compared(self, left: Leaf, op: Op, right: Leaf, node: Node) -> Condition:
        self.budget.spend(node)
        if left is None or right is None:
            return NEVER
        if isinstance(right, WrappedColumn | Points):
            if isinstance(left, WrappedColumn | Points):
                first, second = self._named(left, node), self._named(right, node)
                return self._tests.related(first, op, second, node)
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

    def _named(self, leaf: WrappedColumn | Points, node: Node) -> WrappedColumn:
        if isinstance(leaf, WrappedColumn):
            return leaf
        return _computed(formulas.formula_of(self._operand(leaf, node) or 0), Domain.NUMBER)

    def cases(self, node: Node, what: str = "a column or a constant") -> Cases:
        """The values that an expression can have, each with its condition."""
        node = bare(node)
        if node is None or type(node) is exp.Null:
            return [(ALWAYS, None)]
        self.budget.spend(node)
        if meaning_of(node):
            return [(ALWAYS, self._column(node))]
        if guard := guarded(node, self.script):
            return [(ALWAYS, self._column(guard[1]).within(guard[0]))]
        if (value := constant(node)) is not None:
            return [(ALWAYS, value)]
        if self.amounts.is_formula(node):
            formula = self.amounts.of(node)
            if isinstance(formula, Absent) or formulas.constant_in(formula) is not None:
                return [(ALWAYS, formulas.constant_in(formula))]
            is_date = self.kinds.of(node) is Kind.DATE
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

    def _column(self, node: Node) -> WrappedColumn:
        column = self._names.of(node)
        is_truth = column.is_computed and self.kinds.of(node) is Kind.TRUTH
        return replace(column, domain=Domain.BOOLEAN) if is_truth else column

    def _worked_out(self, node: Node, what: str) -> Iterator[tuple[Condition, Leaf]]:
        if is_predicate(node):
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
        elif isinstance(node, CASTS):
            yield from self._cast(node)
        elif type(node) in (exp.Add, exp.Sub, exp.Mul):
            yield from total(self._addends(node), node)
        elif what != "a test" and self._can_be_prepared(node):
            yield ALWAYS, self._names.prepared(node, outside(node, "a formula"))
        else:
            raise outside(node, what)

    def _can_be_prepared(self, node: Node) -> bool:
        """Whether it is a function of the row that holds no rules, and so may become an input."""
        is_call = isinstance(node, exp.Func | exp.Mod | exp.DPipe | exp.Bracket)
        if not is_call or type(node) is exp.Collate or decides(node) or node.find(exp.Query):
            return False
        # In an export it is more likely a damaged guard, and another dialect may know the function.
        is_doubtful = self.script.title or (called(node) and not self.script.sure)
        return self._open_whens > 0 and not is_doubtful and any(map(meaning_of, node.walk()))

    def _cast(self, node: Node) -> Cases:
        inner, to = bare(node.this), node.to if isinstance(node, exp.Cast) else None
        if to and to.this in WHOLE_TYPES and self.kinds.of(inner) <= Kind.WHOLE:
            return self._counted(inner)
        if to and to.this in TIMESTAMPS and self.dialect != "sqlite":
            return self.cases(inner)
        # Only PostgreSQL's NUMERIC keeps every digit.
        is_postgres = self.script.sure and self.dialect == "postgres"
        if to and is_postgres and to.this is Type.DECIMAL and not to.expressions:
            return self.cases(inner)
        if to and to.this in (*WHOLE_TYPES, Type.DECIMAL) and self._can_be_prepared(node):
            fault = Refused(node, "this cast may change the value", "")
            return [(ALWAYS, self._names.prepared(node, fault))]
        return [(own, cast(leaf, node)) for own, leaf in self.cases(inner)]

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
                yield self._comparison(node.this, Op.EQ, node.expression, node), None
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
            elif type(part) is exp.Mul:
                *times, other = sorted(operands(part, exp.Mul), key=lambda n: numeric(n) is None)
                pending.append((factor * math.prod(int(numeric(n) or 0) for n in times), other))
            else:
                yield factor, self._counted(part)


def _computed(formula: Formula, domain: Domain | None) -> WrappedColumn:
    name = formulas.attribute_of(formula)
    return WrappedColumn(name, domain, hides_blanks=True, is_computed=True)
