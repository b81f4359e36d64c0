"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import pyarrow as pa
import pyarrow.parquet as pq

from rulebridge.tables import limits
from rulebridge.tables.raw import RawTable
from rulebridge.tables.readers.input_file import InputFile


def read(source: InputFile) -> Iterator[RawTable]:
    with _opened(source) as file:
        rows, done, codes = file.metadata.num_rows, 0, _codes(file.schema_arrow)
        batch_size = max(1, limits.PART_BYTES * rows // max(1, _size(file)))
        if not rows:
            yield RawTable.of_arrow(file.schema_arrow.empty_table(), source.name)
        for batch in file.iter_batches(batch_size) if rows else ():
            columns = [
                own.dictionary_encode() if name in codes and pa.types.is_integer(own.type) else own
                for name, own in zip(batch.schema.names, batch.columns, strict=True)
            ]
            yield RawTable.of_arrow(pa.table(columns, batch.schema.names), source.name, done + 1)
            done += batch.num_rows
        if done != rows:
            raise source.damaged("Parquet", f"{done:,} of {rows:,} rows are there")


def size(source: InputFile) -> int:
    with _opened(source) as file:
        return _size(file)


def _codes(schema: pa.Schema) -> set[str]:
    """The unordered categoricals of pandas. Arrow gives back only those of text as such."""
    try:
        return {
            column["field_name"]
            for column in schema.pandas_metadata["columns"]
            if column["pandas_type"] == "categorical" and not column["metadata"]["ordered"]
        }
    except (LookupError, TypeError, ValueError):  # pandas did not write it
        return set()


def _size(file: pq.ParquetFile) -> int:
    """The sizes that a file states are those after encoding, which may be next to nothing."""
    facts = file.metadata
    stated = sum(facts.row_group(i).total_byte_size for i in range(facts.num_row_groups))
    return int(max(stated, 8 * facts.num_rows * facts.num_columns))


@contextmanager
def _opened(source: InputFile) -> Iterator[pq.ParquetFile]:
    with source.open(seekable=True) as stream:
        try:
            # Arrow's threads would have to take turns with a Python file.
            with pa.OSFile(str(source.home)) if source.is_plain else nullcontext(stream) as own:
                file = pq.ParquetFile(own, buffer_size=1 << 16, pre_buffer=False)
                limits.check_columns(len(file.schema_arrow), source.name)
                yield file
        except MemoryError:
            raise
        except (pa.ArrowException, UnicodeError) as error:
            raise source.damaged("Parquet", error) from None
