"""Rule text to a lark tree."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from lark import Lark, UnexpectedToken

from rulebridge._support.caching import cache_path
from rulebridge._support.diagnostics import Diagnostic, RulebridgeError, RuleTextError, Span
from rulebridge._support.files import resource
from rulebridge.language.hints import explain
from rulebridge.language.tokens import Node, Scanner, Unclosed

#: The longest rule text, in characters.
MAX_SIZE = 20_000_000
#: A run stops at this many mistakes.
MAX_MISTAKES = 100
#: The trees of the last two texts are kept up to this size: an edit or a check needs them again.
_MOST_KEPT = 1_000_000


@cache
def _parser() -> Lark:
    grammar, tables = resource("grammars", "rules.lark"), cache_path("rules.lark")
    return Lark(grammar, parser="lalr", lexer=Scanner, cache=str(tables))


@lru_cache(maxsize=2)
def _statements(text: str) -> list[Any]:
    return _parser().parse(text).children


def parse_statements(text: str, filename: str) -> list[Node]:
    """Callers must not change the trees."""
    if len(text) > MAX_SIZE:
        raise RulebridgeError(
            f"{filename} is longer than the limit of {MAX_SIZE:,} characters",
            "check that it is the right file, or split it",
        )
    try:
        return (_statements if len(text) <= _MOST_KEPT else _statements.__wrapped__)(text)
    except Unclosed as error:
        mistake = Diagnostic(
            "syntax",
            "this quote is never closed",
            Span(error.start, len(text)),
            f"end the text with a {text[error.start]} on the same line",
        )
    except UnexpectedToken as error:
        found = error.token
        before = Scanner(_parser().lexer_conf).lex(
            text if found.type == "$END" else text[: found.start_pos]
        )
        mistake = explain(text, before, found, set(error.accepts or ()))
    raise failure([mistake], text, filename)


def failure(mistakes: Iterable[Diagnostic], text: str, filename: str) -> RuleTextError:
    """The error that shows `mistakes` in the order of the text."""
    ordered = sorted(dict.fromkeys(mistakes), key=lambda mistake: mistake.span.start)
    parts = [mistake.render(text, filename) for mistake in ordered]
    if len(ordered) >= MAX_MISTAKES:
        parts.append(f"stopped after {MAX_MISTAKES} mistakes")
    return RuleTextError("\n\n".join(parts), ordered)
