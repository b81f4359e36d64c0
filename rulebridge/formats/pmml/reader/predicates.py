"""Predicates, and tests on derived fields, as conditions on the inputs.

A test is handed down through an expression until it reaches an input, a constant or
arithmetic.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import cast

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.arithmetic import Arithmetic
from rulebridge.formats.pmml.reader.computed import FUNCTIONS
from rulebridge.formats.pmml.reader.fields import MISSING, Fields
from rulebridge.formats.pmml.reader.schema import (
    EXPRESSIONS,
    PREDICATES,
    content,
    our_functions,
    type_of,
)
from rulebridge.formats.pmml.reader.values import DOMAINS, items, operand, parsed, within
from rulebridge.formats.pmml.vocabulary import DIVIDE, HELPERS, OPS, element_checksum
from rulebridge.formats.reading.lowering import Budget, Connective, State, compare_sum, lower
from rulebridge.model import (
    Between,
    Compare,
    Condition,
    Domain,
    Member,
    Missing,
    OneOf,
    Op,
    Test,
    Value,
    domain_of,
    map_tests,
    values_in,
)
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, both, complement, either, negation
from rulebridge.model.value_set import SimpleTest, passes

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
_LOGICAL = (*OPS, "isIn", "isNotIn", "isMissing", "isNotMissing", "and", "or", "not", "matches")
_OURS = ("day", DIVIDE, *HELPERS.values())
#: The functions that rules can follow, with how many arguments they take where that is limited.
_ARGUMENTS = FUNCTIONS | dict.fromkeys([*_LOGICAL, "sum"], ()) | {"if": (2, 3)}
_ARGUMENTS |= dict.fromkeys([*OPS, "matches"], (2,))
_ARGUMENTS |= dict.fromkeys(["isMissing", "isNotMissing", "not", "day"], (1,))
_TYPES = {Domain.TEXT: "string", Domain.BOOLEAN: "boolean", Domain.DATE: "date"}
#: Puts a test to a field, for an element.
_Put = Callable[[str, SimpleTest, Element], Condition]


class Predicates:
    def __init__(self, fields: Fields) -> None:
        self.fields, self.file = fields, fields.file
        self._formulas: dict[Element, Element] = {}
        #: The derived fields that a test is being handed down through.
        self._open: set[Element] = set()
        self._verified: set[str] = set()
        self._ours = our_functions(self.file.root)
        self.budget = Budget(len(self.file.source.text), self._too_long)
        self.arithmetic = Arithmetic(self)

    def _too_long(self, element: Element) -> RulebridgeError:
        return self.file.error(element, "as rules, this would be far too long", "simplify it")

    def formula(self, field: Element) -> Element:
        """The expression of a DerivedField or a ComplexPartialScore."""
        if field not in self._formulas:
            self.file.check(field)
            found = [child for child in field.children if child.tag in _EXPRESSIONS]
            if len(found) != 1:
                message = f"this {field.tag} has {len(found)} expressions"
                raise self.file.error(field, message, "give it exactly one")
            self._formulas[field] = found[0]
        return self._formulas[field]

    def verify(self, call: Element) -> None:
        """A function that the file defines must be ours, and unchanged."""
        if (name := call.get("function")) not in self._verified:
            defined = self.fields.functions.get(name)
            if defined is None or name not in self._ours:
                raise self._unsupported(call)
            if element_checksum(defined) != self._ours[name]:
                message = f"the function {quote(name)} is not as rulebridge writes it"
                raise self.file.error(defined, message, "restore it from a fresh export")
            self._verified.add(name)
            for inner in defined.walk():
                if inner.get("function") in (*self.fields.functions, *self._ours):
                    self.verify(inner)

    def _unsupported(self, call: Element) -> RulebridgeError:
        message = f"the import cannot work out the function {quote(call.get('function'))}"
        return self.file.error(call, message, "add its result to the data as a column")

    def field(self, name: str, test: SimpleTest, user: Element) -> Condition:
        """Where a field passes a test."""
        self.budget.spend(user)
        field = self.fields.find(name, user)
        if field.tag == "DataField":
            return self.fields.where(field, test, user)
        tests = self.fields.unrounded(test, field) if type_of(field) == "float" else test
        if self.arithmetic.is_step(field):
            where = partial(self.arithmetic.where, self.arithmetic.derived(field), user=user)
            return map_tests(tests, lambda each: where(cast(SimpleTest, each)))
        with self.inside(field) as formula:
            return map_tests(tests, lambda each: self.where(formula, cast(SimpleTest, each)))

    @contextmanager
    def inside(self, field: Element) -> Iterator[Element]:
        """The expression of a derived field, which must not lead back to that field."""
        if field in self._open:
            message = f"{quote(field.get('name'))} is derived from itself"
            raise self.file.error(field, message, "correct that")
        self._open.add(field)
        yield self.formula(field)
        self._open.remove(field)

    def where(self, element: Element, test: SimpleTest) -> Condition:
        """Where an expression passes a test."""
        if element.tag == "Constant":
            text = None if element.get("missing") in ("true", "1") else element.text
            return self.fixed(element, text, test)
        if element.tag not in ("FieldRef", "Apply"):
            return self._lookup(element, test)
        if element.get("function") in (*FUNCTIONS, "day"):
            value = self.arithmetic.operand(element)
            if element.get("function") == "day" and isinstance(test, Missing):
                # It gives a day, or fails.
                return always_if(test.negated)
            return self.arithmetic.where(value, test, element)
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

    def called(self, call: Element) -> tuple[str, list[Element]]:
        """The function and the arguments of an Apply, which must be one that rules can follow."""
        self.budget.spend(call)
        function, arguments = self.file.needed(call, "function"), content(call)
        if function in _OURS or function in self.fields.functions:
            self.verify(call)
        if function not in _ARGUMENTS:
            raise self._unsupported(call)
        self.file.choice(call, "invalidValueTreatment", "returnInvalid", "asIs", "asMissing")
        counts = _ARGUMENTS[function]
        if not arguments or (counts and len(arguments) not in counts):
            message = f"{quote(function)} does not take {len(arguments)} arguments"
            raise self.file.error(call, message, "correct the call")
        if function == "if" and "mapMissingTo" in call.attributes:
            raise self.file.error(call, "`if` with mapMissingTo is not supported", "delete that")
        return function, arguments

    def _unfilled(self, element: Element, test: SimpleTest) -> Condition:
        if element.tag == "FieldRef":
            return self.field(self.file.needed(element, "field"), test, element)
        function, arguments = self.called(element)
        if (mapped := element.attributes.get("mapMissingTo")) is None:
            return self._result(element, arguments, test)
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
        is_by_size = isinstance(test, Compare) and domain_of(test.value) is Domain.NUMBER
        is_counted = is_by_size or isinstance(test, Missing)
        if not is_counted or not all(map(_weight_of, arguments)):
            message = "`sum` is read only as a count of tests that is compared by size"
            raise self.file.error(call, message, "add numbers up with `+`")
        return self._sum(arguments, cast(Compare | Missing, test))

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
        op = OPS.get(function, Op.EQ)
        if subject.tag == "Constant" and function in OPS:
            subject, rest, op = rest[0], [subject], op.mirrored
        are_constants = all(each.tag == "Constant" and not each.get("missing") for each in rest)
        if function == "matches" or (function in OPS and not are_constants):
            lacking = either(self.where(argument, MISSING) for argument in arguments)
            self._note_failure(call, lacking)
            return lacking if wanted is None else self.arithmetic.predicate(call).where(wanted)
        if not rest or not are_constants:
            message = "rules look a value up only among constants"
            raise self.file.error(call, message, "add the result to the data as a column")
        asked = self._comparison(subject, op, rest)
        if function not in OPS:
            # JPMML takes a missing value to be in no list.
            among = self.where(subject, asked)
            holds = among if wanted == (function == "isIn") else complement(among)
            return NEVER if wanted is None else holds
        if "mapMissingTo" not in call.attributes:
            self._note_failure(call, self.where(subject, MISSING))
        return self.where(subject, _in_state(asked, wanted))

    def _note_failure(self, call: Element, lacking: Condition) -> None:
        if "mapMissingTo" not in call.attributes and lacking != NEVER:
            message = "JPMML fails if an Apply without mapMissingTo compares a missing value; "
            self.file.caveat(call, message + "the rules take the result to be missing")

    def _comparison(self, subject: Element, op: Op, constants: list[Element]) -> SimpleTest:
        texts = [each.text for each in constants]
        if subject.tag == "FieldRef":
            return self.fields.test(subject.get("field"), op, texts, constants[0])
        type = constants[0].get("dataType", "double")
        if op in (Op.EQ, Op.NE):
            values = tuple(operand(self.file, constants[0], text, type) for text in texts)
            return OneOf("", values, op is Op.NE)
        return Compare("", op, operand(self.file, constants[0], texts[0], "double"))

    def points(self, element: Element) -> Member:
        """`if(condition, weight, 0)`."""
        if (weight := _weight_of(element)) is None:
            message = "this is not an `if` that gives a whole number above 0, or else 0"
            raise self.file.error(element, message, "write it like those that rulebridge writes")
        return Member(self.state(content(element)[0], True), weight)

    def _sum(self, arguments: list[Element], test: Compare | Missing) -> Condition:
        """A sum skips missing terms, and is missing if all are."""
        lacking = both(self.where(argument, MISSING) for argument in arguments)
        if isinstance(test, Missing):
            return complement(lacking) if test.negated else lacking
        holds = compare_sum(map(self.points, arguments), test.op, cast(float, test.value))
        return both([holds, complement(lacking)])

    def _lookup(self, element: Element, test: SimpleTest) -> Condition:
        """NormDiscrete, Discretize and MapValues choose a constant by one field's value."""
        key = self.file.one(element, "FieldColumnPair") if element.tag == "MapValues" else element
        name, settings = self.file.needed(key, "field"), element.attributes
        rows = list(_rows(self.fields, element, key))

        def is_wanted(text: str | None) -> bool:
            return self.fixed(element, text, test) == ALWAYS

        if is_wanted("0" if element.tag == "NormDiscrete" else settings.get("defaultValue")):
            barred = (negation(case) for case, text in rows if not is_wanted(text))
            chosen = both([Missing("", negated=True), *barred])
        else:
            chosen = either(case for case, text in rows if is_wanted(text))
        if is_wanted(settings.get("mapMissingTo")):
            chosen = either([chosen, MISSING])
        return map_tests(chosen, lambda each: self.field(name, cast(SimpleTest, each), element))

    def of(self, holder: Element) -> Element:
        """The predicate of a rule or a node."""
        found = [child for child in holder.children if child.tag in _PREDICATES]
        if len(found) != 1:
            help = "give it one, and join tests with a CompoundPredicate"
            raise self.file.error(holder, f"this {holder.tag} has {len(found)} predicates", help)
        return found[0]

    def truth(self, predicate: Element, wanted: State) -> Condition:
        """Where a predicate is true, false, or (for None) unknown."""
        return self._truth(predicate, wanted, self.field)

    def on_fields(self, predicate: Element) -> Condition:
        """Where a predicate is true, in tests on the fields that it names."""
        return self._truth(predicate, True, lambda name, test, _: replace(test, attribute=name))

    def on_inputs(self, on_fields: Condition, user: Element) -> Condition:
        def handed_down(test: Test) -> Condition:
            parts = test.sides if isinstance(test, Between) else [test]
            return both(
                self.field(test.attribute, replace(own, attribute=""), user) for own in parts
            )

        return map_tests(on_fields, handed_down)

    def _truth(self, predicate: Element, wanted: State, put: _Put) -> Condition:
        file = self.file
        if predicate.tag in ("True", "False"):
            self.budget.spend(predicate)
            return always_if(predicate.tag == str(wanted))
        if predicate.tag == "CompoundPredicate":
            word = self._operator(predicate, "and", "or", "xor", "surrogate")
            if not (parts := content(predicate)):
                raise file.error(predicate, "this CompoundPredicate is empty", "give it tests")
            where = partial(self._truth, put=put)
            return lower(_CONNECTIVES[word], parts, wanted, where, stop_early=True)
        self.budget.spend(predicate)
        name = self.fields.find(file.needed(predicate, "field"), predicate).get("name")
        if predicate.tag == "SimpleSetPredicate":
            op = Op.EQ if self._operator(predicate, "isIn", "isNotIn") == "isIn" else Op.NE
            texts = items(file, file.one(predicate, "Array"))
        elif (word := self._operator(predicate, *OPS, "isMissing", "isNotMissing")) in OPS:
            op, texts = OPS[word], [file.needed(predicate, "value")]
        else:
            return NEVER if wanted is None else put(name, _presence(word, wanted), predicate)
        return put(name, _in_state(self.fields.test(name, op, texts, predicate), wanted), predicate)

    def _operator(self, predicate: Element, *choices: str) -> str:
        attribute = "operator" if predicate.tag == "SimplePredicate" else "booleanOperator"
        self.file.needed(predicate, attribute)
        return self.file.choice(predicate, attribute, *choices)


def _in_state(test: SimpleTest, wanted: State) -> SimpleTest:
    """The test that holds where this one is true, false or unknown."""
    if wanted is None:
        return MISSING
    return test if wanted else cast(SimpleTest, negation(test))


def _presence(function: str, wanted: bool) -> Missing:
    """The test that holds where `isMissing` or `isNotMissing` gives the answer that is wanted."""
    return Missing("", negated=wanted != (function == "isMissing"))


def _rows(fields: Fields, element: Element, key: Element) -> Iterator[tuple[Condition, str]]:
    """A lookup's tests and results. PMML has it that no two tests hold at once."""
    file = fields.file

    def equals(text: str) -> Condition:
        return fields.test(key.get("field"), Op.EQ, [text], element)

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


def _weight_of(term: Element) -> int | None:
    """The whole number above 0 that an `if` gives in place of 0."""
    results = content(term)[1:]
    numbers = [parsed(each.text, "double") for each in results if each.tag == "Constant"]
    is_if = term.attributes == {"function": "if"} and len(results) == 2
    match numbers:
        case [int() | float() as weight, 0] if is_if and weight > 0 and weight % 1 == 0:
            return int(weight)
    return None
