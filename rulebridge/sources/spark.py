"""A Spark DataFrame. Its session and the session's settings are left as they are."""

import re
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.formats.running.engine import absent
from rulebridge.formats.sql.writer.columns import Added
from rulebridge.model import Domain, Model
from rulebridge.model.long_numbers import too_long
from rulebridge.runtime.in_memory import Answers
from rulebridge.sources.address import Address
from rulebridge.sources.database import Database, arrays_of, as_piece, batch_rows
from rulebridge.sources.scoring import Export
from rulebridge.sources.source import TICKETS, added_names
from rulebridge.sources.sql import DatabaseColumn, Expression
from rulebridge.tables.columns import NOUNS

_TYPES = {
    **dict.fromkeys(["byte", "short", "integer", "long"], pa.int64()),
    **dict.fromkeys(["float", "double", "decimal"], pa.float64()),
    **dict.fromkeys(["date", "timestamp", "timestamp_ntz"], pa.date32()),
    "boolean": pa.bool_(),
}
#: For a column of another type than the rules declare: which cells can be read, and how.
_CONVERSIONS = {
    (Domain.BOOLEAN, Domain.NUMBER): ("TRUE", "int({0})"),
    (Domain.NUMBER, Domain.BOOLEAN): ("{0} IN (0, 1)", "{0} <> 0"),
    (Domain.TEXT, Domain.BOOLEAN): ("lower({0}) IN ('true', 'false')", "lower({0}) = 'true'"),
    (Domain.TEXT, Domain.NUMBER): (
        "{0} RLIKE '(?i)^ *[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?|inf|infinity) *$'",
        "double({0})",
    ),
    (Domain.TEXT, Domain.DATE): (
        "{0} RLIKE '^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([T ].*)?$' "
        "AND try_cast(left({0}, 10) AS DATE) IS NOT NULL",
        "date(left({0}, 10))",
    ),
}


class Spark(Database):
    """The frame's columns go by `k0`, `k1`, ..., since it may have any names, even twice."""

    dialect = "spark"
    relation = "rulebridge_frame"
    case = "keep"

    def __init__(self, frame: Any) -> None:
        from pyspark.errors import PySparkException

        self._frame, self.errors = frame, (PySparkException,)
        if not absent("py4j"):  # Spark Connect does without it
            self.errors += (import_module("py4j.protocol").Py4JJavaError,)
        super().__init__(Address("spark"))
        self.path, self.names = "the Spark frame", self.inspect()

    def connect(self) -> None:
        """The frame brings its session."""

    def inspect(self) -> list[str]:
        return list(self._frame.columns)

    def cause(self, error: Exception) -> str:
        # Py4J first says which method failed, and then why.
        return re.sub(r"\AAn error occurred while calling .*\n: ", "", str(error).strip()).split(
            "\n"
        )[0]

    def columns(self, names: Sequence[str]) -> Iterator[DatabaseColumn]:
        schema = self._frame.schema
        for position in map(self.names.index, names):
            kind = schema[position].dataType.typeName()
            # From Spark 4 on, text may have a collation. Bytes have none.
            sql = {"binary": "hex({0})", "string": "binary({0})"}.get(kind, "{0}")
            stored = Expression(sql.format(f"k{position}"), _TYPES.get(kind, pa.string()))
            yield DatabaseColumn.of(stored, self.writer)

    def _run(self, sql: str) -> Any:
        named = self._frame.toDF(*(f"k{position}" for position in range(len(self.names))))
        # Spark drops a view of this afterwards, and with it the cache of any frame that equals it.
        named = named.selectExpr("*", "1 AS rulebridge")
        sql = sql.replace("{", "{{").replace("}", "}}")
        start = f"WITH {self.relation} AS (SELECT * FROM {{named}})"
        return self._frame.sparkSession.sql(f"{start} {sql}", named=named)

    def ask(self, sql: str) -> list[tuple[Any, ...]]:
        return list(self.guarded(lambda: self._run(sql).collect()))

    def batches(self, sql: str, fields: Sequence[Expression]) -> Iterator[list[pa.Array]]:
        rows = self.guarded(lambda: self._run(sql).toLocalIterator())
        while some := self.guarded(lambda: list(islice(rows, batch_rows(fields)))):
            yield arrays_of(some, fields)

    def gathered(self, sql: str, names: Iterable[str], fields: list[Expression]) -> pd.DataFrame:
        if not hasattr(type(self._frame), "toArrow"):  # before Spark 4
            return super().gathered(sql, names, fields)
        table = self.guarded(lambda: self._run(sql).toArrow())
        return as_piece(names, table.columns, pd.RangeIndex(1, len(table) + 1))

    def sampling(self, fields: Sequence[Expression], limit: str) -> str:
        """A row's place depends on the partitions, so here its cells give it its ticket.

        Equal rows share a ticket, and are drawn in proportion to their number.
        """
        names = ", ".join(f"c{index}" for index in range(len(fields)))
        # A hash passes over NULL, so it would not tell in which column that stands.
        parts = ", ".join(f"c{index}, c{index} IS NULL" for index in range(len(fields)))
        groups = (
            f"SELECT {names}, below, count(*) AS n, pmod(xxhash64({parts}), {TICKETS}) AS ticket "
            f"FROM ({self.select(fields, below=limit)}) WHERE below > 0 GROUP BY {names}, below"
        )
        copies = f"int(ceil((double(n) * below - ticket) / {TICKETS}))"
        return (
            f"SELECT {names} FROM ({groups}) LATERAL VIEW explode(array_repeat(1, {copies})) drawn "
            f"ORDER BY ticket, {names}"
        )

    def answers(self, model: Model, wanted: Answers) -> Any:
        """The frame with more columns. No job runs, unless a word of the rules is in doubt."""
        if wanted == "typicality":
            raise RulebridgeError("Spark does not work out typicality", "use `toPandas()` first")
        if model.long_numbers:
            raise too_long(*model.long_numbers[0])
        if any(word in self.names for _, word in model.bare_words):
            self.check_inputs(model)
        export = Export(model, self.dialect, traced=wanted in ("names", "probabilities"))
        if setting := export.writer.setting:
            log.warning(f"for this many rules, run `{setting}` in Spark first")
        new = _added(export, wanted)
        # Spark does not tell letter case apart in names.
        replaced = {name.lower() for name in new} if wanted == "results" else set()
        replaced -= {name.lower() for name in (model.name, *model.inputs)}
        kept = {
            f"k{at}": name for at, name in enumerate(self.names) if name.lower() not in replaced
        }
        if left_out := [quote(name) for name in self.names if name.lower() in replaced]:
            log.warning(f"the rules work out {listing(left_out)}, so the frame's own is left out")
        rows = self.select(list(self._inputs(model)), **{key: key for key in kept})
        columns = [*kept, *(f"v{index}" for index in range(len(new)))]
        scored = export.query(rows, list(new.values()))
        frame = self.guarded(self._run, f"SELECT {', '.join(columns)} FROM ({scored})")
        return frame.toDF(*kept.values(), *added_names(new, kept.values(), str.lower))

    def _inputs(self, model: Model) -> Iterator[Expression]:
        """A cell that the rules cannot read fails the job that meets it."""
        fields = self.fields(dict.fromkeys(model.inputs))
        for field, (name, wanted) in zip(fields, model.inputs.items(), strict=True):
            fault = f"column {quote(name)} should hold {NOUNS.get(wanted)}, but has "
            if wanted in (field.domain, Domain.ANY):
                yield field
            elif conversion := _CONVERSIONS.get((field.domain, wanted)):
                cell = self.blank_as_null(field)
                fits, value = (form.format(cell) for form in conversion)
                error = f"raise_error(concat({self.writer.literal(fault)}, {cell}))"
                sql = (
                    f"CASE WHEN {cell} IS NULL THEN NULL WHEN {fits} THEN {value} ELSE {error} END"
                )
                yield Expression(sql, field.type)
            else:
                raise RulebridgeError(fault + NOUNS[field.domain], "cast it in Spark first")


def _added(export: Export, wanted: Answers) -> dict[str, str]:
    """The code of each new column, by its name. A list is an array."""
    steps, chain = export.steps, export.steps.chain

    def result(key: str) -> str:
        attribute = chain.attribute[key]
        if not attribute.is_list:
            return steps.marks[key]
        return f"from_json({steps.marks[key]}, 'array<{steps.type_of(attribute)}>')"

    if wanted == "results":
        return {str(key): result(key) for key in chain.results}
    if wanted == "probabilities":
        shares = (f"double({share})" for share in steps.main.probabilities())
        return dict(zip(Added.by(export.writer).probabilities.values(), shares, strict=True))
    if wanted == "names":
        rule, is_list = steps.main.rule(), chain.main.policy.is_collecting
        return {"rule": f"from_json({rule}, 'array<STRING>')" if is_list else rule}
    return {"prediction": result(chain.main.name)}
