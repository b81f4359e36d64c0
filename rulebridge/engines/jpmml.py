"""PMML in JPMML, through the jpmml-evaluator package."""

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from rulebridge.ast import Domain, Model, Value
from rulebridge.engines.engine import TIME_LIMIT, Answer, Engine, Row, absent
from rulebridge.engines.markup import parse_xml, sendable
from rulebridge.exporters.pmml import Fields


class Jpmml(Engine):
    title = "JPMML"
    install = (
        "install Java 11 or later (`apt-get install default-jre-headless`), and run "
        "`pip install jpmml-evaluator`, which is under the AGPL"
    )

    def lacks(self) -> str | None:
        java = shutil.which("java") or os.environ.get("JAVA_HOME")
        return absent("jpmml_evaluator") or (None if java else "Java")

    def start(self) -> None:
        self._worker: subprocess.Popen[str] | None = None
        self.cleanup.callback(self._stop)

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        parse_xml(code, self)
        cells = [
            {a.name: _sent(row.get(a.name), a.domain) for a in model.attributes} for row in rows
        ]
        reply = self._ask({"code": code, "rows": cells})
        if "failure" in reply:
            raise self.failure(reply["failure"])
        names, columns = Fields(model), reply["fields"]
        entry = (
            names.prediction if names.prediction in columns else next(iter(reply["targets"]), "")
        )

        def answer(row: int) -> Answer:
            def read(field: str) -> Any:
                return columns[field][row] if field in columns else None

            shares = {
                label: share
                for label, field in names.probability.items()
                if (share := read(field)) is not None
            }
            return Answer(read(entry), read(names.rule), shares or None)

        return [
            answer(row) if error is None else Answer(error=error)
            for row, error in enumerate(reply["errors"])
        ]

    def _ask(self, request: Mapping[str, Any]) -> Any:
        log = self.folder / "jpmml.log"
        if self._worker is None:
            with log.open("wb") as errors:
                # -P: the modules beside the worker must not hide others of the same name.
                self._worker = subprocess.Popen(
                    [sys.executable, "-P", Path(__file__).with_name("jpmml_worker.py")],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    cwd=self.folder,
                    encoding="ascii",
                )
        worker, reply = self._worker, ""
        assert worker.stdin
        assert worker.stdout
        watchdog = threading.Timer(TIME_LIMIT, worker.kill)
        watchdog.start()
        try:
            with suppress(OSError):
                print(json.dumps(request), file=worker.stdin, flush=True)
                reply = worker.stdout.readline()
        finally:
            timed_out = watchdog.finished.is_set()
            watchdog.cancel()
            # After an interruption too, or the next run would get this one's reply.
            if not reply.endswith("\n"):
                self._stop()
        if reply.endswith("\n"):
            return json.loads(reply)
        if timed_out:
            raise self.failure(f"it had not finished after {TIME_LIMIT} seconds")
        said = log.read_text("utf-8", "replace")[-1000:]
        raise self.failure(said or f"exit status {worker.returncode}")

    def _stop(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            with suppress(OSError), worker:
                worker.kill()
            worker.wait()


def _sent(value: Value | None, domain: Domain) -> Value | None:
    """JPMML would take a NaN in a text field for the word. Its Python package passes None."""
    if domain is Domain.TEXT and value != value:
        return None
    return str(value) if isinstance(value, date) else sendable(value)
