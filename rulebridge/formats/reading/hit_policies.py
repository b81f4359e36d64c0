"""DMN's hit policies, in a file or on a sheet, as an order in which the first row decides."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rulebridge._support.diagnostics import listing, quote
from rulebridge.analysis.logic.boxes import Boxes
from rulebridge.formats.reading.overlap import first_overlap, space_of
from rulebridge.formats.reading.source import Source, spell_place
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
    """A row of a decision table. A result of None is no answer."""

    condition: Condition
    result: Value | None
    #: Its line, or words such as "row 7".
    place: int | str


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
                f"this row and the one on {spell_place(first.place)} give different answers, "
                f"against the hit policy {self.name}, where {example}",
                "keep the rows apart or, if the upper one should decide, set the hit policy FIRST",
            )
        if agreeing:
            first, second, example = agreeing
            self.source.caveat(
                second.place,
                f"this row and the one on {spell_place(first.place)} both fit where {example}. "
                "An engine fails there, as the hit policy is UNIQUE, and the rules answer",
            )

    def _overlap(
        self, rows: Sequence[Hit], limits: Sequence[Condition], kind: Callable[[Hit], Hashable]
    ) -> tuple[Hit, Hit, str] | None:
        """Two rows of different kinds that fit one case, and that case.

        The solver is slow on a large table, so the rows are first split into groups whose ranges
        on some attribute do not meet.
        """
        space, conditions = space_of([row.condition for row in rows])
        boxes = Boxes(space)
        box_of = {row: boxes.of(c)[0] for row, c in zip(rows, conditions, strict=True)}
        position = {row: n for n, row in enumerate(rows)}
        # A row whose box is empty fits no case.
        waiting = [[row for row in rows if all(box_of[row].values())]]
        while waiting:
            group = waiting.pop()
            if len(set(map(kind, group))) < 2:
                continue
            for name in box_of[group[0]]:
                pieces = _split({row: box_of[row].get(name, boxes.whole[name]) for row in group})
                if len(pieces) > 1:
                    waiting += pieces
                    break
            else:
                if found := self._solve(sorted(group, key=position.__getitem__), limits, kind):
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


def _split(masks: Mapping[Hit, int]) -> list[list[Hit]]:
    """Group rows by their bit masks. A group ends where the next mask lies above all so far."""
    lowest_bit = {row: mask & -mask for row, mask in masks.items()}
    groups: list[list[Hit]] = []
    covered = 0
    for row in sorted(masks, key=lowest_bit.__getitem__):
        if lowest_bit[row] > covered:
            groups.append([])
        groups[-1].append(row)
        covered |= masks[row]
    return groups
