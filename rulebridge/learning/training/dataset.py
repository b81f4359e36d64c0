"""The encoded training table that every learner takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.learning.training.weights import (
    ClassWeight,
    class_costs,
    find_class,
    in_effective_rows,
    row_weights,
    whole_as_int,
)
from rulebridge.model import (
    FIRST,
    Attribute,
    Costs,
    Counts,
    Default,
    Model,
    Policy,
    Rule,
    Target,
    Value,
)
from rulebridge.runtime import decide, tally
from rulebridge.runtime.costs import Score, cost_of_each
from rulebridge.runtime.steps import run_steps
from rulebridge.tables import numerals
from rulebridge.tables.attributes import infer_attribute, note_spellings, usable_attributes
from rulebridge.tables.columns import Categories, Column, Floats, find_column, labelled_rows
from rulebridge.tables.frames import names_of, series_of, set_aside

#: An odd multiplier for hashing: 2^64 over the golden ratio.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
MAX_CLASSES = 1000
#: With more values than this, a column may well be something else.
MANY_CLASSES = 20
#: Numbered classes have at least this many rows each, while an amount thins out towards its ends.
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class Dataset:
    """Typed columns and a class for each row. `labels` are positions in `target.classes`."""

    attributes: tuple[Attribute, ...]
    columns: Mapping[str, Column]
    target: Target
    labels: NDArray[np.intp]
    #: What each row adds to the counts.
    weights: Floats
    #: How much evidence each row is: 1, the number of rows that it counts, or less for a copy.
    observations: Floats
    #: Where the rows stood in the table.
    source_rows: NDArray[np.intp]
    #: The class weights, if the user has given any.
    stated_costs: Costs | None = None
    #: The table's other columns, which are ignored, empty or identifiers.
    left_out: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[Any]) -> "Dataset":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(
            self,
            columns=columns,
            labels=self.labels[rows],
            weights=self.weights[rows],
            observations=self.observations[rows],
            source_rows=self.source_rows[rows],
        )

    @property
    def class_weights(self) -> Floats:
        """What an error on each class costs."""
        return cost_of_each(self.target.classes, self.stated_costs)

    @cached_property
    def costs(self) -> Floats:
        """What an error on each row costs, in the unit that the learners' prices are in."""
        return in_effective_rows(self.weights * self.class_weights[self.labels], self.observations)

    def position_of(self, label: Any) -> int | None:
        """The position of the class that an option names, or None if the option is not given."""
        return None if label is None else find_class(label, self.target.classes)

    def with_class_weight(self, option: ClassWeight) -> "Dataset":
        costs = class_costs(option, self.target.classes, self.class_totals())
        return replace(self, stated_costs=costs)

    def portion(self, shares: Floats) -> "Dataset":
        """A share of each row: none or all of it, or some of the rows that it counts."""
        weights, observations = self.weights * shares, self.observations * shares
        return replace(self, weights=weights, observations=observations)[shares > 0]

    def class_totals(self) -> Floats:
        return np.bincount(self.labels, self.weights, len(self.target.classes)).astype(np.float64)

    def shuffled_by_class(self) -> NDArray[np.intp]:
        """The row numbers class by class, and within a class in a seeded random order."""
        # RandomState, unlike Generator, promises the same numbers in every version of numpy.
        order = np.random.RandomState(0).permutation(len(self))
        return order[np.argsort(self.labels[order].astype(np.int16), kind="stable")]

    def sample(self, size: int) -> "Dataset":
        """About `size` rows. A rare class keeps more than its share, at a lower weight."""
        sizes = np.bincount(self.labels, minlength=len(self.target.classes))
        share = size / len(self)
        kept = np.minimum(sizes, np.maximum(sizes * share, size / 8 / len(sizes))).astype(np.intp)
        order, starts = self.shuffled_by_class(), np.cumsum(sizes) - sizes
        rows = [order[start : start + n] for start, n in zip(starts, kept, strict=True)]
        sample = self[np.sort(np.concatenate(rows))]
        scale = share * sizes / np.maximum(kept, 1)
        return replace(sample, weights=sample.weights * scale[sample.labels])

    def digests(self, *, with_labels: bool) -> NDArray[np.uint64]:
        """A hash of each row's cells."""
        digest = self.labels.astype(np.uint64) if with_labels else np.zeros(len(self), np.uint64)
        for column in self.columns.values():
            cells = cells_of(column) + 0.0  # a copy as floats, in which -0.0 is 0.0
            cells[np.isnan(cells)] = np.nan  # there is more than one NaN
            for part in (cells.view(np.uint64), _SPREAD):
                digest = (digest ^ part) * _SPREAD
                digest ^= digest >> np.uint64(32)
        return digest

    def tally(self, model: Model) -> Floats:
        """The rows that each rule decides (down; last, those that none does) by class (across)."""
        if model.steps:
            name = model.flat.name
            positions = run_steps(model.chain, self.columns, len(self), [name]).positions[name]
        else:
            positions = decide(model, self.columns, len(self))
        return tally(model, positions, self.labels, len(self.target.classes), self.weights)

    def score(self, model: Model) -> Score:
        return Score.of(model, self.target.classes, self.tally(model))

    def model(self, rules: Sequence[Rule], default: Value | None, policy: Policy = FIRST) -> Model:
        """The rules with their counts on these rows."""
        last = None if default is None else Default(default)
        bare = Model(
            self.target,
            tuple(rules),
            last,
            policy,
            costs=self.stated_costs,
            attributes=self.attributes,
        )
        return bare.with_counts(enumerate(map(self.counts, self.tally(bare))))

    def counts(self, totals: Floats) -> Counts:
        """One line of `tally`, as a rule records it."""
        counts = []
        for position in np.flatnonzero(totals):
            if rows := round(float(totals[position]), 3):
                counts.append((self.target.classes[position], whole_as_int(rows)))
        return tuple(counts)


def cells_of(column: Column) -> NDArray[Any]:
    """Numbers as they are, and categories as their codes."""
    return column.codes if isinstance(column, Categories) else column


def encode(
    frame: pd.DataFrame,
    target: str,
    *,
    ignore: Iterable[str] = (),
    nominal: Iterable[str] = (),
    weights: Any = None,
    weights_are_counts: bool = False,
    share: float = 1.0,
) -> Dataset:
    """Type the columns of `frame`, and leave out what a learner must not see.

    The row `weights` are kept as they are given. `share` says how much of a larger table's rows the
    frame holds.
    """
    names, ignore, nominal = names_of(frame), set(ignore), set(nominal)
    for name in (target, *sorted(ignore | nominal)):
        find_column(name, names)
    ignore |= set(set_aside(frame)) - nominal
    if isinstance(weights, str):
        weights = series_of(frame, [weights])[weights]
    if not len(frame):
        raise RulebridgeError("the table has no rows", "add the examples to learn from")

    answers = series_of(frame, [target])[target]
    labels = _labels(target, answers)
    labelled = labelled_rows(labels, target, "fill it in, or choose another target")
    kept, weights = row_weights(weights, frame.index, labelled)
    if not kept.all():
        frame, labels = frame[kept], labels[kept]
    labels = _without_unused(labels)
    declared = target in nominal or isinstance(answers.dtype, pd.CategoricalDtype)
    _require_classes(target, labels, declared=declared)

    used = [name for name in names if name != target and name not in ignore]
    observations = weights if weights_are_counts else np.ones(len(weights))
    attributes, columns = usable_attributes(series_of(frame, used), nominal, observations, share)
    return Dataset(
        attributes,
        columns,
        Target(target, labels.values),
        labels.codes.astype(np.intp),
        weights,
        observations,
        np.flatnonzero(kept),
        left_out=tuple(name for name in names if name != target and name not in columns),
    )


def _labels(target: str, series: pd.Series) -> Categories:
    attribute, column = infer_attribute(target, series, nominal=True)
    assert isinstance(column, Categories)
    note_spellings(attribute)
    numbers = [value for value in column.values if isinstance(value, float)]
    # pandas turns whole numbers into floats to make room for a missing one.
    if numbers and all(n.is_integer() for n in numbers) and (column.codes < 0).any():
        return Categories(column.codes, tuple(map(int, numbers)))
    return column


def _without_unused(column: Categories) -> Categories:
    return column.recoded(tuple(column.values[code] for code in np.flatnonzero(column.totals())))


def _require_classes(target: str, labels: Categories, *, declared: bool) -> None:
    """Refuse ids and amounts. `declared` says that the user has called the values categories."""
    classes, rows = len(labels.values), len(labels)
    if classes <= MANY_CLASSES:
        return
    fault = (
        f"column {quote(target)} has {classes:,} different values in {rows:,} rows, "
        "so it does not look like classes"
    )
    remedy = "group the values into a few bands, or choose another target"
    if classes > min(MAX_CLASSES, 0.9 * rows):
        raise RulebridgeError(
            fault, f"rules choose among classes (at most {MAX_CLASSES:,}): {remedy}"
        )
    texts = list(map(str, labels.values))
    if declared or np.mean(numerals.is_numeral(pa.array(texts, pa.large_string()))) < 0.9:
        return
    if not _are_numbered(texts) or labels.totals().min() < _FEWEST_ROWS:
        raise RulebridgeError(
            fault,
            f"rules cannot predict an amount: {remedy}; if the numbers are codes of classes, say "
            f'so with `--nominal "{target}"` (in Python, `nominal=`)',
        )
    log.warning(f"took the {classes:,} numbers in column {quote(target)} for codes of classes")


def _are_numbered(texts: list[str]) -> bool:
    """Whether they run from 0 or 1 without a gap."""
    return any(set(texts) == {str(first + n) for n in range(len(texts))} for first in (0, 1))
