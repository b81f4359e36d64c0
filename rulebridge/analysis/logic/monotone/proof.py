"""Whether a decision keeps to one direction of its `aim` line."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial

import numpy as np

from rulebridge.analysis.logic.chain.samples import Sample
from rulebridge.analysis.logic.circuit import TRUE, Lit
from rulebridge.analysis.logic.monotone.pair import Pair
from rulebridge.analysis.logic.monotone.trends import Structure, Trend
from rulebridge.analysis.wording import Witness
from rulebridge.model import Kind, Model, Value, canonical
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import missing_in


class Aspect(Enum):
    """What a direction speaks of."""

    ANSWER = auto()
    PROBABILITY = auto()
    NUMBER = auto()


@dataclass(frozen=True)
class Break:
    """Two rows that differ only in one column, and on which an aspect moves the wrong way."""

    aspect: Aspect
    low: Witness
    high: Witness


class Direction:
    """That of one column, for the main decision of `model`. `sign` is 1 if it is increasing."""

    def __init__(self, model: Model, column: str, sign: int, effort: float = 1) -> None:
        self._model, self._column, self._sign, self._effort = model.pruned, column, sign, effort
        self._main = self._model.chain.main

    @cached_property
    def is_proven(self) -> bool:
        return not any(True for _ in self._unproven())

    def find_break(self) -> Break | None:
        """None says only that the search found none."""
        for aspect in self._unproven():
            confirm = partial(self._is_broken, aspect)
            if rows := self._pair.example(self._breaking(aspect), confirm):
                return Break(aspect, *rows)
        return None

    @cached_property
    def _pair(self) -> Pair:
        return Pair(self._model, self._column, self._effort)

    @cached_property
    def _tiers(self) -> list[tuple[Value, ...]]:
        """The sets of classes that an answer must not leave when the column moves its way.

        One is the positive class. If that ends an ordered target, each band counts as well.
        """
        target, positive = self._main.target, self._main.positive
        assert positive is not None
        for bands in (target.classes, target.classes[::-1]):
            if target.kind is Kind.ORDERED and bands[0] == positive:
                return [bands[:end] for end in range(1, len(bands))]
        return [(positive,)]

    def _unproven(self) -> Iterator[Aspect]:
        if self._column not in self._model.inputs:
            return
        structure, main = Structure(self._model, self._column), self._main
        aspects = [Aspect.NUMBER if main.target.is_number else Aspect.ANSWER]
        if main.probability is not None:
            aspects.append(Aspect.PROBABILITY)
        for aspect in aspects:
            if aspect is Aspect.ANSWER:
                trends = [structure.of_answer(main, classes) for classes in self._tiers]
            else:
                trends = [structure.of_name(self._subject(aspect))]
            if all(self._holds(aspect, trend) == TRUE for trend in trends):
                continue
            if not self._pair.rules_out(self._breaking(aspect)):
                yield aspect

    def _subject(self, aspect: Aspect) -> str:
        """The name of the value that must not move the wrong way."""
        if aspect is not Aspect.PROBABILITY:
            return self._main.name
        assert self._main.probability is not None
        return self._main.probability.argument

    def _must_rise(self, aspect: Aspect) -> bool:
        line = self._main.probability
        is_for_other_class = line is not None and line.label != self._main.positive
        return (self._sign > 0) != (aspect is Aspect.PROBABILITY and is_for_other_class)

    def _holds(self, aspect: Aspect, trend: Trend) -> Lit:
        return trend.up if self._must_rise(aspect) else trend.down

    def _breaking(self, aspect: Aspect) -> list[Lit]:
        """Literals that hold on any two rows that break the direction."""
        pair, main, name = self._pair, self._main, self._subject(aspect)
        if aspect is Aspect.ANSWER:
            return [pair.circuit.any_of(map(self._leaves, self._tiers))]
        present = [axis.present for axis in (*pair.axes(name), *pair.axes(main.name))]
        return [*present, -self._holds(aspect, pair.of_name(name))]

    def _leaves(self, tier: tuple[Value, ...]) -> Lit:
        """The answer is in the tier on the row that should be less so, and not on the other."""
        low, high = (
            axis.among(axis.position[c] for c in map(canonical, tier) if c in axis.position)
            for axis in self._pair.axes(self._main.name)
        )
        return self._pair.circuit.all_of([self._sign * low, -self._sign * high])

    def _is_broken(self, aspect: Aspect, sample: Sample) -> Mask:
        low, high = self._pair.columns(sample, self._subject(aspect))
        if aspect is Aspect.ANSWER:
            low, high = (
                np.sum([answers.recoded(tier).codes >= 0 for tier in self._tiers], axis=0)
                for answers in (low, high)
            )
        answers = self._pair.columns(sample, self._main.name)
        is_wrong = high < low if self._must_rise(aspect) else high > low
        if aspect is Aspect.PROBABILITY:
            is_wrong &= ~missing_in(answers[0]) & ~missing_in(answers[1])
        return np.asarray(is_wrong)


def proven_directions(model: Model) -> set[tuple[str, str]]:
    """Those of all decisions, each as the names of its decision and its column."""
    return {
        (decision.name, column)
        for decision in model.decisions
        for column, sign in (decision.aim.directions.items() if decision.aim else ())
        if Direction(model.decision(decision.name), column, sign).is_proven
    }
