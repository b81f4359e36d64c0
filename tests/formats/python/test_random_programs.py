"""Random functions with variables, arithmetic and helpers answer as their rules do."""

import math
import random

import pytest

from tests.formats.python.running import assert_runs_alike, read

NUMBERS = [0, 1, 2, 3, 0.5, 2.5, -1.5, -2, 10]
TEXTS = ["a", "ab", "b", "ba"]
HEAD = """import math
LOW, HIGH = 1, 2.5
KINDS = {"a", "ba"}
RATE = {"a": 2, "b": 0.5}

def share(top, bottom=2):
    if not bottom:
        return 0
    return top / bottom

def between(value, low, high):
    return value is not None and low <= value <= high

def band(value):
    if value > HIGH:
        return "b"
    return "a" if value > 0 else None
"""


class Author:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.numbers, self.texts, self.tests = ["x", "y"], ["s", "t"], ["b"]

    def number(self, depth=2):
        if not depth or self.rng.random() < 0.3:
            return self.pick(self.numbers)
        a = self.number(depth - 1)
        b = self.pick([self.number(depth - 1), self.pick([*map(repr, NUMBERS), "LOW", "HIGH"])])
        name, test = self.pick(self.numbers), self.test(depth - 1)
        return self.pick(
            [
                *(f"({a} {op} {b})" for op in "+-*/"),
                *(f"({b} - {a})", f"-{a}", f"({a} // 2)", f"({a} % 3)"),
                *(f"{function}({a})" for function in ("abs", "round", "int", "math.ceil")),
                *(f"min({a}, {b})", f"max({b}, {a})", f"share({a}, {b})", f"share({a})"),
                *(f"({a} if {test} else {b})", f"({a} + (not {test}))"),
                *(f"({name} or 0)", f"({name} or 2)", f"(1 if {name} is None else {name})"),
                f"RATE.get({self.text(0)}, {a})",
            ]
        )

    def text(self, depth=1):
        name, word = self.pick(self.texts), repr(self.pick(TEXTS))
        if not depth or self.rng.random() < 0.4:
            return name
        chosen = f"({word} if {self.test(depth - 1)} else {name})"
        other = self.pick(self.texts)
        return self.pick(
            [f"({name} or {word})", f"({name} or {other})", f"band({self.number(1)})", chosen]
        )

    def test(self, depth=2):
        op, word = self.pick(["<", "<=", ">", ">=", "==", "!="]), repr(self.pick(TEXTS))
        if depth and self.rng.random() < 0.3:
            a, b = self.test(depth - 1), self.test(depth - 1)
            return self.pick([f"({a} and {b})", f"({a} or {b})", f"(not {a})"])
        number, text = self.number(min(depth, 1)), self.text(min(depth, 1))
        bound = self.pick([repr(self.pick(NUMBERS)), "LOW", self.pick(self.numbers)])
        forms = [f"{number} {op} {bound}"] * 5 + [f"between({number}, LOW, 3)"]
        forms += [f"{text} == {word}", f"{text} != {self.pick(self.texts)}", f"{text} in KINDS"]
        forms += [f"{text}.startswith({word})", f"{text}.endswith(('b', {word}))"]
        forms += [f"{word} not in {text}", f"not {number}", f"{number} is None", f"not {text}"]
        return f"({self.pick([*forms, *self.tests])})"

    def answer(self):
        answer = self.number(1) if self.gives_numbers else repr(self.pick("uvw"))
        return f"{{'one': {answer}, 'two': {self.number(1)}}}" if self.has_two_results else answer

    def simple(self):
        number, text = self.pick(self.numbers), self.pick(self.texts)
        return self.pick(
            [
                *(f"total {op}= {self.pick([self.number(1), '5', 'HIGH'])}" for op in "++-*"),
                f"{number} = {self.pick([self.number(1), '1', 'None'][: 2 + (number == 'x')])}",
                f"{number} += 1",
                f"{text} = {self.pick([self.text(), repr('ab')])}",
                f"ok = not {self.test(1)}",
                f"return {self.answer()}",
            ]
        )

    def block(self, depth):
        lines = []
        for _ in range(self.rng.randint(1, 3 if depth == 2 else 2)):
            if not depth or self.rng.random() < 0.3:
                lines.append(self.simple())
                if lines[-1].startswith("return"):
                    return lines if depth < 2 else lines[:-1]
                continue
            heads = [f"if {self.test()}:", f"elif {self.test()}:", "else:"]
            for head in self.pick([heads[:1], heads[:1], heads[::2], heads[:2], heads]):
                lines += [head, *(f" {line}" for line in self.block(self.rng.randrange(depth)))]
        return lines

    def function(self):
        self.gives_numbers, self.has_two_results = (self.rng.random() < 0.4 for _ in "12")
        lines = [f"z = {self.number()}", "total = 0", f"ok = not {self.test(1)}"]
        self.numbers += ["z", "total"]
        self.tests.append("ok")
        lines += self.block(2)
        lines += [
            f"if {self.test()} or total > 4: return {self.answer()}",
            f"return {self.answer()}",
        ]
        return "\n ".join(
            [f"{HEAD}def predict(x: float, y: float, s: str, t: str, b: bool):", *lines]
        )


def rows_for(seed):
    rng, rows = random.Random(seed), []
    for _ in range(300):
        gaps = rng.choice([0, 0, 0.3])

        def cell(values, *blanks, gaps=gaps):
            return rng.choice((None, *blanks) if rng.random() < gaps else values)

        numbers = {name: cell(NUMBERS, math.nan) for name in "xy"}
        rows.append(numbers | {name: cell(TEXTS, "") for name in "st"} | {"b": cell([True, False])})
    return rows


def check(seed):
    code = Author(seed).function()
    assert_runs_alike(code, read(code), rows_for(seed), lambda own, row: own["predict"](**row))


@pytest.mark.parametrize("seed", [*range(40), 76, 618])
def test_a_random_program_answers_as_its_rules_do(seed):
    check(seed)
