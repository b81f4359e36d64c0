"""Running Python source beside the rules that were imported from it."""

import math

import pandas as pd

import rulebridge as rb


def read(code, **options):
    return rb.parse(code, "python", filename="mine.py", **options)


def plain(value):
    """With None for each way of being missing."""
    if isinstance(value, list):
        return list(map(plain, value))
    is_missing = value is None or value is pd.NA or value is pd.NaT or value != value
    return None if is_missing or value == "" else value


def answers_of(rules, rows):
    """For each row, all results by name."""
    filled = [dict.fromkeys(rules.model.inputs) | row for row in rows]
    records = rules.decide(filled).astype(object).to_dict("records")
    return [{name: plain(value) for name, value in record.items()} for record in records]


def has_odd_blank(row):
    return any(
        cell == "" or (isinstance(cell, float) and math.isnan(cell)) for cell in row.values()
    )


def assert_runs_alike(code, rules, rows, call, names=None):
    """`call` gets the module and a row. It gives one result, a dict, or a tuple with these names.

    Where the code raises, or answers otherwise on NaN or "", a caveat must say so.
    """
    exec(code, module := {"__name__": "mine"})
    compared = 0
    for row, ours in zip(rows, answers_of(rules, rows), strict=True):
        try:
            theirs = call(module, row)
        except (TypeError, ValueError, ArithmeticError, AttributeError, KeyError, AssertionError):
            assert any("raises" in own or "assert" in own for own in rules.caveats), (row, code)
            continue
        if not isinstance(theirs, dict):
            theirs = dict(zip(names, theirs, strict=True)) if names else {rules.target: theirs}
        expected = {name: plain(value) for name, value in theirs.items()}
        if expected != {name: ours[name] for name in expected}:
            is_excused = has_odd_blank(row) and any("for missing" in c for c in rules.caveats)
            assert is_excused, f"{row}\n{expected}\n{ours}\n{code}\n{rules}\n{rules.caveats}"
        compared += 1
    return compared
