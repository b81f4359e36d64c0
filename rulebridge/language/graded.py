"""The `like` and `exemplar` rules of `policy closest`: from their lark trees to the AST."""

import re
from fractions import Fraction

from lark import Token

from rulebridge._support.diagnostics import quote
from rulebridge.language.conditions import (
    MAX_TOTAL_WEIGHT,
    bind_compare,
    bind_condition,
    bind_whole,
)
from rulebridge.language.scope import Scope
from rulebridge.language.tokens import Node, edge
from rulebridge.model import And, AtLeast, Condition, Like, Missing, Not, Or, Trait, tests_in

# Six digits keep every product with a total weight exact in a double.
_THRESHOLD = re.compile(r"[0-9]{1,6}(/[1-9][0-9]{0,5}|/1000000)?|[01]?\.[0-9]{1,6}")


def bind_like(node: Node, scope: Scope) -> Like:
    keyword, _, *members, _, threshold = node.children
    seen: set[str] = set()
    traits = []
    for part, token in (member.children for member in members):
        weight: int | None = 1
        if token is not None:
            weight = None if token.lower() == "required" else bind_whole(scope, token)
        traits.append(_trait(scope, bind_condition(part, scope, 1), weight, edge(part, 0), seen))
    if sum(trait.weight or 0 for trait in traits) > MAX_TOTAL_WEIGHT:
        message = f"these weights add up to more than {MAX_TOTAL_WEIGHT:,}"
        scope.report("bad-weight", message, "use smaller weights", keyword)
    return Like(tuple(traits), Fraction(1) if threshold is None else _threshold(scope, threshold))


def bind_exemplar(node: Node, scope: Scope) -> Like:
    seen: set[str] = set()
    traits = []
    for column, sign, value in (cell.children for cell in node.children[1:]):
        if sign == "=":
            traits.append(_trait(scope, bind_compare(scope, column, sign, value), 1, column, seen))
        else:
            help = "give each column a value with `=`, or write a rule with `if like (..)`"
            scope.report("bad-operator", "an exemplar is one case, not a condition", help, sign)
    return Like(tuple(traits), exemplar=True)


def _trait(
    scope: Scope, condition: Condition, weight: int | None, at: Token, seen: set[str]
) -> Trait:
    tests = list(tests_in(condition))
    names = {test.attribute for test in tests} - {""}
    if len(names) > 1 or _counts_members(condition):
        message = "a member of `like` tests one column, without `at least`"
        scope.report("bad-member", message, "make it several members, with commas between", at)
    elif names & seen:
        help = "join the two, like `2 < x < 5` or `x in {a, b}`"
        scope.report("duplicate", f"{quote(*names)} has two members in this rule", help, at)
    elif names and weight is not None and not any(isinstance(test, Missing) for test in tests):
        scope.require_range(tests[0].attribute, at)
    seen |= names
    return Trait(condition, weight)


def _counts_members(condition: Condition) -> bool:
    match condition:
        case And(parts) | Or(parts):
            return any(map(_counts_members, parts))
        case Not(part):
            return _counts_members(part)
    return isinstance(condition, AtLeast)


def _threshold(scope: Scope, token: Token) -> Fraction:
    if _THRESHOLD.fullmatch(token) and Fraction(token) <= 1:
        return Fraction(token)
    help = "write a share from 0 to 1 with up to six digits, like `2/3` or `0.75`"
    scope.report("bad-threshold", f"{quote(token)} is not a threshold", help, token)
    return Fraction(1)
