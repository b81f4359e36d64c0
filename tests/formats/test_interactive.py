"""`--interactive` in all four engines, with piped answers."""

import math
import re

import pandas as pd
import pytest
from hypothesis import given, reject, settings

import rulebridge as rb
from rulebridge.language.spelling import spell
from rulebridge.model import PICKING_POLICIES, VOTE
from tests.helpers import engines
from tests.helpers.dialogues import LAUNCH, answered, piped
from tests.helpers.strategies import models_with_rows

pytestmark = pytest.mark.parametrize("engine", LAUNCH)

LOANS = """
target decision: {approve, refer, decline}
attribute age: number
attribute "monthly income": number
attribute job: {clerk, "self employed", "café"}
attribute guarantor: boolean
attribute applied: date
attribute city: text

minors: if age < 18 then decline
"own boss": if job = "self employed" and "monthly income" >= 2500 then approve
if guarantor = true and applied < 2024-02-01 then approve
if job not in {clerk, "café"} then refer
otherwise decline
"""
ENDED = "\nThe input ended before a conclusion was reached.\n"


def export(engine, text):
    return engines.export(engine, rb.parse(text), interactive=True)


def consult(engine, text, **lines):
    """The attributes that are asked for, and the class."""
    asked, ending = answered(engine, export(engine, text), lines)
    concluded = re.match(r"\nConclusion: \w+ = (.*)\n", ending)
    return " ".join(asked), concluded[1] if concluded else ending.strip()


def test_a_whole_dialogue(engine):
    typed = "why\nforty\n 40 \r\nself emploid\nself employed\r\nWhy?\n2.5e3"

    assert piped(engine, export(engine, LOANS), typed).split("\n") == [
        "",
        "age (a number, like 2500 or 2.5e3)? Trying rule minors: if age < 18 then decline",
        "",
        'age (a number, like 2500 or 2.5e3)? "forty" is not a number, like 2500 or 2.5e3.',
        "",
        "age (a number, like 2500 or 2.5e3)? ",
        'job (clerk, self employed, café)? "self emploid" is not listed. '
        "Put it in double quotes if you mean it.",
        "",
        "job (clerk, self employed, café)? ",
        "monthly income (a number, like 2500 or 2.5e3)? Trying rule own boss: "
        "if job = self employed and monthly income >= 2500 then approve",
        "",
        "monthly income (a number, like 2500 or 2.5e3)? ",
        "Conclusion: decision = approve",
        "Rule own boss: if job = self employed and monthly income >= 2500 then approve",
        "",
    ]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ({"age": "17"}, ("age", "decline")),
        ({"age": "", "job": "café", "guarantor": "NO"}, ("age job guarantor", "decline")),
        (
            {"age": "unknown", "job": '"pilot"', "guarantor": "false"},
            ("age job guarantor", "refer"),
        ),
        (
            {"age": "18", "job": "Unknown", "guarantor": "yes", "applied": "2024-01-31"},
            ("age job guarantor applied", "approve"),
        ),
    ],
)
def test_plain_answers(engine, lines, expected):
    assert consult(engine, LOANS, **lines) == expected


@pytest.mark.parametrize(
    ("condition", "wrong", "right"),
    [
        ("x = -0.5", ["9,000", "0x1F", "0'a", "1e", "1e+", "1e999", "nan", "-", ".", "1 2"], "-.5"),
        ("x = 1e30", ["(exit)", "halt.", "1+1", "1.2.3", "--1"], "1" + "0" * 30),
        ("x = 2024-02-29", ["2023-02-29", "2024-13-45", "31/01/2024", "2024-1-1"], "2024-02-29"),
        ("x = true", ["1", "maybe", "EOF", "end_of_file"], "True"),
    ],
)
def test_a_typo_is_named_and_asked_again(engine, condition, wrong, right):
    said = piped(engine, export(engine, f"if {condition} then a"), "\n".join([*wrong, right]))

    assert re.findall(r'\? "(.*)" is not ', said) == wrong
    assert "Conclusion: class = a\n" in said


@pytest.mark.parametrize("text", ["(exit)", "halt.", 'a") (exit', "~w %s \\", "EOF", "nil"])
def test_what_is_typed_stays_text(engine, text):
    rules = f"if x = {spell(text)} then same\notherwise other"

    assert consult(engine, rules, x=text) == ("x", "same")


@pytest.mark.parametrize(
    ("declared", "line", "expected"),
    [
        ("{unknown, why}", "unknown", "a"),
        ("{unknown, why}", "why", "b"),
        ("{unknown, why}", "", "c"),
        ("text", '"unknown"', "a"),
        ("text", '"why"', "b"),
        ("text", "unknown", "c"),
    ],
)
def test_a_value_may_be_spelt_like_a_command(engine, declared, line, expected):
    rules = f"attribute x: {declared}\nif x = unknown then a\nif x = why then b\notherwise c"

    assert consult(engine, rules, x=line) == ("x", expected)


def test_numeric_codes_are_offered_and_others_can_be_given(engine):
    code = export(engine, "attribute x: {1, 2}\nif x = 2 then a\nif x != 1 then b")

    assert "class = a" in piped(engine, code, "2.0\n")
    assert re.search(r'x \(1, 2\)\? "7" is not listed(?s:.*)= b', piped(engine, code, '7\n"7"\n'))


@pytest.mark.parametrize(
    ("second", "asked"),
    [
        ("b > 0 and c > 0 and a > 5", "a"),
        ("b > 0 or a < 5", "a"),
        ("(b > 0 and a > 5) or c > 0", "a c"),
        ("(b > 0 or a < 5) and c > 0", "a c"),
        ("at least 3 of (b > 0, c > 0, a > 5: 2)", "a"),
        ("at least 2 of (b > 0, c > 0, a < 5)", "a b"),
        ("b is missing and a is missing", "a"),
    ],
)
def test_only_what_can_still_matter_is_asked(engine, second, asked):
    rules = f"if a > 9 then x\nif {second} then y"

    assert consult(engine, rules, a=1, b=1, c=1)[0] == asked


@pytest.mark.parametrize(
    ("classes", "a", "expected"),
    [("x, y", 1, ("a", "x")), ("y, x", 1, ("a b c", "y")), ("x, y", 0, ("a b", "y"))],
)
def test_a_vote_stops_once_the_winner_cannot_change(engine, classes, a, expected):
    rules = f"target t: {{{classes}}}\npolicy vote\nif a > 0 then x weight 3\n"
    rules += "if b > 0 then y weight 2\nif c > 0 then y\notherwise x"

    assert consult(engine, rules, a=a, b=1, c=1) == expected


def test_a_vote_is_not_credited_to_an_answer_never_given(engine):
    code = export(engine, "policy vote\nif a > 0 then x\nif b is missing then x weight 5")

    assert piped(engine, code, "1\n").endswith("Rule r1: if a > 0 then x weight 1\n")


@pytest.mark.parametrize(
    ("shape", "size", "expected"),
    [("round", 9, ("shape size", "ball")), ("square", 0, ("shape weight", "box"))],
)
def test_closest_asks_what_the_distances_need(engine, shape, size, expected):
    rules = "attribute shape: {round, square}\nattribute size: number 0..10\n"
    rules += "attribute weight: number 0..10\npolicy closest\n"
    rules += "if like (shape = round: required, size > 5) by 1/2 then ball\n"
    rules += "if like (weight < 5) by 1/2 then box"

    assert consult(engine, rules, shape=shape, size=size, weight=6) == expected


@pytest.mark.parametrize(
    "rule",
    [
        "if (a < 0.1 or b is missing) and c not in {x, y} then z",
        "if at least 2 of (a >= 0.30000000000000004: 2, d = true, e > 2024-01-31) then z",
        "if like (c = x: required, a <= 3: 2, 1 <= b <= 2) by 2/3 then z",
    ],
)
def test_why_shows_the_rule(engine, rule):
    declared = "attribute a: number 0..9\nattribute b: number 0..9\nattribute c: text\n"
    declared += "attribute d: boolean\nattribute e: date\n"
    declared += "policy closest\n" if "like" in rule else ""

    assert f"? Trying rule r1: {rule}\n" in piped(engine, export(engine, declared + rule), "why\n")


@pytest.mark.parametrize("typed", ["", "40\n", "40\nwhy", "40\nclerc\n"])
def test_the_end_of_the_input_is_no_answer(engine, typed):
    said = piped(engine, export(engine, LOANS), typed)

    assert said.endswith(ENDED)
    assert "Conclusion" not in said


@pytest.mark.parametrize("policy", ["first", "vote"])
def test_no_rule_may_apply(engine, policy):
    assert consult(engine, f"policy {policy}\nif x > 1 then a", x=0) == ("x", "No rule applies.")


def test_a_name_may_look_like_an_empty_list(engine):
    said = piped(engine, export(engine, 'if "[]" = "[]" then "[]"'), "[]\n")

    assert said == "\n[] (text)? \nConclusion: class = []\nRule r1: if [] = [] then []\n"


def test_a_default_alone_asks_nothing(engine):
    assert consult(engine, "otherwise a") == ("", "a")


def test_an_edited_and_an_added_rule_change_the_dialogue(engine):
    code = export(engine, LOANS).replace("< 18", "< 21")
    if engines.TARGET_OF[engine] == "prolog":
        added = "decision_rule(local, Case, refer) :- value(Case, city, 'Bath').\n"
        code = code.replace("decision_rule(otherwise", added + "decision_rule(otherwise")
    else:
        code += """(defrule local (declare (salience 5)) ?case <- (case (decision nil))
            => (try-rule local "refer" ?case (holds ?case city in "Bath")))\n"""

    assert piped(engine, code, "20\n").endswith("Rule minors: if age < 21 then decline\n")
    assert piped(engine, code, "21\nclerk\nno\nBath\n").endswith(
        "city (text)? \nConclusion: decision = refer\nRule local: if city = Bath then refer\n"
    )


def test_a_rule_in_the_languages_own_style_gets_its_answers(engine):
    code = export(engine, "attribute a: number\nattribute b: number\nif a > 9 then x\notherwise y")
    if engines.TARGET_OF[engine] == "prolog":
        added = """decision_rule(ratio, Case, z) :-
            value(Case, a, A), value(Case, b, B), Ratio is A / B, Ratio > 2.\n"""
        code = code.replace("decision_rule(otherwise", added + "decision_rule(otherwise")
    else:
        code += """(defrule ratio (declare (salience 5)) ?case <- (case (class nil) (a ?a) (b ?b))
            (test (and (is-number ?a) (is-number ?b) (> (/ ?a ?b) 2)))
            => (modify ?case (class "z")))\n"""

    assert re.search(r"class = z\n.*ratio", piped(engine, code, "6\n2\n"))
    assert "class = y\n" in piped(engine, code, "6\n3\n")


def test_two_thousand_rules(engine):
    rules = "".join(f"if a = {n} and b > {n} then {n}\n" for n in range(2000))

    assert consult(engine, rules, a=1999, b=2000) == ("a b", "1999")


def test_a_value_of_two_lines_is_refused(engine):
    with pytest.raises(rb.RulebridgeError, match="an answer is one line"):
        export(engine, 'if x = "a\\nb" then a')


def typed(cell):
    return "" if cell is None else f'"{cell}"'


def can_be_typed(cell):
    return not (pd.isna(cell) or cell in (math.inf, -math.inf, "") or "\n" in str(cell))


def check_dialogues(engine, model, rows, most):
    """The file's entry point on all rows, and its dialogue on `most` of them."""
    rules = rb.RuleSet(model)
    try:
        code = engines.export(engine, rules, interactive=True)
    except rb.RulebridgeError:
        reject()
    answers = engines.started(engine).run(model, code, rows)
    assert [answer.error or answer.label for answer in answers] == rules.predict(rows).tolist()

    rows = [{k: v if can_be_typed(v) else None for k, v in row.items()} for row in rows[:most]]
    for row, label, rule in zip(rows, rules.predict(rows).tolist(), rules.fired(rows), strict=True):
        _, ending = answered(engine, code, {name: typed(cell) for name, cell in row.items()})
        if label is None:
            assert ending == "\nNo rule applies.\n"
            continue
        opening = f"\nConclusion: {model.target.name} = "
        assert ending.startswith(opening)
        shown, _, reason = ending.removeprefix(opening).partition("\nRule ")
        if isinstance(label, bool):
            assert shown == str(label).lower()
        else:
            assert float(shown) == label if isinstance(label, int | float) else shown == str(label)
        # A vote may end before the heaviest rule has been tried.
        assert model.policy is VOTE or reason.startswith(f"{rule}: if ")


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
def test_the_dialogue_and_the_entry_point_equal_predict(engine, policy):
    @settings(max_examples=settings().max_examples // 4)
    @given(models_with_rows(policy))
    def agrees(case):
        check_dialogues(engine, *case, most=2)

    agrees()
