"""The export of whole rule bases, run in feelin."""

import json
from datetime import date
from importlib.util import find_spec
from itertools import combinations, count

import pytest

import rulebridge as rb
from rulebridge.formats.dmn.decimals import results_in_decimals
from rulebridge.formats.dmn.engine import npm_package
from rulebridge.formats.dmn.vocabulary import NOTES
from rulebridge.formats.running import EngineError
from rulebridge.formats.verify.reference import Reference
from rulebridge.runtime import Decisions
from tests.formats.dmn.test_writer import run, schema, tree
from tests.helpers import engines
from tests.helpers.bases import CREDIT, random_base, random_rows

VOTES = """\
target t: {a, b}
policy vote
output why: text
if x > 0 then a with why = light
if x > 1 then a weight 2 with why = heavy
if x > 2 then a weight 2 with why = later
if x > 3 then b weight 6 with why = other
otherwise b with why = nothing
"""


def crisp_base(seed):
    """A random base without `policy closest`."""
    texts = (random_base(own) for own in count(seed, 1000))
    return next(text for text in texts if "policy closest" not in text)


def expected(rules, rows):
    return [answer.values for answer in Reference(Decisions.of_rows(rules.model, rows)).answers()]


def values(text, name, rows):
    """What feelin gives for one name. The rules and the decimals must give the same."""
    rules = rb.parse(text)
    found = [answer.error or answer.values[name] for answer in run(rules, rows)]
    assert found == [own[name] for own in expected(rules, rows)]
    assert found == [results_in_decimals(rules.model, row)[name] for row in rows]
    return found


def code(text, name):
    return tree(rb.parse(text)).findtext(f"{{*}}decision[@label='{name}']/*/{{*}}text")


def verified(tmp_path, text, old, new):
    rules, file = rb.parse(text), tmp_path / "deployed.dmn"
    assert old in rules.export("dmn")
    file.write_text(rules.export("dmn").replace(old, new), encoding="utf-8")
    return rb.verify(rules, file=file, cases=300)


@pytest.fixture(autouse=True)
def _feelin():
    engines.started("feelin")


def test_the_example_is_a_graph_with_a_decision_for_each_step():
    root = tree(rb.parse(CREDIT))
    names = {f"#{node.get('id')}": node.get("name") for node in root}
    graph = {
        node.get("name"): (
            node[-1].get("hitPolicy"),
            [own.get("name") for own in node[-1].iterfind("{*}output")],
            {names[href] for href in node.xpath(".//@href")},
        )
        for node in root.iterfind("{*}decision")
    }

    assert graph == {
        "burden": (None, [], {"debt", "income"}),
        "age": (None, [], {"born", "applied"}),
        "score": ("COLLECT", ["score"], {"burden", "age"}),
        "flags": ("RULE ORDER", ["flags"], {"age", "debt", "income", "email"}),
        "decision": ("FIRST", ["decision", "reason", "limit"], {"flags", "score", "income"}),
    }


@pytest.mark.parametrize("seed", range(8))
def test_a_random_base_gives_each_result_in_feelin(seed):
    rules = rb.parse(crisp_base(seed))
    rows = random_rows(rules.model, seed, 60)

    assert [answer.error or answer.values for answer in run(rules, rows)] == expected(rules, rows)


@pytest.mark.parametrize("seed", range(30))
def test_a_random_base_follows_the_schema_and_no_shapes_overlap(seed):
    root = tree(rb.parse(crisp_base(seed)))
    corners = {
        shape.get("dmnElementRef"): (int(shape[0].get("x")), int(shape[0].get("y")))
        for shape in root.iter("{*}DMNShape")
    }
    arrows = {
        edge.get("dmnElementRef"): [(int(own.get("x")), int(own.get("y"))) for own in edge]
        for edge in root.iter("{*}DMNEdge")
    }

    def touched(x, y):
        return [id for id, (a, b) in corners.items() if a <= x <= a + 160 and b <= y <= b + 60]

    schema().assertValid(root)
    assert set(corners) == {node.get("id") for node in root.iter("{*}decision", "{*}inputData")}
    for (x, y), (other_x, other_y) in combinations(corners.values(), 2):
        assert abs(x - other_x) > 160 or abs(y - other_y) > 60
    for need in root.iter("{*}informationRequirement"):
        points = arrows[need.get("id")]
        ends = [need[0].get("href")[1:], need.getparent().get("id")]
        assert [id for point in points for id in touched(*point)] == ends
        assert points == sorted(points, key=lambda point: -point[1])


def test_dmn_moddle_loads_exports_without_a_warning():
    package = npm_package("dmn-moddle")
    engines.require(package, "the npm package dmn-moddle")
    script = (
        "const { readFileSync } = await import('node:fs');"
        "const { createRequire } = await import('node:module');"
        "const found = await import(createRequire(process.argv[1]).resolve('dmn-moddle'));"
        "const Moddle = found.DmnModdle ?? found.default;"
        "for (const xml of JSON.parse(readFileSync(0, 'utf8'))) {"
        "  const { warnings } = await new Moddle().fromXML(xml, 'dmn:Definitions');"
        "  console.log(JSON.stringify(warnings.map(({ message }) => message)));"
        "}"
    )
    files = [rb.parse(text).export("dmn") for text in (CREDIT, VOTES, *map(crisp_base, range(8)))]
    command = "node", "--input-type=module", "-e", script, str(package / "package.json")

    done = engines.started("feelin").call(*command, stdin=json.dumps(files))

    assert done.stdout.split() == ["[]"] * 10


@pytest.mark.slow
def test_pydmnrules_runs_a_list_that_needs_another_table():
    engines.require(find_spec("pyDMNrules"), "pyDMNrules")
    import pyDMNrules

    rules = rb.parse(
        "target band\nif age < 25 then young\notherwise older\n"
        "target fees: number\npolicy all\nif band = young then pay * 2\nif pay > 10 then 1"
    )
    engine = pyDMNrules.DMN()
    assert engine.useXML(rules.export("dmn")) == {}

    results = [engine.decide({"age": age, "pay": 20})[1][-1]["Result"] for age in (24, 25)]

    assert [own["fees"] for own in results] == [[40, 1], [1]]


@pytest.mark.parametrize(
    ("formula", "feel"),
    [
        ("a + b * 2", "a + b * 2"),
        ("a / 4", "a / 4"),
        ("a / (b - 1)", "if b != null and b - 1 != 0 then a / (b - 1) else null"),
        ("c + min(a, b)", "if a != null and b != null then c + min(a, b) else null"),
        ("round(a, 2)", "if a != null then round half up(a, 2) else null"),
        ("abs(if_missing(a, 0))", "abs((if a != null then a else 0))"),
        ("days(a, 2024-01-31)", 'if a != null then (date("2024-01-31") - a).days else null'),
        ("a >= 18 and b < c", "a >= 18 and b < c"),
        ("a = 1", "if a = 1 then true else if a != null and a != 1 then false else null"),
    ],
)
def test_no_function_gets_null_and_no_divisor_is_zero(formula, feel):
    assert code(f"let v = {formula}\notherwise z", "v") == feel


@pytest.mark.parametrize(
    ("formula", "given", "results"),
    [
        ("round(x)", [2.5, -2.5, 0.49999999999999994, None], [3, -3, 0, None]),
        ("round(x, 2)", [0.125, -0.125], [0.13, -0.13]),
        ("round(x, -1)", [25, -35], [30, -40]),
        ("floor(x)", [-0.5, None], [-1, None]),
        ("max(x, 1)", [2, None], [2, None]),
        ("if_missing(1 / x, 7)", [2, 0, None], [0.5, 7, 7]),
        ("years(2004-02-29, x)", [date(2023, 2, 28), date(2023, 3, 1)], [18, 19]),
        ("years(2004-02-29, x)", [date(2004, 2, 28), None], [-1, None]),
        ("days(2024-03-01, x)", [date(2024, 2, 28), None], [-2, None]),
        ("min(x, 2024-03-01)", [date(2025, 1, 1), None], [date(2024, 3, 1), None]),
        ('not x contains "a"', ["ab", "b", "", None], [False, True, None, None]),
        ("x + 1 != 2 * x", [1, 2, None], [False, True, None]),
        ("not 1 < x <= 3", [1, 3, None], [True, False, None]),
    ],
)
def test_a_formula_keeps_its_meaning(formula, given, results):
    assert values(f"let v = {formula}\notherwise z", "v", [{"x": x} for x in given]) == results


@pytest.mark.parametrize(
    ("lines", "results"),
    [
        ("policy sum", [0, 3, None]),
        ("policy sum\nstart 10", [10, 13, None]),
        ("policy sum\notherwise missing", [None, 3, None]),
        ("policy sum\nstart 10\notherwise missing", [None, 13, None]),
        ("policy sum\nstart 10\notherwise x - 1", [-1, 13, None]),
        ("policy all", [[], [1, 2], [1, None]]),
        ("policy all\notherwise 9", [[9], [1, 2], [1, None]]),
    ],
)
def test_a_sum_or_list_where_no_rule_fires_and_where_a_term_is_missing(lines, results):
    settings, _, default = lines.partition("\notherwise")
    text = f"target t: number\n{settings}\nif x > 0 then 1\nif x > 0 then y\n"
    rows = [{"x": 0, "y": None}, {"x": 1, "y": 2}, {"x": 1, "y": None}]

    assert values(text + (default and f"otherwise{default}"), "t", rows) == results


def test_the_outputs_of_a_vote_are_those_of_the_winners_heaviest_rule():
    rows = [{"x": x} for x in range(5)]

    assert values(VOTES, "why", rows) == ["nothing", "light", "heavy", "heavy", "other"]


def test_a_test_that_cannot_hold_is_still_unknown_on_a_missing_value():
    text = "attribute x: number\nattribute o: low < top\nlet v = x > 1 or o > top\notherwise z"

    assert values(text, "v", [{"x": 0, "o": "low"}, {"x": 0, "o": None}]) == [False, None]


def test_a_list_of_dates_has_an_equal_date():
    text = "target l\npolicy all\noutput d: date\notherwise a with d = x\n"
    rows = [{"x": date(2024, 1, 1)}, {"x": None}]

    assert values(f"{text}target t\nif d has 2024-01-01 then a", "t", rows) == ["a", None]


def test_empty_text_is_missing_in_an_output():
    text = "attribute s: text\ntarget t\noutput o: text\notherwise a with o = `s`"

    assert values(text, "o", [{"s": ""}, {"s": "b"}]) == [None, "b"]


def test_a_decision_may_read_the_column_of_its_own_name():
    text = "target x: number\nif x > 1 then x * 2\ntarget t\nif x > 5 then big\notherwise small"

    assert values(text, "t", [{"x": 3}, {"x": 2}]) == ["big", "small"]


@pytest.mark.parametrize(
    "name", ["a b", "min", "round", "half", "ends", "with", "days", "year", "item", "t_hits", "P"]
)
def test_a_step_may_have_any_name(name):
    text = (
        f'let "{name}" = round(a_b) + days(d, 2024-01-02) + years(d, 2025-01-01)\n'
        "target t: number\npolicy sum\n"
        f'if s ends with "z" then min(round(`{name}`), 9)\notherwise 0'
    )

    assert values(text, "t", [{"a_b": 0.5, "d": date(2024, 1, 1), "s": "z"}]) == [3]


def test_a_probability_line_is_a_decision_and_verify_compares_it(tmp_path):
    text = "target t: {a, b}\nprobability b = logistic(x / 20)\nif y > 1 then a"
    answers = run(rb.parse(text), [{"x": 0, "y": 2}, {"x": 0, "y": 0}, {"x": None, "y": 2}])

    assert [own.probabilities for own in answers] == [{"a": 0.5, "b": 0.5}, None, None]
    assert {m.differs_in for m in verified(tmp_path, text, "/ 20))", "/ 21))").mismatches} == {
        "probabilities"
    }
    with pytest.raises(EngineError, match="one decision with the label"):
        verified(tmp_path, text, "P(t", "Q(t")


@pytest.mark.parametrize(
    ("old", "new", "step"),
    [
        ("then debt / income", "then debt / income * 1.000000000000001", "burden"),
        ("day &lt; born", "day &lt;= born", "age"),
        ("&gt; 0.4<", "&gt;= 0.4<", "score"),
        ("ends with(", "contains(", "flags"),
        ("20000) else null", "20000) else 0", "limit"),
        ('<text>"Low score"', '<text>"low score"', "reason"),
    ],
)
def test_a_slip_in_a_deployed_file_is_caught(tmp_path, old, new, step):
    assert {own.step for own in verified(tmp_path, CREDIT, old, new).mismatches} == {step}


def test_a_file_that_lacks_a_step_fails(tmp_path):
    result = verified(tmp_path, "let twice = 2 * x\notherwise b", '"twice"', '"other"')

    assert "does not give twice" in str(result)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('<text>"young"<', '<text>"old"<', 'flags may not be "old"'),
        ('<text>"Low score"', "<text>5", "decision.reason must be a string"),
        ('"RULE ORDER"', '"FIRST"', "flags must be a list"),
    ],
)
def test_the_engine_checks_the_types_of_lists_and_outputs(old, new, says):
    row = {"income": 1, "debt": 1, "born": date(2006, 1, 1), "applied": date(2026, 1, 1)}

    assert says in run(rb.parse(CREDIT), [row], (old, new))[0].error


def test_verify_reports_the_rows_on_which_decimals_would_answer_otherwise():
    rules = rb.parse("target t\nif x + 0.2 > 0.3 then over\notherwise within")
    result = rb.verify(rules, "dmn", data=[{"x": 1.0}, {"x": 0.1}])

    assert result.ok
    assert result.drifting_rows == 1
    assert "and 1 row of data" in str(result).splitlines()[1]
    assert "`t` would be within and not over" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["drifts"][-1]["row"] == {"x": 0.1}


@pytest.mark.parametrize(("test", "drifts"), [("x / 2 is missing", ()), ("x > y", None)])
def test_rules_that_decimals_cannot_change_have_no_drifts(test, drifts):
    assert rb.verify(rb.parse(f"if {test} then a"), "dmn").drifts == drifts


def test_decimals_and_doubles_part_only_now_and_then():
    alike = []
    for seed in range(30):
        rules = rb.parse(crisp_base(seed))
        rows = random_rows(rules.model, seed, 30)
        for row, results in zip(rows, expected(rules, rows), strict=True):
            found = results_in_decimals(rules.model, row)
            alike.append(all(found[name] == pytest.approx(own) for name, own in results.items()))

    assert alike.count(False) <= 5


@pytest.mark.parametrize(
    ("text", "topics"),
    [
        ("if x > y then a", []),
        (CREDIT, ["decimals", "lists"]),
        ("if round(x) > 1 then a", ["decimals", "rounding"]),
        (f"{VOTES}target u\nif why = light then a", ["paths"]),
    ],
)
def test_the_header_has_the_notes_that_apply(text, topics):
    header = tree(rb.parse(f"# Ours\n\n{text}")).findtext("{*}description")

    assert header.splitlines() == ["Ours", *(NOTES[topic] for topic in topics)]


def test_a_formula_that_would_double_at_each_level_is_refused():
    formula = "if_missing(" * 40 + "x" + ", 1)" * 40

    with pytest.raises(rb.RulebridgeError, match="more than 200,000 characters"):
        rb.parse(f"if {formula} > 1 then a").export("dmn")


def test_a_table_does_not_get_a_column_for_each_of_many_formulas():
    tests = (f"(x / {n} < 1 or x / {n} > 99) and (y > 0 or x < 0)" for n in range(1, 31))
    text = "".join(f"if {test} then {n}\n" for n, test in enumerate(tests, start=1))
    rows = [{"x": 20, "y": 1}, {"x": 20, "y": 0}, {"x": None, "y": 1}]

    assert len(tree(rb.parse(text)).findall(".//{*}input")) == 13
    assert values(text, "class", rows) == [21, None, None]
