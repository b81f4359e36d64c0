"""What an `Explanation` is made of."""

from dataclasses import dataclass
from enum import StrEnum

from rulebridge import model
from rulebridge.model import Value


class Result(StrEnum):
    TRUE = "true"
    FALSE = "false"
    #: Because a value is missing.
    UNKNOWN = "unknown"
    NOT_ASKED = "not asked"


@dataclass(frozen=True)
class Working:
    """A formula, or the condition of a `let`, on the row."""

    text: str
    value: model.Result
    #: The value of each name in it, but for those that a consultation left open.
    operands: dict[str, model.Result]
    #: Why it is missing: `income is missing`, `the divisor income is 0`.
    causes: tuple[str, ...] = ()
    #: False, with no value, where that hangs on what was not asked.
    settled: bool = True


@dataclass(frozen=True)
class TestResult:
    """One test as the rule has it, or one member of `like`."""

    test: str
    attribute: str
    value: Value | None
    result: Result
    #: Whether it is not true, and nor is any part of the condition that it stands in.
    blocks: bool
    #: Where it tests a formula, or compares two names.
    working: Working | None = None
    #: Where a consultation left the value open but not the test, what it may be: `from 565 to 600`.
    possible: str | None = None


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
    #: The formulas after `then` and `with`, if it fires.
    workings: tuple[Working, ...] = ()

    @property
    def failed(self) -> tuple[TestResult, ...]:
        return tuple(test for test in self.tests if test.blocks)


@dataclass(frozen=True)
class Reason:
    """A rule of a sum that added towards the answer."""

    name: str
    #: What it added, which is negative where the answer came from a low sum.
    points: float
    #: As rule text.
    condition: str


@dataclass(frozen=True)
class ProbabilityResult:
    """The `probability` line on the row."""

    label: Value
    #: None if the argument is missing.
    value: float | None
    #: The argument of `logistic`.
    working: Working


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
    #: Whether `value` is one of a sample, so that `condition` names only that.
    sampled: bool = False


@dataclass(frozen=True)
class Change:
    """The smallest change that gives `answer`. It has no `edits` if none was found."""

    #: None if no change was found to a number or a list.
    answer: model.Result
    edits: tuple[Edit, ...]
    #: Whether it is proven that there is no smaller change or, with no edits, none at all.
    proven: bool
    #: For a number, `higher`, `lower` or `a number`. For a list, `with X` or `without X`.
    goal: str | None = None

    @property
    def values(self) -> dict[str, Value | None]:
        """With these put into the row, the rules give `answer`."""
        return {edit.attribute: edit.value for edit in self.edits}
