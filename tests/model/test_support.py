"""A policy that nothing has been told of is refused, and never taken for another."""

import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.formats import ENGINES, WRITABLE
from rulebridge.model import POLICIES, Policy
from tests.helpers.paths import EXAMPLES

TEXT = "target y\npolicy unheard\nif x > 1 then a\nif x > 2 then b\notherwise c\n"
TABLE = pd.DataFrame({"x": [0, 2, 3], "y": ["c", "a", "b"]})
USES = {
    "check": rb.check,
    "diff": lambda rules: rb.diff(rb.parse("otherwise c"), rules),
    "simplify": rb.simplify,
    "refine": lambda rules: rb.refine(rules, TABLE),
    "graph": rb.RuleSet.graph,
    "explain": lambda rules: rules.explain({"x": 3}),
    "report": rb.report,
    "diff_report": lambda rules: rb.diff_report(rules, rules),
    "template": lambda rules: rules.export(template=EXAMPLES / "templates" / "lua.j2"),
    **{f"export {to}": lambda rules, to=to: rules.export(to) for to in WRITABLE},
    **{f"verify {to}": lambda rules, to=to: rb.verify(rules, to) for to in ENGINES},
}


class Unheard(Policy):
    summary = "the second rule decides if it fires"

    def decide(self, model, block):
        return np.where(block.holds(model.conditions[1]), 1, len(model.rules))


@pytest.fixture
def rules(monkeypatch):
    monkeypatch.setitem(POLICIES, "unheard", Unheard("unheard"))
    return rb.parse(TEXT)


def test_it_predicts_and_prints(rules):
    assert rules.predict(TABLE).tolist() == ["c", "c", "b"]
    assert "policy unheard" in str(rb.RuleSet(rules.model))
    assert Unheard.summary in rules._repr_html_()


@pytest.mark.parametrize("use", USES)
def test_each_export_and_analysis_refuses_it(rules, use):
    with pytest.raises(rb.RulebridgeError, match="does not support `policy unheard`"):
        USES[use](rules)


def test_consult_refuses_it(rules, tmp_path):
    rules.save(tmp_path / "x.rules")
    result = CliRunner().invoke(main, ["consult", str(tmp_path / "x.rules")], input="3\n")

    assert result.exit_code == 2
    assert "does not support `policy unheard`" in result.stderr


def test_a_database_does_not_run_it_as_sql(rules, tmp_path):
    with sqlite3.connect(tmp_path / "x.db") as database:
        TABLE.to_sql("cases", database, index=False)
    database.close()

    assert rules.predict(rb.open_table(tmp_path / "x.db")).tolist() == ["c", "c", "b"]


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_is_its_name_and_survives_pickling(name):
    model = rb.parse(f"policy {name}\notherwise 1").model

    assert model.policy == name
    assert pickle.loads(pickle.dumps(model)).policy is model.policy
