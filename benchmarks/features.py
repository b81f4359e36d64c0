"""CPU seconds of each feature, at 1, 10 and 100 times a usual size, on generated inputs.

python benchmarks/features.py [learning] [predicting] [text] [reviewing] [long]

Table readers, `explain`, `report` and `lattice` have scripts of their own.
"""

import compileall
import itertools
import logging
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import pandas as pd
from generated_rules import grid, points, rows, rule_base, rule_set, tree
from harness import command, cpu_cell, print_columns

import rulebridge as rb
from rulebridge.formats import READABLE, WRITABLE

_PADDING = itertools.count()
RULES, ROWS = (20, 200, 2000), (1000, 10_000, 100_000)
ESTIMATORS = {
    "list": "RuleListClassifier",
    "ila": "ILAClassifier",
    "rulearner": "RulearnerClassifier",
    "fcls": "FCLSClassifier",
}


def command_cell(line):
    """Status 1 is a finding or a difference."""
    return cpu_cell(command, *line.split(), statuses=(0, 1))


def unread(rules):
    """The same rules with nothing worked out yet, and in a text that the parser has not seen."""
    return rb.parse(f"{rules}{' ' * next(_PADDING)}\n")


def examples(size):
    """Rows with the classes that ten rules give them."""
    table = pd.DataFrame(rows(size))
    return table.assign(y=rule_set(10, seed=2).predict(table))


def learning(size, commands):
    table = examples(size)
    table.to_csv("table.csv", index=False)
    for name, estimator in ESTIMATORS.items():
        # The papers' methods are for tables a tenth as long, and with fewer columns.
        own = table if name == "list" else table.iloc[: size // 10, -9:]
        own.to_csv("own.csv", index=False)
        title = "`list`" if name == "list" else f"`{name}`, a tenth of the rows"
        yield f"`learn`, {title}", cpu_cell(rb.learn, own, "y", learner=name)
        fit = getattr(rb, estimator)().fit
        yield f"`{estimator}.fit`", cpu_cell(fit, own.drop(columns="y"), own["y"])
        if commands:
            line = f"learn own.csv --target y --learner {name} --folds 0"
            yield f"`rulebridge learn`, {title}", command_cell(line)
    old = rule_set(10, seed=2).remove(0)
    old.save("old.rules")
    yield "`refine`", cpu_cell(rb.refine, old, table)
    for method in ("predict", "predict_proba", "evaluate"):
        yield f"`{method}`", cpu_cell(getattr(old, method), table)
    for line in ("refine --folds 0", "predict", "evaluate") if commands else ():
        name = line.split()[0]
        yield f"`rulebridge {name}`", command_cell(f"{line} old.rules table.csv")


def predicting(size, commands):
    """Seconds for 100 calls on one row each."""
    rules, records = rule_set(size), rows(100)
    table = examples(100)
    estimator = rb.RuleListClassifier().fit(table.drop(columns="y"), table["y"])
    estimator.rules_ = rules
    frames, module = [table[row : row + 1] for row in range(100)], {}
    exec(rules.export("python"), module)
    for name, predict, inputs in (
        ("a dict", rules.predict, records),
        ("a frame", rules.predict, frames),
        ("a frame, by the estimator", estimator.predict, frames),
        ("a dict, by the exported Python", module["predict"], records),
    ):
        yield name, cpu_cell(list, map(predict, inputs))


def text(size, commands):
    rules = rule_set(size)
    rules.save("own.rules")
    yield "`parse`", cpu_cell(unread, rules)
    yield "`formatted`", cpu_cell(unread(rules).formatted)
    yield "`add`", cpu_cell(unread(rules).add, "if x0 > 1 then k1")
    for target in WRITABLE:
        yield f"export `{target}`", cpu_cell(unread(rules).export, target, output=f"own-{target}")
    for format in (name for name in WRITABLE if name in READABLE):
        yield f"import `{format}`", cpu_cell(rb.load, f"own-{format}", format)
        for _ in range(2):  # the parser forgets the text that the import has printed
            unread(rules)
    lines = {
        "fmt": "own.rules --check",
        "export": "own.rules --to sql",
        "import": "own-sql --from sql",
    }
    for name, rest in lines.items() if commands else ():
        yield f"`rulebridge {name}`", command_cell(f"{name} {rest}")


def reviewing(size, commands):
    for policy in ("vote", "first"):
        rules = rule_set(size, policy)
        edited = rules.replace(size // 2, str(rule_set(size, seed=1)).splitlines()[-2])
        # Equal in meaning, which must be proven: a dead rule more, or each rule a second time.
        again = [line for line in str(rules).splitlines() if line.startswith("if ")]
        more = again if policy == "first" else ["if x0 > 1 and x0 < 0 then k1"]
        same = rb.parse(str(rules).replace("otherwise", "\n".join([*more, "otherwise"])))
        work = {
            "`check`": rb.check,
            "`diff`, one rule replaced": partial(rb.diff, edited),
            "`diff`, a proof": partial(rb.diff, same),
            "`simplify`": rb.simplify,
            "`graph`": rb.RuleSet.graph,
        }
        for name, job in work.items():
            yield f"{name}, `{policy}`", cpu_cell(job, unread(rules))
    yield "`verify` in SQLite, `first`", cpu_cell(rb.verify, unread(rules), "sql")
    rules.save("own.rules")
    edited.save("edited.rules")
    lines = {"check": "", "diff": "edited.rules", "simplify": ""}
    for name, rest in lines.items() if commands else ():
        yield f"`rulebridge {name}`, `first`", command_cell(f"{name} own.rules {rest}")
    if commands:
        line = "verify own.rules --to sql --cases 1000"
        yield "`rulebridge verify --cases 1000`, `first`", command_cell(line)


def long_lists(size, commands):
    """Lists of several shapes. The slower jobs get a fraction of the rules."""
    jobs = [
        ("`check`, the list", rb.check, rule_set, 1),
        ("`check`, a sum of points", rb.check, points, 1),
        ("`check`, a grid", rb.check, grid, 1),
        ("`check`, a tree's leaves", rb.check, tree, 1),
        ("`simplify`, the list", rb.simplify, rule_set, 1),
        ("`simplify`, a sum of points", rb.simplify, points, 1),
        ("`verify` in SQLite, the list, a tenth", partial(rb.verify, to="sql"), rule_set, 10),
        ("`check`, the list behind a `let`, a tenth", rb.check, rule_base, 10),
        ("`simplify`, the list behind a `let`, a tenth", rb.simplify, rule_base, 10),
        ("`simplify`, a grid, a tenth", rb.simplify, grid, 10),
        ("`simplify`, a tree's leaves, a tenth", rb.simplify, tree, 10),
    ]
    for title, job, shape, fraction in jobs:
        yield title, cpu_cell(job, shape(size // fraction))


PARTS = {
    "learning": (learning, "Learning and running", ROWS, "rows"),
    "predicting": (predicting, "`predict`, 100 times on one row", RULES, "rules"),
    "text": (text, "Reading and writing", RULES, "rules"),
    "reviewing": (reviewing, "Reviewing", RULES, "rules"),
    "long": (long_lists, "Long lists", (1250, 5000), "rules"),
}


def main():
    logging.disable(logging.WARNING)
    compileall.compile_dir(Path(rb.__file__).parent, quiet=2)  # as an installer does
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part, title, sizes, unit in map(PARTS.get, sys.argv[1:] or PARTS):
            dict(part(sizes[0] // 2, commands=False))  # imports, grammars and kernels
            columns = {f"{size:,} {unit}": dict(part(size, commands=True)) for size in sizes}
            print_columns(title, columns)


if __name__ == "__main__":
    main()
