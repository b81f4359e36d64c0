"""Nested decisions (a tree, a CASE in a CASE, an `if` in an `if`) as one list of rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rulebridge.ast import And, Condition
from rulebridge.importers.draft import Draft, Outcome
from rulebridge.ast.tidy import ALWAYS, complement, tidy

#: Tests in all rules together. Each level of nesting repeats its conditions in the rules below it.
_MOST_TESTS = 2_000_000


@dataclass(frozen=True)
class Branch:
    """Of a sequence of branches, the first whose condition holds is taken. ALWAYS is an `else`.

    None gives no answer. So does a sequence in which no branch holds, unless the branch that it is
    in `falls_through`, like an `if` whose body does not always return.
    """

    condition: Condition
    then: "Outcome | Sequence[Branch] | None"
    falls_through: bool = False


def add_branches(draft: Draft, branches: Sequence[Branch]) -> None:
    """Add the rules, and the default, that answer the same under `policy first`."""
    # Rule text cannot say "no answer" in mid-list, so later rules are kept from those rows.
    barred: list[Condition] = []
    tests = 0
    for path, outcome in _leaves(branches, ()):
        if outcome is None:
            barred.append(complement(And(path)))
            continue
        if (tests := tests + len(path) + len(barred)) > _MOST_TESTS:
            message = f"as a list of rules, this would have over {_MOST_TESTS:,} tests"
            raise draft.source.error(outcome.place, message, "simplify it, or prune the tree")
        condition = tidy(And((*path, *barred)))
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
    return any(
        branch.condition == ALWAYS
        and not (
            branch.falls_through
            and isinstance(branch.then, Sequence)
            and not _always_taken(branch.then)
        )
        for branch in branches
    )
