"""Directions in a list whose rules are all for one class: each test must move their way."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from rulebridge.learning.training.candidates import Family, Form
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Kind
from rulebridge.tables.columns import Categories


def directed(
    families: Iterable[Family], data: Dataset, directions: Mapping[str, int]
) -> Iterator[Family]:
    """Only the tests that go on holding as their column rises (1), or as it falls (-1).

    A test for a missing value is no matter of direction.
    """
    for family in families:
        name = family.attribute.name
        direction, column = directions.get(name), data.columns[name]
        if direction is None or family.form is Form.PRESENT:
            yield family
        elif family.form is Form.AT_MOST:
            yield replace(family, signs=(direction < 0, direction > 0))
        elif family.attribute.kind is Kind.BOOLEAN:
            assert isinstance(column, Categories)
            codes = np.flatnonzero([value == (direction > 0) for value in column.values])
            yield replace(family, points=codes.astype(np.float64), signs=(True, False))
