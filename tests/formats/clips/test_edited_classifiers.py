"""The export of one decision after the usual edits. Each import is compared with CLIPS."""

import tarfile

import pytest

import rulebridge as rb
from tests.formats.clips.edits import above, edited, imported, slot
from tests.helpers import engines
from tests.helpers.expert import read_as_run
from tests.helpers.paths import RELEASED

LOANS = """\
attribute age: number
attribute income: number
attribute debt: number
attribute job: text
attribute guarantor: boolean
attribute applied: date
target decision: {approve, refer, decline}
policy first
minors: if age < 18 then decline
paid: if income > 2500 and job in {clerk, manager} then approve
backed: if guarantor = true and debt < 1000 and applied < 2025-01-01 then approve
otherwise refer
"""
MINOR = "(< ?age 18)"
DECLINE = '(modify ?case (decision "decline"))'
BOTH = "(debt ?d&:(is-number ?d)) (income ?i&:(is-number ?i))"


def export(policy="first", **options):
    return rb.parse(LOANS.replace("policy first", f"policy {policy}")).export("clips", **options)


def rule(slots, rest="", action=DECLINE, name="new", salience=25):
    """One that waits for the answer. `rest` follows the pattern for the case."""
    pattern = f"?case <- (case (id ?id) (decision nil) {slots})"
    return f"(defrule {name} (declare (salience {salience})) {pattern} {rest} => {action})"


def early(slots, action, name="early", salience=100):
    """One that fires before those that decide."""
    return rule(slots, "", action, name, salience)


def function(definition, call, slots=BOTH):
    return [f"(deffunction {definition})", rule(slots, f"(test {call})")]


def with_test(test, slots=BOTH):
    return [rule(slots, f"(test {test})")]


RISKY = early("(debt ?d&:(is-number ?d)&:(> ?d 1000))", "(assert (risky ?id))")
#: Each edit, with a piece of the rule text that it must give.
EDITS = {
    "a global": ([above("(defglobal ?*adult* = 21)"), (MINOR, "(< ?age ?*adult*)")], "let adult"),
    "globals of globals": (
        [above("(defglobal ?*a* = 7 ?*b* = (* 3 ?*a*))"), (MINOR, "(< ?age ?*b*)")],
        "let b = 3 * a",
    ),
    "a global list": (
        [above('(defglobal ?*jobs* = (create$ "pilot"))'), ('"clerk" "manager"', "?*jobs*")],
        "job = pilot",
    ),
    "a global class": (
        [above('(defglobal ?*no* = "refer")'), ('(decision "decline")', "(decision ?*no*)")],
        "age < 18 then refer",
    ),
    "a global salience": (
        ["(defglobal ?*top* = 99)", rule('(job "pilot")', salience="?*top*")],
        "new: if job = pilot",
    ),
    "a threshold fact": (
        [
            "(deffacts limits (limit max-debt 1000) (limit min-age 21))",
            rule(BOTH, "(limit max-debt ?most) (test (> ?d ?most))"),
        ],
        "let max-debt = 1000",
    ),
    "a template of thresholds": (
        [
            "(deftemplate policy (slot low) (slot high (default 3000)))",
            "(deffacts settings (policy (low 200)))",
            rule(BOTH, "(policy (low ?low) (high ?high)) (test (< ?low ?d ?high))"),
        ],
        "let policy-high = 3000",
    ),
    "a table of facts": (
        [
            '(deffacts limits (cap "clerk" 300) (cap "pilot" 2000))',
            rule(f"{BOTH} (job ?j)", "(cap ?j ?cap&:(> ?d ?cap))"),
        ],
        "let cap-pilot = 2000",
    ),
    "a fact that is absent": (
        ['(deffacts jobs (trusted "clerk"))', rule("(job ?j&~nil)", "(not (trusted ?j))")],
        "job != clerk",
    ),
    "a condition": (
        [above("(deffunction minor (?x) (< ?x 21))"), (MINOR, "(minor ?age)")],
        "age < 21",
    ),
    "a condition with returns": (
        function(
            'old "Retired." (?a) (if (not (numberp ?a)) then (return FALSE)) (return (> ?a 65))',
            "(old ?a)",
            "(age ?a)",
        ),
        "age > 65",
    ),
    "a formula": (
        function("ratio (?a ?b) (if (= ?b 0) then 0 else (/ ?a ?b))", "(> (ratio ?d ?i) 0.4)"),
        "debt / income",
    ),
    "a function that adds up points": (
        function(
            "points (?d ?i) (bind ?s 0) (if (> ?d 300) then (bind ?s (+ ?s 2)))"
            " (if (< ?i 2000) then (bind ?s (+ ?s 3))) ?s",
            "(>= (points ?d ?i) 3)",
        ),
        "income < 2000",
    ),
    "a switch": (
        function(
            'cap (?j) (switch ?j (case "clerk" then 300) (case "pilot" then 2000) (default 0))',
            "(> ?d (cap ?j))",
            f"{BOTH} (job ?j)",
        ),
        "2000",
    ),
    "arithmetic": (with_test("(> (* 12 ?d) (+ ?i 100))"), "12 * debt > income + 100"),
    "a ratio": (with_test("(and (> ?i 0) (> (/ ?d ?i) 0.4))"), "debt / income > 0.4"),
    "abs, min and max": (with_test("(> (abs (- ?d ?i)) (max 600 (min ?d 900)))"), "abs(debt - in"),
    "whole numbers": (with_test("(= (div ?i 900) (integer (/ ?d 1000)))"), "floor("),
    "a square": (with_test("(> ?i (** ?d 2))"), "income > debt * debt"),
    "a function with any number of arguments": (
        function("in (?x $?all) (member$ ?x ?all)", '(in ?j "clerk" "pilot")', "(job ?j)"),
        "new: if job in {clerk, pilot}",
    ),
    "one function of different slots in equal facts": (
        [
            "(deffunction twice (?x) (* 2 ?x))",
            early(BOTH, "(assert (amount ?id (twice ?d)))"),
            early(BOTH, "(assert (amount ?id (twice ?i)))", "other"),
            rule("", "(amount ?id ?a&:(> ?a 5000))"),
        ],
        "2 * income",
    ),
    "two slots": (with_test("(> ?d ?i)"), "debt > income"),
    "no guards": (with_test("(> (/ ?d ?i) 0.4)", "(debt ?d) (income ?i)"), "debt / income > 0.4"),
    "lexemep": (with_test('(and (lexemep ?j) (eq ?j "pilot"))', "(job ?j)"), "new: if job = pilot"),
    "auto-focus": ([("(salience 30)", "(salience 30) (auto-focus TRUE)")], "minors: if age < 18"),
    "a part of a text": (with_test('(str-index "clerk" ?j)', "(job ?j&~nil)"), "contains"),
    "the start of a text": (with_test('(eq (sub-string 1 3 ?j) "sen")', "(job ?j)"), "starts with"),
    "or between patterns": (
        [
            '(defrule new (declare (salience 25)) (or ?case <- (case (decision nil) (job "pilot"))'
            f" ?case <- (case (decision nil) (guarantor FALSE))) => {DECLINE})"
        ],
        "job = pilot or guarantor = false",
    ),
    "an if among the actions": (
        [
            rule(
                BOTH,
                action=f"(bind ?r (- ?i ?d)) (if (< ?r 0) then {DECLINE}"
                ' else (modify ?case (decision "refer")))',
            )
        ],
        "income - debt < 0",
    ),
    "an intermediate fact": ([RISKY, rule("", "(risky ?id)")], "if risky"),
    "an intermediate fact that is absent": ([RISKY, rule("", "(not (risky ?id))")], "risky"),
    "an intermediate fact with no id": (
        [RISKY.replace("(risky ?id)", "(risky)"), rule("", "(risky)")],
        "if risky",
    ),
    "an intermediate fact from a rule with no salience": (
        [
            '(defrule early (case (id ?id) (job "pilot")) => (assert (risky ?id)))',
            rule("", "(risky ?id)", name="new", salience=-1),
            ("(salience 0)", "(salience -5)"),
        ],
        "if risky",
    ),
    "an intermediate fact that is asserted only once": (
        [RISKY.replace("=>", "(not (risky ?id)) =>"), rule("", "(risky ?id)")],
        "if risky",
    ),
    "an intermediate slot with a default": (
        [
            slot("(slot flyer (default FALSE))"),
            early('(flyer FALSE) (job "pilot")', "(modify ?case (flyer TRUE))"),
            rule("(flyer TRUE)"),
        ],
        "if flyer",
    ),
    "an intermediate template": (
        [
            "(deftemplate risk (slot case) (slot level))",
            early('(job "pilot")', "(assert (risk (case ?id) (level high)))"),
            early('(job "clerk")', "(assert (risk (case ?id) (level low)))", "other"),
            rule("", "(risk (case ?id) (level high))"),
        ],
        "if risk-high",
    ),
    "an intermediate number": (
        [early(BOTH, "(assert (spare ?id (- ?i ?d)))"), rule("", "(spare ?id ?s&:(< ?s 500))")],
        "income - debt",
    ),
    "an intermediate fact that is used up": (
        [RISKY, rule("", "?flag <- (risky ?id)", f"(retract ?flag) {DECLINE}")],
        "if risky",
    ),
    "an intermediate slot": (
        [
            slot("(slot band)"),
            early(
                f"(band nil) {BOTH.replace('?d))', '?d)&:(> ?d 999))')}",
                "(modify ?case (band high))",
            ),
            early("(band nil)", "(modify ?case (band low))", "rest", 90),
            rule("(band high)"),
        ],
        "if band = high",
    ),
    "a computed slot": (
        [
            slot("(slot spare)"),
            early(f"(spare nil) {BOTH}", "(modify ?case (spare (- ?i ?d)))"),
            rule("(spare ?s&~nil&:(< ?s 500))"),
        ],
        "spare < 500",
    ),
    "a new input": ([slot("(slot region)"), rule('(region "north")')], "region = north"),
    "a new input with a default": (
        [slot("(slot savings (type NUMBER) (default 0))"), rule("(savings ?s&:(< ?s 1000))")],
        "savings is missing",
    ),
    "a second slot": (
        [slot("(slot reason)"), (DECLINE, '(modify ?case (decision "decline") (reason "young"))')],
        "with reason = ",
    ),
    "a second slot with a formula": (
        [
            slot("(slot limit (default 0))"),
            ('(decision "approve")', '(decision "approve") (limit (* 4 ?income))'),
        ],
        "with limit = 4 * income",
    ),
    "two dates": (
        [
            slot("(slot born)"),
            *with_test(
                "(and (is-date ?a) (is-date ?b) (< (str-compare (day ?b) (day ?a)) 0))",
                "(applied ?a) (born ?b)",
            ),
        ],
        "born < applied",
    ),
    "a rule that cleans up": (
        [
            RISKY,
            rule("", "(risky ?id)"),
            "(defrule tidy (case (id ?id) (decision ~nil)) ?f <- (risky ?id) => (retract ?f))",
        ],
        "if risky",
    ),
}
#: Each with the note that it must give.
PASSED_OVER = {
    "a module line": (
        [("(deftemplate case", "(defmodule MAIN (export ?ALL))\n(deftemplate case")],
        "`defmodule MAIN`",
    ),
    "sample cases": (["(deffacts samples (case (id 1) (age 3)) (case (id 2)))"], "`deffacts sam"),
    "advice facts": (['(deffacts advice (advice "decline" "Try later."))'], "`deffacts advice`"),
    "a rule that prints": (
        [
            '(deffacts advice (advice "decline" "Try later."))',
            "(defrule tell (case (id ?id) (decision ?d&~nil)) (advice ?d ?text)"
            ' => (printout t ?id ": " (upcase ?text) crlf))',
        ],
        "`defrule tell`",
    ),
    "a rule that asserts advice": (
        ['(defrule advise (case (id ?id) (decision "refer")) => (assert (call ?id)))'],
        "`defrule advise`",
    ),
    "a banner": (['(defrule hello (declare (salience 999)) => (printout t "Hi"))'], "`defrule hel"),
    "a counter": (
        [
            "(defglobal ?*seen* = 0)",
            "(defrule count (case (decision ~nil)) => (bind ?*seen* (+ ?*seen* 1)))",
        ],
        "`defrule count`",
    ),
    "a function that tests the rules": (
        [
            '(deffunction check () (reset) (assert (case (id 1) (age 3))) (run) (facts) "done")',
        ],
        "`deffunction check`",
    ),
    "a slot that is filled afterwards": (
        [
            slot("(slot letter)"),
            '(defrule write ?c <- (case (decision "refer") (letter nil))'
            ' => (modify ?c (letter "Wait.")))',
        ],
        "`defrule write`",
    ),
}
REFUSED = {
    "a global that changes": (
        [
            above("(defglobal ?*adult* = 21)"),
            (MINOR, "(< ?age ?*adult*)"),
            "(defrule drift (case) => (bind ?*adult* 30))",
        ],
        "on which an answer depends",
    ),
    "a global below its use": (["(defglobal ?*a* = 1)", (MINOR, "(< ?age ?*a*)")], "stands above"),
    "a fact from outside": ([rule("", "(blocked ?id)")], "nothing in this file asserts"),
    "a fact that may come too late": (
        [RISKY.replace("salience 100", "salience 0"), rule("", "(risky ?id)")],
        "a higher salience",
    ),
    "a fact that may be absent too early": (
        [RISKY.replace("salience 100", "salience 5"), rule("", "(not (risky ?id))")],
        "a higher salience",
    ),
    "a fact that another rule retracts": (
        [RISKY, rule("", "(risky ?id)"), "(defrule drop ?f <- (risky ?) => (retract ?f))"],
        "changes a fact `risky`",
    ),
    "a function that calls itself": (function("f (?x) (f ?x)", "(f ?d)"), "calls itself"),
    "two values for one slot": ([rule('(job "clerk" "pilot")')], "holds one value"),
    "an input that the answer overwrites": (
        [
            slot("(slot savings)"),
            rule("(savings ?s&~nil&:(> ?s 9))", action=DECLINE.replace("))", ") (savings 9))")),
        ],
        "`savings` is no input",
    ),
    "a value that doubles at each step": (
        function(f"f (?x) {'(if (> ?x 1) then (bind ?x (- ?x 1)))' * 40} ?x", "(> (f ?d) 1)"),
        "simplify it",
    ),
    "a root": (with_test("(> (sqrt ?d) 3)"), "this call of `sqrt`"),
    "a halt": (["(defrule stop (declare (salience 99)) (case) => (halt))"], "stops the run"),
    "a retracted case": (["(defrule drop ?c <- (case (age 3)) => (retract ?c))"], "retracts the"),
    "an overridden answer": (
        [f'(defrule veto ?case <- (case (decision "approve") (job "pilot")) => {DECLINE})'],
        "changes an answer",
    ),
    "a changed input": ([early("(age nil)", "(modify ?case (age 0))")], "changes the input `age`"),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_comes_back_with_the_answers_of_clips(name):
    changes, expected = EDITS[name]

    assert expected in str(imported(edited(export(), *changes)))


@pytest.mark.parametrize("policy", ["first", "vote"])
@pytest.mark.parametrize("name", PASSED_OVER)
def test_code_that_changes_no_answer_is_passed_over_with_a_note(name, policy, notes):
    changes, note = PASSED_OVER[name]

    back = imported(edited(export(policy), *changes))

    assert rb.diff(back, rb.parse(export(policy), "clips")).equivalent
    assert note in notes.text


@pytest.mark.parametrize("name", REFUSED)
def test_an_edit_that_rules_cannot_say_is_refused_with_its_cause(name):
    changes, cause = REFUSED[name]

    with pytest.raises(rb.RulebridgeError, match=cause):
        rb.parse(edited(export(), *changes), "clips")


@pytest.mark.parametrize("name", ["a global", "a condition"])
def test_a_vote_takes_the_same_edits(name):
    changes, expected = EDITS[name]

    assert expected in str(imported(edited(export("vote"), *changes)))


def test_a_rule_that_only_prints_has_a_caveat_if_it_can_stop_the_run():
    telling = '(defrule tell (case (age ?a)) (test {}) => (printout t "Old." crlf))'
    unguarded = edited(export(), telling.format("(> ?a 65)"))
    guarded = edited(export(), telling.format("(and (is-number ?a) (> ?a 65))"))

    assert "raises an error on nil" in rb.parse(unguarded, "clips").caveats[0]
    assert imported(guarded).caveats == ()


def test_a_vote_can_use_an_intermediate_fact():
    voter = '(defrule new (case (id ?id) (decision PENDING)) (risky ?id) => (vote "decline" 2))'

    assert "if risky" in str(imported(edited(export("vote"), RISKY, voter)))


def test_a_named_export_can_be_edited():
    changes, expected = EDITS["a global"]

    assert expected in str(imported(edited(export(name="loans"), *changes)))


def test_a_rule_below_the_closing_comment_of_a_named_export_is_in_another_module():
    with pytest.raises(rb.RulebridgeError, match="module"):
        rb.parse(edited(export(name="loans"), rule('(job "pilot")')), "clips")


def test_a_square_has_a_caveat_and_a_divisor_kept_above_zero_has_none():
    def caveats(test):
        return " ".join(imported(edited(export(), *with_test(test))).caveats)

    assert "last digit" in caveats("(> ?i (** ?d 2))")
    assert caveats("(> (/ ?i (max ?d 1)) 2)") == ""


@pytest.mark.parametrize("name", ["a condition", "arithmetic", "a second slot", "a computed slot"])
def test_verify_runs_the_edited_file_against_its_import(name, tmp_path):
    engines.started("clips")
    trial = '(reset)\n(assert (case (id 7) (job "clerk")))\n(run)\n(facts)'
    (file := tmp_path / "edited.clp").write_text(edited(export(), *EDITS[name][0], trial), "utf-8")

    assert rb.verify(rb.load(file), "clips", engine="clips", file=file).mismatches == ()


@pytest.mark.parametrize("file", ["first.clp", "vote.clp", "closest.clp"])
def test_an_export_of_0_3_takes_the_edits(file):
    with tarfile.open(RELEASED / "exports-0.3.0.tar.xz") as archive:
        code = archive.extractfile(file).read().decode()
    code = edited(
        code,
        ("(deftemplate case", "(defmodule MAIN (export ?ALL))\n(deftemplate case"),
        above("(defglobal ?*old* = 10) (deffunction is-old (?x) (> ?x (* 2 ?*old*)))"),
        ("(> ?age 30)", "(is-old ?age)"),
        '(defrule tell (case (verdict "scrap")) => (printout t "Sorry." crlf))',
    )
    rows = [{"age": age} for age in (None, 20, 21, 31)]

    assert read_as_run("clips", code, rows).predict(rows).tolist()[2] == "scrap"
