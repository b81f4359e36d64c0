"""The learner `points` beside gradient boosting: quality, size and CPU time, in one run.

    python benchmarks/points.py FOLDER            # the tables in FOLDER/risk and FOLDER/amounts
    python benchmarks/points.py FOLDER --large    # also generated tables of 1M rows

Each table's last column is its target. Figures are means over five shuffled folds, on one thread.
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, command, cpu_cell, cpu_timed, print_table, sets_in
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

import rulebridge as rb

BOOSTING = {
    "learning_rate": 0.05,
    "max_leaf_nodes": 12,
    "max_iter": 1000,
    "early_stopping": True,
    "random_state": 0,
}


def with_categories(table):
    """Boosting takes text only as categories."""
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    return table.astype(dict.fromkeys(text, "category"))


def figures(model, inputs, truth):
    if not hasattr(model, "classes_"):
        return [r2_score(truth, model.predict(inputs))]
    chances = model.predict_proba(inputs)[:, 1]
    return [roc_auc_score(truth, chances), log_loss(truth, chances)]


def learners(is_risk):
    if is_risk:
        return rb.PointsClassifier(), HistGradientBoostingClassifier(**BOOSTING)
    return rb.PointsRegressor(), HistGradientBoostingRegressor(**BOOSTING)


def cross_validated(table, is_risk, seed):
    """Each figure of points and of boosting, then the size, and then the seconds of each."""
    inputs, truth = with_categories(table.iloc[:, :-1]), table.iloc[:, -1]
    folds = (StratifiedKFold if is_risk else KFold)(5, shuffle=True, random_state=seed)
    runs = []
    for train, test in folds.split(inputs, truth):
        models = learners(is_risk)
        seconds = [cpu_timed(own.fit, inputs.iloc[train], truth.iloc[train])[1] for own in models]
        found = [figures(own, inputs.iloc[test], truth.iloc[test]) for own in models]
        runs.append([*np.ravel(found, "F"), models[0].rules_.condition_count, *seconds])
    return np.mean(runs, axis=0)


def compare(folder, is_risk, seed):
    found = {p.stem: cross_validated(rb.read_table(p), is_risk, seed) for p in sets_in(folder)}
    each = np.array(list(found.values()))
    size, seconds = np.exp(np.log(each[:, -3]).mean()), each[:, -2:].sum(axis=0)
    found["Mean; geometric mean; sum"] = [*each[:, :-3].mean(axis=0), size, *seconds]
    measures = ["AUC", "Log loss"] if is_risk else ["R²"]
    header = [cell for measure in measures for cell in (measure, "Boosting")]
    rows = (
        [name, *(f"{n:.4f}" for n in own[:-3]), f"{own[-3]:.1f}", *(f"{n:.3f}" for n in own[-2:])]
        for name, own in found.items()
    )
    print_table(["Table", *header, "Size", "Seconds", "Boosting"], rows, folder.name)


def generated(rows, is_risk, seed=0):
    """Twenty normal columns, of which eight act on the target by curves and in pairs."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(20, rows)).round(3)
    signal = x[0] + np.sin(2 * x[1]) + np.abs(x[2]) / 2 + (x[3] > 1) + x[4] / 3 - x[5] ** 2 / 4
    signal += 1.5 * ((x[6] > 0.5) & (x[7] < 0)) + random.logistic(size=rows)
    table = pd.DataFrame({f"x{index}": column for index, column in enumerate(x)})
    return table.assign(target=np.where(signal > 3, "bad", "good") if is_risk else signal.round(3))


def timings(rows, is_risk, folder):
    table, new = generated(rows, is_risk), generated(100_000, is_risk, seed=1)
    path = Path(folder, "table.csv")
    table.to_csv(path, index=False)
    models = learners(is_risk)
    seconds = [cpu_cell(own.fit, table.iloc[:, :-1], table["target"]) for own in models]
    quality = [f"{figures(own, new.iloc[:, :-1], new['target'])[0]:.4f}" for own in models]
    function = cpu_cell(rb.learn, table, "target", learner="points")
    options = ("--target", "target", "--learner", "points", "--folds", "0")
    whole = cpu_cell(command, "learn", path, *options)
    return [f"{rows:,} {'classes' if is_risk else 'amounts'}", function, *seconds, whole, *quality]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    parser.add_argument("--large", action="store_true")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for is_risk in (True, False):  # the first fit loads the compiled code
        rb.learn(generated(500, is_risk), "target", learner="points")
    compare(arguments.folder / "risk", True, arguments.seed)
    compare(arguments.folder / "amounts", False, arguments.seed)
    if arguments.large:
        header = ["Rows", "Function", "Estimator", "Boosting", "Command", "AUC or R²", "Boosting"]
        with tempfile.TemporaryDirectory() as folder:
            sizes = ((rows, is_risk) for rows in (1000, 10**6) for is_risk in (True, False))
            print_table(header, (timings(*size, folder) for size in sizes), "CPU seconds")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
