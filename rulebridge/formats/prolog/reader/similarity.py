"""The helpers that weigh several goals: at_least/2, and like/3 with its distances."""

from collections.abc import Callable
from functools import reduce

from rulebridge.formats.prolog.reader.steps import Steps
from rulebridge.formats.prolog.reader.terms import Compound, Term, Variable
from rulebridge.formats.prolog.reader.values import (
    CASE,
    Known,
    Score,
    constant,
    items,
    resolved,
    walked,
)
from rulebridge.formats.prolog.reader.ways import Way, one_or_other, succeeding
from rulebridge.formats.reading.constants import like, near, real, whole
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import AtLeast, Condition, Domain, Member, Value
from rulebridge.model import Term as Cost
from rulebridge.model.formulas import Reference


class Graded:
    """One call of either. `solve` gives the ways of a goal that is called once."""

    def __init__(self, steps: Steps, way: Way, solve: Callable[[Term, Way], list[Way]]) -> None:
        self._steps, self._way, self._solve = steps, way, solve

    def at_least(self, needed: Term, members: Term) -> list[Way]:
        weighed = [
            Member(self._condition(goal), whole(self._constant(weight), "a weight", 0))
            for weight, goal in map(self._pair, self._items(members))
        ]
        enough = AtLeast(whole(self._constant(needed), "the number needed", 0), tuple(weighed))
        return self._way.where(enough)

    def like(self, members: Term, threshold: Term, score: Term) -> list[Way]:
        found = [self._member(member) for member in self._items(members)]
        match walked(threshold, self._way.bound), walked(score, self._way.bound):
            case Compound("/", (p, q)), Variable() as result:
                similarity = like(found, self._constant(p), self._constant(q))
                return [self._way.binding(result, Score(similarity))]
        help = "write like(Members, P/Q, Score), where Score is the last argument of the head"
        raise Misfit("cannot tell this rule's score", help)

    def _condition(self, goal: Term, is_required: bool = False) -> Condition:
        """A goal that may fail without ending the call may leave its variables unbound."""
        start = self._way
        ways = self._solve(goal, start)
        outcomes = ways if ways and is_required else [start, *ways]
        self._way = Way(start.tests, reduce(one_or_other, (way.bound for way in outcomes)))
        return succeeding(ways, start)

    def _member(self, member: Term) -> Condition | Cost:
        match walked(member, self._way.bound):
            case Compound("required", (goal,)):
                return self._condition(goal, is_required=True)
            case Compound("trait", (weight, goal)):
                cases = ((self._condition(goal), 0),)
                return Cost(cases, whole(self._constant(weight), "a weight"))
            case Compound("graded", (weight, steps)) if self._items(steps):
                costs = tuple(
                    (self._condition(goal), real(self._constant(cost), "a cost"))
                    for cost, goal in map(self._pair, self._items(steps))
                )
                return Cost(costs, whole(self._constant(weight), "a weight"))
            case Compound("near", arguments) if len(arguments) == 5:
                return self._near(*resolved(arguments, self._way.bound))
        help = "write required/1, trait/2, graded/2 or near/5, as the comment on like/3 says"
        raise Misfit("cannot read a member of like/3", help)

    def _near(self, weight: Term, case: Term, name: Term, ranges: Term, widest: Term) -> Cost:
        match self._steps.value(name):
            case Known(Reference(attribute), Domain.NUMBER) if case == CASE and items(ranges):
                ends = map(_range, items(ranges))
                return near(attribute, ends, constant(widest), constant(weight))
        message = "near/5 needs the rule's case, an attribute that is a number, and a range"
        raise Misfit(message, "write it as the comment on like/3 says")

    def _constant(self, term: Term) -> Value:
        return constant(walked(term, self._way.bound))

    def _items(self, term: Term) -> tuple[Term, ...]:
        return items(walked(term, self._way.bound))

    def _pair(self, term: Term) -> tuple[Term, Term]:
        match walked(term, self._way.bound):
            case Compound("-", (number, goal)):
                return number, goal
        raise Misfit("a member here has no weight or cost", "write it like 1-(Goal)")


def _range(term: Term) -> list[Value]:
    if not isinstance(term, Compound) or term.indicator != "range/2":
        raise Misfit("near/5 needs a list of ranges", "write each like range(18, open)")
    return list(map(constant, term.args))
