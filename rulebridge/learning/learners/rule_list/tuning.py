"""What the option `effort` stands for."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    #: On a table of more than twice this many rows, the first search runs on a sample of this size.
    sample: int
    #: See `Settings`.
    breadth: int
    #: A teacher is tried on a table of up to `taught_rows`, if the rules err on `taught_from`.
    taught_rows: int
    taught_from: float
    trees: int
    #: Whether boosting and a neural network join the forest.
    advisers: bool
    #: At least so many rows are made up (twice as many past two classes), and at least
    #: so many for each real one.
    made_up: int
    made_up_each: int
    #: What the real rows weigh among all, and the share of the usual price that holds there.
    real: float
    discount: float


EFFORTS: Mapping[str, Effort] = {
    "normal": Effort(
        sample=50_000,
        breadth=3,
        taught_rows=3000,
        taught_from=0.015,
        trees=48,
        advisers=False,
        made_up=7000,
        made_up_each=0,
        real=0.24,
        discount=0.235,
    ),
    "high": Effort(
        sample=100_000,
        breadth=4,
        taught_rows=100_000,
        taught_from=0.001,
        trees=120,
        advisers=True,
        made_up=30_000,
        made_up_each=6,
        real=0.2,
        discount=0.23,
    ),
}
