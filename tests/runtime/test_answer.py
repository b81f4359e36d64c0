"""`RuleSet.answer` gives what `predict` gives, with the same notes and errors."""

import copy
import enum
import logging
import math
import pickle
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import rulebridge as rb
from rulebridge.formats.python import answering
from rulebridge.runtime import plain_rows
from tests.helpers.bases import CREDIT, random_base, random_rows
from tests.helpers.strategies import models_with_rows

APPLICANT = {"income": 1000, "debt": 500, "born": "2004-05-01", "applied": date(2026, 1, 10)}
Letter = enum.Enum("Letter", {"A": "a"}, type=str)
ODD = [
    *[None, "", " ", math.nan, pd.NA, pd.NaT, np.float32("nan"), np.datetime64("NaT", "D")],
    *[0, 1, 2, 1.0, 2.5, -0.0, math.inf, 1e308, 2**53, 2**53 + 1, 10**400, True, False, 1j],
    *["1", " 2 ", "1_0", "1e3", "1,5", "inf", "nan", "NaN", "<NA>", "true", "FALSE", "yes"],
    *["a", "A", " a", "b", "other", "\uff41", np.str_("a"), Letter.A, b"1", b"a"],
    *[Decimal(1), Decimal("2.5"), Decimal("NaN"), Decimal("-NaN"), Fraction(5, 2)],
    *[np.float64(2.5), np.float32(0.1), np.int64(1), np.int8(2), np.uint8(2), np.True_],
    *["2024-01-31", "2024-01-31T23:00:00Z", "2024-01-31x", "2024-02-30", "20240131", "31.1.2024"],
    *[date(2024, 1, 31), datetime(2024, 1, 31, 23, tzinfo=UTC), np.datetime64("2024-01-31")],
    *[pd.Timestamp("2024-01-31 23:00", tz="Asia/Tokyo"), [1], (1,), {"a": 1}, np.array([1.0])],
]


class Notes(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.said = []

    def emit(self, record):
        self.said.append(record.getMessage())


def outcome(function, row):
    """The answer or the refusal, and the notes."""
    logger, notes = logging.getLogger("rulebridge"), Notes()
    logger.addHandler(notes)
    try:
        return function(row), notes.said
    except rb.RulebridgeError as error:
        return ("refused", str(error)), notes.said
    finally:
        logger.removeHandler(notes)


def assert_as_predict(rules, rows):
    def predict(row):
        [answer] = rules.predict([row]).tolist()
        return None if answer != answer else answer

    for row in rows:
        assert outcome(rules.answer, row) == outcome(predict, row), row


@pytest.fixture
def without_evaluator(monkeypatch):
    monkeypatch.delattr(answering, "in_memory")


@settings(max_examples=40)
@given(models_with_rows())
def test_any_classifier_answers_as_predict(case):
    model, rows = case
    assert_as_predict(rb.RuleSet(model), rows[:10])


@pytest.mark.parametrize("seed", range(25))
def test_each_decision_of_a_rule_base_answers_as_predict(seed):
    base, rng = rb.parse(random_base(seed)), random.Random(seed)
    rows = random_rows(base.model, seed, 8)
    rows += [{name: own for name, own in row.items() if own is not None} for row in rows[:2]]
    rows += [{**row, rng.choice(list(row)): rng.choice(ODD)} for row in rows[:4]]
    for decision in base.model.decisions:
        assert_as_predict(base.decision(decision.name), rows)


@pytest.mark.parametrize(
    "text",
    [
        "if x > 1 then p\nif x <= 1 then q",
        "attribute x: {1, 2}\nif x = 1 then p\nif x != 1 then q",
        "attribute x: a < b\nif x > a then p\nif x = a then q",
        'if x = "a" then p\nif x != "a" then q',
        'attribute x: {"1", "true"}\nif x = "1" then p\nif x != "1" then q',
        'if x contains "a" then p\nif x is not missing then q',
        "if x = true then p\nif x = false then q",
        "if x >= 2024-01-31 then p\nif x < 2024-01-31 then q",
        "attribute x: {2024-01-31}\nif x = 2024-01-31 then p",
        "if x is missing then p\notherwise q",
        "if x >= 9007199254740992 then p\notherwise q",
        "attribute x: number\nattribute y: number\nif x = y then p\notherwise q",
        "attribute x: text\nattribute y: text\nif x = y then p\notherwise q",
        "target t: number\notherwise round(x * x, 1) - floor(x) / x",
        "target t: {p}\noutput twice: number\notherwise p with twice = 2 * x",
    ],
)
def test_odd_values_are_read_or_refused_as_by_predict(text):
    assert_as_predict(rb.parse(text), [{"x": value, "y": value} for value in ODD])


def test_odd_keys_are_noted_or_refused_as_by_predict_each_time():
    rules = rb.parse(CREDIT)
    others = {name: own for name, own in APPLICANT.items() if name != "income"}
    keys = ["Income", "incme", "burden", "decision", "unrelated", "", 7]
    assert_as_predict(rules, 2 * [{**others, key: 1} for key in keys])
    assert_as_predict(rules, [{}, {**APPLICANT, "Income": 1}, {**APPLICANT, "more": {"a": [1]}}])
    assert_as_predict(rb.parse("if x = home then p"), 2 * [{"x": "rent", "home": "rent"}])
    assert_as_predict(rb.parse("if a-b > 0 then p"), 2 * [{"a": 2, "b": 1}])
    with pytest.raises(rb.RulebridgeError, match="did you mean `income`"):
        rules.answer({**others, "incme": 1})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("target t: {1, 2.5}\nif x > 0 then 1", 1),
        ("target t: {1, 2.5}\nif x + 1 > 0 then 1", 1),
        ("target t: number\nif x > 0 then 1", 1.0),
        ("target t: number\nif x < 0 then 1", None),
        ("target t: number\notherwise (x - 1) * -2", 0.0),
        ("target t: number\npolicy all\nif x > 0 then 1\nif x > 0 then x / 2", [1, 0.5]),
        ("target t: {a}\npolicy all\nif x < 0 then a", []),
        ("if x > 0 then true", True),
        ("if x > 0 then 2024-01-31", date(2024, 1, 31)),
        ("if x < 0 then a", None),
    ],
)
def test_the_export_and_the_evaluator_give_the_same_built_in_types(text, expected):
    rules = rb.parse(text)
    assert repr(rules.answer({"x": 1})) == repr(expected)
    assert repr(rules.answer({"x": Fraction(1)})) == repr(expected)


def test_usual_rows_do_not_need_the_evaluator(without_evaluator):
    rules = rb.parse(CREDIT)
    changes = [{}, {"income": "1000"}, {"debt": np.int64(500)}, {"email": math.nan}, {"tags": []}]
    assert [rules.answer(APPLICANT | change) for change in changes] == ["refer"] * len(changes)
    assert rb.parse("if x = a then p\notherwise q").answer({"x": "unnamed"}) == "q"


def test_a_row_is_any_mapping_or_a_series_and_is_left_alone(without_evaluator):
    rules, filling = rb.parse(CREDIT), defaultdict(int, APPLICANT)
    for row in (filling, MappingProxyType(APPLICANT), pd.Series(APPLICANT)):
        assert rules.answer(row) == "refer"
    assert filling == APPLICANT


@pytest.mark.parametrize("table", [[APPLICANT], pd.DataFrame([APPLICANT]), "rows.csv", None])
def test_a_table_is_refused(table):
    with pytest.raises(rb.RulebridgeError, match="is not one row"):
        rb.parse(CREDIT).answer(table)


@pytest.mark.parametrize("more", ["", " and n + 1 > 0"])
def test_text_that_looks_like_code_stays_text(more, without_evaluator):
    code = '"""\'\nraise SystemExit #\\'
    text = '"\\"\\"\\"\'\\nraise SystemExit #\\\\"'
    rules = rb.parse(f'# """ \\\n{text}: if {text} = {text}{more} then {text}  # """ \\')
    assert rules.answer({code: code, "n": 1}) == code


def test_rules_that_python_cannot_compile_are_left_to_the_evaluator(monkeypatch):
    monkeypatch.setattr(answering, "export_python", lambda model: "(" * 500)
    assert rb.parse(CREDIT).answer(APPLICANT) == "refer"


def test_rules_that_have_answered_can_be_pickled_copied_and_edited():
    rules = rb.parse(CREDIT)
    assert rules.answer(APPLICANT) == "refer"
    for other in (pickle.loads(pickle.dumps(rules)), copy.copy(rules), copy.deepcopy(rules)):
        assert (str(other), other.answer(APPLICANT)) == (CREDIT, "refer")
    assert rules.add("if income > 0 then decline", before=0).answer(APPLICANT) == "decline"


def test_threads_share_the_rules_from_the_first_call(monkeypatch):
    monkeypatch.setattr(plain_rows, "_MOST_SHAPES", 3)
    rules = rb.parse(CREDIT)
    rows = [APPLICANT | {"debt": debt, f"extra {debt % 7}": 0} for debt in range(0, 4000, 5)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(rules.answer, rows)) == rules.predict(rows).tolist()
