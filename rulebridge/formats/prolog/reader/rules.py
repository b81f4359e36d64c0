"""The clauses of one decision's predicate as its rules, and the values that they give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from rulebridge._support.diagnostics import Span, listing, quote
from rulebridge.formats.prolog.reader.calls import RESULT
from rulebridge.formats.prolog.reader.goals import Solver
from rulebridge.formats.prolog.reader.program import Entry
from rulebridge.formats.prolog.reader.steps import one_domain, unless_blank
from rulebridge.formats.prolog.reader.terms import Compound, Symbol, Term, Variable
from rulebridge.formats.prolog.reader.values import (
    CASE,
    PASSED,
    Known,
    Score,
    constant,
    fixed,
    operand_of,
    resolved,
    shape,
    value_in,
)
from rulebridge.formats.prolog.reader.ways import Tests, Unless, in_turn, joined
from rulebridge.formats.reading.constants import real, whole
from rulebridge.formats.reading.expert.meaning import Found
from rulebridge.formats.reading.formulas import attribute_of, formula_of, value_of
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import (
    DEFAULT_NAME,
    FIRST,
    NO_NUMBER,
    Condition,
    Domain,
    OneOf,
    Outputs,
    Policy,
)
from rulebridge.model.tidy import NEVER, both

#: A clause that can count more often than this in one row is refused.
_MOST_WAYS = 1000
_NAME = Variable(PASSED, 1)


@dataclass
class Firing:
    """One way in which a clause fires."""

    span: Span
    name: Term
    condition: Condition
    answer: Term
    #: The arguments after the answer: a weight, a score, or the user's further results.
    further: Sequence[Term]
    outputs: Outputs = ()

    @property
    def weight(self) -> Term:
        """Its weight, or its score."""
        return self.further[0]


def _arguments(entry: Entry) -> list[Term]:
    """Those with which a rule is called."""
    further = (Variable(PASSED, position) for position in range(3, len(entry.head.args)))
    return [_NAME, CASE, RESULT, *further]


def firings(solver: Solver, entries: Sequence[Entry], policy: Policy) -> list[Firing]:
    """Under `vote`, `sum` and `all`, a clause counts once for each way in which it holds."""
    counted = policy.is_weighted or policy.is_collecting
    solver.calls.makes_steps = not policy.is_graded
    found: list[Firing] = []
    barred: Tests = ()
    for entry in entries:
        if not isinstance(entry.head.args[1], Variable):
            message = "a rule's second argument must be a variable"
            raise solver.source.error(entry.span, message, "write Case")
        arguments = _arguments(entry)
        each: list[tuple[Tests, list[Term]]] = []
        for way in solver.clause(entry, arguments, counted):
            if not way.is_cut:
                each.append(((*barred, *way.tests), resolved(arguments, way.bound)))
            elif policy is not FIRST or not each or each[-1][0] != (*barred, *way.tests):
                # Under `first`, a cut after a rule's last test bars nothing more than the rule.
                barred += (Unless(way.tests, ()),)
        if len(each) > _MOST_WAYS:
            raise solver.source.error(
                entry.span, "this clause holds in too many ways", "use once/1"
            )
        tests = [own for own, _ in each]
        tests = in_turn(tests) if policy is FIRST else tests
        for own, (_, (name, _, answer, *further)) in zip(tests, each, strict=True):
            found.append(Firing(entry.span, name, joined(own), answer, further))
        if not each:
            found += _never_firing(solver, entry, policy)
    solver.calls.makes_steps = True
    if counted:
        _note_repeats(solver, found, policy)
    return found


def _never_firing(solver: Solver, entry: Entry, policy: Policy) -> list[Firing]:
    """A clause that always fails stays as a rule, if its answer and its weight are known."""
    name, _, answer, *more = entry.head.args
    others = [goal for goal in entry.goals if shape(goal) != ("fail",)]
    if isinstance(answer, Variable) and len(others) < len(entry.goals):
        ways = solver.clause(replace(entry, goals=others), _arguments(entry), False)
        answer = value_in(ways[0].bound, RESULT) if ways else answer
    if any(isinstance(own, Variable) for own in (answer, *more)) or policy.is_graded:
        solver.source.note_once(entry.span, "a clause that never gives an answer is passed over")
        return []
    return [Firing(entry.span, name, NEVER, answer, more)]


def _note_repeats(solver: Solver, found: Sequence[Firing], policy: Policy) -> None:
    split = {one.span: one.name for one, other in pairwise(found) if one.span == other.span}
    if split:
        verb, noun = ("votes", "vote") if policy.is_weighted else ("counts", "rule")
        names = listing((quote(own.name) for own in split.values() if isinstance(own, Compound)), 5)
        solver.source.note_once(
            next(iter(split)),
            f"a clause {verb} once for each way in which it holds, so it is read as several rules "
            f"({names}). For one {noun}, use once/1",
        )


def answers_of(found: Sequence[Firing]) -> list[Term]:
    return [answer for firing in found if (answer := unless_blank(firing.answer)) is not None]


def domain_of_answers(
    source: Source, found: Sequence[Firing], name: str, declared: Domain | None
) -> Domain:
    """The type of a target. An answer that is no value is refused at its clause."""
    for firing in found:
        with source.at(firing.span):
            answer = unless_blank(firing.answer)
            if answer is not None and not isinstance(answer, Known):
                constant(answer, wanted="a rule's answer, which is an atom or a number,")
    with source.at(found[0].span if found else None):
        return one_domain(answers_of(found), name, declared)


def as_rules(
    source: Source, found: Sequence[Firing], policy: Policy, domain: Domain
) -> list[Found]:
    rules: list[Found] = []
    for firing in found:
        with source.at(firing.span):
            rules += _rules(firing, policy, domain)
    return rules


def _rules(firing: Firing, policy: Policy, domain: Domain) -> Iterator[Found]:
    name = None if isinstance(firing.name, Variable) else str(constant(firing.name))
    rule = Found(name, firing.span, NO_NUMBER, firing.condition, outputs=firing.outputs)
    if policy.is_graded and isinstance(firing.weight, Score):
        rule = replace(rule, score=firing.weight.similarity)
    elif policy.is_graded:
        rule = replace(rule, score=real(fixed(firing.weight), "a score that like/3 does not give"))
    elif policy.is_weighted:
        # A weight of 0 marks the default.
        least = 0 if rule.is_unconditional else 1
        rule = replace(rule, weight=whole(fixed(firing.weight), "a weight", least))
    elif policy.is_collecting and name == DEFAULT_NAME:
        rule = replace(rule, weight=0)
    answer = unless_blank(firing.answer)
    if answer is None and domain is not Domain.NUMBER:
        raise Misfit("a rule cannot answer with `''`", "give a class, or delete the rule")
    if answer is None:
        yield rule
    elif isinstance(answer, Known) and answer.classes and answer is firing.answer:
        step = attribute_of(formula_of(answer.operand))
        for label in answer.classes:
            condition = both([rule.condition, OneOf(step, (label,))])
            yield replace(rule, label=label, condition=condition)
    else:
        yield replace(rule, label=value_of(operand_of(answer, domain)))


def require_voted(
    source: Source, found: Sequence[Firing], classes: Sequence[Term], lack: str
) -> None:
    """The helpers raise an error on a vote for a class that they do not know."""
    known = {shape(own) for own in classes}
    for firing in found:
        if isinstance(answer := fixed(firing.answer), Symbol):
            message = "the class of a vote must be written out, and this one depends on the row"
            raise source.error(firing.span, message, "write a clause for each class")
        with source.at(firing.span):
            if shape(answer) not in known:
                help = "add it, at the place that it takes in a tie"
                raise Misfit(f"the class {quote(constant(answer))} {lack}", help)
