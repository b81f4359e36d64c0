"""What every engine offers, and the folder, files and processes that most of them need."""

import json
import math
import os
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

from rulebridge._support.diagnostics import RulebridgeError, shorten
from rulebridge._support.templating import render
from rulebridge._support.xmltree import Element, XmlError, parse_xml
from rulebridge.model import Attribute, Domain, Kind, Model, Row, Value
from rulebridge.model.scalars import parse_day, parse_day_of_timestamp, parse_truth_or_digit

#: Seconds that one program may take. A deployed file can loop for ever.
TIME_LIMIT = 900

_PLAIN_NUMBER = re.compile(
    r"\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)\s*", re.ASCII | re.IGNORECASE
)


class MissingEngineError(RulebridgeError):
    """The engine is not installed. The message says how to get it."""


class EngineError(RulebridgeError):
    """The engine did not start, or could not load the code."""


@dataclass(frozen=True, slots=True)
class Answer:
    """What an engine said of one row. None stands for what it did not say."""

    label: Any = None
    #: Under `sum` and `all`, the names of the rules that fire.
    rule: str | list[str] | None = None
    #: By class.
    probabilities: Mapping[Any, float] | None = None
    #: The engine's message, if it failed on this row.
    error: str | None = None
    #: Unless the rules are a plain classifier, what `decide` gave: a value for each name of
    #: `model.chain.results`, in the engine's own type. None is missing, and a list is a `list`.
    values: Mapping[str, Any] | None = None


class Engine(ABC):
    """Use it in a `with` block, inside which it can run any number of exports."""

    #: For people: "SWI-Prolog".
    title: str
    #: How to install it.
    install: ClassVar[str]
    #: A whole number beyond this is passed as a double, which is how the rules see it too.
    largest_integer: ClassVar[float] = math.inf

    def __enter__(self) -> Self:
        if lacking := self.lacks():
            raise MissingEngineError(
                f"cannot run {self.title}: {lacking} is not installed", self.install
            )
        with ExitStack() as self.cleanup:
            folder = tempfile.TemporaryDirectory(prefix="rulebridge-", ignore_cleanup_errors=True)
            #: Private, and removed at the end.
            self.folder = Path(self.cleanup.enter_context(folder))
            self.start()
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    @abstractmethod
    def lacks(self) -> str | None:
        """The name of a program or package that is needed and not installed."""

    def start(self) -> None:  # noqa: B027
        """Start what runs share, and have `self.cleanup` stop it."""

    def takes(self, value: Value) -> bool:
        """Whether the engine can be handed this value, which is not a missing one."""
        return True

    def loaded(self, text: str, domain: Domain) -> Value | None:
        """What the engine holds for a cell of a text file that is loaded as it is written.

        Raises `ValueError` unless the cell has the plain form of its domain, which all loaders
        read alike: `1200.5`, `true` or `1`, and `2024-01-31`.
        """
        if not text:
            return None
        if domain is Domain.NUMBER and _PLAIN_NUMBER.fullmatch(text):
            return float(text)
        if domain is Domain.BOOLEAN and (truth := parse_truth_or_digit(text)) is not None:
            return truth
        if domain is Domain.DATE and (day := parse_day_of_timestamp(text)):
            return day
        if domain is Domain.TEXT:
            return text
        raise ValueError(text)

    def check_beside(self, model: Model, code: str, others: Sequence[str]) -> None:  # noqa: B027
        """Raise an error if `code` would be confused by a table that has these columns too."""

    def passed_timestamp(self, timestamp: datetime) -> Value:
        """A timestamp as the export's users would pass it."""
        return timestamp.isoformat()

    def _passed(self, value: Value | None) -> Value | None:
        if isinstance(value, datetime):
            return self.passed_timestamp(value)
        if isinstance(value, int) and abs(value) > self.largest_integer:
            return float(value)
        return value

    @abstractmethod
    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        """Load `code` afresh, and call its entry point on each row.

        `code` may have been edited, so `model` tells only the attributes and the target. A class
        comes back in the engine's own type. Code that does not load cleanly is an `EngineError`.
        """

    def run(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        """The answer for each row, with values in the types that `model` gives them."""
        rows = [{name: self._passed(value) for name, value in row.items()} for row in rows]
        answers = self.execute(model, code, rows)
        if len(answers) != len(rows):
            raise self.failure(f"it gave {len(answers):,} answers for {len(rows):,} rows")
        return [_typed_answer(answer, model) for answer in answers]

    def write_files(self, texts: Mapping[str, str]) -> None:
        """Put files into the private folder, with their line ends as they are."""
        for name, text in texts.items():
            (self.folder / name).write_bytes(text.encode())

    def read_json(self, text: str | bytes) -> Any:
        """Digits beyond `largest_integer` stand for a double, which JavaScript writes so."""
        return json.loads(text, parse_int=lambda digits: self._passed(int(digits)))

    def read_xml(self, code: str) -> tuple[Element, str]:
        """The root and its namespace."""
        try:
            return parse_xml(code)
        except XmlError as error:
            raise self.failure(f"{error.cause} (line {error.line})") from None

    @property
    def log(self) -> Path:
        """Where a process that stays up writes its messages."""
        return self.folder / "engine.log"

    def end_of_log(self) -> str:
        return self.log.read_text("utf-8", "replace")[-1000:]

    @property
    def environment(self) -> dict[str, str]:
        """That of this process, but with temporary files in the private folder."""
        # Java would keep its statistics in the system's folder all the same.
        java = f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} -XX:-UsePerfData"
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.folder))
        return {**os.environ, **temporary, "JAVA_TOOL_OPTIONS": java}

    def call(
        self, *command: str | Path, stdin: str = "", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run a program in the private folder. A status other than 0 is an `EngineError`."""
        try:
            done = subprocess.run(
                command,
                input=stdin,
                capture_output=True,
                cwd=self.folder,
                env={**self.environment, **(env or {})},
                timeout=TIME_LIMIT,
                encoding="utf-8",
                errors="replace",
            )
        except subprocess.TimeoutExpired:
            raise self.failure(f"it had not finished after {TIME_LIMIT} seconds") from None
        except OSError as error:
            raise self.failure(error) from None
        if done.returncode:
            raise self.failure(done.stderr or done.stdout or f"exit status {done.returncode}")
        return done

    def failure(self, cause: object) -> EngineError:
        said = shorten(str(cause).replace(f"{self.folder}{os.sep}", "").strip(), 1200)
        return EngineError(f"{self.title} failed: {said}")


def absent(package: str) -> str | None:
    """What `lacks` says of a Python package."""
    return None if find_spec(package) else f"the Python package {package}"


def absent_program(name: str) -> str | None:
    return None if shutil.which(name) else f"the program {name}"


def absent_java() -> str | None:
    return None if shutil.which("java") or os.environ.get("JAVA_HOME") else "Java"


def _typed_answer(answer: Answer, model: Model) -> Answer:
    target, rule = model.gives[0], answer.rule
    shares = answer.probabilities
    if shares:
        shares = {_typed(label, target): share for label, share in shares.items()}
    if model.policy.is_collecting:
        rule = _listed(rule)
    values = answer.values
    if values is not None:
        given = {str(name): model.chain.attribute[name] for name in model.chain.results}
        values = {
            name: _result(value, given[str(name)]) if str(name) in given else value
            for name, value in values.items()
        }
    return Answer(_result(answer.label, target), rule, shares, answer.error, values)


def _result(value: Any, attribute: Attribute) -> Any:
    if not attribute.is_list:
        return _typed(value, attribute)
    items = _listed(value)
    return [_typed(item, attribute) for item in items] if isinstance(items, list) else value


def _listed(value: Any) -> Any:
    """In SQL, a list is the text of a JSON array."""
    if isinstance(value, str):
        with suppress(ValueError):
            if isinstance(items := json.loads(value), list):
                return items
    return list(value) if isinstance(value, tuple) else value


def _typed(value: Any, attribute: Attribute) -> Any:
    """Engines without dates or booleans answer with ISO text, or 1 and 0."""
    match value, attribute.domain:
        case str(), Domain.DATE:
            return parse_day(value) or value
        case ((0 | 1), Domain.BOOLEAN):
            return bool(value)
        case Decimal(), _:
            return int(value) if value in attribute.values and value == int(value) else float(value)
        case int(), _ if attribute.kind is Kind.NUMBER and abs(value) > 2**53:
            # JSON may give a large double by its shortest digits, followed by zeros.
            return float(Decimal(value))
    return value


def json_cell(value: Value | None) -> object:
    """A value for a driver script. JSON has no dates, NaN or infinity."""
    if isinstance(value, date):
        return {"date": value.isoformat()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": json.dumps(value)}
    return value


class ModuleEngine(Engine):
    """An engine that imports the export as a module, from a driver script.

    Rows and answers pass through JSON files, so nothing that the module prints gets among them.
    """

    #: The file that the code is saved as.
    module: ClassVar[str]
    #: The script, and with `.j2` its template in templates/engines/.
    driver: ClassVar[str]
    #: The command that runs a script.
    interpreter: ClassVar[tuple[str, ...]]

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        job = {
            "classes": list(map(json_cell, model.target.classes)),
            "probabilities": model.has_probabilities,
            "values": not model.is_classifier,
            "rows": [{name: json_cell(value) for name, value in row.items()} for row in rows],
        }
        script = render(f"engines/{self.driver}.j2", module=self.module)
        self.write_files({self.module: code, self.driver: script, "job": json.dumps(job)})
        results = self.folder / "answers"
        results.unlink(missing_ok=True)
        self.call(*self.interpreter, self.driver)
        if not results.exists():
            raise self.failure("the code ended the program before all rows were answered")
        answers = []
        for said in self.read_json(results.read_bytes()):
            shares = dict(said.pop("shares", ()))
            answers.append(Answer(probabilities=shares or None, **said))
        return answers
