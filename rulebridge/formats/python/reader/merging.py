"""What the arms of an `if` come to together: one answer, and one value for each variable."""

import ast
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rulebridge.formats.python.reader.meanings import Added, Arm, Choice, Entry, Given, Meaning
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.branches import Barred
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import And, Condition
from rulebridge.model.tidy import ALWAYS

#: Arms of one `if` whose conditions must be repeated in all later arms.
_MOST_OPEN_ARMS = 200


class Taken(NamedTuple):
    """One arm. The last has no test, and may have no statements."""

    truth: Truth | None
    #: The variables that it sets.
    stores: Mapping[str, Meaning]
    #: Whether it always returns, so that what it sets does not matter.
    returns: bool

    @property
    def condition(self) -> Condition:
        return self.truth.true if self.truth else ALWAYS


def first_of(node: ast.AST, choices: Sequence[tuple[Condition, Choice]]) -> Choice:
    """A row that takes one arm takes no later arm, even if it gets nothing there."""
    arms: list[Arm] = []
    barred = Barred()
    for condition, choice in choices:
        if choice.arms:
            passed = barred.around(condition)
            if len(passed) > _MOST_OPEN_ARMS:
                message = f"over {_MOST_OPEN_ARMS} arms of this decision may give no answer"
                raise Refused(node, message, "let each arm end with its answer")
            own = And((*passed, condition)) if passed else condition
            is_plain = len(choice.arms) == 1 and choice.arms[0].condition == ALWAYS
            arms.append(Arm(own, choice.arms[0].then if is_plain else choice))
        if not choice.sure:
            barred.add(condition)
    return Choice(arms, sure=not barred)


def merged(node: ast.stmt, name: str, before: Meaning, arms: Sequence[Taken]) -> Meaning:
    """The value of a variable after these arms."""
    values = [before if arm.returns else arm.stores.get(name, before) for arm in arms]
    if not isinstance(before, Given):
        before = None
    elif added := _added(node, before, arms, values):
        return Given(added, node, name=name)
    choices = [
        (arm.condition, Choice(sure=True) if arm.returns else _stored(value, before))
        for arm, value in zip(arms, values, strict=True)
    ]
    choice = first_of(node, choices)
    if choice.sure and len(choice.arms) == 1 and isinstance(choice.arms[0].then, Given):
        return choice.arms[0].then
    choice.earlier = None if choice.sure else before
    is_set = choice.sure or (before is not None and before.is_set)
    return Given(choice, node, name=name, is_set=is_set)


def _stored(value: Meaning, before: Given | None) -> Choice:
    """What one arm has put in place of `before`."""
    stored = Choice()
    while isinstance(value, Given) and value is not before:
        if not isinstance(value.meaning, Choice) or value.meaning.sure:
            stored.then(Choice([Arm(ALWAYS, value)], sure=True))
            break
        stored.then(value.meaning)
        value = value.meaning.earlier
    return stored


def _added(
    node: ast.stmt, before: Given, arms: Sequence[Taken], values: Sequence[Given]
) -> Added | None:
    """The points or the items, if no arm does anything to a variable but add to it."""
    each: list[list[Added]] = []
    for value in values:
        each.append([])
        while value is not before:
            if not isinstance(value.meaning, Added):
                return None
            each[-1].append(value.meaning)
            value = value.meaning.before
    entries: list[Entry] = []
    passed: list[Condition] = []
    for arm, own in zip(arms, each, strict=True):
        for condition, given in (entry for added in reversed(own) for entry in added.entries):
            if len(passed) > _MOST_OPEN_ARMS:
                message = f"over {_MOST_OPEN_ARMS} arms of this decision add to one variable"
                raise Refused(node, message, "set a variable in each arm, and add that afterwards")
            parts = [*passed, arm.condition, *filter(None, [condition])]
            entries.append(
                Entry(parts[0] if len(parts) == 1 else readable(And(tuple(parts))), given)
            )
        # Rows that have been given an answer need no guard.
        if arm.truth and not arm.returns:
            passed.append(arm.truth.false)
    first = next((added for own in each for added in own), None)
    return first and Added(before, entries, first.is_list)
