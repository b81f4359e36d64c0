"""Time pictures of lattices beside Graphviz's `dot`, and the display of 10 and 1,000 rules.

    python benchmarks/lattices.py [FOLDER]

The tables are generated. With a FOLDER, the command also draws each CSV file below it, by its
column `class`. Times are CPU seconds.
"""

import logging
import re
import runpy
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from generated_rules import rows, rule_set
from harness import command, cpu_timed, print_table

import rulebridge as rb
from rulebridge.cli.terminal import paint_rules

#: Rows and columns of each table, and the most concepts that are drawn.
TABLES = [(5, 3, 20), (10, 4, 50), (300, 8, 100), (30, 6, 400), (70, 7, 1100), (100, 8, 5000)]
DOT_SECONDS = 30

HELPERS = Path(__file__).parents[1] / "tests" / "helpers"
crossings = runpy.run_path(HELPERS / "pictures.py")["crossings"]


def run_dot(source):
    """Its standard error, and its seconds; None if it ran out of time."""
    line = ["dot", "-v", "-Tsvg"]
    options = {"input": source, "capture_output": True, "check": True, "timeout": DOT_SECONDS}
    try:
        done, seconds = cpu_timed(subprocess.run, line, **options)
    except subprocess.TimeoutExpired as late:
        return (late.stderr or b"").decode(), None
    return done.stderr.decode(), seconds


def layouts():
    rb.lattice({"x": [1, 2]}).to_svg()  # loads the compiled code
    for size, columns, most in TABLES:
        table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (size, columns)))
        found = rb.lattice(table, max_nodes=most)
        concepts = len(found)  # builds them, so that only the drawing is timed
        svg, ours = cpu_timed(found.to_svg)
        said, theirs = run_dot(found.to_dot().encode())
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
            jobs[name].append(f"{1000 * cpu_timed(job)[1]:.1f}")
    return [[name, *times[1:]] for name, times in jobs.items()]


def commands(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(folder.rglob("*.csv")):
            with path.open(encoding="utf-8") as file:
                if "class" not in file.readline().strip().split(","):
                    continue
            options = ["--target", "class", "-o", Path(scratch, "picture.svg")]
            done, seconds = cpu_timed(command, "lattice", path, *options)
            yield [path.stem, re.search(r"wrote (\S+) concept", done.stderr)[1], f"{seconds:.1f}"]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    header = ["Concepts", "Edges", "Our seconds", "dot's", "Our crossings", "dot's"]
    print_table(header, layouts(), "A lattice as SVG")
    print_table(["Milliseconds for", "10 rules", "1,000 rules"], displays(), "Display")
    for folder in sys.argv[1:]:
        print_table(["Table", "Concepts drawn", "Seconds"], commands(Path(folder)), "The command")
