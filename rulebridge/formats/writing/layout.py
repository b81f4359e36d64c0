"""Breaking long expressions into lines, for languages that allow that inside brackets."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import Self

WIDTH = 88


class Group(str):
    """Code on one line that remembers its parts, so that `lines` can break it between them.

    It is a `str` because writers join and compare their terms as text. `joint` is a comma, an
    operator or nothing. With a `closing`, broken parts are indented between the two brackets.
    """

    opening: str
    parts: list[str]
    joint: str
    closing: str

    def __new__(
        cls, opening: str, parts: Iterable[str], joint: str, closing: str = "", flat: str = ""
    ) -> Self:
        """`flat` is how to write it on one line, if not as its parts in a row."""
        parts = list(parts)
        gap = {",": ", ", "": " "}.get(joint, f" {joint} ")
        group = super().__new__(cls, flat or opening + gap.join(parts) + closing)
        group.opening, group.parts, group.joint, group.closing = opening, parts, joint, closing
        return group


def fits(line: str) -> bool:
    if len(line) > WIDTH or line.isascii():
        return len(line) <= WIDTH
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in line) <= WIDTH


def lines(code: str, indent: str, step: str, before: str = "", after: str = "") -> Iterator[str]:
    """`code` between `before` and `after`, with its outermost groups broken until it fits."""
    whole = indent + before + code + after
    if fits(whole) or not isinstance(code, Group):
        yield whole
    elif not code.closing:
        yield from _parts(code, indent, step, before + code.opening, after)
    else:
        yield indent + before + code.opening
        if code.joint != ",":
            yield from _parts(code, indent + step, step, "", "")
        elif any(isinstance(part, Group) for part in code.parts):
            for part in code.parts:
                yield from lines(part, indent + step, step, after=",")
        else:
            yield from _filled(code.parts, indent + step)
        yield indent + code.closing + after


def _parts(group: Group, indent: str, step: str, before: str, after: str) -> Iterator[str]:
    for number, part in enumerate(group.parts, start=1):
        yield from lines(part, indent, step, before, after if number == len(group.parts) else "")
        before = group.joint and f"{group.joint} "


def _filled(values: list[str], indent: str) -> Iterator[str]:
    line = f"{indent}{values[0]},"
    for value in values[1:]:
        if fits(f"{line} {value},"):
            line += f" {value},"
        else:
            yield line
            line = f"{indent}{value},"
    yield line
