"""Parquet, with a row group for each part."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from rulebridge.tables.raw import RawTable
from rulebridge.tables.writers import Write
from rulebridge.tables.writers.text import require_distinct


@contextmanager
def writer(file: IO[bytes], format: str) -> Iterator[Write]:
    opened: list[pq.ParquetWriter] = []

    def write(cells: RawTable) -> None:
        table = pa.table([column.cells for column in cells.columns], cells.keys)
        if not opened:
            require_distinct(cells.keys, "Parquet")
            opened.append(stack.enter_context(pq.ParquetWriter(file, table.schema)))
        opened[0].write_table(table)

    with ExitStack() as stack:
        yield write
