"""The expressions of `is/2` and of the comparisons, as SWI-Prolog works them out."""

from collections.abc import Callable
from functools import partial

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.prolog.reader.terms import Compound, Term
from rulebridge.formats.prolog.reader.values import Known, is_float, misplaced
from rulebridge.formats.prolog.reader.ways import Way, joined
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.absorption import settled
from rulebridge.formats.reading.constants import cell
from rulebridge.formats.reading.formulas import Operand, call, compare, negative, operation
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import And, Condition, Domain, Op
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
)
from rulebridge.model.tidy import NEVER, tidy

#: The functions that give an integer.
_TO_INTEGER: dict[str, Callable[[Operand], Formula]] = {
    "floor": partial(call, Function.FLOOR),
    "ceiling": formulas.ceiling,
    "truncate": formulas.truncated,
    "round": partial(call, Function.ROUND),
    "integer": partial(call, Function.ROUND),
}


class Arithmetic:
    """Works out the expressions of one goal. Where one divides by zero, the goal fails."""

    def __init__(self, source: Source, way: Way, place: Span) -> None:
        self._source, self._way, self._place = source, way, place
        self._guards: list[Condition] = []

    def ways(self) -> list[Way]:
        """The way on, in the rows where nothing was divided by zero."""
        ways = [self._way]
        for guard in self._guards:
            ways = [later for way in ways for later in way.where(guard)]
        return ways

    def number(self, term: Term) -> Known:
        if isinstance(term, int | float):
            return _number(cell("", Domain.NUMBER, term), isinstance(term, float))
        if isinstance(term, Known) and term.domain is not Domain.NUMBER:
            name = term.operand.attribute if isinstance(term.operand, Reference) else "a date"
            help = "use == or memberchk/2 on text and @< on dates, or change its attribute_type/2"
            raise Misfit(f"this is arithmetic, and {quote(name)} is not declared a number", help)
        if isinstance(term, Known):
            return term
        if not isinstance(term, Compound) or term.name.startswith("\0"):
            raise misplaced(term, "a number")
        if not term.args:
            help = "write a finite number, or get a fact's number with a goal like limit(Limit)"
            raise Misfit(f"the atom {quote(term.name)} stands where a number must", help)
        operands = list(map(self.number, term.args))
        if (result := self._applied(term.name, operands)) is None:
            help = "rules have + - * /, ** 2, abs, min, max, round, truncate, floor and ceiling"
            raise Misfit(f"cannot read the function {quote(term.indicator)}", help)
        return result

    def _applied(self, name: str, numbers: list[Known]) -> Known | None:
        operands, same = [own.operand for own in numbers], is_float(numbers)
        # One float makes the result a float.
        widest = True if any(own.is_float for own in numbers) else same
        match name, operands:
            case "+" | "-" | "*", [left, right]:
                return _number(operation(left, Operator(name), right), widest)
            case "/", [left, _]:
                # SWI-Prolog gives an integer where two integers divide exactly.
                return _number(self._quotient(left, numbers[1]), widest or None)
            case "**" | "^", [base, 2]:
                self._source.caveat(self._place, formulas.SQUARE_CAVEAT)
                return _number(operation(base, Operator.MULTIPLY, base), widest)
            case "min" | "max", [_, _]:
                return _number(call(Function(name), *operands), same)
            case "abs", [only]:
                return _number(call(Function.ABS, only), same)
            case "-" | "+", [only]:
                return _number(negative(only) if name == "-" else only, same)
            case "float", [only]:
                return _number(only, True)
            case _, [only] if name in _TO_INTEGER:
                return _number(_TO_INTEGER[name](only), False)
        return None

    def _quotient(self, dividend: Operand, divisor: Known) -> Formula:
        if not divisor.fixed and not self._is_nonzero(divisor.operand):
            self._guards.append(tidy(compare(divisor.operand, Op.NE, 0).true))
            message = "Prolog raises an error where this divides by zero, and the goal is read "
            self._source.caveat(self._place, message + "as failing there")
        return _with_digits(operation(dividend, Operator.DIVIDE, divisor.operand))

    def _is_nonzero(self, divisor: Operand) -> bool:
        """Whether the goals before this one, or its own form, make sure of that."""
        zero, other = compare(divisor, Op.EQ, 0)
        if zero == NEVER or tidy(other) in self._way.tests or formulas.is_kept_positive(divisor):
            return True
        return settled(And((joined(self._way.tests), tidy(zero)))) == NEVER


def _number(operand: Operand, is_float: bool | None) -> Known:
    return Known(operand, Domain.NUMBER, is_float)


def as_term(number: Known) -> Term:
    """A constant as the number itself."""
    value = formulas.constant_in(number.operand)
    if isinstance(value, int | float) and number.is_float is not None:
        return float(value) if number.is_float else int(value)
    return number


def _with_digits(quotient: Formula) -> Formula:
    """`round(x * 100) / 100` as `round(x, 2)`, which means just that."""
    match quotient:
        case Operation(_, (Call(Function.ROUND, (Operation(Operator.MULTIPLY, parts),)), scale)):
            digits = next((n for n in range(1, 16) if scale == Number(10**n)), None)
            if digits and parts[-1] == scale:
                value = parts[0] if len(parts) == 2 else Operation(Operator.MULTIPLY, parts[:-1])
                return call(Function.ROUND, value, digits)
    return quotient
