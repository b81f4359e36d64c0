"""Cases for `closest`: each rule's own row, rows near it, and the borders between answers.

No solver reasons about distances, so a border is found by halving the way between two rows.
"""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

from rulebridge.analysis.cases.case import Case
from rulebridge.analysis.cases.nearby import fitting_row, nearby_cases
from rulebridge.analysis.logic import Space
from rulebridge.formats.running import Row
from rulebridge.model import Model, Value
from rulebridge.runtime import Decisions

#: Ways that are walked from all rules together, and at least from each.
_WAYS, _WAYS_EACH = 1500, 2
_HALVINGS = 56


def graded_cases(
    model: Model, space: Space, drawn: Sequence[Case], rng: random.Random
) -> Iterator[Case]:
    own = {position: fitting_row(model, space, position) for position in range(len(model.rules))}
    near = nearby_cases(model, space, own)
    yield from islice(near, len(own))
    ends = [*own.values(), *(case.row for case in drawn)]
    each = max(_WAYS_EACH, _WAYS // max(len(own), 1))
    ways = [(row, rng.choice(ends)) for row in own.values() for _ in range(each)]
    ways += [(rng.choice(ends), case.row) for case in drawn]
    for row in _borders(model, ways, rng):
        yield Case(row, "a border between two answers")
    yield from near


def _borders(model: Model, ways: list[tuple[Row, Row]], rng: random.Random) -> Iterator[Row]:
    """For each pair of rows with different answers, two on the way that are as close as can be."""

    def answers(rows: list[Row]) -> list[Value | None]:
        return Decisions.of_rows(model, rows).answers()

    ways = [
        ({n: a.get(n) for n in model.inputs}, {n: b.get(n) for n in model.inputs}) for a, b in ways
    ]
    starts, stops = (answers([way[end] for way in ways]) for end in (0, 1))
    going = [(*way, a) for way, a, b in zip(ways, starts, stops, strict=True) if a != b]
    for _ in range(len(model.inputs).bit_length() + _HALVINGS):
        steps = [(way, _halfway(model, way[0], way[1], rng)) for way in going]
        yield from (row for way, middle in steps if middle is None for row in way[:2])
        halved = [(way, middle) for way, middle in steps if middle is not None]
        going = [
            (middle, far, label) if answer == label else (near, middle, label)
            for ((near, far, label), middle), answer in zip(
                halved, answers([middle for _, middle in halved]), strict=True
            )
        ]
        if not going:
            return
    yield from (row for way in going for row in way[:2])


def _halfway(model: Model, near: Row, far: Row, rng: random.Random) -> Row | None:
    differing = [name for name in near if repr(near[name]) != repr(far[name])]
    if len(differing) > 1:
        return {**near, **{name: far[name] for name in rng.sample(differing, len(differing) // 2)}}
    (name,) = differing
    if model.attribute[name].range is None or None in (near[name], far[name]):
        return None
    a, b = cast(float, near[name]), cast(float, far[name])
    middle = a / 2 + b / 2
    return {**near, name: middle} if math.isfinite(middle) and middle not in (a, b) else None
