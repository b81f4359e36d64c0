"""The attributes of an imported model: as the file or a table declares them, or by use."""

import sys
from dataclasses import replace
from datetime import date

from rulebridge._support.diagnostics import listing, log, quote, suggest
from rulebridge.formats.reading.source import Place, Source
from rulebridge.model import (
    Attribute,
    Between,
    Compare,
    Domain,
    Kind,
    Op,
    Test,
    Value,
    canonical,
    domain_of,
    values_in,
)
from rulebridge.model.retyping import as_domain

_LARGEST = sys.float_info.max


class Columns:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.declared: dict[str, Attribute] = {}
        self._used: dict[str, dict[tuple[Domain, Value], None]] = {}
        self._ordered: set[str] = set()

    def known(self, name: str) -> Attribute | None:
        return self.declared.get(name) or self._source.columns.get(name)

    def all_known(self) -> dict[str, Attribute]:
        return {**self._source.columns, **self.declared}

    def use(self, test: Test, place: Place, *, by_level: bool = False) -> None:
        """Code compares by size. With `by_level`, an ordered attribute compares as in rules."""
        name, table = test.attribute, self._source.columns
        if table and name not in table:
            message = f"there is no column {quote(name)} in the data"
            raise self._source.error(
                place, message, suggest(name, table, "columns"), "unknown-column"
            )
        if any(isinstance(v, int | float) and not abs(v) <= _LARGEST for v in values_in(test)):
            message = f"{quote(name)} is compared with NaN or an infinite number"
            raise self._source.error(
                place, message, "use a finite one, or test for a missing value"
            )
        self._used.setdefault(name, {}).update({(domain_of(v), v): None for v in values_in(test)})
        if isinstance(test, Between) or (
            isinstance(test, Compare) and test.op not in (Op.EQ, Op.NE)
        ):
            known = self.known(name)
            if not (by_level and known and known.kind is Kind.ORDERED):
                self._ordered.add(name)

    def attributes(self) -> dict[str, Attribute]:
        """The declared ones, then the others. A value that an edit brought in joins its list."""
        return {name: self._attribute(name) for name in self.declared | self._used}

    def _attribute(self, name: str) -> Attribute:
        used, attribute = [value for _, value in self._used.get(name, ())], self.known(name)
        if attribute is None:
            days = name in self._ordered and all(_is_day(value) for value in used)
            domain = Domain.DATE if days else domain_of(used[0]) if used else Domain.TEXT
            return Attribute(name, Kind(domain.value))
        if name in self._ordered and attribute.values:
            if attribute.kind is Kind.ORDERED:  # code knows nothing of the order of levels
                log.warning(f"{quote(name)} is now compared by size, and has lost its levels")
            return replace(attribute, kind=Kind(attribute.domain.value), values=())
        attribute = self._without_private_values(attribute)
        listed = set(map(canonical, attribute.values))
        typed = (as_domain(value, attribute.domain) for value in used if listed)
        new = [
            v
            for v in dict.fromkeys(typed)
            if canonical(v) not in listed and domain_of(v) is attribute.domain
        ]
        if not new:
            return attribute
        unordered = ", and has lost its order" * (attribute.kind is Kind.ORDERED)
        log.warning(f"{quote(name)} now has the new value {listing(map(quote, new), 5)}{unordered}")
        return replace(attribute, kind=Kind.NOMINAL, values=(*attribute.values, *new))

    def _without_private_values(self, attribute: Attribute) -> Attribute:
        """A reader may have declared an attribute with the very list of the user's table."""
        column, declaration = self._source.columns.get(attribute.name), self._source.declaration
        if not (column and declaration and column.values and attribute.values is column.values):
            return attribute
        return replace(declaration(attribute.name), comments=attribute.comments)


def _is_day(value: Value) -> bool:
    return isinstance(as_domain(value, Domain.DATE), date)
