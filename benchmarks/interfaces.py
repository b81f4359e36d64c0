"""Wall-clock times beside peers, on generated tables of 14 number and 6 text columns.

python benchmarks/interfaces.py [ROWS ...]
"""

import compileall
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import best_wall_seconds, command, print_columns
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import rulebridge as rb


def generate(rows, seed=7):
    """A noisy target that no short list fits exactly."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"x{i}": rng.normal(size=rows).round(4) for i in range(14)})
    for i in range(6):
        table[f"c{i}"] = rng.choice([f"v{j}" for j in range(4 + 3 * i)], rows)
    signal = 1.5 * (table.x4 > 0.3) * (table.x1 < 1) + np.sin(2 * table.x3) + table.c2.eq("v1")
    return table.assign(y=np.where(signal + rng.normal(size=rows) > 1, "yes", "no"))


def measure(rows, folder):
    table, data, saved = generate(rows), folder / "table.csv", folder / "table.rules"
    table.to_csv(data, index=False)
    X, y = table.drop(columns="y"), table["y"]
    categorical = X.astype({f"c{i}": "category" for i in range(6)})
    codes = categorical.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy("f4")
    tree = DecisionTreeClassifier(max_depth=8).fit(codes[:50_000], y[:50_000])
    texts = [f"c{i}" for i in range(6)]
    encoder = make_column_transformer((OrdinalEncoder(), texts), remainder="passthrough")
    pipeline = make_pipeline(encoder, DecisionTreeClassifier(max_depth=8))
    pipeline.fit(X[:50_000], y[:50_000])
    estimator = rb.RuleListClassifier().fit(X, y)
    rules, module, records = estimator.rules_, {}, table.to_dict("records")
    rules.save(saved)
    exec(rules.export("python"), module)
    # With both letter cases, each cell must be read to find a `va1` that is meant for `Va1`.
    mixed = table.assign(**{name: table[name].str.replace("v", "Va") for name in texts})
    mixed_rules = rb.parse(re.sub(r"\bv(?=\d)", "Va", str(rules)))

    boosting = HistGradientBoostingClassifier()
    learning = partial(command, "learn", data, "--target", "y")
    importing = partial(subprocess.run, [sys.executable, "-c", "import pandas"], check=True)

    work = {
        "`read_table`": lambda: rb.read_table(data),
        "peer: `pandas.read_csv`": lambda: pd.read_csv(data),
        "`learn`": lambda: rb.learn(table, "y"),
        "`RuleListClassifier.fit`": lambda: rb.RuleListClassifier().fit(X, y),
        "peer: `HistGradientBoostingClassifier.fit`": lambda: boosting.fit(categorical, y),
        "`predict`, text columns in one letter case": lambda: rules.predict(table),
        "`predict`, text columns in both cases": lambda: mixed_rules.predict(mixed),
        "`predict`, categorical columns": lambda: rules.predict(categorical),
        "`RuleListClassifier.predict`": lambda: estimator.predict(X),
        "peer: a depth-8 tree's `predict`, on encoded rows": lambda: tree.predict(codes),
        "peer: the same with its `OrdinalEncoder`, on text columns": lambda: pipeline.predict(X),
        "`evaluate`": lambda: rules.evaluate(table),
        "exported Python, row by row": lambda: list(map(module["predict"], records)),
        "`rulebridge learn`, with its held-out score": learning,
        "`rulebridge predict`": lambda: command("predict", saved, data, "-o", folder / "out.csv"),
        "`rulebridge export`": lambda: command("export", saved, "--to", "sql"),
        'peer: `python -c "import pandas"`': importing,
    }
    return {name: f"{best_wall_seconds(job):.2g}" for name, job in work.items()}


def main():
    compileall.compile_dir(Path(rb.__file__).parent, quiet=2)  # as an installer does
    sizes = [int(rows) for rows in sys.argv[1:]] or [1000, 1_000_000]
    with tempfile.TemporaryDirectory() as folder:
        print_columns("Seconds", {f"{rows:,} rows": measure(rows, Path(folder)) for rows in sizes})


if __name__ == "__main__":
    main()
