"""The condition of a rule: from its lark tree to the AST."""

from lark import Token

from rulebridge._support.diagnostics import quote
from rulebridge.language.scope import Scope
from rulebridge.language.tokens import Node, edge
from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    OneOf,
    Op,
    Or,
)

#: How many connectives may stand inside one another.
MAX_DEPTH = 40
#: Totals stay within the 32-bit integers of every SQL engine.
MAX_TOTAL_WEIGHT = 2**31 - 1

_MEANT = {
    "==": "=",
    "<>": "!=",
    "=<": "<=",
    "=>": ">=",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "=!": "!=",
}
_OPS = {op.value: op for op in Op}
#: Stands in for a condition with a mistake, so that the rest of the file is still checked.
_MISTAKE = Or(())


def bind_condition(node: Node, scope: Scope, depth: int = 0) -> Condition:
    if depth > MAX_DEPTH:
        scope.report(
            "too-deep",
            f"this condition is nested more than {MAX_DEPTH} levels deep",
            "split it into several rules",
            edge(node, 0),
        )
        return _MISTAKE
    parts = node.children
    match node.data:
        case "compare":
            return bind_compare(scope, *parts)
        case "between":
            return _between(scope, *parts)
        case "one_of":
            return _one_of(scope, parts[0], parts[3], negated=parts[1] is not None)
        case "missing":
            return Missing(scope.attribute(parts[0]) or "", negated=parts[2] is not None)
        case "negation":
            return Not(bind_condition(parts[1], scope, depth + 1))
        case "at_least":
            return _at_least(scope, parts[2], parts[4:], depth)
        case _:
            connective = And if node.data == "all_of" else Or
            return connective(tuple(bind_condition(part, scope, depth + 1) for part in parts))


def _operator(scope: Scope, token: Token) -> Op | None:
    if token not in _OPS:
        help = "use one of `=`, `!=`, `<`, `<=`, `>`, `>=`"
        if token in _MEANT:
            help = f"write `{_MEANT[token]}`"
        scope.report("bad-operator", f"{quote(token)} is not a comparison", help, token)
    return _OPS.get(token)


def bind_compare(scope: Scope, column: Token, sign: Token, literal: Token) -> Condition:
    name, op = scope.attribute(column), _operator(scope, sign)
    value = scope.value_of(name, literal)
    if name is None or op is None or value is None:
        return _MISTAKE
    if op not in (Op.EQ, Op.NE):
        scope.require_order(name, sign, literal)
    return Compare(name, op, value)


def _between(
    scope: Scope, start: Token, first: Token, column: Token, second: Token, end: Token
) -> Condition:
    name, low_op, high_op = (
        scope.attribute(column),
        _operator(scope, first),
        _operator(scope, second),
    )
    low, high = scope.value_of(name, start), scope.value_of(name, end)
    if name is None or low_op is None or high_op is None or low is None or high is None:
        return _MISTAKE
    if not {low_op, high_op} <= {Op.LT, Op.LE}:
        scope.report(
            "bad-range",
            "a range goes from low to high, with `<` or `<=` on both sides",
            "write it like `18 <= age < 30`",
            start,
            end,
        )
    scope.require_order(name, second, end)
    return Between(name, low, low_op, high_op, high)


def _one_of(scope: Scope, column: Token, members: Node, *, negated: bool) -> Condition:
    name = scope.attribute(column)
    brace, *tokens = members.children
    if not tokens:
        scope.report("empty-set", "this set is empty", "list at least one value", brace)
    values = [scope.value_of(name, token) for token in tokens]
    return OneOf(name or "", tuple(value for value in values if value is not None), negated)


def _at_least(scope: Scope, number: Token, nodes: list[Node], depth: int) -> Condition:
    needed = bind_whole(scope, number)
    members = tuple(
        Member(
            bind_condition(part, scope, depth + 1),
            1 if weight is None else bind_whole(scope, weight),
        )
        for part, weight in (node.children for node in nodes)
    )
    total = sum(member.weight for member in members)
    if total > MAX_TOTAL_WEIGHT:
        message = f"these weights add up to more than {MAX_TOTAL_WEIGHT:,}"
        scope.report("bad-weight", message, "use smaller weights", number)
    elif needed > total:
        message = f"{needed} can never be reached: the members add up to {total}"
        scope.report("bad-weight", message, "lower the number, or add members", number)
    return AtLeast(needed, members)


def bind_whole(scope: Scope, token: Token) -> int:
    value = scope.value(token)
    if type(value) is int and value > 0:
        return value
    if value is not None:
        message = f"{quote(token)} is not a whole number above 0"
        scope.report("bad-weight", message, "scale the weights up: 0.5 and 1 become 1 and 2", token)
    return 1
