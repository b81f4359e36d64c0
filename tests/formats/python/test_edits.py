"""The usual edits, in a hand-written function and in each kind of export. The source is run too."""

import itertools
import math
import random
import textwrap
from datetime import date

import pytest

import rulebridge as rb
from tests.formats.python.running import assert_runs_alike, read
from tests.formats.test_released import FILES

CELLS = {
    "age": [None, math.nan, 0, 17, 18, 25, 26.5, 70],
    "debt": [None, math.nan, 0, 2.5, 3.5, -2.5, 500, 4000],
    "income": [None, math.nan, 0, 1000, 4000],
    "job": [None, "", "clerk", "senior clerk", "nurse"],
    "city": [None, "", "Bath", "clerk"],
}
ROWS = [dict(zip(CELLS, cells, strict=True)) for cells in itertools.product(*CELLS.values())]
ROWS = random.Random(0).sample(ROWS, 400)
READING = "".join(f'{name} = row.get("{name}")\n' for name in CELLS)
RULES = """target decision: {approve, refer, decline}
if age < 18 then decline
if debt > 9000 and income < 1 and job = none and city = nowhere then decline
otherwise approve
"""


def in_a_function(top, body):
    lines = READING + body.replace("REFER", '"refer"') + '\nreturn "approve"'
    return f"{top}\ndef predict(row):\n{textwrap.indent(lines, '    ')}\n"


def inserted(code, top, body, mark):
    """With `top` above the functions, and `body` above the line that starts with `mark`."""
    assert code.count(mark) == 1
    code = code.replace(mark, f"{textwrap.indent(body, '    ')}\n{mark}")
    return code.replace("\ndef ", f"\n{top}\n\ndef ", 1)


def in_a_classifier(top, body):
    code = rb.parse(RULES).export("python")
    return inserted(code, top, body.replace("REFER", '"refer", "new"'), "    if age < 18.0:")


def in_a_whole_base(top, body):
    code = rb.parse(f"let spare = income - debt\n{RULES}").export("python")
    return inserted(code, top, body.replace("REFER", '"refer", "new"'), "    if age < 18.0:")


def in_an_export_of_0_3(top, body):
    code = FILES["first.py"].decode()
    start, end = code.index("def _decide"), code.index("_CONDITIONS:")
    label = repr(read(code).classes[0])
    lines = f'{READING}{body}\nreturn {label}, "last"'.replace("REFER", '"refer", "new"')
    rules = f"{top}\ndef _decide(row):\n{textwrap.indent(lines, '    ')}\n\n"
    untagged = (line for line in code[:start].splitlines(True) if not line.startswith("# @"))
    return "".join(untagged) + rules + code[end:]


EDITS = {
    "a constant": ("OLD = 65", "if age >= OLD: return REFER", "let OLD = 65"),
    "a local threshold": ("", "old = 65\nif not age < old: return REFER", "age >= old or age is m"),
    "a constant of constants": ("A = 5\nB = A * 13", "if age > B: return REFER", "let B = A * 13"),
    "a set": ('JOBS = {"clerk", "nurse"}', "if job in JOBS: return REFER", "job in {clerk, nurse}"),
    "a text": ('HOME: str = "Bath"', "if city == HOME: return REFER", "city = Bath"),
    "a dict of thresholds": (
        'MOST = {"age": 65}',
        'if age > MOST["age"]: return REFER',
        "age > 65",
    ),
    "a table": (
        'MOST = {"clerk": 400, "nurse": 3000}',
        "if debt > MOST.get(job, 3): return REFER",
        "if job = nurse then 3000",
    ),
    "a helper condition": (
        "def is_young(years, limit=26):\n    return 18 <= years < limit",
        "if is_young(age) and not is_young(age, limit=20): return REFER",
        "18 <= age < 26",
    ),
    "a helper with branches": (
        "def risky(a, j):\n    if j == 'nurse':\n        return False\n    return a > 25",
        "if risky(age, job): return REFER",
        "if risky = true",
    ),
    "a helper with two results": (
        "def terms(j):\n    if j == 'nurse':\n        return 0.5, 5000\n    return 2, 900",
        "rate, cap = terms(job)\nif debt * rate > cap: return REFER",
        "debt * rate > cap",
    ),
    "a helper with constant arguments": (
        "def over(x, most, kind=None):\n"
        "    return kind is None and most > 1 and kind not in ('a', 'b') and x > most",
        "if over(age, 60): return REFER",
        "if age > 60 then refer",
    ),
    "a filled text": ("", 'if (job or "Bath") == city: return REFER', "job_filled = Bath"),
    "a helper formula": (
        "def burden(owed, earned):\n    return owed / earned if earned else 0",
        "if burden(debt, income) > 0.4: return REFER",
        "then debt / income",
    ),
    "arithmetic": ("", "if (debt - 100) * 12 / 5 > -age: return REFER", "(debt - 100) * 12 / 5 >"),
    "a division": ("", "if debt / income > 0.4: return REFER", "debt / income > 0.4"),
    "abs": ("", "if abs(debt) == 2.5: return REFER", "abs(debt) = 2.5"),
    "min": ("", "if min(debt, 3) < 3: return REFER", "min(debt, 3) < 3"),
    "max": ("", "if max(20, age, debt) < 26: return REFER", "max(20, if_missing(age, 20)"),
    "round": ("", "if round(debt) in (2, -2, 4): return REFER", "2 * round(debt / 2)"),
    "round to digits": ("", "if round(debt / 7, 1) == 71.4: return REFER", "round(debt / 7, 1)"),
    "whole division": ("", "if age // 10 == 2 and age % 2: return REFER", "floor(age / 10) = 2"),
    "a sum": ("", "if sum([age, 2 * debt]) > 500: return REFER", "age + 2 * debt > 500"),
    "two numbers": ("", "if debt >= income: return REFER", "debt >= income"),
    "two numbers that differ": ("", "if debt != income + 0: return REFER", "debt != income + 0"),
    "two texts": ("", 'if job == city or job == "x": return REFER', "job = "),
    "startswith": ("", 'if job.startswith(("se", "nu")): return REFER', 'job starts with "nu"'),
    "endswith": ("", 'if job and not job.endswith("rk"): return REFER', 'not job ends with "rk"'),
    "in": ("", 'if "or cl" in job: return REFER', 'job contains "or cl"'),
    "a variable": (
        "",
        "left = income - debt\nif left < 600: return REFER",
        "let left = income - d",
    ),
    "a variable under if": (
        "",
        'if age > 60:\n    group = "old"\nelif job == "nurse":\n    group = "care"\nelse:\n'
        '    group = "other"\nif group != "other": return REFER',
        "target group: {old, care, other}",
    ),
    "a variable that is changed": (
        "",
        'most = 1000\nif job == "clerk":\n    most = most * 5\nif debt > most: return REFER',
        "if debt > most",
    ),
    "points": (
        "",
        "points = 10\nif age > 20:\n    points += 5\nelif debt > 3:\n    points -= 7\n"
        'if job == "nurse":\n    points += age\nif points > 12: return REFER',
        "policy sum\nstart 10\n\nif age > 20 then 5",
    ),
    "a list": (
        "",
        'flags = []\nif age > 20:\n    flags.append("old")\nif debt > 3:\n'
        '    flags.append("owes")\n'
        'if len(flags) > 1 or "owes" in flags and job == "nurse": return REFER',
        "policy all",
    ),
    "a conditional expression": (
        "",
        'if debt > (3000 if job == "nurse" else 400): return REFER',
        "if job = nurse then 3000\notherwise 400",
    ),
    "a rule that only prints": (
        "def audit(text):\n    print(end=text[:0])",
        'if debt > 5:\n    audit(f"owes {debt}")\nif age > 60: return REFER',
        "if age > 60 then refer",
    ),
    "logs": (
        "import logging\nlog = logging.getLogger(__name__)",
        'why = f"age {age}"\nlog.debug(why)\nif age > 60:\n    log.info("old: %s", age)\n'
        "    print(end='')\n    return REFER",
        "if age > 60 then refer",
    ),
}
HOSTS = [in_a_function, in_a_classifier, in_a_whole_base, in_an_export_of_0_3]


def predicted(module, row):
    return module["predict"](row)


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_answers_as_its_code_does(edit, host):
    top, body, expected = EDITS[edit]
    code = host(top, body)

    rules = read(code)

    assert expected in str(rules)
    assert assert_runs_alike(code, rules, ROWS, predicted) > 50
    assert "refer" in rules.predict(ROWS).tolist()


@pytest.mark.parametrize("host", [in_a_classifier, in_a_whole_base])
@pytest.mark.parametrize("edit", [e for e in EDITS if not any(w in e for w in ("round", "a div"))])
def test_an_edit_to_an_export_needs_no_caveat_where_nothing_raises(edit, host):
    assert read(host(*EDITS[edit][:2])).caveats == ()


@pytest.mark.parametrize(
    ("test", "says"),
    [
        ("debt / income > 1", "raises an error if `income` is 0"),
        ("income >= 0 and debt / income > 1", "raises an error if `income` is 0"),
        ("income > 0 and debt / income > 1", None),
        ("income and debt / income > 1", None),
        ("debt / max(income, 1) > 1", None),
        ("debt / (income or 1) > 1", None),
        ("round(debt) > 1", "`round` raises an error on NaN"),
        ("not isnan(debt) and round(debt) > 1", None),
        ("round(debt / 7, 1) > 1", "may take a half towards zero"),
        ("debt > {'clerk': 9, 'nurse': 900}[job]", "on any key that"),
        ("debt ** 2 > 9", "a square is read as a product"),
    ],
)
def test_arithmetic_that_may_differ_has_a_caveat(test, says):
    code = in_a_classifier("", f"if {test}: return REFER")

    rules = read(code)

    assert [says in caveat for caveat in rules.caveats] == ([True] if says else [])
    assert_runs_alike(code, rules, ROWS, predicted)


IDLE = """
import json
import unittest
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from decimal import Decimal

Applicant: TypeAlias = dict[str, object]
EXAMPLES = [{"age": 3}]
EXAMPLES.append({"age": 40})

class TestRules(unittest.TestCase):
    def test_minors(self):  # Not about the rules.
        self.assertEqual(predict({"age": 3}), "decline")

@unittest.skip("later")
def test_adults():
    assert predict(EXAMPLES[1])

def walk(tree):
    walk(tree[0])

def main(path):
    with open(path) as file:
        for row in json.load(file):
            print(predict(row))

if __name__ == "__main__":
    OLD = 3
    main("rows.json")
"""


@pytest.mark.parametrize("host", HOSTS)
def test_code_that_changes_no_answer_is_passed_over_with_a_note(host, notes):
    code = host(*EDITS["a constant"][:2]).replace("# The end.", "")
    expected = str(read(code))
    notes.clear()

    assert str(read(code + IDLE)) == expected
    assert "passed over, as it changes no answer: `import json`, `import unittest`" in notes.text


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize(
    ("added", "says"),
    [
        ("OLD = 70", "`OLD` was already set"),
        ("def is_old(age): return False", "`is_old` was already set"),
        ("del is_old", "`is_old` was already set"),
        ("for OLD in (1, 2): pass", "`OLD` was already set"),
        ("predict = print", "`predict` was already set"),
        ("def tune():\n    global OLD\n    OLD = 1", "could change `OLD`"),
        ("def tune():\n    JOBS.add('x')", "could change `JOBS`"),
        ("def grow(jobs): jobs.add('x')\ngrow(JOBS)", "could change `JOBS`"),
        ("import sys\nsys.modules[__name__].OLD = 1", "could change"),
    ],
)
def test_code_that_could_change_an_answer_is_refused(host, added, says):
    top = "OLD = 65\nJOBS = {'clerk'}\ndef is_old(age): return age > OLD"
    code = host(top, "if is_old(age) and job in JOBS: return REFER")

    with pytest.raises(rb.RulebridgeError, match=f"(?s){says}.*mine.py:"):
        read(f"{code}\n{added}\n")


@pytest.mark.parametrize(
    ("body", "names", "line"),
    [
        (
            'if age > 20: return "a", 2 * debt\nreturn "b", None',
            "class result_2",
            "a with result_2",
        ),
        ('if age > 20: return {"is": "a", "cap": 5}\nreturn {"is": "b", "cap": 1}', "", "cap = 1"),
        (
            'verdict, why = "a", None\nif age > 20:\n    verdict, why = "b", "old"\n'
            "return verdict, why",
            "verdict why",
            "output why: text",
        ),
        ('return {"old": age > 20, "owes": debt > 0}', "", "output owes: boolean"),
    ],
)
def test_a_second_result(body, names, line):
    code = in_a_function("", body).removesuffix('    return "approve"\n')

    rules = read(code)

    assert line in str(rules)
    assert assert_runs_alike(code, rules, ROWS, predicted, names.split()) > 50


@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
def test_a_second_result_beside_a_classifier(policy):
    rules = rb.parse(f"policy {policy}\n{RULES}")
    fee = 'return {TARGET: predict(row), "fee": 0 if predict(row) == "decline" else fee(row)}'
    code = rules.export("python").replace("return {TARGET: predict(row)}", fee)
    code += 'def fee(row):\n    return _number(row.get("debt"), "debt") / 100\n'

    back = read(code)

    assert back.target == "decision"
    assert assert_runs_alike(code, back, ROWS, lambda own, row: own["decide"](row)) == len(ROWS)


@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
def test_predict_may_log_its_answer(policy, notes):
    rules = rb.parse(f"policy {policy}\n{RULES}")
    logged = 'answer, rule = _decide(row)\n    print("by", rule)\n    return answer'

    back = read(rules.export("python").replace("return _decide(row)[0]", logged))

    assert back == read(rules.export("python"))
    assert "passed over, as it changes no answer: `print('by', rule)`" in notes.text


def test_a_function_is_found_among_its_helpers_and_tests():
    code = """def is_minor(person): return person["age"] < 18
def classify(person): return "no" if is_minor(person) else "yes"
def test_it(): assert classify({"age": 1}) == "no"
"""
    other = "def rate(age): return 2 * age\n"

    assert "if age < 18 then no" in str(read(code))
    assert "otherwise 2 * age" in str(read(code + other, target="rate"))


def test_days_between_dates():
    code = """from datetime import date
def f(opened: date, closed: date):
    if closed < opened:
        return "wrong"
    return "slow" if (closed - opened).days > 7 else "quick"
"""
    days = [date(2024, 1, day) for day in (1, 2, 9, 10)]
    rows = [{"opened": a, "closed": b} for a in days for b in days]

    assert assert_runs_alike(code, read(code), rows, lambda own, row: own["f"](**row)) == 16


def test_a_raise_and_an_assert_are_caveats():
    code = "def f(x):\n assert x < 99\n if x < 0: raise ValueError(x)\n return 'a'"

    rules = read(code)

    assert rules.predict({"x": [-1, 1]}).tolist() == [None, "a"]
    assert [("line 2" in c, "line 3" in c) for c in rules.caveats[1:]] == [(1, 0), (0, 1)]


@pytest.mark.parametrize(
    "code",
    [
        "def f0(x): return x\n"
        + "".join(f"def f{n + 1}(x): return f{n}(x + 1) + f{n}(x + 2)\n" for n in range(25)),
        "def f(x, y):\n a = 1\n b = 2\n"
        + "".join(f" a, b = (a, b) if x > {n} else (b, a)\n" for n in range(60))
        + " return a",
    ],
    ids=["calls", "choices"],
)
def test_code_that_doubles_at_each_step_is_refused(code):
    with pytest.raises(rb.RulebridgeError, match=r"far larger|more than"):
        read(code)
