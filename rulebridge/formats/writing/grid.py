"""A condition as a row of a decision table, in no particular language."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from rulebridge.model import (
    And,
    Between,
    Missing,
    Model,
    Normal,
    OneOf,
    Or,
    Test,
    all_of,
    conjuncts,
)
from rulebridge.model.tidy import tidy
from rulebridge.model.value_set import ValueSet

#: Tests on one attribute, of which any may hold. A negated test stands alone, and the low end of
#: a range is below its high end.
GridCell = tuple[Test, ...]


@dataclass(frozen=True)
class GridRow:
    """It holds when each cell does, and the remainder."""

    cells: Mapping[str, GridCell]
    #: What fits no cell: `at least`, an `or` across attributes, tests that do not merge.
    remainder: Normal | None = None


def grid_row(condition: Normal) -> GridRow:
    """Nothing is multiplied out, so the row is no larger than the condition."""
    cells: dict[str, GridCell] = {}
    rest: list[Normal] = []
    for part in conjuncts(condition):
        cell = _cell(part)
        if cell and (earlier := cells.get(cell[0].attribute)):
            merged = _merged([*earlier, *cell]) if len(earlier) == len(cell) == 1 else None
            cell = _cell(merged) if merged else None
        if cell:
            cells[cell[0].attribute] = cell
        else:
            rest.append(part)
    return GridRow(cells, all_of(rest) if rest else None)


def grid_columns(model: Model, rows: Iterable[GridRow]) -> list[str]:
    """The attributes that have a cell in any of `rows`, in declared order."""
    used = {name for row in rows for name in row.cells}
    return [name for name in model.tested if name in used]


def _cell(condition: Normal) -> GridCell | None:
    """None if the condition fits no cell."""
    choices = condition.parts if isinstance(condition, Or) else (condition,)
    tests: list[Test] = []
    for choice in choices:
        test = _merged(choice.parts) if isinstance(choice, And) else choice
        if not isinstance(test, Test):
            return None
        if isinstance(test, OneOf | Missing) and test.negated and len(choices) > 1:
            return None
        # Some engines swap the ends of a range that runs backwards.
        if isinstance(test, Between) and cast(Any, test.low) >= test.high:
            return None
        tests.append(test)
    return tuple(tests) if len({test.attribute for test in tests}) == 1 else None


def _merged(parts: Sequence[Normal]) -> Test | None:
    """The one test that holds where all of `parts` do, if there is one."""
    tests = [part for part in parts if isinstance(part, Test)]
    if len(tests) < len(parts) or len({test.attribute for test in tests}) > 1:
        return None
    merged = conjuncts(tidy(And(tuple(parts))))
    if len(merged) == 1:
        return cast(Test, merged[0])
    if not all(isinstance(test, OneOf) for test in merged):
        return None
    common = ValueSet.of(And(merged))
    return None if common.is_empty else common.listing(tests[0].attribute)
