"""Expressions as formulas, built from the bottom up, and derived fields as steps."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.computed import (
    DAY,
    FUNCTIONS,
    NUMBER_TYPES,
    Computed,
    applied,
    in_32_bits,
    type_of_any,
)
from rulebridge.formats.pmml.reader.fields import MISSING
from rulebridge.formats.pmml.reader.schema import comments_on, content, extensions, type_of
from rulebridge.formats.pmml.reader.values import DOMAINS, on_days, operand
from rulebridge.formats.pmml.vocabulary import ANCHORS, OPS, SPECIAL
from rulebridge.formats.reading.absorption import settled
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import (
    attribute_of,
    call,
    choice,
    compare,
    constant_in,
    formula_of,
    missing,
    text_test,
)
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Domain, Missing, OneOf, domain_of, values_in
from rulebridge.model.formulas import Absent, Choice, Function, Operator, Reference
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, either, tidy
from rulebridge.model.value_set import SimpleTest, passes

if TYPE_CHECKING:
    from rulebridge.formats.pmml.reader.predicates import Predicates

#: Text in a pattern, with a backslash before each character that would mean something else.
_PLAIN = rf"(?:[^{SPECIAL}]|\\[{SPECIAL}])*+"


class Arithmetic:
    def __init__(self, predicates: Predicates) -> None:
        self._predicates, self._fields, self._file = predicates, predicates.fields, predicates.file
        self._known: dict[Element, Computed] = {}
        #: The derived fields that are steps even if nothing works with them.
        self.lets: set[Element] = set()

    def is_step(self, field: Element) -> bool:
        """Whether tests are put to a derived field itself, and not handed down to the inputs."""
        if field in self.lets:
            return True
        return not extensions(field, "inline") and self._computes(self._predicates.formula(field))

    def _computes(self, element: Element) -> bool:
        if element.get("function") == "if":
            return any(map(self._computes, content(element)[1:]))
        return element.get("function") in FUNCTIONS

    def where(self, value: Computed, test: SimpleTest, user: Element) -> Condition:
        """Where a value passes a test."""
        asked = {domain_of(own) for own in values_in(test)}
        if value.type == "boolean" and asked and asked <= {Domain.BOOLEAN, Domain.NUMBER}:
            name = attribute_of(value.formula)
            return either(OneOf(name, (own,)) for own in (True, False) if passes(test, own))
        if asked - {DOMAINS.get(value.type, Domain.NUMBER)}:
            message = f"a value of the type {value.type} is read here as {min(asked)}"
            raise self._file.error(user, message, "rules convert no types: test it as it is")
        test = on_days(self._file, test, user) if value.type == DAY else test
        constant = constant_in(value.formula)
        if constant is not None or isinstance(value.formula, Absent):
            return always_if(passes(test, constant))
        return replace(test, attribute=attribute_of(value.formula))

    def operand(self, element: Element) -> Computed:
        """An expression, in which a choice has become a step."""
        value = self._of(element)
        if isinstance(value.formula, Choice):
            value = self._known[element] = self._defined(Local("part"), value, element)
        return value

    def _defined(self, name: str, value: Computed, element: Element) -> Computed:
        comments = comments_on(self._file, element) if element.tag == "DerivedField" else ()
        step = self._file.draft.define(name, value.formula, element.line, comments)
        return Computed(formula_of(step), value.type)

    def _of(self, element: Element) -> Computed:
        if element not in self._known:
            with self._file.source.at(element.line):
                self._known[element] = self._read(element)
        return self._known[element]

    def _read(self, element: Element) -> Computed:
        if element.tag == "Constant":
            is_missing = element.get("missing") in ("true", "1") or not element.text
            return self._constant(element, None if is_missing else element.text)
        if element.tag == "FieldRef":
            return self._filled(self._referred(element), element, "mapMissingTo")
        if element.tag != "Apply":
            raise _only_tested(f"a {element.tag}")
        function, arguments = self._predicates.called(element)
        if function == "if":
            value = self._if(arguments)
        elif function == "day":
            value = self._day(arguments[0])
        elif function in FUNCTIONS:
            value = self._applied(element, function, arguments)
        else:
            raise _only_tested(quote(function))
        if "mapMissingTo" in element.attributes:
            message = "rules cannot follow a mapMissingTo on arithmetic"
            raise Misfit(message, "use `defaultValue`, or `if` with `isMissing`")
        return self._filled(value, element, "defaultValue")

    def _constant(self, element: Element, text: str | None) -> Computed:
        if text is None:
            return Computed(Absent())
        is_whole = element.tag == "Constant" and re.fullmatch(r"[+-]?[0-9]+", text.strip())
        type = element.get("dataType", "integer" if is_whole else "double")
        type = type if type in (*NUMBER_TYPES, "date") else "double"
        return Computed(formula_of(operand(self._file, element, text, type)), type)

    def _filled(self, value: Computed, element: Element, setting: str) -> Computed:
        """With what stands in for a result that is missing."""
        if setting not in element.attributes:
            return value
        if isinstance(value.formula, Choice):
            value = self._defined(Local("part"), value, element)
        filler = self._constant(element, element.get(setting)).formula
        return Computed(call(Function.IF_MISSING, value.formula, filler), value.type)

    def _referred(self, reference: Element) -> Computed:
        name = self._file.needed(reference, "field")
        field = self._fields.find(name, reference)
        if type_of(field) == "float":
            raise in_32_bits(quote(name))
        if type_of(field) == "boolean":
            raise _only_tested(f"the boolean {quote(name)}")
        if field.tag == "DerivedField":
            return self.derived(field)
        return self._input(field, reference)

    def _input(self, field: Element, user: Element) -> Computed:
        """An input, with what its MiningField puts in place of a missing value."""
        name, type = field.get("name"), type_of(field)
        stand_ins = dict(self._fields.stand_ins(field, MISSING, user))
        filler = stand_ins.pop(Missing(name), None)
        if stand_ins or (filler is not None and type == "string"):
            raise _only_tested(f"{quote(name)}, some of whose values the MiningField replaces,")
        if filler is None:
            return Computed(Reference(name), type)
        return Computed(call(Function.IF_MISSING, Reference(name), filler), type)

    def derived(self, field: Element) -> Computed:
        """The value of a derived field, before any rounding to 32 bits."""
        for own in self._unread_steps(field):
            if own not in self._known:
                with self._predicates.inside(own) as expression:
                    self._known[own] = self._derived(own, expression)
        return self._known[field]

    def _unread_steps(self, field: Element) -> list[Element]:
        """A field, after the steps that it needs. So a long chain of them needs no recursion."""
        found = [] if field in self._known else [field]
        seen = set(found)
        for user in found:
            for reference in user.walk():
                used = self._fields.declared.get(reference.get("field"))
                is_new = used and used not in seen and used not in self._known
                if used and is_new and used.tag == "DerivedField" and self.is_step(used):
                    seen.add(used)
                    found.append(used)
        return found[::-1]

    def _derived(self, field: Element, expression: Element) -> Computed:
        name, type = field.get("name"), type_of(field)
        if type == "boolean":
            truth = self._truth(expression)
            self._file.draft.define(name, truth, field.line, comments_on(self._file, field))
            return Computed(Reference(name), type)
        value = self._of(expression)
        if type == "integer":
            self._file.caveat(field, "an `integer` field takes no fraction, where the rules answer")
        if value.type in NUMBER_TYPES and type in NUMBER_TYPES:
            value = Computed(value.formula, type)
        elif value.type != type and (value.type, type) != (DAY, "double"):
            message = f"{quote(name)} turns a value of another type into a {type}"
            raise self._file.error(field, message, "rules convert no types: use it as it is")
        is_plain = extensions(field, "inline") or isinstance(value.formula, Reference)
        if is_plain and field not in self.lets and not isinstance(value.formula, Choice):
            return value
        return self._defined(name, value, field)

    def _truth(self, expression: Element) -> Truth:
        """A step tries its rules in order, so its `false` need not exclude an earlier `true`."""
        state, parts = self._predicates.state, content(expression)
        is_if = expression.attributes == {"function": "if"} and len(parts) == 3
        opens_with_true = (
            is_if and state(parts[1], True) == ALWAYS and state(parts[0], None) == NEVER
        )
        rest = parts[2] if opens_with_true else expression
        return Truth(settled(state(expression, True)), settled(state(rest, False)))

    def _if(self, arguments: list[Element]) -> Computed:
        """The result is missing if the condition is, or if it is false and there is no `else`."""
        true, false = (settled(self._predicates.state(arguments[0], own)) for own in (True, False))
        branches = [*map(self._of, arguments[1:]), Computed(Absent())]
        first, second = branches[0].formula, branches[1].formula
        if tidy(true) == missing(second) != ALWAYS and not isinstance(first, Choice):
            formula = call(Function.IF_MISSING, second, first)
        elif tidy(false) == missing(first) != ALWAYS and not isinstance(second, Choice):
            formula = call(Function.IF_MISSING, first, second)
        elif self._predicates.state(arguments[0], None) == NEVER:
            formula = choice(true, first, second)
        else:
            formula = choice(true, first, choice(false, second, Absent()))
        return Computed(formula, type_of_any(branches))

    def _day(self, text: Element) -> Computed:
        if text.tag == "Constant":
            return Computed(formula_of(operand(self._file, text, text.text, "date")), DAY)
        name, declared = text.get("field"), self._file.draft.columns.declared
        is_date = name in declared and declared[name].domain is Domain.DATE
        is_plain = text.tag == "FieldRef" and len(text.attributes) == 1 and is_date
        if not is_plain or self._predicates.where(text, MISSING) != Missing(name):
            raise self._file.error(text, "`day` is not given a plain input", "give it a FieldRef")
        return Computed(Reference(name), DAY)

    def _applied(self, element: Element, function: str, arguments: list[Element]) -> Computed:
        operands = list(map(self.operand, arguments))
        if any({"mapMissingTo", "defaultValue"} & own.attributes.keys() for own in arguments):
            message = "JPMML may fail to work with a mapMissingTo or defaultValue inside an Apply"
            self._file.caveat(element, f"{message}, where the rules take it for a number")
        if function == Operator.DIVIDE and not constant_in(operands[1].formula):
            message = "on a divisor of zero JPMML fails, or goes on with infinity"
            self._file.caveat(element, f"{message}; the rules take the result to be missing")
        return applied(function, operands)

    def predicate(self, element: Element) -> Truth:
        """A comparison of two expressions, or `matches` with a pattern that is plain text."""
        left, right = content(element)
        with self._file.source.at(element.line):
            subject = self.operand(left)
            if element.get("function") != "matches":
                other = self.operand(right)
                if subject.type != other.type and {subject.type, other.type} - {*NUMBER_TYPES}:
                    raise Misfit("this compares values of two types", "give both the same type")
                return compare(subject.formula, OPS[element.get("function")], other.formula)
            for match, (before, after) in ANCHORS.items():
                found = re.fullmatch(f"{re.escape(before)}({_PLAIN}){re.escape(after)}", right.text)
                if found and right.tag == "Constant" and subject.type == "string":
                    return text_test(subject.formula, match, re.sub(r"\\(.)", r"\1", found[1]))
            message = "rules match only plain text, at the start (`^`), the end (`\\z`) or anywhere"
            raise Misfit(message, "add the result to the data as a column")


def _only_tested(what: str) -> Misfit:
    message = f"rules can test {what} but cannot work out a number from it"
    return Misfit(message, "write an `if` on its value, or an Attribute for each value")
