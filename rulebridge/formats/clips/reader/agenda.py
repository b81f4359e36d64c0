"""The productions of a file: which of them may run at all, and when each fires on a case."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from rulebridge._support.diagnostics import Span, listing, quote
from rulebridge.formats.clips.reader.effects import Does, Survey
from rulebridge.formats.clips.reader.expressions import attempt, fixed, run
from rulebridge.formats.clips.reader.forms import Form, Item, at
from rulebridge.formats.clips.reader.patterns import matches
from rulebridge.formats.clips.reader.productions import Production, Stage, without_variable
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.scope import Caveat, Fact, Scope, Timing, Visit
from rulebridge.formats.clips.reader.slots import Slots
from rulebridge.formats.clips.reader.values import Datum, Token, spread
from rulebridge.formats.clips.vocabulary import MAX_SALIENCE, TEMPLATE
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.expert import NestedBudget
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import FIRST, Condition
from rulebridge.model.formulas import Formula

#: Where cases are opened one at a time, a rule on the case itself fires before all that wait for
#: that. So its salience counts for this much more.
EARLY = 4 * MAX_SALIENCE


class Firing(NamedTuple):
    """A call among the actions of a rule, in one of the ways in which the rule can match."""

    rule: Production
    matched: Scope
    call: Form
    scope: Scope


class Agenda(ABC):
    def __init__(self, program: Program, slots: Slots, draft: Draft, remarks: Remarks) -> None:
        self.program, self.slots, self.draft, self.remarks = program, slots, draft, remarks
        self.source, self.survey = program.source, Survey(program)
        self.rules = [Production(program, self.survey, f) for f in program.own("defrule").values()]
        #: The salience of `open-case`, if the file has it.
        self.opening: int | None = None
        #: The rules that assert each relation, and those that set each slot before the answer.
        self.asserting: dict[str, list[Production]] = {}
        self.filling: dict[str, list[Production]] = {}
        #: The facts of each relation that `(reset)` asserts, each with its `deffacts`.
        self.initial: dict[str, list[tuple[Form, Form]]] = {}
        #: The call that changes each global, or the facts of each relation, before the answer.
        self.altered: dict[str, Form] = {}
        #: For each caveat, the rules that it applies to, by name.
        self.caveats: dict[Caveat, dict[str, Span]] = {}
        #: The constructs on which an answer depends.
        self.needed = {f"defmodule {program.module}"} - {"defmodule MAIN"}
        self.globals: dict[tuple[str, bool], Datum] = {}
        #: The step that each named formula has become.
        self.lets: dict[tuple[str, Formula], str] = {}
        #: What the steps for constants and for intermediate facts stand for.
        self.constants: dict[str, int | float] = {}
        self.presences: dict[str, Condition] = {}
        self.budget = NestedBudget(self.source)
        for rule in self.rules:
            for relation in rule.asserts:
                self.asserting.setdefault(relation, []).append(rule)
            for slot in rule.sets if not rule.is_deciding and rule.stage != Stage.ANSWERED else ():
                self.filling.setdefault(slot, []).append(rule)

    @abstractmethod
    def facts(self, relation: str) -> list[Fact]:
        """All that may be in memory while the case waits for its answer."""

    @abstractmethod
    def slot(self, scope: Scope, slot: str) -> Datum:
        """What a slot of the case holds by then."""

    def comments_of(self, form: Form) -> list[str]:
        description = self.program.descriptions.get(form.start)
        return [*self.remarks.of(form.span), *([description] if description else [])]

    def salience(self, rule: Production) -> int:
        with at(rule.form):
            salience = fixed(Scope(self, Visit(rule.form)), rule.salience, "a salience")
            if not isinstance(salience, int) or abs(salience) > MAX_SALIENCE:
                help = f"declare one from -{MAX_SALIENCE} to {MAX_SALIENCE}"
                raise Misfit("cannot read the salience of this rule", help)
        return salience

    def slot_value(self, scope: Scope, slot: str, items: Sequence[Item] | None = None) -> Datum:
        """What these expressions put into a slot. Without them, what the case starts with."""
        if items is None:
            scope = Scope(self, Visit(self.program.constructs[TEMPLATE]), folds=True)
            items = self.slots.all[slot].default
        values = spread(attempt(scope, item) for item in items)
        return values if self.slots.all[slot].is_multi or len(values) != 1 else values[0]

    def waited_for(self, rule: Production) -> list[str]:
        """The results for which its pattern asks that no rule has set them yet."""

        def waits(case: dict[str, list[Item]], slot: str) -> bool:
            first, asked = self.slots.all[slot].default, without_variable(case.get(slot, ["?"]))
            return asked == first or (first, asked) == (["FALSE"], ["~", "TRUE"])

        results = self.slots.all.keys() - self.slots.name.keys() - {"id"}
        named = [slot for case in rule.cases[:1] for slot in case if slot in results]
        return [slot for slot in named if all(waits(case, slot) for case in rule.cases)]

    def firings(self, rule: Production, wanted: Sequence[Form]) -> Iterator[Firing]:
        """Each way in which a rule can come to one of some calls."""
        if self.program.modules[rule.form.start] != self.program.module:
            message = f"this rule is not in the module {quote(self.program.module)}, as the case is"
            raise Refused(rule.form.span, message, "move it up among the other rules")
        visit, scope = Visit(rule.form, wanted), Scope(self, Visit(rule.form))
        for slot in (self.slots.target, *self.waited_for(rule)):
            if slot not in self.filling or rule in self.filling[slot]:
                visit.unfilled[slot] = self.slot_value(scope, slot)
        if rule.stage is Stage.PENDING and self.program.policy is not FIRST:
            visit.unfilled[self.slots.target] = "PENDING"
        found = []
        with at(rule.form):
            for matched in matches(Scope(self, visit), rule.elements):
                actions: list[tuple[Form, Scope]] = []
                inner = replace(matched, variables=dict(matched.variables), actions=actions)
                run(inner, rule.actions)
                found += [Firing(rule, matched, call, own) for call, own in actions]
        self.needed.add(f"defrule {rule.name}")
        if not found:
            self.source.note(rule.form.span, f"{quote(rule.name)} is left out, as it never fires")
        return (own for own in found if any(own.call is call for call in wanted))

    def timing(self, firing: Firing, gate: Timing | None = None) -> Timing:
        """When a rule fires. With a `gate`, all that it matches must be there by then.

        Ask once the values that it gives have been read, since they may read slots.
        """
        rule, scope, visit = firing.rule, firing.matched, firing.matched.visit
        if len(visit.ties - {Token.CASE} if visit.is_current else visit.ties) > 1:
            scope.warn(Caveat.SHARED)
        waits, reads = list(scope.waits), list(visit.reads)
        for slot, (is_unset, timing) in visit.slots.items():
            (waits if scope.excludes(is_unset) else reads).append((quote(slot), timing))
        if gate is None:
            level, timings = self.salience(rule), [timing for _, timing in waits]
            is_late = rule.stage is Stage.PENDING or any(own.high < EARLY / 2 for own in timings)
            if self.opening is not None and level > self.opening and not is_late:
                level += EARLY
            timings.insert(0, Timing(level, level, rule=rule.name))
            own = Timing.of_any(timings)._replace(high=min(each.high for each in timings))
        else:
            own, reads = gate, reads + [wait for wait in waits if wait[1] is not gate]
        for what, timing in reads:
            if later := timing.after - own.after:
                message = f"this rule may fire before the decision {quote(min(later))} gives {what}"
                help = f"add the pattern (known {min(later)} $?) to {quote(own.rule)}"
                raise self.source.error(rule.form.span, message, help, "ambiguous")
            if timing.low <= own.high:
                message = f"this rule may fire before {quote(timing.rule)} has settled {what}"
                help = f"give {quote(timing.rule)} a higher salience than this rule"
                raise self.source.error(rule.form.span, message, help, "ambiguous")
        return own

    def report(self) -> None:
        """Tell what was passed over, and give the caveats."""
        spare = {key: form for key, form in self.program.own().items() if key not in self.needed}
        if spare:
            message = f"left out, as no answer depends on it: {listing(map(quote, spare), 12)}"
            self.source.note(next(iter(spare.values())).span, message)
        for rule in self.rules:
            if f"defrule {rule.name}" in spare:
                for caveat in rule.risks():
                    Scope(self, Visit(rule.form)).warn(caveat)
            elif rule.calls(Does.PRINT):
                self.source.note(rule.form.span, f"what a rule prints is left out ({rule.name})")
            if rule.is_deciding and rule.asserts:
                self.source.note(rule.form.span, f"the facts that {rule.name} asserts are left out")
        for caveat, rules in self.caveats.items():
            message = f"{caveat.value} (in {listing(map(quote, rules), 5)})"
            self.source.caveat(next(iter(rules.values())), message)
