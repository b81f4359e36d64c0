"""What the cells of a workbook can refer to: the attributes, and the results of its steps."""

from collections.abc import Iterable

from rulebridge._support.diagnostics import nearest, quote
from rulebridge.formats.reading.columns import Columns
from rulebridge.formats.xlsx import SheetName
from rulebridge.formats.xlsx.cells import fold
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell
from rulebridge.language.spelling import spell_reference
from rulebridge.model import Attribute, Kind


class Names:
    def __init__(self, columns: Columns, *, are_declared: bool) -> None:
        self.columns = columns
        #: If so, an unknown name is no new attribute: it may be that of a step that was deleted.
        self.are_declared = are_declared
        #: Whether nothing lists the attributes, so that a formula may bring in new ones.
        self.are_open = not (are_declared or columns.all_known())
        #: What the steps give. Each is a number until its step has been read.
        self.results: dict[str, Attribute] = {}
        #: All names and headings by their folded form, for telling a name from a value.
        self.by_folded: dict[str, str] = {}
        self._places: dict[str, str] = {}
        self.mention(columns.all_known())

    def mention(self, names: Iterable[str]) -> None:
        self.by_folded |= {fold(name): name for name in names}

    def give(self, name: str, sheet: Sheet, cell: SheetCell, *, is_target: bool = False) -> None:
        """Record a step's result. Only a target may have the name of an attribute."""
        if name in self._places:
            message = f"{quote(name)} is defined twice: also on {self._places[name]}"
            sheet.report(cell, message, "rename one")
        elif name in self.columns.declared and not is_target:
            help = f"rename one, or delete its row on the sheet {SheetName.DECLARATIONS}"
            sheet.report(cell, f"{quote(name)} is the name of an attribute too", help)
        self._places.setdefault(name, sheet.place(cell))
        self.results[name] = Attribute(name, Kind.NUMBER)
        self.mention([name])

    def seen_from(self, decision: str | None) -> dict[str, Attribute]:
        """Inside a decision, its own name means an attribute."""
        results = {name: own for name, own in self.results.items() if name != decision}
        return self.columns.all_known() | results

    def reference(self, text: str) -> str:
        """In backticks, the name that `text` is, in whatever letter case it is typed."""
        is_exact = text in self.results or self.columns.known(text)
        name = text if is_exact else self.by_folded.get(fold(text), text)
        return spell_reference(name, quoted=True)

    def unknown(self, name: str, decision: str | None) -> tuple[str, str]:
        """The message and the hint for a name that nothing declares or gives."""
        if name == decision:
            return f"the decision {quote(name)} cannot test its own answer", "delete this test"
        help = (
            "if its formula or its sheet was deleted, bring that back; declare a new attribute on "
            f"the sheet {SheetName.DECLARATIONS}"
        )
        if any(sign in name for sign in "+-*/"):
            help += "; in a formula, put spaces around an operator"
        if close := nearest(name, self.seen_from(decision)):
            help = f"did you mean {quote(close)}? Otherwise, {help}"
        return f"there is no attribute, formula or decision {quote(name)}", help
