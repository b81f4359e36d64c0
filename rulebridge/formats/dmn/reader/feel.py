"""FEEL text to a lark tree, and the names and constants in that."""

import math
import re
from collections.abc import Callable, Iterable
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

#: It may be unfinished. Else a search would start again at each quote inside it.
STRING = re.compile(r'"(?:\\.|[^"\\\n])*"?')
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
_WORDS = {"true": True, "false": False, "null": None}
_KEYWORDS = {*_WORDS, "and", "between", "else", "if", "in", "not", "or", "then"}
_FUNCTIONS_WITH_KEYWORDS = ("date and time", "years and months duration", "get or else")
#: Where the private characters start that stand for those of a masked name.
_MASK = 0xF0000
#: Valid FEEL that the grammar leaves out.
_CONSTRUCTS = {
    r"\bsatisfies\b": "`some` and `every`",
    r"\breturn\b": "a `for` loop",
    r"\bfunction\s*\(": "a `function` definition",
    r"[^\s,(\[](?<!\bin)\[[^\[\]]+\]": "a filter or an index on a list",
    r"\{": "a context in braces",
    r"\(\w[\w ]*:": "a call with named arguments",
}


@cache
def _parser() -> Lark:
    grammar = resource("grammars", "feel.lark")
    tables = str(cache_path("feel.lark"))
    return Lark(grammar, parser="lalr", lexer="basic", start=["cell", "expression"], cache=tables)


def parse(text: str, start: str = "expression") -> Node:
    try:
        return _parser().parse(text, start)
    except UnexpectedInput:
        code = STRING.sub('""', text)
        if re.search(r"[$#]\{|&&|\|\||==", code):
            message = f"{quote(_unmasked(text))} is in JUEL or a script language"
            raise Misfit(message, "write it in FEEL, with `=`, `and` and `or`") from None
        for pattern, construct in _CONSTRUCTS.items():
            if re.search(pattern, code):
                raise unsupported(construct) from None
        help = 'rules can say tests like `"a", "b"`, `not("a")`, `>= 5`, `[1..5)` and `null`'
        raise Misfit(f"cannot read the FEEL {quote(_unmasked(text).strip())}", help) from None


def unsupported(construct: str) -> Misfit:
    help = "do without it, or work the value out beforehand and make it an input"
    return Misfit(f"rules cannot work out {construct}", help)


def knowledge_refused(name: str) -> Misfit:
    message = f"rules cannot call the business knowledge model {quote(name)}"
    return Misfit(message, "make a decision of it, or name a target that does without it")


class Spellings:
    """A name in FEEL may hold operators, numbers and keywords, as in `Pre-bureau risk` or `Years in
    business`. Only the names in scope tell it from an expression, so they are masked as one word.
    """

    def __init__(self, names: Iterable[str]) -> None:
        odd = {name for name in (*names, *_FUNCTIONS_WITH_KEYWORDS) if _is_odd(name)}
        longest_first = sorted(odd, key=lambda name: (-len(name), name))
        spelt = "|".join(r"\s+".join(map(re.escape, name.split())) for name in longest_first)
        self._pattern = re.compile(rf"{STRING.pattern}|`([^`\n]+)`|(?<!\w)({spelt})(?!\w)")

    def masked(self, text: str, is_in_scope: Callable[[str], bool]) -> str:
        """Camunda's backticks mark a name too."""

        def mask(found: re.Match[str]) -> str:
            name = found[1] or one_space(found[2] or "")
            if found[1] or name in _FUNCTIONS_WITH_KEYWORDS or (name and is_in_scope(name)):
                return "".join(chr(_MASK + ord(c)) if ord(c) <= 0xFFFF else c for c in name)
            return found[0]

        return self._pattern.sub(mask, text)


def _is_odd(name: str) -> bool:
    if name in _KEYWORDS or not re.match(r"[^\W\d]", name):
        return False
    return any(word in _KEYWORDS or not word.isidentifier() for word in name.split())


def _unmasked(text: str) -> str:
    return text if text.isascii() else "".join(chr(ord(c) % _MASK) for c in text)


def one_space(text: str) -> str:
    return " ".join(text.split())


def name_of(node: Node) -> str | None:
    return _unmasked(" ".join(parts(node))) if node.data == "name" else None


def parts(node: Node) -> list[Any]:
    """The grammar says which are tokens and which are nodes."""
    return node.children


def matched(pattern: str, node: Node) -> dict[str, Node] | None:
    """If the node has the shape of this FEEL, what each of its names in capitals stands for."""
    found: dict[str, Node] = {}

    def fits(wanted: Any, given: Any) -> bool:
        if not (isinstance(wanted, Tree) and isinstance(given, Tree)):
            return bool(wanted == given)
        blank, _, member = (name_of(wanted) or "").partition(".")
        if blank.isupper():
            whole = _owner_of(member, given) if member else given
            return whole is not None and found.setdefault(blank, whole) == whole
        is_alike = wanted.data == given.data and len(parts(wanted)) == len(parts(given))
        return is_alike and all(map(fits, parts(wanted), parts(given)))

    return found if fits(_pattern(pattern), node) else None


@cache
def _pattern(text: str) -> Node:
    return parse(Spellings([]).masked(text, lambda _: False))


def _owner_of(member: str, node: Node) -> Node | None:
    """The `x` of `x.member`."""
    if node.data == "path" and name_of(parts(node)[1]) == member:
        owner: Node = parts(node)[0]
        return owner
    whole, _, last = (name_of(node) or "").rpartition(".")
    return Node("name", [whole]) if whole and last == member else None


def literal(node: Node) -> Value | None:
    """None is `null`."""
    own = parts(node)
    if node.data in _WORDS:
        return _WORDS[node.data]
    if node.data == "number":
        return _number(own[0])
    if node.data == "negative" and own[0].data == "number":
        return _number(f"-{parts(own[0])[0]}")
    if node.data == "string":
        return string_of(own[0])
    if node.data == "moment":
        return day_of(string_of(own[0]))
    if (found := matched("date(TEXT)", node)) and found["TEXT"].data == "string":
        return day_of(string_of(parts(found["TEXT"])[0]))
    raise Misfit("this is not a constant", 'write a number, "text" in quotes, true or false')


def is_rounded(number: Node) -> bool:
    """Whether it has more digits than a double keeps."""
    text = parts(number)[0]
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


def string_of(text: str) -> str:
    def plain(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, escape[0])

    try:
        # Two escapes may be the halves of one character.
        return _ESCAPE.sub(plain, text[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise Misfit(f"{quote(text)} holds half a character", "correct its escapes") from None


def day_of(text: str) -> date:
    if day := parse_day(text):
        return day
    raise Misfit(f"{quote(text)} is not a date", 'write it like `date("2024-01-31")`')
