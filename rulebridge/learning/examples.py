"""The rows to learn from: all of a table's, or a sample that stands for them."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, count, log, quote
from rulebridge._support.validation import require_flag
from rulebridge.learning.training.amounts import MAX_CLASSES, Amounts, is_amount
from rulebridge.learning.training.dataset import Dataset, encode
from rulebridge.learning.training.leakage import warn_of_leaks
from rulebridge.learning.training.weights import ClassWeight, note_meaning, weight_cap
from rulebridge.model import Attribute, Domain, Kind, Model, Target, Value, canonical
from rulebridge.model.derived import written_names
from rulebridge.sources import is_elsewhere, opened
from rulebridge.sources.source import TICKETS, TableSource, categories_in
from rulebridge.tables import numerals
from rulebridge.tables.attributes import declaration, stray_words_error
from rulebridge.tables.columns import Floats, point_at
from rulebridge.tables.frames import as_frame, listed_values, series_of
from rulebridge.tables.table_file import ColumnSelection

#: A sample has about this many cells, within these numbers of rows.
SAMPLE_CELLS, FEWEST_ROWS, MOST_ROWS = 25_000_000, 100_000, 1_000_000
#: A class of up to this many rows is always kept whole.
_RARE = 30


@dataclass(frozen=True)
class Training:
    """The options of `learn` that are about the table."""

    target: str
    ignore: Collection[str] = ()
    nominal: Collection[str] = ()
    weights: Any = None
    class_weight: ClassWeight = None
    weights_are_counts: bool = False
    weights_in_rules: bool = False
    #: Whether the rules' counts add up relative weights as they are, unless they average below 1.
    keeps_scale: bool = False
    amounts: Amounts = Amounts.NONE

    def __post_init__(self) -> None:
        for name in ("weights_are_counts", "weights_in_rules"):
            require_flag(name, getattr(self, name))
            if getattr(self, name) and self.weights is None:
                raise RulebridgeError(
                    f"`--{name.replace('_', '-')}` needs weights",
                    "name their column with `--weights` (in Python, `weights=`)",
                )

    @property
    def weight_column(self) -> list[str]:
        """Its name, unless there is none or rules may use it."""
        is_hidden = isinstance(self.weights, str) and not self.weights_in_rules
        return [self.weights] if is_hidden else []

    @property
    def left_out(self) -> set[str]:
        """The columns that rules must not use."""
        return {*self.ignore, *self.weight_column}

    def unit(self, mean: float) -> float:
        """The weight that is one row in the rules' counts."""
        if self.weights_are_counts:
            return 1.0
        return min(mean, 1.0) if self.keeps_scale else mean


@dataclass(frozen=True)
class Examples:
    """All the rows of a table."""

    frame: pd.DataFrame
    training: Training

    def encoded(self, ignore: Iterable[str] = ()) -> Dataset:
        """The rows as learners take them, without the columns `ignore` either."""
        data = self._weighed(ignore).with_class_weight(self.training.class_weight)
        each = data.weights * data.class_weights[data.labels] / data.observations
        if heavy := int(np.count_nonzero(each > weight_cap(each, data.observations))):
            log.warning(
                f"the search gave less weight to {count(heavy, 'row')} that would outweigh the "
                "rest; for a single case, write a rule of your own"
            )
        return data

    def _encoded(self, ignore: Iterable[str], share: float = 1.0) -> Dataset:
        own = self.training
        return encode(
            self.frame,
            own.target,
            ignore={*own.left_out, *ignore},
            nominal=own.nominal,
            weights=own.weights,
            weights_are_counts=own.weights_are_counts,
            share=share,
            amounts=own.amounts,
        )

    def _weighed(self, ignore: Iterable[str]) -> Dataset:
        """The encoded rows, with their weights in the unit of the rules' counts."""
        own, data = self.training, self._encoded(ignore)
        if own.weights is None:
            return data
        note_meaning(are_counts=own.weights_are_counts, are_whole=not (data.weights % 1).any())
        usual = np.minimum(data.weights, weight_cap(data.weights, data.observations))
        return replace(data, weights=data.weights / own.unit(usual.mean()))

    def rows(self, data: Dataset) -> int:
        """How many rows the whole table has to learn from."""
        return len(data)

    def declared(
        self, attributes: Sequence[Attribute], checked: Container[str] = ()
    ) -> tuple[Attribute, ...]:
        """The attributes with all their values, or with none where those may be private.

        The values of the columns `checked` have already been checked against all of `frame`.
        """
        names = [a.name for a in attributes if a.kind is Kind.NOMINAL and a.name not in checked]
        series = series_of(self.frame, names)
        return tuple(declaration(a, series[a.name]) if a.name in series else a for a in attributes)

    def tally(self, model: Model, data: Dataset) -> Floats:
        """`data.tally`, of the whole table. `data` holds the results of the model's steps."""
        return data.tally(replace(model, attributes=data.attributes, steps=()))

    def completed(self, model: Model, data: Dataset, fixed: Container[str] = ()) -> Model:
        """A model that was learned from `data`, with the values and counts of the whole table.

        The declarations of the columns `fixed` stay as they are.
        """
        # Encoding has checked the columns of text, but only on the rows that it kept.
        checked = set()
        if len(data) == len(self.frame):
            nominal = (a for a in data.attributes if a.kind is Kind.NOMINAL)
            checked = {a.name for a in nominal if a.domain is Domain.TEXT}
        learned = [own for own in model.attributes if own.name not in fixed]
        declared = {own.name: own for own in self.declared(learned, checked)}
        model = replace(model, attributes=tuple((dict(model.attribute) | declared).values()))
        learned_steps = [step for step in model.pruned.steps if step.name not in data.columns]
        used = {name for step in (*learned_steps, model) for name in written_names(step.uses)}
        warn_of_leaks(data, [name for name in data.columns if name in used or name in model.tested])
        model = _in_listed_order(model, listed_values(self.frame))
        return model.as_counted() if model.picks_a_class else model


@dataclass(frozen=True)
class SampledExamples(Examples):
    """A sample of a table that is too large for memory. Counts and values come from all rows."""

    source: TableSource
    selection: ColumnSelection
    #: The number of the table's rows that have a label and a weight.
    size: int
    #: The weight of each class in the table, in rows; none for an amount. One row weighs `unit`.
    totals: dict[Value, float]
    unit: float

    def _weighed(self, ignore: Iterable[str]) -> Dataset:
        """Each class weighs its share of the table, and the sample as much as so many rows do."""
        share = len(self.frame) / self.size
        data = self._encoded(ignore, share)
        searched = f"searched a sample of {len(data):,} of the {self.size:,} rows"
        if not self.totals:
            log.warning(searched)
            return replace(data, weights=data.weights / self.unit)
        log.warning(f"{searched}; the counts, classes and values come from all rows")
        labels = categories_in(self.frame, self.training.target)
        wanted = np.array([self.totals.get(label, 0) * share for label in labels.values])
        scales = wanted / labels.totals(data.weights)
        return replace(data, weights=data.weights * scales[labels.codes])

    def rows(self, data: Dataset) -> int:
        return self.size

    def declared(
        self, attributes: Sequence[Attribute], checked: Container[str] = ()
    ) -> tuple[Attribute, ...]:
        declared = {a.name: a for a in super().declared(attributes, checked)}
        listed = [a for a in declared.values() if a.kind is Kind.NOMINAL]
        values = {a.name: set(a.values) for a in listed}
        log.info("looking for values that the sample lacks")
        if listed:
            for frame in self.source.unlisted(self.selection, listed):
                for name in map(str, frame):
                    values[name].update(map(canonical, categories_in(frame, name).values))
        grown = [
            replace(a, values=tuple(sorted(values[a.name])))
            for a in listed
            if len(values[a.name]) > len(a.values)
        ]
        declared |= {a.name: a for a in super().declared(grown)}
        return tuple(declared.values())

    def tally(self, model: Model, data: Dataset) -> Floats:
        log.info(f"counting on all {self.size:,} rows")
        totals = np.zeros((len(model.rules) + 1, len(model.target.classes)))
        found = self.source.tally(model.pruned, self.training.target, self.training.weights)
        for (position, label), total in found.items():
            if label in model.target.classes:
                totals[position, model.target.classes.index(label)] = total / self.unit
        return totals

    def completed(self, model: Model, data: Dataset, fixed: Container[str] = ()) -> Model:
        if model.picks_a_class:
            counts = map(replace(data, target=model.target).counts, self.tally(model, data))
            model = model.with_counts(enumerate(counts))
        return super().completed(model, data, fixed)


def _in_listed_order(model: Model, listed: Mapping[str, list[Value]]) -> Model:
    """The model with values and classes in the order in which the table's header lists them.

    Learners see sorted values, so that each file format gives the same rules.
    """

    def ordered(name: str, values: tuple[Value, ...]) -> tuple[Value, ...]:
        place = {value: index for index, value in enumerate(listed.get(name, ()))}
        return tuple(sorted(values, key=lambda value: place.get(value, len(place))))

    if not listed:
        return model
    attributes = tuple(
        replace(a, values=ordered(a.name, a.values)) if a.kind is Kind.NOMINAL else a
        for a in model.attributes
    )
    if model.target.is_number:
        return replace(model, attributes=attributes)
    name, classes = model.target.name, model.target.classes
    if not model.policy.is_weighted:  # there, the order of the classes settles ties
        classes = ordered(name, classes)
    counts = (sorted(own.counts, key=lambda n: classes.index(n[0])) for own in model.outcomes)
    model = replace(model, attributes=attributes, target=Target(name, classes))
    return model.with_counts(enumerate(map(tuple, counts)))


@contextmanager
def examples_in(
    table: Any, training: Training, rules: Model | None = None, most: int | None = None
) -> Iterator[Examples]:
    """Open a table. `rules` give columns their types, and `most` limits the size of a sample."""
    if is_elsewhere(table):
        with opened(table) as source:
            yield examples_from(source, training, rules, most)
    else:
        yield Examples(as_frame(table, rules) if rules else as_frame(table), training)


def examples_from(
    source: TableSource, training: Training, rules: Model | None = None, most: int | None = None
) -> Examples:
    training, selection = _resolved(source, training, rules)
    if rules is not None and rules.outcomes:
        source.check_inputs(rules.pruned)
    size = max(SAMPLE_CELLS // len(selection.domains), FEWEST_ROWS)
    size = min(size, MOST_ROWS, most or MOST_ROWS)
    if not source.exceeds(size):
        frame = source.whole(selection)
        if source.is_loose:
            _refuse_notes_as_classes(frame, training.target)
            labelled = frame[training.target].notna()
            if not labelled.all():
                _refuse_stray_words(source, selection, frame[labelled])
        return Examples(frame, training)
    if not isinstance(training.weights, str | None):
        raise RulebridgeError(
            f"{source.path} is too large for a list of weights", "name the column that holds them"
        )
    return _sample(source, training, selection, size, most)


def _resolved(
    source: TableSource, given: Training, rules: Model | None
) -> tuple[Training, ColumnSelection]:
    """The options with names as the table spells them, and the columns to read."""
    known = {a.name: rules.inputs.get(a.name, a.domain) for a in rules.attributes} if rules else {}
    steps = [name for name in given.ignore if rules and name in rules.results_of_steps]
    target = source.resolve(given.target)
    ignored = [source.resolve(name) for name in given.ignore if name not in steps]
    nominal = [name for name in map(source.resolve, given.nominal) if name not in ignored]
    weights = source.resolve(given.weights) if isinstance(given.weights, str) else None
    needed = {target, weights, *known}
    domains = {n: known.get(n) for n in source.names if n not in ignored or n in needed}
    if weights:
        domains[weights] = Domain.NUMBER
    domains[target] = rules.target.domain if rules and rules.outcomes else None
    amounts = given.amounts
    if domains[target] is None and amounts in (Amounts.PLAIN, Amounts.NUMBERS):
        is_number = target not in nominal and is_amount(source.first_cells(target), amounts)
        amounts = amounts if is_number else Amounts.NONE
    is_typed = domains[target] or amounts is not Amounts.NONE
    categories = set(nominal) if is_typed else {*nominal, target}
    ignore = [name for name in ignored if name in domains and name != target] + steps
    training = replace(
        given,
        target=target,
        ignore=ignore,
        nominal=nominal,
        weights=weights or given.weights,
        amounts=amounts,
    )
    return training, ColumnSelection(domains, categories - (known.keys() - {target}), rules)


def _sample(
    source: TableSource, training: Training, selection: ColumnSelection, size: int, most: int | None
) -> SampledExamples:
    target, weights = training.target, training.weights
    by_class = target if training.amounts is Amounts.NONE else None
    log.info("counting the rows of each class" if by_class else "counting the rows")
    kept, totals = Counter[Value](), dict[Value, float]()
    unlabelled, invalid, whole = 0, 0, True
    for stratum in source.strata(selection, by_class, weights):
        if stratum.label is None:
            unlabelled += stratum.rows
            continue
        invalid += stratum.rows - stratum.valid
        if stratum.kept:
            kept[stratum.label] += stratum.kept
            totals[stratum.label] = totals.get(stratum.label, 0) + stratum.total
            whole = whole and stratum.whole
        if len(kept) > MAX_CLASSES or stratum.label in (np.inf, -np.inf):
            raise RulebridgeError(
                f"column {quote(target)} does not look like classes",
                f"rules choose among at most {MAX_CLASSES:,} classes, none of them infinite: "
                "group the values into a few bands, or choose another target",
            )
    if invalid:
        raise RulebridgeError(
            f"a weight must be a number from 0 to 1e15, but in {count(invalid, 'row')} of column "
            f"{quote(weights)} it is not",
            "correct those weights; 0 leaves a row out",
        )
    rows = kept.total()
    if not rows:
        weighed = " and a weight above 0" if weights else ""
        raise RulebridgeError(
            f"no row has a label in column {quote(target)}{weighed}",
            "fill it in, or choose another target",
        )
    if unlabelled:
        log.warning(f"left out {count(unlabelled, 'row')} with no label")
    if weights:
        note_meaning(are_counts=training.weights_are_counts, are_whole=whole)

    limits = _ticket_limits(kept, size, weighted=most is None)
    log.info(f"drawing a sample from {count(rows, 'row')}")
    frame = source.draw(selection, by_class, weights, limits)
    if source.is_loose:
        _refuse_stray_words(source, selection, frame)
    # As in a frame, whole numbers may have become floats to make room for a missing label.
    if unlabelled and frame[target].dtype.kind == "f" and not (frame[target] % 1).any():
        frame[target] = frame[target].astype(np.int64)
    one = training.unit(sum(totals.values()) / rows)
    in_rows = {label: total / one for label, total in totals.items() if by_class}
    return SampledExamples(frame, training, source, selection, rows, in_rows, one)


def _ticket_limits(rows: Counter[Value], size: int, *, weighted: bool) -> dict[Value, int]:
    """For each class, the ticket below which a row is drawn into a sample of about `size` rows.

    A learner that is not `weighted` needs the classes in their true shares, and `size` at most.
    """
    # As in `Dataset.sample`, rare classes share an eighth of the sample among them.
    quota = max(size / 8 / len(rows), _RARE) if weighted else min(_RARE, size / 2 / len(rows))
    share = size / rows.total()
    if not weighted:  # room for the rare classes, and for chance
        rare = sum(n * share / 4 < quota for n in rows.values())
        share = max(size - quota * rare - 5 * size**0.5, size / 4) / rows.total()
    return {label: int(min(max(share, quota / n), 1) * TICKETS) for label, n in rows.items()}


def _refuse_stray_words(
    source: TableSource, selection: ColumnSelection, sample: pd.DataFrame
) -> None:
    """One word makes text of a column of numbers, even from a row that `sample` lacks."""
    suspects = []
    for name, domain in selection.domains.items():
        if domain or name in selection.categories:
            continue
        cells = sample[name]
        is_text = pd.api.types.is_string_dtype(cells.dtype)
        # The first rows nearly always show that a column holds words.
        if is_text and not _words(cells.iloc[:50]).any() and not _words(cells).any():
            suspects.append(name)
    if not suspects:
        return
    for piece in source.pieces(selection.only(suspects)):
        for name in suspects:
            words = _words(piece[name])
            if words.any() and _are_numbers(sample[name]):
                raise stray_words_error(name, piece[name], words)


def _refuse_notes_as_classes(frame: pd.DataFrame, target: str) -> None:
    """A note below a table whose first column is the target would become a class."""
    if frame.index.name not in ("line", "row") or frame.shape[1] < 3 or len(frame) < 2:
        return
    last = frame.iloc[-1]
    if last.count() == 1 and (frame[target] == last[target]).sum() == 1:
        is_last = np.arange(len(frame)) == len(frame) - 1
        raise RulebridgeError(
            f"the class {point_at(frame[target], is_last)} has no other row and no other cell",
            f"it looks like a note: delete it, or pass `--skip-rows {frame.index[-1]}` too",
        )


def _are_numbers(series: pd.Series) -> bool:
    cells = pa.array(series.dropna().unique().astype(str), pa.large_string())
    return bool(numerals.is_numeral(cells).any()) and not numerals.has_codes(cells)


def _words(series: pd.Series) -> np.ndarray:
    """Which cells are neither numerals nor placeholders for a missing value."""
    codes, distinct = series.factorize()
    cells = pa.array(distinct.astype(str), pa.large_string())
    is_word = ~numerals.is_numeral(cells) & ~numerals.is_placeholder(cells)
    return np.append(is_word, False).take(codes)
