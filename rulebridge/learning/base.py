"""Learning one more decision for a rule base, from its columns, formulas and conclusions."""

from dataclasses import replace

from rulebridge._support.diagnostics import RulebridgeError, RuleTextError, quote
from rulebridge.language import parse_model
from rulebridge.language.document import Revision
from rulebridge.learning.examples import Examples
from rulebridge.learning.learners import Learner
from rulebridge.learning.step_columns import StepColumns
from rulebridge.learning.surroundings import with_named_values
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Attribute, Model
from rulebridge.ruleset import RuleSet, model_of


class Base:
    def __init__(self, rules: RuleSet, name: str) -> None:
        """`name` is the target of the new decision."""
        self._rules, model = rules, model_of(rules)
        _refuse_taken_name(model, name)
        self._columns = StepColumns(model, name)
        self.types = self._columns.types

    def encoded(self, examples: Examples, learner: Learner) -> Dataset:
        _refuse_taken_name(self._rules.model, examples.training.target)
        return self._columns.encoded(examples, learner)

    def extended(self, learned: Model, examples: Examples, data: Dataset) -> RuleSet:
        """The base's text, with the declarations that it now needs, and the new decision last."""
        old = self._rules.model
        new = examples.completed(self._columns.surroundings.whole(learned), data, old.attribute)
        kept = [_with_range(own, learned) for own in with_named_values(old.attributes, new)]
        # Declared, a column would take the place of a word that the base means as text.
        words = {word for _, word in old.bare_words}.difference(
            new.uses, *(own.uses for own in learned.steps)
        )
        added = [own for own in new.attributes[len(kept) :] if own.name not in words]
        new = replace(new, attributes=(*kept, *added))
        text = Revision(str(self._rules)).with_decision(old, new, learned.steps)
        try:
            model = parse_model(text)
        except RuleTextError as error:
            raise _clash(error.diagnostics[0].message) from None
        if model.steps != (*old.steps, *([old.main] if old.outcomes else []), *learned.steps):
            raise _clash("a word that the base means as text would become a name")
        return RuleSet(model, text, self._rules.caveats)


def _refuse_taken_name(model: Model, name: str) -> None:
    if any(name == str(own) for own in model.chain.results):
        raise RulebridgeError(
            f"the base has a step {quote(name)} already",
            "improve a decision with `refine`, or take that step out of the base",
        )


def _with_range(attribute: Attribute, learned: Model) -> Attribute:
    if attribute.range is not None or attribute.name not in learned.tested:
        return attribute
    return replace(attribute, range=learned.attribute[attribute.name].range)


def _clash(cause: str) -> RulebridgeError:
    return RulebridgeError(
        f"the learned decision does not fit into the base: {cause}",
        "in the base, put text in quotes, and give each decision a `target` line above its rules",
    )
