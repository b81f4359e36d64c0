"""Whole rule bases as Python and JavaScript modules."""

import importlib.util
import json
import math
import subprocess
import sys
from datetime import date

import pytest

import rulebridge as rb
from rulebridge.runtime.decisions import Decisions
from tests.formats.javascript.test_writer import evaluated
from tests.helpers import engines
from tests.helpers.bases import CREDIT, random_base, random_rows

both = pytest.mark.parametrize("engine", ["python", "node"])


def decided(engine, text, rows):
    answers = engines.answers(engine, rb.parse(text), rows)
    assert [answer.error for answer in answers if answer.error] == []
    return [answer.values for answer in answers]


def assert_agrees(engine, rules, rows):
    model = rules.model
    reference = Decisions.of_rows(model, rows)
    values, names = reference.values(), reference.names().tolist()
    shares = reference.probabilities().to_numpy() if model.has_probabilities else None
    for number, answer in enumerate(engines.answers(engine, rules, rows)):
        own = {str(name): column[number] for name, column in values.items()}
        expected = {name: list(v) if isinstance(v, tuple) else v for name, v in own.items()}
        assert answer.error is None
        assert (answer.label, answer.rule) == (expected[model.name], names[number])
        assert model.is_classifier or list(answer.values.items()) == list(expected.items())
        if shares is None or math.isnan(shares[number][0]):
            assert answer.probabilities is None
        else:
            given = [answer.probabilities[label] for label in rules.classes]
            assert given == pytest.approx(shares[number], abs=1e-12)


@both
def test_the_credit_policy(engine):
    young = {"income": 1000, "debt": 500, "born": date(2004, 5, 1), "applied": date(2026, 1, 10)}
    rows = [young, {"income": 0, "debt": 1, "email": "a@example.org"}, {"income": 9000}]
    nothing = {"burden": None, "age": None, "score": 600}

    first, second, third = decided(engine, CREDIT, rows)

    assert list(first) == ["burden", "age", "score", "flags", "decision", "reason", "limit"]
    assert list(first.values()) == [0.5, 21, 545, [], "refer", "Low score", None]
    assert second == nothing | {
        "flags": ["stretched", "throwaway"],
        "decision": "decline",
        "reason": "Throwaway address",
        "limit": 0,
    }
    assert third == nothing | {"flags": [], "decision": "approve", "reason": None, "limit": 20000}


@both
def test_random_bases_agree_with_the_library(engine):
    for seed in range(40):
        rules = rb.parse(random_base(seed))
        assert_agrees(engine, rules, random_rows(rules.model, seed, 30))


@both
@pytest.mark.parametrize(
    ("formula", "pairs"),
    [
        ("round(x)", {0.49999999999999994: 0, 2.5: 3, -2.5: -3, math.inf: math.inf, None: None}),
        ("floor(x)", {-1e-20: -1, 2.9: 2, -math.inf: -math.inf, None: None}),
        ("6 / x / 2", {0: None, 3: 1}),
        ("x / 0", {1: None}),
        ("min(1, x)", {None: None, 0: 0}),
        ("max(x, 1)", {None: None, 0: 1}),
        ("if_missing(1 / x, 7)", {0: 7, 2: 0.5}),
    ],
)
def test_arithmetic_at_its_edges(engine, formula, pairs):
    found = decided(engine, f"let y = {formula}\notherwise a", [{"x": x} for x in pairs])

    assert [values["y"] for values in found] == list(pairs.values())


@both
def test_a_probability_far_from_even(engine):
    rules = rb.parse("target t: {a, b}\nprobability a = logistic(x)\nif y > 0 then a")
    rows = [{"x": x, "y": 1} for x in (-1000, 0, 1000, None)] + [{"x": 0}]

    shares = [answer.probabilities for answer in engines.answers(engine, rules, rows)]

    assert shares == [{"a": 0, "b": 1}, {"a": 0.5, "b": 0.5}, {"a": 1, "b": 0}, None, None]


CLASHING = """__proto__ constructor rule fired votes scores similarity every_step everyStep nan
isnan exp orNull daysBetween decideScore evaluate row float NaN Math date""".split()  # noqa: SIM905


@both
@pytest.mark.parametrize("policy", ["first", "vote", "closest", "all"])
def test_names_that_the_module_has_too(engine, policy):
    lets = "".join(f"let `{name}` = x / {n}\n" for n, name in enumerate(CLASHING, start=1))
    tests = " and ".join(f"`{name}` > 0" for name in CLASHING)
    text = f"{lets}target score: {{a, b}}\npolicy {policy}\nif {tests} and score > 1 then a"

    assert_agrees(engine, rb.parse(text + "\notherwise b"), [{"x": 1, "score": 2}, {"x": 1}, {}])


@both
def test_a_whole_base_takes_only_days_of_the_calendar(engine):
    days = [
        f"{y}-{m:02}-{d:02}" for y in ("0000", 2023, 2024) for m in range(14) for d in range(33)
    ]
    rules = rb.parse("let n = days(2023-01-01, d)\notherwise a")

    answers = engines.answers(engine, rules, [{"d": day} for day in days])

    assert [answer.values["n"] for answer in answers if not answer.error] == list(range(365 + 366))


def test_only_decide_reads_what_the_main_decision_does_not_need():
    rules = rb.parse("let twice = 2 * y\nif x > 1 then a")
    module, row = engines.python_module(rules), {"x": 2, "y": "many"}

    assert module["predict"](row) == evaluated(rules, f"predict({json.dumps(row)})") == "a"
    with pytest.raises(ValueError, match="'y' must be a number"):
        module["decide"](row)


def test_a_list_is_explained_by_all_its_rules_and_has_no_probabilities():
    rules = rb.parse("policy all\nif x > 1 then a\nbig: if x > 2 * y then b\nif x > 9 then c")
    module = engines.python_module(rules)
    why = {"prediction": ["a", "b"], "rule": ["r1", "big"], "condition": ["x > 1", "x > 2 * y"]}

    assert module["explain"]({"x": 3, "y": 1}) == evaluated(rules, "explain({x: 3, y: 1})") == why
    with pytest.raises(ValueError, match="has no probabilities"):
        module["predict_proba"]({})


def test_typicality_is_that_of_the_main_decision():
    rules = rb.parse("let y = 2 * x > 2\npolicy closest\nif like (y = true, z = a) by 1/2 then a")
    rows = [{"x": 2, "z": "a"}, {"x": 2}, {}]

    assert list(map(engines.python_module(rules)["typicality"], rows)) == [1, 0, -1]
    assert evaluated(rules, f"{json.dumps(rows)}.map(typicality)") == [1, 0, -1]


def test_a_plain_classifier_has_decide_too():
    rules = rb.parse("target t: {a}\nif x > 1 then a")
    decide = engines.python_module(rules)["decide"]
    expected = [{"t": "a"}, {"t": None}]

    assert (
        [decide({"x": 2}), decide({})] == evaluated(rules, "[{x: 2}, {}].map(decide)") == expected
    )


@pytest.mark.parametrize("target", ["python", "javascript"])
def test_each_comment_is_kept_and_each_step_written_once(target):
    text = """# c-top

        attribute x: number  # c-column
        # c-let
        let y = x * 77
        target first: {a}  # c-target
        output why: text  # c-output
        early: if y > 1 then a  # c-rule
        target second: {b}
        if first = a and y > 2 then b
        otherwise b  # c-default

        # c-end"""

    code = rb.parse(text).export(target)

    comments = "top column let target output rule default end".split()  # noqa: SIM905
    assert [code.count(f"c-{comment}") for comment in comments] == [1] * len(comments)
    assert (code.count("* 77"), code.lower().count("rule early")) == (1, 1)


@both
def test_a_long_chain_grows_in_proportion(engine):
    lets = "".join(f"let v{n + 1} = max(v{n}, v{n} + 1)\n" for n in range(300))

    (values,) = decided(engine, f"{lets}if v300 > 1 then a", [{"v0": 0}])

    assert values["v300"] == 300


@pytest.mark.parametrize("command", ["mypy --strict", "ruff check --isolated --select F,I,B,UP"])
def test_python_passes_the_checkers(command, tmp_path):
    tool, *flags = command.split()
    engines.require(importlib.util.find_spec(tool), tool)
    for number, text in enumerate([CREDIT, *map(random_base, range(25))]):
        (tmp_path / f"m{number}.py").write_bytes(rb.parse(text).export("python").encode())

    done = subprocess.run(
        [sys.executable, "-m", tool, *flags, "."], cwd=tmp_path, capture_output=True
    )

    assert (done.returncode, done.stderr) == (0, b""), done.stdout.decode()


def test_two_javascript_exports_load_side_by_side_under_their_names():
    node = engines.started("node")
    node.write_files(
        {
            "a.mjs": rb.parse(CREDIT).export("javascript", name="credit"),
            "b.mjs": rb.parse("otherwise fine").export("javascript", name="sum"),
        }
    )
    script = """import { credit } from "./a.mjs"; import { sum } from "./b.mjs";
        console.log(credit.decide({}).score, sum.predict({}));"""

    assert node.call("node", "--input-type=module", stdin=script).stdout == "600 fine\n"


@pytest.mark.parametrize("name", ["my rules", "class", "predict", "1st", ""])
def test_javascript_refuses_a_name_that_it_cannot_export(name):
    with pytest.raises(rb.RulebridgeError, match="cannot export the rules under the name"):
        rb.parse(CREDIT).export("javascript", name=name)


def test_python_says_that_its_file_gives_it_its_name(caplog):
    rules = rb.parse(CREDIT)

    assert rules.export("python", name="credit") == rules.export("python")
    assert "save it as `credit.py`" in caplog.text
