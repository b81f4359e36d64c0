"""How well rules rank, or how close their numbers come, as a page shows it: figures and curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulebridge._support.wording import figure, percent
from rulebridge.model import Model
from rulebridge.pages.report.wording import shown
from rulebridge.runtime import Decisions, Evaluation
from rulebridge.runtime.comparison import FIGURES, Comparison, Measures, written
from rulebridge.runtime.ranking import Ranking, ratio
from rulebridge.runtime.truth import read_outcomes
from rulebridge.tables.columns import Floats

#: The side of a chart's square, in the units that its template draws in.
_SIDE = 200
_BANDS = 10
#: The mean of fewer rows could give their cells away.
_LEAST_BAND_ROWS = 20

#: The horizontal and the vertical values.
Curve = tuple[Floats, Floats]


@dataclass(frozen=True)
class Chart:
    """A square plot with the same scale on both axes, so that its diagonal has a meaning."""

    title: str
    explanation: str
    across: str
    up: str
    curve: Curve
    #: That of the old rules.
    before: Curve | None = None
    #: Points to mark.
    dots: Curve | None = None
    #: The ends of the scale, if it is not that of a share.
    ends: tuple[float, float] | None = None
    #: The highest share.
    top: float = 1

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The place along an axis, and the text."""
        low, high = self.ends or (0, self.top)
        text = figure if self.ends else lambda share: f"{100 * share:g}%"
        return [(_SIDE * part, text(low + (high - low) * part)) for part in (0, 0.5, 1)]

    def points(self, curve: Curve) -> list[tuple[float, float]]:
        """In the units of the picture, without those that cannot be told from the one before."""
        low, high = self.ends or (0, self.top)
        across, up = (np.round(2 * _SIDE * (own - low) / (high - low)) / 2 for own in curve)
        return list(dict.fromkeys(zip(across.tolist(), (_SIDE - up).tolist(), strict=True)))


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    value: str
    #: That of the old rules.
    before: str | None


@dataclass(frozen=True)
class Performance:
    figures: Sequence[Figure]
    charts: Sequence[Chart]
    #: Whether a list ranks by counts that were taken on the same rows.
    is_recounted: bool

    @classmethod
    def of(
        cls,
        scores: Evaluation | None,
        model: Model,
        frame: pd.DataFrame | None,
        comparison: Comparison | None,
    ) -> "Performance | None":
        """None if the true outcomes give no such figures."""
        if scores is None or frame is None or not _is_known(scores):
            return None
        if comparison is not None and comparison.figures:
            old, new, recounted = comparison.before, comparison.after, comparison.is_recounted
        else:
            recounted = scores.lacks_counts
            old, new = Measures(), Measures.of(scores, recounted=recounted)
        figures = list(_figures(old, new))
        if scores.truth == "numbers":
            charts = list(_chart_of_numbers(model, frame, str(scores.target)))
        else:
            charts = list(_charts_of_ranking(old, new))
        return cls(figures, charts, recounted) if figures else None


def _is_known(scores: Evaluation) -> bool:
    """Whether the rules know what is looked for: a number, or one of their classes."""
    return scores.truth == "numbers" or scores.positive in scores.model.target.classes


def _figures(old: Measures, new: Measures) -> Iterator[Figure]:
    before = old.figures
    for key, value in new.figures.items():
        if not np.isnan(value):
            title = FIGURES[key][0].format(shown(new.positive))
            was = written(key, before[key]) if key in before else None
            yield Figure(key, title[0].upper() + title[1:], written(key, value), was)


def _charts_of_ranking(old: Measures, new: Measures) -> Iterator[Chart]:
    ranking, point, name = new.ranking, new.point, shown(new.positive)
    if ranking is None or point is None or np.isnan(ranking.auc):
        return
    recall = np.array([point.recall])
    false_alarms = ratio(point.flagged - point.caught, point.rows - point.positives)
    yield Chart(
        "Gains",
        f"The rules flag {percent(point.share)} of the rows, and catch {percent(point.recall)}.",
        "Share of all rows",
        f"Share of {name} caught",
        ranking.gains(),
        None if old.ranking is None else old.ranking.gains(),
        (np.array([point.share]), recall),
    )
    yield Chart(
        "ROC",
        "AUC is the area under this curve. The diagonal is chance.",
        "False positive rate",
        "True positive rate",
        ranking.roc(),
        None if old.ranking is None else old.ranking.roc(),
        (np.array([false_alarms]), recall),
    )
    bands = _band_count(point.rows)
    if bands > 1 and new.has_log_loss and not np.isnan(ranking.log_loss):
        yield _calibration(ranking, old.ranking if old.has_log_loss else None, name, bands)


def _band_count(rows: float) -> int:
    return min(_BANDS, int(rows) // _LEAST_BAND_ROWS)


def _calibration(ranking: Ranking, old: Ranking | None, name: str, bands: int) -> Chart:
    curve = ranking.calibration(bands)[:2]
    before = None if old is None or np.isnan(old.log_loss) else old.calibration(bands)[:2]
    highest = np.concatenate([*curve, *(before or ())]).max()
    return Chart(
        "Calibration",
        "Each dot is a band of rows. On the diagonal, its probability comes true.",
        "Probability given",
        f"Rate of {name}",
        curve,
        before,
        curve,
        top=max(np.ceil(highest * 10) / 10, 0.1),
    )


def _chart_of_numbers(model: Model, frame: pd.DataFrame, target: str) -> Iterator[Chart]:
    answers = Decisions.of(model, frame).labels().to_numpy(float)
    truth = np.asarray(read_outcomes(model, frame, target))
    known = np.flatnonzero(np.isfinite(answers) & np.isfinite(truth))
    if (count := _band_count(len(known))) < 2:
        return
    bands = np.array_split(known[np.argsort(answers[known], kind="stable")], count)
    given, found = (np.array([own[rows].mean() for rows in bands]) for own in (answers, truth))
    low, high = min(given.min(), found.min()), max(given.max(), found.max())
    if not 0 < high - low < np.inf:
        return
    step = 10 ** np.floor(np.log10(high - low))
    yield Chart(
        "Answers against true values",
        "Each dot is a band of rows, by their answer. On the diagonal, the means agree.",
        "Mean answer",
        "Mean true value",
        (given, found),
        dots=(given, found),
        ends=(np.floor(low / step) * step, np.ceil(high / step) * step),
    )
