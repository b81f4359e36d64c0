"""Running cases in an engine, and holding its answers against the evaluator's."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any, Self

import pyarrow as pa

from rulebridge import sources
from rulebridge._support.diagnostics import count, log, quote
from rulebridge.analysis.cases.case import Case
from rulebridge.formats.running import Answer, Engine, Row
from rulebridge.formats.verify.report import CleanedCells, Mismatch
from rulebridge.language import print_condition
from rulebridge.model import Domain, Model, Value
from rulebridge.runtime import Decisions
from rulebridge.runtime.inputs import refuse_doubts
from rulebridge.sources.address import Address
from rulebridge.tables.arrow import as_text
from rulebridge.tables.columns import name_row
from rulebridge.tables.frames import as_frame, names_of
from rulebridge.tables.table_file import OpenTable, TableFile, open_file

_BATCH = 20_000


class Comparison:
    """Where rules have been added or removed, a deployed file rightly has other names for them."""

    def __init__(self, model: Model, engine: Engine, code: str, *, same_names: bool) -> None:
        self._model, self._engine, self._code, self._same_names = model, engine, code, same_names
        self.mismatches: list[Mismatch] = []
        self.reached: set[str | None] = set()
        self.skipped = 0
        self._shares = False

    def run(self, cases: Iterator[Case]) -> int:
        done = 0
        while batch := list(islice(cases, _BATCH)):
            held = [
                case for case in batch if all(map(self._takes, (case.held or case.row).values()))
            ]
            self.skipped += len(batch) - len(held)
            done += len(held)
            log.info(f"running {count(done, 'row')} in {self._engine.title}")
            self._compare(held)
        return done

    def _takes(self, value: Value | None) -> bool:
        return value is None or value != value or value == "" or self._engine.takes(value)

    def _compare(self, cases: Sequence[Case]) -> None:
        model, rows = self._model, [case.row for case in cases]
        decisions = Decisions.of_rows(model, rows)
        answers = self._engine.run(model, self._code, [case.held or case.row for case in cases])
        # Code that gives probabilities for some rows owes them for all.
        self._shares |= model.has_probabilities and any(each.probabilities for each in answers)
        outcomes = [*zip(model.outcomes, model.names, strict=True), (None, None)]
        for case, position, shares, actual in zip(
            cases,
            decisions.positions.tolist(),
            _probabilities(decisions),
            answers,
            strict=True,
        ):
            outcome, name = outcomes[position]
            self.reached.add(name)
            expected = Answer() if outcome is None else Answer(outcome.label, name, shares)
            if differs_in := self._difference(expected, actual):
                is_rule = position < len(model.rules)
                text = print_condition(model.rules[position].condition) if is_rule else None
                row = dict.fromkeys(model.inputs) | dict(case.row)
                self.mismatches.append(
                    Mismatch(row, case.purpose, differs_in, expected, actual, text)
                )

    def _difference(self, expected: Answer, actual: Answer) -> str | None:
        same_type = isinstance(actual.label, bool) == isinstance(expected.label, bool)
        if actual.error is not None or actual.label != expected.label or not same_type:
            return "class"
        if self._same_names and actual.rule not in (None, expected.rule):
            return "rule"
        right, given = expected.probabilities or {}, actual.probabilities or {}
        for label in right.keys() | given.keys() if self._shares else ():
            if not math.isclose(given.get(label, 0), right.get(label, 0), abs_tol=1e-9):
                return "probabilities"
        return None


def _probabilities(decisions: Decisions) -> Sequence[dict[Value, float] | None]:
    """Each row's, by class, if the rules have any."""
    if not decisions.model.has_probabilities:
        return [None] * len(decisions.index)
    classes, rows = decisions.model.target.classes, decisions.probabilities().to_numpy().tolist()
    return [dict(zip(classes, row, strict=True)) for row in rows]


#: What an engine holds for a cell that it cannot take as it is written.
_UNKNOWN = object()


@dataclass(frozen=True)
class Data:
    #: All columns of the table.
    names: list[str]
    decisions: Decisions
    #: The cells of the tested columns as they are written, if the table is a file.
    written: Mapping[str, list[str]]

    @classmethod
    def of(cls, model: Model, table: Any) -> Self:
        """`table` is one in memory, a path, a URL, a handle, or one that is open."""
        if isinstance(table, OpenTable):
            frame = table.frame(model.inputs, model=model)
            refuse_doubts(model, frame, table.names, table.case)
            written = {}
            if isinstance(table, TableFile):
                written = {name: _written(table, name) for name in model.inputs}
            return cls(table.names, Decisions.of(model, frame), written)
        if sources.is_spark(table) or not sources.is_elsewhere(table):
            frame = as_frame(table, model)
            return cls(list(names_of(frame)), Decisions.of(model, frame), {})
        handle = table if isinstance(table, sources.Handle) else sources.open_table(table)
        if isinstance(handle.where, Address):
            with handle.database() as database:
                return cls.of(model, database)
        return cls.of(model, open_file(handle.where, handle.options))


class Loading:
    """Makes a case of each row, and keeps track of the cells that the engine holds otherwise."""

    def __init__(self, data: Data, engine: Engine) -> None:
        self._data = data
        domains = data.decisions.model.inputs
        self._held = {name: cache(partial(_held, engine, domains[name])) for name in data.written}
        #: By column.
        self.cleaned: dict[str, CleanedCells] = {}

    def cases(self) -> Iterator[Case]:
        index, rows = self._data.decisions.index, self._data.decisions.rows()
        for position, (label, row) in enumerate(zip(index, rows, strict=True)):
            place = name_row(index, label)
            changed = self._changed(row, position, place)
            if not changed:
                yield Case(row, f"{place} of the data")
                continue
            cells = (
                f"{quote(name)} is written {quote(self._data.written[name][position])}"
                for name in changed
            )
            yield Case(row, f"{place} of the data, where {' and '.join(cells)}", {**row, **changed})

    def _changed(self, row: Row, position: int, place: str) -> dict[str, Value | None]:
        """The values that the engine is known to hold in place of those of `row`."""
        changed = {}
        for name, cells in self._data.written.items():
            held = self._held[name](cells[position])
            if held == row[name]:
                continue
            first = CleanedCells(name, 0, cells[position], place, row[name])
            found = self.cleaned.get(name, first)
            self.cleaned[name] = replace(found, count=found.count + 1)
            if held is not _UNKNOWN:
                changed[name] = held
        return changed


def _written(table: TableFile, name: str) -> list[str]:
    position, texts = table.names.index(table.resolve(name)), []
    for part in table.parts():
        cells = part.cells.columns[position].cells
        if pa.types.is_floating(cells.type):
            # The digits of a 32-bit float would read back as another number.
            cells = cells.cast(pa.float64())
        texts += as_text(cells).fill_null("").to_pylist()
    return texts


def _held(engine: Engine, domain: Domain, text: str) -> Any:
    """In the form of `Decisions.rows`."""
    if domain is Domain.ANY:
        return "present" if text else None
    try:
        value = engine.loaded(text, domain)
    except ValueError:
        return _UNKNOWN
    return None if value != value else value
