import operator
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import rulebridge as rb
from rulebridge.model import (
    FIRST,
    And,
    AtLeast,
    Between,
    Compare,
    Domain,
    Kind,
    Missing,
    Not,
    OneOf,
    Or,
)
from tests.helpers.strategies import models_with_rows

ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def truth(condition, row, attributes):
    """The meaning as the manual states it, in three-valued logic: 1, 0, or 0.5 for unknown."""

    def of(part):
        return truth(part, row, attributes)

    match condition:
        case Not(part):
            return 1 - of(part)
        case And(parts):
            return min(map(of, parts))
        case Or(parts):
            return max(map(of, parts))
        case AtLeast(needed, members):
            sure = sum(m.weight for m in members if of(m.condition) == 1)
            possible = sum(m.weight for m in members if of(m.condition) > 0)
            return 1 if sure >= needed else 0 if possible < needed else 0.5
    cell, attribute = row[condition.attribute], attributes[condition.attribute]
    absent = cell is None or cell == "" or cell != cell
    if isinstance(condition, Missing):
        return absent != condition.negated
    if absent:
        return 0.5
    key = float if attribute.domain is Domain.NUMBER else lambda value: value

    def order(left, op, right):
        if attribute.kind is not Kind.ORDERED:
            return ORDER[op](key(left), key(right))
        levels = list(map(key, attribute.values))
        return key(cell) in levels and ORDER[op](levels.index(key(left)), levels.index(key(right)))

    match condition:
        case OneOf(_, values, negated):
            return (key(cell) in map(key, values)) != negated
        case Compare(_, "=" | "!=" as op, value):
            return (key(cell) == key(value)) == (op == "=")
        case Compare(_, op, value):
            return order(cell, op, value)
        case Between(_, low, low_op, high_op, high):
            return order(low, low_op, cell) and order(cell, high_op, high)


@given(models_with_rows(FIRST))
def test_the_evaluator_agrees_with_three_valued_logic(case):
    model, rows = case
    last = "otherwise" if model.default else None

    def first(row):
        holds = [truth(rule.condition, row, model.attribute) == 1 for rule in model.rules]
        return model.names[holds.index(True)] if any(holds) else last

    assert rb.RuleSet(model).fired(rows).tolist() == list(map(first, rows))


def test_results_are_on_the_tables_index_and_the_table_is_unchanged():
    table = pd.DataFrame({"other": [[1], [2]], "x": [5, 1]}, index=["p", "p"])
    before = table.copy()
    rules = rb.parse("target y: {10, 30}\nbig: if x > 3 then 30\notherwise 10")

    pd.testing.assert_series_equal(rules.predict(table), pd.Series([30, 10], table.index, name="y"))
    assert rules.fired(table).tolist() == ["big", "otherwise"]
    assert rules.predict_proba(table).index.equals(table.index)
    pd.testing.assert_frame_equal(table, before)


def test_many_rows_and_many_rules():
    rules = rb.parse("".join(f"if x <= {n} then {n}\n" for n in range(300)) + "otherwise 300")
    x = np.arange(200_000) % 301

    assert (rules.predict(pd.DataFrame({"x": x})) == x).all()
    assert rules.predict(pd.DataFrame({"x": []})).empty


def test_probabilities_come_from_counts_even_when_the_class_is_overruled():
    rules = rb.parse("if x > 2 then a [a 1, b 8]\nif x > 1 then b")

    probabilities = rules.predict_proba({"x": [3, 2, 1]})

    assert list(probabilities) == ["a", "b"]
    np.testing.assert_allclose(probabilities, [[0.15, 0.85], [0, 1], [np.nan, np.nan]])
    assert rules.predict({"x": [3, 2, 1]}).tolist() == ["a", "b", None]


@pytest.mark.parametrize(
    "cells",
    [
        pd.array([5, 1, None], "Int64"),
        pd.array([5, 1, None], "Float32"),
        pd.array([5, 1, None], "double[pyarrow]"),
        pd.Categorical([5, 1, None]),
        [Decimal(5), np.int8(1), pd.NA],
        [5, 1, pd.NaT],
        ["5", "1.0", ""],
    ],
)
def test_numbers_in_any_dtype(cells):
    rules = rb.parse("if x > 3 then high\nif x is missing then none\notherwise low")

    assert rules.predict({"x": cells}).tolist() == ["high", "low", "none"]


@pytest.mark.parametrize(
    "cells",
    [
        pd.to_datetime(["2024-01-01 23:30", "2024-01-02 00:30", None]),
        pd.to_datetime(["2024-01-01 23:30", "2024-01-02 00:30", None]).tz_localize("Asia/Tokyo"),
        pd.array([date(2024, 1, 1), date(2024, 1, 2), None], "date32[pyarrow]"),
        [date(2024, 1, 1), datetime(2024, 1, 2, 0, 30), None],
        ["2024-01-01T23:30:00-08:00", "2024-01-02", ""],
        [
            datetime.fromisoformat("2024-01-01T23:00+00:00"),
            datetime.fromisoformat("2024-01-02T08:00+09:00"),
            None,
        ],
    ],
)
def test_a_timestamp_counts_as_its_day_in_its_own_zone(cells):
    rules = rb.parse("if d <= 2024-01-01 then old\nif d is missing then none\notherwise new")

    assert rules.predict({"d": cells}).tolist() == ["old", "new", "none"]


def test_a_number_counts_as_text_only_where_that_text_is_declared():
    rules = rb.parse('attribute doors: {"2", "01", more}\nif doors = "2" then a\notherwise b')

    assert rules.predict({"doors": [2]}).tolist() == ["a"]
    with pytest.raises(rb.RulebridgeError, match="should hold text, but has `1` in row 0"):
        rules.predict({"doors": [1]})


@pytest.mark.parametrize(
    ("condition", "table", "says"),
    [
        ("age > 1", pd.DataFrame({"Age": [1]}), "no column `age`.*\nhelp: did you mean `Age`"),
        ("x > 1", pd.DataFrame([[1, 2]], columns=["x", "x"]), "2 columns called `x`"),
        ("x > 1", pd.DataFrame({"x": [1, "old"]}, index=[7, 9]), "`x`.*`old` in row 9"),
        ("x > 1", [{"x": 1}, {"x": "true"}], "should hold numbers"),
        ("x > 1", [{"x": [1]}], "in row 0"),
        ("x = true", {"x": ["yes"]}, "true or false"),
        ("x > 2024-01-01", {"x": ["03/04/2026"]}, "YYYY-MM-DD"),
        ("x > 1", "data.csv", "cannot read data.csv"),
    ],
)
def test_a_table_that_does_not_fit_is_an_error(condition, table, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse(f"if {condition} then a").predict(table)


def test_a_value_in_another_letter_case_is_unseen_and_noted(notes):
    rules = rb.parse("attribute c: {red}\nif c = red then a\notherwise b")

    assert rules.predict({"c": "Red"}).tolist() == ["b"]
    assert "`Red` is not `red`" in notes.text


def test_evaluate_scores_classes_and_rules(notes):
    rules = rb.parse("if x > 5 then a\nif x > 9 then b\nif x > 1 then b")
    table = {"x": [6, 7, 8, 2, 3, 0, 6], "class": ["a", "a", "b", "b", "c", "a", None]}

    scores = rules.evaluate(table)

    assert (scores.rows, scores.correct, scores.unanswered, scores.accuracy) == (6, 3, 1, 0.5)
    np.testing.assert_allclose(scores.precision, [2 / 3, 1 / 2, np.nan])
    np.testing.assert_allclose(scores.recall, [2 / 3, 1 / 2, 0])
    assert scores.confusion.to_numpy().tolist() == [[2, 0, 0, 1], [1, 1, 0, 0], [0, 1, 0, 0]]
    assert scores.counts.to_numpy().tolist() == [[2, 1, 0], [0, 0, 0], [0, 1, 1]]
    assert scores.to_dict()["rules"][1] == {
        "rule": "r2",
        "class": "b",
        "rows": 0,
        "correct": 0,
        "precision": None,
        "rate": None,
        "counts": [0, 0, 0],
    }
    assert "accuracy 50.0% (3 of 6 rows, 1 with no answer)" in str(scores)
    assert "left out 1 row with no label" in notes.text
    assert "know no class `c`" in notes.text
