import io

import openpyxl
import pytest
from hypothesis import given

import rulebridge as rb
from rulebridge.formats import tags
from rulebridge.formats.reading import Source
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.model import CLOSEST, FIRST, And, Compare, Missing, OneOf, Op, Or
from rulebridge.model.tidy import ALWAYS, complement, tidy
from tests.helpers import engines
from tests.helpers.imports import assert_came_back, assert_same_answers
from tests.helpers.strategies import models_with_rows


@given(models_with_rows())
def test_the_normal_form_and_the_tags_hold_all_that_matters(case):
    model, rows = case
    draft = Draft(Source("file"))
    draft.declare(enumerate(tags.declarations(model)))
    normal = model.similarities if model.policy is CLOSEST else model.conditions
    for position, outcome in enumerate(model.outcomes):
        found = Outcome(
            outcome.label,
            position,
            tags.remarks(model, position, named=False),
            weight=getattr(outcome, "weight", 1),
        )
        draft.default(found) if outcome is model.default else draft.rule(normal[position], found)

    assert_came_back(rb.RuleSet(draft.finish(model.policy)), rb.RuleSet(model), rows)


@given(models_with_rows(FIRST))
def test_the_complement_holds_exactly_where_the_condition_does_not(case):
    model, rows = case
    draft = Draft(Source("file"))
    draft.columns.declared |= model.attribute
    draft.rule(complement(model.conditions[0]), Outcome("no", 1))
    opposite = rb.RuleSet(draft.finish()).fired(rows).notna()

    assert opposite.tolist() == (rb.RuleSet(model).fired(rows) != model.names[0]).tolist()


def rules_of(*branches):
    draft = Draft(Source("file"))
    add_branches(draft, branches)
    return str(rb.RuleSet(draft.finish())).split("policy first\n\n")[1].splitlines()


X, Y = Compare("x", Op.GT, 1), OneOf("y", ("a",))


def test_an_inner_decision_without_an_else_gives_no_answer_or_falls_through():
    inner, last = [Branch(Y, Outcome("p", 1))], Branch(ALWAYS, Outcome("q", 2))

    assert rules_of(Branch(X, inner, falls_through=True), last) == [
        "if x > 1 and y = a then p",
        "otherwise q",
    ]
    assert rules_of(Branch(X, inner), last)[1] == "if x <= 1 or x is missing then q"


def test_guards_and_repeats_go():
    guarded = And((Missing("x", True), X, Compare("x", Op.LE, 9), Compare("x", Op.LT, 5)))
    either = Or((Y, Compare("y", Op.EQ, "b")))

    assert rules_of(Branch(And((guarded, either)), Outcome("p", 1))) == [
        "if 1 < x < 5 and y in {a, b} then p"
    ]
    assert tidy(And((X, Or(())))) == Or(())


def test_a_mistake_is_shown_at_its_place_in_the_users_file():
    draft = Draft(Source("my.sql", "first line\n  second line\n"))
    draft.rule(X, Outcome("p", 1))
    draft.rule(OneOf("x", ("old",)), Outcome("p", 2))

    with pytest.raises(rb.RulebridgeError, match=r"(?s)`x` holds a number.*my.sql:2:3"):
        draft.finish()


@pytest.mark.parametrize(
    ("format", "start", "arm", "end"),
    [
        ("sql", "CASE ", "WHEN z = 'z{0}' THEN CASE WHEN x > {0} THEN 'a' END ", "ELSE 'c' END"),
        (
            "python",
            "def f(x, z):\n if z is None: pass\n",
            " elif z == 'z{0}':\n  if x > {0}: return 'a'\n",
            " return 'c'",
        ),
    ],
)
def test_arms_for_other_values_add_no_guards(format, start, arm, end):
    rules = rb.parse(start + "".join(map(arm.format, range(250))) + end, format)

    assert rules.condition_count < 1300
    assert rules.predict({"x": [9, 9], "z": ["z8", "z9"]}).tolist() == [
        "a",
        None if format == "sql" else "c",
    ]


def test_a_tag_that_was_left_behind_locks_no_other_rule(notes):
    code = rb.parse("locked minors: if x < 1 then a\nif x > 5 then b").export("python")
    start, end = code.index("    if x < 1"), code.index("    if x > 5")

    assert not any(rule.locked for rule in rb.parse(code[:start] + code[end:], "python"))
    assert "the tag for `minors` is left out" in notes.text


def test_a_view_as_postgres_prints_it():
    rules = rb.parse(
        "if age < -18 then no\nif 5 < debt <= 7.5 and job in {a, b} then x\n"
        "if job not in {p, q} and day > 2024-01-01 and age >= 3 then y\notherwise z"
    )
    written = (
        "CASE WHEN age < -18 THEN 'no' WHEN debt > 5 AND debt <= 7.5 AND job IN ('a', 'b') "
        "THEN 'x' WHEN job NOT IN ('p', 'q') AND day > '2024-01-01' AND age >= 3 "
        "THEN 'y' ELSE 'z' END"
    )
    database = engines.started("postgres")
    database.query("CREATE TABLE printed (age int, debt numeric, job varchar(9), day date)")
    for case in (written, rules.export("sql", dialect="postgres")):
        database.query(f"CREATE OR REPLACE VIEW shown AS SELECT {case} AS class FROM printed")
        _, ((printed,),) = database.query("SELECT pg_get_viewdef('shown')")

        back = rb.parse(printed, "sql", dialect="postgres")

        assert_same_answers(back, rules)


def test_a_chain_of_comparisons_in_sql_is_refused():
    with pytest.raises(rb.RulebridgeError, match="chain of comparisons"):
        rb.parse("CASE WHEN 18 <= age < 30 THEN 'young' END", "sql")


def sheet(*rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return rb.parse(saved.getvalue(), "xlsx")


@pytest.mark.parametrize("cell", ["not blank", "All", "is empty", "any except Bath", "!Bath"])
def test_everyday_words_in_a_sheet_do_not_pass_for_values(cell):
    with pytest.raises(rb.RulebridgeError, match="could be a condition, or a value"):
        sheet(["city", "then class"], [cell, "no"])


def test_a_last_column_of_reasons_does_not_pass_for_the_class():
    with pytest.raises(rb.RulebridgeError, match="could hold the classes, or remarks"):
        sheet(["Age", "Decision", "Reason"], ["< 18", "no", "too young"])
