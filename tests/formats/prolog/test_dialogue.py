"""The dialogue of a whole rule base, and the questions that `ask` gives."""

import re

import pytest

import rulebridge as rb
from rulebridge.model import Domain
from rulebridge.runtime import Decisions
from tests.helpers import dialogues
from tests.helpers.bases import CREDIT, random_base, random_rows

pytestmark = pytest.mark.parametrize("engine", ["swipl", "gprolog"])


def export(text, **options):
    return rb.parse(text).export("prolog", interactive=True, **options)


@pytest.mark.parametrize("name", [None, "credit"])
def test_why_goes_down_the_chain_and_the_end_shows_it(engine, name):
    typed = "a@b.c\nwhy\n500\n1000\n1990-01-01\n2026-01-10\n"

    said = dialogues.piped(engine, export(CREDIT, name=name), typed)

    assert (
        '? Trying rule r2: if score < 560 then refer with reason = "Low score"\n'
        "Trying rule r1 of score: if burden > 0.4 then -35\n"
        "let burden = debt / income\n"
    ) in said
    assert "\nWhat is the monthly income (a number" in said
    assert said.endswith(
        "\nConclusion: decision = approve\n"
        "  reason = missing\n  limit = 4000\n"
        "Rule otherwise: if no other rule applies then approve "
        "with limit = min(4 * income, 20000)\n"
        "Intermediate conclusions:\n  burden = 0.5\n  age = 36\n  score = 565\n  flags = []\n"
    )


CHAIN = """\
let both = a > 1 and b > 1
target risk: {low, high}
if c > 1 then high
if d > 1 then low
otherwise low
target points: number
policy sum
if e > 1 then 10
if f > 1 then 1
target voted: {p, q}
policy vote
output note: text
if g > 1 then p with note = "light"
if h > 1 then p weight 2 with note = "heavy"
target t: {y, n}
"""


@pytest.mark.parametrize(
    ("condition", "lines", "label"),
    [
        ("both = true", {"a": ""}, "n"),
        ("risk = high", {"c": 0}, "n"),
        ("risk != high", {"c": 0}, "y"),
        ("points >= 10", {"e": 2}, "y"),
        ("points >= 10", {"e": 0}, "n"),
        ("points > 10", {"e": 2, "f": 2}, "y"),
        ("voted = p", {"g": 2}, "y"),
        ('note = "heavy"', {"g": 2, "h": 2}, "y"),
        ("a / b > 1", {"a": ""}, "n"),
        ("if_missing(a, b) > 1", {"a": 2}, "y"),
    ],
)
def test_only_what_is_needed_is_asked(engine, condition, lines, label):
    code = export(f"{CHAIN}if {condition} then y\notherwise n")

    asked, said = dialogues.answered(engine, code, dict.fromkeys("abcdefgh", 0) | lines)

    assert asked == list(lines)
    assert f"Conclusion: t = {label}\n" in said


def test_a_list_is_asked_for_only_as_far_as_it_is_tested(engine):
    asked, said = dialogues.answered(engine, export(CREDIT), {"email": "a@example.org"})

    assert asked == ["email"]
    assert "Conclusion: decision = decline\n" in said
    assert "Intermediate" not in said


def test_a_long_chain_is_walked_once(engine):
    lets = (f"let s{n + 1} = (s{n} + s{n}) / 2 + 1\n" for n in range(500))

    _, said = dialogues.answered(engine, export("".join(lets) + "if s500 > 0 then a"), {"s0": 1})

    assert said.endswith("  s500 = 501\n")


def test_a_very_long_rule_is_quoted_in_part(engine):
    values = ", ".join(f"value{n}" for n in range(3000))
    code = export(f"let y = 1 + 1\nif y > 0 and job in {{{values}}} then a")

    _, said = dialogues.answered(engine, code, {"job": "value2999"})

    assert "Conclusion: class = a\n" in said
    assert len(said) < 1200


def test_a_classifier_puts_its_questions_and_keeps_them(engine):
    code = export('attribute x: number ask "Größe, d\'accord?"\nif x > 1 then a')
    edited = code.replace("d\\'accord", "or so")

    assert "\nGröße, d'accord (a number" in dialogues.piped(engine, code, "2\n")
    assert rb.parse(code, "prolog").model.attribute["x"].question == "Größe, d'accord?"
    assert rb.parse(edited, "prolog").model.attribute["x"].question == "Größe, or so?"


def shown(value):
    if value is None:
        return "missing"
    if isinstance(value, tuple):
        return f"[{', '.join(map(shown, value))}]"
    if isinstance(value, float):
        return next(text for n in (15, 16, 17) if float(text := f"{value:.{n}g}") == value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def talk(engine, rules, code, row):
    """The ending. Each question must be for an input that has not been asked for."""
    lines = {}
    for name, domain in rules.model.inputs.items():
        value = "" if row[name] is None else shown(row[name])
        is_quoted = value and (domain is not Domain.BOOLEAN)
        lines[name] = f'"{value}"' if is_quoted else value
    return dialogues.answered(engine, code, lines)[1]


def assert_dialogue_agrees(engine, seed, rows):
    rules = rb.parse(re.sub(r' ask "(?:[^"\\]|\\.)*"', "", random_base(seed)))
    code, model = rules.export("prolog", interactive=True), rules.model
    rows = [row for row in random_rows(model, seed, 30) if "\\n" not in repr(row)][:rows]
    right = Decisions.of_rows(model, rows).values()
    for place, row in enumerate(rows):
        said = talk(engine, rules, code, row)
        for name, column in right.items():
            line = f"{name} = {shown(column[place])}\n"
            if name == model.name:
                is_unanswered = column[place] is None and "\nNo rule applies.\n" in said
                assert is_unanswered or f"\nConclusion: {line}" in said, (row, said)
            elif name in (output.name for output in model.outputs) or f"\n  {name} = " in said:
                assert f"\n  {line}" in said, (row, said)


@pytest.mark.parametrize("seed", range(6))
def test_a_random_dialogue_concludes_as_the_rules_do(engine, seed):
    assert_dialogue_agrees(engine, seed, 2)
