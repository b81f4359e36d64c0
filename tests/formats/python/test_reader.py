"""Our own Python export, read back after edits."""

import importlib.util
import itertools
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings

import rulebridge as rb
from rulebridge.model import PICKING_POLICIES
from tests.helpers import engines
from tests.helpers.imports import assert_came_back
from tests.helpers.strategies import models_with_rows

DECLARED = """# Consumer loans.
target decision: {approve, refer, decline}
# in years
attribute age: number 0..100
attribute job: {clerk, manager}
attribute rating: poor < fair < good
attribute guarantor: boolean
attribute applied: date
attribute city: text
"""
CRISP = """# The law.
locked minors: if age < 18 then decline [decline 12]
staff: if job = clerk and rating >= fair then approve
late: if applied > 2024-01-01 and guarantor = false then refer
"""
GRADED = """locked minors: if like (age < 18: 2, rating <= fair) by 2/3 then decline [decline 12]
staff: if like (job = clerk: required, rating = good, age = 40) by 1/2 then approve
late: if applied > 2024-01-01 and guarantor = false then refer
"""
ENDING = "# All others.\notherwise refer [refer 3]\nexpect decline when age = 17\n# The end.\n"
RULES = {
    policy: rb.parse(f"{DECLARED}policy {policy}\n{rules}{ENDING}")
    for policy, rules in {"first": CRISP, "vote": CRISP, "closest": GRADED}.items()
}
CELLS = {
    "age": [None, 0, 5, 17, 18, 20, 40, 70],
    "job": [None, "clerk", "manager", "nurse"],
    "rating": [None, "poor", "fair", "good"],
    "guarantor": [None, True, False],
    "applied": [None, "2024-01-01", "2024-06-01"],
    "city": [None, "Bath"],
    "debt": [None, 0, 9],
}
ROWS = [dict(zip(CELLS, cells, strict=True)) for cells in itertools.product(*CELLS.values())]
ROWS = random.Random(0).sample(ROWS, 300)
FIRST_RULE = "    # The law.\n"


def read(code):
    return rb.parse(code, "python", filename="loans.py")


def edited(policy, *changes):
    code = RULES[policy].export("python")
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in code
        code = code.replace(old, new, 1)
    return code


def read_and_run(code):
    """The imported rules, which must give the module's own classes."""
    back = read(code)
    answers = engines.started("python").run(back.model, code, ROWS)
    assert [answer.error for answer in answers if answer.error] == []
    assert back.predict(ROWS).tolist() == [answer.label for answer in answers]
    return back


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
def test_an_export_comes_back(policy):
    @given(models_with_rows(policy))
    def check(case):
        rules = rb.RuleSet(case[0])
        assert_came_back(read(rules.export("python")), rules, case[1])

    check()


def test_an_export_comes_back_after_ruff_has_formatted_it(tmp_path):
    engines.require(importlib.util.find_spec("ruff"), "ruff")
    cases = [(rules.model, ROWS) for rules in RULES.values()]
    settings(max_examples=30)(given(models_with_rows())(lambda case: cases.append(case)))()
    for number, (model, _) in enumerate(cases):
        (tmp_path / f"m{number}.py").write_bytes(rb.RuleSet(model).export("python").encode())
    style = ["format.quote-style='single'", "format.indent-style='tab'", "line-length=50"]
    flags = [f"--config={each}" for each in (*style, "format.line-ending='cr-lf'")]

    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", *flags], cwd=tmp_path, check=True)

    for number, (model, rows) in enumerate(cases):
        back = rb.load(tmp_path / f"m{number}.py")
        assert_came_back(back, rb.RuleSet(model), rows)
        assert str(back) == str(read(rb.RuleSet(model).export("python")))


@pytest.mark.parametrize("policy", RULES)
def test_comments_come_back_and_do_not_pile_up(policy, notes):
    back = read(edited(policy))

    assert (back.model.header, back.model.footer) == (("Consumer loans.",), ("The end.",))
    assert list(back.model.attribute["age"].comments) == ["in years"]
    assert str(read(back.export("python"))) == str(back)
    assert policy == "closest" or str(back) == str(rb.RuleSet(RULES[policy].model))
    assert notes.messages == []


def test_long_tags_are_broken_and_comments_may_look_like_tags():
    values = ", ".join(f'"value  {n} of many"' for n in range(40))
    odd = "# @attribute y: text\n# @   more\n# type: loan\n"
    rules = rb.parse(f"{odd}\n{odd}attribute x: {{{values}}}\n{odd}if x is missing then a\n{odd}")

    back = read(code := rules.export("python"))

    assert max(map(len, code.splitlines())) <= 88
    assert str(back) == str(rb.RuleSet(rules.model))


@pytest.mark.parametrize("policy", ["first", "vote"])
def test_a_file_without_its_tags_still_reads(policy):
    lines = edited(policy).splitlines()

    back = read_and_run("\n".join(line for line in lines if "# @" not in line))

    assert [a.kind for a in back.model.attributes] == ["number", "text", "text", "boolean", "date"]
    assert (back.target, back.classes) == ("decision", RULES[policy].classes)


STAFF = """    if job == "clerk" and rating in {"fair", "good"}:
        return "approve", "staff"
"""


@pytest.mark.parametrize(
    ("policy", "changes", "line"),
    [
        ("first", ("age < 18.0", "age <= 20"), "minors: if age <= 20 then decline [decline 12]"),
        ("first", ('job == "clerk"', 'job == "nurse"'), "attribute job: {clerk, manager, nurse}"),
        ("first", ('"approve", "staff"', '"hire", "staff"'), "rating >= fair then hire"),
        ("first", ('"approve", "staff"', '"approve", "crew"'), "\ncrew: if job"),
        ("first", (STAFF, ""), "[decline 12]\nlate:"),
        ("first", (STAFF, "", FIRST_RULE, STAFF + FIRST_RULE), "then approve\n# The law."),
        ("first", ('"staff"\n', '"staff"  # Agreed.\n'), "# Agreed.\nstaff:"),
        ("first", ("    job = row", "    # From HR.\n    job = row"), "# From HR.\nattribute job"),
        ("first", ('"decline": 12', '"decline": 7'), "[decline 7]"),
        ("first", ('"age < 18"', '"age < 99"'), "if age < 18 then"),
        ("first", ('return "refer", "otherwise"', "return None, None"), "then refer\n\nexpect"),
        ("first", ('"decision"', '"verdict"'), "target verdict:"),
        ("vote", ('"approve", 1,', '"approve", 5,'), "then approve weight 5"),
        ("vote", ('("approve", "refer", "decline")', '("decline", "refer", "approve")'), "{decl"),
        ("vote", ('"refer", "otherwise"', '"approve", "otherwise"'), "otherwise approve"),
        ("vote", ("    if job ==", "    elif job =="), "staff: if (age >= 18 or age is missing)"),
        ("closest", ("by=(2, 3)", "by=(1, 3)"), "by 1/3 then decline"),
        ("closest", ('job == "clerk"', 'job == "manager"'), "job = manager: required"),
        ("closest", ('"refer", "otherwise"', '"approve", "otherwise"'), "otherwise approve"),
        (
            "closest",
            ("if score < 0:", "", 'return "refer", "otherwise"', ""),
            "guarantor = false then refer\n\nexpect",
        ),
        (
            "closest",
            ("return [\n", 'return [("refer", "new", _relative([], 1, (1, 1), age > 60)),\n'),
            "new: if age > 60 then refer",
        ),
    ],
)
def test_an_edit_comes_back(policy, changes, line):
    assert line in str(read_and_run(edited(policy, *changes)))


NEW_COLUMN = """    debt = row.get("debt")
    if type(debt) is int:
        debt = float(debt)
    elif type(debt) is not float:
        debt = _number(debt, "debt")
"""


@pytest.mark.parametrize("policy", ["first", "vote"])
@pytest.mark.parametrize(
    ("reading", "test", "condition"),
    [
        ("", "age != 5", "age != 5 or age is missing"),
        ("", 'job != "clerk"', "job != clerk or job is missing"),
        ("", "not age < 40", "age >= 40 or age is missing"),
        ("", "age", "age != 0 or age is missing"),
        ("", "not job", "job is missing"),
        ("", "not guarantor", "guarantor = false or guarantor is missing"),
        ("", "age is None or age > 60", "age > 60"),
        ("", 'row.get("city") == "Bath"', "city = Bath"),
        ("", 'row.get("debt") is None', "debt is missing"),
        (NEW_COLUMN, "debt > 1", "debt > 1"),
        ('    debt = _number(row["debt"], "debt")\n', "debt != 0", "debt != 0 or debt is missing"),
    ],
)
def test_an_added_rule_means_what_the_code_does(policy, reading, test, condition):
    action = {"first": 'return "refer", "my name"', "vote": 'votes.append(("refer", 1, "my name"))'}
    added = f"{reading}    # Mine.\n    if {test}:\n        {action[policy]}\n"

    back = read_and_run(edited(policy, FIRST_RULE, added + FIRST_RULE))

    assert f'# Mine.\n"my name": if {condition} then refer\n' in str(back)


def test_an_order_test_on_levels_that_are_numbers_goes_by_size(notes):
    code = rb.parse("attribute debt: 9 < 0\nif debt = 0 then a\notherwise b").export("python")

    back = read_and_run(code.replace("debt == 0.0", "debt > 0"))

    assert "attribute debt: number" in str(back)
    assert "lost its levels" in notes.text


@pytest.mark.parametrize(
    ("policy", "changes", "says"),
    [
        ("first", ("        return nan", "        return 0.0"), "`_number` is not as it was"),
        ("first", ("_decide(row)[0]", "_decide(row)[1]"), "changes `decision` as it returns"),
        ("first", ("total + 1", "total + 2"), "`predict_proba` is not as it was"),
        ("first", ("import isnan, nan", "import isnan, inf as nan"), "`nan` no longer stands"),
        ("first", ("TARGET =", "str = bytes\nTARGET ="), "`str` no longer stands"),
        ("first", ("# The end.", "_decide = print"), "`_decide` was already set"),
        ("first", ("def _decide", "@staticmethod\ndef _decide"), "decorator"),
        ("first", ("float(age)", "float(age) * 12"), "check of `age`"),
        ("first", ("type(job) is not str", "type(job) is str"), "check of `job`"),
        ("first", (FIRST_RULE, "    float = 3\n"), "check of `age`"),
        ("first", ('"approve", "staff"', '"approve"'), "a class and its own name"),
        ("first", ('    return "refer", "otherwise"\n', ""), "may end without an answer"),
        ("first", ('rating in {"fair", "good"}', 'rating >= "fair"'), "by the alphabet"),
        ("first", ("applied > date(2024, 1, 1)", 'applied == "2024-01-01"'), "holds date values"),
        ("first", ("age < 18.0", "row.age < 18"), "neither a column nor"),
        ("first", ("age < 18.0", "debt < 18"), "`debt` is not defined"),
        ("first", ('"approve", "staff"', '1, "staff"'), "the same result is text elsewhere"),
        ("first", ("number 0..100", "numbr"), "loans.py:"),
        ("vote", ('("approve", 1,', '("hire", 1,'), "add that class to `CLASSES`"),
        ("vote", ('"approve", 1,', '"approve", 0.5,'), "must be a whole number"),
        ("vote", ('votes.append(("approve", 1, "staff"))', "return votes"), "no rule returns"),
        ("vote", ("winner = max", "winner = min"), "`_decide` is not as it was"),
        ("closest", ("total=3", "total=4"), "write 3 in its place"),
        ("closest", ("by=(2, 3)", "by=(6, 9)"), "write 2 and 3"),
        ("closest", ("age - 18.0", "age - 20.0"), "use 80.0 for the widest gap"),
        ("closest", ("age - 18.0", "age + 18.0"), "not a distance"),
        ("closest", ("if not isnan(age)", "if age > 3"), "not a distance"),
        ("closest", ("score < 0", "score < 0.5"), "`_decide` is not as it was"),
        ("closest", ('"refer", "otherwise"', "None, None"), "every row gets an answer"),
    ],
)
def test_an_edit_that_rules_cannot_follow_is_refused_with_its_line(policy, changes, says):
    with pytest.raises(rb.RulebridgeError, match=says) as error:
        read(edited(policy, *changes))

    assert "--> loans.py:" in str(error.value)


def test_counts_that_a_renamed_rule_has_lost_are_noted(notes):
    code = rb.parse("old: if x > 1 then a [a 5]").export("python")

    back = read(code.replace('"a", "old"', '"a", "new"'))

    assert back.model.rules[0].counts == ()
    assert "the counts of `old` are left out" in notes.text


def test_annotations_docstrings_and_unused_functions_may_change():
    code = edited("first", "value: Any", "value", "one row.", "a loan.")
    start, end = code.index("def predict_proba"), code.index("def _decide")

    back = read(f"{code[:start]}def shout(x):\n    print(x)\n{code[end:]}")

    assert_came_back(back, RULES["first"], ROWS)


@pytest.mark.parametrize("policy", RULES)
def test_a_file_that_is_cut_off_is_refused(policy):
    code = edited(policy).removesuffix("# The end.\n").rstrip()
    line_ends = [place for place, char in enumerate(code) if char == "\n"]

    for end in (*line_ends, *range(0, len(code), 97)):
        with pytest.raises(rb.RulebridgeError):
            read(code[:end])


@pytest.mark.parametrize("policy", RULES)
def test_a_damaged_file_is_refused_or_read_as_it_runs(policy):
    code, rng, accepted = edited(policy), random.Random(policy), 0
    start, end = code.index("def _decide"), code.index("_CONDITIONS:")
    for _ in range(200):
        at = rng.choice([rng.randrange(len(code)), rng.randrange(start, end)])
        lines = code.splitlines(keepends=True)
        lines.insert(rng.randrange(len(lines)), lines.pop(code.count("\n", 0, at)))
        typed = code[:at] + rng.choice(["", *'01 -<=#"(,x\n\0']) + code[at + rng.randrange(4) :]
        damaged = rng.choice([typed, "".join(lines)])
        try:
            back = read(damaged)
        except rb.RulebridgeError:
            continue
        accepted += 1
        try:
            exec(damaged, module := {})
        except (ImportError, NameError, TypeError, AttributeError):
            continue  # Reading does not try out imports and annotations.
        rows = [dict.fromkeys(back.model.inputs) | row for row in ROWS[:60]]
        assert back.predict(rows).tolist() == list(map(module["predict"], rows)), damaged

    assert accepted > 10
