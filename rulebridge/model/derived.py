"""Values that are worked out from other values: `let` lines, and formulas inside rules.

To a rule, each of them is an attribute. So a test stays one attribute against constants, and all
that reasons about tests needs to know nothing of formulas.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from rulebridge.model.attributes import Attribute, Kind, Value
from rulebridge.model.comments import Comments
from rulebridge.model.conditions import Condition, Op, map_tests, tests_in
from rulebridge.model.formulas import Absent, Formula, Reference, map_references, parts_of


@dataclass(frozen=True, slots=True)
class Relation:
    """`debt > 3 * income`: two numbers, two dates or, with `=` and `!=`, two text attributes."""

    left: Formula
    op: Op
    right: Formula


class TextMatch(StrEnum):
    STARTS = "starts with"
    ENDS = "ends with"
    CONTAINS = "contains"

    def holds(self, whole: str, part: str) -> bool:
        if self is TextMatch.CONTAINS:
            return part in whole
        return whole.startswith(part) if self is TextMatch.STARTS else whole.endswith(part)


@dataclass(frozen=True, slots=True)
class TextTest:
    """`email ends with "@example.org"`. It is exact, and `text` is never empty."""

    attribute: str
    match: TextMatch
    text: str


@dataclass(frozen=True, slots=True)
class Has:
    """`flags has young`. A list is never missing, so this is never unknown."""

    attribute: str
    value: Value


#: True or false, or missing where an operand is.
Predicate = Relation | TextTest | Has


class Inline(str):
    """The name of a formula or predicate that stands in a rule. As a string, it is its text.

    `debt / income > 0.4` tests the attribute `Inline("debt / income")`, and `debt > income` tests
    whether `Inline("debt > income")` is true. After `then`, `start` or `with`, an `Inline` stands
    for that attribute's value. It equals no plain name, whatever a column may be called.
    """

    definition: Formula | Predicate
    kind: Kind
    _hash: int

    def __new__(cls, text: str, definition: Formula | Predicate, kind: Kind) -> Inline:
        name = super().__new__(cls, text)
        name.definition, name.kind, name._hash = definition, kind, hash(definition)
        return name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inline) and self.definition == other.definition

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Inline, (str(self), self.definition, self.kind)

    @property
    def as_let(self) -> Let:
        return Let(self, self.kind, self.definition)


#: The label of `otherwise missing`.
NO_NUMBER = Inline("missing", Absent(), Kind.NUMBER)


@dataclass(frozen=True, slots=True)
class Let:
    """`let burden = debt / income`. A condition gives a boolean, which is missing if unknown."""

    name: str
    kind: Kind
    definition: Formula | Predicate | Condition
    comments: Comments = field(default=Comments(), compare=False, repr=False)

    @property
    def gives(self) -> tuple[Attribute, ...]:
        return (Attribute(self.name, self.kind, comments=self.comments),)

    @property
    def uses(self) -> tuple[str, ...]:
        """The names that stand in it. A condition's may be `Inline`."""
        return tuple(dict.fromkeys(_names_in(self.definition)))

    @property
    def size(self) -> int:
        """What a formula counts as, in conditions: one for each name in it after the first."""
        if not isinstance(self.definition, Formula):
            return 0
        return max(0, sum(1 for _ in _names_in(self.definition)) - 1)

    def renamed(self, names: Mapping[str, str]) -> Let:
        """With other names for some that it uses."""
        definition = self.definition
        if isinstance(definition, Condition):
            return replace(self, definition=renamed_condition(definition, names))
        return replace(self, definition=_renamed_definition(definition, names))


def _names_in(definition: Formula | Predicate | Condition) -> Iterator[str]:
    if isinstance(definition, TextTest | Has):
        yield definition.attribute
    elif isinstance(definition, Relation):
        yield from _names_in(definition.left)
        yield from _names_in(definition.right)
    elif isinstance(definition, Condition):
        yield from (test.attribute for test in tests_in(definition))
    else:
        yield from (part.attribute for part in parts_of(definition) if isinstance(part, Reference))


def written_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """With the names that an `Inline` uses in its place."""
    each = (name.as_let.uses if isinstance(name, Inline) else (name,) for name in names)
    return tuple(dict.fromkeys(name for own in each for name in own))


def renamed_condition(condition: Condition, names: Mapping[str, str]) -> Condition:
    def rename(name: str) -> str:
        return renamed_inline(name, names) if isinstance(name, Inline) else names.get(name, name)

    return map_tests(condition, lambda test: replace(test, attribute=rename(test.attribute)))


def renamed_inline(inline: Inline, names: Mapping[str, str]) -> Inline:
    """Its text stays as it is."""
    return Inline(inline, _renamed_definition(inline.definition, names), inline.kind)


def _renamed_definition(
    definition: Formula | Predicate, names: Mapping[str, str]
) -> Formula | Predicate:
    def rename(formula: Formula) -> Formula:
        return map_references(formula, lambda name: Reference(names.get(name, name)))

    if isinstance(definition, TextTest | Has):
        return replace(definition, attribute=names.get(definition.attribute, definition.attribute))
    if isinstance(definition, Relation):
        return Relation(rename(definition.left), definition.op, rename(definition.right))
    return rename(definition)
