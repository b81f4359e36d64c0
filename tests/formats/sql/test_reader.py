"""Our own exports come back, also after edits."""

import random
import re

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.formats.sql.writer import DIALECTS
from tests.helpers import engines
from tests.helpers.imports import assert_came_back, assert_same_answers
from tests.helpers.strategies import models_with_rows

FORMS = [
    {},
    {"table": "main.t"},
    {"table": "s.t", "view": "s.v"},
    {"table": "t", "rule": True},
    {"table": "s.t", "view": "s.v", "probabilities": True},
]
DECLARED = """\
# Agreed in March.
target decision: {approve, refer, decline}
attribute age: number 0..100  # in years
attribute job: {clerk, manager, "self employed"}
attribute rating: poor < fair < good
attribute owner: boolean
attribute applied: date
"""
TEXTS = {
    "first": """
        locked minors: if age < 18 then decline [decline 12]  # the law
        if rating >= fair and (job != clerk or owner = true) then approve
        late: if at least 2 of (age > 77, job = manager, applied > 2024-01-01) then refer
        otherwise decline  # to be safe
        expect decline when age = 17
        # The end.
        """,
    "vote": """policy vote
        locked minors: if age < 18 then decline weight 9  # the law
        if rating >= fair and (job != clerk or owner = true) then approve weight 4
        late: if age > 77 then decline weight 4
        if job = manager then approve
        otherwise refer
        """,
    "closest": """policy closest
        minors: if age < 18 then decline  # the law
        if like (age >= 40: 3, rating >= good, job = manager: required) by 2/3 then approve
        late: exemplar (age = 77, owner = false) then refer
        otherwise decline
        """,
}
RULES = {policy: rb.parse(DECLARED + text) for policy, text in TEXTS.items()}
ROWS = [
    {"age": age, "job": job, "rating": rating, "owner": owner, "applied": None}
    for age in (17, 19, 39, 77, 80, None)
    for job in ("clerk", "manager", None)
    for rating in ("poor", "good", None)
    for owner in (True, False, None)
]


def edited(code, old, new, count=-1):
    assert old in code
    return code.replace(old, new, count)


def read_and_run(dialect, code):
    """The rules of an edited export, which must answer as the database does."""
    back = rb.parse(code, "sql")
    answers = engines.started(dialect).run(back.model, code, ROWS)
    assert [answer.label for answer in answers] == engines.library(back, ROWS)
    return back


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=30)
@given(models_with_rows(), st.sampled_from(FORMS))
def test_an_export_comes_back(dialect, case, form):
    model, rows = case
    rules = rb.RuleSet(model)
    try:
        code = rules.export("sql", dialect=dialect, **form)
    except rb.RulebridgeError:
        reject()

    back = rb.parse(code, "sql")

    assert_came_back(back, rules, rows)
    assert len(back.model.header) == len(model.header)
    assert len(back.model.footer) == len(model.footer)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("policy", RULES)
def test_round_trips_pile_up_nothing_and_need_no_notes(dialect, policy, notes):
    for form in FORMS:
        code = RULES[policy].export("sql", dialect=dialect, **form)
        notes.clear()
        back = rb.parse(code, "sql")

        assert notes.text == ""
        assert_came_back(back, RULES[policy], ROWS)
        assert back.export("sql", dialect=dialect, **form) == code


@pytest.mark.parametrize("form", FORMS[::4])
@pytest.mark.parametrize("policy", RULES)
def test_a_lone_default_and_long_lists_come_back(policy, form):
    rule = "exemplar (x = {0})" if policy == "closest" else "if x = {0}"
    many = "".join(f"{rule.format(n)} then c{n % 60}\n" for n in range(120))
    for text in ("otherwise 5", "# why\notherwise a [a 3]\n# end", many):
        rules = rb.parse(f"attribute x: number 0..200\npolicy {policy}\n{text}")

        assert_came_back(rb.parse(rules.export("sql", **form), "sql"), rules, [{"x": 7}])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("policy", ["first", "vote"])
def test_an_export_without_its_comments_gives_the_same_answers(dialect, policy):
    code = re.sub("--.*", "", RULES[policy].export("sql", dialect=dialect))

    # Nothing in Transact-SQL says that 1 is a boolean.
    bits = [row | {"owner": {True: 1, False: 0}.get(row["owner"])} for row in ROWS]
    capitals = [
        {name.upper() if name.isidentifier() else name: row[name] for name in row} for row in ROWS
    ]
    rows = {"tsql": bits, "snowflake": capitals}.get(dialect, ROWS)

    back = rb.parse(code, "sql", dialect=dialect if dialect == "snowflake" else None)

    assert engines.library(back, rows) == engines.library(RULES[policy], ROWS)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("policy", RULES)
def test_line_ends_layout_and_letter_case_do_not_matter(dialect, policy):
    code = RULES[policy].export("sql", dialect=dialect, table="t", rule=True)

    def restyled(found):
        return found[0] if found[1] else found[0].swapcase().replace(" ", "\n\t")

    code = re.sub(r"""(--.*|N?'[^']*'|"[^"]*")|[A-Za-z]+ ?""", restyled, code)

    assert_came_back(rb.parse(code.replace("\n", "\r\n"), "sql"), RULES[policy], ROWS)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
@pytest.mark.parametrize("policy", RULES)
def test_a_changed_threshold_value_and_class_and_a_new_comment(dialect, policy):
    code = RULES[policy].export("sql", dialect=dialect)
    for old, new in [("< 18", "< 21"), ("'manager'", "'clerk'"), ("'refer'", "'hold'")]:
        code = edited(code, old, new)

    back = read_and_run(dialect, edited(code, "-- @rule late", "/* new */ -- @rule late", 1))

    assert "minors: if age < 21 then decline" in str(back)
    assert "job = clerk" in str(back)
    assert "hold" in [outcome.label for outcome in back.model.outcomes]
    assert list(back.model.rules[2].comments) == ["new"]
    assert back.model.names == RULES[policy].model.names


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_rules_are_added_deleted_and_moved_in_a_list(dialect):
    code = RULES["first"].export("sql", dialect=dialect)
    head, minors, _, late, tail = re.split(r"(?=  -- (?:the law|@rule r2|@rule late|to be))", code)
    added = "  when AGE between 30 and 40 and not owner then 'refer' -- asked for by risk\n"

    back = read_and_run(dialect, head + late + added + minors + tail)

    assert back.model.names == ("late", "r2", "minors", "otherwise")
    assert "# asked for by risk\nif 30 <= age <= 40 and owner = false then refer" in str(back)
    assert back.model.rules[2] == RULES["first"].model.rules[0]


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_votes_are_added_and_deleted(dialect):
    code = RULES["vote"].export("sql", dialect=dialect)
    code = re.sub(r"-- @rule late\n.*\n.*END", "-- @rule old\n IIF(age > 30, 5, 0)", code)

    back = read_and_run(dialect, code.replace("IIF", "IF") if dialect == "duckdb" else code)

    assert "old: if age > 30 then decline weight 5" in str(back)
    assert set(back.model.names) == {"minors", "old", "r2", "r4", "otherwise"}


@pytest.mark.parametrize("policy", ["vote", "closest"])
def test_priorities_settle_ties(policy):
    code = RULES[policy].export("sql", dialect="duckdb")

    back = read_and_run(
        "duckdb",
        edited(
            code, "'priority': 2,", "'priority': 0.5," if policy == "vote" else "'priority': 9,"
        ),
    )

    first = {"vote": back.classes[0], "closest": back.model.names[0]}
    assert first[policy] == {"vote": "decline", "closest": "late"}[policy]


def test_a_query_with_a_rule_column_takes_the_classes_from_its_prediction():
    code = RULES["first"].export("sql", table="t", rule=True)

    back = rb.parse(edited(code, "'late' THEN 'refer'", "'late' THEN 'approve' -- why"), "sql")

    assert "# why\nlate: if at least 2" in str(back)
    assert back.model.rules[2].label == "approve"
    with pytest.raises(rb.RulebridgeError, match="given no class"):
        rb.parse(edited(code, "THEN 'late'", "THEN 'later'"), "sql")


@pytest.mark.parametrize(
    ("policy", "dialect", "old", "new", "says"),
    [
        ("vote", "sqlite", "< 18", "< 21", "written twice"),
        ("closest", "sqlite", "< 18", "< 21", "written twice"),
        ("closest", "duckdb", "40.0e0 -", "41.0e0 -", "written twice"),
        ("vote", "duckdb", "THEN 9 ELSE 0", "THEN 9", "not the vote"),
        ("vote", "duckdb", "THEN 9", "THEN 0.5", "not the vote"),
        ("vote", "duckdb", "'answer': 'approve'", "'answer': 'decline'", "class of its own"),
        ("vote", "duckdb", "'priority': 2", "'priority': 1", "settle ties"),
        ("vote", "duckdb", "list_max", "list_min", "cannot read"),
        ("vote", "duckdb", ").answer", ").score", "picks the answer"),
        ("vote", "tsql", "score DESC", "score", "picks the answer"),
        ("vote", "tsql", "TOP 1", "TOP 2", "picks the answer"),
        ("closest", "duckdb", "'priority': 1,", "'priority': 9,", "win a tie"),
        ("closest", "duckdb", "/ 2.0e0, 0)", "/ 3.0e0, 0)", "do not fit its weights"),
        ("closest", "duckdb", "/ 2.0e0, 0)", "/ 2, 0)", "whole number"),
        ("closest", "duckdb", "number 0..100", "number", "range of `age`"),
        ("first", "duckdb", "::DOUBLE", "::DECIMAL(4, 1)", "cast may change"),
        ("first", "sqlite", "1, 10)", "1, 7)", "cannot read"),
        ("first", "duckdb", '"C"', "NOCASE", "cannot read"),
        ("first", "tsql", "manager|", "manager", "final `|`"),
    ],
)
def test_an_edit_that_no_rule_can_hold_is_refused(policy, dialect, old, new, says):
    code = edited(RULES[policy].export("sql", dialect=dialect), old, new, 1)

    with pytest.raises(rb.RulebridgeError, match=rf"(?s){re.escape(says)}.*<rules>:\d+"):
        rb.parse(code, "sql")


def test_duckdbs_two_tests_of_a_truth_word_must_agree(notes):
    code = rb.parse("if c != yes then a").export("sql", dialect="duckdb")

    assert "if c != no then a" in str(rb.parse(code.replace("'yes'", "'no'"), "sql"))
    assert not notes.text
    with pytest.raises(rb.RulebridgeError, match="two tests"):
        rb.parse(code.replace("'yes'", "'no'", 1), "sql")


def test_spark_variables_and_final_backslashes_in_comments_come_back():
    rules = rb.parse('attribute c: {"${x}"}\nif c = "${x}" then a  # ends in \\')

    assert_came_back(rb.parse(rules.export("sql", dialect="spark"), "sql"), rules)


@pytest.mark.parametrize("form", FORMS[::3])
@pytest.mark.parametrize("policy", RULES)
def test_a_cut_off_file_never_gives_fewer_rules(policy, form):
    for dialect in ("sqlite", "duckdb", "tsql"):
        code = RULES[policy].export("sql", dialect=dialect, **form)
        for cut in {*range(0, len(code), 53), *(end.end() for end in re.finditer("\n", code))}:
            try:
                back = rb.parse(code[:cut], "sql")
            except rb.RulebridgeError:
                continue
            assert_same_answers(back, RULES[policy], ROWS)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
@pytest.mark.parametrize("policy", RULES)
def test_a_damaged_file_is_refused_or_read_as_the_database_reads_it(dialect, policy):
    rng = random.Random(5)
    words = re.findall(
        r"--.*\n|'[^']*'|[\w.`\"]+|\s+|.", RULES[policy].export("sql", dialect=dialect)
    )
    places = [n for n, word in enumerate(words) if word.strip() and not word.startswith("--")]
    compared = 0
    for _ in range(150):
        damaged = list(words)
        damaged[rng.choice(places)] = rng.choice(["", " 2 ", f" {words[rng.choice(places)]} "])
        try:
            back = rb.parse(code := "".join(damaged), "sql")
            answers = engines.started(dialect).run(back.model, code, ROWS)
        except rb.RulebridgeError:
            continue
        compared += 1
        assert [answer.label for answer in answers] == engines.library(back, ROWS), code
    assert compared or dialect == "sqlite"  # there, one copy of a score no longer fits the other
