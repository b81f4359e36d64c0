"""Weka's tests and leaves. It quotes nothing, so a line can have more than one reading."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.printed import NUMBER, could_hold, number_of
from rulebridge.formats.reading.source import Source
from rulebridge.model import Op

WHOLE = "import all that Weka printed for one model, unchanged"
_OPERATOR = re.compile(r" (<=|>=|!=|=|>)(?= )")
_ROWS = re.compile(rf"(.+) \(((?!-){NUMBER})(?:/((?!-){NUMBER}))?\)")
_LONGEST_TEST = 2000


class Test(NamedTuple):
    line: int
    name: str
    op: Op
    word: str

    def __str__(self) -> str:
        return f"{quote(self.name)} {self.op} {quote(self.word)}"


@dataclass(frozen=True)
class Leaf:
    line: int
    label: str
    #: The training rows that get here, and how many of them have another class.
    rows: float
    wrong: float


@dataclass
class Arm:
    """A rule, or a branch of a tree."""

    tests: Sequence[Test]
    leaf: Leaf | None = None
    children: list["Arm"] = field(default_factory=list)


@dataclass(frozen=True)
class Words:
    source: Source
    #: As far as the confusion matrix lists them.
    classes: Collection[str]

    def test(self, line: int, text: str) -> Test:
        readings = list(self._readings(line, text))
        known = [test for test in readings if self._is_in_data(test)]
        return self._only(line, text, known or readings, "a test such as `age <= 30`")

    def is_known(self, text: str) -> bool:
        return any(map(self._is_in_data, self._readings(0, text)))

    def counted(self, line: int, text: str) -> tuple[str, float, float]:
        """What stands before `(12.0/3.0)`, and those numbers."""
        match = _ROWS.fullmatch(text)
        rows, wrong = (number_of(match[2]), number_of(match[3] or "0")) if match else (None, None)
        if not match or rows is None or wrong is None or wrong > rows:
            message = "this line should end in a class and its rows, such as `yes (12.0/3.0)`"
            raise self.source.error(line, message, WHOLE)
        return match[1], rows, wrong

    def ending(self, line: int, text: str) -> Arm:
        """`age <= 30: yes (12.0/3.0)`, or the same without the test."""
        text, rows, wrong = self.counted(line, text)
        if text.startswith(": "):
            return Arm((), Leaf(line, text[2:], rows, wrong))
        readings = [
            (test, text[colon.end() :])
            for colon in re.finditer(": ", text[:_LONGEST_TEST])
            for test in self._readings(line, text[: colon.start()])
        ]
        readings = [own for own in readings if own[1] in self.classes] or readings
        readings = [own for own in readings if self._is_in_data(own[0])] or readings
        self._only(line, text, [test for test, _ in readings], "a test and a class")
        return Arm([readings[0][0]], Leaf(line, readings[0][1], rows, wrong))

    def _readings(self, line: int, text: str) -> Iterator[Test]:
        for match in _OPERATOR.finditer(text, 1, _LONGEST_TEST):
            op, word = Op(match[1]), text[match.end() + 1 :]
            if word and (op in (Op.EQ, Op.NE) or number_of(word) is not None):
                yield Test(line, text[: match.start()], op, word)

    def _is_in_data(self, test: Test) -> bool:
        column = self.source.columns.get(test.name)
        return column is not None and could_hold(column, test.word)

    def _only(self, line: int, text: str, readings: Sequence[Test], wanted: str) -> Test:
        if not readings:
            raise self.source.error(line, f"{quote(text)} is not {wanted}", WHOLE)
        if len(readings) > 1:
            message = f"this could be any of {listing(map(str, readings), 3)}"
            raise self.source.error(line, message, "give the data, which tells names and values")
        return readings[0]
