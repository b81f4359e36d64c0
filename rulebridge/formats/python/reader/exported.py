"""A module that rulebridge has exported, and that a person may have edited since."""

import ast
import builtins
import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats import tags
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.python.reader.conditions import Known
from rulebridge.formats.python.reader.decisions import Decisions, no_rule
from rulebridge.formats.python.reader.graded import Graded
from rulebridge.formats.python.reader.module import Imported, Module, parameters, undefined
from rulebridge.formats.python.reader.scope import ColumnExpression, Row, Scope
from rulebridge.formats.python.reader.syntax import Remarks, assignment, deeper, docstring, shown
from rulebridge.formats.python.vocabulary import RULES_FUNCTION, TYPES, default_in, helper_checksum
from rulebridge.formats.reading.branches import add_branches
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.helpers import check_policy, checksums_of_0_3
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    And,
    Comments,
    Condition,
    Counts,
    Domain,
    Model,
    Policy,
    Value,
    domain_of,
)
from rulebridge.model.tidy import complement

#: The helpers that read a column: the domain of each, and what it makes of a missing value.
_CHECKERS = {
    "_any": (None, None),
    "_number": (Domain.NUMBER, math.nan),
    "_text": (Domain.TEXT, ""),
    "_boolean": (Domain.BOOLEAN, None),
    "_date": (Domain.DATE, None),
}


def refuse_whole_base(tree: ast.Module) -> None:
    functions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    constants = {assigned[0] for assigned in map(assignment, tree.body) if assigned}
    said = "whole rule base exported by rulebridge" in (ast.get_docstring(tree) or "")
    if said or ("_evaluate" in functions and constants >= {"TARGET", "RESULTS"}):
        raise Refused(
            None,
            "this is the export of a whole rule base, with formulas, steps or outputs, and only "
            "that of a plain classifier can be read back",
            "edit the `.rules` file and export it again; `verify --file` compares the two",
        )


def is_export(module: Module) -> bool:
    said = "exported by rulebridge" in (ast.get_docstring(module.tree) or "")
    return said or ("_decide" in module.functions and "CLASSES" in module.constants)


def read_export(source: Source, module: Module, remarks: Remarks) -> Model:
    functions = module.functions
    for name in ("predict", "_decide", "TARGET", "CLASSES"):
        if name not in (module.constants if name.isupper() else functions):
            message = f"this export has lost its {quote(name)}"
            raise Refused(None, message, "check that the file is whole")
    policy = next(
        policy for policy in reversed(RULES_FUNCTION) if RULES_FUNCTION[policy] in functions
    )
    checksums = _checksums_in(module, policy)
    _check_helpers(module, policy, checksums, {"predict", "_decide", "_relative", *_CHECKERS})
    check_policy(source, checksums, policy)
    draft = Draft(source)
    export = _Export(draft, module, policy, remarks)
    {FIRST: export.first, VOTE: export.vote, CLOSEST: export.closest}[policy]()
    draft.footer += tags.unescaped(remarks.texts((module.tree.body[-1].end_lineno or 0) + 1))
    others = [*docstring(module.tree), *remarks.texts()]
    draft.header += tags.unescaped(line for line in others if not checksums.has_comment(line))
    model = draft.finish(policy)
    export.report(model)
    return model


class _Export(Decisions):
    def __init__(self, draft: Draft, module: Module, policy: Policy, remarks: Remarks) -> None:
        function = module.functions[RULES_FUNCTION[policy]]
        scope = Scope(module, function)
        match function.args:
            case ast.arguments([], [row], None, [], [], None, []):
                scope.bound[row.arg], scope.checkers = Row(), _CHECKERS
            case _:
                raise Refused(function, "this function must take one row", "undo that change")
        super().__init__(draft, scope, function, remarks)
        self._module, self._policy = module, policy
        self._declare()
        self._counts = dict(self._read_counts())
        self._unclaimed = dict.fromkeys(self._counts)

    def report(self, model: Model) -> None:
        self.conditions.report(model)
        if self._unclaimed:
            self.draft.source.note(
                self._module.constants["_COUNTS"].lineno,
                f"the counts of {listing(map(quote, self._unclaimed))} are left out, as no rule "
                "has that name; if you renamed one, rename it in `_COUNTS` too",
            )

    def _declare(self) -> None:
        """Read what stands above the functions."""
        constants, outer = self._module.constants, self.scope.outer
        comments = self.remarks.take(last=min(f.lineno for f in self._module.functions.values()))
        tagged = [line for line, text in comments if tags.is_declaration(text)]
        lines = range(0)
        if tagged:
            below_classes = (constants["CLASSES"].end_lineno or 0) + 1
            lines = range(min(below_classes, tagged[0]), tagged[-1] + 1)
        self.draft.declare(comment for comment in comments if comment[0] in lines)
        self.draft.header += tags.unescaped(text for line, text in comments if line not in lines)
        listed = constants["CLASSES"]
        classes = outer.meaning(listed)
        is_sequence = isinstance(listed, ast.Tuple | ast.List)
        if not is_sequence or not classes or None in classes or len(set(classes)) < len(classes):
            help = 'list each once, like ("yes", "no")'
            raise Refused(listed, "`CLASSES` does not list the classes", help)
        self._classes: tuple[Value, ...] = classes
        self.draft.list_classes(outer.text(constants["TARGET"]), classes)

    def _read_counts(self) -> Iterator[tuple[Value | None, Counts]]:
        outer = self.scope.outer
        for name, counted in _items(self._module.constants.get("_COUNTS", ast.Dict([], []))):
            if self._policy is CLOSEST:
                message = "under `policy closest`, counts do not give the probabilities"
                raise Refused(name, message, "leave `_COUNTS` empty")
            counts = {self._label(label, outer): outer.number(n) for label, n in _items(counted)}
            yield outer.value(name), tuple(counts.items())

    def _label(self, node: ast.expr, scope: Scope) -> Value:
        label = scope.value(node)
        if label is None or domain_of(label) is not domain_of(self._classes[0]):
            message = f"{shown(node)} is not of the type of `CLASSES`"
            raise Refused(node, message, "write it as they are written")
        return label

    def _named(
        self, label: ast.expr, name: ast.expr, comments: Sequence[str], scope: Scope
    ) -> Outcome:
        given = scope.text(name) if scope.value(name) else None
        counts = self._counts.get(given, ())
        self._unclaimed.pop(given, None)
        return Outcome(self._label(label, scope), label.lineno, comments, given, counts)

    def outcome(self, node: ast.expr, comments: Sequence[str]) -> Outcome | None:
        return self._pair(node, comments, self.scope)

    def _pair(self, node: ast.expr, comments: Sequence[str], scope: Scope) -> Outcome | None:
        match node:
            case ast.Tuple([ast.Constant(None), ast.Constant()]):
                return None
            case ast.Tuple([label, name]):
                return self._named(label, name, comments, scope)
        help = 'write it like `return "refer", "my rule"`'
        raise Refused(node, "a rule here must give a class and its own name", help)

    def prepare(self, statement: ast.stmt, known: Known) -> bool:
        """Also the lines that read a column and check its type."""
        match statement:
            case ast.If(ast.Compare(ast.Call(ast.Name("type"), [ast.Name(variable)]))):
                self.scope.bound[variable] = self._checked(statement, variable)
            case _ if not super().prepare(statement, known):
                return False
            case _:
                assigned = assignment(statement)
                variable = assigned[0] if assigned else ""
        if isinstance(column := self.scope.bound.get(variable), ColumnExpression):
            if column.domain:
                self.conditions.types.declare(column.name, column.domain)
            declared = self.draft.columns.declared
            if attribute := declared.get(column.name):
                said = (*attribute.comments, *tags.unescaped(self.comments(statement)))
                declared[column.name] = replace(attribute, comments=Comments(said))
        return True

    def _checked(self, statement: ast.If, variable: str) -> ColumnExpression:
        """The `if` around a checker only saves a call where the value has its type already."""
        last = statement.orelse[0] if statement.orelse else statement
        match last, statement in self.function.body:
            case ast.If(_, [ast.Assign(_, ast.Call(ast.Name(name), [_, key]) as call)]), True:
                column = self.scope.meaning(call)
                kind = TYPES.get(getattr(column, "domain", None) or Domain.ANY)
                forms = _type_checks(variable, kind, f"{name}({variable}, {ast.unparse(key)})")
                used = {node.id: node for node in ast.walk(statement) if isinstance(node, ast.Name)}
                if ast.unparse(statement) in forms and all(
                    self.scope.path(node) in (f"builtins.{word}", f"datetime.{word}")
                    for word, node in used.items()
                    if word not in (variable, name)
                ):
                    assert isinstance(column, ColumnExpression)
                    return column
        help = "read the column as the others are read, above the rules, and import what that needs"
        raise Refused(statement, f"cannot read this check of {quote(variable)}", help)

    def first(self) -> None:
        choice = self.read()
        if not choice.sure:
            help = 'end it with `return None, None` or `return "a class", "otherwise"`'
            raise Refused(self.function.end_lineno, "`_decide` may end without an answer", help)
        add_branches(self.draft, choice.branches)

    def vote(self) -> None:
        *body, last = self.function.body
        match last:
            case ast.Return(ast.Name("votes")):
                self._votes(body, (), Known(), 0)
        if self.scope.bound.get("votes") != ():
            help = "start with `votes = []`, and end with `return votes`"
            raise Refused(last, "`_votes` does not return its list of votes", help)
        self._default()

    def _votes(
        self, body: Sequence[ast.stmt], path: tuple[Condition, ...], known: Known, depth: int
    ) -> None:
        for statement in body:
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(ast.Name("votes"), "append"), [vote], [])):
                    self.draft.rule(And(path), self._vote(vote))
                case _ if self.prepare(statement, known):
                    pass
                case ast.If() | ast.Match():
                    passed: list[Condition] = []
                    for condition, arm, inside, _ in self.arms(statement, known):
                        own = (*path, *map(complement, passed), condition)
                        with self.nested():
                            # Each `elif` repeats the conditions above it, as nesting does.
                            self._votes(arm, own, inside, deeper(depth + len(passed), arm[0]))
                        passed.append(condition)
                case _:
                    raise no_rule(statement)

    def _vote(self, node: ast.expr) -> Outcome:
        is_list = "votes" in self.scope.bound and isinstance(self.scope.assigned["votes"], ast.List)
        match node:
            case ast.Tuple([label, weight, name]) if is_list:
                outcome = self._named(label, name, self.comments(node), self.scope)
                if outcome.label not in self._classes:
                    message = f"the module fails on a vote for {quote(outcome.label)}"
                    raise Refused(label, message, "add that class to `CLASSES`")
                return replace(outcome, weight=self.scope.weight(weight))
        help = 'below `votes = []`, write it like `votes.append(("refer", 1, "my rule"))`'
        raise Refused(node, "a vote must give a class, a weight and its rule's name", help)

    def closest(self) -> None:
        *body, last = self.function.body
        for statement in body:
            if not self.prepare(statement, Known()):
                raise no_rule(statement)
        if not (isinstance(last, ast.Return) and isinstance(last.value, ast.List)):
            help = "end it with `return [...]`"
            raise Refused(last, "`_scores` does not return its list", help)
        if not last.value.elts:
            raise Refused(last, "the module fails when there are no rules", "keep at least one")
        graded = Graded(self.scope, self.conditions)
        for rule in last.value.elts:
            match rule:
                case ast.Tuple([label, name, score]):
                    outcome = self._named(label, name, self.comments(rule), self.scope)
                    self.draft.rule(graded.similarity(score), outcome)
                case _:
                    help = "give a class, a name and `_relative(...)`, as the other rules do"
                    raise Refused(rule, f"cannot read the rule {shown(rule)}", help)
        self._default()

    def _default(self) -> None:
        decide = self._module.functions["_decide"]
        if node := default_in(decide):
            comments = self.remarks.texts(decide.lineno, node.end_lineno)
            if outcome := self._pair(node, comments, Scope(self._module, decide)):
                self.draft.default(outcome)
            elif self._policy is CLOSEST:
                message = "under `policy closest`, every row gets an answer"
                raise Refused(node, message, "give a class, or delete this `if`")


def _type_checks(variable: str, kind: str | None, call: str) -> list[str]:
    """The `if` statements that give a variable the same value as `call` alone would."""
    check = f"if type({variable}) is not {kind}:\n    {variable} = {call}"
    widening = f"if type({variable}) is int:\n    {variable} = float({variable})"
    return [check, f"{widening}\nel{check}"] if kind == "float" else [check]


def _items(node: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    if not isinstance(node, ast.Dict) or None in node.keys:
        help = 'write them like `"my rule": {"yes": 12, "no": 3},`'
        raise Refused(node, f"cannot read the counts {shown(node)}", help)
    return list(zip(filter(None, node.keys), node.values, strict=True))


def _checksums_in(module: Module, policy: Policy) -> Checksums:
    match module.constants.get("_CHECKSUMS"):
        case ast.Constant(str(text)):
            return Checksums.read(text)
    return checksums_of_0_3("python", policy)


def _check_helpers(
    module: Module, policy: Policy, checksums: Checksums, trusted: Container[str]
) -> None:
    """Refuse a change to any of our functions, or to what a name in one of them stands for.

    The reader takes the functions in `trusted` by their names, so they must be ours too.
    """
    home = RULES_FUNCTION[policy]
    helpers = [
        function
        for name, function in module.functions.items()
        if name != home and (name in checksums.helpers or name in trusted)
    ]
    module.require_no_changes(module.functions[home], *helpers)
    for function in helpers:
        if helper_checksum(function) not in checksums.helpers.get(function.name, ()):
            raise Refused(
                function,
                f"{quote(function.name)} is not as it was exported, which could change the answers",
                f"undo that change, and edit only the rules in {quote(home)}",
            )
        for node in _global_names(function):
            if module.meaning(node.id) is None:
                raise undefined(node)
            if not _is_as_exported(node.id, module, checksums, home):
                message = f"{quote(node.id)} no longer stands for what the exported code needs"
                raise Refused(node, message, "give your own definition or import another name")


def _is_as_exported(name: str, module: Module, checksums: Checksums, home: str) -> bool:
    """Whether a name that a helper uses is still the same import, a function, or a constant."""
    for path in checksums.imports:
        if path.endswith(f".{name}"):
            return module.meaning(name) == Imported(path)
    if name in checksums.helpers or name == home:
        return name in module.functions
    if hasattr(builtins, name):
        return module.meaning(name) == Imported(f"builtins.{name}")
    return name in module.constants


def _global_names(function: ast.FunctionDef) -> Iterator[ast.Name]:
    """Those that a helper reads, apart from any in the default."""
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    local |= {node.arg for node in (*nodes, *parameters(function)) if isinstance(node, ast.arg)}
    default = default_in(function)
    in_default = set(ast.walk(default)) if default else set()
    return (node for node in names if node.id not in local and node not in in_default)
