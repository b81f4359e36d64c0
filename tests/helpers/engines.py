"""Running an export in its real engine. Rows are dicts, with None or NaN for a missing value."""

import os
from contextlib import ExitStack
from functools import cache

import pandas as pd
import pytest

import rulebridge as rb
from rulebridge import formats
from rulebridge.formats.running import find

TARGET_OF = {name: target for target, names in formats.ENGINES.items() for name in names}
#: `pytest -m "not slow"` leaves these out.
SLOW = {"spark", "jpmml", "bigquery"}
#: These compile each export, so they get fewer random ones.
COMPILERS = {"cc", "java"}
EXPORTS = [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in TARGET_OF]
ENGINES = ["library", *EXPORTS]
SQL = [each for each in EXPORTS if each.values[0] in formats.ENGINES["sql"]]
#: Those in which a test can create a table. ZetaSQL, which stands in for BigQuery, stores nothing.
DATABASES = [each for each in SQL if each.values[0] != "bigquery"]
#: Closed when the tests end.
RUNNING = ExitStack()


def require(found, what):
    """A missing engine skips a test on a user's machine, and fails it in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@cache
def started(name):
    """The running engine, which all tests share."""
    engine = find(TARGET_OF[name], name)
    require(not engine.lacks(), engine.lacks())
    return RUNNING.enter_context(engine)


def export(name, rules, **options):
    """The code that the engine runs."""
    target = TARGET_OF[name]
    return rules.export(target, **({"dialect": name} if target == "sql" else {}), **options)


def answers(name, rules, rows, **options):
    return started(name).run(rules.model, export(name, rules, **options), rows)


def library(rules, rows):
    return rules.predict(rows).tolist()


def get(name):
    """A function of rules and rows that gives the classes."""

    def run(rules, rows):
        if name == "feelin" and rules.model.policy == "closest" and len(rules):
            with pytest.raises(rb.RulebridgeError, match="does not support"):
                export(name, rules)
            pytest.skip("DMN refuses `policy closest`")
        given = answers(name, rules, rows)
        assert [answer.error for answer in given if answer.error] == []
        return [answer.label for answer in given]

    if name == "library":
        return library
    started(name)
    return run


def python_module(rules):
    module = {}
    exec(compile(rules.export("python"), "<export>", "exec"), module)
    return module


def python(rules, rows):
    """The Python export in this process, where it can be handed any object."""
    return list(map(python_module(rules)["predict"], rows))


def rows_of(table):
    """A frame as the rows that the engines take."""
    table = table.assign(**{n: c.dt.date for n, c in table.items() if c.dtype.kind == "M"})
    return table.astype(object).where(pd.notna(table), None).to_dict("records")
