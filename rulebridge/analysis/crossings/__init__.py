"""Where a test changes its truth as one input of a row moves, through any formulas and decisions.

All is found by running the evaluator, so each crossing is real. It is a search and no proof: a
stretch that lies wholly between two of the values that are scanned can be missed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rulebridge.analysis.crossings.gauges import gauges_before, tests_of, truth_gauge
from rulebridge.analysis.crossings.lines import Lines, scan_points
from rulebridge.analysis.crossings.sheet import Sheet
from rulebridge.analysis.crossings.values import constants_of, is_continuous, named_values
from rulebridge.model import Model, Row, Test, Value

__all__ = ["Crossing", "candidates", "crossings"]


@dataclass(frozen=True)
class Crossing:
    """Two neighbouring doubles, or days. The neighbours of 0 are `lines.TINY` and its negative."""

    below: Value
    above: Value
    #: Those that are true, false or unknown on one side, and something else on the other.
    tests: tuple[Test, ...]


def crossings(
    model: Model, row: Row, name: str, tests: Iterable[Test] | None = None
) -> list[Crossing]:
    """From low to high, where some test changes as the number or date `name` moves in `row`.

    `tests` name the keys of `model.chain`. The default is all the tests of all its steps.
    """
    chain = model.chain
    if name not in model.inputs or not is_continuous(model.attribute[name]):
        return []
    tests = list(dict.fromkeys(tests_of(chain.steps) if tests is None else tests))
    sheet = Sheet(model)
    tests = [test for test in tests if name in sheet.inputs_of([test.attribute])]
    gauges = [gauge for gauge in gauges_before(chain, tests) if name in sheet.inputs_of(gauge.uses)]
    if not gauges:
        return []
    cells, column = sheet.encoded([row]), sheet.position[name]
    lines = Lines(sheet, gauges, cells.repeat(len(gauges), 0), np.full(len(gauges), column))
    points = scan_points(sheet, cells[0], column, constants_of(chain))
    # The second scan also stands on each corner and jump that the first has found.
    for _ in range(2):
        _, below, above = lines.edges(np.tile(points, (len(gauges), 1)))
        points = np.unique(np.concatenate([points, below, above]))
    pairs = np.unique(np.stack([below, above], axis=1), axis=0)
    ends = cells.repeat(pairs.size, 0)
    ends[:, column] = pairs.ravel()
    block = sheet.run(ends, {test.attribute for test in tests})
    truths = np.array([truth_gauge(chain, test).states(block) for test in tests])
    changed = (truths[:, ::2] != truths[:, 1::2]).T
    return [
        Crossing(sheet.value(name, low), sheet.value(name, high), own)
        for (low, high), flags in zip(pairs.tolist(), changed, strict=True)
        if (own := tuple(tests[i] for i in np.flatnonzero(flags)))
    ]


def candidates(
    model: Model, row: Row, name: str, tests: Iterable[Test] | None = None
) -> Sequence[Value]:
    """Values for the input `name` that put `row` on either side of each test, but for None.

    For a number or date, these are the two sides of each of its `crossings`. For any other input,
    they are its declared values and, for text, what passes or just fails each test that may read
    it, the text of the row's other cells, and one value that the rules do not know.
    """
    if name not in model.inputs:
        return []
    if is_continuous(model.attribute[name]):
        found = crossings(model, row, name, tests)
        return list(dict.fromkeys(side for each in found for side in (each.below, each.above)))
    return named_values(model, name, row, tests)
