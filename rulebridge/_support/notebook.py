"""HTML for a notebook's output cell."""

from typing import Any

from rulebridge._support.colours import class_colours
from rulebridge._support.controls import one_line, visible
from rulebridge._support.diagnostics import count, shorten
from rulebridge._support.templating import render_html
from rulebridge._support.wording import amount, percent, prose

#: A notebook keeps its output, so a longer list is cut, and so is a longer piece of text.
_MOST_ROWS, _MOST_CLASSES, _LONGEST = 50, 26, 1000
#: Of a list of rules, the end matters too.
_LAST_ROWS = 5


def cell(template: str, /, **context: Any) -> str:
    """Render `templates/display/TEMPLATE.j2`."""
    return render_html(f"display/{template}.j2", most=_MOST_ROWS, kept=kept, **_WORDS, **context)


def kept(size: int) -> list[int]:
    """The positions that are shown of a list of rules."""
    if size <= _MOST_ROWS:
        return list(range(size))
    return [*range(_MOST_ROWS - _LAST_ROWS), *range(size - _LAST_ROWS, size)]


def scores_html(scores: Any, **parts: Any) -> str:
    """An `Evaluation`, whose layer lies above this one."""
    colours = class_colours(scores.classes.index)
    return cell("scores", scores=scores, colours=colours, most_classes=_MOST_CLASSES, **parts)


def _name(value: object) -> str:
    return shorten(one_line(str(value).lower() if isinstance(value, bool) else value), 80)


def _short(text: str) -> str:
    return shorten(visible(text), _LONGEST)


_WORDS = {
    "visible": visible,
    "name": _name,
    "short": _short,
    "prose": lambda message: prose(_short(message)),
    "count": count,
    "amount": amount,
    "percent": percent,
}
