"""Whole rule bases through the export and back, as they are and after edits."""

import pytest
from lxml import etree

import rulebridge as rb
from rulebridge.model import CLOSEST
from tests.formats.dmn.documents import decided
from tests.helpers.bases import CREDIT, random_base
from tests.helpers.imports import assert_base_came_back, assert_same_results
from tests.helpers.xml_checks import assert_damage_is_survived, edited, saved_again

COMMENTED = """# Agreed in May.

# In euros.
attribute "order value": number
attribute country: text

# Half of it.
let half = "order value" / 2
# Nothing uses this.
let large = half > 500

# Who decides.
target route: {desk, field}
policy vote
aim min_rows = 5, decreasing = ["order value"]
# For the customer.
output why: text
probability desk = logistic(half / 100)

# Small ones.
locked small: if half < 50 then desk with why = "small"
if half < 10 or country = NL then desk weight 2 with why = `country`
if half > 5 then field weight 2
# The rest.
otherwise field with why = "none"

expect desk, half = 1 when "order value" = 2

target fee: number
policy sum
start 3
aim increasing = ["order value"]
# Travel.
if route = field then half
# A flat fee.
otherwise 1

target notes: {check, fine}
policy all
output cost: number

if fee > 100 then check with cost = fee
otherwise fine

# The end.
"""
SEEDS = [
    seed
    for seed in range(36)
    if all(own.policy is not CLOSEST for own in rb.parse(random_base(seed)).model.decisions)
]


def read(code, **options):
    return rb.parse(code, "dmn", **options)


def without_descriptions(code):
    root = etree.fromstring(code.encode())
    etree.strip_elements(root, "{*}description")
    return etree.tostring(root).decode()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_base_comes_back(seed):
    rules = rb.parse(random_base(seed))
    code = rules.export("dmn")

    assert_base_came_back(read(saved_again(code)), rules)
    if seed % 3 == 0:
        assert_same_results(read(without_descriptions(code)), rules)


@pytest.mark.parametrize("text", [CREDIT, COMMENTED], ids=["credit", "commented"])
def test_nothing_is_lost_or_piles_up_and_there_is_nothing_to_note(text, notes):
    rules = rb.parse(text)
    code = rules.export("dmn")

    back = read(code)

    assert notes.messages == []
    assert_base_came_back(back, rules)
    assert str(back).replace('"throwaway"', "throwaway") == str(rb.RuleSet(rules.model))


@pytest.mark.parametrize("name", ["route", "fee", "notes"])
def test_the_target_picks_a_decision_with_what_it_needs(name, notes):
    rules = rb.parse(COMMENTED)

    back = read(rules.export("dmn"), target=name)

    assert notes.messages == []
    assert_same_results(back, rules.decision(name))


def test_a_test_case_may_name_a_step_that_the_target_does_not_need():
    rules = rb.parse(edited(COMMENTED, ("half = 1 when", "large = false when")))

    assert_same_results(read(rules.export("dmn"), target="route"), rules.decision("route"))


@pytest.mark.parametrize(
    ("old", "new", "value", "name", "expected"),
    [
        ("order_value / 2", "order_value / 4", 16, "half", 4),
        (">order_value / 2", ">if order_value > 20 then 1 else null", 16, "half", None),
        ("then 1 else sum", "then 2 * 4 else sum", 16, "fee", 8),
        ("concatenate([3]", "concatenate([5]", 200, "fee", 105),
        ('notes: "fine"', 'notes: "check"', 16, "notes", ["check"]),
        ('"small"</text>', '"tiny"</text>', 2 * 4, "why", "NL"),
        # Only one of the two tables that hold this rule is changed, so they are no vote any more.
        ("half &lt; 10 or", "half &lt; 1 or", 16, "route", "desk"),
    ],
)
def test_edits_come_back(old, new, value, name, expected):
    rules = read(edited(rb.parse(COMMENTED).export("dmn"), (old, new)))
    country = "NL" if value < 100 else "BE"

    assert decided(rules, **{"order value": value, "country": country})[name] == expected


def test_an_export_may_get_another_namespace_and_exporter():
    rules = rb.parse(COMMENTED)
    edits = ("urn:rulebridge:", "urn:shop:"), ('"rulebridge"', '"Camunda Modeler"')

    assert_base_came_back(read(edited(rules.export("dmn"), *edits)), rules)


def test_arithmetic_that_an_edit_adds_has_the_caveat_about_decimals():
    code = edited(rb.parse("if x > 1 then a").export("dmn"), ("<text>x<", "<text>x * 0.1<"))

    assert "decimals" in read(code).caveats[0]


def test_a_probability_of_another_shape_is_refused():
    code = edited(rb.parse(COMMENTED).export("dmn"), ("then 1 / (1 + exp", "then 2 / (1 + exp"))

    with pytest.raises(rb.RulebridgeError, match="no longer the logistic function"):
        read(code)


def test_a_damaged_export_gives_an_error_and_no_traceback():
    assert_damage_is_survived(rb.parse(COMMENTED).export("dmn"), "dmn", 120)
