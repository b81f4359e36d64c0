"""A condition as the cells of a row, and as rule text where it fits no cell."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from functools import partial

from rulebridge.formats.writing.grid import GridCell, GridRow, grid_row
from rulebridge.formats.xlsx import NEGATED_TESTS
from rulebridge.formats.xlsx.cells import (
    fold,
    is_plain,
    quoted,
    read_heading,
    spell_listed,
    spell_rule_text,
)
from rulebridge.language.formulas import inline_of
from rulebridge.language.printer import print_condition, print_formula, print_inline
from rulebridge.language.spelling import spell_reference
from rulebridge.model import (
    And,
    Attribute,
    Between,
    Compare,
    Condition,
    Domain,
    Gap,
    Has,
    Inline,
    Kind,
    Like,
    Missing,
    Not,
    Op,
    Or,
    Relation,
    Test,
    TextTest,
    Trait,
    Value,
    all_of,
    map_tests,
    normalise,
    similarity,
    tests_in,
    values_in,
)
from rulebridge.model.formulas import Reference, domain_of_formula
from rulebridge.model.tidy import plainest, written


class ConditionWriter:
    """For one decision. A cell's column is a name, or the `Inline` of a formula."""

    def __init__(
        self,
        scope: Mapping[str, Attribute],
        columns: Mapping[str, Attribute],
        names: Container[str],
    ) -> None:
        """`scope` has all that the decision can test, and `names` every name, folded."""
        self._attributes, self._folded_names = scope, names
        self._positions = {name: position for position, name in enumerate(columns)}
        #: Listed values such as `not known`, for which a bare condition could be taken.
        self._awkward_values: dict[str, list[str]] = {}

    def row(self, condition: Condition | Like) -> tuple[dict[str, str], str]:
        """The cells by column, in the order of the tests, and the rule text."""
        if isinstance(condition, Like):
            return self._graded_row(condition)
        by_column: dict[str, list[Condition]] = defaultdict(list)
        rest: list[Condition] = []
        for part in _conjuncts(condition):
            column = self._column_of(part)
            (rest if column is None else by_column[column]).append(part)
        cells = {}
        for column, parts in by_column.items():
            cells[column], left_over = self._cell(parts)
            rest += left_over
        return cells, rule_text(all_of(rest), self._attributes) if rest else ""

    def _column_of(self, part: Condition) -> str | None:
        """None unless a cell can hold this part, as the expert wrote it."""
        choices = part.parts if isinstance(part, Or) else (part,)
        if any(_is_predicate(test.attribute) for test in tests_in(part)):
            columns = {found and found[0] for found in map(self._comparison, choices)}
        elif not isinstance(part, Not) and (row := self._as_cells(part)):
            columns = set(row.cells)
        else:
            return None
        column = columns.pop() if len(columns) == 1 else None
        if isinstance(column, Inline):
            heading = spell_rule_text(column)
            is_clear = not (fold(heading) in self._folded_names or read_heading(heading)[0])
            return column if is_clear and column.as_let.uses and heading[0] != '"' else None
        return column

    def _cell(self, parts: list[Condition]) -> tuple[str, list[Condition]]:
        """The cell for the parts of an `and` that are about one column, and what does not fit."""
        if any(_is_predicate(test.attribute) for part in parts for test in tests_in(part)):
            pieces = list(map(self._piece, parts))
            if all(pieces) and not any(isinstance(part, Or) for part in parts):
                return " and ".join(filter(None, pieces)), []
            return pieces[0] or self._cell(parts[:1])[0], parts[1:]
        if len(parts) == 1 and isinstance(parts[0], Test):
            return self._spell((parts[0],)), []
        row = grid_row(normalise(all_of(parts), self._attributes))
        rest = [] if row.remainder is None else [written(row.remainder, self._attributes)]
        (cell,) = row.cells.values()
        return self._spell(self._plainest(cell)), [own for part in rest for own in _conjuncts(part)]

    def _piece(self, part: Condition) -> str | None:
        """A part as it stands in a cell with a formula, where a plain test can only be a bound."""
        if isinstance(part, Compare) and part.op not in (Op.EQ, Op.NE):
            return self._spell((part,))
        found = list(map(self._comparison, part.parts if isinstance(part, Or) else (part,)))
        return " or ".join(own[1] for own in found if own) if all(found) else None

    def _comparison(self, condition: Condition) -> tuple[str, str] | None:
        """The column and the text of a test on text or on a list, or one against a formula."""
        is_negated = isinstance(condition, Not)
        test = condition.part if isinstance(condition, Not) else condition
        if not (isinstance(test, Compare) and isinstance(test.attribute, Inline)):
            return None
        is_negated ^= test.value is not (test.op is Op.EQ)
        match test.attribute.definition:
            case Has(name, value):
                verb = NEGATED_TESTS["has"] if is_negated else "has"
                return name, f"{verb} {self._spell_value(self._attributes[name], value)}"
            case TextTest(name, match, text):
                return name, f"{NEGATED_TESTS[match] if is_negated else match} {quoted(text)}"
            case Relation(left, op, right) if not is_negated:
                domain = domain_of_formula(left, self._attributes)
                other = print_formula(right)
                if isinstance(right, Reference):
                    needs_backticks = domain is Domain.TEXT or not is_plain(right.attribute)
                    other = spell_reference(right.attribute, quoted=needs_backticks)
                text = spell_rule_text(f"{op} {other}")
                if isinstance(left, Reference):
                    return left.attribute, text
                return inline_of(left, domain), text
        return None

    def _graded_row(self, like: Like) -> tuple[dict[str, str], str]:
        """The reader takes the cells in the order of `_position`, and then the rule text.

        A sum of three or more fractions may round differently in another order. There the cells
        stop at the first member that is out of order.
        """
        terms = similarity(like, self._attributes).terms
        costs = (cost for term in terms for _, cost in term.cases)
        keep_order = len(terms) > 2 and any(isinstance(c, Gap) or c % 1 for c in costs)
        cells: dict[str, str] = {}
        rest: list[Trait] = []
        reached: tuple[float, str] = (-1, "")
        for trait in like.traits:
            cell, position = self._member_cell(trait), self._position(trait.attribute)
            if keep_order and trait.weight is not None:
                cell = cell if position > reached else None
                reached = position if cell else (math.inf, "")
            if cell:
                cells[trait.attribute] = self._spell(cell) + _spell_weight(trait.weight)
            else:
                rest.append(trait)
        text = rule_text(Like(tuple(rest)), self._attributes)
        return cells, text.removeprefix("like (").removesuffix(") by 1")

    def _position(self, name: str) -> tuple[float, str]:
        """The columns in declared order, and then the results of steps by name."""
        return self._positions.get(name, len(self._positions)), name

    def _member_cell(self, trait: Trait) -> GridCell | None:
        """The cell for a member of `like`, if there is one that gives the same distances."""
        row = self._as_cells(trait.condition)
        if row is None or isinstance(trait.attribute, Inline):
            return None
        if isinstance(trait.condition, Test):
            return (trait.condition,)
        cell = row.cells[trait.attribute]
        shown = replace(trait, condition=cell[0] if len(cell) == 1 else Or(cell))
        before = similarity(Like((trait,)), self._attributes)
        return (
            self._plainest(cell) if similarity(Like((shown,)), self._attributes) == before else None
        )

    def _as_cells(self, condition: Condition) -> GridRow | None:
        """None unless all of the condition fits into cells."""
        row = grid_row(normalise(condition, self._attributes))
        for name, cell in row.cells.items():
            # In normal form `!= true` is `= false`, which the attribute may not list.
            listed = self._attributes[name].values
            truths = [v for test in cell for v in values_in(test) if isinstance(v, bool)]
            if listed and any(truth not in listed for truth in truths):
                return None
        return row if row.remainder is None else None

    def _plainest(self, cell: GridCell) -> GridCell:
        return tuple(plainest(test, self._attributes) for test in cell)

    def _spell_value(self, attribute: Attribute, value: Value) -> str:
        is_name = isinstance(value, str) and fold(value) in self._folded_names
        return (
            quoted(str(value)) if is_name and value not in attribute.values else spell_listed(value)
        )

    def _spell(self, cell: GridCell) -> str:
        attribute = self._attributes[cell[0].attribute]

        spell_value = partial(self._spell_value, attribute)
        if attribute.name not in self._awkward_values:
            listed = (v for v in attribute.values if isinstance(v, str) and not is_plain(v))
            self._awkward_values[attribute.name] = list(map(fold, listed))
        text = " or ".join(_spell_test(test, spell_value, "") for test in cell)
        if any(value and value in fold(text) for value in self._awkward_values[attribute.name]):
            return " or ".join(_spell_test(test, lambda v: quoted(str(v)), "is ") for test in cell)
        return text


def rule_text(condition: Condition | Like, names: Container[str]) -> str:
    """A name gets backticks where it would pass for text if its step were deleted."""

    def marked(test: Test) -> Test:
        name = test.attribute
        if isinstance(name, Inline) and isinstance(name.definition, Relation):
            return replace(
                test, attribute=Inline(print_inline(name.definition), name.definition, name.kind)
            )
        return test

    if isinstance(condition, Like):
        traits = (replace(t, condition=map_tests(t.condition, marked)) for t in condition.traits)
        condition = replace(condition, traits=tuple(traits))
    else:
        condition = map_tests(condition, marked)
    return spell_rule_text(print_condition(condition, names))


def _is_predicate(name: str) -> bool:
    return isinstance(name, Inline) and name.kind is Kind.BOOLEAN


def _spell_test(test: Test, spell_value: Callable[[Value], str], verb: str) -> str:
    match test:
        case Missing(_, negated):
            return verb + ("not missing" if negated else "missing")
        case Between():
            return " and ".join(_spell_test(side, spell_value, verb) for side in test.sides)
        case Compare(_, op, value):
            return {Op.EQ: "", Op.NE: "not "}.get(op, f"{op} ") + spell_value(value)
    listed = ", ".join(map(spell_value, test.values))
    if not test.negated:
        return listed
    return f"not ({listed})" if len(test.values) > 1 else f"not {listed}"


def _spell_weight(weight: int | None) -> str:
    if weight is None:
        return " (required)"
    return "" if weight == 1 else f" (weight {weight})"


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    """The parts of an `and`, and of each `and` inside it."""
    if isinstance(condition, And):
        for part in condition.parts:
            yield from _conjuncts(part)
    else:
        yield condition
