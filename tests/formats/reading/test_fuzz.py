"""Whatever a reader is given, it gives rules that read back, or a `RulebridgeError`."""

import io
import os
import random
import re
import zipfile
from functools import cache

import pytest

import rulebridge as rb
from tests.helpers import expert

#: For each format. Set it higher for a real hunt.
TRIES = int(os.environ.get("FUZZ_TRIES", "60"))

_TOKEN = re.compile(r"[\w.?-]+|\s+|.", re.DOTALL)
_ODD = [
    *("1e999", "-1e999", "1e-999", "9" * 25, "9" * 5000, "0" * 5000, "-0.0", "0", "-1", "0.5"),
    *("NaN", "inf", "nil", "null", "true", "missing", "2024-02-31", "20240231", "0000-00-00"),
    *("", "''", '""', "\\", "\0", "\r", "\u2028", "\u0663", "\u00b2", "\U0001f600", "&#0;", "%FF"),
    *"()[]{}<>\"',;.|&~?=:^@/*",
]
_NESTS = ["()", "[]", ("not(", ")"), ("(not ", ")"), ("\\+ ", ""), ("|   ", ""), ("<a>", "</a>")]
PRINTED = {
    "weka": [
        "JRIP rules:\n===========\n\n"
        "(age <= 17.5) and (job = clerk) => decision=decline (9.0/1.0)\n"
        " => decision=approve (40.0/3.0)\n\nNumber of Rules : 2\n\n"
        "  a  b   <-- classified as\n 37  1 |  a = approve\n  3  8 |  b = decline\n",
        "PART decision list\n------------------\n\nage > 30 AND\njob = clerk: approve (9.0/1.0)\n\n"
        ": decline (4.0)\n\nNumber of Rules  : \t2\n",
        "J48 pruned tree\n------------------\n\nage <= 30\n|   job = clerk: approve (9.0/1.0)\n"
        "|   job = manager [S1]\nage > 30: approve (5.5)\n\nSubTree [S1]\n\n"
        "age <= 20: decline (3.0)\nage > 20: approve (0.0)\n\nNumber of Leaves  : \t4\n",
    ],
    "sklearn": [
        "|--- age <= 30.50\n|   |--- job_clerk <= 0.50\n"
        "|   |   |--- weights: [1.00, 9.00] class: decline\n|   |--- job_clerk >  0.50\n"
        "|   |   |--- weights: [4.00, 0.00] class: approve\n|--- age >  30.50\n"
        "|   |--- weights: [7.00, 2.00] class: approve\n"
    ],
    "wittgenstein": ["[[job=clerk ^ age=18.0-24.0] V\n[age=<12.0] V\n[age=>60.5^job=manager]]"],
}
DATA = [
    {"age": 17, "job": "clerk", "decision": "decline"},
    {"age": 40, "job": "manager", "decision": "approve"},
]
FORMATS = ["prolog", "clips", "pmml", "dmn", "xlsx", *PRINTED]


@cache
def samples(format):
    if format in PRINTED:
        return PRINTED[format]
    policies = expert.POLICIES[: 2 if format == "dmn" else None]
    forms = [{}, {"interactive": True}] if format in ("prolog", "clips") else [{}]
    return [expert.exported(format, policy, **form) for policy in policies for form in forms]


def mutated(text, rng):
    tokens = _TOKEN.findall(text)
    # Most of an export is helpers, where any change is refused at once.
    marks = [n for n, token in enumerate(tokens) if token in ("18", "2500", "clerk", "attribute")]
    for _ in range(rng.choice([1, 1, 2, 4])):
        near = marks and rng.random() < 0.7
        start = rng.choice(marks) + rng.randint(-12, 12) if near else rng.randrange(len(tokens) + 1)
        end = start + rng.choice([1, 1, 1, 2, 5, 20])
        part = "".join(tokens[start:end])
        opening, closing = rng.choice(_NESTS)
        depth = rng.choice([1, 45, 140, 3000])
        changes = [
            *(rng.choice(_ODD), rng.choice(_ODD), rng.choice(_ODD) + part, part * 2, ""),
            *rng.choices(tokens or _ODD, k=3),
            opening * depth + part + closing * depth,
            rng.randbytes(8).decode("latin-1"),
        ]
        tokens[start:end] = [rng.choice(changes)]
    text = "".join(tokens)
    return text[: rng.randrange(len(text) + 1)] if rng.random() < 0.05 else text


def mutated_workbook(data, rng, mutate=mutated):
    if rng.random() < 0.1:
        place = rng.randrange(len(data))
        return data[:place] + rng.randbytes(4) + data[place + 4 :] * rng.randrange(2)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    name = rng.choice([name for name in parts if "<t>" in parts[name] and "sheet4" not in name])
    cell = rng.choice([*re.finditer("(?<=<t>)[^<]*", parts[name])])
    if rng.random() < 0.2:
        name = rng.choice([*parts])
        parts[name] = mutate(parts[name], rng)
    else:
        text = mutate(cell[0], rng).replace("<", "&lt;")
        parts[name] = parts[name][: cell.start()] + text + parts[name][cell.end() :]
    with zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return changed.getvalue()


def assert_survived(content, format, data=None):
    try:
        rules = rb.parse(content, format, data=data)
    except rb.RulebridgeError:
        return
    assert rb.parse(str(rules)) == rules


@pytest.mark.parametrize("format", FORMATS)
def test_damage_gives_rules_or_an_error(format):
    for sample in samples(format):
        assert len(rb.parse(sample, format))
    for seed in range(TRIES):
        rng = random.Random(seed)
        damage = mutated_workbook if format == "xlsx" else mutated
        data = DATA if format in PRINTED and seed % 2 else None
        assert_survived(damage(rng.choice(samples(format)), rng), format, data)


@pytest.mark.parametrize(
    ("format", "old", "new"),
    [
        ("clips", "18", "1" * 300_000 + "a"),
        ("pmml", ">$1$2$3<", f">{'1' * 300_000}a<"),
        ("dmn", '>"poor"', ">" + '\\"' * 300_000),
    ],
    ids=["clips", "pmml", "dmn"],
)
def test_a_long_word_does_not_make_a_pattern_backtrack(format, old, new):
    """Each would take many minutes."""
    assert_survived(expert.changed(samples(format)[0], old, new), format)
