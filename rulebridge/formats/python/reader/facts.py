"""What is known of the rows that get to some code. It shows where that code cannot raise."""

from typing import NamedTuple

from rulebridge.model import And, Compare, Condition, Missing, OneOf, Or
from rulebridge.model.tidy import present_in
from rulebridge.model.value_set import passes


class Nonzero(NamedTuple):
    """This attribute is not 0, though it may be missing."""

    name: str


#: A plain name says that its attribute has a value.
Known = frozenset[str | Nonzero]


def known_from(condition: Condition) -> Known:
    return Known(present_in(condition)).union(_nonzero_in(condition))


def _nonzero_in(condition: Condition) -> set[Nonzero]:
    match condition:
        case And(parts):
            return set().union(*map(_nonzero_in, parts))
        case Or(parts) if parts:
            return set.intersection(*map(_nonzero_in, parts))
        case Missing(name, False):
            return {Nonzero(name)}
        case Compare(name, _, int() | float()) | OneOf(name, (int() | float(), *_)):
            return set() if passes(condition, 0) else {Nonzero(name)}
    return set()
