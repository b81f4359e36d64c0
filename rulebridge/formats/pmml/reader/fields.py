"""The DataDictionary and the MiningSchema: the inputs, what is done to each, and the target."""

from dataclasses import replace
from typing import cast

from rulebridge._support.diagnostics import quote, suggest
from rulebridge._support.xmltree import Element
from rulebridge.formats import tags
from rulebridge.formats.pmml.reader.schema import content
from rulebridge.formats.pmml.reader.values import (
    DOMAINS,
    before_rounding,
    number,
    operand,
    parsed,
    value_of,
    within,
)
from rulebridge.formats.pmml.vocabulary import element_checksum
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import (
    Attribute,
    Comments,
    Compare,
    Condition,
    Counts,
    Domain,
    Kind,
    Missing,
    OneOf,
    Op,
    Scale,
    Test,
    Value,
    canonical,
    domain_of,
    map_tests,
    values_in,
)
from rulebridge.model.tidy import ALWAYS, NEVER, both, complement, either, negation
from rulebridge.model.value_set import SimpleTest, passes

#: A test names no attribute while it is handed down through derived fields.
MISSING = Missing("")


class Fields:
    def __init__(self, file: XmlFile, model: Element) -> None:
        self.file = file
        root = file.root
        holders = [
            *root.findall("TransformationDictionary"),
            *model.findall("LocalTransformations"),
        ]
        self.functions = self._named([f for h in holders for f in h.findall("DefineFunction")])
        self.declared = self._named(
            root.findall("DataDictionary", "DataField")
            + [field for holder in holders for field in holder.findall("DerivedField")]
        )
        self._mining = self._named(file.one(model, "MiningSchema").findall("MiningField"))
        #: By input: where the first of these conditions holds, the model sees its value instead.
        self._stand_ins: dict[Element, list[tuple[Condition, Value | None]]] = {}
        targets = [
            m for m in self._mining.values() if m.get("usageType") in ("predicted", "target")
        ]
        if len(targets) != 1:
            help = 'give exactly one MiningField the usageType "target"'
            raise file.error(model, f"this model has {len(targets)} targets", help)
        field = self.find(targets[0].get("name"), targets[0])
        self.target = TargetField(file, model, field)
        file.draft.columns.declared = {
            name: self._attribute(each)
            for name, each in self.declared.items()
            if each.tag == "DataField" and each is not field and type_of(each) in DOMAINS
        }
        for name, mining in self._mining.items():
            if name in self.declared and mining.get("usageType", "active") == "active":
                self._note_failures(self.declared[name], mining)

    def _note_failures(self, field: Element, mining: Element) -> None:
        """An engine checks every input, whether or not the model tests it."""
        file, type = self.file, type_of(field)
        if mining.get("missingValueTreatment") == "returnInvalid":
            file.caveat(mining, "the file fails on a missing value, where the rules may answer")
        treatment = mining.get("invalidValueTreatment", "returnInvalid")
        is_limited = listed(field) or listed(field, "invalid") or field.find("Interval")
        if is_limited and treatment == "returnInvalid":
            file.caveat(
                field,
                "the file fails on a value outside those that it declares for a field, "
                "where the rules may answer",
            )
        if type == "integer":
            file.caveat(field, "an `integer` field takes no fraction, where the rules answer")
        takes_nan = treatment == "asMissing" or "NaN" in listed(field, "missing")
        if type in ("float", "double") and not takes_nan:
            file.caveat(field, "rules take NaN for missing, and the file takes it for invalid")

    def _named(self, elements: list[Element]) -> dict[str, Element]:
        named: dict[str, Element] = {}
        for element in elements:
            name = self.file.needed(element, "name")
            if name in named:
                raise self.file.error(element, f"{quote(name)} is declared twice", "delete one")
            named[name] = element
        return named

    def find(self, name: str, user: Element) -> Element:
        if name not in self.declared:
            help = suggest(name, self.declared, "fields")
            raise self.file.error(user, f"there is no field {quote(name)}", help)
        return self.declared[name]

    def _attribute(self, field: Element) -> Attribute:
        file, type = self.file, "date" if _is_dated(field) else type_of(field)
        levels = extensions(field, "level")
        texts = levels + extensions(field, "value")
        if field.get("optype") != "continuous" and type != "boolean":
            texts += listed(field)
        values = tuple(dict.fromkeys(value_of(file, field, text, type) for text in texts if text))
        if not values:
            kind = Kind(DOMAINS[type].value)
        elif len(values) > 1 and (levels == texts or field.get("optype") == "ordinal"):
            kind = Kind.ORDERED
        else:
            kind = Kind.NOMINAL
        extent = scale = None
        if kind is Kind.NUMBER:
            for text in extensions(field, "range"):
                low, _, high = text.partition("..")
                ends = value_of(file, field, low, "double"), value_of(file, field, high, "double")
                extent = cast(tuple[float, float], ends)
            scale = next((own for own in Scale if own in extensions(field, "scale")), None)
        comments = Comments((*file.take_comments(field), *extensions(field, "comment")))
        question = next(iter(extensions(field, "ask")), None)
        return Attribute(field.get("name"), kind, values, comments, extent, scale, question)

    def where(self, field: Element, test: SimpleTest, user: Element) -> Condition:
        """Where an input, as the model sees it, passes a test."""
        if field not in self._stand_ins:
            self._stand_ins[field] = self._read_stand_ins(field, user)
        stand_ins = self._stand_ins[field]
        if type_of(field) == "string" and "" not in listed(field, "missing"):
            asks_for_it = not isinstance(test, OneOf) or test.negated or "" in test.values
            if stand_ins or asks_for_it:
                self.file.caveat(field, "rules take empty text for missing, and the file does not")
        condition = self._raw(field, test, user)
        for guard, value in reversed(stand_ins):
            if passes(test, value):
                condition = either([condition, guard])
            else:
                condition = both([condition, complement(guard)])
        return condition

    def _raw(self, field: Element, test: SimpleTest, user: Element) -> Condition:
        """Where an input, as the row has it, passes a test."""
        name, type = field.get("name"), type_of(field)
        own = DOMAINS[type]
        if isinstance(test, Missing):
            return Missing(name, test.negated)
        if isinstance(test, OneOf) and not test.values:
            return Missing(name, negated=True) if test.negated else NEVER
        if (asked := domain_of(values_in(test)[0])) is not own:
            if (own, asked) == (Domain.BOOLEAN, Domain.NUMBER):
                return either(OneOf(name, (v,)) for v in (True, False) if passes(test, v))
            message = f"{quote(name)} holds {type} values, and is read here as {asked}"
            raise self.file.error(user, message, "rules convert no types: test it as it is")
        test = replace(test, attribute=name)
        return self.unrounded(test, user) if type == "float" else test

    def unrounded(self, test: SimpleTest, user: Element) -> Condition:
        if not isinstance(test, Missing):
            self.file.note(
                user, "the file rounds numbers to 32 bits; thresholds are moved to answer the same"
            )
        return before_rounding(test)

    def _read_stand_ins(
        self, field: Element, user: Element
    ) -> list[tuple[Condition, Value | None]]:
        """What a MiningField puts in place of missing values, invalid ones and outliers."""
        file, name, type = self.file, field.get("name"), type_of(field)
        mining = self._mining.get(name)
        if mining is None or mining.get("usageType", "active") != "active":
            help = "give it a MiningField in the MiningSchema"
            raise file.error(user, f"{quote(name)} is not an input of the model", help)
        if type not in DOMAINS:
            message = f"{quote(name)} has the type {quote(type)}, which rules do not have"
            raise file.error(field, message, f"use one of {', '.join(DOMAINS)}")

        def on_row(test: Test) -> Condition:
            return self._raw(field, cast(SimpleTest, test), field)

        def among(property: str) -> Condition:
            # "NaN" and "?" can be no cell of a number column, and "" is missing to rules anyway.
            held = "date" if file.draft.columns.declared[name].domain is Domain.DATE else type
            texts = [t for t in listed(field, property) if t and parsed(t, held) is not None]
            values = tuple(operand(file, field, text, type) for text in texts)
            return OneOf("", values) if values else NEVER

        def given(attribute: str) -> Value | None:
            text = mining.attributes.get(attribute)
            return None if text is None else operand(file, mining, text, type)

        valid = either([among("valid"), *(within(file, x) for x in field.findall("Interval"))])
        invalid = either([among("invalid"), NEVER if valid == NEVER else negation(valid)])
        filler = given("missingValueReplacement")
        steps = [(either([among("missing"), NEVER if filler is None else MISSING]), filler)]
        treatments = ("returnInvalid", "asIs", "asMissing", "asValue")
        treatment = file.choice(mining, "invalidValueTreatment", *treatments)
        if treatment == "asMissing":
            steps.append((invalid, filler))
        elif treatment == "asValue" or "invalidValueReplacement" in mining.attributes:
            file.needed(mining, "invalidValueReplacement")
            steps.append((invalid, given("invalidValueReplacement")))
        outliers = file.choice(mining, "outliers", "asIs", "asMissingValues", "asExtremeValues")
        for side, op in (("lowValue", Op.LT), ("highValue", Op.GT)):
            if outliers != "asIs" and side in mining.attributes:
                beyond = Compare("", op, canonical(number(file, mining, side)))
                counted = complement(invalid) if treatment == "asIs" else ALWAYS
                value = given(side) if outliers == "asExtremeValues" else filler
                steps.append((both([beyond, counted]), value))
        return [(map_tests(when, on_row), value) for when, value in steps if when != NEVER]


def type_of(field: Element) -> str:
    return field.get("dataType") or ("double" if field.get("optype") == "continuous" else "string")


def listed(field: Element, property: str = "valid") -> list[str]:
    values = field.findall("Value")
    return [value.get("value") for value in values if value.get("property", "valid") == property]


def extensions(element: Element, name: str) -> list[str]:
    """The values of our own Extensions of one name."""
    return [
        child.get("value")
        for child in element.children
        if child.tag == "Extension"
        and child.get("name") == name
        and child.get("extender", "rulebridge") == "rulebridge"
    ]


def _is_dated(field: Element) -> bool:
    return type_of(field) == "string" and "date" in extensions(field, "type")


class TargetField:
    """What the classes are. The outputs must not change them."""

    def __init__(self, file: XmlFile, model: Element, field: Element) -> None:
        self._file = file
        name, title = field.get("name"), model.get("modelName")
        # An export adds underscores to the name of a target that an attribute has too.
        self.name = title if title and _pads(name, title) else name
        for prior in model.findall("Targets", "Target", "TargetValue"):
            if "priorProbability" in prior.attributes:
                message = "prior probabilities, which stand in for no answer, are not supported"
                raise file.error(prior, message, "delete them")
        type = self._output_type(model) or field.get("dataType", "string")
        self._type = "date" if _is_dated(field) else type
        values = [v for v in field.findall("Value") if v.get("property", "valid") == "valid"]
        labels = (self.label(value, "value") for value in values)
        classes = tuple(dict.fromkeys(label for label in labels if label is not None))
        file.draft.list_classes(self.name, classes)

    def _output_type(self, model: Element) -> str | None:
        """The type of our output `prediction`, which must be the class and no more."""
        outputs = model.findall("Output", "OutputField")
        classes = [o for o in outputs if o.get("feature", "predictedValue") == "predictedValue"]
        for output in outputs:
            if _pads(output.get("name"), "prediction"):
                passed_on = [[_unless_empty(source.get("name"))] for source in classes]
                if (
                    output not in classes
                    and list(map(element_checksum, content(output))) not in passed_on
                ):
                    message = f"the output {quote(output.get('name'))} is not simply the class"
                    raise self._file.error(output, message, "make this change in the rules")
                return output.get("dataType") or None
        for output in outputs:
            if output.get("feature") in ("transformedValue", "decision"):
                message = "outputs that are worked out from the class are left out"
                self._file.caveat(output, message)
        return None

    def label(self, element: Element, attribute: str) -> Value | None:
        """None for empty text, which is no answer."""
        text = self._file.needed(element, attribute)
        return value_of(self._file, element, text, self._type) if text else None

    def counts(self, element: Element, attribute: str = "recordCount") -> Counts:
        shares = element.findall("ScoreDistribution")
        pairs = ((self.label(s, "value"), number(self._file, s, attribute)) for s in shares)
        return tuple((label, rows) for label, rows in pairs if label is not None)


def _pads(name: str, wanted: str) -> bool:
    """Whether `name` is `wanted`, perhaps with underscores after it."""
    return name.startswith(wanted) and not name.removeprefix(wanted).strip("_")


def _unless_empty(field: str) -> str:
    """The checksum of the expression that turns the class "" into a missing value."""

    def call(function: str, *arguments: Element) -> Element:
        return Element("Apply", {"function": function}, 0, list(arguments))

    text = Element("FieldRef", {"field": field}, 0, [])
    zero = Element("Constant", {"dataType": "double"}, 0, [], "0")
    return element_checksum(call("if", call("greaterThan", call("stringLength", text), zero), text))


def outcome_of(fields: Fields, rule: Element, *parts: Element) -> Outcome | None:
    """None for a rule that gives no answer. `parts` are derived fields that belong to it."""
    if (label := fields.target.label(rule, "score")) is None:
        return None
    comments = [
        line
        for element in (*parts, rule)
        for line in (*fields.file.take_comments(element), *extensions(element, "comment"))
    ]
    return Outcome(
        label,
        (*parts, rule)[0].line,
        [*tags.escaped(comments), *extensions(rule, "tag")],
        rule.get("id") or None,
        fields.target.counts(rule),
        locked="true" in extensions(rule, "locked"),
    )


def fallback(fields: Fields, rule_set: Element) -> Outcome | None:
    label = fields.target.label(rule_set, "defaultScore") if rule_set.get("defaultScore") else None
    return None if label is None else Outcome(label, rule_set.line)
