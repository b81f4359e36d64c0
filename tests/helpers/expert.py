"""What the tests of the Prolog and CLIPS readers share."""

from datetime import date
from itertools import product

import rulebridge as rb
from tests.helpers import engines

DECLARED = """\
# Consumer loans.

target decision: {approve, refer, decline}
# In years.
attribute age: number 0..100
attribute "monthly income": number 0..10000
attribute job: {clerk, manager, "self employed"}
attribute rating: poor < fair < good
attribute guarantor: boolean
attribute applied: date
"""
PLAIN = """\
# A legal requirement.
locked minors: if age < 18 then decline [decline 12]
"well paid": if "monthly income" > 2500 and job in {clerk, manager} then approve
backed: if guarantor = true or rating >= fair and applied < 2024-01-01 then approve
"""
GRADED = """\
# A legal requirement.
locked minors: if age < 18 then decline [decline 12]
"well paid": if like ("monthly income" >= 2500: 2, job = clerk, rating = good) by 1/2 then approve
backed: if like (guarantor = true: required, applied < 2024-01-01) by 2/3 then approve
"""
ENDING = "otherwise refer\n# Agreed with audit.\nexpect decline when age = 17\n# The end.\n"
POLICIES = ["first", "vote", "closest"]
CELLS = {
    "age": [None, 17, 18, 20.5, 30],
    "monthly income": [None, 2500, 3000],
    "job": [None, "clerk", "self employed", "pilot"],
    "rating": ["poor", "good"],
    "guarantor": [None, True, False],
    "applied": [None, date(2023, 12, 31), date(2024, 1, 1)],
}
ROWS = [dict(zip(CELLS, row, strict=True)) for row in product(*CELLS.values())][::7]


def text_of(policy):
    return f"{DECLARED}policy {policy}\n{GRADED if policy == 'closest' else PLAIN}{ENDING}"


def exported(target, policy="first", **options):
    return rb.parse(text_of(policy)).export(target, **options)


def changed(code, old, new):
    assert old in code
    return code.replace(old, new, 1)


def read_as_run(target, code, rows=ROWS):
    """The imported rules, which must answer as the code does in its engine."""
    back = rb.parse(code, format=target)
    answers = engines.started({"prolog": "swipl", "clips": "clips"}[target]).run(
        back.model, code, rows
    )
    assert [answer.error for answer in answers if answer.error] == []
    assert [answer.label for answer in answers] == back.predict(rows).tolist()
    return back


def line_of(rules, name):
    (line,) = (line for line in str(rules).splitlines() if line.startswith(f"{name}: "))
    return line.removeprefix(f"{name}: ")
