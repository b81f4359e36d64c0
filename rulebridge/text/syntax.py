"""Rule text to a lark tree, with syntax errors in the user's words."""

from collections import deque
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from rulebridge.diagnostics import (
    LINE_END,
    Diagnostic,
    RulebridgeError,
    RuleTextError,
    Span,
    nearest,
    quote,
)
from rulebridge.text.spelling import RESERVED

#: The longest rule text, in characters.
MAX_SIZE = 20_000_000
#: A run stops at this many mistakes.
MAX_MISTAKES = 100

Node = Tree[Any]

_FORMS = {
    "TARGET": "target decision: {approve, decline}",
    "ATTRIBUTE": "attribute age: number",
    "POLICY": "policy first",
    "IF": "if age < 18 and job in {clerk, nurse} then decline",
    "OTHERWISE": "otherwise decline",
    "EXPECT": "expect decline when age = 17, job = clerk",
}
_WORDS = {
    "IF": "`if`",
    "OTHERWISE": "`otherwise`",
    "BARE": "a name or value",
    "OP": "a comparison such as `=` or `<`",
    "IN": "`in`",
    "IS": "`is`",
    "MISSING": "`missing`",
    "OF": "`of`",
    "THEN": "`then`",
    "_AND": "`and`",
    "_OR": "`or`",
    "COLON": "`:`",
    "COMMA": "`,`",
    "LBRACE": "`{`",
    "LPAR": "`(`",
    "RBRACE": "`}`",
    "RPAR": "`)`",
    "RSQB": "`]`",
}
_OTHER_LANGUAGES = {
    "else": "write `otherwise` for the last answer, and plain `if` for every rule",
    "elif": "start every rule with `if`: the first rule that fires decides",
    "default": "write `otherwise`",
    "between": "write a range like `18 <= age <= 30`",
    "null": "write `is missing` or `is not missing`",
    "&&": "write `and`",
    "&": "write `and`",
    "||": "write `or`",
    "|": "write `or`",
    "//": "a comment starts with `#`",
    "--": "a comment starts with `#`",
}


@cache
def _parser() -> Lark:
    grammar = (files("rulebridge.grammars") / "rules.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", lexer="basic")


def parse_statements(text: str, filename: str) -> list[Node]:
    if len(text) > MAX_SIZE:
        raise RulebridgeError(
            f"{filename} is longer than the limit of {MAX_SIZE:,} characters",
            "check that it is the right file, or split it",
        )
    try:
        statements: list[Any] = _parser().parse(text).children
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        mistake = Diagnostic(
            "syntax",
            "this quote is never closed",
            Span(start, len(text)),
            'end the text with a " on the same line',
        )
    except UnexpectedToken as error:
        mistake = _explain(text, error.token, error.accepts or set())
    else:
        return statements
    raise failure([mistake], text, filename)


def failure(mistakes: Iterable[Diagnostic], text: str, filename: str) -> RuleTextError:
    """The error that shows `mistakes` in the order of the text."""
    ordered = sorted(dict.fromkeys(mistakes), key=lambda mistake: mistake.span.start)
    parts = [mistake.render(text, filename) for mistake in ordered]
    if len(ordered) >= MAX_MISTAKES:
        parts.append(f"stopped after {MAX_MISTAKES} mistakes")
    return RuleTextError("\n\n".join(parts), ordered)


def span_of(first: Token, last: Token | None = None) -> Span:
    return Span(first.start_pos or 0, (last or first).end_pos or 0)


def edge(node: Node | Token, side: int) -> Token:
    """The first (`side` 0) or last (-1) token that a node has kept."""
    while isinstance(node, Tree):
        node = [child for child in node.children if _has_tokens(child)][side]
    return node


def _has_tokens(child: Node | Token | None) -> bool:
    return child is not None and (isinstance(child, Token) or bool(child.children))


def on_one_line(text: str, first: Token, second: Token) -> bool:
    return not LINE_END.search(text, first.end_pos or 0, second.start_pos or 0)


def no_class(keyword: Token) -> Diagnostic:
    return Diagnostic(
        "syntax",
        f"{quote(keyword)} needs a class after it",
        span_of(keyword),
        f"give the answer, like `{keyword} approve`",
    )


def _explain(text: str, found: Token, accepts: set[str]) -> Diagnostic:
    at_end = found.type == "$END"
    recent, form = _context(text, found)
    last = recent[-1] if recent else found
    on_new_line = at_end or not on_one_line(text, last, found)

    def mistake(
        message: str, help: str, first: Token = found, end: Token | None = None
    ) -> Diagnostic:
        return Diagnostic("syntax", message, span_of(first, end), help)

    if last.type in ("THEN", "OTHERWISE") and (on_new_line or found.type == "LSQB"):
        return no_class(last)
    if len(recent) > 1 and recent[-2].type == "THEN" and not on_one_line(text, recent[-2], last):
        if found.type == "COLON":
            return no_class(recent[-2])
    # A stray word where a statement may start is taken for a rule's name, until no `:` follows.
    stray = accepts == {"COLON"} and recent[-2:-1] != ["attribute"] and last.type == "BARE"
    if stray and (len(recent) == 1 or recent[-2].type != "ATTRIBUTE"):
        recent.pop()
        found, at_end, accepts = last, False, {"IF", "OTHERWISE", "$END"}
        last = recent[-1] if recent else found
        on_new_line = not recent or not on_one_line(text, last, found)

    word = found.lower()
    if "$END" in accepts:
        wanted, keywords = "a new rule or declaration", [name.lower() for name in _FORMS]
    else:
        hidden = {"IN", "IS", "MISSING", "OF", "LPAR"} if "BARE" in accepts else set()
        names = [name for name in _WORDS if name in accepts - hidden]
        wanted = " or ".join(_WORDS[name] for name in names)
        keywords = [name.strip("_").lower() for name in names if _WORDS[name][1].isalpha()]
    if at_end:
        return mistake(f"the file ends where it needs {wanted}", f"finish it, like `{form}`", last)
    message = f"expected {wanted}, but found {quote(found)}"
    if word in _OTHER_LANGUAGES:
        return mistake(message, _OTHER_LANGUAGES[word], found)
    if found.type == "BARE" and (close := nearest(word, keywords)) and close != "bare":
        return mistake(message, f"did you mean `{close}`?", found)
    if on_new_line and recent and "$END" not in accepts:
        return mistake(f"expected {wanted} after {quote(last)}", f"finish it, like `{form}`", last)
    if found.type == "COMMA" and last[-1].isdigit() and text[found.end_pos :][:1].isdigit():
        return mistake(message, "write decimals with a point, like `2.5`", last, found)
    if "LBRACE" in accepts and "BARE" not in accepts:
        return mistake(message, "write a set in curly brackets, like `{clerk, nurse}`")
    if word in RESERVED and "BARE" in accepts and last.type not in ("IF", "_AND", "_OR"):
        return mistake(message, f'fill it in, or write `"{found}"` if that word is the value')
    if word in RESERVED and "BARE" in accepts:
        return mistake(message, f'add a test, or write `"{found}"` if that word is a column')
    if found.type == last.type == "BARE" and not on_new_line:
        return mistake(
            message,
            f'a name or value with a space needs quotes, like `"{last} {found}"`',
            last,
            found,
        )
    return mistake(message, f"write it like `{form}`", found)


def _context(text: str, found: Token) -> tuple[list[Token], str]:
    """The last tokens before `found`, and an example of the statement that they are in."""
    recent: deque[Token] = deque(maxlen=3)
    form = _FORMS["IF"]
    for token in _parser().lex(text if found.type == "$END" else text[: found.start_pos]):
        if token.type == "IF" or not recent or not on_one_line(text, recent[-1], token):
            form = _FORMS.get(token.type, form)
        recent.append(token)
    return list(recent), form
