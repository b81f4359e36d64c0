import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.model import FIRST, VOTE, Expectation
from tests.helpers.small import ROWS, answers, seeds, some_model


def applicants(seed, *, floor=2000, fraud=False, rows=3000):
    """Generated, with 3% of the classes flipped."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(16, 80, rows),
            "income": rng.integers(5, 60, rows) * 100,
            "late": rng.integers(0, 5, rows),
            "job": rng.choice(["clerk", "chef", "student"] + ["broker"] * fraud, rows),
        }
    )
    bad = (table.late > 3) | (table.income < floor) & (table.job != "clerk")
    table["decision"] = np.where(bad ^ (rng.random(rows) < 0.03), "no", "yes")
    table.loc[table.job == "broker", "decision"] = "inspect"
    return table


@pytest.fixture(scope="module")
def learned():
    return rb.learn(applicants(0), "decision")


def changed(old, new):
    return [(change.kind, change.new or change.old) for change in rb.diff(old, new).changes]


def test_data_like_the_old_changes_nothing(learned):
    for table in (applicants(0), applicants(1), applicants(2, rows=30)):
        assert str(rb.refine(learned, table)) == str(learned)


def test_a_drifted_threshold_changes_one_rule(learned):
    refined = rb.refine(learned, applicants(1, floor=3000))

    ((kind, text),) = changed(learned, refined)
    assert (kind, "income < 3000" in text) == ("changed", True)
    rewritten = set(str(refined).splitlines()) - set(str(learned).splitlines())
    assert sorted(line.split()[0] for line in rewritten) == ["counted", "if", "otherwise"]


def test_a_new_value_and_a_new_class_are_declared(learned):
    refined = rb.refine(learned, applicants(1, fraud=True))

    assert changed(learned, refined) == [("added", "if job = broker then inspect")]
    assert refined.classes == ("no", "yes", "inspect")


def test_a_harmful_rule_goes_unless_it_is_locked(learned):
    line = "# from legal\nold:IF age>60   then no [no 1]  # keep"
    edited, table = learned.add(line, before=0), applicants(1)

    assert changed(edited, rb.refine(edited, table))[0][0] in ("removed", "changed")
    assert "# from legal" in str(rb.refine(edited, table))
    assert str(rb.refine(edited.lock("old"), table)) == str(edited.lock("old"))


def test_a_few_expert_rules_are_a_start(learned):
    text = "locked minors: if age < 18 then no  # law\n"
    table, fresh = applicants(0), applicants(9).query("age >= 18")

    refined = rb.refine(rb.parse(text), table, target="decision")

    assert str(refined).splitlines()[2] + "\n" == text
    assert refined.evaluate(fresh).accuracy >= learned.evaluate(fresh).accuracy - 0.005
    assert refined.condition_count <= learned.condition_count + 1


def test_an_expectation_outweighs_the_data(learned):
    rules = rb.parse(f"{learned}expect yes when income = 2500, job = chef, late = 0\n")

    refined = rb.refine(rules, applicants(1, floor=3000))

    assert rb.check(refined) == []
    assert refined.predict({"income": 2600, "job": "chef", "late": 0})[0] == "no"


def test_a_column_that_learn_was_told_to_ignore_stays_out(notes):
    table = applicants(0).assign(leak=lambda t: t.decision)
    rules = rb.learn(table, "decision", ignore=["leak"])

    assert rb.refine(rules, table) == rules
    assert "do not declare: `leak`" in notes.text


def test_votes_are_refined_too():
    rules = rb.parse(
        "target decision: {no, yes}\npolicy vote\nif late > 1 then no weight 3\notherwise yes\n"
    )

    refined = rb.refine(rules, applicants(0))

    assert refined.evaluate(applicants(5)).accuracy > 0.96
    assert len(refined) <= 3


@pytest.mark.parametrize("policy", [FIRST, VOTE])
@settings(max_examples=settings().max_examples // 2)
@given(seeds)
def test_locks_and_expectations_hold_whatever_the_data_says(policy, rng):
    model, truth = some_model(rng, policy, locks=True), some_model(rng, FIRST)
    table = ROWS.assign(y=answers(truth).replace("none", "no")).sample(
        600, random_state=rng.randrange(99)
    )
    cases = [{"x": rng.randint(0, 4), "c": rng.choice("pqr")}, {"o": rng.choice(["lo", "new"])}, {}]
    said = [(rb.RuleSet(model).predict(case)[0], case) for case in cases]
    expectations = tuple(Expectation(label, tuple(case.items())) for label, case in said if label)
    rules = rb.RuleSet(replace(model, expectations=expectations))

    refined = rb.refine(rules, table)

    def locked(own):
        return [line for line in str(own).splitlines() if line.startswith("locked")]

    def locked_rows(own):
        return own.fired(ROWS).isin(
            [n for n, r in zip(own.model.names, own, strict=False) if r.locked]
        )

    assert locked(refined) == locked(rules)
    assert all(refined.predict(dict(e.row))[0] == e.label for e in expectations)
    if policy is FIRST:
        assert (locked_rows(refined) >= locked_rows(rules)).all()
    assert refined.evaluate(table).accuracy >= rules.evaluate(table).accuracy or "keeps an" in str(
        refined
    )


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("if age < 18 then no", "no column `class`"),
        ("target decision\nif height > 2 then no", "no column `height`"),
        ("target decision\nif age < 18 then 0", "should hold numbers"),
        (
            "target decision\npolicy closest\nexemplar (job = chef) then no",
            "does not support `policy closest`",
        ),
    ],
)
def test_what_does_not_fit_is_refused(text, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.refine(rb.parse(text), applicants(0, rows=50))


def test_the_command_prints_the_changes_and_both_scores(learned, tmp_path):
    path, data = tmp_path / "a.rules", tmp_path / "new.csv"
    learned.save(path)
    applicants(1, floor=3000).to_csv(data, index=False)

    report = json.loads(CliRunner().invoke(main, ["refine", str(path), str(data), "--json"]).stdout)
    done = CliRunner().invoke(main, ["refine", str(path), str(data), "-o", str(path)])

    before, after = report["held_out_accuracy"]
    assert before + 0.05 < after < 0.98
    assert "+ if income < 3000" in done.stderr
    assert f"{before:.1%} → {after:.1%}" in done.stderr
    assert path.read_text() == report["text"]


def test_an_undeclared_level_is_not_taken_for_missing(notes):
    rules = rb.parse("attribute rating: poor < good\notherwise no")
    table = pd.DataFrame(
        {"rating": ["poor", "good", "superb"] * 50, "class": ["no", "no", "yes"] * 50}
    )

    assert rb.refine(rules, table) == rules
    assert "`superb`" in notes.text


def test_a_locked_vote_is_not_outvoted():
    rules = rb.parse(
        "target decision: {yes, no}\npolicy vote\nlocked if age < 25 then no\notherwise yes\n"
    )
    table = applicants(0)

    refined = rb.refine(rules, table)

    assert set(refined.predict(table[table.age < 25])) == {"no"}
    assert refined.evaluate(table[table.age >= 25]).accuracy > 0.96


def test_an_ignored_column_keeps_its_threshold(learned):
    assert "3000" not in str(rb.refine(learned, applicants(1, floor=3000), ignore=["income"]))
