"""What the engines of compiled exports share: how rows and answers pass to and from a driver.

A cell is one word: `-` if it is missing, or else a letter for its type and then its value. That is
`n` and a number, `b` and 1 or 0, `d` and a day as 20240131, or `t` and UTF-8 in hexadecimal.
The file `rows` has the number of rows, and then their cells. For each row, the file `answers` has
a line of JSON in which all values are cells.
"""

import json
from abc import abstractmethod
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, ClassVar

from rulebridge.formats.running.engine import Answer, Engine
from rulebridge.formats.writing.typed import Field, TypedWriter
from rulebridge.model import Domain, Model, Row, Value
from rulebridge.model.scalars import parse_day_of_timestamp, parse_truth_or_digit


class TypedEngine(Engine):
    largest_integer = 2**53
    #: It tells what the fields are called.
    writer: ClassVar[type[TypedWriter]]

    @abstractmethod
    def drive(self, code: str, columns: list[Field], results: list[Field], answer: Field) -> None:
        """Compile the code, and have it answer `rows`. It may lack some of these fields."""

    def takes(self, value: Value) -> bool:
        return not (isinstance(value, str) and self.writer.forbidden.search(value))

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        write = self.writer(model)
        columns = [own for own in write.columns() if own.name in model.inputs]
        wanted = [(own.name or "", model.inputs[own.name or ""]) for own in columns]
        lines = (" ".join(_cell(row.get(name), domain) for name, domain in wanted) for row in rows)
        self.write_files({"rows": "\n".join([str(len(rows)), *lines, ""]), "answers": ""})
        results = [] if model.is_classifier else write.results()
        self.drive(code, columns, results, write.answer())
        said = (self.folder / "answers").read_text("utf-8").splitlines()
        return [_answer(json.loads(line), results) for line in said]


def _cell(value: Any, domain: Domain) -> str:
    if value is None or value != value or value == "":
        return "-"
    if domain is Domain.NUMBER:
        return "n" + float(value).hex().replace("inf", "Infinity").replace("nan", "NaN")
    if domain is Domain.BOOLEAN:
        return "b1" if (parse_truth_or_digit(value) if isinstance(value, str) else value) else "b0"
    if domain is Domain.DATE:
        day = value if isinstance(value, date) else parse_day_of_timestamp(value)
        assert day is not None
        return f"d{day.year:04}{day.month:02}{day.day:02}"
    return "t" + ("present" if domain is Domain.ANY else str(value)).encode().hex()


def _value(cell: Any) -> Any:
    if isinstance(cell, list):
        return list(map(_value, cell))
    letter, rest = cell[0], cell[1:]
    if letter == "n":
        return float(rest)
    if letter == "b":
        return rest == "1"
    if letter == "d":
        return _day(rest)
    return bytes.fromhex(rest).decode(errors="replace") or None


def _day(digits: str) -> date | str:
    """Edited code may give a day that does not exist."""
    try:
        return datetime.strptime(digits.zfill(8), "%Y%m%d").date()
    except ValueError:
        return digits


def _answer(said: dict[str, Any], results: list[Field]) -> Answer:
    if "error" in said:
        return Answer(error=_value(said["error"]))
    given = said["values"]
    values = {
        str(own.name): _value(given[own.variable]) for own in results if own.variable in given
    }
    shares = dict(_value(said["shares"]))
    return Answer(
        _value(said["label"]),
        _value(said["rule"]),
        shares or None,
        None,
        values if results else None,
    )
