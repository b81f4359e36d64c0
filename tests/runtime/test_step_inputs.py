"""Tables that hold what a whole rule base does not expect."""

import pandas as pd
import pytest

import rulebridge as rb
from tests.runtime.test_inputs import LONG, folder, predictions, run  # noqa: F401

FILES = ["t.csv", "t.parquet", "t.db"]
PREDICT = "predict r.rules {}"
#: In each, only a step before the main decision tests `home`.
EARLIER = [
    "let owns = home = own\nif owns = true then yes\notherwise no",
    "target k: {a}\nif home = own then a\ntarget t: {yes, no}\nif k = a then yes\notherwise no",
    "target k: number\npolicy sum\nif home = own then 1\n"
    "target t: {yes, no}\nif k > 0 then yes\notherwise no",
]
PAIR = "attribute a: {0}\nattribute b: {0}\nif a {1} b then yes\notherwise no"


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("rules", EARLIER)
def test_unknown_values_are_noted_for_any_step(rules, name):
    done = run(PREDICT, f"attribute home: {{own, rent}}\n{rules}", {"home": ["own", "onw"]}, name)

    assert predictions(done) == ["yes", "no"]
    assert "do not know in 1 of 2 rows: `onw`" in done.stderr


@pytest.mark.parametrize("rules", EARLIER)
def test_letter_case_and_bare_words_are_checked_for_any_step(rules):
    homes = {"home": ["OWN", "rent"]}

    assert "such as `OWN`" in run(PREDICT, rules, homes).stderr
    assert predictions(run(f"{PREDICT} --case merge", rules, homes)) == ["yes", "no"]
    assert "in backticks" in run(PREDICT, rules, {"home": ["x"], "own": ["x"]}).stderr


@pytest.mark.parametrize("name", FILES[:2])
def test_merge_holds_between_columns_and_keeps_the_rules_spelling(name):
    rules = (
        "attribute a: text\nattribute b: text\nattribute c: text\n"
        "if a = b and b = c and c = DE then home\nif a = b and b = c then same\notherwise other"
    )
    table = {
        "a": ["de", "Köln", "fr", None],
        "b": ["De ", "KÖLN", "FR", "x"],
        "c": ["dE", "köln", "it", "x"],
    }

    merged = run(f"{PREDICT} --case merge", rules, table, name)

    assert predictions(merged) == ["home", "same", "other", "other"]
    assert set(predictions(run(f"{PREDICT} --case keep", rules, table, name))) == {"other"}


@pytest.mark.parametrize("name", FILES)
def test_a_column_that_only_text_tests_use_keeps_its_zeros_and_gets_no_note(name):
    rules = 'if zip starts with "01" then yes\notherwise no'

    done = run(PREDICT, rules, {"zip": ["01234", "1234", "NA"]}, name)

    assert (predictions(done), done.stderr) == (["yes", "no", "no"], "")


def test_numbers_in_a_frame_are_refused_for_a_text_test():
    with pytest.raises(rb.RulebridgeError, match="should hold text"):
        rb.parse('if zip starts with "01" then yes').predict({"zip": [1234]})


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("op", ["=", "!="])
def test_long_ids_in_two_columns_are_refused_as_numbers_and_exact_as_text(op, name):
    ids = {"a": [LONG, LONG, 7], "b": [LONG - 1, LONG, 7]}

    refused = run(PREDICT, PAIR.format("number", op), ids, name)
    exact = run(PREDICT, PAIR.format("text", op), ids, name)

    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "declare both attributes as `text`" in refused.stderr
    assert predictions(exact) == (["no", "yes", "yes"] if op == "=" else ["yes", "no", "no"])


@pytest.mark.parametrize("form", [dict, lambda row: pd.DataFrame([row])])
def test_long_ids_in_python(form):
    near, rounded = form({"a": LONG, "b": LONG - 1}), form({"a": float(LONG), "b": float(LONG)})
    equal, greater = (rb.parse(PAIR.format("number", op)) for op in "=>")
    renamed = rb.parse("attribute a: number\nattribute b: number\nlet c = a\nif c = b then yes")

    for rules, table in [(equal, near), (equal, rounded), (greater, near), (renamed, near)]:
        with pytest.raises(rb.RulebridgeError, match="too long to be told"):
            rules.predict(table)
    assert equal.predict(form({"a": LONG, "b": LONG}))[0] == "yes"
    assert equal.predict(form({"a": 1e300, "b": 1e300}))[0] == "yes"
    assert greater.predict(rounded)[0] == "no"
    assert rb.parse(PAIR.format("text", "=")).predict(near)[0] == "no"
    with pytest.raises(rb.RulebridgeError, match="should hold text"):
        rb.parse(PAIR.format("text", "=")).predict(rounded)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("command", [PREDICT, "evaluate r.rules {}"])
@pytest.mark.parametrize(
    ("condition", "says"),
    [
        ("a-b > 0", "a minus needs spaces around it: `a - b`"),
        ("a-1 > 0", "a minus needs spaces around it: `a - 1`"),
        ("size > large", "like `attribute size: ... < large < ...`"),
        ("a > sice", "did you mean `size`?"),
        ("a-z > 0", "there is no column `a-z`"),
    ],
)
def test_a_lacking_column_is_explained_by_the_rule_text(condition, says, command, name):
    rules, table = f"if {condition} then yes", {"a": [1], "b": 2, "size": "small", "class": "yes"}

    done = run(command, rules, table, name)

    assert done.exit_code == 2
    assert says in done.stderr
    assert ("minus" in done.stderr) == ("minus" in says)
    with pytest.raises(rb.RulebridgeError) as error:
        rb.parse(rules).predict(pd.DataFrame(table))
    assert says in str(error.value)


def test_a_dict_with_both_sides_of_a_minus_is_not_a_missing_value():
    rules = rb.parse("if a-b > 0 then yes\notherwise no")

    with pytest.raises(rb.RulebridgeError, match="a minus needs spaces"):
        rules.predict({"a": 2, "b": 1})
    assert rules.predict({"a": 2, "b": 1, "a-b": None})[0] == "no"
