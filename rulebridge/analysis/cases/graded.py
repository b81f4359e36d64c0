"""Cases for `closest`: each rule's own row, rows near it, and the borders between answers.

No solver reasons about distances, so a border is found by bisection between two rows.
"""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

from rulebridge.analysis.cases.case import Case, fitting_row, nearby_cases
from rulebridge.analysis.logic import Space
from rulebridge.model import Model, Row, Value
from rulebridge.runtime import Decisions

#: How many pairs of rows are bisected for all rules together, and at least for each.
_PAIRS, _PAIRS_EACH = 1500, 2
_HALVINGS = 56


def graded_cases(
    model: Model, space: Space, drawn: Sequence[Case], rng: random.Random
) -> Iterator[Case]:
    own = {position: fitting_row(model, space, position) for position in range(len(model.rules))}
    near = nearby_cases(model, space, own)
    yield from islice(near, len(own))
    ends = [*own.values(), *(case.row for case in drawn)]
    each = max(_PAIRS_EACH, _PAIRS // max(len(own), 1))
    pairs = [(row, rng.choice(ends)) for row in own.values() for _ in range(each)]
    pairs += [(rng.choice(ends), case.row) for case in drawn]
    for row in borders(model, pairs, rng):
        yield Case(row, "a border between two answers")
    yield from near


def borders(model: Model, pairs: list[tuple[Row, Row]], rng: random.Random) -> Iterator[Row]:
    """Bisect each pair of rows that have different answers, and yield the last two rows.

    All pairs are bisected in step, so that they share each run of the evaluator.
    """

    def answers(rows: list[Row]) -> list[Value | None]:
        return Decisions.of_rows(model, rows).answers()

    nears: list[Row] = [{name: near.get(name) for name in model.inputs} for near, _ in pairs]
    fars: list[Row] = [{name: far.get(name) for name in model.inputs} for _, far in pairs]
    ends = zip(nears, fars, answers(nears), answers(fars), strict=True)
    open_pairs = [(near, far, label) for near, far, label, other in ends if label != other]
    for _ in range(len(model.inputs).bit_length() + _HALVINGS):
        halved, middles = [], []
        for near, far, label in open_pairs:
            if (middle := _halfway(model, near, far, rng)) is None:
                yield from (near, far)
            else:
                halved.append((near, far, label))
                middles.append(middle)
        open_pairs = []
        for (near, far, label), middle, answer in zip(
            halved, middles, answers(middles), strict=True
        ):
            open_pairs.append((middle, far, label) if answer == label else (near, middle, label))
        if not open_pairs:
            return
    for near, far, _ in open_pairs:
        yield from (near, far)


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
