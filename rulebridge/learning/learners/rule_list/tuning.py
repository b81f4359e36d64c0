"""The list learner's fitted constants, and what the option `effort` stands for.

No theory gives these numbers. They were fitted for cross-validated accuracy and short lists, on the
16 tuning sets of docs/benchmarks.md and on 18 others. So were those that the other modules of this
package mark as fitted. To change one changes the rules that are learned.
"""

from collections.abc import Mapping
from dataclasses import dataclass

#: The weights of description length and of chance variation in the price of a condition.
LENGTH_WEIGHT, CHANCE_WEIGHT = 0.72, 0.035
#: The price is at most the table's rows over this number.
PRICE_DIVISOR = 30
#: What a rule costs before its conditions, and each further value of a set, in conditions.
RULE_COST, VALUE_COST = 0.5, 0.5

#: A first list is grown at this multiple of the price that would hold at this error rate.
FIRST_PRICE_FACTOR, FIRST_ERROR_RATE = 1.5, 0.02
#: In a first list, a row that a rule gets wrong cancels so many that it gets right.
FIRST_CAUTION = 4.0
#: A table counts as clean if a first list errs on less than this share of it.
CLEAN = 0.1

#: A teacher's smoothing is of no use to a much closer fit, or to a much shorter list.
MIN_TAUGHT_SIMPLICITY, MAX_TAUGHT_SIMPLICITY = 0.5, 3
#: With a teacher, the price is divided by the number of rival classes to this power. Many classes
#: need many rules, and it is there that a teacher is furthest ahead.
RIVALS_EXPONENT = 0.15

#: For an operating point, a row's own label is this share of its value, and a teacher's the rest.
OWN_LABEL_SHARE = 0.3
#: There, a condition costs so many caught rows, times the fourth root of all that can be caught.
FLAG_PRICE = 0.14
#: What is assumed of a list's luck while it is measured (see `luck`), and the limits on that.
LUCK, LEAST_LUCK, MOST_LUCK = 0.6, 0.2, 2.0


@dataclass(frozen=True)
class Effort:
    #: On a table of more than twice this many rows, the first search runs on a sample of this size.
    sample: int
    #: How many first tests a rule is grown from, and the most optimisation passes.
    breadth: int
    #: A teacher is tried on a table of up to `taught_rows`, if the rules err on `taught_from`.
    taught_rows: int
    taught_from: float
    trees: int
    #: Whether boosting and a neural network join the forest.
    slow_teachers: bool
    #: At least so many rows are made up (twice as many past two classes), and at least
    #: so many for each real one.
    made_up: int
    made_up_each: int
    #: What the real rows weigh among all rows, and the share of the usual price that holds there.
    real_share: float
    discount: float


EFFORTS: Mapping[str, Effort] = {
    "normal": Effort(
        sample=50_000,
        breadth=3,
        taught_rows=3000,
        taught_from=0.015,
        trees=48,
        slow_teachers=False,
        made_up=7000,
        made_up_each=0,
        real_share=0.24,
        discount=0.235,
    ),
    "high": Effort(
        sample=100_000,
        breadth=4,
        taught_rows=100_000,
        taught_from=0.001,
        trees=120,
        slow_teachers=True,
        made_up=30_000,
        made_up_each=6,
        real_share=0.2,
        discount=0.23,
    ),
}
