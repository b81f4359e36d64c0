"""Formulas and predicates, in which NULL is the missing value."""

from collections.abc import Mapping, Sequence

from rulebridge.formats.sql.forms import ROUND
from rulebridge.formats.sql.writer.layers import Named, Values, is_mark
from rulebridge.formats.sql.writer.standard import LONGEST_CHAIN, Places, Sql
from rulebridge.model import Attribute, Domain, Kind, Op, Relation, TextTest
from rulebridge.model.formulas import (
    Absent,
    Call,
    Day,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Precedence,
    Reference,
    domain_of_formula,
    precedence_of,
    scaled_rounding,
)

#: Parsers limit how deep brackets nest, and engines how long a sum is. The rest gets a name.
_DEEPEST, _LONGEST = 4, 200


class Formulas:
    """Spells those of one step. An operand that the dialect must repeat gets a name of its own."""

    def __init__(
        self,
        step: str,
        write: Sql,
        values: Values,
        places: Places,
        attributes: Mapping[str, Attribute],
    ) -> None:
        self._step, self._write, self._forms = step, write, write.forms
        self._values, self._places, self._attributes = values, places, attributes

    def read(self, name: str) -> str:
        """The value of a column or a step."""
        attribute, write = self._attributes[name], self._write
        domain, place = attribute.domain, self._places.steps.get(name)
        # A class that is a whole number is no double.
        if place and (domain is not Domain.NUMBER or attribute.kind is Kind.NUMBER):
            return place
        usual = write.blanks.get(domain, "{0}").format(write.casts.get(domain, "{0}"))
        return self._forms.reads.get(domain, usual).format(place or self._places.columns[name])

    def value(self, formula: Formula, depth: int = 0) -> str:
        """A formula that is NULL wherever it is missing."""
        code = self._spelt(formula, depth)
        if isinstance(formula, Operation | Negative):
            return self.without_nan(code)
        return code

    def without_nan(self, code: str) -> str:
        return self._filled(self._forms.without_nan, [code])

    def relation(self, relation: Relation) -> str:
        domain = domain_of_formula(relation.left, self._attributes)
        side = self._forms.exact_text if domain is Domain.TEXT else "{0}"
        test = f"{side} {'<>' if relation.op is Op.NE else relation.op} {side.format('{1}')}"
        sides = [self.value(relation.left), self.value(relation.right)]
        return self._filled(self._forms.truth.format(test), sides, domain)

    def text_test(self, test: TextTest) -> str:
        return self._forms.truth.format(self._forms.text_tests[test.match]).format(
            self.read(test.attribute),
            self._write.literal(test.text),
            characters=len(test.text),
            bytes=len(test.text.encode()),
            units=len(test.text.encode("utf-16-be")) // 2,
        )

    def number(self, value: float) -> str:
        return self._write.number(float(value))

    def null(self, domain: Domain) -> str:
        return self._forms.null.format(self._forms.types[domain])

    def folded(self, operands: Sequence[str], joint: str) -> str:
        """Operands with an operator between them, taken from left to right."""
        code = joint.join(operands[:_LONGEST])
        for start in range(_LONGEST, len(operands), _LONGEST):
            code = joint.join([self._named(code), *operands[start : start + _LONGEST]])
        return code

    def _spelt(self, formula: Formula, depth: int) -> str:
        match formula:
            case Number(value):
                return self.number(value)
            case Day(day):
                return self._write.literal(day)
            case Absent():
                return self.null(Domain.NUMBER)
            case Reference(name):
                return self.read(name)
            case _ if depth > _DEEPEST:
                domain = domain_of_formula(formula, self._attributes)
                return self._named(self._spelt(formula, 0), domain)
            case Negative(operand):
                return f"-{self._operand(operand, Precedence.ATOM, depth)}"
            case Operation():
                return self._operation(formula, depth)
            case Call():
                return self._call(formula, depth + 1)
        raise AssertionError(f"rule text has no {formula}")

    def _operand(self, formula: Formula, precedence: int, depth: int) -> str:
        code = self._spelt(formula, depth + 1)
        return code if precedence_of(formula) >= precedence or is_mark(code) else f"({code})"

    def _operation(self, operation: Operation, depth: int) -> str:
        own, (first, *later) = precedence_of(operation), operation.operands
        operands = [self._operand(first, own, depth)]
        for other in later:
            is_safe = isinstance(other, Number) and other.value != 0
            if operation.operator is Operator.DIVIDE and not is_safe:
                operands.append(f"NULLIF({self._spelt(other, depth + 1)}, 0)")
            else:
                operands.append(self._operand(other, own + 1, depth))
        return self.folded(operands, f" {operation.operator} ")

    def _call(self, call: Call, depth: int) -> str:
        function, forms = call.function, self._forms
        if function is Function.ROUND and call.arguments[1:]:
            return f"({self.value(scaled_rounding(call), depth)})"
        arguments = [self.value(argument, depth) for argument in call.arguments]
        match function:
            case Function.ABS:
                return f"abs({arguments[0]})"
            case Function.IF_MISSING:
                return f"COALESCE({', '.join(arguments)})"
            case Function.FLOOR:
                return self._filled(forms.floor, arguments)
            case Function.ROUND:
                whole = forms.floor.format("abs({0})")
                return self._filled(ROUND.format(whole=whole, half=self.number(0.5)), arguments)
            case Function.DAYS:
                return self._filled(forms.days, arguments, Domain.DATE)
            case Function.YEARS:
                start, end = (self._filled(forms.day_number, [a], Domain.DATE) for a in arguments)
                return self._filled(forms.floor, [f"({end} - {start}) / {self.number(10_000)}"])
        return self._extreme(call, arguments)

    def _extreme(self, call: Call, arguments: list[str]) -> str:
        """`min` or `max`, which is missing if any argument is."""
        domain, may_be_null = domain_of_formula(call, self._attributes), []
        for position, argument in enumerate(call.arguments):
            if self._forms.skips_null and not isinstance(argument, Number | Day):
                arguments[position] = self._named(arguments[position], domain)
                may_be_null.append(f"{arguments[position]} IS NOT NULL")
        code = self._write.call(call.function, arguments)
        if may_be_null:
            return f"CASE WHEN {self._write.chain(may_be_null, 'AND')} THEN {code} END"
        return self._named(code, domain) if len(arguments) > LONGEST_CHAIN else code

    def _filled(self, form: str, operands: Sequence[str], domain: Domain = Domain.NUMBER) -> str:
        once = (
            self._named(code, domain) if form.count(f"{{{position}}}") > 1 else code
            for position, code in enumerate(operands)
        )
        return form.format(*once)

    def _named(self, code: str, domain: Domain = Domain.NUMBER) -> str:
        if is_mark(code):
            return code
        return self._values.add(Named(self._step, code, (), self._forms.types[domain]))
