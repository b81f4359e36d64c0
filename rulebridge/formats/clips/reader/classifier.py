"""The export of one decision, whose rules answer by `modify`, `vote`, `consider` or `try-rule`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader import outcomes
from rulebridge.formats.clips.reader.agenda import Firing
from rulebridge.formats.clips.reader.effects import Does
from rulebridge.formats.clips.reader.expressions import evaluate, fixed
from rulebridge.formats.clips.reader.forms import Atom, at, constant
from rulebridge.formats.clips.reader.memory import Memory
from rulebridge.formats.clips.reader.outcomes import Entry
from rulebridge.formats.clips.reader.productions import Production, Stage
from rulebridge.formats.clips.reader.scope import Scope, Timing, Visit
from rulebridge.formats.clips.reader.scores import condition_of, score_of, tried_score
from rulebridge.formats.clips.reader.values import atom, spread
from rulebridge.formats.clips.vocabulary import CLASSES, TEMPLATE, name_of
from rulebridge.formats.reading.constants import real, whole
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import CLOSEST, FIRST, VOTE, Model, Similarity

#: The saliences at which `open-case` copies a case, and `close-case` gives its answer.
_OPENING, _CLOSING = -3, -2


class Classifier(Memory):
    def read(self) -> None:
        policy, target = self.program.policy, self.slots.target
        self.draft.policy, self.opening = policy, None if policy is FIRST else _OPENING
        self.start()
        self._classes = self._listed_classes() if policy is VOTE else []
        deciding = [rule for rule in self.rules if rule.is_deciding]
        slots = list(dict.fromkeys([target, *(own for rule in deciding for own in rule.sets)]))
        found = [entry for rule in deciding for entry in self._answers(rule, slots)]
        outcomes.result_of(self, found, name_of(target))
        kept = [target, *(slot for slot in slots[1:] if self._is_output(slot, found))]
        found = outcomes.with_values(self, found, list(map(name_of, kept)))
        if policy is VOTE:
            groups = [sorted(found, key=lambda entry: -self.salience(entry.production))]
        else:
            groups = outcomes.ordered(outcomes.joined(found))
            word = "salience" if policy is FIRST else "rank"
            outcomes.refuse_ties(self, groups, policy is FIRST, word)
        outcomes.add_entries(self, self.draft, groups)

    def finish(self) -> Model:
        target = name_of(self.slots.target.removesuffix("%"))
        return self.draft.finish(self.program.policy, target, list(map(constant, self._classes)))

    def _answers(self, rule: Production, slots: Sequence[str]) -> Iterator[Entry]:
        policy, target = self.program.policy, self.slots.target
        state, stage = ("nil", Stage.UNANSWERED) if policy is FIRST else ("PENDING", Stage.PENDING)
        help = f"write one pattern like (case ({target} {state}) ...), and then any tests"
        if rule.stage is Stage.ANSWERED:
            message = "this rule changes an answer that another has given"
            raise Refused(rule.form.span, message, f"{help}, with a higher salience")
        firings = list(self.firings(rule, rule.calls(Does.ANSWER, Does.SET))) if rule.cases else []
        if rule.stage is not stage or not all(own.matched.has_case for own in firings):
            raise Refused(rule.form.span, f"this rule does not wait for ({target} {state})", help)
        for firing in firings:
            with at(firing.call):
                is_direct = firing.call.head == "modify" and policy is FIRST
                for entry in (self.modification if is_direct else self._proposed)(firing, slots):
                    self._check_class(entry.given[name_of(target)])
                    yield entry

    def _check_class(self, label: object) -> None:
        if label in ("nil", "PENDING", "ERROR"):
            message = f"the symbol {quote(label)} has a meaning of its own, and is no class"
            raise Misfit(message, "put it in double quotes, or name another class")
        if self._classes and repr(label) not in map(repr, self._classes):
            message = "this class is not in ?*classes*, as it is written here"
            raise Misfit(message, "add it, at the place that it takes in a tie")

    def _proposed(self, firing: Firing, slots: Sequence[str]) -> Iterator[Entry]:
        (rule, _, call, scope), policy = firing, self.program.policy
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
                raise Misfit("cannot read what this rule does", "let it answer as the others do")
        weight = whole(fixed(scope, third, "a weight"), "a weight", 0) if policy is VOTE else 1
        rank = real(fixed(scope, third, "a rank"), "a rank") if policy is CLOSEST else 0
        if policy is FIRST:
            scope.require_case(evaluate(scope, third))
        data = {name_of(slot): self.slot_value(scope, slot) for slot in slots}
        data[name_of(slots[0])] = evaluate(scope.folding(), answer)
        timing = self.timing(firing)
        if policy is not FIRST and timing.low <= _CLOSING:
            message = f"with its salience, {quote(timing.rule)} may fire after the answer is given"
            raise Misfit(message, "take the salience out: it plays no part in this file")
        for entry in outcomes.entries(rule, scope, timing if policy is FIRST else Timing(), data):
            yield entry._replace(rule=replace(entry.rule, weight=weight, score=score), rank=rank)

    def _is_output(self, slot: str, found: Sequence[Entry]) -> bool:
        """Whether rules can say what another slot that the deciding rules set ends up with."""
        others = [rule for rule in self.rules if slot in rule.sets and not rule.is_deciding]
        try:
            if others:
                raise Refused(others[0].form.span, f"{quote(others[0].name)} sets it too", "")
            outcomes.result_of(self, found, name_of(slot))
        except Refused as cause:
            self.source.note(cause.origin, f"{quote(slot)} is not an output, as {cause.message}")
            return False
        return True

    def _listed_classes(self) -> list[Atom]:
        """In the order that settles a tie."""
        constructs = self.program.constructs
        with at(user := constructs.get("deffunction no-votes", constructs[TEMPLATE])):
            self.program.require(CLASSES, user)
        with at(form := constructs[CLASSES]):
            listed = evaluate(Scope(self, Visit(form), folds=True), form[-1])
            classes = [atom(own, "a class") for own in spread([listed])]
            if not classes or len(set(map(constant, classes))) < len(classes):
                raise Misfit("each class must be listed once", 'write it like (create$ "a" "b")')
        return classes
