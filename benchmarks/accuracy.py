"""The default learner beside its peers, on the same five folds: accuracy, size and fit time.

    python benchmarks/accuracy.py FOLDER...

Each FOLDER is a group of CSV files whose target column is `class`. The tables are printed, and
written as accuracy.md beside accuracy.csv and a plot, accuracy.svg. A peer that is not installed
is left out. mlrl-seco needs an older scikit-learn, so use an environment of its own:

    pip install -e . matplotlib mlrl-seco wittgenstein
    apt-get install weka default-jdk-headless
    micromamba install -c conda-forge r-c50      # and put its Rscript on PATH

A time is that of one fit, after a warm-up, on data already in the learner's own form. Size leaves
out the default rule; each test is one condition and a two-sided range two. `Values` counts a set
of k values as k and any other condition as 1. AUC is the mean of each class against the rest.
Log loss takes no probability as below 1e-6. Over a group, scores are means, sizes are geometric
means, and times are sums.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import pandas as pd
from harness import argument_parser, sets_in
from peers import LEARNERS, plot, tables
from peers.folds import cross_validate, read_set
from peers.learner import NotInstalledError

KEY = ["group", "dataset", "learner"]
COLUMNS = [
    *KEY,
    *["version", "seed", "threads", "classes", "accuracy", "log_loss", "auc"],
    *["rules", "conditions", "values", "value_sets", "longest_set"],
    *["wall_seconds", "cpu_seconds", "run_seconds"],
]


def parse_arguments():
    parser = argument_parser(__doc__)
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="FOLDER")
    add(
        "--learners",
        nargs="+",
        choices=LEARNERS,
        default=list(LEARNERS),
        metavar="NAME",
        help=f"of {', '.join(LEARNERS)} (default: all)",
    )
    add("--sets", nargs="+", metavar="NAME", help="file names without .csv (default: all)")
    add("--seed", type=int, default=0, help="of the folds (default: 0)")
    add("--threads", type=int, default=1, help="for each learner that can use them (default: 1)")
    add("--jobs", type=int, default=1, help="learners that run at once (default: 1)")
    add(
        "--time-limit",
        type=float,
        default=600,
        metavar="SECONDS",
        help="give up on a learner whose five fits on one set would take longer (default: 600)",
    )
    add(
        "--output",
        type=Path,
        default=Path("build/accuracy"),
        metavar="FOLDER",
        help="(default: build/accuracy)",
    )
    add(
        "--keep",
        action="store_true",
        help="keep the results in the output that are not run again; with no FOLDER, only redraw",
    )
    arguments = parser.parse_args()
    if not arguments.folders and not arguments.keep:
        parser.error("name a FOLDER, or redraw with --keep")
    if not 0 < arguments.jobs * arguments.threads <= os.cpu_count():
        # Threads that wait for a core make boosting many times slower.
        parser.error(f"--jobs times --threads must be from 1 to the {os.cpu_count()} cores")
    return arguments


def note(text):
    print(text, file=sys.stderr, flush=True)


def find_sets(folders, names):
    paths = []
    for folder in folders:
        found = sets_in(folder)
        if not found:
            sys.exit(f"There is no CSV file in {folder}.")
        paths += [path for path in found if not names or path.stem in names]
    if unknown := set(names or ()) - {path.stem for path in paths}:
        sys.exit(f"There is no set {', '.join(sorted(unknown))}.")
    return paths


def find_learners(names):
    """The version of each that is installed."""
    versions = {}
    for name in names:
        try:
            versions[name] = LEARNERS[name].version()
        except NotInstalledError as remedy:
            note(f"{name} is left out: {remedy}")
    return versions


def kept_results(path, arguments):
    if not path.exists():
        sys.exit(f"There is no {path} to keep.")
    kept = pd.read_csv(path, dtype=dict.fromkeys(KEY, str))
    settings = (kept.seed == arguments.seed) & (kept.threads == arguments.threads)
    if arguments.folders and not settings.all():
        sys.exit(f"{path} was made with another seed or number of threads.")
    return kept.to_dict("records")


def run(paths, arguments):
    """Yield a row of results for each set and learner, as they finish."""
    versions = find_learners(arguments.learners) if paths else {}
    classes = {path: read_set(path)["class"].nunique() for path in paths}
    # The libraries read these when they load, so the work is done in new processes.
    for library in ("OMP", "NUMBA", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(arguments.threads)
    pool = ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn"))
    tasks = {
        pool.submit(cross_validate, LEARNERS[name], path, arguments.seed, arguments.time_limit): {
            "group": path.resolve().parent.name,
            "dataset": path.stem,
            "learner": name,
            "version": version,
            "seed": arguments.seed,
            "threads": arguments.threads,
            "classes": classes[path],
        }
        # Large sets go first, so that the jobs end together.
        for path in sorted(paths, key=lambda path: -path.stat().st_size)
        for name, version in versions.items()
        if classes[path] == 2 or not LEARNERS[name].two_classes_only
    }
    try:
        for done, task in enumerate(as_completed(tasks), 1):
            row = tasks[task]
            place = f"{done}/{len(tasks)} {row['learner']} on {row['dataset']}"
            if error := task.exception():
                note(f"{place} is left out: {type(error).__name__}: {error}")
            else:
                row |= task.result()
                note(f"{place}: {row['accuracy']:.2%}, {row['run_seconds']:.1f} s")
            yield row
    finally:
        pool.shutdown(cancel_futures=True)


def main():
    arguments = parse_arguments()
    paths = find_sets(arguments.folders, arguments.sets)
    csv = arguments.output / "accuracy.csv"
    rows = kept_results(csv, arguments) if arguments.keep else []
    arguments.output.mkdir(parents=True, exist_ok=True)
    groups = [row["group"] for row in rows] + [path.resolve().parent.name for path in paths]

    def finished():
        # A run that failed has no scores, and still replaces a kept one.
        results = pd.DataFrame(rows, columns=COLUMNS).drop_duplicates(KEY, keep="last")
        results = results.dropna(subset="accuracy").sort_values(KEY)
        return results.sort_values("group", key=lambda g: g.map(groups.index), kind="stable")

    for row in run(paths, arguments):
        rows.append(row)
        finished().to_csv(csv, index=False)  # An interrupted run loses nothing.
    if (results := finished()).empty:
        sys.exit("No learner finished a set.")
    text = tables.markdown(results)
    csv.with_suffix(".md").write_text(text, "utf-8")
    plot.draw(results, csv.with_suffix(".svg"))
    print(text, end="")


if __name__ == "__main__":
    main()
