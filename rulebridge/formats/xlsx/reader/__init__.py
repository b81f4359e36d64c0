"""A decision table in Excel: our own export after an expert's edits, or one made from scratch."""

from rulebridge._support.diagnostics import listing, quote, suggest
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Source
from rulebridge.formats.xlsx.cells import Sheet, fold
from rulebridge.formats.xlsx.reader.cases import read_cases
from rulebridge.formats.xlsx.reader.declarations import read_declarations, states_format
from rulebridge.formats.xlsx.reader.rules import RuleTable
from rulebridge.formats.xlsx.reader.sheets import Mistakes, Page, read_pages
from rulebridge.model import Model

__all__ = ["read_xlsx"]


def read_xlsx(source: Source) -> Model:
    mistakes, draft = Mistakes(source), Draft(source)
    pages = _sorted_out(source, read_pages(source))
    declared = read_declarations(pages.get(Sheet.DECLARATIONS), draft, mistakes)
    # Each cell that uses a faulty declaration would be reported too.
    mistakes.raise_any()
    is_export = Sheet.GUIDE in pages and Sheet.DECLARATIONS in pages
    is_format_1 = is_export and not states_format(pages[Sheet.DECLARATIONS])
    table = RuleTable(pages[Sheet.RULES], draft, declared, mistakes, is_format_1=is_format_1)
    table.read()
    if Sheet.CASES in pages:
        read_cases(pages[Sheet.CASES], draft, table.classes, mistakes)
    mistakes.raise_any()
    return draft.finish(table.policy, table.target)


def _sorted_out(source: Source, pages: list[Page]) -> dict[Sheet, Page]:
    titles = {fold(sheet): sheet for sheet in Sheet}
    ours = {titles[fold(page.title)]: page for page in pages if fold(page.title) in titles}
    others = [page for page in pages if page.rows and page not in ours.values()]
    if source.sheet is not None:
        chosen, others = _named(source, pages), []
        ours = {sheet: page for sheet, page in ours.items() if page is not chosen}
        ours[Sheet.RULES] = chosen
    elif Sheet.RULES not in ours and (shown := [page for page in others if not page.hidden]):
        ours[Sheet.RULES] = _only_table(source, shown)
        others.remove(ours[Sheet.RULES])
    ours = {sheet: page for sheet, page in ours.items() if page.rows}
    if Sheet.RULES not in ours:
        help = f"put them on a sheet called {Sheet.RULES}, or name theirs with `import --sheet`"
        raise source.error(None, "there are no rules here", help)
    for page in others:
        tell = source.caveat if page.has_table else source.note
        tell(None, f"the sheet {quote(page.title)} is not read")
    return ours


def _named(source: Source, pages: list[Page]) -> Page:
    choices = {str(number): page for number, page in enumerate(pages, start=1)}
    choices |= {fold(page.title): page for page in pages}
    if (page := choices.get(fold(str(source.sheet)))) is None:
        help = suggest(source.sheet, [page.title for page in pages], "sheets")
        raise source.error(None, f"there is no sheet {quote(source.sheet)}", help)
    return page


def _only_table(source: Source, pages: list[Page]) -> Page:
    tables = [page for page in pages if page.has_table] or pages
    if len(tables) > 1:
        raise source.error(
            None,
            f"the rules could be on any of the sheets {listing(quote(p.title) for p in tables)}",
            "name theirs with `rulebridge import --sheet NAME` (`sheet=` in Python)",
        )
    return tables[0]
