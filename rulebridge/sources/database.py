"""A table or query in a database, which does the sampling, scoring and counting."""

from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, listing, quote, shorten
from rulebridge.formats.running.engine import absent
from rulebridge.model import Attribute, Domain, Kind, Model, Value
from rulebridge.runtime import Decisions
from rulebridge.runtime.inputs import InputCheck
from rulebridge.runtime.scores import Tally
from rulebridge.sources.address import Address, table_path
from rulebridge.sources.source import STEP, TICKETS, Stratum, TableSource
from rulebridge.sources.sql import DatabaseColumn, Expression, Scoring, plain_writer
from rulebridge.tables.columns import NOUNS, find_column, is_missing, read_column
from rulebridge.tables.frames import from_arrow
from rulebridge.tables.table_file import ColumnSelection

T = TypeVar("T")

#: How many cells are fetched at a time.
BATCH = 500_000


class Database(TableSource):
    dialect: ClassVar[str]
    #: The query for the names of the tables and views.
    catalogue: ClassVar[str]
    #: A DB-API connection, and the errors that it raises.
    connection: Any
    errors: tuple[type[Exception], ...] = ()

    def __init__(self, address: Address, missing: Sequence[str] = ()) -> None:
        self.address, self.missing = address, missing
        self.writer = plain_writer(self.dialect)
        super().__init__(self.writer.language)
        self._columns: dict[str, DatabaseColumn] = {}
        self._fields: dict[tuple[str, Domain | None], Expression] = {}

    @abstractmethod
    def connect(self) -> None:
        """So that nothing can be changed, and all queries see the same rows."""

    @abstractmethod
    def inspect(self) -> list[str]:
        """The names of the columns of `relation`."""

    @abstractmethod
    def columns(self, names: Sequence[str]) -> Iterable[DatabaseColumn]: ...

    def open(self, table: str | None, query: str | None) -> None:
        self.guarded(self.connect)
        if query is not None:
            self.path = f"the query in {self.path}"
            self.relation = f"({self.subquery(query.strip().rstrip(';'))}\n) AS queried"
        else:
            tables = sorted(row[0] for row in self.ask(self.catalogue))
            path = table_path(table, tables, self.path)
            self.path = f"table {quote('.'.join(path))} in {self.path}"
            self.relation = ".".join(map(self.writer.identifier, path))
        self.names = self.guarded(self.inspect)

    @property
    def files(self) -> list[Path]:
        return [self.address.path] if self.address.path else []

    def subquery(self, query: str) -> str:
        return query

    def guarded(self, work: Callable[..., T], *arguments: Any) -> T:
        try:
            return work(*arguments)
        except self.errors as error:
            cause = self.address.without_secrets(self.cause(error))
        # Raised out here, it has no link to the driver's error, which may hold the password.
        raise RulebridgeError(
            f"cannot read {self.path}: {shorten(' '.join(cause.split()), 400)}",
            "check the database, your rights in it, and the table or query",
        )

    def cause(self, error: Exception) -> str:
        return str(error).split("\nLINE ")[0]

    def ask(self, sql: str) -> list[tuple[Any, ...]]:
        """A small result, in any order."""
        cursor = self.connection.cursor()
        self.guarded(cursor.execute, sql)
        return list(self.guarded(cursor.fetchall))

    def stream(self, sql: str) -> Any:
        """A cursor that fetches rows only as they are asked for, in the same order each time."""
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return cursor

    def batches(self, sql: str, fields: Sequence[Expression]) -> Iterator[list[pa.Array]]:
        cursor = self.guarded(self.stream, sql)
        while rows := self.guarded(cursor.fetchmany, 1 + BATCH // len(fields)):
            yield [f.array(c) for f, c in zip(fields, zip(*rows, strict=True), strict=True)]
        cursor.close()

    def position(self, name: str, taken: Container[str] = ()) -> int:
        if name in self.names:  # if it is there twice, no option of ours can rename it
            return find_column(name, self.names, self.path)
        return super().position(name, taken)

    def describe(self) -> list[str]:
        read = {name: field.domain for (name, _), field in self._fields.items()}
        names = {d: [quote(n) for n in self.names if read.get(n) is d] for d in NOUNS}
        return [f"{NOUNS[domain]}: {listing(own)}" for domain, own in names.items() if own]

    def exceeds(self, rows: int) -> bool:
        some = f"SELECT 1 AS one FROM {self.relation} LIMIT {rows + 1}"
        return bool(self.ask(f"SELECT count(*) FROM ({some}) AS head")[0][0] > rows)

    def fields(self, domains: Mapping[str, Domain | None]) -> list[Expression]:
        """The named columns, each in its wanted domain if it can be read as that."""
        own = [self.names[self.position(name, taken=domains)] for name in domains]
        new = [name for name in own if name not in self._columns]
        self._columns.update(zip(new, self.columns(new), strict=True))
        return list(map(self._field, own, domains.values()))

    def _field(self, name: str, wanted: Domain | None) -> Expression:
        if (name, wanted) not in self._fields:
            column = self._columns[name]
            tried = (
                g for d, g in column.guises.items() if d is wanted or (g.likely and not wanted)
            )
            fitting = (g.field for g in tried if not self._has_row(g.misfit))
            self._fields[name, wanted] = next(fitting, column.read)
        return self._fields[name, wanted]

    def _has_row(self, condition: str) -> bool:
        return bool(self.ask(f"SELECT 1 FROM {self.relation} WHERE {condition} LIMIT 1"))

    def select(self, fields: Sequence[Expression], **more: str) -> str:
        """The query that has `fields` as `c0`, `c1`, ..., and `more` under their own names."""
        named = {f"c{index}": field.sql for index, field in enumerate(fields)} | more
        listed = ", ".join(f"{sql} AS {name}" for name, sql in named.items())
        return f"SELECT {listed or '1 AS one'} FROM {self.relation}"

    def numbered(
        self, sql: str, fields: Sequence[Expression]
    ) -> Iterator[tuple[list[pa.Array], pd.Index]]:
        """At least one batch, and the numbers of its rows, from 1."""
        start, fields = 1, fields or [Expression("one", pa.int64())]
        batches = self.batches(sql, fields)
        for arrays in chain([next(batches, [pa.array([], f.type) for f in fields])], batches):
            yield arrays, pd.RangeIndex(start, start := start + len(arrays[0]))

    def frames(
        self, sql: str, names: Iterable[str], fields: list[Expression]
    ) -> Iterator[pd.DataFrame]:
        return (as_piece(names, *batch) for batch in self.numbered(sql, fields))

    def pieces(self, reading: ColumnSelection) -> Iterator[pd.DataFrame]:
        fields = self.fields(reading.domains)
        return self.frames(self.select(fields), reading.domains, fields)

    def _weight(self, name: str | None) -> str:
        if name is None:
            return "1"
        (field,) = self.fields({name: Domain.NUMBER})
        if field.domain is not Domain.NUMBER:
            raise RulebridgeError(
                f"the weights in column {quote(name)} are not all numbers",
                "correct them, or convert them in a query",
            )
        return Expression(field.sql, pa.float64()).exact(self.writer).sql

    def strata(
        self, reading: ColumnSelection, target: str, weights: str | None
    ) -> Iterator[Stratum]:
        (label,) = self.fields(reading.only([target]).domains)
        kept = "CASE WHEN w > 0 AND w < 1e15 THEN w END"
        rows = self.ask(
            f"SELECT c0, count(*), count(CASE WHEN w >= 0 AND w < 1e15 THEN 1 END), count({kept}), "
            f"sum({kept}), min({kept}), max(abs({kept} - round({kept}))) "
            f"FROM ({self.select([label], w=self._weight(weights))}) AS weighed "
            "GROUP BY c0 LIMIT 100000"
        )
        for value, row in zip(_values(label, [row[0] for row in rows]), rows, strict=True):
            total, least = float(row[4] or 0), float(row[5] or np.inf)
            yield Stratum(value, row[1], row[2], row[3], total, least, not row[6])

    def draw(
        self,
        reading: ColumnSelection,
        target: str,
        weights: str | None,
        limits: Mapping[Value, int],
    ) -> pd.DataFrame:
        fields = self.fields(reading.domains)
        cases = (f"WHEN {self.writer.literal(label)} THEN {n}" for label, n in limits.items())
        limit = f"CASE {fields[list(reading.domains).index(target)].sql} {' '.join(cases)} END"
        sql = self.sampling(fields, f"CASE WHEN {self._weight(weights)} > 0 THEN {limit} END")
        return self.gathered(sql, reading.domains, fields)

    def sampling(self, fields: Sequence[Expression], limit: str) -> str:
        rows = self.select(fields, n="row_number() OVER ()", below=limit)
        return (
            f"SELECT {', '.join(f'c{index}' for index in range(len(fields)))} "
            f"FROM ({rows}) AS numbered WHERE {ticket('n')} < below"
        )

    def gathered(self, sql: str, names: Iterable[str], fields: list[Expression]) -> pd.DataFrame:
        """`frames` as one."""
        return pd.concat(self.frames(sql, names, fields))

    def whole(self, reading: ColumnSelection) -> pd.DataFrame:
        fields = self.fields(reading.domains)
        return self.gathered(self.select(fields), reading.domains, fields)

    def row(self, number: int, domains: Mapping[str, Domain | None]) -> pd.Series:
        """The first is number 1."""
        fields = self.fields(domains)
        frame = self.gathered(f"{self.select(fields)} LIMIT 1 OFFSET {number - 1}", domains, fields)
        if not len(frame):
            raise RulebridgeError(f"{self.path} has no row {number:,}", "give a lower `--row`")
        return frame.set_axis([number]).iloc[0]

    def unlisted(
        self, reading: ColumnSelection, attributes: Sequence[Attribute]
    ) -> Iterator[pd.DataFrame]:
        domains = reading.only(attribute.name for attribute in attributes).domains
        fields = self.fields(domains)
        tests = [
            f"{field.sql} NOT IN ({self.writer.literals(own.values)})"
            + f" AND {field.sql} <> ''" * (field.domain is Domain.TEXT)
            for field, own in zip(fields, attributes, strict=True)
        ]
        sql = f"{self.select(fields)} WHERE {self.writer.chain(tests, 'OR')}"
        return self.frames(sql.replace("SELECT", "SELECT DISTINCT", 1), domains, fields)

    def scoring(self, model: Model) -> Scoring | None:
        """None where the export would not answer as the rules do, or is too much for the engine."""
        fields = zip(self.fields(model.inputs), model.inputs.values(), strict=True)
        fit = all(wanted in (field.domain, Domain.ANY) for field, wanted in fields)
        return Scoring.within(model, self.dialect) if fit else None

    def check_inputs(self, model: Model, target: str | None = None) -> None:
        """The database counts the values, so that no row is fetched."""
        check = InputCheck(model, self.names, self.case, target)
        domains = ColumnSelection.of(model, target).domains
        fields = dict(zip(domains, self.fields(domains), strict=True))
        in_doubt = any(word in self.names for _, word in model.bare_words)
        for name, known in check.categories.items():
            field = fields[name]
            # Looking for one other value is much quicker than counting all.
            unknown = f"{field.sql} NOT IN ({self.writer.literals(known)})"
            if field.domain is domains[name] and not in_doubt and not self._has_row(unknown):
                continue
            del fields[name]
            sql = f"SELECT c0, count(*) FROM ({self.select([field])}) AS cells GROUP BY c0"
            for frame in self.frames(sql, ["cell", "rows"], [field, Expression("n", pa.int64())]):
                cells = read_column(frame["cell"], Attribute(name, Kind.TEXT), field.domain)
                check.add({name: cells}, frame["rows"].to_numpy(float))
        for name, field in fields.items():
            blanks = {} if pa.types.is_integer(field.type) else self.writer.blanks
            if not self._has_row(
                f"{blanks.get(field.domain, '{0}').format(field.sql)} IS NOT NULL"
            ):
                ((rows,),) = self.ask(f"SELECT count(*) FROM {self.relation}")
                check.add({name: np.array([np.nan])}, np.array([rows], float))
        check.finish()

    def tally(self, model: Model, target: str, weights: str | None = None) -> Tally:
        (label,) = self.fields({target: model.target.domain})
        if label.domain is not model.target.domain or not (scoring := self.scoring(model)):
            return super().tally(model, target, weights)
        self.check_inputs(model, target)
        rows = self.select(self.fields(model.inputs), truth=label.sql, w=self._weight(weights))
        groups = self.ask(scoring.counting(rows, "sum(w)" if weights else "count(*)"))
        found = Tally(int)
        for value, (name, _, total) in zip(
            _values(label, [group[1] for group in groups]), groups, strict=True
        ):
            found[scoring.positions[name], value] += total or 0
        return found

    def decisions(self, model: Model, *, with_columns: bool = False) -> Iterator[Decisions]:
        return (decided for _, decided in self._decided(model, [], with_columns))

    def answered(self, model: Model, *, with_columns: bool) -> Iterator[tuple[pa.Table, Decisions]]:
        """The rows as they are stored, a batch at a time, and what the rules say of them."""
        self.fields(dict.fromkeys(self.names, Domain.ANY))
        stored = [self._columns[name].stored for name in self.names]
        for arrays, decided in self._decided(model, stored, with_columns):
            yield pa.table(arrays, self.names), decided

    def _decided(
        self, model: Model, kept: list[Expression], with_columns: bool
    ) -> Iterator[tuple[list[pa.Array], Decisions]]:
        scoring, inputs = None if with_columns else self.scoring(model), self.fields(model.inputs)
        check = InputCheck(model, self.names, self.case)
        if scoring is None:
            fields, sql = [*inputs, *kept], self.select([*inputs, *kept])
        else:
            self.check_inputs(model)
            fields = [Expression(scoring.rule, pa.string()), *kept]
            names = [scoring.rule, *(f"c{len(inputs) + index}" for index in range(len(kept)))]
            scored = scoring.query(self.select([*inputs, *kept]))
            sql = f"SELECT {', '.join(names)} FROM ({scored}) AS scored"
        for arrays, index in self.numbered(sql, fields):
            if scoring is None:
                decided = Decisions.of_part(model, as_piece(model.inputs, arrays, index))
                check.add(decided.columns)
            else:
                decided = Decisions(model, {}, index, scoring.positions_in(arrays[0]))
            yield arrays[len(arrays) - len(kept) :], decided
        if scoring is None:
            check.finish()


def ticket(row_number: str) -> str:
    return f"{row_number} % {TICKETS} * {STEP} % {TICKETS}"


def as_piece(names: Iterable[str], arrays: Sequence[pa.Array], index: pd.Index) -> pd.DataFrame:
    """The first of `arrays`, as a frame."""
    columns = dict(zip(names, arrays, strict=False))
    return from_arrow(pa.table(columns)).set_axis(index) if columns else pd.DataFrame(index=index)


def _values(field: Expression, cells: Sequence[Any]) -> list[Value | None]:
    return [None if is_missing(cell) else cell for cell in field.array(cells).to_pylist()]


#: Drivers leave a bad certificate file, a lacking package and bad text to these.
_OTHER_ERRORS = (OSError, RuntimeError, UnicodeError)


class Server(Database):
    """Its driver is an extra, which has the dialect's name."""

    #: The driver's package, and what pip calls it.
    driver: ClassVar[tuple[str, str]]

    def __init__(self, address: Address, missing: Sequence[str]) -> None:
        super().__init__(address, missing)
        package, requirement = self.driver
        if lacking := absent(package):
            raise RulebridgeError(
                f"reading {self.path} needs {lacking}",
                f"run `pip install {requirement}`, "
                f'or `pip install ".[{self.dialect}]"` in a checkout',
            )
        self.errors = (import_module(package).Error, *_OTHER_ERRORS)
