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
from rulebridge.formats.pmml.reader.computed import NUMBER_TYPES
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
from rulebridge.formats.pmml.reader.values import number, parsed
from rulebridge.formats.pmml.vocabulary import NO_POINTS
from rulebridge.formats.reading.absorption import readable, settled
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.formulas import missing, value_of
from rulebridge.model import DEFAULT_NAME, NO_NUMBER, Condition, OneOf, Value, canonical
from rulebridge.model.tidy import ALWAYS, NEVER, both, tidy

#: The settings of a Target that change the score, each with the value that would not.
_RESCALING = {
    "rescaleFactor": 1,
    "rescaleConstant": 0,
    "min": None,
    "max": None,
    "castInteger": None,
}
#: What Drools may put in an Extension, to combine the points otherwise than by their plain sum.
_OTHER_TOTALS = re.compile("WEIGHTED_[A-Z]+_SCORE|(AVERAGE|MAXIMUM|MINIMUM)_SCORE")
#: On several fields, each Attribute needs a guard against each earlier one.
_MOST_GUARDED = 60
#: A condition on the inputs, and what it is worth.
_Rule = tuple[Condition, Outcome]


def add_scorecard(predicates: Predicates, model: Element) -> None:
    _Scorecard(predicates, model).fill(predicates.file.draft)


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
                help = "use `AGGREGATE_SCORE`, with any weights in the points"
                raise file.error(extension, message, help)
        for target in model.findall("Targets", "Target"):
            for setting, neutral in _RESCALING.items():
                text = target.get(setting)
                if text and (neutral is None or parsed(text, "double") != neutral):
                    message = f"{quote(setting)} changes the score, which is then no plain sum"
                    help = "delete it, and after the import add a decision that does the same"
                    raise file.error(target, message, help)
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
            message = f"this Characteristic has over {_MOST_GUARDED} Attributes on several fields"
            raise file.error(characteristic, message, "bin one field, which may be a derived one")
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
                rules.append((condition, self._outcome(attribute)))
            elif own != ALWAYS:
                file.note(attribute, "an Attribute is left out, as no row gets to it")
        return rules

    def _is_worth_nothing(self, attribute: Element) -> bool:
        """A catch-all like that needs no rule."""
        is_plain = attribute.find("ComplexPartialScore") is None
        return is_plain and number(self._file, attribute, "partialScore") == 0

    def _outcome(self, attribute: Element) -> Outcome:
        return Outcome(
            self._points(attribute),
            attribute.line,
            tags.escaped(comments_on(self._file, attribute)),
            next(iter(extensions(attribute, "name")), None),
            locked="true" in extensions(attribute, "locked"),
        )

    def _points(self, attribute: Element) -> Value:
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
        points = self._predicates.arithmetic.operand(expression)
        if points.type not in NUMBER_TYPES:
            raise file.error(expression, "these points are not a number", "give a number")
        if not may_lack and missing(points.formula) != NEVER:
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
        asks_if_true = tidy(predicates.on_fields(tests[0])) == OneOf(name, (True,))
        if field.tag != "DerivedField" or not asks_if_true:
            return False
        if (none := predicates.formula(field)).attributes != {"function": "not"}:
            return False
        (some,) = content(none)
        rules = [condition for group in groups for condition, _ in group]
        is_several = len(rules) > 1 and some.attributes == {"function": "or"}
        listed = [predicates.state(own, True) for own in (content(some) if is_several else [some])]
        if settled(predicates.state(some, None)) != NEVER:
            return False
        asked, present = ({settled(tidy(own)) for own in side} for side in (listed, rules))
        return asked - {NEVER} == present - {NEVER}

    def _note_differences(self, points: Sequence[Value]) -> None:
        file, model = self._file, self._model
        if self._with_gaps:
            names = (quote(c.get("name") or f"line {c.line}") for c in self._with_gaps)
            file.caveat(
                self._with_gaps[0],
                "the file gives no score if no Attribute of a Characteristic holds, where the "
                f"rules add nothing; that may happen in {listing(names, 5)}",
            )
        sizes = [abs(own) if isinstance(own, int) else math.inf for own in points]
        if sum(sizes) < 2**24:
            return
        type = self._predicates.fields.target.type
        if "float" in (type, model.get("x-mathContext")):
            file.caveat(model, "the file rounds the score to 32 bits, and the rules do not")
        elif type == "integer":
            file.caveat(model, "an `integer` score takes no fraction, where the rules answer")
