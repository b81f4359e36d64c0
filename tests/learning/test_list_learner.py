"""The default learner's teacher, its evidence, and tables of awkward shapes."""

import itertools
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import RandomState

import rulebridge as rb
from rulebridge.learning.learners import rule_list
from rulebridge.learning.learners.rule_list.forest import Forest
from rulebridge.learning.training.candidates import first_families
from rulebridge.learning.training.dataset import encode
from rulebridge.learning.training.kernels import cover, tally
from tests.learning.test_learn import normal


def smooth(rows, seed):
    """Three classes along a slope, which no short list fits exactly."""
    table, rng = normal(rows, 6, seed), np.random.default_rng(seed + 1000)
    table["shop"] = rng.choice(["a", "b", "c", None], rows)
    signal = table.x0 + table.x1 - 0.7 * table.x2 + rng.normal(0, 0.8, rows)
    return table.assign(y=np.digitize(signal, [-0.8, 0.8]))


def search_on(table):
    data = encode(table, "y")
    families = list(first_families(data, data, data.labels, data.costs))
    return rule_list.RuleListLearner().search(data, families, None)


SEARCH = search_on(smooth(300, 0))


@given(st.lists(st.integers(2, 2 * len(SEARCH.candidates.tests) + 1), max_size=5, unique=True))
def test_the_kernels_count_what_the_tests_say(literals):
    candidates = SEARCH.candidates
    space, layout = candidates.space, candidates.layout
    passes = (space.bits[layout.word] & layout.bit[:, None]) != 0
    rule = sorted((n for n in literals if space.group[n] >= 0), key=lambda n: (space.group[n], n))
    meets = np.ones(len(passes), bool)
    for group, members in itertools.groupby(rule, space.group.__getitem__):
        tests = [n >> 1 for n in members]
        listed = passes[:, tests].any(axis=1)
        meets &= passes[:, space.known[tests[0]]] & ~listed if group & 1 else listed

    rows = cover(space, candidates.everyone, np.array(rule, np.int64))

    assert sorted(layout.members(rows)) == np.flatnonzero(meets).tolist()
    own = candidates.data.labels == 1
    expected = [passes[meets & own].sum(axis=0), passes[meets & ~own].sum(axis=0)]
    assert np.array_equal(tally(space, rows, 1)[0], expected)


def test_the_forest_is_judged_on_rows_that_it_has_not_seen():
    noise = normal(600, 5).assign(y=np.random.default_rng(1).integers(0, 2, 600))
    candidates = search_on(noise).candidates

    forest = Forest(candidates, 2, 40, RandomState(0))

    assert (forest.shares(candidates).argmax(axis=1) == noise.y).mean() > 0.85
    assert (forest.unseen.argmax(axis=1) == noise.y).mean() < 0.56
    assert np.allclose(forest.unseen.sum(axis=1), 1)


def test_a_teacher_raises_accuracy_at_either_effort(monkeypatch):
    test = smooth(5000, 99)

    def accuracy(**options):
        learned = (rb.learn(smooth(400, seed), "y", **options) for seed in range(4))
        return np.mean([rules.evaluate(test).accuracy for rules in learned])

    high, taught = accuracy(effort="high"), accuracy()
    monkeypatch.setattr(rule_list, "taught_search", lambda *_: None)

    assert min(high, taught) > accuracy() + 0.015


@pytest.mark.parametrize("effort", ["normal", "high"])
def test_taught_rules_ignore_row_order_and_keep_the_limits(effort):
    table = smooth(300, 1)
    times = np.arange(300) % 2 + 1
    repeated = table.loc[table.index.repeat(times)].sample(frac=1, random_state=0)
    options = {"effort": effort, "max_rules": 4, "max_conditions": 2, "not_equal": False}

    rules = rb.learn(table, "y", weights=times, weights_are_counts=True, **options)

    assert str(rules) == str(rb.learn(repeated, "y", **options))
    assert 2 <= len(rules) <= 4
    assert rules.condition_count <= 2 * len(rules)
    assert rules.evaluate(repeated).renewed_counts(rules.model) == []


def test_the_number_of_threads_changes_nothing(tmp_path):
    smooth(400, 2).to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "rulebridge", "learn", tmp_path / "t.csv", "--target", "y"]
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")

    one, two = (
        subprocess.check_output(
            [*command, "--effort", "high", "--folds", "0"], env=os.environ | dict.fromkeys(names, n)
        )
        for n in "12"
    )

    assert one == two
    assert one.count(b"\nif ") > 3


@pytest.mark.parametrize("rows", [100, 1000, 10_000])
@pytest.mark.parametrize("share", [0.5, 0.3, 0.01])
def test_pure_noise_gives_no_rules(rows, share):
    labels = (RandomState(seed).permutation(rows) < share * rows for seed in range(4))

    assert [len(rb.learn(normal(rows, 10).assign(y=y), "y")) for y in labels] == [0] * 4


def rare(rows, seed):
    """About one row in a hundred; even where such rows gather, they are three in ten."""
    table = normal(rows, 8, seed)
    chance = np.where((table.x0 > 1) & (table.x1 > 1), 0.3, 0.002)
    return table.assign(y=np.where(RandomState(seed).rand(rows) < chance, "fraud", "fine"))


@pytest.mark.parametrize("options", [{}, {"positive": "fraud"}, {"max_rules": 1}])
def test_a_rare_class_is_found_where_it_is_a_minority(options, notes):
    rules = rb.learn(rare(20_000, 0), "y", **options)

    scores = rules.evaluate(rare(20_000, 1))
    assert (len(rules), list(rules.model.inputs)) == (1, ["x0", "x1"])
    assert scores.recall["fraud"] > 0.6
    assert scores.precision["fraud"] > 0.25
    assert "--no-find-rare" in notes.text


def test_the_fewest_errors_can_be_asked_for():
    test = rare(20_000, 1)

    plain, bold = (rb.learn(rare(20_000, 0), "y", find_rare=on) for on in (False, True))

    assert plain.evaluate(test).accuracy > bold.evaluate(test).accuracy
    assert len(rb.learn(rare(20_000, 0), "y", max_rules=0)) == 0


def test_of_very_many_categories_the_telling_ones_are_tested():
    shop = np.arange(60_000) % 5000
    shop[:20_000] %= 2500
    table = pd.DataFrame({"shop": [f"s{n}" for n in shop], "y": np.isin(shop, [3000, 4999])})

    rules = rb.learn(table, "y")

    assert (len(rules), rules.evaluate(table).accuracy) == (1, 1)


def test_a_wide_table_gives_its_few_columns():
    table = normal(600, 400)

    rules = rb.learn(table.assign(y=(table.x7 > 0.2) & (table.x300 < 0.9)), "y")

    assert (rules.condition_count, list(rules.model.inputs)) == (2, ["x7", "x300"])


def test_an_unknown_effort_is_explained():
    with pytest.raises(rb.RulebridgeError, match="`normal`, `high`"):
        rb.learn(smooth(50, 0), "y", effort="max")


def test_refine_keeps_the_rule_for_a_rare_class():
    rules = rb.learn(rare(20_000, 0), "y")

    refined = rb.refine(rules, rare(20_000, 2))

    assert refined.evaluate(rare(20_000, 1)).recall["fraud"] > 0.6


def test_class_weights_overrule_the_search_for_a_rare_class():
    assert len(rb.learn(rare(20_000, 0), "y", class_weight={"fraud": 0.5})) == 0


def test_rare_values_of_a_long_column_are_not_learned_by_heart():
    table, rng = smooth(900, 3), np.random.default_rng(0)
    known = rng.random(900) < np.where(table.y == 0, 0.6, 0.1)
    table["cabin"] = np.where(known, [f"c{n}" for n in rng.integers(0, 150, 900)], None)

    rules = str(rb.learn(table, "y"))

    assert "cabin is" in rules
    assert not re.search(r"cabin (=|!=|in|not in) ", rules)
