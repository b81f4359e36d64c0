"""One row before the evaluator. In a consultation, some of its attributes are not asked."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Condition,
    Missing,
    Model,
    Normal,
    OneOf,
    Op,
    Or,
    Row,
    Similarity,
    Term,
    Test,
    Value,
    canonical,
    map_tests,
    tests_in,
)
from rulebridge.model.tidy import NEVER
from rulebridge.model.value_set import ValueSet
from rulebridge.runtime.block import Block
from rulebridge.runtime.decide import decide
from rulebridge.tables.columns import column_of


@dataclass(frozen=True)
class Prospect:
    """All that a step may still give: some values, and perhaps the numbers between two bounds."""

    values: tuple[Value | None, ...]
    bounds: tuple[float, float] | None = None

    @cached_property
    def _set(self) -> ValueSet:
        listed = tuple(canonical(value) for value in self.values if value is not None)
        parts: list[Condition] = [OneOf("", listed)]
        if None in self.values:
            parts.append(Missing(""))
        if self.bounds is not None:
            parts.append(Between("", self.bounds[0], Op.LE, Op.LE, self.bounds[1]))
        return ValueSet.of(Or(tuple(parts)))

    def settles(self, test: Test) -> bool:
        """Whether a test in normal form holds for all of it, or for none."""
        passing = ValueSet.of(test)
        return self._set <= passing or self._set.isdisjoint(passing)


class PartialRow:
    """A row of which some attributes may not have been asked.

    The normal form has no `not`. So a rule that fires with each test on those attributes false is
    sure to fire, and one that fails with each of them true is sure to fail.

    An unasked attribute with a prospect must have one of its possible values in the row.
    """

    def __init__(
        self,
        model: Model,
        row: Row,
        unasked: Iterable[str] = (),
        prospects: Mapping[str, Prospect] | None = None,
    ) -> None:
        self.model, self.unasked = model, frozenset(unasked)
        self.prospects = {n: own for n, own in (prospects or {}).items() if n in self.unasked}
        self.row = {name: row.get(name) for name in model.inputs if name not in self.unasked}
        self._columns = {n: column_of([row.get(n)], model.attribute[n]) for n in model.inputs}
        self.block = Block(self._columns, 1, {})

    @cached_property
    def position(self) -> int:
        """The outcome that decides if the unasked attributes are as in the row, or missing."""
        return int(decide(self.model, self._columns, 1)[0])

    @property
    def answer(self) -> Value | None:
        outcomes = self.model.outcomes
        return outcomes[self.position].label if self.position < len(outcomes) else None

    @cached_property
    def parts(self) -> list[bool | None]:
        """Whether each rule fires, and last, whether none does."""
        fired = [self.holds(condition) for condition in self.model.conditions]
        return [*fired, False if any(fired) else None if None in fired else True]

    def candidates(self) -> list[int]:
        """The positions of the outcomes that could decide. The list may have too many."""
        if self.model.policy_in_effect.is_graded:
            return contenders(self)
        left = [position for position, part in enumerate(self.parts) if part is not False]
        if self.model.policy.is_weighted or True not in self.parts:
            return left
        return left[: left.index(self.parts.index(True)) + 1]

    def is_open(self, test: Test) -> bool:
        """Whether a test in normal form hangs on what was not asked."""
        prospect = self.prospects.get(test.attribute)
        return test.attribute in self.unasked and not (prospect and prospect.settles(test))

    def holds(self, condition: Normal) -> bool | None:
        """None where that hangs on an unasked attribute."""
        if self.block.holds(self._assuming(condition, False))[0]:
            return True
        if self.unasked and self.block.holds(self._assuming(condition, True))[0]:
            return None
        return False

    def wanted(self, condition: Normal) -> Iterator[str]:
        """The unasked attributes that a condition hangs on, from left to right."""
        if self.holds(condition) is None:
            if isinstance(condition, Test):
                yield condition.attribute
            for part in parts_of(condition):
                yield from self.wanted(part)

    def bound(self, position: int, *, best: bool) -> Similarity:
        """A graded rule, with the best or the worst case in place of what is unasked."""
        rule = self.model.similarities[position]
        if not self.unasked:
            return rule

        def bounded(term: Term) -> Term:
            if (name := attribute_of(term)) is None or name not in self.unasked:
                return term
            return Term(((_always(name), 0),) if best else (), term.weight)

        required = rule.required and self._assuming(rule.required, best)
        return replace(rule, required=required, terms=tuple(map(bounded, rule.terms)))

    def scores(self, *, best: bool = False) -> list[float]:
        """Each graded rule's relative similarity, at best or at worst."""
        rules = (self.bound(p, best=best) for p in range(len(self.model.rules)))
        return [float(self.block.relative_similarity(rule)[0]) for rule in rules]

    def _assuming(self, condition: Normal, truth: bool) -> Normal:
        def assumed(test: Test) -> Normal:
            if not self.is_open(test):
                return test
            return _always(test.attribute) if truth else NEVER

        return map_tests(condition, assumed) if self.unasked else condition


def attribute_of(term: Term) -> str | None:
    return next((test.attribute for case, _ in term.cases for test in tests_in(case)), None)


def parts_of(condition: Condition) -> tuple[Condition, ...]:
    if isinstance(condition, AtLeast):
        return tuple(member.condition for member in condition.members)
    return condition.parts if isinstance(condition, And | Or) else ()


def _always(name: str) -> Normal:
    return Or((Missing(name), Missing(name, negated=True)))


def contenders(case: PartialRow) -> list[int]:
    """Under `closest`, find the rules that could decide, whatever the unasked values are.

    The position after the rules stands for `otherwise`. The list may have too many.
    """
    model = case.model
    worst, best = case.scores(), case.scores(best=True)
    # On a tie, the earlier rule wins.
    leader = max(((score, -position) for position, score in enumerate(worst)), default=(-1.0, 0))
    least = -math.inf if model.default is None else 0.0
    rules = [p for p, score in enumerate(best) if (score, -p) >= leader and score >= least]
    if model.default is not None and leader[0] < 0:
        rules.append(len(model.rules))
    return rules


def labels_of(model: Model, positions: Iterable[int]) -> set[Value]:
    return {model.outcomes[position].label for position in positions}
