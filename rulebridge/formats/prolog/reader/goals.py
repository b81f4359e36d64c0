"""Running goals on a row that is not known: the control constructs, and calls of predicates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rulebridge._support.diagnostics import Span
from rulebridge.formats.prolog.reader.calls import Calls
from rulebridge.formats.prolog.reader.primitives import HELPERS, STANDARD, Primitive
from rulebridge.formats.prolog.reader.program import Entry, Program
from rulebridge.formats.prolog.reader.similarity import Graded
from rulebridge.formats.prolog.reader.steps import Steps, is_only_a_guard, unless_blank
from rulebridge.formats.prolog.reader.terms import (
    LIST,
    Compound,
    Term,
    Variable,
    operands,
    subterms,
)
from rulebridge.formats.prolog.reader.unification import Unifier
from rulebridge.formats.prolog.reader.values import (
    Bag,
    Blank,
    Known,
    Opaque,
    Unsure,
    domain_given,
    is_float,
    misplaced,
    operand_of,
    resolved,
    walked,
)
from rulebridge.formats.prolog.reader.ways import (
    START,
    Unless,
    Way,
    after_cuts,
    agree,
    failing,
    first,
    joined,
    merged,
    one_or_other,
)
from rulebridge.formats.reading.expert import NestedBudget
from rulebridge.formats.reading.formulas import call, missing
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Domain
from rulebridge.model.formulas import Function
from rulebridge.model.tidy import ALWAYS, negation

#: The goals that take other goals, apart from `call/N` and the helpers of the export.
CONTROL = {
    *(",/2", ";/2", "|/2", "->/2", "\\+/1", "not/1", "once/1", "forall/2"),
    *("!/0", "true/0", "fail/0", "false/0", "findall/3", "aggregate_all/3"),
}
#: By how many one goal may multiply the ways of those before it.
_MOST_WAYS = 5000


class Mode(NamedTuple):
    """What matters to the goals around a goal."""

    #: The terms that they still use.
    later: tuple[Term, ...] = ()
    #: Whether each success counts, as under `vote`.
    counted: bool = False


class Solver:
    """Each method gives the ways in which a goal may succeed, starting from the way so far."""

    def __init__(self, program: Program, steps: Steps) -> None:
        self.steps, self.source, self._program = steps, program.source, program
        self.calls = Calls(program, steps, self.clause)
        self._budget = NestedBudget(self.source)

    def clause(self, entry: Entry, arguments: Sequence[Term], counted: bool) -> list[Way]:
        """The ways of one clause, and its cuts. The arguments share no variable with it."""
        with self.source.at(entry.span):
            ways = Unifier(self.source, entry.span).each(entry.head.args, arguments, START)
            return self._all(entry.goals, ways[0], Mode(tuple(arguments), counted)) if ways else []

    def _all(self, goals: Sequence[Term], start: Way, mode: Mode) -> list[Way]:
        """Solve a conjunction. Merging after each goal keeps the ways from multiplying."""
        ways = [start]
        for position, goal in enumerate(goals):
            own = Mode((*goals[position + 1 :], *mode.later), mode.counted)
            ways = merged(self._after(ways, goal, own), start, own.later, mode.counted)
        return ways

    def _after(self, ways: Sequence[Way], goal: Term, mode: Mode) -> list[Way]:
        ends: list[Way] = []
        for way in ways:
            ends += [way] if way.is_cut else self._solve(goal, way, mode)
            if len(ways) > 1 and len(ends) > len(ways) + _MOST_WAYS:
                raise Misfit("there are too many ways in which this may succeed", "simplify it")
        return ends

    def _solve(self, goal: Term, way: Way, mode: Mode) -> list[Way]:
        if not isinstance(goal, Compound):
            return self._called(goal, (), way, mode)
        with self.source.at(goal.span), self._budget.inside(goal.span):
            if goal.indicator in CONTROL:
                return self._control(goal, way, mode)
            return self._simple(goal, way, mode)

    def _simple(self, goal: Compound, way: Way, mode: Mode) -> list[Way]:
        helper = self._program.helper(goal.indicator)
        if helper in ("at_least/2", "like/3"):
            later = (goal, *mode.later)
            graded = Graded(self.steps, way, lambda own, start: self._any(own, start, later))
            return graded.like(*goal.args) if helper == "like/3" else graded.at_least(*goal.args)
        if goal.name == "call" and goal.args:
            return self._called(goal.args[0], goal.args[1:], way, mode)
        arguments = resolved(goal.args, way.bound)
        if method := HELPERS.get(helper or "") or STANDARD.get(goal.indicator):
            return method(Primitive(self.steps, goal.span, way, mode.counted), *arguments)
        return self.calls.call(goal, arguments, way, mode.counted)

    def _called(self, goal: Term, more: Sequence[Term], way: Way, mode: Mode) -> list[Way]:
        """A cut inside `call/N` acts only there."""
        goal = walked(goal, way.bound)
        if not isinstance(goal, Compound):
            raise misplaced(goal, "a goal")
        return after_cuts(self._solve(goal._replace(args=(*goal.args, *more)), way, mode), way)

    def _any(self, goal: Term, way: Way, later: Sequence[Term]) -> list[Way]:
        """The ways of a goal of which only the first success counts."""
        ways = self._called(goal, (), way, Mode(tuple(later)))
        return merged(ways, way, later, counted=False)

    def _control(self, goal: Compound, way: Way, mode: Mode) -> list[Way]:
        match goal.name, goal.args:
            case ",", _:
                return self._all(list(operands(goal, ",")), way, mode)
            case ";" | "|", (Compound("->", (condition, then)), otherwise):
                return self._either(condition, then, otherwise, way, mode)
            case ";" | "|", _:
                return [end for own in _branches(goal) for end in self._solve(own, way, mode)]
            case "->", (condition, then):
                return self._if(condition, then, Compound("fail", (), goal.start), way, mode)
            case "once", (inner,):
                return first(self._any(inner, way, mode.later), way)
            case "\\+" | "not", (inner,):
                return failing(self._any(inner, way, ()), way)
            case "forall", (each, inner):
                unmet = Compound("\\+", (inner,), goal.start)
                counterexample = Compound(",", (each, unmet), goal.start)
                return failing(self._any(counterexample, way, ()), way)
            case "!", _:
                return [way, way._replace(is_cut=True)]
            case "true" | "fail" | "false", _:
                return [way] if goal.name == "true" else []
            case "findall", (template, inner, result):
                bag = self._collected(template, inner, way)
                return Unifier(self.source, goal.span).unify(result, bag, way)
            case "aggregate_all", (Compound("count", ()), inner, result):
                counting = Primitive(self.steps, goal.span, way, counted=False)
                return counting.length(self._collected(1, inner, way), result)
            case "aggregate_all", (Compound("sum", (template,)), inner, result):
                adding = Primitive(self.steps, goal.span, way, counted=False)
                return adding.total(self._collected(template, inner, way), result)
        raise Misfit("rules can aggregate only a count or a sum", "write count, or sum(Number)")

    def _collected(self, template: Term, goal: Term, start: Way) -> Term:
        """The list that findall/3 gives."""
        ways = self._called(goal, (), start, Mode((template,), counted=True))
        found = [
            (joined(way.since(start)), _without_variables(*resolved([template], way.bound)))
            for way in merged(ways, start, [template], counted=True)
        ]
        if all(condition == ALWAYS for condition, _ in found):
            return Compound(LIST, tuple(item for _, item in found), 0)
        return Bag(tuple(found))

    def _if(self, condition: Term, then: Term, otherwise: Term, way: Way, mode: Mode) -> list[Way]:
        ways = self._any(condition, way, (then, *mode.later))
        ends = self._after(first(ways, way), then, mode)
        return ends + self._after(failing(ways, way), otherwise, mode)

    def _either(
        self, condition: Term, then: Term, otherwise: Term, way: Way, mode: Mode
    ) -> list[Way]:
        """An if-then-else. One that gives a value, or else another, becomes `if_missing`."""
        result = _assigned(condition, then, otherwise)
        if (
            result is None
            or result not in way.bound
            or any(result in subterms(own) for own in way.bound.values())
        ):
            ways = self._if(condition, then, otherwise, way, mode)
            return _fallback(merged(ways, way, mode.later, mode.counted), way)
        # The export gives one variable to an `if_missing`, however often a rule has it. So the
        # variable is worked out afresh, and then unified with the value that it had.
        unbound = Way(way.tests, {v: own for v, own in way.bound.items() if v != result})
        ends = self._either(
            condition, then, otherwise, unbound, mode._replace(later=(result, *mode.later))
        )
        unifier, earlier = Unifier(self.source, Span(0, 0)), way.bound[result]
        return [
            same
            for end in ends
            for same in unifier.unify(earlier, end.bound[result], end.binding(result, earlier))
        ]


def _branches(goal: Term) -> Iterator[Term]:
    """The alternatives of a disjunction, of which the last may be an if-then-else."""
    while isinstance(goal, Compound) and goal.indicator in (";/2", "|/2"):
        branch, rest = goal.args
        if isinstance(branch, Compound) and branch.indicator == "->/2":
            break
        yield branch
        goal = rest
    yield goal


def _assigned(condition: Term, then: Term, otherwise: Term) -> Variable | None:
    """The variable that each branch ends by binding, if nothing else has it, and nothing cuts."""
    last = list(operands(otherwise, ","))[-1]
    match then, last:
        case Compound("=" | "is", (Variable() as one, _)), Compound("=" | "is", (other, _)):
            parts = [part for own in (condition, then, otherwise) for part in subterms(own)]
            cuts = any(isinstance(part, Compound) and part.name == "!" for part in parts)
            return one if one == other and parts.count(one) == 2 and not cuts else None
    return None


def _fallback(ways: list[Way], start: Way) -> list[Way]:
    """One way for two, if the first only looks for a value, and the second has another for it."""
    if len(ways) != 2 or ways[0].is_cut or ways[1].is_cut:
        return ways
    found, lacking = (way.since(start) for way in ways)
    if not lacking or not isinstance(lacking[0], Unless) or lacking[0].tests != found:
        return ways
    one, other = (way.bound for way in ways)
    differing = [v for v in one if v in other and not agree(one[v], other[v])]
    if len(differing) != 1:
        return ways
    value, spare = walked(differing[0], one), walked(differing[0], other)
    if not isinstance(value, Known) or not is_only_a_guard(found, value):
        return ways
    if not is_only_a_guard(lacking[1:], spare):
        return ways
    bound = one_or_other(one, other)
    if unless_blank(spare) is None:
        return [Way(start.tests, {**bound, differing[0]: Blank(value)})]
    if value.domain not in (Domain.NUMBER, Domain.DATE) or not domain_given([value, spare]):
        return ways
    formula = call(Function.IF_MISSING, value.operand, operand_of(spare, value.domain))
    known = Known(
        formula, value.domain, is_float([value, spare]) if value.domain is Domain.NUMBER else True
    )
    way = Way(start.tests, {**bound, differing[0]: known})
    return way.where(negation(missing(formula))) if lacking[1:] else [way]


def _without_variables(term: Term) -> Term:
    """The variables in a collected item are copies."""
    is_open = any(isinstance(part, Variable | Unsure) for part in subterms(term))
    return Opaque("an item that is not bound") if is_open else term
