"""The share of `check` and `diff` questions on random rule bases that end undecided.

Each base is checked, and compared with itself after one random edit. Bases with a decision under
`policy closest`, about which logic does not reason, are left out.

python benchmarks/undecided.py [BASES]
"""

import random
import sys
from collections import Counter
from pathlib import Path

from harness import argument_parser, cpu_timed, print_table

import rulebridge as rb

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.helpers.bases import random_base
from tests.helpers.edits import edited


def verdicts(seed, seconds):
    """Each kind of question, with how many were asked and how many ended undecided."""
    old = rb.parse(text := random_base(seed))
    if any(own.policy.is_graded for own in old.model.decisions):
        return
    findings, taken = cpu_timed(rb.check, old)
    seconds["check"] += taken
    notes = [note for note in findings.notes if note.code == "undecided" and note.rule]
    rules = sum(len(own.rules) for own in old.model.decisions)
    yield "check: is this rule needed?", rules, sum(1 + len(note.related) for note in notes)
    yield "check: a whole file", 1, not findings.decided
    if (new := edited(text, random.Random(seed))) is not None:
        found, taken = cpu_timed(rb.diff, old, new)
        seconds["diff"] += taken
        yield "diff: the verdict", 1, found.equivalent is None
        same = [own.equivalent for own in found.results]
        yield "diff: is this result the same?", len(same), same.count(None)


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("bases", nargs="?", type=int, default=400)
    asked, undecided, seconds = Counter(), Counter(), Counter()
    for seed in range(parser.parse_args().bases):
        for question, number, left in verdicts(seed, seconds):
            asked[question] += number
            undecided[question] += left
    rows = ([q, n, undecided[q], f"{undecided[q] / n:.1%}"] for q, n in asked.items())
    print_table(["Question", "Asked", "Undecided", "Share"], rows)
    print(", ".join(f"{name}: {total:.1f} CPU seconds" for name, total in seconds.items()))
