import importlib.util
import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import rulebridge as rb
from rulebridge.ast import Policy
from tests import engines
from tests.strategies import WRONG, models_with_rows
from tests.test_text import RELEASED


@given(models_with_rows())
def test_the_python_export_gives_the_same_probabilities_and_rule(case):
    model, rows = case
    rules = rb.RuleSet(model)
    module = engines.python_module(rules)

    for row, name, shares in zip(
        rows, rules.fired(rows), rules.predict_proba(rows).to_numpy(), strict=True
    ):
        if model.policy is Policy.CLOSEST:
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


@pytest.mark.parametrize("path", sorted(RELEASED.parent.glob("*.rules")), ids=lambda p: p.stem)
def test_the_python_export_passes_ruff_and_strict_mypy(path, tmp_path):
    (tmp_path / "exported.py").write_bytes(rb.load(path).export("python").encode())

    for tool, *flags in (["ruff", "check"], ["mypy", "--strict"]):
        engines.require(importlib.util.find_spec(tool), tool)
        command = [sys.executable, "-m", tool, *flags, "exported.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_python_runs_without_any_package(tmp_path):
    (tmp_path / "claims.py").write_bytes(rb.load(RELEASED).export("python").encode())
    code = "import claims; print(claims.predict({'amount': 1e6}))"

    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=tmp_path, capture_output=True)

    assert done.stdout.split() == [b"inspect"]
