"""The export of a whole rule base, as it is and after the usual edits."""

import pytest

import rulebridge as rb
from tests.formats.clips.edits import above, edited, imported, slot
from tests.helpers.bases import CREDIT, random_base
from tests.helpers.imports import assert_base_came_back

YOUNG = "(< ?age 25)"
REFER = '(propose 1 decision "refer")'
LAST_INPUT = "(known email (as-text ?email))"


def export(**options):
    return rb.parse(CREDIT).export("clips", **options)


def rule(left, action=REFER, decision="decision"):
    return f"(defrule new (declare (salience 25)) (deciding {decision}) {left} => {action})"


BIG = "(known debt ?d&:(is-number ?d)&:(> ?d 1000))"
#: Each edit, with a piece of the rule text that it must give.
EDITS = {
    "a threshold": ([(YOUNG, "(< ?age 19)")], "age < 19 then -20\n"),
    "points": ([("score -20.0", "score -70"), ("score 600.0", "score 610")], "start 610\n"),
    "a formula": ([("(calc / ?debt ?income)", "(calc / (calc * 12 ?debt) ?income)")], "12 * debt"),
    "a rule": ([rule(BIG)], "new: if debt > 1000 then refer"),
    "a rule in a sum": ([rule(BIG, "(propose 1 score -50)", "score")], "then -50\n"),
    "a rule in a list": ([rule(BIG, '(propose 1 flags "big")', "flags")], "then big"),
    "a global": ([above("(defglobal ?*young* = 19)"), (YOUNG, "(< ?age ?*young*)")], "let young"),
    "a global in a formula": (
        [above("(defglobal ?*cap* = 5000)"), ("20000.0", "?*cap*")],
        "min(4 * income, cap)",
    ),
    "a threshold fact": (
        [
            "(deffacts limits (max-debt 1000))",
            rule("(max-debt ?most) (known debt ?d&~nil&:(> ?d ?most))"),
        ],
        "let max-debt = 1000",
    ),
    "a condition": (
        [above("(deffunction is-young (?a) (< ?a 19))"), (YOUNG, "(is-young ?age)")],
        "age < 19",
    ),
    "arithmetic": (
        [rule(f"{BIG} (known income ?i&~nil) (test (> (* 2 ?d) (+ ?i 100)))")],
        "2 * debt > income + 100",
    ),
    "member$ on a list": (
        [('(eq (has ?flags "throwaway") TRUE)', '(member$ "young" ?flags)')],
        "flags has",
    ),
    "a pattern on a list": ([rule('(known flags $? "young" $?)')], "new: if flags has"),
    "a new let": (
        [
            "(defrule let-spare (known debt ?d) (known income ?i)"
            " => (assert (known spare (calc - ?i ?d))))",
            rule("(known spare ?s&~nil&:(< ?s 500))"),
        ],
        "let spare = income - debt",
    ),
    "an intermediate known fact": (
        [f"(defrule big {BIG} => (assert (known big TRUE)))", rule("(known big TRUE)")],
        "new: if big",
    ),
    "an intermediate fact": (
        [f"(defrule big {BIG} => (assert (big-debt)))", rule("(big-debt)")],
        "new: if big-debt",
    ),
    "a new input": (
        [
            slot("(slot region)"),
            ("(email ?email))\n   =>", "(email ?email) (region ?region))\n   =>"),
            (LAST_INPUT, f"{LAST_INPUT} (known region (as-text ?region))"),
            rule('(known region "north")'),
        ],
        "region = north",
    ),
    "a new input from the case": (
        [
            slot("(slot region)"),
            rule('?case <- (case (region "north")) (current (case ?case))'),
        ],
        "region = north",
    ),
    "a second slot": (
        [
            slot("(slot rate)"),
            ("(known limit ?limit)", "(known limit ?limit) (known rate ?rate)"),
            ("(limit ?limit))", "(limit ?limit) (rate ?rate))"),
            ("decision reason limit)", "decision reason limit rate)"),
            ('reason "Low score"', 'reason "Low score" rate 0.09'),
        ],
        "rate = 0.09",
    ),
}
PASSED_OVER = {
    "a module line": ("(deftemplate case", "(defmodule MAIN (export ?ALL))\n(deftemplate case"),
    "sample cases": "(deffacts samples (case (id 1) (debt 3)) (case (id 2)))",
    "advice facts": '(deffacts advice (advice "refer" "Call us."))',
    "a report": "(defrule tell (case (is-decided TRUE) (score ?s)) => (printout t ?s crlf))",
    "a trace": '(defrule trace (known ?name $?value) => (printout t ?name " " ?value crlf))',
    "advice": '(defrule advise (known decision "refer") => (assert (advice "Call us.")))',
}
REFUSED = {
    "a step that is not awaited": (
        [rule("(known score ?s&~nil&:(< ?s 570))", '(propose 1 flags "low")', "flags")],
        r"add the pattern \(known score",
    ),
    "a name that nothing gives": ([rule("(known region ?r)")], "makes `region` known"),
    "an answer outside a decision": (
        ['(defrule new ?c <- (case (decision nil)) => (modify ?c (decision "refer")))'],
        "outside any decision",
    ),
    "a second value": (["(defrule new (current) => (assert (known debt 1.0)))"], "second value"),
    "a rule after the conclusion": ([rule(BIG).replace("25", "-1")], "may fire after"),
    "an unknown output": ([rule(BIG, REFER.replace(")", " rate 1)"))], "not a result"),
    "a changed helper": ([("(< ?x 0) then (- 0 ?whole)", "FALSE then 0")], "is not as rulebridge"),
    "a changed result": ([("(score ?score)\n   ", "(score 1)\n   ")], "another value"),
    "a result that is left out": ([("(reason ?reason)\n   ", "")], "another value"),
    "a decision that opens only once": (
        [("(known age ?age)\n   =>\n   (assert (deciding flags", "=> (assert (deciding flags")],
        "not for each case",
    ),
    "equal saliences": ([rule(BIG).replace("25", "30")], "the same salience"),
}


@pytest.mark.parametrize(
    "options", [{}, {"name": "credit"}, {"interactive": True}, {"start": True}]
)
def test_an_export_comes_back(options, notes):
    assert_base_came_back(rb.parse(export(**options), "clips"), rb.parse(CREDIT))
    assert notes.text == ""


@pytest.mark.parametrize("seed", range(12))
def test_random_rule_bases_come_back(seed):
    rules = rb.parse(random_base(seed))
    code = rules.export("clips", interactive=seed % 3 == 1, name="m" if seed % 2 else None)

    assert_base_came_back(rb.parse(code, "clips"), rules)


def test_an_aim_comes_back():
    rules = rb.parse(
        "let y = 2 * x\nif y > 1 then a\notherwise b\naim positive = a, flag_share = 0.05"
    )

    assert rb.parse(rules.export("clips"), "clips").model.aim == rules.model.aim is not None


def test_the_logic_is_read_from_the_code_and_not_from_the_tags():
    bare = "".join(line for line in export().splitlines(True) if not line.lstrip().startswith(";"))

    assert "let burden = debt / income" in str(imported(bare))


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_comes_back_with_the_answers_of_clips(name):
    changes, expected = EDITS[name]

    assert expected in str(imported(edited(export(), *changes)))


@pytest.mark.parametrize("name", PASSED_OVER)
def test_code_that_changes_no_answer_is_passed_over_with_a_note(name, notes):
    back = imported(edited(export(), PASSED_OVER[name]))

    assert back == rb.parse(export(), "clips")
    assert back.caveats == ()
    assert "left out" in notes.text


@pytest.mark.parametrize("name", REFUSED)
def test_an_edit_that_rules_cannot_say_is_refused_with_its_cause(name):
    changes, cause = REFUSED[name]

    with pytest.raises(rb.RulebridgeError, match=cause):
        rb.parse(edited(export(), *changes), "clips")


def test_a_long_chain_of_steps_comes_back():
    lets = "".join(f"let x{n + 1} = x{n} + 1\n" for n in range(200))
    code = rb.parse(f"{lets}if x200 > 205 then a\notherwise b").export("clips")

    assert rb.parse(code, "clips").predict([{"x0": 5}, {"x0": 6}]).tolist() == ["b", "a"]
