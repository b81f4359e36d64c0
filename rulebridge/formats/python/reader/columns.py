"""The type of each column, which decides what a test on it means, and the doubts about blanks."""

import ast
from collections.abc import Mapping
from datetime import date

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.meanings import Blank, Node, Varying
from rulebridge.formats.reading.columns import Columns
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Attribute, Domain, Kind, Missing, Model, Value, canonical, domain_of
from rulebridge.model.retyping import as_domain

#: The blanks that code may take for values: their names, and the types of column that have them.
TAKEN_FOR_VALUES = {
    Blank.NAN: ("NaN", (Domain.NUMBER, Domain.ANY)),
    Blank.EMPTY: ('""', (Domain.TEXT, Domain.ANY)),
}


class Types:
    """A type may show only below a test that depends on it. The file is then read once more."""

    def __init__(self, columns: Columns, found_before: Mapping[str, Domain]) -> None:
        self._columns = columns
        self._used = dict(found_before)
        #: All columns that the code needs, by their names.
        self.read: dict[str, Varying] = {}
        #: Whether the code has a column's days as `date` or as ISO text.
        self._days: dict[str, type] = {}
        self._guessed: dict[Varying, Domain] = {}
        self._ordered: set[str] = set()
        #: Columns of days in which the code does not rule out a time of day.
        self._timed: dict[str, None] = {}

    def declare(self, column: Varying, domain: Domain) -> None:
        """What the code makes sure of overrules a tag."""
        known = self._columns.known(column.name)
        if column.is_column and (known is None or known.domain is not domain):
            self._columns.declared[column.name] = Attribute(column.name, Kind(domain.value))

    def need(self, column: Varying, node: Node) -> None:
        """A column that the user's data lacks is refused here, at its own line."""
        if column.is_column and column.name not in self.read:
            self.read[column.name] = column
            self._columns.use(Missing(column.name), node.lineno)

    def has_levels(self, name: str) -> bool:
        attribute = self._columns.known(name)
        return bool(attribute and attribute.values)

    def known(self, column: Varying) -> Domain | None:
        if column.domain or column.name in self._used:
            return column.domain or self._used[column.name]
        attribute = self._columns.known(column.name)
        return attribute.domain if attribute else None

    def likely(self, column: Varying) -> Domain | None:
        return self.known(column) or column.likely

    def use(self, column: Varying, domain: Domain, node: Node) -> None:
        known = self.known(column)
        if known not in (None, domain):
            message = f"{quote(column.name)} holds {known} values, but is used as {domain} here"
            help = "compare it with a value of its own type, and do arithmetic only on numbers"
            raise Refused(node, message, help)
        if not column.domain:
            self._used[column.name] = domain
        if domain is Domain.DATE:
            self.declare(column, domain)
            if column.is_column and domain not in (column.domain, column.likely):
                self._timed[column.name] = None

    def order(self, column: Varying) -> None:
        """Record that it holds numbers or dates."""
        self._ordered.add(column.name)

    def comparand(
        self, column: Varying, value: Value, node: ast.expr, *, ordered: bool = False
    ) -> Value:
        """The value as rules have it. Python finds values of two types unequal; rules refuse."""
        known, written = self.known(column), type(value)
        if known is Domain.BOOLEAN and value in (0, 1):
            value = bool(value)
        elif not column.domain and (day := as_domain(value, Domain.DATE)) is not value:
            if known is None and not ordered:
                self._guessed[column] = Domain.TEXT
                return value
            # ISO text sorts as its days do.
            value = day if known in (None, Domain.DATE) else value
        self.use(column, domain_of(value), node)
        is_day = isinstance(value, date) and not column.domain
        if is_day and self._days.setdefault(column.name, written) is not written:
            message = f"{quote(column.name)} is tested both as text and as a date"
            raise Refused(node, message, "write all its days in one way")
        if ordered:
            require_order(column, domain_of(value), node)
        if isinstance(value, int) and float(value) != value:
            help = "rules compare numbers as 64-bit floats: use text for a long code"
            raise Refused(node, "this number is too long to be compared exactly", help)
        return canonical(value)

    def for_truth(self, column: Varying) -> Domain:
        """The type of a column that stands alone as a condition."""
        if domain := self.known(column):
            self.declare(column, domain)
            return domain
        return self._guessed.setdefault(column, column.likely or Domain.BOOLEAN)

    def corrections(self) -> dict[str, Domain]:
        """The types that have turned out to be other than was guessed."""
        found = {}
        for column, guess in self._guessed.items():
            is_number = guess is Domain.BOOLEAN and column.name in self._ordered
            domain = self._used.get(column.name, Domain.NUMBER if is_number else guess)
            if domain is not guess:
                found[column.name] = domain
        return found

    def settle(self) -> None:
        """Take the guesses that nothing has corrected."""
        for name, column in self.read.items():
            if (domain := self.likely(column)) and not self._columns.known(name):
                self._columns.imply(name, domain)
        doubted: dict[str, None] = {}
        for column, guess in self._guessed.items():
            self.declare(column, guess)
            if guess is Domain.BOOLEAN and not self._used.get(column.name, column.likely):
                doubted[column.name] = None
        source = self._columns.source
        if names := listing(map(quote, doubted)):
            message = f"read as true or false, as the code does not show the type: {names}"
            source.caveat(None, message)
        if names := listing(map(quote, self._timed)):
            message = f"rules count a timestamp in {names} as its day, and the code does not"
            source.caveat(None, message)


def require_order(column: Varying, domain: Domain | None, node: ast.expr) -> None:
    if domain in (Domain.TEXT, Domain.BOOLEAN):
        how = "text by the alphabet" if domain is Domain.TEXT else "False and True as numbers"
        help = f"list the values of {quote(column.name)} that you mean, after `in`"
        raise Refused(node, f"Python orders {how}, which rules do not", help)


class Doubts:
    """The ways in which the rules may differ from the code, each with its first line."""

    def __init__(self, columns: Columns) -> None:
        self._source = columns.source
        self._raising: dict[str, int] = {}
        self._unlike_none: dict[tuple[str, Blank], int] = {}
        self._others: dict[str, int] = {}

    def add(self, message: str, node: Node) -> None:
        self._others.setdefault(message, node.lineno)

    def raises_on_none(self, name: str, node: Node) -> None:
        self._raising.setdefault(name, node.lineno)

    def unlike_none(self, name: str, blank: Blank, node: Node) -> None:
        self._unlike_none.setdefault((name, blank), node.lineno)

    def is_unlike_none(self, name: str, blank: Blank) -> bool:
        return (name, blank) in self._unlike_none

    def report(self, model: Model) -> None:
        if self._raising:
            self._source.caveat(
                min(self._raising.values()),
                f"the code raises an error on None in {listing(map(quote, self._raising))}; the "
                "rules answer as it would on its default or else on NaN",
            )
        domain = {str(name): own.domain for name, own in model.chain.attribute.items()}
        domain |= model.inputs
        for blank, (word, domains) in TAKEN_FOR_VALUES.items():
            lines = {
                str(name): line
                for (name, own), line in self._unlike_none.items()
                if own is blank and domain.get(str(name)) in domains
            }
            if lines:
                names = listing(map(quote, lines))
                message = f"rules take {word} in {names} for missing, and the code does not"
                self._source.caveat(min(lines.values()), message)
        for message, line in self._others.items():
            self._source.caveat(line, message)
