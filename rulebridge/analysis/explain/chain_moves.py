"""What a change to a whole rule base aims at, and the moves of its inputs that are tried."""

import copy
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.analysis.explain.case import PartialRow
from rulebridge.analysis.explain.moves import Moves, Options, Points
from rulebridge.analysis.explain.samples import tests_on_inputs
from rulebridge.analysis.logic import Space
from rulebridge.language.spelling import spell
from rulebridge.model import (
    ALL,
    Condition,
    Inline,
    Kind,
    Missing,
    Model,
    OneOf,
    Row,
    Rule,
    Target,
    Value,
)
from rulebridge.runtime.block import Mask
from rulebridge.runtime.steps import run_steps
from rulebridge.tables.columns import as_float

#: The values to try for each input that goes into a formula.
Samples = dict[str, list[Value]]


@dataclass(frozen=True)
class Goal:
    #: On which rows the main decision's results meet it. None if no rule could.
    met: Callable[[Any], Mask] | None
    #: The class that is wanted or, for a number or a list, what is wanted in words.
    label: Value | None = None
    words: str | None = None


def goals_of(main: Model, answer: Any) -> Iterator[Goal]:
    given = dict.fromkeys(o.label for o in main.outcomes if not isinstance(o.label, Inline))

    def of_class(label: Value) -> Goal:
        if label not in given:
            return Goal(None, label)
        return Goal(lambda column: column.recoded((label,)).codes == 0, label)

    def of_item(item: Value) -> Goal:
        has = item in answer
        words = f"{'without' if has else 'with'} {spell(item)}"
        return Goal(lambda lists: lists.has(item) != has, words=words)

    if main.policy is ALL:
        yield from map(of_item, given)
    elif main.picks_a_class:
        yield from (of_class(label) for label in main.target.classes if label != answer)
    elif answer is None:
        yield Goal(lambda numbers: ~np.isnan(numbers), words="a number")
    else:
        yield Goal(lambda numbers: numbers > answer, words="higher")
        yield Goal(lambda numbers: numbers < answer, words="lower")


class ChainMoves(Moves):
    """The options come from a flat model that only names values. The whole base gives answers."""

    goal: Goal

    def __init__(
        self,
        base: Model,
        row: Row,
        unasked: Sequence[str],
        fixed: Container[str],
        samples: Samples,
        *,
        unusual: bool,
    ) -> None:
        self._base = base
        tests: list[Condition] = [Missing(name) for name in base.inputs]
        tests += tests_on_inputs(base)
        tests += [OneOf(name, tuple(values)) for name, values in samples.items() if values]
        rules = tuple(Rule(test, True) for test in tests)
        naming = Model(Target("", (True,)), rules, attributes=base.attributes)
        case = PartialRow(naming, row, unasked)
        super().__init__(case, Space(naming), fixed, unusual=unusual, graded=samples)
        self.options = [
            _only(each, samples[each.name], unusual) if each.name in samples else each
            for each in self.options
        ]
        work = sum(s.condition_count if isinstance(s, Model) else 3 for s in base.chain.steps)
        self.limit_work(work)

    def results(self, points: Points) -> Any:
        chain = self._base.chain
        found = run_steps(chain, self.columns(points), len(points), [chain.main.name])
        return found.results[chain.main.name]

    def answers(self, points: Points) -> NDArray[np.intp]:
        """1 where the goal is met."""
        assert self.goal.met is not None
        return self.goal.met(self.results(points)).astype(np.intp)

    def towards(self, goal: Goal) -> "ChainMoves":
        moves = copy.copy(self)
        moves.goal = goal
        return moves

    def point(self, row: Row) -> Points | None:
        """None if some value of the row is not among the options."""
        point = []
        for each in self.options:
            value = row.get(each.name)
            listed: Sequence[object] = each.values if each.graded else each.cells
            wanted = value if each.graded else each.axis.cell_of(value)
            if wanted not in listed:
                return None
            point.append(listed.index(wanted))
        return np.array(point, np.intp)

    def row(self, point: Points) -> dict[str, Value | None]:
        return {each.name: each.values[i] for each, i in zip(self.options, point, strict=True)}


def _only(options: Options, samples: Sequence[Value], unusual: bool) -> Options:
    """Without the numbers and days between the samples, which are harder to read."""
    attribute, own = options.axis.attribute, options.values[0]
    listed: set[Any] = {None, *samples}
    # Much that is measured cannot be negative.
    is_unbounded = attribute.kind is Kind.NUMBER and attribute.range is None
    if is_unbounded and not unusual and as_float(own or 0) >= 0:
        listed = {value for value in listed if value is None or value >= 0}
    if attribute.kind not in (Kind.NUMBER, Kind.DATE):
        return options
    kept = [i for i, value in enumerate(options.values) if i == 0 or value in listed]
    return replace(
        options,
        values=tuple(options.values[i] for i in kept),
        cells=tuple(options.cells[i] for i in kept),
        distances=options.distances[kept],
    )
