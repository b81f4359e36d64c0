"""The default learner under class weights, on tables of two classes.

    python benchmarks/class_weights.py FOLDER [--seeds N]

FOLDER holds CSV files whose target column is `class`. The first table sets
`class_weight="balanced"` beside scikit-learn's tree with 8 leaves and the same weights, by balanced
accuracy on the same five folds of each seed. The second shows the number of rules, and their recall
on the training rows, as the weight of the rarer class rises.
"""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, print_table, sets_in
from peers.folds import read_set
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import rulebridge as rb

WEIGHTS = [2, 3, 4, 6, 7, 8, 12, 16]


def compare(table, seeds):
    """A row for each fold."""
    truth, one_hot = table["class"], pd.get_dummies(table.drop(columns="class"))
    tree = DecisionTreeClassifier(max_leaf_nodes=8, class_weight="balanced", random_state=0)
    for seed in range(seeds):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(table, truth):
            rules = rb.learn(table.iloc[train], "class", class_weight="balanced")
            tree.fit(one_hot.iloc[train], truth.iloc[train])
            yield {
                "rules": balanced_accuracy_score(truth.iloc[test], rules.predict(table.iloc[test])),
                "tree": balanced_accuracy_score(truth.iloc[test], tree.predict(one_hot.iloc[test])),
                "conditions": rules.condition_count,
                "fewest": min((sum(dict(rule.counts).values()) for rule in rules), default=np.nan),
            }


def by_weight(table):
    rarer = table["class"].value_counts().idxmin()
    for weight in WEIGHTS:
        rules = rb.learn(table, "class", class_weight={rarer: weight})
        yield f"{len(rules)} ({rules.evaluate(table).recall[rarer]:.0%})"


def summary(table, seeds):
    folds = pd.DataFrame(compare(table, seeds))
    scores = (f"{100 * folds[learner].mean():.1f}" for learner in ("rules", "tree"))
    return [*scores, f"{folds.conditions.mean():.0f}", f"{folds.fewest.min():.0f}"]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1, help="of the folds, from 0 (default: 1)")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    tables = {path.stem: read_set(path) for path in sets_in(arguments.folder)}

    header = ["Set", "Rules %", "Tree %", "Conditions", "Fewest rows of a rule"]
    print_table(header, ([name, *summary(own, arguments.seeds)] for name, own in tables.items()))
    header = ["Rules (recall) at a weight of", *WEIGHTS]
    print_table(header, ([name, *by_weight(own)] for name, own in tables.items()))


if __name__ == "__main__":
    main()
