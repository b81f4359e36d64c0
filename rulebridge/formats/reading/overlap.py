"""Whether two conditions can hold at once, where a file leaves it to that."""

from collections.abc import Mapping, Sequence

from rulebridge.analysis.logic import Circuit, Lit, Space
from rulebridge.model import (
    Attribute,
    Condition,
    Kind,
    Model,
    Normal,
    Rule,
    Target,
    domain_of,
    tests_in,
    values_in,
)


def space_of(conditions: Sequence[Condition]) -> tuple[Space, Sequence[Normal]]:
    """All rows that the conditions can tell apart, and the conditions in normal form.

    The values that an attribute is tested for must be of one domain.
    """
    kinds: dict[str, Kind] = {}
    for test in (test for condition in conditions for test in tests_in(condition)):
        if values := values_in(test):
            kinds[test.attribute] = Kind(domain_of(values[0]).value)
        else:
            kinds.setdefault(test.attribute, Kind.TEXT)
    return _space(conditions, [Attribute(name, kind) for name, kind in kinds.items()])


def _space(
    conditions: Sequence[Condition], attributes: Sequence[Attribute]
) -> tuple[Space, Sequence[Normal]]:
    rules = tuple(Rule(each, "") for each in conditions)
    model = Model(Target("", ("",)), rules, attributes=tuple(attributes))
    return Space(model), model.conditions


def are_equivalent(first: Condition, second: Condition, scope: Mapping[str, Attribute]) -> bool:
    """Whether they are proven to hold on the same rows, with each formula taken as a column."""
    names = dict.fromkeys(test.attribute for own in (first, second) for test in tests_in(own))
    space, conditions = _space([first, second], [scope[name] for name in names])
    one, other = map(space.holds, conditions)
    return all(space.circuit.solve(pair) is False for pair in ([one, -other], [-one, other]))


def first_overlap(
    circuit: Circuit, members: Sequence[tuple[object, Lit]]
) -> tuple[int, int] | None:
    """The positions of two members of different kinds that can hold at once, if there are any."""
    kinds: dict[object, list[Lit]] = {}
    for kind, literal in members:
        kinds.setdefault(kind, []).append(literal)
    if len(kinds) < 2:
        return None
    kinds_that_hold = circuit.total([(1, circuit.any_of(own)) for own in kinds.values()])
    found = circuit.solve([circuit.at_least(kinds_that_hold, 2)])
    if found is False:
        return None
    # Where the solver gave up, any of them may be the ones.
    held = [i for i, (_, literal) in enumerate(members) if not found or circuit.value(literal)]
    first_kind = members[held[0]][0]
    return held[0], next(i for i in held if members[i][0] != first_kind)
