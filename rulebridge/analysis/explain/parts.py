"""What an `Explanation` is made of."""

from dataclasses import dataclass
from enum import StrEnum

from rulebridge.model import Value


class Result(StrEnum):
    TRUE = "true"
    FALSE = "false"
    #: Because a value is missing.
    UNKNOWN = "unknown"
    NOT_ASKED = "not asked"


@dataclass(frozen=True)
class TestResult:
    """One test as the rule has it, or one member of `like`."""

    test: str
    attribute: str
    value: Value | None
    result: Result
    #: Whether it is not true, and nor is any part of the condition that it stands in.
    blocks: bool


@dataclass(frozen=True)
class RuleResult:
    """How one rule, or `otherwise`, fares on the row."""

    name: str
    text: str
    label: Value
    #: None where that hangs on what was not asked. Under `closest`: whether it covers the row.
    fired: bool | None
    tests: tuple[TestResult, ...]
    comments: tuple[str, ...]
    #: Its record: the rows that it decided, by class.
    counts: dict[Value, float]
    weight: int = 1
    #: Under `closest`. After a consultation, they are the least that they can be.
    similarity: float | None = None
    relative_similarity: float | None = None

    @property
    def failed(self) -> tuple[TestResult, ...]:
        return tuple(test for test in self.tests if test.blocks)


@dataclass(frozen=True)
class Edit:
    """One attribute's part in a change."""

    attribute: str
    #: One value that will do, or None for a missing one.
    value: Value | None
    #: All the values that are known to do, as rule text: `income > 2500`.
    condition: str
    #: The same in words: `income were above 2500`.
    text: str


@dataclass(frozen=True)
class Change:
    """The smallest change that gives `answer`. It has no `edits` if none was found."""

    answer: Value
    edits: tuple[Edit, ...]
    #: Whether it is proven that there is no smaller change or, with no edits, none at all.
    proven: bool

    @property
    def values(self) -> dict[str, Value | None]:
        """With these put into the row, the rules give `answer`."""
        return {edit.attribute: edit.value for edit in self.edits}
