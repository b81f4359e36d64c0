import bz2
import gzip
import io
import json
import lzma
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulebridge as rb
from tests.helpers.paths import SHARED
from tests.tables.helpers import cli, parts_of, read, save, values, workbook

RAW = SHARED / "data/raw"
EXPECTED = json.loads((RAW / "expected.json").read_text()) if RAW.is_dir() else {}
CSV = b"x,zip\n1.5,01234\n2,98765\n"
TABLE = {"x": [1.5, 2], "zip": ["01234", "98765"]}
day = pd.Timestamp


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def declarations(table, target):
    lines = str(rb.learn(table, target)).splitlines()
    return [line for line in lines if line.startswith(("target", "attribute"))]


PACKED = {
    "gz": gzip.compress(CSV),
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zst": pa.compress(CSV, "zstd", asbytes=True),
    "zip": zipped(**{"a/t.csv": CSV, "__MACOSX/._t.csv": "junk"}),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_published_files(name):
    expected, table = EXPECTED[name], rb.read_table(RAW / name)

    assert table.shape == (expected["rows"], expected["columns"])
    assert table.isna().sum().sum() == expected["missing_cells"]
    if target := expected["class_column"]:
        counts = {str(label): n for label, n in table[target].value_counts().items() if n}
        assert counts == expected["class_counts"]
    if "names_file" in expected:
        pd.testing.assert_frame_equal(rb.read_table(RAW / expected["names_file"]), table)


@pytest.mark.parametrize("packing", PACKED)
def test_compressed_files_are_read_and_those_cut_short_refused(packing):
    assert values(read(f"t.CSV.{packing}", PACKED[packing])) == TABLE
    assert values(rb.read_table(io.BytesIO(PACKED[packing]), format=f"csv.{packing}")) == TABLE
    with pytest.raises(rb.RulebridgeError, match=f"cut short, damaged or no {packing} file"):
        read(f"t.csv.{packing}", PACKED[packing][:-9])


def test_file_objects_of_text_and_of_bytes():
    with gzip.open(save("t.csv.gz", PACKED["gz"])) as unpacked, Path("t.csv.gz").open("rb") as raw:
        for file in (io.StringIO(CSV.decode()), io.BytesIO(CSV), unpacked, raw):
            assert values(rb.read_table(file)) == TABLE
            assert not file.closed


def test_standard_input_takes_any_format():
    save("r.rules", "if x > 1.7 then a")
    pq.write_table(pa.table(TABLE), "t.parquet")
    expected = "x,zip,prediction,rule\n1.5,01234,,\n2,98765,a,r1\n"

    assert cli("predict r.rules -", CSV).stdout == expected
    assert (
        cli("predict r.rules - --format parquet", Path("t.parquet").read_bytes()).stdout == expected
    )


@pytest.mark.parametrize(
    ("name", "content", "options", "says"),
    [
        ("t.zip", zipped(a="x", b="y"), {}, "holds 2 files"),
        ("t.xls", CSV, {}, "save it as xlsx"),
        ("t.xlsx", CSV, {}, "no xlsx file"),
        ("t.xlsx", zipped(a="x"), {}, "no xlsx file"),
        ("t.parquet", CSV, {}, "no Parquet file"),
        ("t.csv", CSV, {"format": "xml"}, "no table format `xml`"),
        ("t.csv", CSV, {"sheet": "a"}, "no workbook"),
        ("t.csv", CSV, {"encoding": "rot13"}, "no text encoding"),
        ("t.jsonl", "", {}, "is empty"),
        ("t.jsonl", '{"a":1}\n\n{"a":', {}, "line 3: this is not a row"),
        ("t.json", '[{"a":1}, 2]', {}, "row 2: this is not a JSON object"),
        ("t.json", '[{"a":1},{"a":2}', {}, "row 2: the JSON array is cut short"),
        ("t.json", '[{"a":1}] {"a":2}', {}, "row 2: the JSON array is cut short or broken"),
        ("t.jsonl", r'{"\ud800":1}', {}, "half of a character"),
        ("t.json", "[]", {}, "is empty"),
        ("t.jsonl", '{"a":1}\n{"a":1,"a":2}', {}, "line 2: .* `a` twice"),
        ("t.jsonl", '{"a":"\\ud83d"}', {}, "half of a character"),
        (
            "t.arff",
            "@attribute a {x}\n@data\nx\n%\ny",
            {},
            "declared values, but has `y` in line 5",
        ),
        ("t.arff", "@attribute a real\n@data\n1,2", {}, "line 3: this row has 2 values"),
        ("t.arff", "@attribute a real\n@data\n{1 2}", {}, "line 3: cannot read `1 2`"),
        ("t.arff", "@attribute a relational\n", {}, "type `relational`"),
        ("t.arff", CSV, {}, "line 1: expected `@attribute`"),
        ("t.names", "a, b.\nx: continuous.", {}, "cannot read t.data"),
        ("t.names", "y.\ny: a, b.\nz := 2 * y.", {}, "line 3: cannot read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused(name, content, options, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        read(name, content, **options)


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_database_is_left_to_open_table(connect):
    with closing(connect("t.db")) as database:
        database.execute("CREATE TABLE loans AS SELECT 1 AS pay")

    with pytest.raises(rb.RulebridgeError, match=r"(?s)t\.db is a database.*`open_table`"):
        rb.read_table("t.db")
    assert values(read("t.csv", "species,DUCK\n1,2")) == {"species": [1], "DUCK": [2]}


def test_a_sheet_as_people_keep_it():
    rows = [
        ["Loans"],
        [],
        [None, "pay", "as text", "day", "ok", "zip", " job "],
        [None, 1250.5, "1,05", date(2024, 1, 31), True, "01234", "clerk "],
        [None, "#DIV/0!", 2.125, datetime(2024, 2, 1, 9), False, 98765, "NA"],
        [None, 7, "n/a", "3 Feb 2024", None, None, None],
    ]

    assert values(
        rb.read_table(workbook("t.xlsx", Empty=[], Notes=[["From"], ["me"]], Data=rows))
    ) == {
        "pay": [1250.5, None, 7],
        "as text": [1.05, 2.125, None],
        "day": [day("2024-01-31"), day("2024-02-01"), day("2024-02-03")],
        "ok": [True, False, None],
        "zip": ["01234", "98765", None],
        "job": ["clerk", "NA", None],
    }


def test_one_of_several_sheets_must_be_named():
    workbook("t.xlsx", First=[["a"], [1]], Second=[["b"], [2], ["x"]])

    with pytest.raises(rb.RulebridgeError, match=r"`First`, `Second`\n.*--sheet"):
        rb.read_table("t.xlsx")
    assert [list(rb.read_table("t.xlsx", sheet=own)) for own in ("first", 2)] == [["a"], ["b"]]
    with pytest.raises(rb.RulebridgeError, match="`x` in row 3"):
        rb.read_table("t.xlsx", sheet="Second", rules=rb.parse("if b > 1 then y"))


def test_rules_decide_how_the_numbers_of_a_sheet_are_read():
    rules = rb.parse('if day >= 2024-01-31 and zip != "10" then a')
    workbook("t.xlsx", S=[["day", "zip"], [45322, 11], [45321.5, 11], [45322, 10]])

    assert rules.predict(rb.read_table("t.xlsx", rules=rules)).tolist() == ["a", None, None]


def test_parquet_types_reach_the_rules():
    sizes = pd.Categorical(["s", "l"] * 3, ["s", "m", "l"], ordered=True)
    table = {
        "code": ["1", "2"] * 3,
        "size": sizes,
        "price": [Decimal("0.1"), None] * 3,
        "day": [date(2024, 1, 31), date(9999, 12, 31)] * 3,
        "ok": [True, None, False] * 2,
        "y": ["a", "b"] * 3,
    }
    pq.write_table(pa.table(table), "t.parquet", row_group_size=1)

    assert declarations(rb.read_table("t.parquet"), "y")[1:] == [
        'attribute code: {"1", "2"}',
        "attribute size: s < m < l",
        "attribute price: number",
        "attribute day: date",
        "attribute ok: boolean",
    ]
    assert values(rb.read_table("t.parquet", missing=["m", "2"]))["code"] == ["1", None] * 3


def test_a_parquet_file_of_pandas_keeps_its_codes_and_its_index_is_not_learned():
    table = pd.DataFrame({"k": pd.Categorical([7, 3] * 2), "tags": [[1]] * 4, "y": list("abab")})
    table.iloc[[3, 0, 1, 2]].to_parquet("t.parquet")

    assert declarations(rb.read_table("t.parquet"), "y")[1:] == ["attribute k: {3, 7}"]


def test_json_lines():
    lines = [
        {"n": 1, "code": "7", "day": "2024-01-31", "mixed": 1.5, "tags": ["a"], "ok": True},
        {"n": 2.5, "code": "8", "day": None, "mixed": "N/A", "late": " x"},
    ]
    table = read("t.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)))

    assert values(table) == {
        "n": [1, 2.5],
        "code": ["7", "8"],
        "day": [day("2024-01-31"), None],
        "mixed": [1.5, None],
        "tags": ['["a"]', None],
        "ok": [True, None],
        "late": [None, "x"],
    }
    assert "tags" not in str(rb.learn(table, "code"))
    assert values(read("t.jsonl", '{"n":"1.5","zip":"01234"}')) == {"n": [1.5], "zip": ["01234"]}


def test_a_late_fraction_in_json_lines_widens_only_its_own_column():
    table = read("t.jsonl", '{"x":1,"y":2}\n' * 300 + '{"x":1.5,"y":2}')

    assert (table.x.iloc[-1], table.y.dtype) == (1.5, "int64")


ARFF = """% a comment
@RELATION 'a b'
@attribute 'it\\'s' {1, 2, 3}
@attribute zip {01, 02}
@attribute\tnote string
@attribute n REAL % why not
@attribute when date "dd/MM/yyyy HH:mm"
@attribute y {'a, b', "c%", '?'}
@data
2, 01, 'x\\ty', 1.500, '03/04/2026 10:00', 'a, b' % one
1 02 ? ? ? '?'
{2 "q", 5 "c%"}, {2.5}
"""


def test_arff():
    table = read("t.arff", ARFF)

    assert values(table) == {
        "it's": [2, 1, 1],
        "zip": ["01", "02", "01"],
        "note": ["x\ty", None, "q"],
        "n": [1.5, None, 0],
        "when": [day("2026-04-03"), None, None],
        "y": ["a, b", "?", "c%"],
        "row_weight": [1, 1, 2.5],
    }
    assert declarations(table, "y")[1:3] == [
        'attribute "it\'s": {1, 2, 3}',
        'attribute zip: {"01", "02"}',
    ]
    assert "row_weight" not in str(rb.learn(table, "y"))


@pytest.mark.parametrize(
    "header",
    ["k\tx\tleak\ty\nd\tc\ts\tno\\ way yes\n\t\tmeta\tclass\n", "D#k\tC#x\tmS#leak\tcD#y\n"],
)
def test_orange(header):
    save("t.tab", header + "1\t1.5\ta\tyes\n4\t?\tb\tno way\n" * 3)
    expected = ['target y: {"no way", yes}', "attribute k: {1, 4}", "attribute x: number"]

    assert declarations(rb.read_table("t.tab"), "y") == expected
    assert "leak" not in cli("learn t.tab --target y --folds 0").stdout


def test_orange_with_an_empty_row_of_flags_or_empty_rows_in_its_header():
    assert values(read("t.tab", "a\tb\nd\tc\n\t\nm\t\nc\t2\n")) == {"a": ["m", "c"], "b": [None, 2]}
    assert values(read("t.tab", "a\tb\n\nd\tc\n \nclass\nx\t1\n")) == {"a": ["x"], "b": [1]}


def test_tab_and_data_files_without_declarations_are_plain_tables():
    save("t.names", "1. Title: Plants\n2. Source: a garden\n")

    assert values(read("t.data", CSV)) == values(read("t.tab", CSV.replace(b",", b"\t"))) == TABLE
    assert read("t.tab", "a\tb\nx y\tz w\nc\tu\n").shape == (2, 2)


def test_c45_and_c50():
    save(
        "t.names",
        "y. | the target\nid: label.\nsize: [ordered] s, m,\n l.\ny: a\\,b, c\nn: continuous.",
    )
    table = read("t.data", "| none\n1, s, a\\,b, 1.5.\n2,l,c,? | why\n")

    assert values(table) == {
        "id": ["1", "2"],
        "size": ["s", "l"],
        "y": ["a,b", "c"],
        "n": [1.5, None],
    }
    assert declarations(table, "y")[1:] == ["attribute size: s < m < l", "attribute n: number"]
    save("r.rules", "if n > 1 then c")
    assert "both an input and the output" in cli("predict r.rules t.names -o t.data").stderr


def test_a_folder_or_glob_is_one_table():
    save("d/year=2025/part-10.csv", "b,a\nx,01/02/2025\n")
    save("d/year=2025/part-2.csv", "a;b\n31/01/2025;1\n")
    save("d/year=2026/empty.csv", "a,b\n")
    save("d/_SUCCESS", "")
    save("d/README.md", "hello")
    expected = {"a": [day("2025-01-31"), day("2025-02-01")], "b": ["1", "x"], "year": [2025, 2025]}

    assert values(rb.read_table("d")) == values(rb.read_table("d/**/*.csv")) == expected
    save("d/year=2026/other.csv", "a,c\n1,2\n")
    with pytest.raises(rb.RulebridgeError, match="only one has `b`, `c`"):
        rb.read_table("d")


def test_parquet_files_of_one_table_may_differ_in_type():
    pq.write_table(pa.table({"a": [1], "b": [None], "c": pd.Categorical(["p"])}), "1.parquet")
    pq.write_table(pa.table({"a": [1.5], "b": ["x"], "c": pd.Categorical(["q"])}), "2.parquet")

    table = rb.read_table("*.parquet")

    assert values(table) == {"a": [1, 1.5], "b": [None, "x"], "c": ["p", "q"]}
    assert table.c.dtype == "category"


@pytest.mark.parametrize("size", [60, 10**6])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_reads_as_its_lines_do(size, indent):
    rows = [{"n": i / 2, "t": f"é],\n{i}", "l": [{"k": i}]} for i in range(9)] + [{"new": True}]
    lines = read("t.jsonl", "\n".join(map(json.dumps, rows)))

    with parts_of(size):
        array = read("t.json", json.dumps(rows, indent=indent, ensure_ascii=False))

    assert values(array) == values(lines)


def test_arff_loses_nothing_of_a_quoted_value():
    rows = r"""'O'Brien',1
'\101\u00e9\b\%',2
'a b' 3"""
    table = read("t.arff", f"@relation r\n@attribute s string\n@attribute n real\n@data\n{rows}")

    assert table.s.tolist() == ["O'Brien", "Aé\b%", "a b"]


def test_rules_list_values_in_the_order_of_the_file_and_are_otherwise_the_same():
    rows = "low,yes\nmid,no\nhigh,no\n" * 9
    save("t.arff", f"@attribute v {{low,mid,high,odd}}\n@attribute y {{yes,no}}\n@data\n{rows}")

    listed, plain = rb.learn("t.arff", "y"), rb.learn(save("t.csv", f"v,y\n{rows}"), "y")

    assert listed.classes == ("yes", "no")
    assert listed.model.attribute["v"].values == ("low", "mid", "high", "odd")
    assert listed.model.rules == plain.model.rules
    assert str(rb.learn(rb.read_table("t.arff"), "y")) == str(listed)
    assert str(rb.parse(str(listed))) == str(listed)


@pytest.mark.parametrize(
    "head",
    [
        "c\td\td\tchecked\n\t\tclass\tchecked\n",
        "C\tD\tD\t\n\t\tClass\t\n",
        "continuous\tdiscrete\tdiscrete\tdiscrete\n",
    ],
)
def test_no_row_of_a_flawed_orange_header_becomes_an_example(head):
    table = read("t.tab", f"a\tb\ty\tnote\n{head}1\t5\tp\tchecked\n2\t6\tq\tchecked\n")

    assert table.a.tolist() == [1, 2]
    assert table.b.dtype == "category"


def test_a_data_file_that_its_names_do_not_fit_says_so(caplog):
    save("t.names", "p, q.\na: continuous.\n")

    assert values(read("t.data", "x,y,z\n1,2,3\n")) == {"x": [1], "y": [2], "z": [3]}
    assert "has 3 values, but t.names declares 2" in caplog.text
