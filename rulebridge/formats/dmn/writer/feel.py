"""Conditions and formulas in FEEL.

By the standard, a null argument or a zero divisor gives null. Drools also reports an error, and
then skips each decision that needs this one. So those are guarded. Operators need no guard.
"""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from rulebridge._support.diagnostics import quote
from rulebridge.formats.dmn.vocabulary import YEARS
from rulebridge.formats.dmn.writer.names import Names
from rulebridge.formats.writing.grid import GridCell
from rulebridge.formats.writing.writer import Terms, XmlWriter
from rulebridge.model import (
    And,
    Between,
    Compare,
    Condition,
    Domain,
    Has,
    Inline,
    Kind,
    Let,
    Missing,
    Model,
    Normal,
    Not,
    OneOf,
    Op,
    Or,
    Predicate,
    Relation,
    Test,
    TextTest,
    Value,
)
from rulebridge.model.formulas import (
    Absent,
    Call,
    Day,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Precedence,
    Reference,
    inner_formulas,
    scaled_rounding,
)

_ESCAPES = str.maketrans({'"': r"\"", "\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
#: The most characters in one formula. Some operands are repeated, which can double it.
_LONGEST = 200_000


class Feel(XmlWriter):
    """A comparison with null is null, which fires no rule. Only a negation needs a guard."""

    language = "DMN"
    never = "false"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.chain, self.names = model.chain, Names(model)
        word = self.names.word
        # The result of a table with several output columns is a context, or a list of them.
        self.variable = word | {
            given.name: f"{word[decision.name]}.{word[given.name]}"
            for decision in self.chain.decisions
            if decision.outputs
            for given in decision.gives
        }
        #: Whether the code so far rounds.
        self.rounds = False

    def literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, str):
            return f'"{self.holdable(value).translate(_ESCAPES)}"'
        if isinstance(value, date):
            return f'date("{value}")'
        # FEEL has no exponents.
        return f"{Decimal(repr(value)):f}"

    def expression(self, name: str) -> str:
        """The value of a name, or of a formula or predicate inside a rule."""
        return self.definition(name.as_let) if isinstance(name, Inline) else self.variable[name]

    def result(self, value: Value | None) -> str:
        """What a rule gives."""
        if value is None:
            return "null"
        if not isinstance(value, Inline):
            return self.literal(value)
        code = self.expression(value)
        is_text = self.chain.attribute[value].domain is Domain.TEXT
        return _guarded([f'{code} != ""'], code) if is_text else code

    def definition(self, let: Let) -> str:
        definition = let.definition
        if isinstance(definition, Condition):
            true, false = self.chain.as_decision(let).conditions
            if self._keeps_unknown(definition):
                return self.condition(true)
            if isinstance(definition, Test) and isinstance(true, OneOf) and true.values[0] is True:
                return self.expression(true.attribute)
            holds, fails = self.condition(true), self.condition(false)
            return f"if {holds} then true else if {fails} then false else null"
        if isinstance(definition, Predicate):
            return _guarded(self._guards_of(definition), self._predicate(definition))
        return _guarded(self._guards(definition), self.formula(definition))

    def _keeps_unknown(self, written: Condition) -> bool:
        """Whether the terms of a condition are null exactly where it is unknown."""
        match written:
            case Not(part):
                return self._keeps_unknown(part)
            case And(parts) | Or(parts):
                return all(map(self._keeps_unknown, parts))
            case Compare(name, Op.EQ | Op.NE):
                predicate = _predicate_of(name)
                return isinstance(predicate, Has) or _is_order(predicate)
            case Compare(name) | Between(name):
                return self.chain.attribute[name].kind in (Kind.NUMBER, Kind.DATE)
        return isinstance(written, Missing)

    def event(self, name: str, label: Value) -> str:
        """The label of the decision that gives the probability of a class."""
        return f"P({self.variable[name]} = {self.literal(label)})"

    def logistic(self, decision: Model) -> str:
        """The probability that the decision's `probability` line gives."""
        assert decision.probability is not None
        odds = decision.probability.argument.definition
        assert not isinstance(odds, Predicate)
        guards = [f"{self.variable[decision.name]} != null", *self._present(odds)]
        return _guarded(guards, f"1 / (1 + exp(-{self.operand(odds, Precedence.ATOM)}))")

    # Cells.

    def cell(self, cell: GridCell | None) -> str:
        """Unary tests, in which a comma means `or`."""
        return ", ".join(map(self._unary, cell)) if cell else "-"

    def _unary(self, test: Test) -> str:
        match test:
            case Compare(_, op, value):
                return f"{op} {self.literal(value)}"
            case Between(_, low, low_op, high_op, high):
                start = "(" if low_op is Op.LT else "["
                end = ")" if high_op is Op.LT else "]"
                return f"{start}{self.literal(low)}..{self.literal(high)}{end}"
            case OneOf(name, values, negated):
                listed = self.literals(values)
                return f"not({', '.join([listed, *self._blanks(name)])})" if negated else listed
            case Missing(name, negated):
                listed = ", ".join(self._blanks(name))
                return f"not({listed})" if negated else listed

    def _blanks(self, name: str) -> list[str]:
        return ["null", '""'] if self.chain.attribute[name].domain is Domain.TEXT else ["null"]

    # Conditions.

    def condition(self, condition: Normal) -> str:
        return " and ".join(self.terms(condition))

    def compare(self, test: Compare) -> Terms:
        return [f"{self.reference(test.attribute)} {test.op} {self.literal(test.value)}"]

    def one_of(self, test: OneOf) -> Terms:
        if predicate := _predicate_of(test.attribute):
            return [*self._guards_of(predicate), self._predicate(predicate, not test.values[0])]
        guard = self.missing(Missing(test.attribute, negated=True)) if test.negated else []
        if isinstance(test.shortest, Compare):
            return [*guard, *self.compare(test.shortest)]
        listed = f"{self.reference(test.attribute)} in ({self.literals(test.values)})"
        return [*guard, f"not({listed})" if test.negated else f"({listed})"]

    def missing(self, test: Missing) -> Terms:
        name, blanks = self.reference(test.attribute), self._blanks(test.attribute)
        if test.negated:
            return [f"{name} != {blank}" for blank in blanks]
        equal = [f"{name} = {blank}" for blank in blanks]
        return equal if len(equal) == 1 else [self.any_of([[each] for each in equal])]

    def any_of(self, choices: Sequence[Terms]) -> str:
        return f"({' or '.join(' and '.join(terms) for terms in choices)})"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        points = (self.points(weight, terms) for weight, terms in members)
        return f"sum([{', '.join(points)}]) >= {needed}"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        branches = (f"if {' and '.join(terms)} then {value} else " for terms, value in cases)
        return f"({''.join(branches)}{otherwise})"

    def reference(self, name: str) -> str:
        """A value that can stand on one side of a comparison."""
        if not isinstance(name, Inline):
            return self.variable[name]
        if isinstance(name.definition, Predicate):
            return f"({self.expression(name)})"
        return self._total(name.definition)

    def _predicate(self, predicate: Predicate, negated: bool = False) -> str:
        """Its truth, or the opposite, where its guards hold."""
        if isinstance(predicate, Relation):
            op = predicate.op.negated if negated else predicate.op
            return f"{self._total(predicate.left)} {op} {self._total(predicate.right)}"
        name = self.variable[predicate.attribute]
        if isinstance(predicate, Has):
            code = f"{name} != null and list contains({name}, {self.literal(predicate.value)})"
        else:
            code = f"{predicate.match}({name}, {self.literal(predicate.text)})"
        return f"not({code})" if negated else code

    def _guards_of(self, predicate: Predicate) -> Terms:
        """In FEEL, `=` and `!=` take null for a value like any other."""
        if isinstance(predicate, TextTest):
            return self._present(Reference(predicate.attribute))
        if isinstance(predicate, Relation) and not _is_order(predicate):
            return [*self._present(predicate.left), *self._present(predicate.right)]
        return []

    # Formulas.

    def spelt(self, formula: Formula) -> str:
        code = self._spelt(formula)
        if len(code) > _LONGEST:
            reason = f"would take more than {_LONGEST:,} characters for {quote(code[:40])}..."
            raise self.refusal(reason, "name the inner parts of that formula with `let`")
        return code

    def _spelt(self, formula: Formula) -> str:
        match formula:
            case Absent():
                return "null"
            case Call(Function.IF_MISSING, (first, other)):
                value = self._total(first)
                return self.choice([([f"{value} != null"], value)], self._total(other))
            case Call(Function.DAYS, (start, end)):
                return f"({self.formula(end)} - {self.formula(start)}).days"
            case Call(Function.YEARS, (start, end)):
                return YEARS.format(start=self.formula(start), end=self.formula(end))
            case Call(Function.ROUND, (_, Number(places))) if places < 0:
                # feelin would multiply by 0.1, which is not the same as to divide by 10.
                return self.bracketed(scaled_rounding(formula))
            case Call(Function.ROUND, (rounded, *digits)):
                # `decimal` takes halves to the even number.
                self.rounds = True
                scale = self.formula(digits[0]) if digits else "0"
                return self.call("round half up", [self.formula(rounded), scale])
        return super().spelt(formula)

    def _total(self, formula: Formula) -> str:
        """A formula with its guards, inside another expression."""
        guards, code = self._guards(formula), self.formula(formula)
        return f"({_guarded(guards, code)})" if guards else code

    def _guards(self, formula: Formula, *, is_needed: bool = False) -> Terms:
        """Terms that keep null from each function and zero from each divisor, innermost first.

        If its value `is_needed`, they hold exactly where it has one.
        """
        match formula:
            case Reference(name) if is_needed:
                return self.missing(Missing(name, negated=True))
            case Call(Function.IF_MISSING, (_, other)):
                is_sure = isinstance(other, Number | Day)
                return [f"{self.formula(formula)} != null"] if is_needed and not is_sure else []
            case Operation(Operator.DIVIDE, (dividend, *divisors)):
                terms = self._guards(dividend, is_needed=is_needed)
                for divisor in divisors:
                    if not isinstance(divisor, Number) or not divisor.value:
                        terms += [*self._present(divisor), f"{self.formula(divisor)} != 0"]
                return terms
        is_needed = is_needed or isinstance(formula, Call)
        each = (self._guards(own, is_needed=is_needed) for own in inner_formulas(formula))
        return [term for terms in each for term in terms]

    def _present(self, formula: Formula) -> Terms:
        return self._guards(formula, is_needed=True)


def _guarded(guards: Terms, code: str) -> str:
    return f"if {' and '.join(dict.fromkeys(guards))} then {code} else null" if guards else code


def _predicate_of(name: str) -> Predicate | None:
    definition = name.definition if isinstance(name, Inline) else None
    return definition if isinstance(definition, Predicate) else None


def _is_order(predicate: Predicate | None) -> bool:
    return isinstance(predicate, Relation) and predicate.op not in (Op.EQ, Op.NE)
