"""The code of a decision under each policy, in a typed language.

All of `out` starts as missing. The main decision also sets `rule` and its number, or `fired`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rulebridge.formats.writing.module import Statement
from rulebridge.formats.writing.writer import Clause, Terms
from rulebridge.model import ALL, CLOSEST, FIRST, SUM, VOTE, Domain, Inline, Policy, Rule, Value

if TYPE_CHECKING:
    from rulebridge.formats.writing.typed import TypedWriter


@dataclass(frozen=True)
class Block:
    """Statements, which run where the terms hold."""

    terms: Terms
    statements: Sequence[Statement]
    comments: Iterable[str] = ()
    #: Whether the function ends after them. Such a block has terms.
    stops: bool = False

    @property
    def code(self) -> str:
        """To measure and search, not to print."""
        statements = (f"{before}{code};" for before, code in self.statements)
        return " && ".join([*self.terms, *statements])


def _first(write: TypedWriter) -> Iterator[Block]:
    for clause in write.clauses():
        comments = write.outcome_comments(clause)
        yield Block(clause.terms, _answer(write, clause), comments, stops=bool(clause.terms))


def _vote(write: TypedWriter) -> Iterator[Block]:
    """A tally has a class's total, and the name and number of its heaviest rule."""
    model, clauses = write.model, write.clauses()
    place = {label: index for index, label in enumerate(model.target.classes)}
    votes, winner = write.note("votes", "tally", len(place)), write.note("winner", "integer")
    if write.is_main:
        write.main_notes["votes"] = votes
    rules = clauses[: len(model.rules)]
    for clause, rule in zip(rules, model.rules, strict=True):
        ballot = [place[rule.label], rule.weight, clause.position + 1, write.literal(clause.name)]
        vote = Statement("", write.helper("vote", [votes, *map(str, ballot)]))
        yield Block(clause.terms, [vote], write.outcome_comments(clause))
    yield Block([], [_set(winner, write.helper("winner", [votes, str(len(place))]))])
    if model.default is None:
        yield Block([f"{winner} < 0"], [], stops=True)
    else:
        comments = write.outcome_comments(clauses[-1])
        yield Block([f"{winner} < 0"], _answer(write, clauses[-1]), comments, stops=True)
    for label in write.voters(rules):
        answer = _set(write.variable[model.name], write.literal(label))
        yield Block([f"{winner} == {place[label]}"], [answer])
    tally = f"{votes}[{winner}]"
    yield Block([], _deciding_rule(write, f"{tally}.rule", f"{tally}.number"))
    for clause in rules:
        if outputs := _settings(write, clause)[1:]:
            yield Block([f"{tally}.number == {clause.position + 1}"], outputs)


def _closest(write: TypedWriter) -> Iterator[Block]:
    """Each rule that is closer than all before it replaces their answer."""
    latest, best = write.note("similarity", Domain.NUMBER), write.note("best", Domain.NUMBER)
    if write.is_main:
        write.main_notes["best"] = best
    yield Block([], [_set(best, write.literal(-2))])
    for clause in write.clauses():
        answer, comments = _answer(write, clause, clears=True), write.outcome_comments(clause)
        if rule := clause.graded:
            scales = write.each_literal([rule.threshold.denominator, rule.reach, rule.floor])
            similarity = write.helper("similarity", [write.distance(rule), *scales])
            yield Block([], [_set(latest, similarity)], comments)
            yield Block([f"{latest} > {best}"], [_set(best, latest), *answer])
        else:
            yield Block([f"{best} < 0"], answer, comments)


def _sum(write: TypedWriter) -> Iterator[Block]:
    model = write.model
    total = write.variable[model.name]
    count = write.note("count", "integer") if model.default else None
    yield Block([], [_set(total, _value(write, model.start_value))])
    for clause in write.clauses():
        label, terms = clause.outcome.label, clause.terms
        if not isinstance(clause.outcome, Rule):
            changes, terms = [_set(total, _value(write, label))], [f"{count} == 0"]
        elif isinstance(label, int | float) and label < 0:
            changes = [Statement(f"{total} -= ", write.literal(-label))]
        else:
            changes = [Statement(f"{total} += ", _value(write, label))]
        if count and clause.terms:
            changes.append(Statement(f"{count} += ", "1"))
        yield Block(terms, [*changes, *_fired(write, clause)], write.outcome_comments(clause))


def _all(write: TypedWriter) -> Iterator[Block]:
    for clause in write.clauses():
        added = [write.append(*pair) for pair in _given(write, clause, clears=True)]
        terms = clause.terms or [write.is_empty(write.variable[write.model.name])]
        yield Block(terms, [*added, *_fired(write, clause)], write.outcome_comments(clause))


def counts_of(write: TypedWriter) -> Iterator[Block]:
    """Code that sets `counts` to the training rows of the deciding rule, if they are of use."""
    model = write.model
    if not model.has_probabilities or model.probability or model.policy.is_graded:
        return
    counts, number = write.out("counts"), write.out("rule", "number")
    for position, outcome in enumerate(model.outcomes):
        if outcome.counts and not (model.policy is VOTE and isinstance(outcome, Rule)):
            settings = [
                _set(f"{counts}[{model.target.classes.index(label)}]", write.literal(rows))
                for label, rows in outcome.counts
            ]
            yield Block([f"{number} == {position + 1}"], settings, stops=True)


def _set(variable: str, code: str) -> Statement:
    return Statement(f"{variable} = ", code)


def _value(write: TypedWriter, value: Value) -> str:
    return write.value(value) if isinstance(value, Inline) else write.literal(value)


def _given(write: TypedWriter, clause: Clause, clears: bool) -> Iterator[tuple[str, str]]:
    """Variables and their values. With `clears`, also the outputs that the outcome leaves out."""
    values = {write.model.name: clause.outcome.label, **dict(clause.outcome.outputs)}
    for own in write.model.gives:
        if own.name in values:
            yield write.variable[own.name], _value(write, values[own.name])
        elif clears:
            yield write.variable[own.name], write.absent(own.domain)


def _settings(write: TypedWriter, clause: Clause, clears: bool = False) -> list[Statement]:
    return [_set(*pair) for pair in _given(write, clause, clears)]


def _answer(write: TypedWriter, clause: Clause, clears: bool = False) -> list[Statement]:
    rule = _deciding_rule(write, write.literal(clause.name), str(clause.position + 1))
    return [*_settings(write, clause, clears), *rule]


def _deciding_rule(write: TypedWriter, name: str, number: str) -> list[Statement]:
    settings = [_set(write.out("rule"), name), _set(write.out("rule", "number"), number)]
    return settings if write.is_main else []


def _fired(write: TypedWriter, clause: Clause) -> list[Statement]:
    return [write.append(write.out("fired"), write.literal(clause.name))] if write.is_main else []


BODIES: Mapping[Policy, Callable[[TypedWriter], Iterator[Block]]] = {
    FIRST: _first,
    VOTE: _vote,
    CLOSEST: _closest,
    SUM: _sum,
    ALL: _all,
}
