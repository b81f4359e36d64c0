"""Python that rulebridge did not write."""

import itertools
import math
import random
from datetime import date

import pandas as pd
import pytest

import rulebridge as rb


def read(code, **options):
    return rb.parse(code, "python", filename="mine.py", **options)


def lines_of(code, **options):
    return str(read(code, **options)).split("policy first\n\n")[1].splitlines()


IMPORTS = (
    "import math\nimport pandas as pd\nfrom datetime import date\nLIMIT = 5\nJOBS = {'a', 'b'}\n"
)


def function(test):
    return f"{IMPORTS}def f(row):\n    if {test}:\n        return 'yes'\n    return 'no'\n"


@pytest.mark.parametrize(
    ("test", "condition"),
    [
        ("row['x'] != 'a'", "x != a or x is missing"),
        ("not row.x == 'a'", "x != a or x is missing"),
        ("row.x is not None and row.x != 'a'", "x != a"),
        ("row.x not in JOBS", "x not in {a, b} or x is missing"),
        ("row.x not in ('a', None)", "x != a"),
        ("row.get('x') == None", "x is missing"),
        ("row.x is None or row.x == ''", "x is missing"),
        ("-1 < row.x <= 5", "-1 < x <= 5"),
        ("LIMIT > row.x", "x < LIMIT"),
        ("row.get('x', 0) < 5", "x < 5 or x is missing"),
        ("row.get('x', 9) < 5", "x < 5"),
        ("(row.x or 'a') == 'a'", "x = a or x is missing"),
        ("row.x and row.x != 'a'", "x != a"),
        ("row.x and row.x < 5", "x != 0 and x < 5"),
        ("row.get('x', False)", "x = true"),
        ("row.x is False", "x = false"),
        ("pd.isna(row.x) or math.isnan(row.y)", "x is missing or y is missing"),
        ("pd.notna(row.x)", "x is not missing"),
        ("row.x >= date(2024, 1, day=31)", "x >= 2024-01-31"),
        ("row.x < '2024-01-31'", "x < 2024-01-31"),
        ("sum([row.x > 1, 2 * (row.y > 1)]) >= 2", "at least 2 of (x > 1, y > 1: 2)"),
        ("(row.x > 1) + (row.y > 1) > 1", "at least 2 of (x > 1, y > 1)"),
        ("any([row.x > 1, all([row.y > 1, row.z > 1])])", "x > 1 or (y > 1 and z > 1)"),
    ],
)
def test_conditions(test, condition):
    assert lines_of(function(test)) == [f"if {condition} then yes", "otherwise no"]


def test_a_function_as_an_analyst_writes_it(notes):
    code = '''#!/usr/bin/env python
"""Loans."""
from dataclasses import dataclass

@dataclass
class Applicant:
    age: int

def helper():
    return 1  # not about the rules

def predict(age, job, vip: bool | None = None):
    if age is None:
        return "refer"
    young = age < 25
    result = "decline"  # unless...
    if vip:
        # Always.
        result = "approve"
    elif young:
        result = "refer" if job == "clerk" else "decline"
    return result

if __name__ == "__main__":
    print(predict(1, 2))
'''
    assert lines_of(code) == [
        "if age is missing then refer",
        "# Always.",
        "if vip = true then approve",
        "if age < 25 and job = clerk then refer",
        "if age < 25 then decline",
        "# unless...",
        "otherwise decline",
    ]
    assert read(code).model.header == ("Loans.",)
    assert set(notes.messages) == {
        "mine.py, line 13: rules take NaN in `age` for missing, and the code does not",
        "mine.py, line 3: passed over, as it changes no answer: `from dataclasses import "
        "dataclass`, `Applicant`, `helper`, `if __name__ == '__main__':`",
    }
    for saved in code.replace("\n", "\r\n"), code.replace("\n", "\r"), code.replace("    ", "\t"):
        assert str(read("\ufeff" + saved)) == str(read(code))


@pytest.mark.parametrize(
    "filling",
    [
        "if x is None:\n  x = 7",
        "if pd.isna(x): x = 7",
        "if x is None or math.isnan(x) or x == '': x = 7",
        "x = 7 if x is None else x",
        "x = x if pd.notna(x) else 7",
    ],
)
def test_a_missing_value_may_be_filled_in(filling, notes):
    code = (
        f"{IMPORTS}def f(row):\n x = row.get('x')\n if x is None and row['y']: return 'c'\n"
        f" {filling}\n if x < 5: return 'a'\n return 'b' if x == 7 else 'd'"
    )
    exec(code, module := {})
    rows = [{"x": x, "y": y} for x in (None, 0, 7, 9) for y in (True, False)]

    assert read(code).predict(rows).tolist() == list(map(module["f"], rows))
    assert "raises" not in notes.text


@pytest.mark.parametrize("nan", ["np.nan", "math.nan", "pd.NA", "float('NaN')"])
def test_returning_nan_gives_no_answer(nan):
    rules = read(f"{IMPORTS}import numpy as np\ndef f(x):\n return {nan} if x > 1 else 'a'")

    assert rules.predict([{"x": 2}, {"x": 0}]).tolist() == [None, "a"]


def test_match_and_a_returned_condition():
    code = """def f(job, age):
    match job:
        case "a" | "b" if age > 3:
            return True
        case None:
            return False
        case _:
            return age > 9
"""
    assert lines_of(code) == [
        "if job in {a, b} and age > 3 then true",
        "if job is missing then false",
        "if age > 9 then true",
        "otherwise false",
    ]


def test_one_note_says_where_the_code_raises_on_none():
    rules = read(function("not row.x < 5 and row.y > 1 and row.z is not None and row.z > 1"))

    assert rules.predict([{"x": None, "y": 2, "z": 2}]).tolist() == ["yes"]
    (note,) = rules.caveats
    assert "line 7: the code raises an error on None in `x`, `y`;" in note


def test_the_type_of_a_lone_column_comes_from_the_data_or_is_noted(notes):
    code = function("row.x")

    assert lines_of(code, data=pd.DataFrame({"x": [0.5, 2]}))[0] == "if x != 0 then yes"
    assert "true or false" not in notes.text
    assert lines_of(code)[0] == "if x = true then yes"
    assert "read as true or false" in notes.text


def test_a_column_that_the_data_lacks_is_refused_at_its_test():
    with pytest.raises(rb.RulebridgeError, match=r"(?s)mine.py:7:.*did you mean `income`"):
        read(function("row.incme > 1"), data=pd.DataFrame({"income": [1.5]}))


def test_a_function_that_may_not_return_is_noted(notes):
    assert lines_of("def f(x):\n    if x == 1: return 2") == ["if x = 1 then 2"]
    assert "ends without `return`" in notes.text


@pytest.mark.parametrize(
    ("test", "says"),
    [
        ("row.x == 'a' and row.x > row.y", "by the alphabet"),
        ("row.x == 'a' or row.x * 12 > 5", "holds text values"),
        ("row.x + 'a' == 'ba'", "needs a number"),
        ("row.x % 0.1 > 0", "cannot work out"),
        ("row.x ** 0.5 > 2", "cannot work out"),
        ("row.x << 1 > 2", "no operator"),
        ("(row.x > 1) & (row.y > 1)", "no operator"),
        ("row.x.startswith(row.y)", "cannot read the comparison"),
        ("len(row.x) > 5", "the call `len"),
        ("row.x.lower() == 'a'", "the call"),
        ("row.x == 'a' or 'b'", "not a test"),
        ("row.x in 'abc'", "cannot read the comparison"),
        ("'x' in row", "cannot read the comparison"),
        ("row.x is 5", "cannot read the comparison"),
        ("row.x > None", "cannot read the comparison"),
        ("row.x > 'a'", "by the alphabet"),
        ("row.x == 1 or row.x == '1'", "holds number values"),
        ("row.x == '2024-01-01' or row.x > date(2024, 1, 1)", "both as text and as a date"),
        ("row.x == ''", 'tells "" from None'),
        ("row.get('x', 'a') == 'a'", "tells an absent key from None"),
        ("row.x == 9007199254740993", "too long"),
        ("row.x < 1e999", "too large"),
        ("row.x < date(2023, 2, 29)", "not a day"),
        ("(y := row.x) > 1", "neither a column nor"),
        ("row[0] > 1", "not a name"),
        ("np.isnan(row.x)", "`np` is not defined"),
        ("not " * 101 + "row.x", "over 100 levels"),
    ],
)
def test_a_condition_outside_the_subset_is_refused_with_its_line(test, says):
    with pytest.raises(rb.RulebridgeError, match=f"(?s)({says}).*mine.py:7:"):
        read(function(test))


@pytest.mark.parametrize(
    ("code", "line", "says"),
    [
        ("def f(x):\n for y in x: return 1", 2, "the statement `for y in x:`"),
        ("def f(x):\n print(x.pop())\n return 1", 2, "the statement"),
        ("def f(row):\n row['x'] = 1\n return 1", 2, "the statement"),
        ("def f(x):\n global A\n return 1", 2, "the statement `global A`"),
        ("def f(x):\n return f(x - 1) if x > 0 else 1", 2, "calls itself"),
        ("def g(a): return a\ndef f(x): return g(x, 1)", 2, "do not fit"),
        ("def g(a): a.append(1)\ndef f(x):\n b = []\n g(b)\n return b", 1, "this variable alone"),
        ("def f(x):\n a = []\n b = a\n a.append(1)\n return b", 4, "this variable alone"),
        ("def f(x):\n why = f'{x}'\n return why", 2, "put text together"),
        ("def f(x):\n if x > 1: return None, 'a'\n return 1, 'b'", 2, "may give no answer"),
        ("def f(x):\n if x > 1: return 1, 2\n return 1", 3, "does not give 2 values"),
        ("def f(x):\n return ['a'] if x > 1 else []", 2, "not a plain value"),
        ("def f(x):\n a = []\n if x > 1: a.append(1)\n return a or [2]", 4, "True or False"),
        ("def f(x):\n return 1\n yield", 3, "the statement"),
        ("def f(x):\n if x > 1: y = 1\n return y", 3, "may not have been set"),
        ("def f(x):\n if x > 1: y = 1\n return 1 if x > y else 2", 3, "may not have been set"),
        ("A = 1\ndef f(x):\n if x > A: return 1\n A = 2", 3, "may not have been set"),
        ("def f(x):\n return x if x != 'a' else 'b'", 2, "the text of a column"),
        ("def f(x):\n if x > 1: return 1\n return 'a'", 3, "mixes|number|text"),
        ("def f(x):\n match x:\n  case [y]: return 1", 3, "the pattern"),
        ("def f(x): return 1e999", 1, "too large"),
        ("def f(**x): return 1", 1, "do not name their columns"),
        ("from functools import cache\n@cache\ndef f(x): return 1", 2, "the decorator"),
        ("from mine import isnan\ndef f(x): return isnan(x)", 2, "the call"),
        ("from numpy import sum\ndef f(x): return sum([x > 1]) > 0", 2, "the call"),
        ("def f(x, sum): return sum([x > 1]) > 0", 1, "the call"),
        ("from mine import A\ndef f(x): return x > A", 2, "does not give `A` a plain value"),
        ("from math import *\ndef f(x): return 1", 1, "could replace any name"),
        ("A = 1\ndef f(x): return x > A\nA = 2", 3, "already set on line 1"),
        ("A = [1]\nA.append(2)\ndef f(x): return x in A", 2, "could change `A`"),
        ("A = [1]\nB = A\ndef f(x): return x in A", 2, "could change `A`"),
        ("A = {'a': 1}\nA['a'] = 2\ndef f(x): return x > A['a']", 2, "could change `A`"),
        ("A = 1\nif __debug__: A = 2\ndef f(x): return x > A", 2, "already set on line 1"),
        ("A = 1\nA += 1\ndef f(x): return x > A", 2, "already set on line 1"),
        ("def g(x): return x\ndef f(x): return g(x)\ng = abs", 3, "already set on line 1"),
        ("@print\ndef g(x): return x\ndef f(x): return g(x)", 1, "the decorator"),
        ("import math\nmath.floor = abs\ndef f(x): return math.floor(x)", 2, "could change"),
        ("A = 1\nglobals()['A'] = 2\ndef f(x): return x > A", 2, "could change any name"),
        ("raise SystemExit\ndef f(x): return 1", 1, "runs on import"),
        ("A = [1]\ndef g(): A.pop()\ndef predict(x): return x in A", 2, "could change `A`"),
        ("A = 1\ndef g():\n global A\ndef predict(x): return x > A", 3, "could change `A`"),
        ("# coding: latin-1\ndef f(x): return 'é'", 1, "would read this file as iso-8859-1"),
        ("def f(x):\n if x > 1 return 1", 2, "not valid Python"),
    ],
)
def test_code_outside_the_subset_is_refused_with_its_line(code, line, says):
    with pytest.raises(rb.RulebridgeError, match=f"(?s)({says}).*mine.py:{line}:"):
        read(code)


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("", "no function"),
        ("def a(x): return 1\ndef b(x): return 2", "several functions, `a`, `b`, and no `predict`"),
        ("def f(x): pass", "no rules"),
        ("\0", "not valid Python"),
        ("def f(x):\n if x == 0: return 0\n" + " elif x == 1: return 1\n" * 20000, "too deeply"),
        (
            "def f(x):\n a0 = x > 1\n" + "".join(f" a{n + 1} = a{n} or a{n}\n" for n in range(99)),
            "over 1,000 tests",
        ),
    ],
    ids=range(6),
)
def test_a_file_without_rules_to_read_is_refused(code, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        read(code)


def test_a_long_elif_chain_is_not_nesting():
    arms = "".join(f" elif x == {n}: y = {n}\n" for n in range(1, 900))

    assert len(read(f"def f(x):\n if x == 0: y = 0\n{arms} else: y = -1\n return y")) == 900


def test_reading_never_runs_the_file(tmp_path):
    read(f"A = open({str(tmp_path / 'ran')!r}, 'w')\ndef f(x): return 1")

    assert list(tmp_path.iterdir()) == []


VALUES = {
    "n": [0, 1, 2.5],
    "t": ["a", "b", "c"],
    "b": [True, False],
    "d": [date(2024, 1, 1), date(2024, 1, 2)],
}
CELLS = itertools.product(*([*values, None] for values in VALUES.values()))
ROWS = [dict(zip(VALUES, cells, strict=True)) for cells in CELLS]


class Author:
    """Writes a random function of the columns in VALUES."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick, self.names = self.rng.choice, []

    def test(self):
        name = self.pick(list(VALUES))
        one, other = (repr(self.pick(VALUES[name])) for _ in "12")
        listed = f"({one}, {self.pick([other, None])})"
        tests = [f"{name} == {one}", f"{one} != {name}", f"{name} in {listed}", f"not {name}"]
        tests += [f"{name} not in {listed}", f"{name} is None", f"{name} != None"]
        tests += [f"pd.notna({name})", *self.names]
        if name in "nd":
            op = self.pick(["<", "<=", ">", ">="])
            tests += [f"{name} {op} {one}", f"{one} <= {name} {op} {other}"] * 2
        tests += {"n": ["math.isnan(n)", "(n or 0) < 1"], "b": ["b is False"]}.get(name, [])
        return self.pick(tests)

    def condition(self, depth=2):
        if not depth or self.rng.random() < 0.4:
            return self.pick([self.test()] * 5 + [self.pick(list(VALUES))])
        a, b = (f"({self.condition(depth - 1)})" for _ in "12")
        tally = (
            f"sum([not {a}, 2 * (not {b}), {self.test()}]) {self.pick(['>=', '>', '<', '<='])} 2"
        )
        return self.pick([f"{a} and {b}", f"{a} or {b}", f"not {a}", tally, f"all([{a}, {b}])"])

    def answer(self):
        one, other = (repr(self.pick([*"uvwxyz", None])) for _ in "12")
        return self.pick([one, one, f"{one} if {self.condition(1)} else {other}"])

    def block(self, depth):
        lines = []
        for _ in range(self.rng.randint(1, 2) if depth else 0):
            heads = [f"if {self.condition()}:", f"elif {self.condition()}:", "else:"]
            if matching := self.rng.random() < 0.2:
                lines.append("match t:")
                heads = [" case 'a' | None:", f" case 'b' if {self.condition(1)}:", " case _:"]
            for head in heads[: self.rng.randint(1, 3)]:
                inner = self.block(self.rng.randrange(depth))
                lines += [head, *(" " * (1 + matching) + line for line in inner)]
        endings = [f"return {self.answer()}", f"result = {self.answer()}"] * 2
        return [*lines, self.pick([*endings, "return result", "pass"])]

    def function(self):
        head = "def predict(n: float, t: str, b: bool, d: datetime.date):"
        lines = [f"named = {self.test()}", f"result = {self.answer()}"]
        self.names.append("named")
        lines += ["if t == 'c' and n == 0: return 'u'", *self.block(2)[:-1], "return result"]
        return "\n ".join([f"import datetime, math\nimport pandas as pd\n{head}", *lines])


class Nothing:
    """Stands for None where that raises. It is like NaN in an order test, and false."""

    __lt__ = __le__ = __gt__ = __ge__ = __bool__ = lambda *_: False

    def __eq__(self, other):
        return other is None

    def __float__(self):
        return math.nan


@pytest.mark.parametrize("seed", range(120))
def test_a_random_function_answers_as_its_rules_do(seed, notes):
    code = Author(seed).function()
    exec(code, real := {})
    lenient = code.replace("is None", "== None").replace("pd.notna", "None != ")
    exec(lenient, patched := {})

    rules = read(code)

    for row, answer in zip(ROWS, rules.predict(ROWS).tolist(), strict=True):
        try:
            expected = real["predict"](**row)
        except TypeError:
            assert "raises an error on None" in notes.text, code
            filled = {n: Nothing() if row[n] is None else row[n] for n in "nd"}
            expected = patched["predict"](**row | filled)
        assert answer == expected, f"{row}\n{code}\n{rules}"
