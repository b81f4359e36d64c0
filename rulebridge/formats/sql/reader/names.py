"""The names of columns, in which SQL mostly ignores letter case."""

from collections.abc import Sequence

from sqlglot import exp

from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.sql.reader.nodes import Node, Refused
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.vocabulary import DIALECTS


class Names:
    """One spelling for each column: that of the tags or the data, or else the first in the file."""

    def __init__(self, script: Script, draft: Draft) -> None:
        self._known = {**draft.source.columns, **draft.columns.declared}
        self._dialect = script.dialect
        self._folded = DIALECTS[script.dialect if script.sure else "postgres"].folded
        self._alike: dict[str, list[str]] = {}
        for name in (*draft.source.columns, *draft.columns.declared):
            self._alike.setdefault(name.lower(), []).append(name)
        self._sure = script.sure
        self._spelt: dict[tuple[str, bool], str] = {}

    def of(self, column: Node) -> str:
        identifier = column.this
        if not isinstance(identifier, exp.Identifier) or column.args.get("catalog"):
            raise Refused(column, "this is not a column", "name one column")
        if (key := (identifier.this, bool(identifier.args.get("quoted")))) not in self._spelt:
            self._spelt[key] = self._spelling(*key)
        return self._spelt[key]

    def _spelling(self, name: str, quoted: bool) -> str:
        alike = self._alike.setdefault(name.lower(), [])
        if quoted:
            unsure = [] if self._sure else [other for other in alike if other in self._known]
            matches: Sequence[str] = [
                other
                for other in alike
                if self._folded(other) == self._folded(name) or (other, False) in self._spelt
            ] or unsure
            best = name
        else:
            matches = alike
            best = {"postgres": name.lower(), "snowflake": name.upper()}.get(self._dialect, name)
        if not matches:
            alike.append(name)
        return best if best in matches else next(iter(matches), name)
