"""The columns that `predict` adds to a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import listing, log, quote
from rulebridge.model import Model, Value
from rulebridge.runtime import Decisions
from rulebridge.runtime.arrays import array_of, type_of
from rulebridge.runtime.results import Lists
from rulebridge.runtime.steps import Steps
from rulebridge.sources.source import added_names, needs_columns
from rulebridge.tables.arrow import as_text
from rulebridge.tables.writers.json_cells import json_cells


class AddedColumns:
    """`prediction`, the main decision's outputs, `rule`, the probabilities, and the other steps.

    `format` is the one that they are written in, and `decimal` is the table's decimal mark.
    """

    def __init__(
        self, model: Model, format: str | None, decimal: str, *, probabilities: bool, steps: bool
    ) -> None:
        self._model, self._format, self._decimal = model, format, decimal
        self.is_text = format in (None, "csv", "tsv")
        self._classes = model.target.classes if probabilities else ()
        self._outputs = [output.name for output in model.outputs]
        results = model.chain.results if steps else []
        self._steps = [name for name in results if name not in self._outputs]
        self._runs_steps = bool(self._outputs or self._steps) or not model.picks_a_class
        #: Whether it is not enough to know each row's deciding rule.
        self.need_cells = self._runs_steps or (
            probabilities and needs_columns(model, "probabilities")
        )

    def beside(self, columns: Sequence[str]) -> tuple[list[int], list[str]]:
        """The positions of the table's columns that stay, and the names of the new ones.

        A step takes the place of a column of its name, unless the rules read that column or it
        has the main target's name, under which it holds the true classes.
        """
        results = [str(name) for name in (*self._outputs, *self._steps)]
        spared = {self._model.name, *self._inputs_among(columns)}
        replaced = [name for name in results if name in columns and name not in spared]
        if replaced:
            log.warning(
                f"the rules work out {listing(map(quote, replaced))}, so the table's own "
                f"{'column is' if len(replaced) == 1 else 'columns are'} left out"
            )
        kept = [position for position, name in enumerate(columns) if name not in replaced]
        shares = [f"probability_{_spelled(label)}" for label in self._classes]
        wanted = ["prediction", "rule", *shares, *results]
        prediction, rule, *rest = added_names(wanted, (columns[position] for position in kept))
        shares, results = rest[: len(shares)], rest[len(shares) :]
        outputs, steps = results[: len(self._outputs)], results[len(self._outputs) :]
        return kept, [prediction, *outputs, rule, *shares, *steps]

    def _inputs_among(self, columns: Sequence[str]) -> list[str]:
        """A column in another letter case stands in for an input that the table lacks."""
        inputs = self._model.inputs
        lacking = {name.casefold() for name in inputs if name not in columns}
        return [name for name in columns if name in inputs or name.casefold() in lacking]

    def of(self, decisions: Decisions) -> list[pa.ChunkedArray]:
        model, main = self._model, self._model.flat.name
        found = Steps()
        if self._runs_steps:
            found = decisions.run([main, *self._outputs, *self._steps])
            decisions = replace(decisions, known=found.positions.get(main))
        if model.picks_a_class:
            prediction = self._chosen([outcome.label for outcome in model.outcomes], decisions)
        else:
            prediction = self._result(main, found)
        if model.policy.is_collecting:
            fired = Lists(found.fired[main], model.names, len(decisions.index))
            rule = self._written(array_of(fired, pa.string()))
        else:
            rule = self._chosen(model.names, decisions)
        shares = list(decisions.probabilities().to_numpy().T) if self._classes else []
        return [
            prediction,
            *(self._result(name, found) for name in self._outputs),
            rule,
            *(self._written(pa.array(np.round(own, 6), from_pandas=True)) for own in shares),
            *(self._result(name, found) for name in self._steps),
        ]

    def _chosen(self, values: Sequence[Value], decisions: Decisions) -> pa.ChunkedArray:
        """The value of each row's outcome, and null for no answer."""
        if self.is_text or not values:
            choices = pa.array([*map(_spelled, values), None], pa.string())
        else:
            choices = pa.array([*values, None])
        return pa.chunked_array([choices.take(decisions.positions)])

    def _result(self, name: str, found: Steps) -> pa.ChunkedArray:
        kind = type_of(self._model.chain.attribute[name])
        return self._written(array_of(found.results[name], kind))

    def _written(self, values: pa.Array) -> pa.ChunkedArray:
        cells = pa.chunked_array([values])
        if pa.types.is_list(cells.type) and self._format not in ("jsonl", "parquet"):
            return json_cells(cells)
        if self.is_text and self._decimal == "," and pa.types.is_floating(cells.type):
            return pc.replace_substring(as_text(cells), ".", ",")
        return cells


def _spelled(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
