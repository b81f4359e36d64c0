"""Values, numbers and messages as a page shows them."""

from markupsafe import Markup, escape

from rulebridge._support.wording import prose
from rulebridge.language.highlighting import highlighted, pieces
from rulebridge.language.printer import print_result
from rulebridge.language.spelling import spell
from rulebridge.model import Result, Value

#: What to call the codes of `check` that do not speak for themselves.
_FLAWS = {
    "conflict": "can tie",
    "expect": "fails a test",
    "gap": "no answer",
    "unknown-value": "new values",
}


def flaw(code: str) -> str:
    return _FLAWS.get(code, code)


def plain(value: Value) -> str:
    """As a cell of a table would have it."""
    return value if isinstance(value, str) else spell(value)


def shown(value: Result) -> str:
    """Text needs its quotes only if a page would hide some of it."""
    if value is None or isinstance(value, tuple):
        return print_result(value)
    text = plain(value)
    return text if text.isprintable() and text == " ".join(text.split()) else spell(text)


def breakable(name: str) -> Markup:
    """A line may end after an underscore, which is better than inside a word."""
    return escape(shown(name)).replace("_", Markup("_<wbr>"))


def extent(part: float, whole: float) -> str:
    """A share as a length in CSS."""
    return f"{part / whole if whole else 0:.2%}"


def phrased(text: str) -> Markup:
    """Rule text in colour, which breaks into lines between its tests where it can."""
    phrases, in_set = [""], False
    for kind, piece in pieces(text):
        in_set = piece == "{" or (in_set and piece != "}")
        if kind == "keyword" and piece in ("and", "or", "by"):
            phrases.append("")
        phrases[-1] += piece
        if piece == "," and not in_set:
            phrases.append("")
    spans = (f'<span class="phrase">{highlighted(phrase.strip())}</span>' for phrase in phrases)
    return Markup(" ".join(spans))


def sentence(message: str) -> Markup:
    return prose(f"{message[:1].upper()}{message[1:]}.")
