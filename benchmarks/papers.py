"""The three papers' tables, with the paper's figure beside ours, and the learners' speed.

    python benchmarks/papers.py FOLDER [PART ...]

FOLDER holds `papers/` and `bench/`, each with CSV files whose target column is `class`. The parts
are ila, rulearner, fcls, missing, speed and bench; all run by default. `speed` needs
`.[benchmark]`.
"""

import logging
import multiprocessing
import resource
import runpy
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import graded_problems as problems
import numpy as np
import pandas as pd
from harness import argument_parser, cpu_timed, print_table, sets_in, wall_timed

import rulebridge as rb

MODES = ("dnf", "threshold", "weighted")
SEEDS = range(10)


def read(folder, name, nominal=True):
    table = rb.read_table(folder / "papers" / f"{name}.csv")
    return table.astype("category") if nominal else table


def random_split(table, rows, seed):
    order = np.random.default_rng(seed).permutation(len(table))
    return table.iloc[order[:rows]], table.iloc[order[rows:]]


def ila(folder):
    def size(name):
        rules = rb.learn(read(folder, name), "class", learner="ila")
        return f"{len(rules)}, {rules.condition_count / len(rules):.2f}"

    def unseen(name, share):
        table, figures = read(folder, name), []
        for train, test in (random_split(table, round(share * len(table)), s) for s in range(5)):
            rules = rb.learn(train, "class", learner="ila")
            by_default = (rules.fired(test) == "otherwise").mean()
            figures.append((rules.evaluate(test).accuracy, by_default))
        return "{:.1f} ({:.1f})".format(*100 * np.mean(figures, axis=0))

    papers = {"object": "5, 1.20", "weather": "5, 1.80", "season": "5, 1.40"}
    others = ["balloons-yellow-small", "balance-scale", "tic-tac-toe"]
    rows = ([name, papers.get(name, "-"), size(name)] for name in [*papers, *others])
    print_table(["Data", "Paper", "Ours"], rows, "ILA: rules, and their mean conditions")
    rows = ([name, *(unseen(name, share) for share in (2 / 3, 1 / 2, 1 / 3))] for name in others)
    title = "ILA: % right on unseen rows (% that only the default answered), five splits"
    print_table(["Training share", "2/3", "1/2", "1/3"], rows, title)


def rulearner(folder):
    def accuracy(problem, options):
        train, test = (read(folder, f"monks-{problem}-{part}") for part in ("train", "test"))
        rules = rb.learn(train, "class", learner="rulearner", **options)
        return f"{100 * rules.evaluate(test).accuracy:.1f}"

    setups = [
        ("list", {}, 74.5),
        ("unordered", {"mode": "unordered"}, 74.8),
        ("positive", {"positive": 1}, 70.4),
    ]
    rows = ([name, 100, accuracy(1, own), paper, accuracy(2, own)] for name, own, paper in setups)
    print_table(
        ["Set-up", "MONK 1, paper", "ours", "MONK 2, paper", "ours"], rows, "Rulearner: % right"
    )


def fcls_figures(splits, **options):
    """Mean accuracy, half its 95% interval, and the mean number of rules and exemplars."""
    models = [(rb.learn(train, "class", learner="fcls", **options), test) for train, test in splits]
    right = [100 * rules.evaluate(test).accuracy for rules, test in models]
    interval = 2.262 * np.std(right, ddof=1) / np.sqrt(len(right))  # Student's t for ten runs
    return np.mean(right), interval, np.mean([len(rules) for rules, _ in models])


def cell(figures):
    return "{:.1f} ± {:.1f} ({:.0f})".format(*figures)


def fcls(folder):
    generated = [
        ("5 of 7", problems.M_OF_N, 100, "78 / 89 / 91"),
        ("5 of 7", problems.M_OF_N, 200, "80 / 99 / 98"),
        ("linear", problems.LINEAR, 400, "82 / 87 / 93"),
        ("two groups", problems.TWO_GROUPS, 400, "84 / 87 / 92"),
        ("multiplexer", problems.MULTIPLEXER, 400, "100 / 100 / 99"),
        ("four terms", problems.FOUR_TERMS, 400, "98 / 100 / 92"),
    ]
    real = [
        ("lymph", 100, "82 / 86 / 82"),
        ("vote", 80, "80 / 87 / 86"),
        ("labor", 27, "83 / 85 / 86"),
    ]
    splits = {f"{name}, {n}": [p.split(n, s) for s in SEEDS] for name, p, n, _ in generated}
    for name, n, _ in real:
        table = read(folder, name, nominal=False)
        splits[f"{name}, {n}"] = [random_split(table, n, seed) for seed in SEEDS]
    rows = (
        [
            name,
            paper,
            *(cell(fcls_figures(own, mode=mode)) for mode in MODES),
            cell(fcls_figures(own, finish=False)),
        ]
        for (name, own), (*_, paper) in zip(splits.items(), [*generated, *real], strict=True)
    )
    header = ["Problem, rows", "Paper: dnf / threshold / weighted", *MODES, "weighted, no finish"]
    print_table(
        header, rows, "FCLS: % right ± 95% interval (rules and exemplars), ten training sets"
    )

    def best(flipped, mode):
        noisy = [problems.M_OF_N.split(200, seed, flipped) for seed in SEEDS]
        limits = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
        return cell(
            max(fcls_figures(noisy, mode=mode, max_error=x, min_coverage=x) for x in limits)
        )

    noise = [(0.05, 91), (0.1, 88), (0.15, 85), (0.2, 80)]
    rows = ([f"{x:.0%}", paper, best(x, "threshold"), best(x, "weighted")] for x, paper in noise)
    title = "FCLS: 5 of 7 with flipped labels, the best of six `max_error` = `min_coverage`"
    print_table(["Flipped", "Paper", "threshold", "weighted"], rows, title)

    shares = (0.1, 0.2, 0.3, 0.5, 0.7, 1)
    sweeps = [("lymph, 100", "90, 78"), ("vote, 80", "90, 84"), ("labor, 27", "-")]
    rows = (
        [name, paper, *(f"{fcls_figures(splits[name], min_coverage=x)[0]:.1f}" for x in shares)]
        for name, paper in sweeps
    )
    header = ["Data, rows", "Paper: best, exemplars alone", *map(str, shares)]
    print_table(header, rows, "FCLS: % right by `min_coverage`")


def missing(folder):
    def filled(train, test):
        medians = train.median(numeric_only=True).dropna().to_dict()
        usual = train.mode().iloc[0].dropna().to_dict() | medians
        return train.fillna(usual), test.fillna(usual)

    labor = read(folder, "labor", nominal=False)
    splits = [random_split(labor, 27, seed) for seed in range(200, 250)]
    setups = [
        ("Match nothing (`finish=False`)", splits, {"finish": False}),
        ("Count as the usual category (the default)", splits, {}),
        ("Are filled in beforehand, numbers too", [filled(*split) for split in splits], {}),
    ]
    rows = (
        [name, *(f"{fcls_figures(own, mode=mode, **options)[0]:.1f}" for mode in MODES)]
        for name, own, options in setups
    )
    print_table(["Missing cells", *MODES], rows, "FCLS on labor: % right, 50 training sets")


def concepts_lattice(table):
    import concepts

    flags = pd.get_dummies(table)
    names = [f"r{row}" for row in flags.index]
    return len(concepts.Context(names, list(flags), flags.to_numpy().tolist()).lattice)


def sample_with_noise(path, share):
    """1,500 rows, of which this share get a class at random."""
    table = rb.read_table(path).sample(1500, random_state=0).astype(str)
    random = np.random.default_rng(0)
    is_noisy = random.random(len(table)) < share
    table.loc[is_noisy, "class"] = random.choice(np.unique(table["class"]), is_noisy.sum())
    return table


def speed(folder):
    """ILA and Rulearner against their literal readings, and the lattice against `concepts`."""
    literal = runpy.run_path(Path(__file__).parents[1] / "tests" / "helpers" / "literal.py")
    results = []
    for learner, name, noise, options in [
        ("ila", "nursery", 0, {}),
        ("rulearner", "nursery", 0, {}),
        ("rulearner", "car", 0.2, {}),
        ("rulearner", "car", 0.2, {"mode": "unordered"}),
    ]:
        table = sample_with_noise(folder / "bench" / f"{name}.csv", noise)
        rows = [tuple(row) for row in table.drop(columns="class").to_numpy()]
        rb.learn(table[:50], "class", learner=learner)  # compiles
        rules, ours = cpu_timed(rb.learn, table, "class", learner=learner, **options)
        expected, theirs = cpu_timed(literal[learner], rows, table["class"].tolist(), **options)
        assert len(rules) == len(expected)
        job = ", ".join([f"`{learner}`", *options.values(), name, f"{noise:.0%} noise"])
        results.append([job, f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.0f}"])

    board = read(folder, "tic-tac-toe").drop(columns="class")
    assert concepts_lattice(board[:30]) == len(rb.lattice(board[:30]))
    _, ours = wall_timed(lambda: rb.lattice(board).graph)
    peer = multiprocessing.get_context("spawn").Process(target=concepts_lattice, args=[board])
    _, theirs = wall_timed(lambda: (peer.start(), peer.join(100 * ours + 5)))
    assert peer.exitcode in (None, 0)
    over = "over " if peer.is_alive() else ""
    peer.terminate()
    job = "The lattice of tic-tac-toe, against `concepts`"
    results.append([job, f"{ours:.2f}", f"{over}{theirs:.0f}", f"{over}{theirs / ours:.0f}"])
    print_table(["Job", "Our seconds", "Theirs", "Times faster"], results, "Speed")


def whole_file(path, learner):
    """Seconds, peak megabytes (on Linux), and whether the budget ran out."""
    notes = []
    logging.getLogger("rulebridge").addFilter(lambda record: notes.append(record.getMessage()))
    _, seconds = wall_timed(lambda: rb.learn(rb.read_table(path), "class", learner=learner))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return seconds, peak, any("ran out" in note for note in notes)


def bench(folder):
    paths = sets_in(folder / "bench")

    def summary(learner):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            seconds, peaks, bounded = zip(
                *pool.map(whole_file, paths, [learner] * len(paths)), strict=True
            )
        slowest = f"{max(seconds):.1f} ({paths[np.argmax(seconds)].stem})"
        return [f"`{learner}`", slowest, f"{max(peaks):.0f}", f"{sum(bounded)} of {len(paths)}"]

    header = ["Learner", "Most seconds", "Most MB", "Files past the budget"]
    print_table(
        header,
        map(summary, ("ila", "rulearner", "fcls")),
        "Each whole file in `bench/`, in a new process",
    )


def main():
    parts = {part.__name__: part for part in (ila, rulearner, fcls, missing, speed, bench)}
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.parts:
        parts[name](arguments.folder)


if __name__ == "__main__":
    main()
