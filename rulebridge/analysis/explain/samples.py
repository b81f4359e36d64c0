"""Values to try for the inputs of formulas: round ones on both sides of where a test flips."""

import math
from collections.abc import Iterator, Sequence
from datetime import date

from rulebridge.analysis.crossings import candidates
from rulebridge.analysis.crossings.gauges import tests_of
from rulebridge.model import (
    Attribute,
    Kind,
    Model,
    Row,
    Test,
    Value,
    canonical,
    values_in,
)

#: Where nothing is known of an input, the others are sampled with this in its place.
_STAND_INS: dict[Kind, Value] = {Kind.NUMBER: 100, Kind.DATE: date(2000, 1, 1)}


def tests_on_inputs(model: Model) -> list[Test]:
    return [test for test in tests_of(model.chain.steps) if test.attribute in model.attribute]


def sampled_values(
    model: Model, names: Sequence[str], rows: Sequence[Row]
) -> dict[str, list[Value]]:
    """For each of these inputs, the values to try while the others are as in one of the rows."""
    lacking = [name for name in model.inputs if rows[0].get(name) is None]
    if stand_ins := {
        n: _STAND_INS[k] for n in lacking if (k := model.attribute[n].kind) in _STAND_INS
    }:
        rows = [*rows, {**rows[0], **stand_ins}]
    samples = {}
    for name in names:
        attribute = model.attribute[name]
        if attribute.kind in _STAND_INS:
            found = _quantities(model, attribute, rows)
        elif attribute.values:
            found = iter(attribute.values)
        else:
            found = _texts(model, name, rows)
        samples[name] = list(dict.fromkeys(map(canonical, found)))
    return samples


def _texts(model: Model, name: str, rows: Sequence[Row]) -> Iterator[Value]:
    """Any text at all goes first, since it says more than one that nearly passes a test."""
    if model.attribute[name].kind is Kind.TEXT:
        yield "something else"
    for row in rows:
        yield from candidates(model, row, name)
        if (own := row.get(name)) is not None:
            yield own


def _quantities(model: Model, attribute: Attribute, rows: Sequence[Row]) -> Iterator[Value]:
    name = attribute.name
    owns = [own for row in rows if (own := row.get(name)) is not None]
    places = [
        v for test in tests_on_inputs(model) if test.attribute == name for v in values_in(test)
    ]
    for row in rows:
        places += candidates(model, row, name)
    yield from owns
    if attribute.kind is Kind.DATE:
        days = (day.toordinal() for day in [*places, *owns] if isinstance(day, date))
        near = (day + step for day in days for step in (-1, 0, 1))
        yield from (date.fromordinal(day) for day in near if 1 <= day <= date.max.toordinal())
        return
    numbers = [float(own) for own in owns if isinstance(own, int | float)]
    # A number may also move without any test flipping.
    places += [own * factor for own in numbers[:1] for factor in (0.9, 1.1)]
    if attribute.range is not None:
        low, high = attribute.range
        places += [low + (high - low) * step / 20 for step in range(21)]
    for place in dict.fromkeys(places):
        if isinstance(place, int | float) and abs(place) < 1e15:
            yield from _round_neighbours(place, is_whole=numbers[0].is_integer())


def _round_neighbours(number: float, *, is_whole: bool) -> Iterator[float]:
    """The nearest number of three digits, or else the nearest whole one, and one on each side."""
    number = 0 if abs(number) < 1e-50 else number
    short = float(f"{number:.6g}")
    if math.isclose(short, number, rel_tol=1e-12):
        yield short
    digits = 2 if number == 0 else max(2 - math.floor(math.log10(abs(number))), 0)
    if is_whole and (abs(number) >= 1 or number == 0):
        digits = 0
    yield from (round(number + step * 10.0**-digits, digits) for step in (-1, 0, 1))
