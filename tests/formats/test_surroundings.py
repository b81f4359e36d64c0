"""Engines run in any folder and locale, and leave nothing behind."""

import subprocess
import tempfile

import pytest

import rulebridge as rb
from rulebridge.formats.running import find
from tests.helpers import engines

RULES = rb.parse('if "größe" > 1.5 and unit = "€" then "é中"\notherwise b')


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "é b'c").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("LC_ALL", "C")
    return folder


@pytest.mark.parametrize("name", ["swipl", "gprolog", "clips", "clipspy", "feelin"])
def test_an_odd_folder_in_the_c_locale(name, request):
    engines.started(name)
    folder = request.getfixturevalue("temporary")

    with find(engines.TARGET_OF[name], name) as engine:
        rows = [{"größe": 2, "unit": "€"}]
        (answer,) = engine.run(RULES.model, engines.export(name, RULES), rows)

    assert answer.label == "é中"
    assert list(folder.iterdir()) == []


def test_gnu_prolog_leaves_no_file_when_the_code_halts_as_it_loads(request):
    engines.started("gprolog")
    folder = request.getfixturevalue("temporary")

    with find("prolog", "gprolog") as engine, pytest.raises(rb.RulebridgeError, match="stopped"):
        engine.run(RULES.model, ":- initialization(halt).\n", [{}])

    assert list(folder.iterdir()) == []


def test_nor_after_a_dialogue(tmp_path, request):
    engines.started("gprolog")
    folder = request.getfixturevalue("temporary")
    (tmp_path / "ask.pl").write_text(RULES.export("prolog", interactive=True), "utf-8")

    said = subprocess.check_output(
        ["gprolog", "--consult-file", "ask.pl"], input=b"1\n", cwd=tmp_path, timeout=60
    )

    assert b"Conclusion: class = b" in said
    assert list(folder.iterdir()) == []
