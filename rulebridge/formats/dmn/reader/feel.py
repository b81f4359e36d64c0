"""FEEL text to a lark tree, and the values of its literals."""

import math
import re
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any

from lark import Lark, Tree, UnexpectedInput

from rulebridge._support.caching import cache_path
from rulebridge._support.diagnostics import quote
from rulebridge._support.files import resource
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Value
from rulebridge.model.scalars import parse_day

Node = Tree[Any]

STRING = re.compile(r'"(?:\\.|[^"\\\n])*"')
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
_WORDS = {"true": True, "false": False, "null": None}


@cache
def _parser() -> Lark:
    grammar = resource("grammars", "feel.lark")
    tables = str(cache_path("feel.lark"))
    return Lark(grammar, parser="lalr", lexer="basic", start=["cell", "expression"], cache=tables)


def parse(text: str, start: str = "expression") -> Node:
    try:
        return _parser().parse(text, start)
    except UnexpectedInput:
        help = 'rules can say tests like `"a", "b"`, `not("a")`, `>= 5`, `[1..5)` and `null`'
        raise Misfit(f"cannot read the FEEL {quote(text.strip())}", help) from None


def name_of(node: Node) -> str | None:
    return " ".join(node.children) if node.data == "name" else None  # type: ignore[arg-type]


def parts(node: Node) -> list[Any]:
    """The grammar says which are tokens and which are nodes."""
    return node.children


def call_of(node: Node, function: str) -> list[Node] | None:
    """The arguments, if this is a call of that function. A single list stands for its items."""
    if node.data != "call" or name_of(parts(node)[0]) != function:
        return None
    arguments = parts(node)[1:]
    return parts(arguments[0]) if [each.data for each in arguments] == ["list"] else arguments


def is_literal(node: Node) -> bool:
    return node.data in ("number", "string", "moment", *_WORDS) or bool(call_of(node, "date"))


def literal(node: Node) -> Value | None:
    """None is `null`."""
    if node.data in _WORDS:
        return _WORDS[node.data]
    if node.data == "number":
        return _number(parts(node)[0])
    if node.data == "string":
        return _string(parts(node)[0])
    if node.data == "moment":
        return _date(_string(parts(node)[0]))
    if (arguments := call_of(node, "date")) and [each.data for each in arguments] == ["string"]:
        return _date(_string(parts(arguments[0])[0]))
    help = 'write a number, "text" in quotes, true, false or date("2024-01-31")'
    name = name_of(node)
    raise Misfit(f"{quote(name) if name else 'this expression'} is not a constant", help)


def is_rounded(node: Node) -> bool:
    """Whether this is a number with more digits than a double keeps."""
    if node.data != "number":
        return False
    text = parts(node)[0]
    return Decimal(repr(float(text))) != Decimal(text)


def literals(text: str) -> list[Value]:
    """The values of a list such as `"a", "b", null`. Any other text has none."""
    try:
        node = parse(text, "cell")
        values = list(map(literal, parts(node))) if node.data == "tests" else []
    except Misfit:
        return []
    return [value for value in values if value is not None and value != ""]


def _number(text: str) -> Value:
    if not math.isfinite(number := float(text)):
        raise Misfit(f"{quote(text)} is too large", "use a number that a double can hold")
    # FEEL has no exponents, so the double 1e23 is written out like a whole number.
    is_double = abs(number) >= 1e16 and Decimal(repr(number)) == Decimal(text)
    return int(Decimal(text)) if text.lstrip("-").isdigit() and not is_double else number


def _string(text: str) -> str:
    def plain(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, escape[0])

    try:
        # Two escapes may be the halves of one character.
        return _ESCAPE.sub(plain, text[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise Misfit(f"{quote(text)} holds half a character", "correct its escapes") from None


def _date(text: str) -> date:
    if day := parse_day(text):
        return day
    raise Misfit(f"{quote(text)} is not a date", 'write it like `date("2024-01-31")`')
