"""One decision of a whole rule base: the productions that open it, propose, and conclude."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from rulebridge import model
from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader import outcomes
from rulebridge.formats.clips.reader.agenda import Firing
from rulebridge.formats.clips.reader.arithmetic import operand
from rulebridge.formats.clips.reader.effects import Does
from rulebridge.formats.clips.reader.expressions import attempt, evaluate, fixed
from rulebridge.formats.clips.reader.forms import Item, at, constant, symbol
from rulebridge.formats.clips.reader.memory import Memory
from rulebridge.formats.clips.reader.outcomes import Entry
from rulebridge.formats.clips.reader.productions import Production
from rulebridge.formats.clips.reader.scope import Fact, Timing
from rulebridge.formats.clips.reader.scores import condition_of, score_of
from rulebridge.formats.clips.reader.values import Held, Token
from rulebridge.formats.clips.vocabulary import MAX_SALIENCE, name_of
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.constants import whole
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import ALL, CLOSEST, FIRST, SUM, VOTE, Domain, Kind, Policy, Similarity
from rulebridge.model.tidy import ALWAYS

#: An input, and the result of a decision, are there before any rule that uses them can fire.
AT_ONCE = Timing(MAX_SALIENCE + 1, MAX_SALIENCE + 1)
RESTORE = "write it as in a fresh export"


def result_name(result: str) -> str:
    """A result with the name of an attribute has a final `%`."""
    return name_of(result.removesuffix("%"))


def certain_actions(reading: Memory, rule: Production) -> list[Firing]:
    """The actions of a rule that must fire once for every case."""
    firings = list(reading.firings(rule, rule.calls(*set(Does) - {Does.PRINT})))
    is_single = len({id(own.matched) for own in firings}) == 1 and not rule.calls(Does.ALTER)
    if not is_single or any(own.scope.condition != ALWAYS for own in firings):
        message = f"{quote(rule.name)} may not fire once for every case, as it must"
        raise Refused(rule.form.span, message, "let it match only names that are always known")
    return firings


class DecisionRules:
    """It is found by the rule that closes the decision."""

    def __init__(self, reading: Memory, closing: Production) -> None:
        self.reading, self.closing = reading, closing
        #: The start of a sum, or the classes of a vote.
        self.arguments: Sequence[Item] = ()
        self.policy: Policy
        with at(closing.form):
            match closing.calls(Does.CONTROL)[0]:
                case ["conclude", ["best", ["findings"]], *results] if results:
                    self.policy = FIRST
                case ["conclude", ["elected", *classes], *results] if results:
                    self.policy, self.arguments = VOTE, classes
                case ["conclude-lists", *results] if results:
                    self.policy = ALL
                case ["conclude-sum", target, start]:
                    self.policy, results, self.arguments = SUM, [target], [start]
                case _:
                    raise Misfit("cannot tell how this rule concludes its decision", RESTORE)
            #: The symbols of the target and the outputs.
            self.results = list(map(symbol, results))
            self.relation = f"deciding {results[0]}"
            if len(reading.asserting.get(self.relation, ())) != 1:
                raise Misfit(f"the decision {quote(results[0])} needs one rule to open it", RESTORE)
        (self.opening,) = reading.asserting[self.relation]
        self.rules = [r for r in reading.rules if r.is_deciding and self.relation in r.relations]

    def gate(self) -> Fact:
        """The fact that says that the decision is open."""
        firing, *others = certain_actions(self.reading, self.opening)
        if others or firing.call != ["assert", self.relation.split(" ")]:
            raise Refused(firing.call.span, "this rule may only open its decision", RESTORE)
        if not firing.matched.waits or Token.CASE not in firing.matched.visit.ties:
            message = "this rule opens its decision only once, and not for each case"
            raise Refused(self.opening.form.span, message, "let it match (current)")
        level, after = self.reading.salience(self.opening), self.reading.timing(firing).after
        return Fact({"": []}, ALWAYS, Timing(level, level, after, self.opening.name), Token.CASE)

    def decide(self, result: str) -> list[Fact]:
        """Add the step, and the facts with its results. Give those of one result."""
        reading, names = self.reading, list(map(result_name, self.results))
        gate, place = reading.facts(self.relation)[0].timing, self.opening.form.span
        found = [entry for rule in self.rules for entry in self._proposals(rule, gate)]
        step = reading.draft.decision(names[0], place, self.policy)
        step.remarks += reading.remarks.of(place)
        step.outputs = dict.fromkeys(names[1:])
        with at(self.closing.form):
            self._conclude(step, gate)
        timing = AT_ONCE._replace(after=gate.after | {self.results[0]})
        if self.policy is FIRST and any(isinstance(e.rule.score, Similarity) for e in found):
            step.policy = CLOSEST
        for own, name in zip(self.results, names, strict=True):
            held = replace(outcomes.result_of(reading, found, name), is_list=self.policy is ALL)
            if self.policy is SUM:
                held, reading.slots.steps[name] = Held(held.formula, float), Domain.NUMBER
            reading.found[f"known {own}"] = [Fact({"": [held]}, ALWAYS, timing, Token.CASE)]
            if name == names[0] and held.kind is float and step.policy in (FIRST, ALL, SUM):
                step.target = step.target or model.Target(name, (), Kind.NUMBER)
        found = outcomes.with_values(reading, found, names)
        found = [_with_weight_and_rank(step, entry) for entry in found]
        outcomes.add_entries(reading, step, self._in_order(step, found))
        return reading.found[f"known {result}"]

    def _conclude(self, step: DecisionDraft, gate: Timing) -> None:
        """Read the start, the classes and the probability from the rule that closes a decision."""
        first, *rest = certain_actions(self.reading, self.closing)
        scope, last = first.scope, rest.pop().call if rest else first.call
        closed = self.closing.addresses.get(str(last[-1]))
        if last.head != "close-decision" or closed != self.relation:
            raise Misfit("this rule must conclude its decision, and then close it", RESTORE)
        if self.policy is SUM:
            step.start = formulas.value_of(operand(scope, evaluate(scope, *self.arguments)).formula)
        else:
            step.listed = [constant(fixed(scope, own, "a class")) for own in self.arguments]
        for firing in rest:
            match firing.call:
                case ["assert", ["known", "%probability", _, label, ["logistic", argument]]]:
                    value = formulas.inline(operand(scope, evaluate(scope, argument)).formula)
                    step.probability = model.Probability(constant(label), value)
                case _:
                    raise Misfit("this rule does more than conclude its decision", RESTORE)
        self.reading.timing(first, gate)

    def _proposals(self, rule: Production, gate: Timing) -> Iterator[Entry]:
        target, level = self.results[0], self.reading.salience(rule)
        name = name_of(rule.name).removeprefix(f"{result_name(target)}.")
        for firing in self.reading.firings(rule, rule.calls(Does.ANSWER, Does.SET)):
            scope = firing.scope
            with at(firing.call):
                if not any(timing is gate for _, timing in scope.waits):
                    raise Misfit("this rule can fire outside its decision", RESTORE)
                if scope.visit.may_repeat and self.policy is not FIRST:
                    message = "this rule would count twice if its item were in the list twice"
                    raise Misfit(message, "bind the list with $?, and use `has`")
                match firing.call:
                    case ["try-rule", _, truth, points, *gives]:
                        scope = scope.assuming(condition_of(scope, truth))
                    case ["propose", points, *gives] | ["try-like", _, points, *gives]:
                        pass
                    case _:
                        gives = []
                if gives[:1] != [target] or len(gives) % 2:
                    help = f"give names and values in pairs, like (propose 1 {target} VALUE)"
                    raise Misfit("cannot read what this rule proposes", help)
                stated = dict(zip(map(symbol, gives[-2::-2]), gives[::-2], strict=True))
                if unknown := stated.keys() - self.results:
                    message = f"{quote(min(unknown))} is not a result of this decision"
                    raise Misfit(message, f"name it in {quote(self.closing.name)} too")
                score = score_of(scope, points)
                data = {result_name(o): attempt(scope, stated.get(o, "nil")) for o in self.results}
            self.reading.timing(firing, gate)
            for entry in outcomes.entries(rule, scope, Timing(level, level), data):
                yield entry._replace(rule=replace(entry.rule, name=name, score=score))

    def _in_order(self, step: DecisionDraft, found: list[Entry]) -> list[list[Entry]]:
        groups = outcomes.ordered(outcomes.joined(found) if self.policy is FIRST else found)
        # The order plays no part in a vote without outputs, or in a sum of whole numbers.
        terms = [step.start or 0, *(entry.rule.label for entry in found)]
        is_exact = all(isinstance(t, int | float) and t % 1 == 0 and abs(t) < 2**40 for t in terms)
        rivals: dict[Hashable, list[Entry]] = {}
        for entry in found if step.policy is VOTE else ():
            rivals.setdefault((entry.rule.label, entry.rule.weight, entry.timing), []).append(entry)
        if not (step.policy is SUM and is_exact):
            contests = list(rivals.values()) or groups
            outcomes.refuse_ties(self.reading, contests, step.policy is FIRST)
        return groups


def _with_weight_and_rank(step: DecisionDraft, entry: Entry) -> Entry:
    """With a weight and a rank for its points, which stand in the rule's `score` until now."""
    with at(entry.production.form):
        if entry.rule.label == model.NO_NUMBER and step.policy is not SUM:
            raise Misfit("nil is no class", "name a class, or delete the rule")
        if step.policy is VOTE and entry.rule.label not in step.listed:
            message = f"the class {quote(entry.rule.label)} is not among those of `elected`"
            raise Misfit(message, "add it, at the place that it takes in a tie")
        if step.policy is CLOSEST:
            return entry
        points = whole(entry.rule.score, "a rule's points", 0)
    if step.policy is FIRST:
        return entry._replace(rule=replace(entry.rule, score=None), rank=-points)
    weight = points if step.policy is VOTE else min(points, 1)
    # `otherwise` comes last.
    return entry._replace(rule=replace(entry.rule, weight=weight, score=None), rank=not points)
