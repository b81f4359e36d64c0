"""The rules of one decision, from what its productions give, in the order in which they fire."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import Atom, String, constant
from rulebridge.formats.clips.reader.productions import Production
from rulebridge.formats.clips.reader.scope import Reading, Scope, Timing, is_day
from rulebridge.formats.clips.reader.values import (
    NUMBER,
    STRING,
    SYMBOL,
    Cases,
    Datum,
    Held,
    Kinds,
    Unread,
    parts_of,
    unfit,
)
from rulebridge.formats.clips.vocabulary import name_of
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.expert.meaning import Found, add_rules
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.overlap import first_overlap, space_of
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import (
    FIRST,
    NO_NUMBER,
    Compare,
    Condition,
    Domain,
    Inline,
    Op,
    Relation,
    Test,
    Value,
    canonical,
    domain_of,
    map_tests,
)
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import either, negation


class Given(NamedTuple):
    """A value that a rule gives. nil is `NO_NUMBER`."""

    value: Value
    #: None if it is missing, or may be a day as well as a text.
    domain: Domain | None
    kinds: Kinds


@dataclass(frozen=True)
class Entry:
    production: Production
    #: Without its label and outputs.
    rule: Found
    #: By name, the target first.
    given: Mapping[str, Given | Unread]
    timing: Timing
    #: It counts before the timing does, and the lowest comes first.
    rank: float = 0

    @property
    def label(self) -> Value:
        first = next(iter(self.given.values()))
        if isinstance(first, Unread):
            raise first.refusal
        return first.value

    @property
    def outcome(self) -> Hashable:
        """The values, apart from those of outputs that are left out."""
        return tuple(own.value for own in self.given.values() if isinstance(own, Given))


def spelt_out(scope: Scope, data: Sequence[Datum]) -> Iterator[tuple[Scope, Sequence[Datum]]]:
    """Each combination of values that these may have, with the scope in which they do."""
    for position, datum in enumerate(data):
        if isinstance(datum, Cases | Truth):
            scope.reading.budget.spend(scope.visit.construct)
            for when, own in parts_of(datum):
                chosen = [*data[:position], own, *data[position + 1 :]]
                yield from spelt_out(scope.assuming(when), chosen)
            return
    yield scope, data


def given(scope: Scope, datum: Datum) -> Given | Unread:
    if datum in ("nil", String("")):
        return Given(NO_NUMBER, None, frozenset())
    if isinstance(datum, Atom):
        value = constant(datum)
        if isinstance(value, float) and scope.reading.program.is_whole_base:
            value = canonical(value)  # the export writes each number as a float
        return Given(value, None if is_day(value) else domain_of(value), frozenset({type(datum)}))
    if isinstance(datum, Held) and not datum.is_list:
        formula = scope.without_choices(datum).formula
        domain = scope.reading.domain(formula)
        kinds = datum.kinds or (NUMBER if domain is Domain.NUMBER else STRING | SYMBOL)
        return Given(formulas.value_of(formula), domain, kinds)
    error = unfit(datum, "a result", "give a constant, a slot's value or a number")
    if isinstance(error, Misfit):
        error = Refused(scope.visit.construct.span, *error.args)
    return Unread(error)


def entries(
    production: Production, scope: Scope, timing: Timing, data: Mapping[str, Datum]
) -> Iterator[Entry]:
    """One for each combination of the values that an action gives."""
    comments = (production.description,) if production.description else ()
    for own, values in spelt_out(scope, list(data.values())):
        name, span = name_of(production.name), production.form.span
        rule = Found(name, span, "", own.condition, comments=comments)
        results = {name: given(own, value) for name, value in zip(data, values, strict=True)}
        yield Entry(production, rule, results, timing)


def joined(found: Sequence[Entry]) -> list[Entry]:
    """One entry for the ways in which a production gives the same, where their number is moot."""
    alike: dict[Hashable, list[Entry]] = {}
    for entry in found:
        key = (entry.production, entry.outcome, entry.timing, entry.rank, id(entry.rule.score))
        alike.setdefault(key, []).append(entry)
    kept = []
    for first, *others in alike.values():
        condition = either(entry.rule.condition for entry in (first, *others))
        kept.append(
            replace(first, rule=replace(first.rule, condition=condition)) if others else first
        )
    return kept


def results_of(found: Sequence[Entry], names: Sequence[str]) -> dict[str, Given | Unread]:
    """The type and the kinds of each name, over all the rules."""
    results: dict[str, Given | Unread] = {}
    for name in names:
        domain, kinds = None, frozenset[type]()
        for entry in (entry for entry in found if name in entry.given):
            own = entry.given[name]
            if isinstance(own, Given) and domain and own.domain not in (None, domain):
                message = f"{quote(name)} gets a {own.domain} here, and a {domain} elsewhere"
                own = Unread(Refused(entry.rule.span, message, "give it values of one type"))
            if isinstance(own, Unread):
                results[name] = own
                break
            domain, kinds = domain or own.domain, kinds | own.kinds
        else:
            results[name] = Given(NO_NUMBER, domain, kinds)
    return results


def ordered(found: Sequence[Entry]) -> list[list[Entry]]:
    """In groups, within which the order is up to the engine's strategy."""
    groups: list[list[Entry]] = []
    by_priority = sorted(found, key=lambda entry: (entry.rank, -entry.timing.high))
    for _, ranked in groupby(by_priority, lambda entry: entry.rank):
        lowest = None
        for entry in ranked:
            if lowest is None or entry.timing.high < lowest:
                groups.append([])
                lowest = entry.timing.low
            groups[-1].append(entry)
            lowest = min(lowest, entry.timing.low)
    return groups


def add_entries(
    reading: Reading, step: DecisionDraft, groups: Sequence[Sequence[Entry]], outputs: Sequence[str]
) -> None:
    rules, named = [], set()
    for group in groups:
        # Of equals, one that tests nothing comes last, so that it hides no other.
        if step.policy is FIRST and len(group) > 1:
            group = sorted(group, key=lambda entry: entry.rule.is_unconditional)
        for entry in group:
            given = ((name, entry.given.get(name)) for name in outputs)
            set_here = tuple((name, own.value) for name, own in given if isinstance(own, Given))
            rule = replace(entry.rule, label=entry.label, outputs=set_here)
            is_further = entry.production in named
            rules.append(replace(rule, name=None, comments=()) if is_further else rule)
            named.add(entry.production)
    add_rules(step, reading.remarks, step.policy, rules)


def refuse_ties(
    reading: Reading,
    groups: Sequence[Sequence[Entry]],
    *,
    first_decides: bool,
    word: str = "salience",
) -> None:
    """Among equals, which rule fires first is up to the engine's strategy."""
    groups = list(groups)
    # At the end of the order, rules that all give the same cannot disagree.
    while groups and len({entry.outcome for entry in groups[-1]}) == 1:
        groups.pop()
    if not groups:
        return
    facts = {name: own for name, own in reading.meanings.items() if isinstance(own, Condition)}
    conditions = [entry.rule.condition for group in groups for entry in group]
    conditions += [own for name in facts for own in (Compare(name, Op.EQ, True), facts[name])]
    space, normal = space_of([map_tests(own, lambda t: _plain(reading, t)) for own in conditions])
    circuit, literals = space.circuit, list(map(space.holds, normal))
    for _ in facts:
        means, is_there = literals.pop(), literals.pop()
        circuit.require(circuit.any_of([-means, is_there]))
        circuit.require(circuit.any_of([means, -is_there]))
    rest = iter(literals)
    for group in groups:
        members = [(entry.outcome, next(rest)) for entry in group]
        if pair := first_overlap(circuit, members):
            raise _ambiguous(reading, group, [group[i] for i in pair], word)
        for _, literal in members if first_decides else ():
            circuit.require(-literal)


def _plain(reading: Reading, test: Test) -> Condition:
    """With the values of named constants, and `a >= b` as the opposite of `a < b`."""
    name = test.attribute
    if not (isinstance(name, Inline) and isinstance(name.definition, Relation)):
        return test
    relation = name.definition
    left, right = (
        reading.meanings.get(own.attribute, own) if isinstance(own, Reference) else own
        for own in (relation.left, relation.right)
    )
    if not isinstance(test, Compare) or isinstance(left, Condition) or isinstance(right, Condition):
        return test
    op = relation.op if test.op is Op.EQ else relation.op.negated
    if op in (Op.GT, Op.GE, Op.NE):
        return negation(formulas.compare(left, op.negated, right).true)
    return formulas.compare(left, op, right).true


def _ambiguous(
    reading: Reading, group: Sequence[Entry], pair: Sequence[Entry], word: str
) -> Exception:
    first, second = sorted(pair, key=lambda entry: entry.rule.span.start)
    for entry in (*pair, *group):
        if word == "salience" and entry.timing.rule not in ("", entry.production.name):
            slow, other = entry.timing.rule, second if entry is first else first
            message = (
                f"this rule waits for {quote(slow)}, so whether it fires before "
                f"{quote(other.rule.name)} may be up to the engine's strategy"
            )
            help = f"give {quote(slow)} a higher salience than the rules that use it"
            return reading.source.error(entry.rule.span, message, help, "ambiguous")
    if first.production is second.production:
        message = "this rule can match one case in several ways, with different results"
        return reading.source.error(
            first.rule.span, message, "split it, and give each part its own salience", "ambiguous"
        )
    differing = "classes" if first.label != second.label else "outputs"
    return reading.source.error(
        second.rule.span,
        f"this rule and {quote(first.rule.name)} have the same {word} and different {differing}, "
        "and both can fire on one case",
        f"give each its own {word}: the {'higher' if word == 'salience' else 'lower'} wins",
        "ambiguous",
    )


def check_defaults(found: Sequence[Entry]) -> None:
    """Where every rule that fires counts, one without weight stands for `otherwise`."""
    defaults = [entry for entry in found if not entry.rule.weight]
    for entry in defaults:
        if not entry.rule.is_unconditional:
            message = "only the default, which tests nothing, can have no weight"
            raise Refused(entry.rule.span, message, "give it one")
    if len(defaults) > 1:
        raise Refused(defaults[1].rule.span, "this is a second default", "delete one")
