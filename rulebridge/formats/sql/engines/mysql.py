"""MariaDB or MySQL, whichever is installed."""

import math
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulebridge.formats.running.engine import TIME_LIMIT, absent
from rulebridge.formats.sql.engines.database import Server, find_program, records
from rulebridge.model import Domain, Value

_FOLDERS = ("/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin")


class MySql(Server):
    dialect = "mysql"
    install = (
        "run `pip install pymysql`, and install MariaDB or MySQL (Debian: `apt-get install "
        "mariadb-server`; macOS: `brew install mariadb`); it need not be running"
    )
    timestamp = "DATETIME"
    types = Server.types | {Domain.TEXT: "MEDIUMTEXT"}

    def __init__(self) -> None:
        self._server = find_program("mysqld", *_FOLDERS) or find_program("mariadbd", *_FOLDERS)
        self._is_mariadb = bool(self._server and self._server.with_name("mariadbd").exists())
        self.title = "MariaDB" if self._is_mariadb else "MySQL"

    def lacks(self) -> str | None:
        return absent("pymysql") if self._server else "its server"

    def takes(self, value: Value) -> bool:
        return not isinstance(value, float) or math.isfinite(value)

    def start(self) -> None:
        import pymysql

        self.errors = (pymysql.Error,)
        assert self._server is not None
        data = ["--no-defaults", f"--datadir={self.folder / 'data'}"]
        prepare: list[str | Path] = [self._server, *data, "--initialize-insecure"]
        serve: list[str | Path] = [self._server, *data, f"--socket={self.folder / 'socket'}"]
        serve += ["--skip-networking", "--loose-mysqlx=OFF", "--skip-log-bin"]
        serve += ["--default-storage-engine=MyISAM", "--character-set-server=utf8mb4"]
        serve += ["--max-allowed-packet=1G"]
        if self._is_mariadb:  # it needs no system tables if it checks no passwords
            prepare, serve = ["mkdir", "data"], [*serve, "--skip-grant-tables", "--skip-innodb"]
        self.serve(prepare, serve)
        self.query("CREATE DATABASE cases")
        self.query("USE cases")

    def connect(self) -> Any:
        return connect(
            unix_socket=str(self.folder / "socket"), user="root", read_timeout=TIME_LIMIT
        )

    def fill(self, table: str, cells: pa.Table) -> None:
        marks = ", ".join(["%s"] * cells.num_columns)
        rows = [[None if cell != cell else cell for cell in row] for row in records(cells)]
        statement = f"INSERT INTO {table.replace('%', '%%')} VALUES ({marks})"
        self.connection.cursor().executemany(statement, rows)


def connect(**settings: Any) -> Any:
    import pymysql

    return pymysql.connect(**settings, charset="utf8mb4", autocommit=True)
