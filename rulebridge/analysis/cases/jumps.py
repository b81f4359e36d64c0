"""The situations at which `round`, `floor` and `years` jump: halves and birthdays."""

from collections.abc import Callable, Iterator
from datetime import date

import numpy as np

from rulebridge.analysis.cases.situation import Situation, where
from rulebridge.analysis.crossings.gauges import (
    difference,
    names_in,
    values_in_block,
)
from rulebridge.analysis.crossings.sheet import Sheet
from rulebridge.model import (
    Kind,
)
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Number,
    Operation,
    inner_formulas,
    scaled_rounding,
)
from rulebridge.runtime.block import Block, Mask
from rulebridge.tables.columns import Floats, as_float

_LEAP_DAYS = [as_float(date(year, 2, 29)) for year in range(1904, 2100, 4)]


def unit_of(formula: Formula) -> float | None:
    """The size of its jumps, if it moves in jumps."""
    match formula:
        case Call(Function.ROUND, (_, Number(digits))):
            return float(10.0**-digits)
        case Call(Function.ROUND | Function.FLOOR | Function.YEARS | Function.DAYS):
            return 1
    return None


def roundings(call: Call) -> Iterator[Situation]:
    rounding = scaled_rounding(call) if len(call.arguments) == 2 else call
    if isinstance(rounding, Operation):
        rounding = rounding.operands[0]
    (argument,) = inner_formulas(rounding)
    is_floor = call.function is Function.FLOOR
    for sign, word in ((1, "positive"), (-1, "negative")):

        def sizes(block: Block, sign: int = sign) -> Floats:
            values = sign * values_in_block(argument, block)
            return np.where((values > 0) & (values < 2**52), values, np.nan)

        def half(block: Block, sizes: Callable[[Block], Floats] = sizes) -> Floats:
            """Rounding to the even number goes wrong at 0.5 and 2.5, but not at 1.5."""
            return np.where(sizes(block) % 1 == 0.5, sizes(block) % 2 - 0.5, np.nan)

        def short(block: Block, sizes: Callable[[Block], Floats] = sizes) -> Floats:
            gaps = (1 if is_floor else 0.5) - sizes(block) % 1
            return np.where((gaps > 0) & (gaps < 1), gaps, np.nan)

        def whole(block: Block, sizes: Callable[[Block], Floats] = sizes) -> Floats:
            return np.where(sizes(block) % 1 == 0, 0.0, np.nan)

        if is_floor:
            yield Situation(f"a {word} whole number in", whole, drift=-1)
            yield Situation(f"a {word} fraction in", short, drift=1)
        else:
            yield Situation(f"a {word} half in", half, drift=-sign)
            yield Situation(f"just short of a {word} half in", short, drift=sign)


def birthdays(sheet: Sheet, start: Formula, end: Formula) -> Iterator[Situation]:
    def turns(block: Block, later: int) -> Mask:
        """Whether the age goes up so many days after the end."""
        old, new = (
            values_in_block(Call(Function.YEARS, (start, difference((end, Number(n))))), block)
            for n in (1 - later, -later)
        )
        return np.asarray(old < new)

    def is_leap_born(block: Block) -> Mask:
        days = values_in_block(start, block)
        return np.isin(days, _LEAP_DAYS)

    inputs = sorted(sheet.inputs_of(names_in(start)))
    dates = [name for name in inputs if sheet.chain.attribute[name].kind is Kind.DATE]
    leap = [dict.fromkeys(dates, as_float(date(year, 2, 29))) for year in (2000, 2004)]
    yield Situation("a birthday in", where(lambda block: turns(block, 0)), drift=-1)
    yield Situation("the eve of a birthday in", where(lambda block: turns(block, 1)), drift=1)
    if not names_in(start):
        return
    for later, day in ((0, "birthday"), (1, "eve of the birthday")):

        def holds(block: Block, later: int = later) -> Mask:
            is_leap_year = np.isin(values_in_block(end, block) + later, _LEAP_DAYS)
            return is_leap_born(block) & turns(block, later) & ~is_leap_year

        what = f"the {day} of one born on 29 February in"
        yield Situation(what, where(holds), leap, 1 if later else -1, bool(names_in(end)))
