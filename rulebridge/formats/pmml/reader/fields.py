"""The DataDictionary and the MiningSchema: the inputs, what is done to each, and the target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from rulebridge._support.diagnostics import quote, suggest
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.schema import (
    comments_on,
    dated_inputs,
    extensions,
    is_dated,
    listed,
    type_of,
)
from rulebridge.formats.pmml.reader.target import TargetField
from rulebridge.formats.pmml.reader.values import (
    DOMAINS,
    before_rounding,
    number,
    on_days,
    operand,
    parsed,
    value_of,
    within,
)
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
#: Where the first of these conditions holds, the model sees its value in place of an input.
_StandIns = list[tuple[Condition, Value | None]]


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
        self._stand_ins: dict[Element, _StandIns] = {}
        targets = [
            m for m in self._mining.values() if m.get("usageType") in ("predicted", "target")
        ]
        if len(targets) != 1 and (targets or model.tag != "Scorecard"):
            help = 'give exactly one MiningField the usageType "target"'
            raise file.error(model, f"this model has {len(targets)} targets", help)
        field = self.find(targets[0].get("name"), targets[0]) if targets else None
        self.target = TargetField(file, model, field)
        self._dated = dated_inputs(root, self.functions)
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
        file, type = self.file, type_of(field)
        if is_dated(field) or (type == "string" and field.get("name") in self._dated):
            type = "date"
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
        comments = Comments(tuple(comments_on(file, field)))
        question = next(iter(extensions(field, "ask")), None)
        return Attribute(field.get("name"), kind, values, comments, extent, scale, question)

    def test(self, name: str, op: Op, texts: Sequence[str], user: Element) -> SimpleTest:
        """A test for a field. `=` and `!=` may have any number of values."""
        field = self.find(name, user)
        type = type_of(field)
        values = tuple(operand(self.file, user, text, type) for text in texts)
        calls = field.findall("Apply", "Apply")
        if any(call.get("function") == "day" and call.find("FieldRef") for call in calls):
            # Further down, the line that holds an impossible day is no longer known.
            on_days(self.file, OneOf("", values), user)
        if op in (Op.EQ, Op.NE):
            return OneOf("", values, op is Op.NE)
        if field.get("optype") == "ordinal" and listed(field):
            levels = [operand(self.file, field, text, type) for text in listed(field)]
            if values[0] in levels:
                by_rank = Compare("", op, levels.index(values[0]))
                return OneOf("", tuple(v for n, v in enumerate(levels) if passes(by_rank, n)))
        elif DOMAINS[type] in (Domain.NUMBER, Domain.DATE):
            return Compare("", op, values[0])
        message = f"{quote(texts[0])} has no place in an order of the values of {quote(name)}"
        raise self.file.error(user, message, "list the values that pass")

    def stand_ins(self, field: Element, test: SimpleTest, user: Element) -> _StandIns:
        """Those of an input that is about to be put to a test."""
        if field not in self._stand_ins:
            self._stand_ins[field] = self._read_stand_ins(field, user)
        stand_ins = self._stand_ins[field]
        if type_of(field) == "string" and "" not in listed(field, "missing"):
            asks_for_it = not isinstance(test, OneOf) or test.negated or "" in test.values
            if stand_ins or asks_for_it:
                self.file.caveat(field, "rules take empty text for missing, and the file does not")
        return stand_ins

    def where(self, field: Element, test: SimpleTest, user: Element) -> Condition:
        """Where an input, as the model sees it, passes a test."""
        stand_ins = self.stand_ins(field, test, user)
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

    def _read_stand_ins(self, field: Element, user: Element) -> _StandIns:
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
