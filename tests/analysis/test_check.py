import json
from dataclasses import replace
from functools import reduce
from itertools import combinations

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.model import FIRST, VOTE
from tests.helpers.small import ROWS, answer, answers, holds, seeds, some_model, without
from tests.helpers.strategies import models

EXACT = [FIRST, VOTE]


def found(text, **options):
    return [(f.code, f.rule, f.line) for f in rb.check(rb.parse(text), **options)]


def totals(model, rows):
    votes = pd.DataFrame(0, rb.RuleSet(model).predict(rows).index, model.target.classes)
    for rule in model.rules:
        votes[rule.label] += rule.weight * holds(model, rule.condition, rows)
    return votes


def tied(model, rows):
    votes = totals(model, rows)
    return (votes.eq(votes.max(axis=1), axis=0) & (votes > 0)).sum(axis=1) > 1


@pytest.mark.parametrize("policy", EXACT)
@given(seeds)
def test_findings_are_those_of_brute_force(policy, rng):
    model = some_model(rng, policy)
    rules, right = rb.RuleSet(model), answers(model)
    fires = {
        name: holds(model, r.condition) for name, r in zip(model.names, model.rules, strict=False)
    }
    expected = {("gap", None)} if (right == "none").any() else set()
    for position, name in enumerate(fires):
        if not fires[name].any():
            expected.add(("impossible", name))
        elif policy is FIRST and not (rules.fired(ROWS) == name).any():
            expected.add(("shadowed", name))
        elif answers(without(model, position)).equals(right):
            expected.add(("redundant", name))

    findings = rb.check(rules)

    assert findings.decided
    assert {(f.code, f.rule) for f in findings if f.code != "conflict"} == expected
    assert any(f.code == "conflict" for f in findings) == (
        policy is VOTE and tied(model, ROWS).any()
    )
    for finding in findings:
        row = finding.witness
        if finding.code == "gap":
            assert answer(model, row) is None
        elif finding.code != "impossible":
            assert holds(model, model.rules[model.names.index(finding.rule)].condition, row)[0]
        if finding.code == "conflict":
            assert tied(model, row)[0]
        if finding.code == "shadowed":
            for fewer in (len(finding.related), len(finding.related) - 1):
                for some in combinations(finding.related, fewer):
                    left = reduce(lambda rows, name: rows & ~fires[name], some, fires[finding.rule])
                    assert left.any() == (fewer < len(finding.related))


@given(models())
def test_any_model_is_checked_and_shown(model):
    rules = rb.RuleSet(model)

    findings = rb.check(rules)

    failed = [e for e in model.expectations if rules.predict(dict(e.row))[0] != e.label]
    assert sum(f.code == "expect" for f in findings) == len(failed)
    assert str(findings).count("warning[") >= len(findings)
    json.dumps(findings.to_dict(), default=str)


def test_rules_that_overlap_by_design_raise_no_alarm(loans):
    assert found("if x > 9 then a\nif x > 5 then b\notherwise c") == []
    assert found("if x > 5 then b\nif x > 9 then a\notherwise c") == [("shadowed", "r2", 2)]
    assert rb.check(rb.learn(loans, "decision"), loans) == []


def test_a_finding_has_its_line_its_cause_and_an_ordinary_row():
    rules = rb.parse(
        "attribute age: number\nattribute job: {clerk, chef}\n# why\n"
        "young: if age < 30 then a\nold: if age >= 30 then b\n"
        "if age > 20 and job != chef then c\notherwise a"
    )

    assert str(rb.check(rules)).splitlines() == [
        "warning[shadowed]: `r3` never decides: all its rows go to `young`, `old` first",
        " --> <rules>:6:1",
        "  |",
        "6 | if age > 20 and job != chef then c",
        "  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^",
        "help: move it above `young`, or delete it",
        "example: age = 30, job = clerk",
        "",
        "<rules>: 1 finding",
    ]


def test_no_day_lies_between_two_that_follow_each_other():
    assert found("if 2024-01-01 < d < 2024-01-02 then a\notherwise b") == [("impossible", "r1", 1)]
    assert found("if 1 < x < 2 then a\notherwise b") == []


def test_a_gap_says_when_it_is_only_for_missing_values():
    (gap,) = rb.check(rb.parse("if x < 1 then a\nif x >= 1 then b"))

    assert (gap.code, gap.witness) == ("gap", {"x": None})
    assert "if a value is missing" in gap.message


def test_a_failed_expectation_names_the_rule_that_answers():
    text = "kids: if x < 18 then no\notherwise yes\nexpect no when x = 9\nexpect yes when x = 17"

    assert found(text) == [("expect", "kids", 4)]


def test_notes_are_no_findings():
    findings = rb.check(rb.parse("locked if x < 1 then a\nif x > 5 then b [a 9, b 1]\notherwise a"))

    assert findings == []
    assert [(n.code, n.rule) for n in findings.notes] == [("redundant", "r1"), ("counts", "r2")]


def test_data_shows_unused_rules_stale_counts_and_new_values():
    text = "attribute c: {p, q}\nif c = p then a [a 1]\nif c = q then b\notherwise z [z 7]"
    data = pd.DataFrame({"c": ["p", "P", "P"], "class": ["a", "z", "z"]})

    assert found(text, data=data) == [("unknown-value", None, 1), ("unused", "r2", 3)]
    notes = rb.check(rb.parse(text), data).notes
    assert [(note.code, note.rule) for note in notes] == [("stale-counts", "otherwise")]
    assert found(text, data=data[["c"]])[-1][0] == "unused"


def test_what_cannot_be_proven_is_undecided():
    graded = rb.check(rb.parse("policy closest\nexemplar (c = p) then a\nexemplar (c = p) then b"))
    long = rb.parse(
        "".join(f"if x < {n} and (y > {n} or w > {n}) then c{n % 2}\n" for n in range(99))
        + "otherwise z"
    )

    hurried = rb.check(long, effort=1e-5)

    for findings in (graded, hurried):
        assert (findings, findings.decided) == ([], False)
        assert "undecided" in str(findings)
    assert rb.check(long).decided


def test_the_command(tmp_path):
    fine, flawed = tmp_path / "fine.rules", tmp_path / "flawed.rules"
    fine.write_text("if d > 2024-01-01 then a\notherwise b")
    flawed.write_text("if d > 2024-01-01 then a\nif d > 2025-01-01 then b\notherwise b")

    def run(*arguments):
        return CliRunner().invoke(main, ["check", *map(str, arguments)])

    assert [run(*paths).exit_code for paths in ([fine], [fine, flawed], ["absent.rules"])] == [
        0,
        1,
        2,
    ]
    (finding,) = json.loads(run(fine, flawed, "--json").stdout)["findings"]
    assert (finding["file"], finding["code"], finding["line"]) == (str(flawed), "shadowed", 2)
    assert finding["witness"] == {"d": "2025-01-02"}


@pytest.mark.parametrize("policy", EXACT)
@given(seeds)
def test_the_graph_is_that_of_brute_force(policy, rng):
    model = some_model(rng, policy)
    fires, right = [holds(model, rule.condition) for rule in model.rules], answers(model)
    edges = {}
    for a, b in combinations(range(len(fires)), 2):
        if (fires[a] & fires[b]).any():
            opposed = policy is FIRST and model.rules[a].label != model.rules[b].label
            inside = not (fires[b] & ~fires[a]).any()
            edges[model.names[a], model.names[b]] = (
                "subsumes" if inside else "overrides" if opposed else "overlaps"
            )

    graph = rb.RuleSet(model).graph()

    assert {(a, b): relation for a, b, relation in graph.edges(data="relation")} == edges
    position = rng.randrange(len(fires))
    node, rest = graph.nodes[model.names[position]], without(model, position).rules
    for place in range(len(fires)):
        moved = replace(model, rules=(*rest[:place], model.rules[position], *rest[place:]))
        assert answers(moved).equals(right) == (node["earliest"] <= place <= node["latest"])


def test_a_vote_that_gives_its_class_its_rank_is_needed():
    text = "policy vote\nif x > 5 then yes\nif x > 0 then no\nif x > 0 then yes\n"

    assert ("redundant", "r1", 2) not in found(text)
    assert ("redundant", "r1", 3) in found("target class: {yes, no}\n" + text)
