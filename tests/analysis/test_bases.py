"""`check`, `diff`, `simplify` and the rule graph on whole rule bases."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from tests.helpers.bases import CREDIT

BANDS = """\
attribute x: number
attribute y: number

# Agreed with audit
target band: {low, high}
if x > 5 and x > 3 then high  # the limit
otherwise low

target action: {go, stop}
if band = high and x < 2 then go
if band = high and y > 0 then stop
otherwise go
"""
TABLE = pd.DataFrame({"x": [1, 6, 7, 9], "y": [1, 1, -1, 1], "action": ["go", "stop"] * 2})
TABLE["band"] = ["low", "high", "high", "high"]


def found(text, **options):
    return [(f.code, f.decision, f.rule, f.line) for f in rb.check(rb.parse(text), **options)]


def run(tmp_path, *arguments, **files):
    for name, text in files.items():
        (tmp_path / f"{name}.rules").write_text(text)
    TABLE.to_csv(tmp_path / "rows.csv", index=False)
    paths = [str(tmp_path / own) if own.endswith((".rules", ".csv")) else own for own in arguments]
    return CliRunner().invoke(main, paths)


def test_a_sound_base_has_no_findings_and_is_decided():
    findings = rb.check(rb.parse(CREDIT))

    assert (list(findings), findings.notes) == ([], [])


def test_a_rule_that_an_earlier_decision_kills_names_that_decision():
    (finding,) = rb.check(rb.parse(BANDS))

    assert (finding.code, finding.decision, finding.line) == ("impossible", "action", 10)
    assert finding.message.endswith("can never hold, given how `band` is worked out")
    assert found(BANDS, decision="band") == []


@pytest.mark.parametrize(
    "condition",
    [
        "a * 12 > 120 and a <= 10",
        "a / b < 1 and a > 100 and 0 < b < 10",
        "a / b > 0 and b = 0",
        "a + b > 0 and a is missing",
        "a > b and b >= a",
        "a > limit and a < 60",
        "abs(a) < 0",
        't starts with "ab" and not t contains "b"',
        't ends with "x" and t = "y"',
    ],
)
def test_what_formulas_rule_out_is_proven(condition):
    declared = "attribute a: number\nattribute b: number\nattribute t: text\nlet limit = 60\n"
    text = f"{declared}if {condition} then p\nif a > limit then r\notherwise q"

    assert found(text) == [("impossible", "class", "r1", 5)]


def test_what_is_neither_proven_nor_shown_is_undecided():
    findings = rb.check(rb.parse("attribute a: number\nif a - a > 1 then p\notherwise q"))

    assert (list(findings), findings.decided) == ([], False)


def test_steps_that_nothing_uses():
    text = "let spare = x + 1\ntarget a\noutput why: text\nif x > 1 then p\notherwise q\n"
    text += "target b\nif x > 2 then p\notherwise q\n"
    text += "target c\noutput note: text\nif a = p then p\notherwise q\n"

    assert found(text) == [
        ("unused-step", None, None, 1),
        ("unused-step", "a", None, 3),
        ("unused-step", "b", None, 6),
    ]


def test_findings_suit_the_policy_and_the_outputs():
    rules = "if x > 1 then {0}\nif x > 2 then {0}\n"

    assert found("target t\npolicy all\n" + rules.format("p")) == []
    assert found("target t: number\npolicy sum\n" + rules.format(5)) == []
    assert found("target t\noutput n: number\nif x > 1 then p with n = 1\notherwise p") == []
    assert found("target t: number\n" + rules.format(5) + "otherwise 0") == [
        ("shadowed", "t", "r2", 3)
    ]


def test_expect_lines_name_each_wrong_result():
    (finding,) = rb.check(rb.parse(CREDIT.replace("refer, score = 545", "approve, score = 1")))

    assert finding.message == (
        "expected approve, but `r2` answers refer; expected score = 1, but it is 545"
    )


def test_data_is_run_through_every_decision(tmp_path):
    text = BANDS.replace("otherwise low", "if x < 0 then high\notherwise low [low 9]")
    result = run(tmp_path, "check", "a.rules", "--data", "rows.csv", "--json", a=text)
    report = json.loads(result.stdout)

    assert ("unused", "band") in {(f["code"], f["decision"]) for f in report["findings"]}
    assert ("stale-counts", "band") in {(f["code"], f["decision"]) for f in report["notes"]}


def test_a_renamed_formula_is_the_same_formula():
    difference = rb.diff(rb.parse(CREDIT), rb.parse(CREDIT.replace("burden", "load")))

    assert difference.equivalent
    assert [(own.kind, own.rule) for own in difference.changes] == [("renamed", "load")]


@pytest.mark.parametrize(
    ("old", "new", "change", "differing"),
    [
        ("> 0.4", ">= 0.4", ("r1", "score"), {"decision", "reason", "limit", "score"}),
        ("20000", "25000", ("otherwise", "decision"), {"limit"}),
        ("< 21", "< 22", ("r1", "flags"), {"flags"}),
        ("start 600", "start 601", ("start", "score"), {"score"}),
        ("debt / income", "debt / income + 0", ("burden", None), set()),
        ("monthly", "yearly", ("income", None), set()),
    ],
)
def test_diff_says_which_results_a_change_reaches(old, new, change, differing):
    difference = rb.diff(rb.parse(CREDIT), rb.parse(CREDIT.replace(old, new)))

    assert [(own.rule, own.decision) for own in difference.changes] == [change]
    assert {own.name for own in difference.results if own.equivalent is False} == differing
    assert (difference.equivalent is False) == ("limit" in differing)


def test_an_output_that_only_one_side_has_is_a_difference():
    old = rb.parse("target t\noutput n: number\nif x > 1 then p with n = 1\notherwise q")
    difference = rb.diff(old, rb.parse("if x > 1 then p\notherwise q"))

    assert difference.equivalent is False
    assert [(own.role, own.equivalent) for own in difference.results] == [
        ("answer", True),
        ("output", False),
    ]


def test_a_base_equals_the_classifier_that_spells_it_out():
    plain = rb.parse("if x > 5 and y > 0 then stop\notherwise go")

    assert rb.diff(rb.parse(BANDS), plain).equivalent
    assert rb.diff(plain, rb.parse(BANDS.replace("x > 5", "x > 6"))).equivalent is False


def test_diff_on_the_command_line(tmp_path):
    files = {"a": BANDS, "b": BANDS.replace("x > 5", "x > 6")}
    arguments = ("diff", "a.rules", "b.rules", "--data", "rows.csv")
    whole = json.loads(run(tmp_path, *arguments, "--json", **files).stdout)
    band = run(tmp_path, *arguments, "--decision", "band")

    assert (whole["effect"]["flipped"], whole["effect"]["others"]) == (1, {"band": 1})
    assert whole["regions"][0]["where"] == "old(band) = high and y > 0 and new(band) != high"
    assert (band.exit_code, "5 < x <= 6: high \u2192 low" in band.stdout) == (1, True)


def test_simplify_touches_only_the_needless_parts():
    rules = rb.parse(BANDS)
    first = BANDS.replace(" and x > 3", "")

    assert str(rb.simplify(rules, decision="band")) == first
    assert str(rb.simplify(rules)) == first.replace("if band = high and x < 2 then go\n", "")


def test_counts_stay_fresh_when_an_earlier_step_is_simplified():
    text = BANDS.replace("x > 5 and x > 3", "(x > 5 or x > 7)")
    rules = rb.parse(text).recount(TABLE)

    for shorter in (rb.simplify(rules, decision="band"), rb.simplify(rules)):
        assert shorter.model.decisions[0].condition_count == 1
        assert not shorter.model.has_stale_counts


def test_a_tolerance_applies_to_the_chosen_decision(tmp_path):
    text = BANDS.replace("otherwise low", "if y < -5 then high\notherwise low")
    options = ("--decision", "band", "--data", "rows.csv", "--tolerance", "0")
    result = run(tmp_path, "simplify", "a.rules", *options, a=text)

    assert result.stdout.count(" then ") == 3
    assert "y < -5" not in result.stdout
    assert result.stdout.endswith(BANDS[BANDS.index("target action") :])
    with pytest.raises(rb.RulebridgeError, match="gives a number"):
        rb.simplify(rb.parse(CREDIT), TABLE, decision="score")


def test_refine_takes_a_decision(tmp_path):
    result = run(tmp_path, "refine", "a.rules", "rows.csv", "--decision", "band", a=BANDS)

    assert result.exit_code == 0
    assert result.stdout.endswith(BANDS[BANDS.index("target action") :])


def test_rules_that_an_earlier_decision_keeps_apart_do_not_overlap():
    graph = rb.parse(BANDS.replace("band = high and x < 2", "x < 2")).graph()

    assert (list(graph.edges), graph.graph["decided"]) == ([], True)


@pytest.mark.parametrize(
    ("line", "equivalent"),
    [
        ("probability bad = logistic(half)", True),
        ("probability bad = logistic(x / 3)", False),
        ("", False),
        ("probability good = logistic(x / 2)", None),
    ],
)
def test_diff_does_not_pass_over_a_changed_probability_line(line, equivalent):
    text = "let half = x / 2\ntarget y: {good, bad}\n{}\nif x > 0 then bad\notherwise good"
    old, new = (
        rb.parse(text.replace("{}", own)) for own in ("probability bad = logistic(x / 2)", line)
    )

    found = rb.diff(old, new, [{"x": 1}])

    assert found.equivalent is equivalent
    assert ("log_odds changes in 1 row" in str(found)) == (equivalent is False)


def test_diff_takes_no_input_of_another_type_for_the_true_classes():
    rules = rb.parse("let z = 2 * x\ntarget y\nif y > z then high\notherwise low")

    assert rb.diff(rules, rules, [{"x": 1, "y": 3}]).effect.accuracy is None
