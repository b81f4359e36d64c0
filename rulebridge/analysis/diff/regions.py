"""The regions in which two decisions give different classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from rulebridge._support.diagnostics import listing
from rulebridge.analysis.logic import Space
from rulebridge.analysis.logic.boxes import Box, Boxes, meet
from rulebridge.analysis.logic.chain import ChainSpace
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.wording import NO_REAL_ROW, Witness, answer_text
from rulebridge.language import print_condition
from rulebridge.model import (
    And,
    Condition,
    Missing,
    Normal,
    Test,
    Value,
    all_of,
    map_tests,
    normalise,
)
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, complement, tidy, written


@dataclass(frozen=True)
class Region:
    """Every row that meets `where` and none of `unless` was answered `old`, and is now `new`."""

    where: str
    unless: tuple[str, ...]
    #: The same as one condition in rule text, or None if it is all rows.
    condition: str | None
    old: Value | None
    new: Value | None
    witness: Witness

    def __str__(self) -> str:
        rows = self.where
        if self.unless:
            rows += ", except where " + listing((f"({text})" for text in self.unless), 3)
        return f"{rows}: {answer_text(self.old)} \u2192 {answer_text(self.new)}"


def regions_of(contrast: Contrast) -> Iterator[Region]:
    """Yield regions that cover the whole difference, unless the solver gives up. They may overlap.

    Each starts from a row that no earlier region covers. It keeps just those facts about which
    rules fire on that row that force its two answers.
    """
    circuit, uncovered = contrast.circuit, [contrast.differ]
    conditions = {
        fires: condition
        for side in contrast.sides
        for fires, condition in zip(side.fires, side.model.conditions, strict=True)
    }
    while (witness := contrast.space.example(uncovered)) is not None:
        old, new = (
            next(c for c in contrast.labels if circuit.value(s.answers(c))) for s in contrast.sides
        )
        firing = [fires for fires in conditions if circuit.value(fires)]
        silent = [-fires for fires in conditions if not circuit.value(fires)]
        other = -circuit.all_of([contrast.sides[0].answers(old), contrast.sides[1].answers(new)])
        reasons = circuit.needed(firing + silent, [other])
        uncovered.append(-circuit.all_of(reasons))
        held = set(firing)
        inside = [conditions[lit] for lit in reasons if lit in held]
        outside = [conditions[-lit] for lit in reasons if lit not in held]
        yield _region(contrast.space, inside, outside, old, new, witness)


def _region(
    space: Space,
    inside: list[Normal],
    outside: list[Normal],
    old: Value | None,
    new: Value | None,
    witness: Witness,
) -> Region:
    boxes = Boxes(space)
    box, rest = boxes.of(And(tuple(inside)))
    holes = _subtract(boxes, box, list(map(boxes.of, outside)))
    attributes = {name: axis.attribute for name, axis in space.axes.items()}

    def without_gaps(test: Test) -> Condition:
        """A sum, for one, is never missing, so a region need not mention that case."""
        if isinstance(test, Missing) and test.attribute in space.never_missing:
            return always_if(test.negated)
        return test

    def plain(condition: Normal) -> Condition:
        return written(tidy(map_tests(condition, without_gaps)), attributes)

    def joined(own: Box, more: list[Normal]) -> list[Condition]:
        tests = [boxes.test(name, own[name]) for name in attributes if name in own]
        if space.never_missing:
            tests = [plain(normalise(test, attributes)) for test in tests]
            tests = [test for test in tests if test != ALWAYS]
        return tests + [written(part, attributes) for part in more]

    def text(parts: list[Condition]) -> str:
        return print_condition(all_of(parts), attributes)

    where, unless = joined(box, rest), [joined(*hole) for hole in holes]
    exact = where + [plain(complement(normalise(all_of(each), attributes))) for each in unless]
    exact = [part for part in exact if part != ALWAYS]
    return Region(
        text(where) if where else "all rows",
        tuple(dict.fromkeys(text(each) for each in unless if NEVER not in each)),
        text(exact) if exact else None,
        old,
        new,
        witness,
    )


def _subtract(
    boxes: Boxes, box: Box, holes: list[tuple[Box, list[Normal]]]
) -> list[tuple[Box, list[Normal]]]:
    """Shrink `box` in place by each hole that can be cut off one of its sides.

    Return the other holes that overlap it, without the tests that the box already implies.
    """
    while True:
        left = []
        for hole, rest in holes:
            if not meet(hole, box) or NEVER in rest:
                continue
            sides = boxes.outside(box, hole)
            if len(sides) == 1 and not rest:
                (name,) = sides
                box[name] = box.get(name, boxes.whole[name]) & ~hole[name]
            else:
                left.append(({name: hole[name] for name in sides}, rest))
        if len(left) == len(holes):
            return left
        holes = left


def listed_regions(contrast: Contrast, most: int) -> tuple[tuple[Region, ...], str | None]:
    """At most so many, and why they may not cover the whole difference."""
    at_first = contrast.circuit.undecided
    found = tuple(islice(regions_of(contrast), most + 1))
    if found[most:]:
        return found[:most], "there are more regions; `--regions` lists more"
    if contrast.circuit.undecided > at_first:
        return found, f"there may be more regions: {why_undecided(contrast.space)}"
    return found, None


def why_undecided(space: Space) -> str:
    if isinstance(space, ChainSpace) and space.unconfirmed:
        return NO_REAL_ROW
    return "the search reached its limit, which a higher `--effort` raises"
