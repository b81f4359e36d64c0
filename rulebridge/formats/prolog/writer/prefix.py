"""`--name`: a prefix for every predicate, since GNU Prolog has no modules."""

import re
from collections.abc import Sequence

from rulebridge._support.diagnostics import RulebridgeError, quote, require_text
from rulebridge.formats.prolog.vocabulary import EDITABLE, TOKEN, is_comment
from rulebridge.formats.prolog.writer.goals import Prolog
from rulebridge.model import Value

#: No literal or comment can hold this character.
_FENCE = "\0"
_MENTION = re.compile(r"\b[a-z]\w*(?=\(|/\d)")


class Fenced(Prolog):
    """Marks each literal and comment of the user's, so that `with_prefix` leaves it as it is."""

    def literal(self, value: Value) -> str:
        return f"{_FENCE}{super().literal(value)}{_FENCE}"

    @classmethod
    def comment(cls, text: str) -> str:
        return f"{_FENCE}{super().comment(text)}{_FENCE}"


def prefix_of(name: str | None) -> str:
    require_text(name=name)
    if name is None:
        return ""
    if not re.fullmatch(r"[a-z][A-Za-z0-9_]*", name):
        raise RulebridgeError(
            f"the name of a Prolog predicate cannot start with {quote(name)}",
            "use ASCII letters, digits and `_`, starting with a small letter, as in `credit`",
        )
    return f"{name}_"


def with_prefix(code: str, prefix: str) -> str:
    """The code without its fences, and with `prefix` before each predicate that it defines."""
    pieces = code.split(_FENCE)
    if not prefix:
        return "".join(pieces)
    own = _FENCE.join(pieces[::2])
    defined = _defined([token for token in TOKEN.findall(own) if not is_comment(token)])

    def renamed(found: re.Match[str]) -> str:
        if is_comment(found[0]):
            return _MENTION.sub(renamed, found[0])
        return prefix + found[0] if found[0] in defined else found[0]

    pieces[::2] = TOKEN.sub(renamed, own).split(_FENCE)
    return "".join(pieces)


def _defined(tokens: Sequence[str]) -> set[str]:
    """The names of the predicates that have a clause or may get one, or are declared dynamic."""
    starts = [0, *(place + 1 for place, token in enumerate(tokens[:-1]) if token == ".")]
    heads = {tokens[start] for start in starts} - {":-"}
    heads |= {indicator.partition("/")[0] for indicator in EDITABLE}
    return heads | {tokens[start + 3] for start in starts if tokens[start + 1] == "dynamic"}
