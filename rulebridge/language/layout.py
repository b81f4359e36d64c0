"""The one canonical layout of rule text. It keeps the statements' order and every comment."""

from collections.abc import Iterator

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.language.comments import comments_in
from rulebridge.language.printer import Statement, print_statement
from rulebridge.language.syntax import parse_statements
from rulebridge.language.tokens import statement_span
from rulebridge.model import POLICIES, Let, Model, Target

#: Statements that stand together with those of another kind.
_KINDS = {
    "default": "rule",
    **dict.fromkeys(["aim", "costs", "counted", "base", "output", "probability"], "policy"),
}


def canonical_text(text: str, model: Model) -> str:
    """`model` is what `text` says.

    Each statement gets one line. A blank line parts statements of different kinds, and stays where
    it sets a comment off.
    """
    nodes = parse_statements(text, "<rules>")
    statements = _by_kind(model)
    # In a file of several decisions, a `target` line is the heading of its settings.
    kinds = {**_KINDS, "target": "policy"} if len(model.decisions) > 1 else _KINDS
    lines: list[str] = []
    done, last_kind = 0, None
    for node in nodes:
        span, kind = statement_span(text, node), kinds.get(node.data, node.data)
        _add_comments(lines, text[done : span.start], last_kind not in (None, kind))
        statement: Statement
        if node.data == "policy":  # a decision has one whether or not it says so
            statement = POLICIES[node.children[1].lower()]
        else:
            statement = next(statements["rule" if kind == "rule" else node.data])
        if isinstance(statement, Target) and node.children[2] is None:
            statement = Target(statement.name, ())
        lines += [*comments_in(text, span), print_statement(statement, model)]
        done, last_kind = span.end, kind
    _add_comments(lines, text[done:], apart=False)
    return "\n".join(lines).rstrip("\n") + "\n"


def _by_kind(model: Model) -> dict[str, Iterator[Statement]]:
    """The statements of each kind, in the order of the file."""
    decisions = model.decisions
    return {
        "attribute": iter(model.attributes),
        "let": (step for step in model.steps if isinstance(step, Let)),
        "target": (own.target for own in decisions),
        "aim": (own.aim for own in decisions if own.aim),
        "costs": (own.costs for own in decisions if own.costs),
        "counted": (own.counted for own in decisions if own.counted),
        "base": (own.start for own in decisions if own.start),
        "probability": (own.probability for own in decisions if own.probability),
        "output": (output for own in decisions for output in own.outputs),
        "rule": (outcome for own in decisions for outcome in own.outcomes),
        "expectation": (line for own in decisions for line in own.expectations),
    }


def _add_comments(lines: list[str], between: str, apart: bool) -> None:
    """`between` is all that stands between two statements."""
    rows = ["".join(comments_in(row, Span(0, len(row)))) for row in LINE_END.split(between)]
    if lines and (beside := rows.pop(0)):
        lines[-1] += f"  {beside}"
    if rows and not rows[-1]:
        rows.pop()  # the start of the next statement's line
    if not any(rows):
        rows = []
    if apart:
        rows.insert(0, "")
    for row in rows:
        if row or (lines and lines[-1]):
            lines.append(row)
