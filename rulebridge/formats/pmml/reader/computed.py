"""PMML's functions on numbers, as formulas that answer as JPMML does.

They differ from those of rule text in two ways. Integers stay integers, even in a quotient. And
`min` and `max` pass over a missing value.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rulebridge.formats.pmml.vocabulary import DIVIDE, HELPERS
from rulebridge.formats.reading.formulas import call, negative, operation
from rulebridge.formats.reading.source import Misfit
from rulebridge.model.formulas import Absent, Formula, Function, Number, Operator

NUMBER_TYPES = ("integer", "float", "double")
#: The type of a date that an export holds as the number 20240131.
DAY = "day"
_HELPERS = {name: function for function, name in HELPERS.items()}
#: The functions that give a number, with how many arguments they take where that is limited.
FUNCTIONS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys([*Operator, *_HELPERS, DIVIDE], (2,)),
    **dict.fromkeys((HELPERS[f] for f in (Function.ABS, Function.FLOOR, Function.ROUND)), (1,)),
    **dict.fromkeys(["min", "max"], ()),
}


class Computed(NamedTuple):
    formula: Formula
    #: PMML's name for it. `integer` and `float` stand for values that are so on at least some rows.
    type: str = "double"


def type_of_any(values: Sequence[Computed]) -> str:
    """The type of a result that may be any of these values."""
    types = [own.type for own in values if not isinstance(own.formula, Absent)] or ["double"]
    return next((own for own in ("float", "integer") if own in types), types[0])


def applied(function: str, operands: Sequence[Computed]) -> Computed:
    formulas, types = [own.formula for own in operands], {own.type for own in operands}
    if function == DIVIDE:
        return Computed(operation(formulas[0], Operator.DIVIDE, formulas[1]))
    if function in _HELPERS:
        is_day = _HELPERS[function].picks_an_argument and DAY in types
        return Computed(call(_HELPERS[function], *formulas), DAY if is_day else "double")
    if "float" in types:
        raise in_32_bits("this")
    if not types.issubset(NUMBER_TYPES):
        raise Misfit("this does arithmetic on text or on a date", "give it numbers")
    if function in list(Operator):
        return _operation(operands[0], Operator(function), operands[1])
    # Only a constant is sure to be there, and so to widen the result.
    is_widened = any(isinstance(own.formula, Number) and own.type == "double" for own in operands)
    type = "double" if is_widened else type_of_any(operands)
    fillers = [own for own in formulas if isinstance(own, Number)][:1] or formulas
    return Computed(call(Function(function), *(_or(own, fillers) for own in formulas)), type)


def in_32_bits(what: str) -> Misfit:
    message = f"{what} is a `float` of 32 bits, and the formulas of rules work on 64"
    return Misfit(message, "change that dataType to `double`, which may move the last digits")


def _operation(left: Computed, operator: Operator, right: Computed) -> Computed:
    type = "integer" if left.type == right.type == "integer" else "double"
    if operator is Operator.DIVIDE and type == "integer":
        message = "JPMML drops the fraction where it divides one integer by another"
        raise Misfit(message, "give one side the dataType `double`")
    if operator is Operator.MULTIPLY and left.formula == Number(-1):
        return Computed(negative(right.formula), type)
    return Computed(operation(left.formula, operator, right.formula), type)


def _or(formula: Formula, fillers: Sequence[Formula]) -> Formula:
    """The formula or, where that is missing, the first of the fillers that is not."""
    if isinstance(formula, Number):
        return formula
    return call(Function.IF_MISSING, formula, *(own for own in fillers if own != formula))
