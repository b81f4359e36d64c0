"""Generated rule sets and rows, on 14 number and 6 text columns."""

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
