"""Two rows that differ only in one column, for the solver.

The high row is a second copy of the rule base, in which that column has another name. Whatever
does not depend on the column has one axis for both rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from rulebridge._support.diagnostics import free_name
from rulebridge.analysis.logic.chain import ChainSpace, Reasoner
from rulebridge.analysis.logic.chain.samples import Sample
from rulebridge.analysis.logic.circuit import FALSE, TRUE, Lit
from rulebridge.analysis.logic.monotone.trends import (
    STEADY,
    UNKNOWN,
    FormulaTrends,
    Signs,
    Trend,
    levels_of,
)
from rulebridge.analysis.logic.roles import adds_up_exactly
from rulebridge.analysis.logic.space import Axis
from rulebridge.analysis.wording import Witness
from rulebridge.model import SUM, Domain, Inline, Let, Model, Op, Step
from rulebridge.model.formulas import Formula, Operation, Operator, Reference
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import Categories, Floats

#: Terms that are not whole are set against each other in so many parts of their total size.
_PARTS = 2**30


class Pair(FormulaTrends):
    def __init__(self, model: Model, column: str, effort: float) -> None:
        raised = free_name(f"raised {column}", {*model.chain.attribute})
        twin = _with_column_renamed(model, column, raised)
        self._reasoner = Reasoner(model, twin, effort=effort, are_twins=True)
        super().__init__(self._reasoner.circuit, model, column)
        self._network = self._reasoner.network
        self._low, self._high = self._network.sides
        #: For each name, the one that it has in the high row.
        self._twin = {name: name for name in model.attribute} | {column: raised}
        self._inputs = list(model.inputs)
        self._is_raised = self._column_is_raised()
        for step, other in zip(self._low.steps, self._high.steps, strict=True):
            self._add(step, other)

    def axes(self, name: str) -> tuple[Axis, Axis]:
        """Those of the low row and the high one, which have the same cells."""
        low, high = (self._network.axes[key] for key in self._keys(name))
        assert low.cells == high.cells
        return low, high

    def columns(self, sample: Sample, name: str) -> tuple[Any, Any]:
        """What the evaluator gives for a name on some low rows, and on their high ones."""
        return sample.results[0][name], sample.results[1][self._twin[name]]

    def rules_out(self, literals: list[Lit]) -> bool:
        return self.circuit.possible([self._is_raised, *literals]) is False

    def example(
        self, literals: list[Lit], confirm: Callable[[Sample], Mask]
    ) -> tuple[Witness, Witness] | None:
        """A low and a high row of inputs, on which the evaluator bears the literals out."""
        name, raised = self.column.name, self._twin[self.column.name]

        def is_break(sample: Sample) -> Mask:
            low, high = map(self._ranks, self.columns(sample, name))
            return np.asarray((low < high) & confirm(sample))

        space = ChainSpace(self._reasoner, {}, [*self._inputs, raised])
        row = space.example([self._is_raised, *literals], is_break)
        if row is None:
            return None
        higher = row.pop(raised)
        return row, {**row, name: higher}

    def _ranks(self, column: Categories | Floats) -> Floats:
        if not isinstance(column, Categories):
            return column
        codes = column.recoded(tuple(levels_of(self.column))).codes
        return np.where(codes < 0, np.nan, codes)

    def _keys(self, name: str) -> tuple[str, str]:
        return self._low.key[name], self._high.key[self._twin[name]]

    def _column_is_raised(self) -> Lit:
        """The column has a value in both rows, and the high row's cell is no lower."""
        circuit, (low, high) = self.circuit, self.axes(self.column.name)
        if not (levels := levels_of(self.column)):
            cells = zip(low.from_cell, high.from_cell, strict=True)
            return circuit.all_of([low.present, *(circuit.any_of([-a, b]) for a, b in cells)])
        cells_from = [low.position[level] for level in levels]
        return circuit.any_of(
            circuit.all_of([low.among([cell]), high.among(cells_from[rank + 1 :])])
            for rank, cell in enumerate(cells_from)
        )

    def _add(self, step: Let | Model, other: Let | Model) -> None:
        for given, twin in zip(step.gives, other.gives, strict=True):
            name = given.name
            self._twin[name] = twin.name
            # A let is worked out in any case, for its bounds.
            trend = self._of_let(step) if isinstance(step, Let) else UNKNOWN
            if len(set(self._keys(name))) == 1:
                continue
            ways = [trend, self._steady_with(map(self.of_name, step.uses))]
            if given.is_list:
                self._trends[name] = self._any(ways)
                continue
            if isinstance(step, Model) and not step.policy_in_effect.is_graded:
                is_sum = step.policy is SUM
                ways.append(self._of_sum(step) if is_sum else self._of_pick(step, name))
            low, high = self.axes(name)
            known = self._any(ways)
            self._keep_order(known.up, low, high)
            self._keep_order(known.down, high, low)
            by_cells = Trend(self._in_order(low, high), self._in_order(high, low))
            self._trends[name] = self._any([known, by_cells])

    def _keep_order(self, where: Lit, lower: Axis, higher: Axis) -> None:
        """Where the literal holds, both are missing or the cells are in this order."""
        if where != FALSE:
            self.circuit.require(-where, lower.present, -higher.present)
            for own, other in zip(lower.from_cell, higher.from_cell, strict=True):
                self.circuit.require(-where, -own, other)

    def _in_order(self, lower: Axis, higher: Axis) -> Lit:
        """Both are missing, or a named value lies between them."""
        ways = [[-lower.present, -higher.present]] + [
            [*lower.within(range(cell + 1)), higher.from_cell[cell]] for cell in lower.named
        ]
        return self.circuit.any_of(map(self.circuit.all_of, ways))

    def _parts(self, name: str) -> list[tuple[Lit, Lit]]:
        """For each outcome, whether it has a part in the low row, and in the high one."""
        low, high = (self._reasoner.ties.parts[key] for key in self._keys(name))
        return list(zip(low, high, strict=True))

    def _of_pick(self, decision: Model, name: str) -> Trend:
        """Where both rows get the same number or date formula, they follow that."""
        places: dict[Inline, list[tuple[Lit, Lit]]] = {}
        if self._low.attribute[name].domain in (Domain.NUMBER, Domain.DATE):
            for value, parts in zip(
                decision.given_by_outcomes(name), self._parts(name), strict=True
            ):
                if isinstance(value, Inline):
                    places.setdefault(value, []).append(parts)
        ways = []
        for value, own in places.items():
            in_both = self.circuit.all_of(map(self.circuit.any_of, zip(*own, strict=True)))
            ways.append(self._where(in_both, self._trends[value]))
        return self._any(ways)

    def _of_sum(self, decision: Model) -> Trend:
        parts = self._parts(decision.name)
        numbers = [self._network.constant(self._low, rule.label) for rule in decision.rules]
        terms, points = [self._of_value(decision.start_value)], []
        for number, (low, high) in zip(numbers, parts, strict=False):
            if isinstance(number, Inline):
                terms.append(self._of_term(number, low, high))
            elif low != high and number != 0:
                points.append((float(cast(float, number)), low, high))
        start = self._network.constant(self._low, decision.start_value)
        added = self._all([*terms, self._of_points(points, adds_up_exactly([start, *numbers]))])
        if decision.default is None:
            return added
        low, high = parts[-1]
        by_default = self._of_value(decision.default.label)
        both, neither = self.circuit.all_of([low, high]), self.circuit.all_of([-low, -high])
        return self._any([self._where(neither, added), self._where(both, by_default)])

    def _of_term(self, term: Inline, low: Lit, high: Lit) -> Trend:
        """Of a formula that is added where its rule fires."""
        circuit, (before, after) = self.circuit, self.axes(term)
        joins = Trend(after.compares(Op.GE, 0), after.compares(Op.LE, 0))
        leaves = Trend(before.compares(Op.LE, 0), before.compares(Op.GE, 0))
        cases = [
            ([-low, -high], STEADY),
            ([low, high], self._trends[term]),
            ([-low, high], joins),
            ([low, -high], leaves),
        ]
        return self._any(self._where(circuit.all_of(fires), trend) for fires, trend in cases)

    def _of_points(self, points: Sequence[tuple[float, Lit, Lit]], is_exact: bool) -> Trend:
        """Of the constant terms together, among which a gain may make up for a loss.

        Where the sum is rounded, a gain that merely equals the loss is not enough.
        """
        circuit = self.circuit
        largest = max((abs(number) for number, _, _ in points), default=1)
        gains, losses = [], []
        for number, low, high in points:
            size = round(abs(number) if is_exact else abs(number) / largest * _PARTS)
            joins, leaves = circuit.all_of([-low, high]), circuit.all_of([low, -high])
            gains.append((size, joins if number > 0 else leaves))
            losses.append((size, leaves if number > 0 else joins))
        margin = 0 if is_exact else len(points) + 1

        def covers(own: list[tuple[int, Lit]], other: list[tuple[int, Lit]]) -> Lit:
            falls_short = circuit.greater(
                circuit.total([(margin, TRUE), *other]), circuit.total(own)
            )
            return circuit.any_of([-circuit.any_of(lit for _, lit in other), -falls_short])

        return Trend(covers(gains, losses), covers(losses, gains))

    def _signs(self, formula: Formula) -> Signs:
        """Beyond its bounds, the cells of its names may tell."""
        circuit, known = self.circuit, super()._signs(formula)
        match formula:
            case Reference(name):
                axes = self.axes(name)
                denials = (Op.LT, Op.GT, Op.EQ)
                more = [circuit.all_of(-axis.compares(op, 0) for axis in axes) for op in denials]
            case Operation(_, (only,)):
                return self._signs(only)
            case Operation(Operator.MULTIPLY | Operator.DIVIDE | Operator.ADD, operands):
                each = (self._signs(operand).not_negative for operand in operands)
                more = [circuit.all_of(each), FALSE, FALSE]
            case _:
                return known
        return Signs(*map(circuit.any_of, zip(known, more, strict=True)))


def _with_column_renamed(model: Model, old: str, new: str) -> Model:
    is_hidden = old in model.results_of_steps or old == model.name

    def renamed(step: Step) -> Any:
        """A step's name means the column only inside that step."""
        return step if is_hidden and step.name != old else step.renamed({old: new})

    attributes = (replace(own, name=new) if own.name == old else own for own in model.attributes)
    steps = tuple(map(renamed, model.steps))
    return Model.of(renamed(model.main), attributes=tuple(attributes), steps=steps)
