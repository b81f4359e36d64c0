"""PMML in JPMML, through the jpmml-evaluator package.

Only a child process imports it: it is under the AGPL, and a Java machine cannot be started twice.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from importlib import import_module
from typing import Any

from rulebridge.formats.pmml.writer.fields import Fields
from rulebridge.formats.running.engine import Answer, Engine, absent, absent_java
from rulebridge.formats.running.worker import Worker
from rulebridge.model import Domain, Model, Row, Value

#: The names of the target fields, and for each row its error, if any, and its fields.
_Scores = tuple[list[str], list[tuple[str | None, dict[str, Any]]]]


class Jpmml(Engine):
    title = "JPMML"
    install = (
        "install Java 11 or later (`apt-get install default-jre-headless`), and run "
        "`pip install jpmml-evaluator`, which is under the AGPL"
    )
    largest_integer = 2**53

    def lacks(self) -> str | None:
        return absent("jpmml_evaluator") or absent_java()

    def start(self) -> None:
        self._worker = Worker(self, f"{__name__}:scorer")

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        self.read_xml(code)
        cells = [
            {a.name: _sent(row.get(a.name), a.domain) for a in model.attributes} for row in rows
        ]
        targets, results = self._worker(code, cells)
        names, answers = Fields(model), []
        for error, fields in results:
            if error is not None:
                answers.append(Answer(error=error))
                continue
            # A deployed file may have the target and no output fields.
            label = fields.get(names.prediction, fields.get(targets[0]) if targets else None)
            shares = {c: fields.get(name) for c, name in names.probability.items()}
            shares = {c: share for c, share in shares.items() if share is not None}
            if model.is_classifier:
                answers.append(Answer(label, fields.get(names.rule), shares or None))
                continue
            score = None if label != label else label
            lets = {let: fields[name] for let, name in names.value.items() if name in fields}
            answers.append(Answer(score, values={**lets, model.name: score}))
        return answers


def _sent(value: Value | None, domain: Domain) -> Value | None:
    """JPMML would take a NaN in a text field for the word. Its Python package passes None."""
    if domain is Domain.TEXT and value != value:
        return None
    return str(value) if isinstance(value, date) else value


@contextmanager
def scorer() -> Iterator[Callable[[str, list[Row]], _Scores]]:
    jpmml = import_module("jpmml_evaluator")
    yield partial(_score, jpmml, jpmml.make_backend("jpype"))


def _score(jpmml: Any, backend: Any, code: str, rows: list[Row]) -> _Scores:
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
    columns = dict(zip(results["columns"], results["data"], strict=True))
    scores = [
        (error, {name: cells[row] for name, cells in columns.items()})
        for row, error in enumerate(results["errors"] or [None] * len(rows))
    ]
    return [field.getName() for field in evaluator.getTargetFields()], scores
