"""CPU seconds to explain a row, and for a whole consultation.

python benchmarks/explaining.py
"""

import json
import logging
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from features import table
from generated_rules import NUMBERS, TEXTS, VALUES, rows, rule_set

import rulebridge as rb
from rulebridge.analysis.explain.interview import Interview

ROWS = rows(5)


def graded_set(size):
    """Each rule is near a point in three numbers, and likes two categories."""
    rng = random.Random(0)

    def rule():
        lows = {name: rng.randrange(90) for name in rng.sample(NUMBERS, 3)}
        tests = [f"{low} <= {name} <= {low + 10}" for name, low in lows.items()]
        tests += [f"{name} = {rng.choice(VALUES)}" for name in rng.sample(TEXTS, 2)]
        return f"if like ({', '.join(tests)}) by 4/5 then k{rng.randrange(5)}\n"

    declared = [f"attribute {name}: number 0..100\n" for name in NUMBERS]
    declared += [f"attribute {name}: {{{', '.join(VALUES)}}}\n" for name in TEXTS]
    return rb.parse("".join([*declared, "policy closest\n", *(rule() for _ in range(size))]))


def command(*words, typed=None):
    """Its output and its time, from start to exit."""
    before = os.times()
    line = [sys.executable, "-m", "rulebridge", *words, "--json"]
    done = subprocess.run(line, input=typed, capture_output=True, text=True, check=True)
    return json.loads(done.stdout), sum(os.times()[2:4]) - sum(before[2:4])


def replies(model, row):
    """What a user with this row would type."""
    interview, answers = Interview(model), {}
    while question := interview.next(answers):
        answers[question.attribute] = row[question.attribute]
    return [f"{'' if value is None else value}\n" for value in answers.values()]


def measure(size, policy, path):
    rules = graded_set(size) if policy == "closest" else rule_set(size, policy)
    rules.save(path)
    times, changes = [], []
    for row in ROWS:
        start = time.process_time()
        changes += rules.explain(row).changes
        times.append(time.process_time() - start)
    row, answer = ROWS[0], rules.predict(ROWS[0])[0]
    given = [f"{name}={value}" for name, value in row.items() if value is not None]
    explained, explaining = command("explain", path, *given)
    start = time.process_time()
    typed = replies(rules.model, row)
    each = (time.process_time() - start) / max(len(typed), 1)
    consulted, consulting = command("consult", path, typed="".join(typed))
    assert explained["answer"] == consulted["answer"] == answer
    return {
        "`rules.explain`, median": f"{statistics.median(times):.2g}",
        "`rules.explain`, slowest": f"{max(times):.2g}",
        "Changes found": f"{sum(bool(c.edits) for c in changes)} of {len(changes)}",
        "Proven smallest": str(sum(c.proven and bool(c.edits) for c in changes)),
        "`rulebridge explain`": f"{explaining:.2g}",
        "`rulebridge consult`": f"{consulting:.2g}",
        "Questions": str(len(typed)),
        "Choosing one question": f"{each:.2g}",
    }


def main():
    logging.disable(logging.WARNING)
    rule_set(10).explain(ROWS[0])  # imports
    cases = [(size, policy) for policy in ("first", "vote", "closest") for size in (10, 1000)]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "generated.rules")
        table("Explaining", {f"{size:,}, `{p}`": measure(size, p, path) for size, p in cases})


if __name__ == "__main__":
    main()
