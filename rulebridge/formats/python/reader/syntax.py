"""The tree and the comments of a Python file."""

import ast
import io
import re
import tokenize
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator

from rulebridge._support.diagnostics import LINE_END, quote
from rulebridge.formats.python.vocabulary import CONTINUED
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.tags import one_line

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


def unfit_call(node: ast.expr, help: str = "work it out beforehand, as a column") -> Refused:
    return Refused(node, f"rules cannot hold the call {shown(node)}", help)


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


def take_out(function: ast.FunctionDef, fits: Callable[[ast.stmt], bool]) -> list[ast.stmt]:
    """Put `pass` in place of each statement that fits, at any depth, and give those."""
    taken, blocks = [], [function.body]
    for block in blocks:
        for position, statement in enumerate(block):
            if fits(statement):
                taken.append(statement)
                block[position] = ast.copy_location(ast.Pass(), statement)
            elif isinstance(statement, ast.If):
                blocks += statement.body, statement.orelse
            elif isinstance(statement, ast.Match):
                blocks += (case.body for case in statement.cases)
    return taken


def parameters(function: ast.FunctionDef) -> list[ast.arg]:
    own = function.args
    return [*own.posonlyargs, *own.args, *own.kwonlyargs, *filter(None, (own.vararg, own.kwarg))]


def defaults(function: ast.FunctionDef) -> dict[str, ast.expr]:
    own = function.args
    positional = zip(reversed([*own.posonlyargs, *own.args]), reversed(own.defaults), strict=False)
    pairs = (*positional, *zip(own.kwonlyargs, own.kw_defaults, strict=True))
    return {parameter.arg: default for parameter, default in pairs if default}


def arguments(call: ast.Call, function: ast.FunctionDef) -> dict[str, ast.expr]:
    """Those that a call gives, by the names of their parameters."""
    own = function.args
    given = dict(zip((p.arg for p in (*own.posonlyargs, *own.args)), call.args, strict=False))
    given |= {str(word.arg): word.value for word in call.keywords}
    is_complete = {*given, *defaults(function)} == {each.arg for each in parameters(function)}
    if own.vararg or own.kwarg or not is_complete or len(given) < len(call.args + call.keywords):
        message = f"the arguments in {shown(call)} do not fit the function's parameters"
        raise Refused(call, message, "give each parameter one value, without `*` and `**`")
    return given


def names_set_by(node: ast.AST) -> list[str]:
    """Those that this very node binds or deletes, apart from the nodes inside it."""
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            return [name]
        case ast.alias("*"):
            raise Refused(node, "`import *` could replace any name", "import each by its name")
        case ast.alias(name, other):
            return [other or name.partition(".")[0]]
        case ast.arg(name) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            return [name]
        case ast.ClassDef(name) | ast.ExceptHandler(_, str(name)) | ast.MatchAs(_, str(name)):
            return [name]
    return []


def arms(node: ast.If | ast.Match) -> Iterator[tuple[ast.expr | None, list[ast.stmt]]]:
    """The test and the body of each `if`, `elif` or `case`. The last is an `else`, with no test."""
    if isinstance(node, ast.Match):
        for case in node.cases:
            tests = [test for test in (_matches(node.subject, case.pattern), case.guard) if test]
            both = ast.copy_location(ast.BoolOp(ast.And(), tests), case.pattern)
            yield both if tests else None, case.body
            if not tests:
                return
        yield None, []
        return
    rest: list[ast.stmt] = [node]
    while len(rest) == 1 and isinstance(rest[0], ast.If):
        yield rest[0].test, rest[0].body
        rest = rest[0].orelse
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
        self._lent: list[tuple[int, list[str]]] = []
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

    def lines_of(self, fits: Callable[[str], bool], first: int = 0, last: int = 0) -> list[int]:
        part = slice(bisect_left(self._lines, first), bisect_right(self._lines, last))
        comments = zip(self._lines[part], self._texts[part], strict=True)
        return [line for line, text in comments if fits(text)]

    def lend(self, first: int, last: int | None) -> list[str]:
        """As `texts`, but they count as taken only once the list has been emptied."""
        if texts := self.texts(first, last):
            self._lent.append((first if last is None else last, texts))
        return texts

    def rest(self) -> list[tuple[int, str]]:
        """Take all that have found no place."""
        lent = [(line, text) for line, texts in self._lent for text in texts]
        self._lent = []
        return sorted([*lent, *self.take()], key=lambda comment: comment[0])
