"""The sheet of test cases."""

from functools import partial
from typing import cast

from rulebridge._support.diagnostics import quote, suggest
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.xlsx.cells import (
    ANY,
    Heading,
    Sheet,
    Vocabulary,
    fold,
    heading_of,
    quoted,
    read_comments,
)
from rulebridge.formats.xlsx.reader.conditions import attribute_named, check_date
from rulebridge.formats.xlsx.reader.sheets import Cell, Mistakes, Page, Row
from rulebridge.language.spelling import Misspelt
from rulebridge.model import Comments, Expectation, Value


def read_cases(page: Page, draft: Draft, classes: Vocabulary, mistakes: Mistakes) -> None:
    rows = iter(page.rows.items())
    headings: Row = {}
    for _, headings in rows:
        if len(headings) > 1 or heading_of(next(iter(headings.values())).text)[0]:
            break
    own = {column: heading_of(cell.text)[0] for column, cell in headings.items()}
    answers = [column for column, heading in own.items() if heading is Heading.EXPECTED]
    if len(answers) != 1:
        message, help = "this sheet needs one column of expected classes", "head it `expect`"
        mistakes.add(page, next(iter(headings.values())), message, help)
        return
    columns: dict[int, Vocabulary] = {}
    for column, cell in headings.items():
        is_used = any(column in row for number, row in page.rows.items() if number > cell.row)
        if is_used and own[column] not in (Heading.EXPECTED, Heading.COMMENT):
            taken = [words.name for words in columns.values()]
            if words := mistakes.read(page, cell, partial(_column, draft, taken)):
                columns[column] = words
    comments: list[str] = []
    for number, row in rows:
        values = {}
        for column, cell in row.items():
            if column not in headings:
                mistakes.add(page, cell, "this column has no heading", "add one, or empty it")
            elif own[column] is Heading.COMMENT:
                comments += mistakes.read(page, cell, read_comments) or []
            elif words := columns.get(column):
                read = partial(_case_value, words)
                values[words.name] = mistakes.read(page, check_date(cell, words), read)
        if answers[0] in row:
            label = mistakes.read(page, check_date(row[answers[0]], classes), classes.alone)
            case = tuple((name, value) for name, value in values.items() if value is not None)
            draft.expectations.append(
                Expectation(cast(Value, label), case, Comments(tuple(comments)))
            )
            comments = []
        elif values:
            mistakes.add(page, Cell("", number, answers[0]), "this case has no class", "fill it in")
    draft.footer += comments


def _column(draft: Draft, taken: list[str], text: str) -> Vocabulary:
    attributes = {**draft.source.columns, **draft.columns.declared}
    name = attribute_named(text, attributes)
    if name not in attributes:
        help = suggest(name, attributes, "attributes")
        raise Misspelt(
            f"there is no attribute {quote(name)} on the sheet {Sheet.DECLARATIONS}", help
        )
    if name in taken:
        raise Misspelt(f"{quote(name)} has two columns", "delete one")
    draft.columns.declared[name] = attributes[name]
    words = Vocabulary(name, attributes[name])
    words.closed = False
    return words


def _case_value(words: Vocabulary, text: str) -> Value | None:
    """None for a missing value. One that is not listed is welcome, if it is in quotes."""
    if fold(text) in ("missing", *ANY) and words.declared(text) is None:
        if fold(text) == "missing":
            return None
        raise Misspelt("a test case gives one value", "fill it in, or leave it empty if missing")
    value = words.alone(text)
    is_new = isinstance(value, str) and words.values and value not in words.values
    if is_new and not text.strip().startswith(('"', "“")):
        raise Misspelt(
            f"{quote(words.name)} has no value {quote(value)}",
            suggest(value, words.values, "values")
            + f" (write {quote(quoted(str(value)))} to test a value that is not listed)",
        )
    return value
