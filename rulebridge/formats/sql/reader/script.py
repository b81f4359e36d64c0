"""A file as tokens and statements, in the dialect that it is written in."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import Dialect, ParseError, Parser, TokenType, exp
from sqlglot.tokenizer_core import Token

from rulebridge._support.diagnostics import Span, choose
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.formats.sql.reader.comments import Comment, comments_in
from rulebridge.formats.sql.reader.nodes import Node, Type
from rulebridge.formats.sql.reader.places import DIALECT, edge
from rulebridge.formats.sql.tokens import without_character_sets
from rulebridge.formats.sql.vocabulary import DIALECTS, TITLE, dialect_of

#: Levels of brackets and CASE.
DEEPEST = 200
_DEEPEST_CONVERSION = 6
NAME_THE_DIALECT = f"name the dialect with --dialect: {', '.join(DIALECTS)}"

_TEXT = re.compile(r"""--[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)|'[^']*'|"[^"]*"|`[^`]*`""")
_KEYWORD_CONSTANTS = (TokenType.TRUE, TokenType.FALSE, TokenType.NULL)
_OPENERS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSERS = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE}
_AWAITS = {TokenType.WHEN: TokenType.THEN, TokenType.BETWEEN: TokenType.AND}
_STRUCTURE = {*_OPENERS, *_CLOSERS, *_AWAITS, *_AWAITS.values(), TokenType.END, TokenType.ELSE}
_SIZE = [TokenType.L_PAREN, TokenType.NUMBER]
_TYPOS = {
    (TokenType.COMMA, TokenType.COMMA),
    (TokenType.L_PAREN, TokenType.COMMA),
    (TokenType.STRING, TokenType.STRING),
    (TokenType.ELSE, TokenType.END),
}


@dataclass(frozen=True)
class Script:
    dialect: str
    #: Whether the user or the file names the dialect.
    sure: bool
    tokens: Sequence[Token]
    statements: Sequence[Node]
    comments: Sequence[Comment]
    text: str
    #: The target that the title of an export names.
    title: str | None
    #: Whether it is the export of a whole rule base.
    is_base: bool = False

    def check(self, node: Node) -> None:
        """Refuse a part of a needed expression whose meaning is not what it seems."""
        if isinstance(node, exp.Cast):
            if self.dialect == "sqlite" and node.to.this is Type.DATE:
                message = "in SQLite, a cast to DATE gives the number of the year"
                raise Refused(node, message, "write date(...) instead")
            if not self.sure and node.to.this is Type.NCHAR:
                raise Refused(node, "in some databases, this cuts text", NAME_THE_DIALECT)
        elif not self.sure and isinstance(node, exp.Literal | exp.Column):
            place = edge(node, last=True)
            if place and "\\" in self.text[place.start : place.end]:
                raise _differ(node, "a backslash")


def named_dialect(source: Source) -> str | None:
    if source.dialect is not None:
        choose(source.dialect, DIALECTS, "SQL dialect")
    return source.dialect or dialect_of(source.text)


def possible_dialects(text: str) -> list[str]:
    """The dialects to try. None of them accepts what would mean something else in another."""
    # The first character of each string, quoted name and comment.
    quotes = set()
    for found in _TEXT.finditer(text):
        piece = found[0]
        quotes.add(piece[0])
        # Either moves the end of the piece.
        if piece[0] == "/" and "/*" in piece[2:]:
            raise _differ(Span(*found.span()), "a comment in a comment")
        if piece[0] in "'\"`" and (len(piece) - len(piece[:-1].rstrip("\\"))) % 2 == 0:
            raise _differ(Span(*found.span()), "a backslash")
    code = _TEXT.sub(lambda found: " " * len(found[0]), text)
    if re.search(r"(?i)\bCAST\s*\(\s*(\w+\.)?\[[^\]]*\]\s*AS\s+(REAL|FLOAT)\b", code):
        return ["tsql"]
    # Some take double quotes for text, and MySQL takes `||` for OR.
    others = [] if '"' in quotes else [*([] if "||" in code else ["mysql"]), "spark", "bigquery"]
    if "`" in quotes:
        return ["sqlite", *others]
    return ["duckdb", "postgres", "tsql", "sqlite", "snowflake", *others]


def _differ(place: Node, what: str) -> Refused:
    return Refused(place, f"databases differ on {what}", NAME_THE_DIALECT)


def parse(text: str, dialect: str, *, sure: bool) -> Script:
    grammar = Dialect.get_or_raise(dialect)
    tokenizer = grammar.tokenizer()
    if dialect == "tsql":
        text = re.sub(r"(?im)^GO(?=[ \t\r]*$)", "; ", text)
    try:
        tokens = tokenizer.tokenize(text)
    except Exception:
        end = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        start = len(text) - len(text[end:].lstrip())
        help = "close the quote or comment that starts here"
        raise Refused(Span(start, start + 1), "cannot read the SQL from here on", help) from None
    comments = comments_in(text, tokens, dialect)
    _check_structure(tokens)
    _check_type_calls(tokens)
    _check_subscripts(tokens)
    _settle_types(text, tokens, dialect, sure)
    if dialect == "mysql":
        tokens = without_character_sets(tokens)
    for token in tokens:
        # The parser keeps no position for these, but it hands their comments on to their nodes.
        is_constant = token.token_type in _KEYWORD_CONSTANTS
        token.comments = [f"{token.start} {token.end + 1}"] if is_constant else []
    try:
        with _quiet():
            statements = [each for each in grammar.parser().parse(tokens, text) if each]
    except RecursionError:
        raise
    except Exception as error:  # damaged code raises more than ParseError
        help = "correct it" if sure else f"correct it, or {NAME_THE_DIALECT}"
        raise Refused(_place(error, tokens), "this is not valid SQL", help) from None
    for statement in statements:
        statement.meta[DIALECT] = dialect
    title = TITLE.search(text, 0, tokens[0].start) if tokens else None
    return Script(dialect, sure, tokens, statements, comments, text, title[1] if title else None)


def _check_structure(tokens: Sequence[Token]) -> None:
    """sqlglot forgives some slips that a database would not, such as a WHEN with no THEN."""
    waiting: list[Token] = []
    previous = None
    for token in tokens:
        kind = token.token_type
        if (previous, kind) in _TYPOS:
            raise Refused(_span(token), "something is missing before this", "correct it")
        if kind in _STRUCTURE and previous is not TokenType.DOT:
            innermost = waiting[-1].token_type if waiting else None
            if innermost in _AWAITS and kind is _AWAITS[innermost]:
                waiting.pop()
            elif kind in _OPENERS or kind is TokenType.BETWEEN:
                waiting.append(token)
            elif innermost in _AWAITS and kind is not TokenType.AND:
                message = f"this {innermost.name} has no {_AWAITS[innermost].name}"
                raise Refused(_span(waiting[-1]), message, "add it")
            elif kind is TokenType.WHEN:
                waiting.append(token)
            elif innermost is TokenType.CASE:
                if kind is TokenType.END:
                    waiting.pop()
            elif waiting and kind in _CLOSERS:
                waiting.pop()
            if len(waiting) > DEEPEST:
                message = f"this is nested more than {DEEPEST} levels deep"
                raise Refused(_span(token), message, "flatten it into one CASE")
        previous = kind
    if waiting:
        message = f"this `{waiting[-1].text}` is never finished"
        raise Refused(_span(waiting[-1]), message, "check that the file is complete")


def _check_type_calls(tokens: Sequence[Token]) -> None:
    """sqlglot tries `date(` as a type and then as a call, so each level doubles its work."""
    depths = [0]
    for before, token in pairwise(tokens):
        if token.token_type is TokenType.L_PAREN:
            depths.append(depths[-1] + (before.token_type in Parser.TYPE_TOKENS))
            if depths[-1] > _DEEPEST_CONVERSION:
                raise Refused(_span(before), "too many conversions are nested here", "keep one")
        elif token.token_type is TokenType.R_PAREN and len(depths) > 1:
            depths.pop()


def _check_subscripts(tokens: Sequence[Token]) -> None:
    """At each subscript of `a[1][2]`, sqlglot goes over all those before it."""
    onward = TokenType.L_BRACKET, TokenType.DOT
    chained = [
        token
        for before, token in pairwise(tokens)
        if before.token_type is TokenType.R_BRACKET and token.token_type in onward
    ]
    if len(chained) > DEEPEST:
        raise Refused(_span(chained[DEEPEST]), "there are too many subscripts", "leave them out")


def _settle_types(text: str, tokens: Sequence[Token], dialect: str, sure: bool) -> None:
    """Keep the types on which databases differ apart, whatever sqlglot makes of them."""
    quotes = {text[own.start] for own in tokens if own.token_type is TokenType.IDENTIFIER}
    double, mark = {"sqlite": ("REAL", "`"), "tsql": ("FLOAT", "[")}.get(dialect, ("", ""))
    for position, (before, token) in enumerate(pairwise(tokens), start=1):
        is_type = before.token_type in (TokenType.ALIAS, TokenType.DCOLON)
        if not is_type or token.token_type not in Parser.TYPE_TOKENS:
            continue
        word = token.text.upper()
        has_size = [own.token_type for own in tokens[position + 1 : position + 3]] == _SIZE
        if word == double and (sure or mark in quotes):
            token.token_type = TokenType.DOUBLE
        elif word in ("REAL", "FLOAT") and not sure:
            token.token_type = TokenType.FLOAT
        elif "CHAR" in word and has_size and not sure:
            token.token_type = TokenType.NCHAR


def _span(token: Token) -> Span:
    return Span(token.start, token.end + 1)


def _place(error: Exception, tokens: Sequence[Token]) -> Span | None:
    if not isinstance(error, ParseError) or not error.errors:
        return None
    where = error.errors[0].get("line"), error.errors[0].get("col")
    return next((_span(token) for token in tokens if (token.line, token.col) == where), None)


@contextmanager
def _quiet() -> Iterator[None]:
    """sqlglot logs the statements that it does not understand, which are refused anyway."""
    logger = logging.getLogger("sqlglot")
    was, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was
