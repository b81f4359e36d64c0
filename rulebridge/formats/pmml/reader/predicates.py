"""Predicates, and tests on derived fields, as conditions on the inputs.

A test is handed down through an expression until it reaches an input or a constant.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.fields import MISSING, Fields, listed, type_of
from rulebridge.formats.pmml.reader.schema import EXPRESSIONS, PREDICATES, content, our_functions
from rulebridge.formats.pmml.reader.values import DOMAINS, items, operand, parsed, within
from rulebridge.formats.pmml.vocabulary import OPERATORS, element_checksum
from rulebridge.formats.reading.lowering import Budget, Connective, State, compare_sum, lower
from rulebridge.model import (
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
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, both, complement, either, negation
from rulebridge.model.value_set import SimpleTest, passes

_OPS = {name: op for op, name in OPERATORS.items()}
_CONNECTIVES = {
    "and": Connective.AND,
    "or": Connective.OR,
    "not": Connective.NOT,
    "xor": Connective.XOR,
    "surrogate": Connective.FIRST_KNOWN,
}
_STATES: tuple[State, ...] = (True, False, None)
_EXPRESSIONS = frozenset(EXPRESSIONS.split())
_PREDICATES = frozenset(PREDICATES.split())
_LOGICAL = (*_OPS, "isIn", "isNotIn", "isMissing", "isNotMissing", "and", "or", "not")
#: How many arguments a function takes, where that is limited.
_ARGUMENTS = dict.fromkeys(_OPS, (2,)) | {"if": (2, 3)}
_ARGUMENTS |= dict.fromkeys(["isMissing", "isNotMissing", "not", "day"], (1,))
_TYPES = {Domain.TEXT: "string", Domain.BOOLEAN: "boolean", Domain.DATE: "date"}


class Predicates:
    def __init__(self, fields: Fields) -> None:
        self.fields, self.file = fields, fields.file
        self._formulas: dict[Element, Element] = {}
        #: The derived fields that a test is being handed down through.
        self._open: set[Element] = set()
        self._verified: set[str] = set()
        self._budget = Budget(len(self.file.source.text), self._too_long)

    def _too_long(self, element: Element) -> RulebridgeError:
        return self.file.error(element, "as rules, this would be far too long", "simplify it")

    def formula(self, field: Element) -> Element:
        """The expression of a DerivedField."""
        if field not in self._formulas:
            self.file.check(field)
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
            if defined is None or name not in our_functions(self.file.root):
                raise self._unsupported(call)
            if element_checksum(defined) != our_functions(self.file.root)[name]:
                message = f"the function {quote(name)} is not as rulebridge writes it"
                raise self.file.error(defined, message, "restore it from a fresh export")
            self._verified.add(name)

    def _unsupported(self, call: Element) -> RulebridgeError:
        message = f"rules cannot work out the function {quote(call.get('function'))}"
        return self.file.error(call, message, "add its result to the data as a column")

    def test(self, name: str, op: Op, texts: Sequence[str], user: Element) -> SimpleTest:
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

    def field(self, name: str, test: SimpleTest, user: Element) -> Condition:
        """Where a field passes a test."""
        self._budget.spend(user)
        field = self.fields.find(name, user)
        if field.tag == "DataField":
            return self.fields.where(field, test, user)
        if field in self._open:
            raise self.file.error(field, f"{quote(name)} is derived from itself", "correct that")
        self._open.add(field)
        formula = self.formula(field)
        tests = self.fields.unrounded(test, field) if type_of(field) == "float" else test
        condition = map_tests(tests, lambda each: self.where(formula, cast(SimpleTest, each)))
        self._open.remove(field)
        return condition

    def where(self, element: Element, test: SimpleTest) -> Condition:
        """Where an expression passes a test."""
        if element.tag == "Constant":
            text = None if element.get("missing") in ("true", "1") else element.text
            return self.fixed(element, text, test)
        if element.tag not in ("FieldRef", "Apply"):
            return self._lookup(element, test)
        # What stands in for a result that is missing.
        setting = "defaultValue" if element.tag == "Apply" else "mapMissingTo"
        filler = element.attributes.get(setting)
        if filler is None:
            return self._unfilled(element, test)
        filled = both([self.fixed(element, filler, test), self._unfilled(element, MISSING)])
        if isinstance(test, Missing):
            return always_if(test.negated)
        return either([self._unfilled(element, test), filled])

    def fixed(self, element: Element, text: str | None, test: SimpleTest) -> Condition:
        """Whether a constant passes a test. None is the missing value."""
        value: Value | None = text
        if text is not None and (asked := values_in(test)):
            type = _TYPES.get(domain_of(asked[0]), "double")
            own = element.get("dataType")
            if type == "double" and (own == "float" or text in ("true", "false")):
                type = own or "boolean"
            elif own and DOMAINS.get(own) is not DOMAINS[type] and type == "string":
                message = f"the {own} {quote(text)} is read as text"
                raise self.file.error(element, message, "give it the type `string`")
            value = operand(self.file, element, text, type)
        return always_if(passes(test, value))

    def _unfilled(self, element: Element, test: SimpleTest) -> Condition:
        if element.tag == "FieldRef":
            return self.field(self.file.needed(element, "field"), test, element)
        self._budget.spend(element)
        function, arguments = self.file.needed(element, "function"), content(element)
        self.file.choice(element, "invalidValueTreatment", "returnInvalid", "asIs")
        counts = _ARGUMENTS.get(function)
        if not arguments or (counts and len(arguments) not in counts):
            message = f"{quote(function)} does not take {len(arguments)} arguments"
            raise self.file.error(element, message, "correct the call")
        if function == "day" or function in self.fields.functions:
            self.verify(element)
        if (mapped := element.attributes.get("mapMissingTo")) is None:
            return self._result(element, arguments, test)
        if function == "if":
            raise self.file.error(element, "`if` with mapMissingTo is not supported", "delete that")
        if isinstance(test, Missing) and function in _LOGICAL:
            return always_if(test.negated)
        # `mapped` is the result wherever an argument is missing.
        lacking = either(self.where(argument, MISSING) for argument in arguments)
        if self.fixed(element, mapped, test) == ALWAYS:
            return either([self._result(element, arguments, test), lacking])
        return both([self._result(element, arguments, test), complement(lacking)])

    def _result(self, call: Element, arguments: list[Element], test: SimpleTest) -> Condition:
        function = call.get("function")
        if function in _LOGICAL:
            if any(not isinstance(value, int | float) for value in values_in(test)):
                raise self.file.error(call, "true or false is read as text", "use `boolean`")
            wanted = (state for state in _STATES if passes(test, state))
            return either(self._logical(call, arguments, state) for state in wanted)
        if function == "if":
            return self._if(arguments, test)
        if function == "sum":
            return self._sum(call, arguments, test)
        if function == "day":
            return self._day(arguments[0], test)
        raise self._unsupported(call)

    def _if(self, arguments: list[Element], test: SimpleTest) -> Condition:
        """The result is missing if the condition is, or if it is false and there is no `else`."""
        condition, *branches = arguments
        results = dict.fromkeys(_STATES, always_if(passes(test, None)))
        for state, branch in zip((True, False), branches, strict=False):
            results[state] = self.where(branch, test)
        return either(
            both([self.state(condition, state), result])
            for state, result in results.items()
            if result != NEVER
        )

    def state(self, element: Element, wanted: State) -> Condition:
        """Where an expression is true, false or missing."""
        return self.where(element, MISSING if wanted is None else OneOf("", (wanted,)))

    def _logical(self, call: Element, arguments: list[Element], wanted: State) -> Condition:
        function = call.get("function")
        subject, *rest = arguments
        if function in ("and", "or", "not"):
            return lower(_CONNECTIVES[function], arguments, wanted, self.state, stop_early=True)
        if function in ("isMissing", "isNotMissing"):
            return NEVER if wanted is None else self.where(subject, _presence(function, wanted))
        op = _OPS.get(function, Op.EQ)
        if subject.tag == "Constant" and function in _OPS:
            subject, rest, op = rest[0], [subject], op.mirrored
        if not rest or any(each.tag != "Constant" or each.get("missing") for each in rest):
            message = "rules compare a field only with constants"
            raise self.file.error(call, message, "add the result to the data as a column")
        asked = self._comparison(subject, op, rest)
        if function not in _OPS:
            # JPMML takes a missing value to be in no list.
            among = self.where(subject, asked)
            holds = among if wanted == (function == "isIn") else complement(among)
            return NEVER if wanted is None else holds
        if "mapMissingTo" not in call.attributes and self.where(subject, MISSING) != NEVER:
            message = "JPMML fails if an Apply without mapMissingTo compares a missing value; "
            self.file.caveat(call, message + "the rules take the result to be missing")
        return self.where(subject, _in_state(asked, wanted))

    def _comparison(self, subject: Element, op: Op, constants: list[Element]) -> SimpleTest:
        texts = [each.text for each in constants]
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

    def _sum(self, call: Element, arguments: list[Element], test: SimpleTest) -> Condition:
        """A sum skips missing terms, and is missing if all are."""
        lacking = both(self.where(argument, MISSING) for argument in arguments)
        if isinstance(test, Missing):
            return complement(lacking) if test.negated else lacking
        if not isinstance(test, Compare) or not isinstance(test.value, int | float):
            raise self.file.error(call, "a sum is tested for equality", "compare it by size")
        holds = compare_sum(map(self.points, arguments), test.op, test.value)
        return both([holds, complement(lacking)])

    def _day(self, text: Element, test: SimpleTest) -> Condition:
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
        return always_if(test.negated)

    def _days(self, numbers: Sequence[Value], user: Element) -> list[Value]:
        days: dict[Value, Value] = {}
        for number in numbers:
            day = parsed(str(number).zfill(8), "date")
            if day is None:
                message = f"{quote(number)} is no day of the calendar"
                raise self.file.error(user, message, "write 2024-01-31 as `20240131`")
            days[number] = day
        return list(days.values())

    def _lookup(self, element: Element, test: SimpleTest) -> Condition:
        """NormDiscrete, Discretize or MapValues, which choose a constant by one field's value."""
        key = self.file.one(element, "FieldColumnPair") if element.tag == "MapValues" else element
        name = self.file.needed(key, "field")

        def is_wanted(text: str | None) -> bool:
            return self.fixed(element, text, test) == ALWAYS

        rows = list(self._lookup_rows(element, key))
        otherwise = "0" if element.tag == "NormDiscrete" else element.attributes.get("defaultValue")
        if is_wanted(otherwise):
            barred = (negation(case) for case, text in rows if not is_wanted(text))
            chosen = both([Missing("", negated=True), *barred])
        else:
            chosen = either(case for case, text in rows if is_wanted(text))
        if is_wanted(element.attributes.get("mapMissingTo")):
            chosen = either([chosen, MISSING])
        return map_tests(chosen, lambda each: self.field(name, cast(SimpleTest, each), element))

    def _lookup_rows(self, element: Element, key: Element) -> Iterator[tuple[Condition, str]]:
        """Each condition, with its constant. PMML has it that no two of them hold at once."""
        file = self.file

        def equals(text: str) -> Condition:
            return self.test(key.get("field"), Op.EQ, [text], element)

        def cell(row: Element, column: str) -> str:
            for each in row.children:
                if each.tag.rpartition("}")[2] == column.rpartition(":")[2]:
                    return each.text
            raise file.error(row, f"this row has no {quote(column)}", "add it")

        if element.tag == "NormDiscrete":
            yield equals(file.needed(element, "value")), "1"
        for bin in element.findall("DiscretizeBin"):
            yield within(file, file.one(bin, "Interval")), file.needed(bin, "binValue")
        for row in element.findall("InlineTable", "row"):
            yield equals(cell(row, key.get("column"))), cell(row, element.get("outputColumn"))

    def of(self, holder: Element) -> Element:
        """The predicate of a rule or a node."""
        found = [child for child in holder.children if child.tag in _PREDICATES]
        if len(found) != 1:
            help = "give it one, and join tests with a CompoundPredicate"
            raise self.file.error(holder, f"this {holder.tag} has {len(found)} predicates", help)
        return found[0]

    def truth(self, predicate: Element, wanted: State) -> Condition:
        """Where a predicate is true, false, or (for None) unknown."""
        file = self.file
        if predicate.tag in ("True", "False"):
            self._budget.spend(predicate)
            return always_if(predicate.tag == str(wanted))
        if predicate.tag == "CompoundPredicate":
            return self._compound(predicate, wanted)
        name = file.needed(predicate, "field")
        if predicate.tag == "SimpleSetPredicate":
            op = Op.EQ if self._operator(predicate, "isIn", "isNotIn") == "isIn" else Op.NE
            texts = items(file, file.one(predicate, "Array"))
        elif (word := self._operator(predicate, *_OPS, "isMissing", "isNotMissing")) in _OPS:
            op, texts = _OPS[word], [file.needed(predicate, "value")]
        else:
            return NEVER if wanted is None else self.field(name, _presence(word, wanted), predicate)
        return self.field(name, _in_state(self.test(name, op, texts, predicate), wanted), predicate)

    def _operator(self, predicate: Element, *choices: str) -> str:
        attribute = "operator" if predicate.tag == "SimplePredicate" else "booleanOperator"
        self.file.needed(predicate, attribute)
        return self.file.choice(predicate, attribute, *choices)

    def _compound(self, predicate: Element, wanted: State) -> Condition:
        word = self._operator(predicate, "and", "or", "xor", "surrogate")
        parts = content(predicate)
        if not parts:
            raise self.file.error(predicate, "this CompoundPredicate is empty", "give it tests")
        return lower(_CONNECTIVES[word], parts, wanted, self.truth, stop_early=True)


def _in_state(test: SimpleTest, wanted: State) -> SimpleTest:
    """The test that holds where this one is true, false or unknown."""
    if wanted is None:
        return MISSING
    return test if wanted else cast(SimpleTest, negation(test))


def _presence(function: str, wanted: bool) -> Missing:
    """The test that holds where `isMissing` or `isNotMissing` gives the answer that is wanted."""
    return Missing("", negated=wanted != (function == "isMissing"))
