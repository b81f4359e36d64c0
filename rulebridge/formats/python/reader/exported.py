"""What the two kinds of export share: the checked helpers, the tags, and the counts."""

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import nan

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats import tags
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.python.reader import syntax
from rulebridge.formats.python.reader.contests import Graded
from rulebridge.formats.python.reader.facts import Known
from rulebridge.formats.python.reader.file import File
from rulebridge.formats.python.reader.meanings import (
    Given,
    Meaning,
    Row,
    Varying,
    answers_in,
    is_blank,
    is_constant,
    is_number,
    latest,
    result_keys,
)
from rulebridge.formats.python.reader.module import Imported
from rulebridge.formats.python.reader.scope import Scope
from rulebridge.formats.python.reader.statements import Frame
from rulebridge.formats.python.vocabulary import TYPES, default_in, helper_checksum
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Comments, Domain, Model, Value, domain_of

#: The helpers that read a column: the domain of each, and what it makes of a missing value.
_CHECKERS = {
    "_any": (None, None),
    "_number": (Domain.NUMBER, nan),
    "_text": (Domain.TEXT, ""),
    "_boolean": (Domain.BOOLEAN, None),
    "_date": (Domain.DATE, None),
}
_CONSTANTS = ("TARGET", "CLASSES", "RESULTS", "_CHECKSUMS", "_COUNTS", "_CONDITIONS", "_LIKELY")


def _checked(name: str, frame: Scope, node: ast.Call) -> Varying:
    """A column after one of the `_CHECKERS`. One that has a domain also takes the column's name."""
    domain, blank = _CHECKERS[name]
    column, *others = [frame.meaning(own) for own in node.args] or [None]
    fits = len(others) == (1 if domain else 0) and not node.keywords
    if not (fits and isinstance(column, Varying) and column.domain in (None, domain)):
        raise syntax.unfit_call(node, "read the column as the others are read")
    if domain and any(domain_of(own) is not domain for own in column.blanks if not is_blank(own)):
        message = f"the default for {quote(column.name)} is not of the column's type"
        raise Refused(node, message, "leave the default out")
    blanks = tuple(blank if is_blank(own) else own for own in column.blanks)
    column = replace(column, blanks=blanks, domain=domain, is_present=False)
    if domain:
        frame.file.types.declare(column, domain)
    return column


HELPERS: Mapping[str, Callable[[Scope, ast.Call], Meaning]] = {
    **{name: partial(_checked, name) for name in _CHECKERS},
    "_relative": lambda frame, node: Graded(frame).similarity(node),
}


class ExportFrame(Frame):
    """It also reads the lines that check a column's type."""

    def statement(self, statement: ast.stmt) -> Meaning:
        match statement:
            case ast.If(ast.Compare(ast.Call(ast.Name("type"), [ast.Name(variable)]))):
                self.set(variable, Given(self._type_checked(statement, variable), statement))
            case _ if assigned := syntax.assignment(statement):
                variable = assigned[0]
                super().statement(statement)
            case _:
                return super().statement(statement)
        column, declared = latest(self.bound[variable]), self.file.draft.columns.declared
        if isinstance(column, Varying) and column.is_column and column.name in declared:
            assert self.function
            own = self.file.remarks.texts(self.function.lineno, statement.end_lineno)
            said = (*declared[column.name].comments, *tags.unescaped(own))
            declared[column.name] = replace(declared[column.name], comments=Comments(said))
        return None

    def _type_checked(self, statement: ast.If, variable: str) -> Meaning:
        """The `if` around a checker only saves a call where the value has its type already."""
        match statement.orelse[0] if statement.orelse else statement:
            case ast.If(_, [ast.Assign(_, ast.Call(ast.Name(name), [_, key]) as call)]):
                kind = TYPES.get(_CHECKERS[name][0] or Domain.ANY) if name in _CHECKERS else None
                check = f"if type({variable}) is not {kind}:\n    {variable} = "
                check += f"{name}({variable}, {ast.unparse(key)})"
                widening = f"if type({variable}) is int:\n    {variable} = float({variable})\nel"
                forms = [check, widening + check] if kind == "float" else [check]
                names = (own for own in ast.walk(statement) if isinstance(own, ast.Name))
                words = (own for own in names if own.id not in (variable, name))
                are_ours = all(self.path(w) in (f"builtins.{w.id}", "datetime.date") for w in words)
                if are_ours and name in self.file.helpers and ast.unparse(statement) in forms:
                    return self.meaning(call)
        help = "read the column as the others are read, above the rules, and import what that needs"
        raise Refused(statement, f"cannot read this check of {quote(variable)}", help)


def is_unchanged(helper: ast.FunctionDef, checksums: Checksums) -> bool:
    return helper_checksum(helper) in checksums.helpers.get(helper.name, ())


def is_same(found: Meaning, result: Varying | None) -> bool:
    """Whether it is this result, with None, NaN or "" for a missing value."""
    is_result = isinstance(found, Varying) and result and found.formula == result.formula
    return bool(is_result) and all(map(is_blank, found.blanks))


class Export(File):
    frame = ExportFrame

    def require(self, *names: str) -> None:
        for name in names:
            if name not in (self.module.constants if name.isupper() else self.module.functions):
                message = f"this export has lost its {quote(name)}"
                raise Refused(None, message, "check that the file is whole")

    def stored_checksums(self) -> Checksums | None:
        match self.module.constants.get("_CHECKSUMS"):
            case ast.Constant(str(text)):
                return Checksums.read(text)
        return None

    def check_helpers(self, checksums: Checksums, helpers: Iterable[str], *edited: str) -> None:
        """Refuse a change to one of our functions, or to what a name in one of them stands for.

        All that neither they nor the `edited` functions need is passed over. So is an `explain`
        that has been changed, as it gives no answers of its own.
        """
        module, home, self._checksums = self.module, edited[0], checksums
        ours = [module.functions[name] for name in helpers if name in module.functions]
        ours = [own for own in ours if own.name != "explain" or is_unchanged(own, checksums)]
        self.keep([*edited, *(function.name for function in ours), *_CONSTANTS])
        for function in ours:
            if not is_unchanged(function, checksums):
                message = f"{quote(function.name)} is not as it was exported, which could change "
                help = f"undo that change, and edit only the rules in {quote(home)}"
                raise Refused(function, message + "the answers", help)
            for node in self._global_names(function):
                module.require_defined(node)
                if not self._is_as_exported(node.id, home):
                    message = f"{quote(node.id)} no longer stands for what the exported code needs"
                    raise Refused(node, message, "give your own definition or import another name")

    def _is_as_exported(self, name: str, home: str) -> bool:
        """Whether a name that a helper uses is still the same import, a function, or a constant."""
        module = self.module
        for path in self._checksums.imports:
            if path.endswith(f".{name}"):
                return module.meaning(name) == Imported(path)
        if name in self._checksums.helpers or name == home:
            return name in module.functions
        if hasattr(builtins, name):
            return module.meaning(name) == Imported(f"builtins.{name}")
        return name in module.constants

    def _global_names(self, function: ast.FunctionDef) -> Iterator[ast.Name]:
        """Those that a helper's body reads, apart from any in the default."""
        local, default = self.module.locals[function], default_in(function)
        in_default = set(ast.walk(default)) if default else set()
        for node in (node for statement in function.body for node in ast.walk(statement)):
            if isinstance(node, ast.Name) and node.id not in local and node not in in_default:
                yield node

    def on_a_row(self, function: ast.FunctionDef, others: int = 0) -> Frame:
        """The frame of a function that takes a row, and some `others` that are never read."""
        given = syntax.parameters(function)
        if len(given) != 1 + others or given != function.args.args:
            raise Refused(function, "this function must take one row", "undo that change")
        frame = self.frame(self, function, Known())
        frame.bound[given[0].arg] = Given(Row(), function)
        return frame

    def opening_tags(self) -> list[tuple[int, str]]:
        """The tags above the functions, and the comments among them."""
        first = min(function.lineno for function in self.module.functions.values())
        tagged = self.remarks.lines_of(tags.is_declaration, last=first)
        above = self.module.constants.get("RESULTS", self.module.constants["CLASSES"])
        start = min([(above.end_lineno or 0) + 1, *tagged])
        return self.remarks.take(start, tagged[-1]) if tagged else []

    def read_classes(self) -> tuple[Value, ...]:
        listed = self.module.constants["CLASSES"]
        classes = tuple(map(self.top.value, getattr(listed, "elts", [listed] * 2)))
        if None in classes or len(set(classes)) < len(classes):
            help = 'list each once, like ("yes", "no")'
            raise Refused(listed, "`CLASSES` does not list the classes", help)
        self._classes = tuple(own for own in classes if own is not None)
        self._counts = dict(self._read_counts())
        self._unclaimed = dict.fromkeys(self._counts)
        return self._classes

    def _read_counts(self) -> Iterator[tuple[Value | None, Meaning]]:
        top = self.top
        for name, counted in _items(self.module.constants.get("_COUNTS", ast.Dict([], []))):
            if self._checksums.policy == "closest":
                message = "under `policy closest`, counts do not give the probabilities"
                raise Refused(name, message, "leave `_COUNTS` empty")
            counts = {self._class(top.value(own), own): top.value(n) for own, n in _items(counted)}
            if not all(map(is_number, counts.values())):
                raise Refused(counted, "one of these counts is not a number", "write one")
            yield top.value(name), tuple(counts.items())

    def _class(self, label: Value | None, place: object) -> Value:
        if label is None or any(domain_of(label) is not domain_of(c) for c in self._classes[:1]):
            message = f"{quote(str(label))} is not of the type of `CLASSES`"
            raise Refused(place, message, "write it as they are written")
        return label

    def counted(self, outcome: Outcome, answer: Meaning) -> Outcome:
        """A rule of the main decision, with the counts that stand under its name."""
        if is_constant(answer) and not is_blank(answer):
            self._class(answer, outcome.place)
        self._unclaimed.pop(outcome.name, None)
        return replace(outcome, counts=self._counts.get(outcome.name, ()))

    def define_results(self, results: Given, known: Mapping[str, Varying]) -> None:
        """Make a step of each item that `decide` returns, unless it is a `known` one."""
        if not (names := result_keys(results)):
            raise Refused(results.node, "`decide` must return a dict", "undo that change")
        for name in names:
            value = Given(self.steps.part(results, name, results.node), results.node)
            if name not in known:
                self.steps.define(Local(name), value)
            elif not all(is_same(latest(own), known[name]) for own in answers_in(value)):
                help = "change the rules that give it"
                raise Refused(results.node, f"this changes {quote(name)} as it returns it", help)

    def place_comments(self) -> None:
        last = self.module.tree.body[-1].end_lineno or 0
        comments = self.remarks.rest()
        self.draft.footer += tags.unescaped(text for line, text in comments if line > last)
        first = min(function.lineno for function in self.module.functions.values())
        above = [text for line, text in comments if line <= first]
        others = [
            *syntax.docstring(self.module.tree),
            *(t for at, t in comments if first < at <= last),
        ]
        own = (line for line in others if not self._checksums.has_comment(line))
        self.draft.header += tags.unescaped([*above, *own])

    def model(self) -> Model:
        model = super().model()
        if self._unclaimed:
            message = f"the counts of {listing(map(quote, self._unclaimed))} are left out, as no "
            message += "rule has that name; if you renamed one, rename it in `_COUNTS` too"
            self.source.note(self.module.constants["_COUNTS"].lineno, message)
        return model


def _items(node: ast.expr) -> Sequence[tuple[ast.expr, ast.expr]]:
    if not isinstance(node, ast.Dict) or None in node.keys:
        help = 'write them like `"my rule": {"yes": 12, "no": 3},`'
        raise Refused(node, f"cannot read the counts {syntax.shown(node)}", help)
    return list(zip(filter(None, node.keys), node.values, strict=True))
