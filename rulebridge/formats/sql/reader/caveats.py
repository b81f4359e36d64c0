"""Values on which plain SQL answers otherwise than rules. An export guards against all of them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.absorption import Simple, passes
from rulebridge.formats.reading.float32 import float32
from rulebridge.formats.reading.source import Source
from rulebridge.formats.sql.reader.nodes import Node, edge
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.values import Cell
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import And, Compare, Condition, Domain, Missing, Model, OneOf, Op, values_in


class Doubt(NamedTuple):
    #: The types of column, and the databases, in which it arises.
    domains: tuple[Domain, ...]
    dialects: tuple[str, ...]
    message: str


_ALL = tuple(DIALECTS)
_EMPTY_TEXT = Doubt(
    (Domain.TEXT, Domain.ANY),
    _ALL,
    "rules take empty text in {} for missing, and this SQL does not",
)
_NAN = Doubt(
    (Domain.NUMBER,),
    ("duckdb", "postgres", "spark", "bigquery", "snowflake"),
    "rules take NaN in {} for missing, and this SQL does not",
)
_EMPTY_CELL = Doubt(
    (Domain.NUMBER, Domain.DATE, Domain.BOOLEAN),
    ("sqlite",),
    "rules take an empty cell in {} for missing; in SQLite it may be '', which is not NULL",
)
_COLLATION = Doubt(
    (Domain.TEXT,),
    ("mysql", "tsql"),
    "rules compare {} exactly; MySQL and SQL Server may ignore letter case and final spaces",
)
_TIME_OF_DAY = Doubt(
    (Domain.DATE,),
    _ALL,
    "rules count a timestamp in {} as its day, and this SQL takes noon for later than that day",
)
_NARROW = Doubt(
    (Domain.NUMBER,),
    ("duckdb",),
    "if {} is a FLOAT, DuckDB rounds the number beside it to 32 bits, and rules do not",
)
_TRUTH = Doubt(
    (Domain.BOOLEAN,),
    ("sqlite", "duckdb", "mysql", "spark", "snowflake"),
    "{} is read as true or false, though this SQL takes any number there",
)


class Doubts:
    def __init__(self, script: Script) -> None:
        #: A file that names no database is standard SQL, which has only the doubts of all.
        self._dialects = {script.dialect} if script.sure else set(DIALECTS)
        self._nan_passes = {op for own in self._dialects for op in DIALECTS[own].nan_passes}
        #: For each doubt, its columns and where each is first tested.
        self._found: dict[Doubt, dict[str, Node]] = {}
        #: The doubts about blanks in this condition, which the rest of it may yet settle.
        self._open: list[tuple[Doubt, str, Node]] = []
        #: This condition's tests that fail on NULL and on every blank, by their `id`.
        self._barring: dict[int, Simple] = {}

    def see(self, cell: Cell, test: Simple, node: Node) -> Simple:
        """Record the values on which the database may judge `test` otherwise. Returns `test`."""
        blanks = [] if cell.hides_blanks else self._blanks(cell, test)
        self._open += [(doubt, cell.name, node) for doubt in blanks]
        if not blanks and not passes(test, None):
            self._barring[id(test)] = test
        if isinstance(test, OneOf) and not cell.is_exact:
            self._add(_COLLATION, cell.name, node)
        if cell.domain is None and not isinstance(test, Missing):
            if isinstance(test, OneOf) or test.op in (Op.GT, Op.LE):
                self._add(_TIME_OF_DAY, cell.name, node)
            if any(isinstance(v, int | float) and float32(v) != v for v in values_in(test)):
                self._add(_NARROW, cell.name, node)
        return test

    def _blanks(self, cell: Cell, test: Simple) -> list[Doubt]:
        """The blanks that do not fare as NULL does."""
        is_unequal = isinstance(test, Missing) or (isinstance(test, OneOf) and test.negated)
        found = [_EMPTY_TEXT] if is_unequal and cell.domain is not Domain.NUMBER else []
        if is_unequal or (isinstance(test, Compare) and test.op in self._nan_passes):
            found.append(_NAN)
        if _tells_empty_cell(cell, test):
            found.append(_EMPTY_CELL)
        return list(filter(self._applies, found))

    def guessed_truth(self, cell: Cell, node: Node) -> None:
        """A column of unknown type stands as a condition."""
        self._add(_TRUTH, cell.name, node)

    def conjunction(self, parts: Iterable[Condition]) -> And:
        """Read `parts`. Where one of them bars a column's blanks, the others need not."""
        start, read = len(self._open), tuple(parts)
        barred = {self._barring[id(part)].attribute for part in read if id(part) in self._barring}
        self._open[start:] = [each for each in self._open[start:] if each[1] not in barred]
        return And(read)

    @contextmanager
    def without_blanks(self) -> Iterator[None]:
        """For tests on a column whose type has no blanks."""
        start = len(self._open)
        yield
        del self._open[start:]

    def close(self, settled: Collection[str]) -> None:
        """End a condition, which treats '' as it treats NULL in the `settled` columns."""
        for doubt, name, node in self._open:
            if name not in settled or doubt is _NAN:
                self._add(doubt, name, node)
        self._open, self._barring = [], {}

    def report(self, source: Source, model: Model) -> None:
        for doubt, places in self._found.items():
            names = [name for name in places if model.tested.get(name) in doubt.domains]
            if names:
                message = doubt.message.format(listing(map(quote, names), 5))
                source.caveat(edge(places[names[0]]), message)

    def _applies(self, doubt: Doubt) -> bool:
        return self._dialects.issubset(doubt.dialects)

    def _add(self, doubt: Doubt, name: str, node: Node) -> None:
        if self._applies(doubt):
            self._found.setdefault(doubt, {}).setdefault(name, node)


def _tells_empty_cell(cell: Cell, test: Simple) -> bool:
    """In SQLite, a cast makes 0 of ''. Without one, it is above all numbers and below all days."""
    if isinstance(test, Missing):
        return True
    if cell.domain is Domain.NUMBER:
        return passes(test, 0)
    if isinstance(test, OneOf):
        return test.negated
    return isinstance(test.value, int | float) == (test.op in (Op.GT, Op.GE))
