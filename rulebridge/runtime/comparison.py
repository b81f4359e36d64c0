"""The figures of old and new rules on the same rows, side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rulebridge._support.diagnostics import quote
from rulebridge._support.wording import figure, percent
from rulebridge.model import Model, Value
from rulebridge.runtime.ranking import OperatingPoint, Ranking
from rulebridge.runtime.residuals import Residuals
from rulebridge.runtime.scores import Evaluation
from rulebridge.tables.columns import Floats

#: What each figure is called, and how it is written. `{}` stands for the positive class.
FIGURES: Mapping[str, tuple[str, Callable[[float], str]]] = {
    "auc": ("AUC", "{:.3f}".format),
    "log_loss": ("log loss", "{:.3f}".format),
    "top_decile_lift": ("lift in the top 10%", "{:.2f}".format),
    "flag_share": ("flagged as {}", percent),
    "precision": ("precision of {}", percent),
    "recall": ("recall of {}", percent),
    "lift": ("lift of the flag", "{:.2f}".format),
    "r2": ("R\u00b2", "{:.3f}".format),
    "rmse": ("RMSE", figure),
    "mae": ("MAE", figure),
}


@dataclass(frozen=True)
class Measures:
    """How rules find a positive class, or how far their numbers are off. It pools with `+`."""

    positive: Value | None = None
    ranking: Ranking | None = None
    point: OperatingPoint | None = None
    residuals: Residuals | None = None
    #: False where the ranking is not by probabilities that the rules give.
    has_log_loss: bool = True

    @classmethod
    def of(cls, scores: Evaluation, *, recounted: bool = False) -> Self:
        """With `recounted`, the rules of a list rank by their rates on these very rows."""
        if scores.truth == "numbers":
            return cls(residuals=scores.residuals)
        ranking = scores.recounted_ranking if recounted else scores.ranking
        has_log_loss = not recounted and scores.ranked_by != "answers"
        return cls(scores.positive, ranking, scores.operating_point, None, has_log_loss)

    @classmethod
    def held_out(cls, model: Model, positive: Value, counted: Floats, held: Floats) -> Self:
        """On the tally `held`, of a list that takes its probabilities from the tally `counted`."""
        place, classes = model.target.classes.index(positive), len(model.target.classes)
        shares = (counted[:, place] + 1 / classes) / (counted.sum(1) + 1)
        shares[len(model.outcomes) :] = np.nan
        is_flagged = np.zeros(len(held), bool)
        is_flagged[: len(model.outcomes)] = [own.label == positive for own in model.outcomes]
        rows, positives = held.sum(1), held[:, place]
        ranking = Ranking.of_levels(shares, rows, positives)
        return cls(positive, ranking, OperatingPoint.of_levels(is_flagged, rows, positives))

    def __add__(self, other: "Measures") -> "Measures":
        def pooled(first: Any, second: Any) -> Any:
            return None if first is None or second is None else first + second

        return Measures(
            self.positive,
            pooled(self.ranking, other.ranking),
            pooled(self.point, other.point),
            pooled(self.residuals, other.residuals),
            self.has_log_loss and other.has_log_loss,
        )

    @property
    def figures(self) -> dict[str, float]:
        """Those of `FIGURES` that apply. One that the rows do not define is NaN."""
        found = {}
        if self.ranking is not None:
            found["auc"] = self.ranking.auc
            if self.has_log_loss:
                found["log_loss"] = self.ranking.log_loss
            found["top_decile_lift"] = self.ranking.top().lift
        if (point := self.point) is not None:
            found["flag_share"] = point.share
            found |= {"precision": point.precision, "recall": point.recall, "lift": point.lift}
        if (errors := self.residuals) is not None:
            found |= {"r2": errors.r2, "rmse": errors.rmse, "mae": errors.mae}
        return found


@dataclass(frozen=True)
class Comparison:
    before: Measures
    after: Measures
    #: Whether both sides were ranked by counts taken on the rows that they are judged on.
    is_recounted: bool = False

    @classmethod
    def of(cls, before: Evaluation, after: Evaluation) -> Self:
        """An edit makes a list's counts stale, which must not pass for a loss in ranking."""
        recounted = before.lacks_counts or after.lacks_counts
        old, new = (Measures.of(side, recounted=recounted) for side in (before, after))
        return cls(old, new, recounted)

    @property
    def figures(self) -> dict[str, tuple[float, float]]:
        """The old and the new value of each figure that both sides have."""
        if self.before.positive != self.after.positive:
            return {}
        old, new = self.before.figures, self.after.figures
        pairs = {name: (old[name], new[name]) for name in new if name in old}
        return {name: pair for name, pair in pairs.items() if not np.isnan(pair).all()}

    def lines(self) -> list[str]:
        lines = []
        for name, pair in self.figures.items():
            title = FIGURES[name][0].format(quote(self.after.positive))
            old, new = (written(name, value) for value in pair)
            remark = ", with the rules counted on these rows" if name == "auc" else ""
            lines.append(f"{title} {old} \u2192 {new}{remark if self.is_recounted else ''}")
        return lines


def written(name: str, value: float) -> str:
    return "-" if np.isnan(value) else FIGURES[name][1](value)
