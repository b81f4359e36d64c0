"""The functions that the rules of a dialogue are written with.

In the dialogue of a classifier, a condition gives two fields: its truth, and itself in words.
"""

from collections.abc import Sequence
from math import inf

from rulebridge.formats.clips.reader import comparisons, values
from rulebridge.formats.clips.reader.comparisons import FALSE, OPERATORS, all_true, any_true
from rulebridge.formats.clips.reader.forms import String, symbol
from rulebridge.formats.clips.reader.scope import Functions, Scope
from rulebridge.formats.clips.reader.values import Datum, Token, atom, plain, spread, unfit
from rulebridge.formats.reading.constants import whole
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Domain, Op


def slot_value(scope: Scope, fact: Datum, slot: Datum) -> Datum:
    scope.require_case(fact)
    return scope.reading.slot(scope, symbol(atom(slot, "a slot")))


def _worded(scope: Scope, truth: Truth) -> Datum:
    return truth if scope.reading.program.is_whole_base else [truth, String("")]


def tried(scope: Scope, data: Sequence[Datum], weighed: bool = False) -> list[tuple[Truth, int]]:
    """The truths of some conditions of a dialogue. If they are `weighed`, each follows a weight."""
    items, members = iter(spread(data)), []
    for first in items:
        weight = whole(plain(first), "a weight", 0) if weighed else 1
        condition = next(items, Token.OTHER) if weighed else first
        words = String("") if scope.reading.program.is_whole_base else next(items, None)
        if (truth := values.as_truth(condition)) is None or not isinstance(words, String):
            help = "build it from holds, all-of, any-of and at-least, or put it in a `test`"
            raise unfit(condition, "a condition of the dialogue", help)
        members.append((truth, weight))
    return members


def _holds(scope: Scope, *data: Datum) -> Datum:
    if not scope.reading.program.is_whole_base:
        data = (slot_value(scope, *data[:2]), *data[2:])
    return _worded(scope, scope.test(data, _passes))


def _passes(scope: Scope, value: Datum, *test: Datum) -> Truth:
    there = ~comparisons.is_missing(scope, value)
    match spread(test):
        case ["missing" | "present" as word]:
            return ~there if word == "missing" else there
        case ["in" | "not-in" | "on" | "not-on" as word, *operands] if operands:
            if str(word).endswith("on"):
                value = comparisons.converted(Domain.DATE, scope, value)
            choices = [atom(own, "one of a list of values") for own in operands]
            return comparisons.listed(scope, value, choices, str(word).startswith("not"))
        case [str(word), bound] if word in OPERATORS:
            inner, compare = scope.assuming(there.true), comparisons.compared
            if isinstance(bound, String):
                value = comparisons.converted(Domain.DATE, scope, value)
                compare = comparisons.sorted_as_text
            passes = FALSE if there == FALSE else compare(inner, value, OPERATORS[word], bound)
            return all_true([there, passes])
    help = "write <, <=, > or >= and a value; in, not-in, on or not-on and values; or missing"
    raise Misfit("cannot read the test of this `holds`", help)


def _all_of(scope: Scope, *data: Datum) -> Datum:
    return _worded(scope, all_true([truth for truth, _ in tried(scope, data)]))


def _any_of(scope: Scope, *data: Datum) -> Datum:
    return _worded(scope, any_true([truth for truth, _ in tried(scope, data)]))


def _at_least(scope: Scope, needed: Datum, *data: Datum) -> Datum:
    number = whole(plain(needed), "the number needed", 0)
    return _worded(scope, Truth.of_sum(tried(scope, data, weighed=True), Op.GE, number))


FUNCTIONS: Functions = {
    "holds": (_holds, 2, inf),
    "all-of": (_all_of, 0, inf),
    "any-of": (_any_of, 0, inf),
    "at-least": (_at_least, 1, inf),
    "no-other-rule": (_all_of, 0, 0),
    # A case that is asserted has nothing open.
    "is-open": (lambda scope, datum: "FALSE", 1, 1),
    "explained": (lambda scope, words, datum: datum, 2, 2),
}
