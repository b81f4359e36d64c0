"""The rules of one decision, from what its productions give, in the order in which they fire."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from rulebridge import model
from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.agenda import Agenda
from rulebridge.formats.clips.reader.forms import BLANKS, Atom, at, constant
from rulebridge.formats.clips.reader.productions import Production
from rulebridge.formats.clips.reader.scope import Scope, Timing
from rulebridge.formats.clips.reader.values import Datum, Held, common_kind, unfit
from rulebridge.formats.clips.vocabulary import name_of
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.expert.meaning import Found, add_rules
from rulebridge.formats.reading.overlap import first_overlap, space_of
from rulebridge.formats.reading.source import Refused
from rulebridge.model import FIRST, Compare, Condition, Domain, Inline, Op, Relation, Test, Value
from rulebridge.model.formulas import Reference
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import either, negation


class Entry(NamedTuple):
    production: Production
    #: Without its label and outputs.
    rule: Found
    #: By name, the target first.
    given: Mapping[str, Datum]
    timing: Timing
    #: It counts before the timing does, and the lowest comes first.
    rank: float = 0


def entries(rule: Production, scope: Scope, timing: Timing, data: dict[str, Datum]) -> list[Entry]:
    """One for each combination of the values that an action gives."""
    description = scope.reading.program.descriptions.get(rule.form.start)
    comments, found = (description,) if description else (), []
    for own, values in scope.spelt_out(list(data.values())):
        line = Found(name_of(rule.name), rule.form.span, "", own.condition, comments=comments)
        found.append(Entry(rule, line, dict(zip(data, values, strict=True)), timing))
    return found


def result_of(reading: Agenda, found: Sequence[Entry], name: str) -> Held:
    """The step or the output that the rules give under a name, with its type settled."""
    domain, kinds = None, []
    for entry in (entry for entry in found if entry.given[name] not in BLANKS):
        datum, own = entry.given[name], None
        with at(entry.production.form):
            if isinstance(datum, Held) and not datum.is_list:
                own = reading.slots.domain_of(datum.formula)
            elif not isinstance(datum, Atom):
                raise unfit(datum, "a result", "give a constant, a slot's value or a number")
            elif model.domain_of(as_domain(constant(datum), Domain.DATE)) is not Domain.DATE:
                own = model.domain_of(constant(datum))  # a day may be a text too
        if domain and own not in (None, domain):
            message = f"{quote(name)} gets a {own} here, and a {domain} elsewhere"
            raise Refused(entry.rule.span, message, "give it values of one type")
        domain = domain or own
        kinds.append(datum.kind if isinstance(datum, Held) else type(datum))
    reading.slots.steps[name] = domain
    return Held(Reference(name), common_kind(kinds))


def value_of(reading: Agenda, datum: Datum) -> Value:
    if isinstance(datum, Held):
        return formulas.value_of(datum.formula)
    assert isinstance(datum, Atom)
    if isinstance(datum, float) and reading.program.is_whole_base:
        return model.canonical(datum)  # the export writes each number as a float
    return model.NO_NUMBER if datum in BLANKS else constant(datum)


def with_values(reading: Agenda, found: Sequence[Entry], names: Sequence[str]) -> list[Entry]:
    """With the label and the outputs in each rule. `result_of` must have accepted the names."""
    filled = []
    for entry in found:
        (_, label), *outputs = ((name, value_of(reading, entry.given[name])) for name in names)
        filled.append(entry._replace(rule=replace(entry.rule, label=label, outputs=tuple(outputs))))
    return filled


def _outcome(entry: Entry) -> Hashable:
    return entry.rule.label, entry.rule.outputs


def joined(found: Sequence[Entry]) -> list[Entry]:
    """One entry for the ways in which a production gives the same, where their number is moot."""
    alike: dict[Hashable, Entry] = {}
    for entry in found:
        key = (entry.production, _outcome(entry), entry.timing, entry.rank, id(entry.rule.score))
        if earlier := alike.get(key):
            condition = either([earlier.rule.condition, entry.rule.condition])
            entry = entry._replace(rule=replace(entry.rule, condition=condition))
        alike[key] = entry
    return list(alike.values())


def ordered(found: Sequence[Entry]) -> list[list[Entry]]:
    """In groups, within which the order is up to the engine's strategy."""
    groups: list[list[Entry]] = []
    lowest = 0.0
    for entry in sorted(found, key=lambda entry: (entry.rank, -entry.timing.high)):
        if not groups or entry.rank != groups[-1][0].rank or entry.timing.high < lowest:
            groups.append([])
            lowest = entry.timing.low
        groups[-1].append(entry)
        lowest = min(lowest, entry.timing.low)
    return groups


def add_entries(reading: Agenda, step: DecisionDraft, groups: Sequence[Sequence[Entry]]) -> None:
    """Where every rule that fires counts, one without weight stands for `otherwise`."""
    rules, has_default = [], False
    for group in groups:
        # Of equals, one that tests nothing comes last, so that it hides no other.
        if step.policy is FIRST and len(group) > 1:
            group = sorted(group, key=lambda entry: entry.rule.is_unconditional)
        for rule in (entry.rule for entry in group):
            if not rule.weight and (has_default or not rule.is_unconditional):
                message = "only the one default, which tests nothing, can have no weight"
                raise Refused(rule.span, message, "give it one")
            has_default |= not rule.weight
            rules.append(rule)
    add_rules(step, reading.remarks, step.policy, rules)


def refuse_ties(
    reading: Agenda, groups: Sequence[Sequence[Entry]], first_decides: bool, word: str = "salience"
) -> None:
    """Among equals, which rule fires first is up to the engine's strategy."""
    groups = list(groups)
    # At the end of the order, rules that all give the same cannot disagree.
    while groups and len(set(map(_outcome, groups[-1]))) == 1:
        groups.pop()
    if not groups:
        return
    conditions = [entry.rule.condition for group in groups for entry in group]
    for name, meaning in reading.presences.items():
        conditions += [Compare(name, Op.EQ, True), meaning]
    space, normal = space_of([model.map_tests(c, lambda t: _plain(reading, t)) for c in conditions])
    circuit, literals = space.circuit, list(map(space.holds, normal))
    for _ in reading.presences:
        means, is_there = literals.pop(), literals.pop()
        circuit.require(circuit.any_of([-means, is_there]))
        circuit.require(circuit.any_of([means, -is_there]))
    rest = iter(literals)
    for group in groups:
        members = [(_outcome(entry), next(rest)) for entry in group]
        if pair := first_overlap(circuit, members):
            first, second = sorted((group[i].rule for i in pair), key=lambda rule: rule.span.start)
            message = f"this rule and {quote(first.name)} have the same {word}, but other results"
            help = f"give each its own {word}: the {'lower' if word == 'rank' else 'higher'} wins"
            slow = [e.timing.rule for e in group if e.timing.rule not in ("", e.production.name)]
            if slow:
                message = f"this rule may fire before or after {quote(first.name)}"
                help = f"give {quote(slow[0])} a higher salience than the rules that wait for it"
            message += ", and both can fire on one case"
            raise reading.source.error(second.span, message, help, "ambiguous")
        for _, literal in members if first_decides else ():
            circuit.require(-literal)


def _plain(reading: Agenda, test: Test) -> Condition:
    """With the values of named constants, and `a >= b` as the opposite of `a < b`."""
    match test:
        case Compare(Inline(definition=Relation() as relation), op, True):
            left, right = (
                reading.constants.get(own.attribute, own) if isinstance(own, Reference) else own
                for own in (relation.left, relation.right)
            )
            op = relation.op if op is Op.EQ else relation.op.negated
            if op in (Op.GT, Op.GE, Op.NE):
                return negation(formulas.compare(left, op.negated, right).true)
            return formulas.compare(left, op, right).true
    return test
