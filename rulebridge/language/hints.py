"""Syntax errors in the user's words: what was expected, and what they probably meant."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from lark import Token

from rulebridge._support.diagnostics import Diagnostic, nearest, quote
from rulebridge.language.spelling import RESERVED
from rulebridge.language.tokens import on_one_line, span_of

_FORMS = {
    "TARGET": "target decision: {approve, decline}",
    "ATTRIBUTE": "attribute age: number",
    "POLICY": "policy first",
    "AIM": "aim positive = bad, flag_share = 0.05, increasing = [debt]",
    "COSTS": "costs [fraud 5]",
    "LET": "let burden = debt / income",
    "START": "start 600",
    "OUTPUT": "output reason: text",
    "PROBABILITY": "probability bad = logistic(score / 20)",
    "IF": "if age < 18 and job in {clerk, nurse} then decline",
    "EXEMPLAR": "exemplar (age = 17, job = clerk) then decline",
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
    "WITH": "`with`",
    "STRING": "text in quotes",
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
    "startswith": "write `starts with`",
    "endswith": "write `ends with`",
    "null": "write `is missing` or `is not missing`",
    "&&": "write `and`",
    "&": "write `and`",
    "||": "write `or`",
    "|": "write `or`",
    "//": "a comment starts with `#`",
    "--": "a comment starts with `#`",
}


@dataclass(frozen=True)
class _Stop:
    """Where the parser stopped: the last few tokens, the one it found, and the types it accepts."""

    text: str
    recent: tuple[Token, ...]
    found: Token
    accepts: set[str]

    @property
    def last(self) -> Token:
        return self.recent[-1] if self.recent else self.found

    @property
    def on_new_line(self) -> bool:
        at_an_end = not self.recent or self.found.type == "$END"
        return at_an_end or not on_one_line(self.text, self.last, self.found)

    @property
    def between_statements(self) -> bool:
        return "$END" in self.accepts

    def back(self) -> "_Stop":
        """The stop one token earlier, as if a statement could have started there."""
        return replace(self, recent=self.recent[:-1], found=self.last, accepts={"$END"})


def explain(text: str, before: Iterable[Token], found: Token, accepts: set[str]) -> Diagnostic:
    recent: tuple[Token, ...] = ()
    form = _FORMS["IF"]
    for token in before:
        if token.type == "IF" or not recent or not on_one_line(text, recent[-1], token):
            form = _FORMS.get(token.type, form)
        recent = (*recent[-2:], token)
    stop = _Stop(text, recent, found, accepts)

    # After a forgotten class, the next rule's name is taken for one.
    for at in (stop, stop.back()) if found.type == "COLON" else (stop,):
        needs_class = at.recent and at.last.type in ("THEN", "OTHERWISE")
        if needs_class and (at.on_new_line or at.found.type == "LSQB"):
            return no_class(at.last)
    # A stray word where a statement may start is taken for a rule's name, until no `:` follows.
    if accepts == {"COLON"} and stop.back().last.type != "ATTRIBUTE":
        stop = stop.back()

    wanted = " or ".join(_wanted(stop))
    if stop.on_new_line and not stop.between_statements and not _misspelt(stop):
        message = f"expected {wanted} after {quote(stop.last)}"
        return Diagnostic("syntax", message, span_of(stop.last), f"finish it, like `{form}`")
    help, first = _hint(stop) or (f"write it like `{form}`", stop.found)
    message = f"expected {wanted}, but found {quote(stop.found)}"
    return Diagnostic("syntax", message, span_of(first, stop.found), help)


def no_class(keyword: Token) -> Diagnostic:
    return Diagnostic(
        "syntax",
        f"{quote(keyword)} needs a class after it",
        span_of(keyword),
        f"give the answer, like `{keyword} approve`",
    )


def _wanted(stop: _Stop) -> list[str]:
    if stop.between_statements:
        return ["a new rule or declaration"]
    hidden = {"IN", "IS", "MISSING", "OF", "WITH", "STRING"} if "BARE" in stop.accepts else set()
    if stop.accepts & {"BARE", "PLUS"}:  # a formula could start, or go on
        hidden.add("LPAR")
    if {"OP", "IS"} <= stop.accepts:  # only the bracket of a formula could be closed here
        hidden |= {"RPAR"}
    if "_AND" in stop.accepts:  # a second comparison, to make a range, is seldom what was meant
        hidden.add("OP")
    return [words for name, words in _WORDS.items() if name in stop.accepts - hidden]


def _misspelt(stop: _Stop) -> str | None:
    """Advice on a word that stands for a keyword."""
    if stop.found.lower() in _OTHER_LANGUAGES:
        return _OTHER_LANGUAGES[stop.found.lower()]
    keywords = [words.strip("`") for words in _wanted(stop) if words.strip("`").isalpha()]
    close = nearest(stop.found, map(str.lower, _FORMS) if stop.between_statements else keywords)
    return f"did you mean `{close}`?" if close and stop.found.type == "BARE" else None


def _hint(stop: _Stop) -> tuple[str, Token] | None:
    """Advice for a common slip, and the token at which its underline starts."""
    found, last = stop.found, stop.last
    if advice := _misspelt(stop):
        return advice, found
    if found.type == "BARE" and found[0] in "+-*/" and len(found) > 1 and stop.recent:
        return f"an operator needs spaces around it, like `{found[0]} {found[1:]}`", found
    if found.type == "BARE" and found[0] in "^%" and "PLUS" in stop.accepts:
        return "a formula has `+`, `-`, `*` and `/`", found
    if found.type in ("THEN", "_AND", "_OR") and "IS" in stop.accepts and last.type == "BARE":
        return f"finish the test, like `{last} = true` or `{last} > 0`", found
    if found == "," and last[-1].isdigit() and stop.text[found.end_pos :][:1].isdigit():
        return "write decimals with a point, like `2.5`", last
    if found.type == "RANGE":
        return "in a test, write a range like `18 <= age <= 30`", found
    if stop.accepts == {"LBRACE"}:
        return "write a set in curly brackets, like `{clerk, nurse}`", found
    if found == "," and "THEN" in stop.accepts:
        return "join tests with `and` or `or`", found
    if "BARE" in stop.accepts and not stop.between_statements:
        word = last if last.type == "NOT" and found.type == "OP" else found
        if word.lower() in RESERVED:
            return f'fill in what is lacking, or write `"{word}"` if that word is meant', word
    if stop.accepts == {"OP"}:
        return None
    if found.type == last.type == "BARE" and not stop.on_new_line and stop.accepts != {"COLON"}:
        return f'a name or value with a space needs quotes, like `"{last} {found}"`', last
    return None
