"""The literals of a finished list as conditions that an expert would write."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import Candidates, Form, ranks
from rulebridge.learning.training.kernels import Literals, cover
from rulebridge.learning.training.rounding import below, with_ranges
from rulebridge.model import (
    Attribute,
    Compare,
    Condition,
    Kind,
    Missing,
    OneOf,
    Op,
    Test,
    all_of,
)
from rulebridge.tables.columns import Categories, Floats, as_float


def condition_of(candidates: Candidates, literals: Literals, reach: Bits) -> Condition:
    """A condition that takes the same rows of `reach`, with its tests in column order."""
    names = list(candidates.data.columns)
    tests = _tests(candidates, literals, reach)
    return all_of(with_ranges(sorted(tests, key=lambda test: names.index(test.attribute))))


def _tests(candidates: Candidates, literals: Literals, reach: Bits) -> Iterator[Test]:
    """A literal is twice the index of a candidate test, plus 1 if the test is negated."""
    cuts = [n for n in literals.tolist() if candidates.tests[n >> 1][0].form is Form.AT_MOST]
    rest = np.array([n for n in literals.tolist() if n not in cuts], np.int64)
    for group, members in groupby(rest.tolist(), key=candidates.space.group.__getitem__):
        tests = [candidates.tests[literal >> 1] for literal in members]
        family, negated = tests[0][0], bool(group & 1)
        name, column = family.attribute.name, candidates.data.columns[family.attribute.name]
        if family.form is Form.PRESENT:
            yield Missing(name, negated=not negated)
        elif isinstance(column, Categories):
            values = tuple(column.values[int(code)] for _, code in tests)
            yield OneOf(name, values, negated).shortest
    if cuts:
        rows = candidates.layout.members(cover(candidates.space, reach, rest))
        yield from _thresholds(candidates, cuts, rows)


def _thresholds(candidates: Candidates, literals: list[int], rows: np.ndarray) -> Iterator[Compare]:
    """Move each cut to a round number, within the gap among the `rows` that it alone decides."""
    tests = [candidates.tests[literal >> 1] for literal in literals]
    values = [ranks(candidates.data.columns[family.attribute.name][rows]) for family, _ in tests]
    passes = np.array(
        [
            own > cut if literal & 1 else own <= cut
            for literal, (_, cut), own in zip(literals, tests, values, strict=True)
        ]
    )
    for index, (literal, (family, cut)) in enumerate(zip(literals, tests, strict=True)):
        passes[index] = True  # so that only the other cuts select the rows
        own = values[index]
        decided = own[passes.all(axis=0)]
        if not (decided <= cut).any() or not (decided > cut).any():
            decided = ranks(candidates.data.columns[family.attribute.name])
        test, point = _place(family.attribute, decided, cut)
        lower = own < point if test.op is Op.LT else own <= point
        if literal & 1:
            is_present = own == own
            passes[index] = ~lower & is_present
            yield Compare(test.attribute, test.op.negated, test.value)
        else:
            passes[index] = lower
            yield test


def _place(attribute: Attribute, values: Floats, cut: float) -> tuple[Compare, float]:
    """A test for the `values` up to `cut`, and its threshold on their scale."""
    low, high = float(values[values <= cut].max()), float(values[values > cut].min())
    if attribute.kind is Kind.ORDERED:
        return Compare(attribute.name, Op.LT, attribute.values[int(cut) + 1]), cut + 1
    test = below(attribute, low, high)
    return test, as_float(test.value)
