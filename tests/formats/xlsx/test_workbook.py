"""The decision table in Excel, both ways."""

import io
import random
import re
import shutil
import subprocess
import time
import zipfile
from dataclasses import replace
from datetime import date, datetime
from functools import cache

import pytest
from hypothesis import given, settings
from openpyxl import Workbook, load_workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font

import rulebridge as rb
from rulebridge.formats.xlsx.reader.sheets import MAX_UNPACKED
from rulebridge.language import print_model
from rulebridge.language.spelling import spell
from tests.helpers import engines
from tests.helpers.imports import assert_came_back, assert_same_answers
from tests.helpers.strategies import AWKWARD, models_with_rows

DECLARED = """\
# Consumer loans.
target decision: {approve, refer, decline}

attribute age: number
attribute job: {clerk, manager, "self employed"}
attribute city: text
# From the bureau.
attribute rating: poor < fair < good
attribute guarantor: boolean
attribute applied: date
"""
LOANS = rb.parse(f"""{DECLARED}
locked minors: if age < 18 then decline  # legal requirement
staff: if 18 <= age < 65 and job in {{clerk, manager}} then approve [approve 41, decline 3]
sound: if rating >= fair and job != clerk and (city = Bath or guarantor = true) then approve
unknown: if age is missing then refer
otherwise decline

expect decline when age = 17, job = manager
# Review in March.
""")
VOTE = rb.parse("""
target decision: {decline, approve}
policy vote
if income > 2500 then approve weight 12
if weight > 2 then decline weight 12
otherwise decline
""")
CLOSEST = rb.parse("""
attribute shape: {round, square}
attribute size: small < medium < large
attribute bounce: number 0..40
policy closest
if like (shape = round: required, size >= medium: 2, bounce > 10) by 2/3 then ball
exemplar (shape = square, size = small, bounce = 0) then other
if bounce > 39 then ball
""")
#: The column of each attribute of LOANS.
COLUMN = dict(zip(LOANS.model.attribute, "CDEFGH", strict=True))
TRICKY = [
    *AWKWARD,
    *["=1+1", "+1", "-1", "@x", "#N/A", "_x000D_", "_x005F_x0041_", "x005F_", "1-2", "2024-01-01"],
    *["any", "otherwise", "Else", "default", "not a", "a, b", "a or b", "is missing", "a to b"],
    *["comment", "rule", "locked", "then a", "and also", "counts", "vote weight", "expect", "none"],
    *[
        "notes",
        "a (required)",
        "a (weight 2)",
        "“a”",
        "'a'",
        '"a"',
        "≥ 3",
        "a\x00b",
        "\x1b",
        "a  b",
    ],
    *["with a", "with", "for decision", "add to a", "list in a", "has a", "`a`", "a - b", "a * 2"],
    *["1,000", "18-30", "\uffff", "\\u0041", '""', "@rule x", "nOt", "one of a", "{a}", "(a)"],
]


@cache
def exported(text):
    return rb.parse(text).export("xlsx")


def opened(rules):
    return load_workbook(io.BytesIO(exported(str(rules))))


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def back(book, **options):
    return rb.parse(saved(book), "xlsx", filename="t.xlsx", **options)


def shown(sheet):
    return [[cell or "" for cell in row] for row in sheet.iter_rows(values_only=True)]


def edited(rules=LOANS, sheet="Rules", **cells):
    book = opened(rules)
    for place, value in cells.items():
        book[sheet][place] = value
    return book


def scratch(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def refusal(book, **options):
    with pytest.raises(rb.RulebridgeError) as error:
        back(book, **options)
    return str(error.value)


def repacked(data, change):
    """The workbook with `change(name, content)` for each part, or without it for None."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def tricky_rules():
    """Each tricky text as a name, a value, a class and a comment."""
    texts = list(dict.fromkeys(TRICKY))
    words = [spell(text, quoted=True) for text in texts]
    listed = ", ".join(words)
    lines = [f"target comment: {{{listed}}}", f"attribute listed: {{{listed}}}"]
    lines += ["attribute free: text", f"attribute level: {' < '.join(words)}"]
    lines += [f"attribute {word}: number" for word in words]
    for position, (text, word) in enumerate(zip(texts, words, strict=True)):
        other = words[position - 1]
        name = "" if text == "otherwise" else f"{word}:"
        lines += [f"# {' '.join(text.split())}"]
        lines += [
            f"{name} if listed = {word} and free != {word} and {word} > 1 then {word} [{word} 1]"
        ]
        lines += [
            f"if listed not in {{{word}, {other}}} and level >= {word} and free = {word} then a"
        ]
        lines += [
            f"if (listed = {word} or listed is missing) and ({word} = 1 or free = {word}) then a"
        ]
        lines += [f"expect {word} when listed = {word}, free = {word}"]
    return rb.parse("\n".join(lines))


def assert_intact(found, rules):
    assert_came_back(found, rules)
    comments = [[list(o.comments) for o in own.model.outcomes] for own in (found, rules)]
    assert comments[0] == comments[1]


# The workbook


def test_the_table_has_a_row_for_each_rule_and_readable_cells():
    rows = [" | ".join(row) for row in shown(opened(LOANS).worksheets[0])]

    assert rows == [
        "rule | locked | age | job | city | rating | guarantor | applied | and also | "
        "then decision | comment | counts",
        "minors | yes | < 18 |  |  |  |  |  |  | decline | legal requirement | ",
        "staff |  | >= 18 and < 65 | clerk, manager |  |  |  |  |  | approve |  | "
        "approve 41, decline 3",
        "sound |  |  | not clerk |  | >= fair |  |  | city = Bath or guarantor = true | "
        "approve |  | ",
        "unknown |  | missing |  |  |  |  |  |  | refer |  | ",
        "otherwise |  |  |  |  |  |  |  |  | decline |  | ",
    ]


def test_weights_and_thresholds_have_a_column():
    assert [row[6] for row in shown(opened(VOTE)["Rules"])] == ["vote weight", "12", "12", ""]
    assert [row[2:8] for row in shown(opened(CLOSEST)["Rules"])[1:]] == [
        ["round (required)", ">= medium (weight 2)", "> 10", "", "ball", "2/3"],
        ["square", "small", "0", "", "other", "exemplar"],
        ["", "", "> 39", "", "ball", "exact"],
    ]


def test_it_is_set_up_for_editing_and_hides_nothing():
    book = opened(LOANS)
    sheet = book["Rules"]
    (classes,) = (v for v in sheet.data_validations.dataValidation if "J2" in v)
    title, cells = classes.formula1.split("!")

    assert [cell.value for (cell,) in book[title][cells]] == list(LOANS.classes)
    assert (sheet.freeze_panes, sheet.print_title_rows) == ("B2", "$1:$1")
    assert {column.number_format for column in sheet.column_dimensions.values()} == {"@"}
    assert {sheet.sheet_state for sheet in book} == {"visible"}
    assert book.sheetnames == ["Rules", "Declarations", "Test cases", "How to"]


def test_every_attribute_is_at_hand_and_of_many_the_unused_stand_aside():
    declared = "".join(f"attribute a{number}: number\n" for number in range(20))
    rules = rb.parse(f"{declared}if a7 > 1 then yes")
    book = opened(rules)
    headings = [cell.value for cell in book["Rules"][1]]
    book["Rules"].cell(2, headings.index("a19") + 1, "< 5")

    assert headings[2:8] == ["a7", "and also", "then class", "comment", "counts", "a0"]
    assert len(headings) == 26
    assert "if a7 > 1 and a19 < 5 then yes" in str(back(book))


def test_the_same_rules_give_the_same_bytes():
    data = LOANS.export("xlsx")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert {part.date_time[0] for part in archive.infolist()} == {1980}
        assert set(re.findall(rb">(\d{4})-", archive.read("docProps/core.xml"))) == {b"1980"}
    assert rb.parse(str(LOANS)).export("xlsx") == data


def test_tricky_text_stays_text_and_comes_back():
    rules = tricky_rules()
    cells = [c for sheet in opened(rules) for row in sheet.iter_rows() for c in row if c.value]

    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}
    assert_intact(rb.parse(rules.export("xlsx"), "xlsx"), rules)


@pytest.mark.parametrize("text", ["a" * 32_768, "😀" * 16_384], ids=["letters", "pairs"])
def test_a_cell_that_excel_would_cut_is_refused(text):
    with pytest.raises(rb.RulebridgeError, match=r"cell F2 of the sheet Rules .* 32,767"):
        rb.parse(f"if x = 1 then a  # {text}").export("xlsx")


# The round trip


@settings(max_examples=60, deadline=None, derandomize=True)
@given(models_with_rows())
def test_random_rules_come_back(case):
    model, rows = case
    place = list(model.attribute).index
    # A test case lists its values in the order of the columns.
    cases = [
        replace(e, row=tuple(sorted(e.row, key=lambda cell: place(cell[0]))))
        for e in model.expectations
    ]
    rules = rb.parse(print_model(replace(model, expectations=tuple(cases))))

    found = rb.parse(rules.export("xlsx"), "xlsx")

    assert_came_back(found, rules, rows)
    assert (found.model.header, found.model.footer) == (rules.model.header, rules.model.footer)


@pytest.mark.parametrize("rules", [LOANS, VOTE, CLOSEST], ids=["first", "vote", "closest"])
def test_a_second_trip_changes_nothing(rules):
    once = rb.parse(rules.export("xlsx"), "xlsx")

    assert_came_back(once, rules)
    assert once.export("xlsx") == rules.export("xlsx")


def test_distances_are_added_in_the_same_order():
    declared = "".join(f"attribute {name}: number 0..7\n" for name in "abc")
    rules = rb.parse(f"{declared}policy closest\nif like (b = 1, c = 2, a = 3: 2) by 1/2 then x")

    assert back(opened(rules)).model == rules.model


# An expert's edits


def test_inserted_deleted_moved_and_retyped_rows():
    book = opened(LOANS)
    sheet = book["Rules"]
    sheet.delete_rows(4)
    sheet.insert_rows(2, 3)
    sheet.move_range("A7:L7", rows=-5)
    for place, value in {
        "D3": "Self Employed",
        "J3": "Refer",
        "K3": "Ask Ann",
        "C5": "<21",
    }.items():
        sheet[place] = value
    sheet["D3"].comment = Comment("Since May", "Bo")

    assert str(back(book)).split("policy first\n\n")[1].split("\n\nexpect")[0] == (
        "unknown: if age is missing then refer\n"
        '# Ask Ann\n# Since May\nif job = "self employed" then refer\n'
        "# legal requirement\nlocked minors: if age < 21 then decline\n"
        "staff: if 18 <= age < 65 and job in {clerk, manager} then approve "
        "[approve 41, decline 3]\n"
        "otherwise decline"
    )


def test_moved_columns_a_title_and_hidden_rows(caplog):
    book = opened(LOANS)
    sheet = book["Rules"]
    sheet.move_range("C1:C6", cols=11)
    sheet.move_range("J1:J6", cols=-7)
    sheet.insert_rows(1, 2)
    sheet["A1"] = "Draft for March"
    sheet.merge_cells("A1:F1")
    sheet.row_dimensions[5].hidden = True
    found = back(book)

    assert_came_back(found, LOANS)
    assert found.model.header == ("Consumer loans.", "Draft for March")
    assert "hidden rows count like any other (5)" in caplog.text


def test_headings_take_any_letter_case():
    book = opened(LOANS)
    for cell in book["Rules"][1]:
        cell.value = cell.value.upper()

    assert_came_back(back(book), LOANS)


def test_added_columns(caplog):
    book = opened(LOANS)
    sheet = book["Rules"]
    sheet.insert_cols(3, 3)
    cells = {"C1": "income", "C2": "< 900", "D1": "Age", "D2": "> 3", "E1": "Notes", "E2": "new"}
    for place, value in cells.items():
        sheet[place] = value

    assert "# new\n# legal requirement\nlocked minors: if income < 900 and 3 < age < 18 " in str(
        back(book)
    )
    assert "cell C1: `income` is read as a new attribute" in caplog.text


def test_cells_merged_down_a_column_count_in_each_row():
    book = scratch(["job", "age", "pay"], ["clerk", "< 30", "low"], [None, ">= 30", "high"])
    book.active.merge_cells("A2:A3")

    assert "if job = clerk and age >= 30 then high" in str(back(book))


def test_edited_declarations_and_test_cases():
    book = edited(
        sheet="Test cases", A3=40, B3="Clerk", C3="missing", F3=date(2024, 5, 1), G3="approve"
    )
    book["Declarations"].append(["Class", "wait"])
    book["Declarations"]["D8"] = "clerk; manager; self employed; nurse"
    book["Rules"]["D5"], book["Rules"]["J5"] = "nurse", "wait"
    text = str(back(book))

    assert "if age is missing and job = nurse then wait" in text
    assert "expect approve when age = 40, job = clerk, applied = 2024-05-01" in text


def test_edited_weights_thresholds_and_tie_order():
    book = edited(VOTE, G2=3, G3=None)
    book["Declarations"]["B4"], book["Declarations"]["B5"] = "approve", "decline"
    vote = back(book)
    closest = back(edited(CLOSEST, H2=0.75, C2="Round (Weight 3)", E2="≤ 5 (required)"))

    assert (vote.classes, [r.weight for r in vote.model.rules]) == (("approve", "decline"), [3, 1])
    assert "(shape = round: 3, size >= medium: 2, bounce <= 5: required) by 3/4" in str(closest)


@pytest.mark.parametrize("rules", [VOTE, rb.parse("policy closest\nexemplar (a = b) then c")])
def test_without_the_declarations_the_columns_tell_the_policy(rules):
    book = opened(rules)
    del book["Declarations"]

    assert back(book).model.rules == rules.model.rules
    assert back(book).model.policy == rules.model.policy


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        *(("age", t, "age >= 30") for t in ["≥ 30", ">=30", ">=\u00a030 ", "30+"]),
        *(("age", t, "age >= 30") for t in ["at least 30", "30 or more"]),
        *(("age", t, "18 <= age <= 30") for t in ["18 to 30", "Between 18 and 30", "18..30"]),
        *(
            ("age", t, "18 <= age < 30")
            for t in ["<30 AND >=18", "18 <= age < 30", ">=18\nand <30"]
        ),
        *(("age", t, "age = 30") for t in [30, 30.0, " 30", "30.0"]),
        *(("age", t, "age in {1, 5}") for t in ["1, 5", "1;5", "1 or 5"]),
        *(("age", t, "age < 18 or age > 65") for t in ["<18, >65", "under 18 or over 65"]),
        ("age", "< \u22120.5", "age < -0.5"),
        ("age", "< 18 or Missing", "age < 18 or age is missing"),
        ("age", "is not missing", "age is not missing"),
        *(("job", t, "job != clerk") for t in ["<> clerk", "≠clerk", "NOT Clerk", "!= “clerk”"]),
        *(("job", t, "job = clerk") for t in ["Clerk", "“clerk”", "'clerk'", "\u2018clerk\u2019"]),
        *(("job", t, "job in {clerk, manager}") for t in ["clerk; manager;", "clerk\nmanager"]),
        *(
            ("job", t, "job in {clerk, manager}")
            for t in ["in {clerk,manager}", "clerk or manager"]
        ),
        ("job", "not clerk, manager", "job not in {clerk, manager}"),
        ("job", "not clerk and not manager", "job not in {clerk, manager}"),
        ("job", "missing or not clerk", "job is missing or job != clerk"),
        ("job", "self\u00a0employed", 'job = "self employed"'),
        ("city", "Wells next to Sea, “Bath, UK”", 'city in {"Wells next to Sea", "Bath, UK"}'),
        ("city", 1234, 'city = "1234"'),
        ("rating", "Poor to fair", "rating <= fair"),
        ("rating", "> poor", "rating > poor"),
        *(("guarantor", t, "guarantor = true") for t in [True, "TRUE", "yes", "=TRUE()", 1]),
        *(("guarantor", t, "guarantor = false") for t in [False, "No"]),
        ("applied", datetime(2024, 1, 31), "applied = 2024-01-31"),
        ("applied", "before 2024-01-31", "applied < 2024-01-31"),
        ("rest", "age ≥ 3 or job <> “clerk”", "age >= 3 or job != clerk"),
        ("rest", "not rating <= fair", "not rating <= fair"),
    ],
)
def test_cells_as_people_type_them(name, typed, meant):
    rules = rb.parse(f"{DECLARED}if {meant} then approve")
    book = edited(rules, **{f"{column}2": None for column in "CDEFGHI"})
    book["Rules"][f"{COLUMN.get(name, 'I')}2"] = typed

    assert_same_answers(back(book), rules)


@pytest.mark.parametrize("typed", ["-", "\u2013", "any", "ANY", "*", "\u00a0"])
def test_ways_to_say_any(typed):
    assert_came_back(back(edited(D2=typed, I2=typed, C6=typed)), LOANS)


@pytest.mark.parametrize("typed", ["x", "X", "Yes", True, "no", False])
def test_ways_to_lock(typed):
    assert back(edited(B3=typed)).model.rules[1].locked == (typed not in ("no", False))


def test_a_listed_value_needs_no_quotes_unless_it_is_a_condition_too():
    rules = rb.parse("""
        attribute x: {"Bath, UK", "18-30", "<10", "not known", known, "missing", "-", ab, AB}
        if x is missing then a
    """)

    for value in ["Bath, UK", "18-30", "<10", "ab"]:
        assert back(edited(rules, C2=value)).model.rules[0].condition.value == value
    for value in ["not known", "missing", "-", "Ab"]:
        assert f"cell C2: `{value}` could be" in refusal(edited(rules, C2=value))


@pytest.mark.parametrize(
    ("place", "typed", "said"),
    [
        ("C2", "1,5", "write `15` or `1.5`"),
        ("C2", "> 1,000", "could be one number or several"),
        ("C2", "18-30", "write `18 to 30`"),
        ("C2", "30 to 18", "nothing lies in the range"),
        ("C2", "> 5 and < 5", "nothing lies in the range"),
        ("C2", ">= 18, < 30", "join them with `and`"),
        ("C2", "(18, 30)", "cannot read"),
        ("C2", "> 30 years", "without quotes or units"),
        ("C2", "up to 30", "whether its end is in"),
        ("C2", ">> 3", "cannot read"),
        ("C2", ">=", "left out"),
        ("C2", "=A1+1", "holds a formula"),
        ("C2", "#N/A", "holds the error"),
        ("C2", datetime(2024, 1, 2), "Excel may have made"),
        ("C2", "< 3 (weight 2)", "no meaning under the policy `first`"),
        ("D2", "clrek", "did you mean `clerk`?"),
        ("D2", "> clerk", "has no order"),
        ("D2", "clerk and manager", "list values with commas"),
        ("D2", "not clerk or missing", "`missing or not clerk`"),
        ("E2", "Bath, not Wells", "cannot read"),
        ("E2", '"Bath', "cannot read"),
        ("H2", "< 01/02/2024", "YYYY-MM-DD"),
        ("H2", datetime(2024, 1, 2, 9, 30), "is a time"),
        ("I2", "agee > 3", "did you mean `age`?"),
        ("I2", "age > 3 or", "expected a name or value"),
        ("I2", "age > 3 then refer if age > 4", "more than a condition"),
        ("J2", "aprove", "did you mean `approve`?"),
        ("J2", None, "has no class"),
        ("B2", "maybe", "neither yes nor no"),
        ("L2", "approve many", "cannot read the counts"),
        ("M2", "> 3", "has no heading"),
        ("C1", "agee", "did you mean `age`?"),
        ("L1", "checked by", "head it `comment`"),
        ("K1", "rule", "a second column"),
    ],
)
def test_a_doubtful_cell_is_named(place, typed, said):
    message = refusal(edited(**{place: typed}))

    assert message.startswith(f"t.xlsx, sheet `Rules`, cell {place}: ")
    assert said in message


@pytest.mark.parametrize(
    ("rules", "sheet", "cells", "said"),
    [
        (LOANS, "Rules", {"C7": "> 3", "J7": "refer"}, "C7: this row is below `otherwise`"),
        (LOANS, "Rules", {"C6": "> 3"}, "A6: `otherwise` takes no condition"),
        (LOANS, "Rules", {"C2": None}, "J2: this rule has no condition"),
        (LOANS, "Rules", {"J1": None}, "no column holds the class"),
        (LOANS, "Declarations", {"B2": "frist"}, "B2: `frist` is none of the policies"),
        (LOANS, "Declarations", {"C7": "numbr"}, "did you mean `number`?"),
        (LOANS, "Declarations", {"B5": "approve"}, "B5: `approve` is listed twice"),
        (LOANS, "Declarations", {"D8": "a, 1"}, "D8: `1` is not of the same type"),
        (LOANS, "Declarations", {"A1": None}, "A1: the headings"),
        (LOANS, "Test cases", {"B2": "manger"}, "did you mean `manager`?"),
        (LOANS, "Test cases", {"A2": "> 3"}, "cell A2"),
        (LOANS, "Test cases", {"G2": None}, "G2: this case has no class"),
        (VOTE, "Rules", {"G2": 0.5}, "G2: `0.5` is not a whole number"),
        (VOTE, "Declarations", {"B2": "first"}, "G2: a weight has no meaning"),
        (CLOSEST, "Rules", {"H2": datetime(2024, 2, 3)}, "H2: `2024-02-03` is not a threshold"),
        (CLOSEST, "Rules", {"H2": None}, "C2: a cell has a weight or is required only"),
        (CLOSEST, "Rules", {"E3": "> 3"}, "E3: an exemplar is one case"),
        (CLOSEST, "Rules", {"F3": "bounce > 3"}, "F3: an exemplar is one case"),
        (CLOSEST, "Declarations", {"D8": None}, "E2: `bounce` has no range"),
    ],
)
def test_edits_that_make_no_sense(rules, sheet, cells, said):
    assert said in refusal(edited(rules, sheet, **cells))


def test_all_bad_cells_are_reported_in_one_run():
    struck = CellRichText("clerk, ", TextBlock(InlineFont(strike=True), "manager"))
    book = edited(C2="1,5", J2="aprove", D3=struck, I3="age >", I4="job = clrek")
    book["Rules"]["C5"].font = Font(strike=True)
    book["Rules"].merge_cells("F4:G4")
    book["Test cases"]["A2"] = "old"
    message = refusal(book)

    assert re.findall(r"cell (\w+):", message) == ["C2", "J2", "D3", "I3", "F4", "I4", "C5", "A2"]
    assert message.count("struck through") == 2


# Tables made from scratch


def test_a_plain_table():
    book = scratch(
        ["Parcel prices", "March"],
        [],
        [None, "weight", "zone", "express", "price", "Notes"],
        [None, "Light ones"],
        [None, "< 2", "north, far south", True, 5, "by bike"],
        [None, "2 to 10", "not north", "-", 8],
        [None, "any", None, None, 20],
    )
    book.active.merge_cells("B4:E4")

    assert str(back(book)) == (
        "# Parcel prices March\ntarget price: {5, 8, 20}\n\n"
        "attribute weight: number\nattribute zone: text\nattribute express: boolean\n\n"
        "policy first\n\n# Light ones\n# by bike\n"
        'if weight < 2 and zone in {north, "far south"} and express = true then 5\n'
        "if 2 <= weight <= 10 and zone != north then 8\notherwise 20\n"
    )


def test_the_data_and_target_tell_what_a_plain_table_does_not():
    book = scratch(["pay", "Code", "job"], ["low", 1, "Clerk"], ["high", "else"])
    data = [{"code": "1", "job": "clerk"}, {"code": "x", "job": "nurse"}]

    found = back(book, data=data, target="pay")

    assert found.predict(data).tolist() == ["low", "high"]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([["age", "c"], ["> 3", "a"], ["old", "b"]], "A3: `old` is not of the same type"),
        ([["age", "c"], ["18-30", "a"]], "A2: `18-30` does not say"),
        ([["age", "c"], ["> 3", "Yes"], ["> 2", "yes"]], "B3: `yes` may or may not be `Yes`"),
        ([["name", "age", "c"], ["one", "> 3", "a"]], "A1: `name` could name the rules"),
        ([["> 3", "a"], ["> 2", "b"]], "A1: this row is the fullest"),
        ([["job", "c"], ["x", "a"], ["y", "b", "why?"], ["z", "a", "so"]], "B2: this looks like"),
        ([["age", "c"]], "there are no rules here"),
        ([], "there are no rules here"),
    ],
)
def test_a_doubtful_plain_table(rows, said):
    assert said in refusal(scratch(*rows))


def test_an_attribute_with_the_name_of_one_of_our_headings():
    rows = [["yes", "> 3", "deny"]]
    data = [{"locked": "yes", "tries": 4}]

    assert back(scratch(["locked", "tries", "then c"], *rows)).model.rules[0].locked
    assert "cell A1: `locked` could be" in refusal(scratch(["locked", "tries", "c"], *rows))
    assert "cell A1: `locked` could be" in refusal(
        scratch(["locked", "tries", "c"], *rows), data=data
    )
    assert "if locked = yes and tries > 3" in str(back(scratch(['"locked"', "tries", "c"], *rows)))


def test_other_sheets_never_stand_in_for_the_rules(caplog):
    book = opened(LOANS)
    book.copy_worksheet(book["Rules"])["C2"] = "< 99"

    assert_same_answers(back(book), LOANS)
    assert "the sheet `Rules Copy` is not read" in caplog.text
    book["Rules"].delete_rows(1, 9)
    assert "there are no rules here" in refusal(book)


# Damaged and oversized files


def test_a_cut_off_or_unrelated_file_is_refused():
    data = LOANS.export("xlsx")
    others = [b"age,class\n", b"\xd0\xcf\x11\xe0 old", repacked(data, lambda *_: None)]

    for bad in [*others, *(data[:end] for end in range(0, len(data), 97))]:
        with pytest.raises(rb.RulebridgeError, match=r"save it (again )?as \.xlsx"):
            rb.parse(bad, "xlsx")


def zipped(*names):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, b"\x83\x01")
    return out.getvalue()


COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (COMPOUND + "Workbook".encode("utf-16-le"), "an old .xls workbook"),
        (COMPOUND + "EncryptedPackage".encode("utf-16-le"), "protected by a password"),
        (zipped("mimetype", "content.xml"), "an .ods spreadsheet"),
        (zipped("[Content_Types].xml", "xl/workbook.bin"), "a binary .xlsb workbook"),
        *(("age;risk\r\n".encode(code), "a CSV file") for code in ("utf-8-sig", "utf-16")),
        (b"<html><table>", "a web page"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(data, said):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s){said}.*save it (again )?as \.xlsx"):
        rb.parse(data, "xlsx")


def test_random_typing_is_read_or_refused():
    rng, refused = random.Random(5), 0
    pieces = [*TRICKY, "not ", " to ", " or ", " and ", "<", ">=", ",", "(", ")", '"', "30", "fair"]
    pieces = [piece for piece in pieces if piece.isprintable()]
    for rules in [LOANS, VOTE, CLOSEST] * 25:
        book = opened(rules)
        sheet = rng.choice(book.worksheets[:3])
        cell = sheet.cell(rng.randint(1, sheet.max_row + 1), rng.randint(1, sheet.max_column))
        cell.value = "".join(rng.choices(pieces, k=rng.randint(0, 3)))
        try:
            assert len(back(book)) >= len(rules) - (cell.value in ("otherwise", "Else", "default"))
        except rb.RulebridgeError:
            refused += 1
    assert 20 < refused < 75


@pytest.mark.parametrize("part", ["sheet1.xml", "sheet2.xml", "sheet3.xml", "workbook.xml"])
@pytest.mark.parametrize("share", [None, 0, 0.5, 0.9])
def test_a_lost_or_cut_off_part_is_refused(part, share):
    def cut(name, content):
        if not name.endswith(part):
            return content
        return None if share is None else content[: int(len(content) * share)]

    with pytest.raises(rb.RulebridgeError, match="damaged"):
        rb.parse(repacked(LOANS.export("xlsx"), cut), "xlsx")


def test_random_damage_is_refused_or_harmless():
    data, rng, refused = LOANS.export("xlsx"), random.Random(5), 0
    for _ in range(150):
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        try:
            assert_intact(rb.parse(bytes(damaged), "xlsx"), LOANS)
        except rb.RulebridgeError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b"<sheetData>", MAX_UNPACKED // 4, "unpacks to more than the limit of 100 MB"),
        (
            b"</sheetData>",
            b'</sheetData><mergeCells><mergeCell ref="A9:XFD99999"/></mergeCells>',
            "merged",
        ),
        (b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet', "document type"),
    ],
    ids=["size", "merge", "entity"],
)
def test_what_would_blow_up_is_refused_quickly(old, new, said):
    new = b" " * new + old if isinstance(new, int) else new
    data = repacked(LOANS.export("xlsx"), lambda _, content: content.replace(old, new))
    start = time.process_time()

    with pytest.raises(rb.RulebridgeError, match=said):
        rb.parse(data, "xlsx")
    assert time.process_time() - start < 1


def test_a_style_in_the_far_corner_costs_nothing():
    book = opened(LOANS)
    book["Rules"]["XFD1048576"].font = Font(b=True)

    assert_came_back(back(book), LOANS)


# LibreOffice


@pytest.mark.slow
def test_it_reads_back_after_libreoffice_has_saved_it(tmp_path):
    engines.require(shutil.which("soffice"), "LibreOffice")
    originals = {"first": LOANS, "vote": VOTE, "closest": CLOSEST, "tricky": tricky_rules()}
    files = {name: rules.export("xlsx") for name, rules in originals.items()}
    typed = scratch(
        ["n", "day", "flag", "then c"], [0.1, date(2024, 1, 31), True, "a"], [2, None, None, "b"]
    )
    typed.active.merge_cells("C2:C3")
    struck = CellRichText("clerk, ", TextBlock(InlineFont(strike=True), "manager"))
    files |= {"typed": saved(typed), "struck": saved(edited(D3=struck))}
    for name, data in files.items():
        (tmp_path / f"{name}.xlsx").write_bytes(data)
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    command += ["--convert-to", "xlsx", "--outdir", "out", *(f"{name}.xlsx" for name in files)]

    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)

    for name, rules in originals.items():
        assert_intact(rb.load(tmp_path / "out" / f"{name}.xlsx"), rules)
    assert_intact(rb.load(tmp_path / "out" / "typed.xlsx"), back(typed))
    with pytest.raises(rb.RulebridgeError, match=r"cell D3: .* struck through"):
        rb.load(tmp_path / "out" / "struck.xlsx")
