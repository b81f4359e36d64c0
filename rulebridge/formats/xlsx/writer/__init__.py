"""A decision table in Excel, for an expert to edit. The sheets show all that the file holds."""

from collections.abc import Iterator
from dataclasses import replace

from rulebridge._support.garbage_collection import collector_paused
from rulebridge._support.templating import render
from rulebridge.formats.writing.grid import Cell, GridRow, grid_row
from rulebridge.formats.xlsx.cell_conditions import CellWriter, spell_weight
from rulebridge.formats.xlsx.cells import (
    DECLARATION_HEADINGS,
    EXACT,
    EXEMPLAR,
    FORMAT,
    TYPE_NAMES,
    Heading,
    Sheet,
    fold,
    quoted,
    spell_alone,
    spell_comments,
    spell_counts,
    spell_heading,
    spell_listed,
    spell_rule_text,
)
from rulebridge.formats.xlsx.writer.workbook import ANSWER, ASIDE, Column, Table, workbook
from rulebridge.language import print_condition
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    And,
    Attribute,
    Condition,
    Gap,
    Kind,
    Like,
    Model,
    Or,
    Rule,
    Trait,
    Value,
    all_of,
    normalise,
    similarity,
    values_in,
)
from rulebridge.model.tidy import plainest, written

#: With more attributes than this, only those in use get a column.
_FEW = 12
#: The classes are listed from this row of the declarations on.
_FIRST_CLASS = 4
_COMMENT = Column(Heading.COMMENT, ASIDE, (24, 40))
_CAPTIONS = {
    FIRST: "Rules: the first row that fits decides",
    VOTE: "Rules: each row that fits votes for its class",
    CLOSEST: "Rules: the closest row decides",
}


@collector_paused()
def export_xlsx(model: Model) -> bytes:
    return workbook([_rules(model), _declarations(model), _cases(model), _guide(model)])


def _rules(model: Model) -> Table:
    names, policy = _shown(model, set(model.tested)), model.policy
    speller, rows = Conditions(model), []
    for name, outcome in zip(model.names, model.outcomes, strict=True):
        cells: dict[str, str] = {}
        locked = rest = strength = ""
        if isinstance(outcome, Rule):
            name, locked = spell_alone(name), "yes" * outcome.locked
            cells, rest = speller.row(outcome.condition)
            strength = str(outcome.weight) if policy is VOTE else _threshold(outcome)
        row = [name, locked, *(cells.get(name, "") for name in names), rest]
        row += [spell_alone(outcome.label), *[strength] * (policy is not FIRST)]
        rows.append([*row, spell_comments(outcome.comments), spell_counts(outcome.counts)])
    columns = [
        Column(Heading.NAME, ASIDE),
        Column(Heading.LOCKED, ASIDE, (10, 10), choices='"yes"'),
        *(Column(spell_heading(name)) for name in names),
        Column(Heading.REST, widths=(12, 40)),
        _class_column(model, Heading.CLASS),
        *[Column(Heading.WEIGHT, ANSWER)] * (policy is VOTE),
        *[Column(Heading.THRESHOLD, ANSWER)] * (policy is CLOSEST),
        _COMMENT,
        Column(Heading.COUNTS, ASIDE, (10, 34)),
    ]
    return Table(Sheet.RULES, columns, rows, frozen=1, caption=_CAPTIONS[policy])


def _shown(model: Model, used: set[str]) -> list[str]:
    return [name for name in model.attribute if name in used or len(model.attributes) <= _FEW]


def _class_column(model: Model, heading: Heading) -> Column:
    last = _FIRST_CLASS + len(model.target.classes) - 1
    choices = f"{Sheet.DECLARATIONS}!$B${_FIRST_CLASS}:$B${last}"
    return Column(f"{heading} {spell_alone(model.target.name)}", ANSWER, choices=choices)


def _threshold(rule: Rule) -> str:
    if not isinstance(rule.condition, Like):
        return EXACT
    return EXEMPLAR if rule.condition.exemplar else str(rule.condition.threshold)


def _declarations(model: Model) -> Table:
    rows = [
        ["policy", str(model.policy), "", "", ""],
        ["target", spell_alone(model.target.name), "", "", spell_comments(model.header)],
        *(["class", spell_alone(label), "", "", ""] for label in model.target.classes),
        *(
            [
                "attribute",
                spell_alone(a.name),
                TYPE_NAMES[a.scale or a.kind],
                _values(a),
                spell_comments(a.comments),
            ]
            for a in model.attributes
        ),
    ]
    if model.costs:
        rows.append(["costs", spell_counts(model.costs.by_class), "", "", ""])
    if model.counted:
        rows.append(["counted", quoted(model.counted.checksum), "", "", ""])
    rows.append(["format", FORMAT, "", "", ""])
    if model.footer:
        rows.append(["note", "", "", "", spell_comments(model.footer)])
    what, name, kind, values, _ = DECLARATION_HEADINGS
    columns = [
        Column(what, ASIDE),
        Column(name),
        Column(kind, choices=f'"{",".join(TYPE_NAMES.values())}"'),
        Column(values, widths=(24, 60)),
        replace(_COMMENT, widths=(24, 70)),
    ]
    return Table(Sheet.DECLARATIONS, columns, rows)


def _values(attribute: Attribute) -> str:
    if attribute.range is not None:
        return f"{attribute.range[0]} to {attribute.range[1]}"
    return (" < " if attribute.kind is Kind.ORDERED else ", ").join(
        map(spell_listed, attribute.values)
    )


def _cases(model: Model) -> Table:
    def spell(name: str, value: Value | None) -> str:
        listed = model.attribute[name].values
        if listed and isinstance(value, str) and value not in listed:
            # The quotes say that it is no slip of the pen.
            return quoted(value)
        return "" if value is None else spell_alone(value)

    given = {name for case in model.expectations for name, _ in case.row}
    names = _shown(model, given | set(model.inputs))
    rows = [
        [
            *(spell(name, row.get(name)) for name in names),
            spell_alone(case.label),
            spell_comments(case.comments),
        ]
        for case in model.expectations
        for row in [dict(case.row)]
    ]
    columns = [Column(spell_heading(name)) for name in names]
    return Table(Sheet.CASES, [*columns, _class_column(model, Heading.EXPECTED), _COMMENT], rows)


def _guide(model: Model) -> Table:
    rows = [line.split(" | ") for line in render("xlsx.j2", policy=model.policy).splitlines()]
    columns = [Column("topic", ANSWER, (11, 26)), Column("how it works", widths=(11, 100))]
    return Table(Sheet.GUIDE, columns, rows)


class Conditions:
    """Spells a condition as a cell for each attribute, and rule text for what fits none."""

    def __init__(self, model: Model) -> None:
        self._attributes = model.attribute
        names = set(map(fold, model.attribute))
        self._writers = {a.name: CellWriter(a, names) for a in model.attributes}
        self._positions = {name: position for position, name in enumerate(model.attribute)}

    def row(self, condition: Condition | Like) -> tuple[dict[str, str], str]:
        cells, rest = (
            self._like(condition) if isinstance(condition, Like) else self._plain(condition)
        )
        return cells, spell_rule_text(rest)

    def _plain(self, condition: Condition) -> tuple[dict[str, str], str]:
        # What fits no cell stays as the expert wrote it, not in normal form.
        fitting, rest = [], []
        for part in _conjuncts(condition):
            if self._fitted(part):
                fitting.append(part)
            else:
                rest.append(part)
        row = grid_row(normalise(all_of(fitting), self._attributes))
        if row.remainder is not None:
            rest += _conjuncts(written(row.remainder, self._attributes))
        cells = {name: self._spell(cell) for name, cell in row.cells.items()}
        return cells, print_condition(all_of(rest), self._attributes) if rest else ""

    def _like(self, like: Like) -> tuple[dict[str, str], str]:
        """Cells are read in declared order, and then the rest.

        A sum of three or more fractions may round differently in another order. There the cells
        stop at the first member that is out of order.
        """
        terms = similarity(like, self._attributes).terms
        costs = (cost for term in terms for _, cost in term.cases)
        keep_order = len(terms) > 2 and any(isinstance(c, Gap) or c % 1 for c in costs)
        cells: dict[str, str] = {}
        rest: list[Trait] = []
        reached = -1
        for trait in like.traits:
            cell, position = self._member(trait), self._positions[trait.attribute]
            if keep_order and trait.weight is not None:
                cell = cell if position > reached else None
                reached = position if cell else len(self._positions)
            if cell:
                cells[trait.attribute] = self._spell(cell) + spell_weight(trait.weight)
            else:
                rest.append(trait)
        text = print_condition(Like(tuple(rest)), self._attributes)
        return cells, text.removeprefix("like (").removesuffix(") by 1")

    def _member(self, trait: Trait) -> Cell | None:
        """Its cell, if that keeps not only what the member allows but its distances too."""
        if (row := self._fitted(trait.condition)) is None:
            return None
        cell = row.cells[trait.attribute]
        shown = replace(trait, condition=cell[0] if len(cell) == 1 else Or(cell))
        before, after = (similarity(Like((t,)), self._attributes) for t in (trait, shown))
        return cell if before == after else None

    def _fitted(self, condition: Condition) -> GridRow | None:
        row = grid_row(normalise(condition, self._attributes))
        # In normal form `!= true` is `= false`, which the attribute may not list.
        listed = all(
            value in (self._attributes[name].values or [value])
            for name, cell in row.cells.items()
            for test in cell
            for value in values_in(test)
            if isinstance(value, bool)
        )
        return row if row.remainder is None and listed else None

    def _spell(self, cell: Cell) -> str:
        tests = [plainest(test, self._attributes) for test in cell]
        return self._writers[cell[0].attribute].spell(tests)


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, And):
        for part in condition.parts:
            yield from _conjuncts(part)
    else:
        yield condition
