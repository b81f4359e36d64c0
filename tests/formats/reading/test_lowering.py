"""Each connective and sum, against its truth table."""

from itertools import product

import pytest

from rulebridge.formats.reading.lowering import Connective, Truth, compare_sum, lower
from rulebridge.model import Member, Op
from rulebridge.model.tidy import always_if, tidy

STATES = (True, False, None)


def kleene_and(states):
    if False in states:
        return False
    return None if None in states else True


def kleene_not(state):
    return None if state is None else not state


MEANINGS = {
    Connective.AND: kleene_and,
    Connective.OR: lambda states: kleene_not(kleene_and([kleene_not(s) for s in states])),
    Connective.NOT: lambda states: kleene_not(states[0]),
    Connective.XOR: lambda states: None if None in states else sum(states) % 2 == 1,
    Connective.FIRST_KNOWN: lambda states: next((s for s in states if s is not None), None),
}


@pytest.mark.parametrize("stop_early", [False, True])
@pytest.mark.parametrize("connective", Connective)
def test_connectives(connective, stop_early):
    def where(state, wanted):
        return always_if(state is wanted)

    for states, wanted in product(product(STATES, repeat=3), STATES):
        found = lower(connective, states, wanted, where, stop_early=stop_early)

        assert tidy(found) == always_if(MEANINGS[connective](states) is wanted)


@pytest.mark.parametrize("op", Op)
def test_sums(op):
    for (a, b), bound in product(product((True, False), repeat=2), (-1, 0, 1, 1.5, 2, 3, 4)):
        members = [Member(always_if(a), 1), Member(always_if(b), 2)]
        terms = [(Truth.constant(a), 1), (Truth.constant(b), 2)]
        total = a + 2 * b

        assert tidy(compare_sum(members, op, bound, base=-1)) == always_if(
            op.holds(total - 1, bound)
        )
        if op not in (Op.EQ, Op.NE):
            truth = Truth.of_sum(terms, op, bound)
            assert tuple(map(tidy, truth)) == Truth.constant(op.holds(total, bound))
