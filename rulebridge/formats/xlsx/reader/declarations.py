"""The sheet of declarations: the attributes, and each decision's classes, outputs and settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar, cast

from rulebridge._support.diagnostics import quote, suggest
from rulebridge.formats.xlsx import (
    BASE_FORMAT,
    CLASSIFIER_FORMAT,
    DECLARATION_HEADINGS,
    QUESTION,
    TYPE_NAMES,
)
from rulebridge.formats.xlsx.cells import (
    ValueReader,
    fold,
    is_plain,
    read_comments,
    read_name,
    splittable,
)
from rulebridge.formats.xlsx.reader.conditions import ConditionReader
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell
from rulebridge.language.spelling import Misspelt
from rulebridge.model import POLICIES, Attribute, Comments, Kind, Policy, Scale, Value, domain_of

T = TypeVar("T")

_TYPES = {name: kind for kind, name in TYPE_NAMES.items()}
_TARGET_TYPES = {TYPE_NAMES[kind]: kind for kind in (Kind.NOMINAL, Kind.ORDERED, Kind.NUMBER)}
#: A decision has each of these at most once.
_SETTINGS = ("policy", "target", "probability", "aim", "costs", "counted")
_KINDS_OF_ROW = {
    word: word for word in (*_SETTINGS, "class", "output", "attribute", "format", "note")
}


@dataclass(eq=False)
class Declared:
    """What the sheet says of one decision, which may be nothing."""

    name: str | None = None
    policy: Policy | None = None
    kind: Kind = Kind.NOMINAL
    classes: list[Value] = field(default_factory=list)
    #: Each with the cell of its name.
    outputs: dict[str, tuple[Attribute, SheetCell]] = field(default_factory=dict)
    #: For each of its settings, the cell in the column `name`.
    cells: dict[str, SheetCell] = field(default_factory=dict)
    #: The formula of its probability.
    logistic: SheetCell | None = None
    remarks: list[str] = field(default_factory=list)

    @property
    def target(self) -> Attribute | None:
        """None if its type must follow from the rules."""
        is_typed = self.classes or self.kind is Kind.NUMBER
        return Attribute(self.name or "class", self.kind, tuple(self.classes)) if is_typed else None


class Declarations:
    """As in rule text, each `target` row after the first opens another decision."""

    def __init__(self, sheet: Sheet | None) -> None:
        self.sheet = sheet
        self.attributes: dict[str, Attribute] = {}
        #: The last is the main one.
        self.decisions = [Declared()]
        self.format: str | None = None
        self.header: list[str] = []
        self.footer: list[str] = []
        if sheet is not None:
            for number, row in sheet.records((*DECLARATION_HEADINGS, QUESTION)):
                self._read_row(sheet, number, row)

    def _read_row(self, sheet: Sheet, number: int, row: Mapping[str, SheetCell]) -> None:
        what, name, kind, values, comment = map(row.get, DECLARATION_HEADINGS)
        comments = sheet.read(comment, read_comments) or []
        question = row.get(QUESTION)
        if not (name or kind or values or question):
            self.footer += comments
            return
        if what is None or name is None:
            first = next(iter(row.values()))._replace(row=number)
            help = "fill in the columns `what` and `name`, or delete the row"
            sheet.report(first, "this row is not complete", help)
            return
        word = sheet.read(what, partial(_choose, _KINDS_OF_ROW, "kinds of row"))
        if word in ("attribute", "output"):
            attribute = _read_attribute(sheet, name, kind, values)
            asked = sheet.read(question, read_name)
            if attribute:
                attribute = replace(attribute, comments=Comments(tuple(comments)), question=asked)
                self._add_attribute(sheet, name, attribute, is_output=word == "output")
            return
        if word == "target" and "target" in self.decisions[-1].cells:
            self.decisions.append(Declared())
        decision = self.decisions[-1]
        (self.header if word in ("format", "note") else decision.remarks).extend(comments)
        if word in decision.cells:
            sheet.report(what, f"this is a second {quote(word)} for one target", "delete one")
        elif word in _SETTINGS:
            decision.cells[word] = name
        if word == "target":
            decision.name = sheet.read(name, read_name)
            if any(other.name == decision.name for other in self.decisions[:-1]):
                sheet.report(name, f"{quote(decision.name)} is declared twice", "rename one")
            read_kind = partial(_choose, _TARGET_TYPES, "types of a target")
            decision.kind, kind = sheet.read(kind, read_kind) or Kind.NOMINAL, None
        elif word == "probability":
            decision.logistic, values = values or name._replace(text=""), None
        elif word == "policy":
            decision.policy = sheet.read(name, partial(_choose, POLICIES, "policies"))
        elif word == "class":
            sheet.read(name, partial(_add_class, decision))
        elif word == "format":
            self.format = name.text
            if self.format not in (CLASSIFIER_FORMAT, BASE_FORMAT):
                sheet.report(name, "this is a later format", "upgrade rulebridge")
        if word and (extra := kind or values or question):
            help = "only an attribute or an output has values; each class has a row of its own"
            sheet.report(extra, "this cell should be empty", help)

    def _add_attribute(
        self, sheet: Sheet, cell: SheetCell, attribute: Attribute, *, is_output: bool
    ) -> None:
        name, outputs = attribute.name, self.decisions[-1].outputs
        if name in self.attributes or name in outputs:
            sheet.report(cell, f"{quote(name)} is declared twice", "delete one")
        elif not is_output:
            self.attributes[name] = attribute
        elif attribute.range or attribute.question:
            help = "empty those cells of its row"
            sheet.report(cell, "an output has no range and no question", help)
        else:
            outputs[name] = attribute, cell


def _add_class(decision: Declared, text: str) -> None:
    if decision.kind is Kind.NUMBER:
        help = "move this row below its own target, or empty the type of the target above"
        raise Misspelt(f"{quote(decision.name)} gives a number, so it has no classes", help)
    _add_value(decision.classes, ValueReader("").read_alone(text))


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
