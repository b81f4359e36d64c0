"""dbt models: SQL that Jinja renders before the database sees it."""

import re

_TABLE = re.compile(r"\{\{\s*(?:ref|source)\s*\((?:[^{}\0])*\)\s*\}\}")
_IN_QUERY = re.compile(rf"(?m)^(?!--)(.*\bFROM )({_TABLE.pattern})")
_OPENING = re.compile(r"\{(?=[{%#])")
_BRACE = "{{ '{' }}"
#: What stands for the table while a query is written. No text of the user's has a NUL.
STAND_IN = "\0table\0"


def is_table(name: str) -> bool:
    """Whether it is `{{ ref('x') }}` or `{{ source('a', 'b') }}`."""
    return bool(_TABLE.fullmatch(name.strip()))


def as_model(code: str, table: str) -> str:
    """A template that renders as `code`, with `table` as its only Jinja."""
    return _OPENING.sub(_BRACE, code).replace(STAND_IN, table.strip())


def compiled(code: str) -> str:
    """What a model comes to on a table called `cases`. Any other SQL stays as it is.

    The name is padded, so that an error still points at the right place.
    """
    plain, tables = _IN_QUERY.subn(lambda found: found[1] + "cases".ljust(len(found[2])), code)
    return plain.replace(_BRACE, "{") if tables else code
