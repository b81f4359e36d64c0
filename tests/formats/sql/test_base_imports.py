"""Exports of whole rule bases come back, also after edits."""

import re

import pytest
from hypothesis import settings

import rulebridge as rb
from rulebridge.formats.sql.writer import DIALECTS
from tests.formats.sql.test_reader import edited
from tests.helpers import bases, engines
from tests.helpers.imports import assert_base_came_back
from tests.helpers.risk import POINTS

CREDIT = rb.parse(
    bases.CREDIT.replace("let burden", "# Before tax.\nlet burden")
    .replace("target score", "# Agreed in March.\ntarget score")
    .replace("if burden > 0.4", "# The main risk.\nlocked indebted: if burden > 0.4")
    .replace("if age < 21", "# By law.\nminor: if age < 21")
    .replace("if score < 560 then refer", "# Ask a person.\nweak: if score < 560 then refer")
    .replace('"Low score"', '"Low score" [refer 12, decline 1]')
)
REMARKS = ["Before tax.", "Agreed in March.", "The main risk.", "By law.", "Ask a person."]
EVERYTHING = {"table": "t", "steps": True, "rule": True}
LAYOUTS = [
    {"table": "t"},
    {"table": "s.t", "view": "s.v", "probabilities": True},
    {"table": "{{ ref('loans') }}", "steps": True},
    {},
]
#: These cannot name steps inside an expression.
NEED_A_TABLE = {"mysql", "spark", "snowflake"}
ROWS = bases.random_rows(CREDIT.model, 0, 120)


def line_after(remark, rules):
    lines = str(rules).splitlines()
    return lines[lines.index(f"# {remark}") + 1]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_layout_keeps_names_comments_and_counts(dialect):
    for layout in LAYOUTS[:-1] if dialect in NEED_A_TABLE else LAYOUTS:
        back = rb.parse(CREDIT.export("sql", dialect=dialect, **layout), "sql")

        for remark in REMARKS:
            assert line_after(remark, back) == line_after(remark, CREDIT) or not layout
        if layout:
            assert_base_came_back(back, CREDIT)
        else:  # An expression has no outputs.
            assert engines.library(back, ROWS) == engines.library(CREDIT, ROWS)
            assert back.model.names == CREDIT.model.names


@pytest.mark.parametrize("seed", range(settings().max_examples // 6))
def test_a_random_rule_base_comes_back(seed):
    rules, dialect = rb.parse(bases.random_base(seed)), list(DIALECTS)[seed % len(DIALECTS)]
    shares = rules.model.has_probabilities
    code = rules.export("sql", dialect=dialect, probabilities=shares, **EVERYTHING)

    assert_base_came_back(rb.parse(code, "sql"), rules)


@pytest.mark.parametrize("options", [{}, {"table": "t"}, {"table": "t", "probabilities": True}])
def test_a_probability_line_comes_back_though_no_column_has_it(options):
    assert (
        rb.parse(POINTS.export("sql", **options), "sql").model.probability
        == POINTS.model.probability
    )


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", "mysql"])
def test_the_code_is_enough_without_its_comments(dialect):
    code = re.sub("--.*", "", CREDIT.export("sql", dialect=dialect, **EVERYTHING))

    back = rb.parse(code, "sql", dialect=dialect, target="decision")

    for name, values in CREDIT.decide(ROWS).items():
        assert list(map(str, back.decide(ROWS)[name])) == list(map(str, values)), name


#: A pattern, what replaces it, and a line of the rules that come back.
EDITS = {
    "threshold": ("< 560", "< 590", "weak: if score < 590 then refer"),
    "points": (r"-35\.0", "-50.0", "indebted: if burden > 0.4 then -50"),
    "start": (r"\b600\.0", "570.0", "start 570"),
    "factor": (r"\b3\.0", "2.0", "if debt > 2 * income then stretched"),
    "output": ("'Low score'", "'Weak'", "reason = Weak"),
    "class": ("THEN 'refer'", "THEN 'hold'", "if score < 560 then hold"),
    "comment": ("-- @rule weak", "-- New.\n-- @rule weak", "# New.\nweak:"),
    "condition": ("< 560", "< 560 OR debt > 3", "if score < 560 or debt > 3 then refer"),
    "new rule": (
        "-- Ask a person",
        "WHEN email LIKE '%.%' THEN 1\n-- Ask a person",
        'if email contains "." then decline',
    ),
    "new term": (
        "-- The main risk",
        "CASE WHEN debt > income THEN -45 ELSE 0 END +\n-- The main risk",
        "if debt > income then -45",
    ),
    "new item": (
        r"""(CASE WHEN \S+ = 1 THEN ', "stretched")""",
        r"""CASE WHEN debt = 0 THEN ', "clear"' ELSE '' END || \1""",
        "if debt = 0 then clear",
    ),
    "deleted rule": (r"-- Ask a person.*\n.*\n.*THEN 2", "", "limit = 0\notherwise approve"),
    "new column": (r"(-- Before tax)", r"income - debt AS spare,\n\1", None),
}


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_comes_back_as_the_database_runs_it(dialect, edit):
    old, new, expected = EDITS[edit]
    code, changes = re.subn(old, new, CREDIT.export("sql", dialect=dialect, table="t"))

    back = rb.parse(code, "sql")

    answers = engines.started(dialect).run(CREDIT.model, code, ROWS)
    assert changes
    assert [answer.label for answer in answers] == engines.library(back, ROWS)
    assert [answer.values["reason"] for answer in answers] == [
        reason if isinstance(reason, str) else None for reason in back.decide(ROWS)["reason"]
    ]
    assert expected is None or expected in str(back)


def test_a_formula_is_read_from_the_code_and_not_from_its_tag():
    code = CREDIT.export("sql", dialect="duckdb", table="t")

    back = rb.parse(edited(code, "burden = debt / income", "burden = debt * 2"), "sql")

    assert "let burden = debt / income" in str(back)


@pytest.mark.parametrize("steps", ["", "let twice = 2 * x\n"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_aim_comes_back(dialect, steps):
    aim = "aim positive = bad, flag_share = 0.05"
    rules = rb.parse(
        f"{steps}target k: {{good, bad}}\n{aim}\nif {'twice' if steps else 'x'} > 1 then bad"
    )

    back = rb.parse(rules.export("sql", dialect=dialect, table="t"), "sql")

    assert aim in str(back)


def test_target_picks_an_earlier_decision():
    back = rb.parse(CREDIT.export("sql", table="t"), "sql", target="score")

    assert engines.library(back, ROWS) == engines.library(CREDIT.decision("score"), ROWS)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("< 560 THEN 2", "< 560 THEN 7", "this rule is given no class"),
        ("""', "young"'""", "'young'", "not an item of a list"),
        ("""', "young"' ELSE ''""", """', "young"'""", "not the item of one rule"),
        ("step1.", "step9.", "no table of this query"),
        ("floor(", "sqrt(", "rules have no function `sqrt`"),
    ],
)
def test_an_edit_that_rules_cannot_hold_is_refused_at_its_line(old, new, says):
    code = edited(CREDIT.export("sql", dialect="postgres", table="t"), old, new)

    with pytest.raises(rb.RulebridgeError, match=rf"(?s){says}.*<rules>:\d+"):
        rb.parse(code, "sql")
