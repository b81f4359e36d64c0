"""Types, as `attribute`, `target` and `output` lines declare them."""

from collections.abc import Sequence

from lark import Token

from rulebridge._support.diagnostics import quote
from rulebridge.language.scope import NOUNS, Scope
from rulebridge.language.spelling import Misspelt, read
from rulebridge.language.tokens import Node
from rulebridge.model import Attribute, Comments, Kind, Scale, Value, domain_of

_SIMPLE_KINDS = (Kind.NUMBER, Kind.TEXT, Kind.BOOLEAN, Kind.DATE)


def declare_attribute(scope: Scope, node: Node, comments: Comments) -> None:
    _, token, spec, limits, _, asked = node.children
    name = scope.name(token)
    kind, values = bind_type(scope, spec)
    word = spec.children[0].lower()
    scale = Scale(word) if kind is Kind.NUMBER and word in list(Scale) else None
    extent = None if limits is None else _range(scope, kind, limits)
    question = None if asked is None else scope.name(asked)
    attribute = Attribute(name or "", kind or Kind.TEXT, values, comments, extent, scale, question)
    scope.declare_column(name, attribute if kind else None, token)


def bind_type(scope: Scope, spec: Node) -> tuple[Kind | None, tuple[Value, ...]]:
    first, *rest = spec.children
    if spec.data == "values":
        values = _distinct(scope, rest, first)
        return (Kind.NOMINAL if values else None), values
    if rest:
        for op in rest[::2]:
            if op != "<":
                scope.report("bad-operator", "levels are joined by `<`", "lowest first", op)
        values = _distinct(scope, [first, *rest[1::2]], first)
        return (Kind.ORDERED if values else None), values
    if first.lower() in _SIMPLE_KINDS:
        return Kind(first.lower()), ()
    if first.lower() in list(Scale):
        return Kind.NUMBER, ()
    scope.report(
        "unknown-type",
        f"there is no type {quote(first)}",
        "write `number`, `percent`, `fraction`, `text`, `boolean`, `date`, "
        "a set like `{clerk, nurse}` or an order like `low < high`",
        first,
    )
    return None, ()


def _range(scope: Scope, kind: Kind | None, token: Token) -> tuple[float, float]:
    try:
        low, high = (read(end.strip()) for end in token.split("..", 1))
    except Misspelt:
        low, high = 1, 0
    if isinstance(low, int | float) and isinstance(high, int | float) and low <= high:
        if kind in (Kind.NUMBER, None):
            return low, high
        scope.report("bad-range", "only a number takes a range", "delete it", token)
    else:
        help = "write two numbers, the lower first, like `0..40`"
        scope.report("bad-range", f"{quote(token)} is not a range", help, token)
    return 0, 0


def _distinct(scope: Scope, tokens: Sequence[Token], start: Token) -> tuple[Value, ...]:
    """The values that a declaration lists, or none if it has a mistake."""
    if not tokens:
        scope.report("empty-set", "this set is empty", "list at least one value", start)
    values: dict[Value, None] = {}
    for token in tokens:
        if (value := scope.value(token)) is None:
            continue
        if domain_of(value) is not (domain := domain_of(next(iter(values), value))):
            scope.report(
                "mixed-set",
                f"this set mixes {NOUNS[domain]} and {NOUNS[domain_of(value)]}",
                'put every value in quotes to make them all text, like `{"1", "2", more}`',
                token,
            )
        elif value in values:
            scope.report("duplicate", f"{quote(token)} is listed twice", "delete one", token)
        else:
            values[value] = None
    return tuple(values) if len(values) == len(tokens) else ()
