"""CPU seconds to explain a row, and for a whole consultation.

python benchmarks/explaining.py
"""

import json
import logging
import random
import statistics
import tempfile
from pathlib import Path

from generated_rules import NUMBERS, TEXTS, VALUES, rows, rule_set
from harness import command, cpu_timed, print_columns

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
        explanation, seconds = cpu_timed(rules.explain, row)
        changes += explanation.changes
        times.append(seconds)
    row, answer = ROWS[0], rules.predict(ROWS[0])[0]
    given = [f"{name}={value}" for name, value in row.items() if value is not None]
    explained, explaining = cpu_timed(command, "explain", path, *given, "--json")
    typed, choosing = cpu_timed(replies, rules.model, row)
    consulted, consulting = cpu_timed(command, "consult", path, "--json", typed="".join(typed))
    assert all(json.loads(done.stdout)["answer"] == answer for done in (explained, consulted))
    return {
        "`rules.explain`, median": f"{statistics.median(times):.2g}",
        "`rules.explain`, slowest": f"{max(times):.2g}",
        "Changes found": f"{sum(bool(c.edits) for c in changes)} of {len(changes)}",
        "Proven smallest": str(sum(c.proven and bool(c.edits) for c in changes)),
        "`rulebridge explain`": f"{explaining:.2g}",
        "`rulebridge consult`": f"{consulting:.2g}",
        "Questions": str(len(typed)),
        "Choosing one question": f"{choosing / max(len(typed), 1):.2g}",
    }


def main():
    logging.disable(logging.WARNING)
    rule_set(10).explain(ROWS[0])  # imports
    cases = [(size, policy) for policy in ("first", "vote", "closest") for size in (10, 1000)]
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "generated.rules")
        columns = {f"{size:,}, `{policy}`": measure(size, policy, path) for size, policy in cases}
    print_columns("Explaining", columns)


if __name__ == "__main__":
    main()
