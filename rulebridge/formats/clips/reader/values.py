"""What an expression comes to, while the values of the case are still unknown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import Atom, String
from rulebridge.formats.reading.formulas import attribute_of
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Condition
from rulebridge.model.formulas import Formula
from rulebridge.model.tidy import ALWAYS, NEVER, both, either

#: The types of atom that a value may be written as. `eq` tells 1 from 1.0, and a from "a".
Kinds = frozenset[type]
INTEGER, FLOAT, STRING, SYMBOL = (frozenset[type]({own}) for own in (int, float, String, str))
NUMBER = INTEGER | FLOAT


@dataclass(frozen=True, slots=True)
class Held:
    """The value of an attribute, a step or a formula. Where that is missing, it is nil."""

    formula: Formula
    #: None for a slot as the caller has filled it, where "" and NaN are missing too.
    kinds: Kinds | None = None
    #: Whether it is never nil. Arithmetic that has no result raises an error instead.
    is_sure: bool = False
    #: The number that a named constant, or a formula of constants, always has.
    constant: int | float | None = None
    is_list: bool = False

    @property
    def name(self) -> str:
        return attribute_of(self.formula)


@dataclass(frozen=True, slots=True)
class Cases:
    """Values, each with its condition. No two of those hold at once."""

    parts: tuple[tuple[Condition, Datum], ...]


@dataclass(frozen=True, slots=True)
class Multifield:
    items: tuple[Datum, ...]


@dataclass(frozen=True, slots=True)
class Prefix:
    """The first characters of a text."""

    text: Datum
    size: int


@dataclass(frozen=True, slots=True)
class Order:
    """The -1, 0 or 1 of `str-compare`."""

    left: Datum
    right: Datum


@dataclass(frozen=True, slots=True)
class Unread:
    """What could not be read. That is an error only once a rule depends on it."""

    refusal: Refused


class Token(Enum):
    """Values of which rules know nothing but what they are."""

    ID = "the id of the case"
    CASE = "the address of the case"
    FACT = "the address of a fact"
    INDEX = "a position in a list or a text"
    NOTHING = "the result of an action"


Datum = Atom | Held | Truth | Cases | Multifield | Prefix | Order | Unread | Token
_DESCRIPTIONS: dict[type, str] = {
    Held: "a value of the case",
    Truth: "the result of a test",
    Cases: "a value that depends on the case",
    Multifield: "a list",
    Prefix: "a part of a text",
    Order: "the result of `str-compare`",
}


def unfit(datum: Datum, wanted: str, help: str = "test it in another way") -> Misfit | Refused:
    """The error for a value that cannot stand where it does."""
    if isinstance(datum, Unread):
        return datum.refusal
    if isinstance(datum, Token):
        what = datum.value
    else:
        what = _DESCRIPTIONS.get(type(datum)) or quote(getattr(datum, "text", datum))
    return Misfit(f"rules cannot take {what} as {wanted}", help)


def plain(datum: Datum) -> Datum:
    """Without its name, if it is a named constant."""
    return datum.constant if isinstance(datum, Held) and datum.constant is not None else datum


def atom(datum: Datum, wanted: str) -> Atom:
    own = plain(datum)
    if not isinstance(own, Atom):
        raise unfit(own, wanted, "write a constant here")
    return own


def is_same(left: object, right: object) -> bool:
    return type(left) is type(right) and left == right


def spread(data: Iterable[Datum]) -> list[Datum]:
    """With the items of each multifield in its place."""
    each = (own.items if isinstance(own, Multifield) else (own,) for own in data)
    return [item for items in each for item in items]


def parts_of(datum: Cases | Truth) -> Sequence[tuple[Condition, Datum]]:
    if isinstance(datum, Cases):
        return datum.parts
    return [part for part in ((datum.true, "TRUE"), (datum.false, "FALSE")) if part[0] != NEVER]


def leaves(datum: Datum) -> Iterator[Datum]:
    """Each value that it may be."""
    if isinstance(datum, Cases | Truth):
        for _, own in parts_of(datum):
            yield from leaves(own)
    else:
        yield datum


def as_truth(datum: Datum) -> Truth | None:
    """If it can only be TRUE or FALSE."""
    if isinstance(datum, Truth):
        return datum
    return Truth.constant(datum == "TRUE") if datum in ("TRUE", "FALSE") else None


def merged(parts: Iterable[tuple[Condition, Datum]]) -> Datum:
    """One value from those that hold under conditions which exclude each other."""
    kept = [part for part in parts if part[0] != NEVER]
    if len(kept) == 1 and kept[0][0] == ALWAYS:
        return kept[0][1]
    truths = [(when, truth) for when, own in kept if (truth := as_truth(own))]
    if len(truths) < len(kept):
        return Cases(tuple(kept))
    return Truth(
        either(both([when, truth.true]) for when, truth in truths),
        either(both([when, truth.false]) for when, truth in truths),
    )


def choosing(truth: Truth, then: Datum, otherwise: Datum) -> Datum:
    return merged([(truth.true, then), (truth.false, otherwise)])
