"""Value sets, and the rewriting that rests on them, against trying every value."""

from hypothesis import given
from hypothesis import strategies as st

from rulebridge.formats.reading.absorption import settled
from rulebridge.model import And, Between, Compare, Missing, OneOf, Op, Or
from rulebridge.model.tidy import complement, negation, tidy
from rulebridge.model.value_set import Cut, ValueSet

NAMED = st.integers(0, 4)
#: Each number that a test can name, one in each gap between those, and the missing value.
VALUES = [*(half / 2 for half in range(-1, 10)), None]
LESS = st.sampled_from([Op.LT, Op.LE])
TESTS = st.one_of(
    st.builds(Compare, st.just("x"), st.sampled_from(Op), NAMED),
    st.builds(Between, st.just("x"), NAMED, LESS, LESS, NAMED),
    st.builds(OneOf, st.just("x"), st.lists(NAMED, max_size=3).map(tuple), st.booleans()),
    st.builds(Missing, st.just("x"), st.booleans()),
)


def joined(inner):
    parts = st.lists(inner, max_size=4).map(tuple)
    return st.builds(And, parts) | st.builds(Or, parts)


CONDITIONS = st.recursive(TESTS, joined, max_leaves=8)


def holds(condition, value):
    match condition:
        case And(parts):
            return all(holds(part, value) for part in parts)
        case Or(parts):
            return any(holds(part, value) for part in parts)
        case Missing(_, negated):
            return (value is None) != negated
        case _ if value is None:
            return False
        case Between(_, low, low_op, high_op, high):
            return low_op.holds(low, value) and high_op.holds(value, high)
        case OneOf(_, values, negated):
            return (value in values) != negated
    return condition.op.holds(value, condition.value)


def extent(condition):
    return {value for value in VALUES if holds(condition, value)}


def members(values):
    return {value for value in VALUES if value in values}


@given(CONDITIONS, CONDITIONS)
def test_it_behaves_as_the_set_of_values_that_pass(one, other):
    a, b = ValueSet.of(one), ValueSet.of(other)

    assert members(a) == extent(one)
    assert members(~a) == set(VALUES) - extent(one)
    assert members(a & b) == extent(one) & extent(other)
    assert members(a | b) == extent(one) | extent(other)
    assert a.is_empty == (not extent(one))
    assert a.isdisjoint(b) == extent(one).isdisjoint(extent(other))
    assert (a <= b) == (extent(one) <= extent(other))


def test_two_bounds_are_compared_rightly_at_every_cut():
    bounds = [Compare("x", op, value) for op in Op for value in (1, 2)]
    for one in bounds:
        for other in bounds:
            a, b = ValueSet.of(one), ValueSet.of(other)

            assert a.isdisjoint(b) == extent(one).isdisjoint(extent(other))
            assert (a <= b) == (extent(one) <= extent(other))


@given(CONDITIONS)
def test_its_ranges_rise_and_hold_its_values(condition):
    ranges = ValueSet.of(condition).ranges()
    cuts = [cut for ends in ranges for cut in ends if cut]

    def is_within(value, low, high):
        return (not low or low <= Cut(value, False)) and (not high or Cut(value, True) <= high)

    assert cuts == sorted(set(cuts))
    inside = {value for value in VALUES[:-1] if any(is_within(value, *ends) for ends in ranges)}
    assert inside == extent(condition) - {None}


def test_a_range_of_one_value_is_empty_without_it():
    point = Between("x", 2, Op.LE, Op.LE, 2)

    assert not ValueSet.of(point).is_empty
    assert ValueSet.of(And((point, Compare("x", Op.NE, 2)))).is_empty


def test_it_gives_back_tests_with_values_in_the_order_of_their_first_mention():
    sets = And((OneOf("t", ("c", "b", "a")), OneOf("t", ("a", "c", "d"))))
    bounds = And((Compare("x", Op.LT, 9), Compare("x", Op.GE, 1), Compare("x", Op.LE, 5)))

    assert ValueSet.of(sets).listing("t") == OneOf("t", ("c", "a"))
    assert ValueSet.of(bounds).bounds("x") == [Compare("x", Op.GE, 1), Compare("x", Op.LE, 5)]


@given(CONDITIONS)
def test_rewriting_keeps_the_meaning(condition):
    assert extent(tidy(condition)) == extent(condition)
    assert extent(settled(tidy(condition))) == extent(condition)
    assert extent(complement(condition)) == set(VALUES) - extent(condition)
    assert extent(negation(condition)) - {None} == set(VALUES[:-1]) - extent(condition)
