"""`policy vote`: each class has a total, to which each of its rules adds a weight or 0."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from rulebridge.formats.reading.draft import Outcome
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.decisions import Decisions, class_in
from rulebridge.formats.sql.reader.forms import choices
from rulebridge.formats.sql.reader.nodes import Node, Refused, numeric, operands
from rulebridge.formats.sql.reader.scores import Contest
from rulebridge.formats.sql.vocabulary import POSITION
from rulebridge.model import Condition, Value
from rulebridge.model.tidy import tidy

#: The tag of a rule that is called by its position.
_UNNAMED = re.compile(r"\s*@rule (?:locked )?r(\d{1,9})(?: |$)")

Voter = tuple[Condition, Outcome]


@dataclass(frozen=True)
class Ballot:
    """One rule's part of a total."""

    condition: Condition
    weight: int
    node: Node = field(compare=False)


def read_votes(
    contest: Contest, conditions: Conditions, decisions: Decisions
) -> tuple[dict[Value, list[Voter]], Outcome | None]:
    """The rules of each class, in the order that settles ties, and the default."""

    def ballots(total: Node) -> list[Ballot]:
        parts = (part for part in operands(total, exp.Add) if numeric(part) != 0)
        return [_ballot(part, conditions) for part in parts]

    # Whole numbers add up alike in any order.
    entries = contest.entries(ballots, lambda own: frozenset(Counter(own).items()))
    voters: dict[Value, list[Voter]] = {}
    for entry in entries:
        if not entry.score:
            continue
        if (label := class_in(entry.answer)) is None or label in voters:
            help = "add all the votes for a class in one sum, and name the class after it"
            raise Refused(entry.answer, "this total has no class of its own", help)
        # A rule's comments may stand at either copy of a total that is written twice.
        earlier: dict[Ballot, list[Node]] = {}
        for _, copy in entry.copies[:-1]:
            for ballot in reversed(copy):
                earlier.setdefault(ballot, []).append(ballot.node)
        voters[label] = []
        for ballot in entry.score:
            ends = [earlier[ballot].pop(), ballot.node] if earlier else [ballot.node]
            if outcome := decisions.outcome(label, ballot.node, *ends):
                voters[label].append((ballot.condition, replace(outcome, weight=ballot.weight)))
    # Where no rule holds, all totals tie at 0.
    first = entries[0]
    ends = [] if first.score else [node for node, _ in first.copies]
    return voters, decisions.outcome(class_in(first.answer), first.answer, *ends)


def in_listed_order(voters: Sequence[Sequence[Voter]]) -> Iterator[Voter]:
    """The classes' rules, mixed as their tags say. That changes no answer."""

    def placed(own: Sequence[Voter]) -> Iterator[tuple[int, Voter]]:
        position = 0
        for condition, outcome in own:
            comments = []
            for line in outcome.comments:
                if tag := POSITION.fullmatch(line.strip()):
                    position = int(tag[1])
                    continue
                if unnamed := _UNNAMED.match(line):
                    position = int(unnamed[1])
                comments.append(line)
            yield position, (condition, replace(outcome, comments=comments))

    return (voter for _, voter in heapq.merge(*map(placed, voters), key=lambda each: each[0]))


def _ballot(node: Node, conditions: Conditions) -> Ballot:
    whens, otherwise = choices(node) or ([], None)
    weight = numeric(whens[0][1]) if len(whens) == 1 else None
    if not weight or weight < 0 or weight % 1 != 0 or not otherwise or numeric(otherwise) != 0:
        help = "write it as CASE WHEN <condition> THEN <whole weight above 0> ELSE 0 END"
        raise Refused(node, "this is not the vote of one rule", help)
    return Ballot(tidy(conditions.when(whens[0][0], node)), int(weight), node)
