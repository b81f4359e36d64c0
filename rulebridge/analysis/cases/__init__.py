"""Rows on which a wrong export would give itself away."""

import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from itertools import chain, islice

from rulebridge._support.diagnostics import log
from rulebridge.analysis.cases.case import BLANKS, Case, Cases
from rulebridge.analysis.cases.graded import graded_cases
from rulebridge.analysis.cases.probes import ListProbes, VoteProbes
from rulebridge.analysis.cases.whole_bases import whole_base_cases
from rulebridge.analysis.logic import Axis, Space
from rulebridge.model import CLOSEST, FIRST, VOTE, Domain, Model, Policy, Support, Value

_PROBES: dict[Policy, type[ListProbes | VoteProbes]] = {FIRST: ListProbes, VOTE: VoteProbes}
_RANDOM_ROWS = 500
#: The solver's budget for each case that may be built.
_STEPS = 5000
_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST))


def cases_for(model: Model, limit: int, observed: Sequence[str] = ()) -> Cases:
    """At most `limit` distinct cases, the most telling first, and the same ones each time.

    `observed` are the keys of the results that will be compared, beside the main answer.
    """
    if not model.is_classifier:
        return whole_base_cases(model, limit, observed, min(_RANDOM_ROWS, limit // 4))
    _SUPPORT.require(model, "`verify`")
    space, rng = Space(model), random.Random(0)
    drawn = list(islice(_random_cases(model, space, rng), min(_RANDOM_ROWS, limit // 4)))
    built: Iterable[Case]
    if model.policy.is_graded:
        built = graded_cases(model, space, drawn, rng)
    else:
        probes = _PROBES[model.policy_in_effect](space, model)
        space.circuit.budget = _STEPS * max(limit, 1000)
        built = probes.cases()
    distinct: dict[str, Case] = {}
    complete = True
    for case in _with_times(chain([Case({}, "all values are missing")], built), space):
        if len(distinct) == limit - len(drawn):
            complete = False
            break
        if distinct.setdefault(case.key, case) is case and len(distinct) % 1000 == 0:
            log.info(f"built {len(distinct):,} cases")
    for case in drawn:
        distinct.setdefault(case.key, case)
    return Cases(
        list(distinct.values()), complete and not (space.circuit.undecided or space.circuit.spent)
    )


def _with_times(cases: Iterable[Case], space: Space) -> Iterator[Case]:
    """After a case on a day that the rules name, the same late on that day."""
    days = {
        n: axis.position for n, axis in space.axes.items() if axis.attribute.domain is Domain.DATE
    }
    for case in cases:
        yield case
        late = {
            name: datetime.combine(day, time(23, 59))
            for name, named in days.items()
            if isinstance(day := case.row.get(name), date) and day in named
        }
        if late:
            yield Case({**case.row, **late}, f"{case.purpose}, with a time of day")


def _random_cases(model: Model, space: Space, rng: random.Random) -> Iterator[Case]:
    """They stand a chance against what the rules cannot foresee, such as a rule that was added."""
    axes = {a.name: space.axes.get(a.name) or Axis(space.circuit, a, ()) for a in model.attributes}
    while True:
        yield Case({name: _draw(axis, rng) for name, axis in axes.items()}, "a random row")


def _draw(axis: Axis, rng: random.Random) -> Value | None:
    attribute, chance = axis.attribute, rng.random()
    if chance < 0.1:
        return rng.choice([None, BLANKS.get(attribute.domain)])
    if attribute.domain is Domain.NUMBER and not attribute.values:
        if attribute.range is not None and chance < 0.6:
            share = rng.random()
            return attribute.range[0] * share + attribute.range[1] * (1 - share)
        if chance < 0.3 or len(axis.cells) == 1:
            return rng.choice([-1, 0, 1, 1, 1]) * round(10 ** rng.uniform(-1, 6), 2)
    return rng.choice(axis.cells).example
