"""`vote` and `closest`, against answers worked out by hand."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.model import VOTE
from tests.helpers.strategies import models_with_rows
from tests.runtime.test_evaluation import truth

BALLS = """
attribute shape: {round, square}
attribute bounces: boolean
attribute size: small < medium < large
attribute height: number 0..40
policy closest
"""


@given(models_with_rows(VOTE))
def test_a_vote_adds_the_weights_of_the_rules_that_hold(case):
    model, rows = case
    rules = rb.RuleSet(model)

    for row, answer, shares in zip(
        rows, rules.predict(rows), rules.predict_proba(rows).to_numpy(), strict=True
    ):
        firing = [r for r in model.rules if truth(r.condition, row, model.attribute) == 1]
        totals = [sum(r.weight for r in firing if r.label == label) for label in rules.classes]
        if firing:
            assert answer == rules.classes[totals.index(max(totals))]
            assert shares.tolist() == [total / sum(totals) for total in totals]
        else:
            assert answer == (model.default and model.default.label)


def test_a_vote_is_credited_to_the_winners_heaviest_rule():
    rules = rb.parse(
        "policy vote\nif x > 0 then a\nif x > 1 then a weight 2\n"
        "if x > 0 then b weight 2\notherwise a"
    )

    assert rules.fired({"x": [2, 1, 0]}).tolist() == ["r2", "r3", "otherwise"]


def test_a_ball_must_be_round_and_have_one_of_two_traits(run):
    rules = rb.parse(
        BALLS + "if like (shape = round: required, bounces = true, size >= medium) "
        "by 1/2 then ball\notherwise no"
    )
    rows = [
        {"shape": "round", "bounces": True, "size": "small"},
        {"shape": "round", "size": "large"},
        {"shape": "round", "bounces": False, "size": "small"},
        {"shape": "square", "bounces": True, "size": "large"},
        {"bounces": True, "size": "large"},
    ]

    assert run(rules, rows) == ["ball", "ball", "no", "no", "no"]


def test_typicality_falls_in_the_papers_order():
    rules = rb.parse(
        BALLS + "if like (shape = round, bounces = true, size = large) by 2/3 then ball"
    )
    rows = {
        "shape": ["round"] * 4,
        "bounces": [True] * 3 + [False],
        "size": ["large", "medium", "small", "medium"],
    }

    assert rules.typicality(rows).tolist() == [1, 0.5, 0, -0.25]
    assert rules.predict_proba(rows).ball.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("member", "heights", "distances"),
    [
        ("height > 10", [40, 10, 5, 0, -9, None, math.inf], [0, 0, 0.5, 1, 1, 1, 0]),
        ("10 <= height <= 20", [15, 5, 30, 99], [0, 0.25, 0.5, 1]),
        ("height = 30", [30, 0, 40], [0, 1, 1 / 3]),
        ("height < 5 or height > 25", [15, 20, 0], [1, 0.5, 0]),
        ("height != 7", [7, 8], [1, 0]),
        ("height is missing", [None, 8], [0, 1]),
        ("height >= 0", [20, None], [0, 0]),
    ],
)
def test_the_distance_is_the_gap_over_the_largest_gap_possible(member, heights, distances):
    rules = rb.parse(BALLS + f"if like ({member}) by 0 then a")

    np.testing.assert_allclose(1 - rules.typicality([{"height": h} for h in heights]), distances)


def test_a_member_that_allows_every_value_counts_nowhere():
    rules = rb.parse(
        BALLS
        + "if like (shape in {round, square}: 5, size >= small: required, height >= 20) by 0 then a"
    )

    assert rules.typicality({"height": 10}).tolist() == [0.5]


@given(
    st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=8),
    st.fractions(0, 1, max_denominator=20),
)
def test_whole_distances_give_the_exact_relative_similarity(members, t):
    traits = ", ".join(f"a{i} = true: {weight}" for i, (weight, _) in enumerate(members))
    rules = rb.parse(f"policy closest\nif like ({traits}) by {t} then x")
    s = Fraction(sum(weight for weight, holds in members if holds), sum(w for w, _ in members))
    exact = (s - t) / t if s < t else 1 if t == 1 else (s - t) / (1 - t)

    assert rules.typicality({f"a{i}": holds for i, (_, holds) in enumerate(members)})[0] == float(
        exact
    )


def test_two_thirds_is_reached_and_0_67_is_not(run):
    rule = BALLS + "if like (shape = round, bounces = true, size = large) by {} then a\notherwise b"
    rows = [{"shape": "round", "bounces": True}]

    assert [run(rb.parse(rule.replace("by {}", f"by {t}")), rows) for t in ("2/3", "0.67")] == [
        ["a"],
        ["b"],
    ]


def test_a_tie_goes_to_the_earlier_rule_and_a_plain_rule_can_be_added(run):
    rules = "exemplar (height = 10) then {}\nexemplar (height = 30) then {}\n"
    rows = [{"height": h} for h in (20, 20.001, None, 30)]

    assert run(rb.parse(BALLS + rules.format("a", "b")), rows) == list("abab")
    assert run(rb.parse(BALLS + "if height > 25 then c\n" + rules.format("b", "a")), rows) == list(
        "bacc"
    )


@pytest.mark.parametrize("policy", ["vote", "closest"])
def test_hundreds_of_rules_and_classes(run, policy):
    line = "if x = {0} then {0}\n" if policy == "vote" else "exemplar (x = {0}) then {0}\n"
    rules = rb.parse(
        f"attribute x: number 0..299\npolicy {policy}\n" + "".join(map(line.format, range(300)))
    )

    assert run(rules, [{"x": 0}, {"x": 150}, {"x": 299}]) == [0, 150, 299]


def test_only_closest_has_a_typicality():
    with pytest.raises(rb.RulebridgeError, match="needs `policy closest`"):
        rb.parse("otherwise a").typicality({"x": 1})
