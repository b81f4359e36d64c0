"""MySQL 8 and MariaDB, in any SQL mode that has `''` as a string. Neither can store NaN."""

from functools import cached_property
from typing import ClassVar

from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Domain, values_in


class MySql(vocabulary.MySql, Sql):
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
        Domain.ANY: "any type",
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
        return f"({self.identifier(name)} + 0e0)"

    def quoted(self, text: str) -> str:
        # The file is UTF-8, whatever the connection is set to.
        introducer = "" if text.isascii() else "_utf8mb4"
        return introducer + super().quoted(text)

    def character(self, code: int) -> str:
        return f"_utf8mb4 x'{code:02x}'"

    def concatenation(self, strings: list[str]) -> str:
        return f"CONCAT({', '.join(strings)})"
