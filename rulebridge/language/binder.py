"""The statements of a file: from their lark trees to a `Model`."""

from collections.abc import Iterator, Sequence
from typing import cast

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, Span, quote, suggest
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.language.comments import attach
from rulebridge.language.conditions import (
    MAX_TOTAL_WEIGHT,
    bind_condition,
    bind_exemplar,
    bind_like,
    bind_whole,
)
from rulebridge.language.hints import no_class
from rulebridge.language.scope import Scope
from rulebridge.language.syntax import parse_statements
from rulebridge.language.tokens import Node, edge, on_one_line
from rulebridge.model import (
    CLOSEST,
    DEFAULT_NAME,
    FIRST,
    POLICIES,
    VOTE,
    Comments,
    Condition,
    Costs,
    Counted,
    Counts,
    Default,
    Expectation,
    Like,
    Model,
    Policy,
    Rule,
    Value,
)


@collector_paused()
def parse_model(text: str, filename: str = "<rules>", *, rules_needed: bool = True) -> Model:
    """Read rule text, or raise a `RuleTextError` with every mistake in its names and values."""
    statements = parse_statements(text, filename)
    header, comments, footer = attach(text, statements)
    scope = Scope(text, filename)
    policy = _declare(scope, statements, comments)

    rules: list[Rule] = []
    default: Default | None = None
    expectations: list[Expectation] = []
    costs: Node | None = None
    counted: Counted | None = None
    names: set[str] = set()
    votes = 0
    for node, own in zip(statements, comments, strict=True):
        if node.data == "rule":
            rules.append(_rule(scope, node, policy, own, names))
            votes += rules[-1].weight
            if votes > MAX_TOTAL_WEIGHT >= votes - rules[-1].weight:
                message = f"the weights up to here add up to more than {MAX_TOTAL_WEIGHT:,}"
                scope.report("bad-weight", message, "use smaller weights", edge(node, 0))
            if default is not None:
                message = "this rule stands below `otherwise`, which comes last"
                scope.report("misplaced", message, "move it above that line", edge(node, 0))
        elif node.data == "default":
            keyword, label, counts = node.children
            default = Default(_label(scope, keyword, label), _counts(scope, counts), own)
        elif node.data == "expectation":
            keyword, label, *cells = node.children
            answer = _label(scope, keyword, label)
            expectations.append(Expectation(answer, tuple(_row(scope, cells[1:])), own))
        elif node.data == "costs":
            costs = node
        elif node.data == "counted":
            counted = Counted(scope.name(node.children[1]) or "")
    # Classes that are not declared rank by first appearance, in which this line plays no part.
    by_class = None if costs is None else _costs(scope, costs)

    if rules_needed and not rules and default is None:
        scope.add(
            Diagnostic(
                "no-rules",
                "there are no rules here",
                Span(len(text.rstrip()), len(text)),
                "write one like `if age < 18 then decline`, or at least `otherwise approve`",
            )
        )
    target, attributes = scope.close()
    assert policy is not None
    return Model(
        target,
        tuple(rules),
        default,
        policy,
        tuple(expectations),
        by_class,
        counted,
        attributes=attributes,
        header=header,
        footer=footer,
        bare_words=tuple(scope.bare_words),
        quoted_words=frozenset(scope.quoted_words),
    )


def _declare(
    scope: Scope, statements: Sequence[Node], comments: Sequence[Comments]
) -> Policy | None:
    """Read the declarations first, since they may stand anywhere in the file.

    Returns the policy, or None if it is misspelt.
    """
    policy: Policy | None = FIRST
    seen: set[str] = set()
    for node, own in zip(statements, comments, strict=True):
        keyword, name, *rest = node.children
        if node.data in seen and node.data in ("target", "policy", "costs", "counted", "default"):
            scope.report("duplicate", f"this is a second {quote(keyword)}", "delete one", keyword)
        elif node.data == "target":
            scope.declare_target(name, rest[0])
        elif node.data == "attribute":
            scope.declare_attribute(name, rest[0], rest[1], own)
        elif node.data == "policy" and name.lower() in POLICIES:
            policy = POLICIES[name.lower()]
        elif node.data == "policy":
            policy = None
            help = suggest(name, POLICIES, "policies")
            scope.report("unknown-policy", f"there is no policy {quote(name)}", help, name)
        seen.add(node.data)
    return policy


def _rule(
    scope: Scope, node: Node, policy: Policy | None, comments: Comments, names: set[str]
) -> Rule:
    locked, title, head, then, label, keyword, weight, counts = node.children
    name = None if title is None else scope.name(title)
    if name in names or name == DEFAULT_NAME:
        scope.report("duplicate", f"the name {quote(name)} is taken", "choose another", title)
    elif name is not None:
        names.add(name)

    def refuse(token: Token, needed: Policy) -> None:
        message = f"{quote(token)} has no meaning under `policy {policy}`"
        scope.report("wrong-policy", message, f"set `policy {needed}`, or take it out", token)

    condition: Condition | Like
    if head.data == "plain":
        condition = bind_condition(head.children[1], scope)
    else:
        if policy is not None and not policy.is_graded:
            refuse(head.children[head.data == "like"], CLOSEST)
        condition = (bind_like if head.data == "like" else bind_exemplar)(head, scope)
    if keyword is not None and policy is not None and not policy.is_weighted:
        refuse(keyword, VOTE)
    return Rule(
        condition,
        _label(scope, then, label),
        name,
        locked is not None,
        _counts(scope, counts),
        comments,
        1 if weight is None else bind_whole(scope, weight),
    )


def _label(scope: Scope, keyword: Token, token: Token) -> Value:
    # After a forgotten class, a `locked` that opens the next line would pass for one.
    is_word = token.type in ("BARE", "STRING", "COSTS", "COUNTED")
    if not is_word and not on_one_line(scope.text, keyword, token):
        scope.add(no_class(keyword))
        return ""
    return cast(Value, scope.label(token))


def _counts(scope: Scope, node: Node | None) -> Counts:
    help = "write counts like `[approve 412, decline 3]`, or delete them"
    return () if node is None else _by_class(scope, node, "a count of rows", help)


def _costs(scope: Scope, node: Node) -> Costs:
    help = "write what an error on each class costs, like `costs [fraud 5]`"
    return Costs(_by_class(scope, node.children[1], "a cost", help))


def _by_class(scope: Scope, node: Node, noun: str, help: str) -> Counts:
    """A number from 0 up for some of the classes."""
    counts: dict[Value, float] = {}
    for name, number in zip(node.children[::2], node.children[1::2], strict=True):
        label, rows = scope.label(name), scope.value(number)
        if label is None or rows is None:
            continue
        if isinstance(rows, bool) or not isinstance(rows, int | float) or not 0 <= rows < 1e100:
            scope.report("bad-count", f"{quote(number)} is not {noun}", help, number)
        elif label in counts:
            scope.report("duplicate", f"{quote(name)} is counted twice", "delete one", name)
        else:
            counts[label] = rows
    return tuple(counts.items())


def _row(scope: Scope, cells: Sequence[Node]) -> Iterator[tuple[str, Value]]:
    seen: set[str] = set()
    for column, sign, literal in (cell.children for cell in cells):
        name = scope.attribute(column)
        value = scope.value_of(name, literal, unseen=True)
        if sign != "=":
            message = "an `expect` line gives one case, not a condition"
            scope.report("bad-operator", message, "give each column a value with `=`", sign)
        elif name in seen:
            scope.report("duplicate", f"{quote(name)} is given twice", "delete one", column)
        elif name is not None and value is not None:
            seen.add(name)
            yield name, value
