import pytest

import rulebridge as rb
from tests.helpers.expert import POLICIES, ROWS, changed, exported, line_of, read_as_run
from tests.helpers.imports import assert_came_back

AGE, JOB = "value(Case, age, A)", "value(Case, job, J)"


def added(clause, policy="first", before=None):
    """With the clause above the comments of the first rule, or before some other text."""
    place = before or "% A legal requirement."
    return changed(exported("prolog", policy), place, f"{clause}\n{place}")


def with_body(body):
    return added(f"decision_rule(new, Case, refer) :- {body}.")


@pytest.mark.parametrize(
    ("body", "meaning"),
    [
        (f"{AGE}, 18 =< A, 30 > A", "18 <= age < 30"),
        (f"{AGE}, A =:= 18", "age = 18"),
        (f"{AGE}, A == 20.5", "age = 20.5"),
        (f"{AGE}, A =\\= -1.5e3", "age != -1500.0"),
        (f"{AGE}, (A < 18 ; A >= 30)", "age < 18 or age >= 30"),
        (f"{AGE}, \\+ A < 18", "age >= 18"),
        (f"\\+ ({AGE}, A < 18)", "age >= 18 or age is missing"),
        ("\\+ value(Case, job, clerk)", "job != clerk or job is missing"),
        ("not(value(Case, job, _))", "job is missing"),
        (f"{JOB}, J = clerk", "job = clerk"),
        (f"{JOB}, clerk \\= J", "job != clerk"),
        (f"{JOB}, J \\== ''", "job is not missing"),
        (f"{JOB}, member(J, [clerk, 'self\\x20\\employed'])", 'job in {clerk, "self employed"}'),
        (f"{JOB}, \\+memberchk(J, [clerk, manager])", "job not in {clerk, manager}"),
        (f"{AGE}, A < 18 ; {JOB}, J == clerk", "age < 18 or job = clerk"),
        (f"({AGE}, A < 18 ; value(Case, job, clerk)), {AGE}", None),
        ("value(Case, applied, D), '2024-01-01' @> D", "applied < 2024-01-01"),
        ("value(Case, guarantor, G), G \\== true", "guarantor != true"),
        (f"at_least(2, [1-({AGE}, A < 18 ; fail), 2 - value(Case, job, clerk)])", None),
    ],
)
def test_a_rule_written_by_hand_means_what_it_does_in_prolog(body, meaning):
    back = read_as_run("prolog", with_body(body))

    assert meaning is None or line_of(back, "new") == f"if {meaning} then refer"


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (f"A < 18, {AGE}", "`A` may be unbound"),
        (f"({AGE} ; true), A < 18", "`A` may be unbound"),
        (f"\\+ \\+ {AGE}, A < 18", "`A` may be unbound"),
        (f"at_least(0, [1-{AGE}]), A < 18", "`A` may be unbound"),
        ("shell(ls)", "the goal `shell/1`"),
        ("value(Row, age, _)", "not given the rule's case"),
        ("value(Case, agee, _)", "did you mean `age`"),
        ("value(Case, age, 18)", "does not unify with the whole number 18"),
        (f"{AGE}, memberchk(A, [17, 18])", "number_in/2"),
        (f'{JOB}, J == "clerk"', "use single quotes"),
        (f"{JOB}, J > 3", "not declared a number"),
        (f"{JOB}, J @< m", "only on dates"),
        (f"{JOB}, J == Clerk", "`Clerk` may be unbound"),
        (f"{AGE}, value(Case, job, A)", "its own variable"),
        (f"{AGE}, A => 18", "write >="),
        (f"{AGE}, A < 9007199254740993", "cannot hold"),
        (f"{AGE}, A <= 18", "write =<"),
        (f"{AGE}, 1 < A < 18", "need brackets"),
        (f"{AGE} A < 18", "is missing before this"),
        ("value(Case, applied, '2024-13-01')", "YYYY-MM-DD"),
        ("\\+ " * 5000 + "true", "nested more than 130"),
    ],
)
def test_what_cannot_be_read_is_refused_at_its_line(body, says):
    code = with_body(body)
    line = code[: code.index("decision_rule(new")].count("\n") + 1

    with pytest.raises(rb.RulebridgeError, match=f":{line}:") as refusal:
        rb.parse(code, format="prolog")
    assert says in str(refusal.value)


def test_clause_order_is_rule_order():
    code = exported("prolog")
    rule = code[code.index("% A legal") : code.index("decision_rule('well paid'")]
    moved = changed(changed(code, rule, ""), "decision_rule(backed", rule + "decision_rule(backed")

    assert read_as_run("prolog", moved).model.names[:3] == ("well paid", "minors", "backed")


def test_a_rule_put_between_another_and_its_tag_does_not_take_the_tag():
    clause = "/* Two\n * lines. */ decision_rule(new, C, refer) :- value(C, job, clerk)."

    new, minors, *_ = read_as_run(
        "prolog", added(clause, before="decision_rule(minors")
    ).model.rules

    assert (new.locked, minors.locked) == (False, True)
    assert list(new.comments)[-2:] == ["Two", "lines."]


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        (f"{AGE}, A > 18 ; value(Case, job, clerk)", 2),
        (f"once(({AGE}, A > 18 ; value(Case, job, clerk)))", 1),
        (f"{AGE}, (A < 18 ; A > 20)", 1),
        (f"{JOB}, member(J, [clerk, clerk])", 2),
    ],
)
def test_a_clause_votes_once_for_each_way_that_it_holds(body, rules, notes):
    back = read_as_run("prolog", added(f"voting_rule(new, Case, refer, 1) :- {body}.", "vote"))

    assert (len(back), notes.text.count("votes once"), back.caveats) == (3 + rules, rules - 1, ())


def test_the_order_of_the_classes_settles_a_tie():
    code = changed(exported("prolog", "vote"), "declared_class(approve).\n", "")
    code = changed(code, "class(decline).\n", "class(decline).\ndeclared_class(approve).\n")

    assert read_as_run("prolog", code).model.target.classes == ("refer", "decline", "approve")


@pytest.mark.parametrize(
    "clause",
    [
        "graded_rule(new, C, refer, S) :- like([trait(2, value(C, job, clerk))], 1/3, S).",
        "graded_rule(new, C, refer, S) :- like([trait(1, (value(C, age, A), A > 20))], 1/2, S).",
        "graded_rule(new, C, refer, S) :- value(C, age, _), like([], 1/2, S).",
        "graded_rule(new, C, refer, 1) :- value(C, job, clerk).",
    ],
)
def test_a_graded_rule_can_be_added(clause):
    assert read_as_run("prolog", added(clause, "closest")).model.names[0] == "new"


def test_a_clause_at_the_end_of_the_file_is_read_with_a_note(notes):
    code = exported("prolog", "vote") + "voting_rule(new, C, refer, 9) :- value(C, job, clerk).\n"

    assert rb.parse(code, format="prolog").model.names[3] == "new"
    assert "GNU Prolog may ignore it" in notes.text


@pytest.mark.parametrize(
    ("policy", "old", "new", "says"),
    [
        ("first", "Needed =< 0", "Needed =< 1", "`at_least/2` is not as"),
        ("first", "    !,\n    Class", "    Class", "`classify/3` is not as"),
        ("first", "row_case(Row, case", "value(_, age, 1.0).\nrow_case(Row, case", "`value/3`"),
        ("first", "% Reading a row.", "memberchk(_, _).", "redefines `memberchk/2`"),
        ("first", "% Reading a row.", ":- halt.", "`halt` cannot stand here"),
        ("first", "% Reading a row.", "voting_rule(a, _, refer, 1).", "never calls"),
        ("first", "% A legal", ":- if(fail).\ndecision_rule(a, _, b).\n:- endif.\n%", "depends on"),
        ("first", "attribute_type(age, number).", "attribute_type(age, int).", "no type `int`"),
        ("vote", "Next > Score", "Next >= Score", "`highest/2` is not as"),
        ("vote", "Case, decline, 1)", "Case, deny, 1)", "no declared_class/1"),
        ("vote", "Case, decline, 1)", "Case, decline, 0.5)", "whole number"),
        ("vote", "% A legal", "voting_rule(a, _, refer, 0).\n%", "whole number"),
        ("closest", "range(2500.0, open)", "range(3000, open)", "use 3000"),
        ("closest", "% A legal", "graded_rule(a, _, refer, 0).\n%", "after the default"),
        ("closest", "refer, 0)", "refer, 0.5)", "fixed score"),
    ],
)
def test_an_edit_that_rules_cannot_express_is_refused(policy, old, new, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse(changed(exported("prolog", policy), old, new), format="prolog")


@pytest.mark.parametrize("policy", POLICIES)
def test_a_large_file_comes_back(policy):
    lines = (f"if age > {n} and age < {n + 9} and job != j{n} then c{n % 3}\n" for n in range(200))
    rules = rb.parse(f"policy {policy}\n{''.join(lines)}otherwise c0")
    code = rules.export("prolog")

    assert_came_back(rb.parse(code, format="prolog"), rules, ROWS)
    with pytest.raises(rb.RulebridgeError, match="ends without `:- initialization`"):
        rb.parse(code[: code.rindex(":- if(current")], format="prolog")


@pytest.mark.parametrize("number", ["0x15", "0o25", "0b10101"])
def test_whole_numbers_in_the_bases_of_iso_prolog(number):
    assert line_of(read_as_run("prolog", with_body(f"{AGE}, A < {number}")), "new") == (
        "if age < 21 then refer"
    )
