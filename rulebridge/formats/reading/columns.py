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
        self.source = source
        self.declared: dict[str, Attribute] = {}
        #: The values that each attribute is tested for. The domain keeps `1` and `true` apart.
        self._used: dict[str, dict[tuple[Domain, Value], None]] = {}
        self._compared_by_size: set[str] = set()
        self._implied: dict[str, Domain] = {}

    @property
    def names(self) -> list[str]:
        """The declared ones, then the others."""
        return list(self.declared | self._used)

    def known(self, name: str) -> Attribute | None:
        return self.declared.get(name) or self.source.columns.get(name)

    def all_known(self) -> dict[str, Attribute]:
        return {**self.source.columns, **self.declared}

    def use(self, test: Test, place: Place, *, by_level: bool = False) -> None:
        """Record a test. Its `<` compares by size, or with `by_level` by an attribute's levels."""
        name, table = test.attribute, self.source.columns
        if table and name not in table:
            message = f"there is no column {quote(name)} in the data"
            help = suggest(name, table, "columns")
            raise self.source.error(place, message, help, "unknown-column")
        used = self._used.setdefault(name, {})
        for value in values_in(test):
            if not is_finite(value):
                message = f"{quote(name)} is compared with NaN or an infinite number"
                help = "use a finite one, or test for a missing value"
                raise self.source.error(place, message, help)
            used[domain_of(value), value] = None
        is_bound = isinstance(test, Compare) and test.op not in (Op.EQ, Op.NE)
        if is_bound or isinstance(test, Between):
            known = self.known(name)
            if not (by_level and known and known.kind is Kind.ORDERED):
                self._compared_by_size.add(name)

    def imply(self, name: str, domain: Domain) -> None:
        """Record the type that a formula gives a name. Numbers in a formula are no mere labels."""
        self._implied[name] = domain
        if domain in (Domain.NUMBER, Domain.DATE):
            self._compared_by_size.add(name)

    def tested_domain(self, name: str) -> Domain | None:
        """What the constants that it is tested for show."""
        used = [value for _, value in self._used.get(name, ())]
        are_days = (isinstance(as_domain(value, Domain.DATE), date) for value in used)
        if not used:
            return None
        return (
            Domain.DATE if name in self._compared_by_size and all(are_days) else domain_of(used[0])
        )

    def attributes(self) -> dict[str, Attribute]:
        """A value that an edit brought in joins its attribute's list."""
        return {name: self._attribute(name) for name in self.names}

    def _attribute(self, name: str) -> Attribute:
        used = [value for _, value in self._used.get(name, ())]
        attribute = self.known(name)
        if attribute is None:
            domain = self._implied.get(name) or self.tested_domain(name) or Domain.TEXT
            return Attribute(name, Kind(domain.value))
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
        column, declaration = self.source.columns.get(attribute.name), self.source.declaration
        if not (column and declaration and column.values and attribute.values is column.values):
            return attribute
        return replace(declaration(attribute.name), comments=attribute.comments)


def is_finite(value: Value) -> bool:
    """False for NaN, for infinity, and for a whole number beyond the largest double."""
    return not isinstance(value, int | float) or abs(value) <= sys.float_info.max
