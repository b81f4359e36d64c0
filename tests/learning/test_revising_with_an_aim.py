"""`refine` and `simplify` keep to a file's `aim` line."""

import pytest

import rulebridge as rb
from rulebridge import RulebridgeError
from tests.helpers.loans import assert_proven, loans, outcome

NEW = loans(40_000, seed=99)
HEAD = "target risk: {good, bad}\n"
POOR = "if debt > 7000 then bad\notherwise good\n"


def with_aim(parts, rules=POOR, before=""):
    return rb.parse(f"{before}{HEAD}aim positive = bad,  {parts}  # agreed\n{rules}")


def aim_line(rules):
    return next(line for line in str(rules).splitlines() if line.startswith("aim "))


def test_a_free_refinement_breaks_the_direction():
    free = rb.refine(rb.parse(HEAD + POOR), loans(6000))
    held = str(free).replace(HEAD, HEAD + "aim positive = bad, decreasing = [income]\n")

    assert "direction" in [finding.code for finding in rb.check(rb.parse(held))]


@pytest.mark.parametrize(
    ("rules", "before"),
    [
        (POOR, ""),
        ("policy vote\n" + POOR, ""),
        ("if debt < 1000 then good\n" + POOR, ""),
        ("if 6000 < debt <= 8000 then bad\n" + POOR, ""),
        ("if burden > 3 then bad\notherwise good", "let burden = debt / max(income, 1)\n"),
        (POOR, "let spare = 9000 - income\nlet odd = abs(income - 6400)\n"),
        (POOR + "expect good when debt = 6900, income = 1000", ""),
    ],
)
def test_refine_keeps_the_directions_and_the_line(rules, before):
    old = with_aim("increasing = [debt], decreasing = [income]", rules, before)
    new = rb.refine(old, loans(6000))

    assert_proven(new)
    assert aim_line(new) == aim_line(old)
    if "expect" not in rules:
        assert new.evaluate(NEW).accuracy > old.evaluate(NEW).accuracy + 0.01


def test_refine_takes_the_type_of_a_directed_column_from_the_table():
    new = rb.refine(with_aim("increasing = [debt, late, band], decreasing = [opened]"), loans(6000))

    assert "late" in new.model.tested
    assert_proven(new)


def test_refine_refuses_rules_that_break_their_direction_already():
    with pytest.raises(RulebridgeError, match="not proven to keep the direction of `debt`"):
        rb.refine(with_aim("decreasing = [debt]"), loans(500))


LATER = """
target action: {approve, decline}
aim positive = decline, decreasing = [income]
if risk = bad then decline
otherwise approve
"""


def test_refine_keeps_the_direction_of_a_later_decision(caplog):
    old = rb.parse(HEAD + POOR + LATER)

    assert_proven(rb.refine(old, loans(6000), decision="risk"))
    assert "to keep the direction of `income` in `action`" in caplog.text


def test_rules_that_refine_adds_or_changes_have_min_rows():
    def least(parts):
        new = rb.refine(with_aim(parts), loans(6000), simplicity=0.5)
        return min(sum(dict(rule.counts).values()) for rule in new.model.rules if rule.counts)

    assert least("min_rows = 1") < 200 <= least("min_rows = 200")


@pytest.mark.parametrize("options", [{"flag_share": 0.05}, {"min_precision": 0.4}])
def test_rules_at_their_operating_point_are_left_there(options):
    old = rb.learn(loans(4000), "risk", positive="bad", **options)
    new = rb.refine(old, loans(2000, seed=1))
    before, after = outcome(old, NEW), outcome(new, NEW)

    assert after.share <= options.get("flag_share", 1)
    assert after.precision >= options.get("min_precision", 0)
    assert after.recall >= before.recall - 0.01


def test_refine_brings_a_share_that_has_drifted_back_within_the_aim():
    old = rb.learn(loans(4000), "risk", positive="bad", flag_share=0.1, increasing="debt")
    refined = [rb.refine(old, loans(4000, seed, more_debt=1500)) for seed in (1, 2, 3)]
    later = loans(40_000, 99, more_debt=1500)

    assert outcome(old, later).share > 0.15
    assert 0.07 < sum(outcome(new, later).share for new in refined) / 3 <= 0.1
    assert_proven(refined[0])


def test_refine_uses_the_room_that_an_operating_point_leaves():
    old = with_aim("flag_share = 0.2")

    assert outcome(old, NEW).share < 0.05 < 0.15 < outcome(rb.refine(old, loans(4000)), NEW).share


def test_refine_says_when_a_lock_puts_the_aim_out_of_reach():
    old = with_aim("flag_share = 0.05", "locked big: if debt > 3000 then bad\notherwise good")

    with pytest.raises(RulebridgeError, match=r"`flag_share` 0\.05 cannot be met"):
        rb.refine(old, loans(2000))


@pytest.mark.parametrize("before", ["", "let double = 2 * age\n"])
@pytest.mark.parametrize(
    "rules",
    [
        "if debt > 5 and debt > 9 then bad\nif debt > 20 then bad\notherwise good",
        "if debt > 5 then good\nif late = true and debt > 9 then bad\notherwise good",
    ],
)
def test_simplify_keeps_the_line(rules, before):
    old = with_aim("increasing = [debt, late]", rules, before)
    new = rb.simplify(old)

    assert new.model.condition_count < old.model.condition_count
    assert aim_line(new) == aim_line(old)
    assert rb.parse(str(new)).model.aim == old.model.aim


def test_simplify_keeps_a_positive_class_that_only_a_dead_rule_gave():
    text = "aim positive = bad, increasing = [x]\nif x > 1 then ok\nif x > 5 then bad\notherwise no"

    assert rb.parse(str(rb.simplify(rb.parse(text)))).model.aim.positive == "bad"


def test_simplify_takes_no_rows_from_a_rule_that_has_min_rows(caplog):
    rules = (
        "if x > 5 and y > 5 then bad [bad 50]\n"
        "if y <= 5 or y is missing then bad [bad 50]\notherwise good [good 50]"
    )
    free, held = with_aim("increasing = [x]", rules), with_aim("min_rows = 50", rules)

    assert rb.simplify(free) != free
    assert rb.simplify(held) == held
    assert "to keep to `min_rows`" in caplog.text


def test_a_tolerance_keeps_the_directions():
    rules = "locked a: if 4000 < debt <= 15000 then bad\nif debt > 15000 then bad\notherwise good"
    free, held = rb.parse(HEAD + rules), with_aim("increasing = [debt]", rules)

    assert len(rb.simplify(free, loans(3000), tolerance=0.01).model.rules) == 1
    assert len(rb.simplify(held, loans(3000), tolerance=0.01).model.rules) == 2


@pytest.mark.parametrize("options", [{"flag_share": 0.3}, {"min_precision": 0.35}])
def test_a_tolerance_at_an_operating_point_is_one_on_recall(options):
    table = loans(4000)
    old = rb.learn(table, "risk", positive="bad", **options)
    new = rb.simplify(old, table, tolerance=0.05)
    before, after = outcome(old, table), outcome(new, table)

    assert new.model.condition_count < old.model.condition_count
    assert after.recall >= before.recall - 0.05
    assert after.share <= options.get("flag_share", 1)
    assert after.precision >= options.get("min_precision", 0)
