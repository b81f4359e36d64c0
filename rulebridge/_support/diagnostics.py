"""Errors and notes for people: what is wrong, where, and what to do."""

import difflib
import logging
import re
import threading
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

#: Warnings are notes about the input; info messages report progress.
log = logging.getLogger("rulebridge")

LINE_END = re.compile(r"\r\n|\r|\n")
_EXCERPT_WIDTH = 120
# `Path` makes one slash of a URL's two. A password may hold an `@`, so the last one ends it.
_PASSWORD = re.compile(r"(\w\w:[/\\]+[^\s:/]*:).{1,999}(?=@)|(\b(?:password|pwd)=)[^\s`]+", re.I)


def without_passwords(text: str) -> str:
    """A database's URL may be typed where a path or a name belongs, and messages repeat those."""
    return _PASSWORD.sub(r"\1\2***", text)


@contextmanager
def muted() -> Iterator[None]:
    """Drop the notes and the progress of this thread, for work that the user will not see."""
    thread = threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread or getattr(record, "lasting", False)

    log.addFilter(is_from_elsewhere)
    try:
        yield
    finally:
        log.removeFilter(is_from_elsewhere)


class RulebridgeError(ValueError):
    """Bad input. The message gives the cause and, after `help:`, what to do."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(without_passwords(message if help is None else f"{message}\nhelp: {help}"))


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of source text, as offsets in characters."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One mistake in a source text."""

    code: str
    message: str
    span: Span
    help: str

    def render(self, text: str, filename: str, severity: str = "error") -> str:
        """Show the mistake with its line, underlined."""
        *above, before = LINE_END.split(text[: self.span.start])
        rest = LINE_END.split(text[self.span.start :], maxsplit=1)[0]
        number, column = len(above) + 1, len(before) + 1
        if len(before) > _EXCERPT_WIDTH:
            before = "..." + before[-_EXCERPT_WIDTH:]
        rest = shorten(rest, _EXCERPT_WIDTH)
        width = max(1, min(self.span.end - self.span.start, len(rest)))
        line = "".join(char if char.isprintable() else " " for char in before + rest)
        margin = " " * len(str(number))
        return (
            f"{severity}[{self.code}]: {self.message}\n"
            f"{margin}--> {filename}:{number}:{column}\n"
            f"{margin} |\n"
            f"{number} | {line}\n"
            f"{margin} | {' ' * len(before)}{'^' * width}\n"
            f"help: {self.help}"
        )


class RuleTextError(RulebridgeError):
    """Mistakes in rule text. `diagnostics` holds them as data."""

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = tuple(diagnostics)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[:width] + "..."


def quote(value: object) -> str:
    """Set a user's name or value off in a message."""
    text = shorten(without_passwords(str(value)[:2000]), 60)
    return "`" + "".join(c if c.isprintable() else repr(c)[1:-1] for c in text) + "`"


def listing(items: Iterable[str], most: int = 12) -> str:
    """Join `items` with commas, and say how many are left out."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def nearest(word: object, choices: Iterable[T]) -> T | None:
    """The choice that `word` most likely misspells, if any is close."""
    folded = {str(choice).casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).casefold()[:200], folded, n=1)
    return folded[close[0]] if close else None


def suggest(word: object, choices: Iterable[object], plural: str) -> str:
    """Offer the nearest choice, or else list them all."""
    choices = list(choices)
    close = nearest(word, choices)
    if close is not None:
        return f"did you mean {quote(close)}?"
    return (
        f"the {plural} are {listing(map(quote, choices))}" if choices else f"there are no {plural}"
    )


def free_name(wanted: str, taken: Container[str]) -> str:
    """`wanted` or, if that is taken, the first of `wanted_2`, `wanted_3`, ... that is not."""
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name


def require_text(**options: object) -> None:
    """Refuse an option that is neither text nor None."""
    for name, value in options.items():
        if not isinstance(value, str | None):
            raise RulebridgeError(f"`{name}` cannot be {quote(value)}", "give it as text")


def choose(name: object, choices: Mapping[str, T], noun: str) -> T:
    """Look up an option's value, with an error that lists the right ones."""
    if not isinstance(name, str) or name not in choices:
        raise RulebridgeError(
            f"there is no {noun} {quote(name)}", f"choose from {listing(map(quote, choices))}"
        )
    return choices[name]
