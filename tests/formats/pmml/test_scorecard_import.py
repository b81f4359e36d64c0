"""Scorecards as other tools write them, and arithmetic in any model."""

import math
import random
import re

import pytest

import rulebridge as rb
from tests.formats.pmml.test_reader import (
    BINS,
    CELLS,
    DERIVED,
    call,
    compound,
    derived,
    document,
    random_inputs,
    random_predicate,
    read,
    rule,
    rule_set,
    simple,
    tag,
)
from tests.helpers import engines
from tests.helpers.xml_checks import assert_damage_is_survived, edited, lines

slow = pytest.mark.slow
TRUE = "<True/>"
TYPES = {"x": "double", "z": "double", "n": "integer", "f": "float", "t": "string", "b": "boolean"}


def characteristic(*bins, **more):
    """Each bin is a predicate and its points, which are a number or an expression."""
    attributes = [
        tag("Attribute", test, tag("ComplexPartialScore", points), partialScore=99)
        if isinstance(points, str)
        else tag("Attribute", test, partialScore=points)
        for test, points in bins
    ]
    return tag("Characteristic", *attributes, **more)


def card(
    *parts, fields="", head="", inside=None, mining=None, type="double", version="4.4", **more
):
    inside, mining = inside or {}, mining or {}
    dictionary = [
        tag(
            "DataField",
            inside.get(name, ""),
            name=name,
            optype="categorical" if name in "tb" else "continuous",
            dataType=own,
        )
        for name, own in (TYPES | {"score": type}).items()
    ]
    inputs = [tag("MiningField", name=name, **mining.get(name, {})) for name in TYPES]
    model = tag(
        "Scorecard",
        tag("MiningSchema", tag("MiningField", name="score", usageType="predicted"), *inputs),
        head,
        tag("LocalTransformations", fields) if fields else "",
        tag("Characteristics", *parts),
        **{"functionName": "regression", "useReasonCodes": "false", **more},
    )
    namespace = f"http://www.dmg.org/PMML-{version.replace('.', '_')}"
    whole = "<Header/>", tag("DataDictionary", *dictionary), model
    return tag("PMML", *whole, xmlns=namespace, version=version)


def target(**settings):
    return tag("Targets", tag("Target", **{"field": "score", **settings}))


def between(name, low, high):
    return compound("and", simple(name, "greaterOrEqual", low), simple(name, "lessOrEqual", high))


def among(*texts):
    array = tag("Array", " ".join(texts), type="string")
    return tag("SimpleSetPredicate", array, field="t", booleanOperator="isIn")


def rules_of(*bins, **more):
    return lines(read(card(characteristic(*bins), **more)))


STAIRS = [(simple("x", "lessOrEqual", bound), n) for n, bound in enumerate((10, 20, 30), start=1)]


@pytest.mark.parametrize(
    ("bins", "expected"),
    [
        (
            [(simple("x", "isMissing"), 0), *STAIRS, (TRUE, 4)],
            [
                "x is missing then 0",
                "x <= 10 then 1",
                "10 < x <= 20 then 2",
                "20 < x <= 30 then 3",
                "x > 30 then 4",
            ],
        ),
        (
            [(between("x", 0, 5), 1), (between("x", 5, 9), 2), (TRUE, 3)],
            ["0 <= x <= 5 then 1", "5 < x <= 9 then 2", "x < 0 or x > 9 or x is missing then 3"],
        ),
        (
            [
                (simple("n", "lessThan", 19), 1),
                (between("n", 19, 29), 2),
                (between("n", 30, 39), 3),
                (TRUE, 4),
            ],
            [
                "n < 19 then 1",
                "19 <= n <= 29 then 2",
                "30 <= n <= 39 then 3",
                "n > 39 or n is missing then 4",
            ],
        ),
        (
            [
                (among("p", "q"), 1),
                (among("q", "r"), 2),
                (simple("t", "isNotMissing"), 3),
                (TRUE, 4),
            ],
            [
                "t in {p, q} then 1",
                "t = r then 2",
                "t not in {p, q, r} then 3",
                "t is missing then 4",
            ],
        ),
        (
            [(simple("b", "equal", "true"), 1), (simple("b", "equal", "false"), 2), (TRUE, 3)],
            ["b = true then 1", "b = false then 2", "b is missing then 3"],
        ),
        (
            [
                (compound("and", simple("x", "lessThan", 1), among("p")), 1),
                (simple("x", "lessThan", 1), 2),
                (TRUE, 0),
            ],
            ["x < 1 and t = p then 1", "x < 1 and (t != p or t is missing) then 2"],
        ),
    ],
)
def test_the_rules_are_as_plain_as_the_bins(bins, expected, notes):
    assert rules_of(*bins) == [f"if {line}" for line in expected]
    assert "no Attribute" not in notes.text


def test_a_long_characteristic_on_several_fields_gives_the_first_match():
    grid = [
        (compound("and", simple("x", "lessThan", n), among(f"t{n % 2}")), n) for n in range(1, 41)
    ]

    rules = read(card(characteristic(*grid, name="mix"), initialScore=100))

    assert "then 40" in str(rules)
    assert rules.predict([{"x": 3, "t": "t1"}, {"x": 3, "t": "t0"}, {}]).tolist() == [105, 104, 100]
    assert any("may happen in `mix`" in caveat for caveat in rules.caveats)


def test_a_replacement_puts_missing_values_in_its_bin():
    mining = {"x": {"missingValueReplacement": 15}}

    assert rules_of(*STAIRS[:2], (TRUE, 4), mining=mining) == [
        "if x <= 10 then 1",
        "if 10 < x <= 20 or x is missing then 2",
        "if x > 20 then 4",
    ]


def test_no_match_is_a_caveat_that_names_the_characteristic():
    whole = characteristic(
        (simple("z", "isMissing"), 1), (simple("z", "isNotMissing"), 2), name="z"
    )

    (caveat,) = (
        c for c in read(card(whole, characteristic(*STAIRS, name="age"))).caveats if "no Attr" in c
    )

    assert caveat.endswith("that may happen in `age`")


def test_a_bin_that_no_row_reaches_is_left_out_with_a_note(notes):
    assert rules_of(STAIRS[1], STAIRS[0]) == ["if x <= 20 then 2"]
    assert "no row gets to it" in notes.text


@pytest.mark.parametrize("version", ["4.1", "4.2", "4.3", "4.4"])
def test_reason_codes_are_passed_over_with_a_note(version, notes):
    outputs = (
        tag("OutputField", name="Final", feature="predictedValue", dataType="double"),
        tag("OutputField", name="Why", feature="reasonCode", rank=1, dataType="string"),
    )
    coded = characteristic(STAIRS[0], (TRUE, 0), reasonCode="RC1", baselineScore=5)
    settings = {"useReasonCodes": "true", "reasonCodeAlgorithm": "pointsBelow", "initialScore": 7.0}

    rules = read(card(coded, head=tag("Output", *outputs), version=version, **settings))

    assert (rules.target, lines(rules)) == ("score", ["start 7", "if x <= 10 then 1"])
    assert "reason codes are left out" in notes.text
    assert not any("reason" in caveat for caveat in rules.caveats)


def test_a_scorecard_needs_no_target_field():
    code = card(characteristic(*STAIRS), head=tag("Output", tag("OutputField", name="Final")))

    assert (
        read(edited(code, (' usageType="predicted"', ' usageType="supplementary"'))).target
        == "Final"
    )


def test_a_target_that_changes_nothing_is_passed_over():
    head = target(rescaleFactor="1.0", rescaleConstant=0)

    assert rules_of(*STAIRS, head=head) == rules_of(*STAIRS)


def test_a_derived_field_that_computes_is_a_let():
    ratio = derived("ratio", call("/", "x", "z"))
    bins = (
        (simple("ratio", "lessThan", 0.4), call("*", 0.5, "x")),
        (simple("ratio", "isMissing"), 2),
    )

    rules = read(card(characteristic(*bins), fields=ratio))

    assert "let ratio = x / z" in str(rules)
    assert lines(rules)[0] == "if ratio < 0.4 then 0.5 * x"
    assert any("divisor of zero" in caveat for caveat in rules.caveats)


def test_a_guarded_quotient_is_a_decision():
    guard = call("notEqual", "z", 0, mapMissingTo="false")
    ratio = derived("ratio", call("if", guard, call("/", "x", "z"), 0))

    rules = read(card(characteristic((simple("ratio", "lessThan", 1), 5), (TRUE, 0)), fields=ratio))

    assert rules.predict([{"x": 3, "z": 0}, {"x": 3, "z": 2}, {"z": 2}]).tolist() == [5, 0, 0]


def test_a_rule_set_may_compute_and_compare_fields():
    fields = derived("twice", call("*", "x", 2)) + derived(
        "over", call("greaterOrEqual", "twice", "x"), "boolean"
    )

    rules = read(document(rule_set(rule("a", simple("over", "equal", "true"))), fields))

    assert "let twice = x * 2" in str(rules)
    assert lines(rules) == ["if twice >= x then a", "otherwise c"]


def scoring(points, **more):
    return card(characteristic((TRUE, points)), **more)


@pytest.mark.parametrize(
    ("code", "says"),
    [
        (scoring(0.1, type="float"), "rounds the score to 32 bits"),
        (scoring(0.1, type="integer"), "`integer` score takes no fraction"),
        (scoring(call("+", "x", 1)), "ComplexPartialScore is missing"),
        (
            scoring(
                1,
                head=tag(
                    "Output",
                    tag(
                        "OutputField", call("exp", "score"), name="odds", feature="transformedValue"
                    ),
                ),
            ),
            "worked out from the score",
        ),
    ],
    ids=lambda value: value[:25],
)
def test_where_the_file_may_differ_is_a_caveat(code, says):
    assert any(says in caveat for caveat in read(code).caveats)
    assert not any(says in caveat for caveat in read(scoring(1, type="float")).caveats)


def doubling(function):
    twice = (derived(f"d{n + 1}", function(f"d{n}")) for n in range(60))
    return scoring(
        tag("FieldRef", field="d60"), fields=derived("d0", call("/", "x", "z")) + "".join(twice)
    )


def test_fields_that_use_each_other_twice_stay_small():
    assert len(str(read(doubling(lambda name: call("+", name, name))))) < 3000


def test_a_long_chain_of_fields_is_read():
    chain = (derived(f"d{n + 1}", call("+", f"d{n}", "z")) for n in range(200))
    fields = derived("d0", call("+", "x", 1)) + "".join(chain)

    rules = read(scoring(tag("FieldRef", field="d200"), fields=fields))

    assert rules.predict([{"x": 1, "z": 2}]).tolist() == [402]


def nested(function, depth=60):
    expression = call("/", "x", "z")
    for _ in range(depth):
        expression = function(expression)
    return scoring(expression)


INTEGER = tag("Constant", "2", dataType="integer")


@pytest.mark.parametrize(
    ("code", "says"),
    [
        (scoring(1, functionName="classification"), "import one that does `regression`"),
        (card(characteristic()), "this Characteristic is empty"),
        (scoring(call("exp", "x")), "cannot work out the function `exp`"),
        (scoring(tag("NormContinuous", field="x")), "`NormContinuous` is not supported"),
        (scoring(call("*", "f", 2)), "`f` is a `float` of 32 bits"),
        (scoring(call("+", "t", 2)), "arithmetic on text"),
        (scoring(tag("FieldRef", field="t")), "points are not a number"),
        (
            scoring(call("/", call("if", call("isMissing", "x"), "n", "x"), INTEGER)),
            "divides one integer by another",
        ),
        (scoring(1, head=target(rescaleFactor=2)), "`rescaleFactor` changes the score"),
        (scoring(1, head=target(castInteger="round")), "`castInteger` changes the score"),
        (card(characteristic(*[(compound("or", STAIRS[0][0], among("p")), 1)] * 61)), "over 60"),
        (scoring(1, head=target(rescale=2)), "`rescale` of Target is not supported"),
        (scoring(1, head=tag("Extension", value="WEIGHTED_AVERAGE_SCORE")), "Drools combines"),
        (nested(lambda inner: call("max", inner, "z")), "more than 400 operands or 60 levels"),
        (scoring(call("round", "x")), "cannot work out the function `round`"),
        (scoring(call("sum", "x", "z")), "can test `sum` but"),
        (scoring(call("*", "b", 2)), "can test the boolean `b` but"),
        (scoring(tag("Discretize", *BINS, field="x")), "can test a Discretize but"),
        (scoring(call("+", "x", 1, mapMissingTo=0)), "a mapMissingTo on arithmetic"),
        (
            scoring(
                call("+", "x", 1), mining={"x": {"outliers": "asExtremeValues", "lowValue": 0}}
            ),
            "some of whose values the MiningField replaces",
        ),
    ],
    ids=lambda value: value[:25],
)
def test_what_rules_cannot_say_is_refused_at_its_line(code, says):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s)(?=.*<rules>:\d+).*{says}"):
        read(code)


def random_expression(rng, names, depth=2):
    def inner():
        return random_expression(rng, names, depth - 1)

    if depth == 0 or rng.random() < 0.15:
        if rng.random() < 0.7:
            return tag("FieldRef", field=rng.choice(names))
        return tag("Constant", rng.choice(["2", "-1", "0.1", "2.5"]))
    more = rng.choice([{}] * 8 + [{"defaultValue": 7}]) if depth == 2 else {}
    match rng.randrange(1, 10):
        case 1 | 2:
            function = rng.choice(["min", "max"])
            return call(function, *(inner() for _ in range(rng.randint(1, 3))), **more)
        case 3:
            test = call(
                rng.choice(["lessThan", "notEqual"]), inner(), inner(), mapMissingTo="false"
            )
            return call("if", test, *(inner() for _ in range(rng.randint(1, 2))))
        case 4:
            return call("if", call("isMissing", rng.choice(names)), inner(), inner())
    return call(rng.choice("+-*/"), inner(), inner(), **more)


def random_bin(rng, name):
    low, high = sorted(rng.sample([-1, 0, 1, 2, 3, 9], 2))
    operator = rng.choice(["lessThan", "lessOrEqual", "greaterThan", "equal", "notEqual"])
    plain = simple(name, operator, rng.choice([low, high]))
    lacking = simple(name, "isMissing")
    return rng.choice(
        [plain, plain, between(name, low, high), lacking, compound("or", plain, lacking)]
    )


def random_card(rng, arithmetic):
    names, fields = ["x", "x", "z", "z", "n"], DERIVED
    for name in ("d1", "d2", "d3") if arithmetic else ():
        fields += derived(name, random_expression(rng, names))
        names += [name] * 3
    parts = []
    for _ in range(rng.randint(1, 3)):
        name, is_mixed = (
            rng.choice([*names, "f", "code", "hot", "flag", "filled"]),
            rng.random() < 0.25,
        )
        tests = [random_predicate(rng, 1) if is_mixed else random_bin(rng, name) for _ in range(3)]
        points = [rng.choice([0, 1, 0.1, 0.7, -20, 33.3]) for _ in range(4)]
        if arithmetic and rng.random() < 0.4:
            points[rng.randrange(4)] = random_expression(rng, names, 1)
        parts.append(
            characteristic(*zip(tests + [TRUE] * (rng.random() < 0.9), points, strict=False))
        )
    return card(
        *parts,
        fields=fields,
        initialScore=rng.choice([None, 0.3, 600]),
        **(random_inputs(rng) if rng.random() < 0.5 else {}),
    )


#: `/`, as a function that fails where the divisor is zero. It shows which rows the caveat covers.
FINITE = tag(
    "TransformationDictionary",
    tag(
        "DefineFunction",
        *(
            tag("ParameterField", name=name, optype="continuous", dataType="double")
            for name in "ab"
        ),
        call(
            "if",
            call("equal", "b", 0, mapMissingTo="false"),
            tag("Constant", "zero"),
            call("/", "a", "b"),
        ),
        name="finite",
        optype="continuous",
        dataType="double",
    ),
)


def compared_with_jpmml(seed):
    """How many rows JPMML scores. The rules agree on those, and warn if there are any others."""
    rng = random.Random(seed)
    code = random_card(rng, arithmetic=seed % 3 > 0)
    try:
        rules = read(code)
    except rb.RulebridgeError as error:
        if not re.search("divides one integer by another|rules can test", str(error)):
            raise
        return 0
    cells = CELLS | {"z": [0, 0, 0.3, 2, -4, None], "n": [0, 1, 2, 7, -7, None]}
    rows = [{name: rng.choice(own) for name, own in cells.items()} for _ in range(80)]
    answers = engines.started("jpmml").run(rules.model, code, rows)
    scored, may_be_infinite = 0, any("divisor of zero" in caveat for caveat in rules.caveats)
    failing = code.replace('<Apply function="/"', '<Apply function="finite"')
    failing = failing.replace("</DataDictionary>", "</DataDictionary>" + FINITE)
    checks = (
        engines.started("jpmml").run(rules.model, failing, rows) if may_be_infinite else answers
    )
    for row, answer, check, ours in zip(rows, answers, checks, rules.predict(rows), strict=True):
        if answer.error or check.error or not math.isfinite(answer.label):
            warnings = [own for own in rules.caveats if "JPMML" in own or "no Attribute" in own]
            assert warnings, f"{answer}\n{code}"
        else:
            assert answer.label == ours, f"{answer.label} is not {ours} on {row}\n{rules}"
            scored += 1
    return scored


@slow
def test_random_scorecards_answer_as_in_jpmml():
    assert sum(map(compared_with_jpmml, range(30))) > 1200


def test_a_damaged_scorecard_gives_an_error_and_no_traceback():
    assert_damage_is_survived(random_card(random.Random(4), arithmetic=True), "pmml")
