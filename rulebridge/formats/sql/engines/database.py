"""What databases share: a table of the rows, reading a query's result, and starting a server."""

import os
import shutil
import signal
import subprocess
import sys
import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import date, datetime
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.formats.running.engine import Answer, Engine, EngineError, MissingEngineError
from rulebridge.formats.sql.engines.statement import ROW_NUMBER, Statement, statement_in
from rulebridge.formats.sql.vocabulary import STEPS
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.formats.sql.writer.columns import Added
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Domain, Model, Row, Value

_TIMESTAMP = pa.timestamp("us")
#: A cell by which one of the table's own columns can be recognised in a result.
_MARKER = "the table's own value"
#: Seconds that a server may take to start, and to stop.
_PATIENCE = 120

#: The names of the columns, and the rows.
Result = tuple[list[str], list[tuple[Any, ...]]]


class SqlEngine(Engine):
    dialect: ClassVar[str]

    @abstractmethod
    def _result(
        self, writer: Sql, statement: Statement, columns: Mapping[str, Domain], rows: Sequence[Row]
    ) -> Result:
        """What `statement` gives on a table of `rows`, which has `ROW_NUMBER` before `columns`."""

    def passed_timestamp(self, timestamp: datetime) -> Value:
        return timestamp

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        writer, statement = DIALECTS[self.dialect](model), statement_in(code, self.dialect)
        result = self._result(writer, statement, _columns(writer, code), rows)
        return _answers(result, writer, statement)

    def check_beside(self, model: Model, code: str, others: Sequence[str]) -> None:
        """For each of the columns whose name `code` adds too, run it on a table that has it."""
        writer, statement = DIALECTS[self.dialect](model), statement_in(code, self.dialect)
        columns, tested = _columns(writer, code), set(map(writer.folded, model.inputs))
        for name in others:
            if name.lower() not in statement.added or writer.folded(name) in tested:
                continue
            folded = writer.folded(name)
            # A step of a rule base may have that name inside the query alone.
            if STEPS in code:
                titles, _ = self._result(writer, statement, columns, [])
                if name.lower() not in map(str.lower, titles):
                    continue
            beside = {other: d for other, d in columns.items() if writer.folded(other) != folded}
            beside[name] = Domain.TEXT
            try:
                result = self._result(writer, statement, beside, [{name: _MARKER}])
            except EngineError as error:
                raise _clash(name, f"so {error}") from None
            if _passes_on(name, result, writer):
                raise _clash(name, "so a reader of the result may get the table's value")


class Database(SqlEngine):
    """One that stores tables and views."""

    #: The type of a column of each domain.
    types: ClassVar[dict[Domain, str]] = {
        Domain.NUMBER: "DOUBLE",
        Domain.TEXT: "TEXT",
        Domain.BOOLEAN: "BOOLEAN",
        Domain.DATE: "DATE",
    }
    timestamp: ClassVar[str] = "TIMESTAMP"
    #: A DB-API connection, and the errors that it raises.
    connection: Any
    errors: tuple[type[Exception], ...]

    @abstractmethod
    def fill(self, table: str, cells: pa.Table) -> None:
        """Put `cells` into the empty table, column by position."""

    def query(self, sql: str) -> Result:
        """Run one statement."""
        try:
            cursor = self.connection.cursor()
            cursor.execute(sql)
            names = [column[0] for column in cursor.description or ()]
            return names, list(cursor.fetchall()) if names else []
        except self.errors as error:
            raise self.failure(error) from None

    def _result(
        self, writer: Sql, statement: Statement, columns: Mapping[str, Domain], rows: Sequence[Row]
    ) -> Result:
        cells = cells_of(columns, rows)
        declared = [f"{ROW_NUMBER} BIGINT"]
        for (name, domain), held in zip(columns.items(), cells.schema.types[1:], strict=True):
            sql_type = self.timestamp if held == _TIMESTAMP else self.types[domain]
            declared.append(f"{writer.identifier(name)} {sql_type}")
        with ExitStack() as undo:
            self.create(statement.table, ", ".join(declared))
            undo.callback(self.query, f"DROP TABLE {statement.table}")
            try:
                self.fill(statement.table, cells)
            except self.errors as error:
                raise self.failure(error) from None
            for setting in filter(None, [writer.setting, *statement.settings]):
                self.query(setting)
                undo.callback(self.query, f"RESET {setting.split()[1]}")
            result = self.query(statement.sql)
            if statement.creates is not None:
                kind, name = statement.creates
                undo.callback(self.query, f"DROP {kind} {name}")
                result = self.query(f"SELECT * FROM {name}")
        return result

    def create(self, table: str, columns: str) -> None:
        self.query(f"CREATE TABLE {table} ({columns})")


def _passes_on(name: str, result: Result, writer: Sql) -> bool:
    """Whether the result has the table's column `name` under the name of one that it adds."""
    titles, rows = result
    kept = [title for i, title in enumerate(titles) if any(row[i] == _MARKER for row in rows)]
    namesakes = [title for title in titles if writer.folded(title) == writer.folded(name)]
    # Where the table's column keeps the name, it is the added one that has been renamed.
    return name in kept and (len(namesakes) > 1 or writer.renames_duplicates)


def _clash(name: str, outcome: str) -> RulebridgeError:
    return RulebridgeError(
        f"the data has a column {quote(name)}, and the query adds one of that name, {outcome}",
        "rename the table's column or the step; or, unless it is a step, declare it as an "
        "attribute and export again, which gives the added column another name",
    )


def _columns(writer: Sql, code: str) -> dict[str, Domain]:
    """The attributes that the rules test, and any other that edited code may."""
    model, mentioned = writer.model, code.lower()
    names = [*model.inputs, *(name for name in model.attribute if name.lower() in mentioned)]
    # Of names that the database takes for the same, the first stays.
    distinct = {writer.folded(name): name for name in reversed(names)}.values()
    return {name: model.attribute[name].domain for name in distinct if not writer.name_fault(name)}


def cells_of(columns: Mapping[str, Domain], rows: Sequence[Row]) -> pa.Table:
    types = {Domain.NUMBER: pa.float64(), Domain.BOOLEAN: pa.bool_(), Domain.DATE: pa.date32()}
    arrays = [pa.array(range(len(rows)), pa.int64())]
    for name, domain in columns.items():
        cells: list[Any] = [row.get(name) for row in rows]
        if domain is Domain.NUMBER:
            cells = [None if cell in (None, "") else float(cell) for cell in cells]
        else:  # NaN has no place here, and empty text only among text.
            blank = None if domain is Domain.TEXT else ""
            cells = [None if cell != cell or cell == blank else cell for cell in cells]
        if any(isinstance(cell, datetime) for cell in cells):
            midnight = datetime.min.time()
            cells = [datetime.combine(c, midnight) if type(c) is date else c for c in cells]
            arrays.append(pa.array(cells, _TIMESTAMP))
        else:
            arrays.append(pa.array(cells, types.get(domain, pa.string())))
    return pa.table(arrays, [f"c{index}" for index in range(len(arrays))])


def records(cells: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in cells.columns), strict=True))


def _answers(result: Result, writer: Sql, statement: Statement) -> list[Answer]:
    names, rows = result
    model, added = writer.model, Added.by(writer)
    ours = set() if model.is_classifier else set(added.results.values())
    position = {n: names.index(n) for n in names if n in ours or n not in model.attribute}
    number = position.pop(ROW_NUMBER, None)
    if number is not None:
        rows.sort(key=lambda row: row[number])
    elif statement.reorders:
        raise RulebridgeError(
            "the query sorts its rows, so its answers cannot be matched with the cases",
            "have it select `*`, or leave out ORDER BY",
        )
    label = position.get(added.prediction, position.get(model.target.name))
    if label is None and len(position) == 1:
        (label,) = position.values()
    elif label is None and len(names) == 2 and number == 0:
        label = 1  # a bare expression is named after its text, or after a column in it
    if label is None:
        raise RulebridgeError(
            f"cannot tell which column has the answer, of {listing(map(quote, names))}",
            f"call it {quote(added.prediction)} or {quote(model.target.name)}",
        )
    rule = position.get(added.rule)
    shares = {c: position[name] for c, name in added.probabilities.items() if name in position}
    results = {key: position[name] for key, name in added.results.items() if name in position}
    results.setdefault(model.chain.main.name, label)
    return [
        Answer(
            row[label],
            None if rule is None else row[rule],
            {c: float(row[i]) for c, i in shares.items() if row[i] is not None} or None,
            values=None if model.is_classifier else {key: row[i] for key, i in results.items()},
        )
        for row in rows
    ]


class Server(Database):
    """A private server, on a socket in the private folder and on no network."""

    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM

    def __enter__(self) -> Self:
        if sys.platform == "win32":
            raise MissingEngineError(
                f"cannot run {self.title} on Windows: its private server needs a Unix socket",
                "run `verify` in WSL; exporting, and reading your own server's tables, need none",
            )
        return super().__enter__()

    @abstractmethod
    def connect(self) -> Any: ...

    def serve(self, prepare: list[str | Path], serve: list[str | Path]) -> None:
        """Run the command that makes the data folder, start the server, and connect to it."""
        # Servers will not run as root.
        as_root = os.geteuid() == 0
        if as_root:
            shutil.chown(self.folder, "nobody")
        output = self.cleanup.enter_context(self.log.open("wb"))
        # On macOS, PostgreSQL does not start without a locale.
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "TMPDIR": str(self.folder),
            "LC_ALL": "C",
        }

        def launch(command: list[str | Path]) -> subprocess.Popen[bytes]:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=self.folder,
                    env=env,
                    user="nobody" if as_root else None,
                )
            except OSError as error:
                raise self.failure(error) from None
            self.cleanup.callback(self._stop, process)
            return process

        if launch(prepare).wait() == 0:
            server, deadline = launch(serve), time.monotonic() + _PATIENCE
            while server.poll() is None and time.monotonic() < deadline:
                try:
                    self.connection = self.cleanup.enter_context(closing(self.connect()))
                    return
                except self.errors:
                    time.sleep(0.03)
        raise self.failure("it did not start:\n" + self.end_of_log())

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        process.send_signal(self.stop_signal)
        try:
            process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()


def find_program(name: str, *folders: str | Path) -> Path | None:
    """A program on the PATH, or else in one of the folders where packages put it."""
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None
