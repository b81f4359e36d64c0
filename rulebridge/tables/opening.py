"""A table in files of any format, read whole or in parts with the same result."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge.ast import Domain, Model, Value
from rulebridge.diagnostics import RulebridgeError, log, quote
from rulebridge.tables import formats, limits
from rulebridge.tables.cells import Cells, Column
from rulebridge.tables.frames import stacked
from rulebridge.tables.layout import Layout, with_partition
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.places import find_column
from rulebridge.tables.readings import Request
from rulebridge.tables.source import Origin, Source, sources_of
from rulebridge.tables.typist import Job, Typist

#: The formats that are read part by part.
_IN_PARTS = ("csv", "tsv", "parquet", "jsonl")
_USUAL_RATIO = 20


def open_file(origin: Origin, options: ReadOptions = ReadOptions()) -> "TableFile":  # noqa: B008
    """A file, a folder, a glob, `-` for standard input, or a file object."""
    return TableFile(*sources_of(origin, options), options)


class Reader:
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

    def _requests(
        self, domains: Mapping[str, Domain | None], categories: Container[str], model: Model | None
    ) -> dict[str, Job]:
        known = {} if model is None else _values_of(model)
        requests = {}
        for name, domain in domains.items():
            # One column does not stand for two that differ only in case.
            position = self._position(name, taken=domains)
            free = name in categories or domain is Domain.ANY
            request = Request(None if free else domain, name in categories, known.get(name))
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


class Part(Reader):
    """Some rows of a table, typed as the whole of it is."""

    def __init__(self, cells: Cells, typist: Typist) -> None:
        self.cells, self.path, self.names = cells, cells.path, cells.names
        self._typist = typist

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: np.ndarray) -> "Part":
        return Part(self.cells.take(rows), self._typist)

    def _frame(self, requests: Mapping[str, Job]) -> pd.DataFrame:
        return self._typist.frame(self.cells, requests, whole=False)


class TableFile(Reader):
    def __init__(self, path: str, sources: list[Source], options: ReadOptions) -> None:
        self.path, self.options, self._sources = path, options, sources
        self.case = options.case
        self.format = formats.format_of(sources[0])
        if options.sheet is not None and self.format != "xlsx":
            raise RulebridgeError(f"{path} is no workbook", "leave out `--sheet`")
        #: All of the table, once it has been read whole.
        self._held: list[Cells] | None = None
        self._first: Cells | None = None
        self._size: int | None = None

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        sources = self._sources
        if self.format == "c45":
            sources = [own for s in sources for own in formats.module_of(s).pair_of(s)]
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
                measure = getattr(formats.module_of(source), "size", None)
                total += measure(source) if measure else source.size(size - total)
                if total > size:
                    return False
            self._size = total
        return self._size <= size

    def parts(self) -> Iterator[Part]:
        return (Part(cells, self._typist) for cells in self._pieces())

    def survey(
        self, domains: Mapping[str, Domain | None], categories: Container[str], model: Model | None
    ) -> Iterator[Part]:
        """`parts`, which settles on the way how `frame` is to read these columns."""
        pieces = self._typist.survey(self._requests(domains, categories, model).values())
        return (Part(cells, self._typist) for cells in pieces)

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
        for cells in chain.from_iterable(map(_read, self._sources)):
            held.append(cells)
            if not measured and (room := room - cells.size) < 0:
                self._check_size()
                measured = True
        self._held = held

    def _check_size(self) -> None:
        if not self.fits(limits.MAX_BYTES):
            raise limits.too_large(self.path)

    def _pieces(self) -> Iterator[Cells]:
        layout = self._layout
        pieces = self._held or chain.from_iterable(map(_read, self._sources))
        return (layout.fit(cells) for cells in pieces if len(cells))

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

    def _telling(self) -> Iterator[Cells]:
        """As much of each file as it takes to know its columns, and to find the first rows."""
        for pieces in [self._held] if self._held else map(_read, self._sources):
            for cells in pieces:
                if self._first is None or not len(self._first):
                    self._first = cells
                yield cells
                if not (self._held or cells.open_ended) and len(self._first):
                    break

    @cached_property
    def _head(self) -> Cells:
        layout = self._layout
        assert self._first is not None
        return layout.fit(self._first)

    @cached_property
    def _typist(self) -> Typist:
        return Typist(self.path, self._head, self.options, self._pieces)


def _read(source: Source) -> Iterator[Cells]:
    for cells in formats.module_of(source).read(source):
        yield with_partition(cells, source.partition)


def _joined(pieces: list[Cells]) -> Cells:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    columns = [
        Column(
            own[0].heading,
            pa.chunked_array(c for o in own for c in o.cells.chunks),
            own[0].declared,
        )
        for own in zip(*(cells.columns for cells in pieces), strict=True)
    ]
    return replace(first, columns=columns, lines=first.lines.append([c.lines for c in pieces[1:]]))


def _values_of(model: Model) -> dict[str, tuple[Value, ...]]:
    values = {name: model.known_values[name] for name in model.inputs}
    return values | {model.target.name: model.target.classes}
