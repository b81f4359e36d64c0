"""Turning another language's arithmetic and comparisons into formulas and tests.

A reader builds each expression from the bottom up with these functions. They give the meaning of
rule text: a missing operand, or a divisor of zero, makes a result missing and a test unknown. Where
its language differs, the reader says so with `missing` and `divisors`.

A `Choice` may stand in any formula, and `Absent` is a missing value of any type. The draft gives
each choice a step of its own, and settles the types.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.columns import is_finite
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.language.formulas import MAX_DEPTH, MAX_OPERANDS
from rulebridge.language.printer import print_inline
from rulebridge.model import (
    NO_NUMBER,
    And,
    AtLeast,
    Compare,
    Condition,
    Domain,
    Has,
    Inline,
    Kind,
    Missing,
    OneOf,
    Op,
    Or,
    Predicate,
    Relation,
    Test,
    TextMatch,
    TextTest,
    Value,
    canonical,
    conjuncts,
    domain_of,
    map_tests,
)
from rulebridge.model.formulas import (
    Absent,
    Call,
    Choice,
    Day,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Reference,
    extended,
    inner_formulas,
    parts_of,
)
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, both, either, negation, tidy

#: A formula, or a constant of any type. A `Reference` may name text or a boolean too.
Operand = Formula | Value

UNKNOWN = Truth(NEVER, NEVER)
#: For a language's `x ** 2`.
SQUARE_CAVEAT = "a square is read as a product, which may differ in the last digit"


def operation(left: Operand, operator: Operator, right: Operand) -> Formula:
    first, second = formula_of(left), formula_of(right)
    return Absent() if Absent() in (first, second) else _limited(extended(first, operator, second))


def negative(operand: Operand) -> Formula:
    formula = formula_of(operand)
    if isinstance(formula, Number):
        return formula_of(-formula.value)
    return formula if isinstance(formula, Absent) else _limited(Negative(formula))


def call(function: Function, *operands: Operand) -> Formula:
    arguments = tuple(map(formula_of, operands))
    if function is Function.IF_MISSING:
        arguments = tuple(own for own in arguments if not isinstance(own, Absent))
    if not arguments or Absent() in arguments:
        return Absent()
    if function.picks_an_argument and len(arguments) == 1:
        return arguments[0]
    if function is Function.IF_MISSING and len(arguments) > 2:
        arguments = (call(function, *arguments[:-1]), arguments[-1])
    return _limited(Call(function, arguments))


def ceiling(operand: Operand) -> Formula:
    return negative(call(Function.FLOOR, negative(operand)))


def truncated(operand: Operand) -> Formula:
    """Rounded towards zero."""
    above = call(Function.FLOOR, call(Function.MAX, operand, 0))
    below = call(Function.FLOOR, call(Function.MAX, negative(operand), 0))
    return operation(above, Operator.SUBTRACT, below)


def half_to_even(operand: Operand) -> Formula:
    """Rounded to a whole number. Rule text takes a half away from zero instead."""
    nearest = call(Function.ROUND, operand)
    gap = call(Function.ABS, operation(operand, Operator.SUBTRACT, nearest))
    pairs = call(Function.ROUND, operation(operand, Operator.DIVIDE, 2))
    return choice(compare(gap, Op.EQ, 0.5).true, operation(2, Operator.MULTIPLY, pairs), nearest)


def choice(condition: Condition, then: Operand, otherwise: Operand) -> Formula:
    """A number or a date that depends on a condition."""
    first, last = formula_of(then), formula_of(otherwise)
    if (condition := tidy(condition)) in (ALWAYS, NEVER):
        return first if condition == ALWAYS else last
    if isinstance(last, Choice):
        return Choice(((condition, first), *last.cases), last.otherwise)
    return Choice(((condition, first),), last)


def _limited(formula: Formula) -> Formula:
    """Parts that are used twice could otherwise double a formula's size at each step."""
    operands, depth, level = 0, 0, [formula]
    while level:
        operands += sum(not inner_formulas(own) for own in level)
        level, depth = [inner for own in level for inner in inner_formulas(own)], depth + 1
        if operands + len(level) > MAX_OPERANDS or depth > MAX_DEPTH + 1:
            message = f"this formula has more than {MAX_OPERANDS} operands or {MAX_DEPTH} levels"
            raise Misfit(message, "give its parts names of their own")
    return formula


def formula_of(operand: Operand) -> Formula:
    """Text that spells a day counts as a date."""
    if isinstance(operand, Formula):
        return operand
    value = as_domain(operand, Domain.DATE)
    if isinstance(value, date):
        return Day(value)
    if isinstance(value, str | bool) or not is_finite(value):
        message = f"{quote(value)} is neither a finite number nor a date"
        raise Misfit(message, "a formula can work only on those")
    number = canonical(value)
    assert isinstance(number, int | float)
    return Number(number)


def constant_in(operand: Operand) -> Value | None:
    if isinstance(operand, Number | Day):
        return operand.value
    return None if isinstance(operand, Formula) else operand


def value_of(operand: Operand) -> Value:
    """What an `Outcome` holds for an answer or an output: a constant or an `Inline`."""
    value = constant_in(operand)
    return inline(formula_of(operand)) if value is None else value


def attribute_of(formula: Formula) -> str:
    """The name under which a test can have the formula's value."""
    return formula.attribute if isinstance(formula, Reference) else inline(formula)


def inline(definition: Formula | Predicate) -> Inline:
    """Whether a formula gives a number is left for the draft to find out."""
    if isinstance(definition, Absent):
        return NO_NUMBER
    kind = Kind.BOOLEAN if isinstance(definition, Predicate) else Kind.NUMBER
    parts = (part for formula in formulas_in(definition) for part in parts_of(formula))
    if any(isinstance(part, Choice) for part in parts):
        return Inline("a formula", definition, kind)
    return Inline(print_inline(definition), definition, kind)


def formulas_in(definition: Formula | Predicate) -> tuple[Formula, ...]:
    if isinstance(definition, TextTest | Has):
        return (Reference(definition.attribute),)
    if isinstance(definition, Relation):
        return definition.left, definition.right
    return (definition,)


def map_names(
    definition: Formula | Predicate, change: Callable[[Reference | Choice], str]
) -> Formula | Predicate:
    """With another name in place of each name and each choice."""

    def mapped(formula: Formula) -> Formula:
        match formula:
            case Reference() | Choice():
                return Reference(change(formula))
            case Negative(operand):
                return Negative(mapped(operand))
            case Operation(operator, operands):
                return Operation(operator, tuple(map(mapped, operands)))
            case Call(function, arguments):
                return Call(function, tuple(map(mapped, arguments)))
        return formula

    if isinstance(definition, TextTest | Has):
        return replace(definition, attribute=change(Reference(definition.attribute)))
    if isinstance(definition, Relation):
        return Relation(mapped(definition.left), definition.op, mapped(definition.right))
    return mapped(definition)


def compare(left: Operand, op: Op, right: Operand) -> Truth:
    if Absent() in (left, right):
        return UNKNOWN
    first, second = constant_in(left), constant_in(right)
    if first is None and second is None:
        return _holds(Relation(formula_of(left), op, formula_of(right)))
    if second is None:
        return compare(right, op.mirrored, left)
    if first is None:
        return Truth.of(Compare(attribute_of(formula_of(left)), op, second))
    first, second = as_domain(first, Domain.DATE), as_domain(second, Domain.DATE)
    is_text = {domain_of(first), domain_of(second)} <= {Domain.TEXT, Domain.DATE}
    if is_text and op in (Op.EQ, Op.NE):
        return Truth.constant(op.holds(first, second))
    if domain_of(first) is not domain_of(second) or isinstance(first, str):
        message = f"{quote(first)} and {quote(second)} cannot be compared with {quote(op)}"
        raise Misfit(message, "compare two numbers or two dates")
    return Truth.constant(op.holds(canonical(first), canonical(second)))


def text_test(operand: Operand, match: TextMatch, text: str) -> Truth:
    if isinstance(operand, Absent):
        return UNKNOWN
    if isinstance(operand, str):
        return Truth.constant(match.holds(operand, text))
    if not isinstance(operand, Reference):
        raise Misfit(f"`{match}` is asked of something that is not text", "ask it of a column")
    if not text:
        return Truth(Missing(operand.attribute, negated=True), NEVER)
    return _holds(TextTest(operand.attribute, match, text))


def has(name: str, value: Value) -> Truth:
    return _holds(Has(name, value))


def _holds(predicate: Predicate) -> Truth:
    return Truth.of(Compare(inline(predicate), Op.EQ, True))


def missing(operand: Operand) -> Condition:
    if isinstance(operand, Absent) or constant_in(operand) is not None:
        return always_if(isinstance(operand, Absent))
    return Missing(attribute_of(formula_of(operand)))


def divisors(formula: Formula) -> Iterator[Formula]:
    """Those that may be zero, for a language in which that is an error."""
    for part in parts_of(formula):
        if isinstance(part, Operation) and part.operator is Operator.DIVIDE:
            yield from (own for own in part.operands[1:] if not constant_in(own))
        elif isinstance(part, Choice):
            for own in (*(value for _, value in part.cases), part.otherwise):
                yield from divisors(own)


def is_kept_positive(operand: Operand) -> bool:
    """Whether it is like `max(income, 1)`, the usual guard on a divisor."""
    match operand:
        case Call(Function.MAX, bounds):
            return any(isinstance(own, Number) and own.value > 0 for own in bounds)
    return False


def with_plain_formulas(condition: Condition) -> Condition:
    """With its tests on formulas as a person would write them."""
    return without_guards(tidy(map_tests(tidy(condition), _plain_test)))


def _plain_test(test: Test) -> Condition:
    name = test.attribute
    if isinstance(name, Inline) and isinstance(name.definition, Predicate):
        return _on_predicate(test, name.definition)
    return test


def _on_predicate(test: Test, predicate: Predicate) -> Condition:
    """A test of whether a predicate is true, false or unknown, as a person would write it."""
    if isinstance(test, Missing):
        operands = () if isinstance(predicate, Has) else formulas_in(predicate)
        unknown = either(map(missing, operands))
        return negation(unknown) if test.negated else unknown
    is_false = tidy(test) in (OneOf(test.attribute, (True,), True), OneOf(test.attribute, (False,)))
    if is_false and isinstance(predicate, Relation):
        return _holds(replace(predicate, op=predicate.op.negated)).true
    return test


def without_guards(condition: Condition, *known: Formula) -> Condition:
    """A tidy condition without the guards that its formulas imply. Those `known` have a value."""
    if isinstance(condition, Or):
        return either(without_guards(part, *known) for part in condition.parts)
    if isinstance(condition, AtLeast):
        members = (
            replace(m, condition=without_guards(m.condition, *known)) for m in condition.members
        )
        return replace(condition, members=tuple(members))
    parts = conjuncts(condition)
    guards = {guard for formula in known for guard in (_present(formula), *_guards(formula))}
    for part in parts:
        if not isinstance(part, Test) or not isinstance(part.attribute, Inline):
            continue
        if isinstance(part, Missing) and not part.negated:
            continue
        definition = part.attribute.definition
        for formula in formulas_in(definition):
            guards.update(_guards(formula))
            if isinstance(definition, Predicate):
                guards.add(_present(formula))
    kept = (part for part in parts if not (isinstance(part, Test) and part in guards))
    return both(without_guards(p, *known) if isinstance(p, And | Or | AtLeast) else p for p in kept)


def _present(formula: Formula) -> Condition:
    return negation(missing(formula))


def _guards(formula: Formula) -> Iterator[Condition]:
    """Tests on its parts that hold wherever a formula has a value."""
    if isinstance(formula, Call) and formula.function is Function.IF_MISSING:
        return
    for position, inner in enumerate(inner_formulas(formula)):
        yield _present(inner)
        yield from _guards(inner)
        if position and isinstance(formula, Operation) and formula.operator is Operator.DIVIDE:
            yield tidy(compare(inner, Op.NE, 0).true)
