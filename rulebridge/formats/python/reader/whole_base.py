"""The export of a whole rule base, which a person may have edited since.

`_evaluate` is read as any other code is. The dict that it returns names the steps.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from rulebridge._support.diagnostics import free_name, quote
from rulebridge.formats import tags
from rulebridge.formats.python.reader.arithmetic import Arithmetic, computed
from rulebridge.formats.python.reader.decisions import DecisionReader, Layout
from rulebridge.formats.python.reader.exported import (
    HELPERS,
    Export,
    ExportFrame,
    is_same,
    is_unchanged,
)
from rulebridge.formats.python.reader.meanings import (
    Blank,
    Contest,
    Entry,
    Given,
    Meaning,
    Node,
    Varying,
    Won,
    answers_in,
    content,
    entries_of,
    none_added,
)
from rulebridge.formats.python.reader.statements import Frame
from rulebridge.formats.python.reader.syntax import names_set_by, shown
from rulebridge.formats.python.vocabulary import FUNCTIONS, FUNCTIONS_OF_DATES
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import call, inline
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import CLOSEST, VOTE, Condition, Domain, Missing, Model, Policy, Probability
from rulebridge.model.formulas import Function
from rulebridge.model.tidy import ALWAYS, NEVER

_UNDO = "undo that change"


def no_match() -> Condition:
    """A mark for the rows that are like no rule, since no condition says that."""
    return Missing(Local("similarity"))


def contest_of(
    policy: Policy, entries: Sequence[Entry], node: Node, classes: Meaning, width: int | None = None
) -> Contest:
    if not entries:
        raise Refused(node, "the module fails when there are no rules", "keep at least one")
    for entry in entries:
        fields = content(entry.given)
        width = width or (len(fields) if isinstance(fields, tuple) else 0)
        if not isinstance(fields, tuple) or len(fields) != width or width < 3:
            what = "a weight and its name" if policy is VOTE else "its name and `_relative(...)`"
            message = f"a rule here must give a class, {what}"
            raise Refused(entry.given.node, message, "write it as the others are")
    undecided = (none_added(entries) or NEVER) if policy is VOTE else None
    return Contest(policy, entries, tuple(map(content, classes)), undecided)


def _winner(policy: Policy, frame: Frame, node: ast.Call) -> Meaning:
    """`_winner(votes, classes)` or `_closest(scores)`."""
    listed, *classes = _arguments(frame, node, 2 if policy is VOTE else 1)
    order = content(classes[0]) if classes else ()
    if not isinstance(order, tuple):
        raise Refused(node, f"{shown(node)} does not list the classes", _UNDO)
    contest = contest_of(policy, entries_of(listed, node) or [], node, order)
    return tuple(Won(contest, at) for at in range(len(content(contest.entries[0].given))))


def _formula(function: Function, domain: Domain, frame: Frame, node: ast.Call) -> Meaning:
    """A helper that does what a function of rule text does, on operands of this type."""
    is_span = function in (Function.DAYS, Function.YEARS)
    count = 1 if function in (Function.FLOOR, Function.ROUND) else 2
    if function in (Function.MIN, Function.MAX, Function.ROUND):
        count = max(len(node.args), 1)
    arguments = _arguments(frame, node, count)
    if function is Function.ROUND:
        arguments[1:] = map(content, arguments[1:])
    operand = partial(Arithmetic(frame).operand, takes_none=domain is Domain.DATE)
    operands = [operand(argument, node, domain) for argument in arguments]
    formula = call(function, *(own.formula for own in operands))
    needed = operands[-1:] if function is Function.IF_MISSING else operands
    return computed(formula, *needed, domain=Domain.NUMBER if is_span else domain)


def _or_none(frame: Frame, node: ast.Call) -> Meaning:
    (argument,) = _arguments(frame, node, 1)
    return replace(Arithmetic(frame).operand(argument, node), blanks=(None,) * len(Blank))


def _arguments(frame: Frame, node: ast.Call, count: int) -> list[Meaning]:
    if len(node.args) != count or node.keywords:
        message = f"the arguments in {shown(node)} do not fit the function's parameters"
        raise Refused(node, message, f"give it {count}, without their names")
    return list(map(frame.lazy, node.args))


_HELPERS: Mapping[str, Callable[[Frame, ast.Call], Meaning]] = {
    **HELPERS,
    **{name: partial(_formula, own, Domain.NUMBER) for own, name in FUNCTIONS.items()},
    **{name: partial(_formula, own, Domain.DATE) for own, name in FUNCTIONS_OF_DATES.items()},
    "_winner": partial(_winner, VOTE),
    "_closest": partial(_winner, CLOSEST),
    "_or_none": _or_none,
}


class _BaseFrame(ExportFrame):
    def arm_test(self, test: ast.expr, body: Sequence[ast.stmt]) -> Truth:
        """Also `if similarity < 0: return ...`, the default under `closest`."""
        match test, body:
            case ast.Compare(ast.Name(name), [ast.Lt()], [ast.Constant(0)]), [ast.Return()]:
                match content(self.bound.get(name)):
                    case Won(Contest(undecided=None) as contest, 2):
                        contest.undecided = no_match()
                        self.file.marked[contest] = test
                        return Truth(contest.undecided, ALWAYS)
        return super().arm_test(test, body)


class BaseExport(Export):
    frame = _BaseFrame
    has_only_floats = True

    def read(self) -> None:
        self.require("predict", "_evaluate", "TARGET", "CLASSES", "_CHECKSUMS")
        checksums = self.stored_checksums()
        if checksums is None:
            raise Refused(self.module.constants["_CHECKSUMS"], "this must be text", _UNDO)
        decide = self.module.functions.get("decide")
        edited = ["decide"] if decide and not is_unchanged(decide, checksums) else []
        ours = (name for name in checksums.helpers if name not in edited)
        self.check_helpers(checksums, ours, "_evaluate", *edited)
        self.helpers = {name: own for name, own in _HELPERS.items() if name in checksums.helpers}
        self._declare()
        self.read_classes(may_be_empty=True)
        self._target = self.top.text(self.module.constants["TARGET"])
        self._results: dict[str, Varying] = {}
        self._outputs: list[str] = []
        self._main: DecisionDraft | None = None
        results = self._evaluate(self.module.functions["_evaluate"])
        if decide and edited:
            answer = self._results[self._target]
            calls = {"_evaluate(row, every_step=True)": results, "predict(row)": answer}
            results = self.answer_of(decide, calls)
        self.define_results(results, self._results)
        self.require_no_column(self._outputs)
        for contest, test in self.marked.items():
            if not contest.is_read:
                raise Refused(test, "the closest rule no longer decides here", _UNDO)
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
            elif (returned := frame.block([statement], 0)).arms:
                node = next(answers_in(Given(returned, statement))).node
                help = "write it as a rule in the function of a decision"
                raise Refused(node, "this leaves `_evaluate` without its results", help)
            else:
                self._define_steps(frame, statement)
        return Given(frame.meaning(last.value), last)

    def _define_steps(self, frame: Frame, statement: ast.stmt) -> None:
        """Those of the variables that this statement sets for the last time."""
        waiting = dict.fromkeys(name for name in _set_in(statement) if name in self._names)
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Call() as called):
                variables = [getattr(target, "id", "") for target in targets]
                if variables[0] in waiting:
                    self._decision(frame, statement, Given(frame.lazy(called), called), variables)
                    return
        for variable in waiting:
            if self._last_setter[variable] is statement:
                node = ast.copy_location(ast.Name(variable, ast.Load()), statement)
                self._decision(frame, statement, frame.variable(node), [variable])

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
        reader = DecisionReader(self, name, given, layout)
        step = reader.define(is_main=is_main)
        if is_main and step:
            self._main, step.listed = step, list(dict.fromkeys([*step.listed, *self._classes]))
        self._outputs += outputs
        for variable, own in zip(names, [name, *outputs], strict=True):
            self._results[str(own)] = result = reader.result(own)
            frame.set(variable, Given(frame.bound[variable], statement, step=result))

    def _check_findings(self, frame: Frame, answer: ast.expr, others: Sequence[ast.expr]) -> None:
        """`predict` must give the target. The last finding may be the log odds."""
        if not is_same(frame.meaning(answer), self._results.get(self._target)):
            message = f"`predict` would not give {quote(self._target)} as `decide` does"
            raise Refused(answer, message, "work the answer out above this, in its own variable")
        if label := self.module.constants.get("_LIKELY"):
            if not (others and self._main):
                raise Refused(answer, "`predict_proba` needs the log odds here", _UNDO)
            odds = Arithmetic(frame).operand(frame.lazy(others[-1]), others[-1])
            self._main.probability = Probability(self.top.plain(label), inline(odds.formula))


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
    names = []
    for node in ast.walk(statement):
        names += names_set_by(node)
        match node:
            case ast.Attribute(ast.Name(name), "append"):
                names.append(name)
    return names
