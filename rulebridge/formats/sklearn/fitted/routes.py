"""Which values of an original column a split on a transformed one sends left."""

import math
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.formats.reading.float32 import float32, float32_cut
from rulebridge.formats.reading.splits import Point, Split
from rulebridge.formats.sklearn.fitted.features import Cell, Column, Feature, as_number
from rulebridge.model import Attribute, Compare, Domain, Kind, Op, Value, domain_of

#: Cells that rules take for one missing value, and that scikit-learn may tell apart.
BLANKS = {Cell.NAN: "NaN", None: "None", "": "empty text"}
_LARGEST = sys.float_info.max


@dataclass
class Input:
    """An original column as the rules see it."""

    attribute: Attribute
    #: The values that some step singles out.
    points: tuple[Value, ...]
    #: The blanks that the model was trained on or set up for. A missing value goes as they do.
    blanks: tuple[Any, ...]
    #: Whether some split sends another blank another way.
    tells_blanks_apart: bool = False

    @classmethod
    def of(cls, column: Column, known: Attribute | None) -> "Input":
        name = column.name
        values = [plain(cell, name) for cell in column.categories if cell not in BLANKS]
        domains = {domain_of(value) for value in values}
        if len(domains) > 1:
            message = f"the categories of {quote(name)} mix {' and '.join(sorted(domains))}"
            raise RulebridgeError(message, "give them one type, and fit again")
        domain = domains.pop() if domains else known.domain if known else Domain.NUMBER
        if known and known.domain is Domain.BOOLEAN and domain is Domain.NUMBER:
            domain = Domain.BOOLEAN
        blanks = [blank for blank in BLANKS if blank in column.categories]
        if not blanks and domain is not Domain.NUMBER:
            blanks = [blank for blank in BLANKS if blank in column.markers]
        markers = [plain(cell, name) for cell in column.markers if cell not in BLANKS]
        points = tuple(dict.fromkeys(values + [m for m in markers if domain_of(m) is domain]))
        if domain is Domain.BOOLEAN:
            attribute, points = Attribute(name, Kind.BOOLEAN), (False, True)
        elif values:
            ordered = column.ordered and domain is Domain.TEXT and len(values) == len(points) > 1
            attribute = Attribute(name, Kind.ORDERED if ordered else Kind.NOMINAL, points)
        else:
            attribute = Attribute(name, Kind(domain.value))
        return cls(attribute, points, tuple(blanks) or (Cell.NAN,))

    def split(
        self, feature: Feature, threshold: float, missing_left: bool, left: int, right: int
    ) -> Split:
        def way(cell: Any) -> bool | None:
            number = as_number(feature(cell))
            if isinstance(number, Cell):
                return missing_left if number is Cell.NAN else None
            return float32(number) <= threshold

        name, missing = self.attribute.name, self._way_of_blanks(way)
        others: Compare | bool | None
        if self.attribute.kind is Kind.BOOLEAN:
            others = None
        elif feature.encoded:
            others = way(Cell.OTHER)
        elif self.attribute.domain is not Domain.NUMBER:
            raise RulebridgeError(
                f"the tree takes {quote(name)} for a number, but it holds {self.attribute.domain}",
                "convert the column to numbers",
            )
        else:
            others = _cut(name, feature, threshold)

        found: dict[bool | None, bool | None] = {}
        refused = Cell.REFUSED

        def goes_left(point: Point) -> bool | None:
            if point is None:
                return missing
            if feature.marks is None:
                return way(point)
            # A column may have thousands of dummies, and each has only two ways.
            code = feature.marks[0](point)
            kind = None if code is refused else code == feature.marks[1]
            return found[kind] if kind in found else found.setdefault(kind, way(point))

        return Split(name, left, right, goes_left, others)

    def _way_of_blanks(self, way: Callable[[Any], bool | None]) -> bool | None:
        ways = {blank: own for blank in BLANKS if (own := way(blank)) is not None}
        followed = {ways[blank] for blank in self.blanks if blank in ways}
        if len(followed) > 1:
            raise RulebridgeError(
                f"the tree tells apart {listing(BLANKS[blank] for blank in self.blanks)} in "
                f"{quote(self.attribute.name)}, which rules all take for a missing value",
                "make them all NaN, or give them names of their own, and fit again",
            )
        self.tells_blanks_apart |= len(set(ways.values())) > 1
        return next(iter(followed or ways.values()), None)


def plain(cell: Any, name: str) -> Value:
    """A category as rules write it. An imputer turns whole numbers into floats."""
    if isinstance(cell, float) and math.isfinite(cell):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, str) or type(cell) in (bool, date):
        return cell  # type: ignore[no-any-return]
    if isinstance(cell, int) and abs(cell) <= 2**53:
        return cell
    raise RulebridgeError(
        f"{quote(name)} has the {type(cell).__name__} {quote(cell)}, which rules cannot hold",
        "convert the column to text, and fit again",
    )


def _cut(name: str, feature: Feature, threshold: float) -> Compare | bool:
    """Where the numbers that no step singles out change sides."""
    if threshold == math.inf:
        return True
    if not feature.scaled:
        return Compare(name, *float32_cut(Op.LE, threshold))

    def goes_left(rank: int) -> bool:
        number = _double(rank)
        # An imputer's marker has a way of its own, and its neighbour stands in for it.
        while number in feature.column.markers:
            number = math.nextafter(number, math.inf)
        return float32(feature(number)) <= threshold

    # Rounded arithmetic never reverses the order of two numbers, so there is one cut.
    high: int = struct.unpack("<q", struct.pack("<d", _LARGEST))[0]
    low = -high
    if goes_left(low) == goes_left(high):
        return goes_left(low)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if goes_left(middle) else (low, middle)
    return Compare(name, Op.LE, _double(low))


def _double(rank: int) -> float:
    """A positive double's bits, read as an integer, are its rank among the doubles."""
    return math.copysign(struct.unpack("<d", struct.pack("<q", abs(rank)))[0], rank)
