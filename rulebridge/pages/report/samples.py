"""Rows of the user's table. Nothing else in a page may hold a cell of it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from rulebridge.analysis.wording import Witness
from rulebridge.model import Domain, Model, Value
from rulebridge.runtime import Decisions
from rulebridge.runtime.scores import true_classes
from rulebridge.tables.columns import name_row, values_of

Group = TypeVar("Group", bound=Hashable)


@dataclass(frozen=True)
class Sample:
    #: Its line in the file, or its index in the frame.
    place: str
    #: Only the columns that the rules test.
    row: Witness
    truth: Value | None


def wrong_rows(
    model: Model, frame: pd.DataFrame, target: str, most: int
) -> dict[int, list[Sample]]:
    """The first rows that each outcome gets wrong, by its position."""
    decisions, truths = Decisions.of(model, frame), _truths(model, frame, target)
    rows = zip(decisions.positions.tolist(), decisions.answers(), truths, strict=True)
    wrong = ((i, by) for i, (by, answer, truth) in enumerate(rows) if truth not in (None, answer))
    return _first(wrong, most, [decisions], truths)


def flipped_rows(
    old: Model, new: Model, frame: pd.DataFrame, target: str | None, most: int
) -> dict[tuple[Value | None, Value | None], list[Sample]]:
    """The first rows that go from each old answer to each new one."""
    before, after = Decisions.of(old, frame), Decisions.of(new, frame)
    pairs = enumerate(zip(before.answers(), after.answers(), strict=True))
    flipped = ((index, pair) for index, pair in pairs if pair[0] != pair[1])
    return _first(flipped, most, [before, after], _truths(new, frame, target))


def _truths(model: Model, frame: pd.DataFrame, target: str | None) -> list[Value | None]:
    if target is None:
        return [None] * len(frame)
    column, _ = true_classes(model, frame, target)
    labels = (*column.values, None)
    return [labels[code] for code in column.codes.tolist()]


def _first(
    rows: Iterable[tuple[int, Group]],
    most: int,
    sides: Sequence[Decisions],
    truths: Sequence[Value | None],
) -> dict[Group, list[Sample]]:
    groups: dict[Group, list[int]] = defaultdict(list)
    for row, group in rows:
        if len(groups[group]) < most:
            groups[group].append(row)
    picked = np.array([row for own in groups.values() for row in own], np.intp)
    cells: dict[str, list[Value | None]] = {}
    for side in sides:
        for name, domain in side.model.inputs.items():
            if name not in cells or domain is not Domain.ANY:
                cells[name] = values_of(side.columns[name][picked], domain)
    index = sides[0].index
    samples = {
        row: Sample(name_row(index, index[row]), {n: c[i] for n, c in cells.items()}, truths[row])
        for i, row in enumerate(picked.tolist())
    }
    return {group: [samples[row] for row in own] for group, own in groups.items()}
