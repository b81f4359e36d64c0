"""Accuracy, size and fit time of the default learner, by five-fold cross-validation.

    python benchmarks/accuracy.py FOLDER [--seed N]

FOLDER holds CSV files whose target column is `class`. If it also holds `peers.csv` (dataset,
learner, accuracy, conditions, fit_seconds), those recorded results are shown beside ours; they
were taken on the folds of seed 0.
"""

import argparse
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import rulebridge as rb

PEERS = {"weka-JRip": "JRip", "C5.0-rules": "C5.0"}
FIGURES = ["accuracy", "conditions", "fit_seconds"]


def cross_validate(table, seed):
    """Means over the folds. The time is CPU time, from the typed table to the rules."""
    folds = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(
        table, table["class"]
    ):
        rows = table.iloc[train]
        start = time.process_time()
        rules = rb.learn(rows, target="class")
        seconds = time.process_time() - start
        folds.append((rules.evaluate(table.iloc[test]).accuracy, rules.condition_count, seconds))
    return np.mean(folds, axis=0)


def with_summary(results):
    geometric_mean = np.exp(np.log(results.conditions).mean())
    results.loc["**all**"] = results.accuracy.mean(), geometric_mean, results.fit_seconds.sum()
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", "The least populated class")
    rb.learn({"x": range(100), "class": [0] * 50 + [1] * 50}, target="class")  # compiles

    paths = sorted(path for path in arguments.folder.glob("*.csv") if path.name != "peers.csv")
    ours = {path.stem: cross_validate(rb.read_table(path), arguments.seed) for path in paths}
    results = {"rulebridge": with_summary(pd.DataFrame.from_dict(ours, "index", columns=FIGURES))}
    if (recorded := arguments.folder / "peers.csv").exists():
        peers = pd.read_csv(recorded, index_col=["learner", "dataset"])[FIGURES]
        results |= {
            name: with_summary(peers.loc[peer].loc[list(ours)]) for peer, name in PEERS.items()
        }

    print("| Set |", " | ".join(f"{name} % | conditions | s" for name in results), "|")
    print("|---|" + "---:|" * 3 * len(results))
    for dataset in results["rulebridge"].index:
        figures = (table.loc[dataset] for table in results.values())
        cells = (f"{100 * a:.2f} | {c:.1f} | {s:.3f}" for a, c, s in figures)
        print(f"| {dataset} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
