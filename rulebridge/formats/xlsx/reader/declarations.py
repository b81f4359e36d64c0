"""The sheet of declarations."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

from rulebridge._support.diagnostics import quote, suggest
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.xlsx.cell_conditions import CellReader
from rulebridge.formats.xlsx.cells import (
    DECLARATION_HEADINGS,
    FORMAT,
    TYPE_NAMES,
    Vocabulary,
    fold,
    is_plain,
    read_comments,
    read_counts,
    read_name,
    sealed,
)
from rulebridge.formats.xlsx.reader.sheets import Cell, Mistakes, Page
from rulebridge.language.spelling import Misspelt
from rulebridge.model import (
    POLICIES,
    Attribute,
    Comments,
    Costs,
    Counted,
    Kind,
    Policy,
    Scale,
    Target,
    Value,
    domain_of,
)

T = TypeVar("T")

_KINDS = {name: kind for kind, name in TYPE_NAMES.items()}
_SINGLE = ("policy", "target", "costs", "counted", "format")
_WHATS = {what: what for what in (*_SINGLE, "class", "attribute", "note")}


def read_declarations(page: Page | None, draft: Draft, mistakes: Mistakes) -> Policy | None:
    """Tell the draft of the target and the attributes. Returns the policy, if one is stated."""
    if page is None:
        return None
    policy, target, seen = None, "class", set()
    classes: list[Value] = []
    costs = None
    for number, row in _declared_rows(page, mistakes):
        what, name, kind, values, comment = (row.get(x) for x in DECLARATION_HEADINGS)
        comments = mistakes.read(page, comment, read_comments) or []
        if not (name or kind or values):
            draft.footer += comments
            continue
        if what is None or name is None:
            help = "fill in the columns `what` and `name`, or delete the row"
            mistakes.add(
                page,
                next(iter(row.values()))._replace(row=number),
                "this row is not complete",
                help,
            )
            continue
        word = mistakes.read(page, what, partial(_one_of, _WHATS, "kinds of row"))
        if word in seen and word in _SINGLE:
            mistakes.add(page, what, f"this is a second {quote(word)}", "delete one")
        seen.add(word)
        if word == "attribute":
            attribute = _attribute(page, name, kind, values, mistakes)
            if attribute and attribute.name in draft.columns.declared:
                mistakes.add(page, name, f"{quote(attribute.name)} is declared twice", "delete one")
            elif attribute:
                own = replace(attribute, comments=Comments(tuple(comments)))
                draft.columns.declared[attribute.name] = own
            continue
        draft.header += comments
        if word and (extra := kind or values):
            help = "only an attribute has a type and values; each class has a row of its own"
            mistakes.add(page, extra, "this cell should be empty", help)
        if word == "policy":
            policy = mistakes.read(page, name, partial(_one_of, POLICIES, "policies"))
        elif word == "target":
            target = mistakes.read(page, name, read_name) or target
        elif word == "class":
            mistakes.read(page, name, lambda text: _extend(classes, Vocabulary("").alone(text)))
        elif word == "format" and name.text != FORMAT:
            mistakes.add(page, name, "this is a later format", "upgrade rulebridge")
        elif word == "costs":
            costs = name
        elif word == "counted":
            draft.counted = Counted(mistakes.read(page, name, read_name) or "")
    draft.target = Target(target, tuple(classes)) if classes else None
    labels = Vocabulary(target, Attribute(target, Kind.NOMINAL, (*classes,)) if classes else None)
    if by_class := mistakes.read(page, costs, partial(read_counts, classes=labels, noun="costs")):
        draft.costs = Costs(by_class)
    return policy


def states_format(page: Page) -> bool:
    return any(fold(next(iter(row.values())).text) == "format" for row in page.rows.values())


def _declared_rows(page: Page, mistakes: Mistakes) -> Iterable[tuple[int, dict[str, Cell]]]:
    headings: dict[int, str] = {}
    for number, row in page.rows.items():
        if headings:
            for column in row.keys() - headings.keys():
                message = "this cell is under none of the sheet's headings"
                mistakes.add(page, row[column], message, "move it to the column `comment`")
            yield number, {headings[c]: cell for c, cell in row.items() if c in headings}
        elif {"what", "name"} <= {fold(cell.text) for cell in row.values()}:
            for column, cell in row.items():
                if fold(cell.text) in set(DECLARATION_HEADINGS) - set(headings.values()):
                    headings[column] = fold(cell.text)
        elif len(row) > 1:
            break
    if not headings:
        help = f"put {', '.join(map(quote, DECLARATION_HEADINGS))} in the first row"
        mistakes.add(page, Cell("", 1, 1), "the headings are not at the top", help)


def _one_of(choices: Mapping[str, T], plural: str, text: str) -> T:
    if fold(text) not in choices:
        raise Misspelt(f"{quote(text)} is none of the {plural}", suggest(text, choices, plural))
    return choices[fold(text)]


def _extend(values: list[Value], value: Value) -> None:
    if values and domain_of(value) is not domain_of(values[0]):
        message = f"{quote(value)} is not of the same type as {quote(values[0])}"
        raise Misspelt(message, 'put each in double quotes to make them all text, like `"1"`')
    if value in values:
        raise Misspelt(f"{quote(value)} is listed twice", "delete one")
    values.append(value)


def _attribute(
    page: Page, name: Cell, kind: Cell | None, values: Cell | None, mistakes: Mistakes
) -> Attribute | None:
    title = mistakes.read(page, name, read_name)
    if kind is None:
        mistakes.add(page, name, "this attribute has no type", suggest("", _KINDS, "types"))
    own = mistakes.read(page, kind, partial(_one_of, _KINDS, "types"))
    if title is None or own is None:
        return None
    bare = (
        Attribute(title, Kind.NUMBER, scale=own)
        if isinstance(own, Scale)
        else Attribute(title, own)
    )
    if values is None and own not in (Kind.NOMINAL, Kind.ORDERED):
        return bare
    return mistakes.read(page, values or name._replace(text=""), partial(_with_values, bare))


def _with_values(attribute: Attribute, text: str) -> Attribute:
    name, kind = attribute.name, attribute.kind
    if kind is Kind.NUMBER:
        ends = re.split(r" to |\.\.", sealed(text), flags=re.I)
        words = Vocabulary(name, attribute)
        numbers = [cast(float, words.alone(end)) for end in ends]
        if len(numbers) != 2 or numbers[0] > numbers[1]:
            raise Misspelt(f"{quote(text)} is not a range", "write it like `0 to 40`")
        return replace(attribute, range=(numbers[0], numbers[1]))
    if kind not in (Kind.NOMINAL, Kind.ORDERED):
        help = "empty this cell, or choose the type `one of`"
        raise Misspelt(f"the type {quote(kind)} lists no values", help)
    reader, values = CellReader(Vocabulary(name)), list[Value]()
    for item in reader.items(sealed(text).replace("<", ",")) if text else ():
        _extend(values, reader.words.value(item) if is_plain(item) else reader.value(item))
    if len(values) < 1 + (kind is Kind.ORDERED):
        help = "list them like `clerk, manager`, or in order like `poor < fair < good`"
        raise Misspelt(f"{quote(name)} has too few values", help)
    return Attribute(name, kind, tuple(values))
