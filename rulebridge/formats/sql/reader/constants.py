"""The constants that SQL spells, in pieces and with casts."""

import re
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from sqlglot import exp

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.nodes import Node, Type, bare, called, operands
from rulebridge.model import Domain, Value, domain_of
from rulebridge.model.retyping import as_domain

_DOMAINS = {
    Type.DOUBLE: Domain.NUMBER,
    Type.TEXT: Domain.TEXT,
    Type.VARCHAR: Domain.TEXT,
    Type.NVARCHAR: Domain.TEXT,
    Type.DATE: Domain.DATE,
    Type.BOOLEAN: Domain.BOOLEAN,
}
WHOLE_TYPES = {Type.TINYINT, Type.SMALLINT, Type.INT, Type.BIGINT}
_EXACT = {Type.DECIMAL, Type.INT, Type.BIGINT}
TIMESTAMPS = {Type.TIMESTAMP, Type.TIMESTAMPNTZ, Type.DATETIME, Type.DATETIME2}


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
    if isinstance(node, exp.Cast) and node.to.this in TIMESTAMPS and isinstance(value, str):
        value, domain = without_midnight(value), Domain.DATE
    if value is None or domain is None:
        return None
    if domain is Domain.NUMBER and isinstance(value, str | int) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(value)
    value = as_domain(value, domain)
    return value if domain_of(value) is domain else None


def without_midnight(text: str) -> str:
    return re.sub(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00(:00(\.0+)?)?$", "", text)
