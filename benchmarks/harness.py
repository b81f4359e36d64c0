"""What the scripts share: their arguments, clocks, the command, and Markdown tables."""

import argparse
import os
import subprocess
import sys
import time


def argument_parser(description):
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def sets_in(folder):
    """The folder's tables. `peers.csv` holds results, and is none of them."""
    return sorted(path for path in folder.glob("*.csv") if path.name != "peers.csv")


def _cpu_clock():
    """This process's seconds, and those of its children that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def cpu_timed(work, *arguments, **options):
    """The result of a call, and its CPU seconds."""
    start = _cpu_clock()
    result = work(*arguments, **options)
    return result, _cpu_clock() - start


def cpu_cell(work, *arguments, **options):
    """The CPU seconds of a call, for a table."""
    _, seconds = cpu_timed(work, *arguments, **options)
    return f"{seconds:.2g}"


def wall_timed(work, *arguments, **options):
    """The result of a call, and its wall-clock seconds."""
    start = time.perf_counter()
    result = work(*arguments, **options)
    return result, time.perf_counter() - start


def best_wall_seconds(work, *arguments):
    """The best of three runs; of fewer, if they take long."""
    times = []
    while len(times) < 3 and sum(times) < 5:
        times.append(wall_timed(work, *arguments)[1])
    return min(times)


def command(*arguments, typed=None, statuses=(0,)):
    """Run `rulebridge` in a process of its own, with `typed` as its input."""
    line = [sys.executable, "-m", "rulebridge", *arguments]
    done = subprocess.run(line, input=typed, capture_output=True, text=True)
    assert done.returncode in statuses, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def print_table(header, rows, title=None):
    """Each row is printed as soon as it is measured."""
    if title:
        print(f"### {title}\n")
    print(f"| {' | '.join(map(str, header))} |\n|---|{'---:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def print_columns(corner, columns):
    """`columns` has, for each heading, the cells by the names of their rows."""
    names = next(iter(columns.values()))
    rows = ([name, *(cells[name] for cells in columns.values())] for name in names)
    print_table([corner, *columns], rows)
