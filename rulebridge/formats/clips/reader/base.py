"""The export of a whole rule base, whose rules chain forward through `known` facts."""

from datetime import date
from itertools import pairwise

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader import outcomes
from rulebridge.formats.clips.reader.agenda import EARLY, Firing
from rulebridge.formats.clips.reader.comparisons import same
from rulebridge.formats.clips.reader.decisions import (
    AT_ONCE,
    RESTORE,
    DecisionRules,
    certain_actions,
    result_name,
)
from rulebridge.formats.clips.reader.expressions import attempt
from rulebridge.formats.clips.reader.forms import BLANKS, Form, at, slots_in
from rulebridge.formats.clips.reader.memory import Memory
from rulebridge.formats.clips.reader.productions import Production
from rulebridge.formats.clips.reader.scope import Fact, Fields, Timing
from rulebridge.formats.clips.reader.values import Datum, Held, Token, spread
from rulebridge.formats.clips.vocabulary import PROBABILITY
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.branches import Branch
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import NO_NUMBER, Domain, Model
from rulebridge.model.formulas import Absent, Reference
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS


class Base(Memory):
    def read(self) -> None:
        self._open_case, self._close_case = map(self._rule, ("open-case", "close-case"))
        self.opening = self.salience(self._open_case)
        closings = [r for r in self.rules if any(e.name == "close-decision" for e in r.effects)]
        groups = [DecisionRules(self, rule) for rule in closings]
        #: The decision that gives each result.
        self._giver: dict[str, DecisionRules] = {}
        for group, result in [(each, own) for each in groups for own in each.results]:
            if result in self._giver or f"known {result}" in self.asserting:
                message = f"another rule gives {quote(result)} too"
                raise Refused(group.closing.form.span, message, "rename one")
            self._giver[result] = group
        openings = [group.opening for group in groups]
        self.start(exempt=[self._open_case, self._close_case, *closings, *openings])
        with at(self._close_case.form):
            for slot in (*self._close_case.sets, *self._giver.keys() & self.slots.all.keys()):
                self.slots.take_result(slot)
        members = {rule for group in groups for rule in group.rules} | {self._close_case}
        for rule in (rule for rule in self.rules if rule.is_deciding and rule not in members):
            help = "match (deciding TARGET), and call (propose 1 TARGET VALUE)"
            raise Refused(rule.form.span, "this rule gives an answer outside any decision", help)
        for group in groups:
            self._check_turns(group.rules, [group.closing])
        self._check_turns(closings, openings, [self._close_case], [self._open_case])
        self._read_inputs()
        # In the order of the file, so that a long chain needs no deep recursion.
        starts = {own: rules[0].form.start for own, rules in self.asserting.items()}
        starts |= {f"known {own}": group.closing.form.start for own, group in self._giver.items()}
        wanted = self._close_case.relations | {f"known {result}" for result in self._giver}
        with at(self._close_case.form):
            for relation in sorted(wanted - {"case"}, key=lambda own: (starts.get(own, -1), own)):
                self.facts(relation)
            self._check_results()

    def finish(self) -> Model:
        return self.draft.finish_at(result_name(self.slots.target))

    def _rule(self, name: str) -> Production:
        for rule in (rule for rule in self.rules if rule.name == name):
            return rule
        raise Refused(None, f"the file lacks the rule {quote(name)}", "copy it from a fresh export")

    def _check_turns(self, *kinds: list[Production]) -> None:
        """Each kind of rule must have had its turn before the next."""
        for earlier, later in pairwise(filter(None, kinds)):
            last, first = min(earlier, key=self.salience), max(later, key=self.salience)
            if self.salience(last) <= self.salience(first):
                message = f"with this salience, the rule may fire after {quote(first.name)}"
                raise Refused(last.form.span, message, f"give it more than {self.salience(first)}")

    def _read_inputs(self) -> None:
        rule = self._open_case
        first, *firings = certain_actions(self, rule)
        is_whole = first.call == ["forget"] and "is-decided" in self.waited_for(rule)
        if not is_whole or any(own.call.head != "assert" for own in firings):
            raise Refused(rule.form.span, "`open-case` does more or less than it did", RESTORE)
        for firing, fact in ((f, own) for f in firings for own in f.call if isinstance(own, Form)):
            relation, fields = self.program.relation(fact), self.fields(firing.scope, fact)
            if len(self.asserting[relation]) > 1 or relation in self.found:
                message = f"this gives a second value for the input {quote(relation)}"
                raise Refused(self.asserting[relation][-1].form.span, message, "name it otherwise")
            if relation == "current" and fields == {"case": [Token.CASE]}:
                self.found[relation] = [Fact(fields, ALWAYS, AT_ONCE, Token.CASE)]
            elif relation.startswith("known "):
                self.found[relation] = [self._let(relation, firing, AT_ONCE, fields)]
            else:
                raise Refused(fact.span, "`open-case` may assert only `known` facts", RESTORE)
        shares = Fact({"": [self.slots.target, "nil", Token.OTHER]}, tie=Token.CASE)
        self.found[f"known {PROBABILITY}"] = [shares]

    def facts(self, relation: str) -> list[Fact]:
        name, asker = relation.removeprefix("known "), "".join(self.path[-1:]).partition(" ")[2]
        if (group := self._giver.get(f"{name}%")) and asker not in group.results:
            message = f"only the decision {quote(name)} can read the input of its own name"
            raise Misfit(message, "rename one of them")
        return super().facts(relation)

    def derived(self, relation: str) -> list[Fact]:
        kind, _, name = relation.partition(" ")
        if group := self._giver.get(name):
            return [group.gate()] if kind == "deciding" else group.decide(name)
        if kind != "known":
            return super().derived(relation)
        if relation not in self.asserting:
            help = f"if it is an input, assert it in `open-case` like (known {name} (as-number ?x))"
            raise Misfit(f"nothing in this file makes {quote(name)} known", help)
        assertions = list(self.assertions(relation))
        for firing, fields in assertions:
            if (timing := self.timing(firing)).high > EARLY / 2:
                message = "this rule fires before the case is opened, which forgets what is known"
                raise Refused(firing.rule.form.span, message, "let it match (current) too")
            if len(assertions) == 1 and firing.scope.condition == ALWAYS:
                return [self._let(relation, firing, timing, fields)]
        return super().derived(relation)

    def _let(self, relation: str, firing: Firing, timing: Timing, fields: Fields) -> Fact:
        """A fact that is known for every case. One that has a single value is a step."""
        rule, _, _, scope = firing
        values, name = spread(fields.values()), result_name(relation.removeprefix("known "))
        is_input = any(isinstance(own, Held) and own.formula == Reference(name) for own in values)
        if len(values) != 1 or is_input:
            return Fact(fields, ALWAYS, timing, Token.CASE)
        name = Local(name) if name in self.slots.name.values() else name
        found = outcomes.entries(rule, scope, timing, {name: values[0]})
        held, outcome = outcomes.result_of(self, found, name), Outcome(NO_NUMBER, rule.form.span)
        cases = [(entry.rule.condition, self._operand(entry.given[name])) for entry in found]
        meaning: Truth | formulas.Operand | list[Branch] = cases[0][1] if cases else Absent()
        if all(entry.given[name] in ("TRUE", "FALSE", "nil") for entry in found):
            meaning = Truth(*(same(scope, values[0], own).true for own in ("TRUE", "FALSE")))
        elif len(cases) != 1 or cases[0][0] != ALWAYS:
            meaning = [Branch(when, self.draft.giving(own, outcome)) for when, own in cases]
        comments = [] if rule is self._open_case else self.comments_of(rule.form)
        self.draft.define(name, meaning, rule.form.span, comments)
        is_sure = isinstance(values[0], Held) and scope.has(values[0])
        return Fact({"": [Held(held.formula, held.kind, is_sure)]}, ALWAYS, timing, Token.CASE)

    def _operand(self, datum: Datum) -> formulas.Operand:
        if isinstance(datum, Held) or datum in BLANKS:
            return datum.formula if isinstance(datum, Held) else Absent()
        value = as_domain(outcomes.value_of(self, datum), Domain.DATE)
        return formulas.formula_of(value) if isinstance(value, date) else value

    def _check_results(self) -> None:
        """`close-case` must put each result into its own slot."""
        match certain_actions(self, self._close_case):
            case [Firing(call=["modify", case, *fields], scope=scope), Firing(call=["forget"])]:
                scope.require_case(attempt(scope, case))
                stated = slots_in(fields)
            case _:
                raise Misfit("`close-case` does more or less than it did", RESTORE)
        is_closed = stated.get("is-decided") == ["TRUE"] and scope.visit.is_current
        if not is_closed or self.slots.target not in stated.keys() & self._giver.keys():
            raise Misfit("`close-case` does not give the case its answer", RESTORE)
        stated = {own: [] for own in self._giver if own in self.slots.all} | stated
        for slot in (own for own in stated if result_name(own) in self.slots.steps):
            formulas = [getattr(attempt(scope, item), "formula", None) for item in stated[slot]]
            if formulas != [Reference(result_name(slot))]:
                message = f"`close-case` puts another value into {quote(slot)} than is known"
                raise Misfit(message, "make the change in the rules that give it")
