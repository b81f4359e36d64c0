"""Rows a second of the exported Python module, beside m2cgen's for a tree of like accuracy.

    python benchmarks/exported_python.py FOLDER [SET ...]

FOLDER holds CSV files whose target column is `class`. Both models learn from 70% of the rows. The
tree is the smallest that reaches the rules' accuracy on the other 30%, or else the best one.

Both sides take those held-out rows one at a time, as dicts of text, numbers and None, and return a
class. m2cgen's function takes a vector, so an encoder fills in medians and one-hot codes first. It
is timed with two encoders: one for the whole vector, as the tree was trained on it, and a trimmed
one that skips each column which this tree never looks at. Neither checks types, as our module does.
"""

import logging
import sys
import time
from pathlib import Path

import m2cgen
import numpy as np
import pandas as pd
from harness import argument_parser, print_table, sets_in
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import rulebridge as rb

LEAVES = sorted({round(2 * 1.2**step) for step in range(42)})
ROWS_TIMED = 5000
REPEATS = 15


def raw_rows(table):
    """The rows as a JSON request would bring them."""
    cells = table.drop(columns="class").astype(object)
    return cells.where(cells.notna(), None).to_dict("records")


def layout(table):
    """Where each number and each category stands in the vector, and the vector of a blank row."""
    numbers, categories, blank = [], [], []
    for name, column in table.drop(columns="class").items():
        if column.dtype.kind in "fiu":
            numbers.append((name, len(blank)))
            blank.append(float(column.median()) if column.notna().any() else 0.0)
        else:
            values = column.dropna().unique().tolist()
            categories.append((name, {value: len(blank) + i for i, value in enumerate(values)}))
            blank += [0.0] * len(values)
    return numbers, categories, blank


def trimmed(numbers, categories, blank, tree):
    used = set(tree.tree_.feature.tolist())
    return (
        [(name, place) for name, place in numbers if place in used],
        [(name, places) for name, places in categories if used & set(places.values())],
        blank,
    )


def encoder(numbers, categories, blank):
    def encode(row):
        vector = blank.copy()
        for name, place in numbers:
            value = row.get(name)
            if value is not None:
                vector[place] = value
        for name, places in categories:
            place = places.get(row.get(name))
            if place is not None:
                vector[place] = 1.0
        return vector

    return encode


def like_tree(encode, train, test, accuracy):
    """The smallest tree that reaches `accuracy`, or else the best one; and its accuracy."""
    known, unseen = (np.array(list(map(encode, raw_rows(part)))) for part in (train, test))
    best, best_accuracy = None, -1
    for leaves in LEAVES:
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
        reached = tree.fit(known, train["class"].tolist()).score(unseen, test["class"].tolist())
        if reached > best_accuracy:
            best, best_accuracy = tree, reached
        if reached >= accuracy or tree.get_n_leaves() < leaves:
            break
    return best, best_accuracy


def function_in(code, name):
    module = {}
    exec(code, module)
    return module[name]


def tree_predictor(tree, encode):
    score, classes = function_in(m2cgen.export_to_python(tree), "score"), tree.classes_.tolist()

    def predict(row):
        shares = score(encode(row))
        return classes[shares.index(max(shares))]

    return predict


def rows_per_second(functions, rows):
    """The best of several runs in CPU time. They take turns, so that noise meets them alike."""
    rows = (rows * (ROWS_TIMED // len(rows) + 1))[:ROWS_TIMED]
    seconds = np.zeros((REPEATS, len(functions)))
    for repeat, index in np.ndindex(seconds.shape):
        predict = functions[index]
        start = time.process_time()
        for row in rows:
            predict(row)
        seconds[repeat, index] = time.process_time() - start
    return len(rows) / seconds.min(axis=0)


def measure(table):
    train, test = train_test_split(table, test_size=0.3, random_state=0)
    rules, rows = rb.learn(train, target="class"), raw_rows(test)
    accuracy, places = rules.evaluate(test).accuracy, layout(train)
    tree, tree_accuracy = like_tree(encoder(*places), train, test, accuracy)
    functions = [
        function_in(rules.export("python"), "predict"),
        tree_predictor(tree, encoder(*places)),
        tree_predictor(tree, encoder(*trimmed(*places, tree))),
    ]
    answers = [list(map(predict, rows)) for predict in functions]
    assert answers[0] == rules.predict(test).tolist()
    assert answers[1] == answers[2]
    ours, whole, lean = rows_per_second(functions, rows)
    return {
        "Rules": f"{len(rules)}",
        "Rules %": f"{100 * accuracy:.1f}",
        "Leaves": f"{tree.get_n_leaves()}",
        "Tree %": f"{100 * tree_accuracy:.1f}",
        "rulebridge rows/s": f"{round(ours, -3):,.0f}",
        "m2cgen rows/s": f"{round(whole, -3):,.0f}",
        "Ratio": ours / whole,
        "Ratio, trimmed": ours / lean,
    }


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", help="default: all")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    sys.setrecursionlimit(10_000)  # m2cgen recurses through deep trees

    found = [path.stem for path in sets_in(arguments.folder)]
    tables = {n: rb.read_table(arguments.folder / f"{n}.csv") for n in arguments.sets or found}
    results = pd.DataFrame.from_dict({name: measure(t) for name, t in tables.items()}, "index")
    ratios = results.filter(like="Ratio")
    results.loc["**geometric mean**"] = np.exp(np.log(ratios).mean())
    results[ratios.columns] = results[ratios.columns].map("{:.2f}".format)
    print_table(["Set", *results.columns], results.fillna("").itertuples())


if __name__ == "__main__":
    main()
