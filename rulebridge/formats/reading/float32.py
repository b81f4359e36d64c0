"""Tests on 32-bit floats, as tests on the doubles that rules compare."""

import math
import struct

from rulebridge.model import Op

#: A positive float's bits, read as an integer, are its rank among the floats. This is infinity's.
_INFINITE = 0x7F800000


def float32_cut(op: Op, threshold: float) -> tuple[Op, float]:
    """The test on a double that holds exactly when this one does on its rounding to 32 bits.

    `op` is an order: for `=`, take `>=` and `<=` together. `threshold` may be any double but NaN.
    It is not rounded, so round it first if the source does.
    """
    if op in (Op.GT, Op.LT):
        opposite, cut = float32_cut(op.negated, threshold)
        return opposite.negated, cut
    if op is Op.GE:
        mirrored, cut = float32_cut(Op.LE, -threshold)
        return mirrored.mirrored, -cut
    if op is not Op.LE:
        raise ValueError(f"`{op}` is no order")
    if threshold == math.inf:
        return op, threshold
    rank = _rank_at_or_below(threshold)
    # The double halfway to the next float rounds to the one of the two whose rank is even.
    return Op.LT if rank % 2 else Op.LE, (_value(rank) + _value(rank + 1)) / 2


def float32(number: float) -> float:
    """The nearest 32-bit float, which is infinite for a number beyond their range."""
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def _rank_at_or_below(number: float) -> int:
    nearest = float32(number)
    size: int = struct.unpack("<I", struct.pack("<f", abs(nearest)))[0]
    rank = -size if nearest < 0 else size
    return rank - 1 if nearest > number else rank


def _value(rank: int) -> float:
    """For rounding, infinity stands where the next float after the largest would."""
    bits = struct.pack("<I", abs(rank))
    return math.copysign(2.0**128 if abs(rank) == _INFINITE else struct.unpack("<f", bits)[0], rank)
