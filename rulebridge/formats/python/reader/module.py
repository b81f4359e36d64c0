"""What the names at the top level of a file stand for, and which of its code matters."""

import ast
import builtins
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader import syntax
from rulebridge.formats.reading.source import Refused

#: The methods by which a list, a set or a dict changes.
_CHANGING = frozenset(
    {"append", "extend", "insert", "remove", "pop", "popitem", "clear", "sort", "reverse", "add"}
    | {"discard", "update", "setdefault", "difference_update", "intersection_update"}
    | {"symmetric_difference_update", "__setitem__", "__delitem__"}
)
#: What can reach any name of the module.
_UNBOUNDED = frozenset(
    {f"builtins.{name}" for name in ("globals", "exec", "eval", "setattr", "delattr")}
    | {"sys.modules"}
)
_WRITERS = frozenset(
    {"print", "pprint", "write", "debug", "info", "warning", "warn", "error", "critical", "log"}
)
#: Calls that change nothing, by the last word of their names.
_HARMLESS = _WRITERS.union(
    {"str", "repr", "len", "type", "isinstance", "round", "abs", "min", "max", "int", "float"},
    {"dict", "list", "sorted", "format", "join", "get", "keys", "values", "items", "upper"},
    {"lower", "getLogger", "isEnabledFor", "dumps", "isnan", "isna", "notna", "now", "getenv"},
)
_MOVE = 'move it to another file, or under `if __name__ == "__main__":`'


@dataclass(frozen=True)
class Imported:
    """Such as `math.isnan` or `builtins.sum`."""

    path: str


class Module:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.functions: dict[str, ast.FunctionDef] = {}
        self.constants: dict[str, ast.expr] = {}
        self._imports: dict[str, Imported] = {}
        #: The statements that set each name when the file is imported.
        self._setters: dict[str, list[ast.stmt]] = defaultdict(list)
        for statement in tree.body:
            if not _is_main_block(statement):
                self._define(statement)
        #: The statements that only print or log. They have been taken out of their functions.
        self.logs = {own: syntax.take_out(own, self._only_logs) for own in self.functions.values()}
        for function in self.functions.values():
            self._take_out_what_serves_logs(function)
        #: The names that each function sets, and in how many places.
        self.locals = {own: _names_set_in(own) for own in self.functions.values()}

    def meaning(self, name: str) -> Imported | ast.expr | ast.FunctionDef | None:
        if name in self._setters:
            return self._imports.get(name) or self.constants.get(name) or self.functions.get(name)
        return Imported(f"builtins.{name}") if hasattr(builtins, name) else None

    def require_defined(self, node: ast.Name) -> None:
        if node.id not in self._setters and not hasattr(builtins, node.id):
            help = "define or import it, and check that the file is whole"
            raise Refused(node, f"{quote(node.id)} is not defined", help)

    def path(self, node: ast.AST) -> str | None:
        """Where a name, or a name with dots, was imported from."""
        match node:
            case ast.Name(name) if isinstance(found := self.meaning(name), Imported):
                return found.path
            case ast.Attribute(owner, name) if path := self.path(owner):
                return f"{path}.{name}"
        return None

    def globals_in(self, statement: ast.stmt) -> list[str]:
        """The module's names that a top-level statement reads."""
        if not isinstance(statement, ast.FunctionDef):
            return list(_names_read(statement))
        local = self.locals.get(statement, ())
        outside = (name for own in syntax.defaults(statement).values() for name in _names_read(own))
        return [*outside, *(name for name in _names_read(statement) if name not in local)]

    def passed_over(self, entries: Iterable[str]) -> list[ast.stmt]:
        """The statements that these names do not need. Any that could change one is refused."""
        waiting = list(dict.fromkeys(entries))
        needed, kept = set(waiting), set[ast.stmt]()
        for name in waiting:
            for statement in self._only_setter(name):
                kept.add(statement)
                new = [own for own in self.globals_in(statement) if own not in needed]
                waiting += dict.fromkeys(new)
                needed.update(new)
        others = [own for own in self.tree.body if not (own in kept or syntax.does_nothing(own))]
        for statement in others:
            if not _is_main_block(statement):
                self._require_no_change(statement, needed)
        return others

    def _only_setter(self, name: str) -> list[ast.stmt]:
        setters = self._setters.get(name, [])
        if len(setters) > 1:
            message = f"{quote(name)} was already set on line {setters[0].lineno}"
            raise Refused(setters[1], message, "keep one of the two")
        for decorator in self.functions[name].decorator_list if name in self.functions else ():
            message = f"the decorator {syntax.shown(decorator)} could change the answers"
            raise Refused(decorator, message, "take it off")
        return setters

    def _require_no_change(self, statement: ast.stmt, needed: set[str]) -> None:
        local = self.locals.get(statement, ()) if isinstance(statement, ast.FunctionDef) else ()
        for node in ast.walk(statement):
            if self.path(node) in _UNBOUNDED:
                message = f"{syntax.shown(node)} could change any name that the rules use"
                raise Refused(node, message, _MOVE)
            changed = [name for name in self._changed_by(node) if name not in local]
            for name in node.names if isinstance(node, ast.Global) else changed:
                if name in needed:
                    message = f"this could change {quote(name)}, which the rules use"
                    raise Refused(node, message, _MOVE)

    def _changed_by(self, node: ast.AST) -> list[str]:
        """The names whose objects it changes, or hands to code that may."""
        handed: list[ast.expr] = []
        match node:
            case ast.Attribute() | ast.Subscript() if not isinstance(node.ctx, ast.Load):
                return [_root(node)]
            case ast.Attribute(owner, method) if method in _CHANGING and not self.path(node):
                return [_root(owner)]
            case ast.Assign(_, value):
                handed = [value]
            case ast.Call(ast.Name(name), arguments, words) if name in self.functions:
                handed = [*arguments, *(word.value for word in words)]
        mutable = (ast.List, ast.Set, ast.Dict, ast.Call, ast.Name)
        names = (own.id for own in handed if isinstance(own, ast.Name))
        return [name for name in names if isinstance(self.constants.get(name), mutable)]

    def _define(self, statement: ast.stmt) -> None:
        names: Iterable[str] = ()
        match statement:
            case ast.Import() | ast.ImportFrom():
                new = {n: own for n, own in imports_of(statement) if self._imports.get(n) != own}
                self._imports |= new
                names = new
            case ast.FunctionDef(name):
                self.functions[name] = statement
                names = [name]
            case ast.Raise():
                raise Refused(statement, "this runs on import, and stops it", _MOVE)
            case ast.ClassDef(name) | ast.AsyncFunctionDef(name):
                names = [name]
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                self.constants |= dict(zip(map(ast.unparse, targets), values, strict=True))
                names = _names_set_in(statement)
            case _:
                self.constants |= filter(None, [syntax.assignment(statement)])
                names = _names_set_in(statement)
        for name in names:
            self._setters[name].append(statement)

    def _take_out_what_serves_logs(self, function: ast.FunctionDef) -> None:
        """Each call of a function that only logged, and each variable that only logs read."""
        taken = self.logs[function]
        taken += syntax.take_out(function, self._only_logs)
        read = set(_names_read(function))
        logged = {name for own in taken for name in _names_read(own)} - read

        def is_for_logs(statement: ast.stmt) -> bool:
            assigned = syntax.assignment(statement)
            return assigned is not None and assigned[0] in logged and self.is_harmless(assigned[1])

        taken += syntax.take_out(function, is_for_logs)

    def _only_logs(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Expr(ast.Call(ast.Name(name), arguments, [])) if name in self.functions:
                is_empty = all(map(syntax.does_nothing, self.functions[name].body))
                return is_empty and all(map(self.is_harmless, arguments))
            case ast.Expr(ast.Call(called) as call):
                return _last_word(called) in _WRITERS and self.is_harmless(call)
            case ast.If(test, body, others):
                inner = (own for own in (*body, *others) if not syntax.does_nothing(own))
                return all(map(self._only_logs, inner)) and self.is_harmless(test)
        return False

    def is_harmless(self, code: ast.expr) -> bool:
        """Whether working it out changes nothing."""
        nodes = list(ast.walk(code))
        called = {_last_word(own.func) for own in nodes if isinstance(own, ast.Call)}
        has_effect = any(isinstance(own, ast.NamedExpr | ast.Yield | ast.Await) for own in nodes)
        return called <= _HARMLESS and called.isdisjoint(self.functions) and not has_effect


def imports_of(statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Imported]]:
    for alias in statement.names:
        (name,) = syntax.names_set_by(alias)
        if isinstance(statement, ast.ImportFrom):
            yield name, Imported(f"{'.' * statement.level}{statement.module}.{alias.name}")
        else:
            yield name, Imported(alias.name if alias.asname else name)


def _names_set_in(code: ast.stmt) -> Counter[str]:
    inner = (node for node in ast.walk(code) if node is not code)
    return Counter(name for node in inner for name in syntax.names_set_by(node))


def _names_read(code: ast.AST) -> Iterator[str]:
    for node in ast.walk(code):
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                yield name


def _is_main_block(statement: ast.stmt) -> bool:
    """It does not run on import."""
    match statement:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            return not statement.orelse
    return False


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _last_word(called: ast.expr) -> str:
    return str(getattr(called, "id", None) or getattr(called, "attr", ""))
