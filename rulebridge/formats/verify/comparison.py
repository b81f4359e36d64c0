"""Running cases in an engine, and comparing its answers with the evaluator's."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import pyarrow as pa

from rulebridge import sources
from rulebridge._support.diagnostics import count, log, quote
from rulebridge.analysis.cases.case import Case
from rulebridge.formats.dmn.decimals import results_in_decimals
from rulebridge.formats.running import Answer, Engine
from rulebridge.formats.verify.reference import Reference, evaluation_order
from rulebridge.formats.verify.report import CleanedCells, Drift, Mismatch
from rulebridge.language import print_condition
from rulebridge.model import Domain, Model, Row
from rulebridge.runtime import Decisions
from rulebridge.runtime.inputs import refuse_doubts
from rulebridge.tables.arrow import as_text
from rulebridge.tables.columns import name_row
from rulebridge.tables.frames import as_frame, names_of
from rulebridge.tables.table_file import OpenTable, TableFile

_BATCH = 20_000
#: What an engine holds for a cell that it cannot take as it is written.
_UNKNOWN = object()


class Comparison:
    def __init__(
        self,
        model: Model,
        engine: Engine,
        code: str,
        *,
        same_names: bool,
        owed: Iterable[str],
        in_decimals: bool = False,
    ) -> None:
        """Without `same_names`, rules may be named otherwise, as in a file that lacks some.

        `owed` are the lets, targets and outputs that the code must give beside its answer.
        With `in_decimals`, the rules are also worked out in decimals, to find the `drifts`.
        """
        self._model, self._engine, self._code, self._same_names = model, engine, code, same_names
        self.mismatches: list[Mismatch] = []
        self.drifts: list[Drift] | None = [] if in_decimals else None
        self.reached: set[tuple[str, str]] = set()
        self.compared = set(map(str, owed))
        self.skipped = 0
        self._gives_probabilities = False

    def run(self, cases: Iterator[Case]) -> int:
        """Return how many were run. Those that the engine cannot be handed are skipped."""
        done = 0
        while batch := list(islice(cases, _BATCH)):
            taken = [case for case in batch if self._takes(case.held or case.row)]
            self.skipped += len(batch) - len(taken)
            done += len(taken)
            log.info(f"running {count(done, 'row')} in {self._engine.title}")
            self._compare(taken)
        return done

    def _takes(self, row: Row) -> bool:
        present = (value for value in row.values() if value not in (None, "") and value == value)
        return all(map(self._engine.takes, present))

    def _compare(self, cases: Sequence[Case]) -> None:
        model = self._model
        reference = Reference(Decisions.of_rows(model, [case.row for case in cases]))
        answers = self._engine.run(model, self._code, [case.held or case.row for case in cases])
        # Code that gives probabilities, or a step, for some rows owes them for all.
        if model.has_probabilities and any(answer.probabilities for answer in answers):
            self._gives_probabilities = True
        self.compared.update(str(name) for answer in answers for name in answer.values or ())
        self.reached |= reference.reached()
        for case, expected, actual in zip(cases, reference.answers(), answers, strict=True):
            actual = _with_plain_names(actual)
            if self.drifts is not None:
                self.drifts += islice(self._drifts(case, expected), 1)
            if differs_in := self._difference(expected, actual):
                step = self._differing_step(expected, actual) if differs_in == "step" else None
                row = dict.fromkeys(model.inputs) | dict(case.row)
                text = None if step else self._condition(expected.rule)
                mismatch = Mismatch(row, case.purpose, differs_in, expected, actual, text, step)
                self.mismatches.append(mismatch)

    def _drifts(self, case: Case, expected: Answer) -> Iterator[Drift]:
        results = results_in_decimals(self._model, case.row)
        for name, value in (expected.values or {}).items():
            if results is not None and not _same(results[name], value, tolerance=1e-9):
                yield Drift(case.row, case.purpose, name, value, results[name])

    def _difference(self, expected: Answer, actual: Answer) -> str | None:
        if actual.error is not None:
            return "class"
        step = self._differing_step(expected, actual)
        has_label = _same(actual.label, expected.label)
        if step is not None and (has_label or self._precedes_answer(step)):
            return "step"
        if not has_label:
            return "class"
        if self._same_names and actual.rule not in (None, expected.rule):
            return "rule"
        if self._gives_probabilities:
            right, given = expected.probabilities or {}, actual.probabilities or {}
            for label in right.keys() | given.keys():
                if not math.isclose(given.get(label, 0), right.get(label, 0), abs_tol=1e-9):
                    return "probabilities"
        return None

    def _differing_step(self, expected: Answer, actual: Answer) -> str | None:
        """The first in the order of evaluation, since later ones may only pass its mistake on."""
        given = actual.values or {}
        for name, value in (expected.values or {}).items():
            if name in self.compared and not (name in given and _same(given[name], value)):
                return name
        return None

    def _precedes_answer(self, name: str) -> bool:
        order = evaluation_order(self._model)
        return order.index(self._model.chain.key(name)) < order.index(self._model.chain.main.name)

    def _condition(self, name: object) -> str | None:
        rules = zip(self._model.names, self._model.rules, strict=False)
        return next((print_condition(rule.condition) for own, rule in rules if own == name), None)


def _with_plain_names(answer: Answer) -> Answer:
    if answer.values is None:
        return answer
    return replace(answer, values={str(name): value for name, value in answer.values.items()})


def _same(actual: Any, expected: Any, tolerance: float = 0) -> bool:
    """To Python, 1 equals true."""
    if isinstance(actual, list) and isinstance(expected, list):
        same = partial(_same, tolerance=tolerance)
        return len(actual) == len(expected) and all(map(same, actual, expected))
    if isinstance(actual, float) and isinstance(expected, float):
        return math.isclose(actual, expected, rel_tol=tolerance, abs_tol=tolerance)
    return bool(actual == expected) and isinstance(actual, bool) == isinstance(expected, bool)


class TableCases:
    """The rows of the user's table, as `predict` reads them and as an engine would hold them.

    `predict` cleans up a file's cells. Whoever loads that file into an engine gets them as written.
    """

    def __init__(self, model: Model, table: Any) -> None:
        """`table` is one in memory, a path, a URL, a handle, or one that is open."""
        #: By column, the cells so far that the engine holds otherwise.
        self.cleaned: dict[str, CleanedCells] = {}
        #: The cells of the model's inputs as they are written, if the table is a file.
        self._written: dict[str, list[str]] = {}
        if isinstance(table, str | os.PathLike):
            table = sources.open_table(table)
        if isinstance(table, OpenTable):
            self._read(model, table)
        elif isinstance(table, sources.Handle):
            with table.reader() as reader:
                self._read(model, reader)
        else:
            frame = as_frame(table, model)
            self.names, self._decisions = names_of(frame), Decisions.of(model, frame)

    def _read(self, model: Model, table: OpenTable) -> None:
        frame = table.frame(model.inputs, model=model)
        refuse_doubts(model, frame, table.names, table.case)
        if isinstance(table, TableFile):
            self._written = {name: _written(table, name) for name in model.inputs}
        self.names, self._decisions = table.names, Decisions.of(model, frame)

    def cases(self, engine: Engine) -> Iterator[Case]:
        index, domains = self._decisions.index, self._decisions.model.inputs
        held_for = cache(partial(_held, engine))
        for position, (label, row) in enumerate(zip(index, self._decisions.rows(), strict=True)):
            place = name_row(index, label)
            changed, reasons = {}, []
            for name, texts in self._written.items():
                text = texts[position]
                held = held_for(domains[name], text)
                if held == row[name]:
                    continue
                found = self.cleaned.get(name) or CleanedCells(name, 0, text, place, row[name])
                self.cleaned[name] = replace(found, count=found.count + 1)
                if held is not _UNKNOWN:
                    changed[name] = held
                    reasons.append(f"{quote(name)} is written {quote(text)}")
            if changed:
                purpose = f"{place} of the data, where {' and '.join(reasons)}"
                yield Case(row, purpose, {**row, **changed})
            else:
                yield Case(row, f"{place} of the data")


def _written(table: TableFile, name: str) -> list[str]:
    position, texts = table.position(name), []
    for part in table.parts():
        cells = part.cells.columns[position].cells
        if pa.types.is_floating(cells.type):
            # The digits of a 32-bit float would read back as another number.
            cells = cells.cast(pa.float64())
        texts += as_text(cells).fill_null("").to_pylist()
    return texts


def _held(engine: Engine, domain: Domain, text: str) -> Any:
    """What the engine holds for a cell, in the form that `Decisions.rows` has."""
    if domain is Domain.ANY:
        return "present" if text else None
    try:
        value = engine.loaded(text, domain)
    except ValueError:
        return _UNKNOWN
    return None if value != value else value
