"""A table as one decision of a rule base sees it: its columns, and the other steps' results."""

from collections.abc import Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.learning.examples import Examples
from rulebridge.learning.learners import Learner
from rulebridge.learning.surroundings import Surroundings, for_learning
from rulebridge.learning.training.aims import AimOptions
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Attribute, Decision, Kind, Model, Target
from rulebridge.runtime import Decisions
from rulebridge.tables.columns import read_column
from rulebridge.tables.frames import names_of, series_of


class StepColumns:
    def __init__(self, model: Model, name: str) -> None:
        """`name` is the decision's, which the model need not have yet."""
        new = Decision(Target(name, ()), ())
        self.surroundings = Surroundings(model, new)
        #: Gives the table's columns their types.
        self.types = Model.of(
            new,
            attributes=tuple(own for own in model.attributes if own.name != name),
            steps=self.surroundings.steps,
        )

    def encoded(self, examples: Examples, learner: Learner) -> Dataset:
        """The table's columns, as the base declares them, and then the results of its steps."""
        frame, surroundings = examples.frame, self.surroundings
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
