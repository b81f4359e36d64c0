"""A function as branches, of which the first that holds decides."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.conditions import Conditions, Known
from rulebridge.formats.python.reader.module import Module, parameters
from rulebridge.formats.python.reader.scope import ColumnExpression, Row, Scope
from rulebridge.formats.python.reader.syntax import (
    Remarks,
    arms,
    assignment,
    deeper,
    docstring,
    does_nothing,
    shown,
    statements_in,
)
from rulebridge.formats.reading.branches import Barred, Branch, add_branches
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.model import And, Condition, Domain, Model
from rulebridge.model.tidy import ALWAYS, present_in

#: Arms of one `if` that may give no answer. Each adds its condition to all later arms.
_MOST_OPEN_ARMS = 200


@dataclass
class Choice:
    """Branches, and whether one of them is sure to answer."""

    branches: list[Branch] = field(default_factory=list)
    sure: bool = False

    def then(self, other: "Choice") -> None:
        self.branches += other.branches
        self.sure |= other.sure


@dataclass
class Effect:
    """What some statements return, and what they leave in the result variable if they do not."""

    returned: Choice
    stored: Choice


class Decisions:
    def __init__(
        self, draft: Draft, scope: Scope, function: ast.FunctionDef, remarks: Remarks
    ) -> None:
        self.draft, self.scope, self.function, self.remarks = draft, scope, function, remarks
        self.conditions = Conditions(draft, scope, function)
        #: The variable that the function sets and then returns, if there is one.
        self._result: str | None = None
        #: What each statement so far has stored in that variable. The last one counts first.
        self._stores: list[Choice] = []

    def read(self) -> Choice:
        self._result = self._result_variable()
        return self._block(self.function.body, Known(), 0).returned

    def outcome(self, node: ast.expr, comments: Sequence[str]) -> Outcome | None:
        label = None if self.scope.is_nan(node) else self.scope.value(node)
        return None if label is None else Outcome(label, node.lineno, comments)

    def comments(self, node: ast.expr | ast.stmt) -> list[str]:
        """Those down to the end of `node` that nothing above it has taken."""
        return self.remarks.texts(self.function.lineno, node.end_lineno)

    def prepare(self, statement: ast.stmt, known: Known) -> bool:
        """Read a statement that decides nothing itself, and say whether this was one."""
        if self._fills(statement):
            return True
        assigned = assignment(statement)
        if assigned is None or assigned[0] == self._result:
            return does_nothing(statement)
        name, value = assigned
        if name in self.scope.bound:
            help = "give the new value a name of its own, or test for the old one in each rule"
            raise Refused(statement, f"{quote(name)} is set a second time", help)
        if self.conditions.is_condition(value):
            with suppress(Refused):  # `x or 0` is a value
                self.scope.bound[name] = self.scope.meaning(value)
                return True
            self.scope.bound[name] = self.conditions.named(value, known)
        else:
            self.scope.bound[name] = self.scope.meaning(value)
        return True

    def _fills(self, statement: ast.stmt) -> bool:
        """Read `if x is None: x = 0` or `x = x or 0`, and say whether this was such a one."""
        match statement:
            case ast.If(test, [ast.Assign([ast.Name(name) as variable], filler)], []):
                value: ast.expr = ast.IfExp(test, filler, variable)
            case ast.Assign([ast.Name(name)], value):
                pass
            case _:
                return False
        before = self.scope.bound.get(name)
        # Under another `if`, the name would have two meanings afterwards.
        if isinstance(before, ColumnExpression) and statement in self.function.body:
            with suppress(Refused):
                after = self.scope.meaning(ast.copy_location(value, statement))
                if isinstance(after, ColumnExpression) and after.name == before.name:
                    self.scope.bound[name] = after
                    return True
        return False

    @contextmanager
    def nested(self) -> Iterator[None]:
        """A name that is set under an `if` is known only there."""
        before = len(self.scope.bound)
        yield
        while len(self.scope.bound) > before:
            self.scope.bound.popitem()

    def arms(
        self, statement: ast.If | ast.Match, known: Known
    ) -> Iterator[tuple[Condition, list[ast.stmt], Known, Known]]:
        """Each arm's condition and body, and the columns known inside it and past it."""
        if isinstance(statement, ast.Match):
            self.scope.meaning(statement.subject)
        for test, body in arms(statement):
            condition, inside, known = self._test(test, known)
            yield condition, body, inside, known

    def _test(self, test: ast.expr | None, known: Known) -> tuple[Condition, Known, Known]:
        if test is None:
            return ALWAYS, known, known
        truth = self.conditions.truth(test, known)
        return truth.true, known | present_in(truth.true), known | present_in(truth.false)

    def _result_variable(self) -> str | None:
        for statement in statements_in(self.function.body):
            match statement:
                case ast.Return(ast.Name(name)) if name in self.scope.assigned:
                    return None if name in self.scope.bound else name
        return None

    def _block(self, body: Iterable[ast.stmt], known: Known, depth: int) -> Effect:
        returned, start = Choice(), len(self._stores)
        for statement in body:
            match statement:
                case ast.Return(ast.Name(name)) if name == self._result:
                    stored = self._latest(0)
                    returned.then(stored)
                    if not stored.sure:
                        message = f"{quote(name)} may not have been set here"
                        raise Refused(statement, message, "add an `else`, or set it first")
                case ast.Return(value):
                    nothing = ast.copy_location(ast.Constant(None), statement)
                    returned.then(self._answer(value or nothing, known, depth))
                case _ if self.prepare(statement, known):
                    pass
                case ast.If() | ast.Match():
                    effect, known = self._decision(statement, known, deeper(depth, statement))
                    returned.then(effect.returned)
                    if effect.stored.branches:
                        self._stores.append(effect.stored)
                case _ if assigned := assignment(statement):
                    self._stores.append(self._answer(assigned[1], known, depth))
                case _:
                    raise no_rule(statement)
        stored = self._latest(start)
        del self._stores[start:]
        return Effect(returned, stored)

    def _latest(self, start: int) -> Choice:
        """What the result variable holds after the stores from `start` on."""
        stored = Choice()
        for store in reversed(self._stores[start:]):
            stored.then(store)
            if stored.sure:
                break
        return stored

    def _decision(
        self, statement: ast.If | ast.Match, known: Known, depth: int
    ) -> tuple[Effect, Known]:
        """Its effect, and the columns that are known to have a value after it."""
        returns: list[tuple[Condition, Choice]] = []
        stores: list[tuple[Condition, Choice]] = []
        all_return = True
        for condition, body, inside, past in self.arms(statement, known):
            with self.nested():
                effect = self._block(body, inside, depth)
            returns.append((condition, effect.returned))
            # Rows that have been given an answer never get to the result variable.
            stores.append((condition, Choice(sure=True) if effect.returned.sure else effect.stored))
            all_return &= effect.returned.sure
            if all_return:
                known = past
        return Effect(_first_of(statement, returns), _first_of(statement, stores)), known

    def _answer(self, node: ast.expr, known: Known, depth: int) -> Choice:
        choices = []
        while isinstance(node, ast.IfExp):
            condition, inside, known = self._test(node.test, known)
            choices.append((condition, self._answer(node.body, inside, deeper(depth, node))))
            node = node.orelse
        if choices:
            return _first_of(node, [*choices, (ALWAYS, self._answer(node, known, depth))])
        if not self.conditions.is_condition(node):
            return Choice([Branch(ALWAYS, self.outcome(node, self.comments(node)))], sure=True)
        condition = self.conditions.read(node, known, as_value=True)
        yes, no = (ast.copy_location(ast.Constant(truth), node) for truth in (True, False))
        holds = Branch(condition, self.outcome(yes, self.comments(node)))
        return Choice([holds, Branch(ALWAYS, self.outcome(no, ()))], sure=True)


def _first_of(node: ast.AST, choices: Sequence[tuple[Condition, Choice]]) -> Choice:
    """A row that takes one arm takes no later arm, even if it gets no answer there."""
    branches: list[Branch] = []
    barred = Barred()
    for condition, choice in choices:
        if choice.branches:
            passed = barred.around(condition)
            if len(passed) > _MOST_OPEN_ARMS:
                message = f"over {_MOST_OPEN_ARMS} arms of this decision may give no answer"
                raise Refused(node, message, "let each arm end with its answer")
            own = And((*passed, condition)) if passed else condition
            branches.append(Branch(own, choice.branches, falls_through=True))
        if not choice.sure:
            barred.add(condition)
    has_else = any(condition == ALWAYS for condition, _ in choices)
    return Choice(branches, sure=has_else and not barred)


def no_rule(statement: ast.stmt) -> Refused:
    help = "rules have only `if`, `match`, answers and names that are set once; take this out"
    return Refused(statement, f"rules cannot hold the statement {shown(statement)}", help)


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
        raise Refused(None, "there is no function here", "put the rules in `def predict(row):`")
    message = f"there are several functions, {listing(map(quote, functions))}, and no `predict`"
    raise Refused(None, message, "rename the one with the rules to `predict`")


def _scope(module: Module, function: ast.FunctionDef) -> Scope:
    """Each parameter is a column, unless there is just one, and the function looks into it."""
    if function.args.vararg or function.args.kwarg:
        help = "name each column as a parameter, or take one row"
        raise Refused(function, "`*` and `**` parameters do not name their columns", help)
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
