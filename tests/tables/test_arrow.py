"""The shortcuts through Arrow's buffers give what Arrow's own functions give."""

import gc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.tables.arrow import empty_as_null, taken, words_as_null
from tests.tables.helpers import read, values

chunks = st.lists(st.sampled_from([None, "", "1", "2.5", "NA", "é"]), max_size=12)


@st.composite
def columns(draw):
    """Each chunk is a slice, which starts within its buffers."""
    kind = draw(st.sampled_from([pa.string(), pa.large_string()]))
    slices = [
        pa.array(cells, kind)[draw(st.integers(0, 3)) :]
        for cells in draw(st.lists(chunks, max_size=4))
    ]
    return pa.chunked_array(slices, kind)


@given(columns())
def test_cells_become_null(cells):
    without_empty, without_words = empty_as_null(cells), words_as_null(cells)

    without_empty.validate(full=True)
    assert without_empty.type == without_words.type == cells.type
    assert without_empty.to_pylist() == [cell or None for cell in cells.to_pylist()]
    assert without_words.to_pylist() == [
        cell if cell in ("1", "2.5") else None for cell in cells.to_pylist()
    ]


@given(columns().filter(len), st.lists(st.integers(0, 50)), st.booleans())
def test_rows_are_taken_from_their_chunks(cells, numbers, is_sorted):
    rows = np.array(numbers, np.int64) % len(cells)
    if is_sorted:
        rows.sort()

    assert taken(cells, rows).equals(cells.take(rows))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("NA", [1.5, None]),
        ("#DIV/0!", [1.5, None]),
        (" null ", [1.5, None]),
        ("7.", [1.5, 7]),
        ("-inf", [1.5, -np.inf]),
        ("-nan", ["1.5", "-nan"]),
        ("007", ["1.5", "007"]),
        ("x1", ["1.5", "x1"]),
    ],
)
def test_a_late_cell_among_numbers_and_placeholders(cell, expected):
    table = read("t.csv", "x,y\n" + "1.5,a\nNA,b\n" * 40 + f"{cell},c\n")

    cells = values(table)["x"]
    assert [cells[0], cells[-1]] == expected


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_frame_can_be_edited_and_is_all_that_stays_in_memory(name):
    written = pd.DataFrame({"x": [0.5, 7.25, -3] * 1000, "n": [9, 2, 4] * 1000})
    written.to_csv("t.csv", index=False)
    written.to_parquet("t.parquet")
    gc.collect()
    gc.disable()
    try:
        before = pa.total_allocated_bytes()
        table = rb.read_table(name)
        table.loc[0, "x"] = 1.5
        table.loc[0, "n"] = 1
        assert values(table.head(2)) == {"x": [1.5, 7.25], "n": [1, 2]}
        del table
        assert pa.total_allocated_bytes() - before < 1000
    finally:
        gc.enable()
