"""DMN's layout: the hit policy stands in the corner, above a column that numbers the rules."""

import re
from collections.abc import Container, Sequence

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.hit_policies import NAMES
from rulebridge.formats.xlsx.cells import ANY, OTHERWISE, fold, looks_like_test, quoted
from rulebridge.formats.xlsx.reader.sheets import Cell, Mistakes, Page, Row

_LABEL = re.compile(r"hit[ _-]?policy[\s:=]*(.*)", re.I | re.S)
_RULE_NUMBER = re.compile(r"(?:rule|r|#)? ?(\d{1,9})\.?")


def stated_above(page: Page, top: int, mistakes: Mistakes) -> tuple[str, Cell] | None:
    """The hit policy that a row above the header states, and its cell."""
    for number, row in page.rows.items():
        if number >= top:
            break
        cells = list(row.values())
        for cell, following in zip(cells, [*cells[1:], None], strict=True):
            if label := _LABEL.search(cell.text):
                text = label[1] or (following.text if following else "")
                return _required(page, cell, text, mistakes), cell
        # A cell that is merged down into the header is read there.
        if (name := _policy(cells[0].text)) and cells[0] not in page.rows[top].values():
            return name, cells[0]
    return None


def only_states_policy(row: Row) -> bool:
    """Whether the row is `Hit policy` and its value."""
    first, *others = (cell.text.strip() for cell in row.values())
    label = _LABEL.fullmatch(first)
    return bool(label and not label[1] and len(others) == 1)


def in_corner(
    page: Page, headings: Row, body: Sequence[Row], known: Container[str], mistakes: Mistakes
) -> str | None:
    """The hit policy that the first heading stands for, unless that is an attribute's name."""
    corner, *others = headings.values()
    if label := _LABEL.match(corner.text.strip()):
        return _required(page, corner, label[1], mistakes)
    name = _policy(corner.text)
    if name is None or corner.text.strip() in known:
        return None
    cells = below(corner.column, body)
    # Attributes may be called A, B and C.
    letter = fold(corner.text)
    is_lettered = len(letter) == 1 and any(fold(c.text) == chr(ord(letter) + 1) for c in others)
    if numbers_rules(cells) and not is_lettered:
        return name
    has_tests = any(fold(cell.text) in ANY or looks_like_test(cell.text) for cell in cells)
    if has_tests or (is_lettered and not numbers_rules(cells)):
        return None
    mistakes.add(
        page,
        corner,
        f"{quote(corner.text)} could be the hit policy {name}, or an attribute",
        f"write {quote(f'hit policy {name}')} for the one, or {quote(quoted(corner.text))} for the "
        "other",
    )
    return None


def below(column: int, body: Sequence[Row]) -> list[Cell]:
    """A column's cells, without section headings and `otherwise`."""
    cells = (row[column] for row in body if column in row)
    return [cell for cell in cells if not cell.wide and fold(cell.text) not in OTHERWISE]


def numbers_rules(cells: Sequence[Cell]) -> bool:
    """Whether the cells count upwards, as in 1, 2, 3 or R1, R2, R4."""
    matches = [_RULE_NUMBER.fullmatch(fold(cell.text)) for cell in cells]
    numbers = [int(match[1]) for match in matches if match]
    return len(numbers) == len(cells) and numbers == sorted(set(numbers))


def is_misplaced(heading: Cell, body: Sequence[Row]) -> bool:
    """Whether a column outside the corner looks like the hit policy and the rules' numbers."""
    cells = below(heading.column, body)
    return bool(_policy(heading.text)) and len(cells) > 1 and numbers_rules(cells)


def _policy(text: str) -> str | None:
    # As a word, `priority` more often heads a column of the rules' own priorities.
    return None if fold(text) == "priority" else _named(text)


def _named(text: str) -> str | None:
    words = re.sub(r"[()_]", " ", text).upper().split()
    name = " ".join(words)
    return name if name in NAMES.values() else NAMES.get("".join(words))


def _required(page: Page, cell: Cell, text: str, mistakes: Mistakes) -> str:
    if name := _named(text):
        return name
    help = f"write one of {listing(NAMES)} after those words, or delete them"
    mistakes.add(page, cell, "cannot read this hit policy", help)
    return NAMES["F"]


_INPUTS = re.compile(r"(if|when|inputs?|conditions?):?")
_OUTPUTS = re.compile(r"(then|outputs?|actions?|conclusions?|results?):?")


def is_group_row(row: Row, following: Row) -> bool:
    """Whether words such as "If" and "Then" stand over the groups of columns in the next row."""
    texts = [fold(cell.text) for cell in row.values()]
    words = [text for text in texts if _INPUTS.fullmatch(text) or _OUTPUTS.fullmatch(text)]
    if not (any(map(_INPUTS.fullmatch, words)) and any(map(_OUTPUTS.fullmatch, words))):
        return False
    # `condition` and `action` may well be the headings themselves.
    is_spread = len(set(words)) < len(words) or any(cell.wide for cell in row.values())
    has_corner = texts[0] not in words and min(row) < min(following)
    return {"if", "then"} <= set(words) or is_spread or has_corner or len(row) < len(following)


def shown_outputs(page: Page, top: int) -> list[int]:
    """The columns of the header that a word above them, or a double line, marks as outputs."""
    headings = page.rows[top]
    above = next((row for number, row in reversed(page.rows.items()) if number < top), {})
    if is_group_row(above, headings):
        groups = {c: max((own for own in above if own <= c), default=0) for c in headings}
        return [c for c, own in groups.items() if own and _OUTPUTS.fullmatch(fold(above[own].text))]
    # DMN draws one double line before the outputs, and another before the annotations.
    lines = [column for column in list(headings)[1:] if (top, column) in page.double_lines]
    if len(lines) not in (1, 2) or len(lines) == len(headings) - 1 > 1:
        return []
    end = lines[1] if len(lines) == 2 else max(headings) + 1
    return [column for column in headings if lines[0] <= column < end]


def is_input(column: int, before: Sequence[int], rules: Sequence[Row], *, apart: bool) -> bool:
    """Whether the cells show that a column holds conditions. `before` are those left of it.

    `apart` says that the hit policy keeps the rules from overlapping.
    """
    texts = [fold(row[column].text) for row in rules if column in row]
    marks = (*ANY, *OTHERWISE, "missing", "not missing")
    if not texts or any(text in marks or looks_like_test(text) for text in texts):
        return True
    # Without the column, some rule would never decide.
    *upper, last = (_tests(row, before) for row in rules)
    if not all(upper) or len({*upper, last}) <= len(upper):
        return True
    # Without it the last row would be `otherwise`, for which an output is filled in.
    return not last and (apart or column not in rules[-1])


def _tests(row: Row, columns: Sequence[int]) -> tuple[tuple[int, str], ...]:
    texts = ((column, fold(row[column].text)) for column in columns if column in row)
    return tuple((column, text) for column, text in texts if text not in (*ANY, *OTHERWISE))
