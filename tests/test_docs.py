"""The examples in the README and the manual run, and say what the product does."""

import os
import re
import runpy
import shutil
import subprocess
import sysconfig

import pytest

import rulebridge as rb
from rulebridge.language.spelling import CONTEXTUAL, RESERVED
from tests.helpers import engines
from tests.helpers.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
#: The engine that an example needs, by what it says.
NEEDS = {
    "swipl": "swipl|verify.*prolog",
    "gprolog": "gprolog",
    "clipspy": "import clips",
    "clips": "clips -f",
    "node": r"\bnode\b",
    "jpmml": "jpmml|verify.*pmml",
    "postgres": "verify.*postgres",
}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if dict(blocks(p)).keys() - {"text"}], ids=lambda p: p.name
)
def test_examples_run(page, loans, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    rb.learn(loans, "decision").save("loans.rules")
    names = {}
    for language, code in blocks(page):
        for engine, sign in NEEDS.items():
            if re.search(sign, code):
                engines.started(engine)
        if "$ gcc" in code:
            engines.require(shutil.which("gcc"), "gcc")
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "rules":
            assert len(rb.parse(code))
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                done = subprocess.run(command, shell=True, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr
                printed = done.stdout + done.stderr
                assert [p for p in re.split(r"\n|\.\.\.", shown) if p not in printed] == [], printed


def test_the_readme_shows_the_rules_that_are_learned(loans):
    assert str(rb.learn(loans, "decision")).endswith(dict(blocks(PAGES[0]))["text"])


def test_the_manual_lists_every_keyword():
    page = (ROOT / "docs" / "rules.md").read_text("utf-8")
    paragraph = page[page.index("These words need quotes") :].split("\n\n")[0]

    assert re.findall(r"`(\w+)`", paragraph) == [*RESERVED, *CONTEXTUAL]


def test_the_example_data_is_what_its_script_writes(tmp_path, loans_csv):
    runpy.run_path(shutil.copy(ROOT / "examples" / "make_loans.py", tmp_path), run_name="__main__")

    assert (tmp_path / "loans.csv").read_text() == loans_csv.read_text()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / path if path else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
