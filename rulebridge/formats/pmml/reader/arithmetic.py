"""Expressions as formulas, built from the bottom up, and derived fields as steps."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader import computed
from rulebridge.formats.pmml.reader.computed import DAY, DOUBLE, INTEGER, Computed
from rulebridge.formats.pmml.reader.fields import MISSING
from rulebridge.formats.pmml.reader.lookups import lookup
from rulebridge.formats.pmml.reader.schema import comments_on, content, extensions, type_of
from rulebridge.formats.pmml.reader.values import DOMAINS, on_days, operand, parsed
from rulebridge.formats.pmml.vocabulary import ANCHORS, DIVIDE, HELPERS, OPS, SPECIAL
from rulebridge.formats.reading.absorption import settled
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import (
    call,
    ceiling,
    choice,
    compare,
    formula_of,
    missing,
    operation,
    text_test,
)
from rulebridge.formats.reading.lowering import Truth, count_tests
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Domain, Missing, OneOf, Op, domain_of, values_in
from rulebridge.model.formulas import (
    Absent,
    Call,
    Choice,
    Formula,
    Function,
    Operator,
    Reference,
    inner_formulas,
)
from rulebridge.model.tidy import ALWAYS, NEVER, both, either, tidy
from rulebridge.model.value_set import SimpleTest, passes

if TYPE_CHECKING:
    from rulebridge.formats.pmml.reader.predicates import Predicates

_HELPERS = {name: function for function, name in HELPERS.items()}
ROUNDINGS: dict[str, Callable[[Formula], Formula]] = {
    "floor": partial(call, Function.FLOOR),
    "ceil": ceiling,
    "round": computed.rounded_up_from_half,
}
_AGGREGATES = {"sum": Operator.ADD, "product": Operator.MULTIPLY}
#: The functions that give a number, with how many arguments they take where that is limited.
FUNCTIONS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys([*Operator, *_HELPERS, DIVIDE, "dateDaysSinceYear"], (2,)),
    **dict.fromkeys([*ROUNDINGS, "abs"], (1,)),
    **dict.fromkeys((HELPERS[f] for f in (Function.ABS, Function.FLOOR, Function.ROUND)), (1,)),
    **dict.fromkeys([*_AGGREGATES, "min", "max"], ()),
}
#: Text in a pattern, with a backslash before each character that would mean something else.
_PLAIN = rf"(?:[^{SPECIAL}]|\\[{SPECIAL}])*+"
#: Beyond this many tests, the rows on which a quotient is infinite are not followed further.
_MOST_TESTS = 40


class Arithmetic:
    def __init__(self, predicates: Predicates) -> None:
        self._predicates, self._fields, self._file = predicates, predicates.fields, predicates.file
        self._known: dict[Element, Computed] = {}
        #: The conditions of the `if`s around the expression that is being read.
        self._path: list[Condition] = []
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
        return element.get("function") in FUNCTIONS and not counts_tests(element)

    def where(self, value: Computed, test: SimpleTest, user: Element) -> Condition:
        """Where a value passes a test."""
        asked = {domain_of(own) for own in values_in(test)}
        if value.types == {"boolean"} and asked and asked <= {Domain.BOOLEAN, Domain.NUMBER}:
            return either(
                value.where(OneOf("", (own,))) for own in (True, False) if passes(test, own)
            )
        if not asked <= {DOMAINS.get(type, Domain.NUMBER) for type in value.types}:
            message = f"a value of the type {min(value.types)} is read here as {min(asked)}"
            raise self._file.error(user, message, "rules convert no types: test it as it is")
        return value.where(on_days(self._file, test, user) if value.types == DAY else test)

    def operand(self, element: Element) -> Computed:
        """An expression, in which a choice has become a step."""
        value = self._of(element)
        if isinstance(value.formula, Choice):
            value = self._known[element] = self._defined(Local("part"), value, element)
        return value

    def _defined(self, name: str, value: Computed, element: Element) -> Computed:
        comments = comments_on(self._file, element) if element.tag == "DerivedField" else ()
        step = self._file.draft.define(name, value.formula, element.line, comments)
        return replace(value, formula=formula_of(step))

    def _of(self, element: Element) -> Computed:
        if element not in self._known:
            with self._file.source.at(element.line):
                value = self._read(element)
            if count_tests(value.infinite) > _MOST_TESTS:
                value = Computed(value.formula, value.types)
            self._known[element] = value
        return self._known[element]

    def _read(self, element: Element) -> Computed:
        if element.tag == "Constant":
            is_missing = element.get("missing") in ("true", "1") or not element.text
            return self._constant(element, None if is_missing else element.text)
        if element.tag == "FieldRef":
            return self._filled(self._referred(element), element, "mapMissingTo")
        if element.tag != "Apply":
            return self._looked_up(element)
        function, arguments = self._predicates.called(element)
        if function == "if":
            value = self._if(arguments)
        elif function == "day":
            value = self._day(arguments[0])
        elif function in FUNCTIONS:
            value = self._applied(element, function, arguments)
        else:
            return self._one_or_zero(element)
        if "mapMissingTo" in element.attributes:
            lacking = either(self._predicates.where(own, MISSING) for own in arguments)
            filler = self._constant(element, element.get("mapMissingTo")).formula
            value = replace(value, formula=choice(lacking, filler, value.formula))
        return self._filled(value, element, "defaultValue")

    def _constant(self, element: Element, text: str | None) -> Computed:
        if text is None:
            return Computed(Absent(), frozenset())
        is_whole = element.tag == "Constant" and re.fullmatch(r"[+-]?[0-9]+", text.strip())
        type = element.get("dataType", "integer" if is_whole else "double")
        type = type if type in (*computed.NUMBER_TYPES, "date") else "double"
        return Computed(formula_of(operand(self._file, element, text, type)), frozenset([type]))

    def _filled(self, value: Computed, element: Element, setting: str) -> Computed:
        """With what stands in for a result that is missing."""
        if setting not in element.attributes:
            return value
        if isinstance(value.formula, Choice):
            value = self._defined(Local("part"), value, element)
        filler = self._constant(element, element.get(setting)).formula
        return value.giving(call(Function.IF_MISSING, value.formula, filler), value.infinite)

    def _one_or_zero(self, element: Element) -> Computed:
        true, false = (settled(self._predicates.state(element, own)) for own in (True, False))
        return Computed(choice(true, 1, choice(false, 0, Absent())))

    def _referred(self, reference: Element) -> Computed:
        name = self._file.needed(reference, "field")
        field = self._fields.find(name, reference)
        if type_of(field) == "float":
            raise computed.in_32_bits(quote(name))
        if type_of(field) == "boolean":
            return self._one_or_zero(replace(reference, attributes={"field": name}))
        if field.tag == "DerivedField":
            return self.derived(field)
        if field not in self._known:
            self._known[field] = self._input(field, reference)
        return self._known[field]

    def _input(self, field: Element, user: Element) -> Computed:
        """An input, with what its MiningField puts in place of some values."""
        name, types = field.get("name"), frozenset([type_of(field)])
        stand_ins = dict(self._fields.stand_ins(field, MISSING, user))
        if stand_ins and type_of(field) == "string":
            message = f"the text of {quote(name)} is replaced on some rows, and then compared"
            raise Misfit(message, "compare it with constants only")
        formula: Formula = Reference(name)
        if (filler := stand_ins.pop(Missing(name), None)) is not None:
            formula = call(Function.IF_MISSING, formula, filler)
        for guard, value in reversed(stand_ins.items()):
            formula = choice(guard, Absent() if value is None else value, formula)
        seen = Computed(formula, types)
        return self._defined(Local(f"{name}_as_read"), seen, field) if stand_ins else seen

    def derived(self, field: Element) -> Computed:
        """The value of a derived field, before any rounding to 32 bits."""
        if field not in self._known:
            path, self._path = self._path, []
            with self._predicates.inside(field) as expression:
                self._known[field] = self._derived(field, expression)
            self._path = path
        return self._known[field]

    def _derived(self, field: Element, expression: Element) -> Computed:
        name, type = field.get("name"), type_of(field)
        if type == "boolean":
            truth = self._truth(expression)
            self._file.draft.define(name, truth, field.line, comments_on(self._file, field))
            return Computed(Reference(name), frozenset([type]))
        value = self._of(expression)
        if type == "integer" and not value.types <= INTEGER:
            self._file.caveat(field, "an `integer` field takes no fraction, where the rules answer")
        if value.is_number and type in computed.NUMBER_TYPES:
            value = replace(value, types=frozenset([type]))
        elif value.types != {type} and (value.types, type) != (DAY, "double"):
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

    def _looked_up(self, element: Element) -> Computed:
        table = lookup(self._fields, element)

        def constant(text: str | None) -> Formula:
            return self._constant(element, text).formula

        def where(tests: Condition) -> Condition:
            return settled(self._predicates.put(table.field, tests, element))

        rows = [(where(tests), constant(text)) for tests, text in table.rows]
        if table.if_missing != table.otherwise:
            rows.append((where(MISSING), constant(table.if_missing)))
        cases = tuple((when, value) for when, value in rows if when != NEVER)
        formula = Choice(cases, constant(table.otherwise)) if cases else constant(table.otherwise)
        return Computed(formula, self._constant(element, "0").types)

    def _if(self, arguments: list[Element]) -> Computed:
        """The result is missing if the condition is, or if it is false and there is no `else`."""
        true, false = (settled(self._predicates.state(arguments[0], own)) for own in (True, False))
        branches = [Computed(Absent(), frozenset())] * 2
        for position, element in enumerate(arguments[1:]):
            with self.given((true, false)[position]):
                branches[position] = self._of(element)
        first, second = (own.formula for own in branches)
        if tidy(true) == missing(second) != ALWAYS and not isinstance(first, Choice):
            formula = call(Function.IF_MISSING, second, first)
        elif tidy(false) == missing(first) != ALWAYS and not isinstance(second, Choice):
            formula = call(Function.IF_MISSING, first, second)
        elif self._predicates.state(arguments[0], None) == NEVER:
            formula = choice(true, first, second)
        else:
            formula = choice(true, first, choice(false, second, Absent()))
        ways = list(zip((true, false), branches, strict=True))
        return Computed(
            formula,
            branches[0].types | branches[1].types,
            either(settled(both([when, own.above])) for when, own in ways),
            either(settled(both([when, own.below])) for when, own in ways),
        )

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
        formulas = [own.formula for own in operands]
        if any({"mapMissingTo", "defaultValue"} & own.attributes.keys() for own in arguments):
            message = "JPMML may fail to work with a mapMissingTo or defaultValue inside an Apply"
            self._file.caveat(element, f"{message}, where the rules take it for a number")
        if function == DIVIDE:
            return Computed(operation(formulas[0], Operator.DIVIDE, formulas[1]))
        if function in _HELPERS:
            is_day = _HELPERS[function].picks_an_argument and operands[0].types == DAY
            return Computed(call(_HELPERS[function], *formulas), DAY if is_day else DOUBLE)
        if function in ("min", "max"):
            return computed.extreme(Function(function), operands)
        if function in _AGGREGATES:
            return computed.aggregate(_AGGREGATES[function], operands)
        if function in list(Operator):
            value = computed.applied(operands[0], Operator(function), operands[1])
            if function == Operator.DIVIDE:
                return self._quotient(element, value, formulas[1])
            return value
        if self.may_hold(lacking(formulas[0])):
            message = "JPMML fails if `abs`, a rounding or a date function gets a missing value"
            self._file.caveat(element, f"{message}; the rules take the result to be missing")
        if function == "abs":
            return Computed(call(Function.ABS, *formulas), operands[0].types, operands[0].infinite)
        if function in ROUNDINGS:
            self._file.caveat(
                element, "JPMML fails to round a number beyond 32 bits, and rules do not"
            )
            return Computed(ROUNDINGS[function](formulas[0]), INTEGER)
        new_year = parsed(f"{arguments[1].text.strip():0>4}-01-01", "date")
        if not isinstance(new_year, date) or operands[0].types != {"date"}:
            raise Misfit(
                f"{quote(function)} is not given a date and a constant year", "correct that"
            )
        return Computed(call(Function.DAYS, new_year, formulas[0]), INTEGER)

    def _quotient(self, element: Element, value: Computed, divisor: Formula) -> Computed:
        if value.types == INTEGER:
            self._file.note(
                element, "one integer divided by another loses its fraction, as in JPMML"
            )
        if self.may_hold(compare(divisor, Op.EQ, 0).true):
            self._file.caveat(
                element,
                "on a divisor of zero JPMML fails, or goes on with infinity; the rules follow that "
                "into tests on short formulas, and otherwise take the result to be missing",
            )
        return value

    def predicate(self, element: Element) -> Truth:
        """A comparison of two expressions, or `matches` with a pattern that is plain text."""
        left, right = content(element)
        with self._file.source.at(element.line):
            if element.get("function") != "matches":
                return computed.related(
                    self.operand(left), OPS[element.get("function")], self.operand(right)
                )
            subject = self.operand(left)
            for match, (before, after) in ANCHORS.items():
                found = re.fullmatch(f"{re.escape(before)}({_PLAIN}){re.escape(after)}", right.text)
                if found and right.tag == "Constant" and subject.types == {"string"}:
                    return text_test(subject.formula, match, re.sub(r"\\(.)", r"\1", found[1]))
            message = "rules match only plain text, at the start (`^`), the end (`\\z`) or anywhere"
            raise Misfit(message, "add the result to the data as a column")

    @contextmanager
    def given(self, condition: Condition) -> Iterator[None]:
        """For expressions that are worked out only where a condition holds."""
        self._path.append(condition)
        yield
        self._path.pop()

    def may_hold(self, condition: Condition) -> bool:
        """False if it plainly cannot hold where the present expression is worked out."""
        return settled(tidy(both([*self._path, condition]))) != NEVER


def counts_tests(call: Element) -> bool:
    """Whether it is a `sum` of terms like `if(condition, 2, 0)`, which `at least` can say."""
    return call.get("function") == "sum" and all(map(weight_of, content(call)))


def weight_of(term: Element) -> int | None:
    """The whole number above 0 that an `if` gives in place of 0."""
    results = content(term)[1:]
    numbers = [parsed(each.text, "double") for each in results if each.tag == "Constant"]
    is_if = term.attributes == {"function": "if"} and len(results) == 2
    match numbers:
        case [int() | float() as weight, 0] if is_if and weight > 0 and weight % 1 == 0:
            return int(weight)
    return None


def lacking(formula: Formula) -> Condition:
    """Where a formula is missing for want of a name's value."""
    if isinstance(formula, Call) and formula.function is Function.IF_MISSING:
        return both(map(lacking, formula.arguments))
    return either(map(lacking, inner)) if (inner := inner_formulas(formula)) else missing(formula)
