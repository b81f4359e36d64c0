"""What the rules say about each row of a frame, as pandas objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.model import CLOSEST, VOTE, Domain, Kind, Model, Result, Value
from rulebridge.runtime.arithmetic import logistic
from rulebridge.runtime.block import Inputs, blocks
from rulebridge.runtime.decide import Positions, decide
from rulebridge.runtime.inputs import InputCheck, read_input
from rulebridge.runtime.long_ids import refuse_rounded
from rulebridge.runtime.records import read_record
from rulebridge.runtime.results import Lists, Results, objects_of, results_of
from rulebridge.runtime.steps import Steps, columns_of_rows, run_steps
from rulebridge.tables.columns import values_of
from rulebridge.tables.frames import frame_of, names_of, series_of
from rulebridge.tables.lacking import refuse_misread_names

_ONE_ROW = pd.RangeIndex(1)


@dataclass(frozen=True)
class Decisions:
    model: Model
    columns: Inputs
    index: pd.Index
    #: The positions, where a database has worked them out.
    known: Positions | None = None

    @classmethod
    def of(cls, model: Model, frame: pd.DataFrame) -> "Decisions":
        """For a whole table, with a note on each column that is not as the rules expect."""
        decisions = cls.of_part(model, frame)
        check = InputCheck(model, names_of(frame), case="keep")
        check.add(decisions.columns)
        check.finish()
        return decisions

    @classmethod
    def of_part(cls, model: Model, frame: pd.DataFrame) -> "Decisions":
        """For some rows of a table. The caller runs an `InputCheck` on all of them."""
        refuse_misread_names(model, model.inputs, names_of(frame))
        cells = series_of(frame, model.inputs)
        columns = {name: read_input(model, name, series) for name, series in cells.items()}
        refuse_rounded(model, columns, cells)
        return cls(model, columns, frame.index)

    @classmethod
    def of_record(cls, model: Model, row: Mapping[str, Any]) -> "Decisions | None":
        """A shortcut for one row of plain values. Any other must be made a frame."""
        columns = read_record(model, row)
        return None if columns is None else cls(model, columns, _ONE_ROW.view())

    @classmethod
    def of_rows(cls, model: Model, rows: Sequence[Mapping[str, Value | None]]) -> "Decisions":
        """For rows of our own making, whose values have the right types."""
        return cls(model, columns_of_rows(model, rows), pd.RangeIndex(len(rows)))

    def rows(self) -> Iterator[dict[str, Value | None]]:
        """The rows as they were read, with values of built-in types."""
        for part, block in blocks(self.columns, len(self.index)):
            cells = {n: values_of(c[part], self.model.inputs[n]) for n, c in self.columns.items()}
            yield from ({n: own[i] for n, own in cells.items()} for i in range(block.size))

    @cached_property
    def positions(self) -> Positions:
        """Each row's place in `model.outcomes`. One past the end means no answer."""
        if self.known is not None:
            return self.known
        if self.model.is_flat or self.model.policy.is_collecting:  # the latter is refused there
            return decide(self.model.flat, self.tested, len(self.index))
        name = self.model.flat.name
        return self.run([name]).positions[name]

    @cached_property
    def tested(self) -> Inputs:
        """The columns of `model.flat`: all that the main decision uses."""
        return self.columns if self.model.is_flat else self.run(self.model.flat.uses).results

    def run(self, wanted: Sequence[str]) -> Steps:
        """For some keys of `model.chain`."""
        return run_steps(self.model.chain, self.columns, len(self.index), wanted)

    def values(self) -> dict[str, Sequence[Result]]:
        """For each of `model.chain.results`, its value in each row."""
        chain = self.model.chain
        found = self.run(chain.results).results
        return {name: results_of(found[name], chain.attribute[name]) for name in chain.results}

    def results(self) -> pd.DataFrame:
        """A column for each let, target and output."""
        found = self.run(self.model.chain.results).results
        return frame_of([self._array(name, own) for name, own in found.items()], found, self.index)

    def _array(self, name: str, results: Results) -> NDArray[Any]:
        attribute = self.model.chain.attribute[name]
        if isinstance(results, np.ndarray) and attribute.kind is Kind.NUMBER:
            return results
        return objects_of(results, attribute.domain)

    def answers(self) -> list[Value | None]:
        """Of a decision that picks one class."""
        labels = [*(outcome.label for outcome in self.model.outcomes), None]
        return [labels[position] for position in self.positions.tolist()]

    def used(self) -> NDArray[np.bool_]:
        """For each rule, whether it decides some row or, under `vote`, fires on one."""
        used = np.isin(np.arange(len(self.model.rules)), self.positions)
        if self.model.policy.is_weighted:
            for _, block in blocks(self.tested, len(self.index)):
                used |= np.array([block.holds(c).any() for c in self.model.flat.conditions], bool)
        return used

    def labels(self) -> pd.Series:
        if not self.model.picks_a_class:
            name = self.model.flat.name
            values = self._array(name, self.run([name]).results[name])
            return pd.Series(values, self.index, values.dtype, str(name), copy=False)
        labels = [outcome.label for outcome in self.model.outcomes]
        return self._spread(labels, self.model.target.name)

    def names(self) -> pd.Series:
        if self.model.policy.is_collecting:
            name = self.model.flat.name
            lists = Lists(self.run([name]).fired[name], self.model.names, len(self.index))
            return pd.Series(lists.rows(Domain.TEXT), self.index, object, "rule", copy=False)
        return self._spread(self.model.names, "rule")

    def probabilities(self) -> pd.DataFrame:
        self.model.require_one_class("probabilities")
        classes = list(self.model.target.classes)
        if (probability := self.model.flat.probability) is not None:
            name = self.model.flat.name
            found = self.run([name, probability.argument])
            is_answered = found.positions[name] < len(self.model.outcomes)
            argument = np.where(is_answered, found.results[probability.argument], np.nan)
            share = logistic(argument)
            columns = [share if label == probability.label else 1 - share for label in classes]
            return pd.DataFrame(np.stack(columns, axis=1), self.index, classes, copy=False)
        table = [*map(self.model.probabilities, self.model.outcomes), [np.nan] * len(classes)]
        shares = np.array(table).take(self.positions, 0)
        if self.model.policy is VOTE:
            for rows, block in blocks(self.tested, len(self.index)):
                totals = VOTE.totals(self.model.flat, block).T
                cast = totals.sum(axis=1, keepdims=True)
                np.divide(totals, cast, out=shares[rows], where=cast > 0)
        return pd.DataFrame(shares, self.index, classes, copy=False)

    def typicality(self) -> pd.Series:
        if self.model.policy is not CLOSEST:
            raise RulebridgeError(
                f"rules under `policy {self.model.policy}` have no typicality",
                "it needs `policy closest`, which the learner `fcls` writes",
            )
        scores = np.full(len(self.index), np.nan)
        for rows, block in blocks(self.tested, len(self.index) if self.model.rules else 0):
            _, scores[rows] = CLOSEST.nearest(self.model.flat, block)
        return pd.Series(scores, self.index, name="typicality")

    def _spread(self, values: Sequence[Value], name: str) -> pd.Series:
        """Give each row its outcome's value."""
        choices = _choices(self.model.may_not_answer, *values)
        taken = choices.take(self.positions.astype(np.intp))
        return pd.Series(taken, self.index, choices.dtype, name, copy=False)


@lru_cache(maxsize=16, typed=True)
def _choices(or_none: bool, *values: Value) -> Any:
    """Only an object column holds None beside any type."""
    if or_none or len(set(map(type, values))) > 1:
        return pd.Series([*values, None], dtype=object).array
    return pd.Series(values).array
