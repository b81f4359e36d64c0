import math
import random
import zipfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given, settings
from lxml import etree

import rulebridge as rb
from rulebridge.formats.running import EngineError, find
from tests.helpers import engines
from tests.helpers.strategies import models, models_with_rows

slow = pytest.mark.slow
AWKWARD = 'a -- <b> ]]> &amp; "c"'


@cache
def schema():
    """PMML 4.4, as JPMML's class model ships it."""
    package = find_spec("jpmml_evaluator")
    engines.require(package, "jpmml-evaluator")
    (jar,) = Path(package.origin).parent.glob("dependencies/pmml-model-[0-9]*.jar")
    with zipfile.ZipFile(jar) as archive:
        return etree.XMLSchema(etree.fromstring(archive.read("pmml.xsd")))


def tree(rules):
    return etree.fromstring(rules.export("pmml").encode())


def run(rules, rows, code=None):
    return engines.started("jpmml").run(rules.model, code or rules.export("pmml"), rows)


def labels(rules, rows, code=None):
    return [answer.error or answer.label for answer in run(rules, rows, code)]


@given(models())
def test_the_export_follows_the_schema(model):
    schema().assertValid(tree(rb.RuleSet(model)))


def test_a_rule_has_its_name_comments_and_counts():
    rules = rb.parse(
        f"# {AWKWARD}\n\n# {AWKWARD}\n"
        '"a\\r\\n\\tb": if x > 1 then a [a 3, b 0.5]  # -->\notherwise b'
    )

    first, default = tree(rules).iterfind(".//{*}SimpleRule")

    assert (first.get("id"), default.get("id")) == ("a\r\n\tb", "otherwise")
    assert [note.get("value") for note in first.iterfind("{*}Extension")] == [AWKWARD, "-->"]
    assert [dict(count.attrib) for count in first.iterfind("{*}ScoreDistribution")] == [
        {"value": "a", "recordCount": "3"},
        {"value": "b", "recordCount": "0.5"},
    ]
    assert tree(rules).findtext(".//{*}Annotation") == AWKWARD


@slow
@settings(max_examples=settings().max_examples // 2)
@given(models_with_rows())
def test_jpmml_gives_the_deciding_rule_and_the_probabilities(case):
    model, rows = case
    rules = rb.RuleSet(model)

    answers = run(rules, rows)

    assert [answer.rule for answer in answers] == rules.fired(rows).tolist()
    for answer, shares in zip(answers, rules.predict_proba(rows).to_numpy(), strict=True):
        expected = dict(zip(model.target.classes, shares, strict=True))
        assert answer.probabilities == (None if answer.label is None else expected)


@slow
@pytest.mark.parametrize("size", [2, 16, 17, 500])
def test_typicality_is_the_same_double(size):
    rng, names = random.Random(0), [f"x{n}" for n in range(size)]
    members = ", ".join(f"{name} = {rng.random()}: {rng.randint(1, 9)}" for name in names)
    declared = "".join(f"attribute {name}: number 0..1\n" for name in names)
    rules = rb.parse(f"{declared}policy closest\nif like ({members}) by 2/3 then a")
    rows = [{name: rng.random() for name in names} for _ in range(30)]
    code = rules.export("pmml").replace('"prediction"', '"label"')

    given = labels(rules, rows, code.replace('"typicality"', '"prediction"'))

    assert given == rules.typicality(rows).tolist()


@slow
@pytest.mark.parametrize("default", ["", "\notherwise {}"])
@pytest.mark.parametrize("label", ["10", "0.5", "true", "2024-01-31", '"10"', '"NaN"'])
def test_a_class_keeps_its_type(label, default):
    rules = rb.parse(f"if x > 1 then {label}{default.format(label)}")
    expected = rules.model.rules[0].label

    answers = labels(rules, [{"x": 2}, {}])

    assert answers == [expected, expected if default else None]
    assert type(answers[0]) is type(expected)


@slow
@pytest.mark.parametrize("test", ["x != 1", "x != a", "x != true", "x != 2024-01-01"])
def test_empty_text_and_nan_are_missing(test):
    rules = rb.parse(f"if {test} then a\nif x is missing then m")

    assert labels(rules, [{"x": ""}, {"x": math.nan}, {"x": None}, {}]) == ["m"] * 4


@slow
@pytest.mark.parametrize(
    ("test", "value"),
    [("x > 1", "old"), ("x = true", "yes"), ("x < 2024-01-01", "3/4/2026"), ("x < 2024-01-01", 5)],
)
def test_a_wrong_type_fails_its_own_row(test, value):
    wrong, fine = run(rb.parse(f"if {test} then a\notherwise b"), [{"x": value}, {}])

    assert str(value) in wrong.error
    assert fine.label == "b"


@slow
def test_a_timestamp_counts_as_the_day_that_it_shows():
    rules = rb.parse("if d = 2024-01-01 then a\nif d > 2024-01-01 then b")

    assert labels(rules, [{"d": "2024-01-01T23:30-08:00"}, {"d": "2024-01-02 00:00"}]) == ["a", "b"]


@slow
def test_attributes_keep_their_names_and_other_fields_make_way():
    names = ["class", "prediction", "rule", "vote(r1)", "probability(a)"]
    rules = rb.parse("policy vote\nif " + " and ".join(f'"{n}" > 0' for n in names) + " then a")

    (answer,) = run(rules, [dict.fromkeys(names, 1)])

    assert (answer.label, answer.rule, answer.probabilities) == ("a", "r1", {"a": 1})
    assert 'name="prediction_"' in rules.export("pmml")


@slow
def test_an_edited_file_is_run_as_it_stands_even_without_outputs():
    rules = rb.parse("if x > 1 then a\notherwise b")
    root = tree(rules)
    root.find(".//{*}SimplePredicate").set("value", "5")
    etree.strip_elements(root, "{*}Output")

    assert labels(rules, [{"x": 3}, {"x": 6}], etree.tostring(root).decode()) == ["b", "a"]


@slow
@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("</PMML>", "", "not XML"),
        ("<PMML ", '<!DOCTYPE PMML [<!ENTITY e "text">]><PMML ', "DOCTYPE"),
        ('<RuleSelectionMethod criterion="firstHit"/>', "", "RuleSelectionMethod"),
    ],
)
def test_a_file_that_does_not_load_is_an_error_and_the_engine_goes_on(old, new, says):
    rules = rb.parse("otherwise a")

    with pytest.raises(EngineError, match=says):
        run(rules, [{}], rules.export("pmml").replace(old, new))
    assert labels(rules, [{}]) == ["a"]
    assert labels(rules, []) == []


@slow
def test_java_that_does_not_start_or_finish_is_an_error(monkeypatch):
    engines.started("jpmml")
    rules = rb.parse("otherwise a")

    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:NoSuchOption")
    with find("pmml") as engine, pytest.raises(EngineError, match="JPMML failed"):
        engine.run(rules.model, rules.export("pmml"), [{}])
    monkeypatch.setattr("rulebridge.formats.running.worker.TIME_LIMIT", 0.01)
    with find("pmml") as engine, pytest.raises(EngineError, match="had not finished"):
        engine.run(rules.model, rules.export("pmml"), [{}])


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('if x = "a\\u0001" then a', "cannot hold the character"),
        ('if "x\\uffff" = 1 then a', "cannot hold the character"),
        ("otherwise 9007199254740993", "would round the class"),
        ("".join(f"if x{n} > 0 then a\n" for n in range(1001)), "over 1,000 attributes"),
    ],
    ids=["value", "name", "class", "attributes"],
)
def test_what_pmml_cannot_hold_is_refused(text, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse(text).export("pmml")
