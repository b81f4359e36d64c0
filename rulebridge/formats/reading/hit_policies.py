"""A decision table under one of DMN's hit policies, in a file or on a sheet, as a decision.

Where no row fits and there is no default, the answer is missing. But a count is then 0 and a list
is empty, as in Drools and Camunda 7.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.formulas import Operand, constant_in, value_of
from rulebridge.formats.reading.overlapping_rows import Overlaps, Undecided
from rulebridge.formats.reading.source import Source, spell_place
from rulebridge.model import (
    ALL,
    FIRST,
    NO_NUMBER,
    SUM,
    Condition,
    Domain,
    Inline,
    Value,
    domain_of,
    tests_in,
)
from rulebridge.model.formulas import Absent
from rulebridge.model.tidy import ALWAYS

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
#: The hit policies that give a list, and those that make one number of all rows that fit.
LISTS = ("COLLECT", "RULE ORDER", "OUTPUT ORDER")
AGGREGATIONS = ("COLLECT MIN", "COLLECT MAX", "COLLECT SUM", "COLLECT COUNT")
_CORRECT = "correct the output or the hit policy"


@dataclass(frozen=True)
class TableRow:
    condition: Condition
    #: One for each output column. `Absent()` is null.
    results: Sequence[Operand]
    #: The row's place, name and comments. The label and outputs are filled in from `results`.
    outcome: Outcome


@dataclass(frozen=True)
class OutputColumn:
    #: The first column is the target, and has the name of the decision instead.
    name: str
    #: The values that it lists, the highest priority first.
    ranking: Sequence[Value] = ()


@dataclass(frozen=True)
class DecisionTable:
    #: One of the values of `NAMES`.
    hit_policy: str
    #: Where the hit policy is stated: a line, or words such as "cell A1".
    place: int | str
    outputs: Sequence[OutputColumn]
    rows: Sequence[TableRow]
    #: What it gives where no row fits. Its condition is ALWAYS.
    default: TableRow | None = None
    #: What the inputs must meet. Rows that must not overlap may do so where one of these fails.
    limits: Sequence[Condition] = ()
    #: The names in its conditions that other steps give, and so cannot take every value.
    derived: Collection[str] = ()

    @property
    def all_rows(self) -> list[TableRow]:
        return [*self.rows, self.default] if self.default else list(self.rows)


def add_table(draft: Draft, step: DecisionDraft, table: DecisionTable) -> None:
    """Give a step, which may be the draft itself, its policy, rules and outputs.

    A rule cannot set outputs without answering. So if a row leaves only its first output empty,
    each other column becomes a decision of its own.
    """
    source, name = draft.source, table.hit_policy
    if name in AGGREGATIONS and len(table.outputs) > 1:
        message = f"the hit policy {name} takes one output, and this table has {len(table.outputs)}"
        raise source.error(table.place, message, "give each output a table of its own")
    rows = _ordered(source, table)
    always_fits = any(row.condition == ALWAYS for row in rows)
    default = [table.default] if table.default and not always_fits else []
    others = [column.name for column in table.outputs[1:]]
    if name in ("COLLECT SUM", "COLLECT COUNT"):
        _add_sum(step, table, default)
    elif name in LISTS:
        _add_list(step, others, rows, default)
    else:
        _add_first(draft, step, others, [*rows, *default])


def _add_first(
    draft: Draft, step: DecisionDraft, others: Sequence[str], rows: Sequence[TableRow]
) -> None:
    def branches(column: int, outputs: Sequence[str]) -> list[Branch]:
        return [
            Branch(row.condition, draft.giving(row.results[column], _outcome(row, outputs)))
            for row in rows
        ]

    step.policy = FIRST
    together = branches(0, others)
    if all(
        isinstance(branch.then, Outcome) or all(map(_is_null, row.results[1:]))
        for branch, row in zip(together, rows, strict=True)
    ):
        step.outputs = dict.fromkeys(others) | step.outputs
        add_branches(step, together)
        return
    add_branches(step, branches(0, ()))
    for column, name in enumerate(others, start=1):
        step.outputs.pop(name, None)
        draft.define(name, branches(column, ()), step.place)


def _add_list(
    step: DecisionDraft,
    others: Sequence[str],
    rows: Sequence[TableRow],
    default: Sequence[TableRow],
) -> None:
    step.policy, step.outputs = ALL, dict.fromkeys(others) | step.outputs

    def item(row: TableRow) -> Outcome:
        if _is_null(row.results[0]):
            message = (
                "this row puts null or empty text in a list, which a list of rules cannot hold"
            )
            raise step.source.error(
                row.outcome.place, message, "give it a value, or delete the row"
            )
        return replace(_outcome(row, others), label=value_of(row.results[0]))

    for row in rows:
        step.rule(row.condition, item(row))
    for row in default:
        if not all(map(_is_null, row.results)):
            step.default(item(row))


def _add_sum(step: DecisionDraft, table: DecisionTable, default: Sequence[TableRow]) -> None:
    """A first row that always fits is the start, unless the step has one."""
    step.policy, rows = SUM, list(table.rows)
    is_count = table.hit_policy == "COLLECT COUNT"
    if is_count:
        if len({row.results[0] for row in rows}) < len(rows):
            message = "every row that fits is counted, as in Camunda; Drools counts equal ones once"
            step.source.caveat(table.place, message)
        rows = [replace(row, results=[1]) for row in rows]

    def points(row: TableRow) -> Outcome:
        value = value_of(row.results[0])
        if not isinstance(value, Inline) and domain_of(value) is not Domain.NUMBER:
            message = (
                f"the hit policy {table.hit_policy} gives a number, and {quote(value)} is none"
            )
            raise step.source.error(row.outcome.place, message, _CORRECT)
        return replace(row.outcome, label=value)

    always_fits = any(row.condition == ALWAYS for row in rows)
    if rows and rows[0].condition == ALWAYS and step.start is None:
        if len(rows) == 1:
            step.default(points(rows[0]))
            return
        start = points(rows.pop(0))
        step.start = start.label
        step.remarks += start.comments
    for row in rows:
        step.rule(row.condition, points(row))
    if default:
        step.default(points(default[0]))
    elif not (always_fits or is_count):
        step.default(Outcome(NO_NUMBER, table.place))


def _outcome(row: TableRow, outputs: Sequence[str]) -> Outcome:
    if not outputs:
        return row.outcome
    values = map(value_of, row.results[1:])
    return replace(row.outcome, outputs=tuple(zip(outputs, values, strict=True)))


def _is_null(result: Operand) -> bool:
    return isinstance(result, Absent) or result == ""


def _ordered(source: Source, table: DecisionTable) -> Sequence[TableRow]:
    """In the order of a list, or in one in which the first row that fits decides."""
    if table.hit_policy in ("PRIORITY", "OUTPUT ORDER"):
        return _by_priority(source, table)
    if table.hit_policy in ("COLLECT MIN", "COLLECT MAX"):
        return _by_size(source, table)
    if table.hit_policy in ("UNIQUE", "ANY") and len(table.rows) > 1:
        try:
            _require_apart(source, table)
        except Undecided:
            message = f"too large to prove that no rows overlap, as {table.hit_policy} needs; "
            source.caveat(table.place, message + "if some do, the upper one decides")
    return table.rows


def _by_priority(source: Source, table: DecisionTable) -> list[TableRow]:
    """Columns that list their values count from left to right. Null comes last."""
    ranks: dict[int, dict[Value | None, int]] = {
        column: {value: rank for rank, value in enumerate(output.ranking)}
        for column, output in enumerate(table.outputs)
        if output.ranking
    } or {0: {}}

    def priority(row: TableRow, column: int) -> int:
        result = row.results[column]
        if _is_null(result):
            return len(ranks[column])
        if constant_in(result) not in ranks[column]:
            help = (
                "list all outputs, the highest priority first: in DMN as `outputValues`, and "
                "on a sheet in a row of their own right below the headings"
            )
            raise source.error(row.outcome.place, "this row's output has no priority", help)
        return ranks[column][constant_in(result)]

    return sorted(table.rows, key=lambda row: [priority(row, column) for column in ranks])


def _by_size(source: Source, table: DecisionTable) -> list[TableRow]:
    def size(row: TableRow) -> Any:
        value = constant_in(row.results[0])
        if value is None or domain_of(value) is not Domain.NUMBER:
            what = "no number" if value is not None or _is_null(row.results[0]) else "no constant"
            message = f"the hit policy {table.hit_policy} compares outputs, and this one is {what}"
            raise source.error(row.outcome.place, message, _CORRECT)
        return value

    return sorted(table.rows, key=size, reverse=table.hit_policy == "COLLECT MAX")


def _require_apart(source: Source, table: DecisionTable) -> None:
    """ANY promises that no case has two answers, and UNIQUE that none fits two rows."""
    rows, name = table.rows, table.hit_policy
    overlaps = Overlaps([row.condition for row in rows], table.limits)
    agreeing = None
    if name == "UNIQUE":
        agreeing = overlaps.find(range(len(rows)))
        if agreeing is None:
            return
    differing = overlaps.find([tuple(row.results) for row in rows])
    if (found := differing or agreeing) is None:
        return
    first, second = rows[found.first], rows[found.second]
    earlier = first.outcome.place
    assert isinstance(earlier, int | str)
    pair = f"this row and the one on {spell_place(earlier)}"
    tested = (test.attribute for row in (first, second) for test in tests_in(row.condition))
    is_certain = not any(isinstance(own, Inline) or own in table.derived for own in tested)
    are_constants = all(constant_in(r) is not None for r in (*first.results, *second.results))
    if differing and is_certain and are_constants:
        raise source.error(
            second.outcome.place,
            f"{pair} give different answers, against the hit policy {name}, where {found.example}",
            "keep the rows apart or, if the upper one should decide, set the hit policy FIRST",
        )
    source.caveat(
        second.outcome.place,
        f"{pair} both fit where {found.example}{'' if is_certain else ', if that can be'}. "
        f"An engine fails there, as the hit policy is {name}, and the rules answer",
    )
