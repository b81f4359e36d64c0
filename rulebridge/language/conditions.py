"""The condition of a rule, plain or graded: from its lark tree to the AST."""

import re
from fractions import Fraction

from lark import Token

from rulebridge._support.diagnostics import quote
from rulebridge.language.comparisons import MISTAKE, TESTS, with_constant
from rulebridge.language.scope import Scope
from rulebridge.language.tokens import Node, edge
from rulebridge.model import (
    And,
    AtLeast,
    Compare,
    Condition,
    Inline,
    Like,
    Member,
    Missing,
    Not,
    Op,
    Or,
    Trait,
    tests_in,
)

#: How many connectives may stand inside one another.
MAX_DEPTH = 40
#: Totals stay within the 32-bit integers of every SQL engine.
MAX_TOTAL_WEIGHT = 2**31 - 1


def is_condition(node: Node | Token) -> bool:
    """Anything else after `let NAME =` is a formula."""
    connectives = ("negation", "unknown", "at_least", "all_of", "any_of")
    return not isinstance(node, Token) and (node.data in TESTS or node.data in connectives)


def bind_condition(node: Node, scope: Scope, depth: int = 0) -> Condition:
    if depth > MAX_DEPTH:
        scope.report(
            "too-deep",
            f"this condition is nested more than {MAX_DEPTH} levels deep",
            "split it into several rules",
            edge(node, 0),
        )
        return MISTAKE
    parts = node.children
    if node.data in TESTS:
        return TESTS[node.data](scope, *parts)
    match node.data:
        case "negation":
            return Not(bind_condition(parts[1], scope, depth + 1))
        case "unknown":
            return _unknown(scope, bind_condition(parts[0], scope, depth + 1), *parts[1:3])
        case "at_least":
            return _at_least(scope, parts[2], parts[4:], depth)
        case _:
            connective = And if node.data == "all_of" else Or
            return connective(tuple(bind_condition(part, scope, depth + 1) for part in parts))


def _unknown(scope: Scope, test: Condition, keyword: Token, negation: Token | None) -> Condition:
    """`(debt > income) is missing`."""
    if isinstance(test, Compare) and isinstance(test.attribute, Inline) and test.value is True:
        return Missing(test.attribute, negated=negation is not None)
    if test is not MISTAKE:
        help = "ask it of the column, or give the condition a name with `let`"
        scope.report(
            "wrong-type", "this condition cannot be asked whether it is missing", help, keyword
        )
    return MISTAKE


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
            test = with_constant(scope, scope.attribute(column), Op.EQ, sign, value)
            traits.append(_trait(scope, test, 1, column, seen))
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
