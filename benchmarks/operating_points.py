"""`list` and `points` at an operating point, beside scikit-learn's tree with 16 leaves.

    python benchmarks/operating_points.py FOLDER [--seed N]

FOLDER holds CSV files whose target column is `class`. The rarer class is the positive one, and the
figures are those of the held-out rows of five folds together. The precision that is asked for has
three times the odds of that class. The tree flags its best leaves as far as the aim holds on its
training rows: as they are, and with the margin that the rules keep.
"""

import logging
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, print_table, sets_in
from peers.folds import read_set
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import rulebridge as rb
from rulebridge.learning.training.operating_point import cut_off
from rulebridge.model import Aim

LEARNERS = ["list", "points", "Tree", "Tree with the margin"]
AIMS = {
    "flag_share=0.05": lambda rate: ("flag_share", 0.05),
    "flag_share=0.2": lambda rate: ("flag_share", 0.2),
    "min_precision": lambda rate: ("min_precision", round(3 * rate / (1 + 2 * rate), 2)),
}


def reached(option, flagged, is_positive):
    if option == "flag_share":
        return flagged.mean()
    return is_positive[flagged].mean() if flagged.any() else np.nan


def holds(option, limit, value):
    return value <= limit if option == "flag_share" else value >= limit


def cross_validated(table, positive, option, limit, seed):
    """The rows that each learner flags when they are held out, and the lists' mean size."""
    is_positive = (table["class"] == positive).to_numpy()
    one_hot = pd.get_dummies(table.drop(columns="class")).to_numpy(float)
    flagged, sizes = defaultdict(lambda: np.zeros(len(table), bool)), []
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    for train, test in folds.split(table, is_positive):
        # A learner that cannot meet the aim flags nothing.
        for learner in ("list", "points"):
            with suppress(rb.RulebridgeError):
                options = {"learner": learner, "positive": positive, option: limit}
                rules = rb.learn(table.iloc[train], "class", **options)
                flagged[learner][test] = rules.predict(table.iloc[test]) == positive
                sizes += [rules.condition_count] if learner == "list" else []
        tree = DecisionTreeClassifier(max_leaf_nodes=16, random_state=0)
        scores = tree.fit(one_hot[train], is_positive[train]).predict_proba(one_hot)[:, 1]
        for cut in np.unique(scores)[::-1]:
            if holds(option, limit, reached(option, scores[train] >= cut, is_positive[train])):
                flagged["Tree"][test] = scores[test] >= cut
        with suppress(rb.RulebridgeError):
            cut = cut_off(scores[train], is_positive[train], Aim(positive, **{option: limit}))
            flagged["Tree with the margin"][test] = scores[test] >= cut
    return flagged, np.mean(sizes or [0])


def compared(tables, aim, seed):
    """A row for each set, and one that sums them up."""
    recalls, held, sizes = defaultdict(list), defaultdict(int), []
    for name, table in tables.items():
        positive = table["class"].value_counts().idxmin()
        is_positive = (table["class"] == positive).to_numpy()
        option, limit = aim(is_positive.mean())
        flagged, size = cross_validated(table, positive, option, limit, seed)
        cells = []
        for learner in LEARNERS:
            value = reached(option, flagged[learner], is_positive)
            recalls[learner].append(100 * flagged[learner][is_positive].mean())
            held[learner] += holds(option, limit, value)
            cells.append(f"{recalls[learner][-1]:.1f} ({value:.3f})")
        sizes.append(size)
        yield [name, limit, *cells, f"{size:.0f}"]
    means = (f"{np.mean(recalls[own]):.1f} (holds on {held[own]})" for own in LEARNERS)
    yield ["Mean", "", *means, f"{np.mean(sizes):.0f}"]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the folds (default: 0)")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    tables = {path.stem: read_set(path) for path in sets_in(arguments.folder)}
    for title, aim in AIMS.items():
        rows = compared(tables, aim, arguments.seed)
        print_table(
            ["Set", "Aim", *LEARNERS, "Conditions of the list"], rows, f"Recall % at {title}"
        )


if __name__ == "__main__":
    main()
