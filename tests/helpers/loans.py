"""A made-up table of loans, for rules that have an aim."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import rulebridge as rb


def loans(rows, seed=0, more_debt=0):
    """Risk falls with income, but for a bump. `attrs["chance"]` has each row's true risk."""
    random = np.random.default_rng(seed)
    debt = random.gamma(3, 1000, rows).round() + more_debt
    income = random.uniform(1000, 9000, rows).round()
    late, days = random.random(rows) < 0.2, random.integers(0, 3000, rows)
    level = np.digitize(debt + random.normal(0, 1200, rows), [2000, 4000])
    has_bump = (income > 6000) & (income < 6800)
    log_odds = debt / 1200 - income / 2000 + 1.5 * late - days / 3000 + 3.5 * has_bump - 2
    chance = 1 / (1 + np.exp(-log_odds))
    table = pd.DataFrame(
        {
            "debt": debt,
            "income": np.where(random.random(rows) < 0.03, np.nan, income),
            "late": late,
            "opened": pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D"),
            "band": pd.Categorical.from_codes(level, ["low", "mid", "top"], ordered=True),
            "job": random.choice(["clerk", "nurse", "cook"], rows),
            "risk": np.where(random.random(rows) < chance, "bad", "good"),
        }
    )
    table.attrs["chance"] = chance
    return table


class Outcome(NamedTuple):
    share: float
    precision: float
    recall: float


def outcome(rules, table):
    flagged, is_bad = rules.predict(table).eq("bad"), table.risk.eq("bad")
    return Outcome(flagged.mean(), is_bad[flagged].mean(), flagged[is_bad].mean())


def assert_proven(rules):
    findings = rb.check(rb.parse(str(rules)))
    codes = {finding.code for finding in [*findings, *findings.notes]}
    assert codes & {"proven", "direction", "undecided"} == {"proven"}
