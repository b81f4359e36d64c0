"""Generated rule sets and rows, on 14 number and 6 text columns."""

import itertools
import random

import rulebridge as rb

NUMBERS, TEXTS, VALUES = [f"x{i}" for i in range(14)], [f"c{i}" for i in range(6)], "uvwxyz"


def rule_set(size, policy="first", seed=0):
    """Each rule has a range, a bound and a category. Together they cover about half of the rows."""
    rng, width = random.Random(seed), min(60.0, round(1000 / size, 2))

    def rule():
        x, y = rng.sample(NUMBERS, 2)
        low = round(rng.uniform(0, 100 - width), 2)
        tests = f"{low} < {x} <= {low + width:.2f} and {y} > {rng.randrange(100)}"
        category = f"{rng.choice(TEXTS)} = {rng.choice(VALUES)}"
        return f"if {tests} and {category} then k{rng.randrange(5)}\n"

    declared = [f"attribute {name}: number\n" for name in NUMBERS]
    declared += [f"attribute {name}: {{{', '.join(VALUES)}}}\n" for name in TEXTS]
    lines = ["target y: {k0, k1, k2, k3, k4}\n", *declared, f"policy {policy}\n"]
    return rb.parse("".join([*lines, *(rule() for _ in range(size)), "otherwise k0\n"]))


def rows(size):
    """One value in twenty is missing."""
    rng = random.Random(1)

    def cell(name):
        value = round(rng.uniform(0, 100), 2) if name in NUMBERS else rng.choice(VALUES)
        return None if rng.random() < 0.05 else value

    return [{name: cell(name) for name in NUMBERS + TEXTS} for _ in range(size)]


def grid(size):
    """A decision table with a rule for each cell of three ranges and a category."""
    rng, bands = random.Random(0), round((size / len(VALUES)) ** (1 / 3))
    lines = []
    for *cell, value in itertools.product(range(bands), range(bands), range(bands), VALUES):
        tests = [f"{10 * band} <= x{i} < {10 * band + 10}" for i, band in enumerate(cell)]
        label = (sum(cell) // 4 + (rng.random() < 0.2)) % 5
        lines.append(f"if {' and '.join(tests)} and c0 = {value} then k{label}\n")
    return rb.parse("".join([*lines, "otherwise k0\n"]))


def tree(size):
    """The leaves of a random tree, which sends missing values to the left."""
    rng = random.Random(0)

    def leaves(count, ranges):
        if count == 1:
            tests = [
                f"{low} < {name} <= {high}" if low else f"({name} <= {high} or {name} is missing)"
                for name, (low, high) in ranges.items()
            ]
            return [f"if {' and '.join(tests)} then k{rng.randrange(5)}\n"]
        name = rng.choice(NUMBERS)
        low, high = ranges.get(name, (0, 100))
        cut, left = round(low + (high - low) * rng.uniform(0.3, 0.7), 3), count // 2
        below, above = {**ranges, name: (low, cut)}, {**ranges, name: (cut, high)}
        return leaves(left, below) + leaves(count - left, above)

    return rb.parse("".join([*leaves(size, {}), "otherwise k0\n"]))


def points(size):
    """A sum, with the conditions of `rule_set`."""
    rules = [line for line in str(rule_set(size)).splitlines() if line.startswith("if ")]
    terms = (f"{line[:-2]}{int(line[-1]) + 1}\n" for line in rules)
    return rb.parse("".join(["target score: number\npolicy sum\n", *terms]))


def rule_base(size):
    """The list of `rule_set`, with a formula in place of one column."""
    step = "attribute a: number\nattribute b: number\nlet x0 = a + b"
    return rb.parse(str(rule_set(size)).replace("attribute x0: number", step))
