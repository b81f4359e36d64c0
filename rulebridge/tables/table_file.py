"""A table in files of any format, read whole or in parts with the same result."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.model import Domain, Model, Scale, Value
from rulebridge.tables import limits, readers
from rulebridge.tables.columns import SCALES, find_column
from rulebridge.tables.frames import stacked
from rulebridge.tables.inference import Job, TypeInference
from rulebridge.tables.inference.parsing import Request
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import RawColumn, RawTable
from rulebridge.tables.readers import extra_rows
from rulebridge.tables.readers.input_file import InputFile, Origin, sources_of
from rulebridge.tables.readers.schema import Layout, with_partition

#: The formats that are read part by part.
_IN_PARTS = ("csv", "tsv", "parquet", "jsonl")
#: The formats that people lay out, with totals and the like.
_LAID_OUT = ("csv", "tsv", "tab", "xlsx")
_USUAL_RATIO = 20


def open_file(origin: Origin, options: ReadOptions = ReadOptions()) -> "TableFile":  # noqa: B008
    """A file, a folder, a glob, `-` for standard input, or a file object."""
    return TableFile(*sources_of(origin, options), options)


@dataclass(frozen=True)
class ColumnSelection:
    """The columns to read, and their domains. Where that is None, the table decides."""

    domains: Mapping[str, Domain | None]
    #: Columns to take as categories.
    categories: Container[str] = ()
    model: Model | None = None

    @classmethod
    def of(
        cls, model: Model, target: str | None = None, weights: str | None = None
    ) -> "ColumnSelection":
        """What it takes to run rules, and to score them."""
        extra = {weights: Domain.NUMBER, target: model.target.domain}
        wanted = {name: domain for name, domain in extra.items() if name is not None}
        return cls({**model.inputs, **wanted}, (), model)

    def only(self, names: Iterable[str | None]) -> "ColumnSelection":
        return replace(self, domains={n: self.domains[n] for n in names if n is not None})


class OpenTable:
    """A table or a part of one."""

    path: str
    names: list[str]
    #: What the user has said of values in another letter case: "merge", "keep" or nothing.
    case: str | None = None

    def resolve(self, name: str) -> str:
        """The header's spelling of `name`, which may be in another letter case."""
        return self.names[self._position(name)]

    def frame(
        self,
        domains: Mapping[str, Domain | None],
        categories: Container[str] = (),
        model: Model | None = None,
    ) -> pd.DataFrame:
        """The named columns, indexed by line. Where a domain is None, the table decides it.

        The `categories` stay text unless they are booleans, or numbers that lose nothing as such.
        Where values in another letter case are merged, they take the spelling of `model`.
        """
        return self._frame(self._requests(domains, categories, model))

    def frame_for(
        self, domains: Mapping[str, Domain | None], models: Sequence[Model]
    ) -> pd.DataFrame:
        """`frame`, for any number of models."""
        return self.frame(domains, model=models[-1] if models else None)

    def _requests(
        self, domains: Mapping[str, Domain | None], categories: Container[str], model: Model | None
    ) -> dict[str, Job]:
        known = {} if model is None else _values_of(model)
        attributes = {} if model is None else model.attribute
        requests = {}
        for name, domain in domains.items():
            # One column does not stand for two that differ only in case.
            position = self._position(name, taken=domains)
            free = name in categories or domain is Domain.ANY
            request = Request(
                None if free else domain, name in categories, known.get(name), attributes.get(name)
            )
            requests[name] = position, request
        return requests

    def _frame(self, requests: Mapping[str, Job]) -> pd.DataFrame:
        raise NotImplementedError

    def _position(self, name: str, taken: Container[str] = ()) -> int:
        alike = self._alike.get(name.casefold(), [])
        same = [position for position in alike if self.names[position] == name]
        if len(same) > 1:
            raise RulebridgeError(
                f"there are {len(same)} columns called {quote(name)} in {self.path}",
                f"give each its own name, or pass `--rename-duplicates` to have {name}, {name}_2",
            )
        if not same and len(alike) == 1 and self.names[alike[0]] not in taken:
            log.warning(f"took column {quote(self.names[alike[0]])} for {quote(name)}")
            return alike[0]
        return same[0] if same else find_column(name, self.names, self.path)

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name.casefold(), []).append(position)
        return positions


class TablePart(OpenTable):
    """Some rows of a table, typed as the whole of it is.

    `cells` has the cases among them, and `rows` has the totals and repeated headers too.
    """

    def __init__(self, rows: RawTable, typist: TypeInference) -> None:
        self.rows, self.cells = rows, rows.cases()
        self.path, self.names = rows.path, rows.names
        self._typist = typist

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: np.ndarray) -> "TablePart":
        return TablePart(self.cells.take(rows), self._typist)

    def _frame(self, requests: Mapping[str, Job]) -> pd.DataFrame:
        return self._typist.frame(self.cells, requests, whole=False)


class TableFile(OpenTable):
    def __init__(self, path: str, sources: list[InputFile], options: ReadOptions) -> None:
        self.path, self.options, self._sources = path, options, sources
        self.case = options.case
        self.format = readers.format_of(sources[0])
        if options.sheet is not None and self.format != "xlsx":
            raise RulebridgeError(f"{path} is no workbook", "leave out `--sheet`")
        if options.skip_rows and self.format not in _LAID_OUT:
            raise RulebridgeError(f"{path} is no text table or sheet", "leave out `--skip-rows`")
        #: Of all rows, whether each is a case, once they have been read. None if all are.
        self.is_case: np.ndarray | None = None
        #: All of the table, once it has been read whole.
        self._held: list[RawTable] | None = None
        self._first: RawTable | None = None
        self._size: int | None = None

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        sources = self._sources
        if self.format == "c45":
            sources = [own for s in sources for own in readers.module_of(s).pair_of(s)]
        return [source.home for source in sources if isinstance(source.home, Path)]

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        return self._head.names

    @property
    def has_rows(self) -> bool:
        return bool(len(self._head))

    @property
    def decimal(self) -> str:
        return "," if (self.options.decimal or self._typist.shown) == "," else "."

    def fits(self, size: int) -> bool:
        """Whether the unpacked table has at most so many bytes."""
        if self._size is None:
            total = 0
            for source in self._sources:
                measure = getattr(readers.module_of(source), "size", None)
                total += measure(source) if measure else source.size(size - total)
                if total > size:
                    return False
            self._size = total
        return self._size <= size

    def parts(self) -> Iterator[TablePart]:
        """The parts that have cases."""
        return (part for part in self.all_parts() if len(part))

    def all_parts(self) -> Iterator[TablePart]:
        return (TablePart(rows, self._typist) for rows in self._rows())

    def survey(
        self, domains: Mapping[str, Domain | None], categories: Container[str], model: Model | None
    ) -> Iterator[TablePart]:
        """`parts`, which settles on the way how `frame` is to read these columns."""
        pieces = self._typist.survey(self._requests(domains, categories, model).values())
        return (TablePart(cells, self._typist) for cells in pieces)

    def frame_for(
        self, domains: Mapping[str, Domain | None], models: Sequence[Model]
    ) -> pd.DataFrame:
        """Each column is read for the last model that tests it."""
        requests = self._requests(domains, (), models[-1] if models else None)
        for model in models:
            tested = {name: domain for name, domain in domains.items() if name in model.inputs}
            requests |= self._requests(tested, (), model)
        frame = self._frame(requests)
        for name in frame.attrs.get(SCALES, ()):
            scales = {m.attribute[name].scale or Scale.PERCENT for m in models if name in m.inputs}
            if len(scales) > 1:
                raise RulebridgeError(
                    f"the two rule sets do not read the percent cells of {quote(name)} alike",
                    "declare it a `percent` in both, or a `fraction` in both",
                )
        return frame

    def describe(self) -> list[str]:
        """A line for each type, with the columns that have been read as that."""
        return self._typist.describe()

    def _frame(self, requests: Mapping[str, Job]) -> pd.DataFrame:
        self.hold()
        by_file = [_joined(list(own)) for _, own in groupby(self._pieces(), lambda c: c.path)]
        alone = len(by_file) == 1
        files = by_file or [self._head]
        return stacked([self._typist.frame(cells, requests, whole=alone) for cells in files])

    def hold(self) -> None:
        """Read the table whole, so that nothing has to be read twice."""
        if self._held is not None:
            return
        # Measuring a packed file means unpacking it, which can wait until it swells unusually.
        packed = [s.home for s in self._sources if s.packing and isinstance(s.home, Path)]
        room = min(_USUAL_RATIO * sum(path.stat().st_size for path in packed), limits.MAX_BYTES)
        measured = self.format not in ("csv", "tsv", "jsonl")
        if measured:
            self._check_size()
        held = []
        for cells in chain.from_iterable(map(self._read, self._sources)):
            held.append(cells)
            if not measured and (room := room - cells.size) < 0:
                self._check_size()
                measured = True
        self._held = held

    def _check_size(self) -> None:
        if not self.fits(limits.MAX_BYTES):
            raise limits.too_large(self.path)

    def _pieces(self) -> Iterator[RawTable]:
        """The cases, part by part."""
        return (cases for rows in self._rows() if len(cases := rows.cases()))

    def _rows(self) -> Iterator[RawTable]:
        layout, no_cases, done = self._layout, list[int](), 0
        for rows in self._held or chain.from_iterable(map(self._read, self._sources)):
            if rows.is_case is not None:
                no_cases += (done + np.flatnonzero(~rows.is_case)).tolist()
            done += len(rows)
            if len(rows):
                yield layout.fit(rows)
        if no_cases:
            self.is_case = np.ones(done, bool)
            self.is_case[no_cases] = False

    def _read(self, source: InputFile) -> Iterator[RawTable]:
        read = partial(readers.module_of(source).read, source)
        may_have_others = readers.format_of(source) in _LAID_OUT and not self.options.has_only_cases
        last_skipped = max((lines[-1] for lines in self.options.skipped), default=0)
        for rows in extra_rows.marked(read, source.options) if may_have_others else read():
            if len(self._sources) > 1 and len(rows) and rows.lines[0] < last_skipped:
                raise RulebridgeError(
                    f"{self.path} has several files, in which only rows above the cases can be "
                    "skipped: the same numbers further down would be other rows in each",
                    "delete those rows from the files, or read one file at a time",
                )
            yield with_partition(rows, source.partition)

    @cached_property
    def _layout(self) -> Layout:
        is_alone = self._held is None and len(self._sources) == 1
        if is_alone and (self.format not in _IN_PARTS or self.fits(limits.PART_BYTES)):
            self.hold()
        return Layout.of(
            self._telling(),
            any_keys=self.format == "jsonl",
            rename_duplicates=self.options.rename_duplicates,
        )

    def _telling(self) -> Iterator[RawTable]:
        """As much of each file as it takes to know its columns, and to find the first rows."""
        for pieces in [self._held] if self._held else map(self._read, self._sources):
            for cells in pieces:
                if self._first is None or not len(self._first):
                    self._first = cells.cases()
                yield cells
                if not (self._held or cells.open_ended) and len(self._first):
                    break

    @cached_property
    def _head(self) -> RawTable:
        layout = self._layout
        assert self._first is not None
        return layout.fit(self._first)

    @cached_property
    def _typist(self) -> TypeInference:
        return TypeInference(self.path, self._head, self.options, self._pieces)


def _joined(pieces: list[RawTable]) -> RawTable:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    columns = [
        RawColumn(
            own[0].heading,
            pa.chunked_array(c for o in own for c in o.cells.chunks),
            own[0].declared,
        )
        for own in zip(*(cells.columns for cells in pieces), strict=True)
    ]
    return replace(first, columns=columns, lines=first.lines.append([c.lines for c in pieces[1:]]))


def inputs_of(models: Sequence[Model]) -> dict[str, Domain]:
    """The columns that any of `models` test, and what each must hold."""
    domains: dict[str, Domain] = {}
    for model in models:
        domains |= {
            n: d for n, d in model.inputs.items() if domains.get(n, Domain.ANY) is Domain.ANY
        }
    return domains


def _values_of(model: Model) -> dict[str, tuple[Value, ...]]:
    values = {name: model.known_values[name] for name in model.inputs}
    return values | {model.target.name: model.target.classes}
