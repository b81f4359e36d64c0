"""UNIQUE and ANY promise that no row has two answers. Only then is their order of no account."""

from collections.abc import Sequence

from rulebridge.ast import (
    Attribute,
    Condition,
    Domain,
    Kind,
    Missing,
    Model,
    Rule,
    Target,
    tests_in,
)
from rulebridge.diagnostics import listing, quote
from rulebridge.importers.dmn.feel import Node
from rulebridge.importers.dmn.table import Row, Table
from rulebridge.importers.settle import either
from rulebridge.logic import Space
from rulebridge.logic.formula import FALSE, Lit


def refuse_overlap(table: Table, rows: Sequence[Row]) -> None:
    conditions = [*(row.condition for row in rows), *_limits(table)]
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
