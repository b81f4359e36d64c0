"""What working memory holds while a case waits for its answer.

The facts that rules assert and the slots that they fill become steps, once a rule needs them.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.agenda import Agenda
from rulebridge.formats.clips.reader.expressions import attempt
from rulebridge.formats.clips.reader.forms import Atom, Form, Item, String, at, constant, slots_in
from rulebridge.formats.clips.reader.outcomes import (
    Entry,
    Given,
    add_entries,
    entries,
    joined,
    ordered,
    refuse_ties,
    results_of,
    spelt_out,
)
from rulebridge.formats.clips.reader.productions import Production, Stage
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.scope import CURRENT, Fact, Scope, Timing, Visit, missing
from rulebridge.formats.clips.reader.slots import Slots, slots_of
from rulebridge.formats.clips.reader.values import (
    Datum,
    Held,
    Multifield,
    Token,
    Unread,
    choosing,
    spread,
)
from rulebridge.formats.clips.vocabulary import name_of
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft, Local
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Compare, Condition, Domain, Inline, Op
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS, either


class Assertion(NamedTuple):
    """One way in which a production asserts a fact."""

    rule: Production
    scope: Scope
    timing: Timing
    fields: dict[str, Datum]


class Memory(Agenda):
    """The facts and the slots that rules can match, each worked out when it is first needed."""

    def __init__(self, program: Program, slots: Slots, draft: Draft, remarks: Remarks) -> None:
        super().__init__(program, slots, draft, remarks)
        self.found: dict[str, list[Fact]] = {}
        self.asserting: dict[str, list[Production]] = {}
        self.setting: dict[str, list[Production]] = {}
        for rule in self.rules:
            for relation in rule.effects.asserts:
                self.asserting.setdefault(relation, []).append(rule)
            for slot in rule.effects.sets:
                self.setting.setdefault(slot, []).append(rule)
        self._filled: dict[str, tuple[Datum, Timing]] = {}
        self._inputs: dict[tuple[str, bool], Datum] = {}
        #: What is being worked out, from the outermost.
        self.path: list[str] = []

    @contextmanager
    def working_out(self, what: str) -> Iterator[None]:
        if what in self.path:
            cycle = " needs ".join(map(quote, [*self.path[self.path.index(what) :], what]))
            raise Misfit(f"these rules depend on each other: {cycle}", "break the cycle")
        self.path.append(what)
        try:
            yield
        except Refused as error:
            # It is final, even where the code that has asked may be passed over.
            raise self.source.error(error.origin, error.message, error.help) from None
        finally:
            self.path.pop()

    def facts(self, scope: Scope, relation: str) -> list[Fact]:
        if relation not in self.found:
            if scope.is_aside:
                raise Misfit("no answer depends on these facts", "")
            with self.working_out(relation):
                self.found[relation] = self.derived(relation)
        return self.found[relation]

    def derived(self, relation: str) -> list[Fact]:
        if change := self.altered.get(relation):
            message = f"this {change.head} changes a fact {quote(relation)}, which a rule needs"
            raise Refused(change.span, message, "assert such a fact once, and leave it as it is")
        if relation not in self.initial and relation not in self.asserting:
            help = "assert it in a rule or a deffacts, or make it a slot of the case"
            if relation == "initial-fact":
                help = "only CLIPS 6.30 has that fact, so take this pattern out"
            raise Misfit(f"nothing in this file asserts the fact {quote(relation)}", help)
        self.needed.add(f"deftemplate {relation}")
        return self.gathered(relation, list(self.assertions(relation)))

    def gathered(self, relation: str, assertions: Sequence[Assertion]) -> list[Fact]:
        """The facts that are there from the start, and those that rules assert."""
        facts: dict[Hashable, Fact] = {}
        for origin, form in self.initial.get(relation, ()):
            fields = self.fields(Scope(self, Visit(origin), folds=True), form)
            facts.setdefault(_identity(fields), Fact(fields, origin=origin))
        alike: dict[Hashable, list[Assertion]] = {}
        for rule, scope, timing, fields in assertions:
            for own, spelt in _each_fact(scope, fields):
                alike.setdefault(_identity(spelt), []).append(Assertion(rule, own, timing, spelt))
        return [*facts.values(), *(self._fact(relation, alike[k]) for k in alike if k not in facts)]

    def assertions(self, relation: str) -> Iterator[Assertion]:
        for rule in self.asserting.get(relation, ()):
            if self.is_deciding(rule) or rule.is_reaction or rule.stage is Stage.UNKNOWN:
                message = f"a rule needs the fact {quote(relation)}, which may come with the answer"
                help = "assert it in a rule that fires earlier, and gives no answer"
                raise Refused(rule.effects.asserts[relation].span, message, help)
            for activation in self.activations(rule, lambda effects: relation in effects.asserts):
                for call, scope in activation.actions:
                    for fact in call[1:] if call.head == "assert" else ():
                        if isinstance(fact, Form) and self.survey.relation(fact) == relation:
                            fields = self.fields(scope, fact)
                            yield Assertion(
                                rule, scope, self.timing(rule, activation.scope), fields
                            )

    def fields(self, scope: Scope, fact: Form) -> dict[str, Datum]:
        def multifield(items: Sequence[Item]) -> Multifield:
            return Multifield(tuple(spread(attempt(scope, item) for item in items)))

        template = self.program.constructs.get(f"deftemplate {fact.head}")
        if template is None:
            return {"": multifield(fact[len(self.survey.relation(fact).split(" ")) :])}
        stated, fields = slots_in(fact[1:]), dict[str, Datum]()
        for name, slot in slots_of(template).items():
            values = multifield(stated.pop(name, slot.default))
            fields[name] = values if slot.is_multi or len(values.items) != 1 else values.items[0]
        if stated:
            message = f"the template {quote(fact.head)} has no slot {quote(min(stated))}"
            raise Refused(fact.span, message, "check its name")
        return fields

    def _fact(self, relation: str, alike: Sequence[Assertion]) -> Fact:
        """One fact, which any of several rules may assert."""
        rule, scope, _, fields = alike[0]
        values = spread(fields.values())
        if any(own is Token.CASE for own in values):
            message = "this fact holds the address of the case, which a `modify` may change"
            raise Refused(rule.form.span, message, "give it the id of the case instead")
        name = name_of(relation.removeprefix("known "))
        words = (str(constant(own)) for own in values if isinstance(own, String | str))
        name = "-".join([name, *(word for word in words if word not in ("nil", "True", ""))])
        tie: object = None
        if any(own.scope.visit.ties for own in alike):
            tie = Token.ID if any(own is Token.ID for own in values) else object()

        def known(value: Datum) -> Datum:
            if isinstance(value, Multifield):
                return Multifield(tuple(map(known, value.items)))
            if not isinstance(value, Held):
                return value
            is_sure = all(own.scope.has(value) for own in alike)
            step = name if is_always else f"{name}-value"
            return scope.named(step, replace(value, is_sure=is_sure))

        is_always = any(own.scope.condition == ALWAYS for own in alike)
        if " " in relation:
            tie = CURRENT
        values_known = {slot: known(value) for slot, value in fields.items()}
        condition = ALWAYS if is_always else self._presence(Local(name), alike)
        timing = Timing.of_any([own.timing for own in alike])
        return Fact(values_known, condition, timing, tie)

    def _presence(self, name: Local, alike: Sequence[Assertion]) -> Condition:
        """A step that tells whether a fact is there."""
        found = [
            entry
            for rule, scope, _, _ in alike
            for entry in entries(rule, scope, Timing(), {name: "TRUE"})
        ]
        step = self.draft.decision(name, found[0].rule.span)
        add_entries(self, step, [joined(found)], ())
        if not any(entry.rule.is_unconditional for entry in found):
            step.default(Outcome(False, step.place))
        self.steps[name] = Domain.BOOLEAN
        self.meanings[name] = either(entry.rule.condition for entry in found)
        return Compare(name, Op.EQ, True)

    def slot(self, scope: Scope, slot: str) -> Datum:
        slots, visit = self.slots, scope.visit
        if slot == "id":
            return Token.ID
        if slot in slots.name or slot not in slots.all:
            if (slot, scope.is_aside) not in self._inputs:
                self._inputs[slot, scope.is_aside] = self._input(scope, slot)
            return self._inputs[slot, scope.is_aside]
        if scope.is_aside:
            return Unread(Refused(visit.construct.span, "", ""))
        if slot == slots.target and not slots.all[slot].is_multi:
            return visit.state
        if self._fillers(slot) and slot not in visit.unset:
            if slot not in self._filled:
                with self.working_out(slot):
                    self._fill(slot)
            value, visit.slots[slot] = self._filled[slot]
            return value
        if slot not in self.setting:
            message = f"the multislot {quote(slot)} cannot be an attribute, which has one value"
            help = "give each value a slot of its own"
            return Unread(Refused(slots.all[slot].span, message, help))
        if slot in visit.unset | visit.awaited:
            return self.first_value(slot)
        message = f"this changes the slot {quote(slot)}, which another rule takes for an input"
        call = self.setting[slot][0].effects.sets[slot]
        return Unread(Refused(call.span, message, "put the new value in a slot of its own"))

    def first_value(self, slot: str) -> Datum:
        """What a case that leaves a slot out has in it."""
        declared = self.slots.all[slot]
        scope = Scope(self, Visit(self.program.constructs["deftemplate case"]), folds=True)
        values = spread(attempt(scope, item) for item in declared.default)
        return Multifield(tuple(values)) if declared.is_multi or len(values) != 1 else values[0]

    def _input(self, scope: Scope, slot: str) -> Datum:
        held = Held(Reference(self.slots.attribute(slot)))
        declared, first = self.slots.all[slot], self.first_value(slot)
        if not scope.is_aside and declared.bars_values:
            message = f"the declaration of the slot {quote(slot)} bars values that the rules take"
            self.source.caveat(declared.span, message)
        if first == "nil":
            return replace(held, is_sure=str not in declared.types)
        if not scope.is_aside and isinstance(first, Atom) and first != String(""):
            scope.values(held, [first])
            message = f"a case without {quote(slot)} gets {quote(constant(first))} there"
            message += ", so the rules take a missing value for that"
            if str in declared.types and not declared.limits:
                self.source.caveat(declared.span, f"{message}. CLIPS does not, if it is given nil")
            else:
                self.source.note(declared.span, message)
        return choosing(missing(held), first, held)

    def _fillers(self, slot: str) -> list[Production]:
        """The rules that may set a slot before the case has its answer."""
        rules = self.setting.get(slot, ())
        return [rule for rule in rules if not (self.is_deciding(rule) or rule.is_reaction)]

    def _fill(self, slot: str) -> None:
        """The first of the rules that wait for one slot sets it, and perhaps others: a decision."""
        guard = self._guard(slot)
        rules = self._fillers(guard)
        slots = list(dict.fromkeys([guard, *(own for rule in rules for own in rule.effects.sets)]))
        slots = [own for own in slots if all(rule in rules for rule in self._fillers(own))]
        names = list(map(name_of, slots))
        found = joined([entry for rule in rules for entry in self.modifications(rule, slots)])
        is_default = all(e.rule.is_unconditional and not isinstance(e.label, Inline) for e in found)
        if is_default and slots == [guard]:
            message = f"this gives the input {quote(guard)} a value where it has none"
            raise Refused(rules[0].form.span, message, "give the slot a (default ...) instead")
        groups, results = ordered(found), results_of(found, names)
        refuse_ties(self, groups, first_decides=True)
        if isinstance(label := results[names[0]], Unread):
            raise label.refusal
        step = self.draft.decision(names[0], rules[0].form.span)
        add_entries(self, step, groups, [n for n in names[1:] if isinstance(results[n], Given)])
        timing = Timing.of_any([entry.timing for entry in found])
        is_unset = missing(Held(Reference(names[0])))
        for own, (name, result) in zip(slots, results.items(), strict=True):
            value: Datum
            if isinstance(result, Unread):
                value = result
            else:
                self.steps[name] = result.domain
                value = Held(Reference(name), result.kinds)
                if (first := self.first_value(own)) != "nil":
                    value = choosing(is_unset, first, value)
            self._filled[own] = value, timing
        message = f"the slot {quote(guard)} is taken for a result, which a case leaves out"
        self.source.note(self.slots.all[guard].span, message)

    def _guard(self, slot: str) -> str:
        """The slot that keeps the rules which set this one from firing twice."""
        guards = dict.fromkeys([slot, *self._fillers(slot)[0].effects.sets])
        for rule in self._fillers(slot):
            waited = self.waited_for(rule) & rule.effects.sets.keys()
            guards = {own: None for own in guards if own in waited and own != self.slots.target}
            if not guards or rule.stage is Stage.UNKNOWN or self.slots.all[slot].is_multi:
                message = (
                    f"this may change {quote(slot)} more than once, and a rule needs its value"
                )
                help = f"set a single slot once, in rules that wait for ({slot} nil)"
                raise Refused(rule.effects.sets[slot].span, message, help)
        guard = next(iter(guards))
        if guard != slot and self._guard(guard) != guard:
            raise Misfit(f"cannot tell which rule sets {quote(slot)}", "let each wait for it")
        return guard

    def modifications(self, rule: Production, slots: Sequence[str]) -> Iterator[Entry]:
        """What a rule puts into some slots. It must set the first, and so stop matching."""
        for activation in self.activations(rule, lambda effects: effects.sets, slots):
            for call, scope in activation.actions:
                with at(call):
                    yield from self.modification(rule, activation.scope, call, scope, slots)

    def modification(
        self, rule: Production, matched: Scope, call: Form, scope: Scope, slots: Sequence[str]
    ) -> Iterator[Entry]:
        if call.head != "modify" or len(call) < 2:
            return
        if rule.addresses.get(str(call[1]), "case") != "case":
            return
        scope.require_case(attempt(scope, call[1]))
        stated = slots_in(call[2:])
        if len(stated.get(slots[0], ())) != 1:
            message = f"this `modify` does not set {quote(slots[0])}, so the rule may fire again"
            raise Misfit(message, "set all slots in one `modify`")
        data = {name_of(slot): self.first_value(slot) for slot in slots}
        for slot in (own for own in slots if own in stated):
            values = [attempt(scope, item) for item in stated[slot]]
            is_single = len(values) == 1 and not self.slots.all[slot].is_multi
            data[name_of(slot)] = values[0] if is_single else Multifield(tuple(values))
        for own, (value,) in spelt_out(scope, list(data.values())[:1]):
            is_nil = isinstance(value, Held) and not own.has(value)
            if is_nil or value in ("nil", String(""), self.first_value(slots[0])):
                message = f"this may leave {quote(slots[0])} empty, so the rule may fire for ever"
                raise Misfit(message, "give it a value, or test first that there is one")
        yield from entries(rule, scope, self.timing(rule, matched), data)


def _identity(fields: dict[str, Datum]) -> Hashable:
    """Equal facts are one fact. 1 is not 1.0."""
    return tuple(fields.values()), tuple(map(type, spread(fields.values())))


def _each_fact(scope: Scope, fields: dict[str, Datum]) -> Iterator[tuple[Scope, dict[str, Datum]]]:
    """Spell out the fields whose values depend on tests, so that each has one value."""
    for own, values in spelt_out(scope, spread(fields.values())):
        rest, spelt = iter(values), dict[str, Datum]()
        for slot, value in fields.items():
            if isinstance(value, Multifield):
                spelt[slot] = Multifield(tuple(next(rest) for _ in value.items))
            else:
                spelt[slot] = next(rest)
        yield own, spelt
