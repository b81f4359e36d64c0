"""Prolog, CLIPS and PMML take dates as text, so their exports check the calendar themselves."""

import re
from calendar import monthrange

import pytest

import rulebridge as rb
from rulebridge.formats.pmml.writer import DAY_PATTERN
from tests.helpers import engines

DAYS = ["2024-02-29", "2000-02-29", "0001-01-01", "2024-12-31T23:59", "2024-01-31 10:00"]
OTHERS = [
    *["2024-13-45", "2023-02-29", "1900-02-29", "2024-04-31", "2024-00-10", "2024-01-00"],
    *["0000-01-01", "2024-01-011", "2024-1-1", "abcd-ef-01", "+024-01-01", "2024-01-1"],
]
RULES = rb.parse("if x >= 0001-01-01 then a")


@pytest.mark.parametrize(
    "engine",
    ["swipl", "gprolog", "clipspy", "clips", pytest.param("jpmml", marks=pytest.mark.slow)],
)
def test_a_date_is_a_day_of_the_calendar(engine):
    answers = engines.answers(engine, RULES, [{"x": x} for x in DAYS + OTHERS])

    assert [answer.label for answer in answers[: len(DAYS)]] == ["a"] * len(DAYS)
    assert all(re.search("type|not a date", answer.error) for answer in answers[len(DAYS) :])


@pytest.mark.parametrize("text", OTHERS)
def test_predict_refuses_the_same(text):
    with pytest.raises(rb.RulebridgeError):
        RULES.predict([{"x": text}])


def test_the_pattern_of_pmml_knows_each_month_and_leap_year():
    pattern = re.compile(DAY_PATTERN)
    for year, month in [
        *((year, 2) for year in range(1, 10_000)),
        *((2023, m) for m in range(1, 13)),
    ]:
        days = [d for d in range(33) if pattern.match(f"{year:04}-{month:02}-{d:02}")]
        assert days == list(range(1, monthrange(year, month)[1] + 1))
