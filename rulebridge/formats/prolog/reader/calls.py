"""Calls of the user's own predicates. Those that plainly are a step of rule text become one.

    limit(60).                                  let limit = 60
    senior(Case) :- ...                         let senior = ...
    risk(Case, high), as a goal                 let risk_high = ...
    risk(Case, Risk), if it has one answer      target risk: {high, ...}

Any other is written out where it is called.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.prolog.reader.program import Entry, Program
from rulebridge.formats.prolog.reader.steps import Steps, unless_blank
from rulebridge.formats.prolog.reader.terms import Compound, Term, Variable, subterms
from rulebridge.formats.prolog.reader.values import (
    CASE,
    PASSED,
    Known,
    Unsure,
    constant,
    domain_given,
    is_atom,
    misplaced,
    resolved,
    shape,
    value_in,
)
from rulebridge.formats.prolog.reader.ways import (
    START,
    Tests,
    Way,
    after_cuts,
    are_exclusive,
    merged,
    succeeding,
)
from rulebridge.formats.reading.formulas import missing
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Domain
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS, NEVER, negation, tidy

#: The argument in which a predicate is asked for its value.
RESULT = Variable(PASSED, 0)

_MOST_RECURSIONS, _MOST_CALLS = 12, 50


class _Run(NamedTuple):
    ways: list[Way]
    #: The clauses that may succeed.
    clauses: list[Span]


class Calls:
    """A call is solved apart from its caller, and only once for the same arguments."""

    def __init__(
        self,
        program: Program,
        steps: Steps,
        clause: Callable[[Entry, Sequence[Term], bool], list[Way]],
    ) -> None:
        self._program, self._steps, self._clause = program, steps, clause
        #: Whether to make steps. A member of `like` can test only what a row has.
        self.makes_steps = True
        #: What stands in for a predicate of the export. It takes the arguments and the way so far.
        self.provided: dict[str, Callable[[Sequence[Term], Way], list[Way]]] = {}
        #: The predicates whose calls have not yet returned.
        self._open: list[str] = []
        #: The ways of each call and, under a shorter key, those through its step if it has one.
        self._known: dict[tuple[Hashable, ...], list[Way]] = {}

    def call(self, goal: Compound, arguments: list[Term], way: Way, counted: bool) -> list[Way]:
        for part in (part for own in arguments for part in subterms(own)):
            if isinstance(part, Unsure):
                raise misplaced(part, "a value")
        if goal.indicator in self.provided:
            return self.provided[goal.indicator](arguments, way)
        # The clauses get variables of their own, so that nothing in them needs renaming.
        free = _variables(arguments)
        copies = [Variable(PASSED, number) for number, _ in enumerate(free)]
        inner = [_renamed(own, dict(zip(free, copies, strict=True))) for own in arguments]
        ways = []
        for found in self._ways(goal.indicator, inner, counted):
            values = resolved(copies, found.bound)
            bound = {
                variable: _returned(variable, value)
                for variable, copy, value in zip(free, copies, values, strict=True)
                if value != copy
            }
            ways.append(Way((*way.tests, *found.tests), {**way.bound, **bound}))
        return ways

    def answers(self, indicator: str, arguments: Sequence[Term]) -> list[tuple[Tests, Term]]:
        """Each value that a predicate may give for `RESULT`, with its tests."""
        ways = self._run(indicator, arguments, counted=False).ways
        return [(way.tests, value_in(way.bound, RESULT)) for way in ways]

    def forget(self) -> None:
        """Read each call that is given the case afresh."""
        self._known = {key: own for key, own in self._known.items() if shape(CASE) not in key}

    def _run(self, indicator: str, arguments: Sequence[Term], counted: bool) -> _Run:
        if self._open.count(indicator) > _MOST_RECURSIONS:
            message = f"{quote(indicator)} is recursive, and does not end within a few calls"
            raise Misfit(message, "write out each case, or list what it finds as facts")
        if len(self._open) > _MOST_CALLS:
            message = f"these calls are nested more than {_MOST_CALLS} deep"
            raise Misfit(message, "write some of the predicates out where they are called")
        entries = self._program.clauses(indicator, arguments)
        self._open.append(indicator)
        each = [(entry.span, self._clause(entry, arguments, counted)) for entry in entries]
        self._open.pop()
        ways = after_cuts((way for _, own in each for way in own), START)
        return _Run(ways, [span for span, own in each if own])

    def _ways(self, indicator: str, arguments: Sequence[Term], counted: bool) -> list[Way]:
        key = (self.makes_steps, indicator, *map(shape, arguments))
        if (counted, *key) not in self._known:
            run, free = self._run(indicator, arguments, counted), _variables(arguments)
            ways = None
            # A step stands for one success.
            if self.makes_steps and run.ways and len(free) < 2:
                is_single = not (counted or free) or are_exclusive([w.tests for w in run.ways])
                if is_single and key not in self._known:
                    make = self._value if free else self._condition
                    self._known[key] = make(_step_name(indicator, arguments), arguments, run)
                ways = self._known[key] if is_single else None
            self._known[counted, *key] = ways or merged(run.ways, START, free, counted)
        return self._known[counted, *key]

    def _value(self, name: str, _: Sequence[Term], run: _Run) -> list[Way]:
        """Make a step of a predicate that gives a value. A named constant keeps its value too."""
        answers = [(way.tests, value_in(way.bound, RESULT)) for way in run.ways]
        values = [value for _, value in answers]
        if not _deserves_step(values):
            return []
        known = self._steps.of_values(self._steps.local(name), answers, run.clauses)
        if len(values) == 1 and not isinstance(values[0], Known) and not run.ways[0].tests:
            return [START.binding(RESULT, replace(known, fixed=values[0]))]
        return START.binding(RESULT, known).where(negation(missing(known.operand)))

    def _condition(self, name: str, arguments: Sequence[Term], run: _Run) -> list[Way]:
        """A condition on the case gets a name, unless it is also given numbers or values."""
        if CASE not in arguments or not all(own == CASE or is_atom(own) for own in arguments):
            return []
        condition = succeeding(run.ways, START)
        if tidy(condition) in (ALWAYS, NEVER):
            return []
        return START.where(self._steps.of_condition(name, condition, run.clauses))


def _variables(terms: Sequence[Term]) -> list[Variable]:
    parts = (part for term in terms for part in subterms(term))
    return list(dict.fromkeys(part for part in parts if isinstance(part, Variable)))


def _renamed(term: Term, names: dict[Variable, Variable]) -> Term:
    if isinstance(term, Compound) and names:
        return term._replace(args=tuple(_renamed(own, names) for own in term.args))
    return names[term] if isinstance(term, Variable) else term


def _returned(variable: Variable, value: Term) -> Term:
    """What a call leaves in a variable. It cannot leave variables of its own there."""
    if any(isinstance(part, Variable | Unsure) for part in subterms(value)):
        return Unsure(variable, None)
    return value


def _step_name(indicator: str, arguments: Sequence[Term]) -> str:
    """`threshold_age` for threshold(age, T)."""
    words = (str(constant(own)) for own in arguments if is_atom(own))
    return "_".join([indicator.rpartition("/")[0], *words])


def _deserves_step(values: Sequence[Term]) -> bool:
    """A number or a date, unless it is a mere copy; or a choice among atoms."""
    domain = domain_given(values)
    if domain is None or any(unless_blank(own) is None for own in values):
        return False
    if len(values) > 1:
        return domain is Domain.NUMBER or (domain is not Domain.DATE and all(map(is_atom, values)))
    is_copy = isinstance(values[0], Known) and isinstance(values[0].operand, Reference)
    return domain in (Domain.NUMBER, Domain.DATE) and not is_copy
