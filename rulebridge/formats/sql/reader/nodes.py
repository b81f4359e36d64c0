"""Nodes of sqlglot's tree: where they stand, what constants they spell, and refusing one."""

import re
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from sqlglot import ErrorLevel, exp

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Domain, Op, Value, domain_of
from rulebridge.model.retyping import as_domain

Node = Any
Type = exp.DataType.Type

_DOMAINS = {
    Type.DOUBLE: Domain.NUMBER,
    Type.TEXT: Domain.TEXT,
    Type.VARCHAR: Domain.TEXT,
    Type.NVARCHAR: Domain.TEXT,
    Type.DATE: Domain.DATE,
}
_EXACT = {Type.DECIMAL, Type.INT, Type.BIGINT}
#: The key in a column's `meta` for the expression or column of a subquery that it stands for.
MEANS = "means"


def outside(node: Node, what: str) -> Refused:
    """For SQL that is sound, and that no rule can say."""
    shown = "this"
    with suppress(Exception):  # sqlglot cannot print all the damaged code that it parses
        code = node.sql(comments=False, unsupported_level=ErrorLevel.IGNORE)
        shown = quote(code if len(code) <= 60 else f"{code[:57]}...")
    help = "rules compare a column with constants: work anything else out in a column of the table"
    return Refused(node, f"cannot read {shown} as {what}", help)


def too_large(node: Node) -> Refused:
    return Refused(node, "this is too involved to be written as a rule", "simplify it")


def bare(node: Node) -> Node:
    """Without brackets, and looking through the columns of subqueries."""
    while True:
        if type(node) is exp.Paren:
            node = node.this
        elif type(node) is exp.Column and MEANS in node.meta:
            node = node.meta[MEANS]
        else:
            return node


def operands(node: Node, kind: type) -> Iterator[Node]:
    """The operands of a chain such as `a AND b AND c`, which may be too long for recursion."""
    pending = [node]
    while pending:
        if type(part := bare(pending.pop())) is kind:
            pending += reversed(arguments(part))
        else:
            yield part


def arguments(node: Node) -> list[Node]:
    found = [node.args.get("this"), node.args.get("expression"), *node.expressions]
    return [each for each in found if isinstance(each, exp.Expr)]


def called(node: Node) -> str:
    """The name of a function that the dialect's parser does not know."""
    return str(node.name).upper() if type(node) is exp.Anonymous else ""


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


def constant(node: Node) -> Value | None:
    """The value that a node spells. None for NULL, and for what is no constant."""
    match node := bare(node):
        case exp.Literal() if not node.is_string:
            return _number(node)
        case exp.Literal() | exp.National() | exp.RawString():
            return str(node.this)
        case exp.Boolean():
            return bool(node.this)
        case exp.ByteString() if not node.args.get("is_bytes"):  # PostgreSQL's E'..'
            return str(node.this)
        case exp.Introducer() if node.name.lower() == "_utf8mb4":
            if not isinstance(node.expression, exp.HexString):
                return constant(node.expression)
            with suppress(ValueError):
                return bytes.fromhex(node.expression.this).decode()
        case exp.Neg():
            return None if (number := numeric(node.this)) is None else -number
        case exp.Chr():
            # Between these two ranges, the character depends on the database's encoding.
            code = _character_code(node)
            return chr(code) if 0 < code < 128 or 0xFFFF < code <= sys.maxunicode else None
        case exp.Anonymous() if called(node) == "NCHAR":
            return _national_text([node])
        case exp.DPipe() | exp.Concat() | exp.Add() | exp.Mul():
            return _joined(node)
        case exp.Cast() | exp.Date() | exp.TsOrDsToDate():
            return _cast(node)
    return None


def numeric(node: Node) -> int | float | None:
    value = constant(node)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def cast_domain(node: Node) -> Domain | None:
    """What a cast gives, if it neither rounds nor cuts a value that is of that domain."""
    if isinstance(node, exp.Date | exp.TsOrDsToDate):
        more = any(value for key, value in node.args.items() if key not in ("this", "safe"))
        return None if more else Domain.DATE
    plain = not (node.to.expressions or node.args.get("format") or node.args.get("default"))
    return _DOMAINS.get(node.to.this) if plain else None


def _number(node: Node) -> int | float:
    try:
        return int(node.this) if node.this.isdigit() and len(node.this) < 300 else float(node.this)
    except ValueError:
        raise Refused(node, f"{quote(node.this)} is not a number", "correct it") from None


def _character_code(call: Node) -> int:
    """0 unless the call has one argument, a whole number."""
    code = numeric(call.expressions[0]) if len(call.expressions) == 1 else None
    return code if isinstance(code, int) else 0


def _national_text(calls: Iterable[Node]) -> str | None:
    """What some calls of NCHAR spell. Each gives one unit of UTF-16."""
    codes = list(map(_character_code, calls))
    with suppress(struct.error, UnicodeDecodeError):
        return struct.pack(f">{len(codes)}H", *codes).decode("utf-16-be") if all(codes) else None
    return None


def _joined(node: Node) -> Value | None:
    """Text that is joined from pieces, or a product of two numbers."""
    parts: list[Any] = []
    pieces = operands(node, type(node))
    for are_national, run in groupby(pieces, key=lambda piece: called(piece) == "NCHAR"):
        nodes = list(run)
        for value in [_national_text(nodes)] if are_national else map(constant, nodes):
            if value is None:
                return None
            parts.append(value)
    if isinstance(node, exp.Mul):
        if len(parts) != 2 or type(parts[0]) not in (int, float) or not abs(parts[0]) < 2**63:
            return None
        # Whole numbers multiply alike everywhere. So does the power of two in SQLite's exports.
        is_exact = all(type(part) is int for part in parts) or parts[1] == 2.0**-500
        return parts[0] * parts[1] if is_exact else None
    if all(isinstance(part, str) for part in parts):
        # `+` joins text only in Transact-SQL, whose strings we write as N'..'.
        national = not isinstance(node, exp.Add) or node.find(exp.National, exp.Anonymous)
        return "".join(parts) if national else None
    return None


def _cast(node: Node) -> Value | None:
    value = constant(node.this) if node.this else None
    domain = cast_domain(node)
    # PostgreSQL prints constants as (5)::numeric and '-1'::integer.
    if (
        isinstance(node, exp.Cast)
        and not node.to.expressions
        and re.fullmatch(r"-?\d{1,15}", str(value))
        and node.to.this in _EXACT
    ):
        return int(str(value))
    if value is None or domain is None:
        return None
    if domain is Domain.NUMBER and isinstance(value, str | int) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(value)
    value = as_domain(value, domain)
    return value if domain_of(value) is domain else None


OPS = {exp.EQ: Op.EQ, exp.NEQ: Op.NE, exp.LT: Op.LT, exp.LTE: Op.LE, exp.GT: Op.GT, exp.GTE: Op.GE}
PREDICATES = {*OPS, exp.And, exp.Or, exp.Not, exp.In, exp.Between, exp.Is}
PREDICATES |= {exp.NullSafeEQ, exp.NullSafeNEQ}


def choices(node: Node) -> tuple[list[tuple[Node, Node]], Node] | None:
    """The WHENs and THENs of a CASE or an IF, and its ELSE."""
    if type(node) is exp.Case:
        whens = [(each.this, each.args["true"]) for each in node.args["ifs"]]
        return whens, node.args.get("default")
    if type(node) is exp.If:
        return [(node.this, node.args["true"])], node.args.get("false")
    if called(node) in ("IFF", "IIF") and len(node.expressions) == 3:
        return [(node.expressions[0], node.expressions[1])], node.expressions[2]
    return None


def decides(node: Node) -> bool:
    functions = (called(each) for each in node.find_all(exp.Anonymous))
    return bool(node.find(exp.Case, exp.If, exp.ArrayMax, exp.Values)) or "IFF" in functions


def fallbacks(node: Node) -> list[Node]:
    """The arguments of COALESCE, under any of its names."""
    if type(node) is exp.Coalesce:
        return [node.this, *node.expressions]
    return node.expressions if called(node) == "ISNULL" and len(node.expressions) == 2 else []


def array_members(node: Node) -> list[Node] | None:
    """The members of `= ANY (ARRAY[..])` or `<> ALL (..)`, as PostgreSQL prints IN and NOT IN."""
    right = node.expression
    if (type(node), type(right)) in ((exp.EQ, exp.Any), (exp.NEQ, exp.All)):
        array = bare(right.this)
    elif type(node) is exp.NEQ and called(right) == "ALL" and len(right.expressions) == 1:
        array = bare(right.expressions[0])
    else:
        return None
    if type(array) is exp.Cast and array.to.sql("postgres") == "TEXT[]":
        array = bare(array.this)
    return array.expressions if type(array) is exp.Array else None
