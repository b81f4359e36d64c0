"""What a plain classifier keeps in PMML, DMN and Excel besides its rules."""

from xml.etree import ElementTree

import pytest

import rulebridge as rb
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
