"""Where a node stands in the file, and how it is refused."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlglot import ErrorLevel, exp

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.formats.sql.reader.nodes import Node

#: The key for the dialect of a statement.
DIALECT = "dialect"


class TooLarge(Refused):
    """A limit has been reached, so that nothing more is to be tried."""


class BeyondRules(Refused):
    """A sound test that rules cannot make. Inside a WHEN, its outcome becomes an input."""


def too_large(node: Node) -> Refused:
    return TooLarge(node, "this is too involved to be written as a rule", "simplify it")


def shown(node: Node, most: int | None = 60, dialect: str | None = None) -> str:
    with suppress(Exception):  # sqlglot cannot print all the damaged code that it parses
        code = node.sql(
            dialect or node.root().meta.get(DIALECT),
            comments=False,
            normalize_functions="lower",
            unsupported_level=ErrorLevel.IGNORE,
        )
        return str(code if most is None or len(code) <= most else f"{code[: most - 3]}...")
    return "this"


def outside(node: Node, what: str, cause: str = "", kind: type[Refused] = Refused) -> Refused:
    """For SQL that is sound, and that no rule can say."""
    function = re.match(r"(\w+)\(", code := shown(node))
    if not cause and node.find(exp.Query):
        cause, kind = "rules see one row alone, and run no subquery", BeyondRules
    elif isinstance(node, exp.RegexpLike | exp.RegexpILike | exp.SimilarTo):
        cause, kind = "rules have no regular expressions", BeyondRules
    elif not cause and function and isinstance(node, exp.Func) and not isinstance(node, exp.Cast):
        cause = f"rules have no function {quote(function[1])}"
    message = f"cannot read {quote(code)} as {what}" + (f": {cause}" if cause else "")
    return kind(node, message, "work it out under a name in a CTE, which makes it an input")


@contextmanager
def misfits_at(node: Node) -> Iterator[None]:
    try:
        yield
    except Misfit as misfit:
        raise Refused(node, *misfit.args) from None


def edge(node: Node, *, last: bool = False) -> Span | None:
    """The first or last name or constant in a node. Only those have a position."""
    while node is not None:
        pending = [node]
        while pending:
            part = pending.pop()
            inner = list(part.iter_expressions(reverse=not last))
            if not inner and "start" in part.meta:
                return Span(part.meta["start"], part.meta["end"] + 1)
            if not inner and part.comments:  # TRUE, FALSE and NULL have their position there
                return Span(*map(int, part.comments[0].split()))
            pending += inner
        node = node.parent
    return None


def span(node: Node | Span | None) -> Span | None:
    if isinstance(node, Span):
        return node
    first, last = edge(node), edge(node, last=True)
    return first and last and Span(first.start, max(first.end, last.end))
