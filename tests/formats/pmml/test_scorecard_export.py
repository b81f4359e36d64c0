"""A sum as a Scorecard: its shape, its answers in JPMML, and its way back."""

from contextlib import nullcontext

import pytest
from lxml import etree

import rulebridge as rb
from rulebridge.analysis.cases import cases_for
from rulebridge.formats.verify.comparison import Comparison
from tests.formats.pmml.sums import random_sum
from tests.formats.pmml.test_writer import run, schema, tree
from tests.helpers import engines
from tests.helpers.base_mutants import base_mutants
from tests.helpers.bases import CREDIT
from tests.helpers.imports import assert_base_came_back, assert_same_results
from tests.helpers.xml_checks import (
    assert_cuts_are_refused,
    assert_damage_is_survived,
    edited,
    saved_again,
)

slow = pytest.mark.slow
CARD = """\
# Agreed in March.

attribute income: number
attribute debt: number
attribute born: date
attribute applied: date
attribute job: {clerk, chef, nurse}
attribute email: text

# Of the monthly income.
let burden = debt / income
let age = years(born, applied)

target score: number
policy sum
start 600.1
aim decreasing = [debt]

# Little debt.
if burden <= 0.2 then 10.3
stretched: if burden > 0.4 then -35.7
if burden is missing then -5
if age < 25 then -20
if age < 21 then -0.1
locked if job = nurse and debt > 3 * income then -min(0.01 * debt, 50)
if email ends with "@example.org" then -7

expect 564.4 when income = 1000, debt = 500
"""
EVERY_FUNCTION = """\
let a = round(x) + floor(y) / abs(x) - min(x, y, 1) * max(x, y)
let b = if_missing(max(p, q), 2024-02-29)
let c = round(x, 1)
let d = round(x)
let e = floor(x)
target t: number
policy sum
if b > 2020-01-01 then days(p, b) + years(q, p)
"""


def read(code):
    return rb.parse(code, "pmml")


@pytest.fixture
def verify(monkeypatch):
    """`rb.verify` in the engine that all tests share."""
    engine = nullcontext(engines.started("jpmml"))
    monkeypatch.setattr("rulebridge.formats.verify.find", lambda *_: engine)
    return lambda rules, **options: rb.verify(rules, "pmml", **{"cases": 400, **options})


def points(text):
    """For each Characteristic, its name and the points of its Attributes."""
    return [
        (own.get("name"), [attribute.get("partialScore") for attribute in own])
        for own in tree(rb.parse(text)).iterfind(".//{*}Characteristic")
    ]


def test_neighbours_that_exclude_each_other_share_a_characteristic():
    assert tree(rb.parse(CARD)).find("{*}Scorecard").get("initialScore") == "600.1"
    assert points(CARD) == [
        ("burden", ["10.3", "-35.7", "-5", "0"]),
        ("age", ["-20", "0"]),
        ("age_", ["-0.1", "0"]),
        ("r6", [None, "0"]),
        ('email ends with "@example.org"', ["-7", "0"]),
    ]


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("x < 1", "x >= 1", True),
        ("x <= 1", "x >= 1", False),
        ("x != 1", "x = 1", True),
        ("x in {a, b}", "x not in {a}", False),
        ("x is missing", "x > 1 or x is missing", False),
        ("x < 2024-01-01", "x >= 2024-01-01", True),
        ("x < 1", "y > 1 then 5\nif x > 1", False),
    ],
)
def test_which_rules_share_one(first, second, shared):
    found = points(f"policy sum\nif {first} then 1\nif {second} then 2")

    assert (len(found) == 1) == shared


@pytest.mark.parametrize("seed", range(30))
def test_a_random_sum_follows_the_standard_and_comes_back(seed):
    rules = rb.parse(random_sum(seed))
    root = tree(rules)

    schema().assertValid(root)
    for characteristic in root.iterfind(".//{*}Characteristic"):
        tests = characteristic.iter("{*}SimplePredicate", "{*}SimpleSetPredicate")
        assert len({test.get("field") for test in tests}) <= 1
    back = read(rules.export("pmml"))
    assert_base_came_back(back, rules)
    assert len(back.model.decisions) == 1


@pytest.mark.parametrize("ending", ["", "otherwise missing\n", "# None.\notherwise 2 * income\n"])
def test_nothing_is_lost_and_there_is_nothing_to_note(ending, notes):
    text = CARD.replace("\nexpect", f"{ending}\nexpect")
    code = rb.parse(text).export("pmml")

    assert str(read(code)) == str(read(saved_again(code))) == text
    assert notes.messages == []


@pytest.mark.parametrize("text", [CARD, EVERY_FUNCTION, *map(random_sum, range(30, 35))], ids=len)
def test_the_extensions_hold_no_logic(text):
    rules = rb.parse(text)
    root = tree(rules)
    etree.strip_elements(root, "{*}Extension", etree.Comment)

    assert_same_results(read(etree.tostring(root).decode()), rules)


@pytest.mark.parametrize("name", [None, "card"])
def test_a_score_may_have_the_name_of_a_column(name):
    rules = rb.parse("attribute s: number\ntarget s: number\npolicy sum\nstart s\nif s > 1 then 2")

    assert read(rules.export("pmml", name=name)) == rules


@pytest.mark.parametrize("rest", ["otherwise 5", "start 1\notherwise missing", "otherwise 2 * x"])
def test_a_sum_needs_no_rules(rest):
    rules = rb.parse(f"target t: number\npolicy sum\n{rest}")

    assert read(rules.export("pmml")) == rules


@slow
def test_of_a_score_with_a_cut_off_only_the_score_goes_out(verify):
    rules = rb.parse(
        "target score: number\npolicy sum\nstart 500\n"
        "if age < 25 then 35\nif age is missing then 7\nif job in {clerk, chef} then -20\n"
        "target risk: {good, bad}\naim positive = bad, flag_share = 0.05\n"
        "probability bad = logistic((score - 500) / 28.85)\n"
        "if score >= 540 then bad\notherwise good\n"
    )
    score = rules.decision("score")

    with pytest.raises(rb.RulebridgeError, match=r"(?s)\(`score`, `risk`\).*just `score`"):
        rules.export("pmml")
    assert read(score.export("pmml")) == score
    assert verify(score).ok


@slow
def test_random_sums_are_the_same_doubles_in_jpmml(verify):
    for text in (CARD, EVERY_FUNCTION, *map(random_sum, range(5))):
        result = verify(rb.parse(text))

        assert result.ok, f"{result}\n{text}"
        assert result.uncompared == ()


@slow
def test_rounding_and_days_hold_at_their_edges(verify):
    sizes = [0.49999999999999994, 0.5, 1.5, 2.5, 1e-20, 3e10 + 0.5, 2.0**52 + 1, 1e150, 0.0]
    rows = [{"x": sign * size, "y": 3e10} for size in sizes for sign in (1, -1)]
    rows += [{"p": "0001-01-01", "q": "9999-12-31"}, {"p": "1582-10-04", "q": "2100-03-01"}]

    result = verify(
        rb.parse(EVERY_FUNCTION), data=[dict.fromkeys("xypq") | r for r in rows], cases=1
    )

    assert (result.ok, result.rows) == (True, len(rows)), result


@slow
def test_the_target_field_holds_no_number_where_the_sum_is_missing():
    rules = rb.parse("policy sum\nstart 5\nif x > 0 then y\notherwise missing")
    root = tree(rules)
    etree.strip_elements(root, "{*}Output")

    answers = run(rules, [{"x": 1, "y": 2}, {"x": 1}, {"x": 0}], etree.tostring(root).decode())

    assert [(own.label, own.error) for own in answers] == [(7, None), (None, None), (None, None)]


def differences(rules, code, cases):
    """What `verify` finds, on cases that are built only once."""
    engine, names = engines.started("jpmml"), ["burden", "age", "score"]
    comparison = Comparison(rules.model, engine, code, same_names=False, owed=names)
    comparison.run(iter(cases))
    return comparison.mismatches


@slow
def test_the_export_of_each_mutant_fails():
    rules = rb.parse(CARD)
    model, names = rules.model, rules.model.chain.results
    cases = cases_for(model, 400, names).cases
    mutants = [(kind, own) for kind, own in base_mutants(model) if kind != "order"]

    passed = [
        k for k, own in mutants if not differences(rules, rb.RuleSet(own).export("pmml"), cases)
    ]

    assert len(mutants) > 25
    assert passed == []


EDITS = [
    ('partialScore="10.3"', 'partialScore="12"'),
    ('initialScore="600.1"', 'initialScore="0"'),
    # The second bin now overlaps the first.
    ('operator="greaterThan" value="0.4"', 'operator="greaterThan" value="0.1"'),
    ('<Attribute partialScore="0">', '<Attribute partialScore="3">'),
    ('function="divide"', 'function="/"'),
    ('function="least"', 'function="max"'),
    (">3<", ">0.25<"),
    ("@example\\.org\\z", "^@example"),
]


@slow
@pytest.mark.parametrize("ending", ["", "otherwise 1\n"])
def test_an_edited_export_fails_verification_and_comes_back_as_it_answers(ending):
    rules = rb.parse(CARD.replace("\nexpect", f"{ending}\nexpect"))
    cases = cases_for(rules.model, 400, rules.model.chain.results).cases
    for edit in EDITS[2:5] if ending else EDITS:
        back = read(code := edited(rules.export("pmml"), edit))

        assert differences(rules, code, cases), edit
        for mismatch in differences(back, code, cases):
            # Only a quotient of `/` may differ, and then the import has said so.
            assert mismatch.row["income"] == 0, f"{edit}\n{mismatch}"
            assert "divisor of zero" in back.caveats[0]


@slow
def test_verify_runs_a_deployed_file(verify, tmp_path):
    rules, file = rb.parse(CARD), tmp_path / "deployed.pmml"
    file.write_text(edited(rules.export("pmml"), ('"divide">', '"least">')), encoding="utf-8")

    assert {own.step for own in verify(rules, file=file).mismatches} == {"burden"}


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('<Apply function="rint">', '<Apply function="ceil">', "`roundDown` is not as rulebridge"),
        ("@example\\.org", "@example.org", "match only plain text"),
        ('function="divide"', 'function="pow"', "cannot work out the function `pow`"),
        ('partialScore="-5"', 'partialScore="-5,5"', "`-5,5` is not a number"),
        (' partialScore="-5"', "", "has no `partialScore`"),
        ('feature="predictedValue"', 'feature="reasonCode"', "not simply the score"),
        ('<FieldRef field="debt"/>', '<FieldRef field="burden"/>', "derived from itself"),
        ('<FieldRef field="debt"/>', '<FieldRef field="job"/>', "where a number should be"),
    ],
)
def test_an_edit_that_rules_cannot_follow_is_refused_at_its_line(old, new, says):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s)(?=.*<rules>:\d+).*{says}"):
        read(edited(rb.parse(CARD).export("pmml"), (old, new)))


def test_a_damaged_export_gives_an_error_and_no_traceback():
    code = rb.parse(CARD.replace("\nexpect", "otherwise 1\nexpect")).export("pmml")

    assert_cuts_are_refused(code, "pmml")
    assert_damage_is_survived(code, "pmml")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (
            CREDIT,
            "several decisions.*just `score`, by naming it with `--decision`, or export to sql",
        ),
        (
            "let half = t / 2\ntarget t: number\npolicy sum\nif x > 1 then 2",
            "as `half` does.*just `t`",
        ),
        ("target t: number\nif x > 1 then 2", "a number under `policy first`.*help: export to sql"),
        ("policy all\nif x > 1 then a", "`policy all`"),
        ("output why: text\nif x > 1 then a with why = b", "`output` lines"),
        ("let d = x - y\nif d > 1 then a", "`let` lines, except under `policy sum`"),
        ("if x > y then a", "`x > y`, or any formula"),
        ("policy sum\nif x > 1 then " + " + ".join("x" * 130), "over 120 levels deep"),
    ],
    ids=lambda value: value[:25],
)
def test_what_fits_no_scorecard_is_refused_with_the_way_on(text, says):
    with pytest.raises(rb.RulebridgeError, match=f"(?s){says}"):
        rb.parse(text).export("pmml")


def test_the_longest_formula_comes_back():
    rules = rb.parse("target t: number\npolicy sum\nif x > 1 then " + " + ".join("x" * 120))

    assert read(rules.export("pmml")) == rules
