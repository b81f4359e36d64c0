"""`diff`: whether two rule sets answer alike on every possible row, and where they do not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, count, quote
from rulebridge._support.validation import require_whole
from rulebridge.analysis.cases import cases_for
from rulebridge.analysis.cases.case import fitted
from rulebridge.analysis.diff.bases import BaseComparison, have_like_odds
from rulebridge.analysis.diff.changes import changes
from rulebridge.analysis.diff.difference import Difference
from rulebridge.analysis.diff.effect import (
    Effect,
    column_of_outcomes,
    effect_on_classifiers,
    with_outcomes,
)
from rulebridge.analysis.diff.regions import listed_regions, why_undecided
from rulebridge.analysis.diff.rule_changes import outcome_keys
from rulebridge.analysis.logic import SUPPORT, budget_for
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.wording import GRADED, Witness
from rulebridge.model import (
    Between,
    Compare,
    Domain,
    Kind,
    Like,
    Model,
    Row,
    Scale,
    Value,
    domain_of,
    map_tests,
    same_ranks,
    tests_in,
    values_in,
)
from rulebridge.model.retyping import as_domain, typed_test
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.runtime import Decisions
from rulebridge.tables.columns import NOUNS
from rulebridge.tables.frames import Table, as_frame

_TRIED = 10_000


def diff(
    old: RuleSet,
    new: RuleSet,
    data: Table | None = None,
    *,
    decision: str | None = None,
    target: str | None = None,
    positive: Value | None = None,
    regions: int = 20,
    effort: float = 1,
) -> Difference:
    """Prove that two rule sets answer alike on every possible row, or say where they do not.

    At most `regions` are listed. With `data`, the result tells which of its rows change their
    answer and, if it has the column `target`, what became of them, and how well each side does;
    `positive` is the outcome to look for. `effort` multiplies the work that may go into proofs.
    There is no proof about imported rules that have `caveats`.

    The verdict is on the answer and the outputs of the main decision, or of the one that `decision`
    names. `results` has one for each other step that both sides have.
    """
    require_whole("regions", regions, least=1)
    old, new = sides_of(old, new, decision)
    before, after, budget = old.model, new.model, budget_for(effort)
    for model in (before, after):
        SUPPORT.require(model, "`diff`")
    caveats = list(dict.fromkeys([*old.caveats, *new.caveats, *_unlike_types(before, after)]))
    if before.probability and after.probability and not have_like_odds(before, after):
        caveats.append("the `probability` lines are about different classes")
    after = in_types_of(before, after)
    before = in_types_of(after, before)
    _require_same_types(before, after)
    frame = None if data is None else as_frame(data, before, after)
    if before.is_classifier and after.is_classifier:
        effect = None if frame is None else effect_on_classifiers(before, after, frame)
        found = _compared(before, after, frame, effect, regions, budget)
    else:
        found = BaseComparison(before, after, effort).difference(regions, frame)
    column = None if frame is None else column_of_outcomes([after, before], frame, target)
    if frame is not None and found.effect is not None and column is not None:
        effect = with_outcomes(found.effect, before.pruned, after.pruned, frame, column, positive)
        found = replace(found, effect=effect)
    return _qualified(found, caveats) if caveats else found


def sides_of(old: RuleSet, new: RuleSet, decision: str | None) -> tuple[RuleSet, RuleSet]:
    """With that decision as the main one. A side that has only one may call it otherwise."""
    names = [[own.name for own in model_of(rules).decisions] for rules in (old, new)]
    if decision is None:
        return old, new
    is_known = any(decision in own for own in names)
    first, second = (
        rules if is_known and len(own) == 1 else rules.decision(decision)
        for rules, own in zip((old, new), names, strict=True)
    )
    return first, second


def _qualified(found: Difference, caveats: Sequence[str]) -> Difference:
    """Weaken a result whose comparison left something out: a proof becomes undecided."""
    reasons = "; ".join(caveats)
    results = (replace(own, equivalent=None) if own.equivalent else own for own in found.results)
    found = replace(found, results=tuple(results))
    if found.equivalent:
        verdict = f"undecided: no difference was found, but that is no proof: {reasons}"
        return replace(found, equivalent=None, undecided=verdict)
    doubt = f"the comparison is not exact: {reasons}"
    return replace(found, undecided=f"{found.undecided}; {doubt}" if found.undecided else doubt)


def _compared(
    before: Model,
    after: Model,
    frame: pd.DataFrame | None,
    effect: Effect | None,
    regions: int,
    budget: int,
) -> Difference:
    edits = tuple(changes(before, after))
    if (
        outcome_keys(before) == outcome_keys(after)
        and before.policy is after.policy
        and (not before.policy.is_weighted or same_ranks(before, after))
    ):
        return Difference(True, None, (), None, edits, effect)

    if any(model.policy.is_graded and model.rules for model in (before, after)):
        reason = GRADED
    else:
        contrast = Contrast(before, after, budget)
        found, more = listed_regions(contrast, regions)
        if found or not more:
            witness = found[0].witness if found else None
            return Difference(not found, witness, found, more, edits, effect)
        reason = why_undecided(contrast.space)
    witness, tried = _try_rows(before, after, frame)
    if witness is not None:
        return Difference(False, witness, (), f"the regions are undecided: {reason}", edits, effect)
    verdict = f"undecided: {reason}; the two agree on the {count(tried, 'row')} that were tried"
    return Difference(None, None, (), verdict, edits, effect)


def in_types_of(other: Model, model: Model) -> Model:
    """Give `model` booleans and dates where `other` has them, and it has 1 and 0 or ISO text."""
    if not model.is_classifier:
        return model
    attributes = dict(model.attribute)
    for name, domain in other.inputs.items():
        if _stands_for(model, name, domain):
            attributes[name] = replace(attributes[name], kind=Kind(domain.value), values=())
    if attributes == model.attribute or any(isinstance(r.condition, Like) for r in model.rules):
        return model
    typed = (
        replace(rule, condition=map_tests(normal, lambda t: typed_test(t, attributes[t.attribute])))
        for rule, normal in zip(model.rules, model.conditions, strict=True)
    )
    return replace(model, attributes=tuple(attributes.values()), rules=tuple(typed))


def _stands_for(model: Model, name: str, domain: Domain) -> bool:
    """Whether an attribute of another type is tested just as a boolean or a date would be."""
    if domain not in (Domain.BOOLEAN, Domain.DATE):
        return False
    if model.tested.get(name) in (None, domain, Domain.ANY):
        return False
    values = (value for test in model.tests if test.attribute == name for value in values_in(test))
    if any(domain_of(as_domain(value, domain)) is not domain for value in values):
        return False
    conditions = (c for position in range(len(model.rules)) for c in model.conditions_of(position))
    tests = (test for c in conditions for test in tests_in(c) if test.attribute == name)
    return domain is Domain.DATE or not any(isinstance(test, Compare | Between) for test in tests)


def _different_domains(old: Model, new: Model) -> Iterator[tuple[str, Domain, Domain]]:
    for name, first in old.inputs.items():
        second = new.inputs.get(name, first)
        if first is not second and Domain.ANY not in (first, second):
            yield name, first, second


def _unlike_types(old: Model, new: Model) -> Iterator[str]:
    """The columns that the two sides do not read alike, which logic takes no account of."""
    for name in (name for name in old.inputs if name in new.inputs):
        scales = {model.attribute[name].scale or Scale.PERCENT for model in (old, new)}
        if len(scales) > 1:
            yield f"one side reads 15% in {quote(name)} as 15, and the other as 0.15"
    for name, first, second in _different_domains(old, new):
        yield (
            f"{quote(name)} holds {NOUNS[first]} in the old rules and {NOUNS[second]} in the new, "
            "so only the rows that suit both were compared"
        )


def _require_same_types(old: Model, new: Model) -> None:
    for name, first, second in _different_domains(old, new):
        raise RulebridgeError(
            f"column {quote(name)} holds {NOUNS[first]} in the old rules, and {NOUNS[second]} in "
            "the new",
            "no row suits both, so correct one of them",
        )


def _try_rows(old: Model, new: Model, frame: pd.DataFrame | None) -> tuple[Witness | None, int]:
    """A row with different answers among the user's and those that `verify` would build."""
    rows: list[Row] = []
    if frame is not None:
        before, after = (Decisions.of(model, frame).rows() for model in (old, new))
        rows += ({**b, **a} for a, b in zip(before, after, strict=True))
    rows += (case.row for model in (old, new) for case in cases_for(model, _TRIED).cases)
    domains = {name: model.attribute[name].domain for model in (old, new) for name in model.inputs}
    domains |= {name: own for name, own in old.inputs.items() if own is not Domain.ANY}
    rows = [fitted(row, domains) for row in rows]
    answers = (Decisions.of_rows(model, rows).answers() for model in (old, new))
    differing = (row for row, first, second in zip(rows, *answers, strict=True) if first != second)
    return next((dict.fromkeys(domains) | dict(row) for row in differing), None), len(rows)
