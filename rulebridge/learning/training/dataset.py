"""The encoded training table that every learner takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.learning.training.amounts import (
    BANDS,
    Amounts,
    bands_of,
    is_amount,
    read_amounts,
    require_classes,
)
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
    Kind,
    Model,
    Policy,
    Rule,
    Target,
    Value,
)
from rulebridge.model.decision import rest_of
from rulebridge.runtime import decide, tally
from rulebridge.runtime.costs import Score, cost_of_each
from rulebridge.runtime.steps import run_steps
from rulebridge.tables.attributes import infer_attribute, note_spellings, usable_attributes
from rulebridge.tables.columns import Categories, Column, Floats, find_column, labelled_rows
from rulebridge.tables.frames import names_of, series_of, set_aside

#: An odd multiplier for hashing: 2^64 over the golden ratio.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Dataset:
    """Typed columns, and a class or an amount for each row.

    `labels` are positions in `target.classes`. For an amount they are its bands, so that samples,
    folds and the guards against leakage work as they do on classes.
    """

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
    #: Each row's amount, if the target is a number.
    amounts: Floats | None = None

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
            amounts=None if self.amounts is None else self.amounts[rows],
        )

    @property
    def label_count(self) -> int:
        return BANDS if self.target.is_number else len(self.target.classes)

    @property
    def class_weights(self) -> Floats:
        """What an error on each class costs."""
        if self.target.is_number:
            return np.ones(BANDS)
        return cost_of_each(self.target.classes, self.stated_costs)

    @cached_property
    def costs(self) -> Floats:
        """What an error on each row costs, in the unit that the learners' prices are in."""
        return in_effective_rows(self.weights * self.class_weights[self.labels], self.observations)

    def position_of(self, label: Any) -> int | None:
        """The position of the class that an option names, or None if the option is not given."""
        return None if label is None else find_class(label, self.target.classes)

    def positive_class(self, label: Any) -> int | None:
        """The position of the class that is named, or else of the rarer of two."""
        if label is not None and not self.target.is_number:
            return self.position_of(label)
        if len(self.target.classes) != 2:
            return None
        first, second = self.class_totals()
        return 0 if first < second else 1

    def with_class_weight(self, option: ClassWeight) -> "Dataset":
        if option is not None and self.target.is_number:
            raise RulebridgeError(
                f"class weights need classes, and {quote(self.target.name)} is a number",
                "leave them out; row weights say which rows matter most",
            )
        costs = class_costs(option, self.target.classes, self.class_totals())
        return replace(self, stated_costs=costs)

    def against_the_rest(self, positive: int) -> tuple["Dataset", int]:
        """The rows with two classes, and the positive one's position. All others become one."""
        classes = self.target.classes
        if len(classes) == 2:
            return self, positive
        is_rest = np.arange(len(classes)) != positive
        names = (str(classes[positive]), rest_of(classes[positive]))
        two = replace(
            self,
            target=Target(self.target.name, names),
            labels=is_rest[self.labels].astype(np.intp),
            stated_costs=None,
        )
        if self.stated_costs is None:
            return two, 0
        rest = np.average(self.class_weights[is_rest], weights=self.class_totals()[is_rest])
        costs = self.class_weights[positive], float(f"{rest:.3g}")
        return two.with_class_weight(dict(zip(names, costs, strict=True))), 0

    def portion(self, shares: Floats) -> "Dataset":
        """A share of each row: none or all of it, or some of the rows that it counts."""
        weights, observations = self.weights * shares, self.observations * shares
        return replace(self, weights=weights, observations=observations)[shares > 0]

    def class_totals(self) -> Floats:
        return np.bincount(self.labels, self.weights, self.label_count).astype(np.float64)

    def shuffled_by_class(self) -> NDArray[np.intp]:
        """The row numbers class by class, and within a class in a seeded random order."""
        # RandomState, unlike Generator, promises the same numbers in every version of numpy.
        order = np.random.RandomState(0).permutation(len(self))
        return order[np.argsort(self.labels[order].astype(np.int16), kind="stable")]

    def sample(self, size: int) -> "Dataset":
        """About `size` rows. A rare class keeps more than its share, at a lower weight."""
        sizes = np.bincount(self.labels, minlength=self.label_count)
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
        columns = list(self.columns.values())
        if with_labels and self.amounts is not None:
            columns.append(self.amounts)
        for column in columns:
            cells = cells_of(column) + 0.0  # a copy as floats, in which -0.0 is 0.0
            cells[np.isnan(cells)] = np.nan  # there is more than one NaN
            for part in (cells.view(np.uint64), _SPREAD):
                digest = (digest ^ part) * _SPREAD
                digest ^= digest >> np.uint64(32)
        return digest

    def tally(self, model: Model) -> Floats:
        """The rows that each rule decides (down; last, those that none does) by class (across)."""
        positions = self._positions(model)
        return tally(model, positions, self.labels, len(self.target.classes), self.weights)

    def answered(self, model: Model, label: Value | None) -> NDArray[np.bool_]:
        """The rows that get this answer."""
        gives = np.array([*(outcome.label == label for outcome in model.outcomes), False])
        return np.asarray(gives[self._positions(model)])

    def _positions(self, model: Model) -> NDArray[Any]:
        if not model.steps:
            return decide(model, self.columns, len(self))
        name = model.flat.name
        return run_steps(model.chain, self.columns, len(self), [name]).positions[name]

    def numbers(self, model: Model) -> Floats:
        """Each row's answer from rules that give a number."""
        name = model.flat.name
        return np.asarray(run_steps(model.chain, self.columns, len(self), [name]).results[name])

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
    amounts: Amounts = Amounts.NONE,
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
    declared = target in nominal or isinstance(answers.dtype, pd.CategoricalDtype)
    is_number = (amounts is Amounts.ALL or not declared) and is_amount(answers, amounts)
    numbers = read_amounts(target, answers) if is_number else None
    labels = _labels(target, answers) if numbers is None else bands_of(numbers)
    labelled = labelled_rows(labels, target, "fill it in, or choose another target")
    kept, weights = row_weights(weights, frame.index, labelled)
    if not kept.all():
        frame, labels = frame[kept], labels[kept]
    labels = _without_unused(labels)
    require_classes(target, answers, labels, declared=declared)

    used = [name for name in names if name != target and name not in ignore]
    observations = weights if weights_are_counts else np.ones(len(weights))
    attributes, columns = usable_attributes(series_of(frame, used), nominal, observations, share)
    return Dataset(
        attributes,
        columns,
        Target(target, (), Kind.NUMBER) if is_number else Target(target, labels.values),
        labels.codes.astype(np.intp),
        weights,
        observations,
        np.flatnonzero(kept),
        left_out=tuple(name for name in names if name != target and name not in columns),
        amounts=None if numbers is None else numbers[kept],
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
