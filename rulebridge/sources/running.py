"""Running rules on any table, in memory or not."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.model import Model
from rulebridge.runtime.decisions import Decisions
from rulebridge.runtime.records import refuse_misspelt_keys
from rulebridge.runtime.scores import Evaluation, evaluate, evaluate_tally
from rulebridge.sources import is_elsewhere, is_spark, opened
from rulebridge.sources.source import needs_columns
from rulebridge.tables.frames import as_frame

#: The methods of `Decisions`.
Answers = Literal["labels", "names", "probabilities", "typicality"]


def answers(model: Model, table: Any, wanted: Answers) -> Any:
    if not is_elsewhere(table):
        return getattr(Decisions.of(model, _frame(model, table)), wanted)()
    if is_spark(table):
        from rulebridge.sources.spark import Spark

        if wanted == "typicality":
            raise RulebridgeError("Spark does not work out typicality", "use `toPandas()` first")
        return Spark(table).with_answers(model, wanted)
    with_columns = wanted == "typicality" or (wanted == "probabilities" and needs_columns(model))
    with opened(table) as source:
        pieces = source.decisions(model, with_columns=with_columns)
        found = pd.concat([getattr(piece, wanted)() for piece in pieces], ignore_index=True)
        return source.for_each_row(found)


def scores(model: Model, table: Any, target: str) -> Evaluation:
    if not is_elsewhere(table):
        return evaluate(model, _frame(model, table, target), target)
    with opened(table) as source:
        return evaluate_tally(model, source.tally(model, target), target)


def _frame(model: Model, table: Any, *more: str) -> pd.DataFrame:
    """A table in memory, with at least the columns that the rules test or may have meant."""
    rows = [table] if isinstance(table, Mapping | pd.Series) else table
    if isinstance(rows, list | tuple):
        for keys in {tuple(row.keys()) for row in rows if isinstance(row, Mapping | pd.Series)}:
            refuse_misspelt_keys(model, keys, model.inputs)
    words = [word for _, word in model.bare_words]
    return as_frame(table, model, only=[*model.inputs, *more], optional=words)
