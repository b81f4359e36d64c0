"""A dbt model as plain SQL. Its Jinja is parsed, and never rendered."""

import re

from jinja2 import Environment, TemplateSyntaxError, nodes

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.reading.source import Source

_OPENING = re.compile(r"\{[{%#]")
_COMMENT_OR_NAME = r"""--[^\r\n]*|/\*.*?(?:\*/|\Z)|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?"""
#: SQL's own quotes and comments, without and with escapes by backslash, or what else matters.
_SCANS = [
    re.compile(rf"{_COMMENT_OR_NAME}|{text}|(?P<jinja>{_OPENING.pattern})|(?P<open>')", re.DOTALL)
    for text in (r"'[^']*'", r"'(?:[^'\\]|\\.)*+'")
]
#: How many `}}` may stand inside an expression, where dictionaries end.
_MOST_ENDS = 100
_HELP = "only `config`, `ref` and `source` can be read; import the SQL that `dbt compile` writes"


def without_jinja(source: Source) -> str:
    """The text with a table's name for each `ref` and `source`. Plain SQL stays as it is.

    What is taken out leaves its lines and its length, so that an error points at the right place.
    """
    text = source.text
    if not _is_model(text):
        return text
    pieces, end = [], 0
    while opening := _OPENING.search(text, end):
        pieces.append(text[end : opening.start()])
        sql, end = _read(source, opening)
        pieces.append(sql)
    return "".join([*pieces, text[end:]])


def _is_model(text: str) -> bool:
    """Whether Jinja stands outside quotes and comments, in each reading that closes its quotes."""
    if not _OPENING.search(text):
        return False
    met = [next((m.lastgroup for m in scan.finditer(text) if m.lastgroup), None) for scan in _SCANS]
    return "jinja" in met and None not in met


def _read(source: Source, opening: re.Match[str]) -> tuple[str, int]:
    """What one piece of Jinja comes to, and where it ends."""
    text, start = source.text, opening.start()
    if opening[0] == "{%":
        word = re.compile(r"[-+]?\s*(\w*)").match(text, opening.end())
        assert word is not None
        message = f"the Jinja statement {quote(word[1])} would have to be run"
        raise source.error(Span(start, word.end()), message, _HELP)
    if opening[0] == "{#":
        if (close := text.find("#}", opening.end())) < 0:
            raise source.error(Span(*opening.span()), "this comment is never closed", "add `#}`")
        return _padded("", text[start : close + 2]), close + 2
    expression, end = _expression(source, start)
    match expression:
        case nodes.Const(value="{"):
            return "{", end
        case nodes.Call(node=nodes.Name(name="config")):
            return _padded("", text[start:end]), end
        case nodes.Call(node=nodes.Name(name="ref" | "source"), args=[*_, last]):
            given = str(last.value) if isinstance(last, nodes.Const) else ""
            name = given if given.isidentifier() else "t"
            # With a schema, it cannot be taken for a WITH query of the same name.
            return _padded(f"dbt.{name}", text[start:end]), end
    message = f"the Jinja {quote(' '.join(text[start:end].split()))} would have to be run"
    raise source.error(Span(start, end), message, _HELP)


def _expression(source: Source, start: int) -> tuple[nodes.Node, int]:
    """It ends at the first `}}` up to which it parses."""
    end = start
    for _ in range(_MOST_ENDS):
        if (close := source.text.find("}}", end + 1)) < 0:
            break
        end = close
        try:
            (output,) = Environment().parse(source.text[start : end + 2]).body
        except (TemplateSyntaxError, ValueError):
            continue
        return next(output.iter_child_nodes()), end + 2
    raise source.error(Span(start, start + 2), "this Jinja cannot be read", _HELP)


def _padded(sql: str, jinja: str) -> str:
    line_ends = re.sub(r"[^\r\n]", "", jinja)
    return (sql + line_ends).ljust(len(jinja))
