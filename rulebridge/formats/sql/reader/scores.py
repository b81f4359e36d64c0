"""The answer with the highest score, which is how exports under `vote` and `closest` decide."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlglot import exp

from rulebridge.formats.sql.reader.guards import HOLE, fits, pattern
from rulebridge.formats.sql.reader.nodes import Node, Refused, bare, numeric

Score = TypeVar("Score")

_FIELDS = ["score", "priority", "answer"]
_TOP = (
    f"(SELECT TOP 1 answer FROM (VALUES ({HOLE})) AS scores (score, priority, answer) "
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
        return Contest(listed, _scores(node.this))
    if type(node) is exp.Case and node.this and len(node.args["ifs"]) == 1:
        # With one rule and no default, the highest score is its own.
        (only,) = node.args["ifs"]
        if is_graded(node.this) and is_graded(only.this):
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
        is_ours = fits(node, pattern(_TOP, "tsql"), [])
        table.args["expressions"] = rows
        if not is_ours or any(len(row.expressions) != len(_FIELDS) for row in rows):
            raise Refused(node, "cannot read how this picks the answer", _AS_EXPORTED)
        return _by_priority([row.expressions for row in rows])
    return None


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
