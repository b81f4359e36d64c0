"""The `aim` line of rule text."""

from dataclasses import replace

import pytest

from rulebridge._support.diagnostics import RuleTextError
from rulebridge.language.binder import parse_model
from rulebridge.language.document import Document, Revision
from rulebridge.language.highlighting import pieces
from rulebridge.language.layout import canonical_text
from rulebridge.language.printer import print_model
from rulebridge.model import Aim, Kind

HEAD = """target class: {bad, good}
attribute debt: number
attribute "late payments": low < high
attribute income: number
attribute job: {clerk, nurse}
attribute owner: boolean
let burden = debt / income
"""
RULES = "\nif debt > 5 then bad\notherwise good\n"
LINE = (
    "aim positive = bad, flag_share = 0.05, min_precision = 0.6, min_rows = 50, "
    'increasing = [debt, "late payments"], decreasing = [income, owner]'
)


def test_every_part_is_read_and_printed():
    model = parse_model(HEAD + LINE + RULES)

    assert model.aim == Aim("bad", 0.05, 0.6, 50, ("debt", "late payments"), ("income", "owner"))
    assert LINE in print_model(model)
    assert parse_model(print_model(model)) == model


@pytest.mark.parametrize(
    "text",
    [
        "aim positive = false, min_rows = 1\nif x > 1 then false\notherwise true",
        "aim positive = 0\nif x > 1 then 0\notherwise 1",
        "aim increasing = []\nif x > 1 then a\notherwise b\nprobability a = logistic(x)",
        "target y: number\naim increasing = [x], decreasing = unused\notherwise x",
        "target aim: {aim, b}\naim positive = aim, increasing = [aim]\naim: if aim > 1 then aim",
        "if aim > 1 then aim [aim 3]\nexpect aim when aim = 2",
        "if x = aim or x in {aim, b} then a",
    ],
)
def test_round_trip(text):
    model = parse_model(text)

    assert parse_model(print_model(model)) == model
    assert parse_model(canonical_text(text, model)) == model


def test_undeclared_column_takes_its_type_from_a_later_decision():
    text = "target a: number\naim increasing = [day, other]\notherwise 1\n"
    model = parse_model(text + "target b\nif day > 2024-01-31 then x")

    assert [each.kind for each in model.attributes] == [Kind.DATE, Kind.NUMBER]
    assert list(model.inputs) == ["day"]


@pytest.mark.parametrize(
    ("line", "code", "hint"),
    [
        ("aim positiv = bad", "unknown-part", "`positive`"),
        ("aim positive = bda", "unknown-class", "`bad`"),
        ("aim positive = [bad]", "bad-value", "bare"),
        ("aim positive > bad", "bad-operator", "aim positive = bad"),
        ("aim positive = bad, increasing = [dept]", "unknown-column", "`debt`"),
        ("aim positive = bad, increasing = [job]", "no-order", "low < high"),
        ("aim positive = bad, increasing = [burden]", "misplaced", "columns"),
        ("aim positive = bad, increasing = [debt], decreasing = [debt]", "duplicate", "one list"),
        ("aim positive = bad, flag_share = 5", "bad-share", "0.05"),
        ("aim positive = bad, min_precision = 0", "bad-share", "above 0"),
        ("aim min_rows = 2.5", "bad-count", "whole"),
        ("aim min_rows = 2, min_rows = 3", "duplicate", "delete"),
        ("aim min_rows = 2\naim positive = bad", "duplicate", "delete"),
        ("aim flag_share = 0.1", "no-positive", "positive = bad"),
        ("aim increasing = [debt]", "no-positive", "positive = bad"),
        ("policy all\naim increasing = [debt]", "misplaced", "take it out"),
        ("aim positive bad", "syntax", "aim positive = bad"),
    ],
)
def test_mistake(line, code, hint):
    with pytest.raises(RuleTextError) as caught:
        parse_model(HEAD + line + RULES)

    assert f"error[{code}]" in str(caught.value)
    assert hint in str(caught.value).rpartition("help:")[2]


def test_positive_class_is_not_made_up_where_classes_follow_from_use():
    with pytest.raises(RuleTextError, match="there is no class `bda`"):
        parse_model("aim positive = bda" + RULES)


def test_edits_keep_the_line_and_its_comment():
    text = "AIM positive=bad,increasing=[ debt ]  # agreed" + RULES
    old = parse_model(text)
    new = replace(old, aim=replace(old.aim, min_rows=9))

    assert Document(text).add(0, "if debt > 9 then bad").startswith(text.splitlines()[0])
    assert Revision(text).to(old, old, [0, 1]) == text
    assert Revision(text).to(old, new, [0, 1]) == (
        "aim positive = bad, min_rows = 9, increasing = [debt]  # agreed" + RULES
    )
    assert canonical_text(text, old).startswith("aim positive = bad, increasing = [debt]  # agreed")


def test_highlighting():
    found = pieces("aim positive = bad, increasing = [debt]\nif aim > 1 then bad [bad 3]")
    kinds = [(kind, piece) for kind, piece in found if piece in ("aim", "debt", "3")]

    assert kinds == [("keyword", "aim"), ("", "debt"), ("", "aim"), ("counts", "3")]
