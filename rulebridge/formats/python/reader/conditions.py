"""Python's conditions as rules. Python has no unknown: each test holds on None, or does not."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import Any

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.columns import Types
from rulebridge.formats.python.reader.scope import ASKS_FOR_NAN, PANDAS, Column, Form, Named, Scope
from rulebridge.formats.python.reader.syntax import Unreadable, deeper, shown
from rulebridge.formats.reading.draft import Draft
from rulebridge.model import (
    And,
    AtLeast,
    Compare,
    Condition,
    Domain,
    Member,
    Missing,
    Model,
    OneOf,
    Op,
    Or,
    Value,
    all_of,
    tests_in,
)
from rulebridge.model.tidy import ALWAYS, NEVER, complement, negation, present_in, tidy

#: The columns that are known to have a value.
Known = frozenset[str]

_ORDERS: dict[type, Op] = {ast.Lt: Op.LT, ast.LtE: Op.LE, ast.Gt: Op.GT, ast.GtE: Op.GE}
_HOLDS = {Op.LT: operator.lt, Op.LE: operator.le, Op.GT: operator.gt, Op.GE: operator.ge}
#: Each use of a name repeats its tests, so names for names could multiply them without end.
_MOST_NAMED_TESTS = 1000
#: The blanks that code may take for values: their names, and the types of column that have them.
_BLANKS = {
    Form.NAN: ("NaN", (Domain.NUMBER, Domain.ANY)),
    Form.EMPTY: ('""', (Domain.TEXT, Domain.ANY)),
}


class Conditions:
    def __init__(self, draft: Draft, scope: Scope, function: ast.FunctionDef) -> None:
        self.types = Types(draft.columns, scope, function)
        self._source, self._scope = draft.source, scope
        #: Columns on whose None the code raises, and the first line where it does.
        self._raising: dict[str, int] = {}
        #: Where a test has another answer for this form of a missing value than for None.
        self._doubts: dict[tuple[str, Form], None] = {}
        #: The same for NaN and "" where the code does not ask for them. That is only a caveat.
        self._unasked: dict[tuple[str, Form], None] = {}
        #: The first line on which a whole condition tells such a blank from None.
        self._unlike_none: dict[tuple[str, Form], int] = {}
        self._supposed: tuple[str, Form] | None = None
        self._all_bool = True

    def read(self, node: ast.expr, known: Known, *, as_value: bool = False) -> Condition:
        """Right for rows that have the `known` columns. `as_value`: it must give True or False."""

        def supposing(name: str, form: Form) -> Condition:
            self._supposed = name, form
            return tidy(self._read(node, True, known, as_value, 0))

        def tells_from_none(name: str, form: Form) -> bool:
            return supposing(name, form) != supposing(name, Form.NONE)

        self._supposed, self._doubts, self._unasked = None, {}, {}
        condition = self._read(node, True, known, as_value, 0)
        for name, form in list(self._doubts):
            if tells_from_none(name, form):
                other = '""' if form is Form.EMPTY else "an absent key"
                raise Unreadable(
                    node,
                    f"this tells {other} from None in {quote(name)}, but to rules both are missing",
                    'treat them alike, as `not row.get("x")` and `(row.get("x") or 0) == 0` do',
                )
        for blank in list(self._unasked):
            if blank not in self._unlike_none and tells_from_none(*blank):
                self._unlike_none[blank] = node.lineno
        return condition

    def named(self, node: ast.expr, known: Known) -> Named:
        self._all_bool = True
        condition = self.read(node, known)
        if any(islice(tests_in(condition), _MOST_NAMED_TESTS, None)):
            message = f"this name stands for over {_MOST_NAMED_TESTS:,} tests"
            raise Unreadable(node, message, "write them where they are used")
        return Named(condition, self._all_bool)

    def is_condition(self, node: ast.expr) -> bool:
        match node:
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return True
            case ast.Name(name):
                return isinstance(self._scope.bound.get(name), Named)
            case ast.Call(function):
                tests = (*ASKS_FOR_NAN, "builtins.any", "builtins.all")
                return self._scope.path(function) in tests
        return False

    def report(self, model: Model) -> None:
        self.types.report(self._source)
        if self._raising:
            self._source.caveat(
                min(self._raising.values()),
                f"the code raises an error on None in {listing(map(quote, self._raising))}; the "
                "rules answer as it would on its default or else on NaN",
            )
        for form, (word, domains) in _BLANKS.items():
            lines = {
                name: line
                for (name, own), line in self._unlike_none.items()
                if own is form and model.tested.get(name) in domains
            }
            if lines:
                names = listing(map(quote, lines))
                message = f"rules take {word} in {names} for missing, and the code does not"
                self._source.caveat(min(lines.values()), message)

    def _read(self, node: ast.expr, want: bool, known: Known, valued: bool, at: int) -> Condition:
        """Where `node` is true or, without `want`, false. `at` is the depth."""
        at = deeper(at, node)
        match node:
            case ast.Compare(left, [op], [right]):
                return self._compare(node, left, op, right, want, known, at)
            case ast.Compare(left, ops, rights):
                links = zip(pairwise([left, *rights]), ops, strict=True)
                parts = [self._compare(node, a, op, b, want, known, at) for (a, b), op in links]
                return (And if want else Or)(tuple(parts))
            case ast.BoolOp(connective, operands):
                both = isinstance(connective, ast.And)
                return self._joined(operands, both, want, known, valued, at)
            case ast.UnaryOp(ast.Not(), operand):
                all_bool = self._all_bool
                condition = self._read(operand, not want, known, False, at)
                self._all_bool = all_bool
                return condition
            case ast.Call(function, [argument], []) if self.is_condition(node):
                path = self._scope.path(function)
                if path in ASKS_FOR_NAN:
                    return self._is_nan(node, str(path), argument, want, known)
                if isinstance(argument, ast.List | ast.Tuple):
                    # All members are evaluated, so none guards another.
                    parts = [self._read(each, want, known, False, at) for each in argument.elts]
                    return (And if want == (path == "builtins.all") else Or)(tuple(parts))
        return self._truth(node, want, known, valued)

    def _joined(
        self, nodes: Sequence[ast.expr], both: bool, want: bool, known: Known, valued: bool, at: int
    ) -> Condition:
        parts: list[Condition] = []
        for node in nodes:
            if parts:
                known |= present_in(parts[-1] if both == want else complement(parts[-1]))
            parts.append(self._read(node, want, known, valued, at))
        return all_of(parts) if both == want else Or(tuple(parts))

    def _truth(self, node: ast.expr, want: bool, known: Known, valued: bool) -> Condition:
        found = self._scope.meaning(node)
        if isinstance(found, Column):
            self._all_bool = False
            domain = self.types.for_truth(found)
            if domain is Domain.BOOLEAN:
                ask = operator.pos if valued else bool
                return self._test(node, found, OneOf(found.name, (True,)), ask, want, known)
            if not valued:
                zero = (0,) * (domain is Domain.NUMBER)
                return self._test(node, found, OneOf(found.name, zero, True), bool, want, known)
        elif isinstance(found, Named) and (found.is_bool or not valued):
            self._all_bool &= found.is_bool
            return found.condition if want else complement(found.condition)
        elif isinstance(found, bool):
            return ALWAYS if found == want else NEVER
        help = 'compare a column with a value, as in `x > 0` or `x == "a" or x == "b"`'
        raise Unreadable(node, f"{shown(node)} is not a test that gives True or False", help)

    def _is_nan(
        self, node: ast.expr, path: str, argument: ast.expr, want: bool, known: Known
    ) -> Condition:
        if not isinstance(column := self._scope.meaning(argument), Column):
            raise Unreadable(node, f"{shown(argument)} is not a column", "test a column")
        never = OneOf(column.name, ())
        if path in PANDAS:
            want = want == PANDAS[path]
            return self._test(node, column, never, lambda x: x is None or x != x, want, known)
        self.types.use(column, Domain.NUMBER, node)
        self.types.declare(column.name, Domain.NUMBER)
        return self._test(node, column, never, math.isnan, want, known, on_error=True)

    def _compare(
        self,
        node: ast.expr,
        left: ast.expr,
        op: ast.cmpop,
        right: ast.expr,
        want: bool,
        known: Known,
        at: int,
    ) -> Condition:
        order = _ORDERS.get(type(op))
        if order and isinstance(left, ast.Call | ast.BinOp) and (points := self._points(left)):
            return self._tally(points, order, self._scope.number(right), want, known, at)
        column, value = self._scope.meaning(left), self._scope.meaning(right)
        among = isinstance(op, ast.In | ast.NotIn)
        if isinstance(value, Column) and not among:
            column, value, order = value, column, order and order.mirrored
        if isinstance(value, Column) and isinstance(column, Column):
            help = "work out their difference beforehand, as a column of its own"
            raise Unreadable(node, "rules cannot compare one column with another", help)
        kind: Any = Value if order else tuple if among else Value | None
        if isinstance(op, ast.Is | ast.IsNot):
            kind = bool | None
        if not isinstance(column, Column) or not isinstance(value, kind):
            help = 'write a test like `x >= 5`, `x == "a"`, `x in {"a", "b"}` or `x is None`'
            raise Unreadable(node, f"cannot read the comparison {shown(node)}", help)
        if order:
            bound, holds = self.types.comparand(column, value, node, ordered=True), _HOLDS[order]
            test = Compare(column.name, order, bound)
            return self._test(node, column, test, lambda x: holds(x, value), want, known)
        want = want != isinstance(op, ast.NotEq | ast.NotIn | ast.IsNot)
        values = value if among else (value,)
        real = (each for each in values if each is not None and each != "")
        typed = tuple(self.types.comparand(column, each, node, ordered=False) for each in real)
        if "" in values and column.blanks[Form.EMPTY] == "" != column.blanks[Form.NONE]:
            self._doubts[column.name, Form.EMPTY] = None
        ask = values.__contains__
        if isinstance(op, ast.Is | ast.IsNot):
            ask = lambda x: x is value  # noqa: E731
        return self._test(node, column, OneOf(column.name, typed), ask, want, known)

    def _points(self, node: ast.expr) -> list[ast.expr]:
        """The members of `sum([a, b])` or `a + b`, if they are conditions."""
        match node:
            case ast.Call(function, [ast.List(members) | ast.Tuple(members)], []):
                return members if self._scope.path(function) == "builtins.sum" else []
        members = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            members.append(node.right)
            node = node.left
        members.append(node)
        factors = (factor for member in members for factor in _factors(member))
        return members[::-1] if any(map(self.is_condition, factors)) else []

    def _tally(
        self, points: Sequence[ast.expr], op: Op, limit: float, want: bool, known: Known, at: int
    ) -> Condition:
        needed = math.ceil(limit) if op in (Op.GE, Op.LT) else math.floor(limit) + 1
        want, members, all_bool = want == (op in (Op.GE, Op.GT)), [], self._all_bool
        for point in points:
            *weights, test = sorted(_factors(point), key=self.is_condition)
            weight = math.prod(self._scope.weight(each, least=0) for each in weights)
            members.append(Member(self._read(test, want, known, True, at), weight))
        self._all_bool, total = all_bool, sum(member.weight for member in members)
        return AtLeast(needed if want else total - needed + 1, tuple(members))

    def _test(
        self,
        node: ast.expr,
        column: Column,
        test: Compare | OneOf,
        ask: Callable[[Any], object],
        want: bool,
        known: Known,
        on_error: bool = False,
    ) -> Condition:
        """`test` is what the code asks of a value, and `ask` gives its answer on a missing one."""
        name = column.name
        self.types.see(name, node)
        supposed = self._supposed is not None and self._supposed[0] == name
        form = self._supposed[1] if self._supposed and supposed else Form.NONE
        answer, absent = _answer(ask, column.blanks[form]), _answer(ask, column.blanks[Form.ABSENT])
        if name not in known and self._supposed is None:
            if answer is None:
                self._raising.setdefault(name, node.lineno)
            elif answer != (on_error if absent is None else absent):
                self._doubts[name, Form.ABSENT] = None
            for blank in _BLANKS:
                if _answer(ask, column.blanks[blank]) not in (answer, None):
                    self._unasked[name, blank] = None
        when_missing = want == next(x for x in (answer, absent, on_error) if x is not None)
        if supposed:
            return ALWAYS if when_missing else NEVER
        if isinstance(test, OneOf) and not test.values:
            if test.negated == want:
                return ALWAYS if when_missing else Missing(name, negated=True)
            return Missing(name) if when_missing else NEVER
        holds = test if want else self._opposite(test)
        return Or((holds, Missing(name))) if when_missing and name not in known else holds

    def _opposite(self, test: Compare | OneOf) -> Condition:
        match test:
            case OneOf(name, (bool(value),), False) if not self.types.has_levels(name):
                return OneOf(name, (not value,))
        return negation(test)


def _answer(ask: Callable[[Any], object], blank: object) -> bool | None:
    """None where the code raises."""
    try:
        return bool(ask(blank))
    except TypeError:
        return None


def _factors(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            return [left, right]
    return [node]
