"""The sheets that say what the names are: the declarations, and the formulas."""

from collections.abc import Iterator

from rulebridge.formats.xlsx import (
    BASE_FORMAT,
    CLASSIFIER_FORMAT,
    FORMULA_HEADINGS,
    QUESTION,
    TYPE_NAMES,
    SheetName,
)
from rulebridge.formats.xlsx.cells import (
    quoted,
    spell_alone,
    spell_comments,
    spell_counts,
    spell_listed,
    spell_rule_text,
)
from rulebridge.formats.xlsx.writer.conditions import rule_text
from rulebridge.formats.xlsx.writer.workbook import ASIDE, WORKED_OUT, SheetColumn, TextSheet
from rulebridge.language.printer import print_aim, print_definition
from rulebridge.model import Attribute, Condition, Decision, Kind, Let, Model

_Row = dict[str, str]


def declarations_sheet(model: Model) -> TextSheet:
    attributes = [_attribute("attribute", attribute) for attribute in model.attributes]
    header = spell_comments(model.header)
    if model.is_classifier:
        target, policy, *classes = _opening(model)
        rows = [policy, target | {"comment": header}, *classes, *attributes, *_closing(model)]
        rows.append({"what": "format", "name": CLASSIFIER_FORMAT})
    else:
        rows = [{"what": "format", "name": BASE_FORMAT, "comment": header}, *attributes]
        for decision in model.decisions:
            rows += [{}, *_opening(decision), *_closing(decision)]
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
    targets = {position for position, row in enumerate(rows) if row.get("what") == "target"}
    sections = () if model.is_classifier else targets
    return TextSheet(SheetName.DECLARATIONS, columns, rows, sections=sections)


def class_lists(model: Model, declarations: TextSheet) -> dict[str, str]:
    """For each decision that has classes, the range of the cells that list them."""
    rows = enumerate(declarations.rows, start=2)
    numbers = (number for number, row in rows if row.get("what") == "class")
    ranges = {}
    for decision in model.decisions:
        if own := [next(numbers) for _ in decision.target.classes]:
            ranges[decision.name] = f"{declarations.title}!$B${own[0]}:$B${own[-1]}"
    return ranges


def _opening(decision: Decision) -> Iterator[_Row]:
    target = decision.target
    yield {
        "what": "target",
        "name": spell_alone(target.name),
        "type": "" if target.kind is Kind.NOMINAL else TYPE_NAMES[target.kind],
        "comment": spell_comments(decision.remarks),
    }
    yield {"what": "policy", "name": str(decision.policy)}
    yield from ({"what": "class", "name": spell_alone(label)} for label in target.classes)


def _closing(decision: Decision) -> Iterator[_Row]:
    yield from (_attribute("output", output.attribute) for output in decision.outputs)
    if probability := decision.probability:
        formula = spell_rule_text(f"logistic({probability.argument})")
        yield {"what": "probability", "name": spell_alone(probability.label), "values": formula}
    if decision.aim:
        yield {"what": "aim", "name": spell_rule_text(print_aim(decision.aim).removeprefix("aim "))}
    if decision.costs:
        yield {"what": "costs", "name": spell_counts(decision.costs.by_class)}
    if decision.counted:
        yield {"what": "counted", "name": quoted(decision.counted.text)}


def _attribute(what: str, attribute: Attribute) -> _Row:
    separator = " < " if attribute.kind is Kind.ORDERED else ", "
    values = separator.join(map(spell_listed, attribute.values))
    return {
        "what": what,
        "name": spell_alone(attribute.name),
        "type": TYPE_NAMES[attribute.scale or attribute.kind],
        "values": " to ".join(map(str, attribute.range)) if attribute.range else values,
        "comment": spell_comments(attribute.comments),
        QUESTION: "" if attribute.question is None else spell_alone(attribute.question),
    }


def formulas_sheet(model: Model) -> TextSheet:
    name, formula, comment, listed_after = FORMULA_HEADINGS
    rows: list[_Row] = []
    previous = ""
    for step in model.steps:
        if isinstance(step, Let):
            texts = spell_alone(step.name), _definition(step, model), spell_comments(step.comments)
            rows.append(dict(zip(FORMULA_HEADINGS, (*texts, previous), strict=True)))
        else:
            previous = spell_alone(step.name)
    columns = [
        SheetColumn(name, WORKED_OUT, (18, 34)),
        SheetColumn(formula, widths=(50, 80)),
        SheetColumn(comment, ASIDE, (30, 50)),
    ]
    if any(row[listed_after] for row in rows):
        columns.append(SheetColumn(listed_after, ASIDE))
    return TextSheet(SheetName.FORMULAS, columns, rows)


def _definition(let: Let, model: Model) -> str:
    if isinstance(let.definition, Condition):
        return rule_text(let.definition, model.needs_quotes)
    return spell_rule_text(print_definition(let))
