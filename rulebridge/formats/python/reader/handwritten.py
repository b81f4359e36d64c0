"""A function that someone else has written."""

import ast
import re

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.decisions import Decisions
from rulebridge.formats.python.reader.module import Module, parameters
from rulebridge.formats.python.reader.scope import Column, Row, Scope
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
    scope, own, given = Scope(module, function), function.args, parameters(function)
    if own.vararg or own.kwarg:
        help = "name each column as a parameter, or take one row"
        raise Unreadable(function, "`*` and `**` parameters do not name their columns", help)
    named = [*own.posonlyargs, *own.args][::-1]
    defaults = dict(zip(named, own.defaults[::-1], strict=False))
    defaults |= {p: node for p, node in zip(own.kwonlyargs, own.kw_defaults, strict=True) if node}
    for parameter in given:
        words = re.findall(r"\w+", ast.unparse(parameter.annotation or ast.Constant(None)))
        types = set(words) - {"None", "Optional", "Union", "typing", "datetime"}
        likely = _ANNOTATIONS.get(min(types)) if types and types <= set(_ANNOTATIONS) else None
        if len(given) == 1 and not likely and _holds_row(function, parameter.arg):
            scope.bound[parameter.arg], scope.rows_have_fields = Row(), True
        else:
            default = scope.outer.value(defaults[parameter]) if parameter in defaults else None
            scope.bound[parameter.arg] = Column(parameter.arg, likely=likely).with_default(default)
    return scope


def _holds_row(function: ast.FunctionDef, name: str) -> bool:
    methods = set()
    for node in ast.walk(function):
        match node:
            case ast.Call(ast.Attribute(_, method)) if method != "get":
                methods.add(node.func)
            case ast.Subscript(ast.Name(owner)) | ast.Attribute(ast.Name(owner)):
                if owner == name and node not in methods:
                    return True
    return False
