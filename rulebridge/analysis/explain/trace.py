"""One row on its way through all steps. In a consultation, some of its inputs are not asked.

A name is *open* while its value may hang on such an input. The row is run with those inputs
missing. That is one way to complete it, so each name that is not open has its true value.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from rulebridge.analysis.explain.case import PartialRow, Prospect
from rulebridge.analysis.explain.interview import Interview
from rulebridge.model import (
    ALL,
    CLOSEST,
    FIRST,
    SUM,
    VOTE,
    Condition,
    Has,
    Inline,
    Let,
    Model,
    Relation,
    Row,
    Support,
    TextTest,
    Value,
)
from rulebridge.model.formulas import Call, Formula, Function, Reference, inner_formulas
from rulebridge.runtime.block import Block
from rulebridge.runtime.results import results_of
from rulebridge.runtime.steps import columns_of_rows, run_steps

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST, SUM, ALL), whole_bases=True)


@dataclass(frozen=True)
class Link:
    """A step that waits for the value of an open name."""

    step: Let | Model
    needs: str
    #: The position of the outcome that needs it, if one does.
    rule: int | None = None


class Consultation:
    """Which input to ask for next. Answers may be added, but not changed."""

    def __init__(self, model: Model) -> None:
        self._model = model.pruned
        self._interviews: dict[str, Interview] = {}

    def next(self, answers: Row) -> list[Link]:
        """The way from the main decision down to that input. It is empty once all is settled."""
        unasked = self._model.inputs.keys() - answers.keys()
        return Trace(self._model, answers, unasked, self._interviews).question()


class Trace:
    """The model must be pruned, so that the main decision is its last step."""

    def __init__(
        self,
        model: Model,
        row: Row,
        unasked: Iterable[str] = (),
        interviews: dict[str, Interview] | None = None,
    ) -> None:
        _SUPPORT.require(model, "`explain`")
        self.chain = chain = model.chain
        self._interviews = {} if interviews is None else interviews
        #: For each open name, what it waits for. An input waits for nothing.
        self.open: dict[str, Link | None] = {n: None for n in unasked if n in model.inputs}
        #: What is known of some open names.
        self.prospects: dict[str, Prospect] = {}
        self.row = {name: row.get(name) for name in model.inputs if name not in self.open}
        columns = columns_of_rows(model, [self.row])
        results = run_steps(chain, columns, 1, chain.giver).results
        self._block = Block({**columns, **results}, 1, {})
        #: By the keys of the chain.
        self.values: dict[str, Any] = dict(self.row)
        for name, column in results.items():
            (self.values[name],) = results_of(column, chain.attribute[name])
        for step in chain.steps[:-1] if self.open else ():
            for given in step.gives:
                if link := self._link(step, given.name):
                    self.open[given.name] = link

    def question(self, *, outputs: bool = True) -> list[Link]:
        """The links from the main decision's first open name down to an input."""
        main = self.chain.main
        wanted = main.gives if outputs else main.gives[:1]
        link = next(filter(None, (self._link(main, given.name) for given in wanted)), None)
        links = []
        while link is not None:
            links.append(link)
            link = self.open[link.needs]
        return links

    def case(self, decision: Model) -> PartialRow:
        """The row as one decision sees it."""
        unasked = [name for name in decision.inputs if name in self.open]
        prospects = {} if decision.policy.is_graded else self.prospects
        return PartialRow(decision, self.values, unasked, prospects)

    def value_of(self, given: Value | None) -> Value | None:
        """What a rule gives: a constant, or the value of an `Inline`."""
        result: Value | None = self.values[given] if isinstance(given, Inline) else given
        return result

    def is_open(self, given: Value | None) -> TypeGuard[Inline]:
        return isinstance(given, Inline) and given in self.open

    def number(self, formula: Formula) -> float:
        """The value of a part of a formula. NaN is missing."""
        with np.errstate(all="ignore"):
            return float(np.ravel(self._block.value(formula))[0])

    def is_missing(self, formula: Formula) -> bool:
        if isinstance(formula, Reference):
            return self.values.get(formula.attribute) is None
        return math.isnan(self.number(formula))

    def waits_for(self, formula: Formula) -> str | None:
        """The first open name that a formula's value hangs on."""
        if isinstance(formula, Reference):
            return formula.attribute if formula.attribute in self.open else None
        parts = inner_formulas(formula)
        if not (isinstance(formula, Call) and formula.function is Function.IF_MISSING):
            return self._first_wanted(parts)
        for part in parts:
            if (name := self.waits_for(part)) is not None or not self.is_missing(part):
                return name
        return None

    def _first_wanted(self, operands: Sequence[Formula]) -> str | None:
        """Nothing is wanted once an operand is known to be missing."""
        names = [self.waits_for(operand) for operand in operands]
        for operand, name in zip(operands, names, strict=True):
            if name is None and self.is_missing(operand):
                return None
        return next((name for name in names if name is not None), None)

    def _link(self, step: Let | Model, name: str) -> Link | None:
        if not any(used in self.open for used in step.uses):
            return None
        if isinstance(step, Let):
            return self._link_of_let(step)
        if step.policy is ALL:
            return next(self._open_parts(step, name, range(len(step.outcomes))), None)
        return self._link_of_sum(step) if step.policy is SUM else self._link_of_pick(step, name)

    def _link_of_let(self, let: Let) -> Link | None:
        definition = let.definition
        if isinstance(definition, Has):
            return self._link_of_membership(definition)
        if isinstance(definition, Condition):
            link = self._link_of_pick(self.chain.as_decision(let), let.name)
            name = None if link is None else link.needs
        elif isinstance(definition, Relation):
            name = self._first_wanted([definition.left, definition.right])
        elif isinstance(definition, TextTest):
            name = definition.attribute
        else:
            name = self.waits_for(definition)
        return None if name is None else Link(let, name)

    def _link_of_pick(self, decision: Model, name: str) -> Link | None:
        if name not in self._interviews:
            self._interviews[name] = Interview(decision, name)
        interview = self._interviews[name]
        case = self.case(interview.model)
        givens = (*decision.given_by_outcomes(name), None)
        if question := interview.next_for(case):
            possible = [givens[position] for position in case.candidates()]
            if not any(map(self.is_open, possible)):
                self.prospects[name] = Prospect(tuple(map(self.value_of, possible)))
            return Link(decision, question.attribute, question.rule)
        position = min(case.position, len(decision.rules))
        given = givens[position]
        return Link(decision, given, position) if self.is_open(given) else None

    def _link_of_membership(self, test: Has) -> Link | None:
        """Only the rules that could put this item into the list are tried."""
        decision = self.chain.giver[test.attribute]
        assert isinstance(decision, Model)
        givens, parts = decision.given_by_outcomes(test.attribute), self.case(decision).parts
        able = []
        for position, given in enumerate(givens):
            is_the_item = not self.is_open(given) and self.value_of(given) == test.value
            if is_the_item and parts[position]:
                return None
            if is_the_item or self.is_open(given):
                able.append(position)
        return next(self._open_parts(decision, test.attribute, able), None)

    def _open_parts(self, decision: Model, name: str, positions: Iterable[int]) -> Iterator[Link]:
        """Under `sum` or `all`, what these outcomes wait for."""
        case, givens = self.case(decision), decision.given_by_outcomes(name)
        for position in positions:
            if case.parts[position] is None:
                # Whether `otherwise` has a part hangs on every rule.
                for rule in [position] if position < len(decision.rules) else range(position):
                    yield from (
                        Link(decision, n, rule) for n in case.wanted(decision.conditions[rule])
                    )
            elif case.parts[position] and self.is_open(given := givens[position]):
                yield Link(decision, given, position)

    def _link_of_sum(self, decision: Model) -> Link | None:
        parts, start = self.case(decision).parts, decision.start_value
        labels = decision.given_by_outcomes(decision.name)
        # Each term that may be added, and whether it is sure to be.
        terms = [(labels[p], parts[p]) for p in range(len(decision.rules)) if parts[p] is not False]
        may_default = decision.default is not None and parts[-1] is not False
        terms.insert(0, (start, None if may_default else True))
        known = [(self.value_of(term), sure) for term, sure in terms if not self.is_open(term)]
        if any(sure and number is None for number, sure in known):
            return None
        positions = [p for p, label in enumerate(labels) if label != 0 or may_default]
        link = next(self._open_parts(decision, decision.name, positions), None)
        if link is None and self.is_open(start) and not may_default:
            link = Link(decision, start)
        fallback = [decision.default_label] if may_default else []
        has_all_terms = sum(number is not None for number, _ in known) == len(terms)
        if link and has_all_terms and not any(map(self.is_open, fallback)):
            others = tuple(map(self.value_of, fallback))
            self.prospects[decision.name] = Prospect(others, _bounds(known))
        return link


def _bounds(terms: Sequence[tuple[Any, bool | None]]) -> tuple[float, float]:
    """The least and the greatest sum from a start. Rounding keeps the order, so both are exact."""
    low = high = float(terms[0][0])
    for number, sure in terms[1:]:
        low += number if sure else min(number, 0)
        high += number if sure else max(number, 0)
    return low, high
