"""What the pages say. `test_report_in_browser.py` has what they do."""

import re
import shutil
from pathlib import Path

import lxml.html
import pandas as pd
import pytest

import rulebridge as rb
from rulebridge._support import wording
from tests.cli.test_commands import cli, snapshot

RULES = rb.parse("""
# Agreed with risk.
target y: {a, b}
attribute x: number  # in metres
attribute c: {p, q}
locked big: if x > 5 then a [a 6, b 2]  # by law
if x > 9 then b
if c = p then b [b 1.5]
otherwise a [a 0.5]
expect a when x = 6
expect b when c = q  # fails
""")
TABLE = pd.DataFrame(
    [(6, "p", "a"), (7, "q", "b"), (8, "q", "b"), (9, "p", "a"), (1, "p", "b"), (2, "q", "z")],
    columns=["x", "c", "y"],
)


def texts(page, path):
    return [
        " ".join(" ".join(e.itertext()).split()) for e in lxml.html.fromstring(page).xpath(path)
    ]


def of_class(page, name):
    return texts(page, f"//*[contains(concat(' ', @class, ' '), ' {name} ')]")


def grid(page):
    return texts(page, "//*[@id='confusion']//tbody/tr")


def test_rules_have_their_names_locks_comments_and_findings():
    page = rb.report(RULES)

    assert of_class(page, "text") == [
        "big locked by law if x > 5 then a",
        "r2 shadowed if x > 9 then b",
        "r3 if c = p then b",
        "otherwise fails a test then a",
    ]
    assert of_class(page, "comment") == ["Agreed with risk.", "by law", "fails", "in metres"]
    assert texts(page, "//*[@id='findings']//li//p[1]") == [
        "r2 never decides: all its rows go to big first.",
        "Expected b, but otherwise answers a.",
    ]
    assert texts(page, "//*[@id='tests']//tbody/tr") == [
        "passes x 6 Try a a big",
        "fails fails c q Try b a otherwise",
    ]


def test_the_figures_of_a_table():
    page = rb.report(RULES, TABLE)

    assert of_class(page, "coverage") == [
        "Coverage 66.7% 4 rows 2 go on",
        "Coverage 0% 0 rows 2 go on",
        "Coverage 16.7% 1 row 1 goes on",
        "Coverage 16.7% 1 row",
    ]
    assert of_class(page, "precision") == [
        "Precision 50.0% 2 wrong, should be b",
        "Precision \u2013",
        "Precision 100% none wrong",
        "Precision 0% 1 wrong, should be other",
    ]
    assert lxml.html.fromstring(page).xpath("//*[@class='stream']/@style")[::2] == [
        "--left:33.33%;--size:66.67%",
        "--left:16.67%;--size:16.67%",
    ]
    assert grid(page) == ["a 2 0 100%", "b 2 1 33.3%", "other 1 0"]
    assert "Accuracy 50.0% 3 of 6 rows" in of_class(page, "figures")[0]


def test_without_a_table_the_figures_are_the_stored_counts():
    page = rb.report(RULES)

    assert of_class(page, "coverage")[:3] == [
        "Coverage 80.0% 8 rows 2 go on",
        "no counts",
        "Coverage 15.0% 1.5 rows 0.5 go on",
    ]
    assert re.search("counts stored in the rules.*leave out 1 rule", of_class(page, "source")[0])
    assert "Accuracy" not in page
    assert "Confusion" not in page
    assert grid(rb.report(RULES.remove("r2"))) == ["a 6.5 0 100%", "b 2 1.5 42.9%"]


def test_counts_from_another_table_are_no_flaw():
    rules = rb.parse("if x > 5 then a [a 60]\notherwise b [b 40]")
    page = rb.report(rules, TABLE[:5], target="y")
    named = rb.report(rules, TABLE[:5].rename(columns={"y": "class"}))

    assert texts(named, "//*[@id='findings']") == texts(page, "//*[@id='findings']")
    assert "Findings 0" in of_class(named, "figures")[0]
    assert "Accuracy 80.0%" in of_class(rb.report(RULES.remove("r2")), "figures")[0]


def test_learned_counts_give_the_figures_of_the_training_table(loans):
    rules = rb.learn(loans, "decision")
    stored, measured = rb.report(rules), rb.report(rules, loans)

    assert of_class(stored, "rules") == of_class(measured, "rules")
    counts = [list(map(int, line.split()[1:-1])) for line in grid(stored)]
    assert counts == rules.evaluate(loans).confusion.to_numpy().tolist()


def test_a_table_without_classes_gives_coverage_alone():
    page = rb.report(RULES, TABLE[["x", "c"]])

    assert of_class(page, "coverage")[0] == "Coverage 66.7% 4 rows 2 go on"
    assert (of_class(page, "precision"), grid(page)) == ([], [])
    assert of_class(rb.report(RULES, TABLE[["x", "c"]][:0]), "coverage") == []


def test_votes_and_rows_with_no_answer_or_no_label():
    rules = rb.parse("target y\npolicy vote\nif x > 6 then b weight 2\nif x > 1.5 then a")
    page = rb.report(rules, TABLE.replace({"z": None}), samples=1)

    assert of_class(page, "coverage") == [
        "Coverage 60.0% 3 rows fires on 3",
        "Coverage 20.0% 1 row fires on 4",
        "Coverage 20.0% 1 row",
    ]
    assert grid(page) == ["b 2 0 1 66.7%", "a 1 1 0 50.0%"]
    assert texts(page, "//details//tbody/tr") == ["row 3 a 9 Try", "row 4 b 1 Try"]
    assert "6 rows, less 1 with no class" in of_class(page, "source")[0]


def test_many_classes_are_listed_with_their_mistakes():
    rules = rb.parse("".join(f"if x = {n} then {n}\n" for n in range(40)))
    page = rb.report(rules, {"x": [0, 1, 1, 50, 50], "class": [0, 0, 0, 0, 99]})

    assert grid(page)[0] == "0 4 25.0% 100% 1 2, no answer 1"
    assert grid(page)[-1] == "other 1 no answer 1"


def test_samples_are_the_first_rows_that_each_rule_gets_wrong():
    rows = "//*[@id='rule-{}']//tbody/tr"
    page = rb.report(RULES, TABLE.assign(secret="hidden-cell"), samples=1)

    assert texts(page, "//summary") == ["1 of 2 wrong rows", "1 of 1 wrong row"]
    assert texts(page, rows.format(0)) == ["row 1 b 7 q Try"]
    assert texts(page, rows.format(3)) == ["row 5 z 2 q Try"]
    assert "hidden-cell" not in page


#: A value, a number, a day, a label, an index and a column that only the table has.
SECRETS = ["s3cret-value", "73519", "1987-06-05", "s3cret-label", "s3cret-index", "s3cret-column"]
PRIVATE = pd.DataFrame(
    {"c": SECRETS[0], "x": 73519.25, "d": SECRETS[2], "y": SECRETS[3], SECRETS[5]: SECRETS[5]},
    index=[SECRETS[4]],
)
DECLARED = "target y: {a, b}\nattribute c: {p, q}\nattribute x: number 0..9\nattribute d: date\n"


@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
def test_no_cell_leaks_unless_samples_are_asked_for(policy, tmp_path, monkeypatch):
    rule = "if c != p and x > 1 and d < 2000-01-01 then"
    old, new = (rb.parse(f"{DECLARED}policy {policy}\n{rule} {c}\n") for c in "ab")
    monkeypatch.chdir(tmp_path)
    PRIVATE.to_csv("s3cret-file.csv")
    old.save("s3cret-old.rules"), new.save("s3cret-new.rules")
    pages = [
        rb.report(old, PRIVATE),
        rb.diff_report(old, new, PRIVATE),
        cli("report s3cret-old.rules --data s3cret-file.csv").stdout,
        cli("diff s3cret-old.rules s3cret-new.rules --data s3cret-file.csv --html").stdout,
    ]

    for page in pages:
        assert [secret for secret in [*SECRETS, "s3cret"] if secret in page] == []
        assert "has undeclared values in the data (not shown here)" in page
    assert texts(pages[1], "//*[@id='answers']//*[@class='case']")
    for page in rb.report(old, PRIVATE, samples=1), rb.diff_report(old, new, PRIVATE, samples=1):
        assert [secret for secret in SECRETS if secret in page] == SECRETS[:5]


def test_the_values_of_a_column_that_no_rule_tests_stay_out():
    rules = rb.parse("attribute x: number\nattribute name: {Abelard, Heloise}\nif x > 1 then a")

    assert "Abelard" not in rb.report(rules)


def test_a_typed_exemplar_is_shown():
    page = rb.report(rb.parse(f"{DECLARED}policy closest\nexemplar (x = 6) then a"), TABLE)

    assert of_class(page, "source")[0].endswith(
        "6 rows. Each exemplar is a row that was kept as a rule."
    )


def test_learned_exemplars_stay_out_unless_they_are_asked_for(tmp_path, monkeypatch, notes):
    table = pd.DataFrame({"x": [0, 31337, 47474, 99999], "y": list("abab")})
    lines = (f"exemplar (x = {x}) then {y} [{y} 1]\n" for x, y in table.to_numpy())
    rules = rb.parse(f"attribute x: number 0..99999\npolicy closest\n{''.join(lines)}")
    fewer = rules.remove(1)
    monkeypatch.chdir(tmp_path)
    rules.save("a.rules"), fewer.save("b.rules")

    hidden = [
        rb.report(rules, table),
        rb.diff_report(rules, fewer, table),
        cli("diff b.rules a.rules --html").stdout,
    ]
    shown = [cli("report a.rules --exemplars"), cli("diff a.rules a.rules --exemplars --html")]

    for page in hidden:
        assert not re.search("31337|47474|<form", page)
        assert "an exemplar, which is not shown" in page
    assert "`--exemplars` puts them in" in notes.text
    for done in shown:
        assert "31337" in done.stdout
        assert "<form" in done.stdout


def test_a_class_that_javascript_cannot_hold_costs_only_the_form(notes):
    page = rb.report(rb.parse("if x > 1 then 9007199254740993"))

    assert "would round the number" in texts(page, "//aside")[0]
    assert of_class(page, "text")[0] == "r1 if x > 1 then 9007199254740993"
    assert "no form" in notes.text


def test_the_page_of_a_change():
    new = RULES.replace("big", "if x > 7 then a").remove("r2")
    page = rb.diff_report(RULES, new, TABLE, samples=2)

    assert texts(page, "//*[@id='edits']//li/span") == ["changed", "removed"]
    assert (texts(page, "//del"), texts(page, "//ins")) == (["5"], ["7"])
    assert texts(page, "//*[@id='answers']//li") == [
        "a becomes b for 5 < x <= 7 and c = p example x 6 c p Try"
    ]
    assert texts(page, "//*[@id='effect']//tbody/tr")[::2] == [
        "a b 1 16.7% 100% 1 of 1",
        "row 0 a 6 p Try",
    ]
    assert "33.3% was 50.0% (-16.7)" in of_class(page, "figures")[0]
    assert of_class(page, "text")[0].startswith("big locked changed")


def test_a_change_is_called_the_same_only_with_a_proof():
    graded = [rb.parse(f"{DECLARED}policy closest\nif like (x > {n}) then a") for n in (1, 2)]

    assert "Answers Same" in of_class(rb.diff_report(RULES, RULES.remove("r2")), "figures")[0]
    assert "Answers Undecided" in of_class(rb.diff_report(*graded), "figures")[0]


@pytest.mark.parametrize(
    ("part", "shown"), [(0, "0%"), (1, "<0.1%"), (9999, ">99.9%"), (10_000, "100%"), (250, "2.5%")]
)
def test_a_share_is_never_rounded_to_all_or_none(part, shown):
    assert wording.percent(part, 10_000) == shown


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RULES.save("old.rules")
    RULES.with_default("b").save("new.rules")
    TABLE.to_csv("t.csv", index=False)
    TABLE[["x", "c"]].to_csv("bare.csv", index=False)
    shutil.copy("old.rules", "rules.html")


def test_the_command_writes_what_the_function_gives(folder):
    done = cli("report old.rules --data t.csv --title Été -o r.html")

    assert (done.exit_code, done.stdout) == (0, "")
    assert Path("r.html").read_bytes() == rb.report(RULES, TABLE, title="Été").encode()
    assert done.stderr.endswith("wrote r.html\n")
    assert "line 3" in cli("report old.rules --data t.csv --samples 1").stdout


def test_the_functions_write_a_file_but_never_over_their_table(folder):
    page = rb.report(RULES, title="Été", output="r.html")
    change = rb.diff_report(RULES, RULES.remove("r2"), output=Path("d.html"))

    assert [Path(name).read_text("utf-8") for name in ("r.html", "d.html")] == [page, change]
    assert "Edits 1 1 removed" in of_class(change, "figures")[0]
    with pytest.raises(rb.RulebridgeError, match="both an input and the output"):
        rb.report(RULES, "t.csv", output="t.csv")


@pytest.mark.parametrize(("new", "status"), [("new.rules", 1), ("old.rules", 0)])
def test_diff_keeps_its_text_and_status_beside_the_page(folder, new, status):
    plain, piped = cli(f"diff old.rules {new}"), cli(f"diff old.rules {new} --html")

    assert (piped.exit_code, piped.stdout) == (status, rb.diff_report(RULES, rb.load(new)))
    for options in ("--html d.html", "--html -o d.html"):
        done = cli(f"diff old.rules {new} {options}")
        assert (done.exit_code, done.stdout) == (status, plain.stdout)
        assert Path("d.html").read_text("utf-8") == piped.stdout
        Path("d.html").unlink()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report old.rules -o new.rules", "a page is HTML"),
        ("report old.rules -o r.pdf", "a browser prints that"),
        ("report rules.html -o rules.html", "both an input and the output"),
        ("report old.rules --samples 3 -o r.html", "`samples` needs a table"),
        ("report old.rules --target y -o r.html", "`target` needs a table"),
        ("report old.rules --data t.csv --samples -1 -o r.html", "from 0 up"),
        ("report old.rules --data t.csv --target yy -o r.html", "no column `yy`"),
        ("report old.rules --data bare.csv --samples 1 -o r.html", "which rows are wrong"),
        ("diff old.rules new.rules --html t.csv", "a page is HTML"),
        ("diff old.rules new.rules -o d.html", "add --html"),
        ("diff old.rules new.rules --html --json", "name a file"),
        ("diff old.rules new.rules --html a.html -o b.html", "keep one"),
    ],
)
def test_bad_input_touches_no_file(folder, line, message):
    before, done = snapshot(), cli(line)

    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert snapshot() == before
