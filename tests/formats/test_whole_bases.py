"""Whole rule bases through `verify`, in every engine that runs them."""

import json
from contextlib import nullcontext

import pytest

import rulebridge as rb
from rulebridge.analysis.cases import cases_for
from tests.formats.dmn.test_whole_bases import crisp_base
from tests.helpers import engines
from tests.helpers.base_mutants import Trial, base_mutants
from tests.helpers.bases import CREDIT, random_base, random_rows

ENGINES = [each for each in engines.EXPORTS if each.values[0] != "jpmml"]
EVERY_STEP = {"table": "t", "steps": True, "rule": True}


@pytest.fixture
def verify(monkeypatch):
    """`rb.verify` in the engines that all tests share, with every step in SQL."""
    monkeypatch.setattr(
        "rulebridge.formats.verify.find", lambda _, name: nullcontext(engines.started(name))
    )

    def run(rules, engine, **options):
        to = engines.TARGET_OF[engine]
        if to == "sql" and not options:
            options = EVERY_STEP | {"probabilities": rules.model.picks_a_class}
        return rb.verify(rules, to, engine=engine, **options)

    return run


@pytest.mark.parametrize("engine", ENGINES)
def test_the_example(verify, engine):
    result = verify(rb.parse(CREDIT), engine)

    assert result.ok, result
    assert result.complete
    assert (result.uncompared, result.unreached, result.hidden) == ((), (), ())
    assert result.unmet == ("the threshold of `score < 560` in rule r2 of decision",)


@pytest.mark.parametrize("seed", range(100, 103))
@pytest.mark.parametrize("engine", ENGINES)
def test_random_bases(verify, engine, seed):
    text = crisp_base(seed) if engine == "feelin" else random_base(seed)
    result = verify(rb.parse(text), engine)

    assert result.ok, result
    assert result.uncompared == ()


def test_an_expression_has_only_the_answer_and_the_report_says_so():
    result = rb.verify(rb.parse(CREDIT), "sql")

    assert result.ok
    assert result.uncompared == ("burden", "age", "score", "flags", "reason", "limit")
    assert "the threshold of `age < 21` in rule r1 of flags" in result.hidden
    assert "does not give `burden`" in str(result)


def deployed(tmp_path, text, to="python", edit=lambda code: code, **options):
    file = tmp_path / "deployed"
    file.write_text(edit(rb.parse(text).export(to, **options)), encoding="utf-8")
    return file


@pytest.mark.parametrize(("to", "options"), [("python", {}), ("sql", EVERY_STEP)])
def test_the_first_step_that_differs_is_named(tmp_path, to, options):
    file = deployed(tmp_path, CREDIT.replace("debt / income", "debt * income"), to, **options)
    result = rb.verify(rb.parse(CREDIT), to, file=file)

    assert {(each.differs_in, each.step) for each in result.mismatches} == {("step", "burden")}
    assert " burden = " in str(result)
    listed = json.loads(json.dumps(result.to_dict(), default=str))["mismatches"][0]
    assert listed["expected"]["values"]["burden"] != listed["actual"]["values"]["burden"]


@pytest.mark.parametrize(
    ("right", "wrong", "step"),
    [
        ("burden > 0.4", "burden >= 0.4", "score"),
        ("debt > 3 * income", "debt >= 3 * income", "flags"),
        ("ends with", "contains", "flags"),
        ("years(born, applied)", "floor(days(born, applied) / 365.25)", "age"),
        ("debt / income", "if_missing(debt / income, 0)", "burden"),
        ("20000)", "20001)", "limit"),
        ('"Low score"', '"low score"', "reason"),
    ],
)
def test_a_slip_in_a_deployed_file_is_caught(tmp_path, right, wrong, step):
    result = rb.verify(
        rb.parse(CREDIT), "python", file=deployed(tmp_path, CREDIT.replace(right, wrong))
    )

    assert {each.step for each in result.mismatches} == {step}


def test_the_export_of_each_mutant_of_the_example_fails(tmp_path):
    rules, file = rb.parse(CREDIT), tmp_path / "mutant.sql"
    passed = []
    for kind, mutant in base_mutants(rules.model):
        file.write_text(rb.RuleSet(mutant).export("sql", **EVERY_STEP), encoding="utf-8")
        if rb.verify(rules, file=file, cases=400):
            passed.append(kind)

    # The two whole numbers of the sum add up alike in either order, and no score is 560.
    assert passed == ["order", "comparison"]


def test_a_file_that_lacks_a_step_fails(tmp_path):
    text = "let twice = 2 * x\nif x > 1 then a\notherwise b"
    result = rb.verify(
        rb.parse(text), "python", file=deployed(tmp_path, text.replace("twice", "t"))
    )

    assert not result.ok
    assert "does not give twice" in str(result)


def test_a_wrong_logistic_is_caught(tmp_path):
    text = "target t: {a, b}\nprobability a = logistic(x / 20)\nif x > 1 then a\notherwise b"
    result = rb.verify(rb.parse(text), "python", file=deployed(tmp_path, text.replace("20", "21")))

    assert {each.differs_in for each in result.mismatches} == {"probabilities"}


def test_the_users_rows_are_run_too():
    rules = rb.parse(CREDIT)
    result = rb.verify(rules, "python", data=random_rows(rules.model, 0, 50), cases=10)

    assert (result.ok, result.rows, result.complete) == (True, 50, False)
    assert result.cases <= 10


def test_a_rule_that_no_row_reaches_is_named_with_its_decision():
    text = "target a: {p, q}\nif x > 1 then p\nif x > 2 then q\ntarget b\nif a = p then yes"

    assert rb.verify(rb.parse(text), "python").unreached == ("a.r2",)


def test_the_cases_have_each_awkward_value_of_a_function():
    model = rb.parse(
        "let a = round(x / 4)\nlet b = years(p, q)\nlet c = 1 / (y - 7.3)\notherwise z"
    ).model
    rows = [case.row for case in cases_for(model, 20_000, model.chain.results).cases]
    built = [row for row in rows if row]
    dates = {
        (r["p"].month, r["p"].day, r["q"].month, r["q"].day) for r in built if r["p"] and r["q"]
    }

    assert {2, 6} <= {row["x"] % 8 for row in built if row["x"]}
    assert {(2, 29, 2, 28), (2, 29, 3, 1)} <= dates
    assert 7.3 in [row["y"] for row in built]


def test_no_case_overflows():
    model = rb.parse("target t: number\nif x > 1e300 then x * 1e10\notherwise 0").model
    built = cases_for(model, 20_000)

    assert all(
        abs(case.row.get("x") or 0) < 1e290
        for case in built.cases
        if case.row.get("x") == case.row.get("x")
    )
    assert "a row for rule r1" in built.unmet


def test_the_cases_catch_what_many_random_rows_catch():
    caught = missed = 0
    for seed in range(5):
        model = rb.parse(random_base(seed)).model
        names = model.chain.results
        cases = Trial(model, [case.row for case in cases_for(model, 20_000, names).cases], names)
        others = Trial(model, random_rows(model, seed, 2000), names)
        for _, mutant in base_mutants(model):
            is_caught = cases.shows(mutant)
            caught += is_caught
            missed += not is_caught and others.shows(mutant)

    assert caught > 200
    assert missed <= caught / 100


NAMED_THRESHOLDS = {
    "python": (("def predict(", "adult = 21\n\n\ndef predict("), ("age < 18.0", "age < adult")),
    "prolog": (
        ("% Decision rules", ":- module(loans, [classify/2]).\nadult(21).\n% Decision rules"),
        ("Age < 18", "adult(Adult), Age < Adult"),
    ),
    "clips": (
        ("(deftemplate case", "(defglobal ?*adult* = 21)\n(deftemplate case"),
        ("?age 18", "?age ?*adult*"),
    ),
}


@pytest.mark.parametrize("engine", ["python", "swipl", "clipspy"])
@pytest.mark.parametrize("lets", ["", "let twice = 2 * debt\n"], ids=["classifier", "whole base"])
def test_an_edited_file_agrees_with_its_own_import(tmp_path, engine, lets):
    engines.started(engine)
    to, file = engines.TARGET_OF[engine], tmp_path / "deployed"
    code = rb.parse(f"{lets}if age < 18 then a\notherwise b").export(to)
    if to == "clips" and lets:
        code = code.replace("18.0", "18")
    for old, new in NAMED_THRESHOLDS[to]:
        assert old in code
        code = code.replace(old, new, 1)
    file.write_text(code, encoding="utf-8")
    back = rb.parse(code, to)

    result = rb.verify(back, to, file=file, engine=engine)

    assert result.ok, result
    assert result.uncompared == ("adult",)
    assert "a mistake there shows only where it changes another result" in str(result)
    assert not rb.verify(rb.parse(str(back).replace("21", "22")), to, file=file, engine=engine)
