"""Engines that import the export as a module, from a driver script.

Rows and answers pass through JSON files, so nothing that the module prints can get among them.
"""

import json
import math
from abc import abstractmethod
from collections.abc import Sequence
from datetime import date
from typing import Any, ClassVar

from rulebridge._support.templating import render
from rulebridge.formats.running.engine import Answer, Engine, Row
from rulebridge.model import Model, Value


class ModuleEngine(Engine):
    #: The file that the code is saved as.
    module: ClassVar[str]
    #: The script, and with `.j2` its template in templates/engines/.
    driver: ClassVar[str]

    @abstractmethod
    def interpreter(self) -> list[str]:
        """The command that runs a script."""

    def whole_number(self, digits: str) -> float:
        """The number that the driver means when it writes these digits."""
        return int(digits)

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        job = {
            "classes": list(map(_cell, model.target.classes)),
            "probabilities": model.has_probabilities,
            "rows": [{name: _cell(value) for name, value in row.items()} for row in rows],
        }
        script = render(f"engines/{self.driver}.j2", module=self.module)
        for name, text in {self.module: code, self.driver: script, "job": json.dumps(job)}.items():
            (self.folder / name).write_bytes(text.encode())
        results = self.folder / "answers"
        results.unlink(missing_ok=True)
        self.call(*self.interpreter(), self.driver)
        if not results.exists():
            raise self.failure("the code ended the program before all rows were answered")
        return [_answer(**a) for a in json.loads(results.read_bytes(), parse_int=self.whole_number)]


def _cell(value: Value | None) -> object:
    """JSON has no dates, NaN or infinity."""
    if isinstance(value, date):
        return {"date": value.isoformat()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": json.dumps(value)}
    return value


def _answer(shares: list[tuple[Any, float]] | None = None, **said: Any) -> Answer:
    return Answer(probabilities=dict(shares) if shares else None, **said)
