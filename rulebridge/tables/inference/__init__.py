"""Giving each column of a file its type, once for all parts of the table.

What rules declare comes first, then what the file declares, and then what the cells show.
`evidence` looks at the cells, and `parsing` chooses their format and converts them.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.model import Domain, Kind, Scale
from rulebridge.tables import dates, limits, numerals
from rulebridge.tables.arrow import (
    as_text,
    has_long_numbers,
    is_number,
    is_text_dictionary,
    spelled,
    text_cells,
    to_pandas,
)
from rulebridge.tables.columns import NOUNS, SCALES, find_column, point_at, rounded_ids_error
from rulebridge.tables.frames import LISTED, SET_ASIDE
from rulebridge.tables.inference.evidence import Evidence, TextColumn, proven_marks
from rulebridge.tables.inference.parsing import (
    ColumnFormat,
    ColumnRequest,
    FormatChooser,
    MisfitError,
    parse,
)
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import TEXT, RawColumn, RawTable, percent_as_shown
from rulebridge.tables.threads import side_by_side

_Texts = dict[ColumnRequest, TextColumn]
#: By the `kind` of a numpy dtype.
_DOMAINS = dict.fromkeys("fiu", Domain.NUMBER) | {"b": Domain.BOOLEAN, "M": Domain.DATE}


class TypeInference:
    """`head` is the table's first part, and `parts` gives all of them again."""

    def __init__(
        self,
        path: str,
        head: RawTable,
        options: ReadOptions,
        parts: Callable[[], Iterator[RawTable]],
    ) -> None:
        self._path, self._head, self._options, self._parts = path, head, options, parts
        self._date_positions = {find_column(name, head.names, path) for name in options.dates}
        self._has_numbers = any(is_number(column.cells.type) for column in head.columns)
        #: What the parts so far have shown.
        self._evidence: dict[ColumnRequest, Evidence] = {}
        #: What the whole table has settled.
        self._formats: dict[ColumnRequest, ColumnFormat] = {}
        #: What percent cells count as, for each column that has had some.
        self._scales: dict[ColumnRequest, Scale] = {}
        #: For `describe`: the type that each column was read as, and a remark on its format.
        self._descriptions: dict[str, tuple[str, str]] = {}

    @cached_property
    def proven_marks(self) -> str:
        return proven_marks(self._head.columns)

    def frame(
        self, table: RawTable, requests: Mapping[str, ColumnRequest], *, is_whole: bool
    ) -> pd.DataFrame:
        """The requested columns of `table`, which is one part unless it `is_whole`."""
        requests = {name: self._with_declared_domain(asked) for name, asked in requests.items()}
        texts = self._text_columns(table, requests.values())
        unsettled = {asked: text for asked, text in texts.items() if asked not in self._formats}
        if is_whole:
            evidence: dict[ColumnRequest, Evidence] = {}
            self._gather(unsettled, into=evidence)
            self._settle(unsettled, evidence)
        else:
            self._settle_what_stays_open(unsettled)
            _refuse_late_long_ids(table, [r for r in requests.values() if r not in texts])
        work = [partial(self._convert, table, r, texts.get(r)) for r in requests.values()]
        converted = dict(zip(requests, side_by_side(work, len(table)), strict=True))
        columns = {name: values for name, (values, _) in converted.items()}
        frame = pd.DataFrame(columns, index=table.lines, copy=False)
        frame.attrs = self._attrs(table, requests)
        for name, (values, remark) in converted.items():
            is_ignored = table.columns[requests[name].position].declared.ignored
            noun = "extras, not to be learned from" if is_ignored else _noun(values)
            self._descriptions[name] = noun, remark
        return frame

    def survey(self, requests: Iterable[ColumnRequest]) -> Iterator[RawTable]:
        """Yield all parts, and settle on the way each column that would need a pass of its own."""
        declared = map(self._with_declared_domain, requests)
        return self._settling_pass(list(filter(self._needs_all_rows, declared)))

    def describe(self) -> list[str]:
        groups: dict[str, dict[str, list[str]]] = {}
        for name, (noun, remark) in self._descriptions.items():
            title = f"{noun} ({remark})" if remark else noun
            groups.setdefault(noun, {}).setdefault(title, []).append(quote(name))
        return [
            f"{title}: {listing(names, 8)}"
            for titles in groups.values()
            for title, names in titles.items()
        ]

    def _attrs(self, table: RawTable, requests: Mapping[str, ColumnRequest]) -> dict[Any, Any]:
        """What a frame remembers of its file."""
        declared = {name: table.columns[r.position].declared for name, r in requests.items()}
        attrs = {
            SET_ASIDE: tuple(name for name in requests if declared[name].ignored),
            LISTED: tuple(name for name in requests if declared[name].values),
            SCALES: {n: self._scales[r].value for n, r in requests.items() if r in self._scales},
        }
        return {key: value for key, value in attrs.items() if value}

    def _with_declared_domain(self, request: ColumnRequest) -> ColumnRequest:
        column = self._head.columns[request.position]
        if request.domain is not None:
            return request
        if request.position in self._date_positions:
            return replace(request, domain=Domain.DATE)
        # As categories, 15% is what a text file has, and long ids need all their digits.
        if is_text_dictionary(column.cells.type) or (
            request.categories and (column.formatting.has_percent or has_long_numbers(column.cells))
        ):
            return replace(request, domain=Domain.TEXT)
        return replace(request, domain=column.declared.domain)

    def _text_columns(self, table: RawTable, requests: Iterable[ColumnRequest]) -> _Texts:
        texts = {}
        for request in requests:
            if (column := self._as_text(table, request)) is not None:
                texts[request] = TextColumn(column, self._options)
        return texts

    def _as_text(self, table: RawTable, request: ColumnRequest) -> RawColumn | None:
        """None for a column that keeps the type that it has in the file."""
        column, domain = table.columns[request.position], request.domain
        kind = column.cells.type
        # Excel makes numbers of codes as they are typed, and shows a date as one if told to.
        is_loose = table.loose_types or request.position in self._date_positions
        if domain is Domain.TEXT and column.formatting.has_percent:
            return percent_as_shown(column, table.path)
        if column.is_text:
            return column
        if is_number(kind) and domain is Domain.TEXT and (is_loose or _may_want_digits(request)):
            return replace(column, cells=_digits(column, table.path))
        if pa.types.is_null(kind) or (is_number(kind) and domain is Domain.DATE and is_loose):
            return replace(column, cells=as_text(column.cells))
        if is_text_dictionary(kind):
            # Ordered levels keep their order for learning. Rules bring their own.
            keeps_order = kind.ordered and request.known is None
            if domain is not Domain.TEXT or (self._options.case == "merge" and not keeps_order):
                return RawColumn(column.heading, as_text(column.cells), TEXT)
        return None

    def _needs_counts(self, request: ColumnRequest) -> bool:
        """Whether the column's format depends on which values it has."""
        declared = self._head.columns[request.position].declared
        if declared.values is not None and request.domain is None:
            return not declared.values
        merges = self._options.case == "merge" and request.known is None
        return request.categories or (merges and request.domain in (None, Domain.TEXT))

    def _needs_all_rows(self, request: ColumnRequest) -> bool:
        """Whether it takes all rows to settle the column, whatever some of them show."""
        declared = self._head.columns[request.position].declared
        return self._needs_counts(request) or (request.domain is None and not declared.values)

    def _settle_what_stays_open(self, texts: _Texts) -> None:
        """Take the evidence of one part. For the columns that need more, read all parts."""
        local = {r: text for r, text in texts.items() if not self._needs_all_rows(r)}
        self._gather(local, into=self._evidence)
        undecided = [
            request
            for request, text in texts.items()
            if request not in local
            or self._chooser(request, text, self._evidence[request]).needs_more_rows(request.domain)
        ]
        if undecided:
            log.info(f"looking through {self._path} for the types of its columns")
            for _ in self._settling_pass(undecided):
                pass

    def _settling_pass(self, requests: list[ColumnRequest]) -> Iterator[RawTable]:
        evidence: dict[ColumnRequest, Evidence] = {}
        texts: _Texts = {}
        for part in self._parts():
            texts = self._text_columns(part, requests)
            self._gather(texts, into=evidence)
            yield part
        self._settle(texts, evidence)

    def _gather(self, texts: _Texts, *, into: dict[ColumnRequest, Evidence]) -> None:
        work = [partial(self._evidence_in, text, request) for request, text in texts.items()]
        rows = max((len(text.raw) for text in texts.values()), default=0)
        for request, evidence in zip(texts, side_by_side(work, rows), strict=True):
            total = into.setdefault(request, Evidence())
            total.add(evidence)
            name = self._head.names[request.position]
            limits.check_values(len(total.counts), quote(name), self._path)

    def _evidence_in(self, text: TextColumn, request: ColumnRequest) -> Evidence:
        is_listed = request.domain is None and text.declared.values is not None
        evidence = text.evidence(Domain.TEXT if is_listed else request.domain)
        if self._needs_counts(request):
            is_only_for_case = request.domain is None and not (request.categories or is_listed)
            # Numbers have no letter case.
            if not is_only_for_case or text.plain_numbers is None:
                evidence.counts = text.counts()
        return evidence

    def _chooser(
        self, request: ColumnRequest, text: TextColumn, evidence: Evidence, path: str | None = None
    ) -> FormatChooser:
        return FormatChooser(
            path or self._path,
            self._head.names[request.position],
            evidence,
            text.options,
            self._head.separator,
            lambda: self.proven_marks,
            self._has_numbers,
        )

    def _settle(self, texts: _Texts, evidence: Mapping[ColumnRequest, Evidence]) -> None:
        for request, text in texts.items():
            chooser = self._chooser(request, text, evidence[request])
            with _reporting_ambiguous_dates(self._path, chooser.name):
                self._formats[request] = chooser.choose(request, text.declared)

    def _convert(
        self, table: RawTable, request: ColumnRequest, text: TextColumn | None
    ) -> tuple[Any, str]:
        """The column's values, and the remark on its format."""
        if text is None:
            values = _typed_values(table.columns[request.position].cells, self._options.missing)
            return self._scaled(values, table, request, has_signs=False), ""
        name = table.names[request.position]
        with _reporting_ambiguous_dates(table.path, name):
            format = self._formats.get(request)
            if format is None:
                evidence = self._evidence.get(request, Evidence())
                chooser = self._chooser(request, text, evidence, table.path)
                format = chooser.choose(request, text.declared)
            try:
                values = parse(text, format)
            except MisfitError as error:
                noun = NOUNS[format.domain] if format.values is None else "its declared values"
                cells = pd.Series(text.raw.to_pandas().array, table.lines)
                raise RulebridgeError(
                    f"{table.path}: column {quote(name)} should hold {noun}, "
                    f"but has {point_at(cells, error.is_misfit)}",
                    "correct or empty those cells, or read them as missing with `--missing TEXT`; "
                    "`--skip-rows` leaves out a row that is no case",
                ) from None
        return self._scaled(values, table, request, has_signs=format.has_percent), format.remark

    def _scaled(
        self, values: Any, table: RawTable, request: ColumnRequest, *, has_signs: bool
    ) -> Any:
        """Percent cells as the rules count them or, without rules, as the first file does.

        `has_signs` says that the cells are text with `%`, which has been read as 15 for 15%. A
        sheet has 0.15 in a percent format instead.
        """
        column, attribute = table.columns[request.position], request.attribute
        is_category = attribute is not None and attribute.kind is not Kind.NUMBER
        has_percent = has_signs or column.formatting.has_percent
        if not has_percent or is_category or values.dtype.kind not in "fi":
            return values
        found = Scale.PERCENT if has_signs else Scale.FRACTION
        declared = None if attribute is None else attribute.scale
        if attribute and request.domain and declared is None and found is Scale.FRACTION:
            raise RulebridgeError(
                f"{table.path}: column {quote(attribute.name)} has percent cells, and the rules do "
                "not say whether 15% is 15 or 0.15",
                f"declare {quote(attribute.name)} a `percent` if the rules write 15, or a "
                "`fraction` if they write 0.15, as in `attribute rate: percent`",
            )
        wanted = self._scales.setdefault(request, declared or found)
        if wanted is found:
            return values
        column.refuse_mixed_percent(table.path)
        places = 2 if wanted is Scale.PERCENT else -2
        return numerals.whole_if_possible(numerals.shifted(np.asarray(values, float), places))


def _typed_values(cells: pa.ChunkedArray, missing: tuple[str, ...]) -> Any:
    """The values of a column that has a type in its file."""
    is_gap = pc.is_in(as_text(cells), pa.array(missing)).to_numpy() if missing else None
    if is_gap is None or not is_gap.any():
        return to_pandas(cells)
    values = to_pandas(cells.take(pa.array(np.arange(len(cells)), mask=is_gap)))
    if isinstance(values, pd.Categorical):
        return values.remove_categories([v for v in values.categories if str(v) in missing])
    return values


def _refuse_late_long_ids(part: RawTable, requests: Iterable[ColumnRequest]) -> None:
    """Earlier parts have given such categories as numbers, and this one could only give text."""
    for request in requests:
        if request.categories and has_long_numbers(part.columns[request.position].cells):
            raise RulebridgeError(
                f"{part.path}: column {quote(part.names[request.position])} has long ids, "
                "and the table's first rows have none",
                "write the column as text",
            )


def _may_want_digits(request: ColumnRequest) -> bool:
    """Whether the text that is asked for may be a number's digits. Codes match no names."""
    return not request.known or any(str(v).removeprefix("-").isdigit() for v in request.known)


def _digits(column: RawColumn, path: str) -> pa.ChunkedArray:
    """A column of numbers as text. Whole numbers have no point and no exponent."""
    if not pa.types.is_floating(column.cells.type):
        return as_text(column.cells)
    if has_long_numbers(column.cells):
        raise rounded_ids_error(f"{path}: column {quote(column.heading)}")
    encoded = column.cells.cast(pa.float64()).combine_chunks().dictionary_encode()
    texts = [None if math.isnan(n) else spelled(n) for n in encoded.dictionary.to_pylist()]
    return text_cells(texts).take(encoded.indices)


@contextmanager
def _reporting_ambiguous_dates(path: str, name: str) -> Iterator[None]:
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
    return NOUNS[_DOMAINS.get(values.dtype.kind, Domain.TEXT)]
