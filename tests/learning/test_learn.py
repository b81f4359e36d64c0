import math
import os
import re
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.language import print_condition
from rulebridge.learning.learners import LEARNERS, configure, rule_list
from rulebridge.learning.learners.rule_list.tuning import EFFORTS
from rulebridge.learning.training.dataset import encode
from rulebridge.learning.training.rounding import roundest
from rulebridge.model import Between, Kind, Op
from tests.helpers import engines


def lines(rules):
    return [f"{print_condition(rule.condition)} -> {rule.label}" for rule in rules]


def normal(rows, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values, columns=[f"x{i}" for i in range(columns)])


def test_it_finds_the_policy_behind_the_noisy_example(loans):
    assert lines(rb.learn(loans, "decision")) == [
        '"late payments" > 2 -> decline',
        "income <= 2000 and guarantor = false -> decline",
        'job in {"self employed", student} and home != own -> refer',
        "income is missing -> refer",
    ]


@st.composite
def tables(draw):
    """Small tables of every column type, with missing values and some structure."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    size = draw(st.integers(1, 300))
    table = pd.DataFrame(
        {
            "real": rng.normal(size=size) * draw(st.sampled_from([1e-300, 1, 1e9, 1e300])),
            "edge": rng.choice([-math.inf, -1, 0, 0.1, math.nextafter(0.1, 1), math.inf], size),
            "word": rng.choice(["a", "b", "c", "if", "real", ""], size),
            "level": pd.Categorical(rng.choice(list("lmh"), size), list("lmh"), ordered=True),
            "code": pd.Categorical(rng.integers(1, 4, size)),
            "flag": pd.array(rng.random(size) < 0.5, "boolean"),
            "day": pd.Timestamp("2023-11-01") + pd.to_timedelta(rng.integers(0, 99, size), "D"),
        }
    ).mask(rng.random((size, 7)) < draw(st.sampled_from([0, 0.2])))
    signal = sum(
        table[name].astype(object).rank(pct=True).fillna(0.5).to_numpy(float)
        for name in draw(st.lists(st.sampled_from(list(table)), min_size=1, max_size=3))
    )
    return table.assign(y=(3 * signal + rng.normal(0, 0.3, size)).astype(int) % 3)


OPTIONS = st.fixed_dictionaries(
    {"simplicity": st.sampled_from([0.1, 1])},
    optional={
        "max_rules": st.integers(0, 3),
        "max_conditions": st.integers(1, 3),
        "not_equal": st.booleans(),
    },
)


@given(tables(), OPTIONS)
def test_learned_rules_reload_keep_the_limits_and_count_their_rows(table, options):
    rules = rb.learn(table, "y", **options)
    counts = rb.parse(str(rules)).evaluate(table).counts

    assert rb.parse(str(rules)) == rules
    assert len(rules) <= options.get("max_rules", math.inf)
    for rule in rules:
        alone = rb.model.Model(rules.model.target, (rule,), attributes=())
        assert alone.condition_count <= options.get("max_conditions", math.inf)
    if not options.get("not_equal", True):
        assert "!=" not in str(rules)
        assert "not in" not in str(rules)
    for outcome, (_, row) in zip(rules.model.outcomes, counts.iterrows(), strict=True):
        assert dict(outcome.counts) == row[row > 0].to_dict()
        assert not outcome.counts or outcome.label == row.idxmax()


PAPERS = [
    {"learner": "ila"},
    {"learner": "ila", "penalty": 2},
    {"learner": "ila", "budget": 0},
    {"learner": "rulearner", "noise": 0.2},
    {"learner": "rulearner", "mode": "unordered"},
    {"learner": "rulearner", "budget": 0, "noise": 0.1},
    {"learner": "fcls", "budget": 100},
    {"learner": "fcls", "mode": "dnf", "max_error": 0.2, "budget": 100},
    {"learner": "fcls", "mode": "threshold", "finish": False, "budget": 100},
    {"learner": "fcls", "min_coverage": 1},
]


@pytest.mark.parametrize("options", PAPERS, ids=str)
@settings(max_examples=settings().max_examples // 4)
@given(table=tables())
def test_the_papers_learners_take_any_table_and_their_rules_reload(options, table):
    rules = rb.learn(table, "y", **options)
    reloaded = rb.parse(str(rules))

    assert reloaded == rules == rb.learn(table, "y", **options)
    assert engines.python(reloaded, engines.rows_of(table)) == rules.predict(table).tolist()


@pytest.mark.parametrize("options", PAPERS, ids=str)
def test_the_papers_learners_fit_the_example_and_run_everywhere(loans, options, run):
    table = loans[:300]
    rules = rb.learn(table, "decision", **options)

    assert rules.evaluate(table).accuracy >= 0.8
    assert run(rules, engines.rows_of(loans[200:400])) == rules.predict(loans[200:400]).tolist()


@pytest.mark.parametrize("learner", LEARNERS)
def test_one_class_or_no_column_gives_just_otherwise(learner):
    for table in (
        {"x": [1, 2], "y": ["a", "a"]},
        {"y": ["b", "a", "a"]},
        {"x": [1] * 3, "y": list("baa")},
    ):
        rules = rb.learn(table, "y", learner=learner)
        assert (rules.model.decisions[0].rules, rules.model.default.label) == ((), "a")


@pytest.mark.parametrize("learner", ["ila", "rulearner", "fcls"])
def test_the_papers_learners_answer_rows_that_have_no_value(learner):
    table = {"a": ["p"] * 6 + ["q"] * 6 + [None] * 5, "y": ["u"] * 12 + ["v"] * 5}

    assert rb.learn(table, "y", learner=learner).evaluate(table).accuracy == 1


@pytest.mark.parametrize("learner", ["ila", "rulearner", "fcls"])
def test_the_papers_learners_refuse_a_huge_table(learner):
    with pytest.raises(rb.RulebridgeError, match=r"up to (100|50),000 rows"):
        rb.learn({"x": np.arange(100_001), "y": np.arange(100_001) % 2}, "y", learner=learner)


@given(tables())
def test_the_printed_thresholds_take_the_rows_that_the_search_took(table):
    data, taken, finish = encode(table, "y"), [], rule_list._model

    def spy(search, found, positive):
        taken.extend(
            search.by_class(rows & e.covers).tolist() for e, rows in search.reaching(found)
        )
        return finish(search, found, positive)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rule_list, "_model", spy)
        model = configure("list", {"simplicity": 0.2}).fit(data)

    assert data.tally(model)[:-1].tolist() == taken


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2, unique=True).map(sorted))
def test_the_roundest_number_is_finite_and_in_the_gap(gap):
    assert gap[0] <= roundest(*gap) <= gap[1]
    assert math.isfinite(roundest(*gap))


@pytest.mark.parametrize(
    ("values", "cut", "condition"),
    [
        (np.linspace(1000, 9000, 777).round(2), 8500, "x > 8500"),
        (np.arange(40), 29, "x >= 30"),
        (np.arange(5000) / 7, 650.5, "x > 650.5"),
        (pd.date_range("2023-01-03", periods=60, freq="7D"), "2024-01-01", "x >= 2024-01-01"),
        (pd.Categorical(list("lllllmh") * 5, list("lmh"), ordered=True), "l", "x >= m"),
    ],
)
def test_thresholds_are_exact_and_round(values, cut, condition):
    x = pd.Series(values)

    assert lines(rb.learn({"x": x, "y": x > cut}, "y")) == [f"{condition} -> True"]


def test_clean_patterns_that_need_many_cuts_or_values_are_found():
    k = np.random.default_rng(0).integers(0, 400, 8000)
    codes = pd.Series(k).map("c{}".format)

    for x, y in [(k, k // 4), (codes, k % 40 == 7)]:
        table = {"x": x, "y": y}
        assert rb.learn(table, "y").evaluate(table).accuracy == 1


@pytest.mark.parametrize("name", ["key_account_revenue", "body_mass_index", "number", "paid"])
def test_distinct_amounts_are_not_taken_for_identifiers(name):
    amounts = np.random.default_rng(0).permutation(100) * 37

    assert len(rb.learn({name: amounts, "y": amounts > 900}, "y")) == 1


def test_a_series_of_weights_follows_the_index(loans):
    weights = (loans.age > 40) * 1

    shuffled = rb.learn(loans.sort_values("income"), "decision", weights=weights)

    assert shuffled == rb.learn(loans[loans.age > 40], "decision")


def test_two_bounds_make_a_range():
    x = np.arange(100)

    assert lines(rb.learn({"x": x, "y": (x > 20) & (x < 40)}, "y")) == ["20 < x < 40 -> True"]


def test_every_usable_column_is_declared_with_its_type(notes):
    n = np.arange(300)
    table = pd.DataFrame(
        {
            "constant": 1.5,
            "code": n % 3,
            "town": [f"t{i % 100}" for i in n],
            "band": pd.cut(n, [-1, 99, 300]),
            "flag": n % 2 == 0,
            "born": [date(2000, 1, 1 + i % 9) for i in n],
            "mixed": [2, "more", 3] * 100,
            "blank": None,
            "secret": n % 3,
            "y": n % 3,
        }
    )

    rules = rb.learn(table, "y", nominal=["code"], ignore="secret")

    assert {a.name: (a.kind, a.values) for a in rules.model.attributes} == {
        "constant": (Kind.NUMBER, ()),
        "code": (Kind.NOMINAL, (0, 1, 2)),
        "town": (Kind.TEXT, ()),
        "band": (Kind.ORDERED, ("(-1, 99]", "(99, 300]")),
        "flag": (Kind.BOOLEAN, ()),
        "born": (Kind.DATE, ()),
        "mixed": (Kind.NOMINAL, ("2", "3", "more")),
    }
    assert rules.evaluate(table).accuracy == 1
    assert "left out column `blank`, which is empty" in notes.text


def test_rows_with_no_label_are_left_out_and_whole_labels_stay_whole(notes):
    rules = rb.learn({"x": range(30), "y": [10] * 12 + [None] * 2 + [30] * 16}, "y")

    assert "target y: {10, 30}" in str(rules)
    assert "left out 2 rows with no label" in notes.text


def test_positive_gives_rules_for_that_class_alone(loans):
    for label in ("refer", "approve"):
        rules = rb.learn(loans, "decision", positive=label)
        scores = rules.evaluate(loans)

        assert {rule.label for rule in rules} == {label}
        assert rules.model.default.label != label
        assert min(scores.precision[label], scores.recall[label]) > 0.9


def test_simplicity_trades_fit_for_size(loans):
    sizes = [rb.learn(loans, "decision", simplicity=s).condition_count for s in (0.1, 1, 30)]

    assert sizes[0] > sizes[1] > sizes[2]


def test_max_rules_keeps_the_rules_that_matter_most(loans):
    rules = rb.learn(loans, "decision", max_rules=2)

    assert len(rules) == 2
    assert rules.evaluate(loans).accuracy > 0.8


@pytest.mark.parametrize("class_weight", ["balanced", {True: 10}])
def test_class_weights_buy_recall(class_weight):
    table = normal(3000, 3)
    table["y"] = table.x0 + np.random.default_rng(1).normal(size=3000) > 2

    plain, weighted = (rb.learn(table, "y", class_weight=w) for w in (None, class_weight))

    assert weighted.evaluate(table).recall[True] > plain.evaluate(table).recall[True] + 0.25


def test_many_distinct_weights_decide_between_two_stories():
    table, rng = normal(2000, 2), np.random.default_rng(1)
    first = np.arange(2000) < 1400
    table["y"] = np.where(first, table.x0 > 0, table.x1 > 0)

    rules = rb.learn(table, "y", weights=rng.uniform(0.5, 1, 2000) * np.where(first, 0.02, 1))

    assert list(rules.model.inputs) == ["x1"]


def test_a_rare_class_is_found_and_noise_is_not_memorised():
    table = normal(10_000, 8)
    noise = np.random.default_rng(1).integers(0, 20, len(table))

    rare = rb.learn(table.assign(y=(table.x0 > 1.3) & (table.x1 > 1.25)), "y")

    assert (rare.condition_count, list(rare.model.inputs)) == (2, ["x0", "x1"])
    assert len(rb.learn(table.assign(y=noise), "y")) == 0


def test_a_large_table_is_searched_on_a_sample_and_fitted_on_all_rows(monkeypatch):
    monkeypatch.setitem(EFFORTS, "normal", replace(EFFORTS["normal"], sample=1000))
    table = normal(20_000, 4)
    table["y"] = np.select(
        [table.x0 > 3.2, (table.x1 > 0.123) & (table.x2 < 0.77)], ["rare", "b"], "a"
    )

    rules = rb.learn(table, "y")

    assert rules.evaluate(table).accuracy == 1
    assert sum(n for outcome in rules.model.outcomes for _, n in outcome.counts) == 20_000


def test_the_order_of_the_rows_does_not_matter(loans):
    shuffled = loans.sample(frac=1, random_state=0)

    assert str(rb.learn(shuffled, "decision", simplicity=0.3)) == str(
        rb.learn(loans, "decision", simplicity=0.3)
    )


def test_the_same_input_gives_the_same_bytes_in_another_process(loans, loans_csv):
    command = [sys.executable, "-m", "rulebridge", "learn", loans_csv, "--target", "decision"]

    for seed in "12":
        env = os.environ | {"PYTHONHASHSEED": seed}
        done = subprocess.run([*command, "--simplicity", "0.2"], capture_output=True, env=env)
        assert done.stdout.decode() == str(rb.learn(loans, "decision", simplicity=0.2))


def test_a_detailed_list_on_every_column_type_runs_everywhere(loans, run):
    rules = rb.learn(loans, "decision", simplicity=0.1)

    assert len(rules.model.inputs) == 7
    assert run(rules, engines.rows_of(loans)) == rules.predict(loans).tolist()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"target": "decison"}, "did you mean `decision`"),
        ({"target": "income", "learner": "list"}, "does not look like classes"),
        ({"ignore": ["agee"]}, "did you mean `age`"),
        ({"nominal": ["nope"]}, "no column `nope`"),
        ({"learner": "magic"}, "choose from `list`"),
        ({"depth": 3}, "its options are .*`max_rules`"),
        ({"learner": "ila", "noise": 0.1}, "belongs to `rulearner`\nhelp: .* `penalty`, `budget`"),
        ({"learner": "ila", "penalty": 0}, "above 0"),
        ({"learner": "ila", "budget": -1}, "from 0 up"),
        ({"learner": "rulearner", "mode": "dnf"}, "choose from `list`, `unordered`"),
        ({"learner": "rulearner", "noise": 0.5}, "under 0.5"),
        ({"learner": "fcls", "mode": "list"}, "choose from `dnf`, `threshold`, `weighted`"),
        ({"learner": "fcls", "min_coverage": 2}, "from 0 to 1"),
        ({"learner": "fcls", "beam_width": None}, "from 1 up"),
        ({"max_rules": -1}, "from 0 up"),
        ({"max_conditions": 1.5}, "whole number"),
        ({"simplicity": 0}, "above 0"),
        ({"not_equal": "no"}, "True or False"),
        ({"positive": "aprove"}, "did you mean `approve`"),
        ({"class_weight": {"refer": -1}}, "from 0 up"),
        ({"class_weight": "even"}, "balanced"),
        ({"weights": [1, 2]}, "one weight for each row"),
        ({"weights": [-1] * 2000}, "`-1` in row 0"),
        ({"weights": [0] * 2000}, "every weight is zero"),
        ({"weights": "job"}, "`job` should hold numbers"),
    ],
)
def test_a_bad_option_is_explained(loans, options, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.learn(loans, **{"target": "decision", **options})


@pytest.mark.parametrize(
    ("table", "says"),
    [
        (pd.DataFrame({"x": [], "y": []}), "no rows"),
        ({"x": [1, 2], "y": [None, None]}, "no row has a label"),
        ({"x": pd.to_timedelta([1, 2], "D"), "y": [0, 1]}, "`x` holds timedelta"),
        ({"x": [1, 2], "y": [0]}, "do not make a table"),
        (np.ones(2), "not a table"),
    ],
)
def test_a_bad_table_is_explained(table, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.learn(table, "y")


def test_a_small_table_gets_the_short_list_that_fits_it(loans):
    table = loans[:150].copy()
    table.loc[0, "income"] = None
    policy, rules = rb.learn(loans, "decision"), rb.learn(table, "decision")

    assert rules.condition_count <= policy.condition_count
    assert rules.evaluate(table).correct >= policy.evaluate(table).correct


def test_two_rules_that_one_can_replace_are_joined(loans):
    table = loans.sample(600, random_state=30)

    assert rb.learn(table, "decision").condition_count == 6


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, rng: y.str[0].str.upper(),
        lambda y, rng: y.where(rng.random(len(y)) > 0.005, "approve"),
        lambda y, rng: y + rng.integers(0, 15, len(y)).astype(str),
        lambda y, rng: y.str.len() * 10 + (y == "approve") * 50 + rng.random(len(y)),
    ],
)
def test_a_column_that_gives_the_class_away_is_named(leak, loans, notes):
    rb.learn(loans.sort_values("decision"), "decision")
    assert "gives the class away" not in notes.text

    rb.learn(loans.assign(code=leak(loans.decision, np.random.default_rng(0))), "decision")
    assert re.findall("`(.*)` alone gives the class away", notes.text) == ["code"]


def test_a_column_whose_gaps_give_the_class_away_is_named(notes):
    table = normal(300, 3).assign(y=np.arange(300) % 4 == 0)

    rb.learn(table.assign(closed=table.x0.where(table.y)), "y")

    assert "`closed` alone gives the class away" in notes.text


@pytest.mark.parametrize(
    "written", [lambda n: n, lambda n: n * 0.5, lambda n: n.map("{:,.2f}".format)]
)
def test_an_amount_is_for_points_unless_it_is_called_classes(written):
    amounts = pd.Series(np.random.default_rng(0).normal(1000, 60, 2000).astype(int))
    table = {"x": amounts, "y": written(amounts)}

    with pytest.raises(rb.RulebridgeError, match=r'`points` predicts an amount.*--nominal "y"'):
        rb.learn(table, "y", learner="list")
    assert len(rb.learn(table, "y", nominal=["y"], max_rules=3).classes) == amounts.nunique()


def test_many_numeric_codes_are_classes_where_that_is_known(notes):
    x = np.arange(600) % 30
    table = pd.DataFrame({"x": x, "y": 100 + 7 * x})

    rules = rb.learn(table, "y", nominal=["y"])

    assert rb.refine(rules, table) == rules
    assert rb.RuleListClassifier().fit(table[["x"]], table.y).score(table[["x"]], table.y) == 1
    assert len(rb.learn(table.assign(y=x), "y").classes) == 30
    assert "took the 30 numbers in column `y` for codes" in notes.text


@pytest.mark.parametrize("options", [{}, *PAPERS], ids=str)
@pytest.mark.parametrize("nominal", [[], ["shop"]])
def test_no_rule_asks_for_a_long_number(options, nominal):
    n = np.arange(120)
    table = pd.DataFrame({"shop": 2**60 + n % 4 * 256, "kind": n % 3, "y": n % 4 == 1})

    rules = rb.parse(str(rb.learn(table, "y", nominal=nominal, **options)))

    for test in (test for rule in rules for test in rb.model.tests_in(rule.condition)):
        if long := [v for v in rb.model.values_in(test) if not isinstance(v, str) and v >= 2**53]:
            assert isinstance(test, Between) or test.op not in (Op.EQ, Op.NE)
            assert {type(value) for value in long} == {float}
    assert rules.evaluate(table).accuracy == 1 or options.get("min_coverage") == 1
