"""What the names at the top level of a file stand for, and which of its code matters."""

import ast
import builtins
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.syntax import assignment, does_nothing, names_set_by, shown
from rulebridge.formats.reading.source import Refused

#: The methods by which a list, a set or a dict changes.
CHANGING = frozenset(
    {"append", "extend", "insert", "remove", "pop", "popitem", "clear", "sort", "reverse", "add"}
    | {"discard", "update", "setdefault", "difference_update", "intersection_update"}
    | {"symmetric_difference_update", "__setitem__", "__delitem__"}
)
#: What can reach any name of the module, or stop its import.
_UNBOUNDED = frozenset(
    {f"builtins.{name}" for name in ("globals", "exec", "eval", "setattr", "delattr")}
    | {"sys.modules"}
)
_STOPPING = frozenset({"builtins.exit", "builtins.quit", "sys.exit", "builtins.vars"})
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True)
class Imported:
    """Such as `math.isnan` or `builtins.sum`."""

    path: str


class Names(NamedTuple):
    """Those in one top-level statement."""

    #: Those that it sets, and in how many places.
    local: Counter[str]
    #: The module's names that it mentions, each with its first node.
    used: dict[str, ast.Name]


class Module:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.functions: dict[str, ast.FunctionDef] = {}
        self.constants: dict[str, ast.expr] = {}
        self._imports: dict[str, Imported] = {}
        #: The statements that set each name when the file is imported.
        self.setters: dict[str, list[ast.stmt]] = defaultdict(list)
        self._names: dict[ast.stmt, Names] = {}
        self._has_lazy_annotations = False
        for statement in tree.body:
            if not _is_main_block(statement):
                self._define(statement)

    def meaning(self, name: str) -> Imported | ast.expr | ast.FunctionDef | None:
        if name in self.setters:
            return self._imports.get(name) or self.constants.get(name) or self.functions.get(name)
        return Imported(f"builtins.{name}") if hasattr(builtins, name) else None

    def is_defined(self, name: str) -> bool:
        return name in self.setters or hasattr(builtins, name) or name == "__file__"

    def path(self, node: ast.AST) -> str | None:
        match node:
            case ast.Name(name) if isinstance(found := self.meaning(name), Imported):
                return found.path
            case ast.Attribute(owner, name) if path := self.path(owner):
                return f"{path}.{name}"
        return None

    def names_in(self, statement: ast.stmt) -> Names:
        if statement not in self._names:
            local = Counter[str]()
            used: dict[str, ast.Name] = {}
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                    used.setdefault(node.id, node)
                elif isinstance(node, _BINDING) and node is not statement:
                    local.update(names_set_by(node))
            if isinstance(statement, ast.FunctionDef):
                # A default is worked out outside the function.
                given = [*statement.args.defaults, *filter(None, statement.args.kw_defaults)]
                outer = (n for own in given for n in ast.walk(own) if isinstance(n, ast.Name))
                used = {n: used[n] for n in used if n not in local} | {n.id: n for n in outer}
            self._names[statement] = Names(local, used)
        return self._names[statement]

    def forget(self, statement: ast.stmt) -> None:
        """Drop what is known of the names in a statement that has been changed."""
        self._names.pop(statement, None)

    def passed_over(self, entries: Iterable[str]) -> list[ast.stmt]:
        """The statements that these names do not need. Any that could change one is refused."""
        needed = list(dict.fromkeys(entries))
        seen, kept = set(needed), set[ast.stmt]()
        for name in needed:
            for statement in self._only_setter(name):
                kept.add(statement)
                new = [own for own in self.names_in(statement).used if own not in seen]
                needed += new
                seen.update(new)
        others = [own for own in self.tree.body if own not in kept and not does_nothing(own)]
        for statement in others:
            if not _is_main_block(statement):
                self._require_no_change(statement, seen)
        return others

    def _only_setter(self, name: str) -> list[ast.stmt]:
        setters = self.setters.get(name, [])
        if len(setters) > 1:
            message = f"{quote(name)} was already set on line {setters[0].lineno}"
            raise Refused(setters[1], message, "keep one of the two")
        for decorator in self.functions[name].decorator_list if name in self.functions else ():
            message = f"the decorator {shown(decorator)} could change the answers"
            raise Refused(decorator, message, "take it off")
        return setters

    def _require_no_change(self, statement: ast.stmt, needed: set[str]) -> None:
        local = self.names_in(statement).local if isinstance(statement, _FUNCTIONS) else ()
        for node in ast.walk(statement):
            if self.path(node) in _UNBOUNDED and _root(node) not in local:
                message = f"{shown(node)} could change any name that the rules use"
                raise Refused(node, message, _MOVE)
            changed = node.names if isinstance(node, ast.Global) else self._changed_by(node)
            for name in changed:
                if name in needed and (isinstance(node, ast.Global) or name not in local):
                    message = f"this could change {quote(name)}, which the rules use"
                    raise Refused(node, message, _MOVE)

    def _changed_by(self, node: ast.AST) -> list[str]:
        """The names whose objects it changes, or hands to code that may."""
        match node:
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                return [_root(node)]
            case ast.Attribute(owner, method) if method in CHANGING and not self.path(node):
                return [_root(owner)]
            case ast.Assign(value=ast.Name() as handed) | ast.For(iter=ast.Tuple([handed, *_])):
                return self._mutable([handed])
            case ast.Call(ast.Name(name), arguments, words) if name in self.functions:
                return self._mutable([*arguments, *(word.value for word in words)])
        return []

    def _mutable(self, nodes: Iterable[ast.expr]) -> list[str]:
        kinds = (ast.List, ast.Set, ast.Dict, ast.Call, ast.Name)
        names = (node.id for node in nodes if isinstance(node, ast.Name))
        return [name for name in names if isinstance(self.constants.get(name), kinds)]

    def _define(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for name, imported in imports_of(statement):
                self._has_lazy_annotations |= imported.path == "__future__.annotations"
                if self._imports.get(name) != imported:
                    self._imports[name] = imported
                    self.setters[name].append(statement)
            return
        nodes = list(self._run_on_import(statement))
        names = dict.fromkeys(name for node in nodes for name in names_set_by(node))
        is_compound = hasattr(statement, "body") and not isinstance(statement, ast.FunctionDef)
        for node in nodes:
            is_loaded = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
            if is_loaded and isinstance(node, ast.Name) and not self.is_defined(node.id):
                if not (is_compound and node.id in names):
                    raise undefined(node)
            elif isinstance(node, _NEVER_AT_TOP) or self.path(node) in _STOPPING:
                message = f"{shown(node)} runs on import, and could change the answers"
                raise Refused(node, message, _MOVE)
            elif isinstance(node, ast.ImportFrom):
                list(imports_of(node))
        if isinstance(statement, ast.AnnAssign) and statement.value is None:
            return
        for name in names:
            self.setters[name].append(statement)
        match statement:
            case ast.FunctionDef(name):
                self.functions[name] = statement
            case _ if assigned := assignment(statement):
                self.constants[assigned[0]] = assigned[1]
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs = zip(targets, values, strict=True)
                self.constants |= {t.id: value for t, value in pairs if isinstance(t, ast.Name)}

    def _run_on_import(self, statement: ast.stmt) -> Iterator[ast.AST]:
        """Its nodes, apart from those that have names of their own, as a function's body does."""
        waiting: list[ast.AST] = [statement]
        while waiting:
            node = waiting.pop()
            if not isinstance(node, ast.arg):
                yield node
            for field, value in ast.iter_fields(node):
                is_inside = field == "body" and isinstance(node, (*_FUNCTIONS, ast.ClassDef))
                is_lazy = field in ("annotation", "returns") and self._has_lazy_annotations
                if not (is_inside or is_lazy or isinstance(node, _COMPREHENSIONS)):
                    values = value if isinstance(value, list) else [value]
                    waiting += (own for own in values if isinstance(own, ast.AST))


_BINDING = (ast.Name, ast.alias, ast.arg, ast.stmt, ast.ExceptHandler, ast.MatchAs)
_NEVER_AT_TOP = (ast.Return, ast.Raise, ast.While, ast.Yield, ast.YieldFrom, ast.Await)
_MOVE = 'move it to another file, or under `if __name__ == "__main__":`'


def imports_of(statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Imported]]:
    for alias in statement.names:
        if alias.name == "*":
            raise Refused(alias, "`import *` could replace any name", "import each by its name")
        (name,) = names_set_by(alias)
        if isinstance(statement, ast.ImportFrom):
            yield name, Imported(f"{'.' * statement.level}{statement.module}.{alias.name}")
        else:
            yield name, Imported(alias.name if alias.asname else name)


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


def undefined(node: ast.Name) -> Refused:
    help = "define or import it, and check that the file is whole"
    return Refused(node, f"{quote(node.id)} is not defined", help)
