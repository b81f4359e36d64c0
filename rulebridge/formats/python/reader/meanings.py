"""What an expression can stand for. The reader works these out in place of running the code."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from math import nan
from typing import Any, NamedTuple

from rulebridge.formats.reading.formulas import attribute_of
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Condition, Domain, Policy, Similarity, Value, domain_of
from rulebridge.model.formulas import Formula
from rulebridge.model.tidy import ALWAYS, complement, either

#: A constant, None, NaN, a tuple of meanings, or an instance of one of the classes below.
Meaning = Any
Node = ast.expr | ast.stmt


class Blank(IntEnum):
    """The ways in which a row can lack a value. Rules do not tell them apart, but code can."""

    NONE = 0
    ABSENT = 1
    EMPTY = 2
    NAN = 3


@dataclass(frozen=True)
class Varying:
    """A value that depends on the row: a column's, a step's or a formula's."""

    formula: Formula
    #: What the code has in its place for each `Blank`. That may be a default.
    blanks: tuple[Any, ...] = (None, None, "", nan)
    #: The type that the code itself makes sure of, and the one that it only suggests.
    domain: Domain | None = None
    likely: Domain | None = None
    is_column: bool = False
    is_list: bool = False
    #: Whether it has a value on all rows that get to it.
    is_present: bool = False

    @cached_property
    def name(self) -> str:
        """The attribute that a test on it has."""
        return attribute_of(self.formula)

    def with_default(self, default: Value | None) -> Varying:
        likely = self.likely or (None if default is None else domain_of(default))
        return replace(self, blanks=(None, default, "", nan), likely=likely)


@dataclass(frozen=True, eq=False)
class Test:
    """A condition. `a and b` need not give True or False: it may give one of its `operands`."""

    truth: Truth
    operands: Sequence[Varying] = ()


class Row:
    """The parameter that holds all columns."""


class Listed(tuple[Meaning, ...]):
    """A list or a set that is written out. Unlike a tuple, it is never several results."""


@dataclass(frozen=True, eq=False)
class Table:
    """A dict with constant keys."""

    items: Mapping[Value | None, Meaning]


@dataclass(eq=False)
class Given:
    """What a statement returns or stores. A variable's becomes a step only if a rule needs one."""

    meaning: Meaning
    node: Node
    #: They are taken out when they find their place in the rules.
    comments: list[str] = field(default_factory=list)
    name: str | None = None
    step: Varying | None = None
    #: The `let` of a constant number, which only arithmetic and order tests use.
    let: Varying | None = None
    #: False for a variable that only some arms of an `if` have set.
    is_set: bool = True


class Arm(NamedTuple):
    condition: Condition
    then: Given | Choice


@dataclass(eq=False)
class Choice:
    """The first arm that holds and gives something decides. Otherwise `earlier` stands."""

    arms: list[Arm] = field(default_factory=list)
    #: Whether one of the arms is sure to give something.
    sure: bool = False
    earlier: Given | None = None

    @staticmethod
    def of(given: Given) -> Choice:
        return Choice([Arm(ALWAYS, given)], sure=True)

    def then(self, other: Choice) -> None:
        self.arms += other.arms
        self.sure |= other.sure


class Entry(NamedTuple):
    """Points or an item, and where they are added. None is outside any `if`."""

    condition: Condition | None
    given: Given


@dataclass(frozen=True, eq=False)
class Added:
    """A number after `+=`, or a list after `append`. A list has no `start`."""

    start: Given | None
    entries: Sequence[Entry]
    #: Whether the last entry is added just where no other is.
    has_default: bool = False


class Contender(NamedTuple):
    """A rule under `vote` or `closest`, with what the function returns if it wins."""

    found: Condition | Similarity
    given: Given
    name: Meaning
    weight: int


@dataclass(frozen=True, eq=False)
class Contest:
    """What an export's decision returns under `vote` or `closest`."""

    policy: Policy
    contenders: Sequence[Contender]
    default: Given | None
    classes: Sequence[Value]


def is_number(meaning: Meaning) -> bool:
    """Whether it is a constant number other than NaN."""
    return type(meaning) in (int, float) and meaning == meaning


def is_constant(meaning: Meaning) -> bool:
    return isinstance(meaning, Value | None)


def is_blank(meaning: Meaning) -> bool:
    return is_constant(meaning) and (meaning in (None, "") or meaning != meaning)


def wrappers(meaning: Meaning) -> Iterator[Given]:
    """The variables and answers that a meaning has passed through, from the last to the first."""
    while isinstance(meaning, Given):
        yield meaning
        meaning = meaning.meaning


def content(meaning: Meaning) -> Meaning:
    while isinstance(meaning, Given):
        meaning = meaning.meaning
    return meaning


def latest(meaning: Meaning) -> Meaning:
    """As `content`, but the step's value if it has become one."""
    return next((given.step for given in wrappers(meaning) if given.step), content(meaning))


def take_comments(meaning: Meaning) -> list[str]:
    comments: list[str] = []
    for given in wrappers(meaning):
        comments[:0] = given.comments
        given.comments.clear()
        if given.step:
            break
    return comments


def entries_of(meaning: Meaning, node: Node) -> list[Entry] | None:
    """Those of a list, if this is one."""
    if isinstance(found := content(meaning), Added) and found.start is None:
        return list(found.entries)
    return [Entry(None, Given(own, node)) for own in found] if isinstance(found, tuple) else None


def none_added(entries: Sequence[Entry]) -> Condition | None:
    """Where a list is empty, if it can be."""
    conditions = [entry.condition for entry in entries if entry.condition is not None]
    return complement(either(conditions)) if len(conditions) == len(entries) else None


def answers_in(answer: Given) -> Iterator[Given]:
    """All that a choice may give, from the first arm to the last."""
    waiting: list[Given | Choice] = [answer]
    seen: set[Choice] = set()
    while waiting:
        found = latest(own := waiting.pop())
        if isinstance(own, Given) and not isinstance(found, Choice):
            yield own
        elif found not in seen:
            seen.add(found)
            waiting += reversed([*(arm.then for arm in found.arms), *filter(None, [found.earlier])])


def result_keys(answer: Given) -> list[str]:
    """Those of all the dicts that a function may return."""
    keys: dict[str, None] = {}
    for given in answers_in(answer):
        for key in found.items if isinstance(found := content(given), Table) else ():
            if not isinstance(key, str) or not key:
                raise Refused(given.node, "a key of this dict is no name", "write each in quotes")
            keys[key] = None
    return list(keys)
