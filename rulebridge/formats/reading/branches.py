"""Nested decisions (a tree, a CASE in a CASE, an `if` in an `if`) as one list of rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.model import And, Condition, Domain, OneOf, Value, conjuncts
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, complement, tidy

#: Tests in all rules together. Each level of nesting repeats its conditions in the rules below it.
_MOST_TESTS = 2_000_000


@dataclass(frozen=True)
class Branch:
    """Of a sequence of branches, the first whose condition holds is taken. ALWAYS is an `else`.

    None gives no answer. So does a sequence in which no branch holds, unless the branch that it is
    in `falls_through`, like an `if` whose body does not always return.
    """

    condition: Condition
    then: "Then"
    falls_through: bool = False


Then = Outcome | Sequence[Branch] | None


class Barred:
    """Rows that later rules must leave alone."""

    def __init__(self) -> None:
        #: For each barred condition, the values that it lists, and the guard that keeps it out.
        self._each: list[tuple[dict[str, set[Value]], Condition]] = []

    def __bool__(self) -> bool:
        return bool(self._each)

    def add(self, condition: Condition) -> None:
        self._each.append((_listed(condition), complement(condition)))

    def around(self, condition: Condition) -> list[Condition]:
        """The guards that a rule needs. It needs none against other values of a listed column."""
        own = _listed(condition) if self._each else {}
        return [
            guard
            for listed, guard in self._each
            if not any(name in own and own[name].isdisjoint(listed[name]) for name in listed)
        ]


def _listed(condition: Condition) -> dict[str, set[Value]]:
    """For some columns, the only values that the condition allows."""
    parts = conjuncts(tidy(condition))
    sets = (part for part in parts if isinstance(part, OneOf) and not part.negated)
    # A date or a boolean may still be spelt in two ways here.
    return {
        s.attribute: {as_domain(as_domain(v, Domain.DATE), Domain.BOOLEAN) for v in s.values}
        for s in sets
    }


def add_branches(draft: DecisionDraft, branches: Sequence[Branch]) -> None:
    """Add the rules, and the default, that answer the same under `policy first`."""
    # Rule text cannot say "no answer" in mid-list, so later rules are kept from those rows.
    barred = Barred()
    tests = 0
    for path, outcome in _leaves(branches, ()):
        if outcome is None:
            barred.add(And(path))
            continue
        guards = barred.around(And(path))
        tests += len(path) + len(guards)
        if tests > _MOST_TESTS:
            message = f"as a list of rules, this would have over {_MOST_TESTS:,} tests"
            raise draft.source.error(outcome.place, message, "simplify it, or prune the tree")
        condition = tidy(And((*path, *guards)))
        if condition == ALWAYS:
            draft.default(outcome)
        else:
            draft.rule(condition, outcome)


def _leaves(
    branches: Sequence[Branch], path: tuple[Condition, ...]
) -> Iterator[tuple[tuple[Condition, ...], Outcome | None]]:
    for branch in branches:
        inner = (*path, branch.condition)
        if branch.then is None or isinstance(branch.then, Outcome):
            yield inner, branch.then
            continue
        yield from _leaves(branch.then, inner)
        if not branch.falls_through and not _always_taken(branch.then):
            yield inner, None


def _always_taken(branches: Sequence[Branch]) -> bool:
    """Whether no row gets past these branches."""
    for branch in branches:
        if branch.condition != ALWAYS:
            continue
        if not (branch.falls_through and isinstance(branch.then, Sequence)):
            return True
        if _always_taken(branch.then):
            return True
    return False
