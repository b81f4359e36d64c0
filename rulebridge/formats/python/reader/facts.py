"""What is known of the rows that get to some code. It shows where that code cannot raise."""

from collections.abc import Iterator
from dataclasses import dataclass

from rulebridge.formats.reading.formulas import formulas_in
from rulebridge.model import (
    And,
    Between,
    Compare,
    Condition,
    Domain,
    Has,
    Inline,
    Missing,
    OneOf,
    Or,
    domain_of,
    values_in,
)
from rulebridge.model.formulas import Call, Formula, Function, Reference, inner_formulas
from rulebridge.model.value_set import passes


@dataclass(frozen=True)
class Nonzero:
    """This attribute is not 0, though it may be missing."""

    name: str


#: A plain name says that its attribute has a value.
Known = frozenset[str | Nonzero]


def known_from(condition: Condition) -> Known:
    match condition:
        case And(parts):
            return Known().union(*map(known_from, parts))
        case Or(parts) if parts:
            return Known.intersection(*map(known_from, parts))
        case Between():
            return known_from(And(condition.sides))
        case Missing(name, negated):
            return Known(_present(name) if negated else [Nonzero(name)])
        case Compare(name) | OneOf(name):
            on_numbers = all(domain_of(value) is Domain.NUMBER for value in values_in(condition))
            nonzero = [Nonzero(name)] if on_numbers and not passes(condition, 0) else []
            return Known([*_present(name), *nonzero])
    return Known()


def _present(name: str) -> Iterator[str]:
    """An attribute that has a value, and those that it could not have one without."""
    yield name
    if isinstance(name, Inline) and not isinstance(name.definition, Has):
        waiting: list[Formula] = list(formulas_in(name.definition))
        while waiting:
            formula = waiting.pop()
            if isinstance(formula, Reference):
                yield formula.attribute
            elif not (isinstance(formula, Call) and formula.function is Function.IF_MISSING):
                waiting += inner_formulas(formula)
