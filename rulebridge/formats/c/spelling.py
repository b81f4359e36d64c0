"""Users' text in C, for the export and for the filters of templates."""

import re

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.formats.tags import one_line

#: The keywords of C99, C23 and GNU C, and the macros that compilers and common headers define.
KEYWORDS = frozenset(
    """alignas alignof asm auto bool break case char complex const constexpr continue default do
    double else enum errno extern false float for goto i386 if inline int linux long
    math_errhandling nullptr register restrict return short signed sizeof static static_assert
    stderr stdin stdout struct switch thread_local true typedef typeof typeof_unqual union unix
    unsigned void volatile while""".split()  # noqa: SIM905
)
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def string_literal(text: str) -> str:
    """Text is written as its UTF-8 bytes, so the compiler's character set does not matter."""
    if "\0" in text:
        raise RulebridgeError(
            f"C cannot hold the NUL character in {quote(text)}",
            "change that in the rules and the data",
        )
    # An octal escape ends after three digits, where a hexadecimal one would run on.
    escaped = "".join(
        _ESCAPES.get(chr(byte), chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
        for byte in text.encode()
    )
    # Two question marks can start a trigraph.
    return '"' + re.sub(r"(?<=\?)\?", r"\\?", escaped) + '"'


def block_comment(text: str) -> str:
    """After `//`, a last backslash or `??/` would swallow the next line."""
    return "/* " + re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)", " ", one_line(text)) + " */"
