"""UNIQUE and ANY promise that no row has two answers. Only then is their order of no account."""

from collections.abc import Sequence
from typing import Any

from rulebridge.ast import (
    Attribute,
    Between,
    Compare,
    Condition,
    Domain,
    Kind,
    Missing,
    Model,
    OneOf,
    Op,
    Rule,
    Target,
    conjuncts,
    tests_in,
)
from rulebridge.diagnostics import listing, quote
from rulebridge.importers.dmn.feel import Node
from rulebridge.importers.dmn.table import Row, Table
from rulebridge.importers.settle import either
from rulebridge.logic import Space
from rulebridge.logic.formula import FALSE, Lit

#: A place among the values of an attribute: below all, just below or above one, or above all.
_Cut = tuple[Any, ...]
_Box = dict[str, tuple[_Cut, _Cut]]
_ALL: tuple[_Cut, _Cut] = (0,), (2,)


def refuse_overlap(table: Table, rows: Sequence[Row]) -> None:
    """The solver is slow on a large table, so that is first cut where no row spans the cut."""
    limits, waiting = _limits(table), [[(row, _box(row.condition)) for row in rows]]
    while waiting:
        group = waiting.pop()
        if len({row.result for row, _ in group}) < 2:
            continue
        ways = (_apart(group, name) for name in group[0][1])
        if pieces := next((pieces for pieces in ways if len(pieces) > 1), None):
            waiting += pieces
        else:
            _solve(table, sorted((row for row, _ in group), key=lambda r: r.element.line), limits)


def _box(condition: Condition) -> _Box:
    """Bounds outside which the condition does not hold."""
    box: _Box = {}
    for part in conjuncts(condition):
        for test in part.sides if isinstance(part, Between) else [part]:
            if isinstance(test, Compare):
                cut = 1, test.value, test.op in (Op.GT, Op.LE)
                own = (_ALL[0], cut) if test.op in (Op.LT, Op.LE) else (cut, _ALL[1])
            elif isinstance(test, OneOf) and not test.negated:
                own = (
                    min((1, v, False) for v in test.values),
                    max((1, v, True) for v in test.values),
                )
            else:
                continue
            low, high = box.get(test.attribute, _ALL)
            box[test.attribute] = max(low, own[0]), min(high, own[1])
    return box


def _apart(group: list[tuple[Row, _Box]], name: str) -> list[list[tuple[Row, _Box]]]:
    pieces: list[list[tuple[Row, _Box]]] = []
    reach = _ALL[0]
    for each in sorted(group, key=lambda each: each[1].get(name, _ALL)):
        low, high = each[1].get(name, _ALL)
        if low >= reach:
            pieces.append([])
        pieces[-1].append(each)
        reach = max(reach, high)
    return pieces


def _solve(table: Table, rows: Sequence[Row], limits: Sequence[Condition]) -> None:
    conditions = [*(row.condition for row in rows), *limits]
    names = dict.fromkeys(test.attribute for each in conditions for test in tests_in(each))
    kinds = {name: Kind(table.inputs.domains.get(name, Domain.TEXT).value) for name in names}
    attributes = tuple(Attribute(name, kind) for name, kind in kinds.items())
    model = Model(Target("", ("",)), attributes, tuple(Rule(each, "") for each in conditions))
    space = Space(model)
    formula, holds = space.formula, list(map(space.holds, model.conditions))
    by_result: dict[object, list[Lit]] = {}
    for row, fires in zip(rows, holds, strict=False):
        by_result.setdefault(row.result, []).append(fires)
    earlier, clashes = FALSE, []
    for given in map(formula.any_of, by_result.values()):
        clashes.append(formula.all_of([earlier, given]))
        earlier = formula.any_of([earlier, given])
    found = formula.solve([formula.any_of(clashes), *holds[len(rows) :]])
    if found is None:
        message = f"too large to prove that no rows overlap, as {table.policy} needs; if some do, "
        table.file.note(table.element, message + "the upper one decides")
    elif found:
        first, *others = (r for r, fires in zip(rows, holds, strict=False) if formula.value(fires))
        second = next(row for row in others if row.result != first.result)
        cells = (
            f"{quote(n)} is {'null' if v is None else quote(v)}" for n, v in space.row().items()
        )
        raise table.file.error(
            second.element,
            f"this row and the one on line {first.element.line} give different answers, against "
            f"the hit policy {table.policy}, where {listing(cells) or 'anything holds'}",
            'keep the rows apart, or set hitPolicy="FIRST"',
        )


def _limits(table: Table) -> list[Condition]:
    """Rows may overlap on values that the file does not allow."""
    inputs = table.inputs
    return [
        either([Missing(name), table.condition(Node("name", [variable]), tests)])
        for variable, name in inputs.attributes.items()
        for tests in inputs.limits.get(name, ())
    ]
