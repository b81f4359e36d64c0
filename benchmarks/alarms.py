"""How often `evaluate` and `check --data` raise an alarm on healthy new rows, and on broken ones.

    python benchmarks/alarms.py FOLDER [--learner NAME] [--batches N]

FOLDER holds CSV files whose target column is `class`. Rules are learned on four folds of five, and
batches are drawn from the fifth. In a broken batch, the column that most rules test is empty.
`check` counts only the findings that the batch adds.
"""

import logging
from collections import Counter
from pathlib import Path

import pandas as pd
from harness import argument_parser, print_table, sets_in
from peers.folds import read_set
from sklearn.model_selection import KFold

import rulebridge as rb
from rulebridge.analysis.check.rows import OnData

SIZES = [10, 30, 100, 300, "whole fold"]


def has_finding(rules, batch):
    on_data = OnData(rules.model, batch)
    remarks = (each for own in rules.model.decisions for each in on_data.remarks(own.name))
    return any(not remark.is_note for remark in remarks)


def alarms(table, learner, batches):
    """A row for each batch."""
    for train, test in KFold(5, shuffle=True, random_state=0).split(table):
        training, held = table.iloc[train], table.iloc[test].drop(columns="class")
        rules = rb.learn(training, "class", learner=learner)
        tests = (test for own in rules.model.decisions for test in own.tests)
        uses = Counter(test.attribute for test in tests if test.attribute in rules.model.inputs)
        if not uses:
            continue
        for size in SIZES:
            is_whole = size == SIZES[-1]
            for seed in range(1 if is_whole else batches if size < len(held) else 0):
                batch = held if is_whole else held.sample(size, random_state=seed)
                broken = batch.assign(**{uses.most_common(1)[0][0]: None})
                yield {
                    "size": size,
                    "evaluate": rules.evaluate(batch).shifted,
                    "check": has_finding(rules, batch),
                    "broken": rules.evaluate(broken).shifted,
                }


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--learner", default="list")
    parser.add_argument("--batches", type=int, default=10, help="of each size from each fold")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    tables = map(read_set, sets_in(arguments.folder))
    found = pd.DataFrame(
        row for table in tables for row in alarms(table, arguments.learner, arguments.batches)
    )

    header = ["Rows", "Batches", "False alarms: `evaluate`", "`check --data`", "Broken, caught"]
    print_table(
        header,
        (
            [size, len(own), own.evaluate.sum(), own.check.sum(), f"{own.broken.mean():.0%}"]
            for size, own in found.groupby("size", sort=False)
        ),
    )


if __name__ == "__main__":
    main()
