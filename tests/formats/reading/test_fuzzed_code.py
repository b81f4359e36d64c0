"""Whatever the SQL and Python importers are given, they give rules or a RulebridgeError."""

import random
import re

import pytest

import rulebridge as rb
from rulebridge.formats.sql.writer import DIALECTS
from tests.formats.sql.test_reader import FORMS, RULES

WRITTEN = {
    "sql": [
        "WITH a AS (SELECT COALESCE(x, 0) AS x, y FROM s.t) SELECT *, CASE WHEN x BETWEEN 1 AND 2 "
        "THEN 'a' WHEN y NOT IN ('b', NULL) OR NOT z THEN IIF(d > DATE '2024-01-01', 'b', NULL) "
        "WHEN (x > 1) + 2 * (y IS NULL) >= 2 THEN 'c' END AS k FROM a JOIN u ON a.i = u.i",
        "CREATE VIEW v AS SELECT NULLIF(CASE y WHEN 'a' || 'b' THEN 1 ELSE -2 END, 1) FROM "
        "(SELECT t.y::text AS y, x = ANY (ARRAY[1, 2]) AS z FROM t) AS q WHERE z IS TRUE;",
    ],
    "python": [
        "import math\nimport pandas as pd\nfrom datetime import date\nA = {'a', 'b'}\n"
        "def f(row):\n x = row.get('x', 1)\n if pd.isna(x): x = 0\n big = 1 < x <= 5\n"
        " if sum([big, 2 * (row['y'] in A)]) >= 2: r = 'a'\n"
        " elif row.d > date(2024, 1, 1): return math.nan\n else: r = 'b' if not big else None\n"
        " match row.y:\n  case 'a' | 'c' if any([big]): return 'c'\n return r\n"
    ],
}
ODD = [*"()[]{},.*-+/'\"`\\\0é\n:=", "1e999", "0", "-0.0", "9" * 400, "NULL", "None", "''", "()"]


def samples(format):
    if format == "python":
        return WRITTEN[format] * 3 + [rules.export("python") for rules in RULES.values()]
    return WRITTEN[format] * 16 + [
        rules.export("sql", dialect=dialect, **form)
        for rules in RULES.values()
        for dialect in DIALECTS
        for form in (FORMS[0], FORMS[-1])
    ]


def damaged(code, rng):
    words = re.findall(r"'[^'\n]*'|\w+ ?|\s+|.", code)
    for _ in range(rng.randint(1, 3)):
        start, other = rng.randrange(len(words)), rng.randrange(len(words))
        piece = words[other : other + rng.choice([1, 1, 2, 5])]
        noise = rng.randbytes(4).decode("latin-1")
        words[start : start + rng.choice([0, 1, 1, 2, 5])] = rng.choice(
            [[], piece, piece, [rng.choice(ODD)], [noise]]
        )
    return "".join(words[: rng.randrange(len(words)) if rng.random() < 0.05 else None])


def imported(code, format):
    """The rules, which must be sound, or None if the code is refused."""
    try:
        rules = rb.parse(code, format)
    except rb.RulebridgeError:
        return None
    assert rb.parse(str(rules)) == rules, code
    return rules


@pytest.mark.parametrize("format", WRITTEN)
def test_the_code_is_read_before_it_is_damaged(format):
    for code in dict.fromkeys(samples(format)):
        assert imported(code, format) is not None, code


@pytest.mark.parametrize("format", WRITTEN)
def test_damaged_code(format):
    rng, codes = random.Random(0), samples(format)
    results = [imported(damaged(rng.choice(codes), rng), format) for _ in range(200)]

    # About a tenth of the damage leaves code that can be read, such as a change in a comment.
    assert 5 <= sum(rules is not None for rules in results) <= 100


NESTS = {
    "sql": (
        "CASE WHEN {} THEN 1 END",
        [
            *("(@)", "NOT @", "-(@)", "@ + 1", "1 * @", "@ = 1", "@ IS NULL", "@::text", "@.a"),
            *("@ || 'a'", "@ IN (1)", '@ COLLATE "C"', "COALESCE(@, y)", "NULLIF(@, 1)"),
            *("IIF(@, y, z)", "CASE @ WHEN 1 THEN y END", "(SELECT @)", "@[1]", "CAST(@ AS DATE)"),
        ],
    ),
    "python": (
        "def f(x):\n y = {}\n return 1 if y else 2",
        [
            *("not @", "- @", "@ + x", "@.a", "@[1]", "@()", "(@, 1)[x]", "(@ or 0)"),
            *("any([@])", "0 if x is None else @", "(0 if @ is None else x)", "sum([@]) > 0"),
        ],
    ),
}
#: The nests that rules can say. Eight deep, each gives 1 on the first of `ROWS` alone.
READABLE = {
    *("(@)", "NOT @", '@ COLLATE "C"', "IIF(@, y, z)", "CASE @ WHEN 1 THEN y END"),
    *("not @", "(@ or 0)", "any([@])", "sum([@]) > 0", "- @", "@ + x", "0 if x is None else @"),
    *("(0 if @ is None else x)", "@ = 1", "(SELECT @)"),
}
ROWS = {"x": [1, 0], "y": [1, 0], "z": [1, 0]}


@pytest.mark.parametrize(
    ("format", "layer"), [(format, layer) for format in NESTS for layer in NESTS[format][1]]
)
def test_deep_nests(format, layer):
    before, after = layer.split("@")
    shallow, _ = (
        imported(NESTS[format][0].format(f"{before * depth}x{after * depth}"), format)
        for depth in (8, 900)
    )

    assert (shallow is not None) == (layer in READABLE)
    if shallow is not None:
        assert [answer == 1 for answer in shallow.predict(ROWS)] == [True, False]
