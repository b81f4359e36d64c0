"""Statements that only print or log. They are taken out of each function before it is read."""

import ast
from collections import Counter
from collections.abc import Iterator

from rulebridge.formats.python.reader.module import CHANGING, Module
from rulebridge.formats.python.reader.syntax import assignment, statements_in

_WRITERS = frozenset(
    {"builtins.print", "warnings.warn", "pprint.pprint", "sys.stdout.write", "sys.stderr.write"}
)
_LEVELS = frozenset({"debug", "info", "warning", "warn", "error", "exception", "critical", "log"})
#: Calls that change nothing, by the last word of their names.
_HARMLESS = frozenset(
    {"str", "repr", "len", "type", "isinstance", "round", "abs", "min", "max", "int", "float"}
    | {"dict", "list", "sorted", "format", "join", "get", "keys", "values", "items", "upper"}
    | {"lower", "getLogger", "isEnabledFor", "dumps", "isnan", "isna", "notna", "isoformat"}
    | {"now", "time", "perf_counter", "getenv"}
)
_WITH_EFFECTS = (
    *(ast.Global, ast.Nonlocal, ast.AugAssign, ast.NamedExpr, ast.Raise, ast.Assert),
    *(ast.While, ast.With, ast.Yield, ast.YieldFrom, ast.Await),
)


class Logs:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._is_harmless: dict[ast.FunctionDef, bool] = {}
        #: What has been taken out of each function.
        self.taken = {own: self._take_out(own) for own in module.functions.values()}

    def _take_out(self, function: ast.FunctionDef) -> list[ast.stmt]:
        """Take out its logs, with each `if`, loop and variable that serves only them."""
        statements = list(statements_in(function.body))
        calls = (own for own in statements if isinstance(own, ast.Expr))
        idle: set[ast.AST] = {own for own in calls if self._only_logs(own.value, function)}
        if not idle:
            return []
        reads = Counter(_names_read(function))
        unlogged = reads.copy()
        unlogged.subtract(name for own in idle for name in _names_read(own))
        taken: list[ast.stmt] = []
        for node in [*reversed(statements), function]:
            inner = [*getattr(node, "body", ()), *getattr(node, "orelse", ())]
            head = _head_of(node, reads, unlogged)
            if head and idle.issuperset(inner) and self._changes_nothing(head, function):
                idle.add(node)
                unlogged.subtract(_names_read(head))
            elif not idle.isdisjoint(inner):
                taken += (own for own in inner if own in idle)
                _remove(node, idle)
        self._module.forget(function)
        return taken

    def _only_logs(self, node: ast.expr, function: ast.FunctionDef) -> bool:
        if not isinstance(node, ast.Call):
            return False
        is_own = getattr(node.func, "id", None) in self._module.functions
        return (is_own or self._writes(node.func)) and self._changes_nothing(node, function)

    def _writes(self, called: ast.expr) -> bool:
        """Whether this is `print` or the like, or a method such as a logger has."""
        is_method = isinstance(called, ast.Attribute) and called.attr in _LEVELS
        return is_method or self._module.path(called) in _WRITERS

    def _changes_nothing(self, code: ast.AST, function: ast.FunctionDef) -> bool:
        module = self._module
        local = {own.id for own in ast.walk(code) if _is_stored(own) and isinstance(own, ast.Name)}
        local.update(module.names_in(function).local)
        for node in ast.walk(code):
            match node:
                case ast.Attribute() | ast.Subscript() if _is_stored(node):
                    return False
                case ast.Attribute(_, method) if method in CHANGING:
                    return False
                case ast.Name(name) if name not in local:
                    own = module.functions.get(name)
                    if not module.is_defined(name) or (own and not self._is_function_harmless(own)):
                        return False
                case ast.Call(ast.Name(name)) if name in local:
                    return False
                case ast.Call(called) if getattr(called, "id", None) not in module.functions:
                    word = getattr(called, "id", None) or getattr(called, "attr", None)
                    if not (word in _HARMLESS or self._writes(called)):
                        return False
                case _ if isinstance(node, _WITH_EFFECTS):
                    return False
        return True

    def _is_function_harmless(self, function: ast.FunctionDef) -> bool:
        if function not in self._is_harmless:
            self._is_harmless[function] = False  # It may call itself.
            self._is_harmless[function] = self._changes_nothing(function, function)
        return self._is_harmless[function]


def _head_of(node: ast.AST, reads: Counter[str], unlogged: Counter[str]) -> ast.expr | None:
    """What an `if`, a loop or an assignment works out, unless it sets a name that matters."""
    if assigned := assignment(node):
        name, value = assigned
        return value if reads[name] and not unlogged[name] else None
    if isinstance(node, ast.For):
        names = (own.id for own in ast.walk(node.target) if isinstance(own, ast.Name))
        is_plain = isinstance(node.target, ast.Name | ast.Tuple)
        return node.iter if is_plain and not any(unlogged[name] for name in names) else None
    return node.test if isinstance(node, ast.If) else None


def _remove(node: ast.AST, idle: set[ast.AST]) -> None:
    assert isinstance(node, ast.FunctionDef | ast.If | ast.For | ast.match_case)
    nothing = ast.copy_location(ast.Pass(), node.body[0])
    node.body = [own for own in node.body if own not in idle] or [nothing]
    if isinstance(node, ast.If | ast.For):
        node.orelse = [own for own in node.orelse if own not in idle]


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _names_read(code: ast.AST) -> Iterator[str]:
    for node in ast.walk(code):
        match node:
            case ast.Name(name, ast.Load() | ast.Del()) | ast.AugAssign(ast.Name(name)):
                yield name
