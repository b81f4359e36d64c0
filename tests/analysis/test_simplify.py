import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from sklearn.tree import DecisionTreeClassifier

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.model import FIRST, VOTE
from tests.helpers.small import ROWS, answers, seeds, some_model
from tests.helpers.strategies import models_with_rows

EXACT = [FIRST, VOTE]


@pytest.mark.parametrize("policy", EXACT)
@given(seeds)
def test_no_answer_changes_and_nothing_dead_is_left(policy, rng):
    rules = rb.RuleSet(some_model(rng, policy, locks=rng.random() < 0.5))

    simple = rb.simplify(rules)

    assert answers(simple.model).equals(answers(rules.model))
    assert simple.condition_count <= rules.condition_count
    assert [r for r in simple if r.locked] == [r for r in rules if r.locked]
    if (
        len(simple.model.outcomes) > 1
        and (answers(rules.model) != "none").any()
        and not any(r.locked for r in rules)
    ):
        assert {finding.code for finding in rb.check(simple)} <= {"gap", "conflict"}


@given(seeds)
def test_locked_rules_keep_their_rows_and_inherited_counts_are_right(rng):
    model = some_model(rng, FIRST, locks=True)
    table = ROWS.assign(y=rng.choices(model.target.classes, k=len(ROWS)))
    rules = rb.RuleSet(model).recount(table)

    simple = rb.simplify(rules)

    def locked_rows(own):
        return own.fired(ROWS).isin(
            [n for n, r in zip(own.model.names, own, strict=False) if r.locked]
        )

    assert (locked_rows(simple) >= locked_rows(rules)).all()
    for kept, right in zip(
        simple.model.outcomes, simple.recount(table).model.outcomes, strict=True
    ):
        assert kept.counts in ((), right.counts) or kept.locked


@given(models_with_rows())
def test_any_model_keeps_its_answers_and_its_comments(case):
    model, rows = case
    rules = rb.RuleSet(model)

    simple = rb.simplify(rules)

    assert simple.predict(rows).tolist() == rules.predict(rows).tolist()
    assert all(line in str(simple) for rule in rules for line in rule.comments)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if x > 1 and x > 5 then a", "if x > 5 then a"),
        ("if c = p or c = q then a", "if c in {p, q} then a"),
        ("if c = p and y > 0 then a\nif c = q and y > 0 then a", "if c in {p, q} and y > 0 then a"),
        ("if 1 < x <= 2 then a\nif 2 < x <= 3 then a", "if 1 < x <= 3 then a"),
        ("if x <= 5 then b\nif 5 < x <= 9 then a", "if x <= 5 then b\nif x <= 9 then a"),
        (
            "if x <= 5 then b\nif x > 5 and y > 0 then a",
            "if x <= 5 then b\nif x > 5 and y > 0 then a",
        ),
        (
            "if at least 2 of (x > 1, y > 1, x > 9 and x < 0) then a",
            "if at least 2 of (x > 1, y > 1) then a",
        ),
    ],
)
def test_what_is_merged_and_dropped(before, after):
    assert str(rb.simplify(rb.parse(f"n: {before}\notherwise z"))) == f"n: {after}\notherwise z"


def test_only_the_lines_concerned_change():
    head = "target  d: {a,b}\r\nlocked IF x>9 and x>8 then a  # law\r\nif y <  0.50 then b\r\n"
    rules = rb.parse(
        head + "# from audit\r\nif x > 20 then b\r\nif z>1 and z>2 then b  # why\r\notherwise a"
    )

    assert str(rb.simplify(rules)) == head + (
        "# from audit\r\n# removed: if x > 20 then b\r\n\r\nif z > 2 then b  # why\r\notherwise a"
    )


def test_votes_for_the_same_thing_are_added_up():
    rules = rb.parse(
        "policy vote\nif x > 1 then a\nif y > 1 then b weight 3\nif x > 1 then a weight 2\n"
    )

    assert (
        str(rb.simplify(rules))
        == "policy vote\nif x > 1 then a weight 3\nif y > 1 then b weight 3\n"
    )


@pytest.fixture(scope="module")
def tree():
    """Rules from a tree that was grown on generated, noisy data, and that data."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 10, (1500, 5)), columns=list("pqrst"))
    signal = (table.p > 5) & (table.q < 7) | (table.r > 7) ^ (rng.random(len(table)) < 0.08)
    table["class"] = np.where(signal, "yes", "no")
    fitted = DecisionTreeClassifier(max_depth=7, min_samples_leaf=4, random_state=0)
    return rb.from_sklearn(fitted.fit(table[list("pqrst")], table["class"])), table


def test_an_imported_tree_comes_out_far_smaller(tree):
    rules, table = tree

    simple = rb.simplify(rules)

    assert simple.condition_count < 0.5 * rules.condition_count
    assert rb.diff(rules, simple).equivalent
    assert simple.predict(table).equals(rules.predict(table))


def test_a_tolerance_buys_size_and_is_kept(tree):
    rules, table = tree
    accuracy, sizes = rules.evaluate(table).accuracy, []

    for tolerance in (0, 0.002, 0.03):
        simple = rb.simplify(rules, table, tolerance=tolerance)
        assert simple.evaluate(table).accuracy >= accuracy - tolerance - 1e-12
        assert simple.recount(table) == simple
        sizes.append(simple.condition_count)

    assert sizes[0] > sizes[1] > sizes[2]
    assert sizes[2] <= 4


@pytest.mark.parametrize("policy", ["first", "vote"])
def test_a_tolerance_breaks_no_expectation_and_no_lock(policy):
    rules = rb.parse(
        f"policy {policy}\nif x > 5 and y > 5 then a\nlocked if x > 7 then b\nif z > 5 then c\n"
        "if y < -5 then c\notherwise b\nexpect c when z = 6"
    )
    table = pd.DataFrame({"x": [6, 6, 0], "y": [6, 0, 0], "z": 0, "class": ["a", "a", "b"]})

    simple = rb.simplify(rules, table, tolerance=0.1)

    assert "y < -5" not in str(simple)
    assert simple.predict({"z": 6})[0] == "c"
    assert policy == "vote" or simple.predict({"x": 8, "y": 0})[0] == "b"


def test_closest_is_left_alone_and_said_to_be_undecided(notes):
    rules = rb.parse("policy closest\nexemplar (c = p) then a\nexemplar (c = p) then b")

    assert rb.simplify(rules) is rules
    assert "undecided" in notes.text


def test_the_command_reports_the_trade(tree, tmp_path):
    rules, table = tree
    path, data = tmp_path / "tree.rules", tmp_path / "data.csv"
    rules.save(path)
    table.to_csv(data, index=False)

    def run(*arguments):
        return CliRunner().invoke(main, ["simplify", str(path), *map(str, arguments)])

    assert run("--tolerance", 0.01).exit_code == 2
    report = json.loads(run("--data", data, "--tolerance", 0.01, "--json").stdout)
    assert report["accuracy"][1] == rb.parse(report["text"]).evaluate(table).accuracy
    assert "no answer changes" in run("-o", path).stderr
    assert rb.load(path) == rb.simplify(rules)
    assert (tmp_path / "tree.rules.bak").read_text() == str(rules)
