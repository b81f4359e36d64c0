"""`vote` and `closest` in an export: the answer with the highest score, and how scores are made."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

from sqlglot import exp

from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.graded import not_a_distance, read_score
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.constants import numeric
from rulebridge.formats.sql.reader.decisions import Decisions, class_in
from rulebridge.formats.sql.reader.guards import matched
from rulebridge.formats.sql.reader.nodes import Node, arguments, bare, operands
from rulebridge.formats.sql.reader.shapes import choices, decides
from rulebridge.formats.sql.reader.values import WrappedColumn
from rulebridge.formats.sql.vocabulary import POSITION, negligible
from rulebridge.model import CLOSEST, VOTE, Condition, Domain, Similarity, Value
from rulebridge.model.formulas import (
    Call,
    Choice,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Reference,
    Replaced,
)
from rulebridge.model.tidy import tidy

Score = TypeVar("Score")

_FIELDS = ["score", "priority", "answer"]
_TOP = (
    "(SELECT TOP 1 answer FROM (VALUES ({0})) AS scores (score, priority, answer) "
    "ORDER BY score DESC, priority DESC)"
)
_AS_EXPORTED = "keep it as it was exported, and edit only the rules in it"


@dataclass(frozen=True)
class Entry(Generic[Score]):
    score: Score
    answer: Node
    #: Each place where the score is written, and what it reads as there.
    copies: Sequence[tuple[Node, Score]]


@dataclass(frozen=True)
class Contest:
    """An expression that gives the answer with the highest score."""

    #: Scores and answers. A tie goes to the earlier one.
    listed: Sequence[tuple[Node, Node]]
    #: The scores again, where the code first works out the highest and then looks for it.
    repeated: Sequence[Node] | None = None

    def entries(
        self, read: Callable[[Node], Score], key: Callable[[Score], Hashable]
    ) -> list[Entry[Score]]:
        """`read` gives a score's meaning, and `key` what the two copies of one must share."""
        listed = [(node, read(node), answer) for node, answer in self.listed]
        if self.repeated is None:
            return [Entry(score, answer, [(node, score)]) for node, score, answer in listed]
        unmatched: dict[Hashable, list[tuple[Node, Score]]] = {}
        for node in reversed(self.repeated):
            score = read(node)
            unmatched.setdefault(key(score), []).append((node, score))
        entries = []
        for node, score, answer in listed:
            same = unmatched.get(key(score))
            if not same:
                raise _differs(node)
            entries.append(Entry(score, answer, [same.pop(), (node, score)]))
        for left in unmatched.values():
            if left:
                raise _differs(left[0][0])
        return entries


def contest_in(node: Node) -> Contest | None:
    if type(node) is exp.Case and node.this and type(bare(node.this)) is exp.Greatest:
        # The highest score is always among those listed, so no row reaches an ELSE.
        listed = [(each.this, each.args["true"]) for each in node.args["ifs"]]
        # People pick the greatest of some columns in this way too.
        has_rules = any(decides(bare(score)) for score, _ in listed)
        return Contest(listed, _scores(node.this)) if has_rules else None
    if type(node) is exp.Case and node.this and len(node.args["ifs"]) == 1:
        # With one rule and no default, the highest score is its own.
        (only,) = node.args["ifs"]
        if is_graded(node.this) and is_graded(only.this) and decides(node.this):
            return Contest([(only.this, only.args["true"])], [node.this])
    if type(node) is exp.Dot and type(bare(node.this)) is exp.ArrayMax:
        array = bare(bare(node.this).this)
        if node.name.lower() != "answer" or type(array) is not exp.Array:
            raise Refused(node, "cannot read how this picks the answer", _AS_EXPORTED)
        return _by_priority([_fields(each) for each in array.expressions])
    if type(node) is exp.Subquery and (table := node.find(exp.Values)):
        rows = table.expressions
        # The pattern has one row, so the rows are set aside while the rest is compared.
        table.args["expressions"] = [exp.Tuple(expressions=[exp.null()])]
        is_ours = matched(node, _TOP, "tsql")
        table.args["expressions"] = rows
        if not is_ours or any(len(row.expressions) != len(_FIELDS) for row in rows):
            raise Refused(node, "cannot read how this picks the answer", _AS_EXPORTED)
        return _by_priority([row.expressions for row in rows])
    return None


def add_contest(
    step: DecisionDraft, contest: Contest, conditions: Conditions, decisions: Decisions
) -> None:
    if any(is_graded(score) for score, _ in contest.listed):
        step.policy = CLOSEST
        _add_graded(step, contest, conditions, decisions)
        return
    voters, default = _read_votes(contest, conditions, decisions)
    step.policy, step.listed = VOTE, list(voters)
    # The tags that give the order are among the comments, which are handed out last.
    decisions.margins.afterwards.append(partial(_add_votes, step, list(voters.values()), default))


def is_graded(score: Node) -> bool:
    """Whether a score is a similarity, which has a division where a total of votes has none."""
    score = bare(score)
    while type(score) in (exp.Coalesce, exp.Nullif, exp.Least, exp.Greatest):
        score = bare(score.this)
    return type(score) is exp.Div


def _scores(highest: Node) -> list[Node]:
    """A long list is split into several calls, and a similarity may be such a call itself."""
    found, pending = [], [highest]
    while pending:
        node = bare(pending.pop())
        if type(node) is exp.Greatest and not _is_pair_of_quotients(node):
            pending += reversed([node.this, *node.expressions])
        else:
            found.append(node)
    return found


def _is_pair_of_quotients(node: Node) -> bool:
    """Whether this is one rule's score, and not the highest of two.

    In a score that has only one quotient, the margin starts with the divisor.
    """
    parts = [bare(part) for part in (node.this, *node.expressions)]
    if [type(part) for part in parts] != [exp.Div, exp.Div]:
        return False
    margin, divisor = bare(parts[1].this), parts[1].expression
    return numeric(margin.this) != numeric(divisor)


def _fields(struct: Node) -> list[Node]:
    fields = bare(struct).expressions if type(bare(struct)) is exp.Struct else []
    if [type(each) is exp.PropertyEQ and each.name.lower() for each in fields] != _FIELDS:
        message = "this must have a score, a priority and an answer, in that order"
        raise Refused(struct, message, _AS_EXPORTED)
    return [each.expression for each in fields]


def _by_priority(rows: Sequence[Sequence[Node]]) -> Contest:
    ranked: dict[float, tuple[Node, Node]] = {}
    for score, priority, answer in rows:
        if (rank := numeric(priority)) is None or rank in ranked:
            help = "give each entry a number of its own; the higher one wins a tie"
            raise Refused(priority, "this priority does not settle ties", help)
        ranked[rank] = score, answer
    return Contest([ranked[rank] for rank in sorted(ranked, reverse=True)])


def _differs(node: Node) -> Refused:
    message = "this score is written twice, for the highest and after WHEN, and the two differ"
    return Refused(node, message, "make the same change in both places")


#: The tag of a rule that is called by its position.
_UNNAMED = re.compile(r"\s*@rule (?:locked )?r(\d{1,9})(?: |$)")

Voter = tuple[Condition, Outcome]


@dataclass(frozen=True)
class Ballot:
    """One rule's part of a total."""

    condition: Condition
    weight: int
    node: Node = field(compare=False)


def _read_votes(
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
        # A rule's comments may stand at either copy of a total that is written twice.
        earlier: dict[Ballot, list[Node]] = {}
        for _, copy in entry.copies[:-1]:
            for ballot in reversed(copy):
                earlier.setdefault(ballot, []).append(ballot.node)
        own = []
        for ballot, answer in zip(entry.score, _answers(entry, conditions, decisions), strict=True):
            ends = [earlier[ballot].pop(), ballot.node] if earlier else [ballot.node]
            if outcome := decisions.outcome(class_in(answer), ballot.node, *ends):
                own.append((ballot.condition, replace(outcome, weight=ballot.weight)))
        labels = {outcome.label for _, outcome in own}
        if len(own) < len(entry.score) or len(labels) > 1 or labels & voters.keys():
            help = "add all the votes for a class in one sum, and name the class after it"
            raise Refused(entry.answer, "this total has no class of its own", help)
        voters[labels.pop()] = own
    # Where no rule holds, all totals tie at 0.
    first = entries[0]
    ends = [] if first.score else [node for node, _ in first.copies]
    return voters, decisions.outcome(class_in(first.answer), first.answer, *ends)


def _answers(
    entry: Entry[list[Ballot]], conditions: Conditions, decisions: Decisions
) -> list[Node]:
    """For each ballot: its class or, with a lookup, its number among the heaviest that hold."""
    ballots = entry.score
    if not decisions.lookup:
        return [entry.answer] * len(ballots)
    whens, last = choices(bare(entry.answer)) or ([], entry.answer)
    arms: dict[Condition, list[int]] = {}
    for position, (when, _) in enumerate(whens):
        arms.setdefault(tidy(conditions.when(when, bare(entry.answer))), []).append(position)
    heaviest = sorted(range(len(ballots)), key=lambda position: -ballots[position].weight)
    taken = {at: (arms.get(ballots[at].condition) or [len(whens)]).pop(0) for at in heaviest}
    # Only the outputs depend on which rule of the winning class decides.
    order = list(taken.values()) if decisions.outputs else sorted(taken.values())
    if order != list(range(len(whens) + 1)):
        message = "this must give the number of each rule in the total, from the heaviest down"
        raise Refused(entry.answer, message, "make the same change in both places")
    numbers = [*(number for _, number in whens), last]
    return [numbers[taken[position]] for position in range(len(ballots))]


def _add_votes(
    step: DecisionDraft, voters: Sequence[Sequence[Voter]], default: Outcome | None
) -> None:
    for condition, outcome in _in_listed_order(voters):
        step.rule(condition, outcome)
    if default:
        step.default(default)


def _in_listed_order(voters: Sequence[Sequence[Voter]]) -> Iterator[Voter]:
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


_OPERATORS = {exp.Sub: Operator.SUBTRACT, exp.Mul: Operator.MULTIPLY}
_FUNCTIONS = {exp.Abs: Function.ABS, exp.Least: Function.MIN, exp.Greatest: Function.MAX}


def _add_graded(
    draft: DecisionDraft, contest: Contest, conditions: Conditions, decisions: Decisions
) -> None:
    """A score of 0 is the default's."""

    def read(score: Node) -> Similarity | None:
        return None if numeric(score) == 0 else read_score(_formula(score, conditions))

    entries = contest.entries(read, lambda similarity: similarity)
    for entry in entries:
        node = entry.copies[-1][0]
        if entry.score is None and entry is not entries[-1]:
            help = "put it last, with the lowest priority if it has one"
            raise Refused(node, "the default would win a tie with a rule", help)
        ends = [*(copy for copy, _ in entry.copies[:-1]), entry.answer]
        if not (outcome := decisions.outcome(class_in(entry.answer), node, *ends)):
            raise Refused(entry.answer, "this score has no class", "give it one, or delete it")
        if entry.score:
            draft.rule(entry.score, outcome)
        else:
            draft.default(outcome)


def _formula(node: Node, conditions: Conditions) -> Formula:
    def each(nodes: Iterable[Node]) -> tuple[Formula, ...]:
        return tuple(_formula(part, conditions) for part in nodes)

    node = bare(node)
    kind = type(node)
    if (number := numeric(node)) is not None:
        return Number(number, origin=node)
    if kind is exp.Div:
        return _quotient(node, conditions)
    # MySQL's exports read a column as `x + 0e0`.
    if kind is exp.Add and numeric(node.expression) is None:
        return Operation(Operator.ADD, each(_addends(node)), origin=node)
    if kind in _OPERATORS:
        return Operation(_OPERATORS[kind], each(arguments(node)), origin=node)
    if kind in _FUNCTIONS:
        return Call(_FUNCTIONS[kind], each(operands(node, kind)), origin=node)
    if kind is exp.Coalesce and type(bare(node.this)) is exp.Nullif and len(node.expressions) == 1:
        operand, old, new = each([*arguments(bare(node.this)), *node.expressions])
        return Replaced(operand, old, new, origin=node)
    if found := choices(node):
        whens, otherwise = found
        if otherwise is None:
            raise not_a_distance(node, "an ELSE")
        tests = [tidy(conditions.when(when, node)) for when, _ in whens]
        cases = zip(tests, each(then for _, then in whens), strict=True)
        return Choice(tuple(cases), _formula(otherwise, conditions), origin=node)
    (_, cell), *others = conditions.expressions.cases(node)
    if others or not isinstance(cell, WrappedColumn) or cell.domain not in (None, Domain.NUMBER):
        raise not_a_distance(node, "a column of numbers")
    return Reference(cell.name, origin=node)


def _addends(node: Node) -> list[Node]:
    """The terms of a sum that is taken from the left. It may be too long for recursion."""
    later = []
    while type(node) is exp.Add:
        later.append(node.expression)
        node = bare(node.this)
    return [node, *reversed(later)]


def _quotient(node: Node, conditions: Conditions) -> Formula:
    divisor = numeric(node.expression)
    if isinstance(divisor, int):
        message = "some databases drop the remainder when they divide by a whole number"
        raise Refused(node.expression, message, "write it with a decimal point")
    if divisor is None or not math.isfinite(divisor):
        raise not_a_distance(node.expression, "a finite number")
    signed = bare(node.this)
    is_negative = type(signed) is exp.Neg
    dividend = _formula(signed.this if is_negative else signed, conditions)
    # PostgreSQL's exports keep a quotient from underflowing, which changes no result.
    least = Number(negligible(divisor))
    match dividend:
        case Replaced(Call(Function.MAX, (inner, bound)), old, Number(0)) if bound == old == least:
            dividend = inner
    if is_negative:
        dividend = Negative(dividend, origin=signed)
    parts = dividend, Number(divisor, origin=node.expression)
    return Operation(Operator.DIVIDE, parts, origin=node)
