import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import rulebridge as rb
from rulebridge.analysis.explain.explaining import explain_values
from rulebridge.analysis.explain.interview import Interview
from rulebridge.model import PICKING_POLICIES
from tests.analysis.test_explain import CELLS, GRADED, LOANS, cli, described, some_model
from tests.helpers import small
from tests.helpers.strategies import models_with_rows


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def consult(replies, rules=LOANS, arguments=""):
    return cli(f"consult {arguments}", rules, input="".join(f"{line}\n" for line in replies))


def interviewed(model, row, answers):
    """Yield each question's attribute before `answers` gains it."""
    interview = Interview(model)
    while question := interview.next(answers):
        assert question.attribute not in answers
        yield question.attribute
        answers[question.attribute] = row[question.attribute]


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
@settings(max_examples=30)
@given(small.seeds)
def test_every_question_can_matter_and_no_other_could(policy, rng):
    model, row = some_model(rng, policy), {n: rng.choice(cells) for n, cells in CELLS.items()}
    table = small.answers(model)
    grid = table.to_numpy(str).reshape([len(cells) for cells in CELLS.values()])
    answers = {name: row[name] for name in rng.sample(list(CELLS), rng.choice([0, 0, 1]))}

    def completions():
        every = {name: range(len(cells)) for name, cells in CELLS.items()}
        return grid[
            np.ix_(*(every | {n: [CELLS[n].index(v)] for n, v in answers.items()}).values())
        ]

    for name in interviewed(model, row, answers):
        left = completions()
        assert (left != left.take([0], axis=list(CELLS).index(name))).any()
    found = explain_values(model, answers, unasked=model.inputs.keys() - answers)

    assert (completions() == (found.answer or "none")).all()
    assert found.rule is None or found.rule.label == found.answer
    for name in found.unasked:
        assert f"({name} is missing)" not in str(found)
    for change in found.changes:
        assert bool(change.edits) == (table == change.answer).any() or not change.proven
        if change.edits:
            assert (table[described(model, change, answers)] == change.answer).all()


@settings(max_examples=30)
@given(models_with_rows())
def test_awkward_models_agree_with_predict(drawn):
    model, rows = drawn
    rules, answers = rb.RuleSet(model), {}
    list(interviewed(model, rules.explain(rows[0]).row, answers))
    found = explain_values(model, answers, unasked=model.inputs.keys() - answers)

    assert set(rules.predict([row | answers for row in rows])) == {found.answer}
    for change in (change for change in found.changes if change.edits):
        changed = [row | answers | change.values for row in rows]
        assert set(rules.predict(changed)) == {change.answer}


def test_a_dialogue():
    done = consult(["why", "old", "30", "3000", "2019-01-01", "mangr", "MANAGER"])

    assert done.exit_code == 0
    assert done.stdout.startswith("""\
Answer the questions to decide decision.
Type unknown, or nothing, for a missing value. Type why to see the rule being tried.
Put a value in double quotes to give it just as it is, listed or not: "why".

age (a number)? why
Trying rule minors: if age < 18 then decline

age (a number)? old
`old` is not a number, like 2500 or 2.5e3.

age (a number)? 30

income (a number)? 3000

applied (a date, like 2024-01-31)? 2019-01-01

job (clerk, manager, self employed)? mangr
`mangr` is not listed; did you mean `manager`? Put it in double quotes if you mean it.

job (clerk, manager, self employed)? MANAGER

Conclusion: decision = approve
""")
    assert "`guarantor = true` was not asked" in done.stdout
    assert "guarantor is missing" not in done.stdout


@pytest.mark.parametrize(
    ("needs", "says"),
    [
        ("a > 1", "provided that a were above 1"),
        ("a > 1 and b > 1 and c > 1", "for some values of a, b and c, which were not asked"),
    ],
)
def test_a_change_keeps_apart_what_was_not_asked(needs, says):
    done = consult(["0"], f"if x < 1 then no\nif {needs} then yes\notherwise no")

    assert done.stdout.endswith(f"  yes, if x were at least 1, {says}\n")


def test_answers_in_advance_and_json():
    done = consult(["\ufeffunknown\r"], arguments="age=30 --json")
    report = json.loads(done.stdout)

    assert (report["answer"], report["row"]) == ("refer", {"age": 30, "income": None})
    assert report["unasked"] == ["job", "guarantor", "applied"]
    assert done.stderr.count(")? ") == 1
    assert consult([], arguments="age=3").stdout.startswith("Conclusion: decision = decline")


@pytest.mark.parametrize(
    ("replies", "value"),
    [
        (["unknown"], "unknown"),
        (["why"], "why"),
        (["why?", ""], None),
        (['"pilot"'], "pilot"),
        (["aB", "Ab"], "Ab"),
    ],
)
def test_listed_words_stay_reachable(replies, value):
    rules = "attribute x: {unknown, why, Ab, ab}\nif x = why then a\notherwise b"

    assert json.loads(consult(replies, rules, "--json").stdout)["row"] == {"x": value}


def test_a_rule_that_cannot_change_the_answer_is_left_open():
    rules = "if a = 1 then yes\nif b = 1 then yes\notherwise no"
    text = consult([], rules, "b=1").stdout

    assert "Rule r2: if b = 1 then yes" in text
    assert "r1 (yes): hangs on a" in text


def test_a_vote_stops_when_no_other_class_can_win():
    rules = "policy vote\nif a = 1 then no\nif b = 1 then yes weight 3\nif c = 1 then no"
    report = json.loads(consult(["1", "1"], rules, "--json").stdout)

    assert (report["tally"], report["unasked"]) == ({"no": 1, "yes": 3}, ["c"])


def test_closest_stops_when_no_rule_can_beat_the_best():
    text = consult(["square"], GRADED).stdout

    assert "Conclusion: class = other" in text
    assert "similarity: at least 0.333" in text


@pytest.mark.parametrize(
    ("replies", "message"), [(["30"], "input ended before"), (["old"] * 200, "gave no value")]
)
def test_piped_answers_that_do_not_suffice(replies, message):
    done = consult(replies)

    assert done.exit_code == 2
    assert message in done.stderr
    assert "Conclusion" not in done.stdout


@pytest.mark.parametrize("command", ["explain", "consult"])
@pytest.mark.parametrize("rules", [LOANS, "let months = 12 * age\nif months > 20 then x"])
def test_one_case_needs_no_pandas(command, rules):
    Path("r.rules").write_text(rules)
    line = [sys.executable, "-X", "importtime", "-m", "rulebridge", command, "r.rules", "age=3"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)

    assert "numpy" in done.stderr
    assert "pandas" not in done.stderr


@pytest.mark.parametrize("interrupt", [False, True])
def test_in_a_terminal(interrupt):
    terminal, end = pytest.importorskip("pty").openpty()
    Path("r.rules").write_text(LOANS)
    command = [sys.executable, "-m", "rulebridge", "consult", "r.rules"]

    def until(sign):
        seen = b""
        while sign not in seen:
            if not select.select([terminal], [], [], 120)[0]:
                process.kill()
                pytest.fail(f"waited in vain for {sign} after {seen}")
            seen += os.read(terminal, 4096)
        return seen

    with subprocess.Popen(command, stdin=end, stdout=end, stderr=end) as process:
        os.close(end)
        until(b"(a number)? ")
        if interrupt:
            time.sleep(0.5)  # Python holds back a signal that comes just before a read starts
            process.send_signal(signal.SIGINT)
            assert b"Traceback" not in until(b"Stopped before a conclusion")
        else:
            os.write(terminal, b"17\n")
            assert until(b"Other answers").count(b"17\r\n") == 1
        assert process.wait() == (130 if interrupt else 0)
    os.close(terminal)
