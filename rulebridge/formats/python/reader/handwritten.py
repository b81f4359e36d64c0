"""A file that rulebridge did not write: one function with the rules, and what that needs."""

import ast
import re

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.decisions import DecisionReader, Layout
from rulebridge.formats.python.reader.facts import Known
from rulebridge.formats.python.reader.file import File
from rulebridge.formats.python.reader.meanings import (
    Added,
    Given,
    Row,
    Varying,
    answers_in,
    content,
    latest,
    result_keys,
    wrappers,
)
from rulebridge.formats.python.reader.module import Module
from rulebridge.formats.python.reader.scope import column
from rulebridge.formats.python.reader.statements import Frame
from rulebridge.formats.python.reader.syntax import defaults, docstring, parameters
from rulebridge.formats.python.vocabulary import TYPES
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Domain, Model

_ANNOTATIONS = {"int": Domain.NUMBER} | {word: domain for domain, word in TYPES.items()}


class Handwritten(File):
    def read(self) -> None:
        function = self._function = _chosen(self.module, self.source.target)
        self.keep([function.name])
        frame = self._frame(function)
        returned = frame.block(function.body)
        self._may_end = not returned.sure
        self._decide(frame.answer(returned))
        comments, line = self.remarks.rest(), function.lineno
        self.draft.header += docstring(self.module.tree)
        self.draft.header += [*(text for at, text in comments if at <= line), *docstring(function)]
        self.draft.footer += [text for at, text in comments if at > line]

    def finish(self) -> Model:
        model = self.draft.finish_at(self._main)
        if self._may_end:
            message = "the function ends without `return`, so some rows may get no answer"
            self.source.note(self._function.end_lineno, message)
        return model

    def _frame(self, function: ast.FunctionDef) -> Frame:
        """Each parameter is a column, unless there is just one, and the function looks into it."""
        if function.args.vararg or function.args.kwarg:
            help = "name each column as a parameter, or take one row"
            raise Refused(function, "`*` and `**` parameters do not name their columns", help)
        frame = Frame(self, function, Known())
        given, optional = parameters(function), defaults(function)
        for parameter in given:
            name, likely = parameter.arg, _annotated_domain(parameter)
            if len(given) == 1 and not likely and _holds_row(self.module, function, name):
                frame.bound[name] = Given(Row(), function)
                self.rows_have_fields = True
            else:
                default = self.top.value(optional[name]) if name in optional else None
                frame.bound[name] = Given(column(name, likely).with_default(default), function)
        return frame

    def _decide(self, answer: Given) -> None:
        """The first of several results is the target. The others are its outputs."""
        names = _result_names(answer)
        keys = sorted(names, key=lambda key: names[key] != self.source.target)
        if not keys:
            is_computed = isinstance(latest(answer), Added | Varying)
            variable = next((own.name for own in wrappers(answer) if own.name), None)
            self._main = Local((variable or self._function.name) if is_computed else "class")
            DecisionReader(self, self._main).define(answer, is_main=True)
            return
        self._main = Local(names[keys[0]])
        outputs = {names[key]: key for key in keys[1:]}
        if len(set(names.values())) < len(names):
            raise Refused(answer.node, "two results have the same name", "return a dict of them")
        self.steps.reserved.update(names.values())
        width = len(keys) if isinstance(keys[0], int) else None
        layout = Layout(keys[0], outputs, width=width)
        DecisionReader(self, self._main, layout).define(answer, is_main=True)
        self.require_no_column(outputs)


def _result_names(answer: Given) -> dict[int | str, str]:
    """The name of each part of a tuple or a dict, by its key. A single result has none."""
    names: dict[int | str, str] = {key: key for key in result_keys(answer)}
    for given in [] if names else answers_in(answer):
        if type(found := content(given)) is tuple:
            for position in range(len(found)):
                names.setdefault(position, f"result_{position + 1}" if position else "class")
            for position, part in enumerate(getattr(given.node, "elts", ())):
                if isinstance(part, ast.Name) and not part.id.isupper():
                    names[position] = part.id
    return names


def _chosen(module: Module, wanted: str | None) -> ast.FunctionDef:
    """`predict`, or the one function that gives an answer and that no other such calls."""
    functions = module.functions
    for name in (wanted, "predict"):
        if name in functions and not (name == wanted and "predict" in functions):
            return functions[name]
    if not functions:
        raise Refused(None, "there is no function here", "put the rules in `def predict(row):`")
    answering = {name: own for name, own in functions.items() if _may_decide(own)} or functions
    called = {n for own in answering.values() for n in module.globals_in(own) if n != own.name}
    roots = [name for name in answering if name not in called] or list(answering)
    if len(roots) == 1:
        return functions[roots[0]]
    message = f"there are several functions, {listing(map(quote, roots))}, and no `predict`"
    raise Refused(None, message, "name the one with the rules as the target, or call it `predict`")


def _may_decide(function: ast.FunctionDef) -> bool:
    returns = (own for own in ast.walk(function) if isinstance(own, ast.Return))
    is_test = function.name.startswith("test_") or function.name == "main"
    return bool(parameters(function)) and not is_test and any(own.value for own in returns)


def _annotated_domain(parameter: ast.arg) -> Domain | None:
    words = re.findall(r"\w+", ast.unparse(parameter.annotation)) if parameter.annotation else []
    types = set(words) - {"None", "Optional", "Union", "typing", "datetime"}
    return _ANNOTATIONS[min(types)] if types and types <= set(_ANNOTATIONS) else None


def _holds_row(module: Module, function: ast.FunctionDef, name: str) -> bool:
    """Whether the name is indexed, or has an attribute read that is no method besides `get`.

    That may be in a function that it is passed to. The name `row` says so by itself.
    """
    if name == "row":
        return True
    holders, methods = [(function, name)], set()
    for holder, own in holders:
        for node in ast.walk(holder):
            match node:
                case ast.Call(ast.Attribute(_, method)) if method != "get":
                    methods.add(node.func)
                case ast.Subscript(ast.Name(owner)) | ast.Attribute(ast.Name(owner)):
                    if owner == own and node not in methods:
                        return True
                case ast.Call(ast.Name(called), [ast.Name(passed), *_]) if passed == own:
                    inner = module.functions.get(called)
                    if inner and inner.args.args and inner not in dict(holders):
                        holders.append((inner, inner.args.args[0].arg))
    return False
