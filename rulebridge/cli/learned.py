"""What `learn` says of the rules that it has learned."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError, log, muted, quote
from rulebridge._support.wording import figure
from rulebridge.cli.training import HeldOut
from rulebridge.learning.learners import Learner
from rulebridge.learning.learners.points import PointsLearner
from rulebridge.learning.scoring import held_out_score, score_on
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Model
from rulebridge.runtime.comparison import written
from rulebridge.runtime.costs import Score
from rulebridge.runtime.score_views import without_nan

#: Below this AUC a list ranks poorly, and points are worth a word if they gain so much.
_POOR_AUC, _NOTABLE_AUC = 0.85, 0.02
#: The options of a list that points are tried with.
_SHARED = ("increasing", "decreasing", "min_rows")


@dataclass(frozen=True)
class Learned:
    learner: Learner
    options: Mapping[str, Any]
    data: Dataset
    #: As the learner gave it, and as it is written.
    fitted: Model
    model: Model
    plan: HeldOut | None

    @cached_property
    def _positive(self) -> int | None:
        return self.data.positive_class(self.options.get("positive", self.model.positive))

    @cached_property
    def _held_out(self) -> Score | None:
        if self.plan is None:
            return None
        try:
            return self._cross_validated(self.learner, self.plan)
        except RulebridgeError as error:  # an aim can be out of reach on fewer rows
            cause = str(error).splitlines()[0]
            log.warning(f"there is no held-out score, since on a part of the rows {cause}")
            return None

    def _cross_validated(self, learner: Learner, plan: HeldOut) -> Score:
        return held_out_score(learner, self.data, self._positive, plan.shares(self.data))

    @cached_property
    def _points_auc(self) -> float | None:
        """What points reach, where a list is empty or ranks poorly and they do better."""
        if self.plan is None or self._held_out is None or self.model.probability is not None:
            return None
        auc = self._held_out.measures.figures.get("auc", 1)
        if not auc < _POOR_AUC:
            return None
        shared = {name: own for name, own in self.options.items() if name in _SHARED}
        points = PointsLearner(positive=self._held_out.measures.positive, **shared)
        with muted():
            reached = self._cross_validated(points, self.plan).measures.figures["auc"]
        return reached if not self.model.rules or reached >= auc + _NOTABLE_AUC else None

    @cached_property
    def _training_figures(self) -> dict[str, float]:
        return score_on(self.fitted, self.data, self._positive).measures.figures

    @cached_property
    def report(self) -> dict[str, Any]:
        held_out = self._held_out
        report: dict[str, Any] = {}
        if self.model.picks_a_class:
            outcomes, totals = self.model.outcomes, dict[Any, float]()
            for label, rows in (pair for outcome in outcomes for pair in outcome.counts):
                totals[label] = totals.get(label, 0) + rows
            right = sum(dict(outcome.counts).get(outcome.label, 0) for outcome in outcomes)
            report = {
                "held_out_accuracy": held_out and held_out.accuracy,
                "held_out_cost": held_out and held_out.cost,
                "training_accuracy": right / sum(totals.values()),
                "commonest_class_share": max(totals.values()) / sum(totals.values()),
                "points_auc": self._points_auc,
            }
        figures = {} if held_out is None else held_out.measures.figures
        report["held_out_figures"] = without_nan(figures)
        report["training_figures"] = without_nan(self._training_figures)
        return report

    def lines(self) -> Iterator[str]:
        return self._of_classes() if self.model.picks_a_class else self._of_amounts()

    def _of_amounts(self) -> Iterator[str]:
        if self._held_out is not None:
            yield f"{_errors(self._held_out.measures.figures)} on held-out rows ({self.plan})"
        yield f"{_errors(self._training_figures)} on the training rows"

    def _of_classes(self) -> Iterator[str]:
        held_out, report = self._held_out, self.report
        if held_out is not None:
            yield f"{held_out.accuracy:6.1%} accuracy on held-out rows ({self.plan})"
        yield f"{report['training_accuracy']:6.1%} on the training rows"
        yield f"{report['commonest_class_share']:6.1%} by always answering the commonest class"
        if held_out is None:
            return
        if self.data.stated_costs is not None:
            yield (
                f"by the class weights, errors cost {held_out.cost:.3g} per held-out row, "
                f"against {held_out.baseline_cost:.3g} for always answering one class"
            )
        if held_out.measures.positive is not None:
            yield from _ranking(held_out)
        if self._points_auc is not None:
            yield f"`--learner points` would reach an AUC of {self._points_auc:.3f}"


def _errors(found: Mapping[str, float]) -> str:
    r2 = written("r2", found["r2"])
    return f"R\u00b2 {r2}, RMSE {figure(found['rmse'])}, MAE {figure(found['mae'])}"


def _ranking(held_out: Score) -> Iterator[str]:
    figures, positive = held_out.measures.figures, quote(held_out.measures.positive)
    text = {name: written(name, value) for name, value in figures.items()}
    log_loss = f", log loss {text['log_loss']}" if "log_loss" in text else ""
    lift = f"lift {text['top_decile_lift']} in the top 10%"
    yield f"held-out rows rank by {positive} with AUC {text['auc']}{log_loss}, {lift}"
    if figures["flag_share"]:
        found = f"precision {text['precision']}, recall {text['recall']}, lift {text['lift']}"
        yield f"{text['flag_share']} of them are flagged: {found}"
    else:
        yield "none of them is flagged; `--positive` with `--flag-share` flags the likeliest"
