"""An edit changes what it concerns, and leaves every other byte."""

import re
from collections import Counter
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge._support.diagnostics import Span
from rulebridge.cli import main
from rulebridge.language.comments import comments_in
from tests.helpers.strategies import models

HEAD = "\ufeff# Agreed with audit\r\n\r\ntarget  d:{refuse,review, accept}\r\n\r\n"
CAP = "# the legal cap\r\ncap:IF rate >  0.50 then refuse [refuse 3]  # § 12\r\n"
SECTION = "\r\n# --- small loans ---\r\n\r\n"
SMALL = "  if amount<1e3 # in euros\r\n     and (rate <= .2\r\n) then accept\r\n"
LAST = "otherwise review [ ]"
RULES = rb.parse(HEAD + CAP + SECTION + SMALL + LAST)
NEW = "if rate is missing then review"


@pytest.mark.parametrize(
    ("edit", "parts"),
    [
        (lambda r: r.add(NEW), [CAP, SECTION, SMALL, NEW + "\r\n", LAST]),
        (lambda r: r.add(NEW, before="cap"), [NEW + "\r\n", CAP, SECTION, SMALL, LAST]),
        (
            lambda r: r.add(f"# why\n{NEW}\n", after=0),
            [CAP, f"# why\r\n{NEW}\r\n", SECTION, SMALL, LAST],
        ),
        (lambda r: r.remove("cap"), [SECTION, SMALL, LAST]),
        (lambda r: r.remove(-1), [CAP, SECTION, LAST]),
        (lambda r: r.move("cap"), [SECTION, SMALL, CAP, LAST]),
        (lambda r: r.move("r2", before="cap"), [SMALL, CAP, SECTION, LAST]),
        (lambda r: r.move("cap", before="r2"), [CAP, SECTION, SMALL, LAST]),
        (
            lambda r: r.replace("cap", NEW),
            [f"# the legal cap\r\ncap:{NEW}  # § 12\r\n", SECTION, SMALL, LAST],
        ),
        (lambda r: r.replace(1, NEW), [CAP, SECTION, f"  # in euros\r\n{NEW}\r\n", LAST]),
        (lambda r: r.rename("cap", "if"), [CAP.replace("cap:", '"if":'), SECTION, SMALL, LAST]),
        (lambda r: r.rename("cap", None), [CAP.replace("cap:", ""), SECTION, SMALL, LAST]),
        (lambda r: r.rename(1, "tiny"), [CAP, SECTION, SMALL.replace("if", "tiny: if"), LAST]),
        (
            lambda r: r.lock("cap").lock("cap"),
            [CAP.replace("cap:", "locked cap:"), SECTION, SMALL, LAST],
        ),
        (lambda r: r.lock(1).unlock(1), [CAP, SECTION, SMALL, LAST]),
        (lambda r: r.with_default("accept"), [CAP, SECTION, SMALL, "otherwise accept [ ]"]),
        (lambda r: r.with_default(None), [CAP, SECTION, SMALL.rstrip()]),
        (
            lambda r: r.with_default(None).with_default("accept"),
            [CAP, SECTION, SMALL, "otherwise accept"],
        ),
    ],
)
def test_an_edit_changes_only_its_lines(edit, parts):
    assert str(edit(RULES)) == HEAD + "".join(parts)
    assert str(RULES) == HEAD + CAP + SECTION + SMALL + LAST


def test_load_then_save_gives_the_same_bytes(tmp_path):
    (tmp_path / "a.rules").write_bytes(str(RULES).encode())

    rb.load(tmp_path / "a.rules").save(tmp_path / "b.rules")

    assert (tmp_path / "b.rules").read_bytes() == str(RULES).encode()


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (lambda r: r.remove("cup"), "did you mean `cap`"),
        (lambda r: r.remove(2), "no rule `2`"),
        (lambda r: r.remove("otherwise"), "no rule `otherwise`"),
        (lambda r: r.add(f"{NEW}\n{NEW}"), "is not one rule"),
        (lambda r: r.add("otherwise accept"), "is not one rule"),
        (lambda r: r.add("if rate > then accept"), "<the new rule>:1"),
        (lambda r: r.add("if rate > 1 then acept"), "did you mean `accept`"),
        (lambda r: r.add(NEW, before=0, after=0), "only one place"),
        (lambda r: r.rename(1, "cap"), "is taken"),
        (lambda r: r.rename(1, ""), "not a name"),
        (lambda r: r.with_default([]), "not a class"),
        (lambda r: r.remove(0).remove(0).with_default(None), "no rules"),
    ],
)
def test_a_bad_edit_is_refused(edit, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        edit(RULES)


def test_an_edit_does_not_change_who_wins_a_tie():
    rules = rb.parse("policy vote\nif x > 1 then a\nif x > 1 then b\n")

    moved = rules.move(0)

    assert str(moved) == "target class: {a, b}\npolicy vote\nif x > 1 then b\nif x > 1 then a\n"


@st.composite
def untidy(draw):
    """A model, and its text as a careless typist would have it."""
    model, rng = draw(models()), draw(st.randoms(use_true_random=True))
    newline = rng.choice(["\n", "\r\n", "\r"])

    def loosen(match):
        if match[0] == " ":
            return rng.choices(
                [" ", "\t ", newline, f" # note ) {rng.random()}{newline}"], [30, 3, 1, 1]
            )[0]
        if match[0] == "\n":
            after_comment = "#" in match.string[: match.start()].rsplit("\n", 1)[-1]
            return rng.choice([newline, newline, 2 * newline, newline if after_comment else " "])
        return match[0]

    text = re.sub(r'"(?:[^"\\]|\\.)*"|#.*|[ \n]', loosen, str(rb.RuleSet(model)))
    return model, text.rstrip() if rng.random() < 0.3 else text


def remarks(rules):
    return Counter(comments_in(str(rules), Span(0, len(str(rules)))))


@given(untidy(), st.data())
def test_edits_do_what_they_say_in_any_layout(case, data):
    model, text = case
    rules, old = rb.parse(text), list(model.rules)
    one, other = (data.draw(st.integers(0, len(old) - 1)) for _ in range(2))
    rest, rule = old[:one] + old[one + 1 :], old[one]
    copy = replace(rule, name="a new one")
    line = str(rb.RuleSet(replace(model, rules=(copy,), default=None, expectations=(), footer=())))
    line = line.split(f"policy {model.policy}\n")[1]
    gap = other - (other > one)

    def put(new):
        return [*old[:one], new, *old[one + 1 :]]

    for edited, right in [
        (rules.add(line, after=other), [*old[: other + 1], copy, *old[other + 1 :]]),
        (rules.move(one, before=other), [*rest[:gap], rule, *rest[gap:]]),
        (rules.replace(one, line), put(copy)),
        (rules.rename(one, None), put(replace(rule, name=None))),
        (rules.rename(one, "a new one"), put(copy)),
        (rules.lock(one), put(replace(rule, locked=True))),
        (rules.unlock(one), put(replace(rule, locked=False))),
    ]:
        assert edited.model == replace(model, rules=tuple(right))
        assert remarks(edited) >= remarks(rules)
    if rest:
        assert rules.remove(one).model == replace(model, rules=tuple(rest))
    assert rules.with_default(None).model == replace(model, default=None)
    assert rules.with_default(rule.label).model.default.label == rule.label


@given(untidy())
def test_fmt_keeps_the_meaning_and_every_comment_and_is_stable(case):
    model, text = case
    rules, printed = rb.parse(text), rb.RuleSet(model)

    formatted = rules.formatted()

    assert formatted.model == model
    assert remarks(formatted) == remarks(rules)
    assert str(formatted.formatted()) == str(formatted)
    assert str(printed.formatted()) == str(printed)


def test_the_canonical_layout():
    assert str(RULES.formatted()) == (
        "# Agreed with audit\n\ntarget d: {refuse, review, accept}\n\n"
        "# the legal cap\ncap: if rate > 0.5 then refuse [refuse 3]  # § 12\n"
        "\n# --- small loans ---\n\n"
        "# in euros\nif amount < 1000.0 and rate <= 0.2 then accept\n"
        "otherwise review\n"
    )


def test_the_fmt_command(tmp_path):
    messy, broken, other = (tmp_path / name for name in ("m.rules", "b.rules", "o.sql"))
    messy.write_bytes(str(RULES).encode())
    broken.write_text("if x > then a")
    other.write_text("CASE WHEN x > 1 THEN 'a' END")

    def run(*arguments):
        return CliRunner().invoke(main, ["fmt", *map(str, arguments)]).exit_code

    assert [run("--check", messy), run(messy, broken), run(other)] == [1, 2, 2]
    assert messy.read_bytes() == str(RULES).encode()
    assert [run(messy), run("--check", messy)] == [0, 0]
    assert messy.read_bytes() == str(RULES.formatted()).encode()


def test_update_touches_only_the_counts(tmp_path):
    rules, data = tmp_path / "a.rules", tmp_path / "a.csv"
    rules.write_bytes(str(RULES).encode())

    def update(rows):
        data.write_text("rate,amount,d\n" + rows)
        done = CliRunner().invoke(main, ["evaluate", str(rules), str(data), "--update"])
        return done.exit_code, rules.read_bytes().decode()

    head = HEAD + 'counted "1ae983cb"\r\n'
    counted = SMALL.replace("accept", "accept [review 1, accept 1]")
    assert update("0.9,1,refuse\n" * 3 + "0.1,1,accept\n0.1,1,review\n") == (
        0,
        head + CAP + SECTION + counted + LAST,
    )
    after = head + CAP.replace(" [refuse 3]", "") + SECTION + SMALL + "otherwise review [accept 1]"
    assert update("0.3,1,accept\n") == (0, after)
    assert update("high,1,accept\n") == (2, after)


def test_rule_text_does_not_replace_the_file_that_it_was_imported_from(tmp_path):
    (path := tmp_path / "a.sql").write_text(sql := "CASE WHEN x > 1 THEN 'a' END")

    with pytest.raises(rb.RulebridgeError, match="is named as sql"):
        rb.load(path).lock(0).save(path)
    assert path.read_text() == sql
