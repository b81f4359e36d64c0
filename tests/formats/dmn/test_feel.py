"""FEEL in literal expressions and cells."""

import random
import time
from contextlib import suppress
from datetime import date
from functools import partial

import pytest

import rulebridge as rb
from tests.formats.dmn.documents import decided, decision, definitions, given, literal, read, table
from tests.helpers import engines

TYPES = {"x": "number", "y": "number", "t": "string", "u": "string", "b": "boolean"}
TYPES |= {"c": "boolean", "d": "date", "e": "date"}
INPUTS = [given(*pair) for pair in TYPES.items()]
CELLS = {
    "number": [0, 1, 2, 2.5, -1.5, -3, 4, None],
    "string": ["ab", "b", "ba", None],
    "boolean": [True, False, None],
    "date": [date(2020, 2, 29), date(2021, 2, 28), date(2024, 3, 1), None],
}
#: N is a number, B a boolean, T text and D a date.
CONSTANTS = {
    "N": ["0", "1", "2", "-1.5", "0.5"],
    "B": ["true", "false"],
    "T": ['"ab"', '"b"'],
    "D": ['date("2021-02-28")', '@"2022-01-01"'],
}
#: Only what feelin gives the standard's meaning. It has its own for null in a range.
FORMS = {
    "N": [
        *["(N + N)", "(N - N * N)", "(N / 2)", "(N / (x - x))", "abs(-(N))", "floor(N)"],
        *["ceiling(N)", "min(N, N)", "max([N, N, 1])", "sum([N, N])", "(if B then N else N)"],
        *["(if x = null then N else x)", "sum([if B then 2 else 0, if B then 1 else 0])"],
        *["(if B then null else N)"],
    ],
    "B": [
        *["(N < N)", "(N >= N)", "(N = N)", "(N != N)", "(T = T)", "(T != T)", "(B = B)"],
        *["(B and B)", "(B or B)", "not(B)", "(N = null)", "(B != null)", "(D <= D)"],
        *["(N between 0 and 2)", "(N in (1, 2))", "(N in (0..2])", 'starts with(T, "a")'],
        *['contains(T, "b")', 'list contains(["b", "ba"], T)', "(if B then B else B)"],
        *["(D = D)"],
    ],
    "T": ["(if B then T else T)", '(if B then "ba" else if B then "b" else null)'],
    "D": ["(if B then D else D)"],
}


def expression(rng, names, kind, depth=2):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(names[kind] * 4 + CONSTANTS[kind])
    form = rng.choice(FORMS[kind])
    return "".join(expression(rng, names, c, depth - 1) if c in FORMS else c for c in form)


def random_graph(rng):
    names = {"N": ["x", "y"], "B": ["b", "c"], "T": ["t", "u"], "D": ["d", "e"]}
    write, nodes, earlier = partial(expression, rng, names), [], []
    for number in range(rng.randint(1, 3)):
        kind = rng.choice("NNBBT")
        if rng.random() < 0.6:
            box = literal(write(kind))
        else:
            policy = "COLLECT: SUM" if kind == "N" and rng.random() < 0.5 else "FIRST"
            results = [write(kind, 1) if policy == "FIRST" else rng.choice("123") for _ in "ab"]
            cells = [f"> {write('N', 1)} | -", f"{rng.choice(['-', '1, 2'])} | {write('B')}"]
            rows = map(" | ".join, zip(cells, results, strict=True))
            box = table([write("N", 1), "true"], ["out"], *rows, policy=policy)
        nodes.append(decision(f"s{number}", box, *earlier, inputs=TYPES))
        earlier.append(f"s{number}")
        names[kind] += [f"s{number}"] * 2
    last = f'if {write("B")} then "p" else if {write("N")} > 1 then "q" else "r"'
    return definitions(*INPUTS, *nodes, decision("z", literal(last), *earlier, inputs=TYPES))


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_answer_as_in_feelin(seed):
    rng = random.Random(seed)
    code = random_graph(rng)
    rows = [{name: rng.choice(CELLS[type]) for name, type in TYPES.items()} for _ in range(80)]
    declared = "".join(f"attribute {n}: {t.replace('string', 'text')}\n" for n, t in TYPES.items())
    interface = rb.parse(f"{declared}target z: {{p, q, r}}\notherwise p").model

    rules = rb.parse(code, "dmn")

    answers = engines.started("feelin").run(interface, code, rows)
    for row, answer, ours in zip(rows, answers, rules.predict(rows), strict=True):
        assert (answer.error or answer.label) == ours, f"{row}\n{code}\n{rules}"


def value(feel, **row):
    return decided(read(*INPUTS, decision("z", literal(feel))), **row)["z"]


@pytest.mark.parametrize(
    ("feel", "row", "expected"),
    [
        ("x / y", {"x": 1, "y": 0}, None),
        ("x ** 2 + 2 ** 3", {"x": -3}, 17),
        ("decimal(x, 0)", {"x": 2.5}, 2),
        ("decimal(x, 0)", {"x": -3.5}, -4),
        ("decimal(x, 1)", {"x": 0.26}, 0.3),
        ("round half up(x, 0)", {"x": -2.5}, -3),
        ("get or else(x, 7)", {}, 7),
        ("x in [y..3]", {"x": 2}, None),
        ("x in (< 0, y)", {"x": 2, "y": 2}, True),
        ("(e - d).days", {"d": "2024-02-28", "e": "2024-03-01"}, 2),
        ("years and months duration(d, e).years", {"d": "2004-02-29", "e": "2023-02-28"}, 18),
        ("years and months duration(d, e).years", {"d": "2023-06-01", "e": "2021-12-01"}, -1),
        ("x // a comment\n + /* another */ 1", {"x": 1}, 2),
    ],
)
def test_values_worked_out_by_hand(feel, row, expected):
    assert value(feel, **row) == expected


@pytest.mark.parametrize(
    ("feel", "says"),
    [
        ("some n in [1, 2] satisfies n > x", "`some` and `every`"),
        ("for n in [1, 2] return n", "a `for` loop"),
        ("[1, 2][x]", "a filter or an index"),
        ("function(n) n", "a `function` definition"),
        ("x instance of number", "`instance of`"),
        ('substring(t, 1, 2) = "a"', "the function `substring`"),
        ('t + "s"', "joining of text"),
        ("x ** y", r"`\*\*`"),
        ("d < today()", "no clock"),
        ('d + duration("P1D") > e', "the function `duration`"),
        ("e - d > 1", r"count days as in `\(end - start\).days`"),
        ("{a: x + 1, b: a * a}.b", "a context in braces"),
        ("${x * y}", "in JUEL or a script language"),
        ("x > 1 && b", "in JUEL or a script language"),
        ("floor(n: x)", "named arguments"),
        ("x in [[1], [2]]", "a list inside a list"),
        ("count([x, y])", "`count`, except"),
        ("d.month", "the property `month`"),
        ('d = date and time("2024-01-01T12:00:00")', "a time of day"),
        ('d in [@"2024-01-01T08:00:00"..@"2024-01-01T17:00:00"]', "a time of day"),
        ('d > date and time("noon")', "not a date and time"),
        ("contains(t, u)", "constant text"),
        ("t > u", "have an order"),
        ("x + b", "`b` is of the type boolean"),
        ('x = "1"', "of the type"),
        ("x and b", "`x` is of the type number"),
        ("abs(1, 2)", "`abs` with 2 arguments"),
        ("[x, y]", "a list"),
    ],
)
def test_what_is_refused_is_named(feel, says):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s)(?=.*<rules>:\d+).*{says}"):
        value(feel)


@pytest.mark.parametrize(
    ("feel", "says"),
    [
        ("x + 0.1 > 0.3", "decimals"),
        ("floor(x) + 2 * floor(y) > max(x, 0.3)", None),
        ('not(contains(t, "a"))', "empty text"),
        ('t != null and t != "" and not(contains(t, "a"))', None),
        ("t = u", "empty text"),
        ('if b then "" else "a"', "gives empty text"),
    ],
)
def test_where_rules_may_differ_there_is_a_caveat(feel, says):
    caveats = read(*INPUTS, decision("z", literal(feel))).caveats

    assert [says in caveat for caveat in caveats] == [True] * bool(says)


@pytest.mark.parametrize(
    "form", ["(b = X)", "(if X then c else b)", "(if X then 1 else x) = y", "X in (true, c)"]
)
def test_an_expression_that_doubles_at_each_level_is_read_or_refused_quickly(form):
    feel, start = "x > 1", time.process_time()
    for _ in range(40):
        feel = form.replace("X", f"({feel})")

    with suppress(rb.RulebridgeError):
        read(*INPUTS, decision("z", literal(feel)))

    assert time.process_time() - start < 5


@pytest.mark.parametrize("piece", ["some ", "for ", "a[", "(a ", '"\\'])
def test_long_text_that_is_no_feel_is_refused_quickly(piece):
    start = time.process_time()

    with pytest.raises(rb.RulebridgeError, match="cannot read the FEEL"):
        value(piece * 20_000 + "[")

    assert time.process_time() - start < 3
