"""One row from Python, read as `predict` reads it."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, count, quote
from rulebridge.analysis.explain.typed import Typo, hint, read_typed
from rulebridge.model import Domain, Kind, Model, Value
from rulebridge.runtime.records import refuse_misspelt_keys
from rulebridge.tables.columns import read_column, values_of
from rulebridge.tables.frames import as_frame, names_of, series_of

_FORMS = "give a dict, a Series or a table of one row, such as `table.iloc[0]`"


def read_row(model: Model, row: Any) -> tuple[dict[str, Value | None], list[str]]:
    """Its values, and the keys that are no attribute.

    A dict may have been typed, so all its attributes are checked. Of a table's row, only those
    that the rules test are, and a whole table must have them all.
    """
    if row is None or isinstance(row, str | int | float):
        raise RulebridgeError(f"{quote(row)} is not a row", _FORMS)
    frame = row.to_frame().T if isinstance(row, pd.Series) else as_frame(row)
    if len(frame) != 1:
        raise RulebridgeError(f"`explain` takes one row, not {count(len(frame), 'row')}", _FORMS)
    names = names_of(frame)
    results = set(map(str, model.chain.results))
    unknown_keys = [n for n in names if n not in model.attribute and n not in results]
    wanted = list(model.attribute if isinstance(row, Mapping) else model.pruned.inputs)
    if isinstance(row, Mapping | pd.Series | list | tuple):
        refuse_misspelt_keys(model, names, wanted)
        wanted = [name for name in wanted if name in names]
    columns = series_of(frame, wanted)
    return {name: _value(model, name, series) for name, series in columns.items()}, unknown_keys


def _value(model: Model, name: str, series: pd.Series) -> Value | None:
    attribute, cell = model.attribute[name], series.iloc[0]
    domain = model.inputs.get(name, Domain.ANY if attribute.kind is Kind.TEXT else attribute.domain)
    try:
        (value,) = values_of(read_column(series, attribute, domain), domain)
    except RulebridgeError:
        boolean = domain is Domain.BOOLEAN
        expected = "True or False" if boolean else hint(attribute, attribute.values)
        try:
            meant = read_typed(str(cell), attribute, attribute.values)
            advice = (
                f"did you mean {quote(repr(str(meant) if isinstance(meant, date) else meant))}?"
            )
        except Typo as typo:
            advice = typo.advice or "correct it, or give None for a missing value"
        listed = "one of " if attribute.values and not boolean else ""
        message = f"{quote(name)} should be {listed}{expected}, but is {quote(cell)}"
        raise RulebridgeError(message, advice) from None
    return str(cell) if domain is Domain.ANY and value is not None else value
