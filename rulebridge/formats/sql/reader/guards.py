"""How exports read a column, such as `NULLIF(x::DOUBLE, 'NaN')`, known again by its structure."""

from functools import cache

import sqlglot
from sqlglot import exp

from rulebridge.formats.sql.reader.nodes import Node, bare, constant
from rulebridge.formats.sql.reader.values import WrappedColumn
from rulebridge.formats.sql.vocabulary import DIALECTS, TYPED
from rulebridge.model import Domain

#: In a pattern, a column of this name stands for any expression.
HOLE = "hole"
#: What Transact-SQL's exports put after text, since its comparisons ignore final spaces.
MARK = "|"
#: How exports of 0.3.0 test in SQLite that a column holds a boolean.
_BOOLEAN_OF_0_3 = "{0} COLLATE NOCASE IN (0, 1, 'false', 'true')"


def guarded(node: Node, dialect: str) -> tuple[WrappedColumn, Node] | None:
    """If `node` is a guard: what it makes of a column, which it does not name, and that column."""
    for form, wrapping in _guards(dialect).get(type(node), ()):
        if column := _column_in(node, form):
            return wrapping, column
    return None


def typed(node: Node, dialect: str) -> Node | None:
    """The column, if `node` is SQLite's test that it has a value of its type."""
    forms = _typed_forms() if dialect == "sqlite" else ()
    return next(filter(None, (_column_in(node, form) for form in forms)), None)


def _column_in(node: Node, wanted: Node) -> Node | None:
    holes: list[Node] = []
    found = fits(node, wanted, holes) and type(holes[0]) is exp.Column
    return holes[0] if found and all(hole == holes[0] for hole in holes[1:]) else None


@cache
def _typed_forms() -> list[Node]:
    return [pattern(form.format(HOLE), "sqlite") for form in (*TYPED.values(), _BOOLEAN_OF_0_3)]


@cache
def _guards(dialect: str) -> dict[type, list[tuple[Node, WrappedColumn]]]:
    """A dialect's guards, by the type of their outermost node."""
    guards: dict[type, list[tuple[Node, WrappedColumn]]] = {}
    # MySQL's exports make a double in this way.
    forms = [(Domain.NUMBER, "{0} + 0e0")]
    hiding = set()
    for domain in Domain:
        cast = DIALECTS[dialect].casts.get(domain, "{0}")
        whole = DIALECTS[dialect].blanks.get(domain, "{0}").format(cast)
        forms += [(domain, whole), (domain, cast)]
        # A plain cast to a number hides nothing: SQLite's makes 0 of empty text.
        if whole != cast or domain is not Domain.NUMBER:
            hiding.add(whole)
    for domain, form in dict.fromkeys(forms):
        # These two suit a column of any type, and are read like any other SQL.
        if form not in ("{0}", "NULLIF({0}, '')"):
            parsed = pattern(form.format(HOLE), dialect)
            wrapping = WrappedColumn(
                "",
                domain,
                hides_blanks=form in hiding or "NULLIF" in form,
                marked=f"'{MARK}'" in form,
                is_exact=domain is Domain.TEXT,
            )
            guards.setdefault(type(parsed), []).append((parsed, wrapping))
    return guards


@cache
def pattern(code: str, dialect: str) -> Node:
    return bare(sqlglot.parse_one(code, dialect=dialect))


def fits(node: Node, wanted: Node, holes: list[Node]) -> bool:
    """Whether two trees differ only in brackets, letter case and the holes, which are collected."""
    if isinstance(wanted, list):
        same_length = isinstance(node, list) and len(node) == len(wanted)
        return same_length and all(fits(a, b, holes) for a, b in zip(node, wanted, strict=True))
    if not isinstance(wanted, exp.Expr):
        return bool(str(node).lower() == str(wanted).lower())
    while type(node) is exp.Paren:
        node = node.this
    wanted = bare(wanted)
    if type(wanted) is exp.Column and wanted.this.this == HOLE:
        holes.append(node)
        return True
    if type(node) is not type(wanted):
        return False
    ours, theirs = wanted.args, node.args
    if type(wanted) is exp.Literal:
        return repr(constant(wanted)) == repr(constant(node))
    if type(wanted) is exp.Identifier:
        return fits(theirs["this"], ours["this"], holes)
    for key, own in ours.items():
        if own and not fits(theirs.get(key), own, holes):
            return False
    return all(ours.get(key) for key, value in theirs.items() if value)
