"""Random queries of several steps, as analytics engineers write them, against the databases."""

import random
from datetime import date

import pandas as pd
import pytest
from hypothesis import settings

import rulebridge as rb
from tests.helpers import engines

#: Each column's type, and its values. Doubles and decimals hold all these numbers exactly.
COLUMNS = {
    "i": ("INTEGER", [-7, -2, 0, 1, 2, 3, 8]),
    "j": ("INTEGER", [-2, 0, 1, 2, 4]),
    "x": ("DOUBLE PRECISION", [-2.5, -0.5, 0, 0.5, 1, 1.5, 4]),
    "y": ("DOUBLE PRECISION", [-1, 0, 0.25, 2]),
    "t": ("TEXT", ["a", "ab", "aba", "abba", "b", "ba", "a%", "a_b", "Ab"]),
    "u": ("TEXT", ["a", "ab", "b"]),
    "d": ("DATE", [date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 1)]),
    "e": ("DATE", [date(2024, 2, 1), date(2024, 2, 29), date(2024, 3, 2)]),
}
#: The caveats that excuse another answer on these values.
EXCUSES = ("keep the fraction", "round halves", "LIKE ignores", "give infinity")


class Engineer:
    """Writes a query whose CTEs each add a column that the later ones may use."""

    def __init__(self, seed, dialect):
        self.rng, self.dialect = random.Random(seed), dialect
        self.names = {"number": ["x", "y", "i", "j"], "text": ["t", "u"], "truth": []}

    def pick(self, *options):
        chosen = self.rng.choice(options)
        return chosen() if callable(chosen) else chosen

    def column(self, kind):
        names = self.names[kind]
        return self.pick("", "s.") + self.pick(*names, names[-1])

    def whole(self):
        return self.pick(
            lambda: (
                f"CASE WHEN {self.test(0)} THEN {self.pick(7, -5, 3)} ELSE {self.pick(0, 1)} END"
            ),
            lambda: f"CASE WHEN {self.test(0)} THEN -3 END",
            lambda: f"CAST({self.test(0)} AS INTEGER)",
        )

    def number(self, depth):
        if not depth:
            return self.column("number")
        first = self.number(depth - 1)
        second = self.pick(lambda: self.number(depth - 1), self.pick("2", "-1", "0.5", "4.0"))
        least, greatest = ("min", "max") if self.dialect == "sqlite" else ("least", "greatest")
        return self.pick(
            first,
            f"({first} {self.pick('+', '-', '*')} {second})",
            f"{first} {self.pick('+', '-', '*')} {second}",
            f"{first} / {self.pick('2', '4.0', '-2', 'NULLIF(j, 0)', 'NULLIF(y, 0)')}",
            f"1.0 * {first} / NULLIF(j, 0)",
            f"COALESCE({first}, {second})",
            f"NULLIF({first}, {second})",
            f"{self.pick('abs', 'round', '- ')}({first})",
            f"{self.pick(least, greatest)}({first}, {second})",
            lambda: f"({self.whole()} + {self.whole()}) / {self.pick(2.0, -2.0, 4.0)}",
            lambda: f"CASE WHEN {self.test(0)} THEN {first} ELSE {second} END",
        )

    def text(self):
        name = self.column("text")
        return self.pick(name, name, f"COALESCE({name}, {self.pick('u', repr('b'))})")

    def days(self):
        if self.dialect == "sqlite":
            return "julianday(e) - julianday(d) > 1"
        return self.pick("e::date - d::date > 1", "d + interval '1 day' >= e")

    def test(self, depth):
        op, no = self.pick("=", "<>", "<", "<=", ">", ">="), self.pick("", "NOT ")
        pattern = self.pick("a%", "%a", "%b%", "ab", "ab%ba", "a%a", "%", "a!%", "%!_%")
        return self.pick(
            lambda: f"{self.number(depth)} {op} {self.pick(0, 1, -1, 2, 0.5)}",
            lambda: f"{self.number(depth)} {op} {self.pick(0, 1, -1, 2, 0.5)}",
            lambda: f"{self.number(depth)} {op} {self.number(depth)}",
            lambda: f"{self.number(depth)} IS {no}NULL",
            lambda: f"{self.number(depth)} {no}BETWEEN {self.number(0)} AND 2",
            lambda: f"{self.number(depth)} {no}IN (1, {self.pick('2', 'j', 'NULL')})",
            f"{self.text()} {no}LIKE '{pattern}' ESCAPE '!'",
            f"{self.text()} {self.pick('=', '<>', 'IS DISTINCT FROM')} {self.text()}",
            f"COALESCE(t, '') {self.pick('=', '<>')} COALESCE(u, '')",
            f"substr({self.text()}, 1, 2) {no}IN ('ab', 'b')",
            self.pick(f"d {op} e", f"COALESCE(d, e) {op} '2024-02-29'", self.days),
            *(f"{no}{name}" for name in self.names["truth"]),
        )

    def condition(self):
        first, second = self.test(self.pick(0, 1, 2)), self.test(1)
        return self.pick(first, first, f"{first} AND {second}", f"NOT ({first} OR {second})")

    def case(self):
        whens = (f"WHEN {self.condition()} THEN '{label}'" for label in ("a", "ab"))
        return f"""CASE {" ".join(whens)} {self.pick("", "ELSE 'b'", "ELSE 'b'")} END"""

    def query(self):
        ctes = ["c0 AS (SELECT * FROM facts)"]
        for n in range(1, self.pick(1, 2, 3, 4)):
            kind = self.pick("number", "number", "text", "truth")
            value = {"number": lambda: self.number(2), "text": self.case, "truth": self.condition}
            ctes.append(f"c{n} AS (SELECT s.*, {value[kind]()} AS v{n} FROM c{n - 1} s)")
            self.names[kind].append(f"v{n}")
        join = self.pick("", "LEFT JOIN (SELECT id AS k, upper(t) AS loud FROM facts) o ON k = id")
        return (
            f"WITH {', '.join(ctes)} SELECT id, length(t) % 2 AS unused, {self.case()} AS band "
            f"FROM c{len(ctes) - 1} s {join} ORDER BY id"
        )


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def facts(request):
    """A database, and the rows of its table `facts`."""
    rng, database = random.Random(0), engines.started(request.param)
    rows = [
        {name: rng.choice([*values, None]) for name, (_, values) in COLUMNS.items()}
        for _ in range(150)
    ]

    def literal(value):
        return "NULL" if value is None else f"'{value}'"

    values = (f"({n}, {', '.join(map(literal, row.values()))})" for n, row in enumerate(rows))
    types = (f"{name} {kind}" for name, (kind, _) in COLUMNS.items())
    database.create("facts", f"id INTEGER, {', '.join(types)}")
    database.query(f"INSERT INTO facts VALUES {', '.join(values)}")
    yield database, rows
    database.query("DROP TABLE facts")


def test_a_query_answers_as_the_database_does_or_a_caveat_says_why_not(facts):
    database, rows = facts
    data, seeds, strict = pd.DataFrame(rows), range(settings().max_examples // 2), 0
    for seed in seeds:
        code = Engineer(seed, database.dialect).query()
        expected = [band for _, _, band in database.query(code)[1]]
        if not any(expected):
            continue

        back = rb.parse(code, "sql", dialect=database.dialect, target="band", data=data)

        if not any(excuse in caveat for caveat in back.caveats for excuse in EXCUSES):
            strict += 1
            assert engines.library(back, rows) == expected, f"{code}\n{back}"
    assert strict > len(seeds) / 5
