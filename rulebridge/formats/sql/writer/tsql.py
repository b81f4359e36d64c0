"""Transact-SQL: SQL Server and Azure SQL, which cannot store NaN."""

import re
import struct
import sys
from typing import Any, ClassVar

from rulebridge._support.diagnostics import quote
from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import And, AtLeast, Domain, Model, Normal, Or, Value

#: Strings that are joined with `+` are cut to this size.
_MOST_JOINED_BYTES = 8000


class TSql(vocabulary.TSql, Sql):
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
        Domain.ANY: "any type",
    }
    special = rf"{Sql.special}|{vocabulary.TSql.unsafe}"
    date_form = "CAST('{0}' AS DATE)"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        # CASE nests ten deep at most, and NULLIF counts as one.
        self.limit_depth(_case_depth, 6 if model.policy.is_graded else 8)

    def render(self, folder: str, **context: Any) -> str:
        code = super().render(folder, **context)
        # A name has no escapes. After a byte order mark, sqlcmd reads a file as UTF-8.
        return f"\ufeff{code}" if context["source"] and not code.isascii() else code

    def literal(self, value: Value) -> str:
        return super().literal(int(value) if isinstance(value, bool) else value)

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
