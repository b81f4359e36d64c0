"""What the names at the top level of a file stand for."""

import ast
import builtins
from dataclasses import dataclass

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.syntax import assignment, does_nothing, shown
from rulebridge.formats.reading.source import Refused

#: Expressions that can change something when they are evaluated.
_ACTIVE = (ast.Call, ast.NamedExpr, ast.comprehension, ast.Await, ast.Yield, ast.YieldFrom)
COLLECTIONS = frozenset(f"builtins.{name}" for name in ("frozenset", "set", "tuple", "list"))
DATES = frozenset({"datetime.date", "datetime.date.fromisoformat"})
_HARMLESS = COLLECTIONS | DATES | {"dataclasses.dataclass"}


@dataclass(frozen=True)
class Imported:
    """Such as `math.isnan` or `builtins.sum`."""

    path: str


class Module:
    """Each name is set once, by code that can change nothing else. Any other file is refused."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self.functions: dict[str, ast.FunctionDef] = {}
        self.constants: dict[str, ast.expr] = {}
        self._imports: dict[str, Imported] = {}
        self._lines: dict[str, int] = {}
        #: What Python evaluates when it runs the statement that is being read.
        self._evaluated: list[ast.AST] = []
        self._lazy_annotations = False
        for statement in tree.body:
            self._define(statement)
            while self._evaluated:
                self._require_harmless(self._evaluated.pop())

    def meaning(self, name: str) -> Imported | ast.expr | ast.FunctionDef | None:
        if name in self._lines:
            return self._imports.get(name) or self.constants.get(name) or self.functions.get(name)
        return Imported(f"builtins.{name}") if hasattr(builtins, name) else None

    def path(self, node: ast.expr) -> str | None:
        """Where a name, or a name with dots, was imported from."""
        match node:
            case ast.Name(name) if isinstance(found := self.meaning(name), Imported):
                return found.path
            case ast.Attribute(owner, name) if path := self.path(owner):
                return f"{path}.{name}"
        return None

    def require_no_changes(self, *checked: ast.FunctionDef) -> None:
        """Refuse another function that could change a constant between two calls."""
        others = (function for function in self.functions.values() if function not in checked)
        for node in (node for function in others for node in ast.walk(function)):
            if name := self._changed_by(node):
                help = "move that function to another file"
                raise Refused(node, f"this could change {quote(name)} between two calls", help)

    def _changed_by(self, node: ast.AST) -> str | None:
        match node:
            case ast.Global(names):
                return names[0]
            case ast.Attribute(ast.Name(name)) | ast.Subscript(ast.Name(name), _, ast.Store()):
                is_mutable = isinstance(self.constants.get(name), ast.List | ast.Set | ast.Call)
                return name if is_mutable else None
        return None

    def _define(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Import(aliases):
                for alias in aliases:
                    package = alias.name.partition(".")[0]
                    self._import(alias, package, alias.name if alias.asname else package)
            case ast.ImportFrom(origin, aliases, level):
                for alias in aliases:
                    self._import(alias, alias.name, f"{'.' * level}{origin}.{alias.name}")
            case ast.FunctionDef(name, arguments, _, decorators, returns):
                if decorators:
                    message = f"the decorator {shown(decorators[0])} could change the answers"
                    raise Refused(decorators[0], message, "take it off")
                self._evaluated += filter(None, [*arguments.defaults, *arguments.kw_defaults])
                self._annotate(returns, *(a.annotation for a in parameters(statement)))
                self.functions[self._new(name, statement)] = statement
            case ast.ClassDef(name, bases, [], body, decorators) if self._is_record(statement):
                self._evaluated += [*bases, *decorators]
                self._evaluated += filter(None, (getattr(field, "value", None) for field in body))
                self._annotate(*(getattr(field, "annotation", None) for field in body))
                self._new(name, statement)
            case ast.If(
                ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), _, []
            ) if "__name__" not in self._lines:
                pass  # It does not run on import.
            case _ if assigned := assignment(statement):
                self._require_harmless(assigned[1])
                self._annotate(getattr(statement, "annotation", None))
                self.constants[self._new(assigned[0], statement)] = assigned[1]
            case _ if not does_nothing(statement):
                raise _runs(statement)

    def _is_record(self, node: ast.ClassDef) -> bool:
        """Whether a class has only fields, and only decorators such as `dataclass`."""
        decorators = (getattr(each, "func", each) for each in node.decorator_list)
        is_harmless = all(self.path(decorator) in _HARMLESS for decorator in decorators)
        return is_harmless and all(map(_is_field, node.body))

    def _import(self, alias: ast.alias, name: str, path: str) -> None:
        if name == "*":
            raise Refused(alias, "`import *` could replace any name", "import each by its name")
        self._lazy_annotations |= path == "__future__.annotations"
        if self._imports.get(alias.asname or name) != Imported(path):
            self._imports[self._new(alias.asname or name, alias)] = Imported(path)

    def _annotate(self, *annotations: ast.expr | None) -> None:
        if not self._lazy_annotations:
            self._evaluated += filter(None, annotations)

    def _new(self, name: str, node: ast.stmt | ast.alias) -> str:
        if name in self._lines:
            message = f"{quote(name)} was already set on line {self._lines[name]}"
            raise Refused(node, message, "keep one of the two")
        self._lines[name] = node.lineno
        return name

    def _require_harmless(self, expression: ast.AST) -> None:
        for node in ast.walk(expression):
            if isinstance(node, ast.Name):
                if node.id not in self._lines and self.meaning(node.id) is None:
                    raise undefined(node)
            elif isinstance(node, _ACTIVE) and not (
                isinstance(node, ast.Call) and self.path(node.func) in _HARMLESS
            ):
                raise _runs(expression)


def _is_field(statement: ast.stmt) -> bool:
    return does_nothing(statement) or (
        isinstance(statement, ast.AnnAssign) and statement.simple > 0
    )


def parameters(function: ast.FunctionDef) -> list[ast.arg]:
    own = function.args
    return [*own.posonlyargs, *own.args, *own.kwonlyargs, *filter(None, (own.vararg, own.kwarg))]


def undefined(node: ast.Name) -> Refused:
    help = "define or import it, and check that the file is whole"
    return Refused(node, f"{quote(node.id)} is not defined", help)


def _runs(node: ast.AST) -> Refused:
    return Refused(
        node,
        f"{shown(node)} runs on import, and could change the answers",
        'delete it, or move it under `if __name__ == "__main__":`',
    )
