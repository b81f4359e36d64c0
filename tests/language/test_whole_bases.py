"""The text of formulas and of several decisions: its meaning, its mistakes, and edits to it."""

import pickle
from datetime import date

import pytest

import rulebridge as rb
from rulebridge.language import parse_model, print_model
from rulebridge.language.highlighting import pieces

CREDIT = """\
# Consumer credit.

attribute income: number ask "What is the monthly income?"
attribute debt: number
attribute born: date
attribute applied: date
attribute email: text

let burden =  debt / income  # as the bank defines it
let age = years(born, applied)

# Points.
target score: number
policy sum
start 600
if burden > 0.4 then -35
if age < 25 then -20

target flags: {young, stretched, throwaway}
policy all
if age < 21 then young
if debt > 3 * income then stretched
if email ends with "@example.org" then throwaway

target decision: {approve, refer, decline}
output reason: text  # shown to the customer
output limit: number
if flags has throwaway then decline with reason = "Throwaway address", limit = 0
if score < 560 then refer with reason = "Low score"
otherwise approve with limit = min(4 * income, 20000)

expect refer, score = 545, flags = [] when income = 1000, debt = 500
"""
DECLARED = "attribute a: number\nattribute b: number\nattribute day: date\nattribute job: text\n"


def value_of(formula, **row):
    return rb.parse(f"let x = {formula}").decide(row)["x"][0]


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("1 + 2 * 3", 7),
        ("(1 + 2) * 3", 9),
        ("8 - 4 - 2", 2),
        ("8 - (4 - 2)", 6),
        ("8 / 4 / 2", 1),
        ("8 / 4 * 2", 4),
        ("-a * -3", 6),
        ("- -a", 2),
        ("-(a - 5)", 3),
        ("a - -1", 3),
        ("MAX(a, 1, 7)", 7),
        ('"my a" + `my a`', 10),
        ("0.1 + (0.2 + 0.3)", 0.6),
        ("0.1 + 0.2 + 0.3", 0.6000000000000001),
        ("round(-2.5)", -3),
        ("round(1250, -2)", 1300),
        ("years(2004-02-29, 2005-02-28)", 0),
        ("max(2004-02-29, 2005-02-28)", date(2005, 2, 28)),
        ("1 < a <= a * 2", True),
        ("3 > a", True),
        ("(a > gone) is missing", True),
    ],
)
def test_a_formula_is_read_as_in_school_and_survives_fmt(formula, value):
    rules = rb.parse(f"let x = {formula}")

    assert value_of(formula, **{"a": 2, "my a": 5}) == value
    assert rules.formatted() == rules
    assert parse_model(print_model(rules.model)) == rules.model


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("if amps > rated then hot", {"amps": "number", "rated": "number"}),
        ('if amps > "rated amps" then hot', {"amps": "number", "rated amps": "number"}),
        ("if billing = shipping then same", {"billing": "text"}),
        ("if billing = `ship to` then same", {"billing": "text", "ship to": "text"}),
        ("if a = (b) then same", {"a": "text", "b": "text"}),
        ("if a > b then x if b > 2024-01-01 then y", {"a": "date", "b": "date"}),
        ("if a > b then x if days(c, b) > 1 then y", {"a": "date", "b": "date", "c": "date"}),
        ("attribute a: text attribute b: text if a = b then x", {"a": "text", "b": "text"}),
        ('attribute a: text attribute b: text if a = "b" then x', {"a": "text"}),
        ("attribute a: {b, c} attribute b: text if a = b then x", {"a": "text"}),
        ("target y attribute a: text attribute y: text if a = y then x", {"a": "text"}),
        ("target y if y > 1 then x target z if y = x then w", {"y": "number"}),
        ("let y = 2 if y > 1 then x", {}),
    ],
)
def test_a_word_is_a_name_or_a_value_by_its_place(text, inputs):
    rules = rb.parse(text)

    assert rules.model.inputs == inputs
    assert rules.formatted() == rules
    assert parse_model(print_model(rules.model)) == rules.model


@pytest.mark.parametrize(
    ("text", "underlined", "says"),
    [
        ("let x = y + 1\nlet y = z\nlet z = x\notherwise a", "let", "x -> y -> z -> x"),
        ("let x = y > 1\ntarget y: number\nif x = true then 1", "let", "x -> y -> x"),
        ("target y\noutput o: number\nif o > 1 then a", "target", "y -> y"),
        (DECLARED + "let x = a-b", "a-b", "`a - b`"),
        (DECLARED + "if a > b-1 then x", "b-1", "`b - 1`"),
        ("let x = 1\nif x-1 > 0 then a", "x-1", "`x - 1`"),
        ("let x = a/b", "a/b", "`a / b`"),
        ("let x = a -1\notherwise a", "-1", "spaces"),
        ("let x = (a + b)*2\notherwise a", "*2", "spaces"),
        ("let x = sqrt(a)", "sqrt", "no function"),
        ("let x = flor(a)", "flor", "`floor`"),
        ("let x = logistic(a)", "logistic", "probability"),
        ("let x = abs(a, b)", "abs", "takes 1"),
        ("let x = round(a, b)", "b", "whole number"),
        (DECLARED + "let x = job + 1", "job", "holds text"),
        (DECLARED + "let x = day + 1", "day", "`days(a, b)`"),
        (DECLARED + "let x = days(a, day)", "a", "where a date should be"),
        (DECLARED + "if day > a + 1 then x", "a + 1", "where a date should be"),
        (DECLARED + 'if a starts with "1" then x', "a", "where text should be"),
        (DECLARED + "if job > job then x", ">", "neither is the greater"),
        (DECLARED + "if job has x then x", "has", "not a list"),
        (DECLARED + "let a = 1", "a", "an attribute too"),
        ("let x = 1\nlet x = 2", "x", "defined twice"),
        ("let x == 1", "==", "`=` must stand"),
        ("let young = a < 1\nif young then x", "then", "young = true"),
        ("target f policy all if a > 1 then x target y if f = x then z", "f", "`f has x`"),
        ("target f if a > 1 then low target y if f = lwo then z", "lwo", "`low`"),
        ("target y: {a, b}\npolicy sum\notherwise a", "{", "cannot give classes"),
        ("target y: number\npolicy vote\notherwise 1", "number", "cannot give a number"),
        ("target y: text\notherwise a", "text", "classes or a number"),
        ("start 1\notherwise a", "start", "`policy sum`"),
        ("otherwise a + 1", "a + 1", "`target class: number`"),
        ("target y: number\notherwise missing", "missing", "not a value"),
        ("policy sum\nif a > 1 then 2 [2 5]", "2 5", "picks one class"),
        ("otherwise a with why = 1", "why", "`output why: text`"),
        ('output n: number\notherwise a with n = "1"', '"1"', "without quotes"),
        ("probability a = logistic(x)\notherwise a", "probability", "two classes"),
        ("target y: {a, b} probability a = x / 2 otherwise a", "x / 2", "`logistic`"),
        ("otherwise a\ntarget y otherwise a\ntarget z otherwise a", "otherwise", None),
        ("target y\ntarget z otherwise a", "target", "no rules"),
        ("let x = a otherwise b expect b when x = 1", "x", "worked out"),
        ("let x = a otherwise b expect a = 1", "a", "after `when`"),
        ("let x = a otherwise b expect x = [1]", "[1]", "no list"),
        ("let x = `a\notherwise b", "`a\notherwise b", "never closed"),
        ("let x = " + "(" * 5000 + "a" + ")" * 5000, None, "levels"),
        ("let x = " + "a + b - " * 5000 + "a", None, "operands"),
        ("".join(f"let x{n} = 1\n" for n in range(1001)), "let", "1,000"),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_a_mistake_is_underlined_and_explained(text, underlined, says):
    with pytest.raises(rb.RuleTextError) as error:
        rb.parse(text)

    found = [
        (text[own.span.start : own.span.end], f"{own.message} {own.help}")
        for own in error.value.diagnostics
    ]
    assert any(
        underlined in (at, None) and (says or "first `target`") in said for at, said in found
    )


def test_printing_and_fmt_keep_the_meaning_and_every_comment():
    rules = rb.parse(CREDIT)

    for text in (print_model(rules.model), str(rules.formatted())):
        assert rb.parse(text) == rules
        assert str(rb.parse(text).formatted()) == text
        assert text.count("#") == CREDIT.count("#")
    assert pickle.loads(pickle.dumps(rules)) == rules


def test_a_long_chain_is_no_deep_recursion():
    lines = [f"let x{n} = x{n + 1} + 1" for n in range(998)]

    rules = rb.parse("\n".join([*lines, "if x0 > 998 then big"]))

    assert rules.predict({"x998": 1})[0] == "big"


def test_an_edit_changes_one_line_of_the_decision_that_it_names():
    rules = rb.parse(CREDIT)
    old = "if age < 25 then -20\n"

    assert str(rules.remove("r2", decision="score")) == CREDIT.replace(old, "")
    assert str(rules.lock(1, decision="score")) == CREDIT.replace(old, f"locked {old}")
    added = rules.add("if debt is missing then -5", decision="score")
    assert str(added) == CREDIT.replace(old, old + "if debt is missing then -5\n")
    assert str(rules.with_default("refer")) == CREDIT.replace(
        "otherwise approve", "otherwise refer"
    )
    with pytest.raises(rb.RulebridgeError, match="did you mean `score`"):
        rules.remove(0, decision="scor")


def test_counts_stand_after_the_outputs_and_go_stale_with_a_formula():
    row = {"income": 1000, "debt": 500, "born": "2004-05-01", "applied": "2026-01-10"}

    counted = rb.parse(CREDIT).recount([{**row, "decision": "refer"}])

    assert 'with reason = "Low score" [refer 1]\n' in str(counted)
    assert not rb.parse(str(counted).replace("burden", "load")).model.has_stale_counts
    assert rb.parse(str(counted).replace("debt / income", "income / debt")).model.has_stale_counts


def test_a_decision_keeps_just_the_steps_that_it_needs():
    flags = rb.parse(CREDIT).decision("flags")

    assert list(flags.decide({"debt": 9, "income": 1})) == ["age", "flags"]
    assert flags.predict({"debt": 9, "income": 1})[0] == ["stretched"]
    assert rb.parse(str(flags)) == flags


def test_the_graph_of_steps_says_which_name_uses_which():
    graph = rb.parse(CREDIT).steps()

    assert set(graph.predecessors("flags")) == {"age", "debt", "income", "email"}
    assert set(graph.predecessors("limit")) == {"decision", "income"}
    kinds = [graph.nodes[name]["kind"] for name in ("debt", "age", "score", "reason")]
    assert kinds == ["input", "let", "decision", "output"]


def test_formulas_alone_give_their_values_and_no_answer():
    rules = rb.parse("let double = 2 * x")

    assert rules.decide({"x": 2}).to_dict("list") == {"double": [4]}
    for use in (lambda: rules.predict({"x": 2}), lambda: rules.export("sql")):
        with pytest.raises(rb.RulebridgeError, match="no decision"):
            use()


def test_new_words_are_shown_as_keywords_only_where_they_are():
    text = 'let start = min(has, 2)\nif flags has young and x ends with "a" then b with output = 1'

    keywords = [piece for kind, piece in pieces(text) if kind == "keyword"]

    assert keywords == ["let", "min", "if", "has", "and", "ends", "with", "then", "with"]
