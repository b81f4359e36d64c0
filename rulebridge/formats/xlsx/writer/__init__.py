"""A decision table in Excel, for an expert to edit. The sheets show all that the file holds."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from rulebridge._support.garbage_collection import collector_paused
from rulebridge._support.templating import render
from rulebridge.formats.writing.grid import GridCell, GridRow, grid_row
from rulebridge.formats.xlsx import (
    EXACT,
    EXEMPLAR,
    FORMAT,
    QUESTION,
    TYPE_NAMES,
    Heading,
    SheetName,
)
from rulebridge.formats.xlsx.cells import (
    fold,
    is_plain,
    quoted,
    spell_alone,
    spell_comments,
    spell_counts,
    spell_heading,
    spell_listed,
    spell_rule_text,
)
from rulebridge.formats.xlsx.writer.workbook import ANSWER, ASIDE, SheetColumn, TextSheet, workbook
from rulebridge.language import print_condition
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    And,
    Attribute,
    Between,
    Compare,
    Condition,
    Gap,
    Kind,
    Like,
    Missing,
    Model,
    Op,
    Or,
    Rule,
    Test,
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
_COMMENT = SheetColumn(Heading.COMMENT, ASIDE, (24, 40))
_CAPTIONS = {
    FIRST: "Rules: the first row that fits decides",
    VOTE: "Rules: each row that fits votes for its class",
    CLOSEST: "Rules: the closest row decides",
}


@collector_paused()
def export_xlsx(model: Model) -> bytes:
    return workbook([_rules(model), _declarations(model), _cases(model), _guide(model)])


def _rules(model: Model) -> TextSheet:
    headings = _attribute_headings(model, set(model.tested))
    class_column = _class_column(model, Heading.CLASS)
    columns = [
        SheetColumn(Heading.NAME, ASIDE),
        SheetColumn(Heading.LOCKED, ASIDE, (10, 10), choices='"yes"'),
        *map(SheetColumn, headings.values()),
        SheetColumn(Heading.REST, widths=(12, 40)),
        class_column,
    ]
    if model.policy.is_weighted:
        columns.append(SheetColumn(Heading.WEIGHT, ANSWER))
    if model.policy.is_graded:
        columns.append(SheetColumn(Heading.THRESHOLD, ANSWER))
    columns += [_COMMENT, SheetColumn(Heading.COUNTS, ASIDE, (10, 34))]

    conditions, rows = _ConditionWriter(model), []
    for name, outcome in zip(model.names, model.outcomes, strict=True):
        row = {
            Heading.NAME: name,
            class_column.heading: spell_alone(outcome.label),
            Heading.COMMENT: spell_comments(outcome.comments),
            Heading.COUNTS: spell_counts(outcome.counts),
        }
        if isinstance(outcome, Rule):
            cells, rest = conditions.row(outcome.condition)
            row |= {headings[attribute]: text for attribute, text in cells.items()}
            row[Heading.REST] = spell_rule_text(rest)
            row[Heading.NAME] = spell_alone(name)
            row[Heading.LOCKED] = "yes" if outcome.locked else ""
            row[Heading.WEIGHT] = str(outcome.weight)
            row[Heading.THRESHOLD] = _threshold(outcome.condition)
        rows.append(row)
    return TextSheet(SheetName.RULES, columns, rows, frozen=1, caption=_CAPTIONS[model.policy])


def _attribute_headings(model: Model, used: set[str]) -> dict[str, str]:
    are_few = len(model.attributes) <= _FEW
    return {name: spell_heading(name) for name in model.attribute if are_few or name in used}


def _class_column(model: Model, heading: Heading) -> SheetColumn:
    last = _FIRST_CLASS + len(model.target.classes) - 1
    choices = f"{SheetName.DECLARATIONS}!$B${_FIRST_CLASS}:$B${last}"
    return SheetColumn(f"{heading} {spell_alone(model.target.name)}", ANSWER, choices=choices)


def _threshold(condition: Condition | Like) -> str:
    if not isinstance(condition, Like):
        return EXACT
    return EXEMPLAR if condition.exemplar else str(condition.threshold)


def _declarations(model: Model) -> TextSheet:
    target, header = spell_alone(model.target.name), spell_comments(model.header)
    rows = [{"what": "policy", "name": str(model.policy)}]
    kind = TYPE_NAMES[Kind.ORDERED] if model.target.kind is Kind.ORDERED else ""
    rows.append({"what": "target", "name": target, "type": kind, "comment": header})
    rows += [{"what": "class", "name": spell_alone(label)} for label in model.target.classes]
    rows += map(_declaration, model.attributes)
    if model.costs:
        rows.append({"what": "costs", "name": spell_counts(model.costs.by_class)})
    if model.counted:
        rows.append({"what": "counted", "name": quoted(model.counted.checksum)})
    rows.append({"what": "format", "name": FORMAT})
    if model.footer:
        rows.append({"what": "note", "comment": spell_comments(model.footer)})
    columns = [
        SheetColumn("what", ASIDE),
        SheetColumn("name"),
        SheetColumn("type", choices=f'"{",".join(TYPE_NAMES.values())}"'),
        SheetColumn("values", widths=(24, 60)),
        SheetColumn("comment", ASIDE, (24, 70)),
    ]
    if any(attribute.question is not None for attribute in model.attributes):
        columns.append(SheetColumn(QUESTION, widths=(24, 60)))
    return TextSheet(SheetName.DECLARATIONS, columns, rows)


def _declaration(attribute: Attribute) -> dict[str, str]:
    separator = " < " if attribute.kind is Kind.ORDERED else ", "
    values = separator.join(map(spell_listed, attribute.values))
    return {
        "what": "attribute",
        "name": spell_alone(attribute.name),
        "type": TYPE_NAMES[attribute.scale or attribute.kind],
        "values": " to ".join(map(str, attribute.range)) if attribute.range else values,
        "comment": spell_comments(attribute.comments),
        QUESTION: "" if attribute.question is None else spell_alone(attribute.question),
    }


def _cases(model: Model) -> TextSheet:
    given = {name for case in model.expectations for name, _ in case.row}
    headings = _attribute_headings(model, given | set(model.inputs))
    class_column = _class_column(model, Heading.EXPECTED)
    rows = []
    for case in model.expectations:
        assert case.label is not None
        row = {class_column.heading: spell_alone(case.label)}
        row[Heading.COMMENT] = spell_comments(case.comments)
        for name, value in case.row:
            listed = model.attribute[name].values
            # Quotes tell the reader that a value which is not listed is no typing error.
            is_new = listed and isinstance(value, str) and value not in listed
            row[headings[name]] = quoted(str(value)) if is_new else spell_alone(value)
        rows.append(row)
    columns = [*map(SheetColumn, headings.values()), class_column, _COMMENT]
    return TextSheet(SheetName.CASES, columns, rows)


def _guide(model: Model) -> TextSheet:
    lines = [line.split(" | ") for line in render("xlsx.j2", policy=model.policy).splitlines()]
    rows = [{"topic": topic, "how it works": text} for topic, text in lines]
    columns = [
        SheetColumn("topic", ANSWER, (11, 26)),
        SheetColumn("how it works", widths=(11, 100)),
    ]
    return TextSheet(SheetName.GUIDE, columns, rows)


class _ConditionWriter:
    """Spells a condition as a cell for each attribute, and as rule text where it fits no cell."""

    def __init__(self, model: Model) -> None:
        self._attributes = model.attribute
        self._positions = {name: position for position, name in enumerate(model.attribute)}
        self._folded_names = set(map(fold, model.attribute))
        #: Listed values such as `not known`, for which a bare condition could be taken.
        self._awkward_values = {
            a.name: [fold(v) for v in a.values if isinstance(v, str) and not is_plain(v)]
            for a in model.attributes
        }

    def row(self, condition: Condition | Like) -> tuple[dict[str, str], str]:
        """The cells by attribute, and the rule text."""
        if isinstance(condition, Like):
            return self._graded_row(condition)
        # What fits no cell stays as the expert wrote it, not in normal form.
        fitting, rest = [], []
        for part in _conjuncts(condition):
            if self._as_cells(part):
                fitting.append(part)
            else:
                rest.append(part)
        row = grid_row(normalise(all_of(fitting), self._attributes))
        if row.remainder is not None:
            rest += _conjuncts(written(row.remainder, self._attributes))
        cells = {name: self._spell(cell) for name, cell in row.cells.items()}
        return cells, print_condition(all_of(rest), self._attributes) if rest else ""

    def _graded_row(self, like: Like) -> tuple[dict[str, str], str]:
        """The reader takes the cells in declared order, and then the rule text.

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
            cell, position = self._member_cell(trait), self._positions[trait.attribute]
            if keep_order and trait.weight is not None:
                cell = cell if position > reached else None
                reached = position if cell else len(self._positions)
            if cell:
                cells[trait.attribute] = self._spell(cell) + _spell_weight(trait.weight)
            else:
                rest.append(trait)
        text = print_condition(Like(tuple(rest)), self._attributes)
        return cells, text.removeprefix("like (").removesuffix(") by 1")

    def _member_cell(self, trait: Trait) -> GridCell | None:
        """The cell for a member of `like`, if there is one that gives the same distances."""
        row = self._as_cells(trait.condition)
        if row is None:
            return None
        cell = row.cells[trait.attribute]
        shown = replace(trait, condition=cell[0] if len(cell) == 1 else Or(cell))
        before = similarity(Like((trait,)), self._attributes)
        return cell if similarity(Like((shown,)), self._attributes) == before else None

    def _as_cells(self, condition: Condition) -> GridRow | None:
        """None unless all of the condition fits into cells."""
        row = grid_row(normalise(condition, self._attributes))
        for name, cell in row.cells.items():
            # In normal form `!= true` is `= false`, which the attribute may not list.
            listed = self._attributes[name].values
            truths = [v for test in cell for v in values_in(test) if isinstance(v, bool)]
            if listed and any(truth not in listed for truth in truths):
                return None
        return row if row.remainder is None else None

    def _spell(self, cell: GridCell) -> str:
        attribute = self._attributes[cell[0].attribute]

        def spell_value(value: Value) -> str:
            is_name = isinstance(value, str) and fold(value) in self._folded_names
            if is_name and value not in attribute.values:
                return quoted(str(value))
            return spell_listed(value)

        tests = [plainest(test, self._attributes) for test in cell]
        text = " or ".join(_spell_test(test, spell_value, "") for test in tests)
        if any(value and value in fold(text) for value in self._awkward_values[attribute.name]):
            return " or ".join(_spell_test(test, lambda v: quoted(str(v)), "is ") for test in tests)
        return text


def _spell_test(test: Test, spell_value: Callable[[Value], str], verb: str) -> str:
    match test:
        case Missing(_, negated):
            return verb + ("not missing" if negated else "missing")
        case Between():
            return " and ".join(_spell_test(side, spell_value, verb) for side in test.sides)
        case Compare(_, op, value):
            return {Op.EQ: "", Op.NE: "not "}.get(op, f"{op} ") + spell_value(value)
    listed = ", ".join(map(spell_value, test.values))
    if not test.negated:
        return listed
    return f"not ({listed})" if len(test.values) > 1 else f"not {listed}"


def _spell_weight(weight: int | None) -> str:
    if weight is None:
        return " (required)"
    return "" if weight == 1 else f" (weight {weight})"


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    """The parts of an `and`, and of each `and` inside it."""
    if isinstance(condition, And):
        for part in condition.parts:
            yield from _conjuncts(part)
    else:
        yield condition
