"""Giving each column its type, once for all parts of a table."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.model import Domain, Kind, Scale
from rulebridge.tables import dates, limits
from rulebridge.tables.arrow import as_text, has_long_numbers, is_number, is_text, spelled
from rulebridge.tables.columns import NOUNS, SCALES, find_column, point_at, rounded_ids
from rulebridge.tables.frames import LISTED, SET_ASIDE
from rulebridge.tables.inference.evidence import Evidence, TextColumn, marks_shown
from rulebridge.tables.inference.parsing import (
    ColumnFormat,
    Judge,
    Misfit,
    Request,
    convert,
    convert_typed,
    leaves_open,
    rescaled,
    undeclared,
)
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import TEXT, RawColumn, RawTable, percent_as_shown
from rulebridge.tables.threads import side_by_side

#: A column's position, and what is asked of it.
Job = tuple[int, Request]
_Seen = dict[Job, Evidence]


class TypeInference:
    """`head` is the table's first part, and `pieces` gives all of them again."""

    def __init__(
        self,
        path: str,
        head: RawTable,
        options: ReadOptions,
        pieces: Callable[[], Iterator[RawTable]],
    ) -> None:
        self._path, self._head, self._options, self._pieces = path, head, options, pieces
        self._dates = {find_column(name, head.names, path) for name in options.dates}
        #: What the parts so far have shown.
        self._evidence: _Seen = {}
        #: What the whole table has settled.
        self._settled: dict[Job, ColumnFormat] = {}
        self._has_numbers = any(is_number(column.cells.type) for column in head.columns)
        self._told: dict[str, tuple[str, str]] = {}
        #: What percent cells count as, for each column that has had some.
        self._scales: dict[Job, Scale] = {}

    @cached_property
    def shown(self) -> str:
        return marks_shown([column for column in self._head.columns if column.is_text])

    def frame(self, cells: RawTable, jobs: Mapping[str, Job], *, whole: bool) -> pd.DataFrame:
        """`whole` says that `cells` are all of the table."""
        jobs = {name: self._declared(*job) for name, job in jobs.items()}
        texts = self._texts(cells, jobs.values())
        fresh = {job: text for job, text in texts.items() if job not in self._settled}
        if whole:
            self._settle(fresh, self._gather({}, fresh))
        else:
            self._gather(self._evidence, {j: t for j, t in fresh.items() if not self._is_global(j)})
            if undecided := [job for job, text in fresh.items() if self._is_open(job, text)]:
                log.info(f"looking through {self._path} for the types of its columns")
                deque(self._settling(undecided), maxlen=0)
        if not whole:
            _refuse_late_long_ids(cells, (job for job in jobs.values() if job not in texts))
        work = [partial(self._column, cells, job, texts.get(job)) for job in jobs.values()]
        columns = dict(zip(jobs, side_by_side(work, len(cells)), strict=True))
        values = {name: own for name, (own, _) in columns.items()}
        frame = pd.DataFrame(values, index=cells.lines, copy=False)
        aside = tuple(n for n, job in jobs.items() if cells.columns[job[0]].declared.ignored)
        for name, (own, remark) in columns.items():
            self._told[name] = (
                "extras, not to be learned from" if name in aside else _noun(own),
                remark,
            )
        if aside:
            frame.attrs[SET_ASIDE] = aside
        if listed := [n for n, job in jobs.items() if cells.columns[job[0]].declared.values]:
            frame.attrs[LISTED] = tuple(listed)
        if scales := {n: self._scales[job].value for n, job in jobs.items() if job in self._scales}:
            frame.attrs[SCALES] = scales
        return frame

    def survey(self, jobs: Iterable[Job]) -> Iterator[RawTable]:
        """All parts, in a pass that settles each of `jobs` that would need a pass of its own."""
        own = (self._declared(*job) for job in jobs)
        return self._settling([job for job in own if self._is_global(job)])

    def describe(self) -> list[str]:
        groups: dict[str, dict[str, list[str]]] = {}
        for name, (noun, remark) in self._told.items():
            groups.setdefault(noun, {}).setdefault(remark, []).append(name)
        return [
            f"{noun}{f' ({remark})' if remark else ''}: {listing(map(quote, names), 8)}"
            for noun, remarks in groups.items()
            for remark, names in remarks.items()
        ]

    def _declared(self, position: int, request: Request) -> Job:
        """What rules declare comes first, then what the file does, and then the cells."""
        column = self._head.columns[position]
        kind = column.cells.type
        is_listed = pa.types.is_dictionary(kind) and is_text(kind.value_type)
        stated = Domain.TEXT if is_listed else column.declared.domain
        # As categories, 15% is what a text file has, and long ids need all their digits.
        if request.categories and (column.formatting.has_percent or _has_long_ids(column)):
            stated = Domain.TEXT
        domain = request.domain or (Domain.DATE if position in self._dates else stated)
        return position, replace(request, domain=domain)

    def _texts(self, cells: RawTable, jobs: Iterable[Job]) -> dict[Job, TextColumn]:
        columns = {job: self._as_text(cells, job) for job in jobs}
        return {
            job: TextColumn(own, self._options) for job, own in columns.items() if own is not None
        }

    def _as_text(self, cells: RawTable, job: Job) -> RawColumn | None:
        """None for a column that keeps the type that it has in the file."""
        column, domain = cells.columns[job[0]], job[1].domain
        # Excel makes numbers of codes as they are typed, and shows a date as one if told to.
        kind, is_loose = column.cells.type, cells.loose_types or job[0] in self._dates
        if domain is Domain.TEXT and column.formatting.has_percent:
            return percent_as_shown(column, cells.path)
        if column.is_text:
            return column
        if domain is Domain.TEXT and (is_loose or _names_digits(job[1])) and is_number(kind):
            return replace(column, cells=_digits(column, cells.path))
        if pa.types.is_null(kind) or (is_loose and domain is Domain.DATE and is_number(kind)):
            return replace(column, cells=as_text(column.cells))
        if (pa.types.is_dictionary(kind) and is_text(kind.value_type)) and (
            domain is not Domain.TEXT
            # Levels keep their order for learning. Rules bring their own.
            or (self._options.case == "merge" and (job[1].known is not None or not kind.ordered))
        ):
            return RawColumn(column.heading, as_text(column.cells), TEXT)
        return None

    def _is_counted(self, job: Job) -> bool:
        request, declared = job[1], self._head.columns[job[0]].declared
        if declared.values is not None and request.domain is None:
            return not declared.values
        merged = self._options.case == "merge" and request.known is None
        return request.categories or (merged and request.domain in (None, Domain.TEXT))

    def _is_global(self, job: Job) -> bool:
        """Whether it takes all rows to settle, whatever some of them show."""
        listed = self._head.columns[job[0]].declared.values
        return self._is_counted(job) or (job[1].domain is None and not listed)

    def _is_open(self, job: Job, text: TextColumn) -> bool:
        domain = job[1].domain
        return self._is_global(job) or (
            domain is not None
            and leaves_open(self._evidence[job].signs, domain, text.options, self._head.separator)
        )

    def _gather(self, totals: _Seen, texts: Mapping[Job, TextColumn]) -> _Seen:
        """`totals`, with what these parts of columns show added."""
        work = [partial(self._seen_in, text, job) for job, text in texts.items()]
        rows = max((len(text.raw) for text in texts.values()), default=0)
        for job, evidence in zip(texts, side_by_side(work, rows), strict=True):
            total = totals.setdefault(job, Evidence())
            total.add(evidence)
            limits.check_values(len(total.counts), quote(self._head.names[job[0]]), self._path)
        return totals

    def _seen_in(self, text: TextColumn, job: Job) -> Evidence:
        request, counted = job[1], self._is_counted(job)
        listed = request.domain is None and text.declared.values is not None
        if counted and request.domain is None and not (request.categories or listed):
            counted = text.plain is None  # numbers have no letter case
        return text.evidence(Domain.TEXT if listed else request.domain, counted=counted)

    def _settling(self, jobs: list[Job]) -> Iterator[RawTable]:
        totals, texts = _Seen(), dict[Job, TextColumn]()
        for cells in self._pieces():
            self._gather(totals, texts := self._texts(cells, jobs))
            yield cells
        self._settle(texts, totals)

    def _settle(self, texts: Mapping[Job, TextColumn], totals: _Seen) -> None:
        for job, text in texts.items():
            self._settled[job] = self._reading(job, text, totals[job], self._path)

    def _reading(self, job: Job, text: TextColumn, evidence: Evidence, path: str) -> ColumnFormat:
        name = self._head.names[job[0]]
        separator, numbers = self._head.separator, self._has_numbers
        judge = Judge(path, name, separator, text.options, lambda: self.shown, numbers)
        with _naming_doubts(path, name):
            return judge.reading(job[1], text.declared, evidence)

    def _column(self, cells: RawTable, job: Job, text: TextColumn | None) -> tuple[Any, str]:
        column, name = cells.columns[job[0]], cells.names[job[0]]
        if text is None:
            values = convert_typed(column.cells, self._options.missing)
            return self._scaled(values, cells, job, has_signs=False), ""
        reading = self._settled.get(job) or self._reading(
            job, text, self._evidence.get(job, Evidence()), cells.path
        )
        try:
            with _naming_doubts(cells.path, name):
                values = convert(text, reading)
        except Misfit as misfit:
            noun = NOUNS[reading.domain] if reading.values is None else "its declared values"
            place = point_at(pd.Series(text.raw.to_pandas().array, cells.lines), misfit.args[0])
            raise RulebridgeError(
                f"{cells.path}: column {quote(name)} should hold {noun}, but has {place}",
                "correct or empty those cells, or read them as missing with `--missing TEXT`; "
                "`--skip-rows` leaves out a row that is no case",
            ) from None
        return self._scaled(values, cells, job, has_signs=reading.has_percent), reading.remark

    def _scaled(self, values: Any, cells: RawTable, job: Job, *, has_signs: bool) -> Any:
        """Percent cells as the rules count them or, without rules, as the first file does.

        `has_signs` says that the cells are text with `%`, which has been read as 15 for 15%.
        """
        column, attribute = cells.columns[job[0]], job[1].attribute
        is_category = attribute is not None and attribute.kind is not Kind.NUMBER
        has_percent = has_signs or column.formatting.has_percent
        if not has_percent or is_category or values.dtype.kind not in "fi":
            return values
        found = Scale.PERCENT if has_signs else Scale.FRACTION
        declared = None if attribute is None else attribute.scale
        if declared is None and found is Scale.FRACTION and attribute and job[1].domain:
            raise undeclared(attribute.name, cells.path)
        wanted = self._scales.setdefault(job, declared or found)
        return values if wanted is found else rescaled(values, wanted, column, cells.path)


def _has_long_ids(column: RawColumn) -> bool:
    return is_number(column.cells.type) and has_long_numbers(column.cells)


def _refuse_late_long_ids(cells: RawTable, jobs: Iterable[Job]) -> None:
    """Earlier parts have given such categories as numbers, and this one could only give text."""
    for position, request in jobs:
        if request.categories and _has_long_ids(cells.columns[position]):
            raise RulebridgeError(
                f"{cells.path}: column {quote(cells.names[position])} has long ids, "
                "and the table's first rows have none",
                "write the column as text",
            )


def _names_digits(request: Request) -> bool:
    """Whether text that is asked for may be a number's digits. Codes are no match for names."""
    return not request.known or any(str(v).removeprefix("-").isdigit() for v in request.known)


def _digits(column: RawColumn, path: str) -> pa.ChunkedArray:
    """A column of numbers as text. Whole numbers have no point and no exponent."""
    if not pa.types.is_floating(column.cells.type):
        return as_text(column.cells)
    if has_long_numbers(column.cells):
        raise rounded_ids(f"{path}: column {quote(column.heading)}")
    encoded = column.cells.cast(pa.float64()).combine_chunks().dictionary_encode()
    numbers = encoded.dictionary.to_pylist()
    texts = pa.array([None if math.isnan(n) else spelled(n) for n in numbers], pa.string())
    return pa.chunked_array([texts.take(encoded.indices)])


@contextmanager
def _naming_doubts(path: str, name: str) -> Iterator[None]:
    try:
        yield
    except dates.Ambiguous as doubt:
        cell, reason, formats = doubt.args
        raise RulebridgeError(
            f"{path}: the date {quote(cell)} in column {quote(name)} {reason}",
            "pass " + " or ".join(f"`--date-format {spec}`" for spec in formats),
        ) from None


def _noun(values: Any) -> str:
    if isinstance(values, pd.Categorical):
        return "ordered categories" if values.ordered else "categories"
    domains = dict.fromkeys("fiu", Domain.NUMBER) | {"b": Domain.BOOLEAN, "M": Domain.DATE}
    return NOUNS[domains.get(values.dtype.kind, Domain.TEXT)]
