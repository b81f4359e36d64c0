"""Putting an `Explanation` together: how each rule and each of its tests fares on a row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from rulebridge._support.diagnostics import nearest, quote, suggest
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.analysis.explain.case import PartialRow, parts_of
from rulebridge.analysis.explain.chain_changes import changes_of_chain
from rulebridge.analysis.explain.changes import changes_of
from rulebridge.analysis.explain.interview import as_classifier
from rulebridge.analysis.explain.parts import Result, RuleResult, TestResult, Working
from rulebridge.analysis.explain.sections import series
from rulebridge.analysis.explain.summary import Explanation, StepResult
from rulebridge.analysis.explain.trace import Trace
from rulebridge.analysis.explain.typed import attribute_named
from rulebridge.analysis.explain.workings import working
from rulebridge.language.printer import print_condition, print_result, print_statement
from rulebridge.language.spelling import spell
from rulebridge.model import (
    ALL,
    CLOSEST,
    FIRST,
    NO_NUMBER,
    SUM,
    VOTE,
    Condition,
    Default,
    Inline,
    Let,
    Like,
    Model,
    Not,
    Row,
    Rule,
    Support,
    Test,
    Value,
    canonical,
    normalise,
    tests_in,
)

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST, SUM, ALL), whole_bases=True)


@collector_paused()
def explain_values(
    model: Model, row: Row, *, fixed: Iterable[str] = (), unasked: Iterable[str] = ()
) -> Explanation:
    """For values of the right types. The answer must not hang on the `unasked` attributes."""
    _SUPPORT.require(model, "`explain`")
    held = tuple(dict.fromkeys(attribute_named(model, name).name for name in fixed))
    model = model.pruned
    trace, main = Trace(model, row, unasked), model.flat
    if main.picks_a_class and all(name in model.attribute for name in main.tested):
        changes = list(changes_of(trace.case(as_classifier(main, main.name)), held))
    else:
        changes = changes_of_chain(model, trace, held)
    steps = (step for step in trace.chain.steps[:-1] if not isinstance(step.name, Inline))
    return replace(
        _of_decision(trace, trace.chain.main),
        row=trace.row,
        changes=tuple(changes),
        fixed=held,
        unasked=tuple(name for name in model.inputs if name in trace.open),
        notes=tuple(_notes_on_values(model, row)),
        steps=tuple(_of_step(trace, step) for step in steps)[::-1],
    )


def _of_step(trace: Trace, step: Let | Model) -> StepResult:
    name = step.name
    result = StepResult(str(name), trace.values[name])
    if name in trace.open:
        result = StepResult(str(name), None, False, _possible(trace, name))
    if isinstance(step, Model):
        return replace(result, decision=_of_decision(trace, step))
    if isinstance(step.definition, Condition):
        results = Results(trace, trace.chain.as_decision(step))
        result = replace(result, tests=tuple(results.tests(step.definition)))
    return replace(result, working=working(trace, step))


def _possible(trace: Trace, name: str) -> str | None:
    if (prospect := trace.prospects.get(name)) is None:
        return None
    words = list(dict.fromkeys(map(print_result, prospect.values)))
    if prospect.bounds is not None:
        low, high = (spell(canonical(bound)) for bound in prospect.bounds)
        words.insert(0, low if low == high else f"from {low} to {high}")
    return series(words, "or")


def _of_decision(trace: Trace, model: Model) -> Explanation:
    results = Results(trace, model)
    settled = {
        own.name: trace.values[own.name] for own in model.gives if own.name not in trace.open
    }
    outputs = {name: value for name, value in settled.items() if name != model.name}
    row = {n: v for n, v in results.case.row.items() if not isinstance(n, Inline)}
    basics = Explanation(
        str(model.name), settled.get(model.name), model.policy, row, outputs=outputs
    )
    rules: list[RuleResult] = []
    for position in range(len(model.rules)):
        rules.append(results.of(position))
        if model.policy is FIRST and rules[-1].fired:
            break
    if model.policy.is_collecting:
        fired = [rule for rule in rules if rule.fired]
        if model.default is not None and results.case.parts[-1]:
            fired = [results.of(len(rules))]
        elif model.policy is SUM:
            basics = replace(basics, start=_start(trace, model.start_value))
        return replace(basics, fired=tuple(fired), others=tuple(r for r in rules if not r.fired))
    rule = None
    if model.name in settled and (deciding := _deciding(results.case, rules, settled)) is not None:
        rule = rules[deciding] if deciding < len(rules) else results.of(deciding)
    basics = replace(basics, rule=rule, others=tuple(r for r in rules if r is not rule))
    if model.policy is VOTE:
        voters = [own for own, result in zip(model.rules, rules, strict=True) if result.fired]
        return replace(basics, tally=VOTE.tally(voters, model.target))
    if model.policy.is_graded and rules:
        exemplars = [
            result
            for result, own in zip(rules, model.rules, strict=True)
            if isinstance(own.condition, Like) and own.condition.exemplar
        ]
        return replace(basics, closest=_closest(rules), nearest_exemplar=_closest(exemplars))
    return basics


def _start(trace: Trace, start: Value) -> Working:
    if isinstance(start, Inline):
        return working(trace, start.as_let)
    return Working(spell(start), start, {})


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


def _deciding(case: PartialRow, rules: Sequence[RuleResult], names: Iterable[str]) -> int | None:
    """After a consultation, an outcome that is known to give these names their values, if any."""
    model = case.model
    if case.position >= len(model.outcomes):
        return None
    if not case.unasked:
        return case.position
    givens = list(zip(*map(model.given_by_outcomes, names), strict=True))
    answer = givens[case.position]
    if model.default and givens[-1] == answer and not any(rule.fired for rule in rules):
        return len(rules)
    graded = model.policy.is_graded
    sure = [
        position
        for position, rule in enumerate(rules)
        if givens[position] == answer and (rule.fired or (graded and model.default is None))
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
        name, text = model.names[position], bare_text(model, position)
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
            _possible(self._trace, name) if name in case.prospects else None,
        )

    def _workings(self, outcome: Rule | Default) -> tuple[Working, ...]:
        givens = dict.fromkeys([outcome.label, *(given for _, given in outcome.outputs)])
        formulas = (own for own in givens if isinstance(own, Inline) and own != NO_NUMBER)
        return tuple(working(self._trace, formula.as_let) for formula in formulas)

    def _holds(self, condition: Condition, negated: bool = False) -> bool | None:
        return self.case.holds(normalise(condition, self._model.attribute, negated))
