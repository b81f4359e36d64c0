"""The names that rules have for a query's columns and steps."""

import re
from collections.abc import Sequence

from sqlglot import exp

from rulebridge._support.diagnostics import free_name, listing, quote
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.formats.sql.reader.nodes import Meaning, Node, Role, meaning_of
from rulebridge.formats.sql.reader.places import edge, shown
from rulebridge.formats.sql.reader.script import NAME_THE_DIALECT, Script
from rulebridge.formats.sql.reader.shapes import is_clock
from rulebridge.formats.sql.reader.values import WrappedColumn
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import Domain, Missing, Model

#: A column of unknown type with such a name is taken for a date in arithmetic.
_DATE_NAME = re.compile(r"(?i)(?<!_to)_date$")


class Names:
    """A column has one spelling: that of the tags or the data, or else the first in the file."""

    def __init__(self, script: Script, draft: Draft, meanings: Sequence[Meaning]) -> None:
        self._columns, self._meanings = draft.columns, meanings
        self._known = {*draft.source.columns, *draft.columns.declared}
        self._script, self._dialect, self._sure = script, script.dialect, script.sure
        self._squeezed_text = _squeezed(script.text)
        self._folded = DIALECTS[script.dialect if script.sure else "postgres"].folded
        #: The spellings so far of each name in small letters.
        self._alike: dict[str, list[str]] = {}
        for name in (*draft.source.columns, *draft.columns.declared):
            self._alike.setdefault(name.lower(), []).append(name)
        #: By a name as it is written, and whether it is quoted.
        self._spelt: dict[tuple[str, bool], str] = {}
        self.inputs: dict[Meaning, str] = {}
        self.steps: dict[Meaning, str] = {}
        #: The names that each column has been given, where several tables have it.
        self._qualified: list[tuple[Meaning, list[str]]] = []
        self._used: set[str] = set()
        self._prepared: dict[tuple[Node, str, int], Meaning] = {}
        namesakes: dict[str, list[Meaning]] = {}
        for meaning in meanings:
            if meaning.role is Role.INPUT:
                namesakes.setdefault(self._plain(meaning), []).append(meaning)
        for name, group in namesakes.items():
            self._tell_apart(name, group)

    def of(self, node: Node) -> WrappedColumn:
        meaning = meaning_of(node)
        assert meaning is not None
        if meaning in self.steps:
            return WrappedColumn(self.steps[meaning], hides_blanks=True, is_computed=True)
        return self._input(meaning, node)

    def prepared(self, node: Node, fault: Refused) -> WrappedColumn:
        """The input that stands for a value which rules cannot work out, such as `lower(job)`."""
        spelt = self._in_own_names(node)
        # A guessed dialect may print another function than the file has.
        dialects = [self._dialect] if self._sure else [self._dialect, *DIALECTS]
        codes = (shown(spelt, None, dialect) for dialect in dialects)
        as_written = (code for code in codes if _squeezed(code) in self._squeezed_text)
        code = next(as_written, shown(spelt, None, self._dialect))
        # Trees compare without regard to letter case, and printing one may leave parts out.
        # A subquery may mean something else in each SELECT that it stands in.
        key = spelt, code, id(node.parent_select) if node.find(exp.Query) else 0
        if key not in self._prepared:
            name = free_name(code, {*self.inputs.values(), *self.steps.values()})
            meaning = self._prepared[key] = Meaning(name, node, Role.INPUT, fault=fault)
            self.inputs[meaning] = name
        return self._input(self._prepared[key], node)

    def _in_own_names(self, node: Node) -> Node:
        """A copy that has the rules' names, so that `o.job` and `JOB` give the same input."""

        def renamed(part: Node) -> Node:
            if (meaning := meaning_of(part)) is None or type(part) is exp.Subquery:
                return part
            if meaning.role is Role.INLINE:
                return self._in_own_names(meaning.node)
            return exp.Var(this=str(self.steps.get(meaning) or self.inputs[meaning]))

        return node.transform(renamed)

    def _input(self, meaning: Meaning, node: Node) -> WrappedColumn:
        """A column that the user's data lacks is refused here, where it is first named."""
        name, fault, data = self.inputs[meaning], meaning.fault, self._columns.source.columns
        if fault and data and name not in data:
            help = f"work it out beforehand, and give the data a column {quote(name)} with it"
            raise Refused(fault.origin, fault.message, help)
        if name not in self._used:
            self._columns.use(Missing(name), edge(node))
            self._used.add(name)
        return WrappedColumn(name, Domain.DATE if is_clock(meaning.node) else None)

    def domain_of(self, meaning: Meaning) -> Domain | None:
        if is_clock(meaning.node):
            return Domain.DATE
        known = self._columns.known(self.inputs.get(meaning, ""))
        if known is None and _DATE_NAME.search(meaning.name):
            return Domain.DATE
        return known.domain if known else None

    def check_quotes(self, node: Node) -> None:
        """Where text may stand, several databases take double quotes for that."""
        script, meaning = self._script, meaning_of(node) if type(node) is exp.Column else None
        is_clear = script.is_base or (script.sure and self._dialect != "sqlite")
        if is_clear or not meaning or node.table:
            return
        # The query itself, the tags or the data may say that there is such a column.
        if meaning.item is not None or self.inputs.get(meaning) in self._known:
            return
        if (place := edge(node)) and script.text[place.start] == '"':
            message = f"{quote(node.name)} in double quotes may be a column or text"
            raise Refused(node, message, f"write text in single quotes, or {NAME_THE_DIALECT}")

    def report(self, source: Source, model: Model) -> None:
        for meaning in (*self._meanings, *self._prepared.values()):
            name = self.inputs.get(meaning)
            if meaning.fault and name in model.attribute:
                message = f"{quote(name)} is an input column, which you must work out beforehand"
                source.caveat(edge(meaning.fault.origin), f"{message}: {meaning.fault.message}")
            for message, node in meaning.caveats.items() if name is None else ():
                source.caveat(edge(node), message)
        for meaning, names in self._qualified:
            message = f"several columns are called {quote(meaning.name)}, so the rules have "
            source.note(edge(meaning.node), message + listing(map(quote, names), 5))

    def _plain(self, meaning: Meaning) -> str:
        is_stored = type(meaning.node) is exp.Column and meaning.item is None
        written = meaning.name, is_stored and bool(meaning.node.this.args.get("quoted"))
        if written not in self._spelt:
            self._spelt[written] = self._spelling(*written)
        return self._spelt[written]

    def _tell_apart(self, name: str, group: Sequence[Meaning]) -> None:
        """Columns of one name get that of their table, if they come from different ones."""
        origins = {own: (own.route, own.item) for own in group}
        routes = {own.route for own in group if not (own.is_vague or own.item)}
        for own in group:
            # Without its table, it is the column that stands with one elsewhere.
            possible = [route for route in routes if route[: len(own.route)] == own.route]
            if own.is_vague and len(possible) == 1:
                origins[own] = possible[0], None
        names = dict.fromkeys(origins.values(), name)
        if len(names) > 1:
            taken: set[str] = set()
            for route, item in names:
                table = route[0] if route else item.table.title if item else ""
                wanted = self._spelling(f"{table}.{name}", quoted=False) if table else name
                names[route, item] = free_name(wanted, taken)
                taken.add(names[route, item])
            self._qualified.append((group[0], list(names.values())))
        self.inputs |= {own: names[origin] for own, origin in origins.items()}

    def _spelling(self, name: str, quoted: bool) -> str:
        alike = self._alike.setdefault(name.lower(), [])
        if quoted:
            best = name
            matches = [
                other
                for other in alike
                if self._folded(other) == self._folded(name) or (other, False) in self._spelt
            ]
            if not matches and not self._sure:
                matches = [other for other in alike if other in self._known]
        else:
            best = {"postgres": name.lower(), "snowflake": name.upper()}.get(self._dialect, name)
            matches = alike
        if not matches:
            alike.append(name)
            return name
        return best if best in matches else matches[0]


def _squeezed(code: str) -> str:
    """In small letters, without spaces and the names of tables."""
    return re.sub(r"\b\w+\.|\s", "", code.lower())
