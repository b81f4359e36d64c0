"""Refining a decision that picks a class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, count, listing, log, quote
from rulebridge.analysis.logic import ListLogic
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.logic.rules import VoteLogic
from rulebridge.analysis.simplify.aims import Judge
from rulebridge.analysis.simplify.costs import (
    may_hide_costs,
    refuse_trading_recall,
    require_plain_counts,
)
from rulebridge.language.document import Document
from rulebridge.learning.examples import Examples
from rulebridge.learning.learners.rule_list import RuleListLearner
from rulebridge.learning.refine.aims import at_operating_point, require_directions
from rulebridge.learning.refine.guards import note_undeclared, relabelled, unless_it_breaks
from rulebridge.learning.refine.search import Refiner
from rulebridge.learning.surroundings import Surroundings, for_learning, with_named_values
from rulebridge.learning.training.amounts import MANY_CLASSES
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.leakage import warn_of_leaks, with_copies_as_one
from rulebridge.model import (
    FIRST,
    VOTE,
    Aim,
    Attribute,
    Counts,
    Domain,
    Kind,
    Model,
    Rule,
    Support,
    Target,
    Value,
    tests_in,
)
from rulebridge.model.rule_base import RECOUNT
from rulebridge.ruleset import RuleSet, model_of, revised
from rulebridge.runtime import Decisions
from rulebridge.runtime.comparison import Measures
from rulebridge.runtime.costs import Score
from rulebridge.runtime.gains import Rows
from rulebridge.runtime.margins import masses
from rulebridge.runtime.scores import true_classes
from rulebridge.tables.columns import Floats, read_column
from rulebridge.tables.frames import names_of, series_of

_SUPPORT = Support(policies=(FIRST, VOTE), whole_bases=True)


def refinable_list(rules: RuleSet, decision: str | None = None) -> Model:
    """The decision to refine, with all the steps that it may use."""
    whole = model_of(rules)
    chosen = whole.decisions[whole.place_of(whole.name if decision is None else decision)]
    model = whole.with_main(chosen, Surroundings(whole, chosen).steps)
    model.require_one_class("rules that `refine` could learn")
    _SUPPORT.require(replace(model, steps=()), "`refine`", "learn the rules again from all rows")
    return model


class ListRefinement:
    """Rules, and a table that is read in their terms."""

    def __init__(
        self, rules: RuleSet, examples: Examples, simplicity: float, decision: str | None = None
    ) -> None:
        self._rules, self._examples, self._decision = rules, examples, decision
        self._given = old = refinable_list(rules, decision).pruned
        require_directions(old)
        self._aim = old.aim or Aim()
        self._surroundings = Surroundings(rules.model, old.main)
        self._learner = RuleListLearner(simplicity=simplicity)
        frame, training = examples.frame, examples.training
        if training.weights is None:
            require_plain_counts(old, "name the column of weights with `--weights`")
        truth, _ = true_classes(old, frame, training.target)
        tested = dict(Decisions.of(old, frame).columns)
        self._declares = Document(str(rules)).declares_attributes

        usable, typed = self._usable_columns()
        data = self._encoded({n for n in names_of(frame) if n in typed or n not in usable})
        attributes, columns = {a.name: a for a in data.attributes}, dict(data.columns)
        read = {n: read_column(series, typed[n]) for n, series in series_of(frame, typed).items()}
        for name, column in read.items():
            attributes[name], columns[name] = for_learning(typed[name], column[data.source_rows])
        derived = self._surroundings.derived(frame, training)
        for name in derived.usable:
            column = derived.columns[name][data.source_rows]
            attributes[name], columns[name] = for_learning(derived.attributes[name], column)
        order = [name for name in (*derived.usable, *usable) if name in attributes]
        if not self._declares:  # without a declaration, levels have no order to keep to
            levels = {name for name in order if attributes[name].kind is Kind.ORDERED}
            order = [name for name in order if name not in levels & self._aim.directions.keys()]
        #: The rows as the learner sees them.
        self.data = replace(
            relabelled(data, old.target.classes, truth[data.source_rows]),
            attributes=tuple(attributes[name] for name in order),
            columns={name: columns[name] for name in order},
            stated_costs=old.costs,
        )
        if not rules.model.is_classifier:  # other lines may know the decision by its name
            self.data = replace(self.data, target=replace(self.data.target, name=old.name))
        if training.class_weight is not None:
            self.data = self.data.with_class_weight(training.class_weight)
        if not self.data.class_weights[self.data.labels].any():
            raise RulebridgeError(
                "every class that this table has costs 0",
                "give one of them a cost above 0, in the `costs` line or with `--class-weight`",
            )

        all_attributes = tuple({**old.attribute, **derived.attributes, **attributes}.values())
        #: A flat model, to which the results of the other steps are columns.
        self._old = replace(
            old,
            target=self.data.target,
            attributes=all_attributes,
            costs=self.data.stated_costs,
            expectations=self._surroundings.expectations(list(derived.attributes)),
            steps=(),
        )
        # The learner takes an undeclared level for missing. Each change is judged as rules see it.
        as_read = {**read, **tested, **derived.columns}
        seen = {name: column[data.source_rows] for name, column in as_read.items()}
        self._judged = replace(
            self.data, attributes=all_attributes, columns={**data.columns, **seen}
        )

    def _usable_columns(self) -> tuple[list[str], dict[str, Attribute]]:
        """The columns that new conditions may test, and the rules' types for some of them."""
        old, training = self._rules.model, self._examples.training
        ignored = {*training.left_out, training.target, *self._surroundings.names}
        usable = [name for name in names_of(self._examples.frame) if name not in ignored]
        typed = {
            name: old.attribute[name]
            for name in usable
            if name in old.attribute
            and (self._declares or old.inputs.get(name, Domain.ANY) is not Domain.ANY)
        }
        if not self._declares or not any(
            rule.counts and not rule.locked for rule in self._given.rules
        ):
            return usable, typed
        # `learn` declared all that it was allowed to use.
        note_undeclared([name for name in usable if name not in typed])
        return list(typed), typed

    def _encoded(self, ignored: set[str]) -> Dataset:
        # The rules may know classes that this table lacks, so the classes' costs are set later.
        training = replace(self._examples.training, class_weight=None)
        if len(self._given.target.classes) > MANY_CLASSES:
            training = replace(training, nominal=[*training.nominal, training.target])
        examples = replace(self._examples, training=training)
        return self._surroundings.encoded(examples, ignored - {training.target})

    def result(self) -> RuleSet:
        model, origins = self._refined(np.ones(len(self.data)))
        if may_hide_costs(self._old) and not self._aim.has_operating_point:
            refuse_trading_recall(self.score_as_given(), self._judged.score(model))
        totals = self._examples.tally(self._surroundings.whole(model), self._judged)
        model = _with_renewed_counts(self._old, model, origins, list(map(self.data.counts, totals)))
        added = [name for name in model.inputs if name not in self._old.inputs]
        warn_of_leaks(self.data, [name for name in added if name in self.data.columns])
        rows = [dict(expectation.row) for expectation in model.expectations]
        answers = zip(model.expectations, Decisions.of_rows(model, rows).answers(), strict=True)
        if failing := sum(expectation.label != answer for expectation, answer in answers):
            log.warning(f"`check` shows {count(failing, '`expect` line')} that failed before too")
        if model.outputs and None in origins:
            names = listing(quote(output.name) for output in model.outputs)
            log.warning(f"the new rules give no {names} yet; add those with `with`")
        new = revised(self._rules, self._declared(model), origins, self._decision)
        return unless_it_breaks(self._rules, new)

    def scores(self, held: Floats) -> tuple[Score, Score]:
        """Before and after, on the share `held` of each row, which is kept from the refining."""
        judged, counted = self._judged.portion(held), self._judged.portion(1 - held)
        refined = self._refined(1 - held)[0]
        return self._score(self._old, judged, counted), self._score(refined, judged, counted)

    def score_as_given(self) -> Score:
        return self._score(self._old, self._judged, self._judged)

    def _score(self, model: Model, judged: Dataset, counted: Dataset) -> Score:
        """Old and new rules alike rank the rows by their counts on the rows `counted`."""
        score, positive = judged.score(model), self._positive
        if positive is None:
            return score
        measures = Measures.held_out(model, positive, counted.tally(model), judged.tally(model))
        return replace(score, measures=measures)

    @cached_property
    def _positive(self) -> Value | None:
        """The rules' own positive class, or else the rarer of two."""
        classes = self._old.target.classes
        if self._old.positive is not None or len(classes) != 2:
            return self._old.positive
        return classes[self._judged.tally(self._old).sum(0).argmin()]

    def _refined(self, shares: Floats) -> tuple[Model, list[int | None]]:
        """The rules refined on a share of each row, and each outcome's position among the old."""
        old, data = self._old, with_copies_as_one(self.data.portion(shares))
        rows = Rows(
            old.attribute,
            self._judged[shares > 0].columns,
            data.target.classes,
            data.labels,
            data.costs,
        )
        flaggable = masses(rows.members(old.positive), data.weights, data.observations)
        judge = Judge(self._aim, self._whole, rows.columns, data.weights, flaggable)
        if self._aim.has_operating_point:
            revision = at_operating_point(old, data, rows, self._learner, judge)
        else:
            revision = Refiner(old, data, rows, self._learner, judge).run()
        origins = [slot.origin for slot in revision.slots]
        if revision.default is not None:
            origins.append(len(old.rules) if old.default else None)
        return revision.applied_to(old), origins

    def _whole(self, flat: Model) -> Model:
        """Among its steps, and with classes that are in order if those of the rules were."""
        target = replace(flat.target, name=self._given.name, kind=self._given.target.kind)
        return self._surroundings.whole(replace(flat, target=target, expectations=()))

    def _declared(self, model: Model) -> Model:
        """The model with no more declared than before, apart from what the new rules name."""
        old, whole = self._given, self._surroundings.whole(model)
        attributes = with_named_values(old.attributes, model)
        attributes += self._examples.declared(
            [a for a in whole.attributes if a.name in model.tested and a.name not in old.attribute]
        )
        said = {label for own in model.outcomes for label in (own.label, *dict(own.counts))}
        said.update(dict(model.costs.by_class) if model.costs else ())
        classes = tuple(c for c in model.target.classes if c in said or c in old.target.classes)
        rules = list(model.rules)
        if not self._declares:  # without a declaration, levels have no order
            for position, normal in enumerate(model.conditions):
                if any(model.attribute[t.attribute].kind is Kind.ORDERED for t in tests_in(normal)):
                    rules[position] = replace(rules[position], condition=normal)
        target = Target(model.target.name, classes, old.target.kind)
        return replace(whole, target=target, attributes=tuple(attributes), rules=tuple(rules))


def _with_renewed_counts(
    old: Model, new: Model, origins: Sequence[int | None], counts: Sequence[Counts]
) -> Model:
    """`new`, with the `counts` of the table at hand wherever its own may no longer hold.

    `origins` has each outcome's position in `old`. Counts are kept only if the old checksum vouches
    for them and the outcome decides the very same rows. A locked rule keeps its counts in any case,
    and then the checksum says that they are stale.
    """
    if new.outcomes == old.outcomes and not old.has_stale_counts:
        return new
    are_vouched = old.counted is not None and not old.has_stale_counts
    unchanged = _unchanged(old, new, origins)
    changes, doubtful = [], []
    for position, outcome in enumerate(new.outcomes):
        if position in unchanged and (are_vouched or not outcome.counts):
            continue
        if not (isinstance(outcome, Rule) and outcome.locked):
            changes.append((position, counts[position]))
        elif outcome.counts and dict(outcome.counts) != dict(counts[position]):
            doubtful.append(position)
    if not doubtful:
        return new.with_counts(changes).as_counted()
    if new.outcomes != old.outcomes:
        new = new.with_counts(changes)
    if old.counted is None and not unchanged.issuperset(doubtful):
        new = replace(new, counted=old.as_counted().counted)
    if new.has_stale_counts:
        names = listing(quote(new.names[position]) for position in doubtful)
        log.warning(f"the lock keeps the old counts of {names}; for probabilities, {RECOUNT}")
    return new


def _unchanged(old: Model, new: Model, origins: Sequence[int | None]) -> set[int]:
    """The outcomes that say what they did, and are proven to decide the same possible rows."""
    contrast = Contrast(old, new)
    circuit, (before, after) = contrast.circuit, contrast.sides
    assert isinstance(before, ListLogic | VoteLogic)
    assert isinstance(after, ListLogic | VoteLogic)
    positions = set()
    for position, origin in enumerate(origins):
        if origin is None or old.outcomes[origin] != new.outcomes[position]:
            continue
        same = circuit.equal([before.decides(origin)], [after.decides(position)])
        if circuit.possible([-same]) is False:
            positions.add(position)
    return positions
