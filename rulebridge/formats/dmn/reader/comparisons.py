"""FEEL's tests. Null is equal or unequal to any value, and has no order."""

from collections.abc import Sequence

from rulebridge._support.diagnostics import quote
from rulebridge.formats.dmn.reader.feel import unsupported
from rulebridge.formats.dmn.reader.meanings import (
    Collected,
    Items,
    Meaning,
    Range,
    Steps,
    TimeOfDay,
    Total,
    describe,
    limited,
)
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.formulas import Operand, constant_in, missing
from rulebridge.formats.reading.lowering import Connective, Truth, compare_sum
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import (
    Condition,
    Domain,
    Has,
    Inline,
    Member,
    Op,
    TextMatch,
    TextTest,
    canonical,
    tests_in,
)
from rulebridge.model.formulas import Absent, Reference
from rulebridge.model.tidy import NEVER, both, complement, either, negation, tidy


class Comparisons:
    """The tests of one cell or expression. Rules take "" for null, so it should do the same."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        #: The names that are compared with null, and with "".
        self._with_null: set[str] = set()
        self._with_empty: set[str] = set()
        #: Those in which text is looked for.
        self._searched: set[str] = set()

    def finish(self) -> None:
        """Refuse or report text that is tested for only one of null and empty."""
        if names := self._with_empty - self._with_null:
            message = f'{quote(min(names))} is compared with "", which rules cannot tell from null'
            raise Misfit(message, 'test for both, as in `null, ""`')
        names = self._with_null - self._with_empty
        if any(self._steps.may_be_empty(Reference(name)) for name in names):
            self._steps.caveat("rules take empty text for null too, where this file does not")

    def use_false(self, truth: Truth) -> None:
        """A test is false on "" and on an empty list, but unknown on null."""
        for test in tests_in(truth.false):
            asked = test.attribute.definition if isinstance(test.attribute, Inline) else None
            if isinstance(asked, TextTest) and asked.attribute in self._searched:
                self._with_null.add(asked.attribute)
            elif isinstance(asked, Has) and not self._steps.is_export:
                self._steps.warn_of_empty_lists()

    def compare(self, left: Meaning, op: Op, right: Meaning) -> Truth:
        match left, right:
            case TimeOfDay(one_day), TimeOfDay(other_day) if one_day != other_day:
                return self.compare(one_day, op, other_day)
        if isinstance(left, Total | TimeOfDay) and not isinstance(right, Total | TimeOfDay):
            return self.compare(right, op.mirrored, left)
        if isinstance(right, Total) and type(left) in (int, float):
            assert isinstance(left, int | float)
            members = [Member(*term) for term in right.terms]
            sides = (op.mirrored, op.mirrored.negated)
            return limited(Truth(*(compare_sum(members, side, left) for side in sides)))
        if op in (Op.EQ, Op.NE):
            truth = self._equal(left, right)
            return truth if op is Op.EQ else ~truth
        if isinstance(right, TimeOfDay):
            op, right = Op.GT if op.is_lower_bound else Op.LE, right.day
        first, second = self._alike(left, right)
        if {self._steps.domain(first), self._steps.domain(second)} & {Domain.TEXT, Domain.BOOLEAN}:
            raise Misfit("only numbers and dates have an order here", "list the values")
        return formulas.compare(first, op, second)

    def _alike(self, left: Meaning, right: Meaning) -> tuple[Operand, Operand]:
        """Two values of one type. A name without a type gets that of the other."""
        steps = self._steps
        first, second = steps.operand(left), steps.operand(right)
        match first, second:
            case Reference(a), Reference(b) if {a, b} & steps.inputs.timestamps:
                raise unsupported(f"how {quote(a)} and {quote(b)} compare by the time of day")
        for one, other in ((first, second), (second, first)):
            if domain := steps.domain(other):
                steps.require(one, domain, f"{describe(other)} of the type")
        return _canonical(first), _canonical(second)

    def _equal(self, left: Meaning, right: Meaning) -> Truth:
        steps = self._steps
        if isinstance(left, Truth) or isinstance(right, Truth):
            return _certain(self._agree(left, right))
        first, second = self._alike(left, right)
        are_names = isinstance(first, Reference) and isinstance(second, Reference)
        if are_names and steps.domain(first) is Domain.BOOLEAN:
            return _certain(self._agree(first, second))
        for one, other in ((first, second), (second, first)):
            if isinstance(one, Reference) and constant_in(other) is None:
                self._with_null.add(one.attribute)
            elif isinstance(one, Reference) and other == "":
                self._with_empty.update([one.attribute] if steps.may_be_empty(one) else [])
                return Truth.constant(False)
        equal, unequal = formulas.compare(first, Op.EQ, second)
        no_first, no_second = missing(first), missing(second)
        only_one = both([no_first, negation(no_second)]), both([negation(no_first), no_second])
        return Truth(
            tidy(either([equal, both([no_first, no_second])])), tidy(either([unequal, *only_one]))
        )

    def _agree(self, left: Meaning, right: Meaning) -> Condition:
        """Where two conditions are both true, both false or both null."""
        if isinstance(left, bool):
            left, right = right, left
        one, other = self._steps.truth(left), self._steps.truth(right)
        if right is not True:
            self.use_false(one)
            self.use_false(other)
        if isinstance(right, bool):
            return one.where(right)
        pairs = [*zip(one, other, strict=True), (_unknown(one), _unknown(other))]
        return limited(Truth(either(map(both, pairs)), NEVER)).true

    def among(self, subject: Meaning, tests: Meaning) -> Truth:
        """`subject in tests`."""
        if isinstance(tests, Range):
            ends = [self.compare(subject, op, end) for op, end in tests.ends]
            return Truth.joined(Connective.AND, ends)
        if isinstance(tests, Items):
            truths = [self.among(subject, item) for item in tests.items]
            return limited(self.any_of(truths, tests.items))
        if isinstance(tests, Collected):
            return self._in_list(subject, tests)
        return self.compare(subject, Op.EQ, tests)

    def any_of(self, truths: Sequence[Truth], items: Sequence[Meaning]) -> Truth:
        """Whether a value passes one of some tests. Plain values never leave that unknown."""
        if all(isinstance(item, Absent | str | int | float) for item in items):
            return _certain(tidy(either(truth.true for truth in truths)))
        return Truth.joined(Connective.OR, truths)

    def _in_list(self, subject: Meaning, listed: Collected) -> Truth:
        wanted = self._steps.operand(subject)
        if (value := constant_in(wanted)) is None or value == "":
            raise unsupported("a search for anything but a constant in the list that a table gives")
        self._alike(Reference(listed.name), value)
        return formulas.has(listed.name, value)

    def text_test(self, match: TextMatch, text: Meaning, part: Meaning) -> Truth:
        operand = self._steps.operand(text)
        self._steps.require(operand, Domain.TEXT, f"`{match}` takes the type")
        if not isinstance(part, str):
            raise unsupported(f"`{match}` with anything but constant text to look for")
        if isinstance(operand, Reference):
            (self._searched if part else self._with_null).add(operand.attribute)
        return formulas.text_test(operand, match, part)


def _certain(condition: Condition) -> Truth:
    return Truth(condition, complement(condition))


def _unknown(truth: Truth) -> Condition:
    return both(map(complement, truth))


def _canonical(operand: Operand) -> Operand:
    return canonical(operand) if isinstance(operand, int | float) else operand
