"""`policy closest`: the scores of the rules, translated into formulas."""

import math
from collections.abc import Iterable

from sqlglot import exp

from rulebridge.formats.reading.draft import Outcome
from rulebridge.formats.reading.graded import NoSuchFormula, not_a_distance, read_score
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.decisions import Decisions, class_in
from rulebridge.formats.sql.reader.forms import choices
from rulebridge.formats.sql.reader.nodes import Node, Refused, arguments, bare, numeric, operands
from rulebridge.formats.sql.reader.scores import Contest
from rulebridge.formats.sql.reader.values import Cell
from rulebridge.formats.sql.vocabulary import negligible
from rulebridge.model import Domain, Similarity
from rulebridge.model.formulas import (
    Call,
    Choice,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Reference,
    Replaced,
)
from rulebridge.model.tidy import tidy

_OPERATORS = {exp.Sub: Operator.SUBTRACT, exp.Mul: Operator.MULTIPLY}
_FUNCTIONS = {exp.Abs: Function.ABS, exp.Least: Function.MIN, exp.Greatest: Function.MAX}


def read_graded(
    contest: Contest, conditions: Conditions, decisions: Decisions
) -> list[tuple[Similarity | None, Outcome]]:
    """The rules and then, without a similarity, the default."""

    def read(score: Node) -> Similarity | None:
        if numeric(score) == 0:
            return None
        try:
            return read_score(_formula(score, conditions))
        except NoSuchFormula as error:
            raise Refused(error.origin, *error.args) from None

    entries = contest.entries(read, lambda similarity: similarity)
    found = []
    for entry in entries:
        node = entry.copies[-1][0]
        if entry.score is None and entry is not entries[-1]:
            help = "put it last, with the lowest priority if it has one"
            raise Refused(node, "the default would win a tie with a rule", help)
        ends = [*(copy for copy, _ in entry.copies[:-1]), entry.answer]
        if not (outcome := decisions.outcome(class_in(entry.answer), node, *ends)):
            raise Refused(entry.answer, "this score has no class", "give it one, or delete it")
        found.append((entry.score, outcome))
    return found


def _formula(node: Node, conditions: Conditions) -> Formula:
    def each(nodes: Iterable[Node]) -> tuple[Formula, ...]:
        return tuple(_formula(part, conditions) for part in nodes)

    node = bare(node)
    kind = type(node)
    if (number := numeric(node)) is not None:
        return Number(number, origin=node)
    if kind is exp.Div:
        return _quotient(node, conditions)
    # MySQL's exports read a column as `x + 0e0`.
    if kind is exp.Add and numeric(node.expression) is None:
        return Operation(Operator.ADD, each(_addends(node)), origin=node)
    if kind in _OPERATORS:
        return Operation(_OPERATORS[kind], each(arguments(node)), origin=node)
    if kind in _FUNCTIONS:
        return Call(_FUNCTIONS[kind], each(operands(node, kind)), origin=node)
    if kind is exp.Coalesce and type(bare(node.this)) is exp.Nullif and len(node.expressions) == 1:
        operand, old, new = each([*arguments(bare(node.this)), *node.expressions])
        return Replaced(operand, old, new, origin=node)
    if found := choices(node):
        whens, otherwise = found
        if otherwise is None:
            raise not_a_distance(node, "an ELSE")
        tests = [tidy(conditions.when(when, node)) for when, _ in whens]
        cases = zip(tests, each(then for _, then in whens), strict=True)
        return Choice(tuple(cases), _formula(otherwise, conditions), origin=node)
    (_, cell), *others = conditions.cases(node)
    if others or not isinstance(cell, Cell) or cell.domain not in (None, Domain.NUMBER):
        raise not_a_distance(node, "a column of numbers")
    return Reference(cell.name, origin=node)


def _addends(node: Node) -> list[Node]:
    """The terms of a sum that is taken from the left. It may be too long for recursion."""
    later = []
    while type(node) is exp.Add:
        later.append(node.expression)
        node = bare(node.this)
    return [node, *reversed(later)]


def _quotient(node: Node, conditions: Conditions) -> Formula:
    divisor = numeric(node.expression)
    if isinstance(divisor, int):
        message = "some databases drop the remainder when they divide by a whole number"
        raise Refused(node.expression, message, "write it with a decimal point")
    if divisor is None or not math.isfinite(divisor):
        raise not_a_distance(node.expression, "a finite number")
    signed = bare(node.this)
    is_negative = type(signed) is exp.Neg
    dividend = _formula(signed.this if is_negative else signed, conditions)
    # PostgreSQL's exports keep a quotient from underflowing, which changes no result.
    least = Number(negligible(divisor))
    match dividend:
        case Replaced(Call(Function.MAX, (inner, bound)), old, Number(0)) if bound == old == least:
            dividend = inner
    if is_negative:
        dividend = Negative(dividend, origin=signed)
    parts = dividend, Number(divisor, origin=node.expression)
    return Operation(Operator.DIVIDE, parts, origin=node)
