"""Which part of rule text is what, for showing it in colour. Any fragment will do."""

import re
from collections.abc import Iterator
from functools import cache

from lark import Lark
from markupsafe import Markup, escape

from rulebridge._support.controls import visible
from rulebridge._support.files import resource
from rulebridge.language.spelling import CONTEXTUAL, RESERVED, STEP_WORDS
from rulebridge.model.formulas import Function

_BEFORE_CLASS = ("then", "otherwise", "expect")
#: A word such as `weight` is a name, and no keyword, after the first or before the second of these.
_BEFORE_NAME = ("target", "attribute", "if", "and", "or", "(", ",", "when")
_AFTER_NAME = ("OP", "is", "in", ":")
_KINDS = ("RANGE", "BARE", "STRING", "NAME", "OP")
_OPERATORS = ("+", "-", "*", "/")


@cache
def _token() -> re.Pattern[str]:
    grammar = Lark(resource("grammars", "rules.lark"), parser=None, lexer="basic")
    pattern = {terminal.name: terminal.pattern.to_regexp() for terminal in grammar.terminals}
    ignored = "|".join(pattern[name] for name in grammar.ignore_tokens)
    named = "|".join(f"(?P<{name}>{pattern[name]})" for name in _KINDS)
    return re.compile(f"(?P<IGNORED>{ignored})|{named}|.")


def pieces(text: str) -> Iterator[tuple[str, str]]:
    """All of `text` as (kind, piece).

    The kinds are "keyword", "value", "class", "counts" and "comment", and "" for the rest.
    """
    found = [(token.lastgroup, token[0]) for token in _token().finditer(text)]
    marks = ["OP" if name == "OP" else piece.lower() for name, piece in found if name != "IGNORED"]
    ahead = zip([*marks[1:], ""], [*marks[2:], "", ""], strict=False)
    before = bracket = key = ""
    for name, piece in found:
        if name == "IGNORED":
            yield "comment" if piece.startswith("#") else "", piece
            continue
        word, (after, later) = piece.lower(), next(ahead)
        bracket = piece if piece in ("{", "[") else bracket
        if piece == "[" and before == "OP" and key in ("increasing", "decreasing"):
            bracket = "columns"
        key = word if after == "OP" else key
        if bracket == "columns":
            kind = ""
        elif bracket == "[":
            kind = "counts"
        elif name in (None, "OP", "NAME") or piece in _OPERATORS:
            kind = ""
        elif (after == "(" and word in list(Function)) or (word, after) == ("logistic", "("):
            kind = "keyword"
        elif before in _BEFORE_CLASS and after not in ("OP", *_OPERATORS):
            kind = "class"
        elif bracket or word in ("true", "false") or re.match(r"[-+.]?\d", word):
            kind = "value"
        elif before == "OP":
            kind = "" if after in ("OP", *_OPERATORS) else "value"
        elif before in ("has", "contains") or (before == "with" and after != "OP"):
            kind = "value"
        elif word in STEP_WORDS:
            is_name = before in (*_BEFORE_NAME, "not", "let", "output", "with", *_OPERATORS)
            kind = "" if is_name or after in ("OP", ":") else "keyword"
        elif word in CONTEXTUAL or (word, after[:1]) in (("costs", "["), ("counted", '"')):
            tested = after in _AFTER_NAME or (after, later) == ("not", "in")
            kind = "" if tested and before in (*_BEFORE_NAME, "not", "") else "keyword"
        else:
            kind = "keyword" if word in RESERVED else ""
        yield kind, piece
        if name == "OP":
            before = "OP"
        elif kind == "keyword" or name is None or piece in _OPERATORS:
            before = word
        else:
            before = "atom"
        bracket = "" if piece in ("}", "]") else bracket


def highlighted(text: str) -> Markup:
    """As HTML, in spans of the classes `rb-keyword`, `rb-value` and so on."""
    return Markup(
        "".join(
            f'<span class="rb-{kind}">{escape(piece)}</span>' if kind else escape(piece)
            for kind, piece in pieces(visible(text))
        )
    )
