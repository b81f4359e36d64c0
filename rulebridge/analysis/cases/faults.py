"""A rule base with a fault built in at some spots, which each row can switch on for itself.

A row is a good case for a spot only if a fault there would change a value that is compared.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulebridge._support.diagnostics import free_name
from rulebridge.analysis.cases.jumps import unit_of
from rulebridge.analysis.cases.spots import Spot
from rulebridge.analysis.crossings.lines import Indexes
from rulebridge.analysis.crossings.sheet import Sheet
from rulebridge.model import (
    And,
    Attribute,
    Compare,
    Condition,
    Kind,
    Let,
    Like,
    Missing,
    Model,
    Op,
    Or,
    Relation,
    Rule,
    Target,
    Test,
    Trait,
    map_tests,
)
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Reference,
)
from rulebridge.runtime.block import Mask
from rulebridge.runtime.results import Lists
from rulebridge.runtime.steps import Steps, run_steps
from rulebridge.tables.columns import Categories, Floats

#: What a fault adds to a number or a date, or puts in place of a missing one.
_FAR = 100_000


class Faults:
    """A fault makes a rule or test true or false, or makes a value too high or too low."""

    def __init__(self, sheet: Sheet, spots: Sequence[Spot]) -> None:
        self._sheet = sheet
        taken = set(map(str, sheet.chain.attribute))
        #: For each spot, a column that holds 1 or -1 to switch its fault on, and is else missing.
        self._switches = [free_name(f"fault {n}", taken) for n in range(len(spots))]
        self._switch = {
            (spot.step.name, spot.rule, spot.part): name
            for spot, name in zip(spots, self._switches, strict=True)
        }
        faulty = {spot.step.name for spot in spots}
        switches = (Attribute(name, Kind.NUMBER) for name in self._switches)
        self._chain = Model(
            Target(free_name("end", taken), (True, False)),
            (),
            attributes=(*sheet.model.attributes, *switches),
            steps=tuple(self._step(s) if s.name in faulty else s for s in sheet.chain.steps),
        ).chain

    def run(self, cells: Floats, owners: Indexes, wanted: Collection[str]) -> Steps:
        """Run the rows three times over: as they are, and with their owners' faults down and up."""
        columns = self._sheet.columns(np.tile(cells, (3, 1)))
        for number, name in enumerate(self._switches):
            columns[name] = np.outer([np.nan, -1, 1], np.where(owners == number, 1, np.nan)).ravel()
        steps = run_steps(self._chain, columns, 3 * len(cells), wanted)
        return replace(steps, results=columns | steps.results)

    def _step(self, step: Let | Model) -> Let | Model:
        if isinstance(step, Model):
            rules = (
                self._rule(step.name, position, own) for position, own in enumerate(step.rules)
            )
            return replace(step, rules=tuple(rules))
        name, definition = step.name, step.definition
        if isinstance(definition, Condition):
            return replace(step, definition=self._condition(name, None, definition))
        if isinstance(definition, Relation):
            left, right = (
                self._formula(name, side) for side in (definition.left, definition.right)
            )
            return replace(step, definition=Relation(left, definition.op, right))
        assert isinstance(definition, Formula)
        return replace(step, definition=self._formula(name, definition))

    def _rule(self, step: str, position: int, rule: Rule) -> Rule:
        condition = rule.condition
        if not isinstance(condition, Like):
            inner = self._condition(step, position, condition)
            return replace(rule, condition=_forced(inner, self._switch.get((step, position, None))))
        # A member cannot be forced without changing what a distance means, so the rule drops out.
        switches = (name for key, name in self._switch.items() if key[:2] == (step, position))
        traits = (*condition.traits, *(Trait(Missing(name), None) for name in switches))
        return replace(rule, condition=replace(condition, traits=traits))

    def _condition(self, step: str, rule: int | None, condition: Condition) -> Condition:
        def change(test: Test) -> Condition:
            return _forced(test, self._switch.get((step, rule, test)))

        return map_tests(condition, change)

    def _formula(self, step: str, formula: Formula) -> Formula:
        changed = formula
        match formula:
            case Negative(operand):
                changed = Negative(self._formula(step, operand))
            case Operation(operator, operands):
                changed = Operation(operator, tuple(self._formula(step, own) for own in operands))
            case Call(function, arguments):
                changed = Call(function, tuple(self._formula(step, own) for own in arguments))
        if (switch := self._switch.get((step, None, formula))) is None:
            return changed

        def times(size: float) -> Formula:
            return Operation(Operator.MULTIPLY, (Reference(switch), Number(size)))

        shift = Call(Function.IF_MISSING, (times(unit_of(formula) or _FAR), Number(0)))
        return Call(Function.IF_MISSING, (Operation(Operator.ADD, (changed, shift)), times(_FAR)))


def _forced(condition: Condition, switch: str | None) -> Condition:
    if switch is None:
        return condition
    is_on = Missing(switch, negated=True)
    up = And((is_on, Compare(switch, Op.GT, 0)))
    return Or((And((Missing(switch), condition)), up))


def changes_in(results: Any) -> Mask:
    """For the fault down and the fault up, the rows in which one step's results are changed."""
    if isinstance(results, Lists):
        changes = [changes_in(mask) for mask in results.fired]
        for mask, item in zip(results.fired, results.items, strict=True):
            if isinstance(item, Categories | np.ndarray):
                changes.append(changes_in(item) & mask.reshape(3, -1)[0])
        return np.asarray(np.logical_or.reduce(changes))
    cells = (results.codes if isinstance(results, Categories) else results).reshape(3, -1)
    plain, faulty = cells[0], cells[1:]
    return np.asarray((plain != faulty) & ((plain == plain) | (faulty == faulty)))
