"""Row weights and class weights. A weight is a cost: it makes no row more evidence than it is."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, log, quote, suggest
from rulebridge.language.spelling import spell
from rulebridge.model import Attribute, Costs, Kind, Value
from rulebridge.tables.columns import Floats, point_at, read_column
from rulebridge.tables.limits import WEIGHT_LIMIT

ClassWeight = Mapping[Any, float] | Literal["balanced"] | None

#: A smaller table can prove nothing, and is described all the same.
SMALL_TABLE = 50
#: So few rows can carry no rule, whatever they weigh.
FEW_ROWS = 3


def row_weights(
    weights: Any, index: pd.Index, labelled: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], Floats]:
    """Which rows count, and the weight of each of those."""
    if weights is None:
        return labelled, np.ones(int(labelled.sum()))
    if isinstance(weights, pd.Series) and not weights.index.equals(index):
        if not weights.index.is_unique or not index.isin(weights.index).all():
            raise RulebridgeError(
                "the weights are on another index than the table",
                "pass `weights.to_numpy()` to match them to rows by position",
            )
        weights = weights.reindex(index)
    cells = np.asarray(weights, dtype=object if isinstance(weights, list) else None)
    if cells.shape != (len(index),):
        raise RulebridgeError(
            f"the weights have the shape {cells.shape}, but the table has {len(index):,} rows",
            "give one weight for each row, or the name of a column",
        )
    series = pd.Series(cells, index)
    name = str(getattr(weights, "name", None) or "weights")
    values = np.asarray(read_column(series, Attribute(name, Kind.NUMBER)))
    bad = labelled & ~((values >= 0) & (values < WEIGHT_LIMIT))
    if bad.any():
        raise RulebridgeError(
            f"a weight must be a number from 0 to 1e15, but there is {point_at(series, bad)}",
            "correct those weights; 0 leaves a row out",
        )
    kept = labelled & (values > 0)
    if not kept.any():
        raise RulebridgeError("every weight is zero", "give at least one row a weight above 0")
    return kept, values[kept]


def note_meaning(*, are_counts: bool, are_whole: bool) -> None:
    """Say how the row weights are read."""
    if are_counts and not are_whole:
        raise RulebridgeError(
            "the weights are to count repeated rows, but not all of them are whole numbers",
            "correct them, or leave out `--weights-are-counts` to read them as relative",
        )
    if are_counts:
        log.warning("the weights were read as counts of repeated rows")
    else:
        log.warning(
            "the weights were read as relative, so only their ratios matter; if they count "
            "repeated rows, say so with `--weights-are-counts`"
        )


def class_costs(option: ClassWeight, classes: tuple[Value, ...], totals: Floats) -> Costs | None:
    """What the option `class_weight` says. `totals` are the rows of each class."""
    if option is None:
        return None
    if isinstance(option, str) and option == "balanced":
        ratios = totals.max() / np.where(totals > 0, totals, totals.max())
        costs = [float(f"{ratio:.3g}") for ratio in ratios]
    elif isinstance(option, Mapping):
        costs = [1.0] * len(classes)
        for label, weight in option.items():
            if not isinstance(weight, Real) or not 0 <= float(weight) < WEIGHT_LIMIT:
                raise RulebridgeError(
                    f"class {quote(label)} has the weight {quote(weight)}",
                    "give a number from 0 up to 1e15",
                )
            costs[find_class(label, classes)] = float(weight)
        if not any(costs):
            raise RulebridgeError("every class weight is zero", "give one class a weight above 0")
    else:
        raise RulebridgeError(
            f"{quote(option)} is not a class weight",
            'give "balanced", or a weight for each class that should not weigh 1',
        )
    pairs = list(zip(classes, map(whole_as_int, costs), strict=True))
    # The line leaves out the classes that cost 1, unless all do.
    return Costs(tuple([(label, cost) for label, cost in pairs if cost != 1] or pairs))


def whole_as_int(number: float) -> float:
    """`30` rather than `30.0`."""
    return int(number) if number.is_integer() else number


def find_class(wanted: Any, classes: Sequence[Value]) -> int:
    """The position of a class that an option names, by its value or as it is typed."""
    if np.ndim(wanted) == 0:
        for position, label in enumerate(classes):
            is_truth_word = isinstance(wanted, str) and isinstance(label, bool)
            if wanted == label or (wanted.lower() if is_truth_word else wanted) == spell(label):
                return position
    raise RulebridgeError(f"there is no class {quote(wanted)}", suggest(wanted, classes, "classes"))


def weight_cap(weights: Floats, observations: Floats) -> float:
    """The most that one observation may weigh. `weights` are those of one observation of each row.

    Only the `FEW_ROWS` heaviest can be above it. It lets each of them add a ninth to the variance
    of the others' sum; without it, one huge weight would turn all other rows into noise.
    """
    if weights.min() == weights.max() or round(observations[weights > 0].sum()) < SMALL_TABLE:
        return float(weights.max())
    order = np.argsort(-weights)
    heaviest_usual = weights[order[np.argmax(np.cumsum(observations[order]) > FEW_ROWS + 1e-6)]]
    usual = weights <= heaviest_usual
    spread = math.sqrt((weights[usual] / heaviest_usual) ** 2 @ observations[usual])
    return float(heaviest_usual * max(1, spread / 3))


def in_effective_rows(costs: Floats, observations: Floats) -> Floats:
    """The rows' costs, scaled so that their sum is the effective sample size (Kish 1965).

    That is the number of equal rows whose errors would vary as much by chance. Prices and tests
    that were made for equal rows then hold, and the scale of the weights plays no part.
    """
    each = costs / observations
    if each.min() == each.max():
        return observations.round(12)
    each = np.minimum(each / weight_cap(each, observations), 1)
    scale = (each @ observations) / (each**2 @ observations)
    # Rounding keeps weights equal that differ only by the error of a division.
    return np.asarray(each * observations * scale).round(12)
