"""Putting an `Explanation` together, from the main decision down to the inputs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import nearest, quote, suggest
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.analysis.explain.case import PartialRow
from rulebridge.analysis.explain.chain_changes import changes_of_chain
from rulebridge.analysis.explain.changes import changes_of
from rulebridge.analysis.explain.interview import as_classifier
from rulebridge.analysis.explain.leading import leading_reasons
from rulebridge.analysis.explain.parts import ProbabilityResult, RuleResult, Working
from rulebridge.analysis.explain.results import Results, possible_text
from rulebridge.analysis.explain.summary import Explanation, StepResult
from rulebridge.analysis.explain.trace import Trace
from rulebridge.analysis.explain.typed import attribute_named
from rulebridge.analysis.explain.workings import working
from rulebridge.analysis.reasons import require_reason_count, require_sum
from rulebridge.language.spelling import spell
from rulebridge.model import (
    FIRST,
    SUM,
    VOTE,
    Condition,
    Inline,
    Let,
    Like,
    Model,
    Row,
    Value,
    canonical,
)
from rulebridge.runtime.arithmetic import logistic


@collector_paused()
def explain_values(
    model: Model,
    row: Row,
    *,
    fixed: Iterable[str] = (),
    unasked: Iterable[str] = (),
    reasons: int | None = None,
) -> Explanation:
    """For values of the right types. The answer must not hang on the `unasked` attributes."""
    held = tuple(dict.fromkeys(attribute_named(model, name).name for name in fixed))
    model = model.pruned
    if reasons is not None:
        require_reason_count(reasons)
        require_sum(model)
    trace, main = Trace(model, row, unasked), model.flat
    if main.picks_a_class and all(name in model.attribute for name in main.tested):
        changes = list(changes_of(trace.case(as_classifier(main, main.name)), held))
    else:
        changes = changes_of_chain(model, trace, held)
    steps = (step for step in trace.chain.steps[:-1] if not isinstance(step.name, Inline))
    found = _of_decision(trace, trace.chain.main)
    return replace(
        found,
        reasons=leading_reasons(model, trace, found.rule)[:reasons],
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
        result = StepResult(str(name), None, False, possible_text(trace, name))
    if isinstance(step, Model):
        return replace(result, decision=_of_decision(trace, step))
    if isinstance(step.definition, Condition):
        results = Results(trace, trace.chain.as_decision(step))
        result = replace(result, tests=tuple(results.tests(step.definition)))
    return replace(result, working=working(trace, step))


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
    if basics.answer is not None:
        basics = replace(basics, probability=_probability(trace, model))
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


def _probability(trace: Trace, model: Model) -> ProbabilityResult | None:
    if model.probability is None or model.probability.argument in trace.open:
        return None
    argument = working(trace, model.probability.argument.as_let)
    share = None if argument.value is None else float(logistic(argument.value))
    return ProbabilityResult(model.probability.label, share, argument)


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
