import math
import random
from xml.sax.saxutils import quoteattr

import pandas as pd
import pytest
from hypothesis import given, settings
from lxml import etree

import rulebridge as rb
from tests.helpers.imports import assert_came_back, assert_same_answers
from tests.helpers.paths import SHARED
from tests.helpers.strategies import models_with_rows
from tests.helpers.xml_checks import (
    assert_answers_as,
    assert_cuts_are_refused,
    assert_damage_is_survived,
    edited,
    lines,
    saved_again,
)

slow = pytest.mark.slow
SAMPLES = SHARED / "peer-output"
FIRST = """# Agreed in March.

target decision: {no, yes}

attribute age: number  # in years
attribute job: {chef, clerk}
attribute since: date

# The law.
locked minors: if age < 18 then no [no 12]
steady: if job in {chef, clerk} and since < 2024-01-01 then yes
if at least 2 of (age > 30, job = chef, since is missing) then yes
otherwise no

expect no when age = 17

# The end.
"""
VOTE = """policy vote
old: if age > 30 then yes weight 3
chef: if job = chef then no weight 3
young: if age < 40 and job is missing then yes
otherwise ask
"""
CLOSEST = """attribute age: number 0..100
attribute job: {chef, clerk}
policy closest
old: if like (age >= 60: 2, job = chef) by 2/3 then yes
clerk: if like (job = clerk: required, age = 30) by 1/2 then no
otherwise ask
"""
ROWS = [{"age": a, "job": j} for a in (17, 25, 35, 45, 70, None) for j in ("chef", "clerk", None)]


def exported(text):
    return rb.parse(text).export("pmml")


def read(code):
    return rb.parse(code, "pmml")


def tag(name, /, *children, **attributes):
    written = "".join(f" {k}={quoteattr(str(v))}" for k, v in attributes.items() if v is not None)
    return f"<{name}{written}>{''.join(children)}</{name}>\n"


def simple(field, operator, value=None):
    return tag("SimplePredicate", field=field, operator=operator, value=value)


def compound(operator, *parts):
    return tag("CompoundPredicate", *parts, booleanOperator=operator)


def rule(score, predicate="<True/>", **more):
    return tag("SimpleRule", predicate, score=score, **more)


def node(predicate, *children, **more):
    return tag("Node", predicate, *children, **more)


def rule_set(*rules, criterion="firstHit", default="c"):
    method = tag("RuleSelectionMethod", criterion=criterion)
    return tag("RuleSet", method, *rules, defaultScore=default, defaultConfidence=1)


def values(*texts, **more):
    return "".join(tag("Value", value=text, **more) for text in texts)


def document(body, derived="", *, inside=None, mining=None, version="4.4", **settings):
    """A model on a double, a float, a text and a boolean field."""
    fields = {"x": "double", "f": "float", "t": "string", "b": "boolean"}
    inside, mining = inside or {}, mining or {}
    optypes = {name: "continuous" if name in "xf" else "categorical" for name in fields}
    dictionary = [
        tag("DataField", inside.get(name, ""), name=name, optype=optypes[name], dataType=type)
        for name, type in fields.items()
    ]
    target = tag("DataField", values(*"abc"), name="y", optype="categorical", dataType="string")
    schema = [tag("MiningField", name=name, **mining.get(name, {})) for name in fields]
    model = tag(
        "RuleSetModel" if body.startswith("<RuleSet") else "TreeModel",
        tag("MiningSchema", tag("MiningField", name="y", usageType="predicted"), *schema),
        tag("LocalTransformations", derived) * bool(derived),
        body,
        **{"functionName": "classification", **settings},
    )
    namespace = f"http://www.dmg.org/PMML-{version.replace('.', '_')}"
    parts = ("<Header/>", tag("DataDictionary", *dictionary, target), model)
    return tag("PMML", *parts, xmlns=namespace, version=version)


def derived(name, expression, type="double"):
    optype = "continuous" if type in ("double", "float") else "categorical"
    return tag("DerivedField", expression, name=name, optype=optype, dataType=type)


def call(function, *arguments, **more):
    """A word is a field, and a number a constant."""
    elements = [
        tag("Constant", str(each), dataType="double")
        if not isinstance(each, str)
        else each
        if each.startswith("<")
        else tag("FieldRef", field=each)
        for each in arguments
    ]
    return tag("Apply", *elements, function=function, **more)


@given(models_with_rows())
def test_an_export_comes_back(case):
    rules = rb.RuleSet(case[0])

    assert_came_back(read(rules.export("pmml")), rules, case[1])


@settings(max_examples=settings().max_examples // 3)
@given(models_with_rows())
def test_it_does_so_after_a_tool_has_saved_it(case):
    rules = rb.RuleSet(case[0])
    code = saved_again(rules.export("pmml"), "http://www.dmg.org/PMML-4_3")

    assert_came_back(read(code), rules, case[1])


@pytest.mark.parametrize("text", [FIRST, VOTE, CLOSEST])
def test_nothing_is_lost_or_piles_up_and_there_is_nothing_to_note(text, notes):
    code = exported(text)

    assert read(code).export("pmml") == code
    assert notes.messages == []


@pytest.mark.parametrize("policy", ["first", "vote"])
def test_the_deepest_condition_comes_back(policy, notes):
    condition = "x > 1"
    for level in range(38):
        condition = f"at least 2 of (y{level} > 1, z = a, {condition})"
    rules = rb.parse(f"policy {policy}\nif {condition} then a")

    assert lines(read(rules.export("pmml"))) == lines(rules)
    assert notes.messages == []


@pytest.mark.parametrize("text", [FIRST, VOTE])
def test_the_extensions_hold_no_logic(text):
    root = etree.fromstring(exported(text).encode())
    etree.strip_elements(root, "{*}Extension")

    assert_same_answers(read(etree.tostring(root).decode()), rb.parse(text))


def test_edits_come_back():
    root = etree.fromstring(exported(FIRST).encode())
    minors, steady, third, _ = root.iterfind(".//{*}SimpleRule")
    steady.addnext(minors)
    third.getparent().remove(third)
    added = "<!-- Rare. -->" + rule("ask", simple("job", "notEqual", "chef"), id="other")
    code = edited(
        etree.tostring(root).decode(),
        ('value="18"', 'value="21"'),
        ("20240101", "20230615"),
        ('id="steady" score="yes"', 'id="steady" score="no"'),
        ('<SimpleRule id="otherwise"', added + '<SimpleRule id="otherwise"'),
    )

    assert lines(read(code))[:6] == [
        "steady: if job in {chef, clerk} and since < 2023-06-15 then no",
        "# The law.",
        "locked minors: if age < 21 then no [no 12]",
        "# Rare.",
        "other: if job != chef then ask",
        "otherwise no",
    ]


def with_a_new_vote(code):
    vote = derived("new", call("if", call("lessThan", "age", 20, mapMissingTo="false"), 9, 0))
    tests = simple("new", "greaterThan", 0), simple("leads(no)", "equal", "true")
    return edited(
        code,
        ("<LocalTransformations>", "<LocalTransformations>" + vote),
        ('<FieldRef field="vote(chef)"/>', call("sum", "vote(chef)", "new")),
        ('<SimpleRule id="chef"', rule("no", compound("and", *tests)) + '<SimpleRule id="chef"'),
    )


def with_the_tie_turned(code):
    root = etree.fromstring(code.encode())
    root.find(".//{*}RuleSelectionMethod").addnext(root.find(".//{*}SimpleRule[@id='chef']"))
    return etree.tostring(root).decode()


@slow
@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (VOTE, with_a_new_vote),
        (VOTE, with_the_tie_turned),
        (VOTE, lambda code: edited(code, (">3<", ">2<"), (">30<", ">20<"))),
        (VOTE, lambda code: edited(code, ('score="no"', 'score="ask"'))),
        (CLOSEST, lambda code: edited(code, (">clerk<", ">chef<"), ('score="yes"', 'score="no"'))),
        (CLOSEST, lambda code: code.replace(">60.0<", ">80<")),
    ],
)
def test_an_edited_vote_or_similarity_answers_as_in_jpmml(text, edit):
    code = edit(exported(text))

    assert_answers_as("jpmml", code, read(code), ROWS)
    assert read(code).predict(ROWS).tolist() != rb.parse(text).predict(ROWS).tolist()


@pytest.mark.parametrize(
    ("text", "old", "new", "says"),
    [
        (FIRST, "$1$2$3", "$1$3$2", "`day` is not as rulebridge writes it"),
        (FIRST, "20240101", "20240132", 'no day of the calendar.*value="20240132"'),
        (FIRST, 'feature="predictedValue"', 'feature="entityId"', "not simply the class"),
        (FIRST, '<MiningField name="age"/>', "", "not an input"),
        (FIRST, 'field="age" operator', 'field="aeg" operator', "did you mean `age`"),
        (FIRST, 'value="18"', 'value="1,8"', "`1,8` is not a number"),
        (FIRST, '"chef" "clerk"', '"chef" "clerk', "do not pair up"),
        (FIRST, "<RuleSet>", '<RuleSet defaultScor="no">', "did you mean `defaultScore`"),
        (FIRST, "<Array type=", "<Array typ=", "has no `type`"),
        (FIRST, "<True/>", "<True/><False/>", "2 predicates"),
        (FIRST, "</RuleSet>", "<simpleRule/></RuleSet>", "did you mean `SimpleRule`"),
        (FIRST, "</RuleSet>", "SimpleRule/></RuleSet>", "stray text"),
        (FIRST, "<PMML ", '<!DOCTYPE PMML [<!ENTITY e "text">]><PMML ', "DOCTYPE"),
        (FIRST, "<True/>", "<a>" * 300, "nested over 256 deep"),
        (VOTE, 'function="max"', 'function="min"', "expected a plain FieldRef"),
        (VOTE, '<FieldRef field="vote(young)"/>', "", "leaves out"),
        (VOTE, 'field="vote(young)"/>', 'field="vote(old)"/>', "twice"),
        (VOTE, 'id="young" score="yes"', 'id="young" score="no"', "share one total"),
        (VOTE, "<SimpleRule ", rule("no") + "<SimpleRule ", "a class leads"),
        (VOTE, ">3<", ">2.5<", "whole number"),
        (CLOSEST, '<Apply function="+">', '<Apply function="-">', "`add2` is not as"),
        (CLOSEST, '<Apply function="/">', '<Apply function="*">', "`scale` is not as"),
        (CLOSEST, ">60.0<", ">50<", "do not fit its declared range"),
        (CLOSEST, 'name="range"', 'name="other"', "range of `age` is not declared"),
        (CLOSEST, 'operator="lessThan" value="0"', 'operator="lessThan" value="1"', "lessThan 0"),
    ],
)
def test_an_edit_that_rules_cannot_follow_is_refused_at_its_line(text, old, new, says):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s)(?=.*<rules>:\d+).*{says}"):
        read(edited(exported(text), (old, new)))


CELLS = {
    "x": [-1, 0.1, 1, 1.5, 2, 3, 9, None, None],
    "f": [0.1, 0.100000005, 0.10000001, 0.09999999, 1, 1.00000001, 2, 3, None, None],
    "t": ["p", "q", "r s", "unseen", "?", None],
    "b": [True, False, None],
}
BINS = [
    tag("DiscretizeBin", tag("Interval", closure="openClosed", **margins), binValue=value)
    for value, margins in [("p", {"rightMargin": 1}), ("q", {"leftMargin": 1.5, "rightMargin": 3})]
]
TABLE = tag("InlineTable", *(f"<row><k>{k}</k><v>{v}</v></row>" for k, v in ("p1", "q3")))
PAIR = tag("FieldColumnPair", field="t", column="k")
NUMBERS = {
    "narrow": derived("narrow", tag("FieldRef", field="x"), "float"),
    "wide": derived("wide", tag("FieldRef", field="f")),
    "flag": derived("flag", tag("FieldRef", field="b")),
    "filled": derived(
        "filled", call("if", call("isMissing", "x"), 2, "x", invalidValueTreatment="asIs")
    ),
    "hot": derived("hot", tag("NormDiscrete", field="t", value="p")),
    "code": derived("code", tag("MapValues", PAIR, TABLE, outputColumn="v", defaultValue=2)),
}
DERIVED = "".join(NUMBERS.values()) + derived(
    "bin", tag("Discretize", *BINS, field="x", mapMissingTo="q"), "string"
)
ORDERS = ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"]


def random_predicate(rng, depth=2):
    name = rng.choice(["x", "x", "x", "f", "t", "t", "b", "bin", *NUMBERS])
    texts = {"t": ["p", "q", "r s"], "bin": ["p", "q"], "b": ["true", "false"]}
    match rng.randrange(10):
        case 0 | 1 | 2 if depth:
            parts = [random_predicate(rng, depth - 1) for _ in range(rng.randint(2, 3))]
            return compound(rng.choice(["and", "or", "xor", "surrogate"]), *parts)
        case 3:
            presence = [simple(name, "isMissing"), simple(name, "isNotMissing")]
            return rng.choice([*presence, "<True/>", "<False/>"])
        case 4:
            array = tag("Array", ' p "r s" ', type="string", n=2)
            operator = rng.choice(["isIn", "isNotIn"])
            return tag("SimpleSetPredicate", array, field="t", booleanOperator=operator)
    operator = rng.choice(["equal", "notEqual", *ORDERS * (name not in texts)])
    return simple(name, operator, rng.choice(texts.get(name, [0.1, 1, 2, 3])))


def random_node(rng, depth, predicate, id):
    size = rng.randint(2, 3) if depth and rng.random() < 0.8 else 0
    children = [random_node(rng, depth - 1, random_predicate(rng), f"{id}{n}") for n in range(size)]
    default = f"{id}{rng.randrange(size)}" if size else None
    return node(predicate, *children, id=id, score=rng.choice("abc"), defaultChild=default)


def random_inputs(rng):
    """Missing, invalid and outlying values, with all that a MiningField may do about them."""
    invalid = {"invalidValueTreatment": rng.choice(["asIs", "asMissing"])}
    outliers = rng.choice(["asIs", "asMissingValues", "asExtremeValues"])
    interval = tag("Interval", closure="closedOpen", leftMargin=0, rightMargin=9)
    return {
        "inside": {
            "x": rng.choice(["", interval]),
            "t": rng.choice(["", values("p", "q", "r s") + values("?", property="missing")]),
        },
        "mining": {
            "x": {"missingValueReplacement": rng.choice([None, 1.5]), **invalid}
            | {"outliers": outliers, "lowValue": 1, "highValue": 2},
            "f": {"missingValueReplacement": rng.choice([None, 0.1])},
            "t": {"missingValueReplacement": rng.choice([None, "q"]), **invalid},
        },
    }


def agrees_with_jpmml(rng, body, **settings):
    code = document(body, DERIVED, **(random_inputs(rng) if rng.random() < 0.5 else {}), **settings)
    rows = [{name: rng.choice(cells) for name, cells in CELLS.items()} for _ in range(80)]
    assert_answers_as("jpmml", code, read(code), rows)


@slow
def test_random_rule_sets_answer_as_in_jpmml():
    rng = random.Random(0)
    for _ in range(settings().max_examples // 2):
        rules = [rule(rng.choice("ab"), random_predicate(rng)) for _ in range(4)]
        inner = tag("CompoundRule", random_predicate(rng), *rules[1:3])
        agrees_with_jpmml(rng, rule_set(rules[0], inner, rules[3]))


@slow
@pytest.mark.parametrize("ending", ["returnNullPrediction", "returnLastPrediction"])
@pytest.mark.parametrize("missing", ["none", "nullPrediction", "lastPrediction", "defaultChild"])
def test_random_trees_answer_as_in_jpmml(missing, ending):
    rng = random.Random(missing + ending)
    for _ in range(settings().max_examples // 10):
        root = random_node(rng, 3, "<True/>", "n")
        agrees_with_jpmml(rng, root, missingValueStrategy=missing, noTrueChildStrategy=ending)


def counts(**rows):
    return "".join(tag("ScoreDistribution", value=k, recordCount=n) for k, n in rows.items())


TREE = node(
    "<True/>",
    node(simple("x", "lessOrEqual", 5), counts(a=9, b=1, c=0), id="low"),
    node(
        simple("x", "greaterThan", 5),
        node(simple("t", "equal", "p"), score="b", id="p"),
        node(simple("t", "notEqual", "p"), score="c", id="other"),
        score="b",
        id="high",
        defaultChild="p",
    ),
    score="a",
    defaultChild="low",
)
LOW, HIGH = (
    "if x <= 5 then a [a 9, b 1]",
    ["if x > 5 and t = p then b", "if x > 5 and t != p then c"],
)
LAST = [LOW, *HIGH, "if x > 5 then b", "otherwise a"]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("none", [LOW, *HIGH]),
        ("nullPrediction", [LOW, *HIGH]),
        ("lastPrediction", LAST),
        ("weightedConfidence", LAST),
        ("defaultChild", [HIGH[1], "if x > 5 then b", "otherwise a [a 9, b 1]"]),
    ],
)
def test_a_tree_reads_as_a_person_would_write_it(strategy, expected, notes):
    assert lines(read(document(TREE, missingValueStrategy=strategy, version="3.2"))) == expected
    assert ("blends several leaves" in notes.text) == (strategy == "weightedConfidence")


WEIGHED = [
    rule("b", simple("x", "greaterThan", 0), weight=0.5),
    rule("a", simple("x", "greaterThan", 1), weight=0.75),
    rule("b", simple("x", "greaterThan", 2), weight=0.75),
]


def test_under_weighted_max_the_heaviest_and_then_the_earliest_rule_decides(notes):
    rules = read(document(rule_set(*WEIGHED, criterion="weightedMax")))

    assert rules.predict([{"x": x} for x in range(4)]).tolist() == ["c", "b", "a", "a"]
    assert "JPMML answers otherwise" in notes.text


@slow
def test_a_weighted_sum_is_a_vote(notes):
    code = document(rule_set(*WEIGHED, criterion="weightedSum"))

    assert lines(read(code))[:2] == ["if x > 0 then b weight 2", "if x > 1 then a weight 3"]
    assert "multiplied by 4" in notes.text
    assert_answers_as("jpmml", code, read(code), [{"x": x} for x in (0, 1, 2, 3, None)])


def test_ordinal_values_are_compared_in_their_listed_order():
    body = rule_set(rule("a", simple("t", "greaterThan", "poor")))
    code = document(body, inside={"t": values("poor", "fair", "good")})

    rules = read(edited(code, ('"t" optype="categorical"', '"t" optype="ordinal"')))

    assert lines(rules)[0] == "if t >= fair then a"


def test_a_decimal_is_rounded_to_a_float_in_one_step():
    halfway = 1 + 2**-24
    body = rule_set(rule("a", simple("f", "lessOrEqual", f"{halfway:.24f}1")))

    assert read(document(body)).predict([{"f": math.nextafter(halfway, 2)}]).tolist() == ["a"]


def on(name, expression):
    return document(rule_set(rule("a", simple(name, "greaterThan", 0))), expression)


DOUBLING = derived("d0", call("isMissing", "x"), "boolean") + "".join(
    derived(f"d{n + 1}", call("and", f"d{n}", f"d{n}")) for n in range(40)
)


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("<html/>", "not PMML"),
        (document(TREE, functionName="regression"), "does `regression`"),
        (document(TREE).replace("TreeModel", "MiningModel"), "not a list of rules"),
        (document(TREE, missingValueStrategy="other"), "missingValueStrategy=`other`"),
        (document(node("<True/>")), "this leaf has no class"),
        (document(rule_set(rule("a", simple("t", "lessThan", "p")))), "no place in an order"),
        (document(rule_set(rule("a", weight=1 / 3), criterion="weightedSum")), "fewer digits"),
        (document(rule_set(rule("a", weight=-1), criterion="weightedSum")), "weight above 0"),
        (on("d", derived("d", call("ln", "x"))), "cannot work out the function `ln`"),
        (on("d", derived("d", call("+", "x", "f"))), "`f` is a `float` of 32 bits"),
        (on("d", derived("d", call("isIn", "x", "f"))), "only among constants"),
        (on("d", derived("d", tag("FieldRef", field="t"))), "convert no types"),
        (on("d", derived("d", tag("FieldRef", field="d"))), "derived from itself"),
        (on("d40", DOUBLING), "far too long"),
    ],
    ids=lambda value: value[:30],
)
def test_what_rules_cannot_say_is_refused(code, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        read(code)


@pytest.mark.parametrize(
    "code",
    [
        *map(exported, (FIRST, VOTE, CLOSEST)),
        document(random_node(random.Random(1), 2, "<True/>", "n"), DERIVED),
    ],
    ids=["first", "vote", "closest", "tree"],
)
def test_a_damaged_file_gives_an_error_and_no_traceback(code):
    assert_cuts_are_refused(code, "pmml")
    assert_damage_is_survived(code, "pmml", settings().max_examples * 2)


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="no public data")
@pytest.mark.parametrize(
    ("name", "data"), [("pmml-ruleset-credit", "credit-messy"), ("pmml-tree-iris", "iris")]
)
def test_sklearn2pmml_files_give_jpmmls_predictions(name, data):
    given = rb.load(SAMPLES / f"{name}.pmml").predict(rb.read_table(SAMPLES / f"data/{data}.csv"))

    assert given.tolist() == pd.read_csv(SAMPLES / f"{name}.pred.csv")["prediction"].tolist()
