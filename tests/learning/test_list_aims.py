"""The list learner with directions, `min_rows` and an operating point."""

import numpy as np
import pandas as pd
import pytest

import rulebridge as rb
from rulebridge import RulebridgeError
from rulebridge.model import Aim
from tests.helpers.loans import assert_proven, loans, outcome

NEW = loans(60_000, seed=99)
DIRECTIONS = {"increasing": ["debt", "late", "band"], "decreasing": ["income", "opened"]}


def learn(table, **options):
    return rb.learn(table, "risk", positive="bad", **options)


def sizes(rules):
    return [sum(dict(rule.counts).values()) for rule in rules.model.rules]


def test_without_an_aim_there_is_no_line():
    assert learn(loans(500)).model.aim is None


def test_the_aim_line_records_the_options():
    rules = learn(loans(2000), flag_share=0.1, min_precision=0.5, min_rows=20, increasing="debt")

    assert rb.parse(str(rules)).model.aim == Aim("bad", 0.1, 0.5, 20, ("debt",))
    assert not rb.check(rules)


@pytest.mark.parametrize("rows", [800, 6000])
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"flag_share": 0.2},
        {"min_rows": 60},
        {"simplicity": 0.2},
        {"formulas": True, "flag_share": 0.1},
    ],
)
def test_directions_are_proven(rows, more):
    rules = learn(loans(rows), **DIRECTIONS, **more)

    assert rules.model.rules
    assert_proven(rules)


@pytest.mark.parametrize("column", ["debt", "late", "band"])
def test_a_direction_holds_against_the_data(column):
    table = loans(4000)

    assert_proven(learn(table, decreasing=[column], simplicity=0.3))
    assert_proven(rb.learn(table, "risk", positive="good", increasing=[column], simplicity=0.3))


def test_the_table_tempts_a_free_list_to_break_a_direction():
    text = str(learn(loans(6000), min_rows=1))
    edited = rb.parse(text.replace("min_rows = 1", "decreasing = [income]"))

    assert "direction" in [finding.code for finding in rb.check(edited)]


def test_a_base_cannot_turn_a_direction_round():
    base = rb.parse("let spare = 9000 - income\nlet double = 2 * debt")

    assert_proven(learn(loans(6000), base=base, decreasing=["income"]))
    with pytest.raises(RulebridgeError, match="a direction needs a column"):
        learn(loans(500), base=base, decreasing=["spare"])


@pytest.mark.parametrize("least", [40, 150, 500])
@pytest.mark.parametrize("target", ["risk", "band"])
def test_each_rule_has_min_rows(least, target):
    table = loans(3000)
    free = rb.learn(table, target, simplicity=0.4)
    rules = rb.learn(table, target, min_rows=least, simplicity=0.4)

    assert min(sizes(free)) < least <= min(sizes(rules))


def test_a_rule_is_widened_to_min_rows_rather_than_lost():
    table = pd.DataFrame(
        {"x": np.arange(1000), "risk": np.where(np.arange(1000) < 80, "bad", "ok")}
    )
    (size,) = sizes(learn(table, min_rows=100))

    assert 100 <= size <= 130


def test_rules_for_a_rare_class_have_min_rows_too():
    table = loans(8000)
    table["risk"] = table["risk"].where(np.arange(8000) % 10 == 0, "good")

    assert min(sizes(rb.learn(table, "risk", min_rows=300)), default=300) >= 300


@pytest.mark.parametrize("share", [0.02, 0.1, 0.3])
def test_the_flagged_share_holds_on_new_rows(share):
    found = [outcome(learn(loans(4000, seed), flag_share=share), NEW) for seed in range(3)]
    mean = pd.DataFrame(found).mean()
    best = NEW.risk[NEW.attrs["chance"] > np.quantile(NEW.attrs["chance"], 1 - share)].eq("bad")

    assert 0.75 * share < mean.share <= share
    assert mean.precision > 0.85 * best.mean()


@pytest.mark.parametrize("precision", [0.4, 0.7])
def test_the_precision_holds_on_new_rows(precision):
    found = [outcome(learn(loans(4000, seed), min_precision=precision), NEW) for seed in range(3)]

    assert precision <= pd.DataFrame(found).precision.mean() < precision + 0.1


def test_the_precision_holds_among_many_columns_of_noise():
    def with_noise(table):
        noise = np.random.default_rng(len(table)).normal(size=(len(table), 30))
        return table[["income", "late", "risk"]].join(pd.DataFrame(noise).add_prefix("x"))

    tables = (with_noise(loans(3000 + seed, seed)) for seed in range(4))
    found = [outcome(learn(table, min_precision=0.45), with_noise(NEW)) for table in tables]

    assert pd.DataFrame(found).precision.mean() >= 0.45


def test_a_large_table_is_searched_on_a_sample_and_finished_on_all_rows():
    table = loans(120_000)[["debt", "income", "risk"]]

    assert 0.0485 < outcome(learn(table, flag_share=0.05), table).share < 0.05


def test_on_a_clean_table_only_the_positives_are_flagged():
    table = loans(2000)
    table["risk"] = np.where((table.debt > 4000) & table.late, "bad", "good")
    rules = learn(table, flag_share=0.5)

    assert outcome(rules, table)[1:] == (1, 1)
    assert rules.model.condition_count == 2


def test_an_operating_point_keeps_to_the_limits_on_size():
    rules = learn(loans(4000), flag_share=0.3, max_rules=2, max_conditions=1, min_rows=200)

    assert rules.model.condition_count == len(rules.model.rules) <= 2
    assert min(sizes(rules)) >= 200


def test_the_share_goes_by_the_weights():
    table = loans(4000)
    weights = np.where(table.debt > 3000, 4.0, 1.0)
    flagged = learn(table, flag_share=0.2, weights=weights).predict(table).eq("bad")

    assert 0.16 < np.average(flagged, weights=weights) < 0.2


def test_one_class_of_many_can_be_flagged():
    table = loans(3000)
    rules = rb.learn(table, "band", positive="top", flag_share=0.1)

    assert 0.08 < rules.predict(table).eq("top").mean() < 0.1


def test_the_order_of_the_rows_plays_no_part():
    table = loans(2000)

    assert str(learn(table, flag_share=0.1)) == str(learn(table[::-1], flag_share=0.1))


def test_noise_is_not_passed_off_as_a_finding(caplog):
    table = loans(2000).assign(risk=loans(2000, seed=5).risk)
    learn(table, flag_share=0.1)

    assert "may rest on chance" in caplog.text
    with pytest.raises(RulebridgeError, match="cannot be met"):
        learn(table, min_precision=0.6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_precision": 0.999}, r"`min_precision` 0.999 cannot be met: .* is 0\.\d"),
        ({"flag_share": 0.0001}, "`flag_share` 0.0001 cannot be met"),
        ({"flag_share": 0.1, "max_rules": 0}, "no rule was found for `bad`"),
        ({"flag_share": 0.1, "min_rows": 100}, "would flag more than `flag_share`"),
        ({"min_rows": 1001}, "only 1,000 rows"),
        ({"increasing": ["job"]}, "has no order"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(RulebridgeError, match=message):
        learn(loans(1000), **options)


def test_an_operating_point_needs_two_classes_and_a_positive_one():
    with pytest.raises(RulebridgeError, match="every row is `bad`"):
        learn(loans(100).assign(risk="bad"), flag_share=0.1)
    with pytest.raises(RulebridgeError, match="needs a positive class"):
        rb.learn(loans(100), "risk", flag_share=0.1)
