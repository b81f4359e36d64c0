"""Edits that a CLIPS programmer makes to an export, and the check that an import is right."""

import random
import re
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd

import rulebridge as rb
from rulebridge.formats.clips.vocabulary import name_of
from tests.helpers import engines
from tests.helpers.expert import changed

_CELLS = {
    "age": [17, 18, 20.5, 21, 30, 66],
    "income": [500, 1000, 2500, 3000.5, 9000],
    "debt": [0, 100, 400, 1500, 4000],
    "savings": [0, 900, 20000],
    "job": ["clerk", "manager", "senior clerk", "pilot"],
    "region": ["north", "south"],
    "email": ["a@example.org", "test@b.com", "c@d.net"],
    "guarantor": [True, False],
    "born": [date(1960, 2, 29), date(2003, 5, 1), date(2007, 1, 1)],
    "applied": [date(2023, 12, 31), date(2024, 1, 1), date(2026, 1, 10)],
}


def edited(code, *changes):
    """A change is a pair of old and new text, or code that goes below the rules."""
    for change in changes:
        code = code + change + "\n" if isinstance(change, str) else changed(code, *change)
    return code


def above(code):
    """The change that puts some code between the helpers and the rules."""
    return "(defrule check-types", f"{code}\n(defrule check-types"


def slot(declaration):
    """The change that adds a slot to the case."""
    return "(slot id)", f"(slot id) {declaration}"


def imported(code):
    """The rules, each of whose results must be what CLIPS puts into the slot of that name."""
    back = rb.parse(code, "clips")
    assert rb.parse(str(back)) == back
    may_fail = any("raises an error" in caveat for caveat in back.caveats)
    rows = _rows(back.model.attribute, gaps=0 if may_fail else 0.15)
    results = back.decide(rows)
    for row, case, (_, ours) in zip(rows, _run(code, rows), results.iterrows(), strict=True):
        names = [name for name in results if name in case]
        assert back.target in names
        assert {n: _plain(ours[n]) for n in names} == {n: case[n] for n in names}, f"{row}\n{back}"
    return back


def _rows(names, gaps):
    rng = random.Random(0)
    return [
        {name: None if rng.random() < gaps else rng.choice(_CELLS[name]) for name in names}
        for _ in range(120)
    ]


def _run(code, rows):
    """The slots of each case once the rules have run, under each strategy in turn."""
    engines.started("clipspy")
    import clips

    environment = clips.Environment()
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "rules.clp")).write_text(code, "utf-8")
        environment.load(str(file))
    named = re.search(r"\(defmodule (\w+) \(export deftemplate", code)
    module = environment.find_module(named[1] if named else "MAIN")
    for number, row in enumerate(rows):
        environment.strategy = [clips.Strategy.DEPTH, clips.Strategy.BREADTH][number % 2]
        environment.reset()
        environment.current_module = module
        template = environment.find_template("case")
        cells = {name: _cell(value) for name, value in row.items() if value is not None}
        template.assert_fact(id=1000, **cells)
        assert environment.run(1000) < 1000
        environment.current_module = module
        (case,) = (fact for fact in template.facts() if fact["id"] == 1000)
        yield {name_of(name): _value(value) for name, value in case}


def _cell(value):
    return value.isoformat() if isinstance(value, date) else value


def _value(value):
    if isinstance(value, tuple):
        return list(map(_value, value))
    return {"nil": None, "": None, "TRUE": True, "FALSE": False}.get(value, value)


def _plain(value):
    if isinstance(value, list):
        return value
    return None if pd.isna(value) else value
