import json
import math
from datetime import date
from functools import cache
from importlib.util import find_spec

import pytest
from hypothesis import given
from lxml import etree

import rulebridge as rb
from rulebridge.formats.dmn.engine import npm_package
from rulebridge.formats.running import EngineError, MissingEngineError, find
from rulebridge.model import FIRST, VOTE
from tests.helpers import engines
from tests.helpers.strategies import models

AWKWARD = 'a -- <b> ]]> &amp; "c"'
TWO_RULES = "if x > 1 then 3\nif x > 2 then 5"


@cache
def schema():
    package = npm_package("dmn-moddle")
    engines.require(package, "the npm package dmn-moddle")
    return etree.XMLSchema(file=str(package / "resources/dmn/xsd/DMN13.xsd"))


def tree(rules):
    return etree.fromstring(rules.export("dmn").encode())


def cells(rules):
    return [text.text for text in tree(rules).iterfind(".//{*}inputEntry/{*}text")]


def run(rules, rows, *edits):
    code = rules.export("dmn")
    for old, new in edits:
        assert old in code
        code = code.replace(old, new)
    return engines.started("feelin").run(rules.model, code, rows)


def labels(rules, values, *edits):
    return [a.error or a.label for a in run(rules, [{"x": x} for x in values], *edits)]


@given(models(FIRST) | models(VOTE))
def test_the_export_follows_the_schema_and_its_diagram_shows_everything(model):
    root = tree(rb.RuleSet(model))

    schema().assertValid(root)
    drawn = root.iter("{*}decision", "{*}inputData", "{*}informationRequirement")
    assert sorted(root.xpath("//@dmnElementRef")) == sorted(each.get("id") for each in drawn)


@pytest.mark.parametrize(
    ("condition", "row"),
    [
        ("x <= 30.5", ["<= 30.5"]),
        ("x > 1e-7 and x <= 1e22", ["(0.0000001..10000000000000000000000]"]),
        ("x > 1 and x >= 3 and x > 3 and x is not missing", ["> 3"]),
        ("not -1 <= x < 5", ["< -1, >= 5"]),
        ("x is missing or x = 0 or x > 5 and x < 7", ["null, 0, (5..7)"]),
        ("x in {a, b, c} and x != b", ['"a", "c"']),
        ("x != a and x != b", ['not("a", "b", null, "")']),
        ("x != true and d < 2024-01-31", ["false", '< date("2024-01-31")']),
        ('x = "a\\"\\\\\\n"', ['"a\\"\\\\\\n"']),
        ("x > 1 and x != 3", ["> 1", "x != null and x != 3"]),
        ("x is missing and x is not missing", ['null, ""', 'x != null and x != ""']),
        ("x > 5 and x < 1", ["> 5", "x < 1"]),
        ("x > 1 and (y > 1 or z = a)", ["> 1", '(y > 1 or z = "a")']),
        (
            "at least 2 of (x > 1: 2, y > 1)",
            ["sum([(if x > 1 then 2 else 0), (if y > 1 then 1 else 0)]) >= 2"],
        ),
    ],
)
def test_a_condition_becomes_cells_and_a_remainder(condition, row):
    assert cells(rb.parse(f"if {condition} then a")) == row


def test_alternatives_are_not_multiplied_out():
    rules = rb.parse(f"if {' and '.join(f'(a{n} > 0 or b{n} > 0)' for n in range(30))} then a")

    assert len(cells(rules)) == 1


def test_a_rule_has_its_name_and_comments():
    rules = rb.parse(f'# {AWKWARD}\n\n# {AWKWARD}\n"a\\r\\n\\tb": if x > 1 then a  # -->')
    root = tree(rules)

    assert root.findtext("{*}description") == AWKWARD
    assert root.findtext(".//{*}rule/{*}description") == f"a\r\n\tb\n{AWKWARD}\n-->"
    assert run(rules, [{"x": 2}])[0].rule == "a\r\n\tb"


def test_names_that_feel_cannot_hold_are_mapped_and_labels_lead_back():
    mapped = {
        "monthly income": "monthly_income_",
        "monthly_income": "monthly_income",
        "w (kg)": "w_kg",
        "2x": "_2x",
        "date": "date_",
        "größe": "größe",
        "年齢": "年齢",
        "%": "column",
        "tested": "tested",
        "constructor": "constructor",
        "__proto__": "__proto___",
    }
    rules = rb.parse("".join(f'if "{name}" > 0 then "{name}"\n' for name in mapped))

    inputs = tree(rules).iterfind("{*}inputData")

    assert {each.get("label"): each.get("name") for each in inputs} == mapped
    assert [answer.label for answer in run(rules, [{name: 1} for name in mapped])] == list(mapped)


def test_feelins_own_unary_tests_agree_with_the_engine():
    """The engine reads a cell through `in`, which is quicker."""
    conditions = ["x = 1", "x != 1", "x is missing", "x is not missing", "not 1 < x <= 3"]
    conditions += ["x is missing or x > 2", "1 <= x < 3", "x > 2 or y > 0"]
    values, engine = [None, 0, 1, 3], engines.started("feelin")
    script = (
        "const { unaryTest } = await import(process.argv[1]);"
        "const cases = JSON.parse(process.argv[2]);"
        "console.log(JSON.stringify(cases.map(([cell, row]) => unaryTest(cell, row).value)));"
    )
    module = (npm_package("feelin") / "dist/index.js").as_uri()
    cases, expected = [], []
    for condition in conditions:
        rules = rb.parse(f"attribute x: number\nattribute y: number\nif {condition} then true")
        (cell,) = cells(rules)
        cases += [(cell, {"?": True if "y" in cell else x, "x": x, "y": None}) for x in values]
        expected += map(bool, labels(rules, values))

    done = engine.call("node", "--input-type=module", "-e", script, module, json.dumps(cases))

    assert json.loads(done.stdout) == expected


def agrees_with_pydmnrules(rules, rows):
    engines.require(find_spec("pyDMNrules"), "pyDMNrules")
    import pyDMNrules

    engine = pyDMNrules.DMN()
    assert engine.useXML(rules.export("dmn")) == {}
    results = [engine.decide(dict(row))[1] for row in rows]
    return [(each["Result"]["class"], each["Executed Rule"][-1]) for each in results] == list(
        zip(rules.predict(rows), rules.fired(rows), strict=True)
    )


@pytest.mark.slow
def test_pydmnrules_runs_booleans_negative_numbers_and_a_name_with_a_space():
    rules = rb.parse(
        'if "net pay" > -1.5 and ok = true then 10\nif ok = false then 20\notherwise 30'
    )
    rows = [{"net pay": pay, "ok": ok} for pay in (-1.5, 0) for ok in (True, False, None)]

    assert agrees_with_pydmnrules(rules, rows)


@pytest.mark.slow
def test_pydmnrules_runs_sets_ranges_dates_and_missing_values():
    rules = rb.parse(
        "young: if age <= 30.5 and job in {chef, clerk} then low\n"
        "if cars != 3 and 10 < pay <= 50 then high\n"
        "if pay is missing then ask\n"
        "if since < 2024-01-01 then old\n"
        "otherwise mid"
    )
    usual = {"age": 40, "job": "chef", "cars": 3, "pay": 50, "since": date(2024, 1, 1)}
    changes = [{}, {"age": 30.5}, {"age": None}, {"cars": 1}, {"cars": None}, {"pay": None}]
    changes += [{"cars": 1, "pay": 10}, {"age": 1, "job": "Chef"}, {"since": date(2023, 12, 31)}]

    assert agrees_with_pydmnrules(rules, [usual | change for change in changes])


@pytest.mark.parametrize("test", ["x != 1", "x != a", "x != true", "x != 2024-01-01"])
def test_empty_text_and_nan_are_missing(test):
    rules = rb.parse(f"if {test} then a\nif x is missing then m")

    assert labels(rules, ["", math.nan, None]) == ["m"] * 3


@pytest.mark.parametrize(
    ("test", "value"), [("x > 1", "old"), ("x = a", 1), ("x = true", "yes"), ("x < 2024-01-01", 5)]
)
def test_a_wrong_type_fails_its_own_row(test, value):
    wrong, fine = labels(rb.parse(f"if {test} then a\notherwise b"), [value, None])

    assert wrong.startswith("x must be a ")
    assert fine == "b"


@pytest.mark.parametrize(
    ("policy", "both"),
    [
        ('"FIRST"', 3),
        ('"PRIORITY"', 5),
        ('"RULE ORDER"', [3, 5]),
        ('"COLLECT"', [3, 5]),
        ('"COLLECT" aggregation="SUM"', 8),
        ('"COLLECT" aggregation="MIN"', 3),
        ('"COLLECT" aggregation="MAX"', 5),
        ('"COLLECT" aggregation="COUNT"', 2),
        ('"UNIQUE"', "2 rules of class match, against its hit policy UNIQUE"),
        ('"ANY"', "2 rules of class match, against its hit policy ANY"),
    ],
)
def test_the_engine_follows_the_files_hit_policy(policy, both):
    extras = "<outputValues><text>5, 3</text></outputValues>"
    extras += "<defaultOutputEntry><text>0</text></defaultOutputEntry>"
    edits = [
        ('"FIRST"', policy),
        (' typeRef="tClass"', ""),
        ('label="class" typeRef="number"/>', f">{extras}</output>"),
    ]

    assert labels(rb.parse(TWO_RULES), [9, 0], *edits) == [both, 0]


@pytest.mark.parametrize(
    ("old", "new", "answers"),
    [
        ("&gt; 1", "? != null and ? * 2 > 8", [None, 5, 3]),
        ("&gt; 1", "not(&lt; 4)", [None, 5, 3]),
        ("<text>x</text>", "<text>x - 2</text>", [None, None, 3]),
        ("<text>3</text>", "<text>4</text>", [None, "class may not be 4", "class may not be 4"]),
        (' label="x"', "", [None, 3, 3]),
    ],
)
def test_an_edited_file_is_run_as_it_stands(old, new, answers):
    assert labels(rb.parse(TWO_RULES), [None, 3, 9], (old, new)) == answers


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("</definitions>", "", "not XML"),
        ("<definitions ", '<!DOCTYPE d [<!ENTITY e "text">]><definitions ', "DOCTYPE"),
        ("definitions", "other", "not DMN"),
        ('"class"', '"other"', "one decision called `class`"),
        ('name="x" label="x"', 'name="y"', "`y` is not an attribute"),
        ("&gt; 1", "&gt; &gt; 1", "in: > > 1"),
        ("&gt; 1", "&gt; limit", "'limit' not found"),
        ("#input1", "#nowhere", "not in the file"),
        ("#input1", "#class-decision", "in a circle"),
        ('"FIRST"', '"OUTPUT ORDER"', "hit policy OUTPUT ORDER"),
        ('"FIRST"', '"PRIORITY"', "lists no output values"),
        ("<output ", "<other ", "0 output columns"),
        ("<outputEntry ", "<inputEntry/><outputEntry ", "row 1 .* a cell for each column"),
        ("<outputEntry ", '<outputEntry expressionLanguage="juel" ', "language `juel`"),
        ('typeRef="number"', 'typeRef="time"', "type `time`"),
        ("decisionTable", "context", "neither a decision table nor"),
        ("<decisionTable ", "<knowledgeRequirement/><decisionTable ", "knowledge models"),
    ],
)
def test_the_engine_refuses_what_it_cannot_run(old, new, says):
    with pytest.raises(EngineError, match=says):
        labels(rb.parse(TWO_RULES), [0], (old, new))


def test_feelin_is_found_from_the_working_directory_or_the_message_says_how_to_get_it(
    tmp_path, monkeypatch
):
    engines.started("feelin")
    package, rules = npm_package("feelin"), rb.parse("otherwise a")
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    monkeypatch.delenv("NODE_PATH", raising=False)
    monkeypatch.setenv("npm_config_prefix", str(tmp_path / "global"))

    with pytest.raises(MissingEngineError, match="npm install"), find("dmn"):
        pass
    for modules in (tmp_path / "global/lib/node_modules", tmp_path / "node_modules"):
        modules.mkdir(parents=True)
        (modules / "feelin").symlink_to(package)
        with find("dmn") as engine:
            assert engine.run(rules.model, rules.export("dmn"), [{}])[0].label == "a"
        (modules / "feelin").unlink()


def test_an_old_feelin_counts_as_missing(tmp_path, monkeypatch):
    engines.started("feelin")
    (tmp_path / "node_modules/feelin").mkdir(parents=True)
    (tmp_path / "node_modules/feelin/package.json").write_text('{"version": "3.1.0"}')
    monkeypatch.chdir(tmp_path)

    assert "8.2 or later" in find("dmn").lacks()


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("policy closest\nexemplar (x = a) then a", "does not support `policy closest`"),
        ('if x = "a\\u0001" then a', "cannot hold the character"),
        ('if "x\\uffff" = 1 then a', "cannot hold the character"),
        ("otherwise 9007199254740993", "would round the class"),
    ],
)
def test_what_dmn_cannot_hold_is_refused(text, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse(text).export("dmn")


@pytest.mark.parametrize("policy", ["first", "vote"])
def test_files_with_different_targets_share_no_decision(policy):
    targets = ["risk", "Risk", "credit risk", "credit_risk", "risk-total1", "危険", "安全", "rule1"]
    ids = []
    for target in targets:
        root = tree(rb.parse(f'target "{target}"\npolicy {policy}\n{TWO_RULES}'))
        schema().assertValid(root)
        ids += [each.get("id") for each in (root, *root.iterfind("{*}decision"))]

    assert "risk-decision" in ids
    assert len(set(ids)) == len(ids)
    assert all(each.isascii() for each in ids)
