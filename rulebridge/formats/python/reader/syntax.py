"""The tree and the comments of a Python file."""

import ast
import io
import re
import tokenize
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from rulebridge._support.diagnostics import LINE_END, quote
from rulebridge.formats.python.vocabulary import CONTINUED
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.tags import one_line

#: For conditions, and for decisions inside decisions.
_DEEPEST = 100
_FOR_THE_INTERPRETER = re.compile(r"#!|#.*coding[:=]")


def parse(text: str) -> ast.Module:
    try:
        data = text.encode()
        encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
        if data.decode(encoding, "replace") != text:
            message = f"Python would read this file as {encoding}, but it is in UTF-8"
            raise Refused(1, message, "delete the `coding` comment")
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, LookupError) as error:
        message = f"this is not valid Python: {getattr(error, 'msg', error)}"
        help = "correct it, and check that the file is whole"
        raise Refused(getattr(error, "lineno", None), message, help) from None
    except (MemoryError, RecursionError):
        help = "write a long `elif` chain as separate `if`s that each return"
        raise Refused(None, "it is nested too deeply for Python itself", help) from None


def shown(node: ast.AST) -> str:
    try:
        return quote(ast.unparse(node).partition("\n")[0])
    except (RecursionError, ValueError):
        return "this code"


def docstring(node: ast.Module | ast.FunctionDef) -> list[str]:
    """Its lines, fit to be comments."""
    return list(map(one_line, (ast.get_docstring(node) or "").splitlines()))


def deeper(depth: int, node: ast.AST) -> int:
    if depth >= _DEEPEST:
        raise Refused(node, f"this is nested over {_DEEPEST} levels deep", "flatten it")
    return depth + 1


def does_nothing(statement: ast.stmt) -> bool:
    """`pass`, `...` or a docstring."""
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )


def assignment(statement: ast.AST) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
            return name, value
    return None


def statements_in(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """At any depth and in no set order. Unlike `ast.walk`, it does not enter expressions."""
    waiting = list(body)
    while waiting:
        statement = waiting.pop()
        yield statement
        if isinstance(statement, ast.If | ast.Match | ast.match_case):
            for field in ("body", "orelse", "cases"):
                waiting += getattr(statement, field, ())


def arms(node: ast.If | ast.Match) -> Iterator[tuple[ast.expr | None, list[ast.stmt]]]:
    """The test and the body of each `if`, `elif` or `case`. An `else` has no test."""
    if isinstance(node, ast.Match):
        for case in node.cases:
            tests = [test for test in (_matches(node.subject, case.pattern), case.guard) if test]
            both = ast.copy_location(ast.BoolOp(ast.And(), tests), case.pattern)
            yield both if tests else None, case.body
        return
    rest: list[ast.stmt] = [node]
    while len(rest) == 1 and isinstance(rest[0], ast.If):
        yield rest[0].test, rest[0].body
        rest = rest[0].orelse
    if rest:
        yield None, rest


def _matches(subject: ast.expr, pattern: ast.pattern) -> ast.expr | None:
    """The pattern of a `case` as a test. None is for `_`, which matches anything."""
    test: ast.expr
    match pattern:
        case ast.MatchAs(None, None):
            return None
        case ast.MatchValue(value):
            test = ast.Compare(subject, [ast.Eq()], [value])
        case ast.MatchSingleton(constant):
            test = ast.Compare(subject, [ast.Is()], [ast.Constant(constant)])
        case ast.MatchOr(patterns):
            choices = [_matches(subject, each) or ast.Constant(True) for each in patterns]
            test = ast.BoolOp(ast.Or(), choices)
        case _:
            help = "a `case` may have plain values, joined by `|`, or `_`"
            raise Refused(pattern, f"cannot read the pattern {shown(pattern)}", help)
    return ast.copy_location(test, pattern)


class Remarks:
    """The comments of a file that parses, without their marks. Each can be taken once."""

    def __init__(self, text: str) -> None:
        self._lines: list[int] = []
        self._texts: list[str] = []
        text = LINE_END.sub("\n", text)
        # The tokenizer is slower than the parser, so it goes no further than it must.
        last = text.count("\n", 0, text.rfind("#")) + 1 if "#" in text else 0
        try:
            for token in tokenize.generate_tokens(io.StringIO(text).readline):
                if token.start[0] > last:
                    break
                if token.type == tokenize.COMMENT:
                    self._add(token.start[0], token.string)
        except (tokenize.TokenError, SyntaxError) as error:
            message = f"this is not valid Python: {error.args[0]}"
            raise Refused(getattr(error, "lineno", None), message, "correct it") from None

    def _add(self, line: int, comment: str) -> None:
        text = re.sub("^#:? ?", "", comment).rstrip()
        if text.startswith(CONTINUED) and self._texts and self._texts[-1].startswith("@"):
            self._texts[-1] += f" {text.removeprefix(CONTINUED)}"
        elif line > 2 or not _FOR_THE_INTERPRETER.match(comment):
            self._lines.append(line)
            self._texts.append(text)

    def take(self, first: int = 0, last: int | None = None) -> list[tuple[int, str]]:
        """Those from one line to another, each with its line."""
        end = None if last is None else bisect_right(self._lines, last)
        part = slice(bisect_left(self._lines, first), end)
        taken = list(zip(self._lines[part], self._texts[part], strict=True))
        del self._lines[part], self._texts[part]
        return taken

    def texts(self, first: int = 0, last: int | None = None) -> list[str]:
        return [text for _, text in self.take(first, last)]
