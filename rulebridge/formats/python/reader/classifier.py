"""The export of a plain classifier, which a person may have edited since."""

import ast
from functools import partial

from rulebridge.formats.python.reader.contests import contenders
from rulebridge.formats.python.reader.decisions import DecisionReader, Layout
from rulebridge.formats.python.reader.exported import HELPERS, Export, is_unchanged
from rulebridge.formats.python.reader.meanings import (
    Contest,
    Entry,
    Given,
    Meaning,
    Table,
    answers_in,
    content,
    entries_of,
)
from rulebridge.formats.python.reader.scope import Scope
from rulebridge.formats.python.reader.statements import Frame
from rulebridge.formats.python.reader.syntax import unfit_call
from rulebridge.formats.python.vocabulary import RULES_FUNCTION, default_in
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.helpers import check_policy, checksums_of_0_3
from rulebridge.formats.reading.source import Refused
from rulebridge.model import FIRST, VOTE, Model, Policy


class ClassifierExport(Export):
    def read(self) -> None:
        self.require("predict", "_decide", "TARGET", "CLASSES")
        functions = self.module.functions
        policy = next(own for own in reversed(RULES_FUNCTION) if RULES_FUNCTION[own] in functions)
        checksums = self.stored_checksums() or checksums_of_0_3("python", policy)
        home = RULES_FUNCTION[policy]
        # Release 0.3.0 wrote no `decide`.
        entries = (
            functions[n] for n in ("predict", "decide") if n in functions and n in checksums.helpers
        )
        edited = {own.name: own for own in entries if not is_unchanged(own, checksums)}
        ours = dict.fromkeys([*checksums.helpers, "predict", "_decide", *HELPERS])
        self.check_helpers(checksums, (n for n in ours if n not in (home, *edited)), home, *edited)
        check_policy(self.source, checksums, policy)
        self.helpers = dict(HELPERS)
        self.draft.declare(self.opening_tags())
        classes, target = self.read_classes(), self.top.text(self.module.constants["TARGET"])
        self.draft.list_classes(target, classes)
        self._main = Local(target)
        frame = self.on_a_row(functions[home])
        answer = self._first(frame) if policy is FIRST else self._contest(frame, policy, classes)
        self.steps.reserved.add(target)
        reader = DecisionReader(self, self._main, Layout(0, {}, 1, 2, self.counted))
        reader.fill(self.draft, answer)
        # `predict` must still give the answer. Each further item of `decide` becomes a step.
        result = reader.result(self._main)
        self.helpers = {**HELPERS, "predict": partial(_on_row, result)}
        self.helpers["_decide"] = partial(_on_row, (result, object()))
        for name, function in edited.items():
            given = self.on_a_row(function).result()
            results = given if name == "decide" else Given(Table({target: given}), function)
            self.define_results(results, {target: result})
        self.place_comments()

    def finish(self) -> Model:
        return self.draft.finish(self.draft.policy, self._main)

    def _first(self, frame: Frame) -> Given:
        assert frame.function
        returned = frame.block(frame.function.body)
        if not returned.sure:
            help = 'end it with `return None, None` or `return "a class", "otherwise"`'
            raise Refused(frame.function.end_lineno, "`_decide` may end without an answer", help)
        answer = frame.answer(returned)
        for given in answers_in(answer):
            is_pair = isinstance(found := content(given), tuple) and len(found) == 2
            if not (is_pair or isinstance(given.node, ast.Raise)):
                help = 'write `return "refer", "my rule"`, and add any further result in `decide`'
                raise Refused(given.node, "a rule here must give a class and its own name", help)
        return answer

    def _contest(self, frame: Frame, policy: Policy, classes: Meaning) -> Given:
        """The rules under `vote` or `closest`, with the default that stands in `_decide`."""
        function, decide = frame.function, self.module.functions["_decide"]
        assert function
        *body, last = function.body
        frame.without_return(body, f"under `policy {policy}`, no rule returns")
        match last:
            case ast.Return(ast.List(scores)) if policy is not VOTE:
                scored = (Given(frame.lazy(rule), rule, frame.comments(rule)) for rule in scores)
                entries = [Entry(None, given) for given in scored]
            case ast.Return(ast.Name() as votes) if policy is VOTE:
                entries = entries_of(frame.lazy(votes), votes) or []
            case _:
                help = "end it with `return votes` or `return [...]`, as it was exported"
                raise Refused(last, f"`{function.name}` does not return its list", help)
        default = None
        if node := default_in(decide):
            comments = self.remarks.texts(decide.lineno, node.end_lineno)
            default = Given(self.on_a_row(decide).lazy(node), node, comments)
        rules = contenders(policy, entries, classes, 3, [0, 2 if policy is VOTE else 1])
        return Given(Contest(policy, list(rules), default, classes), last)


def _on_row(result: Meaning, scope: Scope, node: ast.Call) -> Meaning:
    if len(node.args) != 1 or node.keywords or not scope.is_row(node.args[0]):
        raise unfit_call(node, "pass it the row as it is")
    return result
