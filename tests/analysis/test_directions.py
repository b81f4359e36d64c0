"""`check` on the `increasing` and `decreasing` of an `aim` line."""

import json
import random
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.analysis.logic.monotone import Direction
from rulebridge.cli import main
from rulebridge.model import ALL, Aim, Kind
from rulebridge.runtime.steps import results_of_rows
from tests.helpers.bases import random_base, random_rows

LIST = "target risk: {good, bad}\naim positive = bad, increasing = [x]\n"
SUM = "target amount: number\npolicy sum\naim increasing = [x]\nstart 10\n"
CARD = """\
attribute x: number
attribute y: number
attribute job: {clerk, nurse}

target score: number
policy sum
start 500
if x > 10 then 35
if x <= 2 and job = clerk then -20
if y > 5 then 15
if x is missing then 25

target risk: {good, bad}
aim positive = bad, increasing = [x]
probability bad = logistic((score - 500) / 28.85)
if score >= 540 then bad
otherwise good
"""
BANDS = CARD[: CARD.index("target risk")] + (
    "target action: approve < refer < decline\naim positive = decline, increasing = [x]\n"
    "if score >= 550 then decline\nif score >= 515 then refer\notherwise approve\n"
)


def edited(text, line):
    return text.replace("if y > 5", f"{line}\nif y > 5")


def verdict(text, **options):
    findings = rb.check(rb.parse(text), **options)
    on_aim = [f for f in [*findings, *findings.notes] if "aim" in text.splitlines()[f.line - 1]]
    (finding,) = on_aim
    return finding


PROVEN = {
    "list": LIST + "if x > 5 and y < 2 then bad\nif x > 9 then bad\notherwise good",
    "both classes": LIST + "if x <= 1 then good\nif y < 2 then bad\notherwise good",
    "a range that another rule continues": LIST
    + "if 5 < x <= 9 then bad\nif x > 8 then bad\notherwise good",
    "missing is no value": LIST + "if x is missing or x > 5 then bad\notherwise good",
    "vote": LIST + "policy vote\nif x > 5 then bad weight 2\nif y > 1 then good\notherwise good",
    "boolean": LIST + "if x = true then bad\notherwise good",
    "levels": "attribute x: low < mid < top\n" + LIST + "if x != low then bad\notherwise good",
    "date": LIST + "if x > 2020-01-01 then bad\notherwise good",
    "difference": "let gap = y - 2 * x\n" + LIST + "if gap < 0 then bad\notherwise good",
    "guarded ratio": "let r = x / y\n" + LIST + "if y > 0 and r > 0.4 then bad\notherwise good",
    "clipped ratio": "let r = x / max(y, 1)\n" + LIST + "if r > 0.4 then bad\notherwise good",
    "two formulas": LIST + "if x + 1 > 3 * y then bad\notherwise good",
    "card": CARD,
    "card with a loss that a gain makes up for": edited(CARD, "if x > 10 and y > 0 then -35"),
    "card in bins": edited(CARD, "if 20 < x <= 30 then 5\nif x > 30 then 9"),
    "probability of the other class": CARD.replace("bad = logistic((", "good = logistic(-("),
    "bands": BANDS,
    "clipped term": SUM + "if y > 0 then 0.3 * min(max(if_missing(x, 80), 20), 300)",
    "term that joins": SUM + "if x > 50 then 0.3 * min(max(x, 20), 300)",
}
BROKEN = {
    "list": LIST + "if x > 9 and y > 1 then good\nif x > 5 then bad\notherwise good",
    "range": LIST + "if 5 < x <= 9 then bad\notherwise good",
    "one value": LIST + "if x > 5 and x != 7.25 then bad\notherwise good",
    "no answer": LIST + "if x < 5 then bad",
    "boolean": LIST + "if x = false then bad\notherwise good",
    "levels": "attribute x: low < mid < top\n" + LIST + "if x = mid then bad\notherwise good",
    "ratio with a negative divisor": "let r = x / y\n"
    + LIST
    + "if r > 0.4 then bad\notherwise good",
    "span of years": LIST + "if years(born, seen) * x < 1 then bad\notherwise good",
    "absolute value": LIST + "if abs(x - 3) > 1 then bad\notherwise good",
    "card": edited(CARD, "if x > 20 then -30"),
    "only the probability": edited(CARD, "if x > 20 and y <= 5 then -1"),
    "knock-out": CARD.replace("if score >=", "if x > 1000 then good\nif score >="),
    "a lower band": edited(BANDS, "if x > 20 and y <= 5 then -25"),
    "clipped term": SUM + "if y > 0 then -0.3 * min(max(if_missing(x, 80), 20), 300)",
    "term that leaves": SUM + "if x < 50 then 0.3 * min(max(x, 20), 300)",
}


@pytest.mark.parametrize("text", PROVEN.values(), ids=PROVEN)
def test_a_direction_that_holds_is_proven_and_its_reverse_is_not(text):
    assert verdict(text).message == "proven: `x` is increasing"
    assert verdict(text.replace("increasing", "decreasing")).code == "direction"


@pytest.mark.parametrize("text", BROKEN.values(), ids=BROKEN)
def test_a_broken_direction_comes_with_two_rows_that_show_it(text):
    finding, model = verdict(text), rb.parse(text).model
    low, high = finding.witness, finding.raised

    assert finding.code == "direction"
    assert {**low, "x": high["x"]} == high
    assert low["x"] < high["x"] or (low["x"], high["x"]) == ("mid", "top")
    assert (np.diff(standing(model, [low, high]), axis=0) < 0).any()


def test_terms_that_offset_each_other_are_undecided():
    text = SUM + "if y > 0 then 3 * x\nif y > 0 then -2 * x"

    assert verdict(text).code == "undecided"
    assert not rb.check(rb.parse(text)).decided


def test_a_proof_says_that_it_leaves_out_probabilities_from_counts():
    text = LIST + "if x > 5 then bad [bad 9, good 1]\notherwise good [good 9, bad 1]"

    assert "not for probabilities from counts" in verdict(text).help


def test_the_aim_of_an_earlier_decision_is_checked():
    text = CARD.replace("policy sum", "policy sum\naim decreasing = [y]")

    assert [(f.code, f.decision) for f in rb.check(rb.parse(text))] == [("direction", "score")]


def test_the_command_prints_both_rows_and_fails(tmp_path):
    path = tmp_path / "risk.rules"
    path.write_text(BROKEN["list"])
    result = CliRunner().invoke(main, ["check", str(path)])
    as_json = CliRunner().invoke(main, ["check", str(path), "--json"])

    assert result.exit_code == 1
    assert "changes `risk` from bad to good" in result.output
    assert "example: x = " in result.output
    assert "raised: x = " in result.output
    assert '"raised": {"x": ' in json.dumps(json.loads(as_json.stdout))
    assert "raised: " in rb.check(rb.parse(BROKEN["list"]))._repr_html_()


def standing(model, rows):
    """For each row (down), the numbers that a direction speaks of (across), or NaN."""
    flat, classes = model.flat, model.target.classes
    keys = [flat.name, *([flat.probability.argument] if flat.probability else [])]
    found = results_of_rows(model, rows, keys)
    answers = list(found[flat.name])
    if model.target.is_number:
        return np.array([answers], float).T
    bands = [model.positive]
    if model.target.kind is Kind.ORDERED and model.positive in (classes[0], classes[-1]):
        bands = list(classes[1:] if model.positive == classes[-1] else classes[-2::-1])
    columns = [[bands.index(answer) if answer in bands else -1 for answer in answers]]
    if flat.probability:
        sign = 1 if flat.probability.label == model.positive else -1
        log_odds = sign * np.array(list(found[keys[1]]), float)
        columns.append(np.where([answer is None for answer in answers], np.nan, log_odds))
    return np.array(columns, float).T


def assert_sound(model, column, rows, levels):
    """No rows contradict a proof, and the two rows of a break do break the direction."""
    ladders = [{**row, column: level} for row in rows for level in levels]
    numbers = standing(model, ladders).reshape(len(rows), len(levels), -1)
    verdicts = []
    for sign in (1, -1):
        direction = Direction(model, column, sign, effort=0.2)
        if direction.is_proven:
            for low, high in pairwise(range(len(levels))):
                assert not (sign * (numbers[:, high:] - numbers[:, [low]]) < 0).any()
            verdicts.append("proven")
        elif found := direction.find_break():
            assert (sign * np.diff(standing(model, [found.low, found.high]), axis=0) < 0).any()
            verdicts.append("broken")
        else:
            verdicts.append("undecided")
    return verdicts


@pytest.mark.parametrize("seed", [*range(30), 142, 152])
def test_verdicts_on_random_bases_are_sound(seed):
    model = rb.parse(random_base(seed)).model
    if model.policy is ALL:
        return
    positive = random.Random(seed).choice(model.target.classes or [None])
    model, rows = replace(model, aim=Aim(positive)), random_rows(model, seed, 60)
    for column in (own for own in model.attributes if own.takes_direction):
        seen = {row[column.name] for row in rows} - {None}
        levels = column.values if column.kind is Kind.ORDERED else sorted(seen)
        assert_sound(model, column.name, rows, levels)


@pytest.mark.parametrize("seed", range(40))
def test_random_lists_and_cards_are_always_decided(seed):
    rng = random.Random(seed)
    tests = [f"{name} {op} {n}" for name in "xxy" for op in ("<", ">=", ">") for n in (0, 1, 3)]

    def rules(*effects):
        conditions = (" and ".join(rng.sample(tests, rng.choice([1, 2]))) for _ in range(3))
        return "".join(f"if {own} then {rng.choice(effects)}\n" for own in conditions)

    text = "attribute x: number\nattribute y: number\n"
    text += "target score: number\npolicy sum\n" + rules(5, 10, 20, -5)
    tests += ["score >= 10", "score < 5"] * 9
    model = rb.parse(text + LIST + rules("bad", "bad", "good") + "otherwise good").model
    grid = [n / 2 for n in range(-1, 8)]

    assert "undecided" not in assert_sound(model, "x", [{"y": y} for y in [None, *grid]], grid)
