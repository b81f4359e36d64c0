"""Notes and progress on standard error, and ending a command cleanly when it is told to stop."""

import atexit
import gc
import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from rulebridge._support.controls import visible
from rulebridge._support.diagnostics import log
from rulebridge.cli.terminal import paint_report, readable, takes_colour

if TYPE_CHECKING:
    from rich.status import Status

#: Off a terminal, a line of progress is written at most this often, in seconds.
_INTERVAL = 2.0

# Searching all that was imported for garbage, as Python does at exit, takes a sixth of a command.
atexit.register(gc.freeze)


class _Messages(logging.Handler):
    """Prints each note once. Progress is a spinner on a terminal, and a few lines elsewhere."""

    def __init__(self) -> None:
        super().__init__()
        self.stage = ""
        self._seen: set[str] = set()
        self._last = time.monotonic()
        self._spinner: Status | None = None

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING or hasattr(record, "lasting"):
            if message not in self._seen:
                self.say(f"note: {message}")
            self._seen.add(message)
        elif takes_colour(sys.stderr):
            self._spin(self.stage + message)
        elif time.monotonic() - self._last > _INTERVAL:
            self.say(f"{self.stage}{message} ...")

    def say(self, text: str) -> None:
        self.stop()
        complain(text)
        self._last = time.monotonic()

    def stop(self) -> None:
        if self._spinner is not None:
            self._spinner.stop()
            self._spinner = None

    def _spin(self, message: str) -> None:
        from rich.console import Console
        from rich.text import Text

        self._spinner = self._spinner or Console(stderr=True).status("")
        self._spinner.update(Text(visible(message)))
        self._spinner.start()


def complain(text: str) -> None:
    """Print an error or a note."""
    click.echo(readable(text, sys.stderr, paint_report), err=True)


def messages() -> _Messages:
    """The handler of the running command."""
    return next(handler for handler in log.handlers if isinstance(handler, _Messages))


@contextmanager
def showing_messages() -> Iterator[None]:
    handler, level = _Messages(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        handler.stop()
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Servers are then stopped and half-written files removed.

    The exit status is the signal's, whatever a library makes of the interruption.
    """
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    numbers = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
    # `nohup` has the process ignore a hang-up, and that must stand.
    heeded = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            sys.exit(128 + received[0])
