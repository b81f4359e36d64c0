"""Learning one more decision for a rule base, from its columns, formulas and conclusions."""

from collections.abc import Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import RulebridgeError, RuleTextError, listing, log, quote
from rulebridge.language import parse_model
from rulebridge.language.document import Revision
from rulebridge.learning.examples import Examples
from rulebridge.learning.learners import Learner
from rulebridge.learning.surroundings import Surroundings, for_learning, with_named_values
from rulebridge.learning.training.aims import AimOptions
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Attribute, Decision, Kind, Model, Target
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.runtime import Decisions
from rulebridge.tables.columns import read_column
from rulebridge.tables.frames import names_of, series_of


class Base:
    def __init__(self, rules: RuleSet, name: str) -> None:
        """`name` is the target of the new decision."""
        self._rules, model = rules, model_of(rules)
        _refuse_taken_name(model, name)
        new = Decision(Target(name, ()), ())
        self._surroundings = Surroundings(model, new)
        #: Gives the table's columns their types.
        self.types = Model.of(
            new,
            attributes=tuple(own for own in model.attributes if own.name != name),
            steps=self._surroundings.steps,
        )

    def encoded(self, examples: Examples, learner: Learner) -> Dataset:
        """The table's columns, as the base declares them, and then the results of its steps."""
        frame, surroundings = examples.frame, self._surroundings
        _refuse_taken_name(self._rules.model, examples.training.target)
        data = surroundings.encoded(examples)
        if set(names_of(frame)).issuperset(self.types.inputs):
            Decisions.of(self.types, frame)  # for its notes on what the base does not expect
        attributes, columns = {own.name: own for own in data.attributes}, dict(data.columns)
        declared = {name: own for name, own in self.types.attribute.items() if name in attributes}
        read = {
            n: read_column(cells, declared[n]) for n, cells in series_of(frame, declared).items()
        }
        derived = surroundings.derived(frame, examples.training)
        results = {name: derived.attributes[name] for name in derived.usable}
        if learner.needs_ranges and (
            numbers := [n for n, own in results.items() if own.kind is Kind.NUMBER]
        ):
            log.warning(f"left out {listing(map(quote, numbers))}: graded rules need ranges")
            results = {name: own for name, own in results.items() if name not in numbers}
        if isinstance(learner, AimOptions) and learner.directed:
            results = self._undirected(results, learner.directed)
        for name, own in (declared | results).items():
            column = (derived.columns[name] if name in results else read[name])[data.source_rows]
            attributes[name], columns[name] = for_learning(own, column)
        # Of two conditions that are as good, the learners take the earlier: the expert's own.
        order = [*results, *(name for name in attributes if name not in results)]
        return replace(
            data,
            attributes=tuple(attributes[name] for name in order),
            columns={name: columns[name] for name in order},
            left_out=(*data.left_out, *sorted(surroundings.names.difference(order))),
        )

    def _undirected(
        self, results: dict[str, Attribute], directed: Sequence[str]
    ) -> dict[str, Attribute]:
        """Those that depend on no directed column. Any other could turn its direction round."""
        for name in directed:
            if name in results:
                raise RulebridgeError(
                    f"{quote(name)} is worked out by the base, and a direction needs a column",
                    "name the columns that it comes from",
                )
        chain, folded = self.types.chain, {name.casefold() for name in directed}
        tied = [
            name
            for name in results
            if any(column.casefold() in folded for column in chain.inputs_of([chain.key(name)]))
        ]
        if tied:
            log.warning(f"left out {listing(map(quote, tied))}, to keep to the directions")
        return {name: own for name, own in results.items() if name not in tied}

    def extended(self, learned: Model, examples: Examples, data: Dataset) -> RuleSet:
        """The base's text, with the declarations that it now needs, and the new decision last."""
        old = self._rules.model
        new = examples.completed(self._surroundings.whole(learned), data, old.attribute)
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
