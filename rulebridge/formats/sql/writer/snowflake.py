"""Snowflake."""

import re
from collections.abc import Mapping
from typing import ClassVar

from rulebridge.formats.sql.writer.standard import Backslashed, Sql
from rulebridge.model import Domain


class Snowflake(Backslashed):
    language = "Snowflake"
    tested = False
    bad_names: ClassVar[Mapping[str, str]] = {
        r"(?s).{256}": "is longer than 255 characters",
        r"&[&{A-Za-z_]|<%|\{#": "Snowflake's clients would take for a variable or a template",
    }
    # SnowSQL and the Snowflake CLI replace &name and <% name %>, and the latter can run Jinja.
    # It reads a file in the system's encoding. `$$` would end the body of a procedure.
    unsafe = r"[^\x00-\x7e]|&|<(?=%)|\{(?=[#%{])|\$(?=\$)"
    special = rf"{Backslashed.special}|{unsafe}"
    types: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "VARCHAR",
        Domain.BOOLEAN: "BOOLEAN",
        Domain.DATE: "DATE or a timestamp",
        Domain.ANY: "any type",
    }
    casts: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "{0}::FLOAT",
        Domain.TEXT: "COLLATE({0}, '')",
        Domain.DATE: "{0}::DATE",
        Domain.ANY: "IFF(IS_DOUBLE({0}::VARIANT), NULLIF({0}::VARCHAR, 'NaN'), {0}::VARCHAR)",
    }
    blanks: ClassVar[Mapping[Domain, str]] = {
        **Sql.blanks,
        Domain.NUMBER: "NULLIF({0}, 'NaN'::FLOAT)",
    }

    @staticmethod
    def folded(name: str) -> str:
        # A table that was made without quotes has its names in capitals.
        return name.upper() if re.fullmatch(r"[a-z_][a-z0-9_$]*", name) else name

    def identifier(self, name: str) -> str:
        return super().identifier(self.folded(name))

    def string(self, text: str) -> str:
        # An escape has four digits, so a character beyond U+FFFF needs CHR.
        escaped = super().string
        pieces = filter(None, re.split("([\U00010000-\U0010ffff])", text))
        written = [self.character(ord(p)) if p[0] > "\uffff" else escaped(p) for p in pieces]
        return self.concatenation(written) if written[1:] else "".join(written) or "''"

    def fraction(self, number: float) -> str:
        # A bare literal is a fixed-point number, even with an exponent.
        return f"'{number!r}'::FLOAT"
