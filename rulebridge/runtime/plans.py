"""Which steps to run for some names of a rule base, and how long to keep each result."""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from rulebridge.model import Attribute, Chain, Inline, Let, Model


class Task(NamedTuple):
    step: Let | Model
    #: Those of its results that are needed.
    gives: tuple[Attribute, ...]
    #: The names that no later task uses. To drop them keeps a long chain from filling the memory.
    spent: frozenset[str]


_PLANS: WeakKeyDictionary[Chain, dict[frozenset[str], list[Task]]] = WeakKeyDictionary()
_MOST_PLANS = 32


def plan(chain: Chain, wanted: Iterable[str]) -> list[Task]:
    """It is remembered, since on a single row it takes as long as running the steps."""
    plans, names = _PLANS.setdefault(chain, {}), frozenset(wanted)
    if (tasks := plans.get(names)) is None:
        if len(plans) >= _MOST_PLANS:
            plans.clear()
        tasks = plans[names] = _tasks(chain, names)
    return tasks


def _tasks(chain: Chain, wanted: frozenset[str]) -> list[Task]:
    needed, tasks = set(wanted), []
    for step in reversed(chain.steps):
        if gives := tuple(given for given in step.gives if given.name in needed):
            spent = frozenset(_uses(step, gives)) - needed
            tasks.append(Task(step, gives, spent))
            needed |= spent
    return tasks[::-1]


def _uses(step: Let | Model, gives: tuple[Attribute, ...]) -> Iterable[str]:
    """Without the formulas of a decision's other outputs."""
    if isinstance(step, Let):
        return step.uses
    values = [step.start_value, *(v for given in gives for v in step.given_by_outcomes(given.name))]
    formulas = [value for value in values if isinstance(value, Inline)]
    return [*(test.attribute for test in step.tests), *formulas]
