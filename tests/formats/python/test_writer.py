import importlib.util
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import rulebridge as rb
from rulebridge.formats.running import EngineError
from rulebridge.model import CLOSEST, PICKING_POLICIES, Comments
from tests.helpers import engines
from tests.helpers.strategies import WRONG, models, models_with_rows
from tests.language.test_text import RELEASED


@given(models_with_rows())
def test_the_python_export_gives_the_same_probabilities_and_rule(case):
    model, rows = case
    rules = rb.RuleSet(model)
    module = engines.python_module(rules)

    for row, name, shares in zip(
        rows, rules.fired(rows), rules.predict_proba(rows).to_numpy(), strict=True
    ):
        if model.policy is CLOSEST:
            assert module["typicality"](row) == rules.typicality(row)[0]
        assert module["explain"](row)["rule"] == name
        assert module["predict_proba"](row) == (
            name and dict(zip(rules.classes, shares, strict=True))
        )


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_python_raises_on_a_wrong_type(condition, value):
    with pytest.raises(ValueError, match="'x' must be"):
        engines.python(rb.parse(f"if {condition} then a\notherwise b"), [{"x": value}])


def test_python_takes_values_from_numpy_and_pandas():
    rules = rb.parse("if x > 1 then a\nif d = 2024-01-01 then b\nif ok = true then c\notherwise z")
    rows = [
        {"x": np.int64(2)},
        {"x": pd.NA, "d": datetime(2024, 1, 1, 23)},
        {"x": np.float32("nan"), "d": pd.NaT, "ok": np.True_},
        {"ok": pd.NA, "d": np.datetime64("2024-01-01T10:00")},
    ]

    assert engines.python(rules, rows) == engines.library(rules, rows) == ["a", "b", "c", "b"]


def test_python_checks_a_column_that_the_deciding_rule_does_not_need():
    with pytest.raises(ValueError, match="'y' must be a number, not 'old'"):
        engines.python(rb.parse("if x > 1 then a\nif y > 1 then b"), [{"x": 2.0, "y": "old"}])


def test_python_takes_true_and_false_as_1_and_0():
    rules = rb.parse("if x = 1 then a\nif x = 0 then b")
    rows = [{"x": x} for x in (True, False, np.True_)]

    assert engines.python(rules, rows) == engines.library(rules, rows) == ["a", "b", "a"]


def test_python_widens_every_number_to_a_double():
    rules = rb.parse("if x > 9007199254740992 then a\nif x > 0.1 then b\notherwise c")
    rows = [{"x": x} for x in (2**53 + 1, 2**53 + 2, Decimal("0.1"), np.float32(0.1), "0.2")]

    assert engines.python(rules, rows) == ["b", "a", "c", "b", "b"]


def test_python_explains_with_the_whole_text_of_a_long_rule():
    condition = " and ".join(f'"a \\\\ {n}" > {n}' for n in range(30))
    module = engines.python_module(rb.parse(f"long: if {condition} then a"))

    assert module["explain"]({f"a \\ {n}": 99 for n in range(30)}) == {
        "prediction": "a",
        "rule": "long",
        "condition": condition,
    }


def test_python_compiles_a_rule_with_thousands_of_graded_members():
    members = ", ".join(f"c{n} = a" for n in range(3100))
    rules = rb.parse(f"policy closest\nif like ({members}) by 1/3100 then a\notherwise b")

    assert engines.python(rules, [{"c7": "a"}, {}]) == ["a", "b"]


#: A checker can tell that some of these tests are settled. The last needs several lines.
NEEDLESS_TESTS = f"""attribute b: boolean attribute t: text attribute x: number attribute d: date
attribute r: low < high
if b = true and b = false or t = a and t = z or x = 1 and x = 2 or x > 1 and r < low then a
if d is missing and d > 2024-01-01 or t is missing and t in {{a, z}} then a
if b = true then a
if b = true or x in {set(range(99))} then b"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """A folder of exports: the released files, random models, and names that could clash."""
    texts = [path.read_text("utf-8") for path in sorted(RELEASED.parent.glob("*.rules"))]
    # Each starts with a comment that is too long for a line.
    found = [rb.parse(text.partition("\n")[2]).model for text in texts]
    for policy in PICKING_POLICIES.values():
        settings(max_examples=30)(given(models(policy))(lambda model: found.append(model)))()
        names = "type float str int bool list tuple votes isnan l o self sum min predict"
        tests = [f"{name} > 1" for name in names.split()] + ["t = a", "b = true", "d = 2024-01-01"]
        text = f"policy {policy}\nif at least 2 of ({', '.join(tests)}) then a"
        found.append(rb.parse(text).model)
    found.append(rb.parse(NEEDLESS_TESTS).model)
    orders = Comments(("type: loan", "type: ignore", "noqa", "mypy: what", "ruff: noqa: 1", ""))
    rules = tuple(replace(rule, comments=orders) for rule in found[0].rules)
    found.append(replace(found[0], rules=rules, header=tuple(orders)))
    folder = tmp_path_factory.mktemp("exports")
    for number, model in enumerate(found):
        (folder / f"m{number}.py").write_bytes(rb.RuleSet(model).export("python").encode())
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "mypy --strict",
        "ruff check --isolated",
        "ruff check --isolated --select E,F,W,I,B,UP,SIM,RET,C4,PIE,N",
    ],
)
def test_python_exports_pass_the_checkers(modules, command):
    tool, *flags = command.split()
    engines.require(importlib.util.find_spec(tool), tool)

    done = subprocess.run(
        [sys.executable, "-m", tool, *flags, "."], cwd=modules, capture_output=True
    )

    assert (done.returncode, done.stderr) == (0, b""), done.stdout.decode()


def test_python_runs_without_any_package(tmp_path):
    (tmp_path / "claims.py").write_bytes(rb.load(RELEASED).export("python").encode())
    code = "import claims; print(claims.predict({'amount': 1e6}))"

    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=tmp_path, capture_output=True)

    assert done.stdout.split() == [b"inspect"]


def deployed(code, rows):
    return engines.started("python").run(rb.parse("if x > 1 then a").model, code, rows)


def test_the_python_engine_needs_only_predict_and_ignores_what_is_printed():
    code = "print('[é')\ndef predict(row):\n    print(row)\n    return 'a' if 1 / row['x'] else 0"

    good, bad = deployed(code, [{"x": 1}, {"x": 0}])

    assert (good.label, good.rule, good.probabilities, good.error) == ("a", None, None, None)
    assert bad.error == "ZeroDivisionError: division by zero (line 4)"


def test_the_python_engine_gives_the_rule_and_probabilities():
    rules = rb.parse("big: if x > 1 then 2024-01-01 [2024-01-01 1]\notherwise 2024-01-02")

    (answer,) = engines.answers("python", rules, [{"x": float("inf")}])

    assert (answer.label, answer.rule) == (rules.classes[0], "big")
    assert answer.probabilities == dict(zip(rules.classes, [0.75, 0.25], strict=True))


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("\ndef predict(row)", r"(?s)line 2.*SyntaxError"),
        ("import numpy", "No module named 'numpy'"),
        ("raise SystemExit(0)", "SystemExit"),
        ("x = 1", "no function `predict`"),
        ("import os\ndef predict(row): os._exit(0)", "ended the program"),
    ],
)
def test_python_that_does_not_load_is_an_engine_error(code, says):
    with pytest.raises(EngineError, match=says):
        deployed(code, [{}])
