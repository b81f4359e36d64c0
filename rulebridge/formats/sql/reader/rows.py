"""What keeps a query from giving exactly one row for each row of its table."""

from collections.abc import Iterator

from sqlglot import exp

from rulebridge.formats.sql.reader.forms import decides
from rulebridge.formats.sql.reader.nodes import Node

#: The parts of a SELECT, a subquery or a table that leave its rows as they are. `Query` follows
#: FROM, WITH and each JOIN by itself.
_HARMLESS = {
    *("this", "db", "catalog", "alias", "expressions", "from_", "with_", "joins", "into"),
    *("order", "sort", "cluster", "distribute", "windows", "hint"),
}
#: Functions that make one row of many, or many of one.
_RESHAPING = (exp.AggFunc, exp.UDTF, exp.GenerateSeries)


def row_changes(query: Node) -> Iterator[Node]:
    """Those of one SELECT and of the brackets around it, but not of what it reads from."""
    while isinstance(query, exp.Subquery):
        yield from clauses_on_rows(query)
        query = query.this
    yield from clauses_on_rows(query)
    for column in query.expressions:
        # A function that the parser does not know may be of either kind.
        kinds = _RESHAPING if decides(column) else (*_RESHAPING, exp.Anonymous)
        calls = (node for node in column.walk(prune=_gives_one_value) if isinstance(node, kinds))
        yield from calls


def clauses_on_rows(node: Node) -> Iterator[Node]:
    """Such as WHERE, GROUP BY, DISTINCT, LIMIT and TABLESAMPLE, and whatever else is not known."""
    for key, clause in node.args.items():
        if clause and key not in _HARMLESS and not _keeps_every_row(clause):
            yield clause if isinstance(clause, exp.Expr) else node


def _keeps_every_row(clause: Node) -> bool:
    """An export's guard on names: `WHERE NOT EXISTS (SELECT a, b FROM .. WHERE 1 = 0)`."""
    match clause:
        case exp.Where(this=exp.Not(this=exp.Exists(this=exp.Select() as select))):
            parts = {key for key, value in select.args.items() if value}
            return (
                parts == {"expressions", "from_", "joins", "where"}
                and all(isinstance(column, exp.Column) for column in select.expressions)
                and select.args["where"].this.sql(comments=False) == "1 = 0"
            )
    return False


def _gives_one_value(node: Node) -> bool:
    return isinstance(node, exp.Window | exp.Subquery | exp.Select)
