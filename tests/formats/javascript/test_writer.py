import json
import re

import pytest
from hypothesis import given

import rulebridge as rb
from rulebridge.formats.running import EngineError
from rulebridge.model import PICKING_POLICIES
from tests.helpers import engines
from tests.helpers.strategies import WRONG, models_with_rows
from tests.language.test_text import RELEASED


def evaluated(rules, expression):
    """The value of a JavaScript expression that stands in the module, after the export."""
    node = engines.started("node")
    script = f"{rules.export('javascript')}\nconsole.log(JSON.stringify({expression}));"
    return json.loads(node.call("node", "--input-type=module", stdin=script).stdout)


def deployed(code, rows):
    return engines.started("node").run(rb.parse("if x > 1 then a").model, code, rows)


@given(models_with_rows())
def test_javascript_gives_the_same_probabilities_and_rule(case):
    model, rows = case
    rules = rb.RuleSet(model)

    answers = engines.answers("node", rules, rows)

    shares = rules.predict_proba(rows).to_numpy()
    for answer, name, own in zip(answers, rules.fired(rows), shares, strict=True):
        assert (answer.error, answer.rule) == (None, name)
        assert answer.probabilities == (name and dict(zip(rules.classes, own, strict=True)))


def test_javascript_gives_the_same_typicality():
    rules = rb.load(RELEASED.with_name("format-1-closest.rules"))
    rows = [{"shape": "round", "size": "small", "bounce": n / 7} for n in range(-9, 300, 11)]

    assert evaluated(rules, f"{json.dumps(rows)}.map(typicality)") == list(rules.typicality(rows))


def test_javascript_explains_as_python_does():
    rules = rb.parse(f"if {' and '.join(f'x != {n}' for n in range(40))} then a")
    explain = engines.python_module(rules)["explain"]

    assert evaluated(rules, "[{x: -1}, {}].map(explain)") == [explain({"x": -1}), explain({})]


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_javascript_throws_on_a_wrong_type_even_after_the_deciding_rule(condition, value):
    rules = rb.parse(f"if y = 1 then a\nif {condition} then b")

    (answer,) = engines.answers("node", rules, [{"y": 1, "x": value}])

    assert answer.error.startswith('TypeError: "x" must be')


@pytest.mark.parametrize(
    ("condition", "values"),
    [
        ("x > 1", ["2", " 2 ", "1.", ".5", "+1e1", "-inf", "Infinity", "nan", " ", "0x10", True]),
        ("x = true", [1, 0, 1.0, 2, "TRUE", "false", "1", "yes", ""]),
        ("x = a", ["a", "a ", "", 0, False, float("nan")]),
        ("x is missing", ["", " ", 0, False, float("nan"), None]),
        ("x > 2024-02-28", ["2024-02-29T23:59-08:00", "2024-02-28 23:59", "0001-01-01", ""]),
        ("x > 2024-02-28", ["2023-02-29", "2024-13-01", "0000-01-01", "2024-03-01x", 20240301]),
    ],
)
def test_javascript_takes_and_rejects_what_python_does(condition, values):
    rules, rows = rb.parse(f"if {condition} then a\notherwise b"), [{"x": x} for x in values]

    ours, theirs = (
        [(answer.label, bool(answer.error)) for answer in engines.answers(engine, rules, rows)]
        for engine in ("node", "python")
    )

    assert ours == theirs


def test_javascript_values_of_its_own():
    rules = rb.parse("if x > 1 then a\nif x is missing then b")
    rows = "[{x: 2n}, {x: undefined}, new (class { get x() { return 2; } })(), Object.create(null)]"

    assert evaluated(rules, f"{rows}.map(predict)") == ["a", "b", "a", "b"]


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ("{d: new Date(2024, 0, 1)}", '"d" must be a date as text, YYYY-MM-DD, not a Date'),
        ("new Map([['d', '2024-01-01']])", "a row must be an object, not Map"),
        ("[{d: '2024-01-01'}]", "a row must be an object, not Array"),
        ("null", "a row must be an object, not Null"),
    ],
)
def test_javascript_throws_where_it_could_only_guess(row, says):
    with pytest.raises(EngineError, match=f"TypeError: {says}"):
        evaluated(rb.parse("if d = 2024-01-01 then a"), f"predict({row})")


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
def test_javascript_names_that_objects_or_the_module_have(policy):
    names = ["constructor", "__proto__", "toString", "undefined", "await", "readNumber", "row"]
    names += ["checkRow", "fired", "votes", "relativeSimilarity", "sum", "NaN", "Math", "Number"]
    rules = rb.parse(f"policy {policy}\n" + "".join(f"{n}: if {n} > 0 then {n}\n" for n in names))
    rows = [{name: 1} for name in names]

    answers = engines.answers("node", rules, rows)

    assert [(a.label, a.rule, a.probabilities[a.label]) for a in answers] == [
        (name, name, 1) for name in names
    ]


def test_javascript_can_stand_in_a_script_element():
    texts = [
        "</script>",
        "</SCRIPT ",
        "<!--",
        "<script>",
        "\u2028",
        "\u2029",
        "\0",
        "a" * 55 + "</b",
    ]
    rules = rb.parse(
        "".join(
            f"# </script> <!-- <Script\n{q}: if {q} = {q} then {q}\n"
            for q in map(json.dumps, texts)
        )
    )

    assert not re.search("(?i)</|<!--|<script|[\u2028\u2029\0]", rules.export("javascript"))
    assert engines.get("node")(rules, [{text: text} for text in texts]) == texts


def test_javascript_refuses_a_class_that_a_double_cannot_hold():
    large = rb.parse(f"if x = 1 then {2**53}\notherwise 1.2345678901234567e20")

    assert engines.get("node")(large, [{"x": 1}, {}]) == list(large.classes)
    with pytest.raises(rb.RulebridgeError, match="would round the number 9007199254740993"):
        rb.parse("otherwise 9007199254740993").export("javascript")


def test_node_needs_only_predict_and_ignores_what_is_printed():
    code = """console.log("[é"); setInterval(() => {}, 1000);
        export const predict = (row) => (console.log(row), row.x.toFixed() && "a");"""

    good, bad = deployed(code, [{"x": 1}, {}])

    assert (good.label, good.rule, good.probabilities, good.error) == ("a", None, None, None)
    assert re.fullmatch(r"TypeError: .* \(line 2\)", bad.error)


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("\nexport function predict( {;", r"(?s)rules.mjs:2.*SyntaxError"),
        ("throw new Error('no')", r"Error: no \(line 1\)"),
        ("function predict() {}", "exports no function `predict`"),
        ("process.exit(0)", "ended the program"),
    ],
)
def test_javascript_that_does_not_load_is_an_engine_error(code, says):
    with pytest.raises(EngineError, match=says):
        deployed(code, [{}])
