"""The dialects that differ from `Sql` in little but their names and literals."""

import re
import struct
import sys
import unicodedata
from functools import cached_property
from typing import ClassVar

from rulebridge._support.diagnostics import log, quote
from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.writer.standard import Places, Sql
from rulebridge.formats.writing.writer import Terms
from rulebridge.model import And, AtLeast, Domain, Model, Normal, OneOf, Or, Value, values_in

_TRUTH_WORDS = {"f", "false", "no", "t", "true", "yes"}
#: The Unicode categories that a BigQuery name may have.
_IN_NAMES = ("L", "M", "N", "Pc", "Pd", "Zs")
#: In Transact-SQL, strings that are joined with `+` are cut to this size.
_MOST_JOINED_BYTES = 8000


class DuckDb(vocabulary.DuckDb, Sql):
    # DuckDB would work out the operand of a CASE again for each WHEN.
    best = "by_list"
    renames_duplicates = True
    types: ClassVar = {**Sql.types, Domain.TEXT: "VARCHAR or ENUM"}

    def __init__(self, model: Model, places: Places | None = None) -> None:
        super().__init__(model, places)
        if model.policy.is_graded and len(model.rules) > 500:
            log.warning("DuckDB is slow to plan over 500 graded rules; the other targets are not")

    def one_of(self, test: OneOf) -> Terms:
        are_truths = all(isinstance(v, str) and v.lower() in _TRUTH_WORDS for v in test.values)
        if not are_truths or self.is_step(test.attribute):
            return super().one_of(test)
        # DuckDB reads a CSV column of such words as BOOLEAN. Left uncast, the words still match.
        column, values = self.column(test.attribute), self.literals(test.values)
        listed = f"{column} {'NOT IN' if test.negated else 'IN'} ({values})"
        exact = super().one_of(test)
        return [f"IF(typeof({column}) = 'BOOLEAN', {listed}, {exact[0]})"]


class MySql(vocabulary.MySql, Sql):
    """MySQL 8 and MariaDB, in any SQL mode that has `''` as a string. Neither can store NaN."""

    identifier_quotes = "``"
    bad_names: ClassVar = {
        r"(?s).{65}": "is longer than 64 characters",
        r"[ \t-\r]\Z": "ends in white space",
        r"\A[\x01- \x7f]": "starts with white space",
        "[\U00010000-\U0010ffff]": "holds a character beyond U+FFFF",
    }
    types: ClassVar = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "VARCHAR, TEXT or ENUM",
        Domain.BOOLEAN: "BOOLEAN (1 or 0)",
        Domain.DATE: "DATE, DATETIME or TIMESTAMP",
    }
    # What a backslash means depends on the SQL mode.
    special = r"[\x01-\x1f\\]"

    def value(self, name: str, *, may_pass_blank: bool = True) -> str:
        if name in self._beyond_doubles:
            return self.reference(name)
        return super().value(name, may_pass_blank=may_pass_blank)

    @cached_property
    def _beyond_doubles(self) -> set[str]:
        """Columns that meet a number so large that a BIGINT has more digits than a double."""
        return {
            test.attribute
            for test in self.model.tests
            for value in values_in(test)
            if isinstance(value, int | float) and abs(value) >= 2**53
        }

    def reference(self, name: str) -> str:
        # Whole numbers would divide as decimals, to four places.
        return f"({self.column(name)} + 0e0)"

    def quoted(self, text: str) -> str:
        # The file is UTF-8, whatever the connection is set to.
        introducer = "" if text.isascii() else "_utf8mb4"
        return introducer + super().quoted(text)

    def character(self, code: int) -> str:
        return f"_utf8mb4 x'{code:02x}'"

    def concatenation(self, strings: list[str]) -> str:
        return f"CONCAT({', '.join(strings)})"


class Backslashed(Sql):
    """A dialect whose strings have backslash escapes."""

    special = r"[\x01-\x1f\\']"

    def string(self, text: str) -> str:
        short = {"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
        escaped = re.sub(self.special, lambda m: short.get(m[0], rf"\u{ord(m[0]):04x}"), text)
        return f"'{escaped}'"


class Spark(vocabulary.Spark, Backslashed):
    """Spark SQL 3.5 and later."""

    identifier_quotes = "``"
    # Spark replaces ${name} with a setting before it parses, in names, strings and comments alike.
    bad_names: ClassVar = {r"\$\{": "Spark would take for a variable"}
    special = rf"{Backslashed.special}|\$(?=\{{)"
    # Spark would copy the operand of a CASE into each WHEN.
    best = "by_array"
    types: ClassVar = {**Sql.types, Domain.TEXT: "STRING"}

    @classmethod
    def comment(cls, text: str) -> str:
        # In a tag, `${` stands in a quoted name or value, which must read back the same.
        is_tag = re.match(r"@\w", text)
        line = super().comment(text).replace("${", r"$\u007b" if is_tag else "$ {")
        # After a final backslash, the comment would go on over the next line.
        return f"{line} ." if line.endswith("\\") else line


class BigQuery(vocabulary.BigQuery, Backslashed):
    qualifies_views = True
    hides_namesake = True
    identifier_quotes = "``"
    bad_names: ClassVar = {
        r"(?s).{301}": "is longer than 300 characters",
        r'[\x01-\x1f!"$()*,./;?@\[\\\]^`{}~]': "holds a character that BigQuery forbids",
    }
    types: ClassVar = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "STRING",
        Domain.BOOLEAN: "BOOL",
        Domain.DATE: "DATE, DATETIME or TIMESTAMP",
    }

    def name_fault(self, name: str) -> str | None:
        beyond_ascii = (char for char in name if not char.isascii())
        if not all(unicodedata.category(char).startswith(_IN_NAMES) for char in beyond_ascii):
            return "holds a character that BigQuery forbids"
        return super().name_fault(name)

    def finished(self, code: str, *, is_query: bool, is_view: bool) -> str:
        what, most = ("view", 256 * 1024) if is_view else ("query", 1024 * 1024)
        if len(code) > most:
            reason = f"takes a {what} of up to {most:,} characters, and this has {len(code):,}"
            raise self.refusal(reason, "shorten the rules with `rulebridge simplify`")
        return code

    def fraction(self, number: float) -> str:
        return repr(number)


class Snowflake(vocabulary.Snowflake, Backslashed):
    tested = False
    bad_names: ClassVar = {
        r"(?s).{256}": "is longer than 255 characters",
        r"&[&{A-Za-z_]|<%|\{#": "Snowflake's clients would take for a variable or a template",
    }
    special = rf"{Backslashed.special}|{vocabulary.Snowflake.unsafe}"

    def identifier(self, name: str) -> str:
        return super().identifier(self.folded(name))

    def string(self, text: str) -> str:
        # An escape has four digits, so a character beyond U+FFFF needs CHR.
        escaped = super().string
        pieces = filter(None, re.split("([\U00010000-\U0010ffff])", text))
        written = [self.character(ord(p)) if p[0] > "\uffff" else escaped(p) for p in pieces]
        return self.joined_strings(written)

    def fraction(self, number: float) -> str:
        # A bare literal is a fixed-point number, even with an exponent.
        return f"'{number!r}'::FLOAT"


class TSql(vocabulary.TSql, Sql):
    """Transact-SQL: SQL Server and Azure SQL, which cannot store NaN."""

    tested = False
    identifier_quotes = "[]"
    bad_names: ClassVar = {
        r"(?s).{129}": "is longer than 128 characters",
        r"\$\(": "sqlcmd would take for a variable",
        r"[\x01-\x1f]": "holds a control character, which sqlcmd may take for the end of a line",
    }
    # SQL Server would copy the operand of a CASE into each WHEN.
    best = "by_top"
    types: ClassVar = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "VARCHAR or NVARCHAR",
        Domain.BOOLEAN: "BIT",
        Domain.DATE: "DATE, DATETIME2 or the like",
    }
    special = rf"{Sql.special}|{vocabulary.TSql.unsafe}"
    date_form = "CAST('{0}' AS DATE)"
    truths: ClassVar = {True: "1", False: "0"}

    def __init__(self, model: Model, places: Places | None = None) -> None:
        super().__init__(model, places)
        # CASE nests ten deep at most, and NULLIF counts as one.
        self.limit_depth(_case_depth, 6 if model.policy.is_graded else 8)

    def finished(self, code: str, *, is_query: bool, is_view: bool) -> str:
        # A name has no escapes. After a byte order mark, sqlcmd reads a file as UTF-8.
        return f"\ufeff{code}" if is_query and not code.isascii() else code

    def comparand(self, value: Value) -> str:
        return self.literal(f"{value}|" if isinstance(value, str) else value)

    def fraction(self, number: float) -> str:
        if 0 < abs(number) < sys.float_info.min:
            raise self.refusal(f"cannot hold a number as small as {number}")
        return super().fraction(number)

    def string(self, text: str) -> str:
        if re.search(self.special, text) and len(text.encode("utf-16-be")) > _MOST_JOINED_BYTES:
            raise self.refusal(f"would cut the long text {quote(text)}")
        return super().string(text)

    def quoted(self, text: str) -> str:
        return "N" + super().quoted(text)

    def character(self, code: int) -> str:
        if code <= 0xFFFF:
            return f"NCHAR({code})"
        # Under most collations, NCHAR gives only one half of a surrogate pair at a time.
        high, low = struct.unpack(">2H", chr(code).encode("utf-16-be"))
        return f"(NCHAR({high}) + NCHAR({low}))"

    def concatenation(self, strings: list[str]) -> str:
        return f"({self.chain(strings, '+')})"


def _case_depth(condition: Normal) -> int:
    match condition:
        case And(parts) | Or(parts):
            return max(map(_case_depth, parts), default=0)
        case AtLeast(_, members):
            return 1 + max(_case_depth(member.condition) for member in members)
    return 0
