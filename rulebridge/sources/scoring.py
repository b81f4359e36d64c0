"""The rules as a query on a database's rows, and what that query says of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.formats import FORMATS
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.formats.sql.writer.layouts import LAYOUTS, Fenced
from rulebridge.formats.sql.writer.standard import Places
from rulebridge.formats.sql.writer.steps import Steps as WrittenSteps
from rulebridge.model import Attribute, Domain, Inline, Kind, Model
from rulebridge.model.long_numbers import is_long
from rulebridge.model.normal import canonical
from rulebridge.runtime import Decisions
from rulebridge.runtime.block import Inputs, Mask
from rulebridge.runtime.results import Lists
from rulebridge.runtime.steps import Steps
from rulebridge.sources.sql import Expression
from rulebridge.tables.columns import Categories, Column

#: Engines take long to plan more conditions than this, or give up.
_MOST_CONDITIONS = 2000
_TYPES = {Domain.NUMBER: pa.float64(), Domain.BOOLEAN: pa.bool_(), Domain.DATE: pa.date32()}

#: What a column of the query holds: a value, the deciding rule, or whether an outcome fires.
_Part = tuple[Literal["value", "rule"], str] | tuple[Literal["fires"], str, int]


class Export:
    """The SQL export, on columns called `c0`, `c1`, ... in the order of the model's inputs.

    Under those names, no dialect has to refuse a column or can mistake one for another.
    """

    def __init__(self, model: Model, dialect: str, *, traced: bool) -> None:
        # Its callers name the columns that they want, so SQLite need not keep any out of `*`.
        self._layout = Fenced if dialect == "sqlite" else LAYOUTS[dialect]
        self.writer = DIALECTS[dialect](model, Places({}, {}))
        table = "given." if self._layout.qualifies_columns else ""
        columns = {name: f"{table}c{index}" for index, name in enumerate(model.inputs)}
        self.steps = WrittenSteps(self.writer, columns, traced=traced)

    def query(self, rows: str, results: Sequence[str]) -> str:
        """The columns of the query `rows`, and the code of `results` as `v0`, `v1`, ..."""
        named = {f"v{index}": sql for index, sql in enumerate(results)}
        return self._layout(self.writer, self.steps.values, named, f"({rows})", "given").code()


@dataclass(frozen=True)
class _Fetched(Decisions):
    """Those of which the database has worked out all that will be asked."""

    found: Steps = field(default_factory=Steps)

    def run(self, wanted: Sequence[str]) -> Steps:
        results = {name: self.found.results[name] for name in wanted if name in self.found.results}
        return Steps(results, self.found.positions, self.found.fired)

    @cached_property
    def tested(self) -> Inputs:
        return self.found.results


class Scoring:
    """A query for how the main decision comes about, and for the `wanted` keys of the chain.

    Of the decisions `fired`, which are under `sum` or `all`, it tells which outcomes fire.
    """

    def __init__(
        self, model: Model, dialect: str, wanted: Sequence[str], fired: Sequence[str] = ()
    ) -> None:
        self._model, self._wanted = model, wanted
        main = model.chain.main
        self._fired = [main.name, *fired] if main.policy.is_collecting else fired
        self._export = Export(model, dialect, traced=True)
        self._parts = dict(self._needed())
        #: The columns that the query adds. The first has the number of the deciding rule, if any.
        self.fields = [Expression(f"v{at}", e.type) for at, e in enumerate(self._parts.values())]

    @classmethod
    def if_possible(
        cls, model: Model, dialect: str, wanted: Sequence[str], fired: Sequence[str]
    ) -> "Scoring | None":
        """None for rules that are too large, or whose SQL would not answer as they do."""
        if not FORMATS["sql"].support.covers(model):
            return None
        conditions = sum(decision.condition_count for decision in model.decisions)
        classes = (value for name in wanted for value in model.chain.attribute[name].values)
        if conditions > _MOST_CONDITIONS or model.long_numbers or any(map(is_long, classes)):
            return None
        try:
            scoring = cls(model, dialect, wanted, fired)
            scoring.query("")
        except RulebridgeError:
            return None
        return scoring if scoring.fields else None

    def _needed(self) -> Iterator[tuple[_Part, Expression]]:
        steps, chain = self._export.steps, self._model.chain
        if steps.main.deciding:
            yield ("rule", chain.main.name), Expression(steps.main.deciding, pa.int64())
        lists = [name for name in self._wanted if chain.attribute[name].is_list]
        for name in [*self._fired, *lists]:
            decision = self._decision(name)
            for at, test in enumerate(steps.decisions[name].in_answer()):
                fires = self._export.writer.points(1, [test])
                yield ("fires", decision.name, at), Expression(fires, pa.int64())
        items = [own for name in lists for own in self._decision(name).given_by_outcomes(name)]
        for name in [*self._wanted, *(own for own in items if isinstance(own, Inline))]:
            if not (attribute := chain.attribute[name]).is_list:
                kind = _TYPES.get(attribute.domain, pa.string())
                yield ("value", name), Expression(steps.formulas(name).read(name), kind)

    def _decision(self, name: str) -> Model:
        decision = self._model.chain.giver[name]
        assert isinstance(decision, Model)
        return decision

    def query(self, rows: str) -> str:
        """The columns of the query `rows`, and `fields`."""
        return self._export.query(rows, [part.sql for part in self._parts.values()])

    def decisions(self, arrays: Sequence[pa.Array], index: pd.Index) -> Decisions:
        """From the cells of `fields`."""
        cells, chain, found = (
            dict(zip(self._parts, arrays, strict=True)),
            self._model.chain,
            Steps(),
        )

        def column(name: str) -> Column:
            return _column(cells["value", name], chain.attribute[name])

        def fired(decision: Model) -> list[Mask]:
            outcomes = range(len(decision.outcomes))
            return [np.asarray(cells["fires", decision.name, at]) == 1 for at in outcomes]

        main = chain.main
        for name in self._fired:
            found.fired[name] = fired(self._decision(name))
        if not main.policy.is_collecting:
            numbers = cells["rule", main.name].fill_null(len(main.rules) + 1)
            found.positions[main.name] = np.asarray(numbers) - 1
        for name in self._wanted:
            if chain.attribute[name].is_list:
                given = self._decision(name).given_by_outcomes(name)
                items = [column(own) if isinstance(own, Inline) else own for own in given]
                found.results[name] = Lists(fired(self._decision(name)), items, len(index))
            else:
                found.results[name] = column(name)
        return _Fetched(self._model, {}, index, found.positions.get(main.name), found)


def _column(cells: pa.Array, attribute: Attribute) -> Column:
    if attribute.kind in (Kind.NUMBER, Kind.DATE):
        numbers = cells.cast(pa.int32()) if attribute.kind is Kind.DATE else cells
        # Adding zero turns -0.0 into 0.0.
        return np.asarray(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False) + 0.0)
    encoded = pc.dictionary_encode(cells)
    values = tuple(map(canonical, encoded.dictionary.to_pylist()))
    return Categories(np.asarray(encoded.indices.fill_null(-1), np.intp), values)
