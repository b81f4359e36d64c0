"""Small models, and every kind of row that they could tell apart, for brute force.

The rows are listed here by hand, so that they owe nothing to the logic under test.
"""

from dataclasses import replace
from datetime import date
from itertools import product

import pandas as pd
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.model import (
    FIRST,
    VOTE,
    And,
    AtLeast,
    Attribute,
    Between,
    Compare,
    Default,
    Kind,
    Member,
    Missing,
    Model,
    Not,
    OneOf,
    Op,
    Or,
    Rule,
    Target,
)

DAYS = [date(2024, 1, day) for day in range(1, 7)]
#: Each attribute, the values that rules may name, and a value from each stretch besides.
DOMAINS = {
    Attribute("x", Kind.NUMBER): ([1, 2, 3], [0, 1.5, 2.5, 4]),
    Attribute("c", Kind.NOMINAL, ("p", "q", "r")): (["p", "q", "r"], ["new"]),
    Attribute("o", Kind.ORDERED, ("lo", "mid", "hi")): (["lo", "mid", "hi"], ["new"]),
    Attribute("b", Kind.BOOLEAN): ([True, False], []),
    Attribute("d", Kind.DATE): ([DAYS[1], DAYS[2], DAYS[4]], [DAYS[0], DAYS[3], DAYS[5]]),
}
ROWS = pd.DataFrame(
    product(*([*named, *between, None] for named, between in DOMAINS.values())),
    columns=[attribute.name for attribute in DOMAINS],
    dtype=object,
).astype({"x": float, "c": "category", "o": "category", "b": "boolean", "d": "datetime64[s]"})
CLASSES = ("no", "maybe", "yes")


def _test(rng):
    attribute = rng.choices(list(DOMAINS), [4, 3, 2, 1, 1])[0]
    name, values, chance = attribute.name, DOMAINS[attribute][0], rng.random()
    if chance < 0.1:
        return Missing(name, rng.random() < 0.5)
    if chance < 0.3:
        return OneOf(name, tuple(rng.sample(values, 2)), rng.random() < 0.3)
    if chance < 0.45 and attribute.has_order:
        low, high = sorted(rng.sample(range(3), 2))
        return Between(name, values[low], *rng.choices([Op.LT, Op.LE], k=2), values[high])
    return Compare(
        name, rng.choice(list(Op)[: 6 if attribute.has_order else 2]), rng.choice(values)
    )


def _condition(rng, depth):
    if depth == 0 or rng.random() < 0.35:
        return _test(rng)
    parts = tuple(_condition(rng, depth - 1) for _ in range(rng.randint(2, 3)))
    members = tuple(Member(part, rng.randint(1, 2)) for part in parts)
    return rng.choices([And(parts), Or(parts), Not(parts[0]), AtLeast(2, members)], [6, 1, 1, 1])[0]


def some_rule(rng, policy):
    weight = rng.randint(1, 3) if policy is VOTE else 1
    return Rule(_condition(rng, rng.choice([1, 1, 1, 2])), rng.choice(CLASSES), weight=weight)


def some_model(rng, policy, *, locks=False):
    rules = [some_rule(rng, policy) for _ in range(rng.randint(1, 8))]
    rules = tuple(replace(rule, locked=locks and rng.random() < 0.25) for rule in rules)
    default = Default(rng.choice(CLASSES)) if rng.random() < 0.7 else None
    return Model(Target("y", CLASSES), rules, default, policy, attributes=tuple(DOMAINS))


seeds = st.randoms(use_true_random=True)


def answers(model, rows=ROWS):
    if not model.outcomes:
        return pd.Series("none", rows.index)
    return rb.RuleSet(model).predict(rows).fillna("none").astype(str)


def answer(model, row):
    return rb.RuleSet(model).predict(row)[0]


def holds(model, condition, rows=ROWS):
    alone = replace(model, rules=(Rule(condition, "yes"),), default=None, policy=FIRST)
    return rb.RuleSet(alone).fired(rows).notna()


def without(model, position):
    return replace(model, rules=model.rules[:position] + model.rules[position + 1 :])
