"""The export of a whole rule base, read back as it is and after edits."""

import ast
import random

import pandas as pd
import pytest

import rulebridge as rb
from tests.formats.python.running import assert_runs_alike, read
from tests.helpers.bases import CREDIT, random_base, random_rows
from tests.helpers.imports import assert_base_came_back, assert_same_results

EVERYTHING = """# The top.

# Net of tax.
attribute income: number ask "What is the income?"
attribute debt: number
attribute born: date
attribute applied: date
attribute job: {clerk, nurse}

# @ the heart of it
let burden = round(debt / income, 2)
let is_late = max(born, applied) > applied

# Points.
target score: number
policy sum
start 600

# The law.
locked heavy: if burden > 0.4 then -35
if is_late = true then debt / 100
otherwise missing

target flags: {young, owes}
policy all
# In words.
output why: text

if years(born, applied) < 21 then young with why = "Under 21"
owing: if debt > 0 then owes

target panel: low < high
policy vote

if score < 570 then low weight 2 [low 8, high 1]
if flags has "owes" then high
# No votes.
otherwise high

target kind: {usual, odd}
policy closest

if like (job = clerk, panel = high: 2) by 1/2 then usual [usual 4]
otherwise odd

target decision: {approve, refer}
policy first
aim positive = refer
output limit: number

locked odd: if kind = odd then refer [approve 1, refer 9]
# All others.
otherwise approve with limit = min(4 * income, 20000) [approve 30]

expect refer, flags = [] when income = 1

# The end.
"""
RULES = rb.parse(EVERYTHING)
CODE = RULES.export("python")
ROWS = random_rows(RULES.model, 0, 300)


def decided(module, row):
    return module["decide"](row)


def edited(*changes):
    code = CODE
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in code
        code = code.replace(old, new, 1)
    return code


@pytest.mark.parametrize("text", [CREDIT, *map(random_base, range(20))], ids=range(21))
def test_an_export_comes_back(text):
    rules = rb.parse(text)

    assert_base_came_back(read(rules.export("python", name="mine")), rules)


def test_all_that_stands_around_the_rules_comes_back(notes):
    assert str(read(CODE)) == str(rb.RuleSet(RULES.model))
    assert notes.messages == []


def test_counts_stay_fresh():
    rows = pd.DataFrame(ROWS).assign(decision=["approve", "refer"] * 150)

    back = read(RULES.recount(rows).export("python"))

    assert back.model.counted
    assert not back.model.has_stale_counts


@pytest.mark.parametrize("text", [CREDIT, *map(random_base, (5, 6, 48))], ids=range(4))
def test_an_export_without_its_comments_and_layout_answers_alike(text):
    rules = rb.parse(text)
    tree = ast.parse(rules.export("python"))
    del tree.body[0]

    assert_same_results(read(ast.unparse(tree)), rules)


CALL = "    decision, limit, rule = _decide_decision(kind, income)\n"
RESULT = '        "decision": decision,\n'
FEE = 'def fee(kind, debt):\n    if kind == "odd":\n        return debt / 10\n    return 5\n\n\n'


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        (("burden > 0.4", "burden >= 0.5"), "locked heavy: if burden >= 0.5 then -35"),
        (("debt / (income or nan)", "debt * 12 / (income or nan)"), "round(debt * 12 / income, 2)"),
        (("score = 600.0", "score = 500 + debt"), "start 500 + debt"),
        (("score -= 35.0", "score -= 35 + debt"), "then -(35 + debt)"),
        (("20000.0", "15000"), "limit = min(4 * income, 15000)"),
        (('"Under 21"', '"Minor"'), "why = Minor"),
        (('("low", 2,', '("low", 5,'), "then low weight 5"),
        (('["low", "high"]', '["high", "low"]'), "target panel: high < low"),
        (("by=(1, 2)", "by=(1, 3)"), "by 1/3"),
        (
            ("    if not fired:", "    if debt > 5:\n        score += 7\n    if not fired:"),
            "if debt > 5 then 7",
        ),
        (
            (
                "    return flags, why",
                '    if debt > 9:\n        flags.append("deep")\n        why.append("Deep")\n'
                "    return flags, why",
            ),
            "if debt > 9 then deep with why = Deep",
        ),
        (
            (CALL, f"    net = income - debt\n{CALL.replace('income', 'net')}"),
            "limit = min(4 * net, 20000)",
        ),
        ((RESULT, f'{RESULT}        "twice": 2 * debt,\n'), "let twice = 2 * debt"),
        (
            (
                *("def _evaluate", f"{FEE}def _evaluate"),
                *(CALL, f"{CALL}    cost = fee(kind, debt)\n"),
                *(RESULT, f'{RESULT}        "fee": None if isnan(cost) else cost,\n'),
            ),
            "if kind = odd then debt / 10",
        ),
        (
            (
                *("decision, limit, rule =", "decision, limit, note, rule ="),
                *('"refer", nan, "odd"', '"refer", nan, "Odd", "odd"'),
                *(', "otherwise"\n', ', "", "otherwise"\n'),
                *(RESULT, f'{RESULT}        "note": note or None,\n'),
            ),
            "then refer with note = Odd",
        ),
        (
            (CALL, f'{CALL}    if row.get("job") == "nurse":\n        decision = "approve"\n'),
            "if job = nurse then approve",
        ),
        (
            ("    kind = ", '    if debt > 5:\n        panel = "low"\n    kind = '),
            "if debt > 5 then low",
        ),
        (("    panel = ", "    score = max(score, 590)\n    panel = "), "max(score_"),
    ],
)
def test_an_edit_comes_back(changes, line):
    code = edited(*changes)

    back = read(code)

    assert line in str(back)
    assert back.caveats == ()
    assert assert_runs_alike(code, back, ROWS, decided) == len(ROWS)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        (("rest >= 0.5", "rest > 0.5"), "`_round` is not as it was exported"),
        (("_evaluate(row)[0]", "_evaluate(row)[1]"), "`predict` is not as it was exported"),
        (("        why.append(None)\n", ""), "`why` is not in step with `flags`"),
        (("return decision, rule", "return kind, rule"), "would not give `decision`"),
        (("every_step: bool = False", "every_step: bool = True"), "no longer returns"),
        ((CALL, f"{CALL}    if debt > 1:\n        return {{}}\n"), "without its results"),
        (("None if isnan(score) else score", "score or None"), "changes `score` as it returns"),
        (
            ("    if not votes:", '    if score > 1:\n        return "low"\n    if not votes:'),
            "vote",
        ),
        (('("low", 2, "r1")', '("low", 2)'), "a class, a weight and its name"),
        (("    return kind\n", '    return "usual"\n'), "no longer ends as a decision under"),
        (("_decide_decision(kind, income)", "_decide_decision(kind)"), "do not fit"),
    ],
)
def test_an_edit_that_rules_cannot_follow_is_refused_with_its_line(changes, says):
    with pytest.raises(rb.RulebridgeError, match=f"(?s){says}.*mine.py:"):
        read(edited(*changes))


def test_a_column_is_never_taken_for_the_step_of_its_name():
    code = edited(CALL, CALL.replace("income", '_number(row.get("burden"), "burden")'))
    rows = [row | {"burden": 7} for row in ROWS]

    assert 28 in read(code).decide(rows)["limit"].tolist()
    with pytest.raises(rb.RulebridgeError, match="`limit` is both a column and an output"):
        read(edited(CALL, CALL.replace("income", '_number(row.get("limit"), "limit")')))


def test_a_file_that_is_cut_off_is_refused():
    code = CODE.removesuffix("# The end.\n").rstrip()

    for end in range(0, len(code), 131):
        with pytest.raises(rb.RulebridgeError):
            read(code[:end])


def damaged(code, rng):
    start, end = code.index("def _evaluate"), code.index("_CONDITIONS:")
    at = rng.randrange(start, end)
    lines, line = code.splitlines(keepends=True), code.count("\n", 0, at)
    moved = lines.pop(line)
    if rng.random() < 0.7:
        lines.insert(line + rng.randint(-6, 6), moved)
    typed = code[:at] + rng.choice(["", *'01 -<=#"(,x\n']) + code[at + rng.randrange(4) :]
    return rng.choice([typed, "".join(lines)])


def test_a_damaged_file_is_refused_or_read_as_it_runs():
    rng, accepted = random.Random(0), 0
    for _ in range(120):
        code = damaged(CODE, rng)
        try:
            back = read(code)
        except rb.RulebridgeError:
            continue
        accepted += 1
        assert_runs_alike(code, back, ROWS[:40], decided)

    assert accepted > 10
