import re

import numpy as np
import pytest

from rulebridge import RulebridgeError
from rulebridge.learning.training.operating_point import cut_off
from rulebridge.model import Aim


def draw(rows, seed):
    """Each score is the chance that its row is positive."""
    random = np.random.default_rng(seed)
    scores = random.random(rows)
    return scores, random.random(rows) < scores


def test_the_flagged_share_holds_on_new_rows_and_is_nearly_used_up():
    aim = Aim("bad", flag_share=0.1)
    shares = np.array([1 - cut_off(*draw(2000, seed), aim) for seed in range(200)])

    assert np.mean(shares <= 0.1) > 0.85
    assert shares.mean() > 0.088


def test_the_precision_holds_on_new_rows_and_is_nearly_used_up():
    aim = Aim("bad", min_precision=0.8)
    precisions = np.array([(1 + cut_off(*draw(2000, seed), aim)) / 2 for seed in range(200)])

    assert np.mean(precisions >= 0.8) > 0.85
    assert precisions.mean() < 0.825


SCORES = np.repeat([30, 20, 10, 0], [50, 100, 250, 600])
IS_BAD = np.concatenate([np.arange(n) < k for n, k in [(50, 45), (100, 50), (250, 25), (600, 0)]])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"flag_share": 0.14}, 30),
        ({"flag_share": 0.15}, 30),
        ({"flag_share": 0.17}, 20),
        ({"flag_share": 1}, 10),
        ({"min_precision": 0.62}, 30),
        ({"min_precision": 0.55}, 20),
        ({"min_precision": 0.01}, 10),
        ({"min_precision": 0.2, "flag_share": 0.2}, 20),
    ],
)
def test_equal_scores_are_flagged_together_and_none_for_nothing(options, expected):
    assert cut_off(SCORES, IS_BAD, Aim("bad", **options)) == expected


def test_weights_are_relative_unless_they_are_observations():
    aim, weights = Aim("bad", flag_share=0.152), np.full(1000, 1000.0)

    assert cut_off(SCORES, IS_BAD, aim, weights) == 30
    assert cut_off(SCORES, IS_BAD, aim, weights, observations=weights) == 20
    assert cut_off(SCORES, IS_BAD, aim, np.where(SCORES == 0, 2.0, 1.0)) == 20


@pytest.mark.parametrize(("option", "asked"), [("flag_share", 0.01), ("min_precision", 0.95)])
def test_an_aim_out_of_reach_names_one_that_can_be_met(option, asked):
    with pytest.raises(RulebridgeError, match=f"`{option}` {asked} cannot be met") as raised:
        cut_off(SCORES, IS_BAD, Aim("bad", **{option: asked}))
    within_reach = float(re.findall(r"0\.\d+", str(raised.value))[1])

    assert cut_off(SCORES, IS_BAD, Aim("bad", **{option: within_reach})) == 30
