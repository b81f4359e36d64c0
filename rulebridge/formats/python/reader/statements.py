"""The statements of a function: what it returns, and what its variables hold after each `if`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.arithmetic import Arithmetic, computed
from rulebridge.formats.python.reader.defaults import Defaults
from rulebridge.formats.python.reader.facts import Known, known_from
from rulebridge.formats.python.reader.meanings import (
    Added,
    Arm,
    Choice,
    Entry,
    Given,
    Meaning,
    Node,
    Table,
    Test,
    Varying,
    content,
    entries_of,
    is_constant,
    is_number,
    latest,
)
from rulebridge.formats.python.reader.merging import Taken, first_of, merged
from rulebridge.formats.python.reader.module import CHANGING, imports_of
from rulebridge.formats.python.reader.scope import Scope
from rulebridge.formats.python.reader.syntax import (
    arms,
    assignment,
    deeper,
    defaults,
    does_nothing,
    parameters,
    shown,
)
from rulebridge.formats.reading.formulas import negative
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Domain
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS, NEVER, tidy

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.file import File

_MOST_CALLERS = 30


class _Arm(NamedTuple):
    taken: Taken
    returned: Choice
    known: Known


class Frame(Scope):
    """One call of a function."""

    def __init__(self, file: File, function: ast.FunctionDef | None, known: Known) -> None:
        super().__init__(file, function, known)
        self.function = function
        #: What each name that the present arm of an `if` has set held before.
        self._overwritten: dict[str, Meaning] = {}
        #: The variables that alone hold their list or dict, so that a change reaches no other.
        self._unshared: set[str] = set()
        #: Whether it has constant arguments, for which some of its `if`s may be decided.
        self._is_specialised = False

    def called(self, node: ast.Call, function: ast.FunctionDef) -> Meaning:
        file = self.file
        if function.name in file.helpers:
            return file.helpers[function.name](self, node)
        if function in file.callers or len(file.callers) > _MOST_CALLERS:
            message = f"{quote(function.name)} calls itself, or is too many calls deep"
            raise Refused(node, message, "write its steps out")
        arguments = self._arguments(node, function)
        key = function, *((type(own), own) for own in arguments.values())
        if key not in file.calls or not file.calls[key][0] <= self.known:
            frame = file.frame(file, function, self.known)
            frame.bound = {name: Given(own, node) for name, own in arguments.items()}
            frame._is_specialised = any(is_constant(latest(own)) for own in arguments.values())
            answer = frame.answer(frame.run())
            # A function that only returns a number gives it no name worth a `let`.
            name = None if is_constant(content(answer)) else function.name.strip("_") or None
            file.calls[key] = self.known, Given(answer, node, file.comments_on(function), name)
        return file.calls[key][1]

    def _arguments(self, node: ast.Call, function: ast.FunctionDef) -> dict[str, Meaning]:
        own = function.args
        positional = [each.arg for each in (*own.posonlyargs, *own.args)]
        given = dict(zip(positional, node.args, strict=False))
        given |= {str(word.arg): word.value for word in node.keywords}
        names, optional = [each.arg for each in parameters(function)], defaults(function)
        is_complete = {*given, *optional} == set(names) and not (own.vararg or own.kwarg)
        if not is_complete or len(given) != len(node.args) + len(node.keywords):
            message = f"the arguments in {shown(node)} do not fit the function's parameters"
            raise Refused(node, message, "give each parameter one value, without `*` and `**`")
        return {
            name: self.member(given[name]) if name in given else self.file.top.lazy(optional[name])
            for name in names
        }

    def run(self) -> Choice:
        assert self.function
        self.file.callers.append(self.function)
        returned = self.block(self.function.body, 0)
        self.file.callers.pop()
        return returned

    def answer(self, returned: Choice) -> Given:
        """What the function gives. That is None where it ends without `return`."""
        assert self.function
        if not returned.sure:
            returned.then(Choice([Arm(ALWAYS, Given(None, self.function))], sure=True))
        match returned.arms:
            case [Arm(_, Given() as only)]:
                return only
        return Given(returned, self.function)

    def comments(self, node: Node) -> list[str]:
        """Those down to the end of `node` that nothing above it has taken."""
        assert self.function
        return self.file.remarks.lend(self.function.lineno, node.end_lineno)

    def block(self, body: Iterable[ast.stmt], depth: int) -> Choice:
        returned = Choice()
        for statement in body:
            try:
                if answers := self.statement(statement, depth):
                    returned.then(answers)
            except Misfit as error:
                raise Refused(statement, *error.args) from None
        return returned

    def statement(self, statement: ast.stmt, depth: int) -> Choice | None:
        """Read one, and give what it returns."""
        match statement:
            case ast.Return(value):
                given = self.given(value) if value else Given(None, statement)
                given.comments = self.comments(statement)
                return Choice([Arm(ALWAYS, given)], sure=True)
            case ast.Raise():
                message = "the code raises an error here on some rows, and the rules do not"
                self.file.doubts.add(message, statement)
                return Choice([Arm(ALWAYS, Given(None, statement))], sure=True)
            case ast.If(test, [ast.Assign([ast.Name(name)], filler)], []) if name in self.bound:
                variable = ast.copy_location(ast.Name(name, ast.Load()), test)
                either = ast.copy_location(ast.IfExp(test, filler, variable), test)
                if not (filled := Defaults(self).filled_by(either)):
                    return self._decision(statement, deeper(depth, statement))
                self.set(name, Given(filled, statement))
            case ast.If() | ast.Match():
                return self._decision(statement, deeper(depth, statement))
            case ast.AugAssign(ast.Name(name), op, value):
                self._update(statement, name, op, value)
            case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(same), op, value)) if name == same:
                self._update(statement, name, op, value)
            case _ if assigned := assignment(statement):
                self._assign(statement, *assigned)
            case ast.Assign([ast.Tuple(targets) | ast.List(targets)], value):
                self._unpack(statement, targets, value)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item], [])):
                self._append(statement, name, item)
            case ast.Import() | ast.ImportFrom() if not depth:
                self.bound |= dict(imports_of(statement))
            case ast.Assign([ast.Subscript(ast.Name(name), key)], value) if name in self._unshared:
                self._store(statement, name, key, value)
            case ast.Expr(ast.Call(called) as check) if self.own_function(called):
                self.lazy(check)  # It can change nothing, but it may raise an error.
            case ast.Assert(test) if not any(map(_has_effect, ast.walk(test))):
                message = "the rules also answer for rows on which an `assert` fails"
                self.file.doubts.add(message, statement)
            case ast.Global(names):
                message = f"`global` lets {quote(names[0])} change between two calls"
                raise Refused(statement, message, "pass the value as a parameter")
            case _ if not (does_nothing(statement) or isinstance(statement, ast.AnnAssign)):
                self.require_defined(statement)
                help = "rules have only `if`, `match`, variables and answers; take this out"
                raise Refused(
                    statement, f"rules cannot hold the statement {shown(statement)}", help
                )
        return None

    def set(self, name: str, value: Meaning) -> None:
        self._overwritten.setdefault(name, self.bound.get(name))
        self.bound[name] = value

    def _assign(self, statement: ast.stmt, name: str, value: ast.expr) -> None:
        given = replace(self.given(value), name=name)
        self._note_sharing(name, value)
        found = latest(given)
        if is_number(found) and self._locals[name] > 1:
            given.name = None  # It is no threshold.
        is_copy = isinstance(found, Varying) and isinstance(found.formula, Reference)
        if not (is_copy or isinstance(found, Test)):
            given.comments = self.comments(statement)
        self.set(name, given)

    def _note_sharing(self, name: str, value: ast.expr) -> None:
        is_new = isinstance(value, ast.List | ast.Dict) or (
            isinstance(value, ast.Call) and getattr(value.func, "id", None) in self.file.helpers
        )
        if not is_new:
            self._unshared.discard(name)
        elif name not in self.bound:
            self._unshared.add(name)
        self._share(value)

    def _share(self, value: ast.expr) -> None:
        """Record that what this expression gives may hold the lists and dicts that it names."""
        if self._unshared and isinstance(content(self.lazy(value)), tuple | Table | Choice | Added):
            kinds = (ast.Subscript, ast.Compare)
            parts = (own for own in ast.walk(value) if isinstance(own, kinds))
            looked_into = {inner for part in parts for inner in ast.iter_child_nodes(part)}
            names = (own for own in ast.walk(value) if isinstance(own, ast.Name))
            self._unshared -= {own.id for own in names if own not in looked_into}

    def _store(self, statement: ast.stmt, name: str, key: ast.expr, value: ast.expr) -> None:
        """`results["fee"] = 5`."""
        if not isinstance(table := content(self.bound.get(name)), Table):
            message = f"{quote(name)} is not one and the same dict for all rows that get here"
            raise Refused(statement, message, "set a variable under the `if`, and store it below")
        items = {**table.items, self.value(key): self.member(value)}
        self._share(value)
        self.set(name, Given(Table(items), statement))

    def _unpack(self, statement: ast.stmt, targets: Sequence[ast.expr], value: ast.expr) -> None:
        whole = self.lazy(value)
        self._share(value)
        for position, target in enumerate(targets):
            if not isinstance(target, ast.Name):
                message = f"rules cannot hold the statement {shown(statement)}"
                raise Refused(statement, message, "unpack it into plain names")
            part = self.file.steps.part(whole, position, value, width=len(targets))
            self._unshared.discard(target.id)
            self.set(target.id, Given(part, statement, name=target.id))

    def _update(self, statement: ast.stmt, name: str, op: ast.operator, value: ast.expr) -> None:
        """`x += 1`, or `x = x + 1`."""
        before = self.variable(ast.copy_location(ast.Name(name, ast.Load()), statement))
        arithmetic, comments = Arithmetic(self), self.comments(statement)
        if not (isinstance(op, ast.Add | ast.Sub) and self._is_total(before, statement)):
            left = latest(before) if is_number(latest(before)) else before
            result = arithmetic.binary(statement, left, op, value)
            self.set(name, Given(result, statement, comments, name))
            return
        condition, points = None, self.lazy(value)
        match points:
            case Choice([Arm(test, then), Arm(_, Given(0))]):
                condition, points = test, then
        term = arithmetic.operand(points, statement)
        term = computed(negative(term.formula) if isinstance(op, ast.Sub) else term.formula, term)
        added = Added(before, [Entry(condition, Given(term, statement, comments))], is_list=False)
        self.set(name, Given(added, statement, name=name))

    def _is_total(self, variable: Given, node: Node) -> bool:
        """Whether it is a number that stays as it is if nothing is added."""
        found = latest(variable)
        if isinstance(found, Choice):
            found = self.resolved(variable, node)
        if isinstance(found, Varying) and self.file.types.known(found) is Domain.NUMBER:
            return not found.is_list and (found.is_present or all(b != b for b in found.blanks))
        return is_number(found) or (isinstance(found, Added) and not found.is_list)

    def _append(self, statement: ast.stmt, name: str, item: ast.expr) -> None:
        before = self.variable(ast.copy_location(ast.Name(name, ast.Load()), statement))
        if name not in self._unshared or entries_of(before, statement) is None:
            message = f"this changes {quote(name)}, which is not a list of this variable alone"
            raise Refused(statement, message, f"start with `{name} = []`, and only append to it")
        given = self.given(item)
        given.comments = self.comments(statement)
        self.set(
            name, Given(Added(before, [Entry(None, given)], is_list=True), statement, name=name)
        )

    def arm_test(self, test: ast.expr, body: Sequence[ast.stmt]) -> Truth:
        return self.test(test).truth

    def _decision(self, statement: ast.If | ast.Match, depth: int) -> Choice:
        if isinstance(statement, ast.Match):
            self.meaning(statement.subject)
        read: list[_Arm] = []
        for test, body in arms(statement):
            truth = Truth.constant(True) if test is None else self.arm_test(test, body)
            decided = tidy(truth.true) if self._is_specialised else None
            if decided == NEVER:
                continue
            read.append(self._arm(truth, body, depth))
            self.known |= known_from(truth.false)
            if test is None or decided == ALWAYS:
                read[-1] = read[-1]._replace(taken=read[-1].taken._replace(truth=None))
                break
        else:
            read.append(_Arm(Taken(None, {}, False), Choice(), self.known))
        if open_arms := [arm for arm in read if not arm.returned.sure]:
            self.known = Known.intersection(*(arm.known for arm in open_arms))
        taken = [arm.taken for arm in read]
        for name in dict.fromkeys(name for arm in open_arms for name in arm.taken.stores):
            self.set(name, merged(statement, name, self.bound.get(name), taken))
        return first_of(statement, [(arm.taken.condition, arm.returned) for arm in read])

    def _arm(self, truth: Truth, body: Sequence[ast.stmt], depth: int) -> _Arm:
        outer, self._overwritten = self._overwritten, {}
        with self.where(truth.true):
            returned = self.block(body, depth)
            known = self.known
        stores = {name: self.bound.pop(name) for name in self._overwritten}
        self.bound |= {name: old for name, old in self._overwritten.items() if old is not None}
        self._overwritten = outer
        return _Arm(Taken(truth, stores, returned.sure), returned, known)


def _has_effect(node: ast.AST) -> bool:
    return isinstance(node, ast.NamedExpr) or getattr(node, "attr", None) in CHANGING
