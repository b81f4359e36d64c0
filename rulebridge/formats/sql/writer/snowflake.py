"""Snowflake."""

import re
from typing import ClassVar

from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.writer.standard import Backslashed
from rulebridge.model import Domain


class Snowflake(vocabulary.Snowflake, Backslashed):
    tested = False
    bad_names: ClassVar = {
        r"(?s).{256}": "is longer than 255 characters",
        r"&[&{A-Za-z_]|<%|\{#": "Snowflake's clients would take for a variable or a template",
    }
    special = rf"{Backslashed.special}|{vocabulary.Snowflake.unsafe}"
    types: ClassVar = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "VARCHAR",
        Domain.BOOLEAN: "BOOLEAN",
        Domain.DATE: "DATE or a timestamp",
        Domain.ANY: "any type",
    }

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
