"""Our `vote` and `closest`: derived fields work out the scores, and SimpleRules pick the winner."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.calls import Calls
from rulebridge.formats.pmml.reader.distances import similarity_of
from rulebridge.formats.pmml.reader.outcomes import fallback, outcome_of
from rulebridge.formats.pmml.reader.predicates import Predicates
from rulebridge.formats.pmml.reader.schema import content
from rulebridge.formats.pmml.reader.values import parsed
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.draft import Outcome
from rulebridge.model import CLOSEST, VOTE, Policy, Value


class Winners(Calls):
    def __init__(self, predicates: Predicates, rule_set: Element) -> None:
        super().__init__(predicates)
        self._rule_set = rule_set
        self._rules = [c for c in rule_set.children if c.tag in ("SimpleRule", "CompoundRule")]
        #: The fields that hold the highest score. There must be one.
        self._best: dict[Element, None] = {}

    def are_picked(self) -> bool:
        """Whether a rule asks if one field has reached another, which no condition can."""
        leading = {
            name
            for name, field in self.fields.declared.items()
            for call in field.findall("Apply")
            if call.get("function") == "greaterOrEqual" and len(call.findall("FieldRef")) == 2
        }
        return bool(leading) and any(x.get("field") in leading for x in self._rule_set.walk())

    def add(self) -> tuple[Policy, list[Value]]:
        for rule in self._rules:
            if rule.tag == "CompoundRule":
                raise self.unexpected(rule, "a SimpleRule")
        if "relative" in self.fields.functions:
            self._add_closest()
            return CLOSEST, []
        return VOTE, self._add_votes()

    def _add_votes(self) -> list[Value]:
        rules, default = list(self._rules), fallback(self.fields, self._rule_set)
        if self.predicates.of(rules[-1]).tag == "True":
            default = outcome_of(self.fields, rules.pop())
        voters: dict[Element, Outcome] = {}
        totals: dict[Element, Value] = {}
        for total, group in groupby(map(self._voter, rules), key=lambda voter: voter[0]):
            _, votes, outcomes = zip(*group, strict=True)
            label = outcomes[0].label
            if (
                total in totals
                or label in totals.values()
                or {o.label for o in outcomes} != {label}
            ):
                message = "the SimpleRules of one class must stand together, and share one total"
                help = "to change a rule's class, move its vote to the other class's total too"
                raise self.file.source.error(outcomes[0].place, message, help)
            if twice := next((vote for vote in votes if vote in voters), None):
                raise self.file.error(twice, "this votes for two classes", "give each its own")
            self._same_fields(total, "sum", votes)
            totals[total] = label
            voters |= zip(votes, outcomes, strict=True)
        self._same_fields(self._the_best(), "max", list(totals))
        for field in self.fields.declared.values():
            if field in voters:
                vote = self.predicates.points(self.predicates.formula(field))
                self.file.draft.rule(
                    readable(vote.condition), replace(voters[field], weight=vote.weight)
                )
        if default:
            self.file.draft.default(default)
        return list(totals.values())

    def _voter(self, rule: Element) -> tuple[Element, Element, Outcome]:
        """The total that a rule waits for, and its own vote."""
        predicate = self.predicates.of(rule)
        tests = sorted(content(predicate), key=lambda test: test.get("operator"))
        if predicate.get("booleanOperator") != "and" or len(tests) != 2:
            raise self.unexpected(predicate, "a test that a class leads and that a rule has voted")
        vote = self._tested(tests[1], "greaterThan", 0)
        return self._leader(tests[0]), vote, self._outcome(rule, vote)

    def _add_closest(self) -> None:
        rules, default = list(self._rules), None
        if (first := self.predicates.of(rules[0])).get("operator") == "lessThan":
            self._best[self._tested(first, "lessThan", 0)] = None
            default = self._outcome(rules.pop(0))
        scores = [self._leader(self.predicates.of(rule)) for rule in rules]
        self._same_fields(self._the_best(), "max", scores)
        for rule, score in zip(rules, scores, strict=True):
            graded = similarity_of(self, self.predicates.formula(score))
            self.file.draft.rule(graded, self._outcome(rule, score))
        if default:
            self.file.draft.default(default)

    def _outcome(self, rule: Element, *parts: Element) -> Outcome:
        if (outcome := outcome_of(self.fields, rule, *parts)) is None:
            raise self.file.error(rule, "this rule has no class", "give it a score")
        return outcome

    def _tested(self, predicate: Element, operator: str, value: Value) -> Element:
        """The derived field that a SimplePredicate tests in this way."""
        type = "boolean" if value is True else "double"
        if predicate.get("operator") != operator or parsed(predicate.get("value"), type) != value:
            raise self.unexpected(predicate, f"the test `{operator} {str(value).lower()}`")
        return self.derived(predicate, type)

    def _leader(self, predicate: Element) -> Element:
        """The score that a predicate wants to be the highest."""
        leads = self.predicates.formula(self._tested(predicate, "equal", True))
        score, best = map(self.referred, self.arguments(leads, "greaterOrEqual", 2))
        self._best[best] = None
        return score

    def _the_best(self) -> Element:
        best, *others = self._best or [self._rule_set]
        if others or best is self._rule_set:
            raise self.unexpected(best, "the one field that all scores are compared with")
        return best

    def _same_fields(self, field: Element, function: str, picked: Sequence[Element]) -> None:
        """A sum or maximum must be of just the fields that the SimpleRules ask for."""
        terms = map(self.referred, self.terms(self.predicates.formula(field), function))
        # A class that no rule votes for has a total of 0.
        scores = (
            term for term in terms if "relative" in self.fields.functions or self._counts(term)
        )
        found, wanted = Counter(scores), Counter(set(picked))
        name = quote(field.get("name"))
        for term in found - wanted:
            message = f"{name} counts {quote(term.get('name'))} twice, or no SimpleRule asks for it"
            raise self.file.error(field, message, "add a SimpleRule for it, or take it out here")
        for term in picked if wanted - found else ():
            if term not in found:
                message = (
                    f"a SimpleRule asks for {quote(term.get('name'))}, which {name} leaves out"
                )
                raise self.file.error(field, message, "add it here, or delete that SimpleRule")

    def _counts(self, field: Element) -> bool:
        formula = self.predicates.formula(field)
        return formula.tag != "Constant" or self.constant(formula) != 0
