"""Refining a sum: other points for its rules, further rules, and the cut-off of its aim."""

from dataclasses import dataclass, replace

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.language.document import Document
from rulebridge.learning.examples import Examples
from rulebridge.learning.learners.points import PointsLearner
from rulebridge.learning.learners.points.fitting import evidence
from rulebridge.learning.learners.points.losses import LogLoss, Loss, SquaredError
from rulebridge.learning.learners.points.writing import Scale
from rulebridge.learning.refine.aims import require_directions
from rulebridge.learning.refine.cut_offs import at_its_cut_off
from rulebridge.learning.refine.guards import note_undeclared, relabelled, unless_it_breaks
from rulebridge.learning.refine.points import Corrected, corrected
from rulebridge.learning.scoring import score_on
from rulebridge.learning.step_columns import StepColumns
from rulebridge.learning.surroundings import with_named_values
from rulebridge.learning.training.amounts import Amounts, is_amount
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.leakage import warn_of_leaks, with_copies_as_one
from rulebridge.model import SUM, Aim, Decision, Inline, Let, Model
from rulebridge.model.formulas import Call, Formula, Operation, parts_of
from rulebridge.ruleset import RuleSet, revised
from rulebridge.runtime import Decisions
from rulebridge.runtime.block import Block
from rulebridge.runtime.costs import Score
from rulebridge.runtime.steps import run_steps
from rulebridge.runtime.truth import true_classes
from rulebridge.tables.columns import Floats
from rulebridge.tables.frames import names_of, series_of


@dataclass(frozen=True)
class SumToRefine:
    name: str
    #: The rules whose answer is held against the table: the sum, or the decision that it scores.
    judged: Model


def sum_to_refine(whole: Model, decision: str | None) -> SumToRefine | None:
    """The sum that is named, or that gives the main decision's number or probability."""
    chosen = whole.decisions[whole.place_of(whole.name if decision is None else decision)]
    scoring = whole.probability.argument.as_let.uses if whole.probability else ()
    if decision is None and len(scoring) == 1:
        chosen = next((own for own in whole.decisions if own.name in scoring), chosen)
    if chosen.policy is not SUM:
        return None
    if chosen.default is not None and (chosen.rules or chosen.default.label != chosen.start_value):
        raise RulebridgeError(
            f"{quote(chosen.name)} has an `otherwise` line, which any new rule would override",
            "take that line out, so that `start` answers where no rule fires",
        )
    judged = whole if scoring == (chosen.name,) else whole.decision(chosen.name)
    return SumToRefine(chosen.name, judged)


class SumRefinement:
    """Rules with a sum, and a table that is read in their terms."""

    def __init__(
        self, rules: RuleSet, examples: Examples, simplicity: float, decision: str | None = None
    ) -> None:
        found = sum_to_refine(rules.model, decision)
        assert found is not None
        self._rules, self._name = rules, found.name
        self._old = old = found.judged.pruned
        require_directions(old)
        self._aim = old.aim or Aim()
        self._learner = PointsLearner(
            simplicity=simplicity, increasing=self._aim.increasing, decreasing=self._aim.decreasing
        )
        self._columns = StepColumns(rules.model, found.name)
        self._examples = examples = self._narrowed(examples)
        data = self._columns.encoded(examples, self._learner)
        if old.picks_a_class:
            data = self._with_classes(data)
        #: The rows as the learner sees them.
        self.data = data
        inputs = Decisions.of(old, examples.frame).columns
        seen = {name: column[data.source_rows] for name, column in inputs.items()}
        self._judged = replace(data, columns={**data.columns, **seen})
        self._positive = data.position_of(old.positive)
        self._scale = self._scale_of_sum()

    def _narrowed(self, examples: Examples) -> Examples:
        """With the right kind of target, and without the columns that new rules must not test."""
        whole, training, frame = self._rules.model, examples.training, examples.frame
        ignore = [*training.ignore, *(own.name for own in whole.steps if _is_bounded(own))]
        if self._old.counted and Document(str(self._rules)).declares_attributes:
            # `learn` declared all that it was allowed to use.
            known = {*whole.attribute, *whole.results_of_steps, *training.left_out, training.target}
            undeclared = [name for name in names_of(frame) if name not in known]
            note_undeclared(undeclared)
            ignore += undeclared
        if self._old.picks_a_class:
            return replace(examples, training=replace(training, ignore=ignore))
        if not is_amount(series_of(frame, [training.target])[training.target], Amounts.NUMBERS):
            raise RulebridgeError(
                f"column {quote(training.target)} is no amount that {quote(self._name)} could give",
                "to fit points to classes, give the main decision a line like "
                f"`probability bad = logistic(({self._name} - 500) / 28.85)`",
            )
        return replace(examples, training=replace(training, ignore=ignore, amounts=Amounts.ALL))

    def _with_classes(self, data: Dataset) -> Dataset:
        old, training = self._old, self._examples.training
        truth, _ = true_classes(old, self._examples.frame, training.target)
        data = relabelled(data, old.target.classes, truth[data.source_rows])
        if len(data.target.classes) > 2:
            raise RulebridgeError(
                f"the rules know no class {quote(data.target.classes[2])}",
                "correct those rows, or name the column of true classes with `--target`",
            )
        if training.class_weight is not None:
            raise RulebridgeError(
                "class weights do not change points, which stand for the odds",
                "move the cut-off instead, or give the rules an `aim` line",
            )
        return replace(data, stated_costs=old.costs)

    def _scale_of_sum(self) -> Scale:
        if (probability := self._old.probability) is None:
            assert self.data.amounts is not None
            return Scale.of_amounts(self.data.amounts, evidence(self.data))
        formula = probability.argument.definition
        assert isinstance(formula, Formula)
        sums = np.array([0.0, 1.0, -1000.0, 1000.0])
        log_odds = np.add(Block({self._name: sums}, len(sums), {}).value(formula), 0.0)
        slope = log_odds[1] - log_odds[0]
        has_call = any(isinstance(part, Call) for part in parts_of(formula))
        if has_call or not slope or not np.allclose(log_odds, log_odds[0] + slope * sums):
            raise RulebridgeError(
                f"the `probability` line is not a straight line in {quote(self._name)}",
                f"write it like `logistic(({self._name} - 500) / 28.85)`",
            )
        return Scale.of_log_odds(-log_odds[0] / slope, 1 / slope)

    def result(self) -> RuleSet:
        model, origins = self._refined(np.ones(len(self.data)))
        if model == self._old:
            return self._rules
        added = [name for name in model.inputs if name not in self._old.inputs]
        warn_of_leaks(self.data, [name for name in added if name in self.data.columns])
        model = self._recounted(self._declared(model))
        own = model.decision(self._name)
        new = revised(self._rules, own, origins, self._name)
        if model.picks_a_class:
            new = revised(new, model, range(len(model.outcomes)))
        return unless_it_breaks(self._rules, new)

    def scores(self, held: Floats) -> tuple[Score, Score]:
        """Before and after, on the share `held` of each row, which is kept from the refining."""
        judged = self._judged.portion(held)
        sides = self._old, self._refined(1 - held)[0]
        before, after = (score_on(side, judged, self._positive) for side in sides)
        return before, after

    def score_as_given(self) -> Score:
        return score_on(self._old, self._judged, self._positive)

    def _refined(self, shares: Floats) -> tuple[Model, list[int | None]]:
        """The rules refined on a share of each row, and where each of the sum's rules stood."""
        old, own = self._old, self._old.decision(self._name)
        shares = shares * np.isfinite(self._judged.numbers(own))
        if not shares.any():
            raise RulebridgeError(
                f"{quote(self._name)} is missing in every row", "fill in the columns that it needs"
            )
        data, judged = with_copies_as_one(self.data.portion(shares)), self._judged.portion(shares)
        name = own.flat.name
        found = run_steps(own.chain, judged.columns, len(judged), [name])
        loss = self._loss(data, found.results[name])
        settings = self._learner.settings(loss, self._aim_of_loss())
        change = corrected(own, found.fired[name], data, loss, settings, self._scale)
        new = self._with_sum(change)
        if self._aim.has_operating_point:
            new = at_its_cut_off(new, self._name, judged, may_fall=new != old)
        return new, change.origins

    def _loss(self, data: Dataset, sums: Floats) -> Loss:
        offsets = self._scale.scores(sums)
        if (probability := self._old.probability) is None:
            assert data.amounts is not None
            return SquaredError(self._scale.scores(data.amounts), evidence(data), offsets)
        outcomes = data.labels == data.position_of(probability.label)
        return LogLoss(outcomes.astype(np.float64), evidence(data), offsets)

    def _aim_of_loss(self) -> Aim:
        """The aim speaks of its positive class, and the loss of that of the `probability` line."""
        aim, probability = self._aim, self._old.probability
        if probability is None or probability.label == self._old.positive:
            return aim
        return replace(aim, increasing=aim.decreasing, decreasing=aim.increasing)

    def _with_sum(self, change: Corrected) -> Model:
        """Among all the steps and columns that its new rules may test."""
        if change.decision == self._old.decision(self._name).main:
            return self._old
        whole = self._rules.model
        known = {*whole.attribute, *whole.results_of_steps}
        others = (a for a in self.data.attributes if a.name not in known)
        attributes = with_named_values(whole.attributes, change.decision)
        attributes += (own for own in others if not isinstance(own.name, Inline))
        new = _with_step(replace(whole, attributes=tuple(attributes)), change.decision)
        return new.decision(self._old.name)

    def _declared(self, model: Model) -> Model:
        """With no more declared than before, apart from what the new rules test."""
        known = self._rules.model.attribute
        kept = [own for own in model.attributes if own.name in known]
        added = [own for own in model.attributes if own.name in model.inputs and own not in kept]
        return replace(model, attributes=(*kept, *self._examples.declared(added)))

    def _recounted(self, model: Model) -> Model:
        """Rules that had counts get those of this table."""
        judged, own = self._judged, model.decision(self._name)
        if own.counted is not None:
            fired = run_steps(own.chain, judged.columns, len(judged), [own.flat.name]).fired
            rows = [float(judged.weights @ mask) for mask in fired[own.flat.name]]
            model = _with_step(model, own.with_counted_rows(rows, judged.weights.sum()).main)
        is_locked = any(rule.locked and rule.counts for rule in model.rules)
        if not model.picks_a_class or model.counted is None or is_locked:
            return model
        return model.with_counts(enumerate(map(judged.counts, judged.tally(model)))).as_counted()


def _with_step(model: Model, decision: Decision) -> Model:
    if decision.name == model.name:
        return model.with_main(decision, model.steps)
    steps = (decision if step.name == decision.name else step for step in model.steps)
    return replace(model, steps=tuple(steps))


def _is_bounded(step: Let | Decision) -> bool:
    """Whether it only holds one column within bounds. A rule can test the column instead."""
    if not isinstance(step, Let) or not isinstance(step.definition, Call) or len(step.uses) != 1:
        return False
    inner = (part for part in parts_of(step.definition) if isinstance(part, Call | Operation))
    return all(isinstance(part, Call) and part.function.picks_an_argument for part in inner)
