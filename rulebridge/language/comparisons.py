"""One test of a condition: from its lark tree to the AST. Here a word becomes a name or a value."""

from collections.abc import Callable, Mapping

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, quote
from rulebridge.language.formulas import (
    bind_formula,
    common_domain,
    inline_of,
    is_quoted_constant,
    quietly_read,
)
from rulebridge.language.printer import print_formula, print_has, print_inline
from rulebridge.language.scope import NOUNS, Scope
from rulebridge.language.spelling import spell, spell_reference
from rulebridge.language.tokens import Node, edge, whole_span
from rulebridge.model import (
    And,
    Between,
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
    Relation,
    TextMatch,
    TextTest,
)
from rulebridge.model.derived import Predicate
from rulebridge.model.formulas import Day, Formula, Number, Reference

Side = Node | Token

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
MISTAKE = Or(())


def _operator(scope: Scope, token: Token) -> Op | None:
    if token not in _OPS:
        help = "use one of `=`, `!=`, `<`, `<=`, `>`, `>=`"
        if token in _MEANT:
            help = f"write `{_MEANT[token]}`"
        scope.report("bad-operator", f"{quote(token)} is not a comparison", help, token)
    return _OPS.get(token)


def _compare(scope: Scope, left: Side, sign: Token, right: Side) -> Condition:
    op = _operator(scope, sign)
    if _is_constant(left) and not _is_constant(right):
        return _compared(scope, right, op and op.mirrored, sign, left)
    return _compared(scope, left, op, sign, right)


def _is_constant(side: Side) -> bool:
    return isinstance(side, Token) and not isinstance(quietly_read(side), str | None)


def _compared(scope: Scope, left: Side, op: Op | None, sign: Token, right: Side) -> Condition:
    left, right = _unbracketed(left), _unbracketed(right)
    if isinstance(left, Token) and isinstance(right, Token):
        name = _single(scope, left)
        if name is None or op is None or not _is_name(scope, right, name, op):
            return with_constant(scope, name, op, sign, right)
        if _holds_text(scope, name, op, right):
            return _two_texts(scope, left, op, sign, right)
    domain = common_domain([left, right], scope)
    first, second = bind_formula(left, scope, domain), bind_formula(right, scope, domain)
    if op is None:
        return MISTAKE
    if isinstance(first, Number | Day):
        first, op, second = second, op.mirrored, first
    if isinstance(second, Number | Day):
        return Compare(_name_of(scope, first, domain), op, second.value)
    written = print_formula(second)
    if isinstance(second, Reference) and op in (Op.EQ, Op.NE):
        written = spell_reference(second.attribute, quoted=not _are_words(left, right))
    return _holds(scope, f"{print_formula(first)} {op} {written}", Relation(first, op, second))


def _unbracketed(side: Side) -> Side:
    """`(x)` is the name `x`, as if it stood in backticks."""
    inner = side
    while not isinstance(inner, Token) and inner.data == "group":
        inner = inner.children[1]
    if inner is side or not isinstance(inner, Token) or not isinstance(quietly_read(inner), str):
        return side
    return inner.update(type="NAME")


def _are_words(left: Side, right: Side) -> bool:
    """If they are, the right one needs no backticks to be read as a name again."""
    is_bare = isinstance(right, Token) and right.type not in ("NAME", "STRING")
    return is_bare and isinstance(left, Token)


def _is_name(scope: Scope, token: Token, left: str, op: Op) -> bool:
    word, attribute = quietly_read(token), scope.type_of(left)
    if not isinstance(word, str) or token.type == "NAME":
        return token.type == "NAME"
    if attribute is not None:
        needs_amount = attribute.kind in (Kind.NUMBER, Kind.DATE)
    else:
        needs_amount = not scope.columns_are_declared and op not in (Op.EQ, Op.NE)
    if needs_amount:
        if scope.is_result(word) or scope.type_of(word):
            return True
        # A word that is nothing like a name gets the error of a value that does not fit.
        may_be_name = not scope.columns_are_declared or "-" in word or scope.close_name(word)
        return bool(may_be_name) and not is_quoted_constant(token)
    is_listed = attribute is not None and scope.lists(attribute, word)
    return token.type != "STRING" and not is_listed and scope.is_name(word)


def _holds_text(scope: Scope, left: str, op: Op, right: Token) -> bool:
    """Of two names. Where the types of both are open, `=` is taken to compare text."""
    for attribute in (scope.type_of(left), scope.type_of(str(quietly_read(right)))):
        if attribute is not None:
            return attribute.kind not in (Kind.NUMBER, Kind.DATE)
    return op in (Op.EQ, Op.NE) and left not in scope.dates


def _two_texts(scope: Scope, left: Token, op: Op, sign: Token, right: Token) -> Condition:
    first, second = _text(scope, left), _text(scope, right)
    if first is None or second is None:
        return MISTAKE
    if op not in (Op.EQ, Op.NE):
        message = f"{quote(first)} and {quote(second)} hold text, so neither is the greater"
        scope.report("no-order", message, "compare them with `=` or `!=`", sign)
    written = spell_reference(second, quoted=not _are_words(left, right))
    relation = Relation(Reference(first), op, Reference(second))
    return _holds(scope, f"{spell(first)} {op} {written}", relation)


def with_constant(
    scope: Scope, name: str | None, op: Op | None, sign: Token, literal: Token
) -> Condition:
    value = scope.value_of(name, literal)
    if name is None or op is None or value is None:
        return MISTAKE
    if op not in (Op.EQ, Op.NE):
        scope.require_order(name, sign, literal)
    return Compare(name, op, value)


def _between(
    scope: Scope, start: Side, first: Token, middle: Side, second: Token, end: Side
) -> Condition:
    low_op, high_op = _operator(scope, first), _operator(scope, second)
    if low_op and high_op and not {low_op, high_op} <= {Op.LT, Op.LE}:
        message = "a range goes from low to high, with `<` or `<=` on both sides"
        help = "write it like `18 <= age < 30`"
        scope.report("bad-range", message, help, edge(start, 0), edge(end, -1))
        return MISTAKE
    lower = _compared(scope, middle, low_op and low_op.mirrored, first, start)
    upper = _compared(scope, middle, high_op, second, end)
    if isinstance(lower, Compare) and isinstance(upper, Compare):
        are_bounds = lower.op.is_lower_bound and upper.op.is_upper_bound
        if are_bounds and lower.attribute == upper.attribute:
            return Between.of(lower, upper)
    return And((lower, upper))


def _one_of(scope: Scope, left: Side, negation: Token | None, _: Token, members: Node) -> Condition:
    name = _subject(scope, left)
    brace, *tokens = members.children
    if not tokens:
        scope.report("empty-set", "this set is empty", "list at least one value", brace)
    values = (scope.value_of(name, token) for token in tokens)
    listed = tuple(value for value in values if value is not None)
    return OneOf(name or "", listed, negated=negation is not None)


def _missing(scope: Scope, left: Side, _: Token, negation: Token | None, __: Token) -> Condition:
    return Missing(_subject(scope, left) or "", negated=negation is not None)


def _text_test(scope: Scope, left: Side, *tokens: Token) -> Condition:
    *words, token = tokens
    match, name, text = TextMatch(" ".join(words).lower()), _text(scope, left), scope.value(token)
    if name is None or text is None:
        return MISTAKE
    if not isinstance(text, str):
        scope.report_domain(f"`{match}` takes", Domain.TEXT, text, token)
        return MISTAKE
    if token.type != "STRING" and scope.is_name(text):
        message = f"`{match}` takes fixed text, but {quote(token)} is a name in this file"
        scope.report("two-columns", message, f'write "{token}" if that text is meant', token)
    test = TextTest(name, match, text)
    return _holds(scope, print_inline(test), test)


def _has(scope: Scope, left: Side, keyword: Token, token: Token) -> Condition:
    name = scope.attribute(left) if isinstance(left, Token) else _subject(scope, left)
    if name is None:
        return MISTAKE
    attribute = scope.type_of(name)
    if not scope.is_result(name) or (attribute is not None and not attribute.is_list):
        message = f"{quote(name)} is not a list, which only a decision under `policy all` gives"
        scope.report("wrong-type", message, "use `=` for a value, or `contains` for text", keyword)
        return MISTAKE
    if (value := scope.value_of(name, token)) is None:
        return MISTAKE
    test = Has(name, value)
    return _holds(scope, print_has(test, quoted=token.type == "STRING"), test)


def _holds(scope: Scope, text: str, predicate: Predicate) -> Condition:
    return Compare(scope.declare_inline(Inline(text, predicate, Kind.BOOLEAN)), Op.EQ, True)


def _subject(scope: Scope, side: Side) -> str | None:
    """The attribute that stands for a name or a formula."""
    if isinstance(side, Token):
        return _single(scope, side)
    domain = common_domain([side], scope)
    return _name_of(scope, bind_formula(side, scope, domain), domain) or None


def _name_of(scope: Scope, formula: Formula, domain: Domain) -> str:
    if isinstance(formula, Reference):
        return formula.attribute
    return scope.declare_inline(inline_of(formula, domain))


def _single(scope: Scope, token: Token) -> str | None:
    """A name that holds one value."""
    name = scope.attribute(token)
    if name is not None and (attribute := scope.type_of(name)) and attribute.is_list:
        help = f"test it like `{spell(name)} has {spell(next(iter(attribute.values), 1))}`"
        scope.report("wrong-type", f"{quote(name)} is a list", help, token)
        return None
    return name


def _text(scope: Scope, side: Side) -> str | None:
    """A name that holds text."""
    name = _subject(scope, side)
    attribute = None if name is None else scope.imply(name, Domain.TEXT)
    if attribute is not None and attribute.domain is not Domain.TEXT:
        message = f"{quote(name)} holds {NOUNS[attribute.domain]}, where text should be"
        help = "compare it with a value of its own type"
        scope.add(Diagnostic("wrong-type", message, whole_span(side), help))
        return None
    return name


#: By the name of its tree.
TESTS: Mapping[str, Callable[..., Condition]] = {
    "compare": _compare,
    "between": _between,
    "one_of": _one_of,
    "missing": _missing,
    "text_test": _text_test,
    "has": _has,
}
