"""A search for rows that put each spot into each of its situations, and let a fault there show.

In each round, a spot changes its best rows so far: it draws some cells anew, takes cells from the
rows of other spots, and moves one input up to a threshold. Many spots share each run of the
evaluator.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from rulebridge._support.diagnostics import log
from rulebridge.analysis.cases.draws import Draws
from rulebridge.analysis.cases.faults import Faults, changes_in
from rulebridge.analysis.cases.situation import Situation
from rulebridge.analysis.cases.spots import Spot
from rulebridge.analysis.crossings.lines import Indexes, Lines, points_around
from rulebridge.analysis.crossings.sheet import Sheet, part_of
from rulebridge.analysis.crossings.values import is_continuous
from rulebridge.model import FIRST, And, AtLeast, Between, Compare, Model, Normal, Or, tests_in
from rulebridge.runtime.block import Block
from rulebridge.runtime.steps import Steps
from rulebridge.tables.columns import Floats, as_float

#: Where a fault shows: nowhere, in some decision, or in a value that is compared.
NOWHERE, IN_A_STEP, COMPARED = range(3)
#: How many spots share a run of the evaluator.
_GROUP = 80
#: In each round, for each spot: the rows that it keeps, changes, borrows, and moves along a line.
_KEPT, _CHANGED, _BORROWED, _MOVED = 12, 96, 32, 8
#: A spot stops after so many rounds without progress: the first if it lacks nothing.
_PATIENCE, _ROUNDS = (2, 8), 40


@dataclass
class Best:
    """The best row so far for one situation."""

    situation: Situation
    cells: Floats | None = None
    shows: int = -1
    distance: float = np.inf


@dataclass(eq=False)
class Quest:
    spot: Spot
    best: list[Best]
    #: Rows in which a fault at the spot shows, or that come nearest to that.
    promising: Floats
    #: The columns that the spot depends on, and those that its whole rule depends on.
    own: list[int]
    around: list[int]
    shortfall: float = np.inf
    idle_rounds: int = 0
    #: Groups of quests whose rows may suit this one too.
    lenders: list[list["Quest"]] = field(default_factory=list)

    @property
    def is_over(self) -> bool:
        lacks = any(own.shows < COMPARED for own in self.best)
        return self.idle_rounds >= _PATIENCE[lacks]

    def found(self, least: int = NOWHERE) -> list[Floats]:
        return [own.cells for own in self.best if own.cells is not None and own.shows >= least]


class Search:
    def __init__(
        self, sheet: Sheet, draws: Draws, spots: Sequence[Spot], observed: Sequence[str]
    ) -> None:
        self._sheet, self._draws, self._rng, self._observed = sheet, draws, draws.rng, observed
        self._drawn = draws.rows(1000)
        decisions = (step for step in sheet.chain.before(observed) if isinstance(step, Model))
        self._concluded = [given.name for decision in decisions for given in decision.gives]
        self.quests = list(map(self._quest, spots))
        _relate(self.quests)

    def run(self, budget: int) -> bool:
        """Return whether it came to its end. `budget` limits the rows tried times the spots."""
        groups = [self.quests[i : i + _GROUP] for i in range(0, len(self.quests), _GROUP)]
        faults: dict[int, Faults] = {}
        for turn in range(1, _ROUNDS + 1):
            self._drawn = self._draws.rows(len(self._drawn))
            for number, group in enumerate(groups):
                if not (going := [quest for quest in group if not quest.is_over]):
                    continue
                if budget < 0:
                    return False
                log.info(f"searching for cases, in round {turn}")
                if number not in faults:
                    faults[number] = Faults(self._sheet, [quest.spot for quest in group])
                tried = self._round(going, [group.index(quest) for quest in going], faults[number])
                budget -= tried * len(self.quests)
        return True

    def _quest(self, spot: Spot) -> Quest:
        def columns(names: Sequence[str]) -> list[int]:
            return sorted(self._sheet.position[name] for name in self._sheet.inputs_of(names))

        best = list(map(Best, spot.situations))
        own, around = columns(spot.uses), columns(_tested_beside(spot) or spot.uses)
        return Quest(spot, best, self._some(self._drawn, _KEPT), own, around)

    def _round(self, quests: list[Quest], numbers: list[int], faults: Faults) -> int:
        """Return how many rows were tried."""
        parents = [np.vstack([quest.promising, *quest.found()]) for quest in quests]
        moved = self._moved(quests, parents)
        batches = [
            np.vstack([old, new, *self._changed(quest, old)])
            for quest, old, new in zip(quests, parents, moved, strict=True)
        ]
        sizes, cells = list(map(len, batches)), np.vstack(batches)
        read = [(*quest.spot.uses, *_tested_beside(quest.spot)) for quest in quests]
        named = self._concluded
        wanted = {*named, *self._observed, *(name for names in read for name in names)}
        steps = faults.run(cells, np.repeat(numbers, sizes), wanted)
        shows = np.zeros((2, len(cells)), int)
        for level, names in ((IN_A_STEP, named), (COMPARED, self._observed)):
            for name in names:
                shows[changes_in(steps.results[name])] = level
        block, start = Block(steps.results, len(cells), {}), 0
        for quest, batch, names in zip(quests, batches, read, strict=True):
            rows = slice(start, start := start + len(batch))
            own = part_of(block, names, rows)
            self._choose(
                quest, batch, own, shows[:, rows], _shortfalls(quest.spot, own, steps, rows)
            )
        return len(cells)

    def _choose(
        self, quest: Quest, cells: Floats, block: Block, shows: Indexes, shortfalls: Floats
    ) -> None:
        by_drift = {-1: shows[0], 1: shows[1], 0: shows.max(axis=0)}
        order = np.lexsort((self._rng.random(len(cells)), shortfalls, -by_drift[0]))
        quest.promising = cells[order[:_KEPT]]
        has_advanced = bool(shortfalls.min() < quest.shortfall - 0.05)
        quest.shortfall = min(quest.shortfall, shortfalls.min())
        for best in quest.best:
            with np.errstate(all="ignore"):
                distances = best.situation.distance(block)
            levels = np.where(np.isnan(distances), -1, by_drift[best.situation.drift])
            if (level := levels.max()) < max(best.shows, NOWHERE):
                continue
            row = np.where(levels == level, distances, np.inf).argmin()
            if levels[row] == level and (level > best.shows or distances[row] < best.distance):
                has_advanced |= level > best.shows or distances[row] * 2 < best.distance > 1e-9
                best.cells, best.shows, best.distance = cells[row].copy(), level, distances[row]
        quest.idle_rounds = 0 if has_advanced else quest.idle_rounds + 1

    def _changed(self, quest: Quest, parents: Floats) -> Iterator[Floats]:
        rng, width = self._rng, parents.shape[1]
        lenders = (group[i] for group in quest.lenders for i in rng.integers(len(group), size=3))
        borrowed = np.vstack([own for q in lenders for own in (q.promising, *q.found(IN_A_STEP))])
        yield self._some(borrowed, _BORROWED)
        yield self._some(self._drawn, _BORROWED)
        # A row changes a few cells of its rule, a few of all, half of those that the spot does not
        # read, or all that its rule does not read.
        chances = np.zeros((4, width))
        chances[0, quest.around] = 1.5 / max(len(quest.around), 2)
        chances[1], chances[2] = 2 / max(width, 4), 0.5
        chances[2, quest.own] = 0
        chances[3] = 1
        chances[3, quest.around] = 0
        changes = rng.random((_CHANGED, width)) < chances[rng.integers(4, size=_CHANGED)]
        new = np.vstack([self._some(own, _CHANGED // 2) for own in (borrowed, self._drawn)])
        yield np.where(changes, new, self._some(parents, _CHANGED))
        for best in quest.best:
            if best.shows < COMPARED or best.distance > 0:
                for setting in best.situation.settings:
                    rows = self._some(quest.promising, 6)
                    rows[:, [self._sheet.position[name] for name in setting]] = [*setting.values()]
                    yield rows

    def _moved(self, quests: list[Quest], parents: list[Floats]) -> list[Floats]:
        """For each quest, rows on both sides of a jump of one of its gauges."""
        sheet, rng = self._sheet, self._rng
        owners, gauges, starts, columns = [], [], [], []
        for number, (quest, rows) in enumerate(zip(quests, parents, strict=True)):
            movable = [column for column in quest.own if is_continuous(sheet.attributes[column])]
            if movable and quest.spot.gauges:
                chosen = np.sort(rng.integers(len(quest.spot.gauges), size=_MOVED))
                owners += [number] * _MOVED
                gauges += [quest.spot.gauges[i] for i in chosen]
                starts.append(self._some(np.vstack([rows, *self._set(quest)]), _MOVED))
                columns.append(rng.choice(movable, _MOVED))
        if not owners:
            return [rows[:0] for rows in parents]
        cells, moving = np.vstack(starts), np.concatenate(columns)
        lines = Lines(sheet, gauges, cells, moving)
        found, below, above = lines.edges(points_around(lines), rng)
        both = np.tile(found, 2)
        ends = cells[both]
        ends[np.arange(len(both)), moving[both]] = np.append(below, above)
        owned = np.array(owners)[both]
        return [ends[owned == number] for number in range(len(quests))]

    def _set(self, quest: Quest) -> Iterator[Floats]:
        """Rows with the settings of the situations that are still lacking, and no cell missing."""
        for best in quest.best:
            for setting in best.situation.settings if best.shows < COMPARED else ():
                if not np.isnan(values := [*setting.values()]).any():
                    rows = self._some(quest.promising, 3)
                    rows[:, [self._sheet.position[name] for name in setting]] = values
                    yield rows

    def _some(self, cells: Floats, size: int) -> Floats:
        return cells[self._rng.integers(len(cells), size=size)]


def _relate(quests: Sequence[Quest]) -> None:
    """A spot borrows from its own rule and the next, from its step, and from spots that use it."""
    users, in_step, in_rule = (defaultdict[object, list[Quest]](list) for _ in range(3))
    for quest in quests:
        for name in quest.spot.uses:
            users[name].append(quest)
        in_step[quest.spot.step.name].append(quest)
        in_rule[quest.spot.step.name, quest.spot.rule].append(quest)
    for quest in quests:
        step = quest.spot.step
        using = (users[given.name] for given in step.gives)
        quest.lenders = [
            in_rule[step.name, quest.spot.rule],
            in_step[step.name],
            *filter(None, using),
        ]
        if quest.spot.rule is not None and (below := in_rule[step.name, quest.spot.rule + 1]):
            quest.lenders += [below, below]


def _tested_beside(spot: Spot) -> list[str]:
    """What the rest of its rule tests."""
    if not isinstance(spot.step, Model) or spot.rule is None:
        return []
    return [test.attribute for test in tests_in(spot.step.rules[spot.rule].condition)]


def _shortfalls(spot: Spot, block: Block, steps: Steps, rows: slice) -> Floats:
    """How far each row is from having the spot's rule fire, with none before it."""
    decision = spot.step
    if not isinstance(decision, Model) or spot.rule is None or decision.policy.is_graded:
        return np.zeros(block.size)
    shortfalls = _shortfall(decision.conditions[spot.rule], block)
    if decision.policy is FIRST:
        early = spot.rule - steps.positions[decision.name][rows].astype(float)
        shortfalls += np.where(early > 0, 0.2 + 0.2 * early / len(decision.rules), 0)
    return shortfalls


def _shortfall(condition: Normal, block: Block) -> Floats:
    """About how many tests would have to change for the condition to hold."""
    match condition:
        case Between():
            return _shortfall(And(condition.sides), block)
        case And(parts):
            return np.zeros(block.size) + sum(_shortfall(part, block) for part in parts)
        case Or(parts) if parts:
            return np.asarray(np.minimum.reduce([_shortfall(part, block) for part in parts]))
        case AtLeast(needed, members):
            points = sum(block.holds(member.condition) * member.weight for member in members)
            return np.asarray(np.maximum(needed - points, 0), float)
        case Compare(name, _, value):
            gaps = np.log1p(np.abs(np.asarray(block.columns[name]) - as_float(value)))
            far = 1 - 0.5 / (1 + np.nan_to_num(gaps, nan=np.inf))
            return np.where(block.holds(condition), 0.0, far)
    return np.where(block.holds(condition), 0.0, 1.0)
