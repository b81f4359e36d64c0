"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import pyarrow as pa
import pyarrow.parquet as pq

from rulebridge.tables import limits
from rulebridge.tables.raw import RawTable
from rulebridge.tables.readers.input_file import InputFile


def read(file: InputFile) -> Iterator[RawTable]:
    with _opened(file) as parquet:
        rows, done = parquet.metadata.num_rows, 0
        if not rows:
            yield RawTable.of_arrow(parquet.schema_arrow.empty_table(), file.name)
            return
        categoricals = _unordered_categoricals(parquet.schema_arrow)
        batch_size = max(1, limits.PART_BYTES * rows // max(1, _size(parquet)))
        for batch in parquet.iter_batches(batch_size):
            names, columns = batch.schema.names, batch.columns
            for position, cells in enumerate(batch.columns):
                if names[position] in categoricals and pa.types.is_integer(cells.type):
                    columns[position] = cells.dictionary_encode()
            yield RawTable.of_arrow(pa.table(columns, names), file.name, done + 1)
            done += batch.num_rows
        if done != rows:
            raise file.damaged("Parquet", f"{done:,} of {rows:,} rows are there")


def size(file: InputFile) -> int:
    with _opened(file) as parquet:
        return _size(parquet)


def _unordered_categoricals(schema: pa.Schema) -> set[str]:
    """The columns that pandas wrote as such. Arrow restores only those of text."""
    try:
        return {
            column["field_name"]
            for column in schema.pandas_metadata["columns"]
            if column["pandas_type"] == "categorical" and not column["metadata"]["ordered"]
        }
    except (LookupError, TypeError, ValueError):  # pandas did not write it
        return set()


def _size(parquet: pq.ParquetFile) -> int:
    """The sizes that a file states are those after encoding, which may be next to nothing."""
    metadata = parquet.metadata
    stated = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    return int(max(stated, 8 * metadata.num_rows * metadata.num_columns))


@contextmanager
def _opened(file: InputFile) -> Iterator[pq.ParquetFile]:
    with file.open(seekable=True) as stream:
        try:
            # Arrow's threads would have to take turns with a Python parquet.
            with pa.OSFile(str(file.home)) if file.is_plain else nullcontext(stream) as data:
                parquet = pq.ParquetFile(data, buffer_size=1 << 16, pre_buffer=False)
                limits.check_columns(len(parquet.schema_arrow), file.name)
                yield parquet
        except MemoryError:
            raise
        except (pa.ArrowException, UnicodeError) as error:
            raise file.damaged("Parquet", error) from None
