"""A file that 0.3.0 reads keeps its meaning, even if its names are keywords or functions today.

The text and its meaning are built side by side, from the grammar of 0.3.0 and without the printer.
"""

import random

from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.language.spelling import STEP_WORDS
from rulebridge.model import And, Between, Compare, Missing, Not, OneOf, Op

WORDS = [*STEP_WORDS, "Start", "LET", "min", "days", "sum", "all", "number", "a-b", "a", "b", "x-1"]
QUOTED = ["a + b", "`a`", "-x", "18", "#"]


def written(rng, word):
    return f'"{word}"' if word in QUOTED or rng.random() < 0.1 else word


def some_test(rng, numbers, texts, values):
    """Tokens, and the condition that they stand for."""
    number, text, value = rng.choice(numbers), rng.choice(texts), rng.choice(values)
    n, t, v = (written(rng, word) for word in (number, text, value))
    return rng.choice(
        [
            ([n, ">", "-5"], Compare(number, Op.GT, -5)),
            (["-1", "<", n, "<=", "+2"], Between(number, -1, Op.LT, Op.LE, 2)),
            ([t, "=", v], Compare(text, Op.EQ, value)),
            (["not", "(", t, "!=", v, ")"], Not(Compare(text, Op.NE, value))),
            ([t, "not", "in", "{", v, "}"], OneOf(text, (value,), negated=True)),
            (["(", n, "is", "missing", ")"], Missing(number)),
        ]
    )


def old_file(rng):
    """Its text, and the name, condition and class of each rule."""
    words = rng.sample(WORDS + QUOTED, 10)
    numbers, texts, values, titles = words[:2], words[2:4], words[4:7], words[7:]
    classes = rng.sample(WORDS, 2)
    # The target may have the name of a value, or of a column.
    lines = [["target", written(rng, rng.choice(words))]] if rng.random() < 0.7 else []
    if rng.random() < 0.5:
        lines += [["attribute", written(rng, name), ":", "number"] for name in numbers]
        lines.append(["attribute", written(rng, texts[0]), ":", "text"])
        # A listed value may have the name of a column.
        listed = [token for own in (*values, *numbers) for token in (",", written(rng, own))]
        lines.append(["attribute", written(rng, texts[1]), ":", "{", *listed[1:], "}"])
        if rng.random() < 0.3:
            texts, values = texts[1:], values + numbers
    rules = []
    for title in titles:
        name, label = rng.choice([title, None]), rng.choice(classes)
        (first, one), (second, other) = (some_test(rng, numbers, texts, values) for _ in "12")
        start = [] if name is None else [written(rng, name), ":"]
        counts = rng.choice([[], ["[", label, "3", "]"]])
        lines.append([*start, "if", *first, "and", *second, "then", label, *counts])
        rules.append((name, And((one, other)), label))
    lines += rng.choice([[], [["otherwise", classes[0]]]])
    lines += rng.choice([[], [["expect", classes[1], "when", written(rng, numbers[0]), "=", "-1"]]])
    gaps = [" ", " ", " ", "\n", " # with `\n"]
    return "".join(token + rng.choice(gaps) for line in lines for token in line), rules


@given(st.integers(0, 10**9))
def test_new_words_mean_what_they_did(seed):
    rng = random.Random(seed)
    for _ in range(5):
        text, expected = old_file(rng)

        rules = rb.parse(text)

        assert [(rule.name, rule.condition, rule.label) for rule in rules] == expected
        assert rules.model.is_classifier
        assert rules.formatted() == rules
