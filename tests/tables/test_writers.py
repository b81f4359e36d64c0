import csv
import io
import json
import shutil
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import rulebridge as rb
from rulebridge.tables.raw import RawTable
from rulebridge.tables.writers import writing, xlsx
from tests.helpers import engines
from tests.helpers.strategies import texts
from tests.tables.helpers import cli, parts_of, save, values, workbook

CSV = "pay,zip,version,n,day,note\n6.50,01234,1.10,1,2024-01-31,=1+1\n2,98765,1.2,,2024-02-01,@x\n"
TYPED = pa.table(
    {
        "pay": pa.array([6.5, None], pa.float32()),
        "id": [2**62, 1],
        "price": [Decimal("1.10"), None],
        "at": [datetime(2024, 1, 31, 12, tzinfo=UTC), None],
        "day": [date(2024, 1, 31), date(1850, 1, 1)],
        "size": pd.Categorical(["l", "s"], ["s", "l"], ordered=True),
        "tags": [["a"], []],
    }
)


@pytest.fixture(autouse=True)
def rules(folder):
    save("r.rules", "if pay > 5 then 10 [10 3, 30 1]\nif pay > 1 then 30")
    save("t.csv", CSV)


def sheet(name):
    return [list(row) for row in openpyxl.load_workbook(name).active.values]


@pytest.mark.parametrize(
    "name",
    [
        "o.tsv",
        "o.csv.gz",
        "o.csv.bz2",
        "o.tsv.xz",
        "o.csv.zst",
        "o.zip",
        "o.jsonl.gz",
        "o.xlsx",
        "o.pq",
    ],
)
def test_each_format_reads_back_and_has_the_same_bytes_each_time(name):
    save("t.csv", CSV + CSV.partition("\n")[2] * 5)
    cli("predict r.rules t.csv -o plain.csv")
    with parts_of(120):
        assert cli(f"predict r.rules t.csv -o {name}").exit_code == 0
        first = Path(name).read_bytes()
        cli(f"predict r.rules t.csv -o {name}")

    assert Path(name).read_bytes() == first
    assert values(rb.read_table(name, text="version")) == values(
        rb.read_table("plain.csv", text="version")
    )


def test_columns_of_a_text_file_take_a_type_only_where_that_loses_nothing():
    for name in ("o.xlsx", "o.parquet"):
        cli(f"predict r.rules t.csv -o {name}")
    first = [6.5, "01234", "1.10", 1, date(2024, 1, 31), "=1+1", 10, "r1"]

    assert list(pq.read_table("o.parquet").to_pylist()[0].values()) == first
    assert sheet("o.xlsx")[1] == [*first[:4], datetime(2024, 1, 31), *first[5:]]
    assert openpyxl.load_workbook("o.xlsx").active["F2"].data_type == "s"
    assert cli("predict r.rules t.csv --to jsonl").stdout.splitlines()[1] == (
        '{"pay":2,"zip":"98765","version":"1.2","n":null,"day":"2024-02-01","note":"@x",'
        '"prediction":30,"rule":"r2"}'
    )


@pytest.mark.parametrize(
    ("cell", "stays"),
    [
        (cell, True)
        for cell in ("12E4", "+1.5", "01.5", ".5", "1.50", "nan", "0.12345678901234567891")
    ]
    + [(cell, False) for cell in ("-0.25", "5.0", "100", "1e-05", "0.30000000000000004", "0")],
)
def test_a_column_stays_text_if_a_number_would_lose_its_spelling(cell, stays):
    save("t.csv", "pay,x\n" + "1,2.5\n" * 60 + f"1,{cell}\n")

    last = json.loads(cli("predict r.rules t.csv --to jsonl").stdout.splitlines()[-1])

    assert last["x"] == (cell if stays else float(cell))


def test_typed_columns_stay_as_they_came():
    pq.write_table(TYPED, "t.parquet")
    for name in ("o.parquet", "o.xlsx"):
        cli(f"predict r.rules t.parquet -o {name}")

    assert pq.read_table("o.parquet").select(range(7)) == pq.read_table("t.parquet")
    assert cli("predict r.rules t.parquet").stdout.splitlines()[1:] == [
        f'6.5,{2**62},1.10,2024-01-31 12:00:00Z,2024-01-31,l,"[""a""]",10,r1',
        ",1,,,1850-01-01,s,[],,",
    ]
    assert [row[1] for row in sheet("o.xlsx")[1:]] == [str(2**62), 1]
    assert [row[4] for row in sheet("o.xlsx")[1:]] == [datetime(2024, 1, 31), "1850-01-01"]


def test_columns_of_mixed_types_stay_as_they_came():
    rows = [{"pay": 6, "x": 1}, {"pay": "n/a", "x": {"a": [True]}}, {"pay": 0.5, "x": "1"}]
    save("t.jsonl", "\n".join(map(json.dumps, rows)))
    workbook("t.xlsx", S=[["pay", "x"], [6, date(2024, 1, 31)], ["n/a", "1"], [0.5, True]])
    cli("predict r.rules t.xlsx -o o.xlsx")

    with parts_of(20):
        lines = cli("predict r.rules t.jsonl --to jsonl").stdout.splitlines()

    assert [{key: json.loads(line)[key] for key in ("pay", "x")} for line in lines] == rows
    assert [row[:2] for row in sheet("o.xlsx")] == sheet("t.xlsx")


def test_probabilities_are_those_of_python_in_the_decimal_mark_of_the_file():
    cli("predict r.rules t.csv --probabilities -o o.parquet")
    shares = pd.read_parquet("o.parquet")[["probability_10", "probability_30"]]
    save("t.csv", "pay;k\n6,5;a\n")

    expected = rb.load("r.rules").predict_proba([{"pay": 6.5}, {"pay": 2}])
    assert shares.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-6)
    assert ";r1;0,7" in cli("predict r.rules t.csv --probabilities").stdout


def test_no_cell_steers_a_terminal(monkeypatch):
    monkeypatch.setattr("rulebridge.cli.predict.is_terminal", lambda _: True)
    save("t.csv", "pay,t\n2,\x1b[2J\n")

    assert cli("predict r.rules t.csv").stdout.endswith("2,\\u001b[2J,30,r2\n")
    assert "name a file" in cli("predict r.rules t.csv --to xlsx").stderr


@given(st.lists(st.tuples(texts, texts | st.just("_x0041_\x01\r\n")), min_size=1))
def test_any_text_reads_back_as_it_was(pairs):
    rows = [list(pair) for pair in pairs]
    cells = RawTable.of_arrow(pa.table(list(map(list, zip(*rows, strict=True))), ["a", 'b"<']), "t")
    for name in ("o.csv", "o.tsv", "o.jsonl", "o.xlsx"):
        with writing(name) as write:
            write(cells)

    for name, separator in (("o.csv", ","), ("o.tsv", "\t")):
        lines = io.StringIO(Path(name).read_bytes().decode(), newline="")
        assert list(csv.reader(lines, delimiter=separator)) == [["a", 'b"<'], *rows]
    assert [
        [*json.loads(line).values()] for line in Path("o.jsonl").read_bytes().splitlines()
    ] == rows
    with CalamineWorkbook.from_path("o.xlsx") as book:
        assert book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:] == rows


@pytest.mark.slow
def test_libreoffice_shows_the_cells_and_runs_no_formula(tmp_path):
    engines.require(shutil.which("soffice"), "LibreOffice")
    cli("predict r.rules t.csv -o o.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"

    subprocess.run(["soffice", profile, "--headless", "--convert-to", "csv", "o.xlsx"], check=True)

    assert Path("o.csv").read_text().splitlines()[1] == "6.5,01234,1.10,1,2024-01-31,=1+1,10,r1"


@pytest.mark.parametrize(
    ("text", "output", "says"),
    [
        ("pay\n" + "1\n" * 60, "o.xlsx", "more than 49 rows"),
        (f"pay,t\n1,{'😀' * 17_000}\n", "o.xlsx", "32,767 characters, as in column `t`"),
        ("pay,t,t\n1,2,3\n", "o.parquet", "two columns called `t`"),
        ("pay\n" + "1\n" * 45 + "x\n", "o.parquet", "`x` in line 47"),
        ("pay\n" + "1\n" * 45 + "x\n", "o.xlsx", "`x` in line 47"),
        ("pay\n" + "1\n" * 45 + "x\n", "o.csv.gz", "`x` in line 47"),
    ],
    ids=range(6),
)
def test_a_late_error_leaves_the_earlier_output(text, output, says, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_ROWS", 50)
    save("t.csv", text)
    save(output, "earlier")

    with parts_of(40 if len(text) < 1000 else 10**6):
        result = cli(f"predict r.rules t.csv -o {output}")

    assert (result.exit_code, Path(output).read_text()) == (2, "earlier")
    assert says in result.stderr
    assert len(list(Path().iterdir())) == 3
