"""PostgreSQL."""

import signal
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulebridge.formats.running.engine import TIME_LIMIT, absent
from rulebridge.formats.sql.engines.database import Server, find_program, records
from rulebridge.model import Domain, Value


class Postgres(Server):
    title = "PostgreSQL"
    dialect = "postgres"
    install = (
        'run `pip install "psycopg[binary]"`, and install the server (Debian: `apt-get install '
        "postgresql`; macOS: `brew install postgresql`); it need not be running"
    )
    stop_signal = signal.SIGINT
    types = Server.types | {Domain.NUMBER: "float8"}

    def lacks(self) -> str | None:
        return absent("psycopg") if _initdb() else "its server"

    def takes(self, value: Value) -> bool:
        return not isinstance(value, str) or "\0" not in value

    def start(self) -> None:
        import psycopg

        self.errors = (psycopg.Error,)
        initdb = _initdb()
        assert initdb is not None
        postgres = initdb.resolve().with_name("postgres")
        settings = ["--listen_addresses=", f"--statement_timeout={TIME_LIMIT}s"]
        self.serve(
            [initdb, "-Ddata", "-Atrust", "-Urulebridge", "-EUTF8", "--no-locale", "--no-sync"],
            [postgres, "-Ddata", "-F", "-k", self.folder, *settings],
        )

    def connect(self) -> Any:
        # All is spelt out, so that no PG* variable leads to another server.
        return connect(
            host=str(self.folder),
            hostaddr="",
            port=5432,
            user="rulebridge",
            dbname="postgres",
            options="",
            autocommit=True,
        )

    def fill(self, table: str, cells: pa.Table) -> None:
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for record in records(cells):
                copy.write_row(record)


def connect(**settings: Any) -> Any:
    import psycopg

    settings |= {"client_encoding": "utf8", "prepare_threshold": None}
    return psycopg.connect(**settings)


def _initdb() -> Path | None:
    homes = [*Path("/usr/lib/postgresql").glob("*/bin"), *Path("/usr").glob("pgsql-*/bin")]
    return find_program("initdb", *sorted(homes, reverse=True))
