"""Putting an `Explanation` together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import nearest, quote, suggest
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.analysis.explain.case import PartialRow, Row
from rulebridge.analysis.explain.changes import changes_of
from rulebridge.analysis.explain.parts import RuleResult
from rulebridge.analysis.explain.results import Results
from rulebridge.analysis.explain.summary import Explanation
from rulebridge.analysis.explain.typed import attribute_named
from rulebridge.model import CLOSEST, FIRST, VOTE, Like, Model, Support, canonical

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
