"""Python's conditions as rules. Python has no unknown: each test holds on None, or does not."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.arithmetic import Arithmetic
from rulebridge.formats.python.reader.columns import TAKEN_FOR_VALUES, require_order
from rulebridge.formats.python.reader.facts import known_from
from rulebridge.formats.python.reader.meanings import (
    Blank,
    Meaning,
    Table,
    Test,
    Varying,
    entries_of,
    is_blank,
    is_constant,
    is_number,
    none_added,
)
from rulebridge.formats.python.reader.syntax import shown, unfit_call
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.lowering import Connective, Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import And, Compare, Domain, Missing, OneOf, Op, Or, TextMatch, Value
from rulebridge.model.formulas import Call, Function, Reference
from rulebridge.model.tidy import ALWAYS, NEVER, both, either, negation, tidy

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.scope import Scope

#: Functions that ask for a missing value, and their answer on one.
PANDAS = {
    "pandas.isna": True,
    "pandas.isnull": True,
    "pandas.notna": False,
    "pandas.notnull": False,
}
ASKS_FOR_NAN = {**PANDAS, "math.isnan": True, "numpy.isnan": True}
_ORDERS: dict[type, Op] = {ast.Lt: Op.LT, ast.LtE: Op.LE, ast.Gt: Op.GT, ast.GtE: Op.GE}
_CONNECTIVES: dict[object, Connective] = {
    ast.And: Connective.AND,
    ast.Or: Connective.OR,
    "builtins.all": Connective.AND,
    "builtins.any": Connective.OR,
}
_DEEPEST = 100
#: Stands for a list or a constant that `and` or `or` may give in place of True or False.
_NO_BOOLEAN = Varying(Reference("each operand"), domain=Domain.ANY)
#: A test, as the code makes it.
_Ask = Callable[[Any], object]
_METHODS = {"startswith": TextMatch.STARTS, "endswith": TextMatch.ENDS}


def is_condition(scope: Scope, node: ast.expr) -> bool:
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
            return True
        case ast.Call(ast.Attribute(_, method)) if method in _METHODS:
            return True
        case ast.Call(function):
            path = scope.path(function)
            return path in ASKS_FOR_NAN or path in _CONNECTIVES or path == "builtins.bool"
    return False


class ConditionReader:
    """Reads one condition. Rules treat every blank as None, so it checks whether the code does.

    One test may tell a blank from None while its whole condition does not. Such a condition is
    read twice more, supposing the column to hold each of the two, and the results are compared.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope, self._types, self._doubts = scope, scope.file.types, scope.file.doubts
        self._steps = scope.file.steps
        #: The blanks that a test in this condition asks for. If they matter, it is refused.
        self._asked: dict[tuple[str, Blank], None] = {}
        #: Those that it only happens to tell from None. If they matter, that is a caveat.
        self._unasked: dict[tuple[str, Blank], None] = {}
        self._supposed: dict[str, Blank] = {}
        self._operands: list[Varying] = []

    def read(self, node: ast.expr) -> Test:
        """It is right for the rows that get to it."""

        def supposing(name: str, blank: Blank) -> object:
            self._supposed = {name: blank}
            return tidy(self._read(node, 0).true)

        def tells_from_none(name: str, blank: Blank) -> bool:
            return supposing(name, blank) != supposing(name, Blank.NONE)

        test = Test(self._read(node, 0), tuple(dict.fromkeys(self._operands)))
        for name, blank in list(self._asked):
            if tells_from_none(name, blank):
                other = '""' if blank is Blank.EMPTY else "an absent key"
                message = f"this tells {other} from None in {quote(name)}, but to rules both are "
                help = 'treat them alike, as `not row.get("x")` and `(row.get("x") or 0) == 0` do'
                raise Refused(node, message + "missing", help)
        for name, blank in list(self._unasked):
            if not self._doubts.is_unlike_none(name, blank) and tells_from_none(name, blank):
                self._doubts.unlike_none(name, blank, node)
        return test

    def _read(self, node: ast.expr, depth: int) -> Truth:
        if (depth := depth + 1) > _DEEPEST:
            raise Refused(node, f"this is nested over {_DEEPEST} levels deep", "flatten it")
        match node:
            case ast.Compare(left, [op], [right]):
                return self._compare(node, left, op, right)
            case ast.Compare(left, ops, rights):
                links = zip(pairwise([left, *rights]), ops, strict=True)
                truths = [self._compare(node, a, op, b) for (a, b), op in links]
                return Truth.joined(Connective.AND, truths)
            case ast.BoolOp(ast.Or(), [ast.Compare(), *_, ast.Constant(value) as last]) if (
                not isinstance(value, bool)
            ):
                raise _no_test(last)  # It is most likely a slip.
            case ast.BoolOp(word, values):
                return self._short_circuit(_CONNECTIVES[type(word)], values, depth)
            case ast.UnaryOp(ast.Not(), operand):
                return ~self._as_bool(operand, depth)
            case ast.Call(ast.Attribute(text, method), [part], []) if method in _METHODS:
                return self._text_test(node, text, _METHODS[method], part)
            case ast.Call(function, [argument], []):
                path = self._scope.path(function)
                if path in ASKS_FOR_NAN:
                    return self._is_nan(node, str(path), argument)
                if path == "builtins.bool":
                    return self._as_bool(argument, depth)
                if path in _CONNECTIVES and isinstance(argument, ast.List | ast.Tuple):
                    members = [self._as_bool(member, depth) for member in argument.elts]
                    return Truth.joined(_CONNECTIVES[path], members)
        if is_condition(self._scope, node):
            help = "write it like `any([x > 1, y > 1])`, `pd.isna(x)` or `x.startswith('a')`"
            raise unfit_call(node, help)
        return self._alone(node)

    def _short_circuit(self, word: Connective, values: Iterable[ast.expr], depth: int) -> Truth:
        """Each operand guards the next."""
        scope, truths = self._scope, list[Truth]()
        before = scope.known
        for value in values:
            if truths:
                scope.known |= known_from(truths[-1].where(word is Connective.AND))
            truths.append(self._read(value, depth))
        scope.known = before
        return Truth.joined(word, truths)

    def _as_bool(self, node: ast.expr, depth: int) -> Truth:
        before = len(self._operands)
        truth = self._read(node, depth)
        del self._operands[before:]
        return truth

    def _alone(self, node: ast.expr) -> Truth:
        """A column, a name or a constant that stands as a condition."""
        if (entries := entries_of(self._scope.lazy(node), node)) is not None:
            self._operands.append(_NO_BOOLEAN)
            is_empty = none_added(entries) or NEVER
            return Truth(either(entry.condition or ALWAYS for entry in entries), is_empty)
        found = self._scope.meaning(node)
        if isinstance(found, Varying) and not found.is_list:
            self._operands.append(self._scope.assured(found))
            domain = self._types.for_truth(found)
            if domain is Domain.BOOLEAN:
                return self._test(node, found, OneOf(found.name, (True,)), bool)
            falsy = (0,) if domain is Domain.NUMBER else ()
            return self._test(node, found, OneOf(found.name, falsy, True), bool)
        if isinstance(found, Test):
            self._operands += map(self._scope.assured, found.operands)
            return found.truth
        if isinstance(found, bool):
            return Truth.constant(found)
        if not is_constant(found):
            raise _no_test(node)
        self._operands.append(_NO_BOOLEAN)
        return Truth.constant(bool(found))

    def _is_nan(self, node: ast.expr, path: str, argument: ast.expr) -> Truth:
        column = self._scope.meaning(argument)
        if is_number(column) or (is_constant(column) and (path in PANDAS or column != column)):
            return Truth.constant((column is None or column != column) == ASKS_FOR_NAN[path])
        if not isinstance(column, Varying) or column.is_list:
            raise Refused(node, f"{shown(argument)} is not a column", "test a column")
        never = OneOf(column.name, ())
        if path in PANDAS:
            is_missing = self._test(node, column, never, lambda x: x is None or x != x)
            return is_missing if PANDAS[path] else ~is_missing
        self._types.use(column, Domain.NUMBER, node)
        self._types.declare(column, Domain.NUMBER)
        return self._test(node, column, never, math.isnan)

    def _text_test(self, node: ast.expr, text: ast.expr, match: TextMatch, part: ast.expr) -> Truth:
        column, found = self._scope.meaning(text), self._scope.meaning(part)
        is_several = isinstance(found, tuple) and match is not TextMatch.CONTAINS
        parts = [self._steps.resolved(own, node) for own in found] if is_several else [found]
        if not isinstance(column, Varying | str) or not all(isinstance(p, str) for p in parts):
            help = 'test a column for a fixed text, as in `"a" in x` or `x.startswith("a")`'
            raise Refused(node, f"cannot read the comparison {shown(node)}", help)

        def ask(value: Any) -> bool:
            if not isinstance(value, str):
                raise TypeError
            return any(match.holds(value, own) for own in parts)

        if isinstance(column, str):
            return Truth.constant(ask(column))
        self._types.use(column, Domain.TEXT, node)
        tests = [formulas.text_test(column.formula, match, own) for own in parts]
        return self._on_blanks(node, column, Truth.joined(Connective.OR, tests), ask)

    def _compare(self, node: ast.expr, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Truth:
        if order := _ORDERS.get(type(op)):
            return self._order(node, left, order, right)
        first, second = self._scope.meaning(left), self._scope.meaning(right)
        if not isinstance(op, ast.In | ast.NotIn):
            holds = self._equal(node, first, second, is_identity=isinstance(op, ast.Is | ast.IsNot))
        elif getattr(second, "is_list", False) and isinstance(first, Value) and not is_blank(first):
            holds = formulas.has(second.name, first)
        elif isinstance(second, tuple | Table):
            members = second.items if isinstance(second, Table) else second
            holds = self._among(node, first, [self._steps.resolved(own, node) for own in members])
        else:
            holds = self._text_test(node, right, TextMatch.CONTAINS, left)
        return ~holds if isinstance(op, ast.NotEq | ast.NotIn | ast.IsNot) else holds

    def _order(self, node: ast.expr, left: ast.expr, order: Op, right: ast.expr) -> Truth:
        scope = self._scope
        terms = Arithmetic(scope).points(left)
        if terms and is_number(bound := scope.meaning(right)):
            return Truth.of_sum(terms, order, bound)
        first, second = scope.meaning(left), scope.meaning(right)
        if isinstance(first, Varying) and isinstance(second, Varying):
            return self._relation(node, first, order, second)
        if is_constant(first) and is_constant(second):
            with suppress(TypeError):
                return Truth.constant(order.holds(first, second))
        if isinstance(second, Varying):
            first, second, order, right = second, first, order.mirrored, left
        if not isinstance(first, Varying) or not is_constant(second) or is_blank(second):
            raise _unreadable(node)
        cut = self._types.comparand(first, second, node, ordered=True)
        ask = partial(order.mirrored.holds, second)
        match first.formula, second:
            case Call(Function.DAYS, (start, end)), int(0):
                return self._on_blanks(node, first, formulas.compare(end, order, start), ask)
        if threshold := scope.named_number(scope.lazy(right)):
            truth = formulas.compare(first.formula, order, threshold.formula)
            return self._on_blanks(node, first, truth, ask)
        return self._test(node, first, Compare(first.name, order, cut), ask)

    def _equal(self, node: ast.expr, first: Meaning, second: Meaning, is_identity: bool) -> Truth:
        if is_constant(first) and (isinstance(first, bool | None) or not is_constant(second)):
            first, second = second, first
        if is_identity and not isinstance(second, bool | None):
            raise _unreadable(node)
        if is_constant(first):
            return Truth.constant(first is second if is_identity else first == second)
        if isinstance(first, Test) and isinstance(second, bool):
            truth = self._steps.boolean(first, node)
            return truth if second else ~truth
        if isinstance(first, Varying) and isinstance(second, Varying):
            return self._relation(node, first, Op.EQ, second)
        ask = partial(operator.is_ if is_identity else operator.eq, second)
        return self._one_of(node, first, [second], ask)

    def _among(self, node: ast.expr, first: Meaning, members: list[Meaning]) -> Truth:
        if is_constant(first) and all(map(is_constant, members)):
            return Truth.constant(first in members)
        return self._one_of(node, first, members, members.__contains__)

    def _one_of(self, node: ast.expr, column: Meaning, values: list[Meaning], ask: _Ask) -> Truth:
        are_plain = all(is_constant(value) and value == value for value in values)
        if not isinstance(column, Varying) or column.is_list or not are_plain:
            raise _unreadable(node)
        present = (self._types.comparand(column, v, node) for v in values if not is_blank(v))
        if "" in values and column.blanks[Blank.EMPTY] == "" and column.blanks[Blank.NONE] != "":
            self._asked[column.name, Blank.EMPTY] = None
        return self._test(node, column, OneOf(column.name, tuple(present)), ask)

    def _relation(self, node: ast.expr, first: Varying, op: Op, second: Varying) -> Truth:
        """`==` or an order test between two values that both depend on the row."""
        types, scope = self._types, self._scope
        domain = types.likely(first) or types.likely(second)
        if first.is_list or second.is_list or domain is Domain.BOOLEAN:
            raise _unreadable(node)
        for side in (first, second):
            if domain:
                types.use(side, domain, node)
                types.declare(side, domain)
            if op is not Op.EQ:
                require_order(side, domain, node)
                types.order(side)
        steady = self._steps.filled if op is Op.EQ else Arithmetic(scope).required
        first, second = steady(scope.assured(first), node), steady(scope.assured(second), node)
        truth = formulas.compare(first.formula, op, second.formula)
        gaps = [Missing(side.name) for side in (first, second) if not side.is_present]
        if op is Op.EQ and len(gaps) == 2:
            are_equal = first.blanks[Blank.NONE] == second.blanks[Blank.NONE]
            for side, other in (first, second), (second, first):
                for blank in TAKEN_FOR_VALUES:
                    if any((side.blanks[blank] == own) != are_equal for own in other.blanks):
                        self._doubts.unlike_none(side.name, blank, node)
            if are_equal:
                just_one = both([Or(tuple(gaps)), negation(And(tuple(gaps)))])
                return Truth(either([truth.true, both(gaps)]), either([truth.false, just_one]))
        return Truth(truth.true, either([truth.false, *gaps]))

    def _test(self, node: ast.expr, column: Varying, test: Compare | OneOf, ask: _Ask) -> Truth:
        """`test` is what the code asks of a value."""
        if isinstance(test, OneOf) and not test.values:
            present = Missing(column.name, negated=True)
            truth = Truth(present, NEVER) if test.negated else Truth(NEVER, present)
        else:
            truth = Truth.of(test)
        match test:
            # The opposite of `x = true` reads best as `x = false`.
            case OneOf(name, (bool(value),), False) if not self._types.has_levels(name):
                truth = Truth(test, OneOf(name, (not value,)) if column.is_column else truth.false)
        return self._on_blanks(node, column, truth, ask)

    def _on_blanks(self, node: ast.expr, column: Varying, truth: Truth, ask: _Ask) -> Truth:
        """`truth` is what a test gives on a value, and `ask` gives its answer on a blank.

        Where that raises an error, the answer for an absent key stands in, or else that for NaN.
        """
        name = column.name
        self._types.need(column, node)
        is_present = column.is_present or name in self._scope.known
        answer = _answer(ask, column.blanks[self._supposed.get(name, Blank.NONE)])
        on_absent = _answer(ask, column.blanks[Blank.ABSENT])
        if on_absent is None:
            on_absent = bool(_answer(ask, math.nan))
        if not is_present and not self._supposed:
            if answer is None:
                self._doubts.raises_on_none(name, node)
            elif answer != on_absent:
                self._asked[name, Blank.ABSENT] = None
            for blank in TAKEN_FOR_VALUES:
                if _answer(ask, column.blanks[blank]) not in (answer, None):
                    self._unasked[name, blank] = None
        on_missing = on_absent if answer is None else answer
        if name in self._supposed:
            return Truth.constant(on_missing)
        if truth.where(not on_missing) == NEVER:
            return Truth.constant(on_missing)
        if truth.where(on_missing) == NEVER:
            return Truth(Missing(name, not on_missing), Missing(name, on_missing))
        return truth if is_present else truth.on_missing(name, on_missing)


def _no_test(node: ast.expr) -> Refused:
    help = 'compare a column with a value, as in `x > 0` or `x == "a" or x == "b"`'
    return Refused(node, f"{shown(node)} is not a test that gives True or False", help)


def _unreadable(node: ast.expr) -> Refused:
    help = 'write a test like `x >= 5`, `x == "a"`, `x in {"a", "b"}` or `x is None`'
    return Refused(node, f"cannot read the comparison {shown(node)}", help)


def _answer(ask: _Ask, blank: object) -> bool | None:
    """None where the code raises."""
    try:
        return bool(ask(blank))
    except TypeError:
        return None
