"""Prolog text as terms."""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from lark import Token, Transformer

from rulebridge._support.diagnostics import RulebridgeError, Span, quote
from rulebridge.formats.reading.expert.parsing import Comment, parse
from rulebridge.formats.reading.source import Source

#: Names for what is no atom. No quoted atom can hold their first character.
LIST, PARTIAL_LIST, BRACES, STRING = "\0list", "\0partial list", "\0braces", "\0string"


class Compound(NamedTuple):
    """An atom is one with no arguments. A list has its items as arguments."""

    name: str
    args: tuple["Term", ...]
    start: int

    @property
    def indicator(self) -> str:
        return f"{self.name}/{len(self.args)}"

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + len(self.name))


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    #: Tells each `_` from the others.
    number: int = 0


class Symbol:
    """Stands for a value that only a row settles. No text has one: the reader binds it."""


Term = Compound | Variable | int | float | Symbol
Clause = tuple[Term, Span]


class _Priorities(NamedTuple):
    """An operator's own priority, and the highest that its operands may have."""

    own: int
    left: int
    right: int


def _table(*rows: tuple[int, str, str]) -> dict[str, _Priorities]:
    """As in op/3, a `y` lets the operand on that side have the operator's own priority."""
    table: dict[str, _Priorities] = {}
    for priority, kind, names in rows:
        left = priority if kind.startswith("y") else priority - 1
        right = priority if kind.endswith("y") else priority - 1
        table |= dict.fromkeys(names.split(), _Priorities(priority, left, right))
    return table


_INFIX = _table(
    (1200, "xfx", ":- --> =>"),
    (1100, "xfy", "; |"),
    (1050, "xfy", "-> *->"),
    (1000, "xfy", ","),
    (700, "xfx", r"= \= == \== @< @=< @> @>= =.. is =:= =\= < =< > >= =@= \=@= as"),
    (500, "yfx", r"+ - /\ \/ xor"),
    (400, "yfx", "* / // mod rem div rdiv << >>"),
    (200, "xfx", "**"),
    (200, "xfy", "^ :"),
    (100, "yfx", "."),
)
_PREFIX = _table(
    (1200, "fx", ":- ?-"),
    (1150, "fx", "dynamic discontiguous initialization multifile meta_predicate table public"),
    (900, "fy", r"\+"),
    (200, "fy", "- + \\"),
)
_ESCAPE = re.compile(r"''|\\(?:x([0-9a-fA-F]+)\\?|([0-7]+)\\?|(\r\n|[\s\S]))")
_LETTERS = dict(zip("abfnrtv\\'\"`", "\a\b\f\n\r\t\v\\'\"`", strict=True)) | {"\n": "", "\r\n": ""}
_HELP = "look here for a lost or extra bracket, quote, comma or full stop"
_MISSPELT = {"<=": "=<", "!": r"\== or =\=", "<>": "=\\=", "and": ",", "or": ";"}


class _Operator(NamedTuple):
    """A name that may be an operator. `x-(a, b)` looks like a call, and has `inside`."""

    name: str
    start: int
    inside: Sequence[Any] | None = None


class _Waiting(NamedTuple):
    """An operator whose right operand is still being read. A prefix operator has no left one."""

    operator: _Operator
    priorities: _Priorities
    left: tuple[Term, ...] = ()


class _Builder(Transformer[Token, list[Clause]]):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source

    def clause(self, items: list[Any]) -> Clause:
        *items, end = items
        if any(getattr(item, "name", None) == "op" for item in items[1:2]) and items[0] == ":-":
            # The clauses after it may not parse, and that would hide the cause.
            message = "a new operator changes how the clauses after it are read"
            raise self._error(items[1].start, message, "delete it, and write name(Left, Right)")
        return self._term(items), Span(_start(items, end.start_pos), end.end_pos)

    def compound(self, items: list[Any]) -> Compound | _Operator:
        name, start = items[0][:-1], items[0].start_pos
        if name in _INFIX:
            return _Operator(name, start, items[1:])
        name = self._unquoted(name, start) if name[0] == "'" else name
        return Compound(name, self._arguments(items[1:]), start)

    def dictionary(self, items: list[Any]) -> Compound:
        return Compound(BRACES, self._arguments(items[1:]) if items[1:] else (), items[0].start_pos)

    def group(self, items: list[Any]) -> Term:
        return self._term(items)

    def braces(self, items: list[Any]) -> Compound:
        return Compound(BRACES, (self._term(items[1:]),) if items[1:] else (), items[0].start_pos)

    def list(self, items: Sequence[Any]) -> Compound:
        opening, *items = items
        bars = [i for i, x in enumerate(items) if type(x) is Token and x.value == "|"]
        if not bars:
            return Compound(LIST, self._arguments(items) if items else (), opening.start_pos)
        items[bars[0]] = items[bars[0]].update(value=",")
        return Compound(PARTIAL_LIST, self._arguments(items), opening.start_pos)

    def _arguments(self, items: Sequence[Any]) -> tuple[Term, ...]:
        arguments, first = [], 0
        for place, item in enumerate(items):
            if type(item) is Token and item.value == ",":
                if place in (first, len(items) - 1):
                    raise self._error(item.start_pos or 0, "an argument is missing here")
                arguments.append(self._term(items[first:place]))
                first = place + 1
        return (*arguments, self._term(items[first:]))

    def _term(self, items: Sequence[Any]) -> Term:
        """Operator precedence on a stack, so that a long conjunction needs no recursion."""
        if len(items) == 1:
            return self._operand(items[0])
        waiting: list[_Waiting] = []
        term: Term | None = None

        def close(term: Term, most: int) -> Term:
            """Apply the waiting operators of priority up to `most`, from the innermost out."""
            priority = 0
            while waiting and waiting[-1].priorities.own <= most:
                operator, priorities, left = waiting.pop()
                if priority > priorities.right:
                    raise self._error(operator.start, "these operators need brackets")
                term = Compound(operator.name, (*left, term), operator.start)
                priority = priorities.own
            return term

        for item, following in zip_longest(items, items[1:]):
            operator = _as_operator(item)
            if term is None:
                if operator and _is_prefix(operator, following):
                    waiting.append(_Waiting(operator, _PREFIX[operator.name]))
                elif waiting and _is_sign(waiting[-1], item):
                    term = -self._number(item.value, waiting.pop().operator.start)
                else:
                    term = self._operand(item)
                continue
            if operator is None or operator.name not in _INFIX:
                near = waiting[-1].operator.start if waiting else _start(items, 0)
                raise self._unexpected(item, near)
            if operator.name == "=>" and waiting and waiting[0].operator.name == ":-":
                raise self._error(operator.start, "`=>` is no comparison in Prolog", "write >=")
            priorities = _INFIX[operator.name]
            left = close(term, priorities.left)
            waiting.append(_Waiting(operator, priorities, (left,)))
            term = self._term(operator.inside) if operator.inside else None
        if term is None:
            raise self._error(waiting[-1].operator.start, "nothing follows this")
        return close(term, 1200)

    def _operand(self, item: Any) -> Term:
        if type(item) is _Operator:
            return Compound(item.name, self._arguments(item.inside or ()), item.start)
        if type(item) is not Token:
            term: Term = item
            return term
        text, start = item.value, item.start_pos or 0
        if item.type == "VARIABLE":
            return Variable(text, start if text == "_" else 0)
        if item.type == "ATOM":
            if text[0].isupper():
                raise self._error(start, "Prologs differ on this name", "put it in single quotes")
            return Compound(text, (), start)
        if item.type == "NUMBER":
            return self._number(text, start)
        if item.type == "QUOTED":
            return Compound(self._unquoted(text, start), (), start)
        if item.type == "STRING":
            return Compound(STRING, (Compound(text[1:-1], (), start),), start)
        raise self._error(start, f"{quote(text)} cannot stand here")

    def _number(self, text: str, start: int) -> int | float:
        if text.startswith("0'"):
            return ord(self._unquoted(f"'{text[2:]}'", start) or "\n")
        text = text.replace("_", "")
        has_base = text.startswith(("0x", "0o", "0b"))
        if len(text) > 400 or (not has_base and math.isinf(float(text))):
            raise self._error(start, "this number is too large", "write one that a float can hold")
        if has_base:
            return int(text, 0)
        return int(text) if text.isdigit() else float(text)

    def _unquoted(self, text: str, start: int) -> str:
        def meant(escape: re.Match[str]) -> str:
            hexadecimal, octal, letter = escape.groups()
            if escape[0] == "''":
                return "'"
            if letter in _LETTERS:
                return _LETTERS[letter]
            code = int(hexadecimal, 16) if hexadecimal else int(octal or "0", 8)
            if not 0 < code <= sys.maxunicode or 0xD800 <= code < 0xE000:
                message = f"cannot read the escape {quote(escape[0])}"
                help = "write a backslash twice, or the character itself"
                raise self._error(start, message, help)
            return chr(code)

        if "\0" in text:
            raise self._error(start, "this atom holds a NUL character", "take it out")
        return _ESCAPE.sub(meant, text[1:-1])

    def _unexpected(self, item: Any, near: int) -> RulebridgeError:
        start = _start([item], near)
        if type(item) is Token and item.value in _MISSPELT:
            message = f"{quote(item)} is no operator in Prolog"
            return self._error(start, message, f"write {_MISSPELT[item.value]}")
        return self._error(start, "an operator, a comma or a full stop is missing before this")

    def _error(self, start: int, message: str, help: str = _HELP) -> RulebridgeError:
        return self._source.error(Span(start, start + 1), message, help, "syntax")


def _start(items: Sequence[Any], otherwise: int) -> int:
    """A variable or a number in brackets has lost its place."""
    starts = (x.start_pos if type(x) is Token else getattr(x, "start", None) for x in items)
    return next((start for start in starts if start is not None), otherwise)


def _as_operator(item: Any) -> _Operator | None:
    if type(item) is Token and (item.value in _INFIX or item.value in _PREFIX):
        return _Operator(item.value, item.start_pos or 0)
    return item if type(item) is _Operator else None


def _is_prefix(operator: _Operator, following: Any) -> bool:
    """A word such as `table` is a plain atom where no operand follows it."""
    if operator.inside is not None or operator.name not in _PREFIX:
        return False
    is_infix = type(following) is Token and following.value in _INFIX
    return not (operator.name.isalpha() and (following is None or is_infix))


def _is_sign(before: _Waiting, item: Any) -> bool:
    """Only a prefix `-` that touches a number makes it negative."""
    if before.operator.name != "-" or before.left or type(item) is not Token:
        return False
    return item.type == "NUMBER" and item.start_pos == before.operator.start + 1


def read_clauses(source: Source) -> tuple[list[Clause], list[Comment]]:
    return parse(source, "prolog.lark", _Builder(source), _HELP)


def subterms(term: Term) -> Iterator[Term]:
    rest = [term]
    while rest:
        yield (term := rest.pop())
        if isinstance(term, Compound):
            rest += reversed(term.args)


def operands(term: Term, operator: str) -> Iterator[Term]:
    """The terms that `,` or `;` joins, however they are bracketed."""
    rest = [term]
    while rest:
        term = rest.pop()
        if isinstance(term, Compound) and term.name == operator and len(term.args) == 2:
            rest += reversed(term.args)
        else:
            yield term
