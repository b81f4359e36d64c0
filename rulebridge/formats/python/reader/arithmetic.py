"""Python's arithmetic as formulas. NaN passes through it as a missing number does in rules."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from typing import TYPE_CHECKING, Any

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.meanings import (
    Blank,
    Choice,
    Given,
    Meaning,
    Node,
    Test,
    Varying,
    content,
    entries_of,
    is_constant,
    is_number,
    latest,
)
from rulebridge.formats.python.reader.syntax import shown
from rulebridge.formats.reading.formulas import (
    call,
    ceiling,
    choice,
    compare,
    formula_of,
    negative,
    operation,
)
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Domain, OneOf, Op
from rulebridge.model.formulas import Absent, Formula, Function, Number, Operator
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.scope import Scope

OPERATORS = {
    ast.Add: Operator.ADD,
    ast.Sub: Operator.SUBTRACT,
    ast.Mult: Operator.MULTIPLY,
    ast.Div: Operator.DIVIDE,
}
_ON_CONSTANTS: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
}
_HIGHEST_POWER = 8
_SAME_ON_NAN: Mapping[str | None, Callable[[Formula], Formula]] = {
    "builtins.float": lambda x: x,
    "builtins.abs": lambda x: call(Function.ABS, x),
}
_EXTREMES = {"builtins.min": Function.MIN, "builtins.max": Function.MAX}


def _half_to_even(x: Formula) -> Formula:
    """Python takes a half to the even number, and rules take it away from zero."""
    nearest = call(Function.ROUND, x)
    is_half = compare(call(Function.ABS, operation(x, Operator.SUBTRACT, nearest)), Op.EQ, 0.5)
    pairs = call(Function.ROUND, operation(x, Operator.DIVIDE, 2))
    return choice(is_half.true, operation(2, Operator.MULTIPLY, pairs), nearest)


#: These give an `int`, so they raise an error on NaN.
_TO_WHOLE: Mapping[str | None, Callable[[Formula], Formula]] = {
    "builtins.round": _half_to_even,
    "math.floor": lambda x: call(Function.FLOOR, x),
    "math.ceil": ceiling,
    "builtins.int": lambda x: choice(
        compare(x, Op.LT, 0).true, ceiling(x), call(Function.FLOOR, x)
    ),
}
_OWN_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    f"{own.__module__}.{own.__name__}": own
    for own in (abs, min, max, round, int, float, math.floor, math.ceil)
}
FUNCTIONS = frozenset({*_SAME_ON_NAN, *_TO_WHOLE, *_EXTREMES, "builtins.sum", "builtins.len"})


def computed(formula: Formula, *operands: Varying, domain: Domain = Domain.NUMBER) -> Meaning:
    """A formula that has a value wherever these operands do."""
    blank = math.nan if domain is Domain.NUMBER else None
    if isinstance(formula, Absent):
        return blank
    is_present = bool(operands) and all(operand.is_present for operand in operands)
    return Varying(formula, (blank,) * len(Blank), domain, is_present=is_present)


class Arithmetic:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._file = scope, scope.file

    def required(self, value: Varying, node: Node) -> Varying:
        """An operand of something that raises an error on None."""
        if not value.is_present and value.blanks[Blank.NONE] is None:
            self._file.doubts.raises_on_none(value.name, node)
            default = value.blanks[Blank.ABSENT]
            value = replace(value, blanks=(default, *value.blanks[1:]))
        return self._file.steps.filled(value, node)

    def operand(
        self,
        lazy: Meaning,
        node: Node,
        domain: Domain = Domain.NUMBER,
        *,
        takes_none: bool = False,
    ) -> Varying:
        """A number or a date, as a formula. True and False count as 1 and 0."""
        scope, types = self._scope, self._file.types
        if isinstance(lazy, Choice) and all(isinstance(arm.then, Given) for arm in lazy.arms):
            return self._chosen(lazy, node, domain)
        found = scope.named_number(lazy) or scope.resolved(lazy, node)
        if isinstance(found, Test) and domain is Domain.NUMBER:
            formula = choice(self._truth(found, node).true, 1, 0)
            return Varying(formula, domain=domain, is_present=True)
        if isinstance(found, Varying) and not found.is_list:
            found = scope.assured(found)
            if types.likely(found) is Domain.BOOLEAN and domain is Domain.NUMBER:
                found = self.required(found, node)
                types.use(found, Domain.BOOLEAN, node)
                zero = 0 if found.is_present else choice(OneOf(found.name, (False,)), 0, Absent())
                number: Varying = computed(choice(OneOf(found.name, (True,)), 1, zero), found)
                return number
            types.use(found, domain, node)
            return (self._file.steps.filled if takes_none else self.required)(found, node)
        if isinstance(found, date if domain is Domain.DATE else int | float) and found == found:
            formula = formula_of(int(found) if isinstance(found, bool) else found)
            return Varying(formula, domain=domain, is_present=True, is_nonzero=bool(found))
        if found is None and not takes_none:
            self._file.doubts.add(
                "the code raises an error on None here, and the rules do not", node
            )
        if found is None or found != found:
            return Varying(Absent(), (math.nan,) * len(Blank), domain)
        help = "a formula can work on numbers, and take the days between two dates"
        raise Refused(node, f"{shown(node)} needs a {domain}, and has something else", help)

    def _chosen(self, arms: Choice, node: Node, domain: Domain) -> Varying:
        """`a if test else b`."""
        values = [self.operand(arm.then, node, domain) for arm in arms.arms]
        formula = values[-1].formula
        for arm, value in reversed(list(zip(arms.arms[:-1], values, strict=False))):
            formula = choice(arm.condition, value.formula, formula)
        return Varying(
            formula,
            (math.nan if domain is Domain.NUMBER else None,) * len(Blank),
            domain,
            is_present=all(value.is_present for value in values),
            is_nonzero=all(value.is_nonzero or value.formula == Absent() for value in values),
        )

    def _truth(self, test: Test, node: Node) -> Truth:
        for column in test.operands:
            if not self._scope.assured(column).is_present and column.blanks[Blank.NONE] is None:
                self._file.doubts.raises_on_none(column.name, node)
        return self._file.steps.boolean(test, node, may_be_none=True)

    def expression(self, node: ast.BinOp | ast.UnaryOp) -> Meaning:
        lazy = self._scope.lazy
        if isinstance(node, ast.UnaryOp):
            if isinstance(node.op, ast.Invert):
                raise _for_pandas(node)
            inner, is_minus = lazy(node.operand), isinstance(node.op, ast.USub)
            if is_number(value := self._constant(inner)):
                return -value if is_minus else value
            number = self.operand(inner, node)
            return computed(negative(number.formula) if is_minus else number.formula, number)
        # A long sum is a deep tree, so it is not walked by recursion.
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        result = lazy(chain[-1].left)
        for part in reversed(chain):
            result = self.binary(part, result, part.op, part.right)
        return result

    def _constant(self, lazy: Meaning) -> Meaning:
        """The value of a constant that no `let` stands for, or else the meaning as it is."""
        is_plain = is_constant(content(lazy)) and not self._scope.named_number(lazy)
        return latest(lazy) if is_plain else lazy

    def binary(self, node: Node, left: Meaning, op: ast.operator, right: ast.expr) -> Meaning:
        if isinstance(op, ast.BitAnd | ast.BitOr):
            raise _for_pandas(node)
        if type(op) not in _ON_CONSTANTS:
            help = "use `+`, `-`, `*` and `/`"
            raise Refused(node, f"rules have no operator as in {shown(node)}", help)
        if isinstance(op, ast.Div):
            return self._quotient(node, left, right)
        other = self._scope.lazy(right)
        if type(op) not in OPERATORS:
            other = self._scope.resolved(other, node)
        if is_number(self._constant(left)) and is_number(self._constant(other)):
            return _worked_out(node, _ON_CONSTANTS[type(op)], content(left), content(other))
        first = self.operand(left, node)
        if type(op) in OPERATORS:
            second = self.operand(other, node)
            formula = operation(first.formula, OPERATORS[type(op)], second.formula)
            return computed(formula, first, second)
        if not is_number(other) or other % 1 or other < 1:
            message = f"{shown(node)} needs a whole number from 1 up on its right"
            raise Refused(node, message, "write it with `+`, `-`, `*`, `/` and `math.floor`")
        if isinstance(op, ast.Pow):
            return self._power(node, first, int(other))
        # With a whole divisor, no quotient is rounded up to a whole number.
        times = call(Function.FLOOR, operation(first.formula, Operator.DIVIDE, other))
        if isinstance(op, ast.FloorDiv):
            return computed(times, first)
        whole = operation(other, Operator.MULTIPLY, times)
        return computed(operation(first.formula, Operator.SUBTRACT, whole), first)

    def _power(self, node: Node, base: Varying, exponent: int) -> Meaning:
        if exponent > _HIGHEST_POWER:
            message = f"rules have no powers, and {shown(node)} is too long as a product"
            raise Refused(node, message, "work it out beforehand, as a column of its own")
        self._file.doubts.add("`**` is read as a product, whose last digit may differ", node)
        product = base.formula
        for _ in range(exponent - 1):
            product = operation(product, Operator.MULTIPLY, base.formula)
        power = computed(product, base)
        return replace(power, is_nonzero=base.is_nonzero) if isinstance(power, Varying) else power

    def _quotient(self, node: Node, left: Meaning, right: ast.expr) -> Meaning:
        """`a / (b or nan)` is the division of rules, which gives a missing number for a zero."""
        scope, is_guarded = self._scope, False
        match right:
            case ast.BoolOp(ast.Or(), [divisor, last]) if scope.is_nan(last):
                right, is_guarded = divisor, True
            case _ if scope.is_nan(right):
                right, is_guarded = ast.copy_location(ast.Constant(0), right), True
        other = scope.lazy(right)
        if is_number(self._constant(left)) and is_number(self._constant(other)) and content(other):
            return _worked_out(node, operator.truediv, content(left), content(other))
        first, second = self.operand(left, node), self.operand(other, node, takes_none=is_guarded)
        quotient = operation(first.formula, Operator.DIVIDE, second.formula)
        if second.is_nonzero:
            return computed(quotient, first, second)
        if not is_guarded:
            message = f"the code raises an error where {shown(right)} is 0; in the rules, the "
            self._file.doubts.add(message + "quotient is missing there", node)
        return computed(quotient)

    def function(self, node: ast.Call, path: str) -> Meaning:
        """One of `FUNCTIONS`."""
        arguments = list(map(self._scope.lazy, node.args))
        constants = list(map(self._constant, arguments))
        own = _OWN_FUNCTIONS.get(path)
        if own and constants and all(map(is_number, constants)) and not node.keywords:
            return _worked_out(node, own, *constants)
        if path == "builtins.round" and len(node.args) + len(node.keywords) == 2 and node.args:
            return self._rounded(node)
        if arguments and not node.keywords:
            entries = entries_of(arguments[0], node) if len(arguments) == 1 else None
            if entries is not None and path == "builtins.len":
                counted = [choice(entry.condition or ALWAYS, 1, 0) for entry in entries]
                return Varying(_sum(counted), domain=Domain.NUMBER, is_present=True)
            if entries and all(entry.condition is None for entry in entries):
                if path == "builtins.sum":
                    return self._total(node, [entry.given.meaning for entry in entries])
                arguments = [entry.given.meaning for entry in entries] if path in _EXTREMES else []
            if path in _EXTREMES and len(arguments) > 1:
                return self._extreme(node, _EXTREMES[path], arguments)
            if path in _TO_WHOLE and len(arguments) == 1:
                return self._to_whole(node, path, arguments[0])
            if path in _SAME_ON_NAN and len(arguments) == 1:
                number = self.operand(arguments[0], node)
                return computed(_SAME_ON_NAN[path](number.formula), number)
        help = "work it out beforehand, as a column of its own"
        raise Refused(node, f"rules cannot hold the call {shown(node)}", help)

    def _rounded(self, node: ast.Call) -> Meaning:
        """With digits, `round` gives a float, and passes NaN on."""
        value, places = [*node.args, *(word.value for word in node.keywords)]
        digits, number = self._scope.meaning(places), self.operand(self._scope.lazy(value), node)
        if type(digits) is not int:
            raise Refused(node, f"{shown(places)} is not a fixed whole number", "write one")
        message = "with digits, `round` may take a half towards zero, and rules take it away"
        self._file.doubts.add(message, node)
        return computed(call(Function.ROUND, number.formula, digits), number)

    def _total(self, node: ast.Call, members: Sequence[Meaning]) -> Meaning:
        terms = [self.operand(member, node) for member in members]
        if len(terms) > 2 and not all(isinstance(content(own), Test) for own in members):
            message = "`sum` adds from left to right here, and more exactly from Python 3.12 on"
            self._file.doubts.add(message, node)
        return computed(_sum([term.formula for term in terms]), *terms)

    def _to_whole(self, node: ast.Call, path: str, argument: Meaning) -> Meaning:
        number = self.operand(argument, node)
        if not number.is_present:
            name = quote(path.rpartition(".")[2])
            message = f"{name} raises an error on NaN; in the rules, its result is missing there"
            self._file.doubts.add(message, node)
        return computed(_TO_WHOLE[path](number.formula), number)

    def _extreme(self, node: ast.Call, function: Function, arguments: list[Meaning]) -> Meaning:
        """Python's `min` and `max` pass on a NaN that comes first, and overlook any other."""
        is_date = any(self._scope.domain(own) is Domain.DATE for own in arguments)
        domain = Domain.DATE if is_date else Domain.NUMBER
        first, *others = (self.operand(own, node, domain) for own in arguments)
        rest = (
            own.formula if own.is_present else call(Function.IF_MISSING, own.formula, first.formula)
            for own in others
        )
        extreme = computed(call(function, first.formula, *rest), first, domain=domain)
        bounds = (own.formula for own in (first, *others))
        if isinstance(extreme, Varying) and function is Function.MAX:
            is_positive = any(isinstance(own, Number) and own.value > 0 for own in bounds)
            return replace(extreme, is_nonzero=is_positive)
        return extreme

    def days(self, node: ast.expr, end: ast.expr, start: ast.expr) -> Meaning:
        """`(end - start).days`."""
        dates = [self.operand(self._scope.lazy(own), node, Domain.DATE) for own in (start, end)]
        return computed(call(Function.DAYS, *(own.formula for own in dates)), *dates)

    def points(self, node: ast.expr) -> list[tuple[Truth, int]]:
        """The members of `sum([a, 2 * b])` or `a + b`, if they are conditions with weights."""
        members: list[ast.expr] = []
        match node:
            case ast.Call(function, [ast.List(listed) | ast.Tuple(listed)], []):
                members = listed if self._scope.path(function) == "builtins.sum" else []
            case ast.BinOp(_, ast.Add()):
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
                    members.append(node.right)
                    node = node.left
                members = [node, *reversed(members)]
        terms = [self._weighted(member) for member in members]
        if not any(isinstance(content(self._scope.lazy(test)), Test | bool) for test, _ in terms):
            return []
        if any(self._scope.domain(self._scope.lazy(t)) not in _MAYBE_BOOLEAN for t, _ in terms):
            return []
        return [(self._truth(self._scope.test(test), test), weight) for test, weight in terms]

    def _weighted(self, node: ast.expr) -> tuple[ast.expr, int]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            for factor, test in (node.left, node.right), (node.right, node.left):
                weight = content(self._scope.lazy(factor))
                if type(weight) is int and weight >= 0:
                    return test, weight
        return node, 1


_MAYBE_BOOLEAN = (Domain.BOOLEAN, None)


def _sum(terms: Sequence[Formula]) -> Formula:
    return reduce(lambda total, term: operation(total, Operator.ADD, term), terms or [Number(0)])


def _worked_out(node: ast.AST, work: Callable[..., Any], *constants: Any) -> Any:
    try:
        result = work(*constants)
        if math.isfinite(result):
            return result
    except (ArithmeticError, TypeError, ValueError):
        pass
    raise Refused(node, f"{shown(node)} gives no finite number", "correct it")


def _for_pandas(node: ast.AST) -> Refused:
    message = "`&`, `|` and `~` join pandas columns, not the conditions of one row"
    return Refused(node, message, "write `and`, `or` and `not`")
