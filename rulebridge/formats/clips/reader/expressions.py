"""The tests of an ordinary production as conditions. A missing value is nil."""

from collections.abc import Callable, Iterable, Sequence, Set
from functools import partial
from itertools import pairwise
from typing import NamedTuple, cast

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import Form, Item, String, is_variable
from rulebridge.formats.clips.reader.scope import Note, Scope
from rulebridge.formats.reading.expert import MAX_DEPTH
from rulebridge.formats.reading.expert.constants import Misfit, real, whole
from rulebridge.formats.reading.expert.meaning import joined
from rulebridge.model import (
    And,
    AtLeast,
    Compare,
    Condition,
    Domain,
    Member,
    Missing,
    OneOf,
    Op,
    Or,
    Test,
)
from rulebridge.model.tidy import ALWAYS, NEVER, negation, present_in

OPERATORS = {"<": Op.LT, "<=": Op.LE, ">": Op.GT, ">=": Op.GE, "=": Op.EQ, "<>": Op.NE}
_GUARDS = {
    "is-number": Domain.NUMBER,
    "numberp": Domain.NUMBER,
    "is-date": Domain.DATE,
    "is-calendar-day": Domain.DATE,
    "is-boolean": Domain.BOOLEAN,
    "stringp": Domain.TEXT,
}
_OURS = {*(name for name in _GUARDS if name.startswith("is-")), "is-missing", "one-of", "none-of"}
_KNOWN = (
    "a test may use and, or, not (the first two with two parts or more), comparisons, eq, neq, "
    "member$, one-of, none-of, is-number and is-missing"
)


class Truth(NamedTuple):
    """Where an expression is true, and where it is false. Elsewhere it raises an error."""

    true: Condition
    false: Condition

    @property
    def flipped(self) -> "Truth":
        return Truth(self.false, self.true)


#: A part of a condition, to be read once it is known which attributes have a value by then.
Part = Callable[[Set[str]], Truth]


def every(parts: Iterable[Part], present: Set[str]) -> Truth:
    """CLIPS stops at the first part that is false, so each guards those after it."""
    truths, known = [], set(present)
    for part in parts:
        truths.append(part(known))
        known |= present_in(truths[-1].true)
    return Truth(joined(And, [t.true for t in truths]), joined(Or, [t.false for t in truths]))


def some(parts: Iterable[Part], present: Set[str]) -> Truth:
    return every(map(opposite, parts), present).flipped


def opposite(part: Part) -> Part:
    return lambda present: part(present).flipped


def two_valued(test: Test, present: Set[str]) -> Truth:
    """A test that is simply false on nil."""
    if isinstance(test, Missing) or test.attribute in present:
        return Truth(test, negation(test))
    return Truth(test, Or((negation(test), Missing(test.attribute))))


class Expressions:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._depth = 0

    def part(self, item: Item) -> Part:
        return partial(self.truth, item)

    def truth(self, item: Item, present: Set[str] = frozenset()) -> Truth:
        if item in ("TRUE", "FALSE"):
            return Truth(ALWAYS, NEVER) if item == "TRUE" else Truth(NEVER, ALWAYS)
        if not isinstance(item, Form):
            # On a bare variable in `and` or `or`, versions 6.30 and 6.40 give different answers.
            raise Misfit("a value stands in place of a test", "write it like (eq ?variable TRUE)")
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH:
                raise Misfit(f"this is nested more than {MAX_DEPTH} deep", "split the rule")
            truth = self._call(item, present)
        except Misfit as error:
            raise self.scope.program.source.error(item.span, *error.args) from None
        self._depth -= 1
        return truth

    def _call(self, form: Form, present: Set[str]) -> Truth:
        scope, function = self.scope, form.head
        if function in _OURS:
            scope.require(function)
        match form[1:]:
            case [variable] if function in _GUARDS:
                name = scope.held(variable, _GUARDS[function])
                if function == "stringp":
                    scope.note(Note.STRICT)
                elif function == "numberp" and name not in present:
                    scope.note(Note.NAN)
                return two_valued(Missing(name, negated=True), present)
            case [_, _, *_] if function in OPERATORS:
                return self._comparison(OPERATORS[function], form[1:], present)
            case [_, _, *_] if function in ("and", "or"):
                return (every if function == "and" else some)(map(self.part, form[1:]), present)
            case [inner] if function == "not":
                return self.truth(inner, present).flipped
            case [variable] if function == "is-missing":
                return two_valued(Missing(scope.held(variable)), present)
            case [subject, *choices] if function in ("one-of", "none-of"):
                return two_valued(self._among(subject, choices, function == "none-of"), present)
            case ["TRUE" | "FALSE" as left, "TRUE" | "FALSE" as right] if function == "eq":
                return self.truth("TRUE" if left == right else "FALSE")
            case [left, right] if function in ("eq", "neq"):
                left, right = (left, right) if is_variable(left) else (right, left)
                same = self.same(scope.held(left), [right], present)
                return same if function == "eq" else same.flipped
            case [variable, _, *_] if function == "neq":
                return self.same(scope.held(variable), form[2:], present).flipped
            case [variable, ["create$", *choices]] if function == "member$":
                return self.same(scope.held(variable), choices, present)
        raise Misfit(f"cannot read this call of {quote(function)}", _KNOWN)

    def same(self, name: str, constants: Sequence[Item], present: Set[str]) -> Truth:
        """Whether the value is one of these to `eq`, or to a pattern."""
        others = [item for item in constants if item != "nil"]
        test = OneOf(name, self.scope.values(name, others))
        # Only a boolean has one spelling for each value.
        if not all(item in ("TRUE", "FALSE") for item in constants):
            self.scope.note(Note.STRICT)
        if len(others) == len(constants):
            return two_valued(test, present)
        return two_valued(cast(Test, negation(test)), present).flipped

    def _among(self, subject: Item, choices: Sequence[Item], negated: bool) -> Test:
        if not all(isinstance(choice, String) for choice in choices):
            help = "put text in double quotes; compare a number with =, and a boolean with eq"
            raise Misfit("one-of and none-of match only strings", help)
        if isinstance(subject, Form):
            name = self._day(subject)
        elif self.scope.slots.domain.get(name := self.scope.held(subject)) is Domain.DATE:
            self.scope.note(Note.STRICT)
        return OneOf(name, self.scope.values(name, choices), negated)

    def _day(self, form: Item) -> str:
        match form:
            case ["day", variable]:
                self.scope.require("day")
                return self.scope.held(variable, Domain.DATE)
        raise Misfit("cannot read what is compared here", "for a date, write (day ?variable)")

    def _comparison(self, op: Op, operands: Sequence[Item], present: Set[str]) -> Truth:
        match operands:
            case [["str-compare", day, String(text) as bound], 0] if text:
                name = self._day(day)
                test = Compare(name, op, *self.scope.values(name, [bound]))
                # nil sorts after every day.
                if op in (Op.GT, Op.GE, Op.NE):
                    return two_valued(cast(Test, negation(test)), present).flipped
                return two_valued(test, present)
            case [["+", _, _, *_] | ["if", *_] as total, needed] if op in (Op.GE, Op.GT):
                least = whole(needed, "the number needed", 0) + (op is Op.GT)
                return self._at_least(least, total, present)
        # = and <> compare the first operand with each of the others.
        is_chain = op not in (Op.EQ, Op.NE)
        pairs = pairwise(operands) if is_chain else ((operands[0], x) for x in operands[1:])
        return every((partial(self._pair, op, *pair) for pair in pairs), present)

    def _pair(self, op: Op, left: Item, right: Item, present: Set[str]) -> Truth:
        if not is_variable(left):
            left, op, right = right, op.mirrored, left
        name = self.scope.held(left, Domain.NUMBER)
        if name not in present:
            self.scope.note(Note.UNGUARDED)
        (value,) = self.scope.values(name, [right]) or (real(right, "the other side"),)
        return Truth(Compare(name, op, value), Compare(name, op.negated, value))

    def _at_least(self, needed: int, total: Form, present: Set[str]) -> Truth:
        members = []
        for point in total[1:] if total.head == "+" else [total]:
            match point:
                case ["if", test, "then", weight, "else", 0]:
                    members.append((self.truth(test, present), whole(weight, "a weight", 0)))
                case _:
                    help = "write each part like (if TEST then 1 else 0)"
                    raise Misfit("a sum is read only where it counts tests", help)
        spare = sum(weight for _, weight in members) - needed
        return Truth(
            AtLeast(needed, tuple(Member(truth.true, weight) for truth, weight in members)),
            AtLeast(spare + 1, tuple(Member(truth.false, weight) for truth, weight in members)),
        )
