"""A `Space` whose attributes are the values of a rule base, and whose rows are real ones."""

from collections.abc import Iterable, Mapping
from functools import cached_property, reduce

import numpy as np

from rulebridge.analysis.logic.chain.network import Network, Side
from rulebridge.analysis.logic.chain.samples import Sample, differing
from rulebridge.analysis.logic.chain.search import Confirm, Search
from rulebridge.analysis.logic.chain.ties import Ties
from rulebridge.analysis.logic.circuit import Lit, budget_for
from rulebridge.analysis.logic.space import Axis, Space
from rulebridge.model import Model, Value
from rulebridge.runtime.block import Mask
from rulebridge.runtime.steps import run_steps


class Reasoner:
    """All that is known about one rule base, or two side by side."""

    def __init__(self, *models: Model, effort: float = 1, are_twins: bool = False) -> None:
        self._effort = effort
        self.network = Network(models, are_twins=are_twins)
        self.circuit = self.network.circuit
        self.circuit.budget = budget_for(effort)
        self.ties = Ties(self.network)

    @cached_property
    def search(self) -> Search:
        return Search(self.network, self.ties, self._effort)

    def space(self, decision: Model, side: Side | None = None) -> "ChainSpace":
        """That of one of the chain's decisions. Its examples have the inputs that it depends on."""
        side = side or self.network.sides[0]
        axes = {name: self.network.axis(side, name) for name in decision.uses}
        return ChainSpace(self, axes, side.chain.inputs_of(decision.uses))


class ChainSpace(Space):
    is_free = False

    def __init__(self, reasoner: Reasoner, axes: Mapping[str, Axis], inputs: Iterable[str]) -> None:
        super().__init__(circuit=reasoner.circuit)
        self.reasoner, self.axes, self._inputs = reasoner, dict(axes), list(inputs)
        #: How many questions the solver allowed, but no row was found for.
        self.unconfirmed = 0

    @cached_property
    def _columns(self) -> Space:
        network, columns = self.reasoner.network, Space(circuit=self.circuit)
        columns.axes = {name: network.axes[network.inputs[name]] for name in self._inputs}
        return columns

    @cached_property
    def usual(self) -> list[Lit]:
        return self._columns.usual

    @cached_property
    def never_missing(self) -> set[str]:
        possible = self.circuit.possible
        return {name for name, axis in self.axes.items() if possible([-axis.present]) is False}

    def occurs(self, assumptions: list[Lit], confirm: Confirm | None = None) -> bool | None:
        if self._was_seen(assumptions, confirm):
            return True
        if not (possible := self.circuit.possible(assumptions)):
            return possible
        if self.reasoner.search.find(assumptions, confirm):
            return True
        self.unconfirmed += 1
        self.circuit.undecided += 1
        return None

    def example(
        self, assumptions: list[Lit], confirm: Confirm | None = None
    ) -> dict[str, Value | None] | None:
        """A row of inputs. The circuit's last solution is then that row's."""
        if not self.occurs(assumptions, confirm):
            return None
        search = self.reasoner.search
        if not self._was_seen(ordinary := assumptions + self.usual, confirm):
            search.find(ordinary, confirm)
        lines = [list(self.reasoner.network.inputs).index(name) for name in self._inputs]
        options = []
        for sample in search.tried:
            if (hits := search.hits(sample, assumptions, confirm)).any():
                oddity = np.where(hits, sample.oddities[lines].sum(0) + sample.negatives, np.inf)
                options.append((oddity.min(), int(oddity.argmin()), sample))
        _, index, sample = min(options, key=lambda option: option[0])
        solved = self.circuit.solve(assumptions + search.cells_on(sample, index))
        assert solved is not False, "every real row satisfies the clauses"
        row = sample.row(index)
        return {name: row[name] for name in self._inputs} if solved else None

    def told_apart(self, decision: Model, other: Model) -> Confirm:
        """Runs two versions of the decision whose space this is, to see where a result differs."""

        def confirm(sample: Sample) -> Mask:
            columns = {name: sample.results[0][name] for name in decision.uses}
            names = [given.name for given in decision.gives]
            found = run_steps(other.chain, columns, sample.size, names).results
            masks = (
                differing(sample.results[0][own.name], found[own.name], (own, own))
                for own in decision.gives
            )
            return reduce(np.logical_or, masks)

        return confirm

    def _was_seen(self, assumptions: list[Lit], confirm: Confirm | None) -> bool:
        search = self.reasoner.search
        return any(search.hits(sample, assumptions, confirm).any() for sample in search.tried)


def flat_decision(model: Model, name: str) -> Model:
    """One of a rule base's decisions, to which all that it uses is an attribute."""
    if name == model.name:
        return model.flat
    flat = model.chain.giver[model.chain.key(name)]
    assert isinstance(flat, Model)
    return flat


def tests_only_columns(decision: Model) -> bool:
    """Whether one of a chain's decisions takes nothing from another step."""
    return not any(attribute.fingerprint for attribute in decision.attributes)


def space_of(model: Model, effort: float = 1) -> Space:
    """That of the main decision."""
    if tests_only_columns(model.flat):
        space = Space(model.flat)
        space.circuit.budget = budget_for(effort)
        return space
    needed = model.pruned
    return Reasoner(needed, effort=effort).space(needed.flat)
