"""Answering one row at a time, by running the Python export in this process.

The export reads plain values as the reference evaluator does, but knows nothing of its notes and
refusals. So it gets only rows that call for neither, and the evaluator gets all others.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.formats.python.writer import export_python
from rulebridge.model import Domain, Model, canonical
from rulebridge.runtime import in_memory
from rulebridge.runtime.plain_rows import PlainRows


class Answerer:
    def __init__(self, model: Model) -> None:
        self._model = model.pruned
        self._name = str(model.name)
        self._plain_rows = PlainRows(self._model)
        # The export's `predict` would skip a column that only an output reads, and its errors.
        self._decide = _exported_decide(self._model)
        self._gives_numbers = model.target.domain is Domain.NUMBER

    def answer(self, row: Mapping[str, Any]) -> Any:
        if type(row) is not dict:
            row = _as_dict(row)
        found = self._exported(row)
        if found is None:
            answer = in_memory.answers(self._model, [row], "labels").tolist()[0]
        else:
            answer = found[self._name]
        return self._spelt_alike(answer) if self._gives_numbers else answer

    def _exported(self, row: dict[str, Any]) -> Mapping[str, Any] | None:
        """None if the row is for the evaluator, which also words every error."""
        if self._decide is None:
            return None
        try:
            return self._decide(row) if self._plain_rows.include(row) else None
        except (ValueError, TypeError, ArithmeticError):
            return None

    def _spelt_alike(self, answer: Any) -> Any:
        """Whether a whole number is an int or a float must not depend on who worked it out."""
        if isinstance(answer, list):
            return [None if item is None else canonical(item) for item in answer]
        if answer is None or answer != answer:
            return None
        if self._model.target.is_number:
            return float(answer) + 0.0  # This makes 0.0 of -0.0, as the evaluator does.
        return canonical(answer)


def _exported_decide(model: Model) -> Callable[[Mapping[str, Any]], Mapping[str, Any]] | None:
    """None for rules that Python cannot hold, such as those that nest too deeply for its parser.

    The writer spells each name and value of the rules as a literal, so none of them is run.
    """
    try:
        code = compile(export_python(model), "<rules>", "exec")
    except (RulebridgeError, SyntaxError, RecursionError, MemoryError):
        return None
    module: dict[str, Any] = {}
    exec(code, module)
    return module["decide"]  # type: ignore[no-any-return]


def _as_dict(row: object) -> dict[str, Any]:
    if isinstance(row, pd.Series):
        return {str(name): value for name, value in row.items()}
    if isinstance(row, Mapping):
        return dict(row)
    raise RulebridgeError(
        f"a {type(row).__name__} is not one row",
        "pass a dict from column names to values; `predict` takes a table",
    )
