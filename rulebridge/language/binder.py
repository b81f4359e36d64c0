"""The statements of a file: from their lark trees to a `Model`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, Span, quote
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.language.comments import attach
from rulebridge.language.conditions import bind_condition, is_condition
from rulebridge.language.decisions import DecisionBinder
from rulebridge.language.declarations import declare_attribute
from rulebridge.language.formulas import bind_formula, common_domain, quietly_read
from rulebridge.language.outcomes import require_equals
from rulebridge.language.scope import Scope
from rulebridge.language.sections import sections
from rulebridge.language.spelling import spell
from rulebridge.language.syntax import parse_statements
from rulebridge.language.tokens import Node, edge
from rulebridge.model import Attribute, Comments, Kind, Let, Model
from rulebridge.model.chain import in_order
from rulebridge.model.rule_base import Step

#: The most lets and decisions in one file.
MAX_STEPS = 1000


@collector_paused()
def parse_model(text: str, filename: str = "<rules>", *, rules_needed: bool = True) -> Model:
    """Read rule text, or raise a `RuleTextError` with every mistake in its names and values."""
    statements = parse_statements(text, filename)
    header, comments, footer = attach(text, statements)
    scope = Scope(text, filename)

    # Declarations come first, since they may stand anywhere in the file.
    for node, own in zip(statements, comments, strict=True):
        if node.data == "attribute":
            declare_attribute(scope, node, own)
    heads = [p for p, node in enumerate(statements) if node.data in ("let", "target")]
    if len(heads) > MAX_STEPS:
        message = f"the file has more than {MAX_STEPS:,} lets and decisions"
        scope.report("too-many", message, "split it", edge(statements[heads[MAX_STEPS]], 0))
        scope.close()
    parts = sections(statements)
    binders = [DecisionBinder(scope, [(statements[p], comments[p]) for p in own]) for own in parts]
    if len(parts) > 1 and statements[parts[0][0]].data != "target":
        message = "this line stands above the first `target`, in a file of several decisions"
        at = edge(statements[parts[0][0]], 0)
        scope.report("misplaced", message, "move it below the `target` that it belongs to", at)
    steps: dict[int, Step] = dict(_lets(scope, statements, comments))

    for part, binder in zip(parts, binders, strict=True):
        main = binder.bind()
        steps[next((p for p in part if statements[p].data == "target"), len(statements))] = main
        if rules_needed and not main.outcomes and (part or len(steps) == 1):
            end = Span(len(text.rstrip()), len(text))
            help = "write one like `if age < 18 then decline`, or at least `otherwise approve`"
            if len(parts) > 1:
                scope.report(
                    "no-rules", "this decision has no rules", help, edge(statements[part[0]], 0)
                )
            else:
                scope.add(Diagnostic("no-rules", "there are no rules here", end, help))
    others = tuple(step for _, step in sorted(steps.items()) if step is not main)
    if others or main.outputs:
        _refuse_cycle(scope, steps, statements)
    if len(parts) == 1:
        header, main = (*header, *main.remarks), replace(main, remarks=())
    return Model.of(
        main,
        attributes=scope.close(),
        steps=others,
        header=header,
        footer=footer,
        bare_words=tuple(scope.bare_words),
        quoted_words=frozenset(scope.quoted_words),
    )


def _lets(
    scope: Scope, statements: Sequence[Node], comments: Sequence[Comments]
) -> Iterator[tuple[int, Let]]:
    """Each `let` with its position."""
    formulas: dict[str, int] = {}
    conditions: dict[str, int] = {}
    for position, node in enumerate(statements):
        if node.data == "let" and (name := scope.name(node.children[1])) is not None:
            _, token, sign, body = node.children
            require_equals(scope, sign, "let burden = debt / income")
            known = Attribute(name, Kind.BOOLEAN) if is_condition(body) else None
            scope.declare_result(name, known, token)
            (conditions if known else formulas)[name] = position
    for name in _typing_order({name: statements[p].children[3] for name, p in formulas.items()}):
        position = formulas[name]
        body = statements[position].children[3]
        domain = common_domain([body], scope)
        let = Let(name, Kind(domain.value), bind_formula(body, scope, domain), comments[position])
        scope.results[name] = let.gives[0]
        yield position, let
    for name, position in conditions.items():
        condition = bind_condition(statements[position].children[3], scope)
        yield position, Let(name, Kind.BOOLEAN, condition, comments[position])


def _typing_order(formulas: dict[str, Node | Token]) -> list[str]:
    """A formula's type may follow from those that it uses. A cycle is reported later."""
    needs = {
        name: [word for word in _words(body) if word in formulas] for name, body in formulas.items()
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:
        return list(formulas)


def _words(formula: Node | Token) -> Iterator[str]:
    waiting = [formula]
    while waiting:
        node = waiting.pop()
        if not isinstance(node, Token):
            waiting += node.children[node.data == "call" :]
        elif isinstance(word := quietly_read(node), str):
            yield word


def _refuse_cycle(scope: Scope, steps: dict[int, Step], statements: Sequence[Node]) -> None:
    try:
        in_order(list(steps.values()))
    except CycleError as error:
        path = error.args[1][::-1]
        position = min(p for p, step in steps.items() if step.name in path)
        start = path.index(steps[position].name)
        names = [*path[start:-1], *path[: start + 1]]
        scope.report(
            "cycle",
            f"{quote(names[0])} needs its own result: {' -> '.join(map(spell, names))}",
            "each of these uses the next; take one use out, or rename a step that hides a column",
            edge(statements[min(position, len(statements) - 1)], 0),
        )
