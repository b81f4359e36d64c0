"""A table in files of any format, read whole or in parts with the same result."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.model import Domain, Model, Scale
from rulebridge.tables import limits, readers
from rulebridge.tables.columns import SCALES, find_column
from rulebridge.tables.frames import stacked
from rulebridge.tables.inference import TypeInference
from rulebridge.tables.inference.parsing import ColumnRequest
from rulebridge.tables.lacking import refuse_misread_names
from rulebridge.tables.merging import with_pairs_merged
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import RawColumn, RawTable
from rulebridge.tables.readers.extra_rows import with_extra_rows_marked
from rulebridge.tables.readers.input_file import InputFile, Origin, input_files
from rulebridge.tables.readers.schema import Schema, with_partition

#: Compressed text seldom grows more than this when it is unpacked.
_USUAL_RATIO = 20


@dataclass(frozen=True)
class ColumnSelection:
    """The columns to read, and their domains. Where a domain is None, the table decides it."""

    domains: Mapping[str, Domain | None]
    #: Columns that stay text unless they hold booleans, or numbers that lose nothing as such.
    categories: Container[str] = ()
    #: Where values in another letter case are merged, they take the spelling of these rules.
    model: Model | None = None

    @classmethod
    def of(
        cls, model: Model, target: str | None = None, weights: str | None = None
    ) -> "ColumnSelection":
        """What it takes to run rules, and to score them."""
        domains = dict(model.inputs)
        if weights is not None:
            domains[weights] = Domain.NUMBER
        if target is not None:
            domains[target] = model.target.domain
        return cls(domains, (), model)

    def only(self, names: Iterable[str]) -> "ColumnSelection":
        return replace(self, domains={name: self.domains[name] for name in names})


def inputs_of(models: Sequence[Model]) -> dict[str, Domain]:
    """The columns that any of `models` read, and what each must hold."""
    domains: dict[str, Domain] = {}
    for model in models:
        for name, domain in model.inputs.items():
            if domains.get(name, Domain.ANY) is Domain.ANY:
                domains[name] = domain
    return domains


class OpenTable(ABC):
    """A file, a part of one, or a table in a database: whatever columns can be read from."""

    #: What messages call it. That holds no part of a URL.
    path: str
    names: list[str]
    #: What the user has said of values in another letter case: "merge", "keep" or nothing.
    case: str | None = None

    @abstractmethod
    def read(self, selection: ColumnSelection) -> pd.DataFrame:
        """The selected columns, indexed by line or row."""

    def frame(
        self,
        domains: Mapping[str, Domain | None],
        categories: Container[str] = (),
        model: Model | None = None,
    ) -> pd.DataFrame:
        return self.read(ColumnSelection(domains, categories, model))

    def frame_for(
        self, domains: Mapping[str, Domain | None], models: Sequence[Model]
    ) -> pd.DataFrame:
        """`frame`, for any number of models."""
        return self.frame(domains, model=models[-1] if models else None)

    def all_columns(
        self, models: Sequence[Model], declared: Mapping[str, Domain] | None = None
    ) -> pd.DataFrame:
        """The whole table, indexed from 0. `declared` has domains beyond those of the inputs."""
        domains = {**inputs_of(models), **(declared or {})}
        frame = self.frame_for({name: domains.get(name) for name in self.names}, models)
        frame.index = pd.RangeIndex(len(frame))
        return frame

    def check_names(self, model: Model, wanted: Iterable[str] | None = None) -> None:
        """Say so if the table lacks an input because the rule text has a likely slip."""
        refuse_misread_names(
            model, model.inputs if wanted is None else wanted, self.names, self.path
        )

    def resolve(self, name: str) -> str:
        """The header's spelling of `name`, which may be in another letter case."""
        return self.names[self.position(name)]

    def position(self, name: str, taken: Container[str] = ()) -> int:
        """Find a column. One in another letter case will do, unless its name is `taken`."""
        alike = self._positions_in_any_case.get(name.casefold(), [])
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
    def _positions_in_any_case(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name.casefold(), []).append(position)
        return positions


def _requests(table: OpenTable, selection: ColumnSelection) -> dict[str, ColumnRequest]:
    model, known, attributes = selection.model, {}, {}
    if model is not None:
        known = {name: model.known_values[name] for name in model.inputs}
        if model.picks_a_class:
            known[model.target.name] = model.target.classes
        attributes = dict(model.attribute)
        table.check_names(model, selection.domains)
    requests = {}
    for name, domain in selection.domains.items():
        position = table.position(name, taken=selection.domains)
        is_category = name in selection.categories
        wanted = None if is_category or domain is Domain.ANY else domain
        requests[name] = ColumnRequest(
            position, wanted, is_category, known.get(name), attributes.get(name)
        )
    return requests


def _merged(frame: pd.DataFrame, models: Iterable[Model | None], case: str | None) -> pd.DataFrame:
    for model in models:
        if model is not None and case == "merge":
            frame = with_pairs_merged(frame, model)
    return frame


class TablePart(OpenTable):
    """Some rows of a file, typed as the whole of it is.

    `cells` has the cases among them, and `rows` has the totals and repeated headers too.
    """

    def __init__(self, rows: RawTable, inference: TypeInference, case: str | None) -> None:
        self.rows, self.cells = rows, rows.cases()
        self.path, self.names, self.case = rows.path, rows.names, case
        self._inference = inference

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: np.ndarray) -> "TablePart":
        return TablePart(self.cells.take(rows), self._inference, self.case)

    def read(self, selection: ColumnSelection) -> pd.DataFrame:
        frame = self._inference.frame(self.cells, _requests(self, selection), is_whole=False)
        return _merged(frame, [selection.model], self.case)


def open_file(origin: Origin, options: ReadOptions = ReadOptions()) -> "TableFile":  # noqa: B008
    """Open a file, a folder, a glob, `-` for standard input, or a file object."""
    return TableFile(*input_files(origin, options), options)


class TableFile(OpenTable):
    def __init__(self, path: str, files: list[InputFile], options: ReadOptions) -> None:
        self.path, self.options, self._files = path, options, files
        self.case = options.case
        self.format = readers.format_of(files[0])
        if options.sheet is not None and self.format != "xlsx":
            raise RulebridgeError(f"{path} is no workbook", "leave out `--sheet`")
        if options.skip_rows and self.format not in readers.LAID_OUT:
            raise RulebridgeError(f"{path} is no text table or sheet", "leave out `--skip-rows`")
        #: Of all rows, whether each is a case, once they have been read. None if all are.
        self.is_case: np.ndarray | None = None
        #: All parts, once the table is held in memory.
        self._held: list[RawTable] = []
        #: The first part that has cases, or else the last.
        self._first: RawTable | None = None
        self._size: int | None = None

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        files = self._files
        if self.format == "c45":
            files = [own for file in files for own in readers.module_of(file).pair_of(file)]
        return [file.home for file in files if isinstance(file.home, Path)]

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        return self._head.names

    @property
    def has_rows(self) -> bool:
        return len(self._head) > 0

    @property
    def decimal(self) -> str:
        return "," if (self.options.decimal or self._inference.proven_marks) == "," else "."

    def describe(self) -> list[str]:
        """A line for each type, with the columns that have been read as that."""
        return self._inference.describe()

    def fits(self, size: int) -> bool:
        """Whether the unpacked table has at most so many bytes."""
        if self._size is None:
            total = 0
            for file in self._files:
                measure = getattr(readers.module_of(file), "size", None)
                total += measure(file) if measure else file.size(most=size - total)
                if total > size:
                    return False
            self._size = total
        return self._size <= size

    def parts(self) -> Iterator[TablePart]:
        """The parts that have cases."""
        return filter(len, self.all_parts())

    def all_parts(self) -> Iterator[TablePart]:
        return (TablePart(rows, self._inference, self.case) for rows in self._fitted_parts())

    def survey(self, selection: ColumnSelection) -> Iterator[TablePart]:
        """Yield the `parts`, and settle on the way how the selected columns are to be read."""
        parts = self._inference.survey(_requests(self, selection).values())
        return (TablePart(cases, self._inference, self.case) for cases in parts)

    def read(self, selection: ColumnSelection) -> pd.DataFrame:
        return _merged(self._read_whole(_requests(self, selection)), [selection.model], self.case)

    def frame_for(
        self, domains: Mapping[str, Domain | None], models: Sequence[Model]
    ) -> pd.DataFrame:
        """Each column is read for the last model that tests it."""
        requests = _requests(self, ColumnSelection(domains, (), models[-1] if models else None))
        for model in models:
            tested = {name: domain for name, domain in domains.items() if name in model.inputs}
            requests |= _requests(self, ColumnSelection(tested, (), model))
        frame = self._read_whole(requests)
        for name in frame.attrs.get(SCALES, ()):
            scales = {m.attribute[name].scale or Scale.PERCENT for m in models if name in m.inputs}
            if len(scales) > 1:
                raise RulebridgeError(
                    f"the two rule sets do not read the percent cells of {quote(name)} alike",
                    "declare it a `percent` in both, or a `fraction` in both",
                )
        return _merged(frame, models, self.case)

    def all_columns(
        self, models: Sequence[Model], declared: Mapping[str, Domain] | None = None
    ) -> pd.DataFrame:
        """Each case is indexed by its number among all rows."""
        self.hold()
        frame = super().all_columns(models, declared)
        if self.is_case is not None:
            frame.index = pd.Index(np.flatnonzero(self.is_case))
        # It refers back to this table, whose cells would stay until the next garbage collection.
        del self._inference
        return frame

    def hold(self) -> None:
        """Keep the table in memory, so that nothing has to be read twice."""
        if self._held:
            return
        # To measure compressed text means to unpack it, which can wait until it swells unusually.
        is_measured = self.format not in ("csv", "tsv", "jsonl")
        if is_measured:
            self._check_size()
        packed = [f.home for f in self._files if f.compression and isinstance(f.home, Path)]
        room = min(_USUAL_RATIO * sum(path.stat().st_size for path in packed), limits.MAX_BYTES)
        held = []
        for part in self._raw_parts():
            held.append(part)
            if is_measured:
                continue
            room -= sum(column.cells.nbytes for column in part.columns)
            if room < 0:
                self._check_size()
                is_measured = True
        self._held = held

    def _check_size(self) -> None:
        if not self.fits(limits.MAX_BYTES):
            raise limits.too_large(self.path)

    def _read_whole(self, requests: Mapping[str, ColumnRequest]) -> pd.DataFrame:
        self.hold()
        by_file = groupby(self._case_parts(), key=lambda part: part.path)
        tables = [_concatenated(list(parts)) for _, parts in by_file]
        is_whole = len(tables) == 1
        frames = [
            self._inference.frame(table, requests, is_whole=is_whole)
            for table in tables or [self._head]
        ]
        return stacked(frames)

    def _case_parts(self) -> Iterator[RawTable]:
        return filter(len, (rows.cases() for rows in self._fitted_parts()))

    def _fitted_parts(self) -> Iterator[RawTable]:
        """The parts that have rows, each with the table's columns. At the end, set `is_case`."""
        schema, done = self._schema, 0
        extra_rows: list[int] = []
        for part in self._held or self._raw_parts():
            if part.is_case is not None:
                extra_rows += (done + np.flatnonzero(~part.is_case)).tolist()
            done += len(part)
            if len(part):
                yield schema.fit(part)
        if extra_rows:
            self.is_case = np.ones(done, bool)
            self.is_case[extra_rows] = False

    def _raw_parts(self) -> Iterator[RawTable]:
        return chain.from_iterable(map(self._parts_of, self._files))

    def _parts_of(self, file: InputFile) -> Iterator[RawTable]:
        read = partial(readers.module_of(file).read, file)
        if readers.format_of(file) in readers.LAID_OUT and not self.options.has_only_cases:
            parts = with_extra_rows_marked(read, file.options)
        else:
            parts = read()
        last_skipped = max((lines[-1] for lines in self.options.skipped), default=0)
        for part in parts:
            if len(self._files) > 1 and len(part) and part.lines[0] < last_skipped:
                raise RulebridgeError(
                    f"{self.path} has several files, in which only rows above the cases can be "
                    "skipped: the same numbers further down would be other rows in each",
                    "delete those rows from the files, or read one file at a time",
                )
            yield with_partition(part, file.partition)

    @cached_property
    def _schema(self) -> Schema:
        is_one_file = not self._held and len(self._files) == 1
        if is_one_file and (self.format not in readers.IN_PARTS or self.fits(limits.PART_BYTES)):
            self.hold()
        return Schema(
            self._opening_parts(),
            may_differ=self.format == "jsonl",
            rename_duplicates=self.options.rename_duplicates,
        )

    def _opening_parts(self) -> Iterator[RawTable]:
        """As much of each file as it takes to know its columns, and to find the first cases."""
        for parts in [self._held] if self._held else map(self._parts_of, self._files):
            for part in parts:
                if self._first is None or not len(self._first):
                    self._first = part.cases()
                yield part
                if len(self._first) and not self._held and not part.open_ended:
                    break

    @cached_property
    def _head(self) -> RawTable:
        schema = self._schema  # this finds `_first`
        assert self._first is not None
        return schema.fit(self._first)

    @cached_property
    def _inference(self) -> TypeInference:
        return TypeInference(self.path, self._head, self.options, self._case_parts)


def _concatenated(parts: list[RawTable]) -> RawTable:
    first, later = parts[0], parts[1:]
    if not later:
        return first
    columns = []
    for position, column in enumerate(first.columns):
        chunks = [chunk for part in parts for chunk in part.columns[position].cells.chunks]
        columns.append(RawColumn(column.heading, pa.chunked_array(chunks), column.declared))
    return replace(first, columns=columns, lines=first.lines.append([part.lines for part in later]))
