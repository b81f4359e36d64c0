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


class Columns:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.declared: dict[str, Attribute] = {}
        #: The values that each attribute is tested for. The domain keeps `1` and `true` apart.
        self._used: dict[str, dict[tuple[Domain, Value], None]] = {}
        self._compared_by_size: set[str] = set()

    def known(self, name: str) -> Attribute | None:
        return self.declared.get(name) or self._source.columns.get(name)

    def all_known(self) -> dict[str, Attribute]:
        return {**self._source.columns, **self.declared}

    def use(self, test: Test, place: Place, *, by_level: bool = False) -> None:
        """Record a test. Its `<` compares by size, or with `by_level` by an attribute's levels."""
        name, table = test.attribute, self._source.columns
        if table and name not in table:
            message = f"there is no column {quote(name)} in the data"
            help = suggest(name, table, "columns")
            raise self._source.error(place, message, help, "unknown-column")
        used = self._used.setdefault(name, {})
        for value in values_in(test):
            if not is_finite(value):
                message = f"{quote(name)} is compared with NaN or an infinite number"
                help = "use a finite one, or test for a missing value"
                raise self._source.error(place, message, help)
            used[domain_of(value), value] = None
        is_bound = isinstance(test, Compare) and test.op not in (Op.EQ, Op.NE)
        if is_bound or isinstance(test, Between):
            known = self.known(name)
            if not (by_level and known and known.kind is Kind.ORDERED):
                self._compared_by_size.add(name)

    def attributes(self) -> dict[str, Attribute]:
        """The declared ones, then the others. A value that an edit brought in joins its list."""
        return {name: self._attribute(name) for name in self.declared | self._used}

    def _attribute(self, name: str) -> Attribute:
        used = [value for _, value in self._used.get(name, ())]
        attribute = self.known(name)
        if attribute is None:
            are_days = (isinstance(as_domain(value, Domain.DATE), date) for value in used)
            if name in self._compared_by_size and all(are_days):
                return Attribute(name, Kind.DATE)
            return Attribute(name, Kind(domain_of(used[0]).value) if used else Kind.TEXT)
        if name in self._compared_by_size and attribute.values:
            if attribute.kind is Kind.ORDERED:  # code knows nothing of the order of levels
                log.warning(f"{quote(name)} is now compared by size, and has lost its levels")
            return replace(attribute, kind=Kind(attribute.domain.value), values=())
        attribute = self._without_private_values(attribute)
        if not attribute.values:
            return attribute
        listed, domain = set(map(canonical, attribute.values)), attribute.domain
        typed = dict.fromkeys(as_domain(value, domain) for value in used)
        new = [v for v in typed if domain_of(v) is domain and canonical(v) not in listed]
        if not new:
            return attribute
        unordered = ", and has lost its order" if attribute.kind is Kind.ORDERED else ""
        log.warning(f"{quote(name)} now has the new value {listing(map(quote, new), 5)}{unordered}")
        return replace(attribute, kind=Kind.NOMINAL, values=(*attribute.values, *new))

    def _without_private_values(self, attribute: Attribute) -> Attribute:
        """A reader may have declared an attribute with the very list of the user's table."""
        column, declaration = self._source.columns.get(attribute.name), self._source.declaration
        if not (column and declaration and column.values and attribute.values is column.values):
            return attribute
        return replace(declaration(attribute.name), comments=attribute.comments)


def is_finite(value: Value) -> bool:
    """False for NaN, for infinity, and for a whole number beyond the largest double."""
    return not isinstance(value, int | float) or abs(value) <= sys.float_info.max
