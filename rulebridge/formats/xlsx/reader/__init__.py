"""A decision table in Excel: an export after an expert's edits, or one made from scratch."""

from rulebridge._support.diagnostics import listing, quote, suggest
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Source
from rulebridge.formats.xlsx import SheetName
from rulebridge.formats.xlsx.cells import fold
from rulebridge.formats.xlsx.reader.declarations import read_cases, read_declarations, states_format
from rulebridge.formats.xlsx.reader.header import Header
from rulebridge.formats.xlsx.reader.rules import RuleTable
from rulebridge.formats.xlsx.reader.sheets import Mistakes, Sheet, read_sheets
from rulebridge.model import Model


def read_xlsx(source: Source) -> Model:
    mistakes, draft = Mistakes(source), Draft(source)
    sheets = _by_role(source, read_sheets(source, mistakes))
    policy, is_format_1 = None, False
    if declarations := sheets.get(SheetName.DECLARATIONS):
        policy = read_declarations(declarations, draft)
        # Each cell that uses a faulty declaration would be reported too.
        mistakes.raise_any()
        is_format_1 = SheetName.GUIDE in sheets and not states_format(declarations)
    header = Header(sheets[SheetName.RULES], draft, policy)
    table = RuleTable(header, draft, is_format_1=is_format_1)
    table.read()
    if SheetName.CASES in sheets:
        read_cases(sheets[SheetName.CASES], draft, table.classes)
    mistakes.raise_any()
    return draft.finish(header.policy, header.target)


def _by_role(source: Source, sheets: list[Sheet]) -> dict[SheetName, Sheet]:
    """The sheets to read. That of the rules may have any title."""
    names = {fold(name): name for name in SheetName}
    roles = {names[fold(sheet.title)]: sheet for sheet in sheets if fold(sheet.title) in names}
    unread = [sheet for sheet in sheets if sheet.rows and sheet not in roles.values()]
    visible = [sheet for sheet in unread if not sheet.hidden]
    if source.sheet is not None:
        chosen, unread = _chosen_sheet(source, sheets), []
        roles = {name: sheet for name, sheet in roles.items() if sheet is not chosen}
        roles[SheetName.RULES] = chosen
    elif SheetName.RULES not in roles and visible:
        roles[SheetName.RULES] = _only_table(source, visible)
        unread.remove(roles[SheetName.RULES])
    roles = {name: sheet for name, sheet in roles.items() if sheet.rows}
    if SheetName.RULES not in roles:
        help = f"put them on a sheet called {SheetName.RULES}, or name theirs with `import --sheet`"
        raise source.error(None, "there are no rules here", help)
    for sheet in unread:
        tell = source.caveat if sheet.has_table else source.note
        tell(None, f"the sheet {quote(sheet.title)} is not read")
    return roles


def _chosen_sheet(source: Source, sheets: list[Sheet]) -> Sheet:
    choices = {str(number): sheet for number, sheet in enumerate(sheets, start=1)}
    choices |= {fold(sheet.title): sheet for sheet in sheets}
    if chosen := choices.get(fold(str(source.sheet))):
        return chosen
    help = suggest(source.sheet, [sheet.title for sheet in sheets], "sheets")
    raise source.error(None, f"there is no sheet {quote(source.sheet)}", help)


def _only_table(source: Source, sheets: list[Sheet]) -> Sheet:
    tables = [sheet for sheet in sheets if sheet.has_table] or sheets
    if len(tables) > 1:
        raise source.error(
            None,
            f"the rules could be on any of the sheets {listing(quote(t.title) for t in tables)}",
            "name theirs with `rulebridge import --sheet NAME` (`sheet=` in Python)",
        )
    return tables[0]
