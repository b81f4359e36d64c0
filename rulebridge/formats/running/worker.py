"""A child process that stays up between requests, for a driver that needs a process of its own.

It runs a context manager that yields a function. Requests and results travel as pickles.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import IO, Any

from rulebridge.formats.running.engine import TIME_LIMIT, Engine


class Worker:
    def __init__(self, engine: Engine, session: str, env: Mapping[str, str] | None = None) -> None:
        """`session` is the context manager's `module:name`. The engine's cleanup ends it."""
        self._engine = engine
        # The child finds its modules where this process does, though it starts in another folder.
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with engine.log.open("wb") as log:
            self._process = subprocess.Popen(
                self.command(session),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=engine.folder,
                env={**engine.environment, "PYTHONPATH": path, **(env or {})},
            )
        engine.cleanup.callback(self._stop)

    def command(self, session: str) -> list[str]:
        return [sys.executable, "-m", __name__, session]

    def exchange(
        self, arguments: tuple[Any, ...], requests: IO[bytes], replies: IO[bytes]
    ) -> tuple[str | None, Any]:
        """Send one request, and return the error or None, and the result."""
        pickle.dump(arguments, requests)
        requests.flush()
        error, result = pickle.load(replies)
        return error, result

    def __call__(self, *arguments: Any) -> Any:
        """Call the function. What it raises becomes an `EngineError`."""
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        deadline = time.monotonic() + TIME_LIMIT
        watchdog = threading.Timer(TIME_LIMIT, process.kill)
        watchdog.start()
        try:
            error, result = self.exchange(arguments, process.stdin, process.stdout)
        except (EOFError, OSError):
            error = "it stopped:\n" + self._engine.end_of_log()
            if time.monotonic() >= deadline:
                error = f"it had not finished after {TIME_LIMIT} seconds"
        finally:
            watchdog.cancel()
        if error is not None:
            raise self._engine.failure(error)
        return result

    def _stop(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=20)
        self._process.kill()


def _serve(session: str) -> None:
    # Whatever the driver prints goes to the log, and it reads nothing.
    requests, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with resolve_name(session)() as function:
        while requests.peek(1):
            arguments = pickle.load(requests)
            reply: tuple[str | None, Any]
            try:
                reply = None, function(*arguments)
            except Exception as error:
                reply = str(error), None
            pickle.dump(reply, results)
            results.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
