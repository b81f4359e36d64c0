"""How one name or value is written, for the parser and the printer alike."""

import json
import math
import re
from functools import lru_cache

from rulebridge._support.diagnostics import quote
from rulebridge.model import Inline, Kind, Value
from rulebridge.model.scalars import ISO_DAY, TRUTH_WORDS, parse_day

#: Words that are never a bare name or a bare text value, in any letter case.
RESERVED = ("and", "false", "if", "missing", "not", "or", "otherwise", "then", "true")
#: Keywords that only a rule's name has to quote.
CONTEXTUAL = (
    *("at", "attribute", "by", "exemplar", "expect", "in", "is", "least", "like", "locked"),
    *("of", "policy", "target", "weight", "when"),
)
#: Keywords that nothing has to quote.
STEP_WORDS = (
    *("aim", "ask", "contains", "ends", "has", "let", "output", "probability", "start", "starts"),
    "with",
)

_RESERVED = re.compile("|".join(RESERVED), re.IGNORECASE)
_CONTEXTUAL = re.compile("|".join(CONTEXTUAL), re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]\w*(?:[-.]\w+)*")
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(\.[0-9]+)?|(\.[0-9]+))([eE][+-]?[0-9]+)?")
#: Between backticks, text has the escapes of quoted text, but for these.
_BACKTICKED = {'\\"': '"', "`": "\\`"}
_QUOTED = {backticked: quoted for quoted, backticked in _BACKTICKED.items()}


class Misspelt(Exception):
    """A token that is no name or value. The arguments are the cause and a hint."""


def spell(value: Value, *, quoted: bool = False) -> str:
    """Write a name or value so that `read` gives it back."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str) or isinstance(value, Inline):
        return str(value)
    if not quoted and _is_word(value):
        return value
    # Invisible characters are escaped, so that a reviewer sees all that the file says.
    return "".join(
        char if char.isprintable() else json.dumps(char)[1:-1]
        for char in json.dumps(value, ensure_ascii=False)
    )


def spell_reference(name: str, *, quoted: bool = False) -> str:
    """Write a name where a value could stand too."""
    if not quoted and _is_word(name):
        return str(name)
    inner = re.sub(
        r"\\.|`", lambda found: _BACKTICKED.get(found[0], found[0]), spell(name, quoted=True)[1:-1]
    )
    return f"`{inner}`"


def _is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text)) and not _RESERVED.fullmatch(text)


def spell_rule_name(name: str) -> str:
    return spell(name, quoted=bool(_CONTEXTUAL.fullmatch(name)))


def value_text(name: str, value: Value | None) -> str:
    is_test = isinstance(name, Inline) and name.kind is Kind.BOOLEAN
    subject = f"({name})" if is_test else spell(name)
    return f"{subject} is missing" if value is None else f"{subject} = {spell(value)}"


def read(token: str) -> Value:
    """The value that a bare, quoted or backticked token stands for."""
    return _read(str(token))


@lru_cache(maxsize=1024)
def _read(token: str) -> Value:
    if token.startswith('"'):
        return _read_quoted(token)
    if len(token) > 1 and token[0] == token[-1] == "`":
        inner = re.sub(r'\\.|"', lambda found: _QUOTED.get(found[0], found[0]), token[1:-1])
        return _read_quoted(f'"{inner}"')
    if _WORD.fullmatch(token):
        return TRUTH_WORDS.get(token.lower(), token)
    if number := _NUMBER.fullmatch(token):
        if not math.isfinite(float(token)):
            raise Misspelt(f"{quote(token)} is too large a number", "stay within 1e308")
        return float(token) if any(number.groups()) else int(token)
    if ISO_DAY.fullmatch(token):
        if day := parse_day(token):
            return day
        raise Misspelt(f"{quote(token)} is not a day of the calendar", "write a date as YYYY-MM-DD")
    raise _explain(token)


def _read_quoted(token: str) -> str:
    try:
        text: str = json.loads(token, strict=False)
        text.encode()
    except ValueError:
        raise Misspelt(
            f"{quote(token)} holds a backslash that starts no valid escape",
            r"write \\ for a backslash and \" for a quote",
        ) from None
    if not text:
        raise Misspelt(
            "empty text counts as a missing value", "test for it with `is missing`, or fill it in"
        )
    return text


def with_spaces(token: str) -> str:
    """`a-b` as `a - b`."""
    return re.sub(r"[-+*/]", r" \g<0> ", token).strip()


def _explain(token: str) -> Misspelt:
    shown, as_text = quote(token), quote(spell(token.strip("'\u2018\u2019\u201c\u201d") or token))
    if re.match(r"[+-]?\d+,\d", token):
        return Misspelt(
            f"{shown} could be one number or several",
            f"write {quote(token.replace(',', ''))} for one, or put a space after each comma",
        )
    if re.fullmatch(r"[+-]?0\d[\d.]*", token):
        return Misspelt(
            f"{shown} starts with a zero, so it could be a number or a code",
            f"drop the zero for a number, or write {as_text} for text",
        )
    if re.fullmatch(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(T.*)?", token):
        return Misspelt(
            f"{shown} is not a date that can be read in only one way",
            f"write a date as YYYY-MM-DD, like `2024-01-31`, or write {as_text} for text",
        )
    if "#" in token:
        return Misspelt(
            f"the `#` in {shown} could start a comment",
            f"put a space before it if it does, or write {as_text} for text",
        )
    if re.fullmatch(r"[\w.]*(?:[-+*/][\w.]*)+", token) and re.search(r"[^\W\d]", token):
        return Misspelt(
            f"{shown} is not a number, a date or a plain word",
            f"for arithmetic, write {quote(with_spaces(token))}; for text or a name, {as_text}",
        )
    if token[0] in "'\u2018\u201c":
        return Misspelt(f"{shown} has the wrong kind of quotes", 'use straight double quotes: "')
    return Misspelt(
        f"{shown} is not a number, a date or a plain word",
        f"write a number in digits alone, like `1500.5`, or write {as_text} for text or a name",
    )
