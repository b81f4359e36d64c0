"""The DataDictionary and the MiningSchema: the attributes, and what is done to each input."""

from dataclasses import dataclass, replace
from typing import cast

from rulebridge._support.diagnostics import quote, suggest
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.target import TargetField
from rulebridge.formats.pmml.reader.values import (
    DOMAINS,
    before_rounding,
    number,
    operand,
    parsed,
    value_of,
    within,
)
from rulebridge.formats.reading.absorption import Simple, both, either, passes
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import (
    Attribute,
    Comments,
    Compare,
    Condition,
    Domain,
    Kind,
    Missing,
    OneOf,
    Op,
    Scale,
    Value,
    canonical,
    domain_of,
    map_tests,
    values_in,
)
from rulebridge.model.tidy import ALWAYS, NEVER, complement, negation

MISSING = Missing("")


@dataclass(frozen=True)
class Input:
    name: str
    type: str
    #: Where the first of these conditions holds, the model sees its value in place of the row's.
    stand_ins: tuple[tuple[Condition, Value | None], ...]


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
        self._inputs: dict[str, Input] = {}
        targets = [
            m for m in self._mining.values() if m.get("usageType") in ("predicted", "target")
        ]
        if len(targets) != 1:
            help = 'give exactly one MiningField the usageType "target"'
            raise file.error(model, f"this model has {len(targets)} targets", help)
        field = self.find(targets[0].get("name"), targets[0])
        self.target = TargetField(file, model, field, dated=_is_dated(field))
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
            if named.setdefault(name := self.file.needed(element, "name"), element) is not element:
                raise self.file.error(element, f"{quote(name)} is declared twice", "delete one")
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
        ordered = len(values) > 1 and (levels == texts or field.get("optype") == "ordinal")
        kind = Kind.ORDERED if ordered else Kind.NOMINAL if values else Kind(DOMAINS[type].value)
        extent = None
        for text in extensions(field, "range") if kind is Kind.NUMBER else ():
            ends = (value_of(file, field, end, "double") for end in text.partition("..")[::2])
            extent = cast(tuple[float, float], tuple(ends))
        comments = Comments((*file.take_comments(field), *extensions(field, "comment")))
        scales = extensions(field, "scale") if kind is Kind.NUMBER else []
        scale = next((own for own in Scale if own in scales), None)
        return Attribute(field.get("name"), kind, values, comments, extent, scale)

    def where(self, field: Element, test: Simple, user: Element) -> Condition:
        """Where an input, as the model sees it, passes a test."""
        if (name := field.attributes["name"]) not in self._inputs:
            self._inputs[name] = self._input(field, user)
        input = self._inputs[name]
        if input.type == "string" and "" not in listed(field, "missing"):
            self._note_empty_text(field, test)
        condition = self._raw(input, test, user)
        for guard, value in reversed(input.stand_ins):
            if passes(test, value):
                condition = either([condition, guard])
            else:
                condition = both([condition, complement(guard)])
        return condition

    def _note_empty_text(self, field: Element, test: Simple) -> None:
        is_replaced = bool(self._inputs[field.get("name")].stand_ins)
        asks_for_it = not isinstance(test, OneOf) or test.negated or "" in test.values
        if is_replaced or asks_for_it:
            self.file.caveat(field, "rules take empty text for missing, and the file does not")

    def _raw(self, input: Input, test: Simple, user: Element) -> Condition:
        name, own = input.name, DOMAINS[input.type]
        if isinstance(test, Missing):
            return Missing(name, test.negated)
        if isinstance(test, OneOf) and not test.values:
            return Missing(name, negated=True) if test.negated else NEVER
        if (asked := domain_of(values_in(test)[0])) is not own:
            if (own, asked) == (Domain.BOOLEAN, Domain.NUMBER):
                return either(OneOf(name, (v,)) for v in (True, False) if passes(test, v))
            message = f"{quote(name)} holds {input.type} values, and is read here as {asked}"
            raise self.file.error(user, message, "rules convert no types: test it as it is")
        if isinstance(test, Compare):
            test = Compare(name, test.op, test.value)
        else:
            test = OneOf(name, test.values, test.negated)
        return self.unrounded(test, user) if input.type == "float" else test

    def unrounded(self, test: Simple, user: Element) -> Condition:
        if not isinstance(test, Missing):
            self.file.note(
                user, "the file rounds numbers to 32 bits; thresholds are moved to answer the same"
            )
        return before_rounding(test)

    def _input(self, field: Element, user: Element) -> Input:
        file, name, type = self.file, field.get("name"), type_of(field)
        mining = self._mining.get(name)
        if mining is None or mining.get("usageType", "active") != "active":
            help = "give it a MiningField in the MiningSchema"
            raise file.error(user, f"{quote(name)} is not an input of the model", help)
        if type not in DOMAINS:
            message = f"{quote(name)} has the type {quote(type)}, which rules do not have"
            raise file.error(field, message, f"use one of {', '.join(DOMAINS)}")
        plain = Input(name, type, ())

        def own(condition: Condition) -> Condition:
            return map_tests(condition, lambda test: self._raw(plain, cast(Simple, test), field))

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
        return replace(plain, stand_ins=tuple((own(c), x) for c, x in steps if c != NEVER))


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
