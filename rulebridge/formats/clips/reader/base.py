"""The export of a whole rule base, whose rules chain forward through `known` facts."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.agenda import EARLY, Activation
from rulebridge.formats.clips.reader.arithmetic import operand
from rulebridge.formats.clips.reader.comparisons import same
from rulebridge.formats.clips.reader.expressions import attempt, evaluate, fixed
from rulebridge.formats.clips.reader.forms import Form, Item, at, constant, slots_in, symbol
from rulebridge.formats.clips.reader.memory import Assertion, Memory
from rulebridge.formats.clips.reader.outcomes import (
    Entry,
    add_entries,
    check_defaults,
    entries,
    joined,
    ordered,
    refuse_ties,
    results_of,
)
from rulebridge.formats.clips.reader.productions import Production
from rulebridge.formats.clips.reader.scope import CURRENT, Fact, Note, Scope, Timing, Visit, is_day
from rulebridge.formats.clips.reader.scores import condition_of, score_of
from rulebridge.formats.clips.reader.values import (
    FLOAT,
    Datum,
    Held,
    Multifield,
    Token,
    Unread,
    leaves,
    spread,
)
from rulebridge.formats.clips.vocabulary import (
    CLOSE_CASE,
    MAX_SALIENCE,
    OPEN_CASE,
    PROBABILITY,
    name_of,
)
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.branches import Branch
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.expert.constants import whole
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import (
    ALL,
    CLOSEST,
    FIRST,
    NO_NUMBER,
    SUM,
    VOTE,
    Domain,
    Inline,
    Kind,
    Model,
    Policy,
    Probability,
    Similarity,
    Target,
    Value,
)
from rulebridge.model.formulas import Formula, Reference
from rulebridge.model.tidy import ALWAYS

#: An input, and the result of a decision, are there before any rule that uses them can fire.
_AT_ONCE = Timing(MAX_SALIENCE + 1, MAX_SALIENCE + 1)
_RESTORE = "write it as in a fresh export"


@dataclass
class _Group:
    """The productions of one decision."""

    closing: Production
    policy: Policy
    #: The symbols of the target and the outputs.
    results: list[str]
    #: The start of a sum, or the classes of a vote.
    arguments: Sequence[Item]
    rules: list[Production] = field(default_factory=list)


class Base(Memory):
    def read(self) -> None:
        self._open_case, self._close_case = map(self._rule, (OPEN_CASE, CLOSE_CASE))
        self.opening = self.salience(self._open_case)
        self._groups: dict[str, _Group] = {}
        self._giver: dict[str, _Group] = {}
        for rule in self.rules:
            if "close-decision" in rule.effects.controls:
                self._add_group(rule)
        openings = [
            rule for own in self._groups for rule in self.asserting.get(f"deciding {own}", ())
        ]
        frame = {self._open_case, self._close_case, *(own.closing for own in self._groups.values())}
        self.check(rule for rule in self.rules if rule not in frame and rule not in openings)
        for rule in (*frame, *openings):
            self._check_frame(rule)
        results = [slot for slot in self._giver if slot in self.slots.all]
        for slot in (*self._close_case.effects.sets, *results):
            with at(self._close_case.effects.sets.get(slot, self._close_case.form)):
                self.slots.take_result(slot)
        for rule in (rule for rule in self.rules if self.is_deciding(rule) and rule not in frame):
            self._group_of(rule).rules.append(rule)
        self._check_saliences(openings)
        self._read_inputs()
        for relation in self._order():
            with at(self._close_case.form):
                self.facts(Scope(self, Visit(self._close_case.form)), relation)
        self._check_results()

    def finish(self) -> Model:
        return self.draft.finish_at(_name(self.slots.target))

    def _rule(self, key: str) -> Production:
        for rule in self.rules:
            if f"defrule {rule.name}" == key:
                return rule
        raise Refused(None, f"the file lacks {quote(key)}", "copy it from a fresh export")

    def _add_group(self, closing: Production) -> None:
        calls = [own for name, own in closing.effects.controls.items() if name != "close-decision"]
        arguments: Sequence[Item] = ()
        policy: Policy
        with at(closing.form):
            match calls:
                case [["conclude", ["best", ["findings"]], *results]]:
                    policy = FIRST
                case [["conclude", ["elected", *arguments], *results]]:
                    policy = VOTE
                case [["conclude-lists", *results]]:
                    policy = ALL
                case [["conclude-sum", target, start]]:
                    policy, results, arguments = SUM, [target], [start]
                case _:
                    raise Misfit("cannot tell how this rule concludes its decision", _RESTORE)
            group = _Group(closing, policy, list(map(symbol, results)), arguments)
            if not results or f"deciding {results[0]}" not in closing.relations:
                raise Misfit("this rule does not conclude the decision that it matches", _RESTORE)
            for result in group.results:
                if result in self._giver or f"known {result}" in self.asserting:
                    raise Misfit(f"another rule gives {quote(result)} too", "rename one")
                self._giver[result] = group
        self._groups[group.results[0]] = group

    def _check_frame(self, rule: Production) -> None:
        """A rule that opens or closes a case or a decision may do nothing else."""
        effects, is_case = rule.effects, rule in (self._open_case, self._close_case)
        strays = [*effects.answers, *effects.alters]
        if rule is not self._close_case:
            strays += effects.sets
        if rule is not self._open_case:
            for relation in effects.asserts:
                is_opening = " " in relation and not effects.controls
                if not is_opening and relation != f"known {PROBABILITY}":
                    strays.append(relation)
        if strays or (is_case and list(effects.controls) != ["forget"]):
            message = f"{quote(rule.name)} does more or less than it did"
            raise Refused(rule.form.span, message, _RESTORE)

    def _group_of(self, rule: Production) -> _Group:
        decisions = [own.removeprefix("deciding ") for own in rule.relations if "deciding " in own]
        if rule.effects.sets or len(decisions) != 1 or decisions[0] not in self._groups:
            target = self.slots.target
            help = f'match (deciding {target}), and call (propose 1 {target} "CLASS")'
            raise Refused(rule.form.span, "this rule gives an answer outside any decision", help)
        return self._groups[decisions[0]]

    def _check_saliences(self, openings: Sequence[Production]) -> None:
        """Each kind of rule must have had its turn before the next."""
        closings = [group.closing for group in self._groups.values()]
        turns = [closings, openings, [self._close_case], [self._open_case]]
        pairs = [(group.rules, [group.closing]) for group in self._groups.values()]
        for earlier, later in (*pairs, *pairwise(turns)):
            if earlier and later:
                last, first = min(earlier, key=self.salience), max(later, key=self.salience)
                if self.salience(last) <= self.salience(first):
                    message = f"with this salience, the rule may fire after {quote(first.name)}"
                    help = f"give it more than {self.salience(first)}"
                    raise Refused(last.form.span, message, help)

    def _only(self, rule: Production) -> Activation:
        """Find the one activation of a rule that must fire for every case."""
        found = self.activations(rule, lambda own: own.controls or own.asserts or own.sets)
        scopes = [scope for own in found for _, scope in own.actions]
        if len(found) != 1 or not scopes or any(scope.condition != ALWAYS for scope in scopes):
            message = f"{quote(rule.name)} may not fire for every case, which then gets no answer"
            raise Refused(rule.form.span, message, "let it match only names that are always known")
        return found[0]

    def _read_inputs(self) -> None:
        rule = self._open_case
        actions = self._only(rule).actions
        if actions[0][0] != ["forget"] or "is-decided" not in self.waited_for(rule):
            raise Refused(rule.form.span, "`open-case` does not start as it did", _RESTORE)
        for call, scope in actions[1:]:
            for fact in (own for own in call[1:] if isinstance(own, Form)):
                relation, fields = self.survey.relation(fact), self.fields(scope, fact)
                others = [own for own in self.asserting[relation] if own is not rule]
                name = relation.removeprefix("known ")
                if others or relation in self.found or name in self._giver:
                    call = (others or [rule])[0].effects.asserts[relation]
                    message = f"this gives a second value for the input {quote(name)}"
                    raise Refused(call.span, message, "give the new value a name of its own")
                if relation == "current" and fields == {"case": Token.CASE}:
                    self.found[relation] = [Fact(fields, ALWAYS, _AT_ONCE, CURRENT)]
                elif relation.startswith("known "):
                    self.found[relation] = [self._let(relation, rule, scope, _AT_ONCE, fields)]
                else:
                    raise Refused(fact.span, "`open-case` may assert only `known` facts", _RESTORE)

    def _order(self) -> list[str]:
        """The results in the order of the file, so that a long chain needs no deep recursion."""
        wanted = self._close_case.relations | {f"known {result}" for result in self._giver}
        wanted -= {"case", f"known {PROBABILITY}"}
        starts = {own: rules[0].form.start for own, rules in self.asserting.items()}
        starts |= {f"known {own}": group.closing.form.start for own, group in self._giver.items()}
        return sorted(wanted, key=lambda own: (starts.get(own, -1), own))

    def facts(self, scope: Scope, relation: str) -> list[Fact]:
        kind, _, name = relation.partition(" ")
        if kind == "known" and f"{name}%" in self._giver and self.path[-1:] != [f"{relation}%"]:
            group = self._giver[f"{name}%"]
            if not scope.is_aside and self.path[-1:] not in ([f"known {r}"] for r in group.results):
                message = f"only the decision {quote(name)} can read the input of its own name"
                raise Misfit(message, "rename one of them")
        return super().facts(scope, relation)

    def derived(self, relation: str) -> list[Fact]:
        kind, _, name = relation.partition(" ")
        if kind == "deciding":
            if name not in self._groups or len(self.asserting.get(relation, ())) != 1:
                raise Misfit(f"the decision {quote(name)} needs one rule that opens it", _RESTORE)
            (rule,) = self.asserting[relation]
            level, after = self.salience(rule), self.timing(rule, self._only(rule).scope).after
            timing = Timing(level, level, after, rule.name)
            return [Fact({"": Multifield(())}, ALWAYS, timing, CURRENT)]
        if kind == "known" and name in self._giver:
            return self._decide(self._giver[name])[relation]
        if kind == "known" and relation not in self.asserting:
            help = f"if it is an input, assert it in `open-case` like (known {name} (as-number ?x))"
            raise Misfit(f"nothing in this file makes {quote(name)} known", help)
        return super().derived(relation)

    def gathered(self, relation: str, assertions: Sequence[Assertion]) -> list[Fact]:
        if not relation.startswith("known "):
            return super().gathered(relation, assertions)
        for rule, _, timing, _ in assertions:
            if timing.high > EARLY / 2:
                message = "this rule fires before the case is opened, which forgets what is known"
                raise Refused(rule.form.span, message, "let it match (current) too")
        match assertions:
            case [(rule, scope, timing, fields)] if scope.condition == ALWAYS:
                return [self._let(relation, rule, scope, timing, fields)]
        return super().gathered(relation, assertions)

    def _let(
        self,
        relation: str,
        rule: Production,
        scope: Scope,
        timing: Timing,
        fields: dict[str, Datum],
    ) -> Fact:
        """A fact that is known for every case. One that has a single value is a step."""
        values, name = spread(fields.values()), _name(relation.removeprefix("known "))
        is_input = any(isinstance(own, Held) and own.formula == Reference(name) for own in values)
        if len(values) != 1 or is_input:
            return Fact(fields, ALWAYS, timing, CURRENT)
        if name in self.slots.name.values():
            name = Local(name)
        place, outcome = rule.form.span, Outcome(NO_NUMBER, rule.form.span)
        with at(rule.form):
            found = list(entries(rule, scope, timing, {name: values[0]}))
            if isinstance(result := results_of(found, [name])[name], Unread):
                raise result.refusal
            meaning: Truth | formulas.Operand | list[Branch]
            if all(own in ("TRUE", "FALSE", "nil") for own in leaves(values[0])):
                true, false = (same(scope, values[0], own).true for own in ("TRUE", "FALSE"))
                meaning = Truth(true, false)
            else:
                cases = [(entry.rule.condition, _operand(entry.label)) for entry in found]
                meaning = [Branch(when, self.draft.giving(own, outcome)) for when, own in cases]
                meaning = cases[0][1] if len(cases) == 1 and cases[0][0] == ALWAYS else meaning
            comments = [] if rule is self._open_case else self.remarks.of(place)
            self.draft.define(name, meaning, place, [*comments, *found[0].rule.comments])
        self.steps[name] = result.domain
        is_sure = isinstance(values[0], Held) and scope.has(values[0])
        held = Held(Reference(name), result.kinds, is_sure)
        return Fact({"": Multifield((held,))}, ALWAYS, timing, CURRENT)

    def _decide(self, group: _Group) -> dict[str, list[Fact]]:
        names = list(map(_name, group.results))
        (gate,) = self.facts(Scope(self, Visit(group.closing.form)), f"deciding {group.results[0]}")
        opening = self.asserting[f"deciding {group.results[0]}"][0].form
        found = [
            entry for rule in group.rules for entry in self._proposals(rule, group, gate.timing)
        ]
        step = self.draft.decision(names[0], opening.span, group.policy)
        step.remarks += self.remarks.of(opening.span)
        step.outputs = dict.fromkeys(names[1:])
        with at(group.closing.form):
            self._conclude(group, step, gate.timing)
        results = results_of(found, names)
        add_entries(self, step, self._in_order(step, found), names[1:])
        facts, timing = {}, replace(_AT_ONCE, after=gate.timing.after | {group.results[0]})
        for own, (name, result) in zip(group.results, results.items(), strict=True):
            if isinstance(result, Unread):
                raise result.refusal
            self.steps[name] = Domain.NUMBER if step.policy is SUM else result.domain
            kinds = FLOAT if step.policy is SUM else result.kinds
            held = Held(Reference(name), kinds, is_list=step.policy is ALL)
            facts[f"known {own}"] = [Fact({"": Multifield((held,))}, ALWAYS, timing, CURRENT)]
            if name == names[0] and kinds == FLOAT and step.policy in (FIRST, ALL, SUM):
                step.target = step.target or Target(name, (), Kind.NUMBER)
        self.found |= facts
        return facts

    def _conclude(self, group: _Group, step: DecisionDraft, gate: Timing) -> None:
        """Read the start, the classes and the probability from the rule that closes a decision."""
        activation = self._only(group.closing)
        call, scope = activation.actions[0]
        last, _ = activation.actions[-1]
        closed = group.closing.addresses.get(str(last[-1]))
        if not call.head.startswith("conclude") or closed != f"deciding {group.results[0]}":
            raise Misfit("this rule must conclude its decision, and then close it", _RESTORE)
        if group.policy is SUM:
            start = scope.without_choices(operand(scope, evaluate(scope, group.arguments[0])))
            step.start = formulas.value_of(start.formula)
        else:
            step.listed = [constant(fixed(scope, own, "a class")) for own in group.arguments]
        for call, scope in activation.actions[1:-1]:
            match call:
                case ["assert", ["known", _, _, label, ["logistic", argument]]]:
                    value = scope.without_choices(operand(scope, evaluate(scope, argument)))
                    own = constant(fixed(scope, label, "a class"))
                    step.probability = Probability(own, formulas.inline(value.formula))
                case _:
                    raise Misfit("cannot read the probability that this rule gives", _RESTORE)
        self.timing(group.closing, activation.scope, gate)

    def _proposals(self, rule: Production, group: _Group, gate: Timing) -> Iterator[Entry]:
        target, level = group.results[0], self.salience(rule)
        for activation in self.activations(rule, lambda effects: effects.answers):
            if not any(timing is gate for _, timing in activation.scope.waits):
                raise Refused(rule.form.span, "this rule can fire outside its decision", _RESTORE)
            if activation.scope.visit.may_repeat and group.policy is not FIRST:
                message = "this rule would count twice if its item were in the list twice"
                raise Refused(rule.form.span, message, "bind the list with $?, and use `has`")
            for call, scope in activation.actions:
                with at(call):
                    match call:
                        case ["try-rule", _, truth, points, *gives]:
                            scope = scope.assuming(condition_of(scope, truth))
                        case ["propose", points, *gives] | ["try-like", _, points, *gives]:
                            pass
                        case ["assert" | "modify" | "retract", *_]:
                            scope.note(Note.ADVICE)
                            continue
                        case _:
                            gives = []
                    if gives[:1] != [target] or len(gives) % 2:
                        help = f"give names and values in pairs, like (propose 1 {target} VALUE)"
                        raise Misfit("cannot read what this rule proposes", help)
                    score, data = score_of(scope, points), dict[str, Datum]()
                    stated = dict(zip(map(symbol, gives[-2::-2]), gives[::-2], strict=True))
                    for own in group.results:
                        data[_name(own)] = attempt(scope, stated.pop(own, "nil"))
                    if stated:
                        message = f"{quote(min(stated))} is not a result of this decision"
                        raise Misfit(message, f"name it in {quote(group.closing.name)} too")
                    self.timing(rule, activation.scope, gate)
                    for entry in entries(rule, scope, Timing(level, level, rule=rule.name), data):
                        name = name_of(rule.name).removeprefix(f"{_name(target)}.")
                        yield replace(entry, rule=replace(entry.rule, name=name, score=score))

    def _in_order(self, step: DecisionDraft, found: list[Entry]) -> list[list[Entry]]:
        """By the points, which stand in each rule's `score` until now, and then by salience."""
        if step.policy is FIRST and any(isinstance(e.rule.score, Similarity) for e in found):
            step.policy = CLOSEST
        for position, entry in enumerate(found):
            with at(entry.production.form):
                if entry.label == NO_NUMBER and step.policy is not SUM:
                    raise Misfit("nil is no class", "name a class, or delete the rule")
                if step.policy is VOTE and entry.label not in step.listed:
                    message = f"the class {quote(entry.label)} is not among those of `elected`"
                    raise Misfit(message, "add it, at the place that it takes in a tie")
                if step.policy is not CLOSEST:
                    points = whole(entry.rule.score, "a rule's points", 0)
                    weight = points if step.policy is VOTE else min(points, 1)
                    rank = 0 if points else 1  # `otherwise` comes last
                    if step.policy is FIRST:
                        weight, rank = 1, -points
                    rule = replace(entry.rule, weight=weight, score=None)
                    found[position] = replace(entry, rule=rule, rank=rank)
        check_defaults(found)
        groups = ordered(joined(found) if step.policy in (FIRST, CLOSEST) else found)
        # The order plays no part in a vote without outputs, or in a sum of whole numbers.
        terms = [step.start or 0, *(entry.label for entry in found)]
        is_exact = all(isinstance(t, int | float) and t % 1 == 0 and abs(t) < 2**40 for t in terms)
        if step.policy is VOTE:
            rivals: dict[Hashable, list[Entry]] = {}
            for entry in found:
                key = entry.label, entry.rule.weight, entry.timing.low
                rivals.setdefault(key, []).append(entry)
            refuse_ties(self, list(rivals.values()), first_decides=False)
        elif not (step.policy is SUM and is_exact):
            refuse_ties(self, groups, first_decides=step.policy is FIRST)
        return groups

    def _check_results(self) -> None:
        """`close-case` must put each result into its own slot."""
        rule = self._close_case
        self.found[f"known {PROBABILITY}"] = [
            Fact({"": Multifield((self.slots.target, "nil", Token.NOTHING))}, tie=CURRENT)
        ]
        activation = self._only(rule)
        with at(rule.form):
            match activation.actions:
                case [(Form(["modify", _, *fields]), scope), (["forget"], _)]:
                    stated = slots_in(fields)
                case _:
                    raise Misfit("`close-case` does more or less than it did", _RESTORE)
            is_closed = stated.get("is-decided") == ["TRUE"] and scope.visit.is_current
            if not is_closed or self.slots.target not in stated.keys() & self._groups.keys():
                raise Misfit("`close-case` does not give the case its answer", _RESTORE)
            for slot in (own for own in stated if _name(own) in self.steps):
                values = [attempt(scope, item) for item in stated[slot]]
                if [getattr(own, "formula", None) for own in values] != [Reference(_name(slot))]:
                    message = f"`close-case` puts another value into {quote(slot)} than is known"
                    raise Misfit(message, "make the change in the rules that give it")


def _name(result: str) -> str:
    """A result with the name of an attribute has a final `%`."""
    return name_of(result.removesuffix("%"))


def _operand(value: Value) -> formulas.Operand:
    if isinstance(value, Inline):
        assert isinstance(value.definition, Formula)
        return value.definition
    return formulas.formula_of(value) if is_day(value) else value
