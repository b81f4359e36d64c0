"""Which decimal mark a file uses. What it leaves open is an error, never a guess."""

import re
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.diagnostics import RulebridgeError, quote
from rulebridge.tables import numerals
from rulebridge.tables.delimited import Cells

#: How many cells of a column are asked for evidence.
_EVIDENCE = 200
#: A number whose mark cannot be a thousands separator.
_PROOF = {
    mark: re.compile(
        rf"-?(\d*[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}}|\d+[{other}]\d{{3}})[{mark}]\d+)"
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Marks:
    """`given` is the mark that the user named, if any."""

    cells: Cells
    given: str | None

    def has_plain_points(self, raw: pa.ChunkedArray) -> bool:
        """Whether any points in a column are surely decimal points."""
        if self.given is not None:
            return self.given == "."
        return _shows(raw, ".") or not pc.any(pc.match_substring(raw, ".")).as_py()

    def could_be_numbers(self, cells: pa.Array) -> bool:
        """Whether cells of no declared type are all numbers."""
        for mark in self.given or ".,":
            if (
                numerals.is_numeral(cells[:50], mark).all()
                and numerals.is_numeral(cells, mark).all()
            ):
                if mark == "." or self.given or self.cells.separator != ",":
                    return True
                # Between commas, `1,2` may be a list and `10.100.200.250` an address.
                return "." not in self._shown and pc.any(pc.match_substring(cells, ",")).as_py()
        return False

    def of(self, name: str, cells: pa.Array) -> str:
        """The mark that reads most of a column. The rest of the file may settle a tie."""
        if self.given is not None:
            return self.given
        point, comma = (numerals.is_numeral(cells, mark) for mark in ".,")
        if point.sum() != comma.sum():
            return "." if point.sum() > comma.sum() else ","
        numbers = cells.filter(point)
        doubtful = numbers.filter(pc.match_substring_regex(numbers, "[.,]"))
        if not len(doubtful) or self._shown == ".":
            return "."
        example, separator = doubtful[0].as_py(), self.cells.separator
        if self._shown == "," and separator != ",":
            return ","
        # Decimals are written either all to three places, or without zeros at the end.
        grouped = len(doubtful) < len(numbers) and pc.any(pc.ends_with(doubtful, "0")).as_py()
        if "," not in example and separator != ";" and not grouped and not self._shown:
            return "."
        raise RulebridgeError(
            f"{self.cells.path}: {quote(example)} in column {quote(name)} could have "
            "a decimal mark or a thousands separator",
            "name the file's decimal mark with `--decimal .` or `--decimal ,`",
        )

    @cached_property
    def _shown(self) -> str:
        """The marks that the file's number columns prove."""
        return "".join(
            mark
            for mark in ".,"
            if any(_shows(raw, mark) and _all_numbers(raw, mark) for raw in self.cells.columns)
        )


def _shows(raw: pa.ChunkedArray, mark: str) -> bool:
    return any(_PROOF[mark].fullmatch(cell.strip()) for cell in raw[:_EVIDENCE].to_pylist())


def _all_numbers(raw: pa.ChunkedArray, mark: str) -> bool:
    cells = pc.utf8_trim_whitespace(raw[:_EVIDENCE])
    return bool((numerals.is_numeral(cells, mark) | numerals.is_placeholder(cells)).all())
