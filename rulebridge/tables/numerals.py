"""Numbers as people write them in files: `1,234.5`, `1.234,5`, `$12`, `15%`, `(12.50)`."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model.long_numbers import LONG
from rulebridge.tables.arrow import pooled_array

#: Ways to say "no value" among numbers, dates and booleans. Among text they are text.
PLACEHOLDERS = ["", "-", "--", ".", "?", "#n/a", "n.a.", "n/a", "na", "nan", "nat", "none", "null"]
#: What a spreadsheet shows for a formula that has no value.
PLACEHOLDERS += ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
#: NULL in the dumps of MySQL, PostgreSQL and Hive.
PLACEHOLDERS += ("\\n",)

#: Thousands separators, besides the point and the comma.
_GROUPERS = " '\u00a0\u2009\u202f\u2019"
UNITS = "$€£¥₹%"
#: How accounts write a sign after the number. A debit is negative, as on a bank statement.
_LAST_SIGN = "[ \u00a0]?([\u2212-]|DR|Dr|dr|CR|Cr|cr)"
#: By decimal mark, the numbers in which it cannot be a thousands separator.
_PROOF = {
    mark: re.compile(
        rf"-?(\d*[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}}|\d+[{other}]\d{{3}})[{mark}]\d+)"
    )
    for mark, other in (".,", ",.")
}


def _pattern(mark: str) -> str:
    """Of a number with that decimal mark. Its sign stands first or last, or is brackets."""
    other = "," if mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}([{other}{_GROUPERS}]\d{{3}})+"
    if mark == ".":
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"  # lakhs and crores
    digits = rf"((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    sign, unit = "[+\u2212-]?", f"([ \u00a0\u202f]?[{UNITS}][ \u00a0]?)?"
    forms = (
        rf"({sign}{unit}|{unit}{sign})({digits}{unit}|(?i:inf|infinity))",
        rf"{unit}{digits}{unit}{_LAST_SIGN}{unit}",
        rf"{unit} *\({unit}{digits}{unit}\){unit}",
    )
    return f"^({'|'.join(forms)})$"


def is_placeholder(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(PLACEHOLDERS, cells.type)))


def is_numeral(cells: pa.Array, marks: str = ".,") -> np.ndarray:
    """Which cells are numbers when one of `marks` is the decimal mark."""
    return np.asarray(pc.match_substring_regex(cells, "|".join(map(_pattern, marks))))


def has_codes(cells: pa.Array) -> bool:
    """Whether any cell would lose digits as a number: `01234`, or a long account number."""
    zero_first = pc.and_not(pc.starts_with(cells, "0"), pc.starts_with(cells, "0."))
    suspects = cells.filter(pc.or_(zero_first, pc.greater(pc.binary_length(cells), 15)))
    return bool(pc.any(pc.match_substring_regex(suspects, r"^(0\d+|[+-]?\d{16,})$")).as_py())


def proves(cell: str, mark: str) -> bool:
    """Whether a cell is a number in which `mark` cannot be a thousands separator."""
    return bool(_PROOF[mark].fullmatch(cell.strip()))


def to_numbers(cells: pa.Array, mark: str) -> np.ndarray:
    """Each cell that is no numeral becomes NaN."""
    cells = pc.if_else(is_numeral(cells.fill_null(""), mark), cells, None)
    other = "," if mark == "." else "."
    cells = pc.replace_substring_regex(cells, f"[{other}{_GROUPERS}{UNITS}+)CRcr]", "")
    # What is left of a negative sign stands at one end: a minus, a bracket or the D of DR.
    digits = pc.utf8_trim(cells, "-\u2212(Dd")
    is_negative = pc.not_equal(pc.binary_length(digits), pc.binary_length(cells)).fill_null(False)
    digits = pc.replace_substring(digits, mark, ".")
    sizes = np.array(pc.cast(digits, pa.float64()), dtype=np.float64)
    return np.where(is_negative, -sizes, sizes)


def whole_if_possible(numbers: np.ndarray) -> np.ndarray:
    """Floats as integers, if none of them would change."""
    whole = pooled_array(len(numbers), np.dtype(np.int64))
    for rows in (slice(50), slice(None)):  # the first few mostly settle it
        part = numbers[rows]
        if not -LONG < part.min(initial=0) <= part.max(initial=0) < LONG:
            return numbers
        whole[rows] = part
        if (whole[rows] != part).any():
            return numbers
    return whole


def shifted(numbers: np.ndarray, places: int) -> np.ndarray:
    """With the decimal point moved to the right. In floats, 0.07 * 100 would not be 7."""
    distinct, positions = np.unique(numbers, return_inverse=True)
    moved = [float(Decimal(repr(number)).scaleb(places)) for number in distinct.tolist()]
    return np.array(moved, np.float64)[positions]
