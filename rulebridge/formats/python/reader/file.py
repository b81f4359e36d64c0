"""What all parts of one reading of a file share."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Mapping

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.columns import Doubts, Types
from rulebridge.formats.python.reader.facts import Known
from rulebridge.formats.python.reader.logs import Logs
from rulebridge.formats.python.reader.meanings import (
    Contest,
    Given,
    Meaning,
    Node,
    Varying,
    is_number,
)
from rulebridge.formats.python.reader.module import Module, undefined
from rulebridge.formats.python.reader.statements import Frame
from rulebridge.formats.python.reader.steps import Steps
from rulebridge.formats.python.reader.syntax import Remarks, shown
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.lowering import Budget
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.model import Domain, Model


class File:
    """A subclass reads one kind of file: `read` fills the draft, and `finish` makes the model."""

    #: The class that reads the body of a function.
    frame: type[Frame] = Frame
    #: Whether the code writes `600.0` for the 600 of the rules.
    has_only_floats = False

    def __init__(
        self, source: Source, module: Module, logs: Logs, types: Mapping[str, Domain]
    ) -> None:
        self.source, self.module, self.remarks = source, module, Remarks(source.text)
        self.draft = Draft(source)
        self.types, self.doubts = Types(self.draft.columns, types), Doubts(self.draft.columns)
        self.budget = Budget(2 * len(source.text), _too_large)
        self.steps = Steps(self)
        self.rows_have_fields = False
        #: The functions that are known by their names, and are not read.
        self.helpers: Mapping[str, Callable[[Frame, ast.Call], Meaning]] = {}
        #: The functions that are being read, and what each call so far has given.
        self.callers: list[ast.FunctionDef] = []
        self.calls: dict[Hashable, tuple[Known, Given]] = {}
        #: The tests that stand for the default of a decision under `closest`.
        self.marked: dict[Contest, ast.expr] = {}
        self.top = self.frame(self, None, Known())
        self._logs = logs
        #: The code that changes no answer.
        self._idle: list[ast.stmt] = []
        self._constants: dict[str, Given] = {}

    def read(self) -> None:
        raise NotImplementedError

    def finish(self) -> Model:
        raise NotImplementedError

    def model(self) -> Model:
        self.types.settle()
        model = self.finish()
        self.doubts.report(model)
        if idle := sorted(self._idle, key=lambda own: (own.lineno, own.col_offset)):
            names = listing(dict.fromkeys(map(_title, idle)), 5)
            self.source.note(idle[0].lineno, f"passed over, as it changes no answer: {names}")
        return model

    def keep(self, entries: Iterable[str]) -> None:
        """Pass over all that these names do not need, with the comments inside it."""
        others = self.module.passed_over(entries)
        for statement in others:
            if hasattr(statement, "body"):
                self.remarks.take(statement.lineno, statement.end_lineno)
        needed = self._logs.taken.keys() - others
        self._idle = [*others, *(own for function in needed for own in self._logs.taken[function])]

    def require_no_column(self, outputs: Iterable[str]) -> None:
        for name in (own for own in outputs if own in self.types.read):
            message = f"{quote(name)} is both a column and an output, and in rules one would hide "
            raise Refused(None, message + "the other", "give the output another name")

    def comments_on(self, statement: ast.stmt) -> list[str]:
        """Those in or beside a top-level statement, and on the lines right above it."""
        body = self.module.tree.body
        position = bisect_left(body, statement.lineno, key=lambda own: own.lineno)
        above = body[position - 1].end_lineno if position else 0
        return self.remarks.lend_above(statement, below=above or 0)

    def constant(self, node: ast.Name) -> Given:
        name = node.id
        if name not in self._constants:
            found = self.module.meaning(name)
            if not self.module.is_defined(name):
                raise undefined(node)
            if not isinstance(found, ast.expr):
                message = f"this file does not give {quote(name)} a plain value"
                raise Refused(node, message, "write the value here, or set it once at the top")
            given = self._constants[name] = Given(self.top.lazy(found), found, name=name)
            if is_number(given.meaning) or isinstance(given.meaning, Varying):
                given.comments = self.comments_on(self.module.setters[name][0])
        return self._constants[name]


def _title(statement: ast.stmt) -> str:
    return quote(statement.name) if hasattr(statement, "name") else shown(statement)


def _too_large(node: Node) -> Refused:
    message = "written out as rules, this would be far larger than the file"
    return Refused(node, message, "simplify the functions and variables that it goes through")
