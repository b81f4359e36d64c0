"""An `expect` line: from its lark tree to the AST."""

from collections.abc import Iterator, Sequence

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, quote, suggest
from rulebridge.language.outcomes import Outcomes, require_equals
from rulebridge.language.scope import Scope
from rulebridge.language.spelling import spell
from rulebridge.language.tokens import Node, edge, items_in, whole_span
from rulebridge.model import ALL, Comments, Expectation, Inline, Value
from rulebridge.model.decision import Result


def bind_expectation(
    scope: Scope, outcomes: Outcomes, node: Node, comments: Comments
) -> Expectation:
    keyword, listed, *cells = node.children
    label: Value | None = None
    results: dict[str, Result] = {}
    given: set[str] = set()
    for token, sign, value in (each.children for each in listed.children):
        name = scope.own_target if token is None else _result_name(scope, token, sign)
        if name in given:
            scope.report("duplicate", f"{quote(name)} is given twice", "delete one", edge(value, 0))
        elif name is not None:
            given.add(name)
            if token is None and isinstance(value, Token) and value.type != "MISSING":
                is_number = outcomes.target.is_number
                label = outcomes.constant(value) if is_number else outcomes.label(keyword, value)
            else:
                results[name] = _result(scope, outcomes, name, value)
    return Expectation(label, tuple(_row(scope, cells[1:])), comments, tuple(results.items()))


def _result_name(scope: Scope, token: Token, sign: Token) -> str | None:
    require_equals(scope, sign, "expect refer, score = 545 when income = 1000")
    name = scope.name(token)
    if name is None or name in scope.results:
        return name
    names = [own for own in scope.results if not isinstance(own, Inline)]
    help = suggest(name, names, "results") + " (the values of columns stand after `when`)"
    scope.report("unknown-result", f"no step gives {quote(name)}", help, token)
    return None


def _result(scope: Scope, outcomes: Outcomes, name: str, node: Node | Token) -> Result:
    attribute = scope.results.get(name)

    def item(token: Token) -> Value | None:
        if token.type == "MISSING":
            return None
        if name == scope.own_target:
            return outcomes.constant(token)
        if (value := scope.value(token)) is None or attribute is None:
            return None
        return scope.checked(attribute, value, token, unseen=not attribute.values)

    is_list = (
        outcomes.policy is ALL if name == scope.own_target else attribute and attribute.is_list
    )
    if is_list is not None and is_list == isinstance(node, Token):
        message = f"{quote(name)} is {'a' if is_list else 'no'} list"
        help = f"write it like `{spell(name)} = [a, b]`" if is_list else "take the brackets out"
        scope.add(Diagnostic("wrong-type", message, whole_span(node), help))
    return item(node) if isinstance(node, Token) else tuple(map(item, items_in(node)))


def _row(scope: Scope, cells: Sequence[Node]) -> Iterator[tuple[str, Value]]:
    seen: set[str] = set()
    for column, sign, literal in (cell.children for cell in cells):
        name, value = scope.cell(column, literal)
        if sign != "=":
            message = "an `expect` line gives one case, not a condition"
            scope.report("bad-operator", message, "give each column a value with `=`", sign)
        elif name in seen:
            scope.report("duplicate", f"{quote(name)} is given twice", "delete one", column)
        elif name is not None and value is not None:
            seen.add(name)
            yield name, value
