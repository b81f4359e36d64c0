"""What a workbook shows is what is read: merged cells, formulas, percentages and epochs."""

import re
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import MAC_EPOCH

import rulebridge as rb
from tests.tables.helpers import cli, save, values


def sheet(rows, merged=(), formats=None, epoch=None, name="t.xlsx"):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cells, code in (formats or {}).items():
        for (cell,) in book.active[cells]:
            cell.number_format = code
    book.save(name)
    return name


def rewritten(name, change):
    """The workbook with `change` applied to its sheet's XML."""
    with zipfile.ZipFile(name) as archive:
        parts = {part: archive.read(part).decode() for part in archive.namelist()}
    with zipfile.ZipFile(name, "w") as archive:
        for part, text in parts.items():
            archive.writestr(part, change(text) if "worksheets/" in part else text)
    return name


def test_a_merged_cell_holds_in_each_of_its_rows_and_columns():
    rows = [["Sales"], ["region", "min", "max"], ["north", 1, 2], [None, 5], [None, 3, 4], ["note"]]

    assert values(rb.read_table(sheet(rows, ["A1:C1", "A3:A5", "B4:C4", "A6:C6"]))) == {
        "region": ["north", "north", "north", "note"],
        "min": [1, 5, 3, None],
        "max": [2, 5, 4, None],
    }


def test_a_header_of_two_merged_rows():
    rows = [["name", "pay", None, "y"], [None, "net", "gross"], ["a", 1, 2, "u"], ["b", 3, 5, "v"]]

    table = rb.read_table(sheet(rows, ["A1:A2", "B1:C1", "D1:D2"]))

    assert values(table) == {"name": ["a", "b"], "net": [1, 3], "gross": [2, 5], "y": ["u", "v"]}


@pytest.mark.parametrize(
    ("cell", "read"),
    [
        ('<c r="B3"><f>B2*2</f><v></v></c>', "refused"),
        ('<c r="B3"><f>B2*2</f></c>', "refused"),
        ('<c r="B3"><f t="shared" si="0"/><v/></c>', "refused"),
        ('<c r="B3"><f>B2*2</f><v>0</v></c>', "refused"),
        ('<c r="B3"><f>B2*2</f><v>10</v></c>', 10),
        ('<c r="B3" t="str"><f>""</f><v></v></c>', None),
        ('<c r="B3" t="e"><f>1/0</f><v>#DIV/0!</v></c>', None),
        ('<c r="B3"><f>B2-5</f><v>0</v></c><c r="C3"><f>B2</f><v>5</v></c>', 0),
    ],
)
def test_a_formula_needs_a_saved_result(cell, read):
    name = sheet([["k", "n", "m"], ["a", 5, 1], ["b", 77]])
    rewritten(name, lambda text: re.sub('<c r="B3".*?</c>', cell, text))

    if read == "refused":
        with pytest.raises(rb.RulebridgeError, match=r"no saved result.*row 3\n.*save it first"):
            rb.read_table(name)
        assert len(rb.read_table(name, skip_rows=3)) == 1
    else:
        assert values(rb.read_table(name))["n"] == [5, read]


@pytest.mark.parametrize("cell", [43900, "43900", date(2024, 3, 11)])
def test_days_count_from_the_epoch_of_the_workbook(cell):
    name = sheet([["k", "d"], ["a", cell]], epoch=MAC_EPOCH)
    save("r.rules", "if d = 2024-03-11 then right\notherwise wrong")

    cli(f"predict r.rules {name} -o answers.xlsx")

    assert rb.read_table(name, dates="d").d[0] == pd.Timestamp("2024-03-11")
    for path in (name, "answers.xlsx"):
        assert rb.load("r.rules").predict(path).tolist() == ["right"]


def test_long_numbers_keep_their_digits():
    name = sheet([["k", "id"], ["a", 111], ["b", 222], ["c", 5]])
    ids = {"111": "9007199254740992", "222": "9007199254740993"}
    rewritten(name, lambda text: re.sub("(?<=<v>)(111|222)", lambda n: ids[n[0]], text))

    assert rb.read_table(name, text="id").id.tolist() == [*ids.values(), "5"]
    rewritten(name, lambda text: re.sub(r"9007199254740\d+", "9.00719925474099E+16", text))
    with pytest.raises(rb.RulebridgeError, match="may have lost their last digits"):
        rb.read_table(name, text="id")


PERCENTS = [7, 15, 5, 29, 57, 3, 8, 6] * 3
LABELS = ["high" if rate > 7 else "low" for rate in PERCENTS]
LIMITS = {"percent": 7, "fraction": 0.07}


@pytest.fixture
def files():
    rows = list(zip(PERCENTS, LABELS, strict=True))
    save("t.csv", "rate,y\n" + "".join(f"{rate}%,{label}\n" for rate, label in rows))
    sheet([["rate", "y"], *([r / 100, y] for r, y in rows)], formats={"A2:A25": "0.0%"})
    return "t.csv", "t.xlsx"


def rules_in(scale, limit):
    text = f"target y: {{high, low}}\nattribute rate: {scale}\nif rate > {limit} then high\n"
    return rb.load(save("r.rules", text + "otherwise low"))


@pytest.mark.parametrize("scale", LIMITS)
def test_every_way_to_read_percent_cells_obeys_the_rules(files, scale):
    rules, never = rules_in(scale, LIMITS[scale]), rb.parse("target y: {high, low}\notherwise low")

    for path in files:
        cli(f"predict r.rules {path} -o answers.csv")
        assert rb.read_table("answers.csv").prediction.tolist() == LABELS
        assert rules.predict("answers.csv").tolist() == rules.predict(path).tolist() == LABELS
        assert rules.predict(rb.read_table(path, rules=rules)).tolist() == LABELS
        assert rules.evaluate(path).accuracy == 1
        assert rb.refine(rules, path).model.rules == rules.model.rules
        assert "y = high" in cli(f"explain r.rules --data {path} --row 2").stdout
        assert "unused" not in cli(f"check r.rules --data {path}").stdout
        for table in (path, rb.open_table(path)):
            assert "100.0%" in str(rb.diff(rules, never, table))


def test_rules_that_do_not_say_read_a_text_file_and_ask_about_a_sheet(files):
    rules = rules_in("number", 7)

    assert rules.predict("t.csv").tolist() == LABELS
    with pytest.raises(rb.RulebridgeError, match="whether 15% is 15 or"):
        rules.predict("t.xlsx")
    assert cli("predict r.rules t.xlsx -o answers.csv").exit_code == 2
    assert not Path("answers.csv").exists()


def test_learn_writes_the_scale(files):
    for path, scale in zip(files, LIMITS, strict=True):
        for table in (path, rb.read_table(path), rb.read_table(path).iloc[1:]):
            rules = rb.learn(table, "y")
            assert f"attribute rate: {scale}\n" in str(rules)
            assert [rules.predict(own).tolist() for own in files] == [LABELS, LABELS]
        rules = rb.learn(path, "y", nominal="rate", learner="ila")
        assert [rules.predict(own).tolist() for own in files] == [LABELS, LABELS]


def test_a_table_that_was_read_in_the_other_scale_is_refused(files):
    with pytest.raises(rb.RulebridgeError, match="were read as a fraction"):
        rules_in("percent", 7).predict(rb.read_table("t.xlsx"))
    with pytest.raises(rb.RulebridgeError, match="do not read the percent cells of `rate` alike"):
        rb.diff(rules_in("number", 7), rules_in("fraction", 0.07), "t.csv")


@pytest.mark.parametrize(
    ("code", "read"),
    [("0%", 15), ("0.00%;[Red]-0.00%", 15), ('0.00"%"', 0.15), ("0.00\\%", 0.15), ("0.00", 0.15)],
)
def test_only_formats_that_multiply_make_percent_cells(code, read):
    name = sheet([["k", "rate"], ["a", 0.15], ["b", "n/a"]], formats={"B2:B2": code})

    assert values(rb.read_table(name, rules=rules_in("percent", 7)))["rate"] == [read, None]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: re.sub(r' r="\w+"', "", text),
        lambda text: re.sub(r"<(/?)(?=\w)", r"<\1x:", text).replace("xmlns=", "xmlns:x="),
    ],
    ids=["no references", "prefixed tags"],
)
def test_percent_cells_as_other_programs_write_them(change):
    name = rewritten(sheet([["k", "rate"], [0.5, 0.15]], formats={"B2:B2": "0%"}), change)

    assert values(rb.read_table(name, rules=rules_in("percent", 7))) == {"k": [0.5], "rate": [15]}


def test_percent_cells_beside_plain_numbers_have_no_meaning_as_a_percent():
    name = sheet([["k", "rate"], ["a", 0.15], ["b", 20]], formats={"B2:B2": "0%"})

    with pytest.raises(rb.RulebridgeError, match="mixes percent cells and plain numbers"):
        rules_in("percent", 7).predict(name)
