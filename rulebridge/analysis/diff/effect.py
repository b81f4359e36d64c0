"""What a change of the rules does to the rows of a table, and what became of those rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import count, listing, quote
from rulebridge._support.wording import figure, percent
from rulebridge.analysis.wording import answer_text
from rulebridge.language.spelling import spell
from rulebridge.model import ALL, Model, Result, Value
from rulebridge.runtime import Decisions, Evaluation, evaluate
from rulebridge.runtime.comparison import Comparison
from rulebridge.runtime.residuals import Residuals
from rulebridge.runtime.score_views import without_nan
from rulebridge.runtime.truth import column_of_classes, read_outcomes, true_classes

#: A row's old and its new answer.
Flip = tuple[Result, Result]

_MOST_FLIPS = 30


@dataclass(frozen=True)
class Effect:
    rows: int
    #: Rows by their old and their new answer, where those differ; the commonest first.
    flips: Mapping[Flip, int]
    #: Old and new, if the table has the classes.
    accuracy: tuple[float, float] | None = None
    #: For each other result that changes in some rows, how many those are.
    others: Mapping[str, int] = field(default_factory=dict)
    #: For each of `flips`, its rows by their true outcome; the commonest first.
    outcomes: Mapping[Flip, Mapping[Value, int]] = field(default_factory=dict)
    #: The outcome that the rules look for, and its share of all labelled rows.
    positive: Value | None = None
    base_rate: float | None = None
    #: The old and the new mean absolute error of a number, on the rows that change.
    error_of_changed: tuple[float, float] | None = None
    comparison: Comparison | None = field(default=None, compare=False, repr=False)

    @property
    def flipped(self) -> int:
        return sum(self.flips.values())

    @property
    def figures(self) -> dict[str, tuple[float, float]]:
        """The old and the new AUC, recall and so on, or the errors of a number."""
        return {} if self.comparison is None else self.comparison.figures

    def to_dict(self) -> dict[str, Any]:
        flips = [{"old": old, "new": new, "rows": n} for (old, new), n in self.flips.items()]
        outcomes = [
            {"old": old, "new": new, "outcome": label, "rows": rows}
            for (old, new), own in self.outcomes.items()
            for label, rows in own.items()
        ]
        return {
            "rows": self.rows,
            "flipped": self.flipped,
            "flips": flips,
            "accuracy": self.accuracy,
            "others": dict(self.others),
            "outcomes": outcomes,
            "positive": self.positive,
            "base_rate": self.base_rate,
            "error_of_changed": without_nan(self.error_of_changed),
            "figures": without_nan(self.figures),
        }

    def __str__(self) -> str:
        lines = [f"{self.flipped:,} of {count(self.rows, 'row')} in the data change their answer"]
        for (old, new), rows in islice(self.flips.items(), _MOST_FLIPS):
            flip = f"{answer_text(old)} \u2192 {answer_text(new)}"
            lines.append(f"  {flip}: {rows:,}{self._fate((old, new))}")
        if (more := len(self.flips) - _MOST_FLIPS) > 0:
            lines.append(f"  and {count(more, 'more pair')} of answers")
        lines += [f"{spell(name)} changes in {count(n, 'row')}" for name, n in self.others.items()]
        return "\n".join([*lines, *self._scores()])

    def _fate(self, flip: Flip) -> str:
        outcomes = self.outcomes.get(flip)
        if not outcomes:
            return ""
        if self.positive is None:
            each = (f"{spell(label)} {rows:,}" for label, rows in outcomes.items())
            return f"; in truth {listing(each, 5)}"
        found, labelled = outcomes.get(self.positive, 0), sum(outcomes.values())
        rate = percent(found, labelled)
        return f"; in truth {spell(self.positive)} in {found:,} of {labelled:,} ({rate})"

    def _scores(self) -> Iterator[str]:
        if self.base_rate is not None and self.flips:
            yield f"{percent(self.base_rate)} of all labelled rows are {quote(self.positive)}"
        if self.error_of_changed is not None:
            old, new = map(figure, self.error_of_changed)
            yield f"MAE of the rows that change {old} \u2192 {new}"
        if self.accuracy is not None:
            before, after = self.accuracy
            yield f"accuracy {before:.1%} \u2192 {after:.1%} ({100 * (after - before):+.1f} points)"
        if self.comparison is not None:
            yield from self.comparison.lines()


def effect_on_classifiers(old: Model, new: Model, frame: pd.DataFrame) -> Effect:
    pairs = zip(*(Decisions.of(model, frame).answers() for model in (old, new)), strict=True)
    flips = Counter[Flip](pair for pair in pairs if pair[0] != pair[1])
    return Effect(len(frame), dict(flips.most_common()))


def column_of_outcomes(models: list[Model], frame: pd.DataFrame, target: str | None) -> str | None:
    """`target`, or else the rules' own if the table has it. All must give classes, or numbers."""
    gives_numbers = all(own.target.is_number and own.policy is not ALL for own in models)
    if gives_numbers or all(model.picks_a_class for model in models):
        return target or column_of_classes(models, frame)
    for model in models if target is not None else ():
        model.require_one_class("true classes to compare with")
    return None


def with_outcomes(
    effect: Effect, old: Model, new: Model, frame: pd.DataFrame, target: str, positive: object
) -> Effect:
    """With all that the true outcomes in the column `target` tell."""
    before, after = (evaluate(model, frame, target, positive) for model in (old, new))
    if after.truth is None:
        return effect
    if (
        before.positive != after.positive
        and after.positive in before.classes.query("rows > 0").index
    ):
        before = evaluate(old, frame, target, after.positive)
    effect = replace(effect, comparison=Comparison.of(before, after))
    if after.truth == "numbers":
        return replace(effect, error_of_changed=_error_of_changed(old, new, frame, target))
    return replace(
        effect,
        accuracy=_accuracy(before, after),
        outcomes=_outcomes(old, new, frame, target),
        positive=after.positive,
        base_rate=None if after.positive is None else after.base_rate,
    )


def _accuracy(before: Evaluation, after: Evaluation) -> tuple[float, float] | None:
    if "classes" not in (before.truth, after.truth):
        return None
    return before.correct / before.rows, after.correct / after.rows


def _outcomes(
    old: Model, new: Model, frame: pd.DataFrame, target: str
) -> dict[Flip, dict[Value, int]]:
    truth, _ = true_classes(new, frame, target)
    answers = (Decisions.of(model, frame).answers() for model in (old, new))
    rows = Counter(zip(*answers, truth.codes.tolist(), strict=True))
    outcomes: dict[Flip, dict[Value, int]] = defaultdict(dict)
    for (first, second, code), size in rows.most_common():
        if first != second and code >= 0:
            outcomes[first, second][truth.values[code]] = size
    return dict(outcomes)


def _error_of_changed(
    old: Model, new: Model, frame: pd.DataFrame, target: str
) -> tuple[float, float] | None:
    """On the rows that have a true value and both answers."""
    truth = np.asarray(read_outcomes(new, frame, target))
    before, after = (Decisions.of(model, frame).labels().to_numpy(float) for model in (old, new))
    changed = (before != after) & np.isfinite(before) & np.isfinite(after) & np.isfinite(truth)
    if not changed.any():
        return None
    first, second = (Residuals.of(own[changed], truth[changed]) for own in (before, after))
    return first.mae, second.mae
