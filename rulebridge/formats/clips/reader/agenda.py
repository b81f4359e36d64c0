"""The productions of a file: which of them may run at all, and when each fires on a case."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.clips.reader.effects import Effects
from rulebridge.formats.clips.reader.expressions import fixed, run
from rulebridge.formats.clips.reader.forms import Form, Item, at, constant
from rulebridge.formats.clips.reader.patterns import matches
from rulebridge.formats.clips.reader.productions import (
    SALIENCES,
    Production,
    Stage,
    outline,
    without_variable,
)
from rulebridge.formats.clips.reader.program import Program
from rulebridge.formats.clips.reader.scope import CURRENT, Note, Reading, Scope, Timing, Visit
from rulebridge.formats.clips.reader.slots import Slots
from rulebridge.formats.clips.vocabulary import MAX_SALIENCE, name_of
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import FIRST

#: Where cases are opened one at a time, a rule on the case itself fires before all that wait for
#: that. So its salience counts for this much more.
EARLY = 4 * MAX_SALIENCE


class Activation(NamedTuple):
    scope: Scope
    #: Each call of `assert`, `modify` or a helper, with the scope that it has.
    actions: list[tuple[Form, Scope]]


class Agenda(Reading):
    """The user's productions, and the order in which they fire."""

    def __init__(self, program: Program, slots: Slots, draft: Draft, remarks: Remarks) -> None:
        super().__init__(program, slots, draft, remarks)
        self.rules = [
            outline(program, self.survey, form) for form in program.own("defrule").values()
        ]
        #: The salience of `open-case`, if the file has it.
        self.opening: int | None = None
        #: The facts of each relation that `(reset)` asserts, each with its `deffacts`.
        self.initial: dict[str, list[tuple[Form, Form]]] = {}
        self._survey_initial_state()

    def _survey_initial_state(self) -> None:
        for form in self.program.own("defglobal").values():
            for call in self.survey.of(form[3:], form, {}).changes:
                message = "this changes facts or globals from within a defglobal"
                raise Refused(call.span, message, "move it into a rule")
        for form in self.program.own("deffacts").values():
            for fact in form[2:]:
                if not isinstance(fact, Form) or not fact.head:
                    raise Refused(form.span, "cannot read these facts", "check the brackets")
                with at(fact):
                    fields = self.survey.fields(fact)
                for call in self.survey.of(fields, form, {}).changes:
                    message = "this changes facts or globals from within a deffacts"
                    raise Refused(call.span, message, "move it into a rule")
                relation = self.survey.relation(fact)
                self._refuse_own(relation, fact)
                self.initial.setdefault(relation, []).append((form, fact))

    def _refuse_own(self, relation: str, call: Form, *, may_be_known: bool = False) -> None:
        head = relation.partition(" ")[0]
        is_own = f"deftemplate {head}" in self.program.checksums.helpers and head != "question"
        if is_own or (head != relation and not (may_be_known and head == "known")):
            message = f"this changes the facts {quote(head)}, by which the export runs its rules"
            raise Refused(call.span, message, "use a fact of your own")

    def check(self, rules: Iterable[Production]) -> None:
        """Refuse what could upset the run, whether or not an answer depends on the rule."""
        for rule in rules:
            effects = rule.effects
            for name, call in effects.controls.items():
                message = f"{quote(name)} is a part of how the export runs its rules"
                raise Refused(call.span, message, "take this call out")
            for relation, call in effects.asserts.items():
                self._refuse_own(relation, call, may_be_known=True)
                if relation == "case" and rule.relations - {"initial-fact"}:
                    message = "this asserts another case, which the rules would decide too"
                    raise Refused(call.span, message, "leave that to the caller")
            for name, call in effects.alters.items():
                self._refuse_own(name, call)
                key = f"defglobal {name}"
                if key in self.program.constructs and key not in self.program.own("defglobal"):
                    message = f"this changes {quote(name)}, by which the export runs its rules"
                    raise Refused(call.span, message, "use a global of your own")
                if not self._is_cleaning_up(rule, name):
                    self.altered.setdefault(name, call)
            for slot, call in effects.sets.items():
                with at(call):
                    self.slots.take_result(slot)
            if effects.sets and not self.is_deciding(rule):
                self._check_modification(rule, next(iter(effects.sets.values())))
            is_waiting = rule.stage in (Stage.UNANSWERED, Stage.PENDING)
            if is_waiting and rule.actions and not (effects.changes or effects.prints):
                message = "this rule waits for the answer, but its actions do nothing"
                raise Refused(rule.form.span, message, "give it an answer, or delete it")

    def _is_cleaning_up(self, rule: Production, relation: str) -> bool:
        """Whether it retracts only facts about its own case, and only with or after the answer."""
        answer = rule.effects.sets.get(self.slots.target)
        is_late = rule.stage is Stage.ANSWERED or any(own is answer for own in rule.actions)
        is_late |= rule.stage is Stage.FILLED and self.opening is None
        is_retracting = rule.effects.alters[relation].head == "retract"
        is_own = relation not in self.initial and rule.matches_by_id(relation)
        return is_late and is_retracting and is_own

    def is_deciding(self, rule: Production) -> bool:
        return bool(rule.effects.answers) or self.slots.target in rule.effects.sets

    def _check_modification(self, rule: Production, call: Form) -> None:
        """A `modify` makes the rules match the case anew."""
        sets = rule.effects.sets
        is_guarded = all(any(rule.tests(case[s]) for s in sets if s in case) for case in rule.cases)
        if not rule.cases or not (is_guarded or rule.relations & rule.effects.asserts.keys()):
            slot = next(iter(sets))
            message = "this rule still matches after its `modify`, so it may fire for ever"
            raise Refused(call.span, message, f"let its pattern wait for ({slot} nil)")
        is_early = rule.stage in (Stage.ANY, Stage.UNANSWERED) and all(
            own == "case" or own in self.initial for own in rule.relations
        )
        if self.opening is not None and not is_early and rule.stage is not Stage.ANSWERED:
            message = "this may modify a case while it is being decided, so that rules fire twice"
            help = f"match the case alone, with ({self.slots.target} nil) or with its answer"
            raise Refused(call.span, message, help)

    def waited_for(self, rule: Production) -> set[str]:
        """The slots for which its pattern asks that no rule has set them yet."""

        def waits(slot: str, constraint: Sequence[Item]) -> bool:
            first, asked = self.slots.all[slot].default, without_variable(constraint)
            return asked == first or (first, asked) == (["FALSE"], ["~", "TRUE"])

        each = [
            {s for s in case if s in self.slots.all and waits(s, case[s])} for case in rule.cases
        ]
        return set.intersection(*each) if each else set()

    def salience(self, rule: Production) -> int:
        with at(rule.form):
            salience = fixed(Scope(self, Visit(rule.form)), rule.salience, "a salience")
            if not isinstance(salience, int) or abs(salience) > MAX_SALIENCE:
                raise Misfit("cannot read what this rule declares", SALIENCES)
        return salience

    def activations(
        self, rule: Production, wants: Callable[[Effects], object], unset: Iterable[str] = ()
    ) -> list[Activation]:
        """Find each way in which a rule can fire. `Visit` explains `wants` and `unset`."""
        if self.program.is_elsewhere(rule.form):
            message = f"this rule is not in the module {quote(self.program.module)}, as the case is"
            raise Refused(rule.form.span, message, "move it up among the other rules")
        is_pending = rule.stage is Stage.PENDING and self.program.policy is not FIRST
        state = "PENDING" if is_pending else "nil"
        visit = Visit(rule.form, wants, rule.addresses, state, frozenset(unset))
        visit.awaited = frozenset(self.waited_for(rule))
        self.needed.add(f"defrule {rule.name}")
        found = []
        with at(rule.form):
            for scope in matches(Scope(self, visit), rule.elements):
                actions: list[tuple[Form, Scope]] = []
                run(replace(scope, variables=dict(scope.variables), actions=actions), rule.actions)
                found.append(Activation(scope, actions))
        if rule.effects.prints:
            Scope(self, visit).note(Note.PRINTS)
        return found

    def timing(self, rule: Production, scope: Scope, gate: Timing | None = None) -> Timing:
        """When an activation fires. With a `gate`, all that it matches must be there by then.

        Ask once the values that it gives have been read, since they may read slots.
        """
        self._note_shared_facts(scope)
        waits, reads = list(scope.waits), list(scope.visit.reads)
        for slot, timing in scope.visit.slots.items():
            first = self.slots.all[slot].default[0]
            is_set = scope.excludes(name_of(slot), None if first == "nil" else constant(first))
            (waits if is_set else reads).append((f"the slot {quote(slot)}", timing))
        if gate is None:
            level, timings = self.salience(rule), [timing for _, timing in waits]
            is_late = scope.visit.state != "nil" or any(own.high < EARLY / 2 for own in timings)
            if self.opening is not None and level > self.opening and not is_late:
                level += EARLY
            timings.insert(0, Timing(level, level, rule=rule.name))
            own = replace(Timing.of_any(timings), high=min(each.high for each in timings))
        else:
            own, reads = gate, reads + [wait for wait in waits if wait[1] is not gate]
        for what, timing in reads:
            if timing.after - own.after:
                decision = min(timing.after - own.after)
                message = (
                    f"this rule may fire before the decision {quote(decision)} has given {what}"
                )
                help = f"add the pattern (known {decision} $?) to {quote(own.rule)}"
                raise self.source.error(rule.form.span, message, help, "ambiguous")
            if timing.low <= own.high:
                message = (
                    f"this rule may fire before {quote(timing.rule)} has settled {what}, "
                    "so its result depends on the engine's strategy or on the order of firing"
                )
                help = f"give {quote(timing.rule)} a higher salience than this rule"
                raise self.source.error(rule.form.span, message, help, "ambiguous")
        return own

    def _note_shared_facts(self, scope: Scope) -> None:
        visit = scope.visit
        if len(visit.ties - {CURRENT} if visit.is_current else visit.ties) > 1:
            if "case" in self.initial or any("case" in own.effects.asserts for own in self.rules):
                message = (
                    "this rule matches a fact without the id of its case, so the sample cases "
                    "in this file change the answers for others"
                )
                help = "put the id in the fact, like (risky ?id), and match (case (id ?id) ...)"
                raise Refused(visit.construct.span, message, help)
            scope.note(Note.SHARED)

    def report(self) -> None:
        """Tell what was passed over, and give the notes."""
        for rule in self.rules:
            if f"defrule {rule.name}" not in self.needed:
                # It changes no answer, unless an error in it stops the run.
                scope = Scope(self, Visit(rule.form, addresses=rule.addresses)).aside()
                with suppress(Refused, Misfit):
                    for own in matches(scope, rule.elements):
                        run(replace(own, variables=dict(own.variables), actions=[]), rule.actions)
        if self.program.module != "MAIN":
            self.needed.add(f"defmodule {self.program.module}")
        spare = {key: form for key, form in self.program.own().items() if key not in self.needed}
        if spare:
            message = f"left out, as no answer depends on it: {listing(map(quote, spare), 12)}"
            self.source.note(next(iter(spare.values())).span, message)
        for note, rules in self.notes.items():
            give = self.source.caveat if note.is_caveat else self.source.note
            give(next(iter(rules.values())), f"{note.value} (in {listing(map(quote, rules), 5)})")
