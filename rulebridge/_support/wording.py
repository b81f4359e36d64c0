"""Numbers and messages, as every view words them."""

import re

from markupsafe import Markup, escape

from rulebridge._support.controls import visible


def amount(rows: float, noun: str = "") -> str:
    """Row weights can make fractions."""
    number = f"{rows:,.2f}".rstrip("0").rstrip(".")
    return f"{number} {noun}{'s' * (rows != 1)}" if noun else number


def percent(part: float, whole: float = 1) -> str:
    """It is 0% only for none, and 100% only for all."""
    if not whole:
        return "\u2013"
    if part in (0, whole):
        return f"{part / whole:.0%}"
    text = f"{part / whole:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def prose(message: str) -> Markup:
    """A message for the terminal as HTML, with its `names` set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(visible(message)))))
