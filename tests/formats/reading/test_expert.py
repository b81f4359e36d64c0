"""What holds for Prolog and CLIPS alike."""

import random
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.formats.writing.writer import Writer
from tests.helpers.expert import POLICIES, ROWS, changed, exported, line_of, read_as_run, text_of
from tests.helpers.imports import assert_came_back, assert_same_answers
from tests.helpers.strategies import models_with_rows

pytestmark = pytest.mark.parametrize("target", ["prolog", "clips"])
EVERY_POLICY = pytest.mark.parametrize("policy", POLICIES)
EVERY_FORM = pytest.mark.parametrize("interactive", [False, True])
MARK = {"prolog": "%", "clips": ";"}


def paragraph(code, name):
    """A rule with its comments."""
    (found,) = (p for p in code.split("\n\n") if re.search(rf"(_rule\(|defrule ){name}\b", p))
    return found + "\n\n"


def other_comments(model):
    nodes = [*model.attributes, *model.expectations]
    places = [model.header, model.footer, *(node.comments for node in nodes)]
    return [list(map(Writer.comment, lines)) for lines in places]


@given(case=models_with_rows(), interactive=st.booleans())
def test_any_export_comes_back(target, case, interactive):
    model, rows = case
    rules = rb.RuleSet(model)
    try:
        code = rules.export(target, interactive=interactive)
    except rb.RulebridgeError:
        return  # the exporters' tests say what is refused

    back = rb.parse(code, format=target)

    assert_came_back(back, rules, rows)
    assert other_comments(back.model) == other_comments(model)


@EVERY_POLICY
@EVERY_FORM
def test_round_trips_pile_nothing_up(target, policy, interactive, notes):
    code = exported(target, policy, interactive=interactive)

    assert rb.parse(code, format=target).export(target, interactive=interactive) == code
    assert notes.messages == []


@EVERY_POLICY
@EVERY_FORM
def test_a_changed_threshold_value_and_class_come_back(target, policy, interactive):
    code, text = exported(target, policy, interactive=interactive), text_of(policy)
    for name, old, new in [("minors", "18", "21"), ("backed", "approve", "decline")]:
        code = changed(code, rule := paragraph(code, name), rule.replace(old, new))
    code = code.replace("2024-01-01", "2024-01-02")
    text = re.sub("(backed.*)approve", r"\1decline", text.replace("18", "21"))

    assert_came_back(read_as_run(target, code), rb.parse(text.replace("01-01", "01-02")), ROWS)


@EVERY_POLICY
@EVERY_FORM
def test_a_deleted_rule_is_gone(target, policy, interactive):
    code = exported(target, policy, interactive=interactive)

    back = read_as_run(target, changed(code, paragraph(code, "minors"), ""))

    assert back.model.names == ("well paid", "backed", "otherwise")


@EVERY_POLICY
@EVERY_FORM
def test_a_file_without_comments_answers_the_same(target, policy, interactive):
    code = exported(target, policy, interactive=interactive)
    # Distances cannot be told without the ranges and levels.
    kept = "(?! @attribute)" if policy == "closest" else ""
    bare = re.sub(rf"(?m)^ *{MARK[target]}{kept}.*\n", "", code)

    back = rb.parse(bare, format=target)

    assert_same_answers(back, rb.parse(text_of(policy)), ROWS)
    assert back.model.names == ("minors", "well paid", "backed", "otherwise")


def test_a_tag_never_overrules_the_code(target):
    code = changed(exported(target), "@attribute age: number 0..100", "@attribute age: {young}")

    assert line_of(
        rb.parse(code.replace("@expect", ""), format=target), "locked minors"
    ).startswith("if age < 18")


def test_new_comments_come_back_wherever_they_stand(target):
    code, mark = exported(target), MARK[target]
    rule = paragraph(code, "backed")
    first, rest = rule.rstrip().split("\n", 1)
    edited = f"{mark * 3} Above.\n{first} {mark} Inside.\n{rest}  {mark}Beside.\n\n"

    back = rb.parse(f"{mark} Top.\n{changed(code, rule, edited)}{mark} Last.", format=target).model

    assert list(back.rules[2].comments) == ["Above.", "Inside.", "Beside."]
    assert (back.header, back.footer) == (("Top.", "Consumer loans."), ("The end.", "Last."))


def test_the_tag_of_a_rule_that_is_commented_out_locks_no_other(target):
    code = exported(target)
    rule = paragraph(code, "minors")
    off = re.sub(rf"(?m)^(?=[^{MARK[target]}\n])", f"{MARK[target]} ", rule)

    back = rb.parse(changed(code, rule, off), format=target).model

    assert [(rule.locked, rule.counts) for rule in back.rules] == [(False, ())] * 2


def test_a_renamed_rule_keeps_its_lock(target):
    code = re.sub(r"(_rule\(|defrule )minors", r"\1young", exported(target))

    assert line_of(rb.parse(code, format=target), "locked young").endswith("[decline 12]")


@pytest.mark.parametrize(
    "saved",
    [
        lambda code: code.replace("\n", "\r\n"),
        lambda code: re.sub(r"(?m)^ +", "\t", code).replace("\n", "  \n"),
        lambda code: "\ufeff" + code.rstrip(),
        lambda code: code.replace("Given", "G").replace("?value", "?v").replace("?slot", "?s"),
    ],
)
def test_layout_and_the_names_of_variables_do_not_matter(target, saved, tmp_path):
    code = exported(target, "vote", interactive=True)
    path = tmp_path / {"prolog": "loans.pl", "clips": "loans.clp"}[target]
    path.write_bytes(saved(code).encode())

    assert str(rb.load(path)) == str(rb.parse(code, format=target))


@pytest.mark.parametrize(("policy", "interactive"), [("first", False), ("vote", True)])
def test_a_file_that_is_cut_off_is_refused(target, policy, interactive):
    code = exported(target, policy, interactive=interactive).split(f"\n\n{MARK[target]} The end")[0]
    between = [found.start() for found in re.finditer("\n\n", code)]
    rng = random.Random(0)

    for end in [0, *between[-6:], *rng.sample(between, 8), *rng.sample(range(len(code)), 12)]:
        with pytest.raises(rb.RulebridgeError):
            rb.parse(code[:end], format=target)


@EVERY_POLICY
def test_random_damage_is_refused_or_loses_no_rule(target, policy):
    code, rng = exported(target, policy), random.Random(1)
    start = code.index(paragraph(code, "minors"))
    end = code.index(last := paragraph(code, "backed")) + len(last)
    tokens = list(re.compile(r"[\w?.-]*\w|\S").finditer(code, start, end))
    read = []

    for _ in range(40):
        old, new = rng.choice(tokens), rng.choice(["", *(token[0] for token in tokens)])
        with suppress(rb.RulebridgeError):
            damaged = code[: old.start()] + new + code[old.end() :]
            read.append(len(rb.parse(damaged, format=target)))

    assert len(read) < 20
    assert all(size >= 3 for size in read)


@pytest.mark.parametrize("text", ["", "\0", "if x > 1 then a", "foo(a).", "(foo a)", "(" * 50_000])
def test_another_kind_of_file_is_refused(target, text):
    with pytest.raises(rb.RulebridgeError):
        rb.parse(text, format=target)
