"""The sheets that say what a rule file says besides its rules: declarations, and test cases."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

from rulebridge._support.diagnostics import quote, suggest
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.xlsx import (
    DECLARATION_HEADINGS,
    FORMAT,
    QUESTION,
    TYPE_NAMES,
    Heading,
    SheetName,
)
from rulebridge.formats.xlsx.cells import (
    ANY,
    ValueReader,
    fold,
    is_plain,
    quoted,
    read_comments,
    read_counts,
    read_heading,
    read_name,
    splittable,
)
from rulebridge.formats.xlsx.reader.conditions import ConditionReader
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell, SheetRow, first_cell
from rulebridge.language.spelling import Misspelt
from rulebridge.model import (
    PICKING_POLICIES,
    Attribute,
    Comments,
    Costs,
    Counted,
    Expectation,
    Kind,
    Policy,
    Scale,
    Target,
    Value,
    domain_of,
)

T = TypeVar("T")

_TYPES = {name: kind for kind, name in TYPE_NAMES.items()}
_AT_MOST_ONCE = ("policy", "target", "costs", "counted", "format")
_KINDS_OF_ROW = {word: word for word in (*_AT_MOST_ONCE, "class", "attribute", "note")}


def read_declarations(sheet: Sheet, draft: Draft) -> Policy | None:
    """Tell the draft of the target and the attributes. Return the policy, if one is stated."""
    policy, target, costs_cell = None, "class", None
    classes: list[Value] = []
    target_kind = Kind.NOMINAL
    seen = set()
    for number, row in _rows_by_heading(sheet):
        what, name, kind, values, comment = map(row.get, DECLARATION_HEADINGS)
        comments = sheet.read(comment, read_comments) or []
        question = row.get(QUESTION)
        if not (name or kind or values or question):
            draft.footer += comments
            continue
        if what is None or name is None:
            first = next(iter(row.values()))._replace(row=number)
            help = "fill in the columns `what` and `name`, or delete the row"
            sheet.report(first, "this row is not complete", help)
            continue
        word = sheet.read(what, partial(_choose, _KINDS_OF_ROW, "kinds of row"))
        if word in seen and word in _AT_MOST_ONCE:
            sheet.report(what, f"this is a second {quote(word)}", "delete one")
        seen.add(word)
        if word == "attribute":
            attribute = _read_attribute(sheet, name, kind, values)
            if attribute and attribute.name in draft.columns.declared:
                sheet.report(name, f"{quote(attribute.name)} is declared twice", "delete one")
            elif attribute:
                asked = sheet.read(question, read_name)
                attribute = replace(attribute, comments=Comments(tuple(comments)), question=asked)
                draft.columns.declared[attribute.name] = attribute
            continue
        draft.header += comments
        if word == "target" and kind and fold(kind.text) == TYPE_NAMES[Kind.ORDERED]:
            target_kind, kind = Kind.ORDERED, None
        if word and (extra := kind or values or question):
            help = "only an attribute has a type and values; each class has a row of its own"
            sheet.report(extra, "this cell should be empty", help)
        if word == "policy":
            policy = sheet.read(name, partial(_choose, PICKING_POLICIES, "policies"))
        elif word == "target":
            target = sheet.read(name, read_name) or target
        elif word == "class":
            sheet.read(name, lambda text: _add_value(classes, ValueReader("").read_alone(text)))
        elif word == "format" and name.text != FORMAT:
            sheet.report(name, "this is a later format", "upgrade rulebridge")
        elif word == "costs":
            costs_cell = name
        elif word == "counted":
            draft.counted = Counted(sheet.read(name, read_name) or "")
    draft.target = Target(target, tuple(classes), target_kind) if classes else None
    listed = Attribute(target, Kind.NOMINAL, tuple(classes)) if classes else None
    read_costs = partial(read_counts, classes=ValueReader(target, listed), noun="costs")
    if costs := sheet.read(costs_cell, read_costs):
        draft.costs = Costs(costs)
    return policy


def states_format(sheet: Sheet) -> bool:
    return any(fold(first_cell(row).text) == "format" for row in sheet.rows.values())


def _rows_by_heading(sheet: Sheet) -> Iterator[tuple[int, dict[str, SheetCell]]]:
    """Each row of declarations, with its number. Only titles may stand above the headings."""
    headings: dict[int, str] = {}
    for number, row in sheet.rows.items():
        if headings:
            for column in row.keys() - headings.keys():
                message = "this cell is under none of the sheet's headings"
                sheet.report(row[column], message, "move it to the column `comment`")
            yield number, {headings[c]: cell for c, cell in row.items() if c in headings}
        elif {"what", "name"} <= {fold(cell.text) for cell in row.values()}:
            for column, cell in row.items():
                if fold(cell.text) in {*DECLARATION_HEADINGS, QUESTION} - set(headings.values()):
                    headings[column] = fold(cell.text)
        elif len(row) > 1:
            break
    if not headings:
        help = f"put {', '.join(map(quote, DECLARATION_HEADINGS))} in the first row"
        sheet.report(SheetCell("", 1, 1), "the headings are not at the top", help)


def _choose(choices: Mapping[str, T], plural: str, text: str) -> T:
    if fold(text) not in choices:
        raise Misspelt(f"{quote(text)} is none of the {plural}", suggest(text, choices, plural))
    return choices[fold(text)]


def _add_value(values: list[Value], value: Value) -> None:
    if values and domain_of(value) is not domain_of(values[0]):
        message = f"{quote(value)} is not of the same type as {quote(values[0])}"
        raise Misspelt(message, 'put each in double quotes to make them all text, like `"1"`')
    if value in values:
        raise Misspelt(f"{quote(value)} is listed twice", "delete one")
    values.append(value)


def _read_attribute(
    sheet: Sheet, name_cell: SheetCell, type_cell: SheetCell | None, values: SheetCell | None
) -> Attribute | None:
    name = sheet.read(name_cell, read_name)
    if type_cell is None:
        sheet.report(name_cell, "this attribute has no type", suggest("", _TYPES, "types"))
    kind = sheet.read(type_cell, partial(_choose, _TYPES, "types"))
    if name is None or kind is None:
        return None
    if isinstance(kind, Scale):
        attribute = Attribute(name, Kind.NUMBER, scale=kind)
    else:
        attribute = Attribute(name, kind)
    if kind in (Kind.NOMINAL, Kind.ORDERED):
        return sheet.read(values or name_cell._replace(text=""), partial(_with_values, attribute))
    return sheet.read(values, partial(_with_range, attribute)) if values else attribute


def _with_values(attribute: Attribute, text: str) -> Attribute:
    reader = ConditionReader(ValueReader(attribute.name))
    values: list[Value] = []
    for item in reader.items(splittable(text).replace("<", ",")) if text else ():
        _add_value(values, reader.values.read(item) if is_plain(item) else reader.operand(item))
    if len(values) < (2 if attribute.kind is Kind.ORDERED else 1):
        help = "list them like `clerk, manager`, or in order like `poor < fair < good`"
        raise Misspelt(f"{quote(attribute.name)} has too few values", help)
    return replace(attribute, values=tuple(values))


def _with_range(attribute: Attribute, text: str) -> Attribute:
    if attribute.kind is not Kind.NUMBER:
        help = "empty this cell, or choose the type `one of`"
        raise Misspelt(f"the type {quote(attribute.kind)} lists no values", help)
    reader = ValueReader(attribute.name, attribute)
    texts = re.split(r" to |\.\.", splittable(text), flags=re.I)
    ends = [cast(float, reader.read_alone(end)) for end in texts]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise Misspelt(f"{quote(text)} is not a range", "write it like `0 to 40`")
    return replace(attribute, range=(ends[0], ends[1]))


def read_cases(sheet: Sheet, draft: Draft, classes: ValueReader) -> None:
    header: SheetRow = {}
    body = dict(sheet.rows)
    for number, header in sheet.rows.items():
        del body[number]
        if len(header) > 1 or read_heading(first_cell(header).text)[0]:
            break
    headings = {column: read_heading(cell.text)[0] for column, cell in header.items()}
    class_columns = [column for column in header if headings[column] is Heading.EXPECTED]
    if len(class_columns) != 1:
        message = "this sheet needs one column of expected classes"
        sheet.report(first_cell(header), message, "head it `expect`")
        return
    readers: dict[int, ValueReader] = {}
    for column, cell in header.items():
        is_used = any(column in row for number, row in sheet.rows.items() if number > cell.row)
        if is_used and headings[column] not in (Heading.EXPECTED, Heading.COMMENT):
            taken = [reader.name for reader in readers.values()]
            if reader := sheet.read(cell, partial(_read_case_heading, draft, taken)):
                readers[column] = reader
    comments: list[str] = []
    for number, row in body.items():
        values = {}
        for column, cell in row.items():
            if column not in header:
                sheet.report(cell, "this column has no heading", "add one, or empty it")
            elif headings[column] is Heading.COMMENT:
                comments += sheet.read(cell, read_comments) or []
            elif reader := readers.get(column):
                values[reader.name] = sheet.read(cell, partial(_case_value, reader), reader.domain)
        if class_cell := row.get(class_columns[0]):
            label = cast(Value, sheet.read(class_cell, classes.read_alone, classes.domain))
            case = tuple((name, value) for name, value in values.items() if value is not None)
            draft.expectations.append(Expectation(label, case, Comments(tuple(comments))))
            comments = []
        elif values:
            empty = SheetCell("", number, class_columns[0])
            sheet.report(empty, "this case has no class", "fill it in")
    draft.footer += comments


def _read_case_heading(draft: Draft, taken: list[str], text: str) -> ValueReader:
    attributes = draft.columns.all_known()
    name = read_name(text, attributes)
    if name not in attributes:
        message = f"there is no attribute {quote(name)} on the sheet {SheetName.DECLARATIONS}"
        raise Misspelt(message, suggest(name, attributes, "attributes"))
    if name in taken:
        raise Misspelt(f"{quote(name)} has two columns", "delete one")
    draft.columns.declared[name] = attributes[name]
    return ValueReader(name, attributes[name], closed=False)


def _case_value(reader: ValueReader, text: str) -> Value | None:
    """None is a missing value. A value that is not listed needs quotes."""
    if fold(text) in ("missing", *ANY) and reader.listed(text) is None:
        if fold(text) == "missing":
            return None
        raise Misspelt("a test case gives one value", "fill it in, or leave it empty if missing")
    value = reader.read_alone(text)
    is_new = isinstance(value, str) and reader.values and value not in reader.values
    if is_new and not text.strip().startswith(('"', "“")):
        raise Misspelt(
            f"{quote(reader.name)} has no value {quote(value)}",
            suggest(value, reader.values, "values")
            + f" (write {quote(quoted(str(value)))} to test a value that is not listed)",
        )
    return value
