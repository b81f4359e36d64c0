"""Dates and booleans in their plain spellings. Each function gives None for any other text."""

import re
from datetime import date

#: The form of an ISO day. The calendar may lack it.
ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
TRUTH_WORDS = {"true": True, "false": False}
#: What people type for those, in small letters.
TYPED_TRUTHS = {
    spelling: truth
    for truth, spellings in (
        (True, "true t yes y on 1 1.0 wahr vrai verdadero vero waar"),
        (False, "false f no n off 0 0.0 falsch faux falso onwaar"),
    )
    for spelling in spellings.split()
}


def parse_day(text: str) -> date | None:
    """`2024-01-31`. `date.fromisoformat` alone would also take `20240131` and `2024-W05-3`."""
    if not ISO_DAY.fullmatch(text):
        return None
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


def parse_day_of_timestamp(text: str) -> date | None:
    """The same, with or without a time after it."""
    return parse_day(text[:10]) if text[10:11] in ("", "T", " ") else None


def parse_truth(text: str) -> bool | None:
    """`true` or `false`, in any letter case."""
    return TRUTH_WORDS.get(text.lower())


def parse_truth_or_digit(text: str) -> bool | None:
    """The same, or `1` or `0`."""
    return {"1": True, "0": False}.get(text, parse_truth(text))
