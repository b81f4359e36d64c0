"""What a page takes from a table: counts and, only on request, sample rows.

Without a table, the counts are those that the rules hold. Only a `SampleRow` may hold a cell.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge.analysis.wording import Witness
from rulebridge.model import Domain, Model, Result, Value
from rulebridge.runtime import Decisions, Evaluation
from rulebridge.runtime.block import blocks
from rulebridge.runtime.scores import true_classes
from rulebridge.runtime.shift import stored_rows, stored_total
from rulebridge.runtime.steps import Steps
from rulebridge.tables.columns import Floats, name_row, values_of

Group = TypeVar("Group", bound=Hashable)


@dataclass(frozen=True)
class OutcomeFigures:
    """The rows that one outcome decides."""

    rows: float
    #: None if the true classes are not known.
    correct: float | None
    #: The others by true class, the commonest first. None stands for all that the rules lack.
    wrong: Sequence[tuple[Value | None, float]]


@dataclass(frozen=True, eq=False)
class Figures:
    model: Model
    #: Rows by outcome (down; last, no answer) and by true class (across; last, any other).
    #: Only the table knows those other labels, so they have no names here.
    counts: Floats
    #: The size of the table, or None for stored counts.
    table_rows: int | None = None
    labelled: bool = True
    #: Where rules have weights, the rows on which each rule fires.
    votes: Sequence[int] = ()
    #: Those of the main decision, if the table has true outcomes.
    scores: Evaluation | None = None

    @classmethod
    def stored(cls, model: Model) -> "Figures":
        counts, place = _zeros(model), _places(model)
        if model.has_counted_rows:
            counts[:-1, -1] = stored_rows(model)
            if not model.policy.is_collecting:
                counts[-1, -1] = stored_total(model) - counts.sum()
            return cls(model, counts, labelled=False)
        for position, outcome in enumerate(model.outcomes):
            for label, rows in model.valid_counts(outcome):
                counts[position, place[label]] = rows
        return cls(model, counts)

    @classmethod
    def covered(cls, model: Model, run: Steps, size: int, scores: Evaluation | None) -> "Figures":
        """The rows that each outcome of a step decides or, under `sum` and `all`, fires on."""
        counts = _zeros(model)
        if model.policy.is_collecting:
            fired = run.fired[model.name]
            counts[: len(fired), -1] = [np.count_nonzero(mask) for mask in fired]
        else:
            counts[:, -1] = np.bincount(run.positions[model.name], minlength=len(counts))
        return cls(model, counts, size, labelled=False, scores=scores)

    @classmethod
    def measured(
        cls, decisions: Decisions, frame: pd.DataFrame, scores: Evaluation | None
    ) -> "Figures":
        """Where the answers can be right or wrong, it leaves out the rows that have no label."""
        model = decisions.model
        counts = _zeros(model)
        labelled = scores is not None and scores.truth == "classes"
        if scores is None or not labelled:
            counted = np.ones(len(frame), bool)
            counts[:, -1] = np.bincount(decisions.positions, minlength=len(counts))
        else:
            _, counted = true_classes(model, frame, str(scores.target))
            decided, known = scores.counts.to_numpy(), len(model.target.classes)
            unanswered = scores.classes["rows"].to_numpy() - decided.sum(0)
            whole = np.vstack([decided, unanswered])
            counts[:, :known], counts[:, known] = whole[:, :known], whole[:, known:].sum(1)
        votes = _votes(decisions, counted) if model.policy.is_weighted else ()
        return cls(model.flat, counts, len(frame), labelled, votes, scores)

    @cached_property
    def total(self) -> float:
        if self.table_rows is None and self.model.has_counted_rows:
            return stored_total(self.model)
        if self.model.policy.is_collecting:
            return float(self.table_rows or 0)
        return float(self.counts.sum())

    @cached_property
    def rates(self) -> list[float]:
        """The positive class's share of each outcome's rows, where there is no precision."""
        scores, name = self.scores, self.model.name
        if self.labelled or scores is None or scores.positive is None:
            return []
        is_own = scores.rates.index.get_level_values("decision") == name
        return list(scores.rates[is_own])

    @property
    def unanswered(self) -> float:
        return float(self.counts[-1].sum())

    @cached_property
    def left(self) -> list[float]:
        """For each outcome, the rows that are decided further down, or not at all."""
        from_the_end = self.counts[1:].sum(1)[::-1].cumsum()
        return list(map(float, from_the_end[::-1]))

    @cached_property
    def records(self) -> list[OutcomeFigures | None]:
        """For each outcome. It is None where there is no table and a rule has no counts."""
        labels, place = (*self.model.target.classes, None), _places(self.model)
        records: list[OutcomeFigures | None] = []
        for position, outcome in enumerate(self.model.outcomes):
            own = self.counts[position]
            is_stored = self.model.has_counted_rows or self.model.valid_counts(outcome)
            if self.table_rows is None and not is_stored:
                records.append(None)
            elif not self.labelled:
                records.append(OutcomeFigures(float(own.sum()), None, ()))
            else:
                right = place[outcome.label]
                wrong = [(labels[i], float(own[i])) for i in _commonest(own) if i != right]
                records.append(OutcomeFigures(float(own.sum()), float(own[right]), wrong))
        return records

    @cached_property
    def confusion(self) -> Floats:
        """Rows by true class (down; last, any other) and by answer (across; last, none)."""
        place = _places(self.model)
        answers = [*(place[outcome.label] for outcome in self.model.outcomes), len(place)]
        by_answer = np.zeros((len(place) + 1, len(place) + 1))
        np.add.at(by_answer, answers, self.counts)
        return by_answer.T

    @property
    def correct(self) -> float:
        return float(self.confusion[:-1, :-1].trace())

    def mistakes(self, truth: int) -> list[tuple[int, float]]:
        """The wrong answers that one line of `confusion` has, the commonest first."""
        line, known = self.confusion[truth], len(self.model.target.classes)
        return [(a, float(line[a])) for a in _commonest(line) if a != truth or a == known]


def _zeros(model: Model) -> Floats:
    return np.zeros((len(model.outcomes) + 1, len(model.target.classes) + 1))


def _places(model: Model) -> Mapping[Value, int]:
    return {label: index for index, label in enumerate(model.target.classes)}


def _commonest(counts: Floats) -> list[int]:
    return sorted(np.flatnonzero(counts).tolist(), key=lambda index: -counts[index])


def _votes(decisions: Decisions, counted: NDArray[np.bool_]) -> list[int]:
    votes = [0] * len(decisions.model.rules)
    for rows, block in blocks(decisions.tested, len(counted)):
        for position, condition in enumerate(decisions.model.flat.conditions):
            votes[position] += int(np.count_nonzero(block.holds(condition) & counted[rows]))
    return votes


@dataclass(frozen=True)
class SampleRow:
    #: Its line in the file, or its index in the frame.
    place: str
    #: Only the columns that the rules test.
    row: Witness
    truth: Value | None


def wrong_rows(
    model: Model, frame: pd.DataFrame, target: str, most: int
) -> dict[int, list[SampleRow]]:
    """The first rows that each outcome gets wrong, by its position."""
    decisions, truths = Decisions.of(model, frame), _truths(model, frame, target)
    rows = zip(decisions.positions.tolist(), decisions.answers(), truths, strict=True)
    wrong = ((i, by) for i, (by, answer, truth) in enumerate(rows) if truth not in (None, answer))
    return _first(wrong, most, [decisions], truths)


def flipped_rows(
    old: Model, new: Model, frame: pd.DataFrame, target: str | None, most: int
) -> dict[tuple[Result, Result], list[SampleRow]]:
    """The first rows that go from each old answer to each new one."""
    before, after = Decisions.of(old, frame), Decisions.of(new, frame)
    pairs = enumerate(zip(_answers(before), _answers(after), strict=True))
    flipped = ((index, pair) for index, pair in pairs if pair[0] != pair[1])
    return _first(flipped, most, [before, after], _truths(new, frame, target))


def _answers(decisions: Decisions) -> Sequence[Result]:
    if decisions.model.picks_a_class:
        return decisions.answers()
    return decisions.values()[decisions.model.chain.main.name]


def _truths(model: Model, frame: pd.DataFrame, target: str | None) -> list[Value | None]:
    if target is None or not model.picks_a_class:
        return [None] * len(frame)
    column, _ = true_classes(model, frame, target)
    labels = (*column.values, None)
    return [labels[code] for code in column.codes.tolist()]


def _first(
    rows: Iterable[tuple[int, Group]],
    most: int,
    sides: Sequence[Decisions],
    truths: Sequence[Value | None],
) -> dict[Group, list[SampleRow]]:
    """The first `most` rows of each group, with the cells that any of the `sides` reads."""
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
    index, samples = sides[0].index, {}
    for position, row in enumerate(picked.tolist()):
        values = {name: column[position] for name, column in cells.items()}
        samples[row] = SampleRow(name_row(index, index[row]), values, truths[row])
    return {group: [samples[row] for row in own] for group, own in groups.items()}
