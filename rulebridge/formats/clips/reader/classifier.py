"""The export of one decision, whose rules answer by `modify`, `vote`, `consider` or `try-rule`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.expressions import evaluate, fixed
from rulebridge.formats.clips.reader.forms import Atom, Form, at, constant
from rulebridge.formats.clips.reader.memory import Memory
from rulebridge.formats.clips.reader.outcomes import (
    Entry,
    Given,
    add_entries,
    check_defaults,
    entries,
    joined,
    ordered,
    refuse_ties,
    results_of,
)
from rulebridge.formats.clips.reader.productions import Production, Stage
from rulebridge.formats.clips.reader.scope import Note, Scope, Timing, Visit
from rulebridge.formats.clips.reader.scores import condition_of, score_of, tried_score
from rulebridge.formats.clips.reader.values import SYMBOL, Multifield, Unread, atom, leaves
from rulebridge.formats.clips.vocabulary import CLASSES, TEMPLATE, name_of
from rulebridge.formats.reading.expert.constants import real, whole
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import CLOSEST, FIRST, VOTE, Domain, Model, Similarity, Value

#: The saliences at which `open-case` copies a case, and `close-case` gives its answer.
_OPENING, _CLOSING = -3, -2
_ACTIONS = {
    FIRST: '(modify ?case ({} "CLASS"))',
    VOTE: '(vote "CLASS" WEIGHT)',
    CLOSEST: '(consider "CLASS" RANK SCORE)',
}
_RESERVED = [Given(word, Domain.TEXT, SYMBOL) for word in ("PENDING", "ERROR")]


class Classifier(Memory):
    def read(self) -> None:
        policy, target = self.program.policy, self.slots.target
        self.draft.policy, self.opening = policy, None if policy is FIRST else _OPENING
        self.check(self.rules)
        deciding = [rule for rule in self.rules if self.is_deciding(rule)]
        slots = list(dict.fromkeys([target, *(own for r in deciding for own in r.effects.sets)]))
        found = [entry for rule in deciding for entry in self._answers(rule, slots)]
        outputs = self._outputs(found, slots[1:])
        if policy is VOTE:
            check_defaults(found)
            groups = [sorted(found, key=lambda entry: -self.salience(entry.production))]
        else:
            kept = [name_of(target), *outputs]
            found = [replace(e, given={n: e.given[n] for n in kept if n in e.given}) for e in found]
            groups = ordered(joined(found))
            word = "salience" if policy is FIRST else "rank"
            refuse_ties(self, groups, first_decides=policy is FIRST, word=word)
        add_entries(self, self.draft, groups, outputs)

    def finish(self) -> Model:
        policy, target = self.program.policy, name_of(self.slots.target.removesuffix("%"))
        classes = map(constant, self._classes()) if policy is VOTE else ()
        return self.draft.finish(policy, target, list(classes))

    def _answers(self, rule: Production, slots: Sequence[str]) -> Iterator[Entry]:
        policy, target = self.program.policy, self.slots.target
        state, stage = ("nil", Stage.UNANSWERED) if policy is FIRST else ("PENDING", Stage.PENDING)
        help = f"write one pattern like (case ({target} {state}) ...), and then any tests"
        if rule.is_reaction and target in rule.effects.sets:
            message = "this rule changes an answer that another has given"
            raise Refused(rule.form.span, message, f"{help}, with a higher salience")
        if not rule.cases or rule.stage is not stage:
            raise Refused(rule.form.span, f"this rule does not wait for ({target} {state})", help)
        for activation in self.activations(rule, lambda own: own.answers or own.sets, slots[1:]):
            if not activation.scope.has_case:
                raise Refused(rule.form.span, "this rule can fire without matching a case", help)
            for call, scope in activation.actions:
                with at(call):
                    if call.head == "modify" and policy is FIRST:
                        found = list(self.modification(rule, activation.scope, call, scope, slots))
                    elif call.head in rule.effects.answers or call in rule.effects.sets.values():
                        found = list(self._proposed(rule, activation.scope, call, scope))
                    else:
                        found = []
                    for entry in found:
                        if entry.given[name_of(target)] in _RESERVED:
                            raise _no_class(entry.label)
                    yield from found
        if rule.effects.asserts or rule.effects.alters:
            Scope(self, Visit(rule.form)).note(Note.ADVICE)

    def _proposed(
        self, rule: Production, matched: Scope, call: Form, scope: Scope
    ) -> Iterator[Entry]:
        policy, weight, rank = self.program.policy, 1, 0.0
        score: Similarity | float | None = None
        match policy, call:
            case "vote", ["vote", answer, third]:
                pass
            case "closest", ["consider", answer, third, last]:
                score = score_of(scope, last)
            case "closest", ["try-rule", _, answer, third, last]:
                score = tried_score(scope, last)
            case _, ["try-rule", _, answer, third, last]:
                scope = scope.assuming(condition_of(scope, last))
            case _:
                help = f"give it the action {_ACTIONS[policy].format(self.slots.target)}"
                raise Misfit("cannot read what this rule does", help)
        if policy is VOTE:
            weight = whole(fixed(scope, third, "a weight"), "a weight", 0)
        elif policy is CLOSEST:
            rank = real(fixed(scope, third, "a rank"), "a rank")
        else:
            scope.require_case(evaluate(scope, third))
        label = evaluate(scope.folding(), answer)
        for own in (atom(leaf, "a class") for leaf in leaves(label)):
            if own == "nil":
                raise _no_class(own)
            if policy is VOTE and repr(own) not in self._written_classes:
                message = (
                    f"the class {quote(constant(own))} is not in ?*classes*, as it is written here"
                )
                raise Misfit(message, "add it, at the place that it takes in a tie")
        timing = self.timing(rule, matched)
        if policy is not FIRST and timing.low <= _CLOSING:
            message = f"with its salience, {quote(timing.rule)} may fire after the answer is given"
            raise Misfit(message, "take the salience out: it plays no part in this file")
        data = {name_of(self.slots.target): label}
        if policy is FIRST:
            data |= {name_of(s): self.first_value(s) for s in scope.visit.unset}
        for entry in entries(rule, scope, timing if policy is FIRST else Timing(), data):
            yield replace(entry, rule=replace(entry.rule, weight=weight, score=score), rank=rank)

    def _outputs(self, found: Sequence[Entry], slots: Sequence[str]) -> list[str]:
        """The other slots that the deciding rules set, where rules can say what they get."""
        kept = []
        results = results_of(found, list(map(name_of, slots)))
        for slot, (name, result) in zip(slots, results.items(), strict=True):
            others = [rule for rule in self.setting[slot] if not self.is_deciding(rule)]
            if others:
                place, cause = others[0].form.span, f"{quote(others[0].name)} sets it too"
            elif isinstance(result, Unread):
                place, cause = result.refusal.origin, result.refusal.message
            else:
                kept.append(name)
                continue
            self.source.note(place, f"the slot {quote(slot)} is not an output, as {cause}")
        return kept

    @cached_property
    def _written_classes(self) -> set[str]:
        return set(map(repr, self._classes()))

    def _classes(self) -> list[Atom]:
        """In the order that settles a tie."""
        constructs = self.program.constructs
        user = constructs.get("deffunction no-votes", constructs[TEMPLATE])
        with at(user):
            self.program.require(CLASSES, user)
        form = self.program.constructs[CLASSES]
        with at(form):
            listed = evaluate(Scope(self, Visit(form), folds=True), form[-1])
            if not isinstance(listed, Multifield):
                raise Misfit("cannot read the classes", 'list them like (create$ "a" "b")')
            classes = [atom(own, "a class") for own in listed.items]
            if len(set(map(constant, classes))) < len(classes):
                raise Misfit("a class is listed twice", "list it once")
        return classes


def _no_class(symbol: Value) -> Misfit:
    message = f"the symbol {quote(symbol)} has a meaning of its own, and is no class"
    return Misfit(message, "put it in double quotes, or name another class")
