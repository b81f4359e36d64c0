"""Running an export in its real engine. Rows are dicts, with None or NaN for a missing value."""

import importlib.util
import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest

from rulebridge.ast import Domain


def library(rules, rows):
    return rules.predict(rows).tolist()


def python_module(rules):
    module = {}
    exec(compile(rules.export("python"), "<export>", "exec"), module)
    return module


def python(rules, rows):
    return list(map(python_module(rules)["predict"], rows))


def sqlite(rules, rows):
    types = {Domain.NUMBER: "NUMERIC", Domain.BOOLEAN: "INTEGER"}
    inputs = rules.model.inputs
    columns = [f"{sql_name(name)} {types.get(kind, 'TEXT')}" for name, kind in inputs.items()]
    db = sqlite3.connect(":memory:")
    db.execute(f"CREATE TABLE t ({', '.join(['row_number_', *columns])})")
    cells = [[i, *(_iso(row.get(name)) for name in inputs)] for i, row in enumerate(rows)]
    db.executemany(f"INSERT INTO t VALUES (?{', ?' * len(inputs)})", cells)
    answers = db.execute(f"SELECT {rules.export('sql')} FROM t ORDER BY row_number_").fetchall()
    db.close()
    return [_label(rules, answer) for (answer,) in answers]


def duckdb(rules, rows):
    import duckdb
    import pyarrow as pa

    types = {Domain.NUMBER: pa.float64(), Domain.BOOLEAN: pa.bool_(), Domain.DATE: pa.date32()}
    inputs, db = rules.model.inputs, duckdb.connect()
    arrays = {"c": pa.array(range(len(rows)))}
    for index, (name, kind) in enumerate(inputs.items()):
        cells = [row.get(name) for row in rows]
        if kind is Domain.NUMBER:
            cells = [None if cell is None else float(cell) for cell in cells]
        arrays[f"c{index}"] = pa.array(cells, types.get(kind, pa.string()))
    db.register("source", pa.table(arrays))
    names = ["c AS row_number_", *(f"c{i} AS {sql_name(name)}" for i, name in enumerate(inputs))]
    db.execute(f"CREATE TABLE t AS SELECT {', '.join(names)} FROM source")
    expression = rules.export("sql", dialect="duckdb")
    return [a for (a,) in db.execute(f"SELECT {expression} FROM t ORDER BY row_number_").fetchall()]


def swipl_goal(rules, goal, facts=""):
    """Run `goal` beside the export, in an ASCII locale. Any warning fails the test."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.pl").write_bytes(rules.export("prolog").encode())
        Path(folder, "main.pl").write_bytes(f"{facts}\nmain :- {goal}.\n".encode())
        command = ["swipl", "-q", "-g", "consult(rules), consult(main), main", "-t", "halt"]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}
        )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def prolog(rules, rows):
    tested = rules.model.inputs
    cases = (
        ", ".join(
            f"{_term(k)}=({_term(v)})" for k, v in row.items() if v is not None and k in tested
        )
        for row in rows
    )
    facts = "".join(f"test_row([{case}]).\n" for case in cases)
    facts += "".join(f"test_class({_term(c)}, {i}).\n" for i, c in enumerate(rules.classes))
    goal = "forall(test_row(R), ((classify(R, C) -> test_class(C, I) ; I = -1), print(I), nl))"
    return [[*rules.classes, None][int(line)] for line in swipl_goal(rules, goal, facts).split()]


def clips_environment(rules):
    import clips

    environment = clips.Environment()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.clp")
        path.write_bytes(rules.export("clips").encode())
        environment.load(str(path))
    return environment


def clips(rules, rows):
    import clips

    environment = clips_environment(rules)
    template = environment.find_template("case")
    _, *slots, target = (slot.name for slot in template.slots)
    assert [unquote(slot.removesuffix("%")) for slot in slots] == list(rules.model.attribute)
    slot_of = dict(zip(rules.model.attribute, slots, strict=True))
    answers = []
    for row in rows:
        cells = {slot_of[k]: _iso(v) for k, v in row.items() if v is not None and k in slot_of}
        environment.reset()
        template.assert_fact(**cells)
        environment.run()
        (case,) = template.facts()
        answer = case[target]
        if isinstance(answer, clips.Symbol):
            answer = {"nil": None, "TRUE": True, "FALSE": False}[str(answer)]
        answers.append(_label(rules, answer))
    return answers


EXPORTS = {"python": python, "sqlite": sqlite, "duckdb": duckdb, "prolog": prolog, "clips": clips}
ENGINES = {"library": library, **EXPORTS}


def get(name):
    if name in ("duckdb", "clips"):
        require(importlib.util.find_spec(name), name)
    if name == "prolog":
        require(shutil.which("swipl"), "swipl")
    return ENGINES[name]


def require(found, what):
    """A missing engine skips a test on a user's machine, and fails it in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def rows_of(table):
    """A frame as the rows that the engines take."""
    table = table.assign(**{n: c.dt.date for n, c in table.items() if c.dtype.kind == "M"})
    return table.astype(object).where(pd.notna(table), None).to_dict("records")


def sql_name(name):
    return '"' + name.replace('"', '""') + '"'


def _iso(value):
    return value.isoformat() if isinstance(value, date) else value


def _label(rules, answer):
    is_date = rules.model.target.domain is Domain.DATE and answer is not None
    return date.fromisoformat(answer) if is_date else answer


def _term(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return {"nan": "1.5NaN", "inf": "1.0Inf", "-inf": "-1.0Inf"}[str(value)]
    if isinstance(value, int | float):
        return f"{value:.17e}" if isinstance(value, float) else str(value)
    return (
        "'"
        + "".join(c if c.isascii() and c.isalnum() else f"\\x{ord(c):x}\\" for c in _iso(value))
        + "'"
    )
