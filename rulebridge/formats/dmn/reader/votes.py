"""Our `vote`: a table that adds up each class's weights, and one that finds the highest total."""

import heapq
import re
from collections.abc import Iterator, Mapping

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.feel import call_of, name_of
from rulebridge.formats.dmn.reader.table import Table
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.model import Condition, Value
from rulebridge.model.tidy import ALWAYS


def add_votes(last: Table, needed: Mapping[str, Element]) -> list[Value]:
    """The classes, in the order that settles a tie. `needed` holds the totals by name."""
    file = last.file

    def unexpected(element: Element, expected: str) -> RulebridgeError:
        message = f"a decision may need others only to count votes: expected {expected}"
        return file.error(element, message, "import a single table, or a vote that we exported")

    if last.policy != "FIRST" or len(last.columns) != 1 or not last.rules:
        raise unexpected(last.element, "a FIRST table with one input")
    holder = file.one(last.columns[0], "inputExpression")
    totals = [name_of(node) for node in call_of(last.expression(holder), "max") or ()]
    if not totals or not all(name in needed for name in totals):
        raise unexpected(holder, "`max` of the totals that it requires")
    rows = [(cells[0], result) for cells, result in map(last.cells, last.rules)]
    zero, default = rows[0]
    winners = rows[1:]
    if last.text(zero) != "0":
        raise unexpected(zero, "a first row for a highest total of 0")
    labels = {last.text(entry): last.constant(result) for entry, result in winners}
    if len(set(labels.values()) - {None}) != len(winners) or set(labels) != set(totals):
        raise unexpected(last.element, "one row, and a class of its own, for each total")
    classes = {name: label for name, label in labels.items() if label is not None}
    tables = [_voters(Table(last.inputs, needed[name]), label) for name, label in classes.items()]
    for _, condition, outcome in heapq.merge(*tables, key=lambda voter: voter[0]):
        file.draft.rule(condition, outcome)
    others = list(last.rules)
    if (label := last.constant(default)) is not None:
        file.draft.default(last.outcome(others.pop(0), label))
    for rule in others:
        file.draft.footer += last.comments(rule)
    return list(classes.values())


def _voters(table: Table, label: Value) -> Iterator[tuple[int, Condition, Outcome]]:
    """Each rule with its place among those of all classes, as far as its id or name tells."""
    file, rows, place = table.file, table.rows(), 0
    if table.policy != "COLLECT SUM":
        message = f"the votes for {quote(label)} are not added up"
        raise file.error(table.element, message, 'set hitPolicy="COLLECT" aggregation="SUM"')
    if not any(row.condition == ALWAYS for row in rows):
        message = f"where no rule votes for {quote(label)}, its total is null"
        raise file.error(table.element, message, "add a row that has `-` in each cell, and gives 0")
    for row in rows:
        weight = row.result
        if isinstance(weight, bool) or not isinstance(weight, int | float) or weight % 1:
            raise file.error(row.element, "this weight is no whole number", "make it one")
        if weight == 0:
            if row.condition != ALWAYS:
                file.note(row.element, "rows with the weight 0 are left out")
            file.draft.footer += table.comments(row.element)
            continue
        hints = f"{row.element.get('id')} {row.element.get('label')}"
        if numbered := re.search(r"(?:^rule| r)([0-9]{1,9})\b", hints):
            place = int(numbered[1])
        yield place, row.condition, table.outcome(row.element, label, int(weight))
