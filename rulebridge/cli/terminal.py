"""Colour on a terminal.

Commands write plain text, and colour is laid over it by the shape of each line. So there is no
markup that a user's name could be taken for, and a pipe gets the same text without the colour.
"""

import os
import re
from collections.abc import Callable
from functools import cache, partial
from typing import TextIO

import click

from rulebridge._support.controls import visible

Paint = Callable[[str], str]

_BOLD, _DIM = partial(click.style, bold=True), partial(click.style, dim=True)
_RED, _GREEN, _YELLOW, _CYAN, _MAGENTA = (
    partial(click.style, fg=name) for name in ("red", "green", "yellow", "cyan", "magenta")
)
_PIECES = {"keyword": _MAGENTA, "value": _CYAN, "class": _BOLD, "counts": _DIM, "comment": _DIM}
#: What stands out anywhere in a line.
_WORDS: dict[str, Paint] = {
    r"`[^`]+`": _CYAN,
    r"(?<=` is )true": _GREEN,
    r"(?<=` is )false": _RED,
    r"(?<=` is )unknown": _YELLOW,
    r"(?<![\w.])\d+\.\d%": _BOLD,
    r"\bno findings$": _GREEN,
    r"(?<=: )[\d,]+ findings?\b": _YELLOW,
}


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def takes_colour(stream: TextIO | None) -> bool:
    # Windows' old console prints the codes. Windows Terminal, which obeys them, sets WT_SESSION.
    able = os.environ.get("TERM") != "dumb" and (os.name != "nt" or "WT_SESSION" in os.environ)
    return is_terminal(stream) and able and not os.environ.get("NO_COLOR")


def readable(text: str, stream: TextIO | None, paint: Paint) -> str:
    """With no control character left in it, and in colour if `stream` takes that."""
    return paint(visible(text)) if takes_colour(stream) else visible(text)


def paint_question(text: str) -> str:
    return _CYAN(text, bold=True)


def paint_rules(text: str) -> str:
    from rulebridge.language.highlighting import pieces

    return "".join(_PIECES[kind](piece) if kind else piece for kind, piece in pieces(text))


def paint_report(text: str) -> str:
    """Scores, findings, differences, explanations, notes and errors."""
    return "\n".join(map(_line, text.split("\n")))


def _line(line: str) -> str:
    for shape, paints in _shapes():
        if found := shape.match(line):
            parts = zip(paints, found.groups(), strict=True)
            head = "".join(paint(part) for paint, part in parts if part)
            return head + _words(line[found.end() :])
    return _words(line)


def _words(text: str) -> str:
    paints, anywhere = list(_WORDS.values()), "|".join(f"({pattern})" for pattern in _WORDS)
    return re.sub(anywhere, lambda found: paints[(found.lastindex or 0) - 1](found[0]), text)


@cache
def _shapes() -> list[tuple[re.Pattern[str], tuple[Paint, ...]]]:
    """How a line may start, and a paint for each group. The first that fits counts."""
    red, green, yellow, cyan = (partial(p, bold=True) for p in (_RED, _GREEN, _YELLOW, _CYAN))
    shapes: dict[str, tuple[Paint, ...]] = {
        r"((?:error|failed|mismatch)(?:\[[\w-]+\])?:|the answers differ:)": (red,),
        r"(warning\[[\w-]+\]:)": (yellow,),
        r"((?:note|help| *example)(?:\[[\w-]+\])?:)": (cyan,),
        r"(ok:|equivalent:)": (green,),
        # An excerpt of a file
        r"( +-->)": (_DIM,),
        r"( +\|)( +\^+)?$": (_DIM, yellow),
        r"(\d+ \| )(.*)": (_DIM, paint_rules),
        # A difference
        r"(moved .*?: )(.*)": (_BOLD, paint_rules),
        r"((?:added|removed|changed) .*)": (_BOLD,),
        r"(  - .*)": (_RED,),
        r"(  \+ .*)": (_GREEN,),
        r"(  .*: )([^:]* \u2192 .*)": (paint_rules, _BOLD),
        # An explanation
        r"(Conclusion: .*)": (_BOLD,),
        r"([A-Z][^:]*: )((?:if|exemplar|otherwise) .*)": (_BOLD, paint_rules),
        r"([A-Z][^:]*:)": (_BOLD,),
        # The heads of the tables of scores
        r"((?:class|rule|answer|\w+ values|true \\ predicted)  .*)": (
            partial(click.style, underline=True),
        ),
    }
    return [(re.compile(shape), paints) for shape, paints in shapes.items()]
