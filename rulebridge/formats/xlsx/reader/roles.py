"""Which sheet holds what. A decision's is known by its heading, and the others by their titles."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress

from rulebridge._support.diagnostics import listing, quote, suggest
from rulebridge.formats.reading.source import Source
from rulebridge.formats.xlsx import FORMULA_HEADINGS, Heading, SheetName
from rulebridge.formats.xlsx.cells import fold, name_reader, read_heading, read_target
from rulebridge.formats.xlsx.reader import layout
from rulebridge.formats.xlsx.reader.declarations import Declared
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell
from rulebridge.language.spelling import Misspelt


class Roles:
    def __init__(self, source: Source, sheets: Sequence[Sheet]) -> None:
        self._source = source
        #: The sheet that the user has named.
        self.chosen = None if source.sheet is None else _chosen_sheet(source, sheets)
        self._titled_rules = next((s for s in sheets if _is_called(s, SheetName.RULES)), None)
        #: Those that have no role so far.
        self._free = [sheet for sheet in sheets if sheet.rows]
        self.declarations = self._take(SheetName.DECLARATIONS)
        self.cases = self._take(SheetName.CASES)
        self.guide = self._take(SheetName.GUIDE)

    def formulas(self, *, is_expected: bool) -> Sheet | None:
        """Unless it is expected, a sheet of that title without the headings holds only notes."""
        titled = (sheet for sheet in self._free if _is_called(sheet, SheetName.FORMULAS))
        is_headed = any(sheet.headed(set(FORMULA_HEADINGS[:2])) for sheet in titled)
        return self._take(SheetName.FORMULAS) if is_expected or is_headed else None

    def _take(self, title: SheetName) -> Sheet | None:
        for sheet in self._free:
            if _is_called(sheet, title) and sheet is not self.chosen:
                self._free.remove(sheet)
                return sheet
        return None

    def tables(
        self, decisions: Sequence[Declared], names: Container[str]
    ) -> list[tuple[Sheet, Declared]]:
        """The sheet of each decision, with the main one last. `names` are those declared, folded.

        Beside declarations, a further sheet with a heading `then NAME` is a new decision.
        """
        named = self._by_decision(decisions, names) if self.declarations else {}
        if len(decisions) == 1:
            sheet = self._only_declared(decisions[0], named)
            tables = [(sheet, decisions[0])]
            named.pop(decisions[0].name or "", None)
            named = {name: own for name, own in named.items() if sheet not in own}
        else:
            tables = [
                (own, declared)
                for declared in decisions
                if (own := self._declared(declared, named))
            ]
        for name, sheets in named.items():
            if any(not sheet.hidden or sheet is self.chosen for sheet in sheets):
                tables.insert(-1, (self._one_of(name, sheets), Declared(name)))
        read = {sheet for sheet, _ in tables}
        if self.chosen and self.chosen not in read:
            message = f"the sheet {quote(self.chosen.title)} holds no decision"
            help = suggest(
                self.chosen.title, [sheet.title for sheet, _ in tables], "sheets that do"
            )
            raise self._source.error(None, message, help)
        for sheet in self._free:
            if sheet not in read and self.chosen is None:
                tell = self._source.caveat if self._may_matter(sheet, names) else self._source.note
                tell(None, f"the sheet {quote(sheet.title)} is not read")
        return tables

    def _may_matter(self, sheet: Sheet, names: Container[str]) -> bool:
        """Beside declarations, a table with none of their names in any cell holds no rules."""
        texts = (fold(cell.text) for row in sheet.rows.values() for cell in row.values())
        return sheet.has_table and (self.declarations is None or any(t in names for t in texts))

    def _by_decision(
        self, decisions: Sequence[Declared], names: Container[str]
    ) -> dict[str, dict[Sheet, SheetCell]]:
        """For each name after `then`, the sheets that have that heading, with its cell."""
        declared = [own.name for own in decisions if own.name]
        read_known = name_reader(declared)
        named: dict[str, dict[Sheet, SheetCell]] = defaultdict(dict)
        for sheet in self._free:
            if cell := layout.answer_heading(sheet, names):
                _, text = read_target(read_heading(cell.text)[1], declared)
                with suppress(Misspelt):
                    named[read_known(text)][sheet] = cell
        return dict(named)

    def _only_declared(
        self, declared: Declared, named: Mapping[str, Mapping[Sheet, SheetCell]]
    ) -> Sheet:
        """The sheet of a classifier may have any layout, and its heading may rename the target."""
        own = named.get(declared.name or "", {})
        is_other = any(self.chosen in sheets for sheets in named.values() if sheets is not own)
        sheet = self.chosen if self.chosen and not (is_other and own) else self._titled_rules
        if sheet is None and own:
            sheet = self._one_of(declared.name or "", own)
        elif sheet is None and (visible := [other for other in self._free if not other.hidden]):
            sheet = _only_table(self._source, visible)
        if sheet not in self._free:
            help = f"put them on a sheet called {SheetName.RULES}, or name theirs with `--sheet`"
            raise self._source.error(None, "there are no rules here", help)
        assert sheet is not None
        return sheet

    def _declared(
        self, declared: Declared, named: dict[str, dict[Sheet, SheetCell]]
    ) -> Sheet | None:
        assert self.declarations is not None
        name = declared.name or ""
        if name in named:
            return self._one_of(name, named.pop(name))
        self.declarations.report(
            declared.cells["target"],
            f"no sheet holds the decision {quote(name)}: none has the heading "
            + quote(f"{Heading.CLASS} {name}"),
            "bring its sheet back or correct that heading. To drop the decision, delete its rows "
            "here too, and each test on it",
        )
        return None

    def _one_of(self, name: str, sheets: Mapping[Sheet, SheetCell]) -> Sheet:
        if self.chosen and self.chosen in sheets:
            return self.chosen
        first, *copies = [sheet for sheet in sheets if not sheet.hidden] or list(sheets)
        for copy in copies:
            copy.report(
                sheets[copy],
                f"the decision {quote(name)} is on the sheet {quote(first.title)} too",
                "for a new decision, give this heading a new name; else delete or hide one sheet",
            )
        return first


def _is_called(sheet: Sheet, role: SheetName) -> bool:
    return fold(sheet.title) == fold(role)


def _chosen_sheet(source: Source, sheets: Sequence[Sheet]) -> Sheet:
    choices = {str(number): sheet for number, sheet in enumerate(sheets, start=1)}
    choices |= {fold(sheet.title): sheet for sheet in sheets}
    if chosen := choices.get(fold(str(source.sheet))):
        return chosen
    help = suggest(source.sheet, [sheet.title for sheet in sheets], "sheets")
    raise source.error(None, f"there is no sheet {quote(source.sheet)}", help)


def _only_table(source: Source, sheets: Sequence[Sheet]) -> Sheet:
    tables = [sheet for sheet in sheets if sheet.has_table] or sheets
    if len(tables) > 1:
        raise source.error(
            None,
            f"the rules could be on any of the sheets {listing(quote(t.title) for t in tables)}",
            "name theirs with `rulebridge import --sheet NAME` (`sheet=` in Python)",
        )
    return tables[0]
