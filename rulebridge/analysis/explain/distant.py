"""Asking the solver for a class that no small change to the inputs gives."""

from collections.abc import Container
from functools import cache

from rulebridge.analysis.explain.interview import as_classifier
from rulebridge.analysis.logic import logic_of
from rulebridge.analysis.logic.chain import Reasoner
from rulebridge.model import Model, Row, Value

_EFFORT = 0.1


class Distant:
    """For a main decision that picks a class and is not graded."""

    def __init__(self, model: Model, row: Row, fixed: Container[str]) -> None:
        reasoner, main = Reasoner(model, effort=_EFFORT), model.flat
        self._space = reasoner.space(main)
        self._logic = logic_of(self._space, as_classifier(main, main.name))
        self._held = {name: value for name, value in row.items() if name in fixed}
        network = reasoner.network
        axes = {name: network.axes[network.inputs[name]] for name in self._held}
        self._given = [axis.among([axis.cell_of(row[name])]) for name, axis in axes.items()]
        self.example = cache(self._example)

    def rules_out(self, label: Value) -> bool:
        """Whether it is proven that no row with the fixed values has that class."""
        return self._space.circuit.possible([*self._given, self._logic.answers(label)]) is False

    def _example(self, label: Value) -> Row | None:
        """A row that may have that class. Putting back the fixed values can spoil it."""
        found = self._space.example([*self._given, self._logic.answers(label)])
        return None if found is None else found | self._held
