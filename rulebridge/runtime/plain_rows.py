"""Telling quickly that a row calls for no note or refusal from the evaluator."""

from collections.abc import Collection
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from rulebridge.model import Domain, Model, Value
from rulebridge.model.long_numbers import LONG
from rulebridge.runtime.records import given_steps, refuse_misspelt_keys
from rulebridge.tables.columns import looks
from rulebridge.tables.comparisons import compared_columns

#: In a column of any domain, the Python export reads these as the evaluator does, or raises.
#: A subclass could behave in any way.
_TYPES = frozenset(
    {str, float, int, bool, type(None), date, datetime, Decimal}
    | {np.float64, np.float32, np.int64, np.int32, np.int16, np.int8, np.bool_}
    | {pd.Timestamp, type(pd.NA), type(pd.NaT)}
)
_MOST_SHAPES = 1000


class PlainRows:
    """Threads can share it: all that changes is a set of keys that have passed."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs = tuple(model.inputs)
        self._shapes: set[tuple[str, ...]] = set()
        known = {name: model.known_values[name] for name in model.inputs}
        self._usual = [(name, {None, "", *values}) for name, values in known.items() if values]
        #: For text whose values are not listed, the looks of those that the rules name.
        self._looks = {
            name: set(map(looks, values))
            for name, values in known.items()
            if not model.attribute[name].values
        }
        self._only_asked_for = [name for name, own in model.inputs.items() if own is Domain.ANY]
        compared = (own.left for own in compared_columns(model, Domain.NUMBER))
        self._may_be_ids = {*compared, *(name for name, _ in model.long_numbers)}

    def include(self, row: dict[str, Any]) -> bool:
        """Some rows that are not plain raise a refusal, or what `float` raises."""
        if tuple(row) not in self._shapes and not self._has_plain_keys(row):
            return False
        if not _TYPES.issuperset(map(type, map(row.get, self._inputs))):
            return False
        for name, usual in self._usual:
            if row.get(name) not in usual and not self._needs_no_note(name, row[name]):
                return False
        for name in self._only_asked_for:
            # pandas and the export differ on which of its many NaNs are missing.
            if type(row.get(name)) is Decimal:
                return False
        return not (self._may_be_ids and self._has_long_number(row))

    def _has_long_number(self, row: dict[str, Any]) -> bool:
        return any(abs(float(row.get(name) or 0)) >= LONG for name in self._may_be_ids)

    def _has_plain_keys(self, keys: Collection[Any]) -> bool:
        model = self._model
        if any(type(key) is not str or not key for key in keys):
            return False
        if any(word in keys for _, word in model.bare_words):
            return False
        refuse_misspelt_keys(model, keys, model.inputs)
        if given_steps(model, keys):
            return False
        if len(self._shapes) >= _MOST_SHAPES:
            self._shapes.clear()
        self._shapes.add(tuple(keys))
        return True

    def _needs_no_note(self, name: str, value: Value) -> bool:
        """Of a value that the rules do not know."""
        if isinstance(value, str):
            return name in self._looks and looks(value) not in self._looks[name]
        return isinstance(value, float) and value != value
