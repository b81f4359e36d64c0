"""What is there only for speed gives what the plain way gives."""

import random
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from lark import Lark, UnexpectedCharacters

import rulebridge as rb
from rulebridge._support.files import resource
from rulebridge.analysis.logic import Logic, Space, logic_of
from rulebridge.analysis.logic.boxes import Boxes
from rulebridge.analysis.logic.trials import Trials
from rulebridge.language.tokens import Scanner, Unclosed
from rulebridge.model import FIRST, VOTE, normalise
from rulebridge.model.tidy import NEVER
from rulebridge.model.trimming import trimmed
from rulebridge.runtime import block
from rulebridge.tables import threads
from tests.helpers.paths import RELEASED
from tests.helpers.small import answers, seeds, some_model, without
from tests.helpers.strategies import models_with_rows

RELEASED_RULES = sorted(RELEASED.glob("*.rules"))
WORDS = ["a", "ab", "abc", "b", "ba", "a b", "a\0", "a rather long value of a cell"]
PIECES = [*'"\\#(){}[],:<>=!≤\n\r\t\ufeff\0\ud800é -.0', "..", "1e999", "9,000", "9" * 5000]
PIECES += [" not ", " if ", " THEN ", " like ", " by ", " missing ", " at least ", "1/0", "\\u"]


def long_text(rng, size):
    """A column in several chunks, the first of which starts inside its buffer."""
    cells = rng.choice(np.array([*WORDS, "", None, "zz"], object), size + 5)
    kind = (pa.string(), pa.large_string())[rng.integers(2)]
    chunks = [pa.array(part, kind) for part in np.split(cells, [size // 3])]
    return pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks)[5:])


@pytest.mark.parametrize("policy", ["first", "vote"])
@pytest.mark.parametrize("seed", range(3))
def test_long_arrow_text_is_answered_like_objects_on_any_threads(policy, seed, monkeypatch):
    rng, size = np.random.default_rng(seed), block.BLOCK_SIZE + 70_001
    table = pd.DataFrame({name: long_text(rng, size) for name in "stu"} | {"x": rng.random(size)})

    def test():
        listed = ", ".join(f'"{WORDS[i]}"' for i in rng.integers(len(WORDS), size=2))
        forms = [f"in {{{listed}}}", f"not in {{{listed}}}", "is missing", "is not missing"]
        return f"{rng.choice([*'stu'])} {rng.choice(forms)}"

    lines = (
        f"if {test()} and ({test()} or {test()}) and x < {bound} then k{rng.integers(3)}\n"
        for bound in (0.01, 0.02, 0.1, 0.2, 0.9, 1)
    )
    rules = rb.parse(f"policy {policy}\n{''.join(lines)}")
    used, decide = set(), type(rules.model.policy).decide

    def recording(*arguments):
        used.add(threading.current_thread())
        return decide(*arguments)

    monkeypatch.setattr(type(rules.model.policy), "decide", recording)
    monkeypatch.setattr(sys.modules["rulebridge.runtime.decide"], "THREADS", 3)
    fired = rules.fired(table)
    assert used
    assert threading.current_thread() not in used

    monkeypatch.setattr(threads, "_LEAST_ROWS", size)
    assert fired.equals(rules.fired(table))
    assert threading.current_thread() in used
    assert fired.equals(rules.fired(table.astype(dict.fromkeys("stu", object))))
    assert fired[:900].equals(rules.fired(table[:900]))


@given(models_with_rows())
def test_a_dict_is_answered_like_a_list_of_one(case):
    model, rows = case
    rules = rb.RuleSet(model)
    for row in rows[:3]:
        pd.testing.assert_series_equal(rules.predict(row), rules.predict([row]))
        pd.testing.assert_frame_equal(rules.predict_proba(row), rules.predict_proba([row]))


@pytest.mark.parametrize("policy", [FIRST, VOTE])
@given(seeds)
def test_a_change_that_trials_find_harmful_changes_an_answer(policy, rng):
    model = some_model(rng, policy)
    trials = Trials(Boxes(Space(model)), model)
    for position, rule in enumerate(model.rules):
        before = answers(model)
        if model.outcomes[1:] and trials.harms(position, NEVER):
            assert not answers(without(model, position)).equals(before)
        if (smaller := next(trimmed(rule.plain), None)) is not None:
            rules = list(model.rules)
            rules[position] = replace(rule, condition=smaller)
            model, normal = replace(model, rules=tuple(rules)), normalise(smaller, model.attribute)
            assert not (trials.harms(position, normal) and answers(model).equals(before))
            trials.change(position, normal)


@pytest.mark.parametrize("policy", [FIRST, VOTE])
def test_trials_find_nearly_all_the_rules_that_are_needed(policy):
    rng, needed, found = random.Random(0), 0, 0
    for _ in range(25):
        model = some_model(rng, policy)
        trials, before = Trials(Boxes(Space(model)), model), answers(model)
        for position in range(len(model.rules)):
            if not answers(without(model, position)).equals(before):
                needed += 1
                found += trials.harms(position, NEVER)

    assert needed > 50
    assert found > 0.75 * needed


@pytest.mark.parametrize("policy", [FIRST, VOTE])
@given(seeds)
def test_the_logic_of_a_list_or_a_vote_asks_what_the_general_logic_does(policy, rng):
    model = some_model(rng, policy)
    space = Space(model)
    general, special, circuit = Logic(space, model), logic_of(space, model), space.circuit

    assert type(special) is not Logic
    assert circuit.possible([-circuit.equal(general.answer, special.answer)]) is False
    for position in range(len(model.rules)):
        for fires in (True, False):
            wanted, asked = general.matters(position, fires), special.matters(position, fires)
            assert circuit.possible(asked) == circuit.possible(wanted)
            assert circuit.possible([*asked, -circuit.all_of(wanted)]) is False


def damaged_texts(number, seed=0):
    rng, texts = random.Random(seed), [path.read_text("utf-8") for path in RELEASED_RULES]
    for _ in range(number):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randrange(len(text) + 1), rng.choice(texts)
            new = rng.choice([rng.choice(PIECES), rng.choice(other.split()), ""])
            text = text[:at] + new + text[at + rng.choice([0, 1, 3, 12]) :]
        yield text


def test_damaged_rule_text_is_refused_or_reads_back_the_same():
    read = 0
    for text in damaged_texts(1500):
        try:
            rules = rb.parse(text)
        except rb.RulebridgeError:
            continue
        read += 1
        assert rules.formatted() == rules == rb.parse(str(rb.RuleSet(rules.model)))
    assert 50 < read < 1000


def test_the_scanner_finds_the_tokens_that_lark_does():
    lark = Lark(resource("grammars", "rules.lark"), parser="lalr", lexer="basic")
    scanner = Scanner(lark.lexer_conf)

    def tokens(lex, text):
        try:
            return [(token.type, token, token.start_pos, token.end_pos) for token in lex(text)]
        except UnexpectedCharacters as error:
            return error.pos_in_stream
        except Unclosed as error:
            return error.start

    for text in damaged_texts(300):
        assert tokens(scanner.lex, text) == tokens(lark.lex, text)


def test_an_export_is_the_same_with_a_new_a_kept_a_damaged_or_no_cache(tmp_path):
    def export(folder):
        code = (
            "import sys, pathlib, rulebridge._support.caching as c, rulebridge as rb;"
            "c.cache_path = pathlib.Path(sys.argv[1]).joinpath;"
            "print(rb.load(sys.argv[2]).export('sql'))"
        )
        done = subprocess.run(
            [sys.executable, "-c", code, folder, RELEASED_RULES[1]], capture_output=True, check=True
        )
        return done.stdout, done.stderr

    first = export(tmp_path)
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert len(kept) > 1
    assert export(tmp_path) == first
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    for path in kept:
        path.write_bytes(path.read_bytes()[:300])
    assert export(tmp_path) == export(tmp_path / "absent") == first
