"""PMML in JPMML, through the jpmml-evaluator package.

Only a child process imports it: it is under the AGPL, and a Java machine cannot be started twice.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from importlib import import_module
from typing import Any

from rulebridge.formats.pmml.writer import Fields
from rulebridge.formats.running.engine import (
    Answer,
    Engine,
    Row,
    absent,
    absent_java,
    parsed,
    sendable,
)
from rulebridge.formats.running.worker import Worker
from rulebridge.model import Domain, Model, Value


class Jpmml(Engine):
    title = "JPMML"
    install = (
        "install Java 11 or later (`apt-get install default-jre-headless`), and run "
        "`pip install jpmml-evaluator`, which is under the AGPL"
    )

    def lacks(self) -> str | None:
        return absent("jpmml_evaluator") or absent_java()

    def start(self) -> None:
        self._worker = Worker(self, f"{__name__}:scorer")

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        parsed(code, self)
        cells = [
            {a.name: _sent(row.get(a.name), a.domain) for a in model.attributes} for row in rows
        ]
        reply = self._worker(code, cells)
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


def _sent(value: Value | None, domain: Domain) -> Value | None:
    """JPMML would take a NaN in a text field for the word. Its Python package passes None."""
    if domain is Domain.TEXT and value != value:
        return None
    return str(value) if isinstance(value, date) else sendable(value)


@contextmanager
def scorer() -> Iterator[Callable[[str, list[Row]], dict[str, Any]]]:
    jpmml = import_module("jpmml_evaluator")
    yield partial(_score, jpmml, jpmml.make_backend("jpype"))


def _score(jpmml: Any, backend: Any, code: str, rows: list[Row]) -> dict[str, Any]:
    builder = jpmml.LoadingModelEvaluatorBuilder(backend).setLocatable(True)
    evaluator = builder.loadString(code).build().verify()
    inputs = [field.getName() for field in evaluator.getInputFields()]
    # A table without columns has no rows.
    table = {
        "columns": inputs or ["unused"],
        "data": [[row.get(name) for row in rows] for name in inputs] or [[None] * len(rows)],
    }
    # `Evaluator.evaluateAll` would go through pandas, which turns None and NaN into each other.
    results = jpmml.PythonEvaluatorUtil.evaluateAll(
        backend, evaluator.javaEvaluator, table, None, 1
    )
    return {
        "targets": [field.getName() for field in evaluator.getTargetFields()],
        "fields": dict(zip(results["columns"], results["data"], strict=True)),
        "errors": results["errors"] or [None] * len(rows),
    }
