"""Made-up loans with an outcome and a loss, and rules of each kind for them."""

import numpy as np
import pandas as pd

import rulebridge as rb

COLUMNS = "attribute debt: number\nattribute age: number\nattribute home: {own, rent, family}\n"
POINTS = rb.parse(f"""{COLUMNS}
target score: number
policy sum
start 425
if debt > 2 then 20
if debt > 4 then 25
if debt > 7 then 35
young: if age < 30 then 23
if home = rent then 17

target outcome: {{bad, good}}
probability bad = logistic((score - 500) / 28.85)
if score >= 490 then bad
otherwise good
""")
LIST = rb.parse(f"""target outcome: {{bad, good}}
{COLUMNS}
if debt > 7 then bad
if debt > 4 and age < 30 then bad
if debt > 3 and home = rent then good
otherwise good
""")
POLICY = rb.parse("""target decision: {approve, refer, decline}
if debt > 7 then decline
if debt > 4 and age < 30 then refer
otherwise approve
""")
AMOUNT = rb.parse("""target loss: number
policy sum
start 10
if debt is not missing then 98 * debt
if age < 30 then 45
""")


def loans(size, seed):
    """They were applied for in the first four months of 2026."""
    random = np.random.default_rng(seed)
    days = pd.to_timedelta(random.integers(0, 120, size), "D")
    table = pd.DataFrame(
        {
            "debt": random.gamma(2, 1.5, size).round(2),
            "age": random.integers(18, 75, size),
            "home": random.choice(["own", "rent", "family"], size),
            "applied": pd.Timestamp("2026-01-01") + days,
        }
    )
    odds = np.exp(-3 + 0.35 * table.debt + 0.8 * (table.age < 30) + 0.6 * (table.home == "rent"))
    table["outcome"] = np.where(random.random(size) < odds / (1 + odds), "bad", "good")
    table["loss"] = (100 * table.debt + 50 * (table.age < 30) + random.normal(0, 40, size)).round()
    return table


def unlabelled(size, seed):
    return loans(size, seed).drop(columns=["outcome", "loss"])


def edited(rules, old, new):
    assert old in str(rules)
    return rb.parse(str(rules).replace(old, new))
