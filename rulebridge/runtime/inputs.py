"""What a table holds that the rules do not expect.

Text compares exactly, so a misspelt value or an empty column quietly takes another rule. Such
columns are reported. Where the rules cannot have been meant for the table as it is, the run stops.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, count, listing, log, quote
from rulebridge.model import Domain, Kind, Model, Value, canonical
from rulebridge.tables.columns import Categories, Column, Floats, looks, missing_in, read_column
from rulebridge.tables.comparisons import holds_ids
from rulebridge.tables.frames import series_of
from rulebridge.tables.texts import Texts

#: So many unknown values of a column are counted one by one, and the others together.
_MOST_KEPT = 1000
_FIRST_ROWS = 1000
#: Above so many rows, text that seldom repeats is tested without being listed.
_LEAST_ROWS, _LEAST_ROWS_IF_NAMED = 100, 1000


@dataclass
class _Values:
    """The values of one column that have been seen so far."""

    #: Those that the rules test for, and all that they know.
    named: Collection[Value]
    known: Collection[Value]
    #: Whether any other value is unknown. If not, only those that look like a named one are.
    is_listed: bool
    seen: set[Value] = field(default_factory=set)
    unknown: Counter[Value] = field(default_factory=Counter)
    unknown_rows: int = 0
    #: For an unknown value, the named one from which it differs only in letter case or padding.
    meant: dict[Value, Value] = field(default_factory=dict)

    def add(self, column: Categories, weights: Floats | None) -> None:
        if isinstance(column, Texts) and not self.is_listed:
            alike = np.flatnonzero(column.like(self.named))
            column, weights = column[alike], None if weights is None else weights[alike]
        # Mostly all values are known ones, and the first rows show that each of them occurs.
        first = zip(column.values, column[:_FIRST_ROWS].totals(), strict=True)
        self.seen.update(value for value, rows in first if rows and value in self.known)
        if self.seen.issuperset(column.values):
            return
        named = {looks(value): value for value in self.named if isinstance(value, str)}
        for cell, rows in zip(column.values, column.totals(weights).tolist(), strict=True):
            if not rows:
                continue
            value = cell if isinstance(cell, str) else canonical(cell)
            if value in self.known:
                self.seen.add(value)
                continue
            if named and (meant := named.get(looks(value))) is not None:
                self.meant[value] = meant
            elif not self.is_listed:
                continue
            self.unknown_rows += int(rows)
            if value in self.unknown or len(self.unknown) < _MOST_KEPT:
                self.unknown[value] += int(rows)

    def described(self) -> str:
        commonest = sorted(self.unknown.items(), key=lambda each: (-each[1], str(each[0])))
        text = listing((f"{quote(value)} ({count(rows, 'row')})" for value, rows in commonest), 5)
        pairs = [f"{quote(value)} is not {quote(meant)}" for value, meant in self.meant.items()]
        return f"{text}; text compares exactly, so {listing(pairs, 3)}" if pairs else text


class InputCheck:
    """Takes the columns that the rules test, part by part.

    `names` are all columns of the table. `case` is the option of that name; near misses stop the
    run only where it is None. `target` names the true classes, if they are read too.
    """

    def __init__(
        self, model: Model, names: Collection[str], case: str | None, target: str | None = None
    ) -> None:
        self._model, self._names, self._case = model, names, case
        self._values = {
            name: _Values(model.named_values[name], set(known), bool(model.attribute[name].values))
            for name, known in model.known_values.items()
            if known and name in model.inputs
        }
        self._target = None if target in model.inputs or model.target.is_number else target
        if self._target is not None:
            classes = model.target.classes
            self._values[self._target] = _Values(classes, set(classes), is_listed=False)
        self._filled: set[str] = set()
        self._rows: Counter[str] = Counter()

    @property
    def categories(self) -> dict[str, Collection[Value]]:
        """The columns whose values matter, and the known ones. Of others, only emptiness does."""
        return {name: values.known for name, values in self._values.items()}

    def add(self, columns: Mapping[str, Column], weights: Floats | None = None) -> None:
        """`weights` say how many rows each row stands for."""
        for name, column in columns.items():
            self._rows[name] += len(column) if weights is None else int(weights.sum())
            if name not in self._filled and not _is_empty(column):
                self._filled.add(name)
            if isinstance(column, Categories) and name in self._values:
                self._values[name].add(column, weights)

    def doubt(self) -> RulebridgeError | None:
        """Why the run must stop, unless later rows settle it."""
        for name, word in self._model.bare_words:
            if word in self._names and name in self._values and word not in self._values[name].seen:
                return RulebridgeError(
                    f"a rule compares {quote(name)} with the text {quote(word)}, which no cell "
                    "holds, but the table has a column of that name",
                    f"to compare the two columns, write the name in backticks, as `{word}`; "
                    f'if the text is meant, write "{word}" in quotes',
                )
        for name, values in self._values.items() if self._case is None else ():
            for value, meant in values.meant.items():
                if meant not in values.seen:
                    return RulebridgeError(
                        f"the rules name {quote(meant)}, but column {quote(name)} has it only in "
                        f"another letter case or with padding, such as {quote(value)}",
                        "pass `--case merge` to read a file's cells as the rules spell them, or "
                        "`--case keep` to compare exactly, as an export does",
                    )
        return None

    def raise_doubt(self) -> None:
        if error := self.doubt():
            raise error

    def unknown(self) -> dict[str, str]:
        """For each tested column that has unknown values, the commonest with their rows."""
        return {
            name: values.described()
            for name, values in self._values.items()
            if values.unknown and name != self._target
        }

    def unknown_rows(self, name: str) -> int:
        return self._values[name].unknown_rows

    def has_near_miss(self, name: str) -> bool:
        """Whether a value differs from one that the rules name only in letter case or padding."""
        return bool(self._values[name].meant)

    def finish(self) -> None:
        """Stop, or report each column that is not as the rules expect."""
        self.raise_doubt()
        for name, described in self.unknown().items():
            log.warning(
                f"column {quote(name)} has a value that the rules do not know in "
                f"{self._values[name].unknown_rows:,} of {count(self._rows[name], 'row')}: "
                f"{described}"
            )
        for name in self._model.inputs:
            # In a single row, a missing value is nothing to remark on.
            if self._rows[name] > 1 and name not in self._filled:
                log.warning(f"column {quote(name)} is empty in all {self._rows[name]:,} rows")


def refuse_doubts(
    model: Model, frame: pd.DataFrame, names: Collection[str], case: str | None
) -> None:
    """For a frame that has been read from a table with the columns `names`."""
    check = InputCheck(model, names, case)
    for name, series in series_of(frame, check.categories).items():
        if model.inputs[name] is Domain.TEXT:
            check.add({name: read_input(model, name, series)})
    check.raise_doubt()


def read_input(model: Model, name: str, series: pd.Series) -> Column:
    is_text = model.attribute[name].kind is Kind.TEXT and model.inputs[name] is Domain.TEXT
    # Values that the rules name are checked for near misses, so it takes more rows to gain time.
    is_long = len(series) > (_LEAST_ROWS_IF_NAMED if model.known_values[name] else _LEAST_ROWS)
    if is_text and is_long and (texts := Texts.if_varied(series)) is not None:
        return texts
    attribute = replace(model.attribute[name], values=model.known_values[name])
    return read_column(
        series, attribute, model.inputs[name], has_ids=is_text and holds_ids(model, name)
    )


def _is_empty(column: Column) -> bool:
    """The first rows nearly always settle it."""
    return bool(np.all(missing_in(column[:_FIRST_ROWS])) and np.all(missing_in(column)))
