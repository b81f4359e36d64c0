"""Cases for `first` and `vote`, from the SAT solver.

A case for a test is one in which that test alone decides the answer: the rest of its condition
leaves the rule to it, and the other rules leave the answer to the rule. An export that gets the
test wrong for that value must then answer differently. This is what avionics calls modified
condition/decision coverage, taken at each value where a mistake could lie.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations, pairwise, takewhile
from typing import NamedTuple

from rulebridge._support.diagnostics import shorten
from rulebridge.analysis.cases.case import BLANKS, Case, fitting_row, nearby_cases, rule_name
from rulebridge.analysis.logic import ListLogic, Lit, Logic, Space, VoteLogic
from rulebridge.analysis.logic.boxes import Box, Boxes, shared
from rulebridge.analysis.logic.list_search import GaveUpError, ListSearch, is_long
from rulebridge.analysis.logic.trials import Point
from rulebridge.language import print_condition
from rulebridge.language.spelling import spell
from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Compare,
    Domain,
    Kind,
    Missing,
    Model,
    Normal,
    OneOf,
    Or,
    Row,
    Value,
    values_in,
)

Leaf = Compare | OneOf | Missing
#: Each question gives a case, or None where there is no such row.
Found = Iterator[Case | None]


class _Around(NamedTuple):
    """What must hold for a rule's whole condition to follow one of its tests."""

    literals: list[Lit]
    #: The same as a box, if it is one and a search can use it.
    box: Box | None


class Probes(ABC):
    rules: Logic

    def __init__(self, space: Space, model: Model) -> None:
        self.space, self.circuit, self.model = space, space.circuit, model
        #: For each rule that `outcomes` has found one for, a row that it decides.
        self.decided: dict[int, Row] = {}
        self.boxes = Boxes(space)
        #: What answers most questions about a long list sooner than the solver.
        self.search: ListSearch | None = None
        self._tests: list[list[_TestCases]] = []

    def cases(self) -> Iterator[Case]:
        """If the solver's budget runs out, plainer cases stand in for the rest."""
        found = chain(
            self.outcomes(),
            self._each_test(_TestCases.named_values),
            self.precedence(),
            self._each_test(_TestCases.absent_values),
            self._each_test(_TestCases.other_values),
        )
        yield from filter(None, takewhile(lambda _: not self.circuit.spent, found))
        if self.circuit.undecided or self.circuit.spent:
            model, space = self.model, Space(self.model)
            positions = range(len(model.rules))
            rows = {p: self.decided.get(p) or fitting_row(model, space, p) for p in positions}
            yield from nearby_cases(model, space, rows)

    @abstractmethod
    def outcomes(self) -> Found:
        """Rows that each rule decides."""

    @abstractmethod
    def precedence(self) -> Found:
        """Rows that turn on how the policy weighs one rule against another."""

    def find(self, assumptions: Sequence[Lit], purpose: str) -> Case | None:
        return Case(self.space.row(), purpose) if self.circuit.solve(assumptions) else None

    def at(self, point: Point | None, purpose: str) -> Case | None:
        return None if point is None else Case(self.boxes.row(point), purpose)

    def nearest(self, steps: int, within: Callable[[int], list[Lit]], purpose: str) -> Case | None:
        return _least(steps, lambda step: self.find(within(step), purpose))

    def _each_test(self, probe: Callable[["_TestCases"], Found]) -> Found:
        for position, condition in enumerate(self.model.conditions):
            if position == len(self._tests):
                leaves = self._leaves(condition, _Around([], {} if self.search else None))
                self._tests.append([_TestCases(self, position, *leaf) for leaf in leaves])
            for test in self._tests[position]:
                yield from probe(test)

    def _leaves(self, condition: Normal, around: _Around) -> Iterator[tuple[Leaf, _Around]]:
        """Each test, with what must hold for the whole condition to follow it."""
        space, circuit = self.space, self.circuit
        match condition:
            case Between():
                yield from self._leaves(And(condition.sides), around)
            case And(parts) | Or(parts):
                # A test that stands twice is one test.
                sign = 1 if isinstance(condition, And) else -1
                distinct = {sign * space.holds(part): part for part in parts}
                boxes = {own: self._box(part, holds=sign > 0) for own, part in distinct.items()}
                for own, part in distinct.items():
                    others, box = [other for other in distinct if other != own], around.box
                    for other in map(boxes.get, others):
                        box = None if box is None or other is None else shared(box, other)
                    yield from self._leaves(part, _Around(around.literals + others, box))
            case AtLeast(needed, members):
                points = space.points(condition)
                for member in members:
                    barely = -circuit.at_least(points, needed + member.weight)
                    nearly = circuit.at_least(points, needed - member.weight)
                    holds, enough = space.holds(member.condition), circuit.at_least(points, needed)
                    tips = [
                        circuit.choice(holds, barely, nearly),
                        circuit.choice(holds, enough, -enough),
                    ]
                    yield from self._leaves(member.condition, _Around(around.literals + tips, None))
            case Compare() | OneOf() | Missing():
                yield condition, around

    def _box(self, condition: Normal, *, holds: bool) -> Box | None:
        """The rows on which it holds, or fails, if they are a box and a search can use that."""
        if self.search is None:
            return None
        box, rest = self.boxes.of(condition)
        pieces = [box] if holds else self.boxes.without({}, box)
        return pieces[0] if len(pieces) == 1 and not rest else None


def _least(steps: int, attempt: Callable[[int], Case | None]) -> Case | None:
    """A case for the least of `range(steps)` that has one. A later step allows more."""
    found: list[Case] = []

    def succeeds(step: int) -> bool:
        if case := attempt(step):
            found.append(case)
        return case is not None

    if steps and not succeeds(0) and steps > 1 and succeeds(steps - 1):
        bisect_left(range(1, steps - 1), True, key=succeeds)
    return found[-1] if found else None


class _TestCases:
    """One test in one rule, and the values to try it on."""

    def __init__(self, probes: Probes, position: int, test: Leaf, around: _Around) -> None:
        self._probes, self._position, self._test, self._around = probes, position, test, around
        self._axis = probes.space.axes[test.attribute]
        self._where = (
            f"`{shorten(print_condition(test), 80)}` in {rule_name(probes.model, position)}"
        )
        self._named = sorted(self._axis.position[value] for value in values_in(test))

    def named_values(self) -> Found:
        test, cells = self._test, range(len(self._axis.cells))
        if isinstance(test, Missing):
            yield self._among(cells, f"a value for {self._where}")
        for cell in self._named:
            yield self._at(cell, "the threshold of" if isinstance(test, Compare) else "a value of")
        if isinstance(test, Compare):
            yield from self._sides()

    def absent_values(self) -> Found:
        test, axis = self._test, self._axis
        if missing := self._at(len(axis.cells), "no value for"):
            yield from (missing, self._with(missing, BLANKS.get(axis.attribute.domain)))
        if isinstance(test, OneOf) and isinstance(text := test.values[0], str):
            unseen = self._at(len(axis.cells) - 1, "an unseen value for")
            yield unseen
            yield from (
                unseen and self._with(unseen, like) for like in (text.swapcase(), f"{text} ")
            )

    def other_values(self) -> Found:
        axis = self._axis
        if isinstance(self._test, OneOf):
            for cell in sorted({*axis.position.values()} - {*self._named}):
                if axis.attribute.kind not in (Kind.NUMBER, Kind.DATE):
                    yield self._at(cell, "another value for")
            if axis.attribute.domain in (Domain.NUMBER, Domain.DATE):
                yield from self._sides()

    def _sides(self) -> Found:
        """The nearest values that count. Other rules may hide those next to a named one."""
        for low, high in pairwise([-1, *self._named, len(self._axis.cells)]):
            if low >= 0:
                yield self._nearest(range(low + 1, high), "above")
            if high < len(self._axis.cells):
                yield self._nearest(range(high - 1, low, -1), "below")

    def _nearest(self, cells: range, side: str) -> Case | None:
        def within(steps: int) -> Case | None:
            ends = sorted([cells[0], cells[steps]])
            return self._among(range(ends[0], ends[1] + 1), f"just {side} {self._where}")

        if not (case := _least(len(cells), within)):
            return None
        cell = self._axis.cells[self._axis.cell_of(case.row[self._test.attribute])]
        return self._with(case, cell.lowest if side == "above" else cell.highest)

    def _at(self, cell: int, what: str) -> Case | None:
        return self._among(range(cell, cell + 1), f"{what} {self._where}")

    def _among(self, cells: range, purpose: str) -> Case | None:
        """The value is in one of these cells, which the test treats alike, and the test decides.

        The cell after the last stands for a missing value.
        """
        probes, around, axis = self._probes, self._around, self._axis
        if probes.search and around.box is not None:
            mask = (1 << cells.stop) - (1 << cells.start)
            region = shared(around.box, {self._test.attribute: mask})
            with suppress(GaveUpError):
                return probes.at(probes.search.tipping(self._position, region), purpose)
        if cells.start == len(axis.cells):
            holds = isinstance(self._test, Missing) and not self._test.negated
            within = [-axis.present]
        else:
            holds, within = self._holds_in(cells.start), axis.within(cells)
        decides = probes.rules.matters(self._position, holds)
        return probes.find(decides + around.literals + within, purpose)

    def _holds_in(self, cell: int) -> bool:
        match test := self._test:
            case Compare():
                return cell in self._axis.passing(test)
            case OneOf():
                return (cell in self._named) != test.negated
            case Missing():
                return test.negated

    def _with(self, case: Case, value: Value | None) -> Case:
        return Case({**case.row, self._test.attribute: value}, case.purpose)


class ListProbes(Probes):
    def __init__(self, space: Space, model: Model) -> None:
        super().__init__(space, model)
        self.rules: ListLogic = ListLogic(space, model)
        if is_long(model):
            self.search = ListSearch(self.boxes, model)

    def outcomes(self) -> Found:
        yield self.find([self.rules.reaches[-1]], "no rule fires")
        for position in range(len(self.model.rules)):
            if case := self._decides(position):
                self.decided[position] = case.row
            yield case

    def precedence(self) -> Found:
        """For each rule, the shortest move up, and down, that would change an answer."""
        for position in range(len(self.model.rules)):
            yield self._overruled(position)
            yield self._overruling(position)

    def _decides(self, position: int) -> Case | None:
        """If it can be, a row that would get another answer without the rule."""
        rules, purpose = self.rules, f"{rule_name(self.model, position)} decides"
        if search := self.search:
            with suppress(GaveUpError):
                box = search.box(position)
                needed = self.at(search.tipping(position, box), purpose)
                return needed or self.at(search.reaching(position, box), purpose)
        needed = self.find(rules.matters(position, True), purpose)
        return needed or self.find([rules.reaches[position], rules.fires[position]], purpose)

    def _overruled(self, position: int) -> Case | None:
        purpose = f"an earlier rule overrules {rule_name(self.model, position)}"
        if self.search:
            with suppress(GaveUpError):
                return self.at(self.search.overruled(position), purpose)
        return self.nearest(position, lambda n: self.rules.moved_up(position, n + 1), purpose)

    def _overruling(self, position: int) -> Case | None:
        purpose = f"{rule_name(self.model, position)} overrules a later one"
        if self.search:
            with suppress(GaveUpError):
                return self.at(self.search.overruling(position), purpose)
        below = len(self.model.rules) - 1 - position
        return self.nearest(below, lambda n: self.rules.moved_down(position, n + 1), purpose)


class VoteProbes(Probes):
    def __init__(self, space: Space, model: Model) -> None:
        super().__init__(space, model)
        self.rules: VoteLogic = VoteLogic(space, model)

    def outcomes(self) -> Found:
        rules = self.rules
        yield self.find([-fires for fires in rules.fires], "no rule fires")
        for position, rule in enumerate(self.model.rules):
            purpose, fires = f"{rule_name(self.model, position)} votes", [rules.fires[position]]
            if case := self.find(rules.matters(position, True), f"{purpose}, and tips the count"):
                self.decided[position] = case.row
                yield case
                continue
            yield self.find(fires, purpose)
            for other in rules.code:
                if other != rule.label:
                    moved = {rule.label: -rule.weight, other: rule.weight}
                    yield self.find(fires + rules.swings(moved), f"{purpose} in a close count")

    def precedence(self) -> Found:
        for first, second in combinations(self.model.target.classes, 2):
            tied = [self.rules.leads(first), self.rules.leads(second)]
            yield self.find(tied, f"a tie between {spell(first)} and {spell(second)}")
        for position in range(len(self.model.rules)):
            yield from self._weights(position)

    def _weights(self, position: int) -> Found:
        """The least loss, and the least gain, of weight that would change an answer."""
        rule, fires = self.model.rules[position], self.rules.fires[position]
        purpose = f"the weight of {rule_name(self.model, position)} counts"

        def shifted(sign: int) -> Callable[[int], list[Lit]]:
            return lambda n: [fires, *self.rules.swings({rule.label: sign * (n + 1)})]

        yield self.nearest(rule.weight - 1, shifted(-1), purpose)
        yield self.nearest(sum(each.weight for each in self.model.rules), shifted(1), purpose)
