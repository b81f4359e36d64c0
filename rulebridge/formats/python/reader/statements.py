"""The statements of a function: what it returns, and what its variables hold after each `if`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader import syntax
from rulebridge.formats.python.reader.arithmetic import Arithmetic, computed
from rulebridge.formats.python.reader.defaults import filled_by
from rulebridge.formats.python.reader.facts import Known, known_from
from rulebridge.formats.python.reader.meanings import (
    Added,
    Arm,
    Choice,
    Entry,
    Given,
    Meaning,
    Node,
    Test,
    Varying,
    answers_in,
    content,
    entries_of,
    is_number,
    latest,
)
from rulebridge.formats.python.reader.module import imports_of
from rulebridge.formats.python.reader.scope import Scope
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.branches import Barred
from rulebridge.formats.reading.formulas import negative
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused, refused_at
from rulebridge.model import And, Condition, Domain
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.file import File

#: Conditions of earlier arms that one rule may have to repeat.
_MOST_GUARDS = 200
#: Finding the plainest wording of more than these would be slow.
_MOST_REWORDED = 20


class _Taken(NamedTuple):
    """One arm of an `if`, with the variables that it sets and what is known at its end."""

    condition: Condition
    stores: dict[str, Meaning]
    returned: Choice
    known: Known


class Frame(Scope):
    """One call of a function."""

    def __init__(self, file: File, function: ast.FunctionDef | None, known: Known) -> None:
        super().__init__(file, function, known)
        #: What each name that the present arm of an `if` has set held before.
        self._overwritten: dict[str, Meaning] = {}
        #: The conditions that lead to the present arm.
        self._guards: list[Condition] = []
        #: The variables that alone hold their list, so that `append` changes no other.
        self._unshared: set[str] = set()

    def result(self) -> Given:
        """What the function gives. That is None where it ends without `return`."""
        assert self.function
        return self.answer(self.block(self.function.body))

    def answer(self, returned: Choice) -> Given:
        assert self.function
        if not returned.sure:
            returned.then(Choice.of(Given(None, self.function)))
        match returned.arms:
            case [Arm(_, Given() as only)]:
                return only
        return Given(returned, self.function)

    def comments(self, node: Node) -> list[str]:
        """Those down to the end of `node` that nothing above it has taken."""
        assert self.function
        return self.file.remarks.lend(self.function.lineno, node.end_lineno)

    def block(self, body: Iterable[ast.stmt]) -> Choice:
        returned = Choice()
        for statement in body:
            with refused_at(statement):
                if answers := self.statement(statement):
                    returned.then(answers)
        return returned

    def without_return(self, body: Sequence[ast.stmt], message: str) -> None:
        if (returned := self.block(body)).arms:
            first = next(answers_in(Given(returned, body[0])))
            raise Refused(first.node, message, "write it as the other rules are")

    def statement(self, statement: ast.stmt) -> Choice | None:
        """Read one, and give what it returns."""
        match statement:
            case ast.Return(value):
                given = self.given(value) if value else Given(None, statement)
                return Choice.of(replace(given, comments=self.comments(statement)))
            case ast.Raise():
                message = "the code raises an error here on some rows, and the rules do not"
                self.file.doubts.add(message, statement)
                return Choice.of(Given(None, statement))
            case ast.If(test, [ast.Assign([ast.Name(name)], filler)], []) if name in self.bound:
                variable = ast.copy_location(ast.Name(name, ast.Load()), test)
                if not (filled := filled_by(self, ast.IfExp(test, filler, variable))):
                    return self._decision(statement)
                self.set(name, Given(filled, statement))
            case ast.If() | ast.Match():
                return self._decision(statement)
            case ast.AugAssign(ast.Name(name), op, value):
                self._update(statement, name, op, value)
            case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(same), op, value)) if name == same:
                self._update(statement, name, op, value)
            case _ if assigned := syntax.assignment(statement):
                self._assign(statement, *assigned)
            case ast.Assign([ast.Tuple(names)], value) if {*map(type, names)} == {ast.Name}:
                self._share(value)
                for position, name in enumerate(map(ast.unparse, names)):
                    part = self.file.steps.part(self.lazy(value), position, value, len(names))
                    self.set(name, Given(part, statement, name=name))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item], [])):
                self._append(statement, name, item)
            case ast.Import() | ast.ImportFrom() if not self._guards:
                self.bound |= dict(imports_of(statement))
            case ast.Expr(ast.Call(ast.Name(name)) as check) if name in self.module.functions:
                self.lazy(check)  # It can change nothing, but it may raise an error.
            case ast.Assert(test) if self.module.is_harmless(test):
                self.file.doubts.add("the rules also answer where an `assert` fails", statement)
            case _ if not (syntax.does_nothing(statement) or isinstance(statement, ast.AnnAssign)):
                message = f"rules cannot hold the statement {syntax.shown(statement)}"
                raise Refused(statement, message, "use only `if`, `match`, variables and `return`")
        return None

    def set(self, name: str, value: Meaning) -> None:
        self._overwritten.setdefault(name, self.bound.get(name))
        self.bound[name] = value

    def _assign(self, statement: ast.stmt, name: str, value: ast.expr) -> None:
        given = replace(self.given(value), name=name)
        self._share(value)
        if isinstance(value, ast.List) and self.locals[name] == 1:
            self._unshared.add(name)
        found = latest(given)
        if is_number(found) and self.locals[name] > 1:
            given.name = None  # It is no threshold.
        is_copy = isinstance(found, Varying) and isinstance(found.formula, Reference)
        if not (is_copy or isinstance(found, Test)):
            given.comments = self.comments(statement)
        self.set(name, given)

    def _share(self, value: ast.expr) -> None:
        """Record that what this expression gives may hold the lists that it names."""
        if not isinstance(content(self.lazy(value)), Test | Varying):
            self._unshared -= {own.id for own in ast.walk(value) if isinstance(own, ast.Name)}

    def _update(self, statement: ast.stmt, name: str, op: ast.operator, value: ast.expr) -> None:
        """`x += 1`, or `x = x + 1`. Under an `if`, those are the points of a rule."""
        before = self.variable(name, statement)
        arithmetic, comments = Arithmetic(self), self.comments(statement)
        if self._guards and isinstance(op, ast.Add | ast.Sub) and self._is_total(before):
            term = arithmetic.operand(self.lazy(value), statement)
            term = computed(negative(term.formula), term) if isinstance(op, ast.Sub) else term
            total = found if isinstance(found := latest(before), Added) else Added(before, [])
            self._add(name, total, Given(term, statement, comments))
        else:
            result = arithmetic.binary(statement, before, op, value)
            self.set(name, Given(result, statement, comments, name))

    def _is_total(self, variable: Given) -> bool:
        """Whether it is a number that stays as it is if nothing is added."""
        found = latest(variable)
        if isinstance(found, Choice):
            found = self.file.steps.resolved(variable, variable.node)
        if isinstance(found, Varying) and self.file.types.known(found) is Domain.NUMBER:
            return not found.is_list and (found.is_present or all(b != b for b in found.blanks))
        return is_number(found) or (isinstance(found, Added) and found.start is not None)

    def _append(self, statement: ast.stmt, name: str, item: ast.expr) -> None:
        entries = entries_of(self.variable(name, statement), statement)
        if name not in self._unshared or entries is None:
            message = f"this changes {quote(name)}, which is not a list of this variable alone"
            raise Refused(statement, message, f"start with `{name} = []`, and only append to it")
        given = replace(self.given(item), comments=self.comments(statement))
        self._add(name, Added(None, entries), given)

    def _add(self, name: str, before: Added, given: Given) -> None:
        """An entry has its own condition, so the variable keeps it after the present arm."""
        guards = _limited(self._guards, given.node)
        condition = And(tuple(guards)) if guards[1:] else next(iter(guards), None)
        if condition and 1 < len(guards) <= _MOST_REWORDED:
            condition = readable(condition)
        added = Added(before.start, [*before.entries, Entry(condition, given)])
        self.bound[name] = Given(added, given.node, name=name)

    def _decision(self, statement: ast.If | ast.Match) -> Choice:
        arms: list[_Taken] = []
        outer = len(self._guards)
        for test, body in syntax.arms(statement):
            truth = Truth.constant(True) if test is None else self.test(test).truth
            arms.append(self._arm(truth.true, body))
            self.known |= known_from(truth.false)
            if not arms[-1].returned.sure:
                self._guards.append(truth.false)
        del self._guards[outer:]
        if open_arms := [arm for arm in arms if not arm.returned.sure]:
            self.known = Known.intersection(*(arm.known for arm in open_arms))
        for name in dict.fromkeys(name for arm in open_arms for name in arm.stores):
            self.set(name, _merged(statement, name, self.bound.get(name), arms))
        return _first_of(statement, [(arm.condition, arm.returned) for arm in arms])

    def _arm(self, condition: Condition, body: Sequence[ast.stmt]) -> _Taken:
        outer, self._overwritten = self._overwritten, {}
        self._guards.append(condition)
        with self.where(condition):
            returned = self.block(body)
            known = self.known
        self._guards.pop()
        stores = {name: self.bound.pop(name) for name in self._overwritten}
        self.bound |= {name: old for name, old in self._overwritten.items() if old is not None}
        self._overwritten = outer
        return _Taken(condition, stores, returned, known)


def _limited(guards: list[Condition], node: Node) -> list[Condition]:
    if len(guards) > _MOST_GUARDS:
        message = f"a rule here would have to repeat over {_MOST_GUARDS} earlier conditions"
        raise Refused(node, message, "let each arm end with its answer, or set one variable")
    return guards


def _first_of(node: Node, choices: Sequence[tuple[Condition, Choice]]) -> Choice:
    """A row that takes one arm takes no later arm, even if it gets nothing there."""
    arms, barred = list[Arm](), Barred()
    for condition, choice in choices:
        if choice.arms:
            passed = _limited(barred.around(condition), node)
            own = And((*passed, condition)) if passed else condition
            is_plain = len(choice.arms) == 1 and choice.arms[0].condition == ALWAYS
            arms.append(Arm(own, choice.arms[0].then if is_plain else choice))
        if not choice.sure:
            barred.add(condition)
    return Choice(arms, sure=not barred)


def _merged(node: ast.stmt, name: str, before: Given | None, arms: Sequence[_Taken]) -> Given:
    """The value of a variable after these arms."""
    choices = []
    for arm in arms:
        stored = Choice(sure=True) if arm.returned.sure else _stored(arm.stores.get(name), before)
        choices.append((arm.condition, stored))
    choice = _first_of(node, choices)
    if choice.sure and len(choice.arms) == 1 and isinstance(choice.arms[0].then, Given):
        return choice.arms[0].then
    choice.earlier = None if choice.sure else before
    is_set = choice.sure or (before is not None and before.is_set)
    return Given(choice, node, name=name, is_set=is_set)


def _stored(value: Given | None, before: Given | None) -> Choice:
    """What one arm has put in place of `before`."""
    stored = Choice()
    while value is not None and value is not before:
        if not isinstance(value.meaning, Choice) or value.meaning.sure:
            stored.then(Choice.of(value))
            break
        stored.then(value.meaning)
        value = value.meaning.earlier
    return stored
