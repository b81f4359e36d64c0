"""Which columns hold dates, in a file that does not declare them.

In `shipped > ordered`, both could be numbers. Any other line may show that they are not.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lark import Token

from rulebridge.language.spelling import Misspelt, read
from rulebridge.language.tokens import Node, items_in
from rulebridge.model import Value
from rulebridge.model.scalars import ISO_DAY

_TAKE_DATES = ("days", "years")
_PICK_AN_ARGUMENT = ("min", "max", "if_missing")


def words_used_as_dates(statements: Sequence[Node]) -> set[str]:
    #: The tokens of each group are of one type.
    groups: list[list[Token]] = []
    dates: set[Value] = set()
    waiting: list[Any] = list(statements)
    while waiting:
        node = waiting.pop()
        waiting += (child for child in node.children if not isinstance(child, Token | None))
        if node.data in ("compare", "between", "cell"):
            groups.append(_operands(node.children[::2]))
        elif node.data == "call" and node.children[0].lower() in _TAKE_DATES:
            dates.update(_values(_operands(items_in(node))))
        elif node.data == "call":
            groups.append(_operands([node]))
    dates.update(_values([t for group in groups for t in group if ISO_DAY.fullmatch(t)]))
    neighbours: dict[Value, list[list[Value]]] = {}
    for values in map(_values, groups):
        for value in values:
            neighbours.setdefault(value, []).append(values)
    found = list(dates)
    while found:
        new = {value for values in neighbours.pop(found.pop(), []) for value in values} - dates
        dates |= new
        found += new
    return {value for value in dates if isinstance(value, str)}


def _operands(formulas: list[Any]) -> list[Token]:
    """The tokens that have the type of these formulas."""
    tokens, waiting = [], list(formulas)
    while waiting:
        node = waiting.pop()
        if isinstance(node, Token):
            tokens.append(node)
        elif node.data == "group" or (
            node.data == "call" and node.children[0].lower() in _PICK_AN_ARGUMENT
        ):
            waiting += items_in(node)
    return tokens


def _values(tokens: list[Token]) -> list[Value]:
    values = []
    for token in tokens:
        with suppress(Misspelt):
            values.append(read(token))
    return values
