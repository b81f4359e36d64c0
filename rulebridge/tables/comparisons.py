"""Columns that rules compare with each other, as in `amps > rated_amps`."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from rulebridge.model import Chain, Domain, Let, Model, Op, Relation, TextTest
from rulebridge.model.formulas import Reference


class Comparison(NamedTuple):
    left: str
    op: Op
    right: str


_FOUND: WeakKeyDictionary[Chain, list[Comparison]] = WeakKeyDictionary()


def compared_columns(model: Model, domain: Domain) -> list[Comparison]:
    """Those of one domain. A `let` that only renames a column counts as that column."""
    if model.is_flat:
        return []
    if (found := _FOUND.get(model.chain)) is None:
        found = _FOUND[model.chain] = _comparisons(model)
    return [own for own in found if model.inputs[own.left] is domain]


def _comparisons(model: Model) -> list[Comparison]:
    column = {Reference(name): name for name in model.inputs}
    found = []
    for step in model.chain.steps:
        definition = step.definition if isinstance(step, Let) else None
        if isinstance(definition, Reference) and definition in column:
            column[Reference(step.name)] = column[definition]
        elif isinstance(definition, Relation):
            left, right = (
                column.get(side) if isinstance(side, Reference) else None
                for side in (definition.left, definition.right)
            )
            if left is not None and right is not None and left != right:
                found.append(Comparison(left, definition.op, right))
    return found


def holds_ids(model: Model, name: str) -> bool:
    """Whether it is text that is compared only with other columns, so that digits will do."""
    pairs = compared_columns(model, Domain.TEXT)
    if not any(name in (own.left, own.right) for own in pairs):
        return False
    definitions = (step.definition for step in model.chain.steps if isinstance(step, Let))
    is_searched = any(isinstance(own, TextTest) and own.attribute == name for own in definitions)
    return not (is_searched or model.known_values[name])
