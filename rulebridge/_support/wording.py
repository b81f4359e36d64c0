"""Numbers and messages, as every view words them."""

import re

from markupsafe import Markup, escape

from rulebridge._support.controls import visible


def amount(rows: float, noun: str = "") -> str:
    """A number of rows, which row weights can make a fraction."""
    number = f"{rows:,.2f}".rstrip("0").rstrip(".")
    if not noun:
        return number
    return f"{number} {noun}" if rows == 1 else f"{number} {noun}s"


def percent(part: float, whole: float = 1) -> str:
    """It is 0% only for none, and 100% only for all."""
    if not whole:
        return "\u2013"
    if part in (0, whole):
        return f"{part / whole:.0%}"
    text = f"{part / whole:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def figure(number: float) -> str:
    """A measured number, to four digits or in whole units."""
    if number != number:
        return "-"
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def prose(message: str) -> Markup:
    """A message for the terminal as HTML, with its `names` set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(visible(message)))))
