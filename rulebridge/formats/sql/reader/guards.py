"""The idioms of exports, such as `NULLIF(x::DOUBLE, 'NaN')`, known again by their structure."""

from functools import cache

import sqlglot
from sqlglot import exp

from rulebridge.formats.sql.forms import BINARY
from rulebridge.formats.sql.reader.constants import constant
from rulebridge.formats.sql.reader.nodes import Node, bare
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.values import WrappedColumn
from rulebridge.formats.sql.vocabulary import DIALECTS, TYPED
from rulebridge.model import Domain

#: In a pattern, a column of this name and a number stands for any expression.
_HOLE = "hole"
#: What Transact-SQL's exports put after text, since its comparisons ignore final spaces.
MARK = "|"
#: How exports of 0.3.0 test in SQLite that a column holds a boolean.
_BOOLEAN_OF_0_3 = "{0} COLLATE NOCASE IN (0, 1, 'false', 'true')"


def guarded(node: Node, script: Script) -> tuple[WrappedColumn, Node] | None:
    """If `node` is a guard: what it makes of a column, which it does not name, and that column."""
    for form, wrapping in _guards(script.dialect, script.is_base).get(type(node), ()):
        for column in map(bare, matched(node, form, script.dialect)):
            if type(column) is exp.Column:
                return wrapping, column
            if inner := guarded(column, script):
                return inner[0].within(wrapping), inner[1]
    return None


def typed(node: Node, dialect: str) -> Node | None:
    """The column, if `node` is SQLite's test that it has a value of its type."""
    forms = (*TYPED.values(), _BOOLEAN_OF_0_3) if dialect == "sqlite" else ()
    columns = (bare(hole) for form in forms for hole in matched(node, form, dialect))
    return next((column for column in columns if type(column) is exp.Column), None)


@cache
def _guards(name: str, is_base: bool) -> dict[type, list[tuple[str, WrappedColumn]]]:
    """A dialect's guards, by the type of their outermost node."""
    guards: dict[type, list[tuple[str, WrappedColumn]]] = {}
    dialect = DIALECTS[name]
    # MySQL's exports make a double in this way.
    forms = [(Domain.NUMBER, "{0} + 0e0")]
    hiding: set[str] = set()
    if is_base:
        forms += [*dialect.forms.reads.items(), (Domain.TEXT, dialect.forms.exact_text)]
        forms += [(Domain.TEXT, f"{{0}} {BINARY}")] if name == "tsql" else []
        hiding.update(dialect.forms.reads.values())
    for domain in Domain:
        cast = dialect.casts.get(domain, "{0}")
        whole = dialect.blanks.get(domain, "{0}").format(cast)
        forms += [(domain, whole), (domain, cast)]
        # A plain cast to a number hides nothing: SQLite's makes 0 of empty text.
        if whole != cast or domain is not Domain.NUMBER:
            hiding.add(whole)
    for domain, form in dict.fromkeys(forms):
        # These two suit a column of any type, and are read like any other SQL.
        if form not in ("{0}", "NULLIF({0}, '')"):
            wrapping = WrappedColumn(
                "",
                domain,
                hides_blanks=form in hiding or "NULLIF" in form,
                marked=f"'{MARK}'" in form,
                is_exact=domain is Domain.TEXT,
            )
            guards.setdefault(type(pattern(form, name)), []).append((form, wrapping))
    return guards


@cache
def pattern(form: str, dialect: str) -> Node:
    code = form.format(*(f"{_HOLE}{number}" for number in range(10)))
    if dialect == "tsql":  # as `parse` reads it
        code = code.replace(" AS FLOAT)", " AS DOUBLE)")
    return bare(sqlglot.parse_one(code, dialect=dialect))


def matched(node: Node, form: str, dialect: str) -> list[Node]:
    """What stands for `{0}`, `{1}` and so on, if `node` has this form. Otherwise nothing."""
    holes: dict[str, Node] = {}
    return (
        [holes[name] for name in sorted(holes)]
        if _fits(node, pattern(form, dialect), holes)
        else []
    )


def _fits(node: Node, wanted: Node, holes: dict[str, Node]) -> bool:
    """Whether two trees differ only in brackets, letter case and the holes, which are collected."""
    if isinstance(wanted, list):
        same_length = isinstance(node, list) and len(node) == len(wanted)
        return same_length and all(_fits(a, b, holes) for a, b in zip(node, wanted, strict=True))
    if not isinstance(wanted, exp.Expr):
        return bool(str(node).lower() == str(wanted).lower())
    while type(node) is exp.Paren:
        node = node.this
    wanted = bare(wanted)
    if type(wanted) is exp.Column and wanted.name.startswith(_HOLE):
        if not isinstance(node, exp.Expr):
            return False
        first = holes.setdefault(wanted.name, node)
        return first is node or bool(first == node)
    if type(wanted) is not exp.Column:
        node = bare(node)
    if type(node) is not type(wanted):
        return False
    ours, theirs = wanted.args, node.args
    if type(wanted) is exp.Literal:
        return repr(constant(wanted)) == repr(constant(node))
    if type(wanted) is exp.Identifier:
        return _fits(theirs["this"], ours["this"], holes)
    for key, own in ours.items():
        if own and not _fits(theirs.get(key), own, holes):
            return False
    return all(ours.get(key) for key, value in theirs.items() if value)
