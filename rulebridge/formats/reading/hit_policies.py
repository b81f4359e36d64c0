"""DMN's hit policies, in a file or on a sheet, as an order in which the first row decides."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rulebridge._support.diagnostics import listing, quote
from rulebridge.analysis.logic.boxes import Box, Boxes
from rulebridge.formats.reading.overlap import first_overlap, space_of
from rulebridge.formats.reading.source import Source
from rulebridge.model import Condition, Domain, Value, domain_of

#: Each hit policy's name, by what stands for it in the corner of a table.
NAMES = {
    "F": "FIRST",
    "U": "UNIQUE",
    "A": "ANY",
    "P": "PRIORITY",
    "C<": "COLLECT MIN",
    "C>": "COLLECT MAX",
    "C+": "COLLECT SUM",
    "C#": "COLLECT COUNT",
    "C": "COLLECT",
    "R": "RULE ORDER",
    "O": "OUTPUT ORDER",
}
#: Those whose answer is the output of one row. The others give a list, a sum or a count.
_READABLE = ("FIRST", "UNIQUE", "ANY", "PRIORITY", "COLLECT MIN", "COLLECT MAX")


@dataclass(frozen=True, eq=False)
class Hit:
    """A row of a decision table. None is no answer."""

    condition: Condition
    result: Value | None
    #: Its line, or words such as "row 7".
    place: int | str


_Group = list[tuple[Hit, Box]]


@dataclass(frozen=True)
class HitPolicy:
    source: Source
    name: str
    place: int | str

    def require_one_class(self) -> None:
        if self.name not in _READABLE:
            message = f"the hit policy {quote(self.name)} does not give one class"
            help = f"rules can follow {listing(_READABLE)}; change it only if one of those is meant"
            raise self.source.error(self.place, message, help)

    def ordered(
        self, rows: Sequence[Hit], ranking: Sequence[Value], limits: Sequence[Condition] = ()
    ) -> list[Hit]:
        """`ranking` lists the outputs by priority. Rows may overlap where `limits` fail."""
        if self.name == "PRIORITY":
            return self._by_priority(rows, ranking)
        if self.name in ("COLLECT MIN", "COLLECT MAX"):
            return self._by_size(rows)
        if self.name != "FIRST":
            self._require_apart(rows, limits)
        return list(rows)

    def _by_priority(self, rows: Sequence[Hit], ranking: Sequence[Value]) -> list[Hit]:
        rank: Mapping[Value | None, int] = {label: n for n, label in enumerate(ranking)}
        for row in rows:
            if row.result not in rank:
                help = (
                    "list all outputs, the highest priority first: in DMN as `outputValues`, and "
                    "on a sheet in a row of their own right below the headings"
                )
                raise self.source.error(row.place, "this row's output has no priority", help)
        return sorted(rows, key=lambda row: rank[row.result])

    def _by_size(self, rows: Sequence[Hit]) -> list[Hit]:
        sizes: dict[Hit, Any] = {row: row.result for row in rows}
        for row in rows:
            if row.result is None or domain_of(row.result) is not Domain.NUMBER:
                message = f"the hit policy {self.name} compares outputs, and this one is no number"
                raise self.source.error(row.place, message, "correct the output or the hit policy")
        return sorted(rows, key=sizes.__getitem__, reverse=self.name == "COLLECT MAX")

    def _require_apart(self, rows: Sequence[Hit], limits: Sequence[Condition]) -> None:
        """ANY promises that no case has two answers, and UNIQUE that none fits two rows."""
        agreeing = None
        if self.name == "UNIQUE":
            agreeing = self._overlap(rows, limits, lambda row: row)
            if agreeing is None:
                return
        if differing := self._overlap(rows, limits, lambda row: row.result):
            first, second, example = differing
            raise self.source.error(
                second.place,
                f"this row and the one on {_named(first)} give different answers, against the hit "
                f"policy {self.name}, where {example}",
                "keep the rows apart or, if the upper one should decide, set the hit policy FIRST",
            )
        if agreeing:
            first, second, example = agreeing
            self.source.caveat(
                second.place,
                f"this row and the one on {_named(first)} both fit where {example}. An engine "
                "fails there, as the hit policy is UNIQUE, and the rules answer",
            )

    def _overlap(
        self, rows: Sequence[Hit], limits: Sequence[Condition], kind: Callable[[Hit], Hashable]
    ) -> tuple[Hit, Hit, str] | None:
        """Two rows of different kinds that fit one case, and that case.

        The solver is slow on a large table, so that is first cut where no row spans the cut.
        """
        space, conditions = space_of([row.condition for row in rows])
        boxes, position = Boxes(space), {row: n for n, row in enumerate(rows)}
        boxed = ((row, boxes.of(each)[0]) for row, each in zip(rows, conditions, strict=True))
        waiting = [[(row, box) for row, box in boxed if all(box.values())]]
        while waiting:
            group = waiting.pop()
            if len({kind(row) for row, _ in group}) < 2:
                continue
            ways = (_apart(group, name, boxes.whole[name]) for name in group[0][1])
            if pieces := next((pieces for pieces in ways if len(pieces) > 1), None):
                waiting += pieces
                continue
            members = sorted((row for row, _ in group), key=position.__getitem__)
            if found := self._solve(members, limits, kind):
                return found
        return None

    def _solve(
        self, rows: Sequence[Hit], limits: Sequence[Condition], kind: Callable[[Hit], Hashable]
    ) -> tuple[Hit, Hit, str] | None:
        space, conditions = space_of([*(row.condition for row in rows), *limits])
        circuit, holds = space.circuit, list(map(space.holds, conditions))
        for allowed in holds[len(rows) :]:
            circuit.require(allowed)
        pair = first_overlap(circuit, list(zip(map(kind, rows), holds, strict=False)))
        if circuit.undecided:
            message = f"too large to prove that no rows overlap, as {self.name} needs; if some do, "
            self.source.caveat(self.place, message + "the upper one decides")
            return None
        if pair is None:
            return None
        cells = (
            f"{quote(n)} is {'null' if v is None else quote(v)}" for n, v in space.row().items()
        )
        return rows[pair[0]], rows[pair[1]], listing(cells) or "anything holds"


def _named(row: Hit) -> str:
    return f"line {row.place}" if isinstance(row.place, int) else row.place


def _apart(group: _Group, name: str, whole: int) -> list[_Group]:
    """A piece ends where the next row's lowest cell lies above all cells so far."""
    pieces: list[_Group] = []
    reach = 0
    for row, box in sorted(group, key=lambda each: (mask := each[1].get(name, whole)) & -mask):
        mask = box.get(name, whole)
        if mask & -mask > reach:
            pieces.append([])
        pieces[-1].append((row, box))
        reach |= mask
    return pieces
