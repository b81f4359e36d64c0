"""A formula: from its lark tree to the AST, with its types checked."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, count, quote, suggest
from rulebridge.language.printer import print_formula
from rulebridge.language.scope import NOUNS, Scope
from rulebridge.language.spelling import Misspelt, read
from rulebridge.language.tokens import Node, items_in, whole_span
from rulebridge.model import Domain, Inline, Kind, Value, domain_of
from rulebridge.model.formulas import (
    Call,
    Day,
    Formula,
    Function,
    Negative,
    Number,
    Operator,
    Reference,
    extended,
    inner_formulas,
)

#: How many operations may stand inside one another, and how many operands a formula may have.
MAX_DEPTH, MAX_OPERANDS = 60, 400
MAX_DIGITS = 15

#: How each function is called, and the least and most arguments that it takes.
_FUNCTIONS = {
    Function.ABS: ("abs(x)", 1, 1),
    Function.MIN: ("min(a, b)", 2, 100),
    Function.MAX: ("max(a, b)", 2, 100),
    Function.FLOOR: ("floor(x)", 1, 1),
    Function.ROUND: ("round(x, 2)", 1, 2),
    Function.DAYS: ("days(ordered, shipped)", 2, 2),
    Function.YEARS: ("years(born, applied)", 2, 2),
    Function.IF_MISSING: ("if_missing(x, 0)", 2, 2),
}
_INSTEAD = {
    "logistic": "it stands only in a line like `probability bad = logistic(score / 20)`",
    **dict.fromkeys(["ceil", "ceiling"], "write `-floor(-x)`"),
    **dict.fromkeys(["coalesce", "ifnull", "nvl"], "write `if_missing(x, 0)`"),
    **dict.fromkeys(["pow", "power"], "multiply it out, like `x * x`"),
    **dict.fromkeys(["today", "now"], "pass the date as a column, so that answers can be repeated"),
}
#: Stands in for a formula with a mistake.
MISTAKE = Reference("")


class _TooLarge(Exception):
    pass


def bind_formula(node: Node | Token, scope: Scope, domain: Domain) -> Formula:
    """`domain` is what it must give: a number or a date."""
    try:
        return _Formula(scope).bind(node, domain, 0)
    except _TooLarge:
        message = f"this formula has more than {MAX_OPERANDS} operands or {MAX_DEPTH} levels"
        scope.add(Diagnostic("too-deep", message, whole_span(node), "give its parts `let` lines"))
        return MISTAKE


def bind_amount(node: Node | Token, scope: Scope, domain: Domain) -> Value:
    """A constant, or else the `Inline` that stands for the formula."""
    formula = bind_formula(node, scope, domain)
    return formula.value if isinstance(formula, Number | Day) else inline_of(formula, domain)


def inline_of(formula: Formula, domain: Domain = Domain.NUMBER) -> Inline:
    return Inline(print_formula(formula), formula, Kind(domain.value))


def common_domain(nodes: Sequence[Node | Token], scope: Scope) -> Domain:
    """Whether formulas that must be of one type are dates or numbers. The first to show it wins."""
    waiting = list(reversed(nodes))
    while waiting:
        node = waiting.pop()
        if isinstance(node, Token):
            if domain := _domain_of_token(node, scope):
                return Domain.DATE if domain is Domain.DATE else Domain.NUMBER
        elif node.data == "group" or (node.data == "call" and _picks_an_argument(node)):
            waiting += reversed(items_in(node))
        else:
            break
    return Domain.NUMBER


def quietly_read(token: Token) -> Value | None:
    """For a look at a token whose mistakes are reported when it is bound."""
    try:
        return None if token.type == "MISSING" else read(token)
    except Misspelt:
        return None


def is_quoted_constant(token: Token) -> bool:
    """`"18"` is more likely a number in needless quotes than the name of a column."""
    with suppress(Misspelt):
        return token.type == "STRING" and not isinstance(read(token[1:-1] or "x"), str)
    return False


def _domain_of_token(token: Token, scope: Scope) -> Domain | None:
    value = quietly_read(token)
    if not isinstance(value, str):
        return None if value is None else domain_of(value)
    if attribute := scope.type_of(value):
        return attribute.domain
    return Domain.DATE if not scope.columns_are_declared and value in scope.dates else None


def _picks_an_argument(call: Node) -> bool:
    name = call.children[0].lower()
    return name in _FUNCTIONS and Function(name).picks_an_argument


class _Formula:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._operands = 0

    def bind(self, node: Node | Token, domain: Domain, depth: int) -> Formula:
        self._operands += isinstance(node, Token)
        if depth > MAX_DEPTH or self._operands > MAX_OPERANDS:
            raise _TooLarge
        if isinstance(node, Token):
            return self._atom(node, domain)
        if node.data == "group":
            return self.bind(node.children[1], domain, depth + 1)
        if node.data == "call":
            return self._call(node, domain, depth)
        if domain is not Domain.NUMBER:
            return self._wrong_type(node, "arithmetic gives a number", domain)
        if node.data == "arithmetic":
            return self._arithmetic(node, depth)
        operand = self.bind(node.children[1], domain, depth + 1)
        return Number(-operand.value) if isinstance(operand, Number) else Negative(operand)

    def _atom(self, token: Token, domain: Domain) -> Formula:
        scope = self._scope
        value = scope.name(token) if token.type == "NAME" else scope.value(token)
        if value is None:
            return MISTAKE
        if not isinstance(value, str) or (is_quoted_constant(token) and not scope.type_of(value)):
            if domain_of(value) is not domain:
                scope.report_domain("this must be", domain, value, token)
            elif isinstance(value, date):
                return Day(value)
            elif not isinstance(value, str):
                return Number(value)
            return MISTAKE
        name = scope.attribute(token)
        attribute = None if name is None else scope.imply(name, domain)
        if attribute is not None and attribute.is_list:
            return self._wrong_type(token, f"{quote(name)} is a list", domain)
        if attribute is not None and attribute.kind != domain.value:
            held = (
                "one of the values that it lists" if attribute.values else NOUNS[attribute.domain]
            )
            return self._wrong_type(token, f"{quote(name)} holds {held}", domain)
        return Reference(name or "")

    def _arithmetic(self, node: Node, depth: int) -> Formula:
        signs = [Operator(sign) for sign in node.children[1::2]]
        operands = [self.bind(own, Domain.NUMBER, depth + 1) for own in node.children[::2]]
        terms, joins = [operands[0]], []
        for sign, operand in zip(signs, operands[1:], strict=True):
            if sign in "*/":
                terms[-1] = extended(terms[-1], sign, operand)
            else:
                joins.append(sign)
                terms.append(operand)
        formula = terms[0]
        for sign, term in zip(joins, terms[1:], strict=True):
            formula = extended(formula, sign, term)
        if _depth(formula) > MAX_DEPTH:
            raise _TooLarge
        return formula

    def _call(self, node: Node, domain: Domain, depth: int) -> Formula:
        token, nodes = node.children[0], items_in(node)
        if (word := token.lower()) not in _FUNCTIONS:
            help = _INSTEAD.get(word) or suggest(word, map(str, _FUNCTIONS), "functions")
            self._scope.report(
                "unknown-function", f"there is no function {quote(token)}", help, token
            )
            return MISTAKE
        function = Function(word)
        form, least, most = _FUNCTIONS[function]
        if not least <= len(nodes) <= most:
            wanted = str(least) if least == most else f"{least} to {most}"
            message = f"{quote(token)} has {count(len(nodes), 'argument')}, but takes {wanted}"
            self._scope.report("bad-call", message, f"write it like `{form}`", token)
            return MISTAKE
        if not function.picks_an_argument:
            if domain is not Domain.NUMBER:
                return self._wrong_type(node, f"{quote(token)} gives a number", domain)
            domain = Domain.DATE if function in (Function.DAYS, Function.YEARS) else domain
        arguments = tuple(self.bind(own, domain, depth + 1) for own in nodes)
        if function is Function.ROUND and len(nodes) == 2 and not _is_digits(arguments[1]):
            message = f"the digits must be a whole number from -{MAX_DIGITS} to {MAX_DIGITS}"
            self._scope.add(
                Diagnostic("bad-call", message, whole_span(nodes[1]), f"write it like `{form}`")
            )
            return MISTAKE
        return Call(function, arguments)

    def _wrong_type(self, node: Node | Token, cause: str, domain: Domain) -> Formula:
        help = (
            "`days(a, b)` and `years(a, b)` make a number of two dates, and a decision under "
            "`target NAME: number` makes one of anything else"
        )
        message = f"{cause}, where {NOUNS[domain]} should be"
        self._scope.add(Diagnostic("wrong-type", message, whole_span(node), help))
        return MISTAKE


def _depth(formula: Formula) -> int:
    depth, level = 0, [formula]
    while level := [inner for own in level for inner in inner_formulas(own)]:
        depth += 1
    return depth


def _is_digits(formula: Formula) -> bool:
    return isinstance(formula, Number) and formula.value in range(-MAX_DIGITS, MAX_DIGITS + 1)
