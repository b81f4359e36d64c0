import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.learning.learners.rulearner import search
from rulebridge.model import VOTE
from rulebridge.model import tests_in as leaves
from tests.helpers import literal
from tests.learning.test_learn import lines


@st.composite
def examples(draw):
    """Small tables with missing cells, repeated rows and contradictions."""
    cells = st.sampled_from(draw(st.sampled_from([[0, 1], [0, 1, 2], [0, 1, 2, None]])))
    row = st.tuples(*[cells] * draw(st.integers(1, 5)))
    rows = draw(st.lists(row, min_size=2, max_size=30))
    labels = draw(st.lists(st.sampled_from("abc"), min_size=len(rows), max_size=len(rows)))
    return rows, ["a", "b", *labels[2:]]


def learned(rows, labels, **options):
    table = pd.DataFrame(rows, dtype=object).astype("category").assign(y=labels)
    rules = rb.learn(table, "y", **options)
    return [
        (tuple((int(t.attribute), t.value) for t in leaves(r.condition)), r.label) for r in rules
    ]


def agree(rows, labels):
    """Whether no row has all the values of a row of another class."""
    return not any(
        own != other and all(a is None or a == b for a, b in zip(row, wider, strict=True))
        for row, own in zip(rows, labels, strict=True)
        for wider, other in zip(rows, labels, strict=True)
    )


@settings(max_examples=4 * settings().max_examples)
@given(examples())
def test_ila_gives_the_rules_of_the_literal_reading(example):
    expected, found = literal.ila(*example), learned(*example, learner="ila")

    # Rules for contradictory rows, which the paper leaves open, come after the paper's.
    assert found[: len(expected)] == expected
    assert found == expected or not agree(*example)


@settings(max_examples=4 * settings().max_examples)
@given(examples(), st.sampled_from([0.5, 1, 3]))
def test_ila_with_a_penalty_gives_the_rules_of_the_literal_reading(example, penalty):
    rows = [tuple(value or 0 for value in row) for row in example[0]]
    expected = literal.ila(rows, example[1], penalty)

    assert learned(rows, example[1], learner="ila", penalty=penalty)[: len(expected)] == expected


@settings(max_examples=8 * settings().max_examples)
@given(
    examples(),
    st.sampled_from(["list", "unordered"]),
    st.sampled_from([0, 0.2, 1 / 3]),
    st.sampled_from([None, "b"]),
)
def test_rulearner_gives_the_rules_of_the_literal_reading(example, mode, noise, positive):
    options = {"mode": mode, "noise": noise, "positive": positive}

    assert learned(*example, learner="rulearner", **options) == literal.rulearner(
        *example, **options
    )


@pytest.mark.parametrize("room", [0, 300, 100_000])
@pytest.mark.parametrize("mode", ["list", "unordered"])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_rulearner_gives_those_rules_however_many_ceilings_it_can_keep(
    room, mode, noise, monkeypatch
):
    monkeypatch.setattr(search, "_MOST_CEILINGS", room)
    rng = np.random.default_rng(0)
    rows = list(map(tuple, rng.integers(0, 3, (150, 5)).tolist()))
    labels = rng.choice(list("abc"), len(rows)).tolist()
    expected = literal.rulearner(rows, labels, mode, noise)

    assert len(expected) > 20
    assert learned(rows, labels, learner="rulearner", mode=mode, noise=noise) == expected


def test_contradictory_rows_follow_their_majority_without_a_long_search(notes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 2, (40, 60))).astype("category")
    table["y"] = np.where(table[0] == 1, "b", "a")
    row = table[table.y == "b"][:1]
    table = pd.concat([table, row, row.assign(y="a"), *[table[table.y == "a"]] * 2])

    rules = rb.learn(table, "y", learner="ila", budget=1000)

    assert rules.evaluate(table).correct == len(table) - 1
    assert "no rule can tell 3 rows" in notes.text
    assert "ran out" not in notes.text


def test_rulearner_says_when_no_node_is_pure(notes):
    table = {"a": list("ppppqqqq"), "y": list("uuuvvvvu")}

    assert len(rb.learn(table, "y", learner="rulearner")) == 0
    assert "covers 4 rows that `otherwise` gets wrong" in notes.text
    assert rb.learn(table, "y", learner="rulearner", noise=0.25).evaluate(table).accuracy == 0.75


def test_numbers_are_cut_where_mdl_approves():
    x = np.arange(90)
    table = {"noise": np.random.default_rng(0).random(90), "x": x, "y": (x > 30) & (x < 60)}

    assert lines(rb.learn(table, "y", learner="ila")) == [
        "x <= 30 -> False",
        "x >= 60 -> False",
        "30 < x < 60 -> True",
    ]


@pytest.mark.parametrize("learner", ["ila", "rulearner"])
def test_columns_of_few_numbers_that_matter_only_together_are_kept(learner):
    table = pd.DataFrame([(a, b) for a in range(3) for b in range(3)] * 5, columns=["a", "b"])
    table["y"] = table.a == table.b

    assert rb.learn(table, "y", learner=learner).evaluate(table).accuracy == 1


def test_a_penalty_and_noise_see_past_wrong_labels(loans):
    for strict, lenient in [({}, {"penalty": 1}), ({}, {"noise": 0.1})]:
        learner = "ila" if "penalty" in lenient else "rulearner"
        sizes = [len(rb.learn(loans, "decision", learner=learner, **o)) for o in (strict, lenient)]
        assert sizes[1] < sizes[0] / 2


def test_an_unordered_rule_weighs_the_rows_that_it_covers(loans):
    rules = rb.learn(loans, "decision", learner="rulearner", mode="unordered", noise=0.1)

    assert rules.model.policy is VOTE
    for rule, line in zip(rules, lines(rules), strict=True):
        alone = rb.parse(f"if {line.split(' -> ')[0]} then x")
        assert rule.weight == alone.predict(loans).notna().sum()


@pytest.mark.parametrize(
    "options",
    [{"learner": "ila"}, {"learner": "rulearner"}, {"learner": "rulearner", "mode": "unordered"}],
)
def test_past_the_budget_a_greedy_search_still_fits_every_row_and_says_so(options, notes):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (400, 8))).astype("category")
    table["y"] = table.astype(int).iloc[:, :5].sum(axis=1) % 3

    rules = rb.learn(table, "y", budget=1, **options)

    assert rules.evaluate(table).accuracy == 1
    assert notes.text.count("ran out of steps") == 1
