"""One row before the evaluator. In a consultation, some of its attributes are not asked."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from rulebridge.model import (
    And,
    AtLeast,
    Condition,
    Missing,
    Model,
    Normal,
    Or,
    Row,
    Similarity,
    Term,
    Test,
    Value,
    map_tests,
    tests_in,
)
from rulebridge.model.tidy import NEVER
from rulebridge.runtime.block import Block
from rulebridge.runtime.decide import decide
from rulebridge.tables.columns import column_of


class PartialRow:
    """A row of which some attributes may not have been asked.

    The normal form has no `not`. So a rule that fires with each test on those attributes false is
    sure to fire, and one that fails with each of them true is sure to fail.
    """

    def __init__(self, model: Model, row: Row, unasked: Iterable[str] = ()) -> None:
        self.model, self.unasked = model, frozenset(unasked)
        self.row = {name: row.get(name) for name in model.inputs if name not in self.unasked}
        self._columns = {n: column_of([self.row.get(n)], model.attribute[n]) for n in model.inputs}
        self.block = Block(self._columns, 1, {})

    @cached_property
    def position(self) -> int:
        """The outcome that decides if the unasked attributes are missing."""
        return int(decide(self.model, self._columns, 1)[0])

    @property
    def answer(self) -> Value | None:
        outcomes = self.model.outcomes
        return outcomes[self.position].label if self.position < len(outcomes) else None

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
            if test.attribute not in self.unasked:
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
