"""Running rules on a table in memory, of any kind that the Python interface accepts."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from rulebridge.model import Model
from rulebridge.runtime.decisions import Decisions
from rulebridge.runtime.records import refuse_misspelt_keys
from rulebridge.runtime.scores import Evaluation, evaluate
from rulebridge.tables.frames import as_frame

#: The methods of `Decisions` that give an answer for each row.
Answers = Literal["labels", "names", "probabilities", "typicality", "results"]


def answers(model: Model, table: Any, wanted: Answers) -> Any:
    return getattr(Decisions.of(model, _frame(model, table)), wanted)()


def scores(model: Model, table: Any, target: str) -> Evaluation:
    return evaluate(model, _frame(model, table, target), target)


def _frame(model: Model, table: Any, *more: str) -> pd.DataFrame:
    """A frame with at least the columns that the rules test or may have meant, and `more`."""
    rows = [table] if isinstance(table, Mapping | pd.Series) else table
    if isinstance(rows, list | tuple):
        for keys in {tuple(row.keys()) for row in rows if isinstance(row, Mapping | pd.Series)}:
            refuse_misspelt_keys(model, keys, model.inputs)
    words = [word for _, word in model.bare_words]
    return as_frame(table, model, only=[*model.inputs, *more], optional=words)
