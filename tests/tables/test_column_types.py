"""What a column is taken for: numbers, dates, categories, long ids or private values."""

import json
from datetime import date, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulebridge as rb
from rulebridge.learning import examples
from tests.tables.helpers import cli, parts_of, read, save, values

LABELS = ["a"] * 20 + ["b"] * 20
DAYS = [date(2024, 1, 1) + timedelta(9 * i) for i in range(40)]


def table_of(cells, name="x"):
    pd.DataFrame({name: cells, "y": LABELS}).to_csv("t.csv", index=False)
    return "t.csv"


def column(*cells, **options):
    return values(read("t.tsv", "k\tx\n" + "".join(f"k\t{c}\n" for c in cells), **options))["x"]


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("1217.98-", "5.5"),
        ("1.217,98-", "5,5"),
        ("1,217.98 DR", "5.50 CR"),
        ("1217.98Dr", "5.5"),
        ("(1,217.98)", "5.5"),
        ("($1,217.98)", "$5.50"),
        ("$ (1,217.98)", "$ 5.50"),
        ("-1.21798e3", "55e-1"),
    ],
)
def test_signs_as_accounts_write_them(negative, positive):
    assert column(negative, positive) == [-1217.98, 5.5]


@pytest.mark.parametrize("cell", ["-5-", "(5", "(-5)", "5 DR-", "12ABC2024"])
def test_what_only_looks_like_a_sign_or_a_date_is_text(cell):
    assert column(cell, cell) == [cell, cell]


def test_credits_beside_unmarked_amounts_are_ambiguous():
    with pytest.raises(rb.RulebridgeError, match="which of them is negative"):
        column("5.50 CR", "7.25")
    with parts_of(30):
        save("t.csv", "k,x\n" + "k,5.50 CR\nk,7.25\n" * 9 + "k,1.00 DR\n")
        assert rb.parse("if x < 0 then a\notherwise b").predict("t.csv").tolist()[-2:] == ["b", "a"]


@pytest.mark.parametrize("cell", ["15SEP2024", "15sep2024:10:30:00", "15/Sep/2024"])
def test_dates_of_sas(cell):
    assert column(cell) == [pd.Timestamp("2024-09-15")]


def test_a_date_of_sas_without_its_century_gets_a_hint_that_works():
    with pytest.raises(rb.RulebridgeError, match="--date-format %d%b%y"):
        column("15SEP24")
    assert column("15SEP24:10:30:00", date_format="%d%b%y") == [pd.Timestamp("2024-09-15")]


def test_a_wrapped_code_is_its_text():
    save("t.csv", '="branch",n\n="00420",1\n"=""00815""",1\n="",1\n')

    assert values(rb.read_table("t.csv"))["branch"] == ["00420", "00815", None]
    assert rb.parse('if branch = "00420" then a\notherwise b').predict("t.csv")[0] == "a"


def test_a_list_between_commas_is_no_decimal_number():
    ticks = 'k,x\na,3\nb,"1,2"\nc,"2,10"\n'
    rules = rb.parse("if x > 2 then a\notherwise b")

    assert read("t.csv", ticks).x.tolist() == ["3", "1,2", "2,10"]
    with pytest.raises(rb.RulebridgeError, match=r"could be a list.*\n.*--decimal ,"):
        rules.predict("t.csv")
    assert read("t.csv", ticks, decimal=",").x.tolist() == [3, 1.2, 2.1]
    assert read("t.csv", ticks + 'd,"7,05"\n').x.tolist() == [3, 1.2, 2.1, 7.05]


@pytest.mark.parametrize("cells", [["9", "10", "11", "12", "other"], ["1", "2", "5", "some"]])
def test_a_few_numbers_and_words_are_categories(cells):
    cells = (cells[:-1] * 20)[:38] + cells[-1:] * 2

    for table in (table_of(cells), pd.DataFrame({"x": cells, "y": LABELS})):
        assert set(rb.learn(table, "y").model.attribute["x"].values) == set(cells)


@pytest.mark.parametrize(
    ("cells", "says", "option"),
    [
        ([f"{i}.5 kg" for i in range(40)], "`0.5 kg` in line 2", "--ignore x"),
        ([f"CHF {i}" for i in range(40)], "`CHF 0` in line 2", "--ignore x"),
        ([f"{i},5" for i in range(40)], "`0,5` in line 2", "--decimal ,"),
        (["007", *map(str, range(10, 400, 10))], "`007` in line 2", "--missing 007"),
        (["tbd", *map(str, DAYS[1:])], "`tbd` in line 2", "--missing tbd"),
        ([f"{d:%A, %d %B %Y}" for d in DAYS], "`Monday, 01", "--date-format '%A, %d %B %Y'"),
        ([f"{d:%d_%m_%Y}" for d in DAYS], "`01_01_2024`", "--date-format %d_%m_%Y"),
        ([f"{d:%a %b %d %T %Y}" for d in DAYS], "`Mon Jan", "--date-format '%a %b %d %H:%M:%S %Y'"),
    ],
)
def test_what_looks_like_numbers_or_dates_is_never_dropped_as_an_id(cells, says, option):
    refused = cli(f"learn {table_of(cells)} --target y --folds 0")
    followed = cli(f"learn t.csv --target y --folds 0 {option}")

    assert refused.exit_code == 2
    assert says in refused.stderr
    assert option.split()[0] in refused.stderr
    assert followed.exit_code == 0
    assert ("if x " in followed.stdout) == (option != "--ignore x")


@pytest.mark.parametrize("cells", [[f"{i}.25" for i in range(40)], list(map(str, DAYS))])
def test_plain_numbers_and_dates_in_a_text_column_are_read(cells):
    table = pd.DataFrame({"x": cells, "y": LABELS})
    table.to_parquet("t.parquet")

    for own in (table, "t.parquet"):
        assert rb.learn(own, "y").predict(own).tolist() == LABELS


@pytest.mark.parametrize(
    "form",
    [
        "C{}",
        "INV-2024-{:04}",
        "{:05}",
        "Person {}",
        "555-01-{:04}",
        "10.0.{}.1",
        "{}@x.org",
        "{}.jpg",
        "{} Main St",
        "4111{:012}",
    ],
)
def test_identifiers_are_still_left_out(form, caplog):
    rules = rb.learn(table_of([form.format(i * 7) for i in range(40)]), "y")

    assert not rules.model.attributes
    assert "only identifies rows" in caplog.text


IDS = [2**53 + 1] * 20 + [2**53] * 10 + [2**53 + 2] * 8 + [7, None]


def saved_ids(kind):
    if kind == "csv":
        return table_of(pd.array(IDS, "Int64"))
    if kind == "jsonl":
        rows = ({"x": x, "y": y} for x, y in zip(IDS, LABELS, strict=True))
        return save("t.jsonl", "\n".join(map(json.dumps, rows)))
    if kind == "columns":
        return {"x": IDS, "y": LABELS}
    if kind == "frame":
        return pd.DataFrame({"x": pd.array(IDS, "Int64"), "y": LABELS})
    decimals = pa.array([x and Decimal(x) for x in IDS], pa.decimal128(38, 0))
    pq.write_table(pa.table({"x": decimals if kind == "decimal" else IDS, "y": LABELS}), "t.pq")
    return "t.pq"


@pytest.mark.parametrize("nominal", [["x"], []])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "decimal", "frame", "columns"])
def test_long_ids_are_told_from_their_neighbours(kind, nominal):
    table = saved_ids(kind)

    rules = rb.parse(str(rb.learn(table, "y", nominal=nominal)))

    assert '"9007199254740993"' in str(rules)
    assert rules.predict(table).tolist() == LABELS


@pytest.mark.parametrize("output", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_long_ids_are_written_out_again_as_they_came(kind, output):
    save("r.rules", "if x > 10 then a\notherwise b")

    cli(f"predict r.rules {saved_ids(kind)} -o o.{output}")

    assert values(rb.read_table(f"o.{output}", text="x"))["x"] == [x and str(x) for x in IDS]


def test_long_ids_as_classes_and_beside_a_file_with_gaps():
    save("d/1.jsonl", '{"x": 9007199254740993}')
    save("d/2.jsonl", '{"x": 1}\n{"x": null}')
    table = pd.DataFrame({"n": range(40), "y": [2**53] * 20 + [2**53 + 1] * 20})

    assert rb.read_table("d/*.jsonl").x[0] == 9007199254740993
    assert rb.learn(table, "y").classes == ("9007199254740992", "9007199254740993")
    with pytest.raises(rb.RulebridgeError, match="may have lost their last digits"):
        rb.learn(table.astype(float), "y")


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet", "levels.parquet"])
def test_merging_removes_padding_in_every_format(name):
    table = pd.DataFrame({"job": ["Clerk ", " cook", "clerk  ", "  "], "n": 1})
    table.to_csv("t.csv", index=False)
    table.to_json("t.jsonl", orient="records", lines=True)
    table.to_parquet("t.parquet")
    table.astype({"job": pd.CategoricalDtype(ordered=True)}).to_parquet("levels.parquet")
    rules = rb.parse("if job = clerk then a\nif job is missing then b\notherwise c")

    merged = rb.read_table(name, case="merge", rules=rules)

    assert values(merged)["job"] == ["clerk", "cook", "clerk", None]
    assert rules.predict(rb.open_table(name, case="merge")).tolist() == ["a", "c", "a", "b"]


def people(cells, rows=200):
    cells = (list(cells) * rows)[:rows]
    labels = ["a" if row < rows / 2 else "b" for row in range(rows)]
    return pd.DataFrame({"x": cells, "age": range(rows), "y": labels})


@pytest.mark.parametrize(
    "table",
    [
        people(f"user{i}@example.com" for i in range(4)),
        people(f"Surname{i}" for i in range(40)),
        people((f"Surname{i}" for i in range(12)), rows=24),
        people(["none"] * 199 + ["has diabetes"]),
        people(range(70_010_001, 70_010_009)),
        people(range(70_001, 70_041)),
    ],
)
@pytest.mark.parametrize("learner", ["list", "fcls"])
def test_no_value_is_written_that_no_rule_names(table, learner):
    rules = rb.learn(table, "y", nominal="x", learner=learner)

    assert rules.model.attribute["x"].values == ()
    assert rules.predict(table).tolist() == table.y.tolist()


def test_refine_and_a_sample_write_no_private_value_either(monkeypatch):
    table = people(range(70_001, 70_041))
    table["y"] = table.x.eq(70_007).map({True: "b", False: "a"})
    refined = str(rb.refine(rb.parse("target y: {a, b}\notherwise a"), table, nominal="x"))
    people(["own", "rent"] * 1000 + ["has diabetes"], rows=2001).to_csv("t.csv", index=False)
    monkeypatch.setattr(examples, "MOST_ROWS", 100)

    assert "70007" in refined
    assert "70008" not in refined
    assert "diabetes" not in str(rb.learn("t.csv", "y"))


@pytest.mark.parametrize(
    "table",
    [
        people(["own", "rent", "with parents"]),
        people(["f"] * 199 + ["t"]),
        people(range(1, 13)),
        people(["red", "green", "red", "blue"], rows=6),
    ],
)
def test_a_plain_category_keeps_its_list(table):
    assert set(rb.learn(table, "y", nominal="x").model.attribute["x"].values) == set(table.x)
