"""Formulas and predicates as expressions of a programming language.

A missing number is NaN, which arithmetic passes on by itself. A formula inside a rule is written
in its place there, as the expert wrote it.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from copy import copy
from functools import reduce
from typing import ClassVar, Self

from rulebridge.formats.writing.module import Group, ModuleWriter
from rulebridge.formats.writing.writer import Clause, Terms, variables
from rulebridge.model import (
    Condition,
    Domain,
    Has,
    Inline,
    Let,
    Missing,
    Model,
    OneOf,
    Op,
    Relation,
    Rule,
    TextTest,
    Value,
)
from rulebridge.model.derived import Predicate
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
    domain_of_formula,
    scaled_rounding,
)


def has_variable(name: str) -> bool:
    """Of the formulas inside rules, only a date has one, since each test on it needs a guard."""
    if not isinstance(name, Inline):
        return True
    return name.kind == Domain.DATE.value and isinstance(name.definition, Call)


class ExpressionWriter(ModuleWriter):
    nan: ClassVar[str]

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        #: All the rules, also in the writer of one decision.
        self.base = model
        self.chain = chain = model.chain
        #: The helper functions that the code so far calls.
        self.helpers: set[str] = set()
        self.domain = {name: own.domain for name, own in chain.attribute.items()} | {**model.inputs}
        self.variable = spelt = self.name_variables()
        for name in chain.giver:
            if isinstance(name, Inline) and name not in spelt:
                definition = name.definition
                if not isinstance(definition, Predicate):
                    spelt[name] = self.formula(definition)

    @abstractmethod
    def function(self, function: Function, arguments: Sequence[Formula], of_dates: bool) -> str:
        """A call that gives a missing result for a missing argument, apart from `if_missing`."""

    @abstractmethod
    def matches(self, test: TextTest, negated: bool) -> str: ...

    @abstractmethod
    def has(self, test: Has, negated: bool) -> str: ...

    def name_variables(self) -> dict[str, str]:
        """A decision keeps its name where it shares it with a column."""
        named = [*self.chain.results, *self.model.inputs, *filter(has_variable, self.chain.giver)]
        return variables(dict.fromkeys(named), self.join_words, self.reserved)

    def of(self, decision: Model) -> Self:
        """A writer of one decision, with the same variables."""
        writer = copy(self)
        writer.model = decision
        return writer

    @property
    def is_main(self) -> bool:
        return self.model is self.chain.main

    def description(self) -> list[str]:
        """The expert's comments on the decision and its outputs."""
        outputs = (line for output in self.model.outputs for line in output.comments)
        return self.remarks([*self.model.remarks, *outputs])

    def outcome_comments(self, clause: Clause) -> Iterable[str]:
        outcome = clause.outcome
        is_named = isinstance(outcome, Rule) and outcome.name and not self.is_main
        return self.remarks([*outcome.comments, *([f"Rule {clause.name}"] if is_named else [])])

    def helper(self, name: str, arguments: Sequence[str]) -> str:
        self.helpers.add(name)
        return self.listed(f"{name}(", arguments, ")")

    def absent(self, domain: Domain) -> str:
        """What a variable holds for a missing value."""
        if domain is Domain.NUMBER:
            return self.nan
        return self.literal("") if domain in self.textual else self.words["None"]

    def spelt(self, formula: Formula) -> str:
        formula = self.without_digits(formula)
        match formula:
            case Absent():
                return self.nan
            case Operation(Operator.DIVIDE, (first, *divisors)):
                dividend = self.operand(first, Precedence.PRODUCT)
                return self.operation(Operator.DIVIDE, [dividend, *map(self._divisor, divisors)])
            case Call(function, arguments):
                of_dates = self._domain_of(formula) is Domain.DATE
                if function is not Function.IF_MISSING:
                    return self.function(function, arguments, of_dates)
                if of_dates:
                    return self.first_known_day(arguments)
                *earlier, last = arguments
                first = reduce(lambda a, b: Call(function, (a, b)), earlier)
                return self.function(function, (first, last), of_dates)
        return super().spelt(formula)

    def operand(self, formula: Formula, precedence: int) -> str:
        return super().operand(self.without_digits(formula), precedence)

    def without_digits(self, formula: Formula) -> Formula:
        match formula:
            case Call(Function.ROUND, (_, _)):
                return scaled_rounding(formula)
        return formula

    def _divisor(self, formula: Formula) -> str:
        """Zero becomes NaN, so that the quotient is missing."""
        if isinstance(formula, Number):
            return self.formula(formula) if formula.value else self.nan
        return self.nan_if_zero(self.formula(formula))

    def nan_if_zero(self, code: str) -> str:
        return Group("(", [code, self.nan], self.words["or"], ")")

    def first_known_day(self, days: Sequence[Formula]) -> str:
        return Group("(", map(self.formula, days), self.words["or"], ")")

    def _domain_of(self, formula: Formula) -> Domain:
        return domain_of_formula(formula, self.chain.attribute)

    def definition(self, let: Let) -> str:
        """The value of a `let`, or of a formula or predicate inside a rule."""
        definition = let.definition
        if isinstance(definition, Condition):
            true, false = map(self.terms, self.chain.as_decision(let).conditions)
        elif isinstance(definition, Predicate):
            true, false = self._is(definition, True), self._is(definition, False)
        else:
            return self.formula(definition)
        cases = [(true, self.literal(True)), (false, self.literal(False))]
        return self.choice(cases, self.absent(Domain.BOOLEAN))

    def value(self, name: str) -> str:
        if isinstance(name, Inline) and name not in self.variable:
            return self.definition(name.as_let)
        return self.variable[name]

    def one_of(self, test: OneOf) -> Terms:
        predicate = _predicate_of(test.attribute)
        return self._is(predicate, test.values[0]) if predicate else super().one_of(test)

    def missing(self, test: Missing) -> Terms:
        if predicate := _predicate_of(test.attribute):
            operands = _operands_of(predicate)
        elif self.chain.attribute[test.attribute].is_list:
            operands = []
        else:
            return super().missing(test)
        if test.negated:
            return self._present(operands) or [self.literal(True)]
        each = [[self._is_missing(operand, negated=False)] for operand in operands]
        if len(each) > 1:
            return [self.any_of(each)]
        return each[0] if each else [self.never]

    def _is(self, predicate: Predicate, truth: Value) -> Terms:
        """Terms that hold where a predicate is known, and has this truth value."""
        if isinstance(predicate, Has):
            return [self.has(predicate, negated=not truth)]
        if isinstance(predicate, TextTest):
            guard = [] if truth else self._present(_operands_of(predicate))
            return [*guard, self.matches(predicate, negated=not truth)]
        left, right = predicate.left, predicate.right
        op = predicate.op if truth else predicate.op.negated
        domain = self._domain_of(left)
        by_days = domain is Domain.DATE and (isinstance(left, Call) or isinstance(right, Call))
        if by_days:
            left, right, domain = Call(Function.DAYS, (right, left)), Number(0), Domain.NUMBER
        fails_if_missing = domain is Domain.NUMBER and op is not Op.NE
        guards = [] if fails_if_missing else self._present(_variable_ones(left, right))
        # Python's reader tells this 0 from the 0.0 of a test on `days`.
        sides = [self.formula(left), self.literal(0) if by_days else self.formula(right)]
        return [*guards, self.relation(sides, op, domain)]

    def relation(self, sides: Sequence[str], op: Op, domain: Domain) -> str:
        """A comparison of two values. Only numbers may be missing."""
        return Group("", sides, {Op.EQ: self.words["=="], Op.NE: self.words["!="]}.get(op, op))

    def _present(self, operands: Sequence[Formula]) -> Terms:
        return [self._is_missing(operand, negated=True) for operand in operands]

    def _is_missing(self, operand: Formula, negated: bool) -> str:
        return self.is_missing(self.formula(operand), self._domain_of(operand), negated)


def _predicate_of(name: str) -> Predicate | None:
    if isinstance(name, Inline) and isinstance(name.definition, Predicate):
        return name.definition
    return None


def _operands_of(predicate: Predicate) -> list[Formula]:
    """Those that may be missing, and so make the predicate unknown."""
    if isinstance(predicate, Relation):
        return _variable_ones(predicate.left, predicate.right)
    return [Reference(predicate.attribute)] if isinstance(predicate, TextTest) else []


def _variable_ones(*formulas: Formula) -> list[Formula]:
    return [own for own in dict.fromkeys(formulas) if not isinstance(own, Number | Day)]
