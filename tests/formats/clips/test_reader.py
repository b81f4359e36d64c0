import pytest

import rulebridge as rb
from tests.helpers import engines
from tests.helpers.expert import POLICIES, ROWS, changed, exported, line_of, read_as_run, text_of
from tests.helpers.imports import assert_same_answers


def added(left, salience=99, label="refer", **options):
    """With one more rule. `left` goes on from inside its pattern."""
    return exported("clips", **options) + (
        f"(defrule new (declare (salience {salience})) ?c <- (case (decision nil) {left}"
        f' => (modify ?c (decision "{label}")))'
    )


@pytest.mark.parametrize("interactive", [False, True])
@pytest.mark.parametrize(
    ("left", "meaning"),
    [
        ('(job "clerk"|"manager"))', "job in {clerk, manager}"),
        ('(job ~"clerk"))', "job != clerk or job is missing"),
        ('(job ~nil&~"clerk"))', "job != clerk"),
        ('(job ?j&"clerk"|nil))', "job = clerk or job is missing"),
        ('(job ~nil&"clerk"))', "job = clerk"),
        ("(age nil) (job ?))", "age is missing"),
        ("(age ?a&~nil&:(< 18 ?a 30)))", "18 < age < 30"),
        ("(age ?a&nil|:(> ?a 18)))", "age is missing or age > 18"),
        ("(age ?a)) (test (numberp ?a)) (test (<> ?a 17 18))", "age not in {17, 18}"),
        ("(age ?a)) (test (not (and (is-number ?a) (< ?a 18))))", "age is missing or age >= 18"),
        ('(job ?j)) (test (not (one-of ?j "clerk")))', "job != clerk or job is missing"),
        ('(job ?j)) (test (neq ?j nil "clerk"))', "job != clerk"),
        ('(job ?j)) (test (member$ ?j (create$ "clerk" "manager")))', "job in {clerk, manager}"),
        ("(guarantor FALSE))", "guarantor = false"),
        ("(guarantor ?g)) (test (eq FALSE ?g))", "guarantor = false"),
        (
            '(applied ?d)) (test (> (str-compare (day ?d) "2023-12-31") 0))',
            "applied > 2023-12-31 or applied is missing",
        ),
    ],
)
def test_a_rule_written_by_hand_means_what_it_does_in_clips(left, meaning, interactive):
    back = read_as_run("clips", added(left, interactive=interactive), ROWS[:: 1 + 4 * interactive])

    assert line_of(back, "new") == f"if {meaning} then refer"
    # The others would take a symbol, "" or NaN for something else.
    is_exact = any(word in left for word in ("is-number", "one-of", "FALSE", "(day"))
    assert (back.caveats == ()) == is_exact


def test_unguarded_tests_fail_on_a_missing_value_with_one_note():
    code = added("(age ?a&:(< ?a 20)) (monthly%20income ?m)) (test (not (> ?m 2500)))")
    whole = [row for row in ROWS if None not in (row["age"], row["monthly income"])]

    back = read_as_run("clips", changed(code, "(is-number ?age)", "TRUE"), whole)

    assert line_of(back, "new") == 'if age < 20 and "monthly income" <= 2500 then refer'
    (note,) = back.caveats
    assert "raises an error on nil" in note
    assert "`minors`, `new`" in note


@pytest.mark.parametrize(
    ("left", "meaning"), [("(job clerk))", "job = clerk"), ("(age 18))", "age = 18")]
)
def test_a_test_of_how_a_value_is_written_gets_a_note(left, meaning, notes):
    assert line_of(rb.parse(added(left), format="clips"), "new") == f"if {meaning} then refer"
    assert "tells a symbol from a string, 1 from 1.0" in notes.text


@pytest.mark.parametrize(
    ("left", "says"),
    [
        (") (test (< ?a 18))", "`?a` is not bound"),
        ("(guarantor ?g)) (test (or ?g FALSE))", "in place of a test"),
        ('(job "clerk"&"clerk"))', "write the constant alone"),
        ("(guarantor TRUE&~TRUE))", "write the constant alone"),
        ("(agee 1))", "did you mean `age`"),
        ("(id 1))", "the id of the case"),
        ("(age 1) (age 2))", "each slot once"),
        ("(job ?j)) (test (one-of ?j clerk))", "match only strings"),
        ("(job ?j)) (test (< ?j 3))", "has the type text"),
        ("(age ?a)) (test (and (is-number ?a)))", "two parts or more"),
        (') (test (system "ls"))', "this call of `system`"),
        (") (not (case (age 3)))", "can match another case"),
        (") (test " + "(not " * 5000 + "TRUE" + ")" * 5001, "nested more than 130"),
    ],
)
def test_what_cannot_be_read_is_refused_at_its_line(left, says):
    code = added(left)

    with pytest.raises(rb.RulebridgeError, match=f":{len(code.splitlines())}:") as refusal:
        rb.parse(code, format="clips")
    assert says in str(refusal.value)


def test_salience_is_rule_order():
    code = changed(exported("clips"), "(salience 30)", "(salience 15)")

    assert read_as_run("clips", code).model.names[:3] == ("well paid", "minors", "backed")


@pytest.mark.parametrize(
    ("left", "salience", "label"),
    [
        ("(age ?a&~nil&:(>= ?a 18)))", 30, "refer"),
        ('(job "clerk"))', 30, "decline"),
        ('(job "clerk"))', 0, "refer"),
        ("(age ?a&~nil&:(< ?a 10)))", 20, "refer"),
    ],
)
def test_rules_may_share_a_salience_if_it_cannot_matter(left, salience, label):
    assert len(read_as_run("clips", added(left, salience, label))) == 4


@pytest.mark.parametrize(("salience", "other"), [(30, "minors"), (0, "otherwise")])
def test_a_tie_that_the_engine_would_settle_is_refused(salience, other):
    with pytest.raises(rb.RulebridgeError, match=f"`{other}` have the same salience"):
        rb.parse(added('(job "clerk"))', salience, "approve"), format="clips")


def test_a_repeated_name_replaces_the_earlier_rule(notes):
    code = added('(job "clerk"))', 5).replace("defrule new", 'defrule MAIN::backed "Anew."')

    back = read_as_run("clips", code)

    assert line_of(back, "backed") == "if job = clerk then refer"
    assert list(back.model.rules[-1].comments)[-1] == "Anew."
    assert "replaces it" in notes.text


@pytest.mark.parametrize(
    ("policy", "interactive", "rest"),
    [
        ("vote", False, '(job "clerk")) => (printout t "Hello" crlf) (vote "refer" 2)'),
        ("vote", True, ') => (try-rule new "refer" 2 (holds ?c job not-in clerk))'),
        ("closest", False, '(job "clerk")) => (consider "refer" 5 1)'),
        (
            "closest",
            False,
            '(job ?j)) => (consider "refer" 5 (relative-similarity 3 1 2'
            ' (if (one-of ?j "clerk") then 0 else 3)))',
        ),
        ("closest", True, ') => (try-rule new "refer" 5 (like 1 2 (trait 2 (holds ?c age > 19))))'),
    ],
)
def test_a_rule_can_be_added_under_the_other_policies(policy, interactive, rest):
    code = exported("clips", policy, interactive=interactive)

    back = read_as_run("clips", f"{code}(defrule new ?c <- (case (decision PENDING) {rest})")

    assert "new" in back.model.names


@pytest.mark.parametrize("policy", POLICIES)
def test_a_file_that_clips_has_saved_comes_back(policy):
    shell, code = engines.started("clips"), exported("clips", policy)
    (shell.folder / "ours.clp").write_text(code)
    (shell.folder / "save.bat").write_text('(load* "ours.clp")\n(save "saved.clp")\n(exit)\n')
    shell.call("clips", "-f2", "save.bat", stdin="(exit)\n")
    # Saving drops the comments, and with them the ranges that distances need.
    tags = "".join(line for line in code.splitlines(keepends=True) if "@attribute" in line)

    back = rb.parse(tags + (shell.folder / "saved.clp").read_text(), format="clips")

    assert_same_answers(back, rb.parse(code, format="clips"), ROWS)


def test_a_new_slot_takes_its_type_from_its_tests():
    code = added("(debt%25 ?d&~nil&:(> ?d 3)))")
    code = changed(code, "(slot decision)", "(slot decision)\n ; Owed.\n (slot debt%25)")

    back = read_as_run("clips", code, [row | {"debt%": n % 6} for n, row in enumerate(ROWS)])

    assert '# Owed.\nattribute "debt%": number' in str(back)


def test_the_order_of_the_classes_settles_a_tie():
    code = changed(
        exported("clips", "vote"), '"approve" "refer" "decline"', '"decline" "refer" "approve"'
    )

    assert read_as_run("clips", code).model.target.classes == ("decline", "refer", "approve")


@pytest.mark.parametrize(
    ("policy", "old", "new", "says"),
    [
        ("first", "(neq ?value nil)", "TRUE", "`deffunction one-of` is not as"),
        ("first", "(numberp ?age)", "(> ?age 3)", "`check-types` is not as"),
        ("first", "; End of", "(undefrule minors)\n; End of", "is neither"),
        ("first", "(case (decision nil) (age ?age))", "(case (age ?age))", "does not wait"),
        ("first", '(decision "decline"))', '(decision "decline") (age 3))', "changes the input"),
        ("first", '(decision "decline")', "(decision nil)", "may fire for ever"),
        ("first", "(salience 30)", "(salience 10001)", "from -10000 to 10000"),
        (
            "first",
            "(deffunction is-missing",
            '(defrule r ?c <- (case (decision nil) (job ?j&:(one-of ?j "a")))'
            ' => (modify ?c (decision "refer"))) (deffunction is-missing',
            "stands above `deffunction one-of`",
        ),
        ("vote", "(salience -2)", "(salience 2)", "`defrule close-case` is not as"),
        ("vote", '(vote "decline" 1)', "(vote decline 1)", "is not in"),
        ("vote", '(vote "decline" 1)', '(vote "decline" 0)', "can have no weight"),
        ("vote", "(defrule minors", "(defrule minors (declare (salience -5))", "after the answer"),
        ("closest", '"decline" 10', '"decline" 20', "the same rank"),
        ("closest", "(relative-similarity 4", "(relative-similarity 5", "add up to 4, not 5"),
    ],
)
def test_an_edit_that_rules_cannot_express_is_refused(policy, old, new, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse(changed(exported("clips", policy), old, new), format="clips")


def test_a_rule_may_be_called_like_the_arrow():
    rules = rb.parse('"=>": if age < 18 then no\notherwise yes')

    assert rb.parse(rules.export("clips"), "clips") == rules


@pytest.mark.parametrize("policy", POLICIES)
def test_a_file_that_starts_by_itself_comes_back(policy):
    code, back = exported("clips", policy, start=True), exported("clips", policy, interactive=True)

    assert str(read_as_run("clips", code, ROWS[:5])) == str(rb.parse(back, "clips"))
    with pytest.raises(rb.RulebridgeError, match="neither a rule"):
        rb.parse(code + "(defrule late (case) =>)", "clips")


def test_verify_refuses_equal_saliences_though_no_case_of_ours_meets_them(tmp_path):
    engines.started("clips")
    (file := tmp_path / "tied.clp").write_text(added('(job "pilot") (age 7.25))', 30), "utf-8")

    with pytest.raises(rb.RulebridgeError, match="the same salience"):
        rb.verify(rb.parse(text_of("first")), "clips", engine="clips", file=file)
