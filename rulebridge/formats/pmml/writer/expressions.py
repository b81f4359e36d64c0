"""Conditions and distances in PMML.

PMML has two languages. Predicates select rules, but can only compare a field with a constant.
Expressions can count and measure, and reach a predicate as derived fields.
"""

from collections.abc import Sequence
from datetime import date

from rulebridge.formats.pmml.vocabulary import OPERATORS
from rulebridge.formats.pmml.writer.fields import Fields, spell
from rulebridge.formats.writing.writer import Terms, XmlWriter
from rulebridge.language.printer import print_counts
from rulebridge.model import (
    AtLeast,
    Compare,
    Counts,
    Domain,
    Missing,
    Model,
    Normal,
    OneOf,
    Op,
    Value,
    domain_of,
)
from rulebridge.model.formulas import Formula, Operator

TYPES = {
    Domain.NUMBER: "double",
    Domain.TEXT: "string",
    Domain.BOOLEAN: "boolean",
    # Engines do not agree on the type `date`.
    Domain.DATE: "string",
}
#: The most terms that one function adds. It keeps long sums within XML parsers' depth limits.
_MAX_TERMS = 16


class Expressions(XmlWriter):
    """Conditions and distances as Apply elements."""

    language = "PMML"
    never = '<Constant dataType="boolean">false</Constant>'

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.fields = Fields(model)
        #: The functions of formulas that the code so far calls, and so must define.
        self.helpers: set[str] = set()

    def literal(self, value: Value) -> str:
        return spell(value)

    def counts_tag(self, counts: Counts) -> str:
        return f"@rule {print_counts(counts)}"

    def constant(self, value: Value) -> str:
        kind = "double" if isinstance(value, date) else TYPES[domain_of(value)]
        return f'<Constant dataType="{kind}">{self.text(_operand(value))}</Constant>'

    def number(self, value: float) -> str:
        return f'<Constant dataType="double">{value}</Constant>'

    def reference(self, name: str) -> str:
        return self.element("FieldRef", field=name)

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return self.element("Apply", arguments, function=function)

    def operand(self, formula: Formula, precedence: int) -> str:
        """Elements nest without brackets."""
        return self.formula(formula)

    def operation(self, operator: Operator, operands: Sequence[str]) -> str:
        """PMML's operators take two operands, and its `sum` does not promise an order."""
        most = _MAX_TERMS if operator is Operator.ADD else 2
        result = operands[0]
        for start in range(1, len(operands), most - 1):
            chunk = [result, *operands[start : start + most - 1]]
            result = self.call(f"add{len(chunk)}" if operator is Operator.ADD else operator, chunk)
        return result

    def fold(self, function: str, arguments: Sequence[str]) -> str:
        """A function of two or more arguments, or the only one."""
        return arguments[0] if len(arguments) == 1 else self.call(function, arguments)

    def compare(self, test: Compare) -> Terms:
        return self._test(OPERATORS[test.op], test.attribute, [test.value])

    def one_of(self, test: OneOf) -> Terms:
        if isinstance(test.shortest, Compare):
            return self.compare(test.shortest)
        return self._test(_membership(test), test.attribute, test.values)

    def _test(self, function: str, name: str, values: Sequence[Value]) -> Terms:
        operands = [self.reference(self.fields.tested(name)), *map(self.constant, values)]
        return [self.element("Apply", operands, function=function, mapMissingTo="false")]

    def missing(self, test: Missing) -> Terms:
        return [self.call(_presence(test), [self.reference(self.fields.tested(test.attribute))])]

    def all_of(self, terms: Terms) -> str:
        return self.fold("and", terms)

    def any_of(self, choices: Sequence[Terms]) -> str:
        return self.fold("or", list(map(self.all_of, choices)))

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        return self.call("greaterOrEqual", [self.total(members), self.number(needed)])

    def total(self, members: Sequence[tuple[int, Terms]]) -> str:
        return self.fold("sum", [self.points(weight, terms) for weight, terms in members])

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        # Several cases exclude each other and cost less than `otherwise`, so they need no nesting.
        each = [self.call("if", [self.all_of(terms), value, otherwise]) for terms, value in cases]
        return self.fold("min", each)

    def adders(self) -> dict[int, str]:
        """The body of each function that `operation` adds with, by its number of terms."""
        sizes = {
            min(len(rule.terms) - start + 1, _MAX_TERMS)
            for rule in self.model.similarities
            for start in range(1, len(rule.terms), _MAX_TERMS - 1)
        }
        bodies = {1: self.reference("term1")}
        for size in range(2, _MAX_TERMS + 1):
            bodies[size] = self.call("+", [bodies[size - 1], self.reference(f"term{size}")])
        return {size: bodies[size] for size in sorted(sizes)}


class Predicates(Expressions):
    """Conditions as predicates. One that is unknown does not fire, so they need no guards."""

    never = "<False/>"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._expressions = Expressions(model)
        #: The derived field that counts the members of each `at least`.
        self.counters: dict[str, str] = {}

    def terms(self, condition: Normal) -> Terms:
        if not isinstance(condition, AtLeast):
            return super().terms(condition)
        members = [(m.weight, self._expressions.terms(m.condition)) for m in condition.members]
        field = self.fields.of("points", len(self.counters) + 1)
        self.counters[field] = self._expressions.total(members)
        return self.compare(Compare(field, Op.GE, condition.needed))

    def compare(self, test: Compare) -> Terms:
        return self._simple(test.attribute, OPERATORS[test.op], value=_operand(test.value))

    def missing(self, test: Missing) -> Terms:
        return self._simple(test.attribute, _presence(test))

    def _simple(self, name: str, operator: str, **value: str) -> Terms:
        field = self.fields.tested(name)
        return [self.element("SimplePredicate", field=field, operator=operator, **value)]

    def one_of(self, test: OneOf) -> Terms:
        values = list(map(_operand, test.values))
        # Engines read escapes and white space in an Array differently.
        characters = "".join(values)
        needs_escapes = '"' in characters or "\\" in characters or not characters.isprintable()
        if len(values) == 1 or needs_escapes:
            op = Op.NE if test.negated else Op.EQ
            each = [self.compare(Compare(test.attribute, op, value))[0] for value in test.values]
            return each if test.negated else [self.fold("or", each)]
        if self.model.scope[test.attribute].domain is Domain.TEXT:
            kind, items = "string", " ".join(f'"{self.text(value)}"' for value in values)
        else:
            kind, items = "real", " ".join(values)
        array = f'<Array type="{kind}">{items}</Array>'
        field, operator = self.fields.tested(test.attribute), _membership(test)
        return [self.element("SimpleSetPredicate", [array], field=field, booleanOperator=operator)]

    def fold(self, function: str, arguments: Sequence[str]) -> str:
        if len(arguments) == 1:
            return arguments[0]
        return self.element("CompoundPredicate", arguments, booleanOperator=function)


def _operand(value: Value) -> str:
    return value.isoformat().replace("-", "") if isinstance(value, date) else spell(value)


def _membership(test: OneOf) -> str:
    return "isNotIn" if test.negated else "isIn"


def _presence(test: Missing) -> str:
    return "isNotMissing" if test.negated else "isMissing"
