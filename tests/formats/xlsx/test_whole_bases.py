"""A whole rule base in a workbook: the round trip, and an expert's edits."""

import random
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import rulebridge as rb
from rulebridge.language.spelling import spell, spell_reference
from rulebridge.model import And, Let, Like, normalise
from rulebridge.model.tidy import tidy
from tests.formats.xlsx.test_workbook import LOANS, TRICKY, back, opened, refusal, saved, shown
from tests.helpers import bases, engines
from tests.helpers.imports import assert_base_came_back

CREDIT = rb.parse(bases.CREDIT)
#: All that stands around the rules.
ANNOTATED = rb.parse("""
# The policy of 2026.

# In euros.
attribute income: number ask "How much?"
attribute rating: poor < fair < good
attribute billing: text
attribute "home town": text

# Points, from the model of May.
target score: number
policy sum
start 0
# Doubtful.
if rating > poor and income != 0 and 1 / income < 2 then -income / 100
otherwise missing
expect missing when rating = poor

# Between two decisions.
let sound = score > -5 or not billing = `home town`

target notes: {far, "poor, or so"}
policy all
output since: date
if billing != `home town` then far with since = 2026-01-01
locked poor: if rating = poor then "poor, or so"
expect far when billing = a, "home town" = b

target risk: good < bad
aim flag_share = 0.1, decreasing = [income, rating]
costs [bad 4]
counted "0a1b2c3d"
# For the letter.
output place: text
probability bad = logistic(score / 20)
if not notes has far and sound = true then good with place = `home town` [good 12, bad 1]
otherwise bad with place = "billing"
# A case from Ann.
expect bad, notes = [far], since = [2026-01-01], score = missing when billing = a, "home town" = b
expect notes = [] when income = 1

# Review in March.
""")


def column(sheet, heading):
    return next(cell.column for cell in sheet[1] if cell.value == heading)


def put(sheet, row, **cells):
    """Fill in a row by headings, in which `_` stands for a space."""
    for heading, text in cells.items():
        sheet.cell(row, column(sheet, heading.replace("_", " "))).value = text


def retitle(sheet, old, new):
    sheet.cell(1, column(sheet, old)).value = new


def row_of(sheet, *texts):
    return next(n for n, row in enumerate(shown(sheet), 1) if tuple(row[: len(texts)]) == texts)


def credit_with(old, new):
    assert old in bases.CREDIT
    return rb.parse(bases.CREDIT.replace(old, new)).model


def in_any_order(model):
    """Its steps, with each rule's tests in their plainest form and in no order."""

    def parts(condition, scope):
        if isinstance(condition, Like):
            traits = {(tidy(normalise(t.condition, scope)), t.weight) for t in condition.traits}
            return traits, condition.threshold
        found = tidy(normalise(condition, scope))
        return set(found.parts) if isinstance(found, And) else {found}

    def step(own):
        if isinstance(own, Let):
            return own
        scope = model.decision(own.name).scope
        return replace(
            own, rules=[replace(r, condition=parts(r.condition, scope)) for r in own.rules]
        )

    return model.attributes, [step(own) for own in (*model.steps, model.main)]


def tricky_base(text):
    """The text as each kind of name, and as each kind of value."""
    word, name = spell(text, quoted=True), spell_reference(text, quoted=True)
    other = spell(f"{text}2", quoted=True)
    return [
        f"""attribute x: number\nattribute t: text\nlet {word} = x * 2\nlet b = t = {word}
        target list: {{{word}, {other}}}\npolicy all\noutput said: text
        if x > {name} and {name} + 1 > 2 and t contains {word} then {word} with said = {word}
        target main: number\nif list has {word} and not said has {word} then {name}
        otherwise {name} / 2\nexpect list = [{word}], said = [{word}]
        expect {word} = 1 when t = {word}""",
        f"""attribute x: number\nattribute t: text
        target {word}: {{{word}, c}}\noutput {other}: text\nif x > 1 then {word} with {other} = `t`
        expect {word}, {other} = {word} when x = 2
        target main: {{p, q}}\noutput copy: text
        if t = {name} and {word} = {word} then p with copy = {name}
        if x > 1 or t != {name} then q with copy = {word}""",
    ]


# The workbook


def test_each_decision_has_a_sheet_with_every_name_that_it_may_use():
    book = opened(CREDIT)

    assert book.sheetnames == [
        *("decision", "score", "flags", "Formulas", "Declarations", "Test cases", "How to")
    ]
    assert [" | ".join(row) for row in shown(book["flags"])] == [
        "rule | locked | age | debt | email | income | born | applied | burden | score | "
        "and also | then list in flags | comment",
        "r1 |  | < 21 |  |  |  |  |  |  |  |  | young | ",
        "r2 |  |  | > 3 * income |  |  |  |  |  |  |  | stretched | ",
        'r3 |  |  |  | ends with "@example.org" |  |  |  |  |  |  | throwaway | ',
    ]
    assert shown(book["Formulas"])[1:] == [
        ["burden", "debt / income", ""],
        ["age", "years(born, applied)", ""],
    ]
    assert [row[-4:-1] for row in shown(book["decision"])[::3]] == [
        ["then decision", "with reason", "with limit"],
        ["approve", "", "min(4 * income, 20000)"],
    ]


def test_nothing_is_a_formula_to_excel():
    rules = rb.parse("let a = -x\ntarget y: number\nif x = a then -a\notherwise -1")
    cells = [c for sheet in opened(rules) for row in sheet.iter_rows() for c in row if c.value]
    signed = [cell for cell in cells if cell.value[0] in "=-"]

    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}
    assert [(c.value, c.quotePrefix) for c in signed] == [
        (text, True) for text in ("= a", "-a", "-1", "-x")
    ]


def test_names_that_no_sheet_can_have():
    names = ["a/b", "a:b", "A?B", "x" * 40, "x" * 41, "'", "History", "Declarations", "R&D"]
    rules = rb.parse("".join(f"target {spell(name)}\nif x > 1 then a\n" for name in names))
    titles = opened(rules).sheetnames

    assert len({title.lower() for title in titles}) == len(names) + 4
    assert all(re.fullmatch(r"[^][:*?/\\']{1,31}", title) for title in titles)
    assert "History" not in titles
    assert back(opened(rules)).model == rules.model


# The round trip


@pytest.mark.parametrize("rules", [CREDIT, ANNOTATED], ids=["credit", "annotated"])
def test_it_comes_back_without_loss(rules):
    found = rb.parse(rules.export("xlsx"), "xlsx")

    assert found.model == rules.model
    assert str(found) == str(rb.RuleSet(rules.model))
    assert found.caveats == ()


@pytest.mark.parametrize("seed", range(24))
def test_random_bases_come_back(seed):
    rules = rb.parse(bases.random_base(seed))

    found = rb.parse(rules.export("xlsx"), "xlsx")

    assert in_any_order(found.model) == in_any_order(rules.model)
    if seed < 4:
        assert_base_came_back(found, rules)


@pytest.mark.parametrize("text", random.Random(1).sample(TRICKY, 8) + TRICKY[-18:-9], ids=repr)
def test_tricky_text_as_a_name_and_as_a_value(text):
    for rules in map(rb.parse, tricky_base(text)):
        found = rb.parse(rules.export("xlsx"), "xlsx")
        assert in_any_order(found.model) == in_any_order(rules.model)


@pytest.mark.slow
def test_it_comes_back_after_libreoffice_has_saved_it(tmp_path):
    engines.require(shutil.which("soffice"), "LibreOffice")
    originals = [CREDIT, ANNOTATED, *(rb.parse(bases.random_base(seed)) for seed in range(6))]
    names = [f"{number}.xlsx" for number in range(len(originals))]
    for name, rules in zip(names, originals, strict=True):
        rules.export(output=tmp_path / name)
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    command += ["--convert-to", "xlsx", "--outdir", "out", *names]

    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)

    for name in names:
        assert str(rb.load(tmp_path / "out" / name)) == str(rb.load(tmp_path / name))


# An expert's edits


@pytest.mark.parametrize(
    ("heading", "typed", "meant"),
    [
        *(
            ("debt", t, "debt > income")
            for t in ["> income", ">Income", "over income", "? > income"]
        ),
        *(("debt", t, "debt = income") for t in ["income", " = income", "`income`"]),
        *(("debt", t, "debt != income") for t in ["not income", "<> income"]),
        ("debt", "≥ max(income, 2) / 3", "debt >= max(income, 2) / 3"),
        ("debt", "> 0 and < 2 * income", "debt > 0 and debt < 2 * income"),
        ("debt", "between income and 9", "debt >= income and debt <= 9"),
        ("debt", "> score or missing", "debt > score or debt is missing"),
        ("born", "< applied", "born < applied"),
        ("email", "Starts With “a, b”", 'email starts with "a, b"'),
        ("email", 'does not contain "? = x"', 'not email contains "? = x"'),
        ("email", 'ends with "a" or = "b"', 'email ends with "a" or email = b'),
        ("flags", "has Young", 'flags has "young"'),
        ("flags", "does not have young", 'not flags has "young"'),
        ("flags", "has young and has stretched", "flags has young and flags has stretched"),
        ("and_also", "age < 2 * score or flags has young", "age < 2 * score or flags has young"),
    ],
)
def test_a_new_rule(heading, typed, meant):
    book = opened(CREDIT)
    book["decision"].insert_rows(4)
    put(book["decision"], 4, **{heading: typed}, then_decision="refer", with_limit="income / 2")
    rule = f"if {meant} then refer with limit = income / 2\n"

    assert back(book).model == credit_with("otherwise approve", f"{rule}otherwise approve")


@pytest.mark.parametrize(
    ("sheet", "heading", "typed", "said"),
    [
        ("decision", "debt", "> incme", "did you mean `income`?"),
        ("decision", "debt", "> 3*income", "write `3 * income`"),
        ("decision", "debt", "> 3 * net income", "backticks around a name"),
        ("decision", "debt", "> born", "holds a date"),
        ("decision", "debt", "> income, < 5", "could mean `and` or `or`"),
        ("decision", "debt", "> income or 5", "could stand alone"),
        ("decision", "debt", "> sqrt(income)", "there is no function `sqrt`"),
        ("decision", "debt", "> income) or (age > 1", "cannot read the formula"),
        ("decision", "debt", "> decision", "cannot test its own answer"),
        ("decision", "debt", "=E2*3", "a formula of Excel's own"),
        ("decision", "email", "income", "could be text, or the column"),
        ("decision", "email", "ends with org", "could be a condition, or a value"),
        ("decision", "flags", "young", "write it like `has young`"),
        ("decision", "flags", "has yung", "did you mean `young`?"),
        ("decision", "and_also", "debt > ceiling", "no attribute, formula or decision `ceiling`"),
        ("decision", "with_reason", "email", "could be text, or the column"),
        ("decision", "with_reason", "`income`", "holds text, but `income` a number"),
        ("decision", "with_limit", "income > 3", "is a condition"),
        ("decision", "with_limit", "(500)", "is not a number"),
        ("decision", "with_limit", "1,500", "one number or several"),
        ("score", "then_add_to_score", "many", "no attribute, formula or decision `many`"),
        ("Formulas", "formula", "debt / ", "cannot read the formula"),
        ("Formulas", "formula", "debt / email", "`email` holds text"),
        ("Formulas", "formula", "debt let x = 1", "more than a formula"),
        ("Formulas", "formula", "burden + 1", "needs its own result"),
        ("Formulas", "name", "income", "the name of an attribute too"),
        ("Formulas", "name", "score", "defined twice"),
        ("Test cases", "expect_flags", "old", "has no value `old`"),
        ("Test cases", "expect_flags", "missing", "a list is never missing"),
        ("Test cases", "expect_score", "high", "does not fit"),
    ],
)
def test_a_bad_cell_is_named(sheet, heading, typed, said):
    book = opened(CREDIT)
    put(book[sheet], 2, **{heading: typed})
    place = book[sheet].cell(2, column(book[sheet], heading.replace("_", " "))).coordinate

    message = refusal(book)

    assert message.startswith(f"t.xlsx, sheet `{sheet}`, cell {place}: ")
    assert said in message


def test_a_new_formula_and_a_heading_that_is_one():
    book = opened(CREDIT)
    book["Formulas"].append(["adult", "age ≥ 18", "By law."])
    retitle(book["score"], "born", "Adult")
    retitle(book["score"], "applied", "income - debt")
    book["score"]["G5"], book["score"]["H5"] = "yes", "> 0"
    put(book["score"], 5, then_add_to_score=10)

    text = str(back(book))

    assert "# By law.\nlet adult = age >= 18" in text
    assert "if adult = true and income - debt > 0 then 10" in text


def test_a_new_output_column_takes_its_type_from_its_cells():
    book = opened(CREDIT)
    sheet = book["decision"]
    for place, text in {"Q1": "with fee", "Q3": 5, "Q4": "income / 100", "R1": "with team"}.items():
        sheet[place] = text
    sheet["R3"] = "Risk desk"
    found = back(book)

    assert "output fee: number\noutput team: text" in str(found)
    assert 'with reason = "Low score", fee = 5, team = "Risk desk"' in str(found)
    sheet["Q1"] = "fee"
    assert "For a further answer, head it `with fee`" in refusal(book)


def test_a_copied_sheet_keeps_its_policy_and_needs_a_new_name(caplog):
    book = opened(CREDIT)
    copy = book.copy_worksheet(book["score"])
    assert "`score Copy`, cell L1: the decision `score` is on the sheet `score`" in refusal(book)

    retitle(copy, "then add to score", "then add to bonus")
    retitle(book["decision"], "born", "bonus")
    put(book["decision"], 3, bonus="< 0.9 * score")
    found = back(book)

    assert found.target == "decision"
    assert found.model.decisions[2] == replace(
        CREDIT.model.decisions[0], target=replace(CREDIT.model.decisions[0].target, name="bonus")
    )
    assert "if score < 560 and bonus < 0.9 * score then refer" in str(found)
    assert "`bonus` is read as a new decision, under the policy `sum`" in caplog.text


def test_the_outputs_of_a_copied_sheet_need_new_names_too():
    book = opened(CREDIT)
    retitle(book.copy_worksheet(book["decision"]), "then decision", "then appeal")

    assert "`decision Copy`, cell N1: `reason` is defined twice" in refusal(book)


def test_a_classifier_gains_a_formula_and_a_decision():
    book = opened(LOANS)
    formulas, fees = book.create_sheet("Formulas"), book.create_sheet("Sheet1")
    for row in (["name", "formula"], ["left", "65 - age"]):
        formulas.append(row)
    for row in (["job", "then fee"], ["clerk", 10], [None, 20]):
        fees.append(row)
    book["Rules"]["M1"], book["Rules"]["M2"] = "fee", "< left"
    found = back(book)

    assert found.target == "decision"
    assert "locked minors: if age < 18 and fee < left then decline" in str(found)
    assert "target fee: number\npolicy first\n\nif job = clerk then 10\notherwise 20" in str(found)


def test_renamed_and_reordered_sheets_and_a_sheet_of_notes():
    book = opened(ANNOTATED)
    for number, sheet in enumerate(book.worksheets):
        sheet.title = f"Blatt {number}" if number < 3 else sheet.title
        book.move_sheet(sheet, -number)
    notes = book.create_sheet("Changes", 0)
    for row in (["date", "change"], ["May", "then we raised the limit"]):
        notes.append(row)
    found = back(book)

    assert found.model == ANNOTATED.model
    assert found.caveats == ()


def test_the_other_sheets_are_known_by_their_titles():
    book = opened(CREDIT)
    book["Test cases"].title = "Tests"
    assert "the sheet `Tests` is not read" in back(book).caveats[0]

    book["Formulas"].title = "Sums"
    assert "no attribute, formula or decision `burden`" in refusal(book)


def test_a_typographic_minus():
    book = opened(CREDIT)
    put(book["score"], 3, then_add_to_score="\u221240")

    assert back(book).model == credit_with("-35", "-40")


@pytest.mark.parametrize(
    ("typed", "said"),
    [("flag_share = 5", "is not a share"), ("min_rows = 5 otherwise bad", "more than a setting")],
)
def test_a_bad_aim_is_named(typed, said):
    book = opened(ANNOTATED)
    row = row_of(book["Declarations"], "aim")
    put(book["Declarations"], row, name=typed)

    assert re.search(f"`Declarations`, cell B{row}: .*{said}", refusal(book))


def test_a_deleted_formula_that_is_still_used():
    book = opened(CREDIT)
    book["Formulas"].delete_rows(2)
    assert "`score`, cell C1: there is no attribute, formula or decision `burden`" in refusal(book)

    book["score"].delete_rows(3)
    assert "burden" not in str(back(book))


def test_a_deleted_decision_that_is_still_used():
    book = opened(CREDIT)
    del book["score"]
    assert "`Declarations`, cell B9: no sheet holds the decision `score`" in refusal(book)

    book["Declarations"].delete_rows(row_of(book["Declarations"], "target", "score"), 2)
    assert "`decision`, cell D1: there is no attribute, formula or decision" in refusal(book)

    book["decision"].delete_rows(3)
    assert "`Test cases`, cell G1: no formula, decision or output gives `score`" in refusal(book)

    put(book["Test cases"], 2, expect_score=None)
    assert [own.name for own in back(book).model.decisions] == ["flags", "decision"]


def test_a_deleted_step_does_not_turn_into_text():
    rules = rb.parse("""attribute t: text\nattribute x: number\ntarget kind\nif x > 1 then a
        target main\nif x > 2 or t = kind then yes""")
    book = opened(rules)
    del book["kind"]
    book["Declarations"].delete_rows(row_of(book["Declarations"], "target", "kind"), 3)

    assert "there is no attribute, formula or decision `kind`" in refusal(book)


@pytest.mark.parametrize(
    ("sheet", "cells", "said"),
    [
        ("decision", {"N1": None}, "the output `reason` has no column"),
        ("score", {"E1": "decision", "E3": "refer"}, "`score` needs its own result"),
        ("score", {"A5": "start", "L5": 1}, "L5: this is a second `start`"),
        ("score", {"L5": 1}, "a row called `start`"),
        ("Declarations", {"B10": "first"}, "L1: this heading says `sum`"),
        ("Declarations", {"B12": "score"}, "B12: `score` is declared twice"),
        ("Declarations", {"A11": "class", "B11": "a"}, "B11: `score` gives a number"),
        ("Formulas", {"A4": "spare"}, "A4: this row is not complete"),
        ("Formulas", {"B1": "how"}, "A1: the headings are not at the top"),
        ("Test cases", {"E1": "age", "E2": 3}, "E1: `age` is worked out by the rules"),
    ],
)
def test_edits_that_make_no_sense(sheet, cells, said):
    book = opened(CREDIT)
    for place, text in cells.items():
        book[sheet][place] = text

    assert said in refusal(book)


def test_a_sheet_or_a_target_chooses_a_decision():
    book = opened(CREDIT)
    book["score"].title = "Points"

    for choice in ({"sheet": "Points"}, {"sheet": 2}, {"target": "score"}):
        assert back(book, **choice).model == CREDIT.model.decision("score")
    assert back(book, sheet="decision").model == CREDIT.model
    assert "did you mean `score`?" in refusal(book, target="scores")
    assert "there is no decision `burden`" in refusal(book, target="burden")
    assert "`Formulas` holds no decision" in refusal(book, sheet="Formulas")
    assert "holds `score`, not `flags`" in refusal(book, sheet="Points", target="flags")


def test_the_data_gives_counts_and_may_have_columns_named_like_steps():
    data = [dict(row, decision="refer", age=1) for row in bases.random_rows(CREDIT.model, 1, 20)]

    found = back(opened(CREDIT), data=data)

    assert found.model.steps == CREDIT.model.steps
    assert "[refer " in str(found)


@pytest.mark.parametrize("seed", range(30))
def test_random_edits_are_read_or_refused(seed):
    rng = random.Random(seed)
    book = opened(rng.choice([CREDIT, ANNOTATED]))
    sheets = book.worksheets[:-1]
    texts = [text for sheet in sheets for row in shown(sheet) for text in row if text]
    for _ in range(rng.randint(1, 3)):
        sheet = rng.choice(sheets)
        cell = sheet.cell(rng.randint(1, sheet.max_row + 1), rng.randint(1, sheet.max_column))
        typed = rng.choice([" and ", " or ", " ", " * "]).join(
            rng.choices(texts, k=rng.randint(0, 2))
        )
        cell.value = typed[: rng.choice([99, 99, 5])]

    try:
        found = rb.parse(saved(book), "xlsx")
    except rb.RulebridgeError as error:
        assert re.search(r"(cell [A-Z]+|row )\d+: ", str(error))  # noqa: PT017
    else:
        assert rb.parse(str(found)) == found
