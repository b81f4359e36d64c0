"""A function that someone else has written."""

import ast
import re

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.decisions import Decisions
from rulebridge.formats.python.reader.module import Module, parameters
from rulebridge.formats.python.reader.scope import ColumnExpression, Row, Scope
from rulebridge.formats.python.reader.syntax import Remarks, Unreadable, docstring
from rulebridge.formats.reading.branches import add_branches
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Source
from rulebridge.model import Domain, Model

_ANNOTATIONS = {
    "bool": Domain.BOOLEAN,
    "int": Domain.NUMBER,
    "float": Domain.NUMBER,
    "str": Domain.TEXT,
    "date": Domain.DATE,
}


def read_function(source: Source, module: Module, remarks: Remarks) -> Model:
    function, draft = _chosen(module), Draft(source)
    module.require_no_changes(function)
    draft.header += docstring(module.tree)
    for statement in module.tree.body:
        # The comments of other functions are not about the rules.
        if statement is not function and isinstance(statement, ast.FunctionDef | ast.If):
            remarks.take(statement.lineno, statement.end_lineno)
    draft.header += remarks.texts(last=function.lineno)
    draft.header += docstring(function)
    decisions = Decisions(draft, _scope(module, function), function, remarks)
    choice = decisions.read()
    add_branches(draft, choice.branches)
    draft.footer += remarks.texts()
    model = draft.finish()
    decisions.conditions.report(model)
    if not choice.sure:
        message = "the function ends without `return`, so some rows may get no answer"
        source.note(function.end_lineno, message)
    return model


def _chosen(module: Module) -> ast.FunctionDef:
    functions = module.functions
    if "predict" in functions or len(functions) == 1:
        return functions.get("predict") or next(iter(functions.values()))
    if not functions:
        raise Unreadable(None, "there is no function here", "put the rules in `def predict(row):`")
    message = f"there are several functions, {listing(map(quote, functions))}, and no `predict`"
    raise Unreadable(None, message, "rename the one with the rules to `predict`")


def _scope(module: Module, function: ast.FunctionDef) -> Scope:
    """Each parameter is a column, unless there is just one, and the function looks into it."""
    if function.args.vararg or function.args.kwarg:
        help = "name each column as a parameter, or take one row"
        raise Unreadable(function, "`*` and `**` parameters do not name their columns", help)
    scope = Scope(module, function)
    given, defaults = parameters(function), _defaults(function.args)
    for parameter in given:
        name, likely = parameter.arg, _annotated_domain(parameter)
        if len(given) == 1 and not likely and _holds_row(function, name):
            scope.bound[name] = Row()
            scope.rows_have_fields = True
        else:
            default = scope.outer.value(defaults[parameter]) if parameter in defaults else None
            scope.bound[name] = ColumnExpression(name, likely=likely).with_default(default)
    return scope


def _defaults(arguments: ast.arguments) -> dict[ast.arg, ast.expr]:
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = dict(zip(reversed(positional), reversed(arguments.defaults), strict=False))
    by_keyword = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return defaults | {parameter: default for parameter, default in by_keyword if default}


def _annotated_domain(parameter: ast.arg) -> Domain | None:
    words = re.findall(r"\w+", ast.unparse(parameter.annotation)) if parameter.annotation else []
    types = set(words) - {"None", "Optional", "Union", "typing", "datetime"}
    return _ANNOTATIONS[min(types)] if types and types <= set(_ANNOTATIONS) else None


def _holds_row(function: ast.FunctionDef, name: str) -> bool:
    """Whether the name is indexed, or has an attribute read that is no method besides `get`."""
    methods = set()
    for node in ast.walk(function):
        match node:
            case ast.Call(ast.Attribute(_, method)) if method != "get":
                methods.add(node.func)
            case ast.Subscript(ast.Name(owner)) | ast.Attribute(ast.Name(owner)):
                if owner == name and node not in methods:
                    return True
    return False
