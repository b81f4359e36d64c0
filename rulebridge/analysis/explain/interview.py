"""Which question comes next: the first, in the order of the rules, that can change the answer.

A question can do that if two rows agree with the answers so far, differ in nothing but its
attribute, and get different classes. When no question can, the answer is settled.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulebridge.analysis.explain.case import PartialRow, attribute_of, contenders, labels_of
from rulebridge.analysis.explain.moves import Moves
from rulebridge.analysis.logic import ListLogic, Lit, Space, logic_of
from rulebridge.model import FIRST, Default, Model, Row, Rule, Target, Value, tests_in

#: The solver's steps for one question. Where they do not settle a doubt, the question is asked.
_STEPS = 3_000_000
#: Under `closest`, how many rows are tried where there are too many to list.
_SAMPLE = 4000


@dataclass(frozen=True)
class Question:
    attribute: str
    #: The position of the rule that is being tried.
    rule: int


class Interview:
    """The questions of one flat decision, for its target or for the output `name`.

    Answers may be added from one question to the next, but not changed.
    """

    def __init__(self, decision: Model, name: str | None = None) -> None:
        name = decision.name if name is None else name
        #: The decision as a plain classifier, whose classes tell apart what it gives.
        self.model = as_classifier(decision, name)
        is_by_class = name == decision.name or decision.policy_in_effect is FIRST
        self._givens = None if is_by_class else (*decision.given_by_outcomes(name), None)

    @cached_property
    def _next(self) -> Callable[[PartialRow], Question | None]:
        return _next_graded if self.model.policy.is_graded else _Pair(self.model).next

    def next(self, answers: Row) -> Question | None:
        """None once the answer is settled."""
        unasked = self.model.inputs.keys() - answers.keys()
        return self.next_for(PartialRow(self.model, answers, unasked))

    def next_for(self, case: PartialRow) -> Question | None:
        if not case.unasked:
            return None
        question = self._next(case)
        if question is None and self._givens is not None:
            return _next_for_rule(case, self._givens)
        return question


def as_classifier(decision: Model, name: str) -> Model:
    """Without outputs. Under `first`, what the rules give for `name` takes the place of classes."""
    rules, default, target = decision.rules, decision.default, decision.target
    if decision.policy_in_effect is FIRST and (name != decision.name or target.is_number):
        givens = (*decision.given_by_outcomes(name), None)
        code = {given: place for place, given in enumerate(dict.fromkeys(givens))}
        rules = tuple(Rule(r.condition, code[g]) for r, g in zip(rules, givens, strict=False))
        default, target = Default(code[givens[len(rules)]]), Target(name, tuple(code.values()))
    elif not decision.outputs and decision.probability is None:
        return decision
    return Model(
        target,
        tuple(replace(rule, outputs=()) for rule in rules),
        default and replace(default, outputs=()),
        decision.policy,
        attributes=decision.attributes,
    )


def _next_for_rule(case: PartialRow, givens: Sequence[Value | None]) -> Question | None:
    """The class is settled, but its rules may differ in an output."""
    model = case.model
    labels = [*(outcome.label for outcome in model.outcomes), None]
    left = [position for position in case.candidates() if labels[position] == case.answer]
    rules = [position for position in left if position < len(model.rules)]
    if model.policy.is_graded:
        questions = _open_questions(case, rules)
    else:
        # The heaviest rule that fires decides, so none after one that is sure to fire can.
        rules.sort(key=lambda position: -model.rules[position].weight)
        if sure := [place for place, position in enumerate(rules) if case.parts[position]]:
            left = rules = rules[: sure[0] + 1]
        questions = (Question(n, p) for p in rules for n in case.wanted(model.conditions[p]))
    return next(questions, None) if len({givens[position] for position in left}) > 1 else None


class _Pair:
    """Two rows in one circuit, under `first` or `vote`."""

    def __init__(self, model: Model) -> None:
        one = Space(model)
        other = Space(model, circuit=one.circuit)
        self._circuit, self._axes = one.circuit, one.axes
        self._one, self._other = logic_of(one, model), logic_of(other, model)
        self._differ = -self._circuit.equal(self._one.answer, self._other.answer)
        self._tied = {name: axis.tied_to(other.axes[name]) for name, axis in one.axes.items()}
        self._idle: set[str] = set()

    def next(self, case: PartialRow) -> Question | None:
        circuit = self._circuit
        circuit.allow(_STEPS)
        known = [self._axes[n].among([self._axes[n].cell_of(v)]) for n, v in case.row.items()]
        known += self._settled(case)
        if circuit.possible([*known, -self._one.answers(case.answer)]) is False:
            return None
        for position, condition in enumerate(case.model.conditions):
            for name in dict.fromkeys(case.wanted(condition)):
                if name in self._idle:
                    continue
                apart = [*known, *(t for n, t in self._tied.items() if n != name), self._differ]
                if circuit.possible([*apart, *self._hangs_on(position)]) is not False:
                    return Question(name, position)
                if circuit.possible(apart) is False:
                    self._idle.add(name)
        return None

    def _settled(self, case: PartialRow) -> Iterator[Lit]:
        """The tests that both rows pass or fail, since earlier steps leave nothing else."""
        for condition in case.model.conditions if case.prospects else ():
            for test in tests_in(condition):
                if test.attribute in case.prospects and not case.is_open(test):
                    sign = 1 if case.holds(test) else -1
                    yield from (sign * row.space.holds(test) for row in (self._one, self._other))

    def _hangs_on(self, position: int) -> list[Lit]:
        """The rule counts for one row, and does not fire on the other."""
        one = self._one
        counts = one.decides(position) if isinstance(one, ListLogic) else one.fires[position]
        return [counts, -self._other.fires[position]]


def _next_graded(case: PartialRow) -> Question | None:
    model, left = case.model, contenders(case)
    if len(labels_of(model, left)) < 2:
        return None
    positions = [position for position in left if position < len(model.rules)]
    rivals = replace(model, rules=tuple(model.rules[position] for position in positions))
    influential, sure = _influential(PartialRow(rivals, case.row, case.unasked))
    questions = _open_questions(case, positions)
    chosen = (question for question in questions if question.attribute in influential)
    return None if sure and not influential else next(chosen if influential else questions, None)


def _open_questions(case: PartialRow, positions: list[int]) -> Iterator[Question]:
    for position in positions:
        rule = case.model.similarities[position]
        required = [] if rule.required is None else case.wanted(rule.required)
        if rule.required is None or case.holds(rule.required) is not False:
            names = [*required, *map(attribute_of, rule.terms)]
            yield from (Question(n, position) for n in names if n is not None and n in case.unasked)


def _influential(case: PartialRow) -> tuple[set[str], bool]:
    """Attributes that are seen to change the answer, and whether all rows were tried."""
    moves = Moves(case, Space(case.model), case.row, unusual=True)
    free = {i: each for i, each in enumerate(moves.options) if each.name in case.unasked}
    shape = [len(each) for each in free.values()]
    if math.prod(shape) <= moves.room:
        points = np.zeros((math.prod(shape), len(moves.options)), np.intp)
        points[:, list(free)] = np.indices(shape).reshape(len(free), len(points)).T
        grid = moves.answers(points).reshape(shape)
        found = {each.name for k, each in enumerate(free.values()) if np.ptp(grid, axis=k).any()}
        return found, not any(each.graded for each in free.values())
    rng, number = np.random.default_rng(0), max(min(_SAMPLE, moves.room) // len(free), 1)
    base, others = moves.drawn(number, rng), moves.drawn(number, rng)
    varied = [np.where(np.arange(len(moves.options)) == i, others, base) for i in free]
    first, *rest = moves.answers(np.vstack([base, *varied])).reshape(-1, number)
    pairs = zip(free.values(), rest, strict=True)
    return {each.name for each, answers in pairs if (answers != first).any()}, False
