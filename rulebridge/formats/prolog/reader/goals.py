"""The body of a rule as a condition, or as the distances of `like/3`.

A goal is never false or unknown: it succeeds some number of times, and `\\+` holds where that is 0.
"""

from collections.abc import Mapping, Sequence, Set
from itertools import product
from math import prod
from typing import NamedTuple

from rulebridge._support.diagnostics import quote, suggest
from rulebridge.formats.prolog.reader.terms import LIST, STRING, Compound, Term, Variable, operands
from rulebridge.formats.reading.expert import Nesting
from rulebridge.formats.reading.expert.constants import cell, like, near, real, whole
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import (
    AtLeast,
    Compare,
    Condition,
    Domain,
    Member,
    Missing,
    OneOf,
    Op,
    Similarity,
    Test,
    Value,
    all_of,
    map_tests,
)
from rulebridge.model import Term as Cost
from rulebridge.model.conditions import any_of
from rulebridge.model.tidy import ALWAYS, NEVER, complement, tidy

_ARITHMETIC = {"<": Op.LT, "=<": Op.LE, ">": Op.GT, ">=": Op.GE, "=:=": Op.EQ, "=\\=": Op.NE}
_ORDER = {"@<": Op.LT, "@=<": Op.LE, "@>": Op.GT, "@>=": Op.GE}
_IDENTITY = {"=": Op.EQ, "==": Op.EQ, "\\=": Op.NE, "\\==": Op.NE}
_COMPARISONS = _ARITHMETIC | _ORDER | _IDENTITY
_KNOWN = (
    "a rule may use value/3, comparisons, member/2, memberchk/2, number_in/2, at_least/2, "
    "once/1, `\\+` and `;`"
)
#: A rule that can succeed in more ways than this is refused, where each way counts.
_MOST_WAYS = 64


class _Binding(NamedTuple):
    attribute: str | None  # None if that depends on the path taken
    is_sure: bool


_Bindings = dict[Variable, _Binding]
#: A goal succeeds once for each of these that holds.
Ways = list[Condition]


class Body:
    """Reads the goals of one clause. With `counted`, it keeps apart the ways that they succeed."""

    def __init__(
        self, source: Source, domains: Mapping[str, Domain], case: Term, counted: bool = False
    ) -> None:
        self._domains, self._case, self._counted = domains, case, counted
        self._bound: _Bindings = {}
        self._nesting = Nesting(source)

    def ways(self, goals: Sequence[Term]) -> Ways:
        parts = [self._goal(goal) for goal in goals]
        if prod(map(len, parts)) > _MOST_WAYS:
            raise Misfit("this rule can vote many times over", "put each `;` inside once/1")
        return [all_of(way) for way in product(*parts)]

    def _once(self, goal: Term) -> Condition:
        counted, self._counted = self._counted, False
        (condition,) = self._goal(goal)
        self._counted = counted
        return condition

    def _optional(self, goal: Term) -> Condition:
        """A goal that may fail without ending the clause, and so may leave a variable unbound."""
        before = dict(self._bound)
        condition = self._once(goal)
        self._bound = _either([before, self._bound])
        return condition

    def _goal(self, goal: Term) -> Ways:
        if not isinstance(goal, Compound):
            raise Misfit("a variable or a number stands in place of a goal", _KNOWN)
        with self._nesting.into(goal.span):
            ways = self._meaning(goal)
        return ways if self._counted else [any_of(ways)]

    def _meaning(self, goal: Compound) -> Ways:
        match goal.name, goal.args:
            case "value", (case, own, value):
                return [self._lookup(self._attribute(case, own), value)]
            case operator, (left, right) if operator in _COMPARISONS:
                return [self._comparison(operator, left, right)]
            case ",", (_, _):
                return self.ways(list(operands(goal, ",")))
            case ";", (_, _):
                return self._choice(goal)
            case "once", (inner,):
                return [self._once(inner)]
            case "\\+" | "not", (inner,):
                before = dict(self._bound)
                condition = self._once(inner)
                self._bound = before
                present = {b.attribute for b in before.values() if b.is_sure and b.attribute}
                return [_failure(condition, present)]
            case "member" | "memberchk" | "number_in", (item, members):
                name, numeric = self._held(item), goal.name == "number_in"
                values = self._values(name, items(members), numeric)
                if goal.name == "member" and len(set(values)) < len(values):
                    return [OneOf(name, (value,)) for value in values]
                return [OneOf(name, values)]
            case "at_least", (needed, members):
                weighed = [
                    Member(self._optional(own), whole(weight, "a weight", 0))
                    for weight, own in map(_pair, items(members))
                ]
                return [AtLeast(whole(needed, "the number needed", 0), tuple(weighed))]
            case "true" | "fail" | "false", ():
                return [ALWAYS if goal.name == "true" else NEVER]
            case "!", ():
                raise Misfit("a cut changes which rules are tried", "delete it: rules need none")
            case "->" | "*->", (_, _):
                raise Misfit("cannot read if-then-else", "write a rule for each branch")
        raise Misfit(f"cannot read the goal {quote(goal.indicator.lstrip(LIST[0]))}", _KNOWN)

    def _choice(self, goal: Compound) -> Ways:
        before = self._bound
        afterwards: list[_Bindings] = []
        ways: Ways = []
        for branch in operands(goal, ";"):
            self._bound = dict(before)
            ways += self._goal(branch)
            afterwards.append(self._bound)
        self._bound = _either(afterwards)
        return ways

    def _attribute(self, case: Term, name: Term) -> str:
        if case != self._case:
            help = "pass the variable that is the second argument of the rule's head"
            raise Misfit("this is not given the rule's case", help)
        if (text := atom(name)) not in self._domains:
            raise Misfit(
                f"the attribute {quote(text)} has no attribute_type/2 fact",
                f"add one if it is new; {suggest(text, self._domains, 'attributes')}",
            )
        return text

    def _lookup(self, name: str, value: Term) -> Condition:
        if not isinstance(value, Variable):
            return OneOf(name, self._values(name, [value], numeric=False))
        binding = self._bound.get(value)
        if value == self._case or (binding and binding.attribute != name):
            message = f"{quote(value.name)} already stands for something other than {quote(name)}"
            raise Misfit(message, "give each attribute its own variable")
        self._bound[value] = _Binding(name, True)
        return Missing(name, negated=True)

    def _held(self, term: Term) -> str:
        """The attribute whose value a variable has."""
        if not isinstance(term, Variable):
            help = "look the attribute up with value/3, and compare its variable with a constant"
            raise Misfit("this does not test one attribute against a constant", help)
        attribute, is_sure = self._bound.get(term, (None, False))
        if attribute is None or not is_sure:
            message = f"{quote(term.name)} may be unbound here"
            raise Misfit(message, f"put value(Case, NAME, {term.name}) just before this test")
        return attribute

    def _comparison(self, operator: str, left: Term, right: Term) -> Condition:
        op = _COMPARISONS[operator]
        if not isinstance(left, Variable):
            left, op, right = right, op.mirrored, left
        name = self._held(left)
        if operator in _ORDER and self._domains[name] is not Domain.DATE:
            help = "use <, =<, > or >= on a number, and memberchk/2 on text"
            raise Misfit(f"{quote(operator)} is read only on dates", help)
        values = self._values(name, [right], numeric=operator in _ARITHMETIC)
        if op in (Op.EQ, Op.NE):
            return OneOf(name, values, op is Op.NE)
        return Compare(name, op, cell(name, self._domains[name], values[0] if values else ""))

    def _values(self, name: str, terms: Sequence[Term], numeric: bool) -> tuple[Value, ...]:
        """Without `''`, which no value equals. `numeric` tells arithmetic from unification."""
        domain = self._domains[name]
        if numeric:
            self._require_number(name)
        constants = [constant(term, domain is Domain.BOOLEAN) for term in terms]
        values = tuple(cell(name, domain, c) for c in constants if numeric or c != "")
        if domain is not Domain.NUMBER or numeric:
            return values
        for value in values:
            if isinstance(value, int) or value == 0:
                other = f"the whole number {value}" if isinstance(value, int) else "both zeros"
                message = f"{quote(name)} arrives as a float, which does not unify with {other}"
                raise Misfit(message, "compare numbers with =:=, =\\= or number_in/2")
        return values

    def _require_number(self, name: str) -> None:
        if self._domains[name] is not Domain.NUMBER:
            help = "use == or memberchk/2 on text and @< on dates, or change its attribute_type/2"
            raise Misfit(f"this is arithmetic, and {quote(name)} is not declared a number", help)

    def score(self, goal: Term, result: Term) -> Similarity:
        """The last goal of a rule under `closest`, which must bind `result`."""
        match goal:
            case Compound("like", (members, Compound("/", (p, q)), Variable() as own)):
                found = [self._member(member) for member in items(members)]
                if own == result and own != self._case and own not in self._bound:
                    return like(found, p, q)
        help = "end it with like(Members, P/Q, Score), where Score is the last argument of its head"
        raise Misfit("cannot tell this rule's score", help)

    def _member(self, member: Term) -> Condition | Cost:
        match member:
            case Compound("required", (goal,)):
                return self._once(goal)
            case Compound("trait", (weight, goal)):
                return Cost(((self._optional(goal), 0),), whole(weight, "a weight"))
            case Compound("graded", (weight, steps)) if items(steps):
                pairs = map(_pair, items(steps))
                cases = tuple((self._optional(own), real(cost, "a cost")) for cost, own in pairs)
                return Cost(cases, whole(weight, "a weight"))
            case Compound("near", (weight, case, own, ranges, widest)) if items(ranges):
                name = self._attribute(case, own)
                self._require_number(name)
                return near(name, map(_range, items(ranges)), widest, weight)
        help = "write required/1, trait/2, graded/2 or near/5, as the comment on like/3 says"
        raise Misfit("cannot read a member of like/3", help)


def _failure(success: Condition, present: Set[str]) -> Condition:
    """Where a goal fails, among the rows in which the `present` attributes have a value."""

    def settled(test: Test) -> Condition:
        if isinstance(test, Missing) and test.attribute in present:
            return ALWAYS if test.negated else NEVER
        return test

    return tidy(map_tests(complement(success), settled))


def _either(paths: Sequence[_Bindings]) -> _Bindings:
    """What is known of the variables when any one of `paths` was taken."""
    merged = {}
    for variable in {variable for path in paths for variable in path}:
        own = [path[variable] for path in paths if variable in path]
        agreed = len({binding.attribute for binding in own}) == 1
        is_sure = len(own) == len(paths) and all(binding.is_sure for binding in own)
        merged[variable] = _Binding(own[0].attribute if agreed else None, is_sure)
    return merged


def _pair(term: Term) -> tuple[Term, Term]:
    if not isinstance(term, Compound) or term.indicator != "-/2":
        raise Misfit("a member here has no weight or cost", "write it like 1-(Goal)")
    return term.args[0], term.args[1]


def _range(term: Term) -> list[Value]:
    if not isinstance(term, Compound) or term.indicator != "range/2":
        raise Misfit("near/5 needs a list of ranges", "write each like range(18, open)")
    return list(map(constant, term.args))


def items(term: Term) -> tuple[Term, ...]:
    if not isinstance(term, Compound) or term.name != LIST:
        raise Misfit("a whole list must stand here", "write it out, like [a, b]")
    return term.args


def constant(term: Term, boolean: bool = False) -> Value:
    """A number or an atom. With `boolean`, `true` and `false` are that."""
    if isinstance(term, Variable):
        help = "write a constant; an atom that starts with a capital needs single quotes"
        raise Misfit(f"the variable {quote(term.name)} stands where a constant must", help)
    if not isinstance(term, Compound):
        return term
    if term.name == STRING:
        raise Misfit("text in double quotes is no atom, and equals none", "use single quotes")
    if term.args or term.name.startswith("\0"):
        raise Misfit("a number or an atom must stand here", "write out the value itself")
    return term.name == "true" if boolean and term.name in ("true", "false") else term.name


def atom(term: Term) -> str:
    if not isinstance(text := constant(term), str):
        raise Misfit(f"the name {quote(text)} is a number", "put it in single quotes")
    return text
