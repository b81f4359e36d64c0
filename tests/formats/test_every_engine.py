import math
import random
import re
from itertools import product

import pandas as pd
import pytest
from hypothesis import assume, given, note, reject, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.formats import ENGINES
from rulebridge.model import CLOSEST, PICKING_POLICIES
from tests.helpers import engines
from tests.helpers.strategies import models_with_rows
from tests.language.test_text import RELEASED

SQL_FORMS = [
    {},
    {"table": "main.t"},
    {"table": "t", "rule": True},
    {"table": "main.t", "view": "main.v", "probabilities": True},
]
#: The WebAssembly build of ZetaSQL runs out of stack on a CASE of 1,000 rules.
in_roomy_engines = pytest.mark.parametrize(
    "run", ["library", *(e for e in engines.EXPORTS if e.values != ("bigquery",))], indirect=True
)


def pairs():
    for engine in engines.EXPORTS:
        for policy in PICKING_POLICIES.values():
            if (*engine.values, policy) != ("feelin", CLOSEST):
                yield pytest.param(*engine.values, policy, marks=engine.marks)


@pytest.mark.parametrize(("engine", "policy"), list(pairs()))
def test_every_export_equals_predict(engine, policy):
    running = engines.started(engine)
    is_sql = engines.TARGET_OF[engine] == "sql"
    # PostgreSQL raises an error where a distance underflows.
    least = 1e-100 if (engine, policy) == ("postgres", CLOSEST) else 0

    def takes(cell):
        is_tiny = isinstance(cell, float) and 0 < abs(cell) < least
        return pd.isna(cell) or (running.takes(cell) and not is_tiny)

    @settings(
        max_examples=settings().max_examples
        // (4 if engine in engines.SLOW | engines.COMPILERS else 1),
    )
    @given(models_with_rows(policy), st.sampled_from(SQL_FORMS if is_sql else [{}]))
    def agrees(case, options):
        model, rows = case
        rules = rb.RuleSet(model)
        note(str(rules))
        assume(not least or not re.search(r"\de-[1-3]\d\d", str(rules)))
        try:
            code = engines.export(engine, rules, **options)
        except rb.RulebridgeError:
            reject()  # hypothesis fails the test if that is all that happens
        rows = [{name: cell for name, cell in row.items() if takes(cell)} for row in rows]

        answers = running.run(model, code, rows)

        assert [answer.error or answer.label for answer in answers] == rules.predict(rows).tolist()
        shares = rules.predict_proba(rows).to_dict("records")
        for answer, name, own in zip(answers, rules.fired(rows), shares, strict=True):
            assert answer.rule == name or not (answer.rule or options.get("rule"))
            if answer.probabilities or (name and options.get("probabilities")):
                assert answer.probabilities == pytest.approx(own, abs=1e-12)

    agrees()


def test_a_default_alone_is_a_constant(run):
    assert run(rb.parse("# note\notherwise yes  # always"), [{}]) == ["yes"]


def test_a_column_may_be_called_true(run):
    assert run(rb.parse('if "true" = 0 then true'), [{"true": 0}]) == [True]


def test_a_rule_that_cannot_hold_is_passed_over(run):
    rules = rb.parse("attribute r: low < high\nif r < low then a\nif not r < low then b")

    assert run(rules, [{"r": "low"}, {"r": "other"}, {}]) == ["b", "b", None]


def test_thresholds_read_back_as_the_same_double(run):
    rng = random.Random(0)
    cuts = sorted({9.800427, *(round(rng.uniform(0, 10), rng.randint(1, 17)) for _ in range(300))})
    rules = rb.parse("".join(f"if x <= {cut!r} then {i}\n" for i, cut in enumerate(cuts)))
    rows = [{"x": x} for cut in cuts for x in (cut, math.nextafter(cut, 99))]

    *answers, _ = (n for i in range(len(cuts)) for n in (i, i + 1))
    assert run(rules, rows) == [*answers, None]


@in_roomy_engines
def test_long_lists_chains_and_sets(run):
    tests = [f"x = {n}" for n in range(1200)]
    rules = rb.parse(
        f"if {' or '.join(tests)} then 1\n"
        f"if at least 1200 of ({', '.join(tests).replace('=', '>')}) and x < 2000 then 2\n"
        f"if c in {{{', '.join(f'v{n}' for n in range(3000))}}} then 3\n"
        + "".join(f"if x = {n} then {n}\n" for n in range(3000, 5000))
    )

    assert run(rules, [{"x": 1199}, {"x": 1200}, {"c": "v2999"}, {"x": 4999}]) == [1, 2, 3, 4999]


@pytest.mark.parametrize(
    ("layer", "depth"),
    [("x > 0 and (x < 0 or {})", 10), ("at least 1 of (x < 0, {})", 10)],
)
def test_deep_conditions_run_or_are_refused(run, layer, depth):
    condition = "x in {1, 2}"
    for _ in range(depth):
        condition = layer.format(condition)

    assert run(rb.parse(f"if {condition} then a"), [{"x": 1}, {"x": 3}]) == ["a", None]
    with pytest.raises(rb.RulebridgeError, match="SQLite cannot read a condition as deeply nested"):
        rb.parse(f"if {layer.format(condition)} then a").export("sql")


@pytest.mark.parametrize("target", ENGINES)
def test_names_and_comments_reach_the_export(target):
    code = rb.load(RELEASED).export(target)

    for text in ("large", "Required by the regulator.", "in euros", "Every construct of format 1"):
        assert text in code


@pytest.mark.parametrize(
    ("text", "target", "says"),
    [
        ("if a > 1 and A > 1 then x", "sql", "`a` and `A` for the same"),
        ('if a = "x\\u0000" then x', "sql", "cannot hold the character"),
        ('if a = "x\\u0000" then x', "prolog", "cannot hold the character"),
        ('if a = "x\\b" then x', "clips", "cannot hold the character"),
        ("if a = 1 then 0.5\notherwise 9007199254740993", "sql", "would round the class"),
        ("otherwise a", "cobol", "choose from `sql`"),
    ],
)
def test_what_a_target_cannot_hold_is_refused(text, target, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse(text).export(target)


@pytest.mark.parametrize("engine", engines.EXPORTS)
def test_long_whole_classes_are_exact_or_refused(engine):
    #: The least class that the engine's export refuses.
    limits = {"node": 2**53 + 1, "jpmml": 2**53 + 1, "feelin": 2**53 + 1, "python": math.inf}
    limits |= {"swipl": 2**60, "gprolog": 2**60, "cc": 2**53 + 1, "java": 2**53 + 1}
    options = {"table": "t", "probabilities": True} if engines.TARGET_OF[engine] == "sql" else {}
    policies = ["first", "vote"] if engine == "feelin" else list(PICKING_POLICIES.values())

    for high, policy in product([2**53, 2**53 + 1, 2**60 - 1, 2**60, 2**63 - 1, 2**63], policies):
        rules = rb.parse(
            f"attribute x: {{a, b, c}}\npolicy {policy}\n"
            f"if x = a then {high}\nif x = b then {high - 1}\nif x = c then {-high}"
        )
        if high >= limits.get(engine, 2**63):
            with pytest.raises(rb.RulebridgeError, match=f"(?s){high}.*in quotes"):
                engines.export(engine, rules)
            continue
        answers = engines.answers(engine, rules, [{"x": x} for x in "abc"], **options)
        assert [answer.label for answer in answers] == [high, high - 1, -high]


def test_an_option_of_another_target_is_refused():
    with pytest.raises(rb.RulebridgeError, match="python export has no option `dialect`"):
        rb.parse("otherwise a").export("python", dialect="duckdb")


@pytest.mark.parametrize("engine", ["library", "python", "swipl", "clipspy"])
def test_an_iso_timestamp_counts_as_the_day_that_it_shows(engine):
    rules = rb.parse("if d = 2024-01-01 then a\nif d > 2024-01-01 then b")
    rows = [{"d": "2024-01-01T23:30:00-08:00"}, {"d": "2024-01-02 00:00"}, {"d": ""}]

    assert engines.get(engine)(rules, rows) == ["a", "b", None]


@pytest.mark.parametrize("policy", ["first", "vote"])
@in_roomy_engines
def test_two_thousand_rules(run, policy):
    rng = random.Random(0)

    def rule():
        x, y, low = *rng.sample(range(8), 2), rng.randrange(990) / 10
        tests = f"{low} < x{x} <= {low + 0.7:.1f} and x{y} > {rng.randrange(99)}"
        return f"if {tests} and c = {rng.choice('uvwxyz')} then k{rng.randrange(5)}\n"

    rules = rb.parse(f"policy {policy}\n{''.join(rule() for _ in range(2000))}otherwise k0")
    rows = [
        {"c": rng.choice("uvwxyz"), **{f"x{i}": rng.randrange(1000) / 10 for i in range(8)}}
        for _ in range(60)
    ]

    assert run(rules, rows) == rules.predict(rows).tolist()
