"""JavaScript: an ES module with no imports, which may also stand inside a `<script>` element.

A date is held as its ISO text, which sorts as the days do.
"""

import re
from collections.abc import Sequence
from typing import ClassVar

from rulebridge._support.diagnostics import quote
from rulebridge.formats.writing.braces import BraceWriter
from rulebridge.formats.writing.writer import Terms
from rulebridge.model import Counts, Domain, Model, Value

KEYWORDS = frozenset(
    """arguments await break case catch class const continue debugger default delete do else enum
    eval export extends false finally for function if implements import in instanceof interface let
    new null package private protected public return static super switch this throw true try typeof
    undefined var void while with yield""".split()  # noqa: SIM905
)
#: The `<` of `</script`, `<script` and `<!--`, which change how HTML reads a script.
_MARKUP = re.compile(r"<(?=[/!]|script)", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z_$][A-Za-z0-9_$]*")
_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


class JavaScript(BraceWriter):
    language = "JavaScript"
    never = "false"
    step = "  "
    textual = (Domain.TEXT, Domain.DATE)
    words: ClassVar = {"and": "&&", "or": "||", "==": "===", "!=": "!==", "None": "null"}
    types: ClassVar = {
        Domain.NUMBER: "number",
        Domain.TEXT: "string",
        Domain.BOOLEAN: "boolean",
        Domain.DATE: "string",
    }
    reserved = KEYWORDS | {"row", "fired", "checkRow", "relativeSimilarity"}
    reserved |= {f"read{domain.title()}" for domain in Domain}

    def literal(self, value: Value) -> str:
        if isinstance(value, int) and abs(value) > 2**53:
            raise self.refusal(f"would round the number {value}", "write it in quotes, as text")
        if isinstance(value, int | float):
            return repr(value).lower()
        text = str(value).translate(_ESCAPES)
        if not text.isprintable():
            text = "".join(c if c.isprintable() else f"\\u{{{ord(c):X}}}" for c in text)
        return '"' + _MARKUP.sub(r"\\x3C", text) + '"'

    def comment_line(self, text: str) -> str:
        return ("// " + _MARKUP.sub(r"<\\", self.comment(text))).rstrip()

    def in_set(self, variable: str, values: Sequence[Value], negated: bool) -> Terms:
        literals = self.each_literal(values)
        return [self.listed("![" if negated else "[", literals, f"].includes({variable})")]

    def is_nan(self, variable: str, negated: bool) -> str:
        return f"{'!' if negated else ''}Number.isNaN({variable})"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return super().call(f"Math.{function}", arguments)

    def counts(self, counts: Counts) -> str:
        pairs = (f"[{self.literal(label)}, {rows}]" for label, rows in counts)
        return self.listed("[", pairs, "]")

    def exports(self) -> list[str]:
        """The names that the module exports."""
        names = ["TARGET", "CLASSES", "predict", "predictProba", "explain", "decide"]
        if not self.model.is_classifier:
            names.append("RESULTS")
        return [*names, "typicality"] if self.model.policy_in_effect.is_graded else names


def export_javascript(model: Model, *, name: str | None = None) -> str:
    """With a `name`, the module also exports one object of that name, which holds all the rest."""
    from rulebridge.formats.javascript.steps import JavaScriptSteps

    write = JavaScript(model) if model.is_classifier else JavaScriptSteps(model)
    if name is not None and (not _NAME.fullmatch(name) or name in {*KEYWORDS, *write.exports()}):
        raise write.refusal(
            f"cannot export the rules under the name {quote(name)}",
            "use letters, digits and `_`, and no keyword or name that the module exports already",
        )
    or_null = " | null" if model.may_not_answer else ""
    return write.render("javascript", name=name, or_null=or_null)
