"""Where a query puts the layers of steps.

A layout must keep the steps out of `*`, and the table's columns from hiding them. It must also
keep the engine from copying a step into each use, which doubles the work with every layer.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from rulebridge._support.diagnostics import free_name
from rulebridge.formats.sql.vocabulary import MOST_PASSES, PART
from rulebridge.formats.sql.writer.layers import Named, Values, marks_in, with_names
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.formats.writing.writer import variables

#: PostgreSQL takes 1,664 columns in a SELECT, and SQLite 2,000.
_MOST_COLUMNS = 1600
_LONGEST_NAME = 40


class Layout(ABC):
    """A query on `source` or, with none, the only result as an expression.

    `results` has the code of each column, by its identifier. `given` is the table's alias.
    """

    #: Whether the steps can stand in a scalar subquery.
    has_expression: ClassVar[bool] = True
    #: Whether a query's code must name the table before each of its columns.
    qualifies_columns: ClassVar[bool] = True
    most_layers: ClassVar[int] = 250

    def __init__(
        self, write: Sql, values: Values, results: Mapping[str, str], source: str | None, given: str
    ) -> None:
        self._source = source
        self.write, self.given, self._columns = write, given, values.columns
        self.layers, self.results = values.layered(results)
        self._limit(len(self.layers), self.most_layers, "layers of steps that use each other")
        for width in map(len, [*self.layers, self.results]):
            self._limit(width, _MOST_COLUMNS, "values side by side")
        taken = {name.lower() for name in write.model.attribute}
        named = {mark: value for layer in self.layers for mark, value in layer.items()}
        #: The name of each value, by its mark.
        self.words = dict(zip(named, _distinct(named.values(), taken), strict=True))
        prefix, others = "step", " ".join([*taken, (source or "").lower()])
        while re.search(rf"{prefix}\d", others):
            prefix += "s"
        #: The name of each layer, and that of each value's layer.
        self.titles = [f"{prefix}{number}" for number in range(1, len(self.layers) + 1)]
        titled = zip(self.titles, self.layers, strict=True)
        self.title_of = {mark: title for title, layer in titled for mark in layer}

    def _limit(self, number: int, most: int, what: str) -> None:
        if number > most:
            reason = f"takes up to {most:,} {what}, and these rules need {number:,}"
            raise self.write.refusal(reason, "export a part of them with `--decision NAME`")

    def code(self, added: Sequence[str] = ()) -> str:
        """`added` are the results' names, where the table may have those too."""
        if self._source is not None:
            code = self.query(f"{self._source} AS {self.given}", added)
        elif self.layers:
            code = self.expression(self.spelt(self.results[0], named=False))
        else:
            # The brackets part its comments from those of the file.
            code = f"(\n{self.spelt(self.results[0], named=False)}\n)"
        names = {mark: self.reference(mark) for mark in self.words}
        return with_names(code, self._columns | names)

    @property
    def setting(self) -> str | None:
        """A statement that the session needs before it runs this many layers."""
        return None

    def name(self, mark: str) -> str:
        return self.write.identifier(self.words[mark])

    def reference(self, mark: str) -> str:
        return f"{self.title_of[mark]}.{self.name(mark)}"

    def spelt(self, value: Named, *, named: bool = True) -> str:
        """A value below its comments, indented."""
        lines = [*map(self.write.comment_line, value.comments), *value.sql.lstrip("\n").split("\n")]
        code = "\n".join(f"  {line}".rstrip() for line in lines)
        return f"{code} AS {value.name}" if named else code

    def listed(self, values: Iterable[Named], *, named: bool = True) -> str:
        return ",\n".join(self.spelt(value, named=named) for value in values)

    def in_layer(self, position: int) -> list[Named]:
        """Its values, under their identifiers."""
        values = self.layers[position].items()
        return [Named(self.name(mark), own.sql, own.comments, own.type) for mark, own in values]

    @abstractmethod
    def query(self, table: str, added: Sequence[str]) -> str: ...

    @abstractmethod
    def expression(self, result: str) -> str: ...


class Lateral(Layout):
    """Each layer is a table of one row, joined to each row of the user's."""

    joint: ClassVar[str] = "CROSS JOIN LATERAL "
    fence: ClassVar[str] = "\n  OFFSET 0"

    def table(self, values: list[Named], title: str) -> str:
        return f"(SELECT\n{self.listed(values)}{self.fence}\n) AS {title}"

    def _joined(self, *first: str) -> str:
        tables = (self.table(self.in_layer(at), title) for at, title in enumerate(self.titles))
        return f"\n{self.joint}".join([*first, *tables])

    def query(self, table: str, added: Sequence[str]) -> str:
        return f"SELECT\n  {self.given}.*,\n{self.listed(self.results)}\nFROM {self._joined(table)}"

    def expression(self, result: str) -> str:
        return f"(SELECT\n{result}\nFROM {self._joined()})"


class Applied(Lateral):
    """Transact-SQL has no way to keep a layer apart."""

    joint, fence = "CROSS APPLY ", ""


class Unnested(Lateral):
    joint = "CROSS JOIN "

    def table(self, values: list[Named], title: str) -> str:
        return f"UNNEST([STRUCT(\n{self.listed(values)}\n)]) AS {title}"


class Inlined(Lateral):
    has_expression = False
    joint = "LATERAL VIEW "

    @property
    def setting(self) -> str | None:
        """Spark resolves a layer in three or four passes, and by default gives up after 100."""
        return f"SET {MOST_PASSES} = {10 * len(self.layers)}" if len(self.layers) > 16 else None

    def table(self, values: list[Named], title: str) -> str:
        return f"inline(array(struct(\n{self.listed(values)}\n))) {title}"


class JsonTables(Lateral):
    """JSON_TABLE is the only lateral join that MariaDB has. A double keeps all its digits in it."""

    # MariaDB would give a subquery's answer again for text that differs only in letter case.
    has_expression = False
    joint = "CROSS JOIN "
    # A join has up to 61 tables.
    most_layers = 60

    def table(self, values: list[Named], title: str) -> str:
        columns = ",\n".join(f"  {v.name} {v.type} PATH '$[{at}]'" for at, v in enumerate(values))
        array = f"JSON_ARRAY(\n{self.listed(values, named=False)}\n)"
        return f"JSON_TABLE({array}, '$' COLUMNS (\n{columns}\n)) AS {title}"


class Stacked(Layout):
    """Each layer is a CTE that adds to the one before."""

    qualifies_columns = False
    definition: ClassVar[str] = "AS"

    def fence(self, position: int) -> str:
        """What keeps the engine from merging a layer with the next."""
        return ""

    def name(self, mark: str) -> str:
        return self.write.identifier(f"{self.title_of[mark]}_{self.words[mark]}")

    def reference(self, mark: str) -> str:
        return self.name(mark)

    def passed_on(self, position: int, table: str | None) -> list[str]:
        """What a layer takes over from the one before."""
        return ["*"] if position or table else []

    def stack(self, table: str | None) -> str:
        """The WITH clause. Without a `table`, the layers read the row of the query around them."""
        layers = []
        for position, (title, below) in enumerate(
            zip(self.titles, [table, *self.titles], strict=False)
        ):
            # Of two columns with one name, DuckDB renames the later.
            columns = [self.listed(self.in_layer(position))]
            columns += [f"  {own}" for own in self.passed_on(position, table)]
            rest = f"\nFROM {below}" if below else ""
            select = "SELECT\n" + ",\n".join(columns) + rest + self.fence(position)
            layers.append(f"{title} {self.definition} ({select}\n)")
        return f"WITH {', '.join(layers)}\n" if layers else ""

    def kept(self, added: Sequence[str]) -> str:
        """The table's own columns."""
        return f"* EXCLUDE ({', '.join(map(self.name, self.words))})" if self.layers else "*"

    def query(self, table: str, added: Sequence[str]) -> str:
        columns, last = f"  {self.kept(added)},\n{self.listed(self.results)}", [table, *self.titles]
        return f"{self.stack(table)}SELECT\n{columns}\nFROM {last[-1]}"

    def expression(self, result: str) -> str:
        return f"({self.stack(None)}SELECT\n{result}\nFROM {self.titles[-1]})"


class Excluding(Stacked):
    has_expression = False


class Filtering(Stacked):
    """DuckDB can leave out a column that the table may or may not have."""

    def fence(self, position: int) -> str:
        """Version 1 copies steps into a filter. A short chain is faster without a fence."""
        return "\nOFFSET 0" if position % 5 == 4 else ""

    def kept(self, added: Sequence[str]) -> str:
        if not added:
            return super().kept(added)
        names = ", ".join(f"lower({self.write.literal(name)})" for name in added)
        return f"COLUMNS([c FOR c IN ({super().kept(added)})\n    IF lower(c) NOT IN ({names})])"


class Fenced(Stacked):
    """SQLite cannot take a column out of `*`, so this is for queries that name their columns."""

    def fence(self, position: int) -> str:
        return "\nLIMIT -1 OFFSET 0"

    def kept(self, added: Sequence[str]) -> str:
        self._limit(len(self.words) + len(self.results), _MOST_COLUMNS, "values side by side")
        return "*"


class Correlated(Fenced):
    """The layers read one row of the table, and each result is a subquery on them."""

    qualifies_columns = True
    definition = "AS NOT MATERIALIZED"

    @cached_property
    def _position(self) -> dict[str, int]:
        return {mark: at for at, layer in enumerate(self.layers) for mark in layer}

    @cached_property
    def _until(self) -> dict[str, int]:
        """For each value, the last layer that must have it."""
        until = dict(self._position)
        needs = [(at - 1, v) for at, layer in enumerate(self.layers) for v in layer.values()]
        for position, value in [*needs, *((self._last_used(r), r) for r in self.results)]:
            for mark in self._position.keys() & marks_in([value.sql]):
                until[mark] = max(until[mark], position)
        return until

    def _last_used(self, value: Named) -> int:
        return max((self._position.get(mark, -1) for mark in marks_in([value.sql])), default=-1)

    def passed_on(self, position: int, table: str | None) -> list[str]:
        marks = [m for m, own in self._position.items() if own < position <= self._until[m]]
        self._limit(len(marks) + len(self.layers[position]), _MOST_COLUMNS, "values side by side")
        return [", ".join(marks)] if marks else []

    def query(self, table: str, added: Sequence[str]) -> str:
        results = []
        for result in self.results:
            position, sql = self._last_used(result), result.sql
            sql = sql if position < 0 else f"(SELECT {sql} FROM {self.titles[position]})"
            results.append(Named(result.name, sql, result.comments))
        # Of two columns with one name, a subquery renames the later.
        select = f"SELECT\n{self.listed(results)},\n  {self.given}.*\nFROM {table}"
        return f"{self.stack(None)}SELECT * FROM (\n{select}\n) AS answered"


LAYOUTS: Mapping[str, type[Layout]] = {
    "sqlite": Correlated,
    "duckdb": Filtering,
    "postgres": Lateral,
    "mysql": JsonTables,
    "spark": Inlined,
    "bigquery": Unnested,
    "snowflake": Excluding,
    "tsql": Applied,
}


def _distinct(values: Iterable[Named], taken: set[str]) -> list[str]:
    """A short name in plain letters for each."""
    chosen, used = [], set(taken)
    for value in values:
        (plain,) = variables([value.name], "_".join, ()).values()
        plain = plain[:_LONGEST_NAME].lower()
        if not value.is_step:
            plain = PART + plain
        elif f"{plain}_".startswith(PART):
            plain = f"own_{plain}"
        chosen.append(own := free_name(plain, used))
        used.add(own)
    return chosen
