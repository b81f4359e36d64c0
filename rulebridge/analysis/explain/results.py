"""How each rule and each of its tests fares on a row."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from rulebridge.analysis.explain.case import PartialRow, parts_of
from rulebridge.analysis.explain.parts import Result, RuleResult, TestResult
from rulebridge.language.printer import print_condition, print_statement
from rulebridge.model import Condition, Like, Model, Not, Rule, Test, normalise, tests_in


def bare_text(model: Model, position: int) -> str:
    """A rule without its name, lock and counts."""
    bare = replace(model.outcomes[position], counts=())
    bare = replace(bare, name=None, locked=False) if isinstance(bare, Rule) else bare
    return print_statement(bare, model)


class Results:
    def __init__(self, case: PartialRow) -> None:
        self._case, self._model = case, case.model

    @cached_property
    def scores(self) -> list[float]:
        return self._case.scores()

    def of(self, position: int) -> RuleResult:
        case, model = self._case, self._model
        outcome = model.outcomes[position]
        name, text = model.names[position], bare_text(model, position)
        counts = dict(model.valid_counts(outcome))
        result = RuleResult(name, text, outcome.label, True, (), tuple(outcome.comments), counts)
        if not isinstance(outcome, Rule):
            return result
        result = replace(result, tests=tuple(self._tests(outcome.condition)), weight=outcome.weight)
        if not model.policy.is_graded:
            return replace(result, fired=case.holds(model.conditions[position]))
        worst, score = case.bound(position, best=False), self.scores[position]
        may = case.block.relative_similarity(case.bound(position, best=True))[0] >= 0
        return replace(
            result,
            fired=True if score >= 0 else None if may else False,
            similarity=1 - float(case.block.distance(worst)[0]) / worst.total,
            relative_similarity=score,
        )

    def _tests(
        self, condition: Condition | Like, negated: bool = False, blocks: bool = True
    ) -> Iterator[TestResult]:
        if isinstance(condition, Like):
            yield from (self._test(trait.condition, blocks) for trait in condition.traits)
        elif isinstance(condition, Not):
            yield from self._tests(condition.part, not negated, blocks)
        elif isinstance(condition, Test):
            yield self._test(Not(condition) if negated else condition, blocks)
        else:
            blocks = blocks and not self._holds(condition, negated)
            for part in parts_of(condition):
                yield from self._tests(part, negated, blocks)

    def _test(self, test: Condition, blocks: bool) -> TestResult:
        name = next(tests_in(test)).attribute
        if name in self._case.unasked:
            result = Result.NOT_ASKED
        elif self._holds(test):
            result = Result.TRUE
        else:
            result = Result.FALSE if self._holds(test, negated=True) else Result.UNKNOWN
        text, value = print_condition(test, self._model.attribute), self._case.row.get(name)
        return TestResult(text, name, value, result, blocks and result is not Result.TRUE)

    def _holds(self, condition: Condition, negated: bool = False) -> bool | None:
        return self._case.holds(normalise(condition, self._model.attribute, negated))
