"""No probability or record comes from counts that were taken under other conditions."""

import pandas as pd
import pytest
from hypothesis import given

import rulebridge as rb
from tests.helpers.strategies import models

TEXT = """target y: {a, b}
if x > 5 and job in {cook, clerk} then a
if 1 < x <= 3 then b
otherwise a
"""
TABLE = {"x": [9, 9, 2, 0], "job": ["cook"] * 4, "y": ["a", "b", "b", "a"]}
COUNTED = rb.parse(TEXT).recount(TABLE)
ROW = {"x": 9, "job": "cook"}


def edited(old, new):
    assert old in str(COUNTED)
    return rb.parse(str(COUNTED).replace(old, new))


def test_the_checksum_of_given_rules_never_changes():
    assert 'counted "f27c37c3"\n' in str(COUNTED)


@pytest.mark.parametrize(
    "rules",
    [
        edited("x > 5", "x > 4"),
        edited("cook, clerk", "cook"),
        COUNTED.move(0),
        COUNTED.remove(0),
        COUNTED.add("if x > 8 then b", before=0),
    ],
)
def test_an_edit_of_conditions_or_order_takes_the_probabilities_away(rules):
    for ask in (
        lambda: rules.predict_proba(ROW),
        lambda: rules.export("sql", table="t", probabilities=True),
    ):
        with pytest.raises(rb.RulebridgeError, match="evaluate RULES DATA --update"):
            ask()
    assert rules.predict({"x": 0})[0] == "a"
    assert rules.to_frame()["precision"].isna().all()
    assert "right on" not in str(rules.explain({"x": 0}))
    assert "changed since their counts were taken, so there are no figures" in rb.report(rules)
    assert [note.code for note in rb.check(rules).notes] == ["counts"]
    assert rules.recount(TABLE).predict_proba({"x": 0})["a"][0] > 0.6


@pytest.mark.parametrize(
    "rules",
    [
        edited("x > 5 and job in {cook, clerk}", "job in {clerk, cook} and not x <= 5.0"),
        edited("1 < x <= 3", "x <= 3 and x > 1"),
        edited("then a", "then b"),
        COUNTED.lock(0).rename(0, "first").formatted(),
    ],
)
def test_other_edits_leave_them(rules):
    assert rules.predict_proba(ROW).equals(COUNTED.predict_proba(ROW))


def test_a_file_without_a_checksum_keeps_its_probabilities():
    rules = rb.parse("if x > 4 then a [a 3]\notherwise b").replace(0, "if x > 1 then a [a 3]")

    assert rules.predict_proba({"x": 2})["a"][0] == 0.875


def test_learned_rules_have_a_checksum(loans):
    rules = rb.learn(loans, "decision")
    widened = rb.parse(str(rules).replace('"late payments" > 2', '"late payments" > 0'))

    assert rules.model.has_probabilities
    assert not widened.model.has_probabilities


def test_votes_need_no_counts():
    rules = rb.parse("policy vote\nif x > 5 then a\nif x > 1 then b").recount(TABLE, "y")

    assert rules.replace(0, "if x > 0 then a [a 1]").predict_proba({"x": 2})["a"][0] == 0.5


@pytest.mark.parametrize("data", [None, TABLE])
def test_simplify_keeps_counts_fresh_but_does_not_make_them_so(data):
    fresh = rb.parse(TEXT.replace("if 1 <", "if x > 0 and 1 <")).recount(TABLE)
    stale = rb.parse(str(fresh).replace("x <= 3", "x <= 4"))

    assert rb.simplify(fresh, data) != fresh
    assert rb.simplify(fresh, data).model.has_probabilities
    assert rb.simplify(stale, data).model.has_probabilities == (data is not None)


@given(models())
def test_printed_rules_keep_their_checksum(model):
    again = rb.parse(str(rb.RuleSet(model.as_counted())))

    assert again.model.counted == again.model.as_counted().counted


@pytest.mark.parametrize("word", ["costs", "counted", "percent"])
def test_the_words_of_declarations_are_still_names_and_values(word):
    rules = rb.parse(
        f"{word}: if {word} > 1 or x = {word}_ then\n{word}\notherwise {word} [{word} 1]"
    )

    assert (rules.model.names[0], rules.classes) == (word, (word,))


def test_costs_and_scales_are_read_and_printed():
    text = "target y: {a, b}\n\nattribute r: percent 0..100\nattribute s: fraction\n\n"
    text += "policy first\ncosts [b 2.5]\n\nif r > 1 then a\n"
    rules = rb.parse(text)

    assert rules.model.costs.by_class == (("b", 2.5),)
    assert str(rb.RuleSet(rules.model)) == str(rules.formatted()) == text
    with pytest.raises(rb.RuleTextError, match="`-1` is not a cost"):
        rb.parse(text.replace("2.5", "-1"))


@pytest.mark.parametrize("new", ["if x > 1 then a weight 5", "if x > 1 then b"])
def test_an_edited_vote_makes_counts_stale_and_keeps_the_probabilities(new):
    text = "target y: {a, b}\npolicy vote\nif x > 1 then a\nif x > 5 then b weight 2\notherwise b"
    rules = rb.parse(text).recount(pd.DataFrame({"x": [0, 0, 2, 9], "y": [*"abab"]}))
    changed = rules.replace(0, f"{new} [a 1]")

    assert not rules.model.has_stale_counts
    assert changed.model.has_stale_counts
    assert changed.predict_proba({"x": 0}).equals(rules.predict_proba({"x": 0}))
    assert not rules.replace(0, "if x > 0 then a [a 1]").model.has_probabilities
    for to in ("sql", "python", "prolog", "clips", "pmml", "dmn", "xlsx"):
        assert not rb.parse(rules.export(to), to).model.has_stale_counts
        back = rb.parse(changed.export(to), to).model
        assert (back.has_stale_counts, back.has_probabilities) == (True, True)
