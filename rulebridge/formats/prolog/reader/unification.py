"""Unification. Where a term depends on the row, it becomes a test."""

from collections.abc import Sequence

from rulebridge._support.diagnostics import Span, quote
from rulebridge.formats.prolog.reader.terms import (
    LIST,
    PARTIAL_LIST,
    Compound,
    Symbol,
    Term,
    Variable,
)
from rulebridge.formats.prolog.reader.values import (
    Bag,
    Known,
    Listed,
    Unsure,
    constant,
    fixed,
    is_float,
    misplaced,
    shape,
    walked,
)
from rulebridge.formats.prolog.reader.ways import Way, failing
from rulebridge.formats.reading.constants import cell
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import attribute_of, compare, formula_of, has
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import Condition, Domain, OneOf, Op
from rulebridge.model.tidy import NEVER, both, either, tidy


class Unifier:
    def __init__(self, source: Source, place: Span) -> None:
        self._source, self._place = source, place

    def each(self, lefts: Sequence[Term], rights: Sequence[Term], way: Way) -> list[Way]:
        ways = [way]
        for left, right in zip(lefts, rights, strict=True):
            if not (ways := self.unify(left, right, ways[0])):
                break
        return ways

    def unify(self, left: Term, right: Term, way: Way) -> list[Way]:
        """One way, or none. Of two unbound variables, it binds the left."""
        left, right = walked(left, way.bound), walked(right, way.bound)
        if isinstance(left, Unsure) or isinstance(right, Unsure):
            return [_made_sure(left, right, way)]
        if isinstance(left, Variable):
            return [way if left == right else way.binding(left, right)]
        if isinstance(right, Variable):
            return [way.binding(right, left)]
        left, right = fixed(left), fixed(right)
        if isinstance(left, Compound) and isinstance(right, Compound):
            return self._structures(left, right, way)
        if shape(left) == shape(right):
            return [way]
        if not isinstance(left, Symbol):
            left, right = right, left
        if isinstance(left, Known):
            return way.where(self._equality(left, right))
        if isinstance(left, Bag | Listed):
            return _emptiness(left, right, way)
        if isinstance(left, Symbol):
            raise misplaced(left, "a number or an atom")
        return []

    def _structures(self, left: Compound, right: Compound, way: Way) -> list[Way]:
        if right.name == PARTIAL_LIST:
            left, right = right, left
        if left.name == PARTIAL_LIST and right.name in (LIST, PARTIAL_LIST):
            size = len(left.args) - 1
            if right.name == PARTIAL_LIST:
                raise misplaced(right, "a whole list, like [a, b],")
            rest = Compound(LIST, right.args[size:], right.start)
            right = Compound(PARTIAL_LIST, (*right.args[:size], rest), right.start)
        is_alike = left.name == right.name and len(left.args) == len(right.args)
        return self.each(left.args, right.args, way) if is_alike else []

    def _equality(self, known: Known, other: Term) -> Condition:
        name = attribute_of(formula_of(known.operand))
        if not isinstance(other, Known):
            if (value := constant(other, known.domain is Domain.BOOLEAN)) == "":
                return NEVER
            # Without this, a recursive look-up in a table would never end.
            if isinstance(name, Local) and known.classes and value not in known.classes:
                return NEVER
            value = cell(name, known.domain, value)
            self._check_numbers(name, known, other)
            return OneOf(name, (value,))
        if known.domain is not other.domain:
            message = f"this compares a value of the type {known.domain} with one of {other.domain}"
            raise Misfit(message, "give each attribute its own variable")
        self._check_numbers(name, known, other)
        if known.domain is Domain.BOOLEAN:
            names = name, attribute_of(formula_of(other.operand))
            return either(both(OneOf(own, (truth,)) for own in names) for truth in (True, False))
        return tidy(compare(known.operand, Op.EQ, other.operand).true)

    def _check_numbers(self, name: str, known: Known, other: Term) -> None:
        if known.domain is not Domain.NUMBER:
            return
        if is_float([known, other]) is None:
            message = "an integer does not unify with a float, and this may have one of each"
            if known.is_float and isinstance(other, int):
                message = f"{quote(name)} arrives as a float, which does not unify with the whole "
                message += f"number {other}"
            raise Misfit(message, "compare numbers with =:=, =\\= or number_in/2")
        if known.is_float and (isinstance(other, Known) or other == 0):
            message = "unification tells 0.0 from -0.0, and rules do not; =:= is as in rules"
            self._source.caveat(self._place, message)


def _made_sure(left: Term, right: Term, way: Way) -> Way:
    """A variable that is either unbound or has some value can be unified with just that."""
    unsure, other = (left, right) if isinstance(left, Unsure) else (right, left)
    assert isinstance(unsure, Unsure)
    if shape(unsure.value) != shape(other):
        raise misplaced(unsure, "a value")
    return way.binding(unsure.variable, other)


def _emptiness(collected: Bag | Listed, pattern: Term, way: Way) -> list[Way]:
    if isinstance(collected, Bag):
        some = either(condition for condition, _ in collected.items)
    elif collected.classes:
        some = either(tidy(has(collected.name, label).true) for label in collected.classes)
    else:
        raise misplaced(collected, "a list of classes")
    if shape(pattern) == (LIST,):
        return failing(way.where(some), way)
    message = "a list that depends on the row can be unified only with []"
    raise Misfit(message, "ask for its items with memberchk/2")
