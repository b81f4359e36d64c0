"""The lines of a decision's function under each policy, in Python or JavaScript."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from rulebridge.formats.writing.module import Statement
from rulebridge.formats.writing.writer import Clause
from rulebridge.model import (
    ALL,
    CLOSEST,
    FIRST,
    SUM,
    VOTE,
    Attribute,
    Inline,
    Kind,
    Policy,
    Rule,
    Value,
)

if TYPE_CHECKING:
    from rulebridge.formats.writing.steps import StepWriter

_NAME, _NUMBER = Attribute("rule", Kind.TEXT), Attribute("number", Kind.NUMBER)


def _first(write: StepWriter) -> Iterator[str]:
    for clause in write.clauses():
        yield from write.block(clause, clause.terms, [_answer(write, clause)])
    if write.model.default is None:
        yield write.line(1, _answer(write, None))


def _vote(write: StepWriter) -> Iterator[str]:
    """A vote is a class, a weight, its rule's name and the outputs."""
    target, *outputs = write.model.gives
    yield write.line(1, write.empty_list("votes", [target, _NUMBER, _NAME, *outputs]))
    default = None
    for clause in write.clauses():
        if isinstance(clause.outcome, Rule):
            label, *given = write.given(clause.outcome)
            vote = [label, str(clause.outcome.weight), write.literal(clause.name), *given]
            yield from write.block(clause, clause.terms, [write.append("votes", write.group(vote))])
        else:
            default = clause
    yield from write.block(default, [write.is_empty("votes")], [_answer(write, default)])
    answer, *others = write.variables()
    names = [answer, write.unused, "rule" if write.is_main else write.unused, *others]
    yield write.line(1, write.assign(names, write.winner("votes")))
    yield _end(write)


def _closest(write: StepWriter) -> Iterator[str]:
    """A score is a class, its rule's name, a relative similarity and the outputs."""
    target, *outputs = write.model.gives
    yield write.line(1, write.empty_list("scores", [target, _NAME, _NUMBER, *outputs]))
    default = None
    for clause in write.clauses():
        if clause.graded:
            label, *given = write.given(clause.outcome)
            score = [label, write.literal(clause.name), write.relative_similarity(clause.graded)]
            added = write.append("scores", write.group([*score, *given]))
            yield from write.block(clause, [], [added])
        else:
            default = clause
    answer, *others = write.variables()
    rule = "rule" if write.is_main else write.unused
    names = [answer, rule, "similarity" if default else write.unused, *others]
    yield write.line(1, write.assign(names, write.closest("scores")))
    if default:
        yield from write.block(default, ["similarity < 0"], [_answer(write, default)])
    yield _end(write)


def _sum(write: StepWriter) -> Iterator[str]:
    model = write.model
    (total,) = write.variables()
    yield write.line(1, write.assign([total], _number(write, model.start_value), changes=True))
    notes_rules = write.is_main or model.default is not None
    if notes_rules:
        yield write.line(1, write.empty_list("fired", [_NAME]))
    for clause in write.clauses():
        label, terms = clause.outcome.label, clause.terms
        if not isinstance(clause.outcome, Rule):
            change, terms = (
                Statement(f"{total} = ", _number(write, label)),
                [write.is_empty("fired")],
            )
        elif isinstance(label, int | float) and label < 0:
            change = Statement(f"{total} -= ", _number(write, -label))
        else:
            change = Statement(f"{total} += ", _number(write, label))
        is_noted = write.is_main or (notes_rules and isinstance(clause.outcome, Rule))
        yield from write.block(clause, terms, [change, *_noted(write, clause, is_noted)])
    yield _end(write)


def _all(write: StepWriter) -> Iterator[str]:
    lists = write.variables()
    for variable, given in zip(lists, write.model.gives, strict=True):
        yield write.line(1, write.empty_list(variable, [given]))
    if write.is_main:
        yield write.line(1, write.empty_list("fired", [_NAME]))
    for clause in write.clauses():
        added = map(write.append, lists, write.given(clause.outcome))
        terms = clause.terms or [write.is_empty(lists[0])]
        yield from write.block(clause, terms, [*added, *_noted(write, clause, write.is_main)])
    yield _end(write)


def _answer(write: StepWriter, clause: Clause | None) -> Statement:
    """Return what one outcome gives or, for None, that there is no answer."""
    extras = write.extras()
    if extras:
        extras[0] = write.literal(clause.name) if clause else write.words["None"]
    return write.give([*write.given(clause.outcome if clause else None), *extras])


def _end(write: StepWriter) -> str:
    return write.line(1, write.give([*write.variables(), *write.extras()]))


def _noted(write: StepWriter, clause: Clause, is_noted: bool) -> list[Statement]:
    return [write.append("fired", write.literal(clause.name))] if is_noted else []


def _number(write: StepWriter, value: Value) -> str:
    return write.value(value) if isinstance(value, Inline) else write.comparand(value)


BODIES: Mapping[Policy, Callable[[StepWriter], Iterator[str]]] = {
    FIRST: _first,
    VOTE: _vote,
    CLOSEST: _closest,
    SUM: _sum,
    ALL: _all,
}
