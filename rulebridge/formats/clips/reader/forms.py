"""CLIPS text as forms. A symbol or a variable is a `str`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from lark import Token, Transformer

from rulebridge._support.diagnostics import Span
from rulebridge.formats.reading.expert.parsing import Comment, parse
from rulebridge.formats.reading.source import Misfit, Refused, Source, refused_at
from rulebridge.model import Value

#: The group matches a whole number.
_NUMBER = re.compile(r"[+-]?(?:([0-9]++)|(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_HELP = "look for a lost or extra bracket or quote"


@dataclass(frozen=True, slots=True)
class String:
    text: str


class Form(list["Item"]):
    """What stands between two brackets."""

    __slots__ = ("end", "start")
    start: int
    end: int

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def head(self) -> str:
        return self[0] if self and isinstance(self[0], str) else ""

    def holding(self, *items: "Item") -> "Form":
        """Another form, at the place of this one."""
        form = Form(items)
        form.start, form.end = self.start, self.end
        return form


Atom = String | str | int | float
Item = Form | Atom
BLANKS = ("nil", String(""))


class _Builder(Transformer[Token, list[Form]]):
    def form(self, items: list[Any]) -> Form:
        opening, *inside, closing = items
        form = Form(self._item(x) if type(x) is Token else x for x in inside)
        form.start, form.end = opening.start_pos, closing.end_pos
        return form

    def _item(self, token: Token) -> Item:
        text: str = token.value
        if text[0] == '"':
            return String(_ESCAPE.sub(r"\1", text[1:-1]))
        number = _NUMBER.fullmatch(text)
        if number is None:
            return text
        if not number[1]:
            return float(text)
        if len(text) > 20 or abs(int(text)) >= 2**63:
            place = Span(token.start_pos or 0, token.end_pos or 0)
            raise Refused(place, "CLIPS cannot hold this whole number", "add a decimal point")
        return int(text)


def read_forms(source: Source) -> tuple[list[Form], list[Comment]]:
    return parse(source, "clips.lark", _Builder(), _HELP)


def walk(form: Form) -> Iterator[Item]:
    """The form and all that is in it, in the order of the text."""
    rest: list[Item] = [form]
    while rest:
        item = rest.pop()
        yield item
        if isinstance(item, Form):
            rest += reversed(item)


def at(form: Form) -> AbstractContextManager[None]:
    return refused_at(form.span)


def calls(form: Form, function: str) -> list[Form]:
    return [item for item in walk(form) if isinstance(item, Form) and item.head == function]


def words_in(values: Iterable[object]) -> list[str]:
    """The strings and symbols among the values of a fact, from which it gets a name."""
    words = (own.text if isinstance(own, String) else own for own in values)
    return [own for own in words if isinstance(own, str) and own not in ("", "nil", "TRUE")]


def is_global(item: Item) -> bool:
    return isinstance(item, str) and item.startswith(("?*", "$?*"))


def slots_in(forms: list[Item]) -> dict[str, list[Item]]:
    """`(a 1 2) (b 3)` by name."""
    slots = {form.head: form[1:] for form in forms if isinstance(form, Form) and form.head}
    if len(slots) < len(forms):
        raise Misfit("this must name each slot once", "join the tests on a slot with &")
    return slots


def is_variable(item: Item) -> bool:
    return isinstance(item, str) and item.startswith(("?", "$?"))


def constant(item: Item) -> Value:
    """A number, a boolean, or the text of a string or a symbol."""
    if isinstance(item, Form) or is_variable(item):
        raise Misfit("a constant must stand here", "write out the value itself")
    if item in ("TRUE", "FALSE"):
        return item == "TRUE"
    return item.text if isinstance(item, String) else item


def symbol(item: Item) -> str:
    if not isinstance(item, str) or is_variable(item):
        raise Misfit("a name must stand here", "write it without quotes")
    return item
