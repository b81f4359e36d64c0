"""A table reads the same in parts as whole."""

import csv
import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.model import Domain
from rulebridge.tables.frames import stacked
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.table_file import open_file
from tests.tables.helpers import parts_of, read, save, values

KINDS = [
    ["1", "20", "", "NA", "0", "01", "2.5", "x"],
    ["1.234", "2.500", "900", "1.5", "1,5", "1,234", "$3", "4%"],
    ["03/04/2026", "05/05/2026", "31/01/2026", "01/31/2026", "2026-01-02", "", "7"],
    ["true", "False", "", "1", "?"],
    ["a", "A", "b", "1", "1.0"],
]
columns = st.sampled_from(KINDS).flatmap(
    lambda kind: st.lists(st.sampled_from(kind), min_size=1, max_size=3).flatmap(
        lambda few: st.lists(st.sampled_from(few), min_size=6, max_size=6)
    )
)


def whole_and_in_parts(name, size, domains=None, categories=(), **options):
    """Each is None if it is refused."""

    def attempt(split):
        try:
            table = open_file(name, ReadOptions(**options))
            wanted = domains or dict.fromkeys(table.names)
            readers = table.parts() if split and table.has_rows else [table]
            frame = stacked([reader.frame(wanted, categories) for reader in readers])
        except rb.RulebridgeError:
            return None
        return values(frame), frame.index.tolist(), [dtype.kind for dtype in frame.dtypes]

    whole = attempt(split=False)
    with parts_of(size):
        return whole, attempt(split=True)


@settings(max_examples=150)
@given(
    columns,
    st.sampled_from([None, None, *Domain]),
    st.sampled_from([(), (), ["x"]]),
    st.sampled_from([None, "merge"]),
    st.sampled_from(",;"),
)
def test_types_marks_and_orders_are_those_of_the_whole(cells, domain, categories, case, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["k", "x"], *(["k" * 9, c] for c in cells)])

    whole, parts = whole_and_in_parts(
        save("t.csv", text.getvalue()),
        24,
        {"x": domain},
        categories,
        case=case,
        separator=separator,
    )

    assert parts == whole


@given(
    st.lists(st.text('a,"\n \ufeffé', max_size=6), min_size=1, max_size=12),
    st.integers(14, 30),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_rows_and_lines_are_those_of_the_csv_module(cells, size, end, encoding):
    text = io.StringIO()
    rows = [[cell, "k"] for cell in cells]
    csv.writer(text, lineterminator=end).writerows([["x", "k"], *rows])
    reader = csv.reader(io.StringIO(text.getvalue(), newline=""))
    starts = [reader.line_num + 1 for _ in reader][:-1]

    with parts_of(size):
        options = ReadOptions(encoding=encoding, separator=",")
        parts = list(open_file(save("t.csv", text.getvalue().encode(encoding)), options).parts())

    assert [cell for part in parts for cell in part.cells.columns[0].cells.to_pylist()] == cells
    assert [line for part in parts for line in part.cells.lines] == starts


@given(
    st.lists(
        st.dictionaries(
            st.sampled_from("abc"),
            st.sampled_from([1, 2, 2.5, None, "x", "7", "2026-01-02", True, [1]]),
            min_size=1,
        ),
        min_size=1,
        max_size=5,
    )
)
def test_json_lines_that_change_their_keys_and_types(rows):
    whole, parts = whole_and_in_parts(save("t.jsonl", "\n".join(map(json.dumps, rows))), 16)

    assert parts == whole
    assert whole[1] == list(range(1, len(rows) + 1))


def test_a_late_row_settles_the_first_part():
    save("t.csv", "n;day;;\n" + "1.234;03/04/2026;;\n" * 300 + "0,5;31/01/2026;;note\n")

    with parts_of(1000):
        first = next(open_file("t.csv").parts())
        frame = first.frame({"n": Domain.NUMBER, "day": Domain.DATE})

    assert first.names == ["n", "day", "Unnamed: 2"]
    assert len(first) < 300
    assert frame.iloc[0].tolist() == [1234, pd.Timestamp("2026-04-03")]


@pytest.mark.parametrize(
    ("last", "says"),
    [(b"1,2,3", "this row has 3"), (b'1,"a\n1,2', "a quote is opened"), (b"\xe9,2", "this is not")],
)
def test_an_error_in_a_late_part_has_its_line(last, says):
    with parts_of(100), pytest.raises(rb.RulebridgeError, match=f"line 202: {says}"):
        read("t.csv", b"a,b\n" + b'1,"x\ny"\n' * 100 + last)


def test_a_table_says_how_its_columns_were_read():
    table = open_file(save("t.csv", "a;b;c;d;e\n1,5;31/01/2026;x;7 %;2\n"))
    table.frame(dict.fromkeys(table.names))

    assert table.describe() == [
        "numbers (decimal comma): `a`",
        "numbers (in %): `d`",
        "numbers: `e`",
        "dates (day first): `b`",
        "text: `c`",
    ]
