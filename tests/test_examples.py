"""The worked examples run as a user runs them, and show what their pages say."""

import csv
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import nbclient
import nbformat

import rulebridge as rb
from tests.helpers import engines
from tests.helpers.paths import EXAMPLES


def run_example(name, tmp_path):
    """Its folder of results, and what it printed in each step."""
    command = [sys.executable, "-B", EXAMPLES / name / "run.py", "my results"]
    no_utf8 = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        command, cwd=tmp_path, env=no_utf8, capture_output=True, encoding="utf-8", timeout=600
    )
    assert done.returncode == 0, done.stderr
    folder = tmp_path / "my results"
    page = (EXAMPLES / name / "README.md").read_text("utf-8")
    assert [path.name for path in folder.iterdir() if f"`{path.name}" not in page] == []
    return folder, dict(enumerate(re.split(r"(?m)^== .*\n", done.stdout)))


def test_the_expert_system_holds_one_dialogue_in_clips_and_in_prolog(tmp_path):
    engines.started("clips")
    engines.started("swipl")
    folder, steps = run_example("expert_system", tmp_path)

    assert float(re.search(r"with the formulas: 4 rules, (.*)%", steps[1])[1]) > 95
    assert "no findings" in steps[1]
    in_clips, in_prolog = (
        re.search(r"(?s)Answer the questions.*(?=ok: pumps)", steps[n])[0] for n in (3, 4)
    )
    assert in_clips == in_prolog
    assert "? why\nTrying rule" in in_clips
    assert "Conclusion: action = plan a repair\n  message = Replace the bearing." in in_clips
    assert "warming = 49\n  fault = worn bearing" in in_clips
    asked = set(re.findall(r"(?m)^(.*) \(.*\)\? ", in_clips))
    questions = {own.question for own in rb.load(folder / "pumps.rules").model.attributes}
    assert set() < {f"{question}?" for question in asked} < questions


def test_the_view_and_the_bare_program_name_the_bookings_that_the_rules_do(tmp_path):
    engines.started("cc")
    engines.started("java")
    folder, steps = run_example("embedding", tmp_path)
    upcoming = rb.read_table(folder / "upcoming.csv")
    rules = rb.load(folder / "cancellation.rules")
    cancelling = upcoming[rules.predict(upcoming) == "cancels"]
    risks = zip(cancelling["booking_id"], rules.predict_proba(cancelling)["cancels"], strict=True)
    expected = {int(booking): f"{risk:.2f}" for booking, risk in risks}

    assert 50 < len(expected) < 250
    query = "SELECT booking_id, probability_cancels FROM forecast WHERE prediction = 'cancels'"
    with closing(sqlite3.connect(folder / "hotel.db")) as database:
        assert {booking: f"{risk:.2f}" for booking, risk in database.execute(query)} == expected
    listed = csv.DictReader((folder / "reconfirm.csv").read_text("utf-8").splitlines())
    assert {int(row["booking_id"]): row["risk"] for row in listed} == expected
    assert steps[2].startswith("ok: forecast.sql in SQLite")
    assert steps[3].startswith("ok: app")
    assert "rulebridge can be imported there: False" in steps[3]
    assert steps[4].count("ok: compiled") == 2
    assert steps[5].count("the same ones: True") == 4


def test_the_round_trip_keeps_the_edit_and_learns_around_it(tmp_path):
    folder, steps = run_example("round_trip", tmp_path)

    assert "expect: expected reject" in steps[3]
    assert "to the top: 0" in steps[3]
    assert set(re.findall(r"\w+ → (\w+): \d", steps[4])) == {"reject"}
    limit = '# From the buyer\'s contract.\nlocked toxin_limit: if "toxin ppb" > 1000 then reject'
    assert limit in (folder / "refined.rules").read_text("utf-8")
    learned, edited, refined = map(float, re.findall(r"([\d.]+)% right", steps[5]))
    assert learned < edited < 90 < refined
    assert "failed: deployed.sql in DuckDB" in steps[6]
    assert re.match("ok: deployed.sql in DuckDB.*\nequivalent", steps[7])

    with duckdb.connect() as database:
        database.read_csv(str(folder / "wet_year.csv")).create("loads")
        database.execute((folder / "deployed.sql").read_text("utf-8"))
        for where, grades in {
            '"toxin ppb" > 1000': {("reject",)},
            '"sprouted percent" > 5': {("feed",), ("reject",)},
        }.items():
            found = database.execute(f"SELECT prediction FROM graded WHERE {where}").fetchall()
            assert set(found) == grades


def test_the_notebook_runs(tmp_path, monkeypatch):
    # Keeps out the user's kernels and settings, so that the kernel is this Python.
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "clear the outputs before saving"

    nbclient.execute(notebook, cwd=tmp_path, timeout=600)

    results = [output.data for cell in cells for output in cell.outputs if "data" in output]
    _, _, scores, explanation, gap, _, _, difference, verdict = (r["text/plain"] for r in results)
    assert float(re.search(r"accuracy (.*?)%", scores)[1]) > 85
    assert "diagnosis = malignant" in explanation
    assert "benign" in gap
    assert "benign → remeasure" in difference
    assert "0 of 143 rows" in difference
    assert verdict.startswith("ok: the export in DuckDB")
