"""What the SQL writer and reader share: how each dialect reads a column, and our own comments."""

import math
import re
from collections.abc import Mapping
from typing import ClassVar

from rulebridge.formats.sql import forms
from rulebridge.formats.sql.forms import Forms
from rulebridge.model import CLOSEST, FIRST, VOTE, Domain, Op

POLICY_COMMENTS = {
    FIRST: "The first WHEN that holds decides.",
    VOTE: "Each rule that holds adds its weight to its class, and the first highest total wins.",
    CLOSEST: "Each rule scores from -1 to 1 by its distance from the row, and the first "
    "highest wins.",
}
UNTESTED = "This dialect is written from its manual, and rulebridge has not run it."
MISSING = "NULL, NaN and empty text are missing values."
HEAVIEST = "The winner's heaviest rule that holds."
GUARD = "This keeps every row. It fails if the table already has a column that the query adds."
STEPS = "Each step is worked out once, under a name. A name with tmp_ is only a part of a step."
#: How the name of such a part starts, and the tag that says what it is.
PART, PART_TAG = "tmp_", "@part"
#: The name of a layer of steps.
LAYER = re.compile(r"(?i)steps*\d+")
#: Beyond this, `exp` would overflow or underflow, which is an error in most engines.
LARGEST_EXPONENT = 700
LISTS = "A list is a JSON array."
SETTING = "For this many rules, run this first: "
MOST_PASSES = "spark.sql.analyzer.maxIterations"
TITLE = re.compile(r"Decision rules for (.*), exported by rulebridge for .*\.")
#: Under `vote` the code groups the rules by class. This tag keeps their place in the list.
POSITION = re.compile(r"@position (\d{1,9})")
_OWN_COMMENT = re.compile(
    "|".join(map(re.escape, [*POLICY_COMMENTS.values(), UNTESTED, MISSING, HEAVIEST, GUARD]))
    + rf"|{re.escape(STEPS)}|{re.escape(LISTS)}|{PART_TAG} .*|{TITLE.pattern}|{SETTING}SET .*"
    + r"|(Number|Text|Boolean|Date) columns: .*|The probability of the class .*\."
)
#: How a comment spells a character, such as `[U+00E9]`. Surrogates are no characters.
_CODE_POINT = re.compile(r"\[U\+((?!D[89A-F]..\])[0-9A-F]{4,5})\]")

#: SQLite's tests of type: true for a value of that type, and false or NULL for any other.
TYPED = {
    Domain.NUMBER: "{0} = CAST({0} AS NUMERIC)",
    Domain.BOOLEAN: "{0} COLLATE NOCASE IN (0, 1, '0', '1', 'false', 'true')",
    # Without the sum, February 30 would pass.
    Domain.DATE: "date(substr({0}, 1, 10), '+0 days') = substr({0}, 1, 10)",
}


class Dialect:
    """A dialect's writer is a subclass of its class here."""

    language: ClassVar[str]
    forms: ClassVar[Forms]
    #: Stops the engine from compiling a query whole, which takes long or fails for a large one.
    without_compiling: ClassVar[str | None] = None
    #: How to read a column so that it compares as in the rules, where it would not as it is.
    casts: ClassVar[Mapping[Domain, str]] = {}
    #: How to turn that into NULL where it is blank: NaN or empty text.
    blanks: ClassVar[Mapping[Domain, str]] = {
        Domain.TEXT: "NULLIF({0}, '')",
        Domain.ANY: "NULLIF({0}, '')",
    }
    #: The order tests that NaN passes.
    nan_passes: ClassVar[tuple[Op, ...]] = (Op.GT, Op.GE)
    #: What the engine's client would change, even in a comment.
    unsafe: ClassVar[str | None] = None
    #: Whether a column of a SELECT can use the alias of an earlier one.
    has_lateral_aliases: ClassVar[bool] = False
    #: Which of `1.0` and `1e0` are doubles, and not decimals.
    double_literals: ClassVar[tuple[str, ...]] = ("1e0",)
    #: What `/` gives for whole numbers: a whole number, a double, or else a decimal.
    drops_remainders: ClassVar[bool] = False
    divides_as_doubles: ClassVar[bool] = False
    #: What a division by zero does, where it does not give NULL.
    by_zero: ClassVar[str | None] = "fail"
    #: Whether `round(x)` takes halves away from zero for every type of number.
    rounds_halves_away: ClassVar[bool] = True
    #: Whether `+` and `-` on dates go by days.
    counts_in_days: ClassVar[bool] = False
    #: What escapes a wildcard in LIKE where there is no ESCAPE.
    like_escape: ClassVar[str] = ""

    @staticmethod
    def folded(name: str) -> str:
        """A key that is equal for names which the engine takes for one column."""
        return name.encode().lower().decode()

    @classmethod
    def read_remark(cls, line: str) -> str:
        """The reverse of the writer's `comment`."""
        return _CODE_POINT.sub(lambda found: chr(int(found[1], 16)), line) if cls.unsafe else line


class Sqlite(Dialect):
    language = "SQLite"
    forms = forms.SQLITE
    double_literals = ("1.0", "1e0")
    drops_remainders = True
    by_zero = None
    rounds_halves_away = False
    # The shell's `.import` stores '' and NA as they are in any column, and all cells as text in a
    # table that it creates. Other loaders store a code such as 7 as a number.
    # NULLIF also sheds a NOCASE collation.
    casts: ClassVar = {
        Domain.NUMBER: "CAST({0} AS REAL)",
        Domain.TEXT: "NULLIF(CAST({0} AS TEXT), '')",
        Domain.DATE: "date(substr({0}, 1, 10))",
        Domain.ANY: "NULLIF({0}, '')",
    }
    blanks: ClassVar = {}


class DuckDb(Dialect):
    language = "DuckDB"
    forms = forms.DUCKDB
    divides_as_doubles = True
    by_zero = "give infinity"
    counts_in_days = True
    has_lateral_aliases = True
    casts: ClassVar = {
        Domain.NUMBER: "{0}::DOUBLE",
        Domain.TEXT: '{0}::TEXT COLLATE "C"',
        Domain.DATE: "{0}::DATE",
        Domain.ANY: "CASE WHEN typeof({0}) IN ('FLOAT', 'DOUBLE') "
        "THEN trim({0}::TEXT, '-na') ELSE {0}::TEXT END",
    }
    blanks: ClassVar = {**Dialect.blanks, Domain.NUMBER: "NULLIF({0}, 'NaN')"}


class Postgres(Dialect):
    language = "PostgreSQL"
    forms = forms.POSTGRES
    double_literals = ()
    drops_remainders = True
    rounds_halves_away = False
    counts_in_days = True
    like_escape = "\\"
    without_compiling = "SET jit = off"
    casts: ClassVar = {
        Domain.NUMBER: "{0}::float8",
        Domain.TEXT: '{0}::text COLLATE "C"',
        Domain.DATE: "{0}::date",
        Domain.ANY: "CASE WHEN pg_typeof({0}) IN ('real'::regtype, 'float8', 'numeric') "
        "THEN NULLIF({0}::text, 'NaN') ELSE {0}::text END",
    }
    blanks: ClassVar = {**Dialect.blanks, Domain.NUMBER: "NULLIF({0}, 'NaN')"}

    @staticmethod
    def folded(name: str) -> str:
        return name


class MySql(Dialect):
    language = "MySQL"
    forms = forms.MYSQL
    by_zero = None
    rounds_halves_away = False
    like_escape = "\\"
    # Collations ignore case, accents or final spaces, and the two servers share no exact one.
    casts: ClassVar = {
        Domain.TEXT: "CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
        Domain.DATE: "DATE({0})",
        Domain.ANY: "CAST({0} AS BINARY)",
    }

    @staticmethod
    def folded(name: str) -> str:
        return "".join(char.upper().lower()[0] for char in name)


class Spark(Dialect):
    language = "Spark SQL"
    forms = forms.SPARK
    like_escape = "\\"
    has_lateral_aliases = True
    without_compiling = "SET spark.sql.codegen.wholeStage = false"
    casts: ClassVar = {
        Domain.NUMBER: "double({0})",
        Domain.TEXT: "string({0})",
        Domain.DATE: "date({0})",
        Domain.ANY: "IF(typeof({0}) IN ('float', 'double'), "
        "NULLIF(string({0}), 'NaN'), string({0}))",
    }
    blanks: ClassVar = {**Dialect.blanks, Domain.NUMBER: "nanvl({0}, NULL)"}

    @staticmethod
    def folded(name: str) -> str:
        return name.upper().lower()


class BigQuery(Dialect):
    language = "BigQuery"
    forms = forms.BIGQUERY
    double_literals = ("1.0", "1e0")
    like_escape = "\\"
    casts: ClassVar = {
        Domain.NUMBER: "CAST({0} AS FLOAT64)",
        Domain.TEXT: "COLLATE({0}, '')",
        Domain.DATE: "CAST({0} AS DATE)",
        # Only NaN differs from itself.
        Domain.ANY: "IF({0} = {0}, CAST({0} AS STRING), NULL)",
    }
    blanks: ClassVar = {
        **Dialect.blanks,
        Domain.NUMBER: "IF(IS_NAN({0}), NULL, {0})",
    }
    nan_passes = ()

    @staticmethod
    def folded(name: str) -> str:
        return name.lower()


class Snowflake(Dialect):
    language = "Snowflake"
    forms = forms.SNOWFLAKE
    double_literals = ()
    counts_in_days = True
    has_lateral_aliases = True
    # SnowSQL and the Snowflake CLI replace &name and <% name %>, and the latter can run Jinja.
    # It reads a file in the system's encoding. `$$` would end the body of a procedure.
    unsafe = r"[^\x00-\x7e]|&|<(?=%)|\{(?=[#%{])|\$(?=\$)"
    casts: ClassVar = {
        Domain.NUMBER: "{0}::FLOAT",
        Domain.TEXT: "COLLATE({0}, '')",
        Domain.DATE: "{0}::DATE",
        Domain.ANY: "IFF(IS_DOUBLE({0}::VARIANT), NULLIF({0}::VARCHAR, 'NaN'), {0}::VARCHAR)",
    }
    blanks: ClassVar = {
        **Dialect.blanks,
        Domain.NUMBER: "NULLIF({0}, 'NaN'::FLOAT)",
    }

    @staticmethod
    def folded(name: str) -> str:
        # A table that was made without quotes has its names in capitals.
        return name.upper() if re.fullmatch(r"[a-z_][a-z0-9_$]*", name) else name


class TSql(Dialect):
    language = "Transact-SQL"
    forms = forms.TSQL
    drops_remainders = True
    # Every collation ignores final spaces, so both sides of a comparison end in a mark.
    casts: ClassVar = {
        Domain.NUMBER: "CAST({0} AS FLOAT)",
        Domain.TEXT: "CAST({0} AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2 + N'|'",
        Domain.DATE: "CAST({0} AS DATE)",
        Domain.ANY: "DATALENGTH({0})",
    }
    blanks: ClassVar = {
        Domain.TEXT: "NULLIF({0}, N'|')",
        Domain.ANY: "NULLIF({0}, 0)",
    }
    # sqlcmd reads a file in its code page, and replaces $(name) with a variable.
    unsafe = r"[^\x00-\x7e]|\$(?=\()"

    @staticmethod
    def folded(name: str) -> str:
        return name.lower().rstrip(" ")


DIALECTS: Mapping[str, type[Dialect]] = {
    "sqlite": Sqlite,
    "duckdb": DuckDb,
    "postgres": Postgres,
    "mysql": MySql,
    "spark": Spark,
    "bigquery": BigQuery,
    "snowflake": Snowflake,
    "tsql": TSql,
}


def dialect_of(code: str) -> str | None:
    """The dialect that the header of an export names."""
    for name, dialect in DIALECTS.items():
        if f", exported by rulebridge for {dialect.language}." in code:
            return name
    return None


def is_own_comment(line: str) -> bool:
    return bool(_OWN_COMMENT.fullmatch(" ".join(line.split())))


def negligible(divisor: float) -> float:
    """The largest double whose quotient by `divisor` rounds to 0."""
    return math.floor(divisor / 2) * math.ulp(0)
