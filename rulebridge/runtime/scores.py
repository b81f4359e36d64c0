"""What rules do on a table, and how well they answer where its true outcomes are known."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, count, listing, log, quote, suggest
from rulebridge.model import ALL, Counts, Model, Value
from rulebridge.runtime.decisions import Decisions
from rulebridge.runtime.ranking import OperatingPoint, Ranking, ratio
from rulebridge.runtime.residuals import Residuals
from rulebridge.runtime.shift import stored_rows
from rulebridge.runtime.stability import NO_ANSWER, Stability
from rulebridge.runtime.totals import Piece, Survey, Totals
from rulebridge.runtime.truth import (
    UNLABELLED,
    label_named,
    true_classes,
    unknown_labels,
)

__all__ = ["Evaluation", "evaluate", "true_classes"]

#: What the answers are held against: their own classes, other outcomes, numbers, or nothing.
Truth = Literal["classes", "outcomes", "numbers"] | None


class Evaluation(Stability):
    """What rules do on a table. Scores are on the labelled rows, and shares on all rows.

    A row with no answer counts as wrong. A figure that does not apply is NaN or None.

    Attributes
    ----------
    rows, correct, unanswered, accuracy
        `rows` are those with a true outcome or, if none has one, all.
    classes
        `precision`, `recall` and `rows` for each class. A share of no rows is NaN.
    confusion
        Rows by true class (down) and by answer (across).
    rules
        For each rule by name: its `class`, the `rows` that it decided, how many of them were
        `correct`, its `precision`, and the `rate` of the positive class. For a number target,
        it has the `rows`, and their `mae` and `bias`.
    counts
        For each rule by name, the rows that it decided by true class.
    positive, auc, log_loss, lift, operating_point, ranking
        How the rules find the positive class. `lift` is that of the rows answered with it.
    answers
        For each answer, its `rows` and, of the positive class, its `rate`, `lift` and `recall`.
    r2, rmse, mae
        The error of a number.
    shares, stored_shares, rates, missing, unknown, shift, shifts, shifted, groups
        How the rows fall to the rules, in all and for each value of the column `by`.
    """

    def __init__(self, totals: Totals, whole: Evaluation | None = None) -> None:
        """A group takes its labels and its positive class from the `whole` table."""
        super().__init__(totals, whole)
        self._whole = whole

    @classmethod
    def of(cls, totals: Totals) -> Evaluation:
        """With a note on what was left out, and an error for options that cannot be met."""
        found, target = cls(totals), totals.survey.target
        if not totals.rows:
            raise RulebridgeError("the table has no rows", "give one that has some")
        if target is not None and found.truth is None:
            log.warning(f"no row has a label in column {quote(target)}, so there are no scores")
        elif rest := round(totals.rows) - found.rows:
            log.warning(f"left out {count(rest, 'row')} with no label")
        unknown = found.labels[len(found.model.target.classes) :]
        if unknown and found.truth == "classes":
            log.warning(f"the rules know no class {listing(map(quote, unknown), 5)}")
        wanted = totals.survey.positive
        if wanted is not None and found.truth is not None and found.positive is None:
            raise RulebridgeError(
                f"there is no class {quote(wanted)} among the true outcomes",
                suggest(wanted, found._possible_positives, "classes"),
            )
        if totals.survey.max_shift is not None and found.shift is None:
            raise RulebridgeError(f"there is no shift to limit: {found.why_no_shift}")
        return found

    @cached_property
    def groups(self) -> dict[Value | None, Evaluation]:  # type: ignore[override]
        return {value: Evaluation(own, self) for value, own in self._totals.sorted_groups()}

    @cached_property
    def truth(self) -> Truth:
        if not self._totals.labels:
            return "numbers" if self._totals.measured else None
        if self._whole is not None:
            return self._whole.truth
        return "classes" if self.has_classes else "outcomes"

    @cached_property
    def labels(self) -> tuple[Value, ...]:
        """The rules' classes, and then any other true labels."""
        if self._whole is not None:
            return self._whole.labels
        unknown = unknown_labels(self.model, str(self.target), self._totals.labels)
        return (*self.model.target.classes, *unknown)

    @cached_property
    def _tally(self) -> NDArray[np.int64]:
        """Labelled rows by outcome (down; last, no answer) and by label (across)."""
        column = {label: index for index, label in enumerate(self.labels)}
        counts = np.zeros((len(self.model.outcomes) + 1, len(column)), np.int64)
        for (position, label), rows in self._totals.tally.items():
            if label is not None:
                counts[position, column[label]] = round(rows)
        return counts

    @cached_property
    def _answer_codes(self) -> list[int]:
        """Each outcome's class among `labels`."""
        outcomes = self.model.outcomes if self.model.picks_a_class else ()
        return [self.labels.index(outcome.label) for outcome in outcomes]

    @cached_property
    def _by_answer(self) -> NDArray[np.int64]:
        """Labelled rows by answer (down) and by label (across)."""
        by_answer = np.zeros((len(self.labels), len(self.labels)), np.int64)
        np.add.at(by_answer, self._answer_codes, self._tally[: len(self._answer_codes)])
        return by_answer

    @property
    def rows(self) -> int:
        totals = self._totals
        return round(self._tally.sum() or totals.measured or totals.rows)

    @property
    def correct(self) -> int:
        return int(self._by_answer.trace())

    @property
    def unanswered(self) -> int:
        if self.truth == "numbers":
            return self.rows - round(self.residuals.rows)
        if self.truth is not None:
            return int(self._tally[-1].sum())
        if self.model.picks_a_class:
            return round(float(self.decided[-1]))
        return 0 if self.model.policy is ALL else self.rows - round(self._totals.answers.rows)

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows if self.truth == "classes" else np.nan

    @cached_property
    def classes(self) -> pd.DataFrame:
        right, rows = self._by_answer.diagonal(), self._tally.sum(0)
        with np.errstate(invalid="ignore"):
            scores = {"precision": right / self._by_answer.sum(1), "recall": right / rows}
        if self.truth != "classes":
            scores = dict.fromkeys(scores, np.full(len(rows), np.nan))
        return pd.DataFrame({**scores, "rows": rows}, pd.Index(list(self.labels)))

    @property
    def precision(self) -> pd.Series:
        return self.classes["precision"]

    @property
    def recall(self) -> pd.Series:
        return self.classes["recall"]

    @cached_property
    def confusion(self) -> pd.DataFrame:
        index = pd.Index(list(self.labels))
        confusion = pd.DataFrame(self._by_answer.T, index, index)
        if self._tally[-1].any():
            confusion.insert(len(index), NO_ANSWER, self._tally[-1], allow_duplicates=True)
        return confusion

    @cached_property
    def counts(self) -> pd.DataFrame:
        index, labels = pd.Index(self.model.names), pd.Index(list(self.labels))
        return pd.DataFrame(self._tally[:-1], index, labels)

    @cached_property
    def rules(self) -> pd.DataFrame:
        decided = self._tally[:-1]
        columns: dict[str, Any] = {}
        if not self.model.target.is_number:
            columns["class"] = [outcome.label for outcome in self.model.outcomes]
        with np.errstate(invalid="ignore"):
            if self.truth is None:
                columns["rows"] = self.decided[: len(decided)].round().astype(int)
            elif self.truth == "numbers":
                rows, total, absolute = self._totals.errors_by_rule.T
                columns["rows"] = rows.round().astype(int)
                columns |= {"mae": absolute / rows, "bias": total / rows}
            else:
                columns["rows"] = rows = decided.sum(1)
            if self.truth == "classes":
                right = decided[np.arange(len(decided)), self._answer_codes]
                columns |= {"correct": right, "precision": right / rows}
            if self.positive is not None:
                columns["rate"] = self._positives[:-1] / rows
        return pd.DataFrame(columns, pd.Index(self.model.names))

    @property
    def _possible_positives(self) -> list[Value]:
        present = self._totals.labels
        return [label for label in self.labels if self.truth == "classes" or label in present]

    @cached_property
    def positive(self) -> Value | None:
        """The class that was asked for, else the rules' own, else the rarer of two."""
        if self.truth in (None, "numbers"):
            return None
        if self._whole is not None:
            return self._whole.positive
        labels, classes = self._possible_positives, self.model.target.classes
        if self._totals.survey.positive is not None:
            return label_named(self._totals.survey.positive, labels)
        if self.model.positive in labels:
            return self.model.positive
        if self.truth == "classes" and len(classes) == 2:
            labels = list(classes)
        if len(labels) != 2:
            return None
        rows = dict(zip(self.labels, self._tally.sum(0), strict=True))
        return min(labels, key=lambda label: (rows[label], label == self.model.default_label))

    @property
    def _positives(self) -> NDArray[np.int64]:
        """The positive rows of each line of the tally."""
        return self._tally[:, self.labels.index(self.positive)]

    @cached_property
    def rates(self) -> pd.Series:
        """Beside `shares`, the positive class's share of each rule's labelled rows."""
        if self.positive is None:
            return pd.Series(np.nan, self._rule_index, name="rate")
        fired, parts = self._totals.fired_by_label, []
        with np.errstate(invalid="ignore"):
            for step, rows in self.watched[:-1]:
                none = np.zeros(len(rows))
                labelled = sum((fired.get((step.name, own), none) for own in self.labels), none)
                parts.append(fired.get((step.name, self.positive), none) / labelled)
            parts.append(self._positives / self._tally.sum(1))
        rates = np.concatenate(parts)[: len(self._rule_index)]
        return pd.Series(rates, self._rule_index, name="rate")

    def _flagging(self, answer: Value | None) -> OperatingPoint:
        is_flagged = np.array([*(own.label for own in self.model.outcomes), None], object) == answer
        return OperatingPoint.of_levels(is_flagged, self._tally.sum(1), self._positives)

    @cached_property
    def operating_point(self) -> OperatingPoint | None:
        """The rows that the rules answer with the positive class."""
        if self.positive is None or self.truth != "classes":
            return None
        return self._flagging(self.positive)

    @cached_property
    def answers(self) -> pd.DataFrame:
        given: list[Value | None] = [self.labels[code] for code in sorted(set(self._answer_codes))]
        given += [None] if self._tally[-1].any() else []
        points = {} if self.positive is None else {own: self._flagging(own) for own in given}
        return pd.DataFrame(
            [(round(p.flagged), p.share, p.precision, p.lift, p.recall) for p in points.values()],
            pd.Index([NO_ANSWER if answer is None else answer for answer in points]),
            ["rows", "share", "rate", "lift", "recall"],
        )

    @cached_property
    def ranked_by(self) -> Literal["formula", "votes", "counts", "answers"] | None:
        """Where the probabilities come from. Rules that have none rank by their answers alone."""
        model = self.model
        if self.positive in self._totals.rankings:
            return "votes" if model.probability is None else "formula"
        is_counted = any(self.positive in dict(own.counts) for own in model.outcomes)
        if is_counted and model.has_probabilities and not model.policy.is_graded:
            return "counts"
        return "answers" if self.operating_point and self.positive in model.target.classes else None

    @cached_property
    def ranking(self) -> Ranking | None:
        if self.ranked_by is None or self.positive is None:
            return None
        if self.ranked_by == "counts":
            place, outcomes = self.labels.index(self.positive), self.model.outcomes
            return self._by_rule([self.model.probabilities(own)[place] for own in outcomes])
        if self.ranked_by == "answers":
            return self._by_rule([own.label == self.positive for own in self.model.outcomes])
        return self._totals.rankings[self.positive]

    def _by_rule(self, scores: Any) -> Ranking:
        """The rows in the order of a score for each outcome."""
        return Ranking.of_levels(np.append(scores, np.nan), self._tally.sum(1), self._positives)

    @property
    def lacks_counts(self) -> bool:
        """Whether the rows would rank by the rules' counts, if those were valid and complete."""
        by_rule = self.ranked_by in ("counts", "answers")
        return by_rule and (self.ranked_by == "answers" or stored_rows(self.model) is None)

    @property
    def recounted_ranking(self) -> Ranking | None:
        """That after counting the rules on these very rows, which flatters it a little."""
        if self.ranked_by not in ("counts", "answers"):
            return self.ranking
        return self._by_rule(self.rules["rate"])

    @property
    def auc(self) -> float:
        return np.nan if self.ranking is None else self.ranking.auc

    @property
    def log_loss(self) -> float:
        if self.ranking is None or self.ranked_by == "answers":
            return np.nan
        return self.ranking.log_loss

    @property
    def lift(self) -> float:
        return np.nan if self.operating_point is None else self.operating_point.lift

    @property
    def base_rate(self) -> float:
        """The positive class's share of the labelled rows."""
        return np.nan if self.positive is None else ratio(self._positives.sum(), self.rows)

    @property
    def residuals(self) -> Residuals:
        return self._totals.residuals

    @property
    def r2(self) -> float:
        return self.residuals.r2

    @property
    def rmse(self) -> float:
        return self.residuals.rmse

    @property
    def mae(self) -> float:
        return self.residuals.mae

    @property
    def has_classes(self) -> bool:
        """Whether any true label is a class of the rules. Otherwise there is nothing to count."""
        return not self._totals.labels.isdisjoint(self.model.target.classes)

    def renewed_counts(self, model: Model) -> list[tuple[int, Counts]]:
        """The position and the counts here of each outcome whose own counts are different."""
        if not self.has_classes:
            raise RulebridgeError(
                f"no row has a label in column {quote(self.target or model.name)} "
                "that is a class of the rules",
                UNLABELLED,
            )
        found = (
            tuple(pair for pair in zip(model.target.classes, own, strict=False) if pair[1])
            for own in self._tally[:-1].tolist()
        )
        return [
            (position, new)
            for position, (old, new) in enumerate(zip(model.outcomes, found, strict=True))
            if {label: rows for label, rows in old.counts if rows} != dict(new)
        ]

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain lists and dicts, with None for NaN."""
        from rulebridge.runtime.score_views import as_dict

        return as_dict(self)

    def __repr__(self) -> str:
        from rulebridge.runtime.score_views import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from rulebridge.runtime.score_views import as_html

        return as_html(self)


def surveyed(survey: Survey, frame: pd.DataFrame) -> Evaluation:
    totals = Totals(survey)
    totals.add(Piece.of(survey, Decisions.of(survey.model, frame), frame))
    return Evaluation.of(totals)


def evaluate(
    model: Model, frame: pd.DataFrame, target: str | None, positive: object = None
) -> Evaluation:
    return surveyed(Survey(model, target, positive), frame)
