"""What working memory holds while a case waits for its answer.

The facts that rules assert and the slots that they fill become steps, once a rule needs them.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader import hazards, outcomes
from rulebridge.formats.clips.reader.agenda import Agenda, Firing
from rulebridge.formats.clips.reader.comparisons import is_missing, same
from rulebridge.formats.clips.reader.effects import Does
from rulebridge.formats.clips.reader.expressions import attempt
from rulebridge.formats.clips.reader.forms import BLANKS, Atom, Form, at, slots_in, words_in
from rulebridge.formats.clips.reader.outcomes import Entry, entries
from rulebridge.formats.clips.reader.productions import Production, Stage
from rulebridge.formats.clips.reader.scope import Fact, Fields, Scope, Timing, Visit
from rulebridge.formats.clips.reader.slots import slots_of
from rulebridge.formats.clips.reader.values import Datum, Held, Token, choosing, spread
from rulebridge.formats.clips.vocabulary import name_of
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Compare, Condition, Op
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS, either


class Memory(Agenda):
    def start(self, exempt: Sequence[object] = ()) -> None:
        """Gather the initial facts, and refuse rules that could upset the run.

        The `exempt` rules are a part of how the export runs.
        """
        hazards.gather_initial_facts(self)
        self.found: dict[str, list[Fact]] = {}
        #: For each slot that rules fill: its value, where it stays unset, and when it is set.
        self._filled: dict[str, tuple[Datum, Condition, Timing]] = {}
        #: What is being worked out, from the outermost.
        self.path: list[str] = []
        for rule in (rule for rule in self.rules if rule not in exempt):
            hazards.check_rule(self, rule)

    @contextmanager
    def _working_out(self, what: str) -> Iterator[None]:
        if what in self.path:
            cycle = " needs ".join(map(quote, [*self.path[self.path.index(what) :], what]))
            raise Misfit(
                f"these rules depend on each other: {cycle}", "give each kind of fact a name"
            )
        self.path.append(what)
        try:
            yield
        except Refused as error:
            # It is final, even where the code that has asked may be passed over.
            raise self.source.error(error.origin, error.message, error.help) from None
        finally:
            self.path.pop()

    def facts(self, relation: str) -> list[Fact]:
        if relation not in self.found:
            with self._working_out(relation):
                self.found[relation] = self.derived(relation)
        return self.found[relation]

    def derived(self, relation: str) -> list[Fact]:
        """The facts that are there from the start, and those that rules assert."""
        if change := self.altered.get(relation):
            message = f"this {change.head} changes a fact {quote(relation)}, which a rule needs"
            raise Refused(change.span, message, "assert such a fact once, and leave it as it is")
        if relation not in self.initial and relation not in self.asserting:
            help = "assert it in a rule or a deffacts, or make it a slot of the case"
            raise Misfit(f"nothing in this file asserts the fact {quote(relation)}", help)
        self.needed.add(f"deftemplate {relation}")
        facts: dict[object, Fact] = {}
        for origin, form in self.initial.get(relation, ()):
            fields = self.fields(Scope(self, Visit(origin), folds=True), form)
            facts.setdefault(_identity(fields), Fact(fields, origin=origin))
        alike: dict[object, list[tuple[Firing, Fields]]] = {}
        for firing, fields in self.assertions(relation):
            alike.setdefault(_identity(fields), []).append((firing, fields))
        for key in (key for key in alike if key not in facts):
            facts[key] = self._fact(relation, [own for own, _ in alike[key]], alike[key][0][1])
        return list(facts.values())

    def assertions(self, relation: str) -> Iterator[tuple[Firing, Fields]]:
        for rule in self.asserting.get(relation, ()):
            if rule.is_deciding or rule.stage in (Stage.ANSWERED, Stage.UNKNOWN):
                message = f"a rule needs the fact {quote(relation)}, which may come with the answer"
                raise Refused(rule.form.span, message, "assert it in a rule that fires earlier")
            for firing in self.firings(rule, rule.calls(Does.ASSERT, on=relation)):
                for fact in firing.call[1:]:
                    if isinstance(fact, Form) and self.program.relation(fact) == relation:
                        yield firing, self.fields(firing.scope, fact)

    def fields(self, scope: Scope, fact: Form) -> Fields:
        stated = self.program.slots_of(fact)
        if template := self.program.constructs.get(f"deftemplate {fact.head}"):
            defaults = {name: slot.default for name, slot in slots_of(template).items()}
            if unknown := stated.keys() - defaults.keys():
                message = f"the template {quote(fact.head)} has no slot {quote(min(unknown))}"
                raise Refused(fact.span, message, "check its name")
            stated = defaults | stated
        return {slot: spread(attempt(scope, own) for own in stated[slot]) for slot in stated}

    def _fact(self, relation: str, firings: Sequence[Firing], fields: Fields) -> Fact:
        """One fact, which any of several rules may assert. A step tells whether it is there."""
        rule, values = firings[0].rule, spread(fields.values())
        if Token.CASE in values:
            message = "this fact holds the address of the case, which a `modify` may change"
            raise Refused(rule.form.span, message, "give it the id of the case instead")
        name = "-".join([name_of(relation.removeprefix("known ")), *words_in(values)])
        tie = Token.ID if Token.ID in values else Token.OTHER
        tie = Token.CASE if " " in relation else tie

        def named(value: Datum) -> Datum:
            if not isinstance(value, Held):
                return value
            is_sure = all(own.scope.has(value) for own in firings)
            return firings[0].scope.named(name, replace(value, is_sure=is_sure), rule.form)

        fields = {slot: list(map(named, fields[slot])) for slot in fields}
        timing = Timing.of_any([self.timing(own) for own in firings])
        is_tied = tie is Token.CASE or any(own.scope.visit.ties for own in firings)
        if any(own.scope.condition == ALWAYS for own in firings):
            return Fact(fields, ALWAYS, timing, tie if is_tied else None)
        flag = Local(f"has-{name}" if any(isinstance(own, Held) for own in values) else name)
        found = [e for own in firings for e in entries(own.rule, own.scope, timing, {flag: "TRUE"})]
        self._add_step(rule, found, {flag: "FALSE"})
        self.presences[flag] = either(entry.rule.condition for entry in found)
        return Fact(fields, Compare(flag, Op.EQ, True), timing, tie if is_tied else None)

    def slot(self, scope: Scope, slot: str) -> Datum:
        if slot == "id":
            return Token.ID
        if slot in self.slots.name or slot not in self.slots.all:
            return self._input(scope, slot)
        if slot in scope.visit.unfilled:
            return scope.visit.unfilled[slot]
        if slot in self.filling:
            if slot not in self._filled:
                with self._working_out(slot):
                    self._fill(scope, slot)
            value, is_unset, timing = self._filled[slot]
            scope.visit.slots[slot] = is_unset, timing
            return value
        message = f"the slot {quote(slot)} is no input, as it is a multislot or the rules set it"
        return Refused(scope.visit.construct.span, message, "give each value a slot of its own")

    def _input(self, scope: Scope, slot: str) -> Datum:
        held = Held(Reference(self.slots.attribute(slot)))
        declared, first = self.slots.all[slot], self.slot_value(scope, slot)
        if declared.bars_values:
            message = f"the declaration of the slot {quote(slot)} bars values that the rules take"
            self.source.caveat(declared.span, message)
        if first == "nil":
            return held
        if isinstance(first, Atom) and scope.values(replace(held, is_sure=True), [first]):
            message = f"the rules take a missing {quote(slot)} for the default of its slot"
            if declared.takes_nil:
                self.source.caveat(declared.span, f"{message}. CLIPS does not, if it is given nil")
        return choosing(is_missing(scope, held), first, held)

    def _fill(self, scope: Scope, slot: str) -> None:
        """The first of the rules that wait for one slot sets it, and perhaps others: a decision."""
        rules = self.filling[slot]
        slots = list(dict.fromkeys([slot, *(own for rule in rules for own in rule.sets)]))
        guards = [own for own in slots if all(own in self.waited_for(rule) for rule in rules)]
        is_shared = any(rule not in rules for own in slots for rule in self.filling[own])
        if not guards or is_shared or any(rule.stage is Stage.UNKNOWN for rule in rules):
            message = f"the rules may change {quote(slot)} more than once, and one needs its value"
            help = f"set it in rules that all wait for ({slot} nil), and set the same slots"
            raise Refused(rules[0].form.span, message, help)
        slots = list(dict.fromkeys([guards[0], *slots]))
        firings = [own for rule in rules for own in self.firings(rule, rule.calls(Does.SET))]
        found = [entry for own in firings for entry in self.modification(own, slots)]
        firsts = {name_of(own): self.slot_value(scope, own) for own in slots}
        results = self._add_step(rules[0], found, firsts)
        timing = Timing.of_any([entry.timing for entry in found] or [Timing()])
        for own, held, first in zip(slots, results, firsts.values(), strict=True):
            is_unset = is_missing(scope, held) if first in BLANKS else same(scope, held, first)
            self._filled[own] = held, is_unset.true, timing
        message = f"the rules fill {quote(slots[0])}, and take no notice of a value that a case has"
        is_default = all(entry.rule.is_unconditional for entry in found)
        tell = self.source.caveat if is_default and len(found) == 1 else self.source.note
        tell(self.slots.all[slots[0]].span, message)

    def _add_step(self, rule: Production, found: list[Entry], rest: dict[str, Datum]) -> list[Held]:
        """The first rule that fires decides. `rest` has the values where none does."""
        is_needed = any(own not in BLANKS for own in rest.values())
        if is_needed and not any(entry.rule.is_unconditional for entry in found):
            scope = Scope(self, Visit(rule.form))
            found = [*found, *entries(rule, scope, Timing(-inf, -inf), rest)]
        results = [outcomes.result_of(self, found, name) for name in rest]
        groups = outcomes.ordered(outcomes.joined(outcomes.with_values(self, found, list(rest))))
        outcomes.refuse_ties(self, groups, first_decides=True)
        outcomes.add_entries(self, self.draft.decision(results[0].name, rule.form.span), groups)
        return results

    def modification(self, firing: Firing, slots: Sequence[str]) -> Iterable[Entry]:
        """What a rule puts into some slots. It must set the first, and so stop matching."""
        rule, _, call, scope = firing
        with at(call):
            scope.require_case(attempt(scope, call[1]))
            stated = slots_in(call[2:])
            data = {name_of(slot): self.slot_value(scope, slot, stated.get(slot)) for slot in slots}
            for own, (value,) in scope.spelt_out([data[name_of(slots[0])]]):
                is_nil = isinstance(value, Held) and not own.has(value)
                if is_nil or value in (*BLANKS, self.slot_value(scope, slots[0])):
                    message = f"this may leave {quote(slots[0])} empty, so it may fire for ever"
                    raise Misfit(message, "set all slots in one `modify`, to values that are there")
        return entries(rule, scope, self.timing(firing), data)


def _identity(fields: Fields) -> tuple[object, ...]:
    """Equal facts are one fact, and 1 is not 1.0."""
    values = spread(fields.values())
    return tuple((type(o), o) if isinstance(o, Atom | Held | Token) else id(o) for o in values)
