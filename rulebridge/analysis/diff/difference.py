"""What `diff` reports: the verdict, the regions where the answers differ, and the rows affected."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rulebridge._support.diagnostics import count, listing
from rulebridge._support.notebook import cell
from rulebridge.analysis.diff.changes import RuleChange
from rulebridge.analysis.logic import Space
from rulebridge.analysis.logic.boxes import Box, Boxes, meet
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.wording import Witness, answer_text, row_text
from rulebridge.language import print_condition
from rulebridge.language.highlighting import highlighted
from rulebridge.model import And, Condition, Normal, Value, all_of, normalise
from rulebridge.model.tidy import ALWAYS, NEVER, complement, tidy, written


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

    def joined(own: Box, more: list[Normal]) -> list[Condition]:
        tests = [boxes.test(name, own[name]) for name in attributes if name in own]
        return tests + [written(part, attributes) for part in more]

    def text(parts: list[Condition]) -> str:
        return print_condition(all_of(parts), attributes)

    where, unless = joined(box, rest), [joined(*hole) for hole in holes]
    exact = where + [
        written(tidy(complement(normalise(all_of(each), attributes))), attributes)
        for each in unless
    ]
    exact = [part for part in exact if part != ALWAYS]
    return Region(
        text(where) if where else "all rows",
        tuple(dict.fromkeys(map(text, unless))),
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


_MOST_CHANGES = 30


@dataclass(frozen=True)
class Effect:
    """What the change does to the rows of a table."""

    rows: int
    #: Rows by their old and their new answer, where those differ; the commonest first.
    flips: Mapping[tuple[Value | None, Value | None], int]
    #: Old and new, if the table has the classes.
    accuracy: tuple[float, float] | None

    @property
    def flipped(self) -> int:
        return sum(self.flips.values())

    def __str__(self) -> str:
        lines = [f"{self.flipped:,} of {count(self.rows, 'row')} in the data change their answer"]
        lines += [
            f"  {answer_text(a)} \u2192 {answer_text(b)}: {n:,}" for (a, b), n in self.flips.items()
        ]
        if self.accuracy is not None:
            old, new = self.accuracy
            lines.append(f"accuracy {old:.1%} \u2192 {new:.1%} ({100 * (new - old):+.1f} points)")
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Difference:
    #: True is a proof for all possible rows, False comes with a `witness`, and None is undecided.
    equivalent: bool | None
    witness: Witness | None
    regions: tuple[Region, ...]
    #: Why `equivalent` is None or `regions` do not cover the whole difference, and what was tried.
    undecided: str | None
    changes: tuple[RuleChange, ...]
    effect: Effect | None

    def to_dict(self) -> dict[str, Any]:
        effect = self.effect and {
            "rows": self.effect.rows,
            "flipped": self.effect.flipped,
            "flips": [{"old": a, "new": b, "rows": n} for (a, b), n in self.effect.flips.items()],
            "accuracy": self.effect.accuracy,
        }
        listed = {name: list(map(vars, getattr(self, name))) for name in ("regions", "changes")}
        return {**vars(self), **listed, "effect": effect}

    def __repr__(self) -> str:
        edits = list(map(str, self.changes[:_MOST_CHANGES]))
        if (more := len(self.changes) - _MOST_CHANGES) > 0:
            edits.append(f"and {count(more, 'more change')}")
        verdict = []
        if self.equivalent:
            verdict.append("equivalent: the two answer alike on every possible row")
        elif self.equivalent is False:
            verdict.append("the answers differ:")
            for region in self.regions:
                verdict += [f"  {region}", f"    example: {row_text(region.witness)}"]
            if not self.regions and self.witness is not None:
                verdict.append(f"  example: {row_text(self.witness)}")
        if self.undecided:
            verdict.append(self.undecided)
        parts = ["\n".join(edits), "\n".join(verdict), str(self.effect or "")]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        return cell("difference", found=self, code=highlighted, row=row_text, answer=answer_text)
