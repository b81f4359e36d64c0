"""The quoting filters of users' templates. A language that has a writer is spelled by that."""

import keyword
import math
import re
from collections.abc import Callable, Container, Iterable, Mapping
from functools import cache
from typing import Any

from jinja2 import Undefined

from rulebridge._support.diagnostics import RulebridgeError, choose, quote
from rulebridge.formats.c import spelling as c
from rulebridge.formats.clips.writer.productions import Clips
from rulebridge.formats.javascript import writer as javascript
from rulebridge.formats.pmml import writer as pmml
from rulebridge.formats.prolog.writer import Prolog
from rulebridge.formats.python.writer import Python
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.formats.writing.writer import Writer, pascal_case, variables
from rulebridge.model import Model, Value

#: What no attribute's `variable` is called.
KEYWORDS = frozenset({*c.KEYWORDS, *javascript.KEYWORDS, *keyword.kwlist, "row"})

_STYLES: Mapping[str, Callable[[list[str]], str]] = {
    "snake": Python.join_words,
    "camel": javascript.JavaScript.join_words,
    "pascal": pascal_case,
}


class _C:
    def literal(self, value: Value) -> str:
        if isinstance(value, int) and abs(value) >= 2**63:
            raise RulebridgeError(f"C cannot hold the whole number {value}", "write it in quotes")
        if isinstance(value, int | float):
            return repr(value).lower()
        return c.string_literal(str(value))

    def comment_line(self, text: str) -> str:
        return c.block_comment(text)


class _Xml(pmml.Expressions):
    def literal(self, value: Value) -> str:
        return self.text(super().literal(value)).replace('"', "&quot;").replace("'", "&apos;")

    def comment_line(self, text: str) -> str:
        return f"<!-- {re.sub('-(?=-)', '- ', self.comment(text))} -->"


_LANGUAGES: Mapping[str, Callable[[Model], Writer | _C]] = {
    "c": lambda _: _C(),
    "python": Python,
    "javascript": javascript.JavaScript,
    "prolog": Prolog,
    "clips": Clips,
    "xml": _Xml,
    **DIALECTS,
}


def filters_for(model: Model) -> Mapping[str, Callable[..., Any]]:
    # A writer is made only when it is asked for, because it may refuse the model.
    language_called = cache(lambda name: choose(name, _LANGUAGES, "language")(model))
    dialect_called = cache(lambda name: choose(name, DIALECTS, "SQL dialect")(model))

    def literal(value: Value, language: str) -> str:
        return language_called(language).literal(_checked(value))

    def comment(text: str, language: str) -> str:
        return language_called(language).comment_line(str(text))

    def sql_name(name: str, dialect: str) -> str:
        return dialect_called(dialect).identifier(str(name))

    return {
        "literal": literal,
        "comment": comment,
        "sql_name": sql_name,
        "one_line": lambda text: Writer.comment(str(text)),
        "double": double,
        "identifiers": identifiers,
    }


def double(number: float) -> str:
    """Digits with a point or an exponent, which read back as exactly this number."""
    if isinstance(_checked(number), bool) or not isinstance(number, int | float):
        raise RulebridgeError(f"{quote(number)} is not a number", "use the filter `literal`")
    if float(number) != number:
        raise RulebridgeError(f"a double would round {number}", "write it in quotes, as text")
    return repr(float(number))


def identifiers(
    names: Iterable[str], style: str = "snake", reserved: Container[str] = ()
) -> dict[str, str]:
    """A distinct ASCII identifier for each of the names."""
    if isinstance(names, str):
        raise RulebridgeError(
            "`identifiers` takes a list of names", "give it all that must differ, at once"
        )
    return variables(dict.fromkeys(map(str, names)), choose(style, _STYLES, "style"), reserved)


def _checked(value: object) -> Value:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
        raise RulebridgeError(
            f"there is no literal for {quote(value)}",
            "give the filter one text, finite number, boolean or date",
        )
    return value
