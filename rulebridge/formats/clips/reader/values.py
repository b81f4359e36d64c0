"""What an expression comes to, while the values of the case are still unknown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import Atom
from rulebridge.formats.reading.formulas import attribute_of
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Condition
from rulebridge.model.formulas import Formula
from rulebridge.model.tidy import ALWAYS, NEVER, both, either


@dataclass(frozen=True, slots=True)
class Held:
    """The value of an attribute, a step or a formula. Where that is missing, it is nil."""

    formula: Formula
    #: The type of atom that it always is, if any. `eq` tells 1 from 1.0, and a from "a".
    kind: type | None = None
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
class Pending:
    """A call of `sub-string` or `str-compare`, which has a meaning only once it is compared."""

    function: str
    arguments: tuple[Datum, ...]


class Token(Enum):
    """Values of which rules know nothing but what they are."""

    ID = "the id of the case"
    CASE = "the address of the case"
    INDEX = "a position in a list or a text"
    OTHER = "a fact, or the result of an action"


#: A list is a multifield. A refusal is raised only once an answer depends on the value.
Datum = Atom | Held | Truth | Cases | list["Datum"] | Pending | Token | Refused


def unfit(datum: Datum, wanted: str, help: str = "test it in another way") -> Misfit | Refused:
    """The error for a value that cannot stand where it does."""
    match datum:
        case Refused():
            return datum
        case Token(value=what):
            pass
        case Pending(function):
            what = f"the result of {quote(function)}"
        case Held() | Truth() | Cases():
            what = "a value that depends on the case"
        case _:
            what = "a list" if isinstance(datum, list) else quote(getattr(datum, "text", datum))
    return Misfit(f"rules cannot take {what} as {wanted}", help)


def plain(datum: Datum) -> Datum:
    """Without its name, if it is a named constant."""
    return datum.constant if isinstance(datum, Held) and datum.constant is not None else datum


def atom(datum: Datum, wanted: str) -> Atom:
    if not isinstance(own := plain(datum), Atom):
        raise unfit(own, wanted, "write a constant here")
    return own


def common_kind(kinds: Iterable[type | None]) -> type | None:
    distinct = set(kinds)
    return distinct.pop() if len(distinct) == 1 else None


def spread(data: Iterable[Datum]) -> list[Datum]:
    """With the items of each multifield in its place."""
    return [item for own in data for item in (own if isinstance(own, list) else [own])]


def parts_of(datum: Cases | Truth) -> Sequence[tuple[Condition, Datum]]:
    if isinstance(datum, Cases):
        return datum.parts
    return [part for part in ((datum.true, "TRUE"), (datum.false, "FALSE")) if part[0] != NEVER]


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
