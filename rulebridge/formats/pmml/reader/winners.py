"""Our `vote` and `closest`: derived fields work out the scores, and SimpleRules pick the winner."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.fields import MISSING
from rulebridge.formats.pmml.reader.predicates import Predicates
from rulebridge.formats.pmml.reader.schema import content, type_of
from rulebridge.formats.pmml.reader.values import parsed
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.graded import read_distance
from rulebridge.formats.reading.source import Refused
from rulebridge.model import CLOSEST, VOTE, Missing, Policy, Similarity, Value
from rulebridge.model.formulas import (
    Call,
    Choice,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
)


class Calls:
    """The arithmetic of our own export, which must keep the form that it was given."""

    def __init__(self, predicates: Predicates) -> None:
        self.predicates, self.fields, self.file = predicates, predicates.fields, predicates.file

    def unexpected(self, element: Element, expected: str) -> RulebridgeError:
        return self.file.error(
            element,
            f"this {element.tag} is no part of a vote or a similarity: expected {expected}",
            "write it like its neighbours, or make this change in the rules and export them again",
        )

    def is_call(self, element: Element, function: str) -> bool:
        if element.attributes != {"function": function}:
            return False
        if function in self.fields.functions or function.startswith(("add", "relative")):
            self.predicates.verify(element)
        return True

    def arguments(self, element: Element, function: str, count: int) -> list[Element]:
        if not self.is_call(element, function) or len(found := content(element)) != count:
            raise self.unexpected(element, f"`{function}` with {count} arguments")
        return found

    def terms(self, element: Element, function: str) -> list[Element]:
        """The arguments of a function that is left out where it would have only one."""
        return content(element) if self.is_call(element, function) else [element]

    def constant(self, element: Element) -> float:
        plain = element.tag == "Constant" and element.attributes in ({}, {"dataType": "double"})
        value = parsed(element.text, "double") if plain else None
        if not isinstance(value, int | float):
            raise self.unexpected(element, "a Constant of the type `double`")
        return value

    def whole(self, element: Element, least: int) -> int:
        if (value := self.constant(element)) % 1 or value < least:
            raise self.unexpected(element, f"a whole number, {least} or more")
        return int(value)

    def reference(self, element: Element) -> str:
        if element.tag != "FieldRef" or list(element.attributes) != ["field"]:
            raise self.unexpected(element, "a plain FieldRef")
        return element.get("field")

    def measured_attribute(self, reference: Element) -> str:
        """The attribute from which a distance measures a gap."""
        name = self.reference(reference)
        attribute = self.file.draft.columns.declared.get(name)
        if not attribute or self.predicates.where(reference, MISSING) != Missing(name):
            raise self.unexpected(reference, "gaps from the value of one plain input")
        if attribute.range is None:
            message = f"the range of {quote(name)} is not declared"
            help = 'give its DataField an `<Extension name="range" value="0..100"/>`'
            raise self.file.error(reference, message, help)
        return name

    def referred(self, element: Element) -> Element:
        self.reference(element)
        return self.derived(element, "double")

    def derived(self, user: Element, type: str) -> Element:
        field = self.fields.find(user.get("field"), user)
        if field.tag != "DerivedField" or type_of(field) != type:
            raise self.unexpected(user, f"the name of a DerivedField of the type `{type}`")
        return field


class Winners(Calls):
    def __init__(self, predicates: Predicates, rule_set: Element) -> None:
        super().__init__(predicates)
        self._rule_set = rule_set
        self._rules = [c for c in rule_set.children if c.tag in ("SimpleRule", "CompoundRule")]
        #: The fields that hold the highest score. There must be one.
        self._best: dict[Element, None] = {}

    def are_picked(self) -> bool:
        """Whether a rule asks if a score has reached the highest, such as `max(totals)`."""
        leading = {
            name
            for name, field in self.fields.declared.items()
            for call in field.findall("Apply")
            if call.get("function") == "greaterOrEqual" and len(call.findall("FieldRef")) == 2
            if call.findall("FieldRef")[1]
            .get("field")
            .startswith(("max(totals)", "max(similarities)"))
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
        rules, default = list(self._rules), self.fields.target.fallback(self._rule_set)
        if self.predicates.of(rules[-1]).tag == "True":
            default = self.fields.target.outcome(rules.pop())
        voters: dict[Element, Outcome] = {}
        totals: dict[Element, Value] = {}
        for total, group in groupby(map(self._voter, rules), key=lambda voter: voter[0]):
            _, votes, outcomes = zip(*group, strict=True)
            label = outcomes[0].label
            is_mixed = any(outcome.label != label for outcome in outcomes)
            if is_mixed or total in totals or label in totals.values():
                message = "the SimpleRules of one class must stand together, and share one total"
                help = "to change a rule's class, move its vote to the other class's total too"
                raise self.file.source.error(outcomes[0].place, message, help)
            if twice := next((vote for vote in votes if vote in voters), None):
                raise self.file.error(twice, "this votes for two classes", "give each its own")
            self._require_just(total, "sum", votes)
            totals[total] = label
            voters |= zip(votes, outcomes, strict=True)
        self._require_just(self._the_best(), "max", list(totals))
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
        self._require_just(self._the_best(), "max", scores)
        for rule, score in zip(rules, scores, strict=True):
            graded = _similarity_of(self, self.predicates.formula(score))
            self.file.draft.rule(graded, self._outcome(rule, score))
        if default:
            self.file.draft.default(default)

    def _outcome(self, rule: Element, *parts: Element) -> Outcome:
        if (outcome := self.fields.target.outcome(rule, *parts)) is None:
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
        fields = list(self._best)
        if len(fields) != 1:
            place = fields[0] if fields else self._rule_set
            raise self.unexpected(place, "the one field that all scores are compared with")
        return fields[0]

    def _require_just(self, field: Element, function: str, picked: Sequence[Element]) -> None:
        """A sum or maximum must be of just the fields that the SimpleRules ask for."""
        terms = map(self.referred, self.terms(self.predicates.formula(field), function))
        if "relative" in self.fields.functions:
            found = Counter(terms)
        else:
            # A class that no rule votes for has a total of 0.
            found = Counter(term for term in terms if not self._is_zero(term))
        name = quote(field.get("name"))
        for term in found - Counter(set(picked)):
            message = f"{name} counts {quote(term.get('name'))} twice, or no SimpleRule asks for it"
            raise self.file.error(field, message, "add a SimpleRule for it, or take it out here")
        for term in picked:
            if term not in found:
                message = (
                    f"a SimpleRule asks for {quote(term.get('name'))}, which {name} leaves out"
                )
                raise self.file.error(field, message, "add it here, or delete that SimpleRule")

    def _is_zero(self, field: Element) -> bool:
        formula = self.predicates.formula(field)
        return formula.tag == "Constant" and self.constant(formula) == 0


def _similarity_of(calls: Calls, score: Element) -> Similarity:
    """A rule under `closest`, from the call of `relative` that scores it."""
    distance, weights, above, below = calls.arguments(score, "relative", 4)
    total, p, q = calls.whole(weights, 1), calls.whole(above, 0), calls.whole(below, 1)
    if p > q or math.gcd(p, q) > 1:
        raise calls.unexpected(above, "a threshold from 0 to 1, in its lowest terms")
    try:
        rule = read_distance(_formula(calls, distance), Fraction(p, q))
    except Refused as error:
        raise calls.file.error(error.origin, error.message, error.help) from None
    if rule.total != total:
        raise calls.unexpected(weights, f"the sum of the rule's weights, {rule.total}")
    return rule


def _formula(calls: Calls, element: Element) -> Formula:
    if element.tag == "Constant":
        return Number(calls.constant(element), origin=element)
    if element.tag == "FieldRef":
        return Reference(calls.measured_attribute(element), origin=element)
    name, parts = element.get("function"), content(element)
    if name == "if" or (name == "min" and parts and parts[0].get("function") == "if"):
        return _choice(calls, element)
    is_sum = name == f"add{len(parts)}"
    is_function = name in ("abs", "min", "max")
    is_known = is_sum or is_function or name in ("-", "*", "/")
    if not is_known or not calls.is_call(element, name):
        raise calls.unexpected(element, "the arithmetic of a distance")
    operands = tuple(_formula(calls, part) for part in parts)
    if is_function:
        return Call(Function(name), operands, origin=element)
    return Operation(Operator.ADD if is_sum else Operator(name), operands, origin=element)


def _choice(calls: Calls, element: Element) -> Formula:
    """One `if`, or the least of several whose conditions exclude each other."""
    branches = [calls.arguments(each, "if", 3) for each in calls.terms(element, "min")]
    weight, *others = (_formula(calls, otherwise) for _, _, otherwise in branches)
    if any(other != weight for other in others):
        raise calls.unexpected(element, "cases that all end in the same weight")
    cases = [
        (calls.predicates.state(test, True), _formula(calls, then)) for test, then, _ in branches
    ]
    return Choice(tuple(cases), weight, origin=element)
