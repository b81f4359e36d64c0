"""Our CLIPS export, read back after its rules were edited."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from rulebridge._support.diagnostics import Span, listing, quote
from rulebridge.formats.clips.reader.forms import Form, constant
from rulebridge.formats.clips.reader.productions import Production, production
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.scope import Note, Notes, Scope
from rulebridge.formats.clips.reader.slots import Slots
from rulebridge.formats.clips.vocabulary import CLASSES, TEMPLATE, name_of
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.expert.meaning import add_rules
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.overlap import first_overlap, space_of
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import FIRST, VOTE, Domain, Model, Policy, Value


def read_clips(source: Source) -> Model:
    program, draft = Program(source), Draft(source)
    target, policy = program.target(), program.policy
    checksums = program.checked(target)
    slots, notes = Slots(program, target), Notes()
    remarks = Remarks(draft, program.comments, checksums, _statements(program))
    for name in slots.span:
        if known := draft.columns.known(name):
            slots.domain.setdefault(name, known.domain)
    found = []
    for form in program.rules:
        with source.at(form.span):
            found.append(production(Scope(program, slots, notes, form), form, policy))
    # Of equals, one that tests nothing comes last, so that it hides no other.
    found.sort(key=lambda each: (each.place, policy is FIRST and each.rule.is_unconditional))
    classes = _classes(program, found) if policy is VOTE else []
    if policy is not VOTE:
        _refuse_ties(source, found, policy)
    with source.at(program.constructs[TEMPLATE].span):
        domains = {name: slots.domain.get(name, Domain.TEXT) for name in slots.span}
        remarks.declare([(slots.declared(n, own), slots.span[n]) for n, own in domains.items()])
    # What a dialogue asks counts for more than a tag.
    for name, question in slots.question.items():
        draft.columns.declared[name] = replace(draft.columns.declared[name], question=question)
    add_rules(draft, remarks, policy, [each.rule for each in found])
    remarks.close()
    model = draft.finish(policy, name_of(target.removesuffix("%")), classes)
    for note, rules in notes.items():
        give = source.note if note is Note.PRINTS else source.caveat
        give(next(iter(rules.values())), f"{note.value} (in {listing(map(quote, rules), 5)})")
    return model


def _statements(program: Program) -> list[Span]:
    """Each slot counts as one, so that it keeps its own comments."""
    spans = []
    for form in program.forms:
        if form is program.constructs[TEMPLATE]:
            spans.append(Span(form.start, form.start + 1))
            spans += [slot.span for slot in form if isinstance(slot, Form)]
        else:
            spans.append(form.span)
    return spans


def _classes(program: Program, found: Sequence[Production]) -> list[Value]:
    """In the order that settles a tie."""
    program.require(CLASSES, program.constructs["deffunction no-votes"])
    form, source = program.constructs[CLASSES], program.source
    with source.at(form.span):
        match form[2:]:
            case ["=", ["create$", *listed]]:
                classes = list(map(constant, listed))
            case _:
                raise Misfit("cannot read the classes", 'list them like (create$ "a" "b")')
        if len(set(classes)) < len(classes):
            raise Misfit("a class is listed twice", "list it once")
    written = set(map(repr, listed))
    unlisted = [each.rule for each in found if repr(each.answer) not in written]
    if unlisted:
        rule = unlisted[0]
        message = f"the class {quote(rule.label)} is not in ?*classes*, as it is written here"
        raise source.error(rule.span, message, "add it, at the place that it takes in a tie")
    defaults = [each.rule for each in found if not each.rule.weight]
    if len({rule.label for rule in defaults}) > 1:
        raise source.error(defaults[-1].span, "this is a second default", "delete one")
    return classes


def _refuse_ties(source: Source, found: Sequence[Production], policy: Policy) -> None:
    """Among equals, which rule decides is up to the engine's strategy."""
    groups = [[each.rule for each in own] for _, own in groupby(found, lambda each: each.place)]
    # At the end of the order, rules that all give one class cannot disagree.
    while groups and len({rule.label for rule in groups[-1]}) == 1:
        groups.pop()
    if not groups:
        return
    space, conditions = space_of([rule.condition for group in groups for rule in group])
    circuit, rest = space.circuit, map(space.holds, conditions)
    for group in groups:
        members = [(rule.label, next(rest)) for rule in group]
        if pair := first_overlap(circuit, members):
            first, second = sorted((group[i] for i in pair), key=lambda rule: rule.span.start)
            word, winner = ("salience", "higher") if policy is FIRST else ("rank", "lower")
            raise source.error(
                second.span,
                f"this rule and {quote(first.name)} have the same {word} and different classes, "
                "and both can fire on one case",
                f"give each its own {word}: the {winner} wins",
                "ambiguous",
            )
        if policy is FIRST:
            for _, literal in members:
                circuit.require(-literal)
