"""Tests on columns: their types, and the empty text that rules cannot tell from NULL."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.columns import Columns
from rulebridge.formats.sql.reader.caveats import Doubts
from rulebridge.formats.sql.reader.guards import MARK
from rulebridge.formats.sql.reader.nodes import Node, Refused, outside
from rulebridge.formats.sql.reader.values import Cell
from rulebridge.model import (
    Compare,
    Condition,
    Domain,
    Missing,
    OneOf,
    Op,
    Test,
    Value,
    domain_of,
    map_tests,
)
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, NEVER, tidy


class Cells:
    def __init__(self, columns: Columns, doubts: Doubts) -> None:
        self._columns, self._doubts = columns, doubts
        #: Columns that this condition compares with ''.
        self._emptied: dict[str, Node] = {}

    def missing(self, cell: Cell, node: Node) -> Condition:
        return self._doubts.see(cell, Missing(cell.name), node)

    def truth(self, cell: Cell, wanted: bool, node: Node) -> Condition:
        """A column that stands as a condition. Any number but 0 is true."""
        domain = self._domain(cell)
        if domain is Domain.NUMBER:
            return self.among(cell, [0], wanted, node)
        if domain is None:
            self._doubts.guessed_truth(cell, node)
        return self.among(cell, [wanted], False, node)

    def among(self, cell: Cell, values: Sequence[Value], negated: bool, node: Node) -> Condition:
        typed = tuple(self._typed(cell, value, node) for value in values)
        if "" in typed and cell.hides_blanks:
            typed = tuple(value for value in typed if value != "")
        elif "" in typed:
            self._emptied[cell.name] = node
        return self._doubts.see(cell, OneOf(cell.name, typed, negated), node)

    def compared(self, cell: Cell, op: Op, value: Value, node: Node) -> Condition:
        if op in (Op.EQ, Op.NE):
            return self.among(cell, [value], op is Op.NE, node)
        value = as_domain(self._typed(cell, value, node), Domain.DATE)
        if isinstance(value, str) and not isinstance(as_domain(value[:10], Domain.DATE), str):
            message = f"{quote(cell.name)} is compared with a time of day, and rules know only days"
            raise Refused(node, message, "write the date alone, as 'YYYY-MM-DD'")
        if isinstance(value, str):
            message = f"{quote(cell.name)} is put in alphabetical order, which rules do not know"
            raise Refused(node, message, "list the values with IN, or write a date as 'YYYY-MM-DD'")
        return self._doubts.see(cell, Compare(cell.name, op, value), node)

    def settled(self, condition: Condition) -> Condition:
        """A whole condition that names '' can be kept if it treats that as it treats NULL."""
        for name, node in self._emptied.items():
            if _given(condition, name, "") != _given(condition, name, None):
                raise Refused(
                    node,
                    f"this tells empty text from NULL in {quote(name)}, and rules take both for "
                    "missing",
                    f"treat them alike, as in NULLIF({name}, '') IS NULL",
                )
        if self._emptied:
            condition = map_tests(condition, _without_empty_text)
        self._doubts.close(settled=self._emptied)
        self._emptied = {}
        return condition

    def _domain(self, cell: Cell) -> Domain | None:
        known = self._columns.known(cell.name)
        return cell.domain or (known.domain if known else None)

    def _typed(self, cell: Cell, value: Value, node: Node) -> Value:
        if cell.marked:
            if not (isinstance(value, str) and value.endswith(MARK)):
                message = f"the column is given a final `{MARK}` here, and the value has none"
                raise Refused(node, message, f"add it, as in N'clerk{MARK}'")
            return value.removesuffix(MARK)
        if isinstance(value, float) and not math.isfinite(value):
            raise outside(node, "a test against a finite number")
        if isinstance(value, bool) and self._domain(cell) is Domain.NUMBER:
            return int(value)
        if cell.domain is None:
            return value
        value = value if isinstance(value, date) else as_domain(value, cell.domain)
        if domain_of(value) is not cell.domain:
            raise outside(node, "a test, since the cast does not suit the value")
        return value


def _given(condition: Condition, name: str, value: str | None) -> Condition:
    """What is left of a condition where one column is NULL or empty."""

    def decided(test: Test) -> Condition:
        if test.attribute != name:
            return test
        if isinstance(test, Missing):
            return ALWAYS if (value is None) != test.negated else NEVER
        passes = isinstance(test, OneOf) and (value in test.values) != test.negated
        return ALWAYS if passes and value is not None else NEVER

    return tidy(map_tests(condition, decided))


def _without_empty_text(test: Test) -> Condition:
    if isinstance(test, OneOf):
        return replace(test, values=tuple(value for value in test.values if value != ""))
    return test
