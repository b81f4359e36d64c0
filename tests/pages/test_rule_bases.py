"""Whole rule bases in reports, in notebooks and as DataFrames."""

import lxml.html
import pandas as pd
import pytest

import rulebridge as rb
from tests.helpers.bases import CREDIT, random_base, random_rows
from tests.pages.test_report import of_class, texts

RULES = rb.parse(CREDIT)
TABLE = pd.DataFrame(
    {
        "income": [1000, 0, 3000, 4321],
        "debt": [500, 10, 100, 100],
        "born": ["2004-05-01", "1980-01-01", "2008-01-01", "1990-01-01"],
        "applied": "2026-01-10",
        "email": ["a@b.c", "secret@example.org", "c@d.e", None],
        "decision": ["refer", "decline", "refer", "approve"],
    }
)


def assert_links_lead_somewhere(page):
    tree = lxml.html.fromstring(page)
    ids = tree.xpath("//@id")
    assert len(ids) == len(set(ids))
    assert {link[1:] for link in tree.xpath("//a/@href")} <= set(ids)


def test_a_report_has_every_step_with_its_figures():
    page = rb.report(RULES, TABLE)

    assert texts(page, "//*[@class='formulas']//tbody/tr") == [
        "burden debt / income missing in 1 row",
        "age years (born, applied) never missing",
    ]
    assert texts(page, "//*[@id='decision-0']//ol/li") == [
        "r1 if burden > 0.4 then -35 Coverage 25.0% 1 row",
        "r2 if age < 25 then -20 Coverage 50.0% 2 rows",
    ]
    assert 'with reason = "Low score"' in texts(page, "//*[@id='rule-1']")[0]
    assert "Accuracy 75.0% 3 of 4 rows" in of_class(page, "figures")[0]
    assert "secret" not in page
    assert "4321" not in page


@pytest.mark.parametrize("page", [rb.report, rb.RuleSet._repr_html_])
def test_the_graph_has_every_name_and_edge(page):
    page, graph = page(RULES), RULES.steps()

    assert texts(page, "//svg//text") == list(graph)
    assert len(texts(page, "//svg//polyline")) == graph.number_of_edges()


def test_findings_and_test_cases_belong_to_their_decisions():
    text = CREDIT.replace("then -20", "then -20\nif age < 1 and age > 2 then 5\nexpect 1")
    page = rb.report(rb.parse(text))

    assert texts(page, "//*[@id='rule-0-2']//a[@class='badge bad']")
    assert not texts(page, "//*[@id='rules']//a[@class='badge bad']")
    assert texts(page, "//*[@id='tests']//tbody/tr")[0] == "fails any case Try score 1 score 600"
    assert "Test cases 1 of 2 pass" in of_class(page, "figures")[0]


def test_a_number_has_no_wrong_rows_to_show():
    with pytest.raises(rb.RulebridgeError, match="`score` gives a number"):
        rb.report(RULES.decision("score"), TABLE, samples=1)


def test_an_input_of_the_targets_name_is_not_taken_for_true_classes():
    rules = rb.parse("target debt\nif debt / income > 0.4 then high\notherwise low")

    assert of_class(rb.report(rules, TABLE), "coverage")[0] == "Coverage 25.0% 1 row 3 go on"


def test_the_exemplars_of_an_earlier_decision_are_withheld():
    rules = rb.parse(
        "attribute a: number 0..99999\ntarget kind\npolicy closest\n"
        "exemplar (a = 43210) then p [p 1]\notherwise q\ntarget d\nif kind = p then x\notherwise y"
    )

    assert "43210" not in rb.report(rules)
    assert "43210" in rb.report(rules, exemplars=True)


def test_names_stay_text():
    name = "</script><u>"
    rules = rb.parse(f'attribute a: number ask "{name}"\nlet "{name}" = a\nif `{name}` > 1 then x')

    for page in (rb.report(rules), rules._repr_html_(), rules.explain({"a": 1})._repr_html_()):
        assert not texts(page, "//u")
        assert name in texts(page, "/*")[0]


@pytest.mark.parametrize("seed", range(12))
def test_random_bases_are_shown(seed):
    rules = rb.parse(random_base(seed))
    model = rules.model
    table = pd.DataFrame(random_rows(model, seed, 30), columns=list(model.inputs), dtype=object)
    page = rb.report(rules, table if seed % 2 else None, effort=0.02)

    assert_links_lead_somewhere(page)
    outcomes = sum(len(decision.outcomes) for decision in model.decisions)
    assert len(texts(page, "//ol[@class='rules']/li[@id]")) == outcomes
    assert len(texts(rules._repr_html_(), "//tbody/tr")) == outcomes
    assert len(rules.to_frame()) >= outcomes


def test_the_frame_has_every_step():
    frame = RULES.to_frame()

    assert frame.index.unique("step").tolist() == ["burden", "age", "score", "flags", "decision"]
    assert frame["formula"].dropna().tolist() == ["debt / income", "years(born, applied)", "600"]
    assert frame.loc[("score", "r1"), ["condition", "class"]].tolist() == ["burden > 0.4", -35]
    assert frame.loc[("decision", "r2"), "outputs"] == 'reason = "Low score"'


def test_the_page_of_a_change_follows_it_through_the_steps():
    new = rb.parse(CREDIT.replace("debt / income", "debt / income / 2").replace("-20", "-21"))
    page = rb.diff_report(RULES, new, TABLE, samples=1)

    assert texts(page, "//*[@id='edits']//li/div/p[1]") == ["burden", "r2 of score"]
    assert texts(page, "//ol//a[@class='badge edited']/ancestor::li/div/h3") == ["r2 changed"]
    assert texts(page, "//*[@id='rule-0-1']//a[@class='badge edited']") == ["changed"]
    verdicts = dict(row.split()[:3:2] for row in texts(page, "//*[@id='results']/tbody/tr"))
    assert {name for name, verdict in verdicts.items() if verdict == "same"} == {"age", "flags"}
    assert "burden changes in 3 rows" in texts(page, "//*[@id='effect']/p")[0]
    assert_links_lead_somewhere(page)


def test_the_page_of_a_change_holds_no_number_from_the_table():
    old, new = (rb.parse(f"target n: number\notherwise income + {more}") for more in (0, 1))

    assert "4321" not in rb.diff_report(old, new, TABLE)
    assert "4322" in rb.diff_report(old, new, TABLE, samples=1)


@pytest.mark.parametrize("seed", range(6))
def test_changes_to_random_bases_are_shown(seed):
    old = rb.parse(random_base(seed))
    edited = next((own for own in old.model.decisions if own.rules[1:]), None)
    new = old if edited is None else old.move(0, decision=edited.name)
    rows = random_rows(old.model, seed, 30)
    table = pd.DataFrame(rows, columns=list(old.model.inputs), dtype=object)

    assert_links_lead_somewhere(rb.diff_report(old, new, table, samples=seed % 2, effort=0.02))
