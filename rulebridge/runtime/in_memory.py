"""Running rules on a table in memory, of any kind that the Python interface accepts."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from rulebridge.model import Model
from rulebridge.runtime.decisions import Decisions
from rulebridge.runtime.records import note_given_steps, refuse_misspelt_keys
from rulebridge.runtime.scores import Evaluation, surveyed
from rulebridge.runtime.totals import Survey
from rulebridge.tables.frames import as_frame, names_of

#: The methods of `Decisions` that give an answer for each row.
Answers = Literal["labels", "names", "probabilities", "typicality", "results"]


def answers(model: Model, table: Any, wanted: Answers) -> Any:
    return getattr(Decisions.of(model, _frame(model, table)), wanted)()


def scores(survey: Survey, table: Any) -> Evaluation:
    frame = _frame(survey.model, table, *survey.columns)
    return surveyed(survey.on(names_of(frame).__contains__), frame)


def _frame(model: Model, table: Any, *more: str) -> pd.DataFrame:
    """A frame with at least the columns that the rules test or may have meant, and `more`."""
    rows = [table] if isinstance(table, Mapping | pd.Series) else table
    if isinstance(rows, list | tuple):
        given = (tuple(row.keys()) for row in rows if isinstance(row, Mapping | pd.Series))
        shapes = dict.fromkeys(given)
        for keys in shapes:
            refuse_misspelt_keys(model, keys, model.inputs)
        note_given_steps(model, shapes)
    if isinstance(table, Mapping) and _is_one_row(table, [*model.inputs, *more]):
        table = rows
    words = [word for _, word in model.bare_words]
    return as_frame(table, model, only=[*model.inputs, *more], optional=[*words, model.name])


def _is_one_row(given: Mapping[str, Any], wanted: list[str]) -> bool:
    """A list that the rules do not read, such as one that `decide` gave, is then only a cell."""
    read = [given[name] for name in wanted if name in given]
    others = (value for value in given.values() if not isinstance(value, list))
    return bool(read) and not any(map(pd.api.types.is_list_like, [*read, *others]))
