"""BigQuery's GoogleSQL."""

import unicodedata
from typing import Any, ClassVar

from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.writer.standard import Backslashed
from rulebridge.model import Domain

#: The Unicode categories that a name may have: letters, marks, numbers, connectors, dashes, spaces.
_IN_NAMES = ("L", "M", "N", "Pc", "Pd", "Zs")


class BigQuery(vocabulary.BigQuery, Backslashed):
    tested = False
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
        Domain.ANY: "any type that casts to STRING",
    }

    def name_fault(self, name: str) -> str | None:
        beyond_ascii = (char for char in name if not char.isascii())
        if not all(unicodedata.category(char).startswith(_IN_NAMES) for char in beyond_ascii):
            return "holds a character that BigQuery forbids"
        return super().name_fault(name)

    def render(self, folder: str, **context: Any) -> str:
        code = super().render(folder, **context)
        what, most = ("view", 256 * 1024) if context["view"] else ("query", 1024 * 1024)
        if len(code) > most:
            reason = f"takes a {what} of up to {most:,} characters, and this has {len(code):,}"
            raise self.refusal(reason, "shorten the rules with `rulebridge simplify`")
        return code

    def fraction(self, number: float) -> str:
        return repr(number)
