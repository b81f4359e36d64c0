"""Time pictures of lattices beside Graphviz's `dot`, and the display of 10 and 1,000 rules.

    python benchmarks/lattices.py [FOLDER]

The tables are generated. With a FOLDER, the command also draws each CSV file below it, by its
column `class`. Times are CPU seconds.
"""

import logging
import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from generated_rules import rows, rule_set

import rulebridge as rb
from rulebridge.cli.terminal import paint_rules

#: Rows and columns of each table, and the most concepts that are drawn.
TABLES = [(5, 3, 20), (10, 4, 50), (300, 8, 100), (30, 6, 400), (70, 7, 1100), (100, 8, 5000)]
DOT_SECONDS = 30

crossings = runpy.run_path(Path(__file__).parents[1] / "tests" / "helpers" / "pictures.py")[
    "crossings"
]


def timed(job):
    start = time.process_time()
    return job(), time.process_time() - start


def run(command, **options):
    """Standard error, and the seconds of a process; None if it ran out of time."""
    before = os.times()
    try:
        said = subprocess.run(command, capture_output=True, check=True, **options).stderr
    except subprocess.TimeoutExpired as late:
        return (late.stderr or b"").decode(), None
    return said.decode(), sum(os.times()[2:4]) - sum(before[2:4])


def show(title, header, lines):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---|{'---:|' * (len(header) - 1)}")
    for line in lines:
        print(f"| {' | '.join(line)} |", flush=True)


def layouts():
    rb.lattice({"x": [1, 2]}).to_svg()  # loads the compiled code
    for size, columns, most in TABLES:
        table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (size, columns)))
        found = rb.lattice(table, max_nodes=most)
        concepts = len(found)  # builds them, so that only the drawing is timed
        svg, ours = timed(found.to_svg)
        dot = found.to_dot().encode()
        said, theirs = run(["dot", "-v", "-Tsvg"], input=dot, timeout=DOT_SECONDS)
        counted = re.search(r"mincross lattice: (\d+) crossings", said)
        yield [
            f"{concepts:,}",
            f"{found.graph.size():,}",
            f"{ours:.3f}",
            f"over {DOT_SECONDS}" if theirs is None else f"{theirs:.2f}",
            f"{crossings(svg):,}",
            f"{int(counted[1]):,}" if counted else "-",
        ]


def displays():
    jobs = defaultdict(list)
    for size in (10, 10, 1000):  # the first run compiles the templates
        rules = rule_set(size)
        shadowed = rb.parse("".join(f"if x > {n} then k{n % 2}\n" for n in range(size)))
        table = pd.DataFrame(rows(1000))
        scores = rules.evaluate(table.assign(y=rules.predict(table)))
        for name, job in {
            "Rules in a notebook": rules._repr_html_,
            "Their evaluation": scores._repr_html_,
            "A finding for each": rb.check(shadowed)._repr_html_,
            "A diff": rb.diff(rules, rules.remove(0))._repr_html_,
            "`to_frame()`": rules.to_frame,
            "Rule text in colour": lambda rules=rules: paint_rules(str(rules)),
        }.items():
            jobs[name].append(f"{1000 * timed(job)[1]:.1f}")
    return [[name, *times[1:]] for name, times in jobs.items()]


def commands(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(folder.rglob("*.csv")):
            with path.open(encoding="utf-8") as file:
                if "class" not in file.readline().strip().split(","):
                    continue
            command = [sys.executable, "-m", "rulebridge", "lattice", path, "--target", "class"]
            said, seconds = run([*command, "-o", Path(scratch, "picture.svg")])
            yield [path.stem, re.search(r"wrote (\S+) concept", said)[1], f"{seconds:.1f}"]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    header = ["Concepts", "Edges", "Our seconds", "dot's", "Our crossings", "dot's"]
    show("A lattice as SVG", header, layouts())
    show("Display", ["Milliseconds for", "10 rules", "1,000 rules"], displays())
    for folder in sys.argv[1:]:
        show("The command", ["Table", "Concepts drawn", "Seconds"], commands(Path(folder)))
