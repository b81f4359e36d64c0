"""The formulas that may be learned: their values, their names and their `let` lines."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Attribute, Kind
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Operation,
    Operator,
    Reference,
    extended,
    inner_formulas,
    parts_of,
)
from rulebridge.runtime.block import Block
from rulebridge.tables.columns import Floats

#: Beyond this size, or closer to 0 than its inverse, a quotient could overflow or underflow, and
#: engines do not agree on that.
_LARGEST = 1e100
#: Two columns may be added or subtracted if their spreads are within this factor.
_ALIKE = 4
_MOST_TERMS = 5
#: A longer name of a sum gives way to a shorter one, which does not spell out each term.
_LONGEST_NAME = 40
_WORDS = {Operator.ADD: "plus", Operator.SUBTRACT: "minus", Operator.DIVIDE: "per"}


def values_of(formula: Formula, data: Dataset) -> Floats:
    """By the evaluator's own arithmetic, so a missing operand or a divisor of 0 gives NaN."""
    return np.add(Block(data.columns, len(data), {}).value(formula), 0.0)


def columns_in(formula: Formula) -> list[str]:
    return [part.attribute for part in parts_of(formula) if isinstance(part, Reference)]


def is_operand(attribute: Attribute, data: Dataset) -> bool:
    """Whether a column holds dates, or numbers that are safe to calculate with."""
    if attribute.kind not in (Kind.NUMBER, Kind.DATE):
        return False
    sizes = np.abs(np.asarray(data.columns[attribute.name]))
    return not ((sizes > _LARGEST) | ((sizes < 1 / _LARGEST) & (sizes > 0))).any()


@dataclass(frozen=True)
class Operand:
    """A column, and what decides how it may be combined with others."""

    name: str
    is_date: bool
    spread: float
    mean: float
    zeros: int
    has_negatives: bool

    @classmethod
    def of(cls, attribute: Attribute, data: Dataset) -> Self | None:
        """None for a column of up to two values, which is a flag and no amount."""
        cells = np.asarray(data.columns[attribute.name])
        cells = np.sort(cells[~np.isnan(cells)])
        if np.count_nonzero(np.diff(cells)) < 2:
            return None
        return cls(
            attribute.name,
            is_date=attribute.kind is Kind.DATE,
            spread=float(cells.std()),
            mean=float(cells.mean()),
            zeros=int(np.count_nonzero(cells == 0)),
            has_negatives=bool(cells[0] < 0),
        )

    def is_like(self, other: "Operand") -> bool:
        """Whether the two could be in the same unit."""
        low, high = sorted((self.spread, other.spread))
        return not (self.is_date or other.is_date) and high <= _ALIKE * low


def pairs(operands: Sequence[Operand]) -> Iterator[Formula]:
    """Each formula of two of the columns."""
    for first, second in combinations(operands, 2):
        smaller, larger = sorted((first, second), key=lambda operand: operand.mean)
        if first.is_date and second.is_date:
            yield Call(Function.DAYS, (Reference(smaller.name), Reference(larger.name)))
        if first.is_date or second.is_date:
            continue
        if first.is_like(second):
            yield _operation(first, Operator.ADD, second)
            yield _operation(larger, Operator.SUBTRACT, smaller)
        # A quotient jumps where its divisor changes sign, and is missing where that is 0.
        divisors = [operand for operand in (larger, smaller) if not operand.has_negatives]
        if divisors:
            divisor = min(divisors, key=lambda operand: operand.zeros)
            yield _operation(first if divisor is second else second, Operator.DIVIDE, divisor)


def _operation(left: Operand, operator: Operator, right: Operand) -> Operation:
    return Operation(operator, (Reference(left.name), Reference(right.name)))


def with_inverses(formulas: Iterable[Formula]) -> Iterator[Formula]:
    """A ratio and its inverse have the same cuts, but an amount may be linear in only one."""
    for formula in formulas:
        yield formula
        if isinstance(formula, Operation) and not is_sum(formula):
            yield Operation(formula.operator, formula.operands[::-1])


def is_sum(formula: Formula) -> bool:
    """A difference is a sum too."""
    return isinstance(formula, Operation) and formula.operator is not Operator.DIVIDE


def longer_sums(formula: Formula, operands: Mapping[str, Operand]) -> Iterator[Formula]:
    """A sum or difference with one more term."""
    terms = columns_in(formula)
    if not is_sum(formula) or len(terms) >= _MOST_TERMS:
        return
    for name, operand in operands.items():
        if name not in terms and any(operand.is_like(operands[term]) for term in terms):
            yield extended(formula, Operator.ADD, Reference(name))
            yield extended(formula, Operator.SUBTRACT, Reference(name))


def name_of(formula: Formula) -> str:
    """`debt_per_income`, `price_minus_cost`, or `total_charge` for a sum of several charges."""
    if isinstance(formula, Call):
        start, end = map(_spelt_out, formula.arguments)
        return f"days_from_{start}_to_{end}"
    name = _spelt_out(formula)
    operators = {part.operator for part in parts_of(formula) if isinstance(part, Operation)}
    if len(name) > _LONGEST_NAME and operators == {Operator.ADD}:
        first, *others = (_plain(column).split("_") for column in columns_in(formula))
        shared = [word for word in first if word and all(word in other for other in others)]
        if shared:
            name = "_".join(["sum_of", *shared])
    return f"_{name}" if name[0].isdigit() else name


def _spelt_out(formula: Formula) -> str:
    if isinstance(formula, Reference):
        return _plain(formula.attribute)
    assert isinstance(formula, Operation)
    return f"_{_WORDS[formula.operator]}_".join(map(_spelt_out, inner_formulas(formula)))


def _plain(column: str) -> str:
    """A column's name as a word that needs no quotes."""
    return re.sub(r"\W+", "_", column).strip("_") or "column"
