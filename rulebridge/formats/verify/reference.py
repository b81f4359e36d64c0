"""What the evaluator says of some rows, in the form in which an engine says it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rulebridge.formats.running import Answer
from rulebridge.model import Model, Value
from rulebridge.runtime import Decisions
from rulebridge.runtime.results import results_of
from rulebridge.runtime.steps import run_steps


class Reference:
    def __init__(self, decisions: Decisions) -> None:
        self._decisions, self._model = decisions, decisions.model
        self._chain, self._size = decisions.model.chain, len(decisions.index)
        self._steps = run_steps(self._chain, decisions.columns, self._size, self._chain.results)

    def answers(self) -> Iterator[Answer]:
        """Their `values` are in the order of evaluation."""
        model, chain = self._model, self._chain
        columns = {
            str(name): results_of(self._steps.results[name], chain.attribute[name])
            for name in evaluation_order(model)
        }
        for row, (rule, shares) in enumerate(zip(self._rules(), self._shares(), strict=True)):
            values = {name: _plain(column[row]) for name, column in columns.items()}
            label = values[model.name]
            yield Answer(label, rule, shares, None, None if model.is_classifier else values)

    def reached(self) -> set[tuple[str, str]]:
        """Each decision with each of its rules that has a part in some row's answer."""
        reached = set[tuple[str, str]]()
        for decision in self._chain.decisions:
            if decision.policy.is_collecting:
                used = [mask.any() for mask in self._steps.fired[decision.name]]
            else:
                positions = self._steps.positions[decision.name]
                used = np.isin(np.arange(len(decision.names)), positions).tolist()
            names = (name for name, is_used in zip(decision.names, used, strict=True) if is_used)
            reached.update((str(decision.name), name) for name in names)
        return reached

    def _rules(self) -> Sequence[Any]:
        return [None if name != name else name for name in self._decisions.names().tolist()]

    def _shares(self) -> Sequence[dict[Value, float] | None]:
        """Each row's probabilities, by class, if it has any."""
        if not self._model.has_probabilities:
            return [None] * self._size
        classes = self._model.target.classes
        rows = self._decisions.probabilities().to_numpy().tolist()
        return [None if row[0] != row[0] else dict(zip(classes, row, strict=True)) for row in rows]


def evaluation_order(model: Model) -> list[str]:
    """The keys of the lets, targets and outputs, each after those that it uses."""
    results = set(model.chain.results)
    return [own.name for step in model.chain.steps for own in step.gives if own.name in results]


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
