"""The default learner on generated tables of kinds that public collections lack.

python benchmarks/hard_cases.py [WORD ...]

Each case is learned from one draw and scored on another. "Best" is the accuracy of the truth
itself. With WORDs, only the cases whose names hold one are run.
"""

import logging
import sys

import numpy as np
import pandas as pd
from harness import cpu_timed, print_table
from sklearn.metrics import log_loss, roc_auc_score

import rulebridge as rb

TEST_ROWS = 20_000


def normal(rng, rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns)).round(3)).add_prefix("x")


def either(chance):
    return np.column_stack([1 - chance, chance])


def rare(inside, outside, edge):
    def draw(rng, rows):
        table = normal(rng, rows, 12)
        return table, either(np.where((table.x0 > edge) & (table.x1 > edge), inside, outside))

    return draw


def rare_and_smooth(rng, rows):
    table = normal(rng, rows, 12)
    return table, either(1 / (1 + np.exp(6 - 1.3 * table.x0 - table.x1 - 0.6 * table.x2)))


def wide(rng, rows):
    table = normal(rng, rows, 2000)
    true = ((table.x7 > 0) & (table.x1500 < 0.5)) | (table.x999 > 1.2)
    return table, either(np.where(true, 0.95, 0.05))


def many_categories(rng, rows):
    table, sizes = normal(rng, rows, 4), 1 / np.arange(20, 10_020) ** 0.7
    shop = rng.choice(10_000, rows, p=sizes / sizes.sum())
    true = np.isin(shop, [3, 17, 60, 150, 420, 2500, 7000]) | (table.x0 > 1)
    return table.assign(shop=[f"s{n}" for n in shop]), either(np.where(true, 0.95, 0.05))


def many_classes(rng, rows):
    table = normal(rng, rows, 8)
    cell = 10 * np.digitize(table.x0, np.linspace(-1.3, 1.3, 9))
    cell += np.digitize(table.x1, np.linspace(-1.3, 1.3, 9))
    return table, 0.9 * np.eye(100)[cell] + 0.001


def noise(*shares):
    return lambda rng, rows: (normal(rng, rows, 20), np.tile(shares, (rows, 1)))


CASES = {
    "1% class, clear": (rare(0.95, 0.0005, 1.3), 20_000),
    "1% class, a minority even where it gathers": (rare(0.3, 0.002, 1.0), 20_000),
    "the same, in a small table": (rare(0.3, 0.002, 1.0), 2000),
    "1% class, smooth": (rare_and_smooth, 50_000),
    "2,000 columns": (wide, 2500),
    "2,000 columns, more rows": (wide, 20_000),
    "10,000 categories": (many_categories, 200_000),
    "100 classes": (many_classes, 30_000),
    "noise, small": (noise(0.5, 0.5), 300),
    "noise": (noise(0.5, 0.5), 30_000),
    "noise, five classes": (noise(*[0.2] * 5), 3000),
    "noise, 1% class": (noise(0.99, 0.01), 30_000),
}


def labelled(draw, rows, seed):
    rng = np.random.default_rng(seed)
    table, chances = draw(rng, rows)
    labels = (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    return pd.concat([table, pd.Series(labels, name="y")], axis=1), chances


def measure(draw, rows):
    (train, _), (test, truth) = labelled(draw, rows, 1), labelled(draw, TEST_ROWS, 2)
    rules, seconds = cpu_timed(rb.learn, train, "y")
    scores, chances = rules.evaluate(test), rules.predict_proba(test).to_numpy()
    found, auc = "", ""
    if truth.shape[1] == 2:
        found = f"{scores.recall[1]:.0%} / {np.nan_to_num(scores.precision[1]):.0%}"
        ours, best = (roc_auc_score(test.y, own[:, 1]) for own in (chances, truth))
        auc = f"{ours:.2f} ({best:.2f})"
    return [
        f"{rows:,}",
        f"{len(rules)} / {rules.condition_count}",
        f"{scores.accuracy:.1%} ({(truth.argmax(axis=1) == test.y).mean():.1%})",
        found,
        f"{log_loss(test.y, chances):.3f} ({log_loss(test.y, truth):.3f})",
        auc,
        f"{seconds:.2g}",
    ]


def main():
    logging.disable(logging.WARNING)
    measure(*CASES["the same, in a small table"])  # compiles
    header = ["Case", "Rows", "Rules / conditions", "Accuracy (best)", "Recall / precision"]
    header += ["Log loss (best)", "AUC (best)", "CPU s"]
    names = [name for name in CASES if any(word in name for word in sys.argv[1:] or [""])]
    print_table(header, ([name, *measure(*CASES[name])] for name in names))


if __name__ == "__main__":
    main()
