"""`explain` and `consult` on whole rule bases."""

import json
import random
from datetime import date
from itertools import product

import pytest

import rulebridge as rb
from rulebridge.analysis.explain.explaining import explain_values
from rulebridge.analysis.explain.trace import Consultation
from rulebridge.runtime import Decisions
from tests.analysis.test_explain import cli
from tests.helpers.bases import CREDIT, random_base, random_rows

APPLICANT = {"income": 1000, "debt": 500, "born": date(2004, 5, 1), "applied": date(2026, 1, 10)}
#: It has no formula, so few rows stand for all.
PLANT = """
attribute heat: number
attribute noise: {none, hum, rattle}
attribute leak: boolean
let hot = heat > 80
target faults: {bearing, seal}
policy all
if noise = rattle and hot = true then bearing
if leak = true then seal
target points: number
policy sum
if faults has bearing then 5
if faults has seal then 3
if heat > 60 then 1
target action: {run, watch, stop, scrap}
if points > 9 then scrap
if points >= 8 then stop
if points >= 3 then watch
otherwise run
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def values_of(model, rows):
    found = Decisions.of_rows(model, rows).values()
    return [{str(name): own[i] for name, own in found.items()} for i in range(len(rows))]


def asked(model, row):
    consultation, answers = Consultation(model), {}
    while links := consultation.next(answers):
        name = links[-1].needs
        assert name in model.inputs
        assert name not in answers
        answers[name] = row.get(name)
    return answers


def test_the_text_goes_down_the_chain():
    found = rb.parse(CREDIT).explain(APPLICANT, fixed=["born", "applied", "email"])

    assert (
        str(found)
        == """\
Conclusion: decision = refer
  reason = "Low score"
  limit is missing

Leading reasons:
  1. r1 (-35): burden > 0.4
  2. r2 (-20): age < 25

Rule r2: if score < 560 then refer with reason = "Low score"
  `score < 560` is true (score = 545)

Earlier rules that did not fire:
  r1 (decline): `flags has throwaway` is false (flags = [])

Step flags = []:
  Rules that did not fire:
    r1 (young): `age < 21` is false (age = 21)
    r2 (stretched): `debt > 3 * income` is false (debt = 500, income = 1000)
    r3 (throwaway): `email ends with "@example.org"` is unknown (email is missing)

Step score = 545:
  Terms:
    start: 600
    r1 (-35): `burden > 0.4` is true (burden = 0.5)
    r2 (-20): `age < 25` is true (age = 21)

Step age = 21: years(born, applied)
  born = 2004-05-01, applied = 2026-01-10

Step burden = 0.5: debt / income
  debt = 500, income = 1000

Other answers, with born, applied and email fixed:
  approve, if debt were 400 (not proven smallest)
  decline: no change gives it"""
    )
    assert "Step score = 545" in found._repr_html_()


@pytest.mark.parametrize(
    ("formula", "causes"),
    [
        ("a / (b - 2)", ("the divisor b - 2 is 0",)),
        ("a + gone * 2", ("gone is missing",)),
        ("if_missing(gone, 1) / (b - 2)", ("the divisor b - 2 is 0",)),
        ("if_missing(gone, a / (b - b))", ("gone is missing", "the divisor b - b is 0")),
    ],
)
def test_a_missing_value_has_its_causes(formula, causes):
    rules = rb.parse(f"let x = {formula}\nif x > 1 then high\notherwise low")
    (step,) = rules.explain({"a": 1, "b": 2}).steps

    assert (step.value, step.working.causes) == (None, causes)


def test_a_number_moves_either_way_and_a_list_gains_or_loses_items():
    rules, row = rb.parse(CREDIT), APPLICANT | {"debt": 4000}
    score = rules.decision("score").explain(APPLICANT, fixed=["born", "applied", "income"])
    flags = rules.decision("flags").explain(row, fixed=["applied", "income"])

    assert [(c.goal, c.answer, c.values) for c in score.changes] == [
        ("higher", 580, {"debt": 400}),
        ("lower", None, {}),
    ]
    assert [(c.goal, c.answer, c.values) for c in flags.changes[:2]] == [
        ("with young", ("young", "stretched"), {"born": date(2005, 1, 11)}),
        ("without stretched", (), {"debt": 3000}),
    ]


def test_without_formulas_a_change_is_proven_smallest():
    model = rb.parse(PLANT).model
    cells = {"heat": [50, 70, 90], "noise": ["none", "hum", "rattle"], "leak": [False, True]}
    rows = [dict(zip(cells, own, strict=True)) for own in product(*cells.values())]
    answers = [values["action"] for values in values_of(model, rows)]
    for row in rows:
        for change in explain_values(model, row).changes:
            giving = [r for r, answer in zip(rows, answers, strict=True) if answer == change.answer]
            fewest = min((sum(r[n] != row[n] for n in row) for r in giving), default=0)

            assert change.proven
            assert len(change.edits) == fewest
    text = str(explain_values(model, rows[1] | {"noise": "rattle"}))
    assert "stop, if heat were above 80\n  scrap: no change gives it" in text


def test_a_change_of_many_inputs_is_found():
    terms = "".join(f"if a{i} / 2 > 5 then 1\n" for i in range(16))
    rules = rb.parse(
        f"target s: number\npolicy sum\n{terms}target d\nif s > 13 then y\notherwise n"
    )
    (change,) = rules.explain({f"a{i}": 1 for i in range(16)}).changes

    assert list(change.values.values()) == [11] * 14


def test_a_change_that_sampling_misses_is_not_denied():
    rules = rb.parse("if a * a = 2 * b * b + 0.123456789 then hit\notherwise miss")

    assert not rules.explain({"a": 1, "b": 1}).changes[0].proven


@pytest.mark.parametrize("seed", range(25))
def test_random_bases_are_explained_as_they_run(seed):
    model = rb.parse(random_base(seed)).model.pruned
    (row,) = random_rows(model, seed, 1)
    fixed = list(model.inputs)[: seed % 3]
    found = explain_values(model, row, fixed=fixed)

    assert [found.values] == values_of(model, [row])
    assert json.dumps(found.to_dict())
    assert found.render(all_rules=True)
    assert found._repr_html_()
    others = [own | {name: row.get(name) for name in fixed} for own in random_rows(model, 0, 200)]
    seen = {values[model.name] for values in values_of(model, others)}
    for change in found.changes:
        assert change.edits or change.goal or not change.proven or change.answer not in seen
    for change in (change for change in found.changes if change.edits):
        assert change.values.keys() <= model.inputs.keys() - set(fixed)
        assert values_of(model, [row | change.values])[0][model.name] == change.answer
        assert change.answer != found.answer


@pytest.mark.parametrize("seed", range(100, 130))
def test_what_a_consultation_leaves_out_changes_nothing_that_it_shows(seed):
    model = rb.parse(random_base(seed)).model.pruned
    row, *others = random_rows(model, seed, 60)
    answers = asked(model, row)
    found = explain_values(model, answers, unasked=model.inputs.keys() - answers)

    assert str(found)
    for values in values_of(model, [other | answers for other in others]):
        assert found.values.items() <= values.items()
    for change in (change for change in found.changes if change.edits):
        changed = [other | answers | change.values for other in random.Random(0).sample(others, 9)]
        assert {values[model.name] for values in values_of(model, changed)} == {change.answer}


@pytest.mark.parametrize(
    ("rules", "row", "questions"),
    [
        # The list's other rules cannot matter, and nor can the score.
        (CREDIT, {"email": "a@example.org"}, "email"),
        # Without the 35 points, the score cannot fall below 560.
        (CREDIT, {"email": "a@b.c", "debt": 1, "income": 10}, "email debt income"),
        # The ratio is missing whatever the income is, but the output needs that.
        (CREDIT, {"email": "a@b.c"}, "email debt income"),
        (CREDIT.replace("4 * income", "4"), {"email": "a@b.c"}, "email debt"),
        ("if if_missing(a, b) > 1 then x\notherwise y", {"a": 1}, "a"),
        ("if if_missing(a, b) > 1 then x\notherwise y", {}, "a b"),
        ("target n: number\nif a > 1 then b * 2\notherwise c * 2", {"a": 0}, "a c"),
        ("target t\noutput o: number\nif a > 1 then x with o = 1\notherwise x", {}, "a"),
        (
            "target t\npolicy vote\noutput o: number\nif a > 1 then x with o = 1\n"
            "if b > 1 then x weight 2 with o = 2\notherwise x",
            {"b": 2},
            "b",
        ),
        (
            "target risk\nif a > 1 then high\nif b > 1 then medium\notherwise low\n"
            "target t\nif risk = high then x\notherwise y",
            {"a": 0},
            "a",
        ),
    ],
)
def test_an_input_is_asked_for_only_while_it_can_matter(rules, row, questions):
    assert list(asked(rb.parse(rules).model, row)) == questions.split()


def test_consult_puts_the_question_and_why_shows_the_chain():
    result = cli("consult email=a@b.c debt=100", CREDIT, input="why\n1000\n")

    assert (
        """\
What is the monthly income? (a number) why
Trying rule r2 of decision: if score < 560 then refer with reason = "Low score"
Trying rule r1 of score: if burden > 0.4 then -35
Working out: let burden = debt / income
"""
        in result.stdout
    )
    assert "decision = approve\n  reason is missing\n  limit = 4000\n" in result.stdout
    assert "`score < 560` is false (score is from 580 to 600)" in result.stdout
    assert "Step burden = 0.1: debt / income" in result.stdout


def test_a_classifier_has_its_question_too():
    rules = 'attribute a: number ask "How many?"\nif a > 1 then x\notherwise y'

    assert "How many? (a number) 2\n" in cli("consult", rules, input="2\n").stdout


@pytest.mark.parametrize("command", ["explain", "consult"])
def test_one_decision_of_several(command):
    line = f"{command} --decision score --json income=1 debt=1 born=unknown"

    assert json.loads(cli(line, CREDIT).stdout)["answer"] == 565


@pytest.mark.parametrize("argument", ["burden=0.5", "--fixed burden"])
def test_a_step_is_no_input(argument):
    result = cli(f"explain {argument}", CREDIT)

    assert result.exit_code == 2
    assert "`burden` is worked out by the rules" in result.stderr
    assert "it comes from `income`, `debt`" in result.stderr
