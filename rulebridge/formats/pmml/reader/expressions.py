"""Tests on derived fields, as conditions on the inputs that they are derived from.

A test is handed down through an expression until it reaches an input or a constant.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.fields import MISSING, Fields, listed, type_of
from rulebridge.formats.pmml.reader.lookups import lookup
from rulebridge.formats.pmml.reader.schema import EXPRESSIONS, check, content, our_functions, shape
from rulebridge.formats.pmml.reader.values import DOMAINS, operand, parsed
from rulebridge.formats.pmml.vocabulary import OPERATORS
from rulebridge.formats.reading.absorption import Simple, both, either, passes
from rulebridge.model import (
    AtLeast,
    Compare,
    Condition,
    Domain,
    Kind,
    Member,
    Missing,
    OneOf,
    Op,
    Value,
    domain_of,
    map_tests,
    values_in,
)
from rulebridge.model.tidy import ALWAYS, NEVER, complement, negation

OPS = {name: op for op, name in OPERATORS.items()}
#: Where a part is true, false, or (for None) unknown.
State = Callable[[Element, bool | None], Condition]

_EXPRESSIONS = EXPRESSIONS.split()
_LOGICAL = (*OPS, "isIn", "isNotIn", "isMissing", "isNotMissing", "and", "or", "not")
_ARGUMENTS = dict.fromkeys(OPS, (2,)) | {"if": (2, 3)}
_ARGUMENTS |= dict.fromkeys(["isMissing", "isNotMissing", "not", "day"], (1,))
_TYPES = {Domain.TEXT: "string", Domain.BOOLEAN: "boolean", Domain.DATE: "date"}


class Expressions:
    def __init__(self, fields: Fields) -> None:
        self.fields, self.file = fields, fields.file
        self._formulas: dict[Element, Element] = {}
        self._open: set[Element] = set()
        self._verified: set[str] = set()
        # Fields that use each other twice over would double the work at each step.
        self._steps = 100_000 + len(self.file.source.text)

    def step(self, element: Element) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise self.file.error(element, "as rules, this would be far too long", "simplify it")

    def formula(self, field: Element) -> Element:
        """The expression of a DerivedField."""
        if field not in self._formulas:
            check(self.file, field)
            found = [child for child in field.children if child.tag in _EXPRESSIONS]
            if len(found) != 1:
                message = f"{quote(field.get('name'))} has {len(found)} expressions"
                raise self.file.error(field, message, "give it exactly one")
            self._formulas[field] = found[0]
        return self._formulas[field]

    def verify(self, call: Element) -> None:
        """A function that the file defines must be ours, and unchanged."""
        if (name := call.get("function")) not in self._verified:
            defined = self.fields.functions.get(name)
            if defined is None or name not in our_functions():
                raise self._unsupported(call)
            if shape(defined) != our_functions()[name]:
                message = f"the function {quote(name)} is not as rulebridge writes it"
                raise self.file.error(defined, message, "restore it from a fresh export")
            self._verified.add(name)

    def _unsupported(self, call: Element) -> RulebridgeError:
        message = f"rules cannot work out the function {quote(call.get('function'))}"
        return self.file.error(call, message, "add its result to the data as a column")

    def test(self, name: str, op: Op, texts: Sequence[str], user: Element) -> Simple:
        """A test for a field. `=` and `!=` may have any number of values."""
        field = self.fields.find(name, user)
        type = type_of(field)
        values = tuple(operand(self.file, user, text, type) for text in texts)
        if any(call.get("function") == "day" for call in field.findall("Apply", "Apply")):
            # Further down, the line that holds an impossible day is no longer known.
            self._days(values, user)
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

    def field(self, name: str, test: Simple, user: Element) -> Condition:
        """Where a field passes a test."""
        self.step(user)
        field = self.fields.find(name, user)
        if field.tag == "DataField":
            return self.fields.where(field, test, user)
        if field in self._open:
            raise self.file.error(field, f"{quote(name)} is derived from itself", "correct that")
        self._open.add(field)
        formula = self.formula(field)
        tests = self.fields.unrounded(test, field) if type_of(field) == "float" else test
        condition = map_tests(tests, lambda each: self.where(formula, cast(Simple, each)))
        self._open.remove(field)
        return condition

    def where(self, element: Element, test: Simple) -> Condition:
        """Where an expression passes a test."""
        if element.tag == "Constant":
            text = None if element.get("missing") in ("true", "1") else element.text
            return self.fixed(element, text, test)
        if element.tag not in ("FieldRef", "Apply"):
            return lookup(self, element, test)
        filler = element.attributes.get(
            "defaultValue" if element.tag == "Apply" else "mapMissingTo"
        )
        if filler is None:
            return self._unfilled(element, test)
        filled = both([self.fixed(element, filler, test), self._unfilled(element, MISSING)])
        if isinstance(test, Missing):
            return ALWAYS if test.negated else NEVER
        return either([self._unfilled(element, test), filled])

    def fixed(self, element: Element, text: str | None, test: Simple) -> Condition:
        """Whether a constant passes a test. None is the missing value."""
        value: Value | None = text
        if text is not None and (asked := values_in(test)):
            type, own = _TYPES.get(domain_of(asked[0]), "double"), element.get("dataType")
            if type == "double" and (own == "float" or text in ("true", "false")):
                type = own or "boolean"
            elif own and DOMAINS.get(own) is not DOMAINS[type] and type == "string":
                message = f"the {own} {quote(text)} is read as text"
                raise self.file.error(element, message, "give it the type `string`")
            value = operand(self.file, element, text, type)
        return ALWAYS if passes(test, value) else NEVER

    def _unfilled(self, element: Element, test: Simple) -> Condition:
        if element.tag == "FieldRef":
            return self.field(self.file.needed(element, "field"), test, element)
        self.step(element)
        function, arguments = self.file.needed(element, "function"), content(element)
        self.file.choice(element, "invalidValueTreatment", "returnInvalid", "asIs")
        if not arguments or len(arguments) not in _ARGUMENTS.get(function, [len(arguments)]):
            message = f"{quote(function)} does not take {len(arguments)} arguments"
            raise self.file.error(element, message, "correct the call")
        if function == "day" or function in self.fields.functions:
            self.verify(element)
        if (mapped := element.attributes.get("mapMissingTo")) is None:
            return self._result(element, arguments, test)
        if function == "if":
            raise self.file.error(element, "`if` with mapMissingTo is not supported", "delete that")
        if isinstance(test, Missing) and function in _LOGICAL:
            return ALWAYS if test.negated else NEVER
        lacking = either(self.where(argument, MISSING) for argument in arguments)
        if self.fixed(element, mapped, test) == ALWAYS:
            return either([self._result(element, arguments, test), lacking])
        return both([self._result(element, arguments, test), complement(lacking)])

    def _result(self, call: Element, arguments: list[Element], test: Simple) -> Condition:
        function = call.get("function")
        if function in _LOGICAL:
            if any(not isinstance(value, int | float) for value in values_in(test)):
                raise self.file.error(call, "true or false is read as text", "use `boolean`")
            wanted = (state for state in (True, False, None) if passes(test, state))
            return either(self._logical(call, arguments, state) for state in wanted)
        if function == "if":
            otherwise = ALWAYS if passes(test, None) else NEVER
            results = [*(self.where(each, test) for each in arguments[1:]), otherwise, otherwise]
            return either(
                both([self.state(arguments[0], state), result])
                for state, result in zip((True, False, None), results, strict=False)
                if result != NEVER
            )
        if function == "sum":
            return self._sum(call, arguments, test)
        if function == "day":
            return self._day(arguments[0], test)
        raise self._unsupported(call)

    def state(self, element: Element, wanted: bool | None) -> Condition:
        return self.where(element, MISSING if wanted is None else OneOf("", (wanted,)))

    def _logical(self, call: Element, arguments: list[Element], wanted: bool | None) -> Condition:
        function, (subject, *rest) = call.get("function"), arguments
        if function in ("and", "or"):
            return connect(function, arguments, wanted, self.state)
        if function == "not":
            return self.state(subject, None if wanted is None else not wanted)
        if function in ("isMissing", "isNotMissing"):
            test = Missing("", wanted != (function == "isMissing"))
            return NEVER if wanted is None else self.where(subject, test)
        op = OPS.get(function, Op.EQ)
        if subject.tag == "Constant" and function in OPS:
            subject, rest, op = rest[0], [subject], op.mirrored
        if not rest or any(each.tag != "Constant" or each.get("missing") for each in rest):
            message = "rules compare a field only with constants"
            raise self.file.error(call, message, "add the result to the data as a column")
        asked = self._comparison(subject, op, rest)
        if function not in OPS:
            # JPMML takes a missing value to be in no list.
            among = self.where(subject, asked)
            holds = among if wanted == (function == "isIn") else complement(among)
            return NEVER if wanted is None else holds
        if "mapMissingTo" not in call.attributes and self.where(subject, MISSING) != NEVER:
            message = "JPMML fails if an Apply without mapMissingTo compares a missing value; "
            self.file.caveat(call, message + "the rules take the result to be missing")
        return self.where(subject, asking(asked, wanted))

    def _comparison(self, subject: Element, op: Op, constants: list[Element]) -> Simple:
        texts = [constant.text for constant in constants]
        if subject.tag == "FieldRef":
            return self.test(subject.get("field"), op, texts, constants[0])
        type = constants[0].get("dataType", "double")
        if op in (Op.EQ, Op.NE):
            values = tuple(operand(self.file, constants[0], text, type) for text in texts)
            return OneOf("", values, op is Op.NE)
        return Compare("", op, operand(self.file, constants[0], texts[0], "double"))

    def points(self, element: Element) -> Member:
        """`if(condition, weight, 0)`."""
        condition, *results = content(element) or [element]
        numbers = [parsed(each.text, "double") for each in results if each.tag == "Constant"]
        is_if = element.attributes == {"function": "if"} and len(results) == 2
        match numbers:
            case [int() | float() as weight, 0] if is_if and weight > 0 and weight % 1 == 0:
                return Member(self.state(condition, True), int(weight))
        message = "this is not an `if` that gives a whole number above 0, or else 0"
        raise self.file.error(element, message, "write it like those that rulebridge writes")

    def _sum(self, call: Element, arguments: list[Element], test: Simple) -> Condition:
        """A sum skips missing terms, and is missing if all are."""
        lacking = both(self.where(argument, MISSING) for argument in arguments)
        if isinstance(test, Missing):
            return complement(lacking) if test.negated else lacking
        if not isinstance(test, Compare) or not isinstance(test.value, int | float):
            raise self.file.error(call, "a sum is tested for equality", "compare it by size")
        needed = math.ceil(test.value) if test.op in (Op.GE, Op.LT) else math.floor(test.value) + 1
        reached = AtLeast(needed, tuple(map(self.points, arguments)))
        holds = reached if test.op in (Op.GE, Op.GT) else complement(reached)
        return both([holds, complement(lacking)])

    def _day(self, text: Element, test: Simple) -> Condition:
        """Our function that turns the text 2024-01-31 into the number 20240131."""
        name, declared = text.get("field"), self.file.draft.columns.declared
        plain = text.tag == "FieldRef" and len(text.attributes) == 1 and name in declared
        if plain and declared[name].domain is Domain.TEXT:
            declared[name] = replace(declared[name], kind=Kind.DATE, values=())
        if not plain or self.where(text, MISSING) != Missing(name):
            raise self.file.error(text, "`day` is not given a plain input", "give it a FieldRef")
        days = self._days(values_in(test), text)
        if isinstance(test, Compare):
            return Compare(name, test.op, days[0])
        if isinstance(test, OneOf):
            return OneOf(name, tuple(days), test.negated)
        return ALWAYS if test.negated else NEVER

    def _days(self, numbers: Sequence[Value], user: Element) -> list[Value]:
        days = {number: parsed(str(number).zfill(8), "date") for number in numbers}
        for number in (number for number, day in days.items() if day is None):
            message = f"{quote(number)} is no day of the calendar"
            raise self.file.error(user, message, "write 2024-01-31 as `20240131`")
        return list(filter(None, days.values()))


def asking(test: Simple, wanted: bool | None) -> Simple:
    """The test that holds where this one is true, false, or unknown."""
    return MISSING if wanted is None else test if wanted else cast(Simple, negation(test))


def connect(word: str, parts: Sequence[Element], wanted: bool | None, state: State) -> Condition:
    """`and` or `or` in three-valued logic."""
    decisive = word == "or"
    if wanted is not None:
        return (either if wanted == decisive else both)(state(part, wanted) for part in parts)
    if (unknown := either(state(part, None) for part in parts)) == NEVER:
        return NEVER
    return both([unknown, complement(connect(word, parts, decisive, state))])
