"""Comparing two rule sets of which at least one is more than a classifier."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import ne
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulebridge.analysis.diff.changes import changes
from rulebridge.analysis.diff.difference import Compared, Difference
from rulebridge.analysis.diff.effect import Effect
from rulebridge.analysis.diff.regions import Region, listed_regions, why_undecided
from rulebridge.analysis.logic import Axis, budget_for
from rulebridge.analysis.logic.chain import ChainSpace, Reasoner, Sameness
from rulebridge.analysis.logic.chain.network import Key, Side
from rulebridge.analysis.logic.chain.samples import Sample, differing
from rulebridge.analysis.logic.circuit import TRUE
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.wording import GRADED, Witness
from rulebridge.language.spelling import spell
from rulebridge.model import Decision, Domain, Inline, Model, Result, map_tests
from rulebridge.model.formulas import Reference
from rulebridge.runtime import Decisions
from rulebridge.runtime.block import Mask
from rulebridge.runtime.steps import results_of_rows
from rulebridge.tables.columns import values_of


class _Pair(NamedTuple):
    """A result on either side. An output that one side lacks counts as missing there."""

    role: str
    old: str | None
    new: str | None

    @property
    def name(self) -> str:
        key = self.old if self.new is None else self.new
        return "log_odds" if isinstance(key, Inline) else str(key)


class BaseComparison:
    def __init__(self, old: Model, new: Model, effort: float) -> None:
        self._models, self._budget = (old, new), budget_for(effort)
        self._reasoner = Reasoner(old, new, effort=effort)
        self._network, self._sameness = self._reasoner.network, Sameness(self._reasoner)
        self._pairs = list(_pairs(old, new))
        self._reason = ""

    def difference(self, most_regions: int, frame: pd.DataFrame | None) -> Difference:
        results = list(map(self._compared, self._pairs))
        regions, undecided = (
            self._regions(most_regions) if not results[0].equivalent else ((), None)
        )
        if regions and results[0].equivalent is None:
            results[0] = self._shown(self._pairs[0], regions[0].witness)
        witnesses = [*(own.witness for own in regions)]
        witnesses += (
            own.witness for own in results if own.role != "step" and own.witness is not None
        )
        effect = None
        if frame is not None:
            effect = self._on_table(frame, results, witnesses)
        verdicts = {own.equivalent for own in results if own.role != "step"}
        equivalent = False if False in verdicts else None if None in verdicts else True
        if equivalent is None:
            undecided = f"undecided: {self._reason}"
        return Difference(
            equivalent,
            witnesses[0] if witnesses else None,
            regions,
            undecided,
            tuple(changes(*self._models)),
            effect,
            tuple(results),
        )

    def _compared(self, pair: _Pair) -> Compared:
        old, new = self._network.sides
        named = [
            (side, name) for side, name in ((old, pair.old), (new, pair.new)) if name is not None
        ]
        confirm = None
        if pair.old is None or pair.new is None:
            ((side, name),) = named
            axis = self._network.axes.get(side.key[name])
            differs = TRUE if axis is None else axis.present
        elif (differs := -self._sameness.same(pair.old, pair.new)) == -TRUE:
            return Compared(pair.name, pair.role, True)
        else:
            confirm = partial(_tells_apart, named)
        space = self._space({}, named, pair.role)
        space.circuit.allow(self._budget)
        at_first = space.circuit.undecided
        if (witness := space.example([differs], confirm)) is not None:
            return self._shown(pair, witness)
        if space.circuit.undecided == at_first:
            return Compared(pair.name, pair.role, True)
        if pair.role != "step":
            is_graded = any(
                own.policy.is_graded for m in self._models for own in m.pruned.decisions
            )
            self._reason = GRADED if is_graded else why_undecided(space)
        return Compared(pair.name, pair.role, None)

    def _space(
        self, axes: dict[str, Axis], named: Sequence[tuple[Side, str]], role: str
    ) -> ChainSpace:
        """An example of a main decision's result has all the inputs of both main decisions."""
        if role != "step":
            named = [*named, *((side, side.chain.main.name) for side in self._network.sides)]
        inputs = {column for side, name in named for column in side.chain.inputs_of([name])}
        return ChainSpace(self._reasoner, axes, [n for n in self._network.inputs if n in inputs])

    def _shown(self, pair: _Pair, witness: Witness) -> Compared:
        old, new = (
            None if name is None else results_of_rows(model, [witness], [name])[name][0]
            for model, name in zip(self._models, (pair.old, pair.new), strict=True)
        )
        assert old != new, "the evaluator has confirmed the example"
        return Compared(pair.name, pair.role, False, witness, old, new)

    def _regions(self, most: int) -> tuple[tuple[Region, ...], str | None]:
        """Those of the answer, in terms of what the main decisions test, if both pick a class."""
        if not all(m.picks_a_class and not m.policy_in_effect.is_graded for m in self._models):
            return (), None
        axes: dict[str, Axis] = {}
        flats = []
        names = _display_names(*self._network.sides)
        for side in self._network.sides:
            main = side.chain.main
            own = {name: names[side.key[name]] for name in main.tested}
            for name, shown in own.items():
                axis = axes[shown] = copy(self._network.axes[side.key[name]])
                axis.attribute = replace(axis.attribute, name=shown)
            flats.append(_with_names(main, own))
        space = self._space(axes, [], "answer")
        return listed_regions(Contrast(flats[0], flats[1], self._budget, space), most)

    def _on_table(
        self,
        frame: pd.DataFrame,
        results: list[Compared],
        witnesses: list[Witness],
    ) -> Effect:
        """Count the rows that change. They also settle what the search has left undecided."""
        old, new = (Decisions.of(model, frame) for model in self._models)
        values, absent = (_values(old), _values(new)), [None] * len(frame)
        flips, others = Counter[tuple[Result, Result]](), {}
        for position, pair in enumerate(self._pairs):
            before = absent if pair.old is None else values[0][pair.old]
            after = absent if pair.new is None else values[1][pair.new]
            changed = np.flatnonzero(list(map(ne, before, after))).tolist()
            if not changed:
                continue
            if pair.role == "answer":
                flips.update((before[row], after[row]) for row in changed)
            else:
                others[pair.name] = len(changed)
            if results[position].equivalent is None:
                results[position] = replace(results[position], equivalent=False)
                if pair.role != "step" and not witnesses:
                    rows = (next(islice(own.rows(), changed[0], None)) for own in (new, old))
                    witnesses.append(next(rows) | next(rows))
        return Effect(len(frame), dict(flips.most_common()), others=others)


def _pairs(old: Model, new: Model) -> Iterator[_Pair]:
    """The answer comes first."""
    mains = old.chain.main, new.chain.main
    yield _Pair("answer", mains[0].name, mains[1].name)
    before, after = ({str(key): key for key in model.chain.results} for model in (old, new))
    outputs = dict.fromkeys(output.name for main in reversed(mains) for output in main.outputs)
    for name in outputs:
        yield _Pair("output", before.get(name), after.get(name))
    first, second = (main.probability.argument if main.probability else None for main in mains)
    if (first is None) != (second is None) or have_like_odds(old, new):
        yield _Pair("output", first, second)
    for name in after:
        if name in before and name not in outputs and not name == old.name == new.name:
            yield _Pair("step", before[name], after[name])


def have_like_odds(old: Model, new: Model) -> bool:
    """Whether both have a `probability` line, for the same class."""
    first, second = old.probability, new.probability
    return first is not None and second is not None and first.label == second.label


def _values(decisions: Decisions) -> dict[str, Sequence[Result]]:
    """Those of every step, and of the formula in the `probability` line."""
    values, probability = decisions.values(), decisions.model.flat.probability
    if probability is not None:
        odds = decisions.run([probability.argument]).results[probability.argument]
        values[probability.argument] = values_of(odds, Domain.NUMBER)
    return values


def _tells_apart(named: Sequence[tuple[Side, str]], sample: Sample) -> Mask:
    old, new = (results[name] for results, (_, name) in zip(sample.results, named, strict=True))
    return differing(old, new, [side.attribute[name] for side, name in named])


def _display_names(old: Side, new: Side) -> dict[Key, str]:
    """A name that means something else on the other side is written `old(name)` or `new(name)`."""
    names: dict[Key, str] = {}
    for word, side, other in (("new", new, old), ("old", old, new)):
        for name in side.chain.main.tested:
            key, shown = side.key[name], name
            if other.key.get(name, key) != key:
                shown = Inline(f"{word}({spell(name)})", Reference(key), side.attribute[name].kind)
            names.setdefault(key, shown)
    return names


def _with_names(main: Model, names: dict[str, str]) -> Model:
    """Just the classes of a flat model, with other names for all that it tests."""
    rules = (
        replace(
            rule,
            condition=map_tests(
                normal, lambda test: replace(test, attribute=names[test.attribute])
            ),
        )
        for rule, normal in zip(main.rules, main.conditions, strict=True)
    )
    attributes = (replace(main.attribute[name], name=shown) for name, shown in names.items())
    bare = (replace(rule, outputs=()) for rule in rules)
    default = main.default and replace(main.default, outputs=())
    decision = Decision(main.target, tuple(bare), default, main.policy)
    return Model.of(decision, attributes=tuple(attributes))
