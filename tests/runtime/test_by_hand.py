"""`decide` against an evaluator that shares no code with it."""

from datetime import date

import pandas as pd
import pytest

import rulebridge as rb
from rulebridge.analysis.cases import cases_for
from tests.helpers import by_hand
from tests.helpers.bases import CREDIT, random_base, random_rows


def plain(value):
    return None if value != value else value


def check(text, seed):
    rules = rb.parse(text)
    model = rules.model
    built = (case for case in cases_for(model, 400).cases if "time of day" not in case.purpose)
    rows = [*random_rows(model, seed, 100), *(case.row for case in built)]
    table = pd.DataFrame(rows, columns=list(model.attribute), dtype=object)
    decided, fired = rules.decide(table).to_dict("records"), rules.fired(table).tolist()
    shares = model.probability and rules.predict_proba(table)[model.probability.label].tolist()
    compared = 0
    for n, row in enumerate(rows):
        try:
            expected = by_hand.decide(model, row)
        except by_hand.TooCloseError:
            continue
        compared += 1
        assert {name: plain(value) for name, value in decided[n].items()} == expected, row
        assert list(decided[n]) == list(expected)
        assert plain(fired[n]) == by_hand.deciding_rule(model, row), row
        if shares:
            assert plain(shares[n]) == pytest.approx(by_hand.logistic_probability(model, row))
    assert compared > len(rows) / 2


def test_the_hand_evaluator_on_a_case_worked_out_on_paper():
    row = {"income": 1000, "debt": 500, "born": date(2004, 5, 1), "applied": date(2026, 1, 10)}
    assert by_hand.decide(rb.parse(CREDIT).model, row) == {
        "burden": 0.5,
        "age": 21,
        "score": 545,
        "flags": [],
        "decision": "refer",
        "reason": "Low score",
        "limit": None,
    }


def test_the_example():
    check(CREDIT, 0)


@pytest.mark.parametrize("seed", range(40))
def test_random_bases(seed):
    check(random_base(seed), seed)
