"""The dialogue of a whole rule base. `test_interactive.py` has that of a classifier."""

import re
import subprocess
from dataclasses import replace

import pytest

import rulebridge as rb
from rulebridge.formats.clips.writer import export_clips
from rulebridge.runtime import Decisions
from tests.formats.clips.test_whole_bases import BOTH, CREDIT, export
from tests.helpers import engines
from tests.helpers.bases import random_base, random_rows
from tests.helpers.dialogues import answered, piped

INCOME = "What is the monthly income"


@BOTH
def test_it_asks_for_inputs_and_shows_each_conclusion(engine):
    lines = {"email": "", "debt": "500", INCOME: "1000", "born": "2004-05-01"}

    asked, ending = answered(
        engine, export(CREDIT, interactive=True), lines | {"applied": "2026-01-10"}
    )

    assert asked == [*lines, "applied"]
    assert ending.strip().splitlines() == [
        "Conclusion: decision = refer",
        "  reason = Low score",
        "  limit = missing",
        'Rule r2: if score < 560 then refer with reason = "Low score"',
        "Intermediate conclusions:",
        "  burden = 0.5",
        "  age = 21",
        "  score = 545",
        "  flags = []",
    ]


@BOTH
def test_why_shows_the_rules_from_the_conclusion_down_to_the_input(engine):
    said = piped(engine, export(CREDIT, interactive=True), "a@b\nwhy\n")

    assert (
        'Trying rule r2: if score < 560 then refer with reason = "Low score"\n'
        "Trying rule r1 of score: if burden > 0.4 then -35\n"
        "let burden = debt / income\n"
    ) in said
    assert said.endswith("The input ended before a conclusion was reached.\n")


RISK = "target risk\nif a > 0 then high\nif b > 0 then low\notherwise mid\ntarget t\n"
VOTES = "policy vote\nif a > 0 then p weight 3{}\nif b > 0 then q\nif c > 0 then p weight 4{}\n"
WITH_OUTPUTS = "output o: number\n" + VOTES.format(" with o = 1", " with o = 2")
SUM = "target s: number\npolicy sum\nif a > 0 then b\nif c > 0 then 1\n"


@pytest.mark.parametrize(
    ("text", "lines", "concluded"),
    [
        (CREDIT, {"email": "a@example.org"}, "decision = decline"),
        # With one operand missing, the other makes no difference.
        ("if a + b > 1 then x\notherwise y", {"a": ""}, "class = y"),
        ("if if_missing(a, b) > 1 then x\notherwise y", {"a": "2"}, "class = x"),
        (RISK + "if risk = high then x\notherwise y", {"a": "0"}, "t = y"),
        (RISK + "if risk = low then x\notherwise y", {"a": "0", "b": "1"}, "t = x"),
        ("let k = a > 0 and b > 0\nif k = true then x\notherwise y", {"a": ""}, "class = y"),
        ("let unused = a + 1\nif b > 0 then x", {"b": "1"}, "class = x"),
        ("let k = 1\n" + VOTES.format("", ""), {"a": "1"}, "class = p"),
        (WITH_OUTPUTS, {"a": "1", "c": "1"}, "class = p\n  o = 2"),
        (SUM, {"a": "1", "b": ""}, "s = missing"),
        (SUM, {"a": "0", "c": "1"}, "s = 1"),
        # No rule that is left can bring the score under 560.
        (CREDIT, {"email": "", "debt": "1", INCOME: "10"}, "decision = approve"),
        ("policy all\nif a > 0 then x\notherwise y", {"a": "0"}, "class = [y]"),
        ("policy closest\nif a * 2 > 0 then x\nif b > 0 then y", {"a": "1"}, "class = x"),
    ],
    ids=range(14),
)
def test_it_asks_only_what_is_needed(text, lines, concluded):
    asked, ending = answered("clips", export(text, interactive=True), lines)

    assert asked == list(lines)
    assert f"Conclusion: {concluded}\n" in ending


def test_no_rule_may_apply():
    said = piped("clips", export("let y = x + 1\nif y > 5 then a", interactive=True), "1\n")

    assert said.endswith("No rule applies.\nIntermediate conclusions:\n  y = 2\n")


@pytest.mark.parametrize("name", [None, "own"])
@pytest.mark.parametrize("test", ["age", "age + 0"])
def test_start_puts_the_question_as_it_is_worded(tmp_path, name, test):
    engines.started("clips")
    text = f'attribute age: number ask "How old?"\nif {test} < 18 then no\notherwise yes'
    (tmp_path / "ask.clp").write_text(export(text, start=True, name=name), "utf-8")

    said = subprocess.check_output(
        ["clips", "-f2", "ask.clp"], input=b"17\n", cwd=tmp_path, timeout=60
    )

    assert b"How old (a number, like 2500 or 2.5e3)? \nConclusion: class = no" in said


def shown(value):
    if isinstance(value, tuple):
        return f"[{', '.join(map(shown, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        digits = (f"{value + 0.0:.{count}g}" for count in (15, 16, 17))
        return next(text for text in digits if float(text) == value)
    return "missing" if value is None else str(value)


def check_random_dialogues(engine, seed, size=3):
    model = rb.parse(random_base(seed)).model
    model = replace(model, attributes=tuple(replace(a, question=None) for a in model.attributes))
    rows = random_rows(model, seed, size)
    right = {str(name): own for name, own in Decisions.of_rows(model, rows).values().items()}
    code = export_clips(model, interactive=True)
    for place, row in enumerate(rows):
        lines = {n: "" if cell is None else f'"{shown(cell)}"' for n, cell in row.items()}

        _, ending = answered(engine, code, lines)

        said = dict(re.findall(r"^(?:Conclusion: |  )(.*?) = (.*)$", ending, re.MULTILINE))
        if "No rule applies." in ending:
            said[model.name] = "missing"
        assert {given.name for given in model.gives} <= said.keys(), ending
        assert said == {name: shown(right[name][place]) for name in said}


@BOTH
@pytest.mark.parametrize("seed", range(6))
def test_random_dialogues_show_the_reference_values(engine, seed):
    check_random_dialogues(engine, seed)


@pytest.mark.parametrize("test", ["a", "a + 0"])
def test_a_named_dialogue_keeps_to_its_own_module(tmp_path, test):
    engines.started("clips")
    own = export(f"if {test} > 0 then x\nif b > 0 then y", interactive=True, name="own")
    other = export("if c > 0 then z", interactive=True, name="other")
    starting = "(set-current-module own)\n(main)\n"
    (tmp_path / "ask.clp").write_text(own + other + export("otherwise z") + starting, "utf-8")

    said = subprocess.check_output(
        ["clips", "-f2", "ask.clp"], input=b"1\n", cwd=tmp_path, timeout=60
    )

    assert said.count(b")? ") == 1
    assert said.endswith(f"class = x\nRule r1: if {test} > 0 then x\n".encode())
