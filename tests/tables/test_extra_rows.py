"""No row is lost. Rows that are surely no cases get no answer, and others can be skipped."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebridge as rb
from tests.tables.helpers import cli, parts_of, read, save, values, workbook

HEAD, ROWS = "job,age,pay\n", "".join(f"{'ab'[i % 2]},{20 + i},{i}.5\n" for i in range(6))
RULES = "if pay > 2 then high\notherwise low"


def sheet_of(text):
    def typed(cell):
        return float(cell) if re.fullmatch(r"-?[\d.]+", cell) else cell or None

    rows = [list(map(typed, row.split(","))) for row in text.splitlines()]
    return workbook("t.xlsx", s=rows)


def unanswered(path, **options):
    """The positions of the rows without an answer."""
    answers = rb.parse("otherwise a").predict(rb.open_table(path, **options))
    return answers.index[answers.isna()].tolist()


@pytest.mark.parametrize(
    "last",
    ["Total,135,18", "Grand total:,,18.00", ",135,18", "合計,135,", ",Summe,18", "job,age,pay"],
)
@pytest.mark.parametrize("as_file", [lambda text: save("t.csv", text), sheet_of])
def test_a_row_that_is_no_case_is_written_with_no_answer(last, as_file, caplog):
    path, rules = as_file(f"{HEAD}{ROWS}{last}\n"), rb.parse(RULES)
    answers = ["low", "low", "high", "high", "high", "high"]

    written = cli(f"predict {save('r.rules', RULES)} {path}").stdout.splitlines()

    assert [line.split(",")[3] for line in written[1:]] == [*answers, ""]
    assert written[-1].startswith(last.split(",")[0])
    assert rules.predict(path).tolist() == [*answers, None]
    assert rules.fired(path).tolist()[-2:] == ["r1", None]
    assert rules.predict_proba(path).isna().all(axis=1).tolist() == [False] * 6 + [True]
    assert values(rb.read_table(path)) == values(read("clean.csv", HEAD + ROWS))
    assert re.search("is no case.*(line|row) 8", caplog.text)


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ROWS + "Suma,,2400\n",
        HEAD + ROWS + "Total,30,18\n",
        HEAD + ROWS + "Di Wu,,\n",
        HEAD + ROWS + ",,\n" + ROWS,
        HEAD + ",,\n" + ROWS,
        HEAD + ",-,-\n" + ROWS,
        HEAD + ",,unknown\n" + ROWS,
        "x\n1\n2\n3\n",
        "x\n10\n20\n30\n60\n",
        "x\n999\n1001\n2000\n",
        "id,pay\n1,500\n2,1000\n3,1500\n",
        "name,children\nAnn,1\nBob,1\nCy,1\nDi,3\n",
        "name,amount\nbill,100.25\ntax,19.05\npaid,119.30\nbill,70\n",
        "a,b\nb,a\na,b\n",
    ],
)
def test_true_rows_are_answered(text):
    for path, spacers in ((save("t.csv", text), 0), (sheet_of(text), text.count("\n,,\n"))):
        assert len(rb.read_table(path)) == text.count("\n") - 1 - spacers
        assert unanswered(path) == []


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_row_of_empty_cells_is_a_row_and_a_blank_line_is_none(end, caplog):
    text = 'job,age,pay\n"a\nb",1,3\n\n,,\n  \nc,2,1\n,,\n\n'.replace("\n", end)

    assert rb.parse(RULES).predict(save("t.csv", text)).tolist() == ["high", "low", "low"]
    assert "all are missing: line 5 (`,,`)" in caplog.text
    assert "passed over what is empty, line 8" in caplog.text
    assert len(rb.read_table("t.csv", skip_rows=0)) == 4


def test_an_empty_row_of_a_sheet_is_a_blank_line():
    assert rb.parse(RULES).predict(sheet_of(HEAD + "a,1,3\n,,\nb,2,1")).tolist() == ["high", "low"]


def report(groups, per_region=None):
    """Lines with a subtotal after each group and a total at the end, and where those stand."""
    lines, totals, region = [], [], []

    def close(label, amounts):
        totals.append(len(lines))
        lines.append(f"{label},,{sum(amounts) / 100:.2f}")

    for number, amounts in enumerate(groups, 1):
        lines += [f"n{len(lines)},{30 + cents % 7},{cents / 100:.2f}" for cents in amounts]
        close("sub", amounts)
        region += amounts
        if per_region and number % per_region == 0:
            close("region", region)
            region = []
    close("all", [cents for amounts in groups for cents in amounts])
    return HEAD + "\n".join(lines) + "\n", totals


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from([None, 2]), st.sampled_from([300, 10**6]))
def test_subtotals_at_any_level_are_found_whole_or_in_parts(seed, per_region, size):
    chance = random.Random(seed)
    sizes = [5, *(chance.randint(1, 12) for _ in range(5))]
    groups = [[chance.randint(100, 99_999) for _ in range(rows)] for rows in sizes]
    text, totals = report(groups, per_region)

    with parts_of(size):
        assert unanswered(save("t.csv", text)) == totals


def test_small_round_subtotals_bear_each_other_out():
    text = "k,n\na,100\nb,200\nS,300\nc,150\nd,250\nS,400\nT,700\n"

    assert unanswered(save("t.csv", text)) == [2, 5, 6]


def test_a_chance_sum_does_not_hide_the_total():
    text = "k,n\na,1\nb,2\nc,3\n" + "d,17\ne,40\n" * 9 + "T,519\n"

    assert unanswered(save("t.csv", text)) == [21]


def test_totals_of_numbers_as_people_write_them():
    text = "k;alter;betrag\na;30;1.200,50 €\nb;41;900,25 €\nc;52;(100,00 €)\nS;;2.000,75 €\n"

    assert unanswered(save("t.csv", text)) == [3]


@pytest.mark.parametrize("choices", [[0, 1], [1, 2, 3], [-1, 0, 1], [-2, 1, 5], [500, 1000, 1500]])
def test_random_tables_have_no_totals(choices):
    chance = random.Random(0)
    for _ in range(15):
        text = "k,n\n" + "".join(f"k{i},{chance.choice(choices)}\n" for i in range(100))
        assert len(read("t.csv", text)) == 100


def test_a_total_of_many_parts_wherever_the_last_starts():
    for rows in range(2858, 2861):
        save("t.csv", HEAD + "a,30,2\n" * rows + f"Total,,{2 * rows}\n")
        with parts_of(5000):
            assert unanswered("t.csv") == [rows]


def test_a_frame_and_the_answers_for_its_path_share_their_index():
    save("t.csv", HEAD + ROWS + "Total,135,18\n" + "c,50,1\n")
    rules, table = rb.parse(RULES), rb.read_table("t.csv")

    assert table.index.tolist() == [0, 1, 2, 3, 4, 5, 7]
    assert rules.predict(table).to_dict() == rules.predict("t.csv").dropna().to_dict()
    save("r.rules", RULES)
    assert "low" in cli("explain r.rules --data t.csv --row 8").stdout
    assert "is a total" in cli("explain r.rules --data t.csv --row 7").stderr


@pytest.mark.parametrize("name", ["o.parquet", "o.jsonl", "o.xlsx"])
def test_every_format_is_written_with_the_total(name):
    save("t.csv", HEAD + ROWS + "Total,135,18\n")

    cli(f"predict {save('r.rules', RULES)} t.csv -o {name}")

    options = {"skip_rows": 0} if name == "o.xlsx" else {}
    assert values(rb.read_table(name, **options))["prediction"][-2:] == ["high", None]


def test_learn_and_evaluate_skip_totals_and_say_so():
    group = "".join(f"{'no' if i < 5 else 'yes'},{101 + 37 * i}\n" for i in range(10))
    save("t.csv", "y,pay\n" + (group + "Subtotal,2675\n") * 2 + "Total,5350\n")

    learned = cli("learn t.csv --target y --folds 0 -o r.rules")
    scored = cli("evaluate r.rules t.csv")

    assert rb.load("r.rules").classes == ("no", "yes")
    assert "20 of 20 rows" in scored.stdout
    assert all("line 12 (`Subtotal,2675`) and 2 more" in run.stderr for run in (learned, scored))
    assert unanswered("t.csv", skip_rows=0) == []


SURVEY = 'id,age,mark,y\nID,"How old\nare you?",Mark?,Renew?\n{id},{q1},{q2},{q3}\n'
ANSWERS = "".join(f"R{i}x,{20 + i},{i % 3},{'yes' if i > 9 else 'no'}\n" for i in range(30))


@pytest.mark.parametrize("top", [SURVEY, "id,age,mark,y\n,years,[1-5],\n"])
def test_rows_of_questions_or_units_get_a_hint_that_gives_the_clean_result(top):
    save("t.csv", top + ANSWERS)
    save("clean.csv", "id,age,mark,y\n" + ANSWERS)

    refused = cli("learn t.csv --target y --folds 0")
    hint, lines = re.search(r"`(--skip-rows (\S+))`", refused.stderr).groups()
    followed = cli(f"learn t.csv --target y --folds 0 {hint}")

    assert refused.exit_code == 2
    assert "--missing" not in refused.stderr
    assert followed.stdout == cli("learn clean.csv --target y --folds 0").stdout
    assert "skipped line 2" in followed.stderr
    assert rb.read_table("t.csv", skip_rows=lines).equals(rb.read_table("clean.csv"))
    assert len(rb.read_table("t.csv", skip_rows=0)) > 30


@pytest.mark.parametrize("skip_rows", [[1, 3, 10, 11], "1,3,10-", ["1", "3", "10-11"]])
def test_rows_are_skipped_by_their_numbers(skip_rows):
    text = "made,by,hand\n" + HEAD + ",years,EUR\n" + ROWS + 'Source: "the bank\nMay\n'
    clean = values(read("clean.csv", HEAD + ROWS))

    assert values(read("t.csv", text, skip_rows=skip_rows)) == clean
    assert values(rb.read_table(sheet_of(text), skip_rows=skip_rows)) == clean


def test_rows_are_skipped_in_any_part_and_in_a_single_column():
    with parts_of(100):
        table = read("t.csv", "n\n" + "7\n" * 200 + "x\n" + "8\n" * 200, skip_rows=202)

    assert table.n.tolist() == [7] * 200 + [8] * 200


@pytest.mark.parametrize(
    ("path", "lines", "says"),
    [
        ("d/a.csv", "two", "does not say which rows"),
        ("d/a.csv", "5-3", "does not say which rows"),
        ("t.jsonl", "2", "no text table or sheet"),
        ("d", "7-", "several files"),
    ],
)
def test_rows_that_cannot_be_skipped(path, lines, says):
    for name in ("d/a.csv", "d/b.csv", "t.jsonl"):
        save(name, HEAD + ROWS)

    with pytest.raises(rb.RulebridgeError, match=says):
        rb.read_table(path, skip_rows=lines)


@pytest.mark.parametrize("numbers", [range(20), [1, 2] * 10])
def test_a_word_in_a_row_with_no_label_does_not_make_categories_of_numbers(numbers):
    save("t.csv", "n,y\n" + "".join(f"{n},{'ab'[n > 1]}\n" for n in numbers) + "checked,\n")

    with pytest.raises(rb.RulebridgeError, match="holds numbers, but also `checked` in line 22"):
        rb.learn("t.csv", "y")


def test_a_note_does_not_become_a_class():
    save("t.csv", HEAD + ROWS + "Source: the bank,,\n")

    assert "`--skip-rows 8`" in cli("learn t.csv --target job").stderr
    assert "job: {a, b}" in cli("learn t.csv --target job --folds 0 --skip-rows 8").stdout


def test_files_of_a_folder_that_are_passed_over_are_named(caplog):
    for name in ("a.csv", "_late.csv", "late.txt", "_old/b.csv", "_SUCCESS", ".a.csv.crc"):
        save(f"d/{name}", HEAD + ROWS)

    assert len(rb.read_table("d")) == 6
    assert "passed over `_late.csv`, `_old/b.csv`, `late.txt`;" in caplog.text
