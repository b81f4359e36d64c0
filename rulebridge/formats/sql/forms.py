"""How each dialect spells the parts of a formula. `{0}` and `{1}` stand for the operands."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rulebridge.model import Domain
from rulebridge.model.derived import TextMatch

_NUMBER, _TEXT, _BOOLEAN, _DATE = Domain.NUMBER, Domain.TEXT, Domain.BOOLEAN, Domain.DATE
#: From 2^52 on, every double is whole.
_IF_FRACTIONAL = "CASE WHEN abs({{0}}) < 4503599627370496 THEN {0} ELSE {{0}} END"
_DAY_NUMBER = (
    "EXTRACT(YEAR FROM {0}) * 10000 + EXTRACT(MONTH FROM {0}) * 100 + EXTRACT(DAY FROM {0})"
)
BINARY = "COLLATE Latin1_General_100_BIN2"
#: `round`, given the floor of the size of `{0}`, and one half. The engines' own take halves to the
#: even number, or add 0.5 first.
ROUND = "(sign({{0}}) * ({whole} + CASE WHEN abs({{0}}) - {whole} >= {half} THEN 1 ELSE 0 END))"


def _text_tests(starts: str, ends: str, contains: str) -> dict[TextMatch, str]:
    return {TextMatch.STARTS: starts, TextMatch.ENDS: ends, TextMatch.CONTAINS: contains}


def _types(number: str, text: str, boolean: str = "BOOLEAN") -> dict[Domain, str]:
    return {_NUMBER: number, _TEXT: text, _BOOLEAN: boolean, _DATE: "DATE"}


def _json(number: str, infinity: str, text: str, date: str | None = None) -> dict[Domain, str]:
    """JSON has no word for infinity, but 1e999 reads as that."""
    return {_NUMBER: f"replace({number}, '{infinity}', '1e999')", _TEXT: text, _DATE: date or text}


@dataclass(frozen=True, kw_only=True)
class Forms:
    """Each form can stand as an operand, and gives NULL for NULL."""

    #: The types of the steps' values.
    types: Mapping[Domain, str]
    #: The days from the first date to the second, as a double.
    days: str
    #: A date as the double 20240131.
    day_number: str
    #: `{1}` is a literal, and `{characters}`, `{bytes}` and `{units}` of UTF-16 are its length.
    text_tests: Mapping[TextMatch, str]
    #: A number, text or date as JSON.
    json: Mapping[Domain, str]
    #: A table's column as a step's value, where the dialect's `casts` and `blanks` do not give it.
    reads: Mapping[Domain, str] = field(default_factory=dict)
    null: str = "CAST(NULL AS {0})"
    floor: str = "floor({0})"
    #: NULL in place of the NaN that arithmetic on infinities gives.
    without_nan: str = "{0}"
    #: Whether `least` and `greatest` pass over NULL.
    skips_null: bool = True
    #: A comparison as a value.
    truth: str = "{0}"
    #: A step's text as an operand of `=`.
    exact_text: str = "{0}"
    #: Text from its third character on.
    tail: str = "substr({0}, 3)"
    #: Empty text, to which any amount can be joined.
    long_text: str = "''"


SQLITE = Forms(
    types=_types("REAL", "TEXT", "INTEGER"),
    null="NULL",
    days="(julianday({1}) - julianday({0}))",
    day_number="CAST(replace({0}, '-', '') AS REAL)",
    text_tests=_text_tests(
        "substr({0}, 1, {characters}) = {1}",
        "substr({0}, -{characters}) = {1}",
        "instr({0}, {1}) > 0",
    ),
    # SQLite's own JSON has 15 digits.
    json=_json("printf('%!.17g', {0})", "Inf", "json_quote({0})"),
    reads={
        _NUMBER: "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END",
        _DATE: "CASE date(substr({0}, 1, 10), '+0 days') "
        "WHEN substr({0}, 1, 10) THEN substr({0}, 1, 10) END",
        _BOOLEAN: "CASE WHEN {0} COLLATE NOCASE IN (1, '1', 'true') THEN 1 "
        "WHEN {0} COLLATE NOCASE IN (0, '0', 'false') THEN 0 END",
    },
    # Not every build has `floor`.
    floor=_IF_FRACTIONAL.format("CAST({0} AS INTEGER) - ({0} < CAST({0} AS INTEGER)) + 0.0"),
    skips_null=False,
    # A step takes on any collation that its code names, such as that of a test of a boolean.
    exact_text="{0} COLLATE BINARY",
)

DUCKDB = Forms(
    types=_types("DOUBLE", "TEXT"),
    days="({1} - {0})::DOUBLE",
    day_number=f"({_DAY_NUMBER})::DOUBLE",
    text_tests=_text_tests("prefix({0}, {1})", "suffix({0}, {1})", "contains({0}, {1})"),
    json=_json("{0}::TEXT", "inf", "to_json({0})::TEXT"),
    reads={_BOOLEAN: "{0}::BOOLEAN"},
    without_nan="NULLIF({0}, 'NaN')",
)

POSTGRES = Forms(
    types=_types("float8", "text"),
    days="({1} - {0})::float8",
    day_number=f"({_DAY_NUMBER})::float8",
    text_tests=_text_tests(
        "left({0}, {characters}) = {1}", "right({0}, {characters}) = {1}", "strpos({0}, {1}) > 0"
    ),
    json=_json("{0}::text", "Infinity", "to_json({0})::text"),
    without_nan="NULLIF({0}, 'NaN')",
)

MYSQL = Forms(
    types=_types("DOUBLE", "LONGTEXT CHARACTER SET utf8mb4", "INT"),
    null="NULL",
    days="(DATEDIFF({1}, {0}) + 0e0)",
    day_number=f"({_DAY_NUMBER} + 0e0)",
    text_tests=_text_tests(
        "LEFT(CAST({0} AS BINARY), {bytes}) = {1}",
        "RIGHT(CAST({0} AS BINARY), {bytes}) = {1}",
        "INSTR(CAST({0} AS BINARY), CAST({1} AS BINARY)) > 0",
    ),
    json={_NUMBER: "CONCAT({0})", _TEXT: "JSON_QUOTE({0})", _DATE: "JSON_QUOTE(CONCAT({0}))"},
    reads={
        _NUMBER: "({0} + 0e0)",
        _TEXT: "IF(LENGTH({0}) > 0, CONVERT({0} USING utf8mb4), NULL)",
        _BOOLEAN: "({0} + 0)",
    },
    # MariaDB compares numbers with a fixed count of decimals only to that many.
    floor="(floor({0}) + 0e0)",
    skips_null=False,
    truth="({0}) + 0",
    exact_text="CAST({0} AS BINARY)",
)

SPARK = Forms(
    types=_types("DOUBLE", "STRING"),
    days="double(datediff({1}, {0}))",
    day_number=f"double({_DAY_NUMBER})",
    text_tests=_text_tests("startswith({0}, {1})", "endswith({0}, {1})", "contains({0}, {1})"),
    json=_json(
        "string({0})",
        "Infinity",
        "regexp_extract(to_json(array({0})), '(?s)^.(.*).$', 1)",
        """concat('"', string({0}), '"')""",
    ),
    # Spark's `floor` gives a BIGINT.
    floor=_IF_FRACTIONAL.format("double(floor({0}))"),
    # The sum turns -0.0, which a long IN list does not take for 0, into 0.0.
    without_nan="nanvl({0} + 0e0, NULL)",
)

BIGQUERY = Forms(
    types=_types("FLOAT64", "STRING", "BOOL"),
    days="CAST(DATE_DIFF({1}, {0}, DAY) AS FLOAT64)",
    day_number=f"CAST({_DAY_NUMBER} AS FLOAT64)",
    text_tests=_text_tests("STARTS_WITH({0}, {1})", "ENDS_WITH({0}, {1})", "STRPOS({0}, {1}) > 0"),
    json=_json("CAST({0} AS STRING)", "inf", "TO_JSON_STRING({0})"),
    without_nan="IF(IS_NAN({0}), NULL, {0})",
    skips_null=False,
)

SNOWFLAKE = Forms(
    types=_types("FLOAT", "VARCHAR"),
    days="DATEDIFF(DAY, {0}, {1})::FLOAT",
    day_number=f"({_DAY_NUMBER})::FLOAT",
    text_tests=_text_tests("STARTSWITH({0}, {1})", "ENDSWITH({0}, {1})", "CONTAINS({0}, {1})"),
    json=_json(
        "TO_JSON({0}::VARIANT)",
        "Infinity",
        "TO_JSON({0}::VARIANT)",
        "TO_JSON(TO_CHAR({0}, 'YYYY-MM-DD')::VARIANT)",
    ),
    without_nan="NULLIF({0}, 'NaN'::FLOAT)",
    skips_null=False,
)

TSQL = Forms(
    types=_types("FLOAT", "NVARCHAR(MAX)", "BIT"),
    days="CAST(DATEDIFF(DAY, {0}, {1}) AS FLOAT)",
    day_number="CAST(YEAR({0}) * 10000 + MONTH({0}) * 100 + DAY({0}) AS FLOAT)",
    text_tests=_text_tests(
        f"LEFT({{0}} {BINARY}, {{units}}) + N'|' = {{1}} + N'|'",
        f"RIGHT({{0}} {BINARY}, {{units}}) + N'|' = {{1}} + N'|'",
        f"CHARINDEX({{1}}, {{0}} {BINARY}) > 0",
    ),
    json={
        _NUMBER: "CONVERT(NVARCHAR(30), {0}, 3)",
        _TEXT: """(N'"' + STRING_ESCAPE({0}, 'json') + N'"')""",
        _DATE: """(N'"' + CONVERT(NCHAR(10), {0}, 23) + N'"')""",
    },
    reads={
        _TEXT: "CASE WHEN DATALENGTH({0}) > 0 "
        "THEN CAST({0} AS NVARCHAR(MAX)) COLLATE DATABASE_DEFAULT END"
    },
    truth="CASE WHEN {0} THEN 1 WHEN NOT ({0}) THEN 0 END",
    exact_text=f"{{0}} {BINARY} + N'|'",
    tail="SUBSTRING({0}, 3, 2147483647)",
    long_text="CAST(N'' AS NVARCHAR(MAX))",
)
