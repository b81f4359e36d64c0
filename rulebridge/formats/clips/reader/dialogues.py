"""The functions that the rules of a dialogue are written with.

In the dialogue of a classifier, a condition gives two fields: its truth, and itself in words.
"""

from collections.abc import Sequence
from math import inf

from rulebridge.formats.clips.reader import comparisons
from rulebridge.formats.clips.reader.comparisons import all_true, any_true
from rulebridge.formats.clips.reader.forms import String, symbol
from rulebridge.formats.clips.reader.scope import Functions, Scope
from rulebridge.formats.clips.reader.values import (
    Datum,
    Multifield,
    Token,
    Unread,
    as_truth,
    atom,
    plain,
    spread,
)
from rulebridge.formats.reading.expert.constants import whole
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Op


def slot_value(scope: Scope, fact: Datum, slot: Datum) -> Datum:
    scope.require_case(fact)
    return scope.reading.slot(scope, symbol(atom(slot, "a slot")))


def _worded(scope: Scope, truth: Datum) -> Datum:
    return truth if scope.reading.program.is_whole_base else Multifield((truth, String("")))


def tried(scope: Scope, data: Sequence[Datum], weighed: bool = False) -> list[tuple[Truth, int]]:
    """The truths of some conditions of a dialogue. If they are `weighed`, each follows a weight."""
    items = spread(data)
    is_worded = not scope.reading.program.is_whole_base
    members = []
    while items:
        weight = whole(plain(items.pop(0)), "a weight", 0) if weighed else 1
        first = items.pop(0) if items else Token.NOTHING
        if isinstance(first, Unread):
            raise first.refusal
        words = items.pop(0) if is_worded and items else None
        truth = as_truth(first)
        if truth is None or (is_worded and not isinstance(words, String)):
            help = "build it from holds, all-of, any-of and at-least, or put it in a `test`"
            raise Misfit("this is not a condition of the dialogue", help)
        members.append((truth, weight))
    return members


def _holds(scope: Scope, *data: Datum) -> Datum:
    if not scope.reading.program.is_whole_base:
        data = (slot_value(scope, *data[:2]), *data[2:])
    if len(data) < 2:
        raise Misfit("this `holds` has no test", "write it like (holds ?case age < 18)")
    return _worded(scope, scope.test(data, comparisons.passes))


def _all_of(scope: Scope, *data: Datum) -> Datum:
    return _worded(scope, all_true([truth for truth, _ in tried(scope, data)]))


def _any_of(scope: Scope, *data: Datum) -> Datum:
    return _worded(scope, any_true([truth for truth, _ in tried(scope, data)]))


def _at_least(scope: Scope, needed: Datum, *data: Datum) -> Datum:
    number = whole(plain(needed), "the number needed", 0)
    return _worded(scope, Truth.of_sum(tried(scope, data, weighed=True), Op.GE, number))


HELPERS: Functions = {
    "holds": (_holds, 2, inf),
    "all-of": (_all_of, 0, inf),
    "any-of": (_any_of, 0, inf),
    "at-least": (_at_least, 1, inf),
    "no-other-rule": (_all_of, 0, 0),
    # A case that is asserted has nothing open.
    "is-open": (lambda scope, datum: "FALSE", 1, 1),
    "explained": (lambda scope, words, datum: datum, 2, 2),
}
