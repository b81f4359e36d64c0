"""DMN's conformance kit: each test case against each decision that it names."""

from datetime import date
from functools import cache

import pandas as pd
import pytest
from lxml import etree

import rulebridge as rb
from tests.helpers.paths import SHARED

KIT = SHARED / "data" / "dmn-tck"
XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
#: In level 3, the decisions that must come in. None stands for all of a file's.
NEEDED = {
    "0017-tableTests": None,
    "0020-vacation-days": None,
    "0004-lending": {"Adjudication"},
    "0036-dt-variable-input": {f"Compare {type}" for type in ("Boolean", "String", "Date")},
}
pytestmark = pytest.mark.skipif(not KIT.is_dir(), reason="needs the conformance kit")


def value_in(node):
    if parts := node.findall("{*}component"):
        return {part.get("name"): value_in(part) for part in parts}
    if (items := node.find("{*}list")) is not None:
        return [value_in(item) for item in items.findall("{*}item")]
    value = node.find("{*}value")
    if value is None or value.get(f"{XSI}nil") == "true":
        return None
    type = value.get(f"{XSI}type", "string").rpartition(":")[2]
    readers = {"decimal": float, "double": float, "date": date.fromisoformat}
    return value.text == "true" if type == "boolean" else readers.get(type, str)(value.text)


def columns(name, value):
    if not isinstance(value, dict):
        return {name: value}
    return {k: v for part, own in value.items() for k, v in columns(f"{name}.{part}", own).items()}


def by_output(expected, decision):
    """The first output has the decision's name."""
    rows = expected if isinstance(expected, list) else [expected]
    if not (rows and isinstance(rows[0], dict)):
        return {decision: expected}
    first, *others = rows[0]
    names = {decision: first, **{name: name for name in others}}
    if isinstance(expected, list):
        return {own: [row[name] for row in rows] for own, name in names.items()}
    return {own: expected[name] for own, name in names.items()}


def results(folder):
    for path in folder.glob("*-test-*.xml"):
        for case in etree.parse(path).iterfind("{*}testCase"):
            row = {}
            for node in case.findall("{*}inputNode"):
                row |= columns(node.get("name"), value_in(node))
            for node in case.findall("{*}resultNode"):
                yield row, node.get("name"), value_in(node.find("{*}expected"))


@pytest.mark.parametrize("folder", sorted(KIT.glob("*/*")), ids=lambda folder: folder.name)
def test_each_answer_is_right_or_the_decision_is_refused(folder):
    needed = NEEDED.get(folder.name, None if folder.parent.name.endswith("2") else set())

    @cache
    def imported(decision):
        try:
            return rb.load(folder / f"{folder.name}.dmn", target=decision)
        except rb.RulebridgeError:
            if needed is None or decision in needed:
                raise
            return None

    cases = list(results(folder))
    assert cases
    for row, decision, expected in cases:
        if (rules := imported(decision)) is None:
            continue
        answers = rules.decide({name: row.get(name) for name in rules.model.attribute}).iloc[0]
        for name, value in by_output(expected, decision).items():
            if value is None:
                assert pd.isna(answers[name])
            else:
                assert answers[name] == pytest.approx(value), f"{name} on {row}\n{rules}"
