from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.language import parse_model, print_model
from rulebridge.language.spelling import CONTEXTUAL, RESERVED
from rulebridge.model import And, Attribute, Comments, Compare, Kind, Not, Op, Or
from tests.helpers import paths
from tests.helpers.strategies import models

RELEASED = paths.RELEASED / "format-1-first.rules"


def all_comments(model):
    nodes = (*model.attributes, *model.outcomes, *model.expectations)
    return model.header, [node.comments for node in nodes], model.footer


@given(models())
def test_parse_of_print_is_the_same_model_with_the_same_comments(model):
    reread = parse_model(print_model(model))

    assert reread == model
    assert all_comments(reread) == all_comments(model)


@given(st.data())
def test_a_damaged_file_gives_rules_or_our_own_error(data):
    words = RELEASED.read_text("utf-8").split(" ")
    scraps = st.sampled_from([*words, *'"(){}[]:,#\n\\', ""]) | st.text(max_size=3)
    for _ in range(data.draw(st.integers(1, 3))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(scraps)
    try:
        model = parse_model(" ".join(words))
    except rb.RuleTextError as error:
        mistakes = error.diagnostics
    else:
        assert parse_model(print_model(model)) == model
        return
    assert mistakes
    assert all(mistake.help for mistake in mistakes)


def test_a_file_of_format_1_opens_whole():
    rules = rb.load(RELEASED)
    model = rules.model

    assert (len(rules), rules.condition_count, rules.target) == (5, 12, "claim outcome")
    assert model.names == ("large", "r2", "r3", "r4", "r5", "otherwise")
    assert model.rules[0].locked
    assert model.rules[0].comments.above == ("Required by the regulator.",)
    assert model.rules[2].counts == (("pay", 120), ("inspect", 2.5))
    assert model.expectations[0].row == (("amount", 250000), ("region", 'far "east"'))
    rows = [
        {"amount": 1e5},
        {},
        {"amount": 1, "cover": "full", "region": "north", "tier": 1},
        {"amount": 1, "repeat": True, "weight": 20},
        {"amount": 1, "filed": date(2020, 2, 28)},
        {"amount": 1},
    ]
    assert tuple(rules.fired(rows)) == model.names


def test_files_of_format_1_with_the_other_policies_open_whole():
    vote, closest = (
        rb.load(RELEASED.with_name(f"format-1-{p}.rules")) for p in ("vote", "closest")
    )
    ball = {"shape": "round", "size": "large", "bounce": 5}

    assert [rule.weight for rule in vote] == [12, 1, 13]
    assert vote.predict({"x": [3, 2, 0]}).tolist() == ["no", "yes", "no"]
    assert (closest.model.attribute["bounce"].range, closest.condition_count) == ((-0.5, 40), 8)
    assert closest.fired([ball, {"bounce": 41}, {}]).tolist() == ["r1", "wild", "otherwise"]


def test_all_but_the_rules_is_optional():
    model = parse_model("if age < 18 and ok = true then no\nif job = x or d > 2024-01-01 then yes")

    assert (model.target.name, model.target.classes) == ("class", ("no", "yes"))
    assert [a.kind for a in model.attributes] == [Kind.NUMBER, Kind.BOOLEAN, Kind.TEXT, Kind.DATE]


def test_not_binds_before_and_and_and_before_or():
    a, b, c = (Compare(name, Op.EQ, 1) for name in "abc")

    rule = parse_model("if not a = 1 and b = 1 or c = 1 then x").rules[0]

    assert rule.condition == Or((And((Not(a), b)), c))


def test_keywords_take_any_case_and_values_do_not():
    assert rb.parse("IF x IS Not MISSING Then a") == rb.parse("if x is not missing then a")
    assert rb.parse("if x = a then b") != rb.parse("if x = A then b")


@pytest.mark.parametrize(
    "word", ["date", "weight", "class", "number", "iffy", "thenx", *CONTEXTUAL]
)
def test_ordinary_words_work_bare(word):
    model = parse_model(
        f"attribute {word}: text\nattribute y: {{{word}}}\nif {word} = z then {word}"
    )

    assert model.attributes[0] == Attribute(word, Kind.TEXT)
    assert model.rules[0].label == word


@pytest.mark.parametrize("word", RESERVED)
def test_reserved_words_work_in_quotes(word):
    rules = rb.parse(f'"{word}!": if "{word}" = "{word}" then "{word}"')

    assert rb.parse(print_model(rules.model)).predict({word: word}).tolist() == [word]


def test_quotes_make_text_and_labels_keep_their_type():
    model = parse_model(
        'target t: {10, 30}\nattribute a: {1, 2}\nattribute b: {"1"}\notherwise 10.0'
    )

    assert [a.values for a in model.attributes] == [(1, 2), ("1",)]
    assert type(model.default.label) is int


def test_an_unnamed_rule_takes_a_suffix_when_its_name_is_taken():
    rules = rb.parse("if x > 1 then a\nr1: if x > 0 then b")

    assert rules.model.names == ("r1_2", "r1")
    assert "r1_2" not in print_model(rules.model)


def test_comments_go_to_the_statement_they_describe():
    model = parse_model(
        '# file\n\n# first\nif x = "#1"  # inside\n  then a  # beside\n# second\notherwise b\n# end'
    )

    assert all_comments(model) == (
        ("file",),
        [Comments(), Comments(("first", "inside"), "beside"), Comments(("second",))],
        ("end",),
    )


def test_load_then_save_keeps_every_byte(tmp_path):
    typed = "\ufeff# audit\r\nIF rate >  0.50 then refuse  # cap\r\n\r\notherwise review".encode()
    (tmp_path / "a.rules").write_bytes(typed)

    rb.load(tmp_path / "a.rules").save(tmp_path / "b.rules")

    assert (tmp_path / "b.rules").read_bytes() == typed


def test_the_tree_is_immutable():
    rule = parse_model("if x > 1 then a").rules[0]

    with pytest.raises(AttributeError):
        rule.label = "b"
