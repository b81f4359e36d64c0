import json
import shlex
from dataclasses import replace
from datetime import date
from fractions import Fraction
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings

import rulebridge as rb
from rulebridge.analysis.explain import changes
from rulebridge.cli import main
from rulebridge.model import CLOSEST, FIRST, PICKING_POLICIES, Like, Rule, Trait
from tests.helpers import small
from tests.helpers.strategies import models_with_rows

LOANS = """
target decision: {approve, refer, decline}
attribute age: number
attribute income: number
attribute job: {clerk, manager, "self employed"}
attribute guarantor: boolean
attribute applied: date
attribute paid: number
locked minors: if age < 18 then decline
if income is missing then refer
if applied < 2020-01-01 and not job = manager then refer
if income > 2500 or guarantor = true then approve [approve 412, refer 9, decline 3]
# Agreed with risk.
otherwise decline [approve 20, decline 131]  # the rest
"""
GRADED = """
attribute shape: {round, square}
attribute size: small < medium < large
attribute bounce: number 0..40
policy closest
ball: if like (shape = round: required, bounce > 10, size >= medium: 2) by 2/3 then ball
brick: exemplar (shape = square, bounce = 0, size = small) then other
"""
CELLS = {a.name: [*named, *rest, None] for a, (named, rest) in small.DOMAINS.items()}
#: `small.ROWS` as Python values.
VALUES = pd.DataFrame(product(*CELLS.values()), columns=list(CELLS), dtype=object)
USUAL = VALUES.notna() & (VALUES != "new")


def cli(line, rules=LOANS, **options):
    Path("r.rules").write_text(rules, encoding="utf-8")
    command, *words = shlex.split(line)
    return CliRunner().invoke(main, [command, "r.rules", *words], catch_exceptions=False, **options)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def some_model(rng, policy):
    """Under `closest`, numbers and dates only match or do not, so brute force is exact."""
    model = small.some_model(rng, policy)
    if policy is not CLOSEST:
        return model

    def graded(rule):
        tests = {t.attribute: t for t in (small._test(rng) for _ in range(4))}
        traits = tuple(Trait(test, rng.choice([None, 1, 1, 2, 3])) for test in tests.values())
        return Rule(Like(traits, Fraction(rng.randint(1, 4), 4)), rule.label)

    return replace(model, rules=tuple(graded(r) if rng.random() < 0.8 else r for r in model.rules))


def differing(row):
    return pd.DataFrame({name: [value != row[name] for value in VALUES[name]] for name in CELLS})


def described(model, change, row):
    """The rows that a change speaks of. What `row` lacks and the change omits may be anything."""
    inside = ~differing({n: row.get(n) for n in CELLS})[[*row.keys() - change.values]].any(axis=1)
    head = str(rb.RuleSet(replace(model, rules=(), default=None, policy=FIRST)))
    for edit in change.edits:
        inside &= rb.parse(f"{head}\nif {edit.condition} then yes").fired(small.ROWS).notna()
    assert inside.any()
    return inside


def test_several_missing_values_are_told_at_once():
    rules = rb.parse("if a > 1 and b > 1 and c > 1 then x\notherwise y [y 9999, x 1]")
    text = str(rules.explain({"b": 0}))

    assert "r1 (x): a and c are missing; `b > 1` is false (b = 0)\n" in text
    assert "right on 9,999 of 10,000 rows, >99.9%" in text


def test_the_text():
    found = rb.parse(LOANS).explain({"age": 30, "income": 1900, "job": "clerk"})

    assert (
        str(found)
        == """\
Conclusion: decision = decline

Rule: otherwise decline
  # Agreed with risk.
  # the rest
  record: right on 131 of 151 rows, 86.8% [approve 20, decline 131]

Earlier rules that did not fire:
  minors (decline): `age < 18` is false (age = 30)
  r2 (refer): `income is missing` is false (income = 1900)
  r3 (refer): `applied < 2020-01-01` is unknown (applied is missing)
  r4 (approve): `income > 2500` is false (income = 1900); `guarantor = true` is unknown (guarantor \
is missing)

Other answers:
  approve, if income were above 2500
  refer, if applied were before 2020-01-01"""
    )


def test_the_data():
    found = rb.parse(LOANS).explain({"income": 3000, "applied": "2019-05-01", "job": "manager"})
    data = json.loads(json.dumps(found.to_dict(), allow_nan=False))

    assert (found.answer, found.rule.name, found.row["applied"]) == (
        "approve",
        "r4",
        date(2019, 5, 1),
    )
    assert found.rule.counts == data["rule"]["counts"] == {"approve": 412, "refer": 9, "decline": 3}
    assert [(t.test, t.result) for t in found.others[2].failed] == [("not job = manager", "false")]
    assert [(t.result, t.blocks) for t in found.rule.tests] == [("true", False), ("unknown", False)]
    assert data["changes"][1]["edits"][0]["condition"] == "income <= 2500"
    assert data["row"]["applied"] == "2019-05-01"


def test_fixed_attributes_stay_and_a_value_is_blanked_only_as_a_last_resort():
    rules = rb.parse(LOANS)
    row = {"age": 30, "income": 1900, "job": "manager", "guarantor": False, "applied": "2024-01-01"}

    assert 'refer, if job were clerk or "self employed", and applied were before 2020-01-01' in str(
        rules.explain(row)
    )
    assert "refer, if income were missing" in str(rules.explain(row, fixed="job"))
    text = str(rules.explain(row, fixed=["job", "income"]))
    assert "approve, if guarantor were true\n  refer: no change gives it" in text


@pytest.mark.parametrize(
    ("text", "row", "change"),
    [
        ("if x < 1 then b\nif x > 6 then b", {"x": 5}, "x were above 6"),
        ("if 10 <= x <= 20 then b", {"x": 5}, "x were from 10 to 20"),
        ("if x > 20 then a\nif x > 10 then b", {"x": 5}, "x were above 10 but at most 20"),
        ("if x > 100 or y > 100 then b", {"x": 5, "y": 99}, "y were above 100"),
        ("if x > 100 or (y > 6 and z > 6) then b", {"x": 0, "y": 6, "z": 6}, "x were above 100"),
        ("if x < 1 then b\nif 5 < x < 6 then b", {"x": np.inf}, "x were above 5 but below 6"),
        ("attribute x: number 0..9\nif x < 0 or x > 8 then b", {"x": 0}, "x were above 8"),
        ("attribute x: 3 < 1 < 2\nif x != 1 then a\nif x = 1 then b", {"x": 2}, "x were 1"),
        ("attribute x: l < m < h\nif x > l then b", {"x": "l"}, "x were at least m"),
        ("attribute x: text\nif x != p then b", {"x": "p"}, "x were anything but p"),
        ("attribute x: {p, q}\nif x not in {p, q} then b", {}, "x were anything but p or q"),
        ("if x is not missing then b", {}, "x were given"),
    ],
)
def test_the_nearest_change_in_words(text, row, change):
    assert str(rb.parse(f"{text}\notherwise a").explain(row)).endswith(f"b, if {change}")


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
@settings(max_examples=25)
@given(small.seeds)
def test_changes_against_brute_force(policy, rng):
    model, row = some_model(rng, policy), {n: rng.choice(cells) for n, cells in CELLS.items()}
    fixed = rng.sample(list(CELLS), rng.choice([0, 0, 1, 2]))
    found, answers, moved = (
        rb.RuleSet(model).explain(row, fixed=fixed),
        small.answers(model),
        differing(row),
    )

    assert found.answer == small.answer(model, row)
    assert {change.answer for change in found.changes} == set(small.CLASSES) - {found.answer}
    for change in found.changes:
        gives = (answers == change.answer) & ~moved[fixed].any(axis=1)
        real = gives & ~(moved & ~USUAL).any(axis=1)
        assert change.proven
        assert bool(change.edits) == gives.any()
        if change.edits:
            assert len(change.edits) == moved[real if real.any() else gives].sum(axis=1).min()
            assert not real.any() or not {None, "new"} & set(change.values.values())
            assert gives[described(model, change, row)].all()
            assert small.answer(model, row | change.values) == change.answer


@pytest.mark.parametrize("policy", ["first", "vote"])
@settings(max_examples=20)
@given(small.seeds)
def test_the_nearest_change_against_brute_force(policy, rng):
    def rule():
        tests = (
            f"{n} {rng.choice(['<=', '>='])} {rng.randint(1, 7)}" for n in rng.sample("xyz", 3)
        )
        return f"if {' and '.join(tests)} then {rng.choice('abc')}\n"

    head = "".join(f"attribute {name}: 0 < 1 < 2 < 3 < 4 < 5 < 6 < 7 < 8\n" for name in "xyz")
    rules = rb.parse(f"{head}policy {policy}\n{''.join(rule() for _ in range(6))}otherwise a")
    grid = pd.DataFrame(product(range(9), repeat=3), columns=list("xyz"))
    row, answers = {name: rng.randint(0, 8) for name in "xyz"}, rules.predict(grid)

    def size(other):
        gaps = sorted((abs(other[name] - row[name]) for name in row), reverse=True)
        return np.count_nonzero(gaps), gaps

    for change in rules.explain(row).changes:
        if len(options := grid[answers == change.answer]):
            assert size(row | change.values) == min(map(size, options.to_dict("records")))


@settings(max_examples=40)
@given(models_with_rows())
def test_awkward_models_agree_with_predict(drawn):
    model, rows = drawn
    rules = rb.RuleSet(model)
    for row in rows[:2]:
        found = rules.explain(row)
        assert found.answer == rules.predict(row)[0]
        assert (found.rule and found.rule.name) == rules.fired(row)[0]
        if model.policy is CLOSEST:
            assert found.typicality == rules.typicality(row)[0]
        for change in (change for change in found.changes if change.edits):
            assert rules.predict(row | change.values)[0] == change.answer
        assert json.dumps(found.to_dict(), allow_nan=False)
        assert str(found).startswith("No rule" if found.answer is None else "Conclusion")


def test_the_tally():
    rules = rb.parse("""
        target decision: {approve, decline}
        policy vote
        if income > 2500 then approve weight 12
        if guarantor = true then approve weight 8
        late: if late > 2 then decline weight 20
        if age < 18 then decline
    """)
    found = rules.explain({"income": 3000, "guarantor": True, "late": 3, "age": 20})

    assert (found.answer, found.tally) == ("approve", {"approve": 20, "decline": 20})
    assert "approve: 20, from r1 (12), r2 (8)\n  decline: 20, from late (20)\n  A tie" in str(found)
    assert "decline, if age were below 18" in str(found)


def test_similarity_exemplar_and_typicality():
    rules, row = rb.parse(GRADED), {"shape": "round", "size": "medium", "bounce": 5}
    found = rules.explain(row, fixed=["shape"])

    assert (found.rule.name, found.nearest_exemplar.name) == ("ball", "brick")
    assert (found.similarity, found.typicality) == pytest.approx((5 / 6, 1 / 2))
    assert found.nearest_exemplar.similarity == pytest.approx(1 - (1 + 5 / 40 + 1 / 2) / 3)
    assert str(found).endswith("other, if size were small (not proven smallest)")


@pytest.mark.parametrize("policy", ["first", "closest"])
def test_a_change_of_many_attributes(policy):
    names = [f"x{i}" for i in range(24)]
    head = "".join(f"attribute {name}: {{u, v, w}}\n" for name in names)
    tests = ", ".join(f"{name} = v" for name in names)
    condition = f"like ({tests}) by 1/2" if policy == "closest" else f"at least 12 of ({tests})"
    rules = rb.parse(f"{head}policy {policy}\nif {condition} then b\notherwise a")

    with mock.patch.object(changes, "_STEPS", 0), mock.patch.object(changes, "_STEPS_EACH", 20000):
        (change,) = rules.explain(dict.fromkeys(names, "u")).changes

    assert (list(change.values.values()), change.proven) == (["v"] * 12, False)


def test_the_text_is_short_and_the_data_complete():
    lines = (f"if x > {i} and y = {i} then {'ab'[i % 2]}\n" for i in range(300))
    found = rb.parse("".join(lines) + "otherwise a").explain({"x": -1, "y": 201})

    assert len(str(found).splitlines()) < 20
    assert "r202 (b): `x > 201` is false (x = -1)\n  and 292 more rules" in str(found)
    assert len(found.to_dict()["others"]) == found.render(all_rules=True).count("x = -1") == 300


def test_a_row_of_a_real_table(loans):
    rules = rb.learn(loans, "decision")
    forms = [loans.iloc[7], loans.iloc[[7]], loans.iloc[7].to_dict()]

    assert {rules.explain(row).rule.name for row in forms} == {rules.fired(loans)[7]}
    assert rb.parse(LOANS).explain({"id": 7, "decision": "x", "age": 3}).answer == "decline"


@pytest.mark.parametrize(
    ("row", "fixed", "message"),
    [
        ({"incme": 1}, (), "no attribute `incme`\nhelp: did you mean `income`"),
        ({"Age": 1}, (), "did you mean `age`"),
        ({}, ["agee"], "no attribute `agee`\nhelp: did you mean `age`"),
        ({"age": "old"}, (), "`age` should be a number, but is `old`"),
        ({"income": "1,900.50"}, (), "did you mean `1900.5`"),
        ({"guarantor": "yes"}, (), "should be True or False, but is `yes`\n.* mean `True`"),
        ({"applied": "3 Jan 2024"}, (), "did you mean `'2024-01-03'`"),
        ({"paid": "much"}, (), "`paid` should be a number"),
        ({"job": 2}, (), "should be one of clerk, manager, self employed, but is `2`"),
        ([{}, {}], (), "takes one row, not 2 rows"),
        ("age=3", (), "is not a row"),
        (pd.DataFrame({"age": [1]}), (), "no column `income`"),
    ],
)
def test_bad_rows(row, fixed, message):
    with pytest.raises(rb.RulebridgeError, match=message):
        rb.parse(LOANS).explain(row, fixed=fixed)


def test_an_undeclared_value_is_pointed_out(notes):
    found = rb.parse(LOANS).explain({"job": "clrek"})

    assert "did you mean `clerk`?" in str(found)
    assert "did you mean `clerk`?" in notes.text


def test_names_and_values_stay_text_in_a_notebook():
    rules = rb.parse('"<i>": if "<b>" = "</script>" then "<u>" # <em>\notherwise "<s>"')
    page = rules.explain({"<b>": "</script>"})._repr_html_()

    assert "&lt;/script&gt;" in page
    assert not [tag for tag in ["<i>", "<b>", "</script>", "<u>", "<em>", "<s>"] if tag in page]


@pytest.mark.parametrize(
    ("argument", "name", "value"),
    [
        ("age=-2.5e1", "age", -25),
        ("'age = 030'", "age", 30),
        ("income=$1,234.50", "income", 1234.5),
        ("income=", "income", None),
        ("income=Unknown", "income", None),
        ("guarantor=Y", "guarantor", True),
        ("'applied=31 Jan 2024'", "applied", "2024-01-31"),
        ("'job=Self Employed'", "job", "self employed"),
        ("job=pilot", "job", "pilot"),
        ("'job=\"clrek\"'", "job", "clrek"),
    ],
)
def test_values_as_people_type_them(argument, name, value):
    report = json.loads(cli(f"explain {argument} --json").stdout)

    assert report["row"][name] == value
    assert bool(report["notes"]) == (value in ("pilot", "clrek"))


def test_names_with_spaces_and_equals_signs():
    rules = 'if "a=b" = "c=d" and a = "b" and "x y" = "01" then yes\notherwise no'

    assert "class = yes" in cli("explain a=b=c=d a=b 'x y=01'", rules).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("incme=3", "did you mean `income`?"),
        ("--fixed incme", "did you mean `income`?"),
        ("job=clrek", "did you mean `clerk`?"),
        ("age=old", "for `age`, `old` is not a number"),
        ("age=1e999", "is not a number"),
        ("income=2,500", "write `2500` or `2.5`"),
        ("applied=3/4/2024", "write `2024-04-03` or `2024-03-04`"),
        ("applied=2024-02-30", "is not a date"),
        ("guarantor=ture", "did you mean `true`?"),
        ("age 30", "`age` is not NAME=VALUE"),
        ("job=\udcff --json", "bytes that are not text"),
        ("age=1 age=2", "given twice"),
        ("decision=refer", "is what the rules decide"),
        ("--row 1", "go together"),
    ],
)
def test_bad_arguments(arguments, message):
    done = cli(f"explain {arguments}")

    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_row_of_a_file():
    Path("t.csv").write_text(
        "id,age,income,job,guarantor,applied\n1,17,,clerk,,\n2,40,3000,clerk,false,2024-01-01\n"
    )

    assert "decision = approve" in cli("explain --data t.csv --row 2").stdout
    assert "decision = refer" in cli("explain --data t.csv --row 1 age=18").stdout
    assert "t.csv has 2 rows" in cli("explain --data t.csv --row 3").stderr
