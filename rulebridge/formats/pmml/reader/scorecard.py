"""A Scorecard, as a sum with a rule for each Attribute.

The first Attribute that holds in a Characteristic counts, while in a sum every rule that holds
does. So each rule keeps only what the earlier ones leave. That is worked out on the file's own
fields, where bins are plainest, before the tests are handed down to the inputs.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import listing, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats import tags
from rulebridge.formats.pmml.bins import binned
from rulebridge.formats.pmml.reader.arithmetic import ROUNDINGS, lacking
from rulebridge.formats.pmml.reader.first_match import first_bins, guarded
from rulebridge.formats.pmml.reader.predicates import Predicates
from rulebridge.formats.pmml.reader.schema import (
    comments_on,
    content,
    extensions,
    is_export,
    pads,
    type_of,
)
from rulebridge.formats.pmml.reader.values import number
from rulebridge.formats.pmml.vocabulary import NO_POINTS
from rulebridge.formats.reading.absorption import readable, settled
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import call, operation, value_of
from rulebridge.model import (
    DEFAULT_NAME,
    FIRST,
    NO_NUMBER,
    SUM,
    Condition,
    Kind,
    Missing,
    OneOf,
    Policy,
    Target,
    Value,
    canonical,
)
from rulebridge.model.formulas import Formula, Function, Operator, Reference
from rulebridge.model.tidy import ALWAYS, NEVER, both, tidy

_RESCALING = ("min", "max", "rescaleFactor", "rescaleConstant")
#: What Drools may put in an Extension, to combine the points otherwise than by their plain sum.
_OTHER_TOTALS = re.compile("WEIGHTED_[A-Z]+_SCORE|(AVERAGE|MAXIMUM|MINIMUM)_SCORE")
#: On several fields, each Attribute needs a guard against each earlier one.
_MOST_GUARDED = 12
#: A condition on the inputs, and what it is worth.
_Rule = tuple[Condition, Outcome]


def add_scorecard(predicates: Predicates, model: Element) -> Policy:
    """Returns the policy of the main decision, which rescales the sum if the file does."""
    draft, card = predicates.file.draft, _Scorecard(predicates, model)
    total = Reference(Local("points"))
    score = _rescaled(predicates, model, total)
    if score is total:
        card.fill(draft)
        return SUM
    card.fill(draft.decision(total.attribute, model.line, SUM))
    draft.default(Outcome(value_of(score), model.findall("Targets")[0].line))
    return FIRST


def _rescaled(predicates: Predicates, model: Element, score: Formula) -> Formula:
    """A Target limits the score, multiplies it, adds to it and rounds it, in that order."""
    file, plain = predicates.file, score
    if not model.findall("Targets", "Target"):
        return score
    target, field = file.one(file.one(model, "Targets"), "Target"), predicates.fields.target.field
    if field and target.get("field", field.get("name")) != field.get("name"):
        message = f"{quote(target.get('field'))} is not the target of this model"
        raise file.error(target, message, f"name {quote(field.get('name'))} here")
    given = {n: number(file, target, n) for n in _RESCALING if n in target.attributes}
    for name, function in (("min", Function.MAX), ("max", Function.MIN)):
        if name in given:
            score = call(function, score, given[name])
    if (factor := given.get("rescaleFactor", 1)) != 1:
        score = operation(score, Operator.MULTIPLY, factor)
    if constant := given.get("rescaleConstant", 0):
        score = operation(score, Operator.ADD if constant > 0 else Operator.SUBTRACT, abs(constant))
    if cast := file.choice(target, "castInteger", "", "round", "ceiling", "floor"):
        score = ROUNDINGS[cast.removesuffix("ing")](score)
    if field and "field" not in target.attributes and score is not plain:
        message = "a Target that names no field rescales the score, as the PMML standard says"
        file.caveat(target, f"{message}; JPMML passes over it")
    return score


class _Scorecard:
    def __init__(self, predicates: Predicates, model: Element) -> None:
        self._predicates, self._file, self._model = predicates, predicates.file, model
        self._is_export = is_export(self._file.root)
        #: The Characteristics in which no Attribute may hold.
        self._with_gaps: list[Element] = []

    def fill(self, decision: DecisionDraft) -> None:
        file, model = self._file, self._model
        self._check_settings()
        self._define_lets()
        characteristics = file.one(model, "Characteristics").findall("Characteristic")
        groups = list(map(self._rules, characteristics))
        start: Value = 0
        if "initialScore" in model.attributes:
            start = canonical(number(file, model, "initialScore"))
        default = None
        if groups and not start:
            if self._replaces_start(characteristics[0], groups[1:]):
                default, *others = (outcome for _, outcome in groups.pop(0))
                start = others[0].label if others else 0
            elif [condition for condition, _ in groups[0]] == [ALWAYS]:
                ((_, opening),) = groups.pop(0)
                start = opening.label
        decision.start = start
        for condition, outcome in (rule for group in groups for rule in group):
            decision.rule(condition, outcome)
        if default or not decision.has_rules:
            decision.default(default or Outcome(start, model.line))
        self._note_differences([start, *(outcome.label for outcome in decision.outcomes)])

    def _check_settings(self) -> None:
        file, model = self._file, self._model
        for extension in model.findall("Extension"):
            if _OTHER_TOTALS.fullmatch(way := extension.get("value")):
                message = f"Drools combines these points by {quote(way)}, and not by their sum"
                raise file.error(
                    extension, message, "use `AGGREGATE_SCORE`, with any weights in the points"
                )
        for coded in (own for own in model.walk() if "reasonCode" in own.attributes):
            file.note(coded, "reason codes are left out; they change no score")

    def _define_lets(self) -> None:
        """An export gives each `let` an output, such as `value(burden)`."""
        fields, arithmetic = self._predicates.fields, self._predicates.arithmetic
        lets = [
            fields.find(own.get("field"), own)
            for output in self._model.findall("Output", "OutputField")
            for own in output.walk()
            if own.tag == "FieldRef" and pads(output.get("name"), f"value({own.get('field')})")
        ]
        arithmetic.lets = {field for field in lets if field.tag == "DerivedField"}
        for field in fields.declared.values():
            if field in arithmetic.lets:
                arithmetic.derived(field)

    def _rules(self, characteristic: Element) -> list[_Rule]:
        file, predicates = self._file, self._predicates
        attributes = characteristic.findall("Attribute")
        if not attributes:
            raise file.error(characteristic, "this Characteristic is empty", "give it Attributes")
        attributes[0].above = (*characteristic.above, *attributes[0].above)
        characteristic.above = ()
        stated = [predicates.on_fields(predicates.of(attribute)) for attribute in attributes]
        name = binned(both(own for own in stated if own != NEVER))
        if name is not None:
            type = type_of(predicates.fields.declared[name])
            *kept, rest = first_bins(name, type, [*stated, ALWAYS])
        elif len(stated) <= _MOST_GUARDED:
            *kept, rest = guarded([*stated, ALWAYS])
        else:
            return [self._as_decision(characteristic, stated)]
        if settled(predicates.on_inputs(rest, characteristic)) != NEVER:
            self._with_gaps.append(characteristic)
        rules = []
        for attribute, own, left in zip(attributes, stated, kept, strict=True):
            if own == ALWAYS and self._is_worth_nothing(attribute):
                continue
            condition = readable(predicates.on_inputs(left, attribute))
            # An export keeps even a rule that can never fire.
            is_dead = left == NEVER != own or (settled(condition) == NEVER and not self._is_export)
            if not is_dead:
                rules.append((condition, self._outcome(attribute, condition)))
            elif own != ALWAYS:
                file.note(attribute, "an Attribute is left out, as no row gets to it")
        return rules

    def _as_decision(self, characteristic: Element, stated: Sequence[Condition]) -> _Rule:
        """A long Characteristic on several fields is a list of rules, whose answer is added."""
        name = Local(characteristic.get("name") or "characteristic")
        step = self._file.draft.decision(name, characteristic.line)
        step.target = Target(name, (), Kind.NUMBER)
        branches = []
        for attribute, own in zip(characteristic.findall("Attribute"), stated, strict=True):
            condition = readable(self._predicates.on_inputs(own, attribute))
            branches.append(Branch(condition, self._outcome(attribute, condition)))
        add_branches(step, branches)
        if ALWAYS not in stated:
            self._with_gaps.append(characteristic)
        return Missing(name, negated=True), Outcome(value_of(Reference(name)), characteristic.line)

    def _is_worth_nothing(self, attribute: Element) -> bool:
        """A catch-all like that needs no rule."""
        is_plain = attribute.find("ComplexPartialScore") is None
        return is_plain and number(self._file, attribute, "partialScore") == 0

    def _outcome(self, attribute: Element, condition: Condition) -> Outcome:
        return Outcome(
            self._points(attribute, condition),
            attribute.line,
            tags.escaped(comments_on(self._file, attribute)),
            next(iter(extensions(attribute, "name")), None),
            locked="true" in extensions(attribute, "locked"),
        )

    def _points(self, attribute: Element, condition: Condition) -> Value:
        """A ComplexPartialScore counts in place of a `partialScore`."""
        file = self._file
        if attribute.find("ComplexPartialScore") is None:
            return canonical(number(file, attribute, "partialScore"))
        expression = self._predicates.formula(file.one(attribute, "ComplexPartialScore"))
        if expression.tag == "Constant" and expression.text.strip() == NO_POINTS:
            return NO_NUMBER
        may_lack = expression.tag == "FieldRef" and expression.get("mapMissingTo") == NO_POINTS
        if may_lack:
            expression = replace(expression, attributes={"field": file.needed(expression, "field")})
        with self._predicates.arithmetic.given(condition):
            points = self._predicates.arithmetic.operand(expression)
            fails = not may_lack and self._predicates.arithmetic.may_hold(lacking(points.formula))
        if not points.is_number:
            raise file.error(expression, "these points are not a number", "give a number")
        if fails:
            message = "JPMML fails where a ComplexPartialScore is missing; the rules give no score"
            file.caveat(expression, message)
        return value_of(points.formula)

    def _replaces_start(self, opening: Element, groups: Sequence[Sequence[_Rule]]) -> bool:
        """Whether this is an export's `otherwise`, and still asks just that no other bin holds."""
        predicates = self._predicates
        tests = list(map(predicates.of, opening.findall("Attribute")))
        name = tests[0].get("field")
        if [own.tag for own in tests[1:]] != ["True"] or not pads(name, f"fires({DEFAULT_NAME})"):
            return False
        field = predicates.fields.declared[name]
        if field.tag != "DerivedField" or tidy(predicates.on_fields(tests[0])) != OneOf(
            name, (True,)
        ):
            return False
        if (none := predicates.formula(field)).attributes != {"function": "not"}:
            return False
        (some,) = content(none)
        rules = [condition for group in groups for condition, _ in group]
        is_several = len(rules) > 1 and some.attributes == {"function": "or"}
        listed = [predicates.state(own, True) for own in (content(some) if is_several else [some])]
        if settled(predicates.state(some, None)) != NEVER:
            return False
        return {settled(tidy(own)) for own in listed} - {NEVER} == {
            settled(tidy(own)) for own in rules
        } - {NEVER}

    def _note_differences(self, points: Sequence[Value]) -> None:
        file, model = self._file, self._model
        if self._with_gaps:
            names = (
                quote(c.get("name")) if c.get("name") else f"line {c.line}" for c in self._with_gaps
            )
            file.caveat(
                self._with_gaps[0],
                "the file gives no score if no Attribute of a Characteristic holds, where the "
                f"rules add nothing; that may happen in {listing(names, 5)}",
            )
        sizes = [abs(own) if isinstance(own, int) else math.inf for own in points]
        if sum(sizes) < 2**24 and not model.findall("Targets", "Target"):
            return
        type = self._predicates.fields.target.type
        if "float" in (type, model.get("x-mathContext")):
            file.caveat(
                model, "the file rounds the score to 32 bits, and the rules keep all digits"
            )
        elif type == "integer" and not any(
            t.get("castInteger") for t in model.findall("Targets", "Target")
        ):
            file.caveat(model, "an `integer` score takes no fraction, where the rules answer")
