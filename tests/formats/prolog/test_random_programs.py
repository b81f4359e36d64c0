"""Random helper predicates, with cuts, negation and backtracking, beside SWI-Prolog."""

import random

import pytest

from tests.formats.prolog.test_edits import as_run, edited

NUMBERS = {"age": [18, 21, 30, 60], "debt": [0, 400, 1000], "'monthly income'": [1000, 2500]}
JOBS, LEVELS = ["clerk", "manager", "pilot"], ["low", "mid", "high"]


class Program:
    """Its predicates are conditions, or give a level or a number. Each may use the earlier ones."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.defined = {"condition": [], "level": [], "number": []}
        self.variables = 0
        jobs = self.rng.choices(JOBS, k=3)
        self.clauses = [f"rate({job}, {self.rng.choice([1, 20, 2.5])})." for job in jobs]
        self.clauses.append("limit(21).")
        for number in range(self.rng.randint(1, 4)):
            self.predicate(f"p{number}", self.rng.choice([*self.defined]))

    def predicate(self, name, kind):
        for _ in range(self.rng.randint(1, 3)):
            goals, given = self.goals(2, cuts=True), ""
            if kind == "level":
                given = f", {self.rng.choice(LEVELS)}"
            elif kind == "number":
                finding, number = self.number()
                goals, given = f"{goals}, {finding}, Out is {number} + 1", ", Out"
            self.clauses.append(f"{name}(Case{given}) :- {goals}.")
        self.defined[kind].append(name)

    def variable(self):
        self.variables += 1
        return f"V{self.variables}"

    def number(self):
        """Goals that find a number, and its variable."""
        rng, own, other = self.rng, self.variable(), self.variable()
        name = rng.choice([*NUMBERS])
        choices = [
            f"value(Case, {name}, {own})",
            f"limit({own})",
            f"value(Case, job, {other}), rate({other}, {own})",
            f"( value(Case, {name}, {own}) -> true ; {own} = 20 )",
            f"( {self.test()} -> {own} = 18 ; {own} = 400 )",
            f"( value(Case, age, {own}) ; value(Case, debt, {own}) )",
            f"member({own}, [18, 30, 18])",
            f"value(Case, age, {other}), {own} is truncate({other} / 7) * 5",
            f"aggregate_all(count, ( {self.test()} ; {self.test()} ), {other}), "
            f"{own} is 20 * {other}",
            *(f"{each}(Case, {own})" for each in self.defined["number"] * 3),
        ]
        return rng.choice(choices), own

    def test(self):
        rng, own, name = self.rng, self.variable(), self.rng.choice([*NUMBERS])
        sign = rng.choice(["<", ">=", ">", "=:=", "=\\="])
        level = rng.choice(LEVELS)
        choices = [
            f"value(Case, {name}, {own}), {own} {sign} {rng.choice(NUMBERS[name])}",
            f"value(Case, job, {rng.choice(JOBS)})",
            f"value(Case, job, {own}), rate({own}, _)",
            f"value(Case, {name}, _)",
            *(f"{each}(Case)" for each in self.defined["condition"] * 2),
            *(f"{each}(Case, {level})" for each in self.defined["level"]),
            *(f"{each}(Case, {own}), {own} \\== {level}" for each in self.defined["level"]),
        ]
        return rng.choice(choices)

    def goals(self, depth, cuts=False):
        return ", ".join(self.goal(depth, cuts) for _ in range(self.rng.randint(1, 2)))

    def goal(self, depth, cuts):
        rng = self.rng
        form = rng.choice(["test", "test", "compare", "or", "not", "once", "if", "cut"])
        if depth == 0 or form == "test" or (form == "cut" and not cuts):
            return self.test()
        if form == "compare":
            (one, left), (other, right) = self.number(), self.number()
            return f"{one}, {other}, {left} {rng.choice(['<', '>='])} {right}"
        first, second, third = (self.goals(depth - 1, cuts) for _ in range(3))
        return {
            "or": f"( {first} ; {second} )",
            "not": f"\\+ ( {first} )",
            "once": f"once(( {first} ))",
            "if": f"( {first} -> {second} ; {third} )",
            "cut": f"{first}, !",
        }[form]


@pytest.mark.parametrize("seed", [*range(24), 122])
def test_a_random_program_answers_as_prolog_does(seed):
    program = Program(seed)
    body, policy = program.goals(2, cuts=True), "vote" if seed % 3 == 0 else "first"

    as_run(":- style_check(-no_effect).\n" + edited(body, "\n".join(program.clauses), policy))
