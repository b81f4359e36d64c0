"""`diff`: whether two rule sets answer alike on every possible row, and where they do not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, count, quote
from rulebridge._support.validation import require_whole
from rulebridge.analysis.cases import cases_for
from rulebridge.analysis.cases.case import fitted
from rulebridge.analysis.diff.changes import changes, outcome_keys
from rulebridge.analysis.diff.difference import Difference, Effect, regions_of
from rulebridge.analysis.logic import budget_for
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.wording import Witness
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    Between,
    Compare,
    Domain,
    Kind,
    Like,
    Model,
    Row,
    Scale,
    Support,
    domain_of,
    map_tests,
    same_ranks,
    tests_in,
    values_in,
)
from rulebridge.model.retyping import as_domain, typed_test
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.runtime import Decisions, evaluate
from rulebridge.tables.columns import NOUNS
from rulebridge.tables.frames import Table, as_frame, names_of

_TRIED = 10_000
_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST))


def diff(
    old: RuleSet,
    new: RuleSet,
    data: Table | None = None,
    *,
    target: str | None = None,
    regions: int = 20,
    effort: float = 1,
) -> Difference:
    """Prove that two rule sets answer alike on every possible row, or say where they do not.

    At most `regions` are listed. With `data`, the result tells which of its rows change their
    answer and, if it has the column `target`, the accuracy. `effort` multiplies the work that may
    go into proofs. There is no proof about imported rules that have `caveats`.
    """
    require_whole("regions", regions, least=1)
    before, after, budget = model_of(old), model_of(new), budget_for(effort)
    for model in (before, after):
        _SUPPORT.require(model, "`diff`")
    caveats = list(dict.fromkeys([*old.caveats, *new.caveats, *_unlike_types(before, after)]))
    after = in_types_of(before, after)
    before = in_types_of(after, before)
    _require_same_types(before, after)
    frame = None if data is None else as_frame(data, before, after)
    effect = None if frame is None else _effect(before, after, frame, target)
    found = _compared(before, after, frame, effect, regions, budget)
    return _qualified(found, caveats) if caveats else found


def _qualified(found: Difference, caveats: Sequence[str]) -> Difference:
    """Weaken a result whose comparison left something out: a proof becomes undecided."""
    reasons = "; ".join(caveats)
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
        reason = "logic cannot reason about the distances of `policy closest`"
    else:
        contrast = Contrast(before, after, budget)
        found = tuple(islice(regions_of(contrast), regions + 1))
        unsettled = bool(contrast.circuit.undecided)
        reason = "the search reached its limit, which a higher `--effort` raises"
        if found or not unsettled:
            more = f"there may be more regions: {reason}" if unsettled else None
            more = "there are more regions; `--regions` lists more" if found[regions:] else more
            return Difference(
                not found, found[0].witness if found else None, found[:regions], more, edits, effect
            )
    witness, tried = _try_rows(before, after, frame)
    if witness is not None:
        return Difference(False, witness, (), f"the regions are undecided: {reason}", edits, effect)
    verdict = f"undecided: {reason}; the two agree on the {count(tried, 'row')} that were tried"
    return Difference(None, None, (), verdict, edits, effect)


def in_types_of(other: Model, model: Model) -> Model:
    """Give `model` booleans and dates where `other` has them, and it has 1 and 0 or ISO text."""
    attributes = dict(model.attribute)
    for name, domain in other.tested.items():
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


def _effect(old: Model, new: Model, frame: pd.DataFrame, target: str | None) -> Effect:
    pairs = zip(*(Decisions.of(model, frame).answers() for model in (old, new)), strict=True)
    flips = Counter(pair for pair in pairs if pair[0] != pair[1])
    named = (model.target.name for model in (new, old) if model.target.name in names_of(frame))
    accuracy = None
    if (target := target or next(named, None)) is not None:
        accuracy = evaluate(old, frame, target).accuracy, evaluate(new, frame, target).accuracy
    return Effect(len(frame), dict(flips.most_common()), accuracy)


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
