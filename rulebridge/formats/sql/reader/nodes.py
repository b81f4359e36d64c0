"""Nodes of sqlglot's tree: where they stand, what constants they spell, and refusing one."""

import re
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby
from typing import Any

from sqlglot import ErrorLevel, exp

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.reading.source import Misfit, Refused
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
    Type.BOOLEAN: Domain.BOOLEAN,
}
WHOLE_TYPES = {Type.TINYINT, Type.SMALLINT, Type.INT, Type.BIGINT}
_EXACT = {Type.DECIMAL, Type.INT, Type.BIGINT}
TIMESTAMPS = {Type.TIMESTAMP, Type.TIMESTAMPNTZ, Type.DATETIME, Type.DATETIME2}
#: The key in the `meta` of a column, an aggregate or a subquery for its `Meaning`.
MEANS = "means"
#: The key for the dialect of a statement.
DIALECT = "dialect"
#: The key for the `Truth` of a test that has been recognised as a whole.
TRUTH = "truth"


class Role(Enum):
    #: Its expression is read wherever it is used.
    INLINE = auto()
    STEP = auto()
    INPUT = auto()


@dataclass(eq=False)
class Meaning:
    """What a name stands for: an expression that the query defines, or a stored column."""

    name: str
    node: Node
    role: Role
    #: The alias of each joined table on the way to it.
    route: tuple[str, ...] = ()
    #: The `Item` that defines it.
    item: Any = None
    #: Whether the file does not say which of several joined tables has it.
    is_vague: bool = False
    #: Why rules cannot work it out.
    fault: Refused | None = None
    #: Those that stand in its expression, in order.
    uses: dict["Meaning", None] = field(default_factory=dict)
    caveats: dict[str, Node] = field(default_factory=dict)
    #: Its nodes, with those of the expressions that are inlined in it.
    size: int = 0

    def __deepcopy__(self, memo: object) -> "Meaning":
        """sqlglot copies a node with its `meta`."""
        return self


class TooLarge(Refused):
    """A limit has been reached, so that nothing more is to be tried."""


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


def outside(node: Node, what: str, cause: str = "") -> Refused:
    """For SQL that is sound, and that no rule can say."""
    function = re.match(r"(\w+)\(", code := shown(node))
    if not cause and function and isinstance(node, exp.Func) and not isinstance(node, exp.Cast):
        cause = f"rules have no function {quote(function[1])}"
    message = f"cannot read {quote(code)} as {what}" + (f": {cause}" if cause else "")
    return Refused(node, message, "work it out under a name in a CTE, which makes it an input")


@contextmanager
def misfits_at(node: Node) -> Iterator[None]:
    try:
        yield
    except Misfit as misfit:
        raise Refused(node, *misfit.args) from None


def meaning_of(node: Node) -> Meaning | None:
    meaning: Meaning | None = node.meta.get(MEANS)
    return meaning


def bare(node: Node) -> Node:
    """Without brackets, and looking through the names that are inlined."""
    while True:
        if type(node) is exp.Paren:
            node = node.this
        elif type(node) in (exp.Column, exp.Subquery) and (meaning := node.meta.get(MEANS)):
            if meaning.role is not Role.INLINE:
                return node
            node = meaning.node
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


def is_clock(node: Node) -> bool:
    is_call = called(node) in ("NOW", "GETDATE")
    return is_call or type(node) in (exp.CurrentDate, exp.CurrentTimestamp)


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


OPS = {exp.EQ: Op.EQ, exp.NEQ: Op.NE, exp.LT: Op.LT, exp.LTE: Op.LE, exp.GT: Op.GT, exp.GTE: Op.GE}
_PREDICATES = {*OPS, exp.And, exp.Or, exp.Not, exp.In, exp.Between, exp.Is}
_PREDICATES |= {exp.NullSafeEQ, exp.NullSafeNEQ, exp.Like, exp.ILike, exp.Escape}
_PREDICATES |= {exp.StartsWith, exp.EndsWith, exp.Contains}


def is_predicate(node: Node) -> bool:
    if type(node) is exp.Case:
        return TRUTH in node.meta
    return type(node) in _PREDICATES or called(node) in ("PREFIX", "SUFFIX")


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
    """Whether it has a CASE that works on one row."""
    parts = node.walk(prune=lambda part: isinstance(part, exp.AggFunc | exp.Window))
    kinds = exp.Case, exp.If, exp.ArrayMax, exp.Values
    return any(isinstance(part, kinds) or called(part) in ("IFF", "IIF") for part in parts)


def results(node: Node) -> list[Node]:
    """Each THEN of a CASE or an IF, and its ELSE if it has one."""
    arms, otherwise = choices(node) or ([], None)
    return [*(then for _, then in arms), *([] if otherwise is None else [otherwise])]


def only_choice(node: Node) -> tuple[Node, Node, Node] | None:
    """The WHEN, THEN and ELSE of a searched CASE that has one WHEN, or of an IF."""
    node = bare(node)
    found = None if type(node) is exp.Case and node.this else choices(node)
    return (*found[0][0], found[1]) if found and len(found[0]) == 1 else None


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
