import runpy

import numpy as np
import pytest

import rulebridge as rb
from rulebridge.language import print_condition
from tests.helpers.paths import ROOT

PROBLEMS = runpy.run_path(ROOT / "benchmarks" / "graded_problems.py")


def learn(problem, rows, flipped=0.0, **options):
    train, test = PROBLEMS[problem].split(rows, 7, flipped)
    return rb.learn(train, "class", learner="fcls", **options), train, test


def exemplars(rules):
    return sum(rule.condition.exemplar for rule in rules)


def test_threshold_mode_finds_five_of_seven():
    rules, _, _ = learn("M_OF_N", 200, mode="threshold", positive=True)

    members = ", ".join(f"a{i} in {{0, 1}}" for i in range(7))
    assert [print_condition(rule.condition) for rule in rules] == [f"like ({members}) by 5/7"]
    assert rules.model.default.label is False


@pytest.mark.parametrize("problem", ["LINEAR", "TWO_GROUPS", "MULTIPLEXER", "FOUR_TERMS"])
def test_weighted_mode_learns_the_papers_problems(problem):
    rules, train, test = learn(problem, 400)

    assert rules.evaluate(train).accuracy == 1
    assert rules.evaluate(test).accuracy >= 0.97


@pytest.mark.parametrize("finish", [True, False])
def test_each_mode_keeps_to_its_form_and_fits_every_row(finish):
    def form(mode):
        rules, train, _ = learn("TWO_GROUPS", 150, mode=mode, finish=finish)
        assert rules.evaluate(train).accuracy == 1
        weights = {trait.weight for rule in rules for trait in rule.condition.traits}
        return weights != {1}, any(rule.condition.threshold < 1 for rule in rules)

    assert list(map(form, ["dnf", "threshold", "weighted"])) == [
        (False, False),
        (False, True),
        (True, True),
    ]


@pytest.mark.parametrize("finish", [True, False])
def test_every_rule_is_acceptable_and_the_error_is_within_bounds(finish):
    rules, train, _ = learn("M_OF_N", 200, 0.1, max_error=0.15, min_coverage=0.15, finish=finish)

    assert rules.evaluate(train).accuracy >= 0.85
    assert len(rules) > exemplars(rules)
    for rule in (rule for rule in rules if not rule.condition.exemplar):
        alone = rb.model.Model(
            rules.model.target, (rule,), None, rules.model.policy, attributes=rules.model.attributes
        )
        covered, own = rb.RuleSet(alone).typicality(train) >= 0, train["class"] == rule.label
        assert own[covered].mean() >= 0.85
        assert covered[own].mean() >= 0.15


def test_max_error_alone_keeps_noise_out():
    rules, _, test = learn("M_OF_N", 400, 0.05, max_error=0.15)

    assert len(rules) == 2
    assert rules.evaluate(test).accuracy > 0.95


def test_min_coverage_moves_from_rules_to_exemplars():
    shares = []
    for coverage in (0, 0.15, 1):
        rules, train, _ = learn("M_OF_N", 200, mode="dnf", min_coverage=coverage)
        assert rules.evaluate(train).accuracy == 1
        shares.append(exemplars(rules) / len(rules))

    assert 0 == shares[0] < shares[1] < shares[2] == 1


def test_graded_distances_describe_a_diagonal_with_few_rules():
    points = np.random.default_rng(0).random((1300, 2)).round(3)
    X, y = points, points.sum(axis=1) > 1

    fitted = rb.FCLSClassifier(max_error=0.03).fit(X[:300], y[:300])

    assert len(fitted.rules_) <= 4
    assert fitted.score(X[300:], y[300:]) > 0.93
    corner, edge = fitted.typicality([[1, 1], [0.55, 0.55]])
    assert corner > edge


def test_contradictory_rows_do_not_become_exemplars_for_ever():
    table = {"c": list("uuuvv"), "y": list("aabbb")}

    assert rb.learn(table, "y", learner="fcls").predict(table).tolist() == list("aaabb")


def test_past_the_budget_rules_are_crisp_then_exemplars_and_it_says_so(notes):
    rules, train, _ = learn("TWO_GROUPS", 400, budget=50)

    assert 0 < exemplars(rules) < len(rules)
    assert rules.evaluate(train).accuracy == 1
    assert "later rules are crisp" in notes.text
    assert "the rest are exemplars" in notes.text


def sparse_table():
    """A class of `plan` alone, which is missing in half of the rows that have its usual value."""
    plans = ["full"] * 10 + [None] * 10 + ["half"] * 4 + ["none"] * 6
    return {"plan": plans, "shift": ["day", "night"] * 15, "y": ["good"] * 20 + ["bad"] * 10}


def test_a_category_that_is_often_missing_counts_as_its_usual_value():
    rules = rb.learn(sparse_table(), "y", learner="fcls", positive="good")

    assert [print_condition(rule.condition) for rule in rules] == [
        "like (plan = full or plan is missing) by 1"
    ]
    assert rb.parse(str(rules)).evaluate(sparse_table()).accuracy == 1


def test_in_the_papers_search_a_missing_category_matches_nothing():
    rules = rb.learn(sparse_table(), "y", learner="fcls", finish=False)

    assert " or " not in str(rules)


def test_rows_that_differ_only_in_a_missing_cell_are_still_told_apart():
    table = sparse_table() | {"y": ["good"] * 10 + ["bad"] * 20}

    assert rb.learn(table, "y", learner="fcls").evaluate(table).accuracy == 1
