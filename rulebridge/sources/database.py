"""A table or query in a database, which does the sampling, scoring and counting."""

from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, listing, quote, shorten
from rulebridge.formats.running.engine import absent
from rulebridge.model import Attribute, Domain, Kind, Model, Value
from rulebridge.model.long_numbers import LONG
from rulebridge.runtime import Decisions
from rulebridge.runtime.in_memory import Answers
from rulebridge.runtime.inputs import InputCheck
from rulebridge.runtime.totals import Fault, Piece, Survey, Totals
from rulebridge.sources.address import Address, table_path
from rulebridge.sources.scoring import Scoring
from rulebridge.sources.source import STEP, TICKETS, Stratum, TableSource, selection_for
from rulebridge.sources.sql import DatabaseColumn, Expression, plain_writer
from rulebridge.tables.columns import NOUNS, find_column, is_missing, read_column
from rulebridge.tables.comparisons import compared_columns
from rulebridge.tables.frames import from_arrow
from rulebridge.tables.limits import WEIGHT_LIMIT
from rulebridge.tables.table_file import ColumnSelection

T = TypeVar("T")

#: How many cells are fetched at a time.
_BATCH_CELLS = 500_000
#: Drivers leave a bad certificate file, a lacking package and bad text to these.
_OTHER_ERRORS = (OSError, RuntimeError, UnicodeError)

#: So many cells of a column tell classes from amounts.
_FIRST_CELLS = 100_000


class Database(TableSource):
    dialect: ClassVar[str]
    #: The query for the names of the tables and views.
    catalogue: ClassVar[str]
    #: A DB-API connection, and the errors that it raises.
    connection: Any
    errors: tuple[type[Exception], ...] = ()
    #: The table or the query, as it stands after FROM.
    relation: str

    def __init__(self, address: Address, missing: Sequence[str] = ()) -> None:
        self.address, self.missing = address, missing
        self.writer = plain_writer(self.dialect)
        self.path, self.cleanup = self.writer.language, ExitStack()
        self._columns: dict[str, DatabaseColumn] = {}
        self._fields: dict[tuple[str, Domain | None], Expression] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    @abstractmethod
    def connect(self) -> None:
        """Connect so that nothing can be changed, and all queries see the same rows."""

    @abstractmethod
    def inspect(self) -> list[str]:
        """The names of the columns of `relation`."""

    @abstractmethod
    def columns(self, names: Sequence[str]) -> Iterable[DatabaseColumn]:
        """How each of the named columns is read."""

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
        """Call `work`, and report an error of the driver's without any password."""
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
        """Run a query whose result is small, and may come in any order."""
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
        while rows := self.guarded(cursor.fetchmany, batch_rows(fields)):
            yield arrays_of(rows, fields)
        cursor.close()

    def position(self, name: str, taken: Container[str] = ()) -> int:
        if name in self.names:  # if it is there twice, no option of ours can rename it
            return find_column(name, self.names, self.path)
        return super().position(name, taken)

    def describe(self) -> list[str]:
        read = {name: field.domain for (name, _), field in self._fields.items()}
        lines = []
        for domain, noun in NOUNS.items():
            if names := [quote(name) for name in self.names if read.get(name) is domain]:
                lines.append(f"{noun}: {listing(names)}")
        return lines

    def exceeds(self, rows: int) -> bool:
        some = f"SELECT 1 AS one FROM {self.relation} LIMIT {rows + 1}"
        return bool(self.ask(f"SELECT count(*) FROM ({some}) AS head")[0][0] > rows)

    def fields(self, domains: Mapping[str, Domain | None]) -> list[Expression]:
        """The named columns, each in its wanted domain if it can be read as that."""
        names = [self.names[self.position(name, taken=domains)] for name in domains]
        new = [name for name in names if name not in self._columns]
        self._columns.update(zip(new, self.columns(new), strict=True))
        keys = list(zip(names, domains.values(), strict=True))
        for key in keys:
            if key not in self._fields:
                self._fields[key] = self._converted(*key)
        return [self._fields[key] for key in keys]

    def _converted(self, name: str, wanted: Domain | None) -> Expression:
        column = self._columns[name]
        for domain, conversion in column.conversions.items():
            is_wanted = conversion.likely if wanted is None else domain is wanted
            if is_wanted and not self._has_row(conversion.misfit):
                return conversion.expression
        return column.read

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
        fields = fields or [Expression("one", pa.int64())]
        batches = self.batches(sql, fields)
        first = next(batches, [pa.array([], field.type) for field in fields])
        start = 1
        for arrays in chain([first], batches):
            yield arrays, pd.RangeIndex(start, start + len(arrays[0]))
            start += len(arrays[0])

    def frames(
        self, sql: str, names: Iterable[str], fields: list[Expression]
    ) -> Iterator[pd.DataFrame]:
        return (as_piece(names, *batch) for batch in self.numbered(sql, fields))

    def pieces(self, selection: ColumnSelection) -> Iterator[pd.DataFrame]:
        fields = self.fields(selection.domains)
        return self.frames(self.select(fields), selection.domains, fields)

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

    def first_cells(self, name: str) -> pd.Series:
        fields = self.fields({name: None})
        return self.gathered(f"{self.select(fields)} LIMIT {_FIRST_CELLS}", [name], fields)[name]

    def _label(self, selection: ColumnSelection, target: str | None) -> Expression:
        if target is None:
            return Expression("1", pa.int64())
        (label,) = self.fields(selection.only([target]).domains)
        return label

    def strata(
        self, selection: ColumnSelection, target: str | None, weights: str | None
    ) -> Iterator[Stratum]:
        label = self._label(selection, target)
        valid = f"CASE WHEN w >= 0 AND w < {WEIGHT_LIMIT:.0e} THEN 1 END"
        kept = f"CASE WHEN w > 0 AND w < {WEIGHT_LIMIT:.0e} THEN w END"
        groups = self.ask(
            f"SELECT c0, count(*), count({valid}), count({kept}), sum({kept}), "
            f"max(abs({kept} - round({kept}))) "
            f"FROM ({self.select([label], w=self._weight(weights))}) AS weighed "
            "GROUP BY c0 LIMIT 100000"
        )
        values = _values(label, [group[0] for group in groups])
        for value, group in zip(values, groups, strict=True):
            _, rows, valid_rows, kept_rows, total, fraction = group
            yield Stratum(value, rows, valid_rows, kept_rows, float(total or 0), not fraction)

    def draw(
        self,
        selection: ColumnSelection,
        target: str | None,
        weights: str | None,
        limits: Mapping[Value, int],
    ) -> pd.DataFrame:
        fields = self.fields(selection.domains)
        label = self._label(selection, target)
        cases = (f"WHEN {self.writer.literal(value)} THEN {n}" for value, n in limits.items())
        limit = f"CASE {label.sql} {' '.join(cases)} END"
        sql = self.sampling(fields, f"CASE WHEN {self._weight(weights)} > 0 THEN {limit} END")
        return self.gathered(sql, selection.domains, fields)

    def sampling(self, fields: Sequence[Expression], limit: str) -> str:
        """The query for the rows whose ticket is below the expression `limit`."""
        rows = self.select(fields, n="row_number() OVER ()", below=limit)
        names = ", ".join(f"c{index}" for index in range(len(fields)))
        return f"SELECT {names} FROM ({rows}) AS numbered WHERE {ticket('n')} < below"

    def gathered(self, sql: str, names: Iterable[str], fields: list[Expression]) -> pd.DataFrame:
        """`frames` as one."""
        return pd.concat(self.frames(sql, names, fields))

    def whole(self, selection: ColumnSelection) -> pd.DataFrame:
        fields = self.fields(selection.domains)
        return self.gathered(self.select(fields), selection.domains, fields)

    def row(self, number: int, domains: Mapping[str, Domain | None]) -> pd.Series:
        """One row. The first is number 1."""
        fields = self.fields(domains)
        frame = self.gathered(f"{self.select(fields)} LIMIT 1 OFFSET {number - 1}", domains, fields)
        if not len(frame):
            raise RulebridgeError(f"{self.path} has no row {number:,}", "give a lower `--row`")
        return frame.set_axis([number]).iloc[0]

    def unlisted(
        self, selection: ColumnSelection, attributes: Sequence[Attribute]
    ) -> Iterator[pd.DataFrame]:
        domains = selection.only(attribute.name for attribute in attributes).domains
        fields = self.fields(domains)
        tests = []
        for field, attribute in zip(fields, attributes, strict=True):
            test = f"{field.sql} NOT IN ({self.writer.literals(attribute.values)})"
            tests.append(f"{test} AND {field.sql} <> ''" if field.domain is Domain.TEXT else test)
        sql = f"{self.select(fields)} WHERE {self.writer.chain(tests, 'OR')}"
        return self.frames(sql.replace("SELECT", "SELECT DISTINCT", 1), domains, fields)

    def scoring(
        self, model: Model, wanted: Sequence[str] = (), fired: Sequence[str] = ()
    ) -> Scoring | None:
        """None where the export would not answer as the rules do, or is too much for the engine."""
        fields = zip(self.fields(model.inputs), model.inputs.values(), strict=True)
        fit = all(domain in (field.domain, Domain.ANY) for field, domain in fields)
        if not fit or self._may_round_ids(model):
            return None
        return Scoring.if_possible(model, self.dialect, wanted, fired)

    def _may_round_ids(self, model: Model) -> bool:
        """Whether two columns that the rules compare both have a long number in some row."""
        fields = dict(zip(model.inputs, self.fields(model.inputs), strict=True))
        is_long = {
            name: f"{own.sql} NOT BETWEEN {1 - LONG} AND {LONG - 1}" for name, own in fields.items()
        }
        pairs = compared_columns(model, Domain.NUMBER)
        tests = [f"{is_long[left]} AND {is_long[right]}" for left, _, right in pairs]
        return bool(tests) and self._has_row(self.writer.chain(tests, "OR"))

    def check_inputs(self, model: Model, target: str | None = None) -> None:
        """The database counts the values, so that no row is fetched."""
        check = InputCheck(model, self.names, self.case, target)
        domains = ColumnSelection.of(model, target).domains
        fields = dict(zip(domains, self.fields(domains), strict=True))
        in_doubt = any(word in self.names for _, word in model.bare_words)
        counted = set()
        for name, known in check.categories.items():
            field = fields[name]
            # Looking for one other value is much quicker than counting all.
            is_unknown = f"{field.sql} NOT IN ({self.writer.literals(known)})"
            if in_doubt or field.domain is not domains[name] or self._has_row(is_unknown):
                self._count_values(name, field, check)
                counted.add(name)
        for name, field in fields.items():
            if name not in counted and self._is_empty(field):
                ((rows,),) = self.ask(f"SELECT count(*) FROM {self.relation}")
                check.add({name: np.array([np.nan])}, np.array([rows], float))
        check.finish()

    def _count_values(self, name: str, field: Expression, check: InputCheck) -> None:
        sql = f"SELECT c0, count(*) FROM ({self.select([field])}) AS cells GROUP BY c0"
        for frame in self.frames(sql, ["cell", "rows"], [field, Expression("n", pa.int64())]):
            cells = read_column(frame["cell"], Attribute(name, Kind.TEXT), field.domain)
            check.add({name: cells}, frame["rows"].to_numpy(float))

    def _is_empty(self, field: Expression) -> bool:
        return not self._has_row(f"{self._nullable(field)} IS NOT NULL")

    def _nullable(self, field: Expression) -> str:
        return field.sql if pa.types.is_integer(field.type) else self.blank_as_null(field)

    def blank_as_null(self, field: Expression) -> str:
        """With NULL for empty text and NaN, as the export has it."""
        return self.writer.blanks.get(field.domain, "{0}").format(field.sql)

    def totals(self, survey: Survey, weights: str | None = None) -> Totals:
        """The database groups the rows of which the rules say the same, and counts them."""
        model, domains = survey.model, selection_for(survey).only(survey.columns).domains
        columns = self.fields(domains)
        scoring = self._scoring_for(survey)
        if scoring is None or (survey.target and columns[0].domain is not model.target.domain):
            return super().totals(survey, weights)
        self.check_inputs(model, survey.target)
        keys = {f"k{at}": column.sql for at, column in enumerate(columns)}
        terms = {f"f{at}": self._has_fault(model, own) for at, own in enumerate(survey.faults)}
        terms = {"w": self._weight(weights), **terms}
        rows = self.select(self.fields(model.inputs), **keys, **terms)
        sums = [Expression(f"coalesce(sum({name}), 0)", pa.float64()) for name in terms]
        sums = [own.exact(self.writer) for own in sums]
        groups = ", ".join([*keys, *(field.sql for field in scoring.fields)])
        sql = (
            f"SELECT {groups}, {', '.join(own.sql for own in sums)} "
            f"FROM ({scoring.query(rows)}) AS scored GROUP BY {groups}"
        )
        totals = Totals(survey)
        for arrays, index in self.numbered(sql, [*columns, *scoring.fields, *sums]):
            decisions = scoring.decisions(arrays[len(columns) : -len(sums)], index)
            sizes, *faulty = map(np.asarray, arrays[-len(sums) :])
            faults = dict(zip(survey.faults, faulty, strict=True))
            totals.add(Piece.of(survey, decisions, as_piece(domains, arrays, index), sizes, faults))
        return totals

    def _scoring_for(self, survey: Survey) -> Scoring | None:
        model = survey.model
        if survey.ranked and model.probability is None:  # the shares of a vote take the cells
            return None
        wanted = _for_probabilities(model) if survey.ranked else []
        if survey.gives_numbers:
            wanted = [model.chain.main.name]
        return self.scoring(model, wanted, [own.name for own in survey.collecting])

    def _has_fault(self, model: Model, fault: Fault) -> str:
        """1 in the rows that have it, and 0 in the others."""
        name, kind = fault
        (field,) = self.fields({name: model.inputs[name]})
        cell = self._nullable(field)
        if kind == "missing":
            return f"CASE WHEN {cell} IS NULL THEN 1 ELSE 0 END"
        known = self.writer.literals(model.known_values[name])
        return f"CASE WHEN {cell} NOT IN ({known}) THEN 1 ELSE 0 END"

    def answers(self, model: Model, wanted: Answers) -> Any:
        if wanted == "probabilities":
            model.require_one_class("probabilities")
        self.check_names(model)
        keys = {
            "results": model.chain.results,
            "labels": [] if model.picks_a_class else [model.chain.main.name],
            "probabilities": _for_probabilities(model),
        }
        is_vote = wanted == "probabilities" and model.policy.is_weighted
        uses_cells = wanted == "typicality" or (is_vote and model.probability is None)
        scoring = None if uses_cells else self.scoring(model, keys.get(wanted, []))
        pieces = (getattr(piece, wanted)() for _, piece in self._decide(model, [], scoring))
        return pd.concat(pieces, ignore_index=True)

    def decisions(self, model: Model, *, with_columns: bool = False) -> Iterator[Decisions]:
        scoring = None if with_columns else self.scoring(model)
        return (decisions for _, decisions in self._decide(model, [], scoring))

    def answered(self, model: Model, *, with_columns: bool) -> Iterator[tuple[pa.Table, Decisions]]:
        """The rows as they are stored, a batch at a time, and what the rules say of them.

        Without `with_columns`, that is only the deciding rule.
        """
        self.fields(dict.fromkeys(self.names, Domain.ANY))  # this inspects all columns
        stored = [self._columns[name].stored for name in self.names]
        keys = [*model.chain.results, *_for_probabilities(model)] if with_columns else []
        # The shares of a vote take the cells.
        scoring = None if with_columns and model.policy.is_weighted else self.scoring(model, keys)
        for arrays, decisions in self._decide(model, stored, scoring):
            yield pa.table(arrays, self.names), decisions

    def _decide(
        self, model: Model, kept: list[Expression], scoring: Scoring | None
    ) -> Iterator[tuple[list[pa.Array], Decisions]]:
        """For each batch, the columns `kept` and the decisions. With `scoring`, the database's."""
        inputs = self.fields(model.inputs)
        rows = self.select(inputs + kept)
        if scoring is None:
            check = InputCheck(model, self.names, self.case)
            for arrays, index in self.numbered(rows, inputs + kept):
                decisions = Decisions.of_part(model, as_piece(model.inputs, arrays, index))
                check.add(decisions.columns)
                yield arrays[len(inputs) :], decisions
            check.finish()
            return
        self.check_inputs(model)
        names = [f"c{len(inputs) + index}" for index in range(len(kept))]
        names += [field.sql for field in scoring.fields]
        sql = f"SELECT {', '.join(names)} FROM ({scoring.query(rows)}) AS scored"
        for arrays, index in self.numbered(sql, [*kept, *scoring.fields]):
            yield arrays[: len(kept)], scoring.decisions(arrays[len(kept) :], index)


class Server(Database):
    """A database server. Its driver comes with the extra that has the dialect's name."""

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


def _for_probabilities(model: Model) -> list[str]:
    """The keys of the chain that probabilities take, besides the deciding rule."""
    probability = model.flat.probability
    return [] if probability is None else [probability.argument]


def batch_rows(fields: Sequence[Expression]) -> int:
    return 1 + _BATCH_CELLS // len(fields)


def arrays_of(rows: Sequence[Sequence[Any]], fields: Sequence[Expression]) -> list[pa.Array]:
    columns = zip(*rows, strict=True)
    return [field.array(cells) for field, cells in zip(fields, columns, strict=True)]


def ticket(row_number: str) -> str:
    return f"{row_number} % {TICKETS} * {STEP} % {TICKETS}"


def as_piece(names: Iterable[str], arrays: Sequence[pa.Array], index: pd.Index) -> pd.DataFrame:
    """The first of `arrays`, as a frame."""
    columns = dict(zip(names, arrays, strict=False))
    return from_arrow(pa.table(columns)).set_axis(index) if columns else pd.DataFrame(index=index)


def _values(field: Expression, cells: Sequence[Any]) -> list[Value | None]:
    return [None if is_missing(cell) else cell for cell in field.array(cells).to_pylist()]
