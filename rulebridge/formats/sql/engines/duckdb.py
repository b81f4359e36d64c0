"""DuckDB, in memory."""

import pyarrow as pa

from rulebridge.formats.running.engine import absent
from rulebridge.formats.sql.engines.database import Database


class DuckDb(Database):
    title = "DuckDB"
    dialect = "duckdb"
    install = "run `pip install duckdb`"

    def lacks(self) -> str | None:
        return absent("duckdb")

    def start(self) -> None:
        import duckdb

        self.errors = (duckdb.Error,)
        connection = duckdb.connect(config={"enable_external_access": False})
        self.connection = self.cleanup.enter_context(connection)

    def fill(self, table: str, cells: pa.Table) -> None:
        self.connection.register("rulebridge_cells", cells)
        self.connection.execute(f"INSERT INTO {table} SELECT * FROM rulebridge_cells")
