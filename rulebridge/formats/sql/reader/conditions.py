"""SQL's three-valued conditions. Each is read as the rows where it is true, or false."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from rulebridge.formats.reading.absorption import both
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.sql.reader.caveats import Doubts
from rulebridge.formats.sql.reader.cells import Cells
from rulebridge.formats.sql.reader.forms import OPS, PREDICATES, array_members, choices, fallbacks
from rulebridge.formats.sql.reader.guards import HOLE, fits, guarded, pattern, typed
from rulebridge.formats.sql.reader.names import Names
from rulebridge.formats.sql.reader.nodes import (
    Node,
    Refused,
    bare,
    constant,
    edge,
    numeric,
    operands,
    outside,
    too_large,
)
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.values import (
    MOST_TESTS,
    Cases,
    Cell,
    Leaf,
    Points,
    cast,
    total,
    where,
    within,
)
from rulebridge.model import And, Condition, Domain, Missing, Op, Or, domain_of
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, NEVER, complement, tidy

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
        self.dialect, self.doubts = script.dialect, Doubts(script)
        self.cells = Cells(draft.columns, self.doubts)
        self._names, self._columns = Names(script, draft), draft.columns
        #: Tests such as `x = NULL`, which are seldom meant.
        self.against_null: list[Node] = []
        self._seen: set[str] = set()
        # An expression is read again wherever a query or a fallback refers to it.
        self._steps = 100_000 + 10 * len(script.tokens)
        #: The kinds of the expressions that are being worked out, from the outermost in.
        self._open: list[type] = []

    def when(self, node: Node, owner: Node = None, wanted: bool = True) -> Condition:
        """Where one WHEN of the CASE or IF `owner` is taken."""
        return self.cells.settled(self._when(node, owner, wanted))

    def step(self, node: Node) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise too_large(node)

    def _when(self, node: Node, owner: Node, wanted: bool = True) -> Condition:
        if type(owner) is exp.Case and owner.this:
            return self._comparison(owner.this, Op.EQ, node, node)
        return self._holds(node, wanted)

    def _holds(self, node: Node, wanted: bool) -> Condition:
        """Where `node` is true or, if that is `wanted`, false. Elsewhere it may be NULL."""
        node = bare(node)
        if (column := typed(node, self.dialect)) and type(bare(column)) is exp.Column:
            # It is false only on text that stands for a missing value, which NULL does not share.
            cell = replace(self._cell(bare(column)), hides_blanks=wanted)
            present = self.doubts.see(cell, Missing(cell.name, negated=True), node)
            return present if wanted else NEVER
        if op := OPS.get(kind := type(node)):
            if (members := array_members(node)) is not None:
                among = exp.In(this=node.this.copy(), expressions=[each.copy() for each in members])
                return self._among(among, wanted == (op is Op.EQ))
            if type(node.this) in OPS:
                message = "SQL does not read a chain of comparisons as a range"
                raise Refused(node, message, "write it like `18 <= age AND age < 30`")
            return self._comparison(node.this, op if wanted else op.negated, node.expression, node)
        if kind in (exp.And, exp.Or):
            parts = (self._holds(part, wanted) for part in operands(node, kind))
            return self._joined(parts, every=(kind is exp.And) == wanted)
        if kind is exp.Not:
            return self._holds(node.this, not wanted)
        if kind is exp.In:
            return self._among(node, wanted)
        if kind is exp.Between and not node.args.get("symmetric"):
            sides = (
                self._comparison(node.this, op if wanted else op.negated, node.args[end], node)
                for op, end in ((Op.GE, "low"), (Op.LE, "high"))
            )
            return self._joined(sides, every=wanted)
        if kind in (exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ):
            negated = kind is exp.NullSafeNEQ or bool(node.args.get("negate"))
            return self._same(node) if wanted != negated else complement(self._same(node))
        if kind in PREDICATES:
            raise outside(node, "a test")
        if kind is exp.If and (either := self._words_or_booleans(node, wanted)):
            return either
        return where(self.cases(node, "a test"), partial(self._truth, wanted, node), node)

    def _joined(self, parts: Iterator[Condition], *, every: bool) -> Condition:
        return self.doubts.conjunction(parts) if every else Or(tuple(parts))

    def _truth(self, wanted: bool, node: Node, leaf: Leaf) -> Condition:
        if isinstance(leaf, Cell):
            return self.cells.truth(leaf, wanted, node)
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
            if isinstance(leaf, Cell):
                return self.cells.missing(leaf, node)
            return ALWAYS if leaf is None else NEVER

        return where(self.cases(node), test, node)

    def _among(self, node: Node, wanted: bool) -> Condition:
        if any(value for key, value in node.args.items() if key not in ("this", "expressions")):
            raise outside(node, "a test")
        listed, holes = [constant(each) for each in node.expressions], list[Node]()
        truth = _TRUTH_WORDS.get(tuple(listed)) if self.dialect == "sqlite" else None
        is_ours = truth is not None and fits(node.this, pattern(_ANY_CASE, self.dialect), holes)
        if is_ours and type(column := bare(holes[0])) is exp.Column:
            return self.cells.among(self._cell(column), [bool(truth)], not wanted, node)
        values, cases = [value for value in listed if value is not None], self.cases(node.this)
        if len(cases) == 1 and isinstance(cell := cases[0][1], Cell) and values == listed != []:
            return self.cells.among(cell, values, not wanted, node)
        op = Op.EQ if wanted else Op.NE
        parts = tuple(self._comparison(node.this, op, each, node) for each in node.expressions)
        return Or(parts) if wanted else And(parts)

    def _words_or_booleans(self, node: Node, wanted: bool) -> Condition | None:
        """DuckDB's exports test `yes` twice, since it loads a column of such words as BOOLEAN."""
        holes: list[Node] = []
        if not fits(
            node, pattern(f"IF(typeof({HOLE}) = 'BOOLEAN', {HOLE}, {HOLE})", "duckdb"), holes
        ):
            return None
        second = tidy(self._holds(node.args["false"], wanted))
        with self.doubts.without_blanks():
            first = tidy(self._holds(node.args["true"], wanted))
        if first != second:
            raise Refused(node, "the two tests in this IF differ", "make the same change in both")
        return second

    def _comparison(self, left: Node, op: Op, right: Node, node: Node) -> Condition:
        lefts, rights = self.cases(left), self.cases(right)
        if len(lefts) == len(rights) == 1:
            if lefts[0][1] is None or rights[0][1] is None:
                self.against_null.append(node)
            return self._compared(lefts[0][1], op, rights[0][1], node)
        return where(
            lefts, lambda a: where(rights, lambda b: self._compared(a, op, b, node), node), node
        )

    def _compared(self, left: Leaf, op: Op, right: Leaf, node: Node) -> Condition:
        self.step(node)
        if left is None or right is None:
            return NEVER
        if isinstance(right, Cell | Points):
            if isinstance(left, Cell | Points):
                help = "write text in single quotes, or compare the columns in the table first"
                raise Refused(node, "a rule cannot compare one column with another", help)
            return self._compared(right, op.mirrored, left, node)
        if isinstance(left, Cell):
            return self.cells.compared(left, op, right, node)
        if isinstance(left, Points):
            if isinstance(right, int | float) and math.isfinite(right):
                return left.compared(op, right)
            raise outside(node, "a test")
        a, b = (int(x) if isinstance(x, bool) else as_domain(x, Domain.DATE) for x in (left, right))
        if domain_of(a) is not domain_of(b) or (isinstance(a, str) and op not in (Op.EQ, Op.NE)):
            raise outside(node, "a test, since databases differ on how these values compare")
        return ALWAYS if op.holds(a, b) else NEVER

    def cases(self, node: Node, what: str = "a column or a constant") -> Cases:
        """The values that an expression can have, each with its condition."""
        if node is None or type(node := bare(node)) is exp.Null:
            return [(ALWAYS, None)]
        self.step(node)
        if type(node) is exp.Column:
            return [(ALWAYS, self._cell(node))]
        if (found := guarded(node, self.dialect)) and type(column := bare(found[1])) is exp.Column:
            guard, name = found[0], self._cell(column).name
            is_exact = guard.domain is Domain.TEXT
            return [(ALWAYS, Cell(name, guard.domain, guard.hides_blanks, guard.marked, is_exact))]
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

    def _cell(self, column: Node) -> Cell:
        if (name := self._names.of(column)) not in self._seen:
            self._seen.add(name)
            self._columns.use(Missing(name), edge(column))
        return Cell(name)

    def _worked_out(self, node: Node, what: str) -> Iterator[tuple[Condition, Leaf]]:
        if type(node) in PREDICATES:
            yield from ((self._holds(node, truth), truth) for truth in (True, False))
            yield ALWAYS, None
        elif found := choices(node):
            for when, then in found[0]:
                yield from within(self._when(when, node), self.cases(then))
            yield from self.cases(found[1])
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
        cases = self.cases(parts[0])
        others = list(self._first_present(parts[1:])) if parts[1:] else []
        if len(cases) * len(others) > MOST_TESTS:
            raise too_large(parts[0])
        for condition, leaf in cases:
            if isinstance(leaf, Cell) and others:
                yield from within(both([condition, self.cells.missing(leaf, parts[0])]), others)
            yield from within(condition, others) if leaf is None and others else [(condition, leaf)]

    def _unless(self, node: Node) -> Iterator[tuple[Condition, Leaf]]:
        if (value := constant(node.expression)) is None:
            if type(bare(node.expression)) is not exp.Null:
                raise outside(node, "a column or a constant")
            yield from self.cases(node.this)
            return
        for condition, leaf in self.cases(node.this):
            if isinstance(leaf, Cell) and (value == "" or value != value) and not leaf.marked:
                yield condition, replace(leaf, hides_blanks=True)
            else:
                yield both([condition, self._compared(leaf, Op.NE, value, node)]), leaf
                yield condition, None

    def _addends(self, node: Node) -> Iterator[tuple[int, Cases]]:
        pending = [(1, node)]
        while pending:
            factor, part = pending.pop()
            self.step(part := bare(part))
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
