"""Python's conditions as rules. Python has no unknown: each test holds on None, or does not."""

import ast
import math
import operator
from collections.abc import Callable, Sequence, Set
from functools import partial
from itertools import pairwise
from typing import Any

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.columns import Types
from rulebridge.formats.python.reader.scope import (
    ASKS_FOR_NAN,
    PANDAS,
    Blank,
    ColumnExpression,
    Named,
    Scope,
)
from rulebridge.formats.python.reader.syntax import deeper, shown
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.lowering import Connective, Truth, count_tests, short_circuit
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Compare, Condition, Domain, Missing, Model, OneOf, Op, Value
from rulebridge.model.tidy import complement, negation, tidy

#: The columns that are known to have a value.
Known = frozenset[str]

_ORDERS: dict[type, Op] = {ast.Lt: Op.LT, ast.LtE: Op.LE, ast.Gt: Op.GT, ast.GtE: Op.GE}
_CONNECTIVES: dict[object, Connective] = {
    ast.And: Connective.AND,
    ast.Or: Connective.OR,
    "builtins.all": Connective.AND,
    "builtins.any": Connective.OR,
}
#: Each use of a name repeats its tests, so names for names could multiply them without end.
_MOST_NAMED_TESTS = 1000
#: The blanks that code may take for values: their names, and the types of column that have them.
_TAKEN_FOR_VALUES = {
    Blank.NAN: ("NaN", (Domain.NUMBER, Domain.ANY)),
    Blank.EMPTY: ('""', (Domain.TEXT, Domain.ANY)),
}


class Conditions:
    """Rules treat every blank as None, so this also checks whether the code does.

    One test may tell a blank from None while its whole condition does not. Such a condition is
    read twice more, supposing the column to hold each of the two, and the results are compared.
    """

    def __init__(self, draft: Draft, scope: Scope, function: ast.FunctionDef) -> None:
        self.types = Types(draft.columns, scope, function)
        self._source, self._columns, self._scope = draft.source, draft.columns, scope
        #: Columns on whose None the code raises, and the first line where it does.
        self._raising: dict[str, int] = {}
        #: The blanks that a test in this condition asks for. If they matter, it is refused.
        self._asked: dict[tuple[str, Blank], None] = {}
        #: Those that it only happens to tell from None. If they matter, that is a caveat.
        self._unasked: dict[tuple[str, Blank], None] = {}
        #: The first line on which such a blank matters.
        self._unlike_none: dict[tuple[str, Blank], int] = {}
        self._supposed: dict[str, Blank] = {}
        #: Whether all that has been read gives True or False, and not a column's value.
        self._all_bool = True

    def read(self, node: ast.expr, known: Known, *, as_value: bool = False) -> Condition:
        return self.truth(node, known, as_value=as_value).true

    def truth(self, node: ast.expr, known: Known, *, as_value: bool = False) -> Truth:
        """It is right for rows that have the `known` columns. A value must be True or False."""

        def supposing(name: str, blank: Blank) -> Condition:
            self._supposed = {name: blank}
            return tidy(self._read(node, as_value, 0, known).true)

        def tells_from_none(name: str, blank: Blank) -> bool:
            return supposing(name, blank) != supposing(name, Blank.NONE)

        self._supposed, self._asked, self._unasked = {}, {}, {}
        truth = self._read(node, as_value, 0, known)
        for name, blank in list(self._asked):
            if tells_from_none(name, blank):
                other = '""' if blank is Blank.EMPTY else "an absent key"
                raise Refused(
                    node,
                    f"this tells {other} from None in {quote(name)}, but to rules both are missing",
                    'treat them alike, as `not row.get("x")` and `(row.get("x") or 0) == 0` do',
                )
        for name, blank in list(self._unasked):
            if (name, blank) not in self._unlike_none and tells_from_none(name, blank):
                self._unlike_none[name, blank] = node.lineno
        return truth

    def named(self, node: ast.expr, known: Known) -> Named:
        self._all_bool = True
        condition = self.read(node, known)
        if count_tests(condition) > _MOST_NAMED_TESTS:
            message = f"this name stands for over {_MOST_NAMED_TESTS:,} tests"
            raise Refused(node, message, "write them where they are used")
        return Named(Truth(condition, complement(condition)), self._all_bool)

    def is_condition(self, node: ast.expr) -> bool:
        match node:
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return True
            case ast.Name(name):
                return isinstance(self._scope.bound.get(name), Named)
            case ast.Call(function):
                path = self._scope.path(function)
                return path in ASKS_FOR_NAN or path in _CONNECTIVES
        return False

    def report(self, model: Model) -> None:
        self.types.report(self._source)
        if self._raising:
            self._source.caveat(
                min(self._raising.values()),
                f"the code raises an error on None in {listing(map(quote, self._raising))}; the "
                "rules answer as it would on its default or else on NaN",
            )
        for blank, (word, domains) in _TAKEN_FOR_VALUES.items():
            lines = {
                name: line
                for (name, own), line in self._unlike_none.items()
                if own is blank and model.tested.get(name) in domains
            }
            if lines:
                names = listing(map(quote, lines))
                message = f"rules take {word} in {names} for missing, and the code does not"
                self._source.caveat(min(lines.values()), message)

    def _read(self, node: ast.expr, as_value: bool, depth: int, known: Set[str]) -> Truth:
        depth = deeper(depth, node)
        match node:
            case ast.Compare(left, [op], [right]):
                return self._compare(node, left, op, right, depth, known)
            case ast.Compare(left, ops, rights):
                links = zip(pairwise([left, *rights]), ops, strict=True)
                truths = [self._compare(node, a, op, b, depth, known) for (a, b), op in links]
                return Truth.joined(Connective.AND, truths)
            case ast.BoolOp(word, values):
                operands = (partial(self._read, value, as_value, depth) for value in values)
                return short_circuit(_CONNECTIVES[type(word)], operands, known)
            case ast.UnaryOp(ast.Not(), operand):
                all_bool = self._all_bool
                truth = self._read(operand, False, depth, known)
                self._all_bool = all_bool
                return ~truth
            case ast.Call(function, [argument], []):
                path = self._scope.path(function)
                if path in ASKS_FOR_NAN:
                    return self._is_nan(node, str(path), argument, known)
                if path in _CONNECTIVES and isinstance(argument, ast.List | ast.Tuple):
                    # All members are evaluated, so none guards another.
                    truths = [self._read(each, False, depth, known) for each in argument.elts]
                    return Truth.joined(_CONNECTIVES[path], truths)
        return self._alone(node, as_value, known)

    def _alone(self, node: ast.expr, as_value: bool, known: Set[str]) -> Truth:
        """A column, a name or a constant that stands as a condition."""
        found = self._scope.meaning(node)
        if isinstance(found, ColumnExpression):
            self._all_bool = False
            domain = self.types.for_truth(found)
            if domain is Domain.BOOLEAN:
                # As a value, None is neither answer, so it counts as an error, as in `+None`.
                ask = operator.pos if as_value else bool
                return self._test(node, found, OneOf(found.name, (True,)), ask, known)
            if not as_value:
                falsy = (0,) if domain is Domain.NUMBER else ()
                return self._test(node, found, OneOf(found.name, falsy, True), bool, known)
        elif isinstance(found, Named) and (found.is_bool or not as_value):
            self._all_bool &= found.is_bool
            return found.truth
        elif isinstance(found, bool):
            return Truth.constant(found)
        help = 'compare a column with a value, as in `x > 0` or `x == "a" or x == "b"`'
        raise Refused(node, f"{shown(node)} is not a test that gives True or False", help)

    def _is_nan(self, node: ast.expr, path: str, argument: ast.expr, known: Set[str]) -> Truth:
        column = self._scope.meaning(argument)
        if not isinstance(column, ColumnExpression):
            raise Refused(node, f"{shown(argument)} is not a column", "test a column")
        never = OneOf(column.name, ())
        if path in PANDAS:
            is_missing = self._test(node, column, never, lambda x: x is None or x != x, known)
            return is_missing if PANDAS[path] else ~is_missing
        self.types.use(column, Domain.NUMBER, node)
        self.types.declare(column.name, Domain.NUMBER)
        return self._test(node, column, never, math.isnan, known, on_error=True)

    def _compare(
        self,
        node: ast.expr,
        left: ast.expr,
        op: ast.cmpop,
        right: ast.expr,
        depth: int,
        known: Set[str],
    ) -> Truth:
        order = _ORDERS.get(type(op))
        if order and isinstance(left, ast.Call | ast.BinOp) and (points := self._points(left)):
            bound = self._scope.number(right)
            return Truth.of_sum(self._terms(points, depth, known), order, bound)
        column, value = self._scope.meaning(left), self._scope.meaning(right)
        if isinstance(value, ColumnExpression) and not isinstance(op, ast.In | ast.NotIn):
            column, value = value, column
            order = order and order.mirrored
        if isinstance(value, ColumnExpression) and isinstance(column, ColumnExpression):
            help = "work out their difference beforehand, as a column of its own"
            raise Refused(node, "rules cannot compare one column with another", help)
        if not isinstance(column, ColumnExpression) or not _suits(op, value):
            help = 'write a test like `x >= 5`, `x == "a"`, `x in {"a", "b"}` or `x is None`'
            raise Refused(node, f"cannot read the comparison {shown(node)}", help)
        if order:
            cut = self.types.comparand(column, value, node, ordered=True)
            ask = partial(order.mirrored.holds, value)
            return self._test(node, column, Compare(column.name, order, cut), ask, known)
        equal = self._equal(node, column, op, value, known)
        return ~equal if isinstance(op, ast.NotEq | ast.NotIn | ast.IsNot) else equal

    def _equal(
        self, node: ast.expr, column: ColumnExpression, op: ast.cmpop, value: Any, known: Set[str]
    ) -> Truth:
        """`==`, `in` or `is`, without any `not`."""
        values = value if isinstance(value, tuple) else (value,)
        present = (each for each in values if each is not None and each != "")
        test = OneOf(column.name, tuple(self.types.comparand(column, v, node) for v in present))
        if "" in values and column.blanks[Blank.EMPTY] == "" and column.blanks[Blank.NONE] != "":
            self._asked[column.name, Blank.EMPTY] = None
        if isinstance(op, ast.Is | ast.IsNot):
            return self._test(node, column, test, partial(operator.is_, value), known)
        return self._test(node, column, test, values.__contains__, known)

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

    def _terms(
        self, points: Sequence[ast.expr], depth: int, known: Set[str]
    ) -> list[tuple[Truth, int]]:
        """The members of a sum, each a condition that may be multiplied by a weight."""
        all_bool = self._all_bool
        terms = []
        for point in points:
            *weights, test = sorted(_factors(point), key=self.is_condition)
            weight = self._scope.weight(weights[0], least=0) if weights else 1
            terms.append((self._read(test, True, depth, known), weight))
        self._all_bool = all_bool
        return terms

    def _test(
        self,
        node: ast.expr,
        column: ColumnExpression,
        test: Compare | OneOf,
        ask: Callable[[Any], object],
        known: Set[str],
        on_error: bool = False,
    ) -> Truth:
        """`test` is what the code asks of a value, and `ask` gives its answer on a blank.

        Where that raises an error, the answer for an absent key stands in, or else `on_error`.
        """
        name = column.name
        # A column that the user's data lacks is refused here, at its own line.
        self._columns.use(Missing(name), node.lineno)
        answer = _answer(ask, column.blanks[self._supposed.get(name, Blank.NONE)])
        on_absent = _answer(ask, column.blanks[Blank.ABSENT])
        if on_absent is None:
            on_absent = on_error
        if name not in known and not self._supposed:
            if answer is None:
                self._raising.setdefault(name, node.lineno)
            elif answer != on_absent:
                self._asked[name, Blank.ABSENT] = None
            for blank in _TAKEN_FOR_VALUES:
                if _answer(ask, column.blanks[blank]) not in (answer, None):
                    self._unasked[name, blank] = None
        on_missing = on_absent if answer is None else answer
        if name in self._supposed:
            return Truth.constant(on_missing)
        if isinstance(test, OneOf) and not test.values:
            # Every value that is present gets the same answer.
            if test.negated == on_missing:
                return Truth.constant(on_missing)
            return Truth(Missing(name, test.negated), Missing(name, not test.negated))
        truth = Truth(test, self._opposite(test))
        return truth if name in known else truth.on_missing(name, on_missing)

    def _opposite(self, test: Compare | OneOf) -> Condition:
        """The opposite of `x = true` reads best as `x = false`."""
        if isinstance(test, OneOf) and not test.negated and len(test.values) == 1:
            (value,) = test.values
            if isinstance(value, bool) and not self.types.has_levels(test.attribute):
                return OneOf(test.attribute, (not value,))
        return negation(test)


def _suits(op: ast.cmpop, value: object) -> bool:
    """Whether rules can compare a column with this, by this operator."""
    if isinstance(op, ast.In | ast.NotIn):
        return isinstance(value, tuple)
    if isinstance(op, ast.Is | ast.IsNot):
        return isinstance(value, bool | None)
    return isinstance(value, Value) or (value is None and type(op) not in _ORDERS)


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
