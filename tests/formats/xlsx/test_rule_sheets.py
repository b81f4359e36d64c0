"""Decision tables as other people lay them out. Each is read as it is meant, or refused."""

from datetime import datetime
from itertools import product

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import Border, Side
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import rulebridge as rb
from rulebridge.cli import main
from tests.formats.dmn.test_reader import document, row
from tests.formats.xlsx.test_workbook import LOANS, back, edited, opened, refusal, scratch
from tests.helpers.imports import assert_came_back, assert_same_answers
from tests.helpers.xml_checks import assert_answers_as, lines

BANDS = [[1, "< 60", "low"], [2, ">= 60", "high"]]
BAND_RULES = ["if age < 60 then low", "if age >= 60 then high"]
OVERLAPPING = [[1, "> 0", 10], [2, "> 5", 30], [3, "> 9", 20]]


def read(*rows, **options):
    return lines(back(scratch(*rows), **options))


def answers(book, **columns):
    return back(book).predict(columns).tolist()


# The hit policy


@pytest.mark.parametrize("corner", ["U", "F", "A", "u", "UNIQUE", "First", "Hit policy: U"])
def test_the_corner_holds_the_hit_policy_and_its_column_numbers_the_rules(corner):
    assert read([corner, "age", "risk"], *BANDS) == BAND_RULES
    assert read([corner, "Input", "Output"], [None, "age", "risk"], *BANDS) == BAND_RULES


@pytest.mark.parametrize(
    ("corner", "expected"), [("F", [10, 10, 10]), ("C<", [10, 10, 10]), ("C>", [10, 30, 30])]
)
def test_hit_policies_that_pick_one_row(corner, expected):
    assert answers(scratch([corner, "x", "fee"], *OVERLAPPING), x=[1, 6, 10]) == expected


def test_priority_follows_the_list_of_outputs():
    book = scratch(["P", "x", "fee"], [None, None, "20, 30, 10, 0"], [1, "-", 0])
    for number, *cells in OVERLAPPING:
        book.active.append([number + 1, *cells])
    book.active.merge_cells("A1:A2")

    assert answers(book, x=[0, 1, 6, 10]) == [0, 10, 30, 20]
    assert back(book).caveats == ()
    assert "has no priority" in refusal(scratch(["P", "x", "fee"], *OVERLAPPING))


@pytest.mark.parametrize(
    ("corner", "expected"),
    [
        *((c, [[], [10], [10, 30], [10, 30, 20]]) for c in ["C", "R", "RULE ORDER"]),
        *((c, [None, 10, 40, 60]) for c in ["C+", "Collect (Sum)"]),
        ("C#", [0, 1, 2, 3]),
    ],
)
def test_hit_policies_that_collect(corner, expected):
    unnumbered = [cells[1:] for cells in OVERLAPPING]
    for book in (
        scratch([corner, "x", "fee"], *OVERLAPPING),
        scratch([corner], ["x", "fee"], *unnumbered),
        scratch(["Hit policy", corner], ["x", "fee"], *unnumbered),
    ):
        assert [None if a != a else a for a in answers(book, x=[0, 1, 6, 10])] == expected


def test_a_count_takes_any_output_and_a_sum_only_numbers():
    rows = [[1, "> 0", "some"], [2, "> 5", "many"]]

    assert answers(scratch(["C#", "x", "n"], *rows), x=[0, 1, 6]) == [0, 1, 2]
    assert "C2: `some` is no number" in refusal(scratch(["C+", "x", "n"], *rows))


SEVERAL = [[1, "> 0", '"refer"', '"clerk"', 5], [2, "> 5", '"decline"', "-", "x * 2"]]
SEVERAL += [[3, "> 9", '"refer"', '"board"', "null"]]


@pytest.mark.parametrize(
    ("corner", "ranks", "expected"),
    [
        ("F", None, ["refer", "clerk", 5]),
        ("P", [None, '"board", "clerk"'], ["refer", "board", None]),
        ("P", ['"decline", "refer"', '"board", "clerk"'], ["decline", None, 20]),
        ("R", None, [["refer", "decline", "refer"], ["clerk", None, "board"], [5, 20, None]]),
        (
            "O",
            ['"decline", "refer"', '"board", "clerk"'],
            [["decline", "refer", "refer"], [None, "board", "clerk"], [20, None, 5]],
        ),
    ],
)
def test_several_outputs_under_a_hit_policy(corner, ranks, expected):
    listed = [[None, None, *ranks]] if ranks else []
    book = scratch([corner, "x", "Routing"], [None, None, "route", "by", "fee"], *listed, *SEVERAL)
    for merged in ("A1:A2", "B1:B2", "C1:E1"):
        book.active.merge_cells(merged)

    found = back(book).decide({"x": [10]})

    assert list(found) == ["route", "by", "fee"]
    assert found.astype(object).where(found.notna(), None).iloc[0].tolist() == expected


def test_rows_that_overlap_against_the_hit_policy():
    agreeing = [[1, "> 0", "a"], [2, "> 5", "a"]]

    for corner in "UA":
        message = refusal(scratch([corner, "x", "fee"], *OVERLAPPING))
        assert "give different answers" in message
    assert back(scratch(["A", "x", "fee"], *agreeing)).caveats == ()
    assert "both fit" in back(scratch(["U", "x", "fee"], *agreeing)).caveats[0]
    assert read(["U", "age", "risk"], *BANDS, ["else", None, "ask"])[-1] == "otherwise ask"


def test_the_layout_with_a_name_groups_allowed_values_and_annotations():
    book = scratch(
        ["Applicant risk"],
        ["U", "Inputs", None, "Output", "Annotations"],
        [None, "age", "history", "risk", "note"],
        [None, "[0..120]", '"good", "bad"', '"low", "high"'],
        [1, "< 60", '"good"', '"low"', "most cases"],
        [2, ">= 60", '"good"', '"high"'],
        [4, "-", '"bad"', '"high"'],
    )
    book.active.merge_cells("B2:C2")
    corner_merged = scratch(*book.active.values)
    corner_merged.active.merge_cells("A2:A4")

    for found in back(book), back(corner_merged):
        assert lines(found) == [
            "# most cases",
            "if age < 60 and history = good then low",
            "if age >= 60 and history = good then high",
            "if history = bad then high",
        ]
        assert "allows for the inputs" in found.caveats[0]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([["F", "age", "risk"], *BANDS[::-1]], "A1: `F` could be the hit policy"),
        ([["A", "B", "risk"], *BANDS], "A1: `A` could be the hit policy"),
        ([["hit policy F", "age", "risk"], *BANDS[::-1]], "does not number the rules"),
        ([["hit policy X", "age", "risk"], *BANDS], "cannot read this hit policy"),
        ([["Row", "age", "risk"], *BANDS], "A1: `Row` could name the rules"),
        ([["Priority", "age", "risk"], *BANDS], "or the order of the rules"),
        ([["U", "age", "risk"], [None, "< 1", "text"], *BANDS], "C2: this row has no number"),
        ([["age", "risk"], ["[0..9]", "a, b"], ["< 5", "a"]], "or list allowed values"),
        ([["min age", "max age", "c"], [30, 40, "a"], [18, "-", "b"]], "one end of a range"),
        ([["age", "risk", "U"], ["< 60", "low", 1], [">= 60", "high", 2]], "C1: `U` could be"),
        ([["Author", "Ann"], [], ["job", "pay"], ["chef", "low"]], "or a title above the header"),
        ([["U", "x", "then c", "vote weight"], [1, "> 1", "a", 2]], "does not go with"),
    ],
)
def test_a_doubtful_layout_is_a_question(rows, said):
    assert said in refusal(scratch(*rows))


def test_an_attribute_may_be_called_like_a_hit_policy():
    assert read(['"U"', "age", "risk"], *BANDS)[0] == "if U = 1 and age < 60 then low"
    assert read(["A", "age", "risk"], ["> 1", "< 60", "low"]) == ["if A > 1 and age < 60 then low"]
    assert read(["A", "B", "c"], [1, 0, "p"], [1, 1, "q"])[0] == "if A = 1 and B = 0 then p"


# FEEL


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((t, "18 <= x <= 60") for t in ["in [18..60]", "[18..60]", "[ 18 .. 60 ]", "IN[18..60]"]),
        *((t, "18 < x < 60") for t in ["(18..60)", "]18..60[", "in (18..60)", "? in (18..60)"]),
        ("[-1.5..2.5)", "-1.5 <= x < 2.5"),
        ("[1..2], (5..6], 9", "1 <= x <= 2 or 5 < x <= 6 or x = 9"),
        ("in ([1..2], [5..6))", "1 <= x <= 2 or 5 <= x < 6"),
        *((t, "x < 18 or x > 60") for t in ["not([18..60])", "not in [18..60]"]),
        ("not(< 5, 7)", "x >= 5 and x != 7"),
        ("? >= 1 and ? < 5", "1 <= x < 5"),
        ("60 or less", "x <= 60"),
        ('[date("2024-01-01")..@"2024-02-01")', "2024-01-01 <= x < 2024-02-01"),
        *((t, "x in {a, b}") for t in ['["a", "b"]', 'in ["a","b"]', 'in ("a", "b")']),
        ("in progress", 'x = "in progress"'),
        ("4x4", 'x = "4x4"'),
        ('"in [18..60]"', 'x = "in [18..60]"'),
    ],
)
def test_a_test_in_feel(typed, meant):
    assert_same_answers(back(scratch(["x", "c"], [typed, "p"])), rb.parse(f"if {meant} then p"))


@pytest.mark.parametrize(
    "typed",
    [
        *["in [18, 60]", "[18-60]", "[18..]", "18..", "..60", "[0...5]", "in [18..60", "[60..18]"],
        *["not(18..60)", "x in [1..2]", "? + 1", "?", "even(?)", 'contains(?, "a")', "today()"],
        *["starts with A", "contains fee", "A*", "%fee%", "a|b", "~5", "other than clerk"],
        *["18-30 years", "60+ years", "over $500", "older than 60", "max 5", "from 18", "up to 5k"],
        *["ditto", "same as above", "don't care", "null", 'duration("P1D")', "60 and over"],
        *["4 March 2024", "25-Nov-23", "before 4 Mar 2024", "limit * 2", "one of a, b", "gt 5"],
    ],
)
def test_a_cell_that_looks_like_a_test_is_never_taken_for_text(typed):
    assert "cell A2: " in refusal(scratch(["x", "c"], [typed, "p"]))


@pytest.mark.parametrize("typed", ["in [1..5", "starts with B", "Bath*", "upper(Bath)"])
def test_nor_in_a_column_of_text(typed):
    assert "cell E2: " in refusal(edited(E2=typed))


NUMBER_CELLS = ["-", "2", "1, 3", "< 2", "[1..3)", "]1..3]", "not(2)", "null", "not(1, null)"]
INPUTS = {"x": "number", "t": "string"}
TEXT_CELLS = ["-", '"a"', '"a", "b"', 'not("a")', '!= "b"', "not(null)", '"b", null']


@given(
    st.sampled_from([("F", "FIRST"), ("C<", "COLLECT MIN"), ("C>", "COLLECT MAX")]),
    st.lists(st.tuples(st.sampled_from(NUMBER_CELLS[1:]), st.sampled_from(TEXT_CELLS)), min_size=1),
)
def test_a_sheet_in_dmns_layout_answers_as_a_dmn_engine_does(policy, cells):
    table = [[x, t, str(number * 7 % 5)] for number, (x, t) in enumerate(cells)]
    book = scratch([policy[0], "x", "t", "then y"], *([n, *own] for n, own in enumerate(table, 1)))
    name, _, aggregation = policy[1].partition(" ")
    name += f'" aggregation="{aggregation}' if aggregation else ""
    code = document(["x", "t"], *(row(*own) for own in table), policy=name, inputs=INPUTS)
    rows = [{"x": x, "t": t} for x, t in product([None, 1, 2, 3], [None, "a", "b"])]
    from_dmn = rb.parse(code, "dmn")

    assert_answers_as("feelin", code, from_dmn, rows)
    assert back(book).predict(rows).tolist() == from_dmn.predict(rows).tolist()


# Outputs

TWO_OUTPUTS = [["> 6", "bearing wear", "stop"], ["<= 6", "healthy", "monitor"]]


@pytest.mark.parametrize(
    "rows",
    [
        TWO_OUTPUTS,
        [["> 6", "wear, or dirt", "stop"], ["<= 6", "not worn", "monitor"]],
        [["> 6", 3, "stop"], ["<= 6", None, "monitor"]],
        [["> 6", "wear", "stop"], [None, "healthy", "monitor"]],
    ],
)
def test_a_column_that_could_be_an_output_is_a_question(rows):
    message = refusal(scratch(["vibration", "diagnosis", "action"], *rows))

    assert "cell B1: `diagnosis` could hold conditions, or be an output" in message


def test_each_way_on_settles_it():
    as_input = 'if vibration > 6 and diagnosis = "bearing wear" then stop'

    assert read(["vibration", "diagnosis", "action"], *TWO_OUTPUTS, target="action")[0] == as_input
    assert read(["vibration", "diagnosis", "then action"], *TWO_OUTPUTS)[0] == as_input
    assert read(["vibration", "comment", "action"], *TWO_OUTPUTS)[1] == "if vibration > 6 then stop"
    book = scratch(["vibration", "diagnosis", "action"], *TWO_OUTPUTS)
    assert "C1: `action` could hold conditions, or" in refusal(book, target="diagnosis")


@pytest.mark.parametrize(
    "rows",
    [
        [["clerk", "north", "a"], ["clerk", "south", "b"]],
        [["clerk", "north", "a"], ["chef", "-", "b"]],
        [["clerk", "north", "a"], [None, None, "b"]],
        [[None, "north", "a"], ["chef", "south", "b"]],
    ],
)
def test_cells_can_show_that_a_column_is_an_input(rows):
    assert "zone = north then a" in read(["job", "zone", "pay"], *rows)[0]


@pytest.mark.parametrize("mark", ["words", "line"])
def test_outputs_that_the_sheet_marks_never_become_conditions(mark):
    groups = [["If", "Then"]] if mark == "words" else []
    book = scratch(*groups, ["vibration", "diagnosis", "action"], *TWO_OUTPUTS)
    if mark == "line":
        book.active["A1"].border = Border(right=Side("double"))

    assert lines(back(book))[1] == 'if vibration > 6 then "bearing wear" with action = stop'
    assert lines(back(book, target="action"))[1] == (
        'if vibration > 6 then stop with diagnosis = "bearing wear"'
    )
    assert back(book).caveats == ()


def test_with_marks_an_output_only_right_of_the_answer():
    found = read(["with children", "then plan", "with fee"], [True, "family", 9.5])

    assert found[1] == 'if "with children" = true then family with fee = 9.5'


def test_a_last_column_that_holds_no_classes():
    assert "classes, or conditions" in refusal(scratch(["risk", "age"], ["low", "< 60"]))
    assert "B2: `-` could be a class" in refusal(scratch(["age", "risk"], ["< 60", "-"]))
    assert read(["age", "pay"], [1, "<=50K"], target="pay") == ['if age = 1 then "<=50K"']


# Sheets


@pytest.fixture
def books(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules = scratch(["term", "meaning"], ["LTV", "loan to value"])
    data = scratch(["age", "risk"], [1, "low"])
    for cells in (["age", "risk"], *(own[1:] for own in BANDS)):
        (rules["Risk"] if "Risk" in rules else rules.create_sheet("Risk")).append(cells)
    rules.save("book.xlsx")
    data.save("one.xlsx")
    data.copy_worksheet(data.active).title = "Cases"
    data["Cases"].append([2, "low"])
    data.save("two.xlsx")

    return lambda *arguments: CliRunner().invoke(main, ["import", *arguments])


def test_the_sheet_is_named_or_asked_for(books):
    for sheet in ("Risk", "risk", 2):
        found = rb.load("book.xlsx", sheet=sheet)
        assert (lines(found), found.caveats) == (BAND_RULES, ())
    assert BAND_RULES[0] in books("book.xlsx", "--sheet", "Risk").stdout
    with pytest.raises(rb.RulebridgeError, match=r"(?s)any of the sheets `Sheet`, `Risk`.*--sheet"):
        rb.load("book.xlsx")
    with pytest.raises(rb.RulebridgeError, match="did you mean `Risk`"):
        rb.load("book.xlsx", sheet="Risks")
    with pytest.raises(rb.RulebridgeError, match="has no sheets"):
        rb.parse("CASE WHEN x > 1 THEN 1 END", "sql", sheet="Risk")


def test_the_rules_and_the_data_may_both_have_sheets(books):
    rb.load("book.xlsx", sheet="Risk").export(output="own.xlsx")
    rb.load("own.xlsx").export(output="own.sql")
    risk = ["book.xlsx", "--sheet", "Risk"]

    assert "[low 1]" in books(*risk, "--data", "one.xlsx").stdout
    assert "[low 2]" in books(*risk, "--data", "two.xlsx", "--data-sheet", "Cases").stdout
    assert "--data-sheet" in books(*risk, "--data", "two.xlsx").stderr
    for file in ("own.xlsx", "own.sql"):
        assert "[low 2]" in books(file, "--data", "two.xlsx", "--sheet", "Cases").stdout


def test_a_page_of_notes_is_passed_over_but_a_table_stands_in_the_way_of_a_proof():
    book = opened(LOANS)
    book.create_sheet("Cover", 0).append(["Agreed in March"])
    assert rb.diff(LOANS, back(book)).equivalent is True

    book.copy_worksheet(book["Rules"])
    assert "`Rules Copy` is not read" in rb.diff(LOANS, back(book)).undecided


# Formulas

COMPARING = ["debt", "income", "billing", "shipping", "and also", "then class"]


@pytest.mark.parametrize(
    ("column", "typed", "meant"),
    [
        (0, "> income", "debt > income"),
        (0, ">= Income", "debt >= income"),
        (0, "> 3 * income", "debt > 3 * income"),
        (0, "> 0.5 * savings", "debt > 0.5 * savings"),
        (0, "[income..2 * income)", "debt >= income and debt < 2 * income"),
        (2, "`shipping`", "billing = `shipping`"),
        (2, 'ends with "x"', 'billing ends with "x"'),
        (4, "debt / income > 0.4", "debt / income > 0.4"),
    ],
)
def test_a_cell_may_hold_a_formula(column, typed, meant):
    cells = [typed if position == column else None for position in range(5)]

    assert read(COMPARING, [*cells, "a"]) == [f"if {meant} then a"]


@pytest.mark.parametrize(
    ("column", "typed"),
    [
        *((0, typed) for typed in ("income - 1", "income", "> high")),
        *((2, typed) for typed in ("shipping", "= shipping", "not shipping", "ends with x")),
        (4, "debt > 1 then a with why = b #"),
        *((5, typed) for typed in ("income", "0.1 * price", "price / 12", "income - tax")),
    ],
)
def test_where_nothing_is_declared_a_word_may_be_a_name_or_a_value(column, typed):
    cells = [typed if position == column else None for position in range(5)]
    book = scratch(COMPARING, ["> 1", "> 2", "uk", "fr", None, "a"], [*cells, "b"])
    book.active.cell(3, column + 1, typed)
    book.active["B3"] = "> 3"

    assert f"cell {'ABCDEF'[column]}3: " in refusal(book)


@pytest.mark.parametrize(
    ("heading", "meant"),
    [
        ("(debt / income)", "debt / income"),
        ("years(born, applied)", "years(born, applied)"),
        ("2 * age", "2 * age"),
        ("price / kg", '"price / kg"'),
        ("Age (years)", '"Age (years)"'),
        ("max(load)", '"max(load)"'),
    ],
)
def test_a_heading_is_a_formula_only_where_that_is_plain(heading, meant):
    assert read([heading, "age", "then c"], ["> 1", None, "a"]) == [f"if {meant} > 1 then a"]


def test_answers_that_are_formulas_make_the_target_a_number():
    book = scratch(["weight", "price"], ["< 2", 5], ["-", "2.5 * weight"])

    assert answers(book, weight=[1, 4]) == [5, 10]


# Values


@pytest.mark.parametrize("typed", ["billing", "Billing", "not billing", "DE, billing"])
def test_a_bare_value_that_is_also_a_column_is_a_question(typed):
    own = scratch(["shipping", "billing", "then fee"], [typed, None, 1])
    alone = scratch(["shipping", "then fee"], [typed, 1])
    data = {"shipping": ["DE"], "billing": ["DE"]}

    assert "could be text, or the column" in refusal(own)
    assert "could be text, or the column" in refusal(alone, data=data)


def test_so_is_a_class_and_a_value_in_rule_text():
    assert "C2: `age` could be" in refusal(scratch(["age", "x", "then c"], [1, 1, "age"]))
    assert "B2: " in refusal(scratch(["billing", "and also", "then c"], ["DE", "to = billing", 1]))
    assert "C2: `age*2` could be" in refusal(scratch(["age", "x", "then c"], [1, 1, "age*2"]))
    assert "E2: `job` could be" in refusal(edited(E2="job"))


def test_quotes_a_declaration_or_the_data_settle_it():
    rules = rb.parse('attribute a: text\nattribute b: {a, c}\nif a = "b" and b = "a" then yes')
    book = scratch(["to", "then fee"], ["home", 1])

    assert_came_back(back(opened(rules)), rules)
    assert [cell.value for cell in opened(rules)["Rules"][2][2:4]] == ['"b"', "a"]
    assert len(back(book, data={"to": ["home"], "home": ["own"]})) == 1


@pytest.mark.parametrize("alike", ["cafe\u0301", "caf\u00e9.", "\uff43af\u00e9"])
def test_values_that_only_look_alike_are_a_question(alike):
    assert "may or may not be" in refusal(scratch(["x", "c"], ["caf\u00e9", 1], [alike, 2]))


def formatted(book, place, value, number_format, sheet=0):
    cell = book.worksheets[sheet][place]
    cell.value, cell.number_format = value, number_format
    return book


@pytest.mark.parametrize(("type", "meant"), [("percent", 7), ("fraction", 0.07)])
def test_a_percent_cell_counts_as_its_attribute_says(type, meant):
    rules = rb.parse(
        f"attribute rate: {type}\nif rate = {meant} then a\nexpect a when rate = {meant}"
    )
    real = formatted(formatted(opened(rules), "C2", 0.07, "0.0%"), "A2", 0.07, "0%", sheet=2)

    assert back(real) == back(edited(rules, C2="7 %")) == rules


def test_a_percent_cell_where_nothing_says():
    book = formatted(scratch(["rate", "cut"], [None, "5%"], ["> 20%", 0]), "A2", 0.15, "0%")
    mixed = scratch(["rate", "c"], ["< 15%", "a"], ["> 20", "b"])

    assert "attribute rate: fraction" in str(back(book))
    assert lines(back(book)) == ["if rate = 0.15 then 0.05", "if rate > 0.2 then 0"]
    assert "A3: `rate` has both" in refusal(mixed)
    assert "C2: 15% could be 15 or 0.15" in refusal(formatted(opened(LOANS), "C2", 0.15, "0%"))
    assert "could be 15 or 0.15" in refusal(book, data={"rate": [15]})
    assert "rate = 15 " in str(back(formatted(scratch(["rate", "c"], [0, "a"]), "A2", 15, '0"%"')))


@pytest.mark.parametrize(
    ("value", "number_format", "said"),
    [
        (18, '">"0', "shows a sign"),
        (60, '0"+"', "shows a sign"),
        (1234567890123456, "0", "only 15 digits"),
        ('="< "&Z1', "General", "a formula"),
    ],
)
def test_a_cell_that_does_not_hold_what_it_shows(value, number_format, said):
    assert said in refusal(formatted(scratch(["x", "c"], [0, "a"]), "A2", value, number_format))


def test_the_1904_epoch():
    book = scratch(["day", "c"], [datetime(2024, 1, 31), "a"])
    book.epoch = CALENDAR_MAC_1904

    assert lines(back(book)) == ["if day = 2024-01-31 then a"]


def test_a_row_that_only_merged_cells_reach_is_no_rule():
    book = scratch(["x", "then c", "vote weight"], ["> 1", "a", 2], [], ["> 2", "b", 3])
    for column in "ABC":
        book.active.merge_cells(f"{column}2:{column}3")

    assert lines(back(book)) == ["if x > 1 then a weight 2", "if x > 2 then b weight 3"]
