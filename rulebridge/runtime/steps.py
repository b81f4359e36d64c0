"""Running the steps of a rule base, each on the results of those before it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from rulebridge.model import (
    SUM,
    Attribute,
    Chain,
    CollectingPolicy,
    Condition,
    Has,
    Inline,
    Let,
    Model,
    Relation,
    Result,
    Row,
    TextTest,
    Value,
)
from rulebridge.model.formulas import Reference
from rulebridge.runtime.block import BLOCK_SIZE, Block, Inputs, Mask, Tables, one_of
from rulebridge.runtime.decide import Positions
from rulebridge.runtime.plans import plan
from rulebridge.runtime.results import Lists, concatenated, results_of
from rulebridge.tables.columns import Categories, Column, column_of, missing_in
from rulebridge.tables.threads import side_by_side

_Kept = TypeVar("_Kept")
_TRUTHS = (False, True)
_COMPARISONS = {
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


@dataclass(frozen=True)
class Steps:
    """What some steps give on a table. All is by the keys of the `Chain`."""

    #: Columns, and `Lists` for the decisions under `policy all`.
    results: dict[str, Any] = field(default_factory=dict)
    #: For a decision that picks a rule, each row's position among its outcomes.
    positions: dict[str, Positions] = field(default_factory=dict)
    #: For one under `sum` or `all`, the rows in whose answer each outcome has a part.
    fired: dict[str, list[Mask]] = field(default_factory=dict)


def run_steps(chain: Chain, columns: Inputs, size: int, wanted: Collection[str]) -> Steps:
    """Only the steps that the `wanted` keys need are run, and only those keys are kept."""
    tasks = plan(chain, wanted)
    tables: Tables = {}

    def run(rows: slice) -> Steps:
        found = Steps({name: column[rows] for name, column in columns.items()})
        block = Block(found.results, rows.stop - rows.start, tables)
        with np.errstate(all="ignore"):
            for step, gives, spent in tasks:
                if isinstance(step, Let):
                    found.results[step.name] = _let(step, chain, block)
                else:
                    _decide(step, gives, block, found)
                for name in spent:
                    del found.results[name]
        return Steps(kept(found.results), kept(found.positions), kept(found.fired))

    def kept(found: dict[str, _Kept]) -> dict[str, _Kept]:
        return {name: found[name] for name in wanted if name in found}

    stretches = [slice(i, min(i + BLOCK_SIZE, size)) for i in range(0, size or 1, BLOCK_SIZE)]
    first, *_ = parts = side_by_side([partial(run, rows) for rows in stretches], size)
    if len(parts) == 1:
        return first
    return Steps(
        {name: concatenated([part.results[name] for part in parts]) for name in first.results},
        {name: concatenated([part.positions[name] for part in parts]) for name in first.positions},
        {
            name: [concatenated(own) for own in zip(*(p.fired[name] for p in parts), strict=True)]
            for name in first.fired
        },
    )


def columns_of_rows(model: Model, rows: Sequence[Row]) -> dict[str, Column]:
    """For rows of our own making, whose values have the right types."""
    return {
        name: column_of([row.get(name) for row in rows], model.attribute[name])
        for name in model.inputs
    }


def results_of_rows(
    model: Model, rows: Sequence[Row], wanted: Collection[str]
) -> dict[str, Sequence[Result]]:
    """For each of the `wanted` keys of the model's chain, its value in each of these rows."""
    found = run_steps(model.chain, columns_of_rows(model, rows), len(rows), wanted)
    return {name: results_of(found.results[name], model.chain.attribute[name]) for name in wanted}


def _let(let: Let, chain: Chain, block: Block) -> Column:
    definition = let.definition
    if isinstance(definition, Condition):
        true, false = map(block.holds, chain.as_decision(let).conditions)
        return _truths(true, ~(true | false))
    if isinstance(definition, Relation):
        return _relation(definition, block)
    if isinstance(definition, Has):
        lists: Any = block.columns[definition.attribute]
        return Categories(lists.has(definition.value).view(np.int8), _TRUTHS)
    if isinstance(definition, TextTest):
        return _truths(block.passes(definition), missing_in(block.columns[definition.attribute]))
    if isinstance(definition, Reference):
        copied = block.columns[definition.attribute]
        if isinstance(copied, Categories):
            return copied
    # Adding zero turns -0.0 into 0.0, which not every engine can tell apart.
    return np.add(block.value(definition), 0.0, out=np.empty(block.size))


def _relation(relation: Relation, block: Block) -> Categories:
    compare = _COMPARISONS[relation.op]
    sides = (relation.left, relation.right)
    first, second = (
        block.columns[s.attribute] if isinstance(s, Reference) else None for s in sides
    )
    if isinstance(first, Categories) and isinstance(second, Categories):
        holds = compare(first.equals(second), True)
        return _truths(holds, first.missing() | second.missing())
    left, right = (np.broadcast_to(block.value(side), block.size) for side in sides)
    return _truths(compare(left, right), np.isnan(left) | np.isnan(right))


def _truths(true: Mask, unknown: Mask) -> Categories:
    return Categories(true.view(np.int8) | -unknown.view(np.int8), _TRUTHS)


def _decide(decision: Model, gives: Sequence[Attribute], block: Block, found: Steps) -> None:
    policy, name = decision.policy, decision.name
    if not isinstance(policy, CollectingPolicy):
        positions = found.positions[name] = policy.decide(decision, block)
        for given in gives:
            values = decision.given_by_outcomes(given.name)
            found.results[given.name] = _picked(given, values, positions, block)
        return
    fired = found.fired[name] = policy.fired(decision, block)
    if policy is SUM:
        found.results[name] = SUM.total(decision, fired, block)
        return
    for given in gives:
        values = decision.given_by_outcomes(given.name)
        items = [block.columns[own] if isinstance(own, Inline) else own for own in values]
        found.results[given.name] = Lists(fired, items, block.size)


def _picked(
    attribute: Attribute, values: Sequence[Value | None], positions: Positions, block: Block
) -> Column:
    """In each row, the value of the deciding outcome."""
    constants = [None if isinstance(value, Inline) else value for value in values]
    column, places = column_of([*constants, None], attribute), positions.astype(np.intp)
    if isinstance(column, Categories):
        narrow = column.codes.astype(np.min_scalar_type(-1 - len(column.values)))
        column = Categories(narrow.take(places), column.values)
    else:
        column = column.take(places)
    outcomes: dict[Inline, list[int]] = {}
    for position, value in enumerate(values):
        if isinstance(value, Inline):
            outcomes.setdefault(value, []).append(position)
    for formula, own in outcomes.items():
        mask, computed = one_of(positions, own), block.columns[formula]
        if isinstance(computed, Categories):
            assert isinstance(column, Categories)
            column = computed.where(mask, column)
        else:
            assert not isinstance(column, Categories)
            rows = np.flatnonzero(mask)
            column[rows] = computed[rows]
    return column
