"""PMML, DMN and Excel hold a plain classifier, and must not half hold anything more."""

from xml.etree import ElementTree

import pytest

import rulebridge as rb
from tests.formats.xlsx.test_workbook import refusal, scratch
from tests.helpers import engines

ASKING = """attribute x: number ask "How <much>, \\"really\\"?"
attribute job: {a, b} ask "12"
attribute note: text
target risk: low < mid < high
policy POLICY
if x > 1 and job = a and note = q then high
otherwise low"""


@pytest.mark.parametrize("target", ["python", "pmml", "dmn", "xlsx"])
@pytest.mark.parametrize("policy", ["first", "vote"])
def test_questions_and_an_ordered_target_come_back(target, policy):
    rules = rb.parse(ASKING.replace("POLICY", policy))

    assert rb.parse(rules.export(target), target).model == rules.model


@pytest.mark.parametrize("target", ["pmml", "dmn"])
def test_a_name_becomes_that_of_the_model(target):
    rules = rb.parse("target t\nif x > 1 then a\notherwise b")
    code, other = (rules.export(target, name=name) for name in ('<"é"> 1', "other"))
    root = ElementTree.fromstring(code)

    if target == "pmml":
        assert root.find("{*}RuleSetModel").get("modelName") == '<"é"> 1'
    else:
        assert root.get("name") == '<"é"> 1'
        assert ElementTree.fromstring(other).find("{*}decision").get("id") == "other-decision"
        answers = engines.started("feelin").run(rules.model, code, [{"x": 2}, {}])
        assert [answer.label for answer in answers] == ["a", "b"]
    assert rb.parse(code, target).model == rules.model


@pytest.mark.parametrize(
    "condition",
    [
        "debt / income > 0.4",
        "debt > income",
        "debt > 1 or not debt > 3 * income",
        "billing = `shipping`",
        'billing ends with "x"',
        "debt > 1 then a with why = b #",
    ],
)
def test_rule_text_in_a_cell_may_not_hold_a_formula(condition):
    headings = ["debt", "income", "billing", "shipping", "and also", "then class"]
    book = scratch(headings, ["> 1", "> 2", "uk", "fr", condition, "a"])

    assert "cell E2: " in refusal(book)


@pytest.mark.parametrize(
    ("cell", "column"),
    [
        *((cell, "A") for cell in ("> income", "> 3 * income", ">= income / 2", "income - 1")),
        *((cell, "C") for cell in ("shipping", "= shipping", "not shipping", "`shipping`")),
    ],
)
def test_a_cell_may_not_compare_two_columns(cell, column):
    first = ["> 1", "> 2", "uk", "fr", "a"]
    second = [cell if letter == column else None for letter in "ABCD"]
    book = scratch(["debt", "income", "billing", "shipping", "then class"], first, [*second, "b"])

    assert f"cell {column}3: " in refusal(book)
