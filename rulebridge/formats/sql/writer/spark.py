"""Spark SQL 3.5 and later."""

import re
from typing import ClassVar

from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.writer.standard import Backslashed, Sql
from rulebridge.model import Domain


class Spark(vocabulary.Spark, Backslashed):
    identifier_quotes = "``"
    # Spark replaces ${name} with a setting before it parses, in names, strings and comments alike.
    bad_names: ClassVar = {r"\$\{": "Spark would take for a variable"}
    special = rf"{Backslashed.special}|\$(?=\{{)"
    # Spark would copy the operand of a CASE into each WHEN.
    best = "by_array"
    types: ClassVar = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "STRING",
        Domain.BOOLEAN: "BOOLEAN",
        Domain.DATE: "DATE or a timestamp",
        Domain.ANY: "any type",
    }

    @staticmethod
    def comment(text: str) -> str:
        # In a tag, `${` stands in a quoted name or value, which must read back the same.
        is_tag = re.match(r"@\w", text)
        line = Sql.comment(text).replace("${", r"$\u007b" if is_tag else "$ {")
        # After a final backslash, the comment would go on over the next line.
        return f"{line} ." if line.endswith("\\") else line
