"""A decision table in Excel, for an expert to edit. The sheets show all that the file holds."""

from dataclasses import replace

from rulebridge._support.garbage_collection import collector_paused
from rulebridge._support.templating import render
from rulebridge.formats.xlsx.cells import (
    DECLARATION_HEADINGS,
    EXACT,
    EXEMPLAR,
    FORMAT,
    TYPE_NAMES,
    Heading,
    Sheet,
    quoted,
    spell_alone,
    spell_comments,
    spell_counts,
    spell_heading,
    spell_listed,
)
from rulebridge.formats.xlsx.writer.conditions import Conditions
from rulebridge.formats.xlsx.writer.workbook import ANSWER, ASIDE, Column, Table, workbook
from rulebridge.model import CLOSEST, FIRST, VOTE, Attribute, Kind, Like, Model, Rule, Value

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
