"""A rule base as an Excel workbook, for an expert to edit. The sheets show all that it holds."""

import re
from dataclasses import replace

from rulebridge._support.garbage_collection import collector_paused
from rulebridge._support.templating import render
from rulebridge.formats.xlsx import SheetName
from rulebridge.formats.xlsx.writer.declarations import (
    class_lists,
    declarations_sheet,
    formulas_sheet,
)
from rulebridge.formats.xlsx.writer.tables import Tables
from rulebridge.formats.xlsx.writer.workbook import (
    ANSWER,
    MAX_TITLE,
    SheetColumn,
    TextSheet,
    workbook,
)
from rulebridge.model import Model


@collector_paused()
def export_xlsx(model: Model) -> bytes:
    declarations = declarations_sheet(model)
    tables = Tables(model, class_lists(model, declarations))
    *others, main = model.decisions
    decisions = [main, *others]
    titles = _titles([decision.name for decision in decisions]) if others else [SheetName.RULES]
    sheets = list(map(tables.rules, decisions, titles))
    sheets[0] = replace(sheets[0], has_green_tab=bool(others))
    if not model.is_classifier:
        sheets.append(formulas_sheet(model))
    return workbook([*sheets, declarations, tables.cases(), _guide(model)])


def _titles(names: list[str]) -> list[str]:
    """As near to the names as Excel allows. Nothing is read from them."""
    taken = {title.casefold() for title in (*SheetName, "History")}
    titles = []
    for name in names:
        words = re.findall(r"[\w%().,+-]+", re.sub(r"_(?=x)|[\U00010000-\U0010ffff]", " ", name))
        title = stem = " ".join(words)[:MAX_TITLE].strip() or "Decision"
        number = 1
        while title.casefold() in taken:
            number += 1
            title = stem[: MAX_TITLE - len(f" ({number})")] + f" ({number})"
        taken.add(title.casefold())
        titles.append(title)
    return titles


def _guide(model: Model) -> TextSheet:
    text = render(
        "xlsx.j2",
        model=model,
        policies={str(decision.policy) for decision in model.decisions},
        has_counts=any(outcome.counts for own in model.decisions for outcome in own.outcomes),
    )
    topic, explanation = headings = "topic", "how it works"
    rows = [dict(zip(headings, line.split(" | "), strict=True)) for line in text.splitlines()]
    columns = [SheetColumn(topic, ANSWER, (11, 30)), SheetColumn(explanation, widths=(11, 100))]
    return TextSheet(SheetName.GUIDE, columns, rows)
