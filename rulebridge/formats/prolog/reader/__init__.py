"""Our Prolog export, read back after it was edited.

Nothing is run. Each rule is solved for a row that is not known, as Prolog would solve it, and a
goal whose success depends on that row leaves a test behind.

`terms` parses the text, and `program` sets our helpers apart from the user's clauses. `goals`
solves those into `ways`, with `primitives` for Prolog's own goals and `calls` for the user's.
`rules` makes rules of the ways, and `chain` does so for each conclusion of a whole rule base.
`entry_point` checks a classify/2 that was edited.
"""

from dataclasses import replace

from rulebridge._support.diagnostics import Span, listing, quote
from rulebridge.formats.prolog.reader import entry_point, rules
from rulebridge.formats.prolog.reader.chain import Chain, conclusion
from rulebridge.formats.prolog.reader.goals import CONTROL, Solver
from rulebridge.formats.prolog.reader.primitives import STANDARD
from rulebridge.formats.prolog.reader.program import Program
from rulebridge.formats.prolog.reader.steps import Steps
from rulebridge.formats.prolog.reader.terms import Compound, Term
from rulebridge.formats.prolog.reader.values import atom, constant, fixed, items
from rulebridge.formats.reading.constants import whole
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.expert.meaning import add_rules
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.source import Misfit, Source
from rulebridge.model import DEFAULT_NAME, FIRST, VOTE, Attribute, Domain, Kind, Model, Policy
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS


def read_prolog(source: Source) -> Model:
    program, draft = Program(source), Draft(source)
    program.refuse_redefinitions({*CONTROL, *STANDARD})
    remarks = Remarks(draft, program.comments, program.checksums, program.spans)
    remarks.declare(_attributes(program), _questions(program))
    targets = list(program.facts("target/1", atom))
    if program.policy is not None:
        titled = draft.target.name if draft.target else remarks.title
        solver = Solver(program, Steps(draft, remarks, ()))
        return _classifier(program, solver, program.policy, targets[0][0] if targets else titled)
    conclusions = list(program.facts("conclusion/2", conclusion))
    names = [name for (name, _), _ in conclusions]
    if len(targets) != 1 or targets[0][0] not in names:
        message = "there must be one target/1 fact, and it must name a conclusion"
        raise source.error(targets[-1][1] if targets else None, message, "name the main decision")
    Chain(program, Solver(program, Steps(draft, remarks, names))).read(conclusions)
    program.report_unused()
    remarks.close()
    return draft.finish_at(targets[0][0])


def _classifier(program: Program, solver: Solver, policy: Policy, target: str | None) -> Model:
    source, draft, remarks = program.source, solver.steps.draft, solver.steps.remarks
    if program.edited_entry:
        entry_point.require_first_rule_decides(program, solver.steps, program.edited_entry)
    found = rules.firings(solver, program.loaded(program.rules), policy)
    if policy is FIRST:
        entry_point.add_outputs(program, solver.steps, found, target or "class")
    classes: list[Term] = []
    if policy is VOTE:
        classes = [label for label, _ in program.facts("declared_class/1", _class)]
        rules.require_voted(source, found, classes, "has no declared_class/1 fact")
        for firing in found:
            # Only the default may have a weight of 0.
            with source.at(firing.span):
                whole(fixed(firing.weight), "a weight")
        found += _default(program)
    declared = draft.target.domain if draft.target else None
    domain = rules.domain_of_answers(source, found, target or "class", declared)
    # Only a tag can say that the classes are dates.
    domain = Domain.TEXT if domain is Domain.DATE and declared is not domain else domain
    add_rules(draft, remarks, policy, rules.as_rules(source, found, policy, domain))
    program.report_unused()
    remarks.close()
    return draft.finish(policy, target, [as_domain(constant(own), domain) for own in classes])


def _class(label: Term) -> Term:
    constant(label)
    return label


def _default(program: Program) -> list[rules.Firing]:
    """Read the default of a vote, which is a fact of its own."""
    name = Compound(DEFAULT_NAME, (), 0)
    facts = list(program.facts("default_class/1", _class))
    if not facts and f"{program.prefix}default_class/1" not in program.declared:
        program.source.caveat(
            None,
            "there is no default_class/1, so Prolog raises an error when no rule fires. That is "
            "read as no answer",
        )
    return [rules.Firing(span, name, ALWAYS, label, further=[0]) for label, span in facts]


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

    for attribute, span in program.facts("attribute_type/2", typed):
        found.setdefault(attribute.name, (attribute, span))
    tested = program.facts("tested_attributes/1", lambda names: list(map(declared, items(names))))
    if len(list(tested)) != 1:
        message = "there must be exactly one tested_attributes/1 fact"
        raise program.source.error(None, message, "copy it from a fresh export")
    for attribute, _ in reversed(list(program.facts("listed_values/2", listed))):
        found[attribute.name] = (attribute, found[attribute.name][1])
    return list(found.values())


def _questions(program: Program) -> dict[str, str]:
    """Of two facts on one attribute, the first counts."""
    facts = program.facts("attribute_question/2", lambda name, text: (atom(name), atom(text)))
    return dict(reversed([pair for pair, _ in facts]))
