"""What an SQL file asks the database to do: the query in it, and the table that it reads."""

import logging
import re
from dataclasses import dataclass
from itertools import groupby

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.formats.sql import dbt
from rulebridge.formats.sql.tokens import without_character_sets
from rulebridge.formats.sql.vocabulary import MOST_PASSES, SETTING

ROW_NUMBER = "rulebridge_row"
_SETTING = re.compile(rf"(?m)^-- {SETTING}(SET {re.escape(MOST_PASSES)} = \d+)")
_QUERY = {TokenType.SELECT, TokenType.FROM}
_STARTS = {"ALTER", "BEGIN", "CREATE", "DROP", "PRAGMA", "SELECT", "SET", "USE", "WITH"}


@dataclass(frozen=True)
class Statement:
    """Names are as the file spells them, without a schema."""

    sql: str
    table: str
    #: The kind and name of what `sql` creates, if it is no plain query.
    creates: tuple[str, str] | None = None
    reorders: bool = False
    #: The names that it gives to what it works out, in lower case.
    added: frozenset[str] = frozenset()
    #: What its header says to run first, of the settings that only the number of layers calls for.
    settings: tuple[str, ...] = ()


def statement_in(code: str, dialect: str) -> Statement:
    """`code` is an expression, or has one query or view. Nothing else in it is run."""
    code = dbt.compiled(code)
    reader = sqlglot.Dialect.get_or_raise(dialect)
    try:
        tokens = reader.tokenize(code)
        groups = groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
        parts = [list(part) for is_semicolon, part in groups if not is_semicolon]
        if len(parts) == 1 and tokens[0].text.upper() not in _STARTS:
            expression = code[: parts[0][-1].end + 1]
            return Statement(f"SELECT {ROW_NUMBER}, {expression} FROM cases", "cases")
        queries = [part for part in parts if {token.token_type for token in part} >= _QUERY]
        if len(queries) != 1:
            raise RulebridgeError(
                f"the file holds {len(queries) or 'no'} queries",
                "give a file with one expression, query or view",
            )
        logging.getLogger("sqlglot").setLevel(logging.ERROR)
        (tree,) = reader.parser().parse(without_character_sets(queries[0]), code)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise RulebridgeError(
            f"cannot read the SQL: {cause}", "check it, and the dialect"
        ) from None
    assert tree is not None
    return _statement(tree, code, queries[0])


def _statement(tree: exp.Expr, code: str, tokens: list[Token]) -> Statement:
    def spelt(table: exp.Table) -> str:
        return code[table.this.meta["start"] : table.this.meta["end"] + 1]

    created = tree.this.find(exp.Table) if isinstance(tree, exp.Create) else None
    tables = [table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    cte_names = {cte.alias for cte in tree.find_all(exp.CTE)}
    read = {
        t.name: spelt(t) for t in tables if t is not created and (t.db or t.name not in cte_names)
    }
    if len(read) != 1 or not isinstance(tree, exp.Query | exp.Create):
        raise RulebridgeError(
            f"the file's query reads {listing(map(quote, read)) or 'no table'}",
            "give a SELECT or a view that reads one table, with a column for each attribute",
        )
    # Copy the statement without what stands before each table's own name.
    sql, start = "", tokens[0].start
    for table in sorted(tables, key=lambda table: table.this.meta["start"]):
        sql += code[start : table.parts[0].meta["start"]]
        start = table.this.meta["start"]
    sql += code[start : tokens[-1].end + 1]
    creates = None
    if created is not None:
        stored = "MATERIALIZED " if tree.find(exp.MaterializedProperty) else ""
        creates = stored + tree.args["kind"], spelt(created)
    ordered = any(select.args.get("order") for select in tree.find_all(exp.Select))
    return Statement(
        sql,
        next(iter(read.values())),
        creates,
        ordered,
        _added_names(tree),
        tuple(_SETTING.findall(code)),
    )


def _added_names(tree: exp.Expr) -> frozenset[str]:
    """In `trim(job) AS job`, the name stands for the table's column, and is no new one."""
    return frozenset(
        named.alias.lower()
        for named in tree.find_all(exp.Alias)
        if all(column.name.lower() != named.alias.lower() for column in named.find_all(exp.Column))
    )
