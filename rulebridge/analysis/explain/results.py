"""How each rule of one decision, and each of its tests, fares on a row."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from rulebridge.analysis.explain.case import parts_of
from rulebridge.analysis.explain.parts import Result, RuleResult, TestResult, Working
from rulebridge.analysis.explain.phrases import series
from rulebridge.analysis.explain.trace import Trace
from rulebridge.analysis.explain.workings import working
from rulebridge.language.printer import print_bare, print_condition, print_result
from rulebridge.language.spelling import spell
from rulebridge.model import (
    NO_NUMBER,
    Condition,
    Default,
    Inline,
    Like,
    Model,
    Not,
    Rule,
    Test,
    canonical,
    normalise,
    tests_in,
)


def possible_text(trace: Trace, name: str) -> str | None:
    if (prospect := trace.prospects.get(name)) is None:
        return None
    words = list(dict.fromkeys(map(print_result, prospect.values)))
    if prospect.bounds is not None:
        low, high = (spell(canonical(bound)) for bound in prospect.bounds)
        words.insert(0, low if low == high else f"from {low} to {high}")
    return series(words, "or")


class Results:
    def __init__(self, trace: Trace, decision: Model) -> None:
        self._trace, self._model, self.case = trace, decision, trace.case(decision)

    @cached_property
    def scores(self) -> list[float]:
        return self.case.scores()

    def of(self, position: int) -> RuleResult:
        result = self._without_workings(position)
        if not result.fired:
            return result
        return replace(result, workings=self._workings(self._model.outcomes[position]))

    def _without_workings(self, position: int) -> RuleResult:
        case, model = self.case, self._model
        outcome = model.outcomes[position]
        name, text = model.names[position], print_bare(outcome, model)
        counts = dict(model.valid_counts(outcome))
        result = RuleResult(name, text, outcome.label, True, (), tuple(outcome.comments), counts)
        if not isinstance(outcome, Rule):
            return result
        result = replace(result, tests=tuple(self.tests(outcome.condition)), weight=outcome.weight)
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

    def tests(
        self, condition: Condition | Like, negated: bool = False, blocks: bool = True
    ) -> Iterator[TestResult]:
        if isinstance(condition, Like):
            yield from (self._test(trait.condition, blocks) for trait in condition.traits)
        elif isinstance(condition, Not):
            yield from self.tests(condition.part, not negated, blocks)
        elif isinstance(condition, Test):
            yield self._test(Not(condition) if negated else condition, blocks)
        else:
            blocks = blocks and not self._holds(condition, negated)
            for part in parts_of(condition):
                yield from self.tests(part, negated, blocks)

    def _test(self, test: Condition, blocks: bool) -> TestResult:
        name, case = next(tests_in(test)).attribute, self.case
        holds = self._holds(test)
        if name in case.unasked and (holds is None or name not in case.prospects):
            result = Result.NOT_ASKED
        elif holds:
            result = Result.TRUE
        else:
            result = Result.UNKNOWN if self._holds(test, negated=True) is False else Result.FALSE
        return TestResult(
            print_condition(test, self._model.needs_quotes),
            name,
            case.row.get(name),
            result,
            blocks and result is not Result.TRUE,
            working(self._trace, name.as_let) if isinstance(name, Inline) else None,
            possible_text(self._trace, name) if name in case.prospects else None,
        )

    def _workings(self, outcome: Rule | Default) -> tuple[Working, ...]:
        givens = dict.fromkeys([outcome.label, *(given for _, given in outcome.outputs)])
        formulas = (own for own in givens if isinstance(own, Inline) and own != NO_NUMBER)
        return tuple(working(self._trace, formula.as_let) for formula in formulas)

    def _holds(self, condition: Condition, negated: bool = False) -> bool | None:
        return self.case.holds(normalise(condition, self._model.attribute, negated))
