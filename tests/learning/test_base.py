"""Learning and refining one decision of a larger file."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.learning import examples

FORMULAS = "# From the data sheet.\nlet load   = amps / rated  # a share\n"
SIGNS = """\
attribute amps: number
attribute rated: number
attribute noise: {hum, bang}

let load = amps / rated

target signs: {strained, loud}
policy all
if load > 1.2 then strained
if noise = bang then loud
"""
FAULT = "\ntarget fault: {none, overload}\nif amps > 2 * rated then overload\notherwise none\n"
ACTION = "\ntarget action\nif fault = overload then stop  # at once\notherwise  run\n"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rated = rng.uniform(5, 80, 600).round()
    amps = (rated * rng.uniform(0.6, 1.6, 600)).round(1)
    fault = np.where(amps / rated > 1.2, "overload", "none")
    noise = rng.choice(["hum", "bang"], 600)
    return pd.DataFrame({"amps": amps, "rated": rated, "noise": noise, "fault": fault})


def test_a_formula_makes_one_rule_of_many_and_the_base_stays_as_typed(table):
    rules = rb.learn(table, "fault", base=rb.parse(FORMULAS))

    assert (len(rules), list(rules.model.tested)) == (1, ["load"])
    assert len(rb.learn(table, "fault")) > 4
    assert rules.evaluate(table).accuracy == 1
    assert FORMULAS in str(rules)
    assert str(rules.recount(table)) == str(rules)


@pytest.mark.parametrize("learner", ["list", "ila", "rulearner", "fcls"])
def test_each_learner_can_test_an_earlier_conclusion(table, learner):
    base = rb.parse(SIGNS)

    rules = rb.learn(table, "fault", base=base, learner=learner, ignore=["load", "amps", "rated"])

    assert "signs has strained" in str(rules)
    assert str(rules).startswith(SIGNS)
    assert rules.evaluate(table).accuracy == 1
    assert rules.decision("signs").model.main == base.model.main


def test_a_step_hides_a_column_and_one_that_uses_the_target_is_left_out(table):
    base = rb.parse(FORMULAS + "let leak = fault = overload\nlet other = volts * 2\n")

    rules = rb.learn(table.assign(load=table["fault"] == "none"), "fault", base=base)

    assert list(rules.model.tested) == ["load"]
    assert set(rules.model.pruned.inputs) == {"amps", "rated"}


def test_a_base_without_a_target_line_gets_one(table):
    rules = rb.learn(
        table, "fault", base=rb.parse("if amps / rated > 1.2 then high\notherwise low")
    )

    assert list(rules.model.tested) == ["class"]


def test_a_target_that_the_base_has_is_refused(table):
    with pytest.raises(rb.RulebridgeError, match="`refine`"):
        rb.learn(table, "fault", base=rb.parse(SIGNS + FAULT))


def test_the_command_learns_from_a_sample_and_counts_all_rows(table, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MOST_ROWS", 200)
    monkeypatch.chdir(tmp_path)
    table.to_csv("log.csv", index=False)
    rb.parse(SIGNS).save("base.rules")

    words = "learn log.csv --target fault --base base.rules --ignore signs -o all.rules"
    result = CliRunner().invoke(main, words)

    assert result.exit_code == 0, result.output
    rules = rb.load("all.rules")
    assert list(rules.model.tested) == ["load"]
    assert sum(rows for own in rules.model.outcomes for _, rows in own.counts) == 600


def test_refine_changes_one_decision_and_no_byte_of_the_others(table):
    old = rb.parse(SIGNS + FAULT + ACTION)

    new = rb.refine(old, table.rename(columns={"fault": "found"}), decision="fault", target="found")

    assert str(new).startswith(SIGNS)
    assert str(new).endswith(ACTION)
    assert old.decision("fault").evaluate(table).accuracy < 0.7
    assert new.decision("fault").evaluate(table).accuracy == 1
    assert not new.decision("fault").model.has_stale_counts


def test_refine_keeps_the_expect_lines_of_its_own_decision_true(table):
    line = "expect none when amps = 15, rated = 10\n"

    new = rb.refine(rb.parse(SIGNS + FAULT + line), table)

    assert new.predict({"amps": 15, "rated": 10})[0] == "none"
    assert new.evaluate(table).accuracy > 0.95


def test_refine_breaks_no_expect_line_of_a_later_decision(table, caplog):
    old = rb.parse(SIGNS + FAULT + ACTION + "expect run when amps = 15, rated = 10\n")

    assert rb.refine(old, table, decision="fault") is old
    assert "changed nothing" in caplog.text


def test_refine_refuses_a_list(table):
    with pytest.raises(rb.RulebridgeError, match="gives a list"):
        rb.refine(rb.parse(SIGNS), table)
