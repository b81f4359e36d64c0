"""The examples in the README and the manual print what they show, and every link leads somewhere.

A fenced block is treated according to the words after its opening fence:

- `console`: each `$` command runs in a shell, and must print the lines below it. In a block that
  shows no output at all, the commands only have to succeed.
- `pycon`: a doctest.
- `python`: it runs, and shares its names with the page's later blocks.
- `rules`: it must parse.
- `LANGUAGE file=NAME`: it is saved as that file. A `diff` is applied to the file instead.

In shown output, `...` stands for any text.
"""

import doctest
import json
import os
import re
import runpy
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import NamedTuple

import pytest

import rulebridge as rb
from rulebridge.language.spelling import CONTEXTUAL, RESERVED
from tests.helpers import engines
from tests.helpers.paths import ROOT

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))
#: In reading order, since each page works with the files that the earlier ones leave.
GUIDE = [
    ROOT / "docs" / "guide" / f"{job}.md"
    for job in ("learn", "edit", "review", "ship", "bring-rules-in")
]
LINKING_PAGES = [
    README,
    ROOT / "CHANGELOG.md",
    *DOCS,
    *sorted((ROOT / "examples").rglob("*.md")),
    *sorted((ROOT / "examples").glob("*.ipynb")),
]
#: A block that matches the pattern needs the engine.
ENGINE_PATTERNS = {
    "swipl": "swipl|verify.*prolog",
    "gprolog": "gprolog",
    "clipspy": "import clips",
    "clips": "clips -f",
    "node": r"\$ node\b",
    "cc": r"\$ cc\b",
    "java": r"\$ javac\b",
}
#: The scripts in `.ci` run the README's commands.
NOT_RUN = ("text", "sh", "bat")
FENCE = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.DOTALL | re.MULTILINE)
#: Whether these lines appear depends on the machine's speed, and on what is already compiled.
PROGRESS = re.compile(r"^(?:.* \.\.\.|note: compiling,.*)\n", re.MULTILINE)


class Block(NamedTuple):
    language: str
    file: str
    text: str


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def markdown_of(page):
    text = page.read_text("utf-8")
    if page.suffix != ".ipynb":
        return text
    cells = json.loads(text)["cells"]
    return "\n\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")


def blocks_of(page):
    return [Block(*groups) for groups in FENCE.findall(markdown_of(page))]


def has_examples(page):
    return any(block.language not in NOT_RUN for block in blocks_of(page))


def matches(shown, printed):
    """Whether the whole output is as shown. A line of `...` stands for zero or more lines."""
    pattern = re.sub(r"(?m)^\.\.\.\n", "...", shown)
    pieces = [re.escape(piece) for piece in pattern.split("...")]
    without_final_spaces = re.sub(r"(?m) +$", "", printed)
    return re.fullmatch(".*".join(pieces), without_final_spaces, re.DOTALL) is not None


def output_of(command):
    done = subprocess.run(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"$ {command}\n{done.stdout}"
    return PROGRESS.sub("", done.stdout)


def run_console(text):
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
    assert steps
    shows_output = any(shown for _, shown in steps)
    for command, shown in steps:
        printed = output_of(command)
        if shows_output:
            assert matches(shown, printed), f"$ {command}\n{printed}"


def run_doctest(text, names, page):
    test = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    failures = []
    runner.run(test, out=failures.append, clear_globs=False)
    assert not failures, "".join(failures)
    names.update(test.globs)


def apply_diff(text, path):
    lines = text.splitlines(keepends=True)
    before = "".join(line[1:] for line in lines if not line.startswith("+"))
    after = "".join(line[1:] for line in lines if not line.startswith("-"))
    content = path.read_text("utf-8")
    assert before in content
    path.write_text(content.replace(before, after), "utf-8")


def require_programs(text):
    for engine, pattern in ENGINE_PATTERNS.items():
        if re.search(pattern, text):
            engines.started(engine)
    if "$ lua5.4" in text:
        engines.require(shutil.which("lua5.4"), "lua5.4")


def run_examples(page):
    names = {}
    for language, file, text in blocks_of(page):
        require_programs(text)
        if language == "diff":
            apply_diff(text, Path(file))
        elif file:
            Path(file).write_text(text, "utf-8")
        elif language == "console":
            run_console(text)
        elif language == "pycon":
            run_doctest(text, names, page)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "rules":
            assert len(rb.parse(text))
        else:
            assert language in NOT_RUN


@pytest.fixture
def in_checkout(tmp_path, monkeypatch):
    """Work in a folder that has `examples/`, with `rulebridge` on the path."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    # Standard output and standard error then interleave as they do in a terminal.
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")


@pytest.mark.usefixtures("in_checkout")
def test_the_guide_can_be_followed_from_start_to_end():
    for page in GUIDE:
        run_examples(page)


@pytest.mark.usefixtures("in_checkout")
@pytest.mark.parametrize(
    "page", [p for p in [README, *DOCS] if p not in GUIDE and has_examples(p)], ids=page_id
)
def test_examples_print_what_they_show(page, loans):
    rb.learn(loans, "decision").save("loans.rules")

    run_examples(page)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("one\ntwo\nthree\n", True),
        ("...\none\n...\nth...\n", True),
        ("one\ntwo\n", False),
        ("two\nthree\n", False),
        ("two\n...\none\n...\n", False),
        ("", False),
    ],
)
def test_shown_output_must_be_whole_and_in_order(shown, expected):
    assert matches(shown, "one\ntwo\nthree\n") is expected


def test_the_manual_lists_every_keyword():
    page = markdown_of(ROOT / "docs" / "reference" / "language.md")
    paragraph = page[page.index("These words need quotes") :].split("\n\n")[0]

    assert re.findall(r"`(\w+)`", paragraph) == [*RESERVED, *CONTEXTUAL]


def test_the_example_data_is_what_its_script_writes(tmp_path, loans_csv):
    runpy.run_path(shutil.copy(ROOT / "examples" / "make_loans.py", tmp_path), run_name="__main__")

    assert (tmp_path / "loans.csv").read_text() == loans_csv.read_text()


def links_of(page):
    """Each relative link and picture, as the file that it leads to and its anchor, if any."""
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", markdown_of(page)))
    for link in re.findall(r'(?:\]\(|src="|href=")(?!https?:)([^)"]+)', prose):
        path, _, anchor = link.partition("#")
        linked = page.parent / path if path else page
        yield linked.resolve(), anchor


def anchors_of(page):
    """The anchors that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", markdown_of(page)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", LINKING_PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    broken = []
    for linked, anchor in links_of(page):
        # A heading that stands twice makes its anchor ambiguous.
        if not linked.exists() or (anchor and anchors_of(linked).count(anchor) != 1):
            broken.append(f"{linked}#{anchor}")

    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links_of(README)}

    assert [page_id(page) for page in DOCS if page.resolve() not in linked] == []
