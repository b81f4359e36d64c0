"""Which columns of a table hold its outputs, where no heading starts with `then`."""

import re
from collections.abc import Sequence

from rulebridge.formats.xlsx.cells import ANY, OTHERWISE, fold, looks_like_test
from rulebridge.formats.xlsx.reader.book import Page, Row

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
