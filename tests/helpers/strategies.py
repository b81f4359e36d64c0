"""Random models and rows, with awkward names and values."""

import math
from datetime import date, timedelta

from hypothesis import strategies as st

from rulebridge.model import (
    CLOSEST,
    PICKING_POLICIES,
    VOTE,
    And,
    AtLeast,
    Attribute,
    Between,
    Comments,
    Compare,
    Default,
    Domain,
    Expectation,
    Kind,
    Like,
    Member,
    Missing,
    Model,
    Not,
    OneOf,
    Op,
    Or,
    Rule,
    Target,
    Trait,
)
from rulebridge.model import tests_in as leaves

AWKWARD = [
    *["a", "A", "b", "class", "id", "case", "row", "r1", "r2", "order", "sum", "date", "nan"],
    *["not", "and", "if", "then", "true", "missing", "target", "locked", "at", "least", "in"],
    *["nil", "TRUE", "None", "dynamic", "mod", "?x", "$y", "1", "1e5", "01", "-2", "[]", "%"],
    *["\u00b5", "\u03bc", "é", "😀", "İf"],
    *["O'Fallon", "Bath, UK", 'say "hi"', "back\\", "a\nb", "a\r\nb", "\t", " ", "a ", "`", "--"],
    *["paid=True", "2nd try", "<10", "#1", "a;b", "{{ x }}", "a::b", "\u2028", "\u00a0", "-", "*/"],
]
#: A condition on x, and a value of the wrong type for it.
WRONG = [("x > 1", "old"), ("x = a", 1), ("x = true", "yes"), ("x < 2024-01-01", "3/4/2026")]
PRINTABLE = st.characters(exclude_categories=["Cs", "Cc", "Cn"])
texts = st.sampled_from(AWKWARD) | st.text(PRINTABLE, min_size=1, max_size=5)
numbers = (
    st.integers(-3, 3)
    | st.sampled_from([0.1, 0.5, 9.800427, 1e-05, 1e22, 2.0**53, -0.0, 5e-324])
    | st.floats(allow_nan=False, allow_infinity=False)
)
dates = st.dates(date(2023, 12, 30), date(2024, 1, 2)) | st.dates(date(2, 1, 1), date(9998, 1, 1))
VALUES = {
    Domain.NUMBER: numbers,
    Domain.TEXT: texts,
    Domain.BOOLEAN: st.booleans(),
    Domain.DATE: dates,
}

remarks = (texts | st.just("")).map(lambda text: " ".join(text.split()))
comments = st.builds(Comments, st.lists(remarks, max_size=2).map(tuple), st.none() | remarks)


def distinct(least):
    lists = (
        st.lists(values, min_size=least, max_size=4, unique=True) for values in VALUES.values()
    )
    return st.one_of(lists).map(tuple)


@st.composite
def attributes(draw, name):
    kind = draw(st.sampled_from(Kind))
    least = {Kind.NOMINAL: 1, Kind.ORDERED: 2}.get(kind)
    extent = draw(st.tuples(numbers, numbers).map(sorted)) if kind is Kind.NUMBER else None
    values = draw(distinct(least)) if least else ()
    return Attribute(name, kind, values, draw(comments), extent and tuple(extent))


def values_of(attribute):
    return st.sampled_from(attribute.values) if attribute.values else VALUES[attribute.domain]


def single_tests(attribute):
    name, values = st.just(attribute.name), values_of(attribute)
    ops = st.sampled_from(list(Op) if attribute.has_order else [Op.EQ, Op.NE])
    tests = [
        st.builds(Compare, name, ops, values),
        st.builds(OneOf, name, st.lists(values, min_size=1, max_size=3).map(tuple), st.booleans()),
        st.builds(Missing, name, st.booleans()),
    ]
    if attribute.has_order:
        sides = st.sampled_from([Op.LT, Op.LE])
        tests.append(st.builds(Between, name, values, sides, sides, values))
    return st.one_of(tests)


def _joined(inner):
    parts = st.lists(inner, min_size=2, max_size=3).map(tuple)
    members = st.lists(st.builds(Member, inner, st.integers(1, 3)), min_size=1, max_size=3)
    at_least = members.flatmap(
        lambda m: st.builds(AtLeast, st.integers(1, sum(x.weight for x in m)), st.just(tuple(m)))
    )
    return st.builds(And, parts) | st.builds(Or, parts) | st.builds(Not, inner) | at_least


def graded(declared):
    def trait(attribute):
        one = single_tests(attribute)
        two = st.tuples(one, one)
        either = one | st.builds(Not, one) | st.builds(Or, two) | st.builds(And, two)
        return st.builds(Trait, either, st.none() | st.integers(1, 3))

    def cell(attribute):
        return values_of(attribute).map(lambda v: Trait(Compare(attribute.name, Op.EQ, v)))

    some = st.lists(st.sampled_from(declared), min_size=1, unique=True)
    traits, cells = (some.flatmap(lambda a, f=f: st.tuples(*map(f, a))) for f in (trait, cell))
    thresholds = st.fractions(0, 1, max_denominator=6)
    return st.builds(Like, traits, thresholds) | st.builds(Like, cells, exemplar=st.just(True))


@st.composite
def models(draw, policy=None):
    policy = policy or draw(st.sampled_from(list(PICKING_POLICIES.values())))
    names = draw(st.lists(texts, min_size=1, max_size=4, unique_by=lambda n: n.encode().lower()))
    declared = tuple(draw(attributes(name)) for name in names)
    classes = draw(distinct(1))
    labels = st.sampled_from(classes)
    rows = st.integers(0, 99) | st.just(0.25)
    counts = st.dictionaries(labels, rows).map(lambda counted: tuple(counted.items()))
    conditions = st.recursive(st.one_of(map(single_tests, declared)), _joined, max_leaves=6)
    if policy is CLOSEST:
        conditions = st.one_of(graded(declared), graded(declared), conditions)
    weights = st.integers(1, 3 if policy is VOTE else 1)
    titles = draw(st.lists(texts.filter("otherwise".__ne__), min_size=1, max_size=5, unique=True))
    rules = tuple(
        draw(
            st.builds(
                Rule,
                conditions,
                labels,
                st.sampled_from([None, title]),
                st.booleans(),
                counts,
                comments,
                weights,
            )
        )
        for title in titles
    )
    cases = st.fixed_dictionaries({}, optional={a.name: values_of(a) for a in declared})
    expectation = st.builds(Expectation, labels, cases.map(lambda c: tuple(c.items())), comments)
    return Model(
        Target(draw(texts), classes),
        rules,
        draw(st.none() | st.builds(Default, labels, counts, comments)),
        policy,
        attributes=declared,
        expectations=tuple(draw(st.lists(expectation, max_size=2))),
        header=tuple(draw(st.lists(remarks, max_size=2))),
        footer=tuple(draw(st.lists(remarks, max_size=1))),
    )


def _cells(model, attribute):
    """Each value that the rules name, its neighbours, unseen values and missing ones."""
    named = list(attribute.values)
    for rule in model.rules:
        for test in leaves(rule.condition):
            if test.attribute == attribute.name:
                named += [getattr(test, f) for f in ("value", "low", "high") if hasattr(test, f)]
                named += getattr(test, "values", ())
    match attribute.domain:
        case Domain.NUMBER:
            near = [math.nextafter(v, side) for v in named for side in (-math.inf, math.inf)]
            return [*named, *near, *(attribute.range or ()), 0, 0.3, 7.5, math.inf, math.nan, None]
        case Domain.DATE:
            return [*(day + timedelta(n) for day in named for n in (-1, 0, 1)), date.max, None]
        case Domain.BOOLEAN:
            return [True, False, None]
    return [*named, *(text.swapcase() for text in named), "nil", "unseen", "", None]


@st.composite
def models_with_rows(draw, policy=None):
    model = draw(models(policy))
    rng = draw(st.randoms(use_true_random=True))
    cells = {a.name: _cells(model, a) for a in model.attributes}
    return model, [{name: rng.choice(cells[name]) for name in cells} for _ in range(40)]
