"""What the layout of a decision table shows: its header row, its hit policy and its outputs.

In DMN's layout the hit policy stands in the corner, above a column that numbers the rules.
"""

import re
from collections.abc import Container, Sequence
from itertools import pairwise

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.hit_policies import NAMES
from rulebridge.formats.xlsx import Heading
from rulebridge.formats.xlsx.cells import (
    ANY,
    OTHERWISE,
    fold,
    looks_like_test,
    quoted,
    read_heading,
)
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell, SheetRow

_HIT_POLICY_LABEL = re.compile(r"hit[ _-]?policy[\s:=]*(.*)", re.I | re.S)
_RULE_NUMBER = re.compile(r"(?:rule|r|#)? ?(\d{1,9})\.?")
_INPUTS = re.compile(r"(if|when|inputs?|conditions?):?")
_OUTPUTS = re.compile(r"(then|outputs?|actions?|conclusions?|results?):?")


def answer_heading(sheet: Sheet, names: Container[str]) -> SheetCell | None:
    """The heading that starts with `then`. `names` are those that the workbook declares, folded.

    A remark may start so too. Below a table's first row, a heading or a name must stand beside it.
    """
    tabular = [row for row in sheet.rows.values() if len(row) > 1]
    for row in tabular:
        headings = {cell: read_heading(cell.text)[0] for cell in row.values()}
        if answer := next((cell for cell in headings if headings[cell] is Heading.CLASS), None):
            del headings[answer]
            has_company = any(own or fold(cell.text) in names for cell, own in headings.items())
            if has_company or (row is tabular[0] and sheet.has_table):
                return answer
    return None


def header_row(sheet: Sheet) -> int:
    """The first row with `then` and another `Heading`, or else the first of the fullest rows."""
    for number, row in sheet.rows.items():
        headings = {read_heading(cell.text)[0] for cell in row.values()} - {None}
        if Heading.CLASS in headings and len(headings) > 1:
            return number
    most = max(map(len, sheet.rows.values()))
    for (number, row), (next_number, next_row) in pairwise(sheet.rows.items()):
        if _is_group_row(row, next_row):
            return next_number
        label = _HIT_POLICY_LABEL.fullmatch(row[min(row)].text.strip())
        only_states_policy = label and not label[1] and len(row) == 2
        if len(row) == most and not only_states_policy:
            return number
    return max(sheet.rows)


def rows_below(sheet: Sheet, top: int) -> dict[int, SheetRow]:
    """The rows under the header, without its repeats and its cells that are merged down."""
    headings = [cell.text for cell in sheet.rows[top].values()]
    return {
        number: {column: cell for column, cell in row.items() if cell.row > top}
        for number, row in sheet.rows.items()
        if number > top and [cell.text for cell in row.values()] != headings
    }


def column_cells(column: int, body: dict[int, SheetRow]) -> list[SheetCell]:
    """A column's cells, without section headings and `otherwise`."""
    cells = (row[column] for row in body.values() if column in row)
    return [cell for cell in cells if not cell.wide and fold(cell.text) not in OTHERWISE]


def are_rule_numbers(cells: Sequence[SheetCell]) -> bool:
    """Whether the cells count upwards, as in 1, 2, 3 or R1, R2, R4."""
    matches = [_RULE_NUMBER.fullmatch(fold(cell.text)) for cell in cells]
    numbers = [int(match[1]) for match in matches if match]
    return len(numbers) == len(cells) and numbers == sorted(set(numbers))


def hit_policy_in_corner(
    sheet: Sheet, headings: SheetRow, body: dict[int, SheetRow], attributes: Container[str]
) -> str | None:
    """The hit policy that the first heading stands for, unless that is an attribute's name."""
    corner, *others = headings.values()
    if label := _HIT_POLICY_LABEL.match(corner.text.strip()):
        return _labelled_hit_policy(sheet, corner, label[1])
    name = bare_hit_policy(corner.text)
    if name is None or corner.text.strip() in attributes:
        return None
    cells = column_cells(corner.column, body)
    is_numbered = are_rule_numbers(cells)
    # Attributes may be called A, B and C.
    letter = fold(corner.text)
    is_lettered = len(letter) == 1 and any(fold(c.text) == chr(ord(letter) + 1) for c in others)
    if is_numbered and not is_lettered:
        return name
    has_tests = any(fold(cell.text) in ANY or looks_like_test(cell.text) for cell in cells)
    if not has_tests and (is_numbered or not is_lettered):
        sheet.report(
            corner,
            f"{quote(corner.text)} could be the hit policy {name}, or an attribute",
            f"write {quote(f'hit policy {name}')} for the one, or {quote(quoted(corner.text))} "
            "for the other",
        )
    return None


def hit_policy_above(sheet: Sheet, top: int) -> tuple[str, SheetCell] | None:
    """The hit policy that a row above the header states, and its cell."""
    for row in sheet.rows_above(top):
        cells = list(row.values())
        for cell, following in pairwise([*cells, None]):
            if cell and (label := _HIT_POLICY_LABEL.search(cell.text)):
                text = label[1] or (following.text if following else "")
                return _labelled_hit_policy(sheet, cell, text), cell
        name = bare_hit_policy(cells[0].text)
        # A cell that is merged down into the header is read there.
        if name and cells[0] not in sheet.rows[top].values():
            return name, cells[0]
    return None


def bare_hit_policy(text: str) -> str | None:
    # As a word, `priority` more often heads a column of the rules' own priorities.
    return None if fold(text) == "priority" else _hit_policy_name(text)


def _labelled_hit_policy(sheet: Sheet, cell: SheetCell, text: str) -> str:
    """`text` follows the words "hit policy"."""
    name = _hit_policy_name(text)
    if name is None:
        help = f"write one of {listing(NAMES)} after those words, or delete them"
        sheet.report(cell, "cannot read this hit policy", help)
    return name or "FIRST"


def _hit_policy_name(text: str) -> str | None:
    words = re.sub(r"[()_]", " ", text).upper().split()
    name = " ".join(words)
    return name if name in NAMES.values() else NAMES.get("".join(words))


def _is_group_row(row: SheetRow, following: SheetRow) -> bool:
    """Whether words such as "If" and "Then" stand over the groups of columns in the next row."""
    texts = [fold(cell.text) for cell in row.values()]
    words = [text for text in texts if _INPUTS.fullmatch(text) or _OUTPUTS.fullmatch(text)]
    if not (any(map(_INPUTS.fullmatch, words)) and any(map(_OUTPUTS.fullmatch, words))):
        return False
    # `condition` and `action` may well be the headings themselves.
    is_spread = len(set(words)) < len(words) or any(cell.wide for cell in row.values())
    has_corner = texts[0] not in words and min(row) < min(following)
    return {"if", "then"} <= set(words) or is_spread or has_corner or len(row) < len(following)


def marked_outputs(sheet: Sheet, top: int) -> list[int]:
    """The columns of the header that a word above them, or a double line, marks as outputs."""
    headings, above = sheet.rows[top], sheet.rows_above(top)
    if above and _is_group_row(above[-1], headings):
        outputs = []
        for column in headings:
            words = [fold(cell.text) for cell in above[-1].values() if cell.column <= column]
            if words and _OUTPUTS.fullmatch(words[-1]):
                outputs.append(column)
        return outputs
    # DMN names several outputs below one label, beside headings that fill both rows.
    upper = above[-1] if above else {}
    lower = [column for column, cell in headings.items() if cell.row == top]
    labels = [cell for column, cell in upper.items() if column in lower]
    if len(labels) == 1 and labels[0].wide and min(headings) < labels[0].column == lower[0]:
        return lower
    # DMN draws one double line before the outputs, and another before the annotations.
    lines = [column for column in list(headings)[1:] if (top, column) in sheet.double_lines]
    is_decoration = len(lines) > 1 and len(lines) == len(headings) - 1
    if len(lines) not in (1, 2) or is_decoration:
        return []
    end = lines[1] if len(lines) == 2 else max(headings) + 1
    return [column for column in headings if lines[0] <= column < end]


def is_input(
    column: int, left: Sequence[int], rules: Sequence[SheetRow], *, disjoint: bool
) -> bool:
    """Whether the cells show that a column holds conditions. `left` are the inputs before it.

    `disjoint` says that the hit policy keeps the rules from overlapping.
    """
    texts = [fold(row[column].text) for row in rules if column in row]
    marks = (*ANY, *OTHERWISE, "missing", "not missing")
    if not texts or any(text in marks or looks_like_test(text) for text in texts):
        return True
    # Without the column, some rule would never decide.
    conditions = [_tests(row, left) for row in rules]
    if not all(conditions[:-1]) or len(set(conditions)) < len(conditions):
        return True
    # Without it the last row would be `otherwise`, for which an output is filled in.
    return not conditions[-1] and (disjoint or column not in rules[-1])


def _tests(row: SheetRow, columns: Sequence[int]) -> tuple[tuple[int, str], ...]:
    texts = ((column, fold(row[column].text)) for column in columns if column in row)
    return tuple((column, text) for column, text in texts if text not in (*ANY, *OTHERWISE))
