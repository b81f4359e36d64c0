"""A file that is being imported, and the errors, notes and caveats that point into it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from rulebridge._support.diagnostics import (
    LINE_END,
    Diagnostic,
    RulebridgeError,
    RuleTextError,
    Span,
    log,
)
from rulebridge.model import Attribute

#: A stretch of the text, a line's number from 1, words such as "cell C7", or the whole file.
Place = Span | int | str | None


class Misfit(Exception):
    """Code that no rule can say. The arguments are the cause and a hint; `Source.at` places it."""


class Refused(Exception):
    """The same at `origin`: a node of the reader's own tree, or a `Place`.

    It is cheap, unlike an error that shows its line, so a reader may try and fail.
    """

    def __init__(self, origin: Any, message: str, help: str) -> None:
        self.origin, self.message, self.help = origin, message, help


@contextmanager
def refused_at(origin: Any) -> Iterator[None]:
    """Raise a `Misfit` again as `Refused` at this origin."""
    try:
        yield
    except Misfit as error:
        raise Refused(origin, *error.args) from None


@dataclass(frozen=True)
class Source:
    filename: str
    #: Without a byte-order mark. It is empty for a binary format, which has `data`.
    text: str = ""
    data: bytes = b""
    #: The columns of a table that the user has given, for what the file does not say.
    columns: Mapping[str, Attribute] = field(default_factory=dict)
    #: How rules may declare one of those columns. It leaves out values that may be private.
    declaration: Callable[[str], Attribute] | None = None
    #: What the user has said that the target is called, and which SQL dialect this is.
    target: str | None = None
    dialect: str | None = None
    #: The name or number of the sheet that holds the rules, if the user has given it.
    sheet: str | int | None = None
    #: Each caveat so far, with its place, by its message.
    caveats: dict[str, str] = field(default_factory=dict)
    _noted: set[str] = field(default_factory=set, init=False)

    def note(self, place: Place, message: str) -> None:
        """Tell of something that changes no answer."""
        log.warning(f"{self.where(place)}: {message}")

    def note_once(self, place: Place, message: str) -> None:
        """The same, but each message is given only at its first place."""
        if message not in self._noted:
            self._noted.add(message)
            self.note(place, message)

    def caveat(self, place: Place, message: str) -> None:
        """Tell that the rules leave something out, or may answer otherwise than the file.

        No proof is then claimed about the file. Each message is given once, at its first place.
        """
        if message not in self.caveats:
            self.caveats[message] = f"{self.where(place)}: {message}"
            self.note(place, message)

    def error(self, place: Place, message: str, help: str, code: str = "import") -> RulebridgeError:
        if isinstance(place, int):
            starts = [0, *(end.end() for end in LINE_END.finditer(self.text))]
            start = starts[min(max(place, 1), len(starts)) - 1]
            line = LINE_END.split(self.text[start:], maxsplit=1)[0]
            place = Span(start + len(line) - len(line.lstrip()), start + len(line))
        if isinstance(place, Span):
            mistake = Diagnostic(code, message, place, help)
            return RuleTextError(mistake.render(self.text, self.filename), [mistake])
        return RulebridgeError(f"{self.where(place)}: {message}", help)

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Report a `Misfit` at this place."""
        try:
            yield
        except Misfit as error:
            raise self.error(place, *error.args) from None

    def where(self, place: Place) -> str:
        if isinstance(place, Span):
            place = len(LINE_END.findall(self.text, 0, place.start)) + 1
        if place is None:
            return self.filename
        return f"{self.filename}, {spell_place(place)}"


def spell_place(place: int | str) -> str:
    return f"line {place}" if isinstance(place, int) else place
