"""The export of a plain classifier, which a person may have edited since."""

import ast
from collections.abc import Mapping

from rulebridge.formats.checksums import Checksums
from rulebridge.formats.python.reader.decisions import DecisionReader, Layout
from rulebridge.formats.python.reader.exported import (
    HELPERS,
    Export,
    changed_helper,
    is_same,
    is_unchanged,
)
from rulebridge.formats.python.reader.meanings import (
    Arm,
    Choice,
    Entry,
    Given,
    Meaning,
    Varying,
    Won,
    answers_in,
    content,
    entries_of,
    latest,
)
from rulebridge.formats.python.reader.statements import Frame
from rulebridge.formats.python.reader.whole_base import contest_of, no_match
from rulebridge.formats.python.vocabulary import RULES_FUNCTION, default_in
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.helpers import check_policy, checksums_of_0_3
from rulebridge.formats.reading.source import Refused
from rulebridge.model import FIRST, VOTE, Model, Policy
from rulebridge.model.tidy import ALWAYS


class ClassifierExport(Export):
    def read(self) -> None:
        self.require("predict", "_decide", "TARGET", "CLASSES")
        functions = self.module.functions
        policy = next(own for own in reversed(RULES_FUNCTION) if RULES_FUNCTION[own] in functions)
        checksums = self.stored_checksums() or checksums_of_0_3("python", policy)
        home, edited = RULES_FUNCTION[policy], self._edited_entry_points(checksums)
        ours = dict.fromkeys([*checksums.helpers, "predict", "_decide", *HELPERS])
        ours = {name: None for name in ours if name not in (home, *edited)}
        self.check_helpers(checksums, ours, home, *edited)
        check_policy(self.source, checksums, policy)
        self.helpers = dict(HELPERS)
        self.draft.declare(self.opening_tags())
        classes, target = self.read_classes(), self.top.text(self.module.constants["TARGET"])
        self.draft.list_classes(target, classes)
        self._main = Local(target)
        frame = self.on_a_row(functions[home])
        if policy is FIRST:
            answer, width = self._first(frame)
        else:
            answer, width = self._contest(frame, policy, classes), 2
        names = _output_names(edited["decide"], width) if "decide" in edited else {}
        positions = (at for at in range(1, width) if at > 1 or at in names)
        outputs = {names.get(at) or ("rule" if at == 1 else f"result_{at}"): at for at in positions}
        self.steps.reserved |= {target, *outputs}
        reader = DecisionReader(
            self, self._main, answer, Layout(0, outputs, 1, width, self.counted)
        )
        reader.fill(self.draft)
        self.draft.listed = ()
        results = {target: reader.result(self._main)} | {own: reader.result(own) for own in outputs}
        # Only an output can say which rule decides. Without one, the code must not use that.
        returned = [results[target], *([] if 1 in names else [object()])]
        returned += (results[name] for name in outputs)
        self._read_entry_points(edited, tuple(returned), results, home)
        self.require_no_column(outputs)
        self.place_comments()

    def finish(self) -> Model:
        return self.draft.finish(self.draft.policy, self._main)

    def _edited_entry_points(self, checksums: Checksums) -> dict[str, ast.FunctionDef]:
        """Release 0.3.0 wrote no `decide`, so there it counts only if it ends with a dict."""
        functions = self.module.functions
        names = ["predict", "decide"] if "decide" in checksums.helpers else ["predict"]
        match functions.get("decide"):
            case ast.FunctionDef(body=[*_, ast.Return(ast.Dict())]):
                names.append("decide")
        found = (functions[name] for name in names if name in functions)
        return {own.name: own for own in found if not is_unchanged(own, checksums)}

    def _first(self, frame: Frame) -> tuple[Given, int]:
        """What `_decide` returns, and the length of those tuples."""
        returned = frame.run()
        assert frame.function
        if not returned.sure:
            help = 'end it with `return None, None` or `return "a class", "otherwise"`'
            raise Refused(frame.function.end_lineno, "`_decide` may end without an answer", help)
        answer, width = frame.answer(returned), 2
        for given in answers_in(answer):
            found = content(given)
            if isinstance(found, tuple) and len(found) >= 2:
                width = max(width, len(found))
            elif not isinstance(given.node, ast.Raise):
                help = 'write it like `return "refer", "my rule"`'
                raise Refused(given.node, "a rule here must give a class and its own name", help)
        return answer, width

    def _contest(self, frame: Frame, policy: Policy, classes: Meaning) -> Given:
        """The rules under `vote` or `closest`, with the default that stands in `_decide`."""
        function, decide = frame.function, self.module.functions["_decide"]
        assert function
        *body, last = function.body
        if early := frame.block(body, 0).arms:
            help = "write the rule as the others are, and end with `return votes` or `return [...]`"
            first = next(answers_in(Given(Choice(early), last)))
            raise Refused(first.node, f"under `policy {policy}`, no rule returns", help)
        match last:
            case ast.Return(ast.List(rules)) if policy is not VOTE:
                scored = (Given(frame.lazy(rule), rule, frame.comments(rule)) for rule in rules)
                entries = [Entry(None, given) for given in scored]
            case ast.Return(ast.Name() as votes) if policy is VOTE:
                entries = entries_of(frame.lazy(votes), votes) or []
            case _:
                help = "end it with `return votes` or `return [...]`, as it was exported"
                raise Refused(last, f"`{function.name}` does not return its list", help)
        contest = contest_of(policy, entries, last, classes, width=3)
        won = Won(contest, 0), Won(contest, 2 if policy is VOTE else 1)
        arms = [Arm(ALWAYS, Given(won, last))]
        if node := default_in(decide):
            contest.undecided = contest.undecided or no_match()
            comments = self.remarks.texts(decide.lineno, node.end_lineno)
            default = Given(self.on_a_row(decide).lazy(node), node, comments)
            arms.insert(0, Arm(contest.undecided, default))
        return Given(Choice(arms, sure=True), last)

    def _read_entry_points(
        self,
        edited: Mapping[str, ast.FunctionDef],
        returned: tuple[Meaning, ...],
        results: Mapping[str, Varying],
        home: str,
    ) -> None:
        """`predict` must still give the answer. A further result of `decide` becomes a step."""
        calls: dict[str, Meaning] = {"_decide(row)": returned}
        if predict := edited.get("predict"):
            answers = answers_in(self.answer_of(predict, calls))
            if not all(is_same(latest(own), returned[0]) for own in answers):
                raise changed_helper(predict, home)
        if decide := edited.get("decide"):
            calls["predict(row)"] = returned[0]
            self.define_results(self.answer_of(decide, calls), results)


def _output_names(decide: ast.FunctionDef, width: int) -> dict[int, str | None]:
    """Find the results of `_decide` that it uses, by position, and the key of each, if any."""
    nodes = list(ast.walk(decide))
    positions = {f"_decide(row)[{at}]": at for at in range(width)}
    for node in nodes:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Call(ast.Name("_decide"))):
                positions |= {ast.unparse(own): at for at, own in enumerate(targets)}
    read = (own for own in nodes if isinstance(getattr(own, "ctx", None), ast.Load))
    parts = {own: positions[code] for own in read if (code := ast.unparse(own)) in positions}
    names: dict[int, str | None] = dict.fromkeys(parts.values())
    for table in (own for own in nodes if isinstance(own, ast.Dict)):
        for key, value in zip(table.keys, table.values, strict=True):
            if value in parts and isinstance(key, ast.Constant) and isinstance(key.value, str):
                names[parts[value]] = key.value
    return names
