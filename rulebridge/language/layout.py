"""The one canonical layout of rule text. It keeps the statements' order and every comment."""

from collections.abc import Iterator
from dataclasses import replace

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.language.comments import comments_in
from rulebridge.language.printer import Statement, print_statement
from rulebridge.language.syntax import parse_statements
from rulebridge.language.tokens import statement_span
from rulebridge.model import Model

#: Statements that stand together with those of another kind.
_KINDS = {"default": "rule", "costs": "policy", "counted": "policy"}


def canonical_text(text: str, model: Model) -> str:
    """`model` is what `text` says.

    Each statement gets one line. A blank line parts statements of different kinds, and stays where
    it sets a comment off.
    """
    statements: dict[str, Iterator[Statement]] = {
        "target": iter([model.target]),
        "attribute": iter(model.attributes),
        "policy": iter([model.policy]),
        "costs": filter(None, [model.costs]),
        "counted": filter(None, [model.counted]),
        "rule": iter(model.outcomes),
        "expectation": iter(model.expectations),
    }
    lines: list[str] = []
    done, last_kind = 0, None
    for node in parse_statements(text, "<rules>"):
        span, kind = statement_span(text, node), _KINDS.get(node.data, node.data)
        _add_comments(lines, text[done : span.start], last_kind not in (None, kind))
        statement = next(statements["rule" if kind == "rule" else node.data])
        if kind == "target" and node.children[2] is None:
            statement = replace(model.target, classes=())
        lines += [*comments_in(text, span), print_statement(statement, model)]
        done, last_kind = span.end, kind
    _add_comments(lines, text[done:], apart=False)
    return "\n".join(lines).rstrip("\n") + "\n"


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
