"""The learner `points`, on generated tables."""

import math
import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.learning import examples
from rulebridge.learning.learners.points import fitting
from rulebridge.learning.learners.points.selection import Limits, Pool, select
from rulebridge.model import Inline
from tests.helpers import engines


def applicants(size, seed=0):
    """`risk` has the true log odds of `outcome`, and `value` the true mean of `price`."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "debt": random.gamma(2, 1.5, size).round(2),
            "age": random.integers(18, 75, size).astype(float),
            "home": random.choice(["own", "rent", "family", "boat"], size),
            "insured": random.random(size) < 0.3,
            "grade": pd.Categorical.from_codes(random.integers(0, 4, size), [*"abcd"], True),
            "since": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(0, 900, size), "D"),
            "noise": random.normal(size=size).round(2),
        }
    )
    table.loc[random.random(size) < 0.1, "age"] = np.nan
    is_young_renter = (table.age < 30) & (table.home == "rent")
    risk = -2.5 + 0.35 * table.debt + 2 * is_young_renter - 0.8 * table.insured + table.age.isna()
    risk += 0.7 * (table.grade > "b") + 0.6 * (table.since >= "2021-06-01")
    value = 1000 + 120 * table.debt * (1 + (table.home == "own")) + 400 * is_young_renter
    return table.assign(
        risk=risk,
        value=value,
        outcome=np.where(random.logistic(size=size) < risk, "bad", "good"),
        price=(value + random.normal(0, 100, size)).round(),
    )


def learn(table, target="outcome", **options):
    ignore = [name for name in ("risk", "value", "outcome", "price") if name != target]
    return rb.learn(table, target, learner="points", ignore=ignore, **options)


def sum_of(rules):
    return rules.model.decisions[0]


TABLE, NEW = applicants(4000), applicants(20_000, seed=1)


def test_a_score_ranks_nearly_as_well_as_the_truth_and_is_calibrated():
    rules = learn(TABLE)

    scores, chances = rules.evaluate(NEW), 1 / (1 + np.exp(-NEW.risk))
    best = -np.log(np.where(NEW.outcome == "bad", chances, 1 - chances)).mean()
    assert scores.log_loss < best + 0.012
    assert rules.predict_proba(NEW)["bad"].mean() == pytest.approx(chances.mean(), abs=0.015)
    assert all(type(rule.label) is int for rule in sum_of(rules).rules)
    assert "age < 30 and home = rent then" in str(rules)
    assert "probability bad = logistic((score - 500) / 28.85)" in str(rules)
    assert rb.parse(str(rules)) == rules
    assert str(learn(TABLE)) == str(rules)


def test_the_counts_are_those_of_the_training_rows():
    rules = learn(TABLE)

    assert str(rules.recount(TABLE)) == str(rules)
    assert not rules.evaluate(NEW).shifted
    assert rules.evaluate(NEW.assign(debt=NEW.debt * 2)).shifted


def test_an_amount_gets_linear_terms_and_is_the_default():
    rules = rb.learn(TABLE, "price", ignore=["risk", "value", "outcome"])

    assert rules == learn(TABLE, "price") == rb.parse(str(rules))
    assert np.sqrt(((rules.predict(NEW) - NEW.value) ** 2).mean()) < 35
    assert any(isinstance(rule.label, Inline) for rule in rules.model.rules)
    assert rules.condition_count <= 20


def test_an_amount_has_an_answer_for_missing_and_wild_values():
    rules = learn(TABLE, "price")

    answers = rules.predict(NEW.head(3).assign(debt=[np.nan, 1e12, -1e12]))

    assert answers.between(TABLE.price.min() / 2, TABLE.price.max() * 2).all()


@pytest.mark.parametrize("target", ["outcome", "price"])
@pytest.mark.parametrize("engine", ["sqlite", "python"])
def test_the_exports_agree(engine, target):
    rules, rows = learn(TABLE, target), NEW.head(200).assign(since=NEW.since.dt.date)

    found = engines.answers(engine, rules, engines.rows_of(rows[list(rules.model.inputs)]))

    assert [answer.label for answer in found] == rules.predict(rows).tolist()


@pytest.mark.parametrize("target", ["outcome", "price"])
def test_limits_on_the_rules(target):
    assert max(len(sum_of(learn(TABLE, target, max_rules=n)).rules) - n for n in (0, 1, 3)) == 0
    card = sum_of(learn(TABLE, target, max_conditions=1))
    assert card.condition_count == len(card.rules) > 1
    sizes = [learn(TABLE, target, simplicity=own).condition_count for own in (0.2, 1, 20)]
    assert sizes[0] > sizes[1] > sizes[2]


@pytest.mark.parametrize("target", ["outcome", "price"])
def test_min_rows(target):
    rules = learn(TABLE, target, min_rows=600)

    assert min(sum_of(rules).counted.rows) >= 600 > min(sum_of(learn(TABLE, target)).counted.rows)
    assert "min_rows = 600" in str(rules)


@pytest.mark.parametrize("target", ["outcome", "price"])
def test_directions_hold_even_against_the_data(target):
    directions = {"increasing": ["age", "insured", "grade"], "decreasing": ["noise", "since"]}
    directions["increasing" if target == "price" else "decreasing"].append("debt")

    rules = learn(TABLE, target, positive="bad" if target == "outcome" else None, **directions)

    findings = rb.check(rules)
    assert "direction" not in [own.code for own in findings]
    assert [note.code for note in findings.notes] == ["proven"]
    score = rules.decision(sum_of(rules).name)
    assert (score.predict(NEW.assign(age=NEW.age + 15)) >= score.predict(NEW)).all()


@pytest.mark.parametrize("learner", ["list", "points"])
@pytest.mark.parametrize("kind", [int, bool])
def test_a_direction_on_0_and_1_is_that_of_1_though_it_is_the_commoner(kind, learner):
    table = pd.DataFrame({"x": np.arange(300), "y": (np.arange(300) > 50).astype(kind)})

    rules = rb.learn(table, "y", learner=learner, increasing=["x"])

    assert rules.model.positive == 1
    assert rules.evaluate(table).accuracy == 1


def test_an_operating_point_holds_on_new_rows():
    few = learn(TABLE, positive="bad", flag_share=0.05).evaluate(NEW).operating_point
    sure = learn(TABLE, positive="bad", min_precision=0.7).evaluate(NEW).operating_point

    assert 0.035 < few.share <= 0.05
    assert few.precision > 0.7
    assert sure.precision >= 0.7
    assert sure.recall > 0.15


def test_class_weights_move_the_cut_off_and_not_the_points():
    plain, costly = learn(TABLE), learn(TABLE, class_weight={"bad": 4})

    assert sum_of(costly) == sum_of(plain)
    assert "if score >= 461 then bad" in str(costly)


def test_counted_rows_are_as_good_as_repeated_ones():
    cells = pd.DataFrame({"x": [0, 0, 1, 1], "y": ["no", "yes"] * 2, "n": [900, 100, 300, 700]})

    rules = rb.learn(cells, "y", learner="points", weights="n", weights_are_counts=True)

    chances = rules.predict_proba({"x": [0, 1]})["yes"]
    assert chances.tolist() == pytest.approx([0.1, 0.7], abs=0.01)


@pytest.mark.parametrize("labels", [["low", "mid", "high"], [0, 1, 2], [0.5, 1.5, 2.5]])
def test_one_class_against_the_rest(labels):
    table = pd.DataFrame({"x": np.arange(600) % 30})
    table["y"] = np.array(labels)[table.x // 10]

    rules = rb.learn(table, "y", learner="points", positive=labels[1], class_weight={labels[1]: 2})

    assert rules.classes == (str(labels[1]), f"not {labels[1]}")
    assert rb.parse(str(rules)).evaluate(table).accuracy == 1


def test_clean_thresholds_are_exact_and_round():
    x = np.random.default_rng(0).uniform(0, 100, 5000)
    table = pd.DataFrame({"x": x, "y": x > 37.3})

    rules = rb.learn(table, "y", learner="points")

    assert rules.evaluate(table).accuracy == 1
    assert "37.3 then" in str(rules)


def test_columns_that_tell_nothing_alone_are_joined():
    bits = pd.DataFrame(np.random.default_rng(0).random((1000, 5)) < 0.5, columns=[*"abcde"])

    rules = rb.learn(bits.assign(y=bits.b ^ bits.d), "y", learner="points")

    assert (rules.predict(bits) == bits.b ^ bits.d).all()
    assert list(rules.model.inputs) == ["b", "d"]


@pytest.mark.parametrize("target", ["outcome", "price"])
def test_noise_gives_no_rules(target):
    rules = learn(TABLE.assign(**{target: TABLE[target].to_numpy()[::-1]}), target)

    assert not sum_of(rules).rules
    assert rb.parse(str(rules)).predict(NEW).nunique() == 1


def test_new_names_keep_clear_of_the_columns():
    table = TABLE.rename(columns={"noise": "Score"}).assign(debt_bounded=None)

    assert sum_of(learn(table)).name == "score_2"
    assert "let debt_bounded_2 = " in str(learn(table, "price"))


@pytest.mark.parametrize("target", ["outcome", "price"])
def test_on_a_base(target):
    base = rb.parse("# ours\nlet score = debt * 2\nlet young = age < 30\n")

    rules = learn(TABLE, target, base=base)

    assert "# ours\n" in str(rules)
    assert {"score", "young"} <= set(rules.model.pruned.results_of_steps)
    scores = rules.evaluate(NEW)
    assert (scores.auc > 0.74) if target == "outcome" else (scores.r2 > 0.9)


def test_formulas_shorten_an_amount():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (1500, 3)), columns=[*"abc"])
    table["y"] = 10 * table.a / table.b

    plain, rules = rb.learn(table, "y"), rb.learn(table, "y", formulas=True)

    assert "let a_per_b = a / b" in str(rules)
    assert rules.condition_count < plain.condition_count / 3
    assert rules.evaluate(table).r2 > 0.995


def test_a_sample_is_searched_and_all_rows_are_fitted(monkeypatch):
    monkeypatch.setattr(fitting, "_SAMPLE", 2000)

    for target in ("outcome", "price"):
        rules = learn(NEW, target)
        assert sum_of(rules).counted.total == len(NEW)
    assert rules.evaluate(TABLE).r2 > 0.92


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("kind", ["csv", "parquet", "sqlite"])
def test_an_amount_from_a_file_or_a_database(kind, is_large, tmp_path, monkeypatch, notes):
    if is_large:
        monkeypatch.setattr(examples, "MOST_ROWS", 1500)
    table, path = TABLE[["debt", "home", "price"]].copy(), tmp_path / f"prices.{kind}"
    table.loc[5, "price"] = None
    if kind == "csv":
        table.assign(price=table.price.map("${:,.2f}".format, "ignore")).to_csv(path, index=False)
    elif kind == "parquet":
        table.to_parquet(path)
    else:
        connection = sqlite3.connect(path)
        table.to_sql("prices", connection, index=False)
        connection.close()

    rules = rb.learn(rb.open_table(path, table="prices") if kind == "sqlite" else path, "price")

    assert rules.evaluate(NEW).r2 > 0.88
    assert ("searched a sample" in notes.text) == is_large


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("home", {}, "has 4 classes.*--positive"),
        ("price", {"flag_share": 0.1}, "needs classes"),
        ("price", {"positive": 1000}, "needs classes"),
        ("price", {"class_weight": "balanced"}, "class weights need classes"),
        ("outcome", {"positive": "bad", "min_precision": 0.999}, "cannot be met"),
        ("outcome", {"positive": "bad", "flag_share": 0.05, "max_rules": 0}, "cannot be met"),
        ("price", {"increasing": "home"}, "no order"),
        ("outcome", {"increasing": "debt"}, "needs a positive class"),
        ("price", {"min_rows": 5000}, "only 4,000 rows"),
        ("outcome", {"effort": "high"}, "belongs to `list`"),
    ],
)
def test_options_that_cannot_be_met(target, options, message):
    with pytest.raises(rb.RulebridgeError, match=f"(?s){message}"):
        learn(TABLE, target, **options)


@pytest.mark.parametrize("cell", [math.inf, "twelve"])
def test_a_cell_that_is_no_amount_is_named(cell):
    table = TABLE.astype({"price": object})
    table.loc[7, "price"] = cell

    with pytest.raises(rb.RulebridgeError, match=f"`price`.*{cell}"):
        learn(table, "price")


NUMBERS = st.sampled_from([0, 1, 2, -3.5, 1e-9, 1e300, -1e300, math.inf, math.nan])
ROWS = st.lists(
    st.tuples(NUMBERS, NUMBERS, st.sampled_from(["a", "b", "c", None]), st.integers(-3, 3)),
    min_size=1,
    max_size=40,
)


@settings(max_examples=60)
@given(ROWS, st.sampled_from([1e-12, 1, 1e12]))
def test_any_table_gives_rules_that_read_back_and_answer(rows, unit):
    table = pd.DataFrame(rows, columns=["x", "z", "kind", "y"])
    inputs = table.drop(columns="y")

    amounts = rb.PointsRegressor().fit(inputs, table.y * unit)
    classes = rb.PointsClassifier().fit(inputs, table.y > 0)

    for rules in (amounts.rules_, classes.rules_):
        assert rb.parse(str(rules)) == rules
    errors = amounts.predict(inputs) / unit - table.y
    assert (errors**2).mean() <= table.y.var(ddof=0) * 1.01 + 1e-9
    assert np.isfinite(classes.predict_proba(inputs)).all()


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 6))
def test_the_selection_is_a_least_squares_fit_within_its_limits(seed, size):
    random = np.random.default_rng(seed)
    terms = np.column_stack([np.ones(60), random.random((60, 9)) < 0.4])
    target = terms @ random.normal(0, 2, 10) + random.normal(size=60)
    both = np.column_stack([terms, target])
    signs, ones = np.append(0, random.integers(-1, 2, 9)), np.ones(10, np.int64)
    pool = Pool(both.T @ both, np.zeros(10), signs, np.arange(10), ones, 0 * ones)

    found = select(pool, np.arange(10) == 0, Limits(1.0, size, size))

    chosen = found != 0
    assert chosen[1:].sum() <= size
    assert (found * signs >= 0).all()
    np.testing.assert_allclose(found[chosen], np.linalg.lstsq(terms[:, chosen], target)[0])
