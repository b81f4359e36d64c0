"""`formulas=True`: learned `let` lines."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.language.printer import print_statement
from rulebridge.learning import examples, formulas
from rulebridge.model import Let
from tests.helpers import engines


def lets(rules):
    model = rules.model
    return [print_statement(step, model) for step in model.steps if isinstance(step, Let)]


def learn(table, **options):
    return rb.learn(table, "y", formulas=True, **options)


def loans(rows=800, seed=0):
    """A loan is bad if its debt is over 0.4 of the income. Some incomes are 0 or missing."""
    rng = np.random.default_rng(seed)
    income = rng.uniform(500, 9000, rows).round()
    debt = (income * rng.uniform(0.05, 0.8, rows)).round()
    debt[:40], income[:15], income[15:25], debt[25:40] = 0, 0, np.nan, np.nan
    debt[:5], debt[40:60] = 300, 0
    with np.errstate(all="ignore"):
        is_bad = (income > 0) & (debt / income > 0.4)
    age = rng.integers(18, 80, rows)
    return pd.DataFrame({"debt": debt, "income": income, "age": age}).assign(
        y=np.where(is_bad, "bad", "good")
    )


def numbers(names, rows=1500):
    return pd.DataFrame(np.random.default_rng(1).uniform(0, 50, (rows, len(names))), columns=names)


def test_a_ratio_makes_one_rule_of_many_and_counts_in_the_size():
    table, unseen = loans(), loans(3000, seed=1)

    rules, plain = learn(table), rb.learn(table, "y")

    assert lets(rules) == ["let debt_per_income = debt / income"]
    assert (len(rules), rules.condition_count) == (1, 2)
    assert plain.condition_count > 6
    assert rules.evaluate(unseen).accuracy > 0.995 > plain.evaluate(unseen).accuracy
    assert rb.parse(str(rules)) == rules
    assert list(rules.model.attribute) == ["debt", "income", "age"]


def test_zero_divisors_and_missing_cells_mean_the_same_in_training_and_in_the_text():
    table = loans()
    table.loc[:39, "y"] = "unknown"

    rules = rb.parse(str(learn(table)))

    assert "if debt_per_income is missing then unknown [unknown 40]" in str(rules)
    assert rules.recount(table) == rules
    assert not rules.model.has_stale_counts


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "python", "node"])
def test_the_rules_run_in_other_engines(engine):
    table = loans(300)
    rules = learn(table)

    assert lets(rules)
    assert engines.get(engine)(rules, engines.rows_of(table)) == rules.predict(table).tolist()


def test_a_difference_of_columns_whose_names_need_quotes():
    table = numbers(["list price", "unit-cost (EUR)", "other"])
    table["y"] = table["list price"] + 1 - table["unit-cost (EUR)"] > 9
    table["list price"] += 5

    assert lets(learn(table)) == [
        "let list_price_minus_unit_cost_EUR = `list price` - `unit-cost (EUR)`"
    ]


def test_a_long_sum_is_named_by_what_its_terms_share():
    names = ["day_charge", "evening_charge", "night_charge", "abroad_charge"]
    table = numbers([*names, "calls"])
    table["y"] = table[names].sum(axis=1) > 110

    (let,) = learn(table).model.steps

    assert (let.name, sorted(let.uses), let.size) == ("sum_of_charge", sorted(names), 3)


def test_two_dates_give_the_days_between_them():
    days = numbers(["ordered", "wait"]).round()
    ordered = pd.Timestamp("2024-01-01") + pd.to_timedelta(9 * days["ordered"], "D")
    shipped = ordered + pd.to_timedelta(days["wait"], "D")
    table = pd.DataFrame({"shipped": shipped, "ordered": ordered, "y": days["wait"] > 30})

    rules = learn(table)

    assert lets(rules) == ["let days_from_ordered_to_shipped = days(ordered, shipped)"]
    assert rules.evaluate(table).accuracy == 1


def test_a_sum_of_prices_is_rounded_where_a_threshold_would_split_equal_amounts():
    cents = np.random.default_rng(0).integers(0, 10, (1000, 2))
    table = pd.DataFrame(cents / 10, columns=["a", "b"]).assign(y=cents.sum(axis=1) > 6)

    rules = learn(table)

    assert lets(rules) == ["let a_plus_b = round(a + b, 1)"]
    assert rules.evaluate(table).accuracy == 1


def test_a_name_differs_from_every_column_in_any_letter_case():
    table = loans().assign(Debt_Per_Income="unused")

    rules = learn(table, ignore=["Debt_Per_Income"])

    assert lets(rules) == ["let debt_per_income_2 = debt / income"]


@pytest.mark.parametrize("noise", [0.1, 0.5])
def test_where_no_formula_pays_the_rules_are_the_usual_ones(noise):
    table = numbers(list("abcdef"))
    is_flipped = np.random.default_rng(2).random(len(table)) < noise
    table["y"] = ((table["a"] > 20) & (table["b"] < 35)) != is_flipped

    assert str(learn(table)) == str(rb.learn(table, "y"))


@pytest.mark.parametrize("learner", ["list", "points"])
def test_no_formula_uses_a_column_that_has_a_direction(learner):
    def operands(**options):
        rules = learn(loans(), learner=learner, positive="bad", **options)
        return {name for step in rules.model.steps if isinstance(step, Let) for name in step.uses}

    assert operands(increasing=["age"]) == {"debt", "income"}
    assert "income" not in operands(decreasing=["INCOME"])


def test_no_formula_uses_an_ignored_column_or_one_that_could_overflow():
    table = loans()

    assert lets(learn(table, ignore=["income"])) == []
    table.loc[100, "debt"] = np.inf
    assert lets(learn(table)) == []


def test_only_the_notes_of_the_final_rules_are_given(notes):
    learn(pd.concat([loans(300)] * 3))

    assert notes.text.count("many rows are copies") == 1


def test_formulas_join_a_base():
    base = "# Ours.\nlet pay = income * 12\n"

    rules = learn(loans(), base=rb.parse(base), ignore=["income"])

    assert base in str(rules)
    assert lets(rules) == ["let pay = income * 12", "let debt_per_pay = debt / pay"]
    assert rules.evaluate(loans()).accuracy == 1


def test_a_large_table_is_tried_on_a_sample_and_counted_whole(monkeypatch, tmp_path):
    monkeypatch.setattr(formulas, "_TRIED_ROWS", 500)
    monkeypatch.setattr(examples, "MOST_ROWS", 2000)
    table = loans(5000)
    table.to_csv(tmp_path / "loans.csv", index=False)

    rules = learn(tmp_path / "loans.csv")

    assert lets(rules) == ["let debt_per_income = debt / income"]
    assert rules.recount(table) == rules


def test_bad_options_are_reported_as_without_formulas():
    with pytest.raises(rb.RulebridgeError, match="`formulas` cannot be"):
        rb.learn(loans(), "y", formulas="yes")
    with pytest.raises(rb.RulebridgeError, match="awful"):
        learn(loans(), positive="awful")


CELLS = st.sampled_from([np.nan, 0.0, -0.0, 0.1, 0.2, 0.3, 1.0, 3.0, -2.0, 1e9, 1e-9])


@settings(max_examples=25)
@given(st.lists(CELLS, min_size=3, max_size=30), st.integers(0, 99), st.sampled_from("+-/"))
def test_the_counts_of_training_are_those_of_the_saved_text(cells, seed, operator):
    rng = np.random.default_rng(seed)
    values = np.append(cells, rng.integers(1, 30, 30) / 10)
    table = pd.DataFrame(rng.choice(values, (400, 3)), columns=list("abc"))
    table["y"] = table.eval(f"a {operator} b") > 1

    rules = rb.parse(str(learn(table)))

    assert rules.recount(table) == rules
