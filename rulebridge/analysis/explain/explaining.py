"""Putting an `Explanation` together: how each rule and each of its tests fares on a row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from rulebridge._support.diagnostics import nearest, quote, suggest
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.analysis.explain.case import PartialRow, parts_of
from rulebridge.analysis.explain.changes import changes_of
from rulebridge.analysis.explain.parts import Result, RuleResult, TestResult
from rulebridge.analysis.explain.summary import Explanation
from rulebridge.analysis.explain.typed import attribute_named
from rulebridge.language.printer import print_condition, print_statement
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    Condition,
    Like,
    Model,
    Not,
    Row,
    Rule,
    Support,
    Test,
    canonical,
    normalise,
    tests_in,
)

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST))


@collector_paused()
def explain_values(
    model: Model, row: Row, *, fixed: Iterable[str] = (), unasked: Iterable[str] = ()
) -> Explanation:
    """For values of the right types. The answer must not hang on the `unasked` attributes."""
    _SUPPORT.require(model, "`explain`")
    held = tuple(dict.fromkeys(attribute_named(model, name).name for name in fixed))
    case = PartialRow(model, row, unasked)
    results = Results(case)
    basics = Explanation(
        model.target.name,
        case.answer,
        model.policy,
        case.row,
        changes=tuple(changes_of(case, held)),
        fixed=held,
        unasked=tuple(name for name in model.inputs if name in case.unasked),
        notes=tuple(_notes_on_values(model, row)),
    )
    rules: list[RuleResult] = []
    for position in range(len(model.rules)):
        rules.append(results.of(position))
        if model.policy is FIRST and rules[-1].fired:
            break
    rule = None
    if (deciding := _deciding(case, rules)) is not None:
        rule = rules[deciding] if deciding < len(rules) else results.of(deciding)
    basics = replace(basics, rule=rule, others=tuple(r for r in rules if r is not rule))
    if model.policy is VOTE:
        fired = [own for own, result in zip(model.rules, rules, strict=True) if result.fired]
        return replace(basics, tally=VOTE.tally(fired, model.target))
    if model.policy.is_graded and rules:
        exemplars = [
            result
            for result, own in zip(rules, model.rules, strict=True)
            if isinstance(own.condition, Like) and own.condition.exemplar
        ]
        return replace(basics, closest=_closest(rules), nearest_exemplar=_closest(exemplars))
    return basics


def _notes_on_values(model: Model, row: Row) -> Iterator[str]:
    """A word on each value that is not declared, or is nearly one that the rules name."""
    for name, known in model.known_values.items():
        value = row.get(name)
        if not known or value is None or canonical(value) in known:
            continue
        if model.attribute[name].values:
            hint = suggest(value, known, "values")
            yield f"{quote(value)} is not declared for {quote(name)} and matches no value; {hint}"
        elif isinstance(value, str) and (close := nearest(value, known)):
            yield f"no rule names {quote(value)} for {quote(name)}; did you mean {quote(close)}?"


def _deciding(case: PartialRow, rules: Sequence[RuleResult]) -> int | None:
    """After a consultation, an outcome that is known to give the answer, if there is one."""
    model = case.model
    if not case.unasked:
        return case.position if case.position < len(model.outcomes) else None
    if model.default and model.default.label == case.answer and not any(r.fired for r in rules):
        return len(rules)
    graded = model.policy.is_graded
    sure = [
        position
        for position, rule in enumerate(rules)
        if rule.label == case.answer and (rule.fired or (graded and model.default is None))
    ]
    return max(sure, key=lambda p: (rules[p].weight, rules[p].relative_similarity), default=None)


def _closest(rules: Iterable[RuleResult]) -> RuleResult | None:
    return max(rules, key=lambda rule: rule.relative_similarity or 0.0, default=None)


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
