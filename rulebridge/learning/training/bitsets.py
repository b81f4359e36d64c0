"""Sets of rows as bits, laid out so that one word holds rows of one class and one weight.

A weighted count is then a population count times the word's weight.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.tables.columns import Floats

Bits = NDArray[np.uint64]

#: More distinct weights than this are merged into bands, for the search alone.
_MAX_WEIGHTS = 128
_BANDS = 32


@dataclass(frozen=True)
class Layout:
    """Where each row's bit is, and what each word holds."""

    #: For each row, its word, and its bit in that word.
    word: NDArray[np.intp]
    bit: Bits
    word_class: NDArray[np.int64]
    word_weight: Floats
    #: The row at each bit position.
    row: NDArray[np.intp]
    #: The bit position of each row.
    slot: NDArray[np.intp]

    @classmethod
    def of(cls, labels: NDArray[np.intp], weights: Floats) -> "Layout":
        levels, level = _weight_levels(weights)
        classes = int(labels.max()) + 1
        stratum = level * classes + labels
        sizes = np.bincount(stratum)
        words = (sizes + 63) // 64
        order = np.argsort(stratum.astype(np.min_scalar_type(len(sizes))), kind="stable")
        padding = 64 * words - sizes
        slot = np.empty(len(labels), np.intp)
        slot[order] = np.arange(len(labels)) + np.repeat(np.cumsum(padding) - padding, sizes)
        word_level, word_class = np.divmod(np.repeat(np.arange(len(sizes)), words), classes)
        bit = np.uint64(1) << (slot & 63).astype(np.uint64)
        row = np.zeros(64 * len(word_class), np.intp)
        row[slot] = np.arange(len(labels))
        return cls(slot >> 6, bit, word_class.astype(np.int64), levels[word_level], row, slot)

    def split(self, codes: NDArray[Any], width: int) -> Bits:
        """For each code from 0 to `width` - 1 (across), the rows that have it."""
        bits = np.zeros(len(self.word_class) * width, np.uint64)
        np.add.at(bits, self.word * width + codes, self.bit)
        return bits.reshape(-1, width)

    def everyone(self) -> Bits:
        return self.split(np.zeros(len(self.word), np.intp), 1)[:, 0]

    def where(self, mask: NDArray[np.bool_]) -> Bits:
        """The set of the rows for which `mask` is true."""
        return np.ascontiguousarray(self.split(mask, 2)[:, 1])

    def members(self, rows: Bits) -> NDArray[np.intp]:
        """The row numbers in a set."""
        words = rows.nonzero()[0]
        flags = np.unpackbits(rows[words].astype("<u8").view(np.uint8), bitorder="little")
        found = flags.view(bool).nonzero()[0]
        return np.asarray(self.row[64 * words[found >> 6] + (found & 63)])

    def weigh(self, rows: Bits) -> Floats:
        """The weight of `rows` in each word."""
        return np.asarray(np.bitwise_count(rows) * self.word_weight)


def count_rows(rows: Bits) -> int:
    return int(np.bitwise_count(rows).sum())


def _weight_levels(weights: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """A few weights, and the position of each row's among them."""
    if weights.min() == weights.max():
        return weights[:1], np.zeros(len(weights), np.intp)
    levels, level = np.unique(weights, return_inverse=True)
    if len(levels) <= _MAX_WEIGHTS:
        return levels, level
    # Bands are of equal ratio. Rows too light to matter share the lowest.
    logs = np.log(np.maximum(weights, weights.mean() / 100))
    bands = np.round((logs - logs.min()) / (np.ptp(logs) or 1) * _BANDS)
    _, level = np.unique(bands, return_inverse=True)
    return np.bincount(level, weights) / np.bincount(level), level
