import math
import re
import subprocess
from datetime import date

import pytest

import rulebridge as rb
from rulebridge.formats.prolog.writer.conclusions import TAKEN_STEMS
from rulebridge.formats.verify.reference import Reference
from rulebridge.runtime import Decisions
from tests.formats.prolog.test_writer import proves
from tests.helpers import engines
from tests.helpers.bases import CREDIT, random_base, random_rows

in_both = pytest.mark.parametrize("engine", ["swipl", "gprolog"])
ROW = "[income=1000, debt=500, born='2004-05-01', applied='2026-01-10']"
EVERY_POLICY = """\
attribute x: number 0..10
attribute day: date
let n = floor(x) + round(x) + min(x, 1) + max(x, 2) + days(day, day) + years(day, day)
target voted: {a, b}
policy vote
probability a = logistic(n)
if x > 1 then a
target near: {a, b}
policy closest
if like (x > 5, voted = a) by 1/2 then a
otherwise b
target total: number
policy sum
if near = a then 2
target listed: {a, b}
policy all
output each: text
if total > 1 then a with each = "one"
target last: {a, b}
output only: text
if listed has a then b with only = "two"
"""


def assert_agrees(engine, rules, rows, **options):
    expected = Reference(Decisions.of_rows(rules.model, rows)).answers()
    answers = engines.started(engine).run(rules.model, rules.export("prolog", **options), rows)
    for row, right, given in zip(rows, expected, answers, strict=True):
        assert (given.error, given.values, given.label) == (None, right.values, right.label), row
        assert given.label is None or given.rule == right.rule, row
        if rules.model.probability is not None:
            assert (given.probabilities or {}) == pytest.approx(right.probabilities or {}), row


def values(engine, text, name, rows):
    return [answer.values[name] for answer in engines.answers(engine, rb.parse(text), rows)]


@in_both
@pytest.mark.parametrize("seed", range(12))
def test_a_random_rule_base_gives_every_value(engine, seed):
    rules = rb.parse(random_base(seed))
    options = {"name": "own" if seed % 2 else None, "interactive": seed % 3 == 0}

    assert_agrees(engine, rules, random_rows(rules.model, seed, 60), **options)


@in_both
def test_the_entry_points_and_a_predicate_for_each_conclusion(engine):
    every = "[burden-0.5, age-21.0, score-545.0, flags-[], decision-refer, reason-'Low score']"
    goals = [
        f"findall(N-V, decide({ROW}, N, V), All), All == {every}",
        f"classify({ROW}, refer, r2), \\+ classify({ROW}, approve)",
        f"\\+ decide({ROW}, limit, _), \\+ decide({ROW}, income, _)",
        f"burden_of({ROW}, 0.5), score_of({ROW}, 545.0, [r1, r2]), reason_of({ROW}, 'Low score')",
        f"\\+ decision_of({ROW}, approve, _)",
        "catch((decide([income=a], _, _), fail), error(type_error(number, a), _), true)",
    ]

    assert proves(engine, rb.parse(CREDIT).export("prolog"), ", ".join(goals))


@in_both
def test_a_classifier_has_decide_too(engine):
    code = rb.parse("target t: {a, b}\nif x > 1 then a").export("prolog")

    assert proves(engine, code, "decide([x=2], N, V), N-V == t-a, \\+ decide([x=0], _, _)")


@in_both
@pytest.mark.parametrize(
    ("formula", "x", "expected"),
    [
        ("x / 2", 7, 3.5),
        ("1 / (x - 7)", 7, None),
        ("x * x + 1", 2**40, 2.0**80),
        ("floor(x)", -1e300, -1e300),
        ("floor(x)", -0.5, -1),
        ("round(x)", 0.49999999999999994, 0),
        ("round(x)", -2.5, -3),
        ("x + 1", math.inf, math.inf),
        ("min(x - x, 1)", math.inf, None),
        ("if_missing(x - x, 3)", math.inf, 3),
        (" + ".join(["x"] * 300), 1, 300),
    ],
    ids=lambda value: str(value)[:20],
)
def test_arithmetic_is_on_doubles(engine, formula, x, expected):
    text = f"let y = {formula}\nif y > 0 then a"

    assert values(engine, text, "y", [{"x": x}]) == [expected]


@in_both
def test_names_of_built_ins_and_helpers_are_free(engine):
    names = [
        "length",
        "member",
        "write",
        "value",
        "Value",
        "case",
        "is",
        "a b",
        *sorted(TAKEN_STEMS),
    ]
    text = "".join(f"let `{name}` = x + {n}\n" for n, name in enumerate(names))
    text += "target dcg_translate_: {a}\nif `length` > 0 then a"

    assert_agrees(engine, rb.parse(text), [{"x": 1}, {}], interactive=True)


def test_no_helper_is_named_like_the_predicate_of_a_conclusion():
    code = rb.parse(EVERY_POLICY).export("prolog", interactive=True)
    stems = set(re.findall(r"(?m)^(\w+)_(?:of|rule|given|start|odds)\(", code))

    assert stems - TAKEN_STEMS == set(rb.parse(EVERY_POLICY).model.chain.results)


@in_both
def test_a_decision_reads_the_column_of_its_own_name(engine):
    text = "target x: number\nif x > 1 then x * 2\ntarget y: {a}\nif x > 5 then a"

    assert values(engine, text, "y", [{"x": 3}, {"x": 2}]) == ["a", None]


@in_both
def test_a_long_chain_that_uses_each_step_twice_runs(engine):
    lets = (f"let s{n + 1} = (s{n} + s{n}) / 2 + 1\n" for n in range(1000))
    text = "".join(lets) + "if s1000 > 0 then a"

    assert values(engine, text, "s1000", [{"s0": 1}, {}]) == [1001, None]


def test_the_experts_comments_stay_as_they_are():
    text = "# Top.\n\n# Its value(x), or value/2.\nlet y = x + 1\n# Points.\ntarget s: number\n"
    text += "policy sum\nif y > 1 then 2  # Agreed.\ntarget t: {a}\n# Shown.\noutput o: text\n"
    code = rb.parse(text + "if s > 1 then a\n\n# End.\n").export("prolog", name="own")

    for comment in ("Top.", "Its value(x), or value/2.", "Points.", "Agreed.", "Shown.", "End."):
        assert f"% {comment}\n" in code


@in_both
@pytest.mark.parametrize("interactive", [False, True])
def test_named_exports_load_side_by_side(engine, interactive):
    many = "".join(f"if x = {n} and x > 0 then value\n" for n in range(1, 400))
    texts = {"one": CREDIT, "two": CREDIT.replace("start 600", "start 900"), "three": many}
    texts |= {"four": "policy vote\nif value > 1 then classify", None: "otherwise plain"}
    folder = engines.started(engine).folder
    for name, text in texts.items():
        code = rb.parse(text).export("prolog", name=name, interactive=interactive)
        (folder / f"side_{name}.pl").write_text(code)
    goals = [
        *(f"consult(side_{name})" for name in texts),
        f"one_decide({ROW}, score, 545.0), two_decide({ROW}, score, 845.0)",
        "three_classify([x=7], value), four_classify([value=2], classify), classify([], plain)",
    ]
    goal = f"(({', '.join(goals)}) -> halt(0) ; halt(1))"
    option = {"swipl": "-g", "gprolog": "--init-goal"}[engine]

    done = subprocess.run(
        [engine, option, goal], cwd=folder, input="", capture_output=True, text=True, timeout=60
    )

    assert done.returncode == 0
    assert not re.search("(?i)warning|error", done.stdout + done.stderr)


@in_both
def test_verify_checks_the_steps_of_a_named_file(engine, tmp_path):
    rules, file = rb.parse(CREDIT), tmp_path / "credit.pl"
    file.write_text(rules.export("prolog", name="credit").replace("20000.0", "20001.0"))

    assert rb.verify(rules, "prolog", engine=engine, name="credit", cases=200).ok
    assert {m.step for m in rb.verify(rules, file=file, engine=engine).mismatches} == {"limit"}


@pytest.mark.parametrize("name", ["", "Credit", "a-b", "1a", "é", "a\n"])
def test_a_name_that_prolog_cannot_take_is_refused(name):
    with pytest.raises(rb.RulebridgeError, match="cannot start with"):
        rb.parse("otherwise a").export("prolog", name=name)


@in_both
def test_dates_far_apart(engine):
    text = "let d = days(a, b)\nlet y = years(a, b)\nif d > y then x"
    days = [date(1, 1, 1), date(1900, 2, 28), date(1900, 3, 1), date(2000, 2, 29), date.max]

    assert_agrees(engine, rb.parse(text), [{"a": a, "b": b} for a in days for b in days])
