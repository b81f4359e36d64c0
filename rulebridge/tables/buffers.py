"""Quick looks at the bytes of a column of text."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.tables import numerals


def buffers(cells: pa.ChunkedArray) -> Iterator[tuple[pa.Array, np.ndarray, np.ndarray]]:
    """Each chunk, where its cells start and the last ends, and the bytes up to there."""
    kind = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    for chunk in filter(len, cells.chunks):
        _, offsets, data = chunk.buffers()
        starts = np.frombuffer(offsets, kind, len(chunk) + 1, chunk.offset * kind().nbytes)
        yield chunk, starts, np.frombuffer(data or b"", np.uint8)[: starts[-1]]


def bytes_of(cells: pa.ChunkedArray) -> bytes:
    """The cells one after another."""
    return b"".join(data[starts[0] :].data for _, starts, data in buffers(cells))


def empty_as_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if any((starts[1:] == starts[:-1]).any() for _, starts, _ in buffers(cells)):
        return pc.if_else(pc.equal(cells, ""), None, cells)
    return cells


def has_point(cells: pa.ChunkedArray) -> bool:
    return any((data[starts[0] :] == ord(".")).any() for _, starts, data in buffers(cells))


def may_need_cleaning(cells: pa.ChunkedArray) -> bool:
    """Whether a cell may have padding or the form `="..."`, to judge by its ends."""
    for _, starts, data in buffers(cells):
        for places in (starts[:-1], starts[1:] - 1) if len(data) else ():
            ends = data.take(places, mode="clip")
            if ((ends <= ord('"')) | (ends > ord("~"))).any():
                return True
    return False


def has_codes(cells: pa.ChunkedArray, values: np.ndarray) -> bool:
    """`numerals.has_codes`, for cells that are known to spell `values`."""
    done = 0
    for chunk, starts, data in buffers(cells):
        own, done = values[done : done + len(chunk)], done + len(chunk)
        rows = np.flatnonzero(own == np.floor(own))
        lengths = starts[rows + 1] - starts[rows]
        suspects = rows[(lengths > 15) | ((data[starts[rows]] == ord("0")) & (lengths > 1))]
        if len(suspects) and numerals.has_codes(chunk.take(suspects)):
            return True
    return False


def oddly_spelled(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Of cells that are numbers and not empty, all that might lose a digit or a sign as a float."""
    chunks = []
    for chunk, starts, data in buffers(numbers):
        first = starts[:-1] + (data[starts[:-1]] == ord("-"))
        lead, second, last = (
            data.take(at, mode="clip") for at in (first, first + 1, starts[1:] - 1)
        )
        begins_well = (lead > ord("0")) | ((lead == ord("0")) & (second == ord(".")))
        usual = begins_well & (last > ord("0")) & (np.diff(starts) <= 15)
        has_letters = (data[starts[0] :] > ord("9")).any()
        chunks.append(chunk if has_letters else chunk.filter(~usual))
    return pa.chunked_array(chunks, numbers.type)
