"""Our Prolog export, read back after its rules were edited."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from rulebridge._support.diagnostics import Span, listing, quote
from rulebridge.formats.prolog.reader.goals import Body, atom, constant, items
from rulebridge.formats.prolog.reader.program import Entry, Program
from rulebridge.formats.prolog.reader.terms import Term, Variable
from rulebridge.formats.prolog.vocabulary import RULES, prefix_in
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.expert.constants import real, whole
from rulebridge.formats.reading.expert.meaning import Found, add_rules
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.overlap import first_overlap, space_of
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import (
    CLOSEST,
    DEFAULT_NAME,
    FIRST,
    VOTE,
    Attribute,
    Condition,
    Domain,
    Kind,
    Model,
    Or,
    Policy,
    Value,
)
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS

T = TypeVar("T")


def read_prolog(source: Source) -> Model:
    _refuse_other_exports(source)
    program, draft = Program(source), Draft(source)
    policy, checksums = program.checked()
    remarks = Remarks(draft, program.comments, checksums, program.spans)
    attributes = _attributes(program)
    remarks.declare(attributes)
    _take_questions(program, draft)
    domains = {attribute.name: attribute.domain for attribute, _ in attributes}
    classes = [label for label, _ in _facts(program, "declared_class/1", constant)]
    rules: list[Found] = []
    for entry in program.entries[RULES[policy]]:
        with source.at(entry.span):
            rules += _rules(source, entry, policy, domains, classes)
    for label, span in _facts(program, "default_class/1", constant):
        rules.append(Found(DEFAULT_NAME, span, label, ALWAYS, weight=0))
    if policy is VOTE:
        _note_on_votes(program, rules)
    if not draft.target and {*classes, *(rule.label for rule in rules)} <= {"true", "false"}:
        classes = [label == "true" for label in classes]
        rules = [replace(rule, label=rule.label == "true") for rule in rules]
    add_rules(draft, remarks, policy, rules)
    remarks.close()
    names = [name for name, _ in _facts(program, "target/1", atom)]
    titled = None if draft.target else remarks.title
    return draft.finish(policy, names[0] if names else titled, classes)


def _refuse_other_exports(source: Source) -> None:
    prefix = prefix_in(source.text)
    if re.search(rf"^{prefix}run_steps\(", source.text, re.MULTILINE):
        raise source.error(
            None,
            "this is the export of a whole rule base, which cannot be imported from Prolog",
            "edit the `.rules` file that it came from, and export that again",
        )
    if prefix:
        raise source.error(
            None,
            f"this was exported with `--name {prefix[:-1]}`, and such a file cannot be imported",
            "export the rules without `--name`, and edit that file",
        )


def _facts(program: Program, indicator: str, read: Callable[..., T]) -> Iterator[tuple[T, Span]]:
    """What `read` makes of the arguments of each fact."""
    for entry in program.entries[indicator]:
        with program.source.at(entry.span):
            if entry.goals:
                raise Misfit(
                    f"{indicator} must be a plain fact", "take away the `:-` and its goals"
                )
            yield read(*entry.head.args), entry.span


def _attributes(program: Program) -> list[tuple[Attribute, Span]]:
    """Of two facts on one attribute, the first counts."""
    found: dict[str, tuple[Attribute, Span]] = {}

    def typed(name: Term, type: Term) -> Attribute:
        if atom(type) not in list(Domain):
            raise Misfit(f"there is no type {quote(atom(type))}", f"write one of {listing(Domain)}")
        return Attribute(atom(name), Kind.TEXT if atom(type) == Domain.ANY else Kind(atom(type)))

    def declared(name: Term) -> Attribute:
        if atom(name) not in found:
            message = f"the attribute {quote(atom(name))} has no attribute_type/2 fact"
            raise Misfit(message, "add one, or take the name out")
        return found[atom(name)][0]

    def listed(name: Term, values: Term) -> Attribute:
        own = declared(name)
        typed = tuple(as_domain(constant(value), own.domain) for value in items(values))
        return replace(own, kind=Kind.NOMINAL, values=typed) if typed else own

    for attribute, span in _facts(program, "attribute_type/2", typed):
        found.setdefault(attribute.name, (attribute, span))
    tested = _facts(program, "tested_attributes/1", lambda names: list(map(declared, items(names))))
    if len(list(tested)) != 1:
        message = "there must be exactly one tested_attributes/1 fact"
        raise program.source.error(None, message, "copy it from a fresh export")
    for attribute, _ in reversed(list(_facts(program, "listed_values/2", listed))):
        found[attribute.name] = (attribute, found[attribute.name][1])
    return list(found.values())


def _take_questions(program: Program, draft: Draft) -> None:
    """The dialogue puts the question of the first fact, whatever a tag says."""
    declared = draft.columns.declared
    facts = _facts(program, "attribute_question/2", lambda name, text: (atom(name), atom(text)))
    for (name, question), _ in reversed(list(facts)):
        if name in declared:
            declared[name] = replace(declared[name], question=question)


def _rules(
    source: Source,
    entry: Entry,
    policy: Policy,
    domains: Mapping[str, Domain],
    classes: list[Value],
) -> list[Found]:
    """One rule, or under `vote` one for each time that the clause may vote."""
    title, case, answer, *more = entry.head.args
    if not isinstance(case, Variable):
        raise Misfit("a rule's second argument must be a variable", "write Case")
    is_nameless = isinstance(title, Variable) and title.name == "_"
    rule = Found(
        None if is_nameless else str(constant(title)), entry.span, constant(answer), ALWAYS
    )
    body, goals = Body(source, domains, case, counted=policy is VOTE), entry.goals
    if policy is FIRST:
        return [replace(rule, condition=body.ways(goals)[0])]
    (last,) = more
    if policy is CLOSEST:
        if not goals or not isinstance(last, Variable):
            return [replace(rule, condition=body.ways(goals)[0], score=real(last, "a score"))]
        (condition,) = body.ways(goals[:-1])
        return [replace(rule, condition=condition, score=body.score(goals[-1], last))]
    assert policy is VOTE
    if not any(label == rule.label and type(label) is type(rule.label) for label in classes):
        message = f"the class {quote(rule.label)} has no declared_class/1 fact"
        raise Misfit(message, "add one, at the place that the class takes in a tie")
    weight = whole(last, "a weight")
    return [
        replace(rule, name=rule.name if number == 0 else None, condition=way, weight=weight)
        for number, way in enumerate(_votes(body.ways(goals)))
    ]


def _votes(ways: list[Condition]) -> list[Condition]:
    """Ways that exclude each other make one vote."""
    if len(ways) == 1:
        return ways
    space, conditions = space_of(ways)
    members = list(enumerate(map(space.holds, conditions)))
    return ways if first_overlap(space.circuit, members) else [Or(tuple(ways))]


def _note_on_votes(program: Program, rules: list[Found]) -> None:
    split = [rule for rule, following in pairwise(rules) if rule.span == following.span]
    if split:
        names = listing((quote(rule.name) for rule in split if rule.name), 5)
        program.source.note(
            split[0].span,
            "a clause votes once for each way in which it holds, so it is read as several rules "
            f"({names}). For one vote, use once/1",
        )
    if all(rule.weight for rule in rules) and "default_class/1" not in program.declared:
        program.source.caveat(
            None,
            "there is no default_class/1, so Prolog raises an error when no rule fires. That is "
            "read as no answer",
        )
