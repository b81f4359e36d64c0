"""Notebooks, `to_frame`, and colour in a terminal."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import click
import lxml.html
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter

import rulebridge as rb
from rulebridge._support.colours import class_colours
from rulebridge.cli import main
from rulebridge.cli.terminal import paint_report, paint_rules
from rulebridge.language.highlighting import pieces
from tests.helpers import browser, engines

#: Its names are markup to a browser, to MathJax, to rich or to a terminal.
TEXT = """\
# <i>header</i> \x1b]0;title\x07
target "<u>y</u>": {"<b>", "[red]$a$\\u001b[5m"}
# </style><script>alert(1)</script>
locked "<s>": if "<img src=x>" > 2 then "<b>" ["<b>" 3, "[red]$a$\\u001b[5m" 1]  # beside
if "<img src=x>" > 3 then "[red]$a$\\u001b[5m"
otherwise "[red]$a$\\u001b[5m"
"""
RULES = rb.parse(TEXT)
EDITED = rb.parse(TEXT.replace("> 2", "> 1"))
TABLE = pd.DataFrame({"<img src=x>": [1, 2, 3], "<u>y</u>": [*RULES.classes, "<b>"]})


def shown(result):
    """The HTML that a notebook gets."""
    formats, _ = DisplayFormatter().format(result)
    return formats["text/html"]


def words(result):
    page = lxml.html.fromstring(shown(result).replace("</t", " </t"))
    return " ".join("".join(page.xpath("//text()[not(parent::style)]")).split())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    deployed = tmp_path_factory.mktemp("deployed") / "edited.py"
    deployed.write_text(EDITED.export("python"), "utf-8")
    return {
        "rules": RULES,
        "scores": RULES.evaluate(TABLE),
        "diff": rb.diff(RULES, EDITED, TABLE),
        "findings": rb.check(RULES),
        "verification": rb.verify(RULES, "python", file=deployed),
        "lattice": rb.lattice(TABLE, "<u>y</u>"),
    }


@pytest.mark.parametrize(
    ("kind", "says"),
    [
        (
            "rules",
            '<s> locked "<img src=x>" > 2</style><script>alert(1)</script> beside <b> 4 75.0%',
        ),
        ("scores", "Accuracy 66.7% 2 of 3 rows"),
        ("scores", "<b> 1 1 [red]$a$\\u001b[5m 0 1"),
        ("diff", "1 of 3 rows in the data change"),
        ("diff", '+ locked "<s>": if "<img src=x>" > 1 then "<b>"'),
        ("findings", "r2 never decides: all its rows go to <s> first"),
        ("verification", "differs from the rules on"),
        ("lattice", "Concept lattice of 3 rows and 3 features"),
    ],
)
def test_a_notebook_shows_each_result_with_names_as_text(results, kind, says):
    html = shown(results[kind])

    assert says in words(results[kind])
    assert not lxml.html.fromstring(html).xpath("//b|//i|//u|//s|//img|//script")
    assert "\x1b" not in html


def test_a_notebook_says_when_all_is_well():
    rules = rb.parse("if x > 1 then a\notherwise b")

    assert words(rb.diff(rules, rules)).startswith("Equivalent")
    assert words(rb.check(rules)) == "No findings"
    assert words(rb.verify(rules, "python")).startswith("OK")


def test_long_results_are_cut_with_a_word_about_it():
    rules = rb.parse("".join(f"if x > {n} then k{n % 30}\n" for n in range(120)) + "otherwise k0")
    scores = rules.evaluate({"x": [1, 2], "class": ["k0", "k1"]})

    assert re.search(r"r45 .{,20} 71 more rules not shown.{,30} r117 .* otherwise", words(rules))
    assert "71 more rules not shown" in words(scores)
    assert "26 of 30 classes" in words(scores)
    assert "70 more changes not shown" in words(rb.diff(rules, rb.parse("otherwise k0")))
    assert "69 more remarks not shown" in words(rb.check(rules))


#: The lowest contrast of any text with the page, and the looks of what lies outside our cells.
LOOKS = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = (...colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => (v / 255) ** 2.2);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const page = getComputedStyle(document.body).backgroundColor;
  const contrasts = [...document.querySelectorAll(".rb-cell *")].map(e => {
    const ratio = light(page, getComputedStyle(e).color) / light(page);
    return Math.max(ratio, 1 / ratio);
  });
  const looks = e => { const s = getComputedStyle(e); return [...s].map(p => s[p]).join(); };
  return [Math.min(21, ...contrasts), [...document.querySelectorAll("#other *")].map(looks)];
}"""


@pytest.mark.parametrize(
    "theme", ["background: #fff; color: #000", "background: #111; color: #fff"]
)
def test_cells_are_legible_in_either_theme_and_leave_the_page_alone(results, theme):
    engines.require(not browser.lacks(), browser.lacks())
    other = "<table><tr><td class='num muted'><code class='bad'>x</code></table><p class='dot'>"
    page = f"<!doctype html><body style='{theme}; width: 900px'><div id='other'>{other}</div>"

    with browser.chromium() as chromium, browser.visiting(chromium) as tab:
        tab.set_content(page)
        _, before = tab.evaluate(LOOKS)
        tab.set_content(page + "".join(map(shown, results.values())))
        contrast, after = tab.evaluate(LOOKS)

    assert 4.5 < contrast < 21
    assert after == before


def test_to_frame_has_a_row_for_each_rule():
    rules = rb.parse(
        "# Above\nlocked a: if x > 1 then 10 [10 3, 20 1]  # beside\nif x < 0 then 20\n"
        "otherwise 20 [10 2]"
    )

    frame = rules.to_frame()

    assert frame.index.name == "rule"
    assert frame.astype(object).where(frame.notna(), None).to_dict("split") == {
        "index": ["a", "r2", "otherwise"],
        "columns": ["condition", "class", "locked", "rows", "correct", "precision", "comment"],
        "data": [
            ["x > 1", 10, True, 4, 3, 0.75, "Above\nbeside"],
            ["x < 0", 20, False, None, None, None, None],
            [None, 20, False, 2, 0, 0.0, None],
        ],
    }


def test_to_frame_keeps_votes_and_fractions_of_rows():
    frame = rb.parse("policy vote\nif x > 1 then a weight 3 [a 1.5]").to_frame()

    assert frame.loc["r1", ["weight", "rows"]].tolist() == [3, 1.5]


def test_every_class_has_a_colour_of_its_own():
    assert len(set(class_colours(range(1000)).values())) == 1000


def test_a_keyword_that_is_used_as_a_name_is_not_highlighted():
    text = 'if weight > 3 and not like in {is, "a # b"} then at weight 2 [at 1]  # then'

    marked = [f"{kind}:{piece}" for kind, piece in pieces(text) if kind not in ("", "counts")]

    assert ", ".join(marked) == (
        "keyword:if, value:3, keyword:and, keyword:not, keyword:in, value:is, "
        'value:"a # b", keyword:then, class:at, keyword:weight, value:2, comment:# then'
    )


FRAGMENTS = [
    *'\n"#`:[]{|^',
    "  ",
    "if ",
    "error:",
    "1 | ",
    "  - ",
    "Rule x: ",
    "\u2192",
    "1.5%",
    "a",
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join))
def test_colour_changes_no_text(text):
    assert click.unstyle(paint_rules(text)) == click.unstyle(paint_report(text)) == text


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RULES.save("a.rules")
    EDITED.save("b.rules")
    TABLE.to_csv("t.csv", index=False)
    (tmp_path / "bad.rules").write_text("if x > 9,000 then a")


def command(arguments, **settings):
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **settings}
    return {"args": [sys.executable, "-m", "rulebridge", *arguments.split()], "env": environment}


def on_terminal(arguments, **settings):
    ours, theirs = pytest.importorskip("pty").openpty()
    said = b""
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(**command(arguments, **settings), **streams):
        os.close(theirs)
        with os.fdopen(ours, "rb", 0) as screen, suppress(OSError):  # Linux ends with an error
            while more := screen.read(4096):
                said += more
    return said.decode().replace("\r\n", "\n")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("arguments", "coloured"),
    [
        ("import a.rules", "otherwise"),
        ("check a.rules", "warning[shadowed]:"),
        ("diff a.rules b.rules", '  + locked "<s>": if "<img src=x>" > 1 then "<b>"'),
        ("evaluate a.rules t.csv", "66.7%"),
        ("explain a.rules", "unknown"),
        ("consult a.rules", "<img src=x>"),
        ("check bad.rules", "^^^^^"),
    ],
)
def test_a_terminal_gets_colour_and_a_pipe_gets_none(arguments, coloured):
    screen = on_terminal(arguments)
    piped = CliRunner().invoke(main, arguments.split(), color=True)

    assert re.search(rf"\x1b\[\d+m *{re.escape(coloured)}\x1b\[0m", screen)
    assert not re.search(r"\x1b\[5m|\x1b\]|\x07", screen)
    assert "\x1b[" not in piped.output


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("settings", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_a_terminal_may_ask_for_no_colour(settings):
    screen = on_terminal("import a.rules", **settings)

    assert "\x1b" not in screen
    assert "[red]$a$\\u001b[5m" in screen


@pytest.mark.usefixtures("folder")
def test_a_file_that_is_written_from_a_terminal_stays_exact(tmp_path):
    on_terminal("import a.rules -o c.rules")

    assert (tmp_path / "c.rules").read_bytes() == TEXT.encode()


@pytest.mark.usefixtures("folder")
def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)

    done = subprocess.run(**command("check a.rules"), stdout=writing, stderr=subprocess.PIPE)

    os.close(writing)
    assert done.stderr == b""
