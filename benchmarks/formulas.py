"""The default learner with and without `formulas=True`: accuracy, size and CPU time, in five folds.

    python benchmarks/formulas.py FOLDER...

Each FOLDER holds CSV files whose target column is `class`. Only the sets in which most columns are
numbers are used. The size counts each operator of a formula as a condition. The last line has the
mean accuracy, the geometric mean of the sizes and the sum of the times.
"""

import logging
import warnings
from pathlib import Path

import numpy as np
from harness import argument_parser, cpu_timed, print_table, sets_in
from peers.folds import FOLDS, read_set
from sklearn.model_selection import StratifiedKFold

import rulebridge as rb


def is_of_numbers(table):
    numbers = table.select_dtypes("number")
    return 2 * (numbers.nunique() > 2).sum() > table.shape[1] - 1


def figures(table, **options):
    """The means of the accuracy, the size and the seconds."""
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(table, table["class"])
    each = []
    for train, test in folds:
        rules, seconds = cpu_timed(rb.learn, table.iloc[train], "class", **options)
        accuracy = rules.evaluate(table.iloc[test]).accuracy
        each.append((100 * accuracy, rules.condition_count, seconds))
    return np.mean(each, axis=0)


def line(name, both):
    """`both` are the figures (across) without and with formulas (down)."""
    cells = zip(both.T, (".1f", ".0f", ".2f"), strict=True)
    return [name, *(format(figure, form) for pair, form in cells for figure in pair)]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", "The least populated class")
    for folder in parser.parse_args().folders:
        tables = {path.stem: read_set(path) for path in sets_in(folder)}
        tables = {name: table for name, table in tables.items() if is_of_numbers(table)}
        rb.learn(next(iter(tables.values())), "class", formulas=True)  # compiles
        found = np.array([[figures(t), figures(t, formulas=True)] for t in tables.values()])
        accuracy, size, seconds = found.T
        overall = [accuracy.mean(axis=1), np.exp(np.log(size).mean(axis=1)), seconds.sum(axis=1)]
        rows = [*map(line, tables, found), line("All", np.transpose(overall))]
        header = ["Set", "% right", "with", "Size", "with", "Seconds", "with"]
        print_table(header, rows, f"{folder.name}: without and with formulas")


if __name__ == "__main__":
    main()
