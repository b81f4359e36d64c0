"""A whole rule base beside the same logic written by hand with pandas and `numpy.select`.

It has five formulas and three decisions of 20 rules: a sum, a list, and a first with outputs.

python benchmarks/whole_bases.py [ROWS ...]
"""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, command, cpu_timed, print_table, wall_timed

REGIONS = ["north", "south", "east", "west", "centre"]
HOSTS = ["mail.com", "post.net", "example.org", "temp.io", "work.co"]
FLAGS = [f"flag{i}" for i in range(20)]
CLASSES = ["approve", "refer", "decline"]
#: Pairs of a number and a threshold, from which the rules are made.
STEPS = [("burden", 0.3, 0.1), ("age", 25, 9), ("cover", 1, 1.5), ("spare", 500, 700)]
LIMITS = [(name, round(low + i * step, 2)) for i in range(5) for name, low, step in STEPS]
POINTS = [(-1) ** i * (5 + i) for i in range(20)]
HEAD = f"""
attribute income: number
attribute debt: number
attribute savings: number
attribute amount: number
attribute born: date
attribute applied: date
attribute email: text
attribute region: {{{", ".join(REGIONS)}}}

let burden = debt / income
let age = years(born, applied)
let cover = if_missing(savings, 0) / amount
let spare = income - debt - amount / 36
let ceiling = min(4 * income, 20000)
"""


def rule_text():
    lines = [HEAD, "target score: number", "policy sum", "start 600"]
    for (name, limit), points in zip(LIMITS, POINTS, strict=True):
        lines.append(f"if {name} > {limit} then {points}")
    lines += [f"target flags: {{{', '.join(FLAGS)}}}", "policy all"]
    lines.append('if email ends with "@example.org" then flag0')
    lines.append('if email starts with "test" then flag1')
    for i, (name, limit) in list(enumerate(LIMITS))[2:]:
        lines.append(f"if {name} > {limit} and region = {REGIONS[i % 5]} then flag{i}")
    lines.append(f"target decision: {{{', '.join(CLASSES)}}}")
    lines += ["output reason: text", "output limit: number"]
    for i in range(20):
        limit = "ceiling" if i % 3 == 0 else 100 * i
        lines.append(
            f"if flags has flag{i} and score < {570 + 3 * i} then {CLASSES[i % 3]} "
            f'with reason = "Reason {i}", limit = {limit}'
        )
    return "\n".join([*lines, "otherwise approve with limit = ceiling", ""])


def by_hand(table, *, every_step):
    """It works on arrays, and builds only what it is asked for."""
    income, debt, savings, amount = (
        table[name].to_numpy(float) for name in ("income", "debt", "savings", "amount")
    )
    born, applied = table["born"].dt, table["applied"].dt
    is_early = applied.month * 100 + applied.day < born.month * 100 + born.day
    lets = {
        "burden": debt / np.where(income == 0, np.nan, income),
        "age": (applied.year - born.year - is_early).to_numpy(float),
        "cover": np.where(np.isnan(savings), 0, savings) / np.where(amount == 0, np.nan, amount),
        "spare": income - debt - amount / 36,
        "ceiling": np.minimum(4 * income, 20000),
    }
    above = [lets[name] > limit for name, limit in LIMITS]
    score = np.full(len(table), 600.0)
    for mask, points in zip(above, POINTS, strict=True):
        score += mask * points
    regions = [(table["region"] == region).to_numpy(bool) for region in REGIONS]
    flags = [
        table["email"].str.endswith("@example.org", na=False).to_numpy(bool),
        table["email"].str.startswith("test", na=False).to_numpy(bool),
        *(above[i] & regions[i % 5] for i in range(2, 20)),
    ]
    rule = np.select([flags[i] & (score < 570 + 3 * i) for i in range(20)], range(20), 20)
    decision = np.array([CLASSES[i % 3] for i in range(20)] + ["approve"], object)[rule]
    if not every_step:
        return pd.Series(decision, table.index, object, "decision")
    reason = np.array([f"Reason {i}" for i in range(20)] + [None], object)[rule]
    limit = np.where((rule % 3 == 0) | (rule == 20), lets["ceiling"], 100 * rule)
    lists = [[] for _ in range(len(table))]
    for flag, mask in zip(FLAGS, flags, strict=True):
        for row in np.flatnonzero(mask).tolist():
            lists[row].append(flag)
    objects = {"flags": lists, "decision": decision, "reason": reason}
    columns = {name: pd.Series(own, table.index, object) for name, own in objects.items()}
    return pd.DataFrame({**lets, "score": score, **columns, "limit": limit}, copy=False)


def generate(rows, seed=7):
    """Each address is different, and one saving in ten is missing."""
    rng = np.random.default_rng(seed)
    users, hosts = rng.choice(["ann", "bo", "cy", "test"], rows), rng.choice(HOSTS, rows)
    columns = {
        "income": rng.integers(0, 8000, rows),
        "debt": rng.integers(0, 3000, rows),
        "savings": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 40_000, rows)),
        "amount": rng.integers(1000, 20_000, rows),
        "born": np.datetime64("1950-01-01") + rng.integers(0, 20_000, rows),
        "applied": np.datetime64("2025-01-01") + rng.integers(0, 700, rows),
        "email": [f"{u}{i}@{h}" for i, (u, h) in enumerate(zip(users, hosts, strict=True))],
        "region": rng.choice(REGIONS, rows),
    }
    return pd.DataFrame(columns)


def script_by_hand(source, result):
    """What one would run in place of `rulebridge predict --steps`."""
    table = pd.read_csv(source, parse_dates=["born", "applied"])
    steps = by_hand(table, every_step=True)
    steps["flags"] = [json.dumps(own, separators=(",", ":")) for own in steps["flags"]]
    table.join(steps).to_csv(result, index=False)


def compared(title, ours, theirs, calls=1):
    """The best of five turns, or of fewer if they take long. Each result is freed off the clock."""
    walls, cpus = ([], []), ([], [])
    while len(walls[0]) < 5 and sum(walls[0] + walls[1]) < 15:
        for side, work in enumerate((ours, theirs)):
            timed, wall = wall_timed(cpu_timed, lambda work=work: [work() for _ in range(calls)])
            walls[side].append(wall / calls)
            cpus[side].append(timed[1] / calls)
            del timed
    cells = [title]
    for times in (walls, cpus):
        own, peer = map(min, times)
        cells += [f"{1000 * own:,.2f}", f"{1000 * peer:,.2f}", f"{own / peer:.2f}"]
    return cells


def in_memory(rules, table, title):
    """One row is given to rulebridge as a dict, and to the code by hand as a frame."""
    given = table
    if len(table) == 1:
        (given,) = table.assign(born=table.born.dt.date, applied=table.applied.dt.date).to_dict(
            "records"
        )
    expected = by_hand(table, every_step=True)
    pd.testing.assert_frame_equal(rules.decide(given), expected, check_exact=True)
    assert rules.predict(given).tolist() == expected["decision"].tolist()
    calls = 20 if len(table) <= 1000 else 1
    for method, every_step in ((rules.predict, False), (rules.decide, True)):
        theirs = partial(by_hand, table, every_step=every_step)
        yield compared(f"`{method.__name__}`, {title}", partial(method, given), theirs, calls)


def on_a_file(rules, table, folder):
    saved, data, ours, theirs = (folder / name for name in ("r.rules", "t.csv", "a.csv", "b.csv"))
    rules.save(saved)
    table.to_csv(data, index=False)
    cells = compared(
        f"`rulebridge predict --steps`, a CSV file of {len(table):,} rows",
        partial(command, "predict", saved, data, "--steps", "-o", ours),
        partial(subprocess.run, [sys.executable, __file__, "--by-hand", data, theirs], check=True),
    )
    found, expected = map(pd.read_csv, (ours, theirs))
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, rtol=1e-14)
    return cells


def measure(sizes, folder):
    import rulebridge as rb  # the script by hand must not pay for this

    compileall.compile_dir(Path(rb.__file__).parent, quiet=2)  # as an installer does
    rules = rb.parse(rule_text())
    for rows in sizes:
        table = generate(rows)
        yield from in_memory(rules, table, "one dict" if rows == 1 else f"{rows:,} rows")
    objects = table.astype({"email": object, "region": object})
    yield from in_memory(rules, objects, "the same with text as Python objects")
    yield on_a_file(rules, table, folder)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[1, 1000, 1_000_000])
    parser.add_argument("--by-hand", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.by_hand:
        script_by_hand(*arguments.by_hand)
        return
    header = ["Milliseconds", "Wall", "By hand", "Ratio", "CPU", "By hand", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, measure(arguments.rows, Path(folder)))


if __name__ == "__main__":
    main()
