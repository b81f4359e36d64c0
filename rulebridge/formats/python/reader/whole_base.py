"""The export of a whole rule base, which a person may have edited since.

`_evaluate` is read as any other code is. The dict that it returns names the steps.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NoReturn

from rulebridge._support.diagnostics import free_name, quote
from rulebridge.formats import tags
from rulebridge.formats.python.reader.arithmetic import Arithmetic
from rulebridge.formats.python.reader.contests import contenders
from rulebridge.formats.python.reader.decisions import DecisionReader, Layout
from rulebridge.formats.python.reader.exported import HELPERS, Export, ExportFrame, is_same
from rulebridge.formats.python.reader.meanings import (
    Blank,
    Contest,
    Given,
    Meaning,
    Varying,
    content,
    entries_of,
)
from rulebridge.formats.python.reader.scope import Scope
from rulebridge.formats.python.reader.statements import Frame
from rulebridge.formats.python.reader.syntax import arguments, names_set_by
from rulebridge.formats.python.vocabulary import FUNCTIONS, FUNCTIONS_OF_DATES
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import inline
from rulebridge.formats.reading.source import Refused
from rulebridge.model import CLOSEST, VOTE, Domain, Model, Probability
from rulebridge.model.formulas import Function

_UNDO = "undo that change"


def _formula(function: Function, domain: Domain, frame: Scope, node: ast.Call) -> Varying:
    """A helper that does what a function of rule text does, on operands of this type."""
    if function in (Function.MIN, Function.MAX) and node.args and not node.keywords:
        operands = list(map(frame.lazy, node.args))
    else:
        operands = _arguments(frame, node)
    if function is Function.ROUND:
        operands[1:] = map(content, operands[1:])
    return Arithmetic(frame).formula(function, domain, operands, node)


def _misplaced(frame: Scope, node: ast.Call) -> NoReturn:
    message = "this no longer ends as a decision under `policy vote` or `policy closest` does"
    raise Refused(node, message, _UNDO)


def _or_none(frame: Scope, node: ast.Call) -> Meaning:
    (argument,) = _arguments(frame, node)
    return replace(Arithmetic(frame).operand(argument, node), blanks=(None,) * len(Blank))


def _arguments(frame: Scope, node: ast.Call) -> list[Meaning]:
    """In the order of the helper's parameters."""
    function = frame.module.functions[ast.unparse(node.func)]
    given = arguments(node, function)
    return [frame.lazy(given[own.arg]) for own in function.args.args if own.arg in given]


_HELPERS: Mapping[str, Callable[[Scope, ast.Call], Meaning]] = {
    **HELPERS,
    **{name: partial(_formula, own, Domain.NUMBER) for own, name in FUNCTIONS.items()},
    **{name: partial(_formula, own, Domain.DATE) for own, name in FUNCTIONS_OF_DATES.items()},
    "_winner": _misplaced,
    "_closest": _misplaced,
    "_or_none": _or_none,
}


class _BaseFrame(ExportFrame):
    def result(self) -> Given:
        """A decision under `vote` or `closest` is known by the line that picks the winner."""
        assert self.function
        for position, statement in enumerate(self.function.body):
            match statement:
                case ast.Assign([names], ast.Call(ast.Name("_winner" | "_closest")) as call):
                    return self._contest(self.function.body, position, _codes(names), call)
        return super().result()

    def _contest(self, body: list[ast.stmt], pick: int, names: list[str], call: ast.Call) -> Given:
        """The winning entry is taken apart into `names`, and some of those are returned."""
        policy = VOTE if ast.unparse(call.func) == "_winner" else CLOSEST
        start = pick - 1 if policy is VOTE else pick
        *defaults, last = [*body[start:pick], *body[pick + 1 :]] or body
        self.without_return(body[:start], f"under `policy {policy}`, no rule returns")
        listed, *order = _arguments(self, call)
        entries, variable = entries_of(listed, call), ast.unparse(call.args[0])
        if not entries or len(names) < 3 or not isinstance(last, ast.Return) or not last.value:
            _misplaced(self, call)
        # Of the fields, only the weight or the similarity cannot be a result.
        fields: dict[str, int | None] = {variable: None} | {own: at for at, own in enumerate(names)}
        fields.pop(names[1 if policy is VOTE else 2])
        returned = [fields.get(own, -1) for own in _codes(last.value)]
        if returned[0] != 0 or -1 in returned:
            _misplaced(self, call)
        classes = tuple(map(content, order[0])) if order and isinstance(order[0], tuple) else ()
        rules = list(contenders(policy, entries, classes, len(names), returned))
        empty = f"not {variable}" if policy is VOTE else f"{names[2]} < 0"
        match defaults:
            case [] if policy is CLOSEST:
                return Given(Contest(policy, rules, None, classes), last)
            case [ast.If(test, [ast.Return()] as default, [])] if ast.unparse(test) == empty:
                self.bound = {name: own for name, own in self.bound.items() if name not in names}
                return Given(
                    Contest(policy, rules, self.answer(self.block(default)), classes), last
                )
        _misplaced(self, call)


class BaseExport(Export):
    frame = _BaseFrame
    has_only_floats = True

    def read(self) -> None:
        self.require("predict", "_evaluate", "TARGET", "CLASSES", "_CHECKSUMS")
        checksums = self.stored_checksums()
        if checksums is None:
            raise Refused(self.module.constants["_CHECKSUMS"], "this must be text", _UNDO)
        self.check_helpers(checksums, checksums.helpers, "_evaluate")
        self.helpers = {name: own for name, own in _HELPERS.items() if name in checksums.helpers}
        self._declare()
        self.read_classes()
        self._target = self.top.text(self.module.constants["TARGET"])
        self._results: dict[str, Varying] = {}
        self._outputs: list[str] = []
        self._main: DecisionDraft | None = None
        results = self._evaluate(self.module.functions["_evaluate"])
        self.define_results(results, self._results)
        self.require_no_column(self._outputs)
        self.place_comments()

    def finish(self) -> Model:
        """With the steps in the order in which `decide` lists them."""
        model = self.draft.finish_at(self._results[self._target].name)
        rank = {name: position for position, name in enumerate(self._order)}
        named = [step for step in model.steps if step.name in rank]
        in_order = iter(sorted(named, key=lambda step: rank[step.name]))
        steps = (next(in_order) if step.name in rank else step for step in model.steps)
        return replace(model, steps=tuple(steps))

    def _declare(self) -> None:
        """The tags of the columns stand at the top, and those of a decision above its function."""
        comments = self.opening_tags()
        for above, below in pairwise(self.module.tree.body):
            first = (above.end_lineno or 0) + 1
            if tagged := self.remarks.lines_of(tags.is_declaration, first, below.lineno):
                comments += self.remarks.take(first, tagged[-1])
        self.draft.declare(comments)

    def _evaluate(self, function: ast.FunctionDef) -> Given:
        """Make steps of its variables, and give the dict that it returns."""
        *body, last = function.body
        findings = [own for own in body if _findings_in(own, function)]
        if not (isinstance(last, ast.Return) and isinstance(last.value, ast.Dict) and findings):
            message = "`_evaluate` no longer returns the findings of the main decision, and a dict"
            raise Refused(last, message, _UNDO)
        answer, rule, *others = _findings_in(findings[0], function)
        frame = self.on_a_row(function, others=1)
        self._rule, self._names = getattr(rule, "id", None), _names_by_variable(frame, last.value)
        self._order = [frame.text(key) for key in last.value.keys if key]
        self.steps.reserved.update(self._order)
        self._last_setter = {name: own for own in body for name in _set_in(own)}
        for statement in body:
            if statement is findings[0]:
                self._check_findings(frame, answer, others)
            else:
                self._define_steps(frame, statement)
        return Given(frame.meaning(last.value), last)

    def _define_steps(self, frame: Frame, statement: ast.stmt) -> None:
        """That of a decision's call, or those of the variables that it sets for the last time."""
        match statement:
            case ast.Assign([ast.Tuple([ast.Name(first), *_]) as targets], ast.Call() as call):
                if first in self._names:
                    self._decision(frame, statement, Given(frame.lazy(call), call), _codes(targets))
                    return
        frame.without_return([statement], "this leaves `_evaluate` without its results")
        for variable in dict.fromkeys(_set_in(statement)):
            if variable in self._names and self._last_setter[variable] is statement:
                self._decision(frame, statement, frame.variable(variable, statement), [variable])

    def _decision(
        self, frame: Frame, statement: ast.stmt, given: Given, variables: Sequence[str]
    ) -> None:
        """A step from a value, or from a tuple: its answer, its outputs and its rule's name."""
        names = {}
        for variable in (own for own in variables if own in self._names):
            name, is_final = self._names[variable], self._last_setter[variable] is statement
            names[variable] = name if is_final else free_name(f"{name}_first", self.steps.reserved)
            self.steps.reserved.add(names[variable])
        target, *outputs = names.values()
        is_main, name = target == self._target, Local(target)
        layout = Layout(complete=self.counted) if is_main else Layout()
        if len(variables) > 1:
            positions = {names[own]: variables.index(own) for own in list(names)[1:]}
            rule = variables.index(self._rule) if self._rule in variables else None
            layout = Layout(0, positions, rule, len(variables), layout.complete)
        reader = DecisionReader(self, name, layout)
        step = reader.define(given, is_main=is_main)
        if is_main and step:
            self._main, step.listed = step, list(dict.fromkeys([*step.listed, *self._classes]))
        self._outputs += outputs
        for variable in variables:
            frame.bound.pop(variable, None)
        for variable, own in zip(names, [name, *outputs], strict=True):
            self._results[str(own)] = result = reader.result(own)
            frame.set(variable, Given(result, statement))

    def _check_findings(self, frame: Frame, answer: ast.expr, others: Sequence[ast.expr]) -> None:
        """`predict` must give the target. The last finding may be the log odds."""
        if not is_same(frame.meaning(answer), self._results.get(self._target)):
            message = f"`predict` would not give {quote(self._target)} as `decide` does"
            raise Refused(answer, message, "work the answer out above this, in its own variable")
        if label := self.module.constants.get("_LIKELY"):
            if not (others and self._main) or (likely := self.top.value(label)) is None:
                raise Refused(answer, "`predict_proba` needs the log odds here", _UNDO)
            odds = Arithmetic(frame).operand(frame.lazy(others[-1]), others[-1])
            self._main.probability = Probability(likely, inline(odds.formula))


def _codes(node: ast.expr) -> list[str]:
    """That of each member of a tuple, or of one value."""
    return list(map(ast.unparse, node.elts if isinstance(node, ast.Tuple) else [node]))


def _findings_in(statement: ast.stmt, function: ast.FunctionDef) -> list[ast.expr]:
    """What `if not every_step:` returns, if this is that statement."""
    match statement:
        case ast.If(ast.UnaryOp(ast.Not(), ast.Name(name)), [ast.Return(ast.Tuple(found))], []):
            is_flag = [own.arg for own in function.args.args[1:]] == [name]
            is_off = [getattr(own, "value", None) for own in function.args.defaults] == [False]
            return found if is_flag and is_off and len(found) > 1 else []
    return []


def _names_by_variable(frame: Frame, results: ast.Dict) -> dict[str, str]:
    """The result that each variable holds, apart from how it says that a value is missing."""
    names: dict[str, str] = {}
    for key, value in zip(results.keys, results.values, strict=True):
        match value:
            case (
                ast.Name(variable)
                | ast.BoolOp(ast.Or(), [ast.Name(variable), ast.Constant(None)])
                | ast.IfExp(ast.Call(), ast.Constant(None), ast.Name(variable))
            ) if key:
                names.setdefault(variable, frame.text(key))
    return names


def _set_in(statement: ast.stmt) -> list[str]:
    """The variables that it assigns or appends to."""
    nodes = list(ast.walk(statement))
    lists = (own.value for own in nodes if isinstance(own, ast.Attribute) and own.attr == "append")
    return [*(name for own in nodes for name in names_set_by(own)), *map(ast.unparse, lists)]
