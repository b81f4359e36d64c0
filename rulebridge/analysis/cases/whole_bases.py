"""Cases for a rule base that is more than a classifier. Its formulas are beyond the SAT solver."""

import random
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import cycle

import numpy as np

from rulebridge.analysis.cases.case import BLANKS, Case, Cases
from rulebridge.analysis.cases.draws import Draws
from rulebridge.analysis.cases.graded import borders
from rulebridge.analysis.cases.search import COMPARED, Search
from rulebridge.analysis.cases.spots import Spot, spots_of
from rulebridge.analysis.crossings.gauges import formulas_of, values_in_block
from rulebridge.analysis.crossings.sheet import Sheet
from rulebridge.model import Kind, Model, Row
from rulebridge.model.formulas import Operation, parts_of
from rulebridge.runtime.arithmetic import OPERATIONS
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import Floats

#: The search's budget for each case that may be built.
_EFFORT = 100_000
#: A result between this and its inverse is an ordinary double, also when `round` scales it.
_LARGEST = 1e290
#: How many further rows are kept for each spot.
_SPARE = 6
#: How many pairs of rows are bisected for each decision under `closest`.
_PAIRS = 100


def whole_base_cases(model: Model, limit: int, observed: Sequence[str], drawn: int) -> Cases:
    """`drawn` of the cases are random rows."""
    sheet, chain = Sheet(model), model.chain
    observed = [chain.main.name, *observed]
    if chain.main.probability is not None and set(observed) >= set(chain.results):
        observed.append(chain.main.probability.argument)
    draws, steps = Draws(sheet), chain.before(observed)
    search = Search(sheet, draws, list(spots_of(sheet, steps)), observed)
    has_ended = search.run(_EFFORT * max(limit, 1000))

    built, others = [Case({}, "all values are missing")], list[Case]()
    unmet, hidden = [], []
    found = [(quest.spot, best) for quest in search.quests for best in quest.best]
    nothing = np.full(len(sheet.position), np.nan)
    cells = np.array([nothing, *(nothing if b.cells is None else b.cells for _, b in found)])[1:]
    for (spot, best), row, fits in zip(found, sheet.rows(cells), _fit(sheet, cells), strict=True):
        case, is_met = Case(row, f"{best.situation.what} {spot.title}"), best.cells is not None
        if is_met and fits:
            built.append(case)
            others += _written_otherwise(sheet, spot, case)
        if best.situation.is_required and not (is_met and fits):
            unmet.append(case.purpose)
        elif best.situation.is_required and best.shows < COMPARED:
            hidden.append(case.purpose)

    if search.quests:
        others += _spare_cases(sheet, search)
    cells = draws.rows(drawn)
    rows = sheet.rows(cells[_fit(sheet, cells)])
    for step in steps:
        if isinstance(step, Model) and step.policy.is_graded:
            built += _borders(model.decision(str(step.name)), [*(c.row for c in built), *rows])
    distinct = _distinct([*built, *others])
    randoms = (Case(row, "a random row") for row in rows)
    return Cases(
        _distinct([*distinct[: limit - drawn], *randoms]),
        has_ended and len(distinct) <= limit - drawn,
        tuple(dict.fromkeys(unmet)),
        tuple(dict.fromkeys(hidden)),
    )


def _spare_cases(sheet: Sheet, search: Search) -> Iterator[Case]:
    """A mistake can give the right value on one row by chance, but hardly on several."""
    cells = np.vstack([quest.promising[:_SPARE] for quest in search.quests])
    titles = (quest.spot.title for quest in search.quests for _ in range(_SPARE))
    for title, row, fits in zip(titles, sheet.rows(cells), _fit(sheet, cells), strict=True):
        if fits:
            yield Case(row, f"a row near {title}")


def _distinct(cases: Sequence[Case]) -> list[Case]:
    first: dict[str, Case] = {}
    for case in cases:
        first.setdefault(case.key, case)
    return list(first.values())


def _fit(sheet: Sheet, cells: Floats) -> Mask:
    """The rows in which no formula comes near overflow or underflow, where engines part ways."""
    formulas = list(formulas_of(sheet.chain.steps))
    block = sheet.run(cells, {name for step, _ in formulas for name in step.uses})
    fits = ~np.isinf(cells).any(axis=1)
    for part in {part for _, formula in formulas for part in parts_of(formula)}:
        if not isinstance(part, Operation):
            continue
        so_far = values_in_block(part.operands[0], block)
        for operand in part.operands[1:]:
            values = values_in_block(operand, block)
            is_scaled = (so_far != 0) & (values != 0) & (part.operator in "*/")
            with np.errstate(all="ignore"):
                so_far = OPERATIONS[part.operator](so_far, values)
            sizes = np.abs(so_far)
            fits &= ~((sizes > _LARGEST) | (is_scaled & (sizes < 1 / _LARGEST)))
    return np.asarray(fits)


def _written_otherwise(sheet: Sheet, spot: Spot, case: Case) -> Iterator[Case]:
    """The same row with NaN or empty text for what the spot lacks, and with times on its dates."""
    own = [a for a in sheet.attributes if a.name in spot.uses and spot.part is not None]
    blanks = {a.name: BLANKS.get(a.domain) for a in own if case.row[a.name] is None}
    if any(value is not None for value in blanks.values()):
        yield Case({**case.row, **blanks}, case.purpose)
    days = {a.name: day for a in own if a.kind is Kind.DATE and (day := case.row[a.name])}
    for times in ([time(23, 59), time(0, 1)], [time(0, 1), time(23, 59)])[: len(days)]:
        timed = {
            name: datetime.combine(day, at)
            for (name, day), at in zip(days.items(), cycle(times))
            if isinstance(day, date)
        }
        yield Case({**case.row, **timed}, f"{case.purpose}, with a time of day")


def _borders(model: Model, rows: Sequence[Row]) -> Iterator[Case]:
    rng = random.Random(0)
    pairs = [(rng.choice(rows), rng.choice(rows)) for _ in range(_PAIRS)]
    for row in borders(model, pairs, rng):
        yield Case(row, "a border between two answers")
