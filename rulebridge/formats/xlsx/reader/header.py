"""The header of the table of rules: which row it is, and what each column holds."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from rulebridge._support.diagnostics import listing, nearest, quote, suggest
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.hit_policies import HitPolicy
from rulebridge.formats.xlsx.cells import (
    Heading,
    Sheet,
    fold,
    heading_of,
    is_plain,
    looks_like_test,
    quoted,
    read_name,
)
from rulebridge.formats.xlsx.reader import layout
from rulebridge.formats.xlsx.reader.conditions import attribute_named
from rulebridge.formats.xlsx.reader.sheets import Cell, Mistakes, Page, Row
from rulebridge.language.spelling import Misspelt
from rulebridge.model import CLOSEST, FIRST, VOTE, Policy

#: Other words for our headings. They count unless an attribute has that name.
_SYNONYMS = {
    **dict.fromkeys(
        ("rule name", "rule no", "rule no.", "rule id", "rule #", "no.", "#"), Heading.NAME
    ),
    **dict.fromkeys(("comments", "note", "notes", "remark", "remarks"), Heading.COMMENT),
    **dict.fromkeys(("annotation", "annotations"), Heading.COMMENT),
    "lock": Heading.LOCKED,
}
_REMARKS = re.compile(r"(description|explanation|justification|rationale|reason|source|why)s?")
_BOUNDS = re.compile(r"(min|max|minimum|maximum|from|to)([ _.].*)?|.*[ _(](min|max|from|to)\)?")
_NUMERAL = re.compile(r"[-\d.%]+")
_POLICIES = {Heading.WEIGHT: VOTE, Heading.THRESHOLD: CLOSEST}


@dataclass
class Header:
    row: int
    #: Every column that has a heading, read or not.
    cells: dict[int, Cell]
    #: The rows below it, by number.
    body: dict[int, Row]
    policy: Policy = FIRST
    target: str | None = None
    own: dict[Heading, int] = field(default_factory=dict)
    comments: list[int] = field(default_factory=list)
    #: An attribute may have several columns, which must all hold.
    attributes: dict[int, str] = field(default_factory=dict)
    #: The names of all attributes that have a column, even an empty one.
    names: set[str] = field(default_factory=set)
    #: In DMN's layout: the hit policy, and the column that numbers the rules.
    hit_policy: HitPolicy | None = None
    numbering: int | None = None
    #: Outputs besides the target.
    unread: list[int] = field(default_factory=list)


def read_header(page: Page, draft: Draft, policy: Policy | None, mistakes: Mistakes) -> Header:
    """`policy` is the declared one. Without it, the columns tell."""
    number = _header_row(page)
    header = Header(number, page.rows[number], _body(page, number), policy or FIRST)
    known = {**draft.source.columns, **draft.columns.declared}
    _read_hit_policy(page, header, draft, mistakes)
    synonyms = _SYNONYMS | {h.split()[-1]: h for h, p in _POLICIES.items() if p is policy}
    names: dict[int, str] = {}
    for column, cell in header.cells.items():
        if column == header.numbering:
            continue
        own, target = heading_of(cell.text)
        if own in (None, Heading.EXPECTED):
            name = mistakes.read(page, cell, lambda text: attribute_named(text, known))
            own = None if name in known else synonyms.get(fold(cell.text))
            names |= {column: name} if name and not own else {}
        if own is Heading.COMMENT:
            header.comments.append(column)
        elif own in header.own:
            help = f"delete one, or write {quote(quoted(cell.text))} if it is an attribute"
            mistakes.add(page, cell, f"this is a second column {quote(own)}", help)
        elif own:
            header.own[own] = column
            if target:
                header.target = mistakes.read(page, cell._replace(text=target), read_name)
            if policy is None and own in _POLICIES:
                header.policy = _POLICIES[own]
    if header.hit_policy and header.policy is not FIRST:
        message = f"a hit policy does not go with the policy `{header.policy}`"
        raise draft.source.error(header.hit_policy.place, message, "keep one of the two")
    _check_own(page, header, draft, mistakes)
    if Heading.CLASS not in header.own:
        _find_class(page, header, names, draft, mistakes)
        _require_no_title(page, header, known, mistakes)
    if draft.target and fold(header.target or "") == fold(draft.target.name):
        header.target = draft.target.name
    header.names = set(names.values())
    used = {column for row in header.body.values() for column in row}
    spare = [name for name in known if name not in header.names]
    for column, name in names.items():
        if name not in known and column in used:
            cell = header.cells[column]
            mistakes.read(page, cell, partial(_admit, page, header, cell, draft, spare))
        if column in used:
            header.attributes[column] = name
    return header


def _header_row(page: Page) -> int:
    """The first row with a `then` heading and another of ours, or else the first of the fullest."""
    for number, row in page.rows.items():
        if any(cell.text.lstrip()[:4].lower() == Heading.CLASS for cell in row.values()):
            own = {heading_of(cell.text)[0] for cell in row.values()}
            if Heading.CLASS in own and len(own - {None}) > 1:
                return number

    most = max(map(len, page.rows.values()))
    for (number, row), (following, headings) in pairwise(page.rows.items()):
        if layout.is_group_row(row, headings):
            return following
        if len(row) == most and not layout.only_states_policy(row):
            return number
    return max(page.rows)


def _body(page: Page, top: int) -> dict[int, Row]:
    """Without repeats of the header, and without its cells where they are merged down."""
    headings, body = [cell.text for cell in page.rows[top].values()], {}
    for number, row in page.rows.items():
        if number > top and [cell.text for cell in row.values()] != headings:
            body[number] = {column: cell for column, cell in row.items() if cell.row > top}
    return body


def _read_hit_policy(page: Page, header: Header, draft: Draft, mistakes: Mistakes) -> None:
    body, cell = list(header.body.values()), header.cells[min(header.cells)]
    known = {*draft.source.columns, *draft.columns.declared}
    name = layout.in_corner(page, header.cells, body, known, mistakes)
    if name:
        header.numbering = cell.column
    elif stated := layout.stated_above(page, header.row, mistakes):
        name, cell = stated
        header.numbering = cell.column if cell.column < min(header.cells) else None
    if name:
        header.hit_policy = HitPolicy(draft.source, name, page.place(cell.row, cell.column))
        header.hit_policy.require_one_class()
    for other in list(header.cells.values())[1:]:
        if other.text not in known and layout.is_misplaced(other, body):
            message = f"{quote(other.text)} could be a hit policy, or a name"
            help = f"make this the first column, or write {quote(quoted(other.text))}"
            mistakes.add(page, other, message, help)
    if header.numbering and not layout.numbers_rules(layout.below(header.numbering, body)):
        help = "number them 1, 2, 3 from the top down"
        mistakes.add(page, cell, "the column below the hit policy does not number the rules", help)


def _check_own(page: Page, header: Header, draft: Draft, mistakes: Mistakes) -> None:
    """Someone who has not seen our export may mean an attribute by `locked` or `comment`."""
    is_plain = Heading.CLASS not in header.own
    doubtful = [*header.own.values(), *header.comments] if is_plain else header.comments
    for cell in (header.cells[column] for column in doubtful):
        name = cell.text.strip()
        help = f"write {quote(quoted(name))} if it is an attribute"
        is_twice = sum(other.text == cell.text for other in header.cells.values()) > 1
        may_lock = is_plain and cell.column == header.own.get(Heading.LOCKED)
        if may_lock or (draft.columns.known(name) and (is_plain or is_twice)):
            message = f"{quote(name)} could be an attribute, or say something of the rule"
            mistakes.add(page, cell, message, f"{help}; else start the class's heading with `then`")


def _require_no_title(
    page: Page, header: Header, known: Container[str], mistakes: Mistakes
) -> None:
    """Above a narrow table, a line such as `Author | Ann` is as full as the header."""
    number, row = next(iter(header.body.items()), (0, {}))
    is_apart = number > header.row + 1 and len(row) == len(header.cells) and len(header.body) > 1
    are_names = all(is_plain(cell.text.strip()) for cell in row.values())
    is_sure = header.hit_policy or any(name in known for name in header.names)
    if is_apart and are_names and not is_sure:
        message = f"this row could be the header, or a title above the header in row {number}"
        help = "delete it if it is a title, and else delete the empty rows below it"
        mistakes.add(page, header.cells[min(header.cells)], message, help)


def _find_class(
    page: Page, header: Header, names: dict[int, str], draft: Draft, mistakes: Mistakes
) -> None:
    """The column with the target's name, the one that is marked as the output, or the last."""
    wanted = draft.source.target or (draft.target.name if draft.target else "")
    free = [column for column, name in names.items() if name not in draft.columns.declared]
    named = [column for column in free if fold(names[column]) == fold(wanted)]
    shown = [column for column in layout.shown_outputs(page, header.row) if column in free]
    if not (named or shown) and (not free or free[-1] != max(names)):
        help = "head it `then`, with the target's name after that, like `then decision`"
        mistakes.add(page, header.cells[max(header.cells)], "no column holds the class", help)
        mistakes.raise_any()
    column = header.own[Heading.CLASS] = (named or shown or free)[-1]
    header.unread = [own for own in shown if own != column]
    others = listing(quote(names.pop(own)) for own in header.unread)
    header.target, cell = names.pop(column), header.cells[column]
    place = page.place(cell.row, column)
    if others and named:
        draft.source.caveat(place, f"only this output is read, and not {others}")
    elif others:
        message = f"rules have one output, and this table has {others} too"
        raise draft.source.error(place, message, "name the one to read with --target")
    elif not (named or shown):
        _require_only_output(page, header, names, draft, mistakes)
        if not mistakes:
            draft.source.note(place, f"the last column, {quote(header.target)}, holds the class")


def _require_only_output(
    page: Page, header: Header, names: dict[int, str], draft: Draft, mistakes: Mistakes
) -> None:
    """Nothing but its place says that the last column holds the class."""
    column, target = header.own[Heading.CLASS], str(header.target)
    rules, cell = [row for row in header.body.values() if column in row], header.cells[column]
    if _REMARKS.fullmatch(fold(target)):
        message = f"{quote(target)} could hold the classes, or remarks"
        mistakes.add(page, cell, message, "head it `comment`, or start its heading with `then`")
    # The first row may list the allowed values.
    elif any(looks_like_test(row[column].text) for row in rules[1:] or rules):
        message = f"{quote(target)} could hold the classes, or conditions"
        mistakes.add(page, cell, message, "name the column of the classes with --target")
    elif rules and len(names) > 1:
        *before, last = names
        apart = header.hit_policy is not None and header.hit_policy.name in ("UNIQUE", "ANY")
        is_declared = names[last] in draft.columns.declared
        if not (is_declared or layout.is_input(last, before, rules, apart=apart)):
            mistakes.add(
                page,
                header.cells[last],
                f"{quote(names[last])} could hold conditions, or be an output like {quote(target)}",
                f"if {quote(target)} is the only output, name it with --target or head it "
                f"{quote(f'then {target}')}. Rules have one output: head any other `comment`",
            )


def _admit(
    page: Page, header: Header, cell: Cell, draft: Draft, spare: list[str], text: str
) -> None:
    """Take a column that nothing declares for a new attribute, unless that is in doubt."""
    name, table = read_name(text), draft.source.columns
    declare = f"declare it on the sheet {Sheet.DECLARATIONS}"
    unknown = f"there is no attribute {quote(name)}"
    if table:
        raise Misspelt(f"{unknown} in the data", suggest(name, table, "columns"))
    if text.strip().startswith('"'):
        return
    if re.match(r"[<>=≤≥≠]|[\d.]+$", name):
        message = f"this row is the fullest and so the header, but {quote(name)} is no name"
        raise Misspelt(message, "give every column a heading; put such a name in double quotes")
    declare = declare if draft.columns.declared else f"write {quote(quoted(name))}"
    if close := nearest(name, spare):
        raise Misspelt(unknown, f"did you mean {quote(close)}? If it is a new one, {declare}")
    cells = layout.below(cell.column, list(header.body.values()))
    if fold(name) in ("priority", "order", "rank", "salience"):
        raise Misspelt(
            f"{quote(name)} could hold conditions, or the order of the rules",
            f"for conditions, {declare}; else sort the rows so that the upper one decides, and "
            "head this column `comment`",
        )
    is_first = cell.column == min(header.cells) and Heading.NAME not in header.own
    is_only = len({*header.cells} - {*header.own.values(), *header.comments}) == 1
    is_numbered = len(cells) > 1 and layout.numbers_rules(cells) and not is_only
    if is_first and (is_numbered or fold(name) in ("name", "id", "no", "nr")):
        message = f"{quote(name)} could name the rules, or be an attribute"
        raise Misspelt(message, f"head it `rule`, or {declare}")
    if cell.column > header.own[Heading.CLASS]:
        message = f"{quote(name)} could hold conditions, or remarks"
        raise Misspelt(message, f"head it `comment` for remarks; for conditions, {declare}")
    if _BOUNDS.fullmatch(fold(name)) and all(_NUMERAL.fullmatch(own.text) for own in cells):
        raise Misspelt(
            f"{quote(name)} could hold one end of a range, or be an attribute",
            f"for a range, head it with the attribute's name, and write `>= 18`; else {declare}",
        )
    if draft.columns.declared:
        place = page.place(cell.row, cell.column)
        draft.source.note(place, f"{quote(name)} is read as a new attribute")
