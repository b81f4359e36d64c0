"""What all parts of one reading of a file share."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Mapping

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.columns import Doubts, Types
from rulebridge.formats.python.reader.facts import Known
from rulebridge.formats.python.reader.meanings import Given, Meaning, Node
from rulebridge.formats.python.reader.module import Module
from rulebridge.formats.python.reader.scope import Scope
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

    def __init__(self, source: Source, module: Module, types: Mapping[str, Domain]) -> None:
        self.source, self.module, self.remarks = source, module, Remarks(source.text)
        self.draft = Draft(source)
        self.types, self.doubts = Types(self.draft.columns, types), Doubts(self.draft.columns)
        self.budget = Budget(2 * len(source.text), _too_large)
        self.steps = Steps(self)
        self.rows_have_fields = False
        #: The functions that are known by their names, and are not read.
        self.helpers: dict[str, Callable[[Scope, ast.Call], Meaning]] = {}
        #: The functions that are being read, and what each call so far has given.
        self.callers: list[ast.FunctionDef] = []
        self.calls: dict[Hashable, tuple[Known, Given]] = {}
        self.top = self.frame(self, None, Known())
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
        logs = self.module.logs
        self._idle = [*others, *(own for needed in logs.keys() - others for own in logs[needed])]

    def require_no_column(self, outputs: Iterable[str]) -> None:
        for name in (own for own in outputs if own in self.types.read):
            message = f"{quote(name)} is both a column and an output, and in rules one would hide "
            raise Refused(None, message + "the other", "give the output another name")

    def constant(self, node: ast.Name) -> Given:
        name = node.id
        if name not in self._constants:
            self.module.require_defined(node)
            found = self.module.meaning(name)
            if not isinstance(found, ast.expr):
                message = f"this file does not give {quote(name)} a plain value"
                raise Refused(node, message, "write the value here, or set it once at the top")
            self._constants[name] = Given(self.top.lazy(found), found, name=name)
        return self._constants[name]


def _title(statement: ast.stmt) -> str:
    return quote(statement.name) if hasattr(statement, "name") else shown(statement)


def _too_large(node: Node) -> Refused:
    message = "written out as rules, this would be far larger than the file"
    return Refused(node, message, "simplify the functions and variables that it goes through")
