"""A row to try, and why."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from rulebridge.ast import Domain, Model, Value
from rulebridge.engines import Row
from rulebridge.evaluation import Decisions
from rulebridge.tables.columns import column_of
from rulebridge.text.spelling import spell

#: The other way to be missing.
BLANKS: Mapping[Domain, Value] = {Domain.NUMBER: math.nan, Domain.TEXT: ""}


@dataclass(frozen=True, slots=True)
class Case:
    row: Row
    purpose: str

    @property
    def key(self) -> str:
        """What equal rows share. NaN does not equal itself, but its spelling does."""
        return repr([item for item in self.row.items() if item[1] is not None])


def rule_name(model: Model, position: int) -> str:
    return f"rule {spell(model.names[position])}"


def decide_rows(model: Model, rows: Sequence[Row]) -> Decisions:
    columns = {
        name: column_of([row.get(name) for row in rows], model.attribute[name])
        for name in model.inputs
    }
    return Decisions(model, columns, pd.RangeIndex(len(rows)))
