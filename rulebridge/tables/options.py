"""How a file is to be read."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError, choose, quote, require_text

_ROWS = re.compile(r"(\d{1,15})(-(\d{1,15})?)?", re.ASCII)


@dataclass(frozen=True)
class ReadOptions:
    """`read_table` says what each means."""

    format: str | None = None
    sheet: str | int | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None
    dates: tuple[str, ...] = ()
    case: str | None = None
    rename_duplicates: bool = False
    skip_rows: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_text(
            format=self.format,
            separator=self.separator,
            encoding=self.encoding,
            date_format=self.date_format,
        )
        if self.decimal is not None:
            choose(self.decimal, dict.fromkeys(".,"), "decimal mark")
        if self.case is not None:
            choose(self.case, dict.fromkeys(["merge", "keep"]), "way to treat letter case")
        try:
            "\n".encode(self.encoding)
        except (LookupError, ValueError):
            raise RulebridgeError(
                f"there is no text encoding {quote(self.encoding)}", "try utf-8, utf-16 or cp1252"
            ) from None
        self.skipped  # noqa: B018 - parsing `skip_rows` checks it

    @cached_property
    def skipped(self) -> list[range]:
        """The numbers of the lines, or of a sheet's rows, to skip."""
        return [_row_numbers(text.strip()) for item in self.skip_rows for text in item.split(",")]

    @property
    def has_only_cases(self) -> bool:
        """Whether `--skip-rows 0` says that no row is to be taken for a total or the like."""
        return range(1) in self.skipped

    def skips(self, line: int) -> bool:
        return any(line in numbers for numbers in self.skipped)


def _row_numbers(text: str) -> range:
    if match := _ROWS.fullmatch(text):
        first, dash, last = match.groups()
        if not last:
            last = sys.maxsize - 1 if dash else first
        if int(first) <= int(last):
            return range(int(first), int(last) + 1)
    raise RulebridgeError(
        f"{quote(text)} does not say which rows to skip",
        "give their numbers from 1, like `2`, `2-3`, or `40-` for all from there on",
    )


def as_names(names: Iterable[Any] | str | int | None) -> tuple[str, ...]:
    """An option that lists names, given as a list or as one name."""
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(map(str, names))
