"""Whether a cell has the syntax of a formula or a condition, by the grammar of rule text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from lark import Token

from rulebridge._support.diagnostics import RuleTextError, quote
from rulebridge.formats.xlsx import SheetName
from rulebridge.formats.xlsx.cells import straightened
from rulebridge.language.conditions import is_condition
from rulebridge.language.formulas import quietly_read
from rulebridge.language.spelling import Misspelt
from rulebridge.language.syntax import parse_statements
from rulebridge.language.tokens import Node, items_in
from rulebridge.model.formulas import Function

_FORMULA_HELP = (
    "write it like `min(debt / income, 2)`, with backticks around a name that has spaces"
)


@dataclass(frozen=True)
class FormulaText:
    """Text that has the syntax of a formula. It may still be meant as a name or a value."""

    text: str
    #: The words that would be names.
    words: tuple[str, ...]
    is_one_token: bool
    is_arithmetic: bool
    #: Whether backticks, brackets around all of it, or a call like `days(a, b)` leave no doubt.
    is_marked: bool


@lru_cache(maxsize=1024)
def formula_in(text: str) -> FormulaText | None:
    text = straightened(text).strip()
    try:
        body = _definition(text)
    except Misspelt:
        return None
    if is_condition(body):
        return None
    parts = list(_parts(body))
    tokens = [part for part in parts if isinstance(part, Token)]
    words = tuple(word for word in map(quietly_read, tokens) if isinstance(word, str))
    has_backticks = any(token.type == "NAME" for token in tokens)
    if isinstance(body, Token):
        return FormulaText(text, words, not has_backticks, False, has_backticks)
    is_arithmetic = any(
        not isinstance(p, Token) and p.data in ("arithmetic", "call") for p in parts
    )
    is_call = body.data == "call" and body.children[0].lower() in list(Function)
    is_enclosed = len(tokens) > 1 and (is_call or body.data == "group")
    return FormulaText(text, words, False, is_arithmetic, has_backticks or is_enclosed)


def checked_formula(text: str, *, may_be_condition: bool = False) -> str:
    """The text of a formula, without the `=` that people put before one."""
    text = straightened(text).strip().removeprefix("=").strip()
    if is_condition(_definition(text)) and not may_be_condition:
        help = f"give it a name on the sheet {SheetName.FORMULAS}"
        raise Misspelt(f"{quote(text)} is a condition, where a formula should be", help)
    return text


def checked_head(text: str, *, is_graded: bool) -> str:
    """A rule up to its `then`. If it is graded, the text lists the members of a `like`."""
    head = f"if like ({straightened(text)}\n)" if is_graded else f"if {straightened(text)}\n"
    help = "write it with the attributes' names, like `age < 25 or job = clerk`"
    _statement(f"{head} then c", "condition", text, help)
    return head


def checked_aim(text: str) -> str:
    """The `aim` line that has these parts."""
    line = f"aim {straightened(text)}"
    _statement(line, "setting", text, "write it like `positive = bad, flag_share = 0.05`")
    return line


def _definition(text: str) -> Node | Token:
    if not text.strip():
        raise Misspelt("the formula is left out", _FORMULA_HELP)
    body: Node | Token = _statement(f"let a = {text}", "formula", text, _FORMULA_HELP).children[3]
    return body


def _statement(statement: str, noun: str, text: str, help: str) -> Node:
    """A syntax error stops the parser, so each cell is first tried alone."""
    try:
        first, *more = parse_statements(statement, "")
    except RuleTextError as error:
        reason = error.diagnostics[0].message.replace("end of the file", "end of the cell")
        raise Misspelt(f"cannot read the {noun} {quote(text)}: {reason}", help) from None
    if more or (first.data == "rule" and any(first.children[-4:])):
        raise Misspelt(f"cannot read the {noun} {quote(text)}: it holds more than a {noun}", help)
    return first


def _parts(formula: Node | Token) -> Iterator[Node | Token]:
    """It, and all the formulas inside it."""
    waiting = [formula]
    while waiting:
        yield (part := waiting.pop())
        if not isinstance(part, Token):
            inner = {"arithmetic": part.children[::2], "negative": part.children[1:]}
            waiting += inner.get(part.data) or items_in(part)
