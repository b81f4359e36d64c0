"""How well rules answer on a table with known labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, count, listing, log, quote
from rulebridge.model import Attribute, Counts, Kind, Model, Value
from rulebridge.runtime.block import Mask
from rulebridge.runtime.decide import tally
from rulebridge.runtime.decisions import Decisions
from rulebridge.tables.columns import Categories, labelled_rows, read_categories
from rulebridge.tables.frames import names_of, series_of

NO_ANSWER = "(no answer)"

#: Rows, or their weight, by the position of the deciding rule and by their label.
Tally = defaultdict[tuple[int, Value | None], float]

_MOST_UNKNOWN_LABELS = 1000
_UNLABELLED = "use `predict` for unlabelled rows"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Scores on the labelled rows of a table. A row with no answer counts as wrong.

    Attributes
    ----------
    rows, correct, unanswered
        Counts of rows.
    classes
        `precision`, `recall` and `rows` for each class. A share of no rows is NaN.
    confusion
        Rows by true class (down) and by answer (across).
    rules
        For each rule by name: its `class`, the `rows` that it decided, how many of them were
        `correct`, and its `precision`.
    counts
        For each rule by name, the rows that it decided by true class.
    """

    rows: int
    correct: int
    unanswered: int
    classes: pd.DataFrame
    confusion: pd.DataFrame
    rules: pd.DataFrame
    counts: pd.DataFrame

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows

    @property
    def precision(self) -> pd.Series:
        return self.classes["precision"]

    @property
    def recall(self) -> pd.Series:
        return self.classes["recall"]

    def renewed_counts(self, model: Model) -> list[tuple[int, Counts]]:
        """The position and the counts here of each outcome whose own counts are different."""
        found = (
            tuple(pair for pair in zip(model.target.classes, own, strict=False) if pair[1])
            for own in self.counts.to_numpy().tolist()
        )
        return [
            (position, new)
            for position, (old, new) in enumerate(zip(model.outcomes, found, strict=True))
            if {label: rows for label, rows in old.counts if rows} != dict(new)
        ]

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain lists and dicts, with None for NaN."""
        rules = _records(self.rules, "rule")
        for rule, counts in zip(rules, self.counts.to_numpy().tolist(), strict=True):
            rule["counts"] = counts
        return {
            "rows": self.rows,
            "correct": self.correct,
            "unanswered": self.unanswered,
            "accuracy": self.accuracy,
            "classes": _records(self.classes, "class"),
            "confusion": self.confusion.to_numpy()[:, : len(self.classes)].tolist(),
            "rules": rules,
        }

    def __repr__(self) -> str:
        unanswered = f", {self.unanswered:,} with no answer" if self.unanswered else ""
        rows = f"{self.correct:,} of {count(self.rows, 'row')}{unanswered}"
        parts = [
            f"accuracy {self.accuracy:.1%} ({rows})",
            _text(self.classes, "class", "precision", "recall"),
            _text(self.confusion, "true \\ predicted"),
            _text(self.rules, "rule", "precision"),
        ]
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        from rulebridge._support.notebook import scores_html

        return scores_html(self)


def read_truth(model: Model, frame: pd.DataFrame, target: str) -> Categories:
    """The column `target`, read as the model's classes."""
    series, known = series_of(frame, [target])[target], model.target
    return read_categories(series, Attribute(target, Kind.NOMINAL, known.classes), known.domain)


def true_classes(model: Model, frame: pd.DataFrame, target: str) -> tuple[Categories, Mask]:
    """The same, and the rows that have a class."""
    truth = read_truth(model, frame, target)
    return truth, labelled_rows(truth, target, _UNLABELLED)


def column_of_classes(models: Iterable[Model], frame: pd.DataFrame) -> str | None:
    """The first target that the table has a column for, unless that is an input of another type."""
    fitting = (own for own in models if own.inputs.get(own.name) in (None, own.target.domain))
    return next((own.name for own in fitting if own.name in names_of(frame)), None)


def require_scores(model: Model) -> None:
    model.require_one_class("scores against true classes")


def evaluate(model: Model, frame: pd.DataFrame, target: str) -> Evaluation:
    require_scores(model)
    truth, labelled = true_classes(model, frame, target)
    classes = _classes(model, target, (truth.values[c] for c in np.flatnonzero(truth.totals())))
    positions = Decisions.of(model, frame).positions[labelled]
    counts = tally(model, positions, truth.recoded(classes).codes[labelled], len(classes))
    return _scores(model, classes, counts)


def evaluate_tally(model: Model, found: Tally, target: str) -> Evaluation:
    """For rows that were counted elsewhere."""
    labelled = {(at, label): rows for (at, label), rows in found.items() if label is not None}
    if not labelled:
        raise RulebridgeError(f"no row has a label in column {quote(target)}", _UNLABELLED)
    if rest := int(sum(found.values()) - sum(labelled.values())):
        log.warning(f"left out {count(rest, 'row')} with no label")
    classes = _classes(model, target, (label for _, label in labelled))
    column = {label: index for index, label in enumerate(classes)}
    counts = np.zeros((len(model.rules) + 1, len(classes)), np.int64)
    for (position, label), rows in labelled.items():
        counts[position, column[label]] = rows
    return _scores(model, classes, counts)


def unknown_labels(model: Model, target: str, labels: Iterable[Value]) -> list[Value]:
    """Those that are none of the model's classes. Too many of them are an error."""
    unknown = set(labels).difference(model.target.classes)
    if len(unknown) > _MOST_UNKNOWN_LABELS:
        raise RulebridgeError(
            f"column {quote(target)} has {len(unknown):,} labels that the rules do not know",
            "name the column of true classes with `--target`",
        )
    return sorted(unknown)


def _classes(model: Model, target: str, present: Iterable[Value]) -> tuple[Value, ...]:
    if unknown := unknown_labels(model, target, present):
        log.warning(f"the rules know no class {listing(map(quote, unknown), 5)}")
    return (*model.target.classes, *unknown)


def _scores(model: Model, classes: Sequence[Value], counts: np.ndarray) -> Evaluation:
    """`counts` come from `tally`. Without a default, its last row has no answer."""
    decided, unanswered = counts[: len(model.outcomes)], counts[len(model.outcomes) :].sum(0)
    labels = [outcome.label for outcome in model.outcomes]
    answers = [classes.index(label) for label in labels]
    by_answer = np.zeros((len(classes), len(classes)), dtype=np.int64)
    np.add.at(by_answer, answers, decided)
    right, right_by_rule = by_answer.diagonal(), decided[np.arange(len(labels)), answers]

    index, names = pd.Index(list(classes)), pd.Index(model.names)
    confusion = pd.DataFrame(by_answer.T, index, index)
    if unanswered.any():
        confusion.insert(len(classes), NO_ANSWER, unanswered, allow_duplicates=True)
    with np.errstate(invalid="ignore"):
        by_class = {
            "precision": right / by_answer.sum(1),
            "recall": right / counts.sum(0),
            "rows": counts.sum(0),
        }
        by_rule = {
            "class": labels,
            "rows": decided.sum(1),
            "correct": right_by_rule,
            "precision": right_by_rule / decided.sum(1),
        }
    return Evaluation(
        rows=int(counts.sum()),
        correct=int(right.sum()),
        unanswered=int(unanswered.sum()),
        classes=pd.DataFrame(by_class, index),
        confusion=confusion,
        rules=pd.DataFrame(by_rule, names),
        counts=pd.DataFrame(decided, names, index),
    )


def _records(frame: pd.DataFrame, key: str) -> list[dict[Any, Any]]:
    frame = frame.rename_axis(key).reset_index().astype(object)
    return frame.where(frame.notna(), None).to_dict("records")


def _text(frame: pd.DataFrame, corner: str, *shares: str) -> str:
    """A table with `corner` above its index, and the columns `shares` as percentages."""
    formatters: dict[Any, Any] = dict.fromkeys(shares, "{:.1%}".format)
    return frame.rename_axis(columns=corner).to_string(formatters=formatters, na_rep="-")
