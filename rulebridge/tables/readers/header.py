"""Finding a file's separator and its header, from its first lines."""

import csv
from collections import Counter
from contextlib import suppress

from rulebridge._support.diagnostics import RulebridgeError, log

#: On a tie the earlier wins: a comma stands in many names and numbers, and a tab in none.
_SEPARATORS = "\t;|,"

#: How many lines are looked at.
HEAD = 200

Rows = list[tuple[list[str], int]]


def find_separator(lines: list[str]) -> str:
    """The separator that cuts the most rows into the same number of cells."""
    fits = {separator: _usual_width(rows_of(lines, separator)) for separator in _SEPARATORS}
    cutting = (separator for separator in _SEPARATORS if fits[separator][0] > 1)
    return max(cutting, key=lambda separator: fits[separator][1], default=",")


def find_header(rows: Rows, path: str, noun: str = "line") -> tuple[list[str], int]:
    """The first row that is no title, and the line that it ends on."""
    if not rows:
        raise RulebridgeError(f"{path} is empty", "a table needs a header line, and rows below it")
    width, usual = _usual_width(rows)
    # Columns that are mostly empty may be notes beside the table.
    filled = Counter(index for row, _ in rows if len(row) == width for index in _positions(row))
    used = sorted(index for index, cells in filled.items() if cells > usual / 3) or [0]

    def is_title(row: list[str]) -> bool:
        if row[0].startswith("#") and len(row) != width:
            return True
        own = _positions(row)
        if len(used) < 2 or own[-1] >= used[-1]:
            return False
        # Two cells, like `Exported on,2024-01-31`, could be a header that lacks one name.
        return len(own) == 1 or (len(own) == 2 and len(used) > 3)

    position = next((index for index, (row, _) in enumerate(rows) if not is_title(row)), 0)
    if all(cell.strip().lstrip("-").isdigit() for cell in rows[position][0]):
        position = 0  # that is data, so the row above it is the header
    header, end = rows[position]
    if position:
        log.warning(f"{path}: the header is on {noun} {end}; the text above it was skipped")
    if used[-1] <= _positions(header)[-1] < width:
        header = (header + [""] * width)[:width]
    return header, end


def rows_of(lines: list[str], separator: str) -> Rows:
    """The rows that are not blank, each with the line that it ends on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows: Rows = []
    with suppress(csv.Error):  # a cell too long for this module; the rows above it will do
        rows.extend((row, reader.line_num) for row in reader if "".join(row).strip())
    return rows


def _usual_width(rows: Rows) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row, _ in rows)
    return max(widths.items(), key=lambda item: (item[1], item[0] > 1), default=(0, 0))


def _positions(row: list[str]) -> list[int]:
    return [index for index, cell in enumerate(row) if cell.strip()]
