"""The steps that variables and functions become, once a rule needs their values."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from rulebridge._support.diagnostics import quote
from rulebridge.formats import tags
from rulebridge.formats.python.reader.columns import TAKEN_FOR_VALUES
from rulebridge.formats.python.reader.decisions import DecisionReader
from rulebridge.formats.python.reader.meanings import (
    Added,
    Arm,
    Blank,
    Choice,
    Contest,
    Given,
    Meaning,
    Node,
    Table,
    Test,
    Varying,
    content,
    is_blank,
    latest,
    take_comments,
    wrappers,
)
from rulebridge.formats.python.reader.syntax import shown
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import call
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Domain, Missing, Value, domain_of
from rulebridge.model.formulas import Function, Reference
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.file import File


class Steps:
    def __init__(self, file: File) -> None:
        self._file = file
        #: The names of the file's results, which no other step may take.
        self.reserved: set[str] = set()
        self._made: dict[object, Varying] = {}

    def local(self, name: str) -> Local:
        return Local(f"{name}_part" if name in self.reserved else name)

    def resolved(self, lazy: Meaning, node: Node) -> Meaning:
        """The meaning, with a step in place of a choice, a sum, a list or a named formula."""
        found = latest(lazy)
        is_formula = isinstance(found, Varying) and not isinstance(found.formula, Reference)
        if not (is_formula or isinstance(found, Choice | Added | Contest)):
            return found
        holder = next((own for own in reversed(list(wrappers(lazy))) if own.name), None)
        if not is_formula:
            if found not in self._made:
                name = holder and holder.name
                self._made[found] = self.define(self.local(name or "choice"), Given(lazy, node))
            step = self._made[found]
        elif holder and holder.name and found.domain is Domain.NUMBER:
            name, comments = self.local(holder.name), tags.unescaped(take_comments(lazy))
            self._file.draft.define(name, found.formula, holder.node.lineno, comments)
            step = replace(found, formula=Reference(name))
        else:
            return found
        if holder:
            holder.step = step
        return step

    def define(self, name: str, given: Given) -> Varying:
        reader = DecisionReader(self._file, name)
        reader.define(given)
        return reader.result(name)

    def let(self, constant: Given) -> Varying:
        if constant.let is None:
            name, value = self.local(str(constant.name)), content(constant)
            comments = tags.unescaped(take_comments(constant))
            self._file.draft.define(name, value, constant.node.lineno, comments)
            constant.let = Varying(Reference(name), domain=Domain.NUMBER, is_present=True)
        return constant.let

    def filled(self, value: Varying, node: Node) -> Varying:
        """With any default as a part of its formula, so that its blanks are all missing."""
        self._file.types.need(value, node)
        if value.is_present or all(map(is_blank, value.blanks)):
            return value
        default = next(own for own in value.blanks if not is_blank(own))
        domain, doubts = domain_of(default), self._file.doubts
        self._file.types.use(value, domain, node)
        if value.blanks[Blank.NONE] != value.blanks[Blank.ABSENT]:
            message = f"rules take None in {quote(value.name)} for an absent key, and the code "
            doubts.add(message + "does not", node)
        for blank in TAKEN_FOR_VALUES:
            if value.blanks[blank] != default:
                doubts.unlike_none(value.name, blank, node)
        if domain in (Domain.NUMBER, Domain.DATE):
            formula = call(Function.IF_MISSING, value.formula, default)
            return Varying(formula, domain=domain, is_present=True)
        kept = Given(replace(value, domain=domain, is_present=True), node)
        arms = [Arm(Missing(value.name), Given(default, node)), Arm(ALWAYS, kept)]
        return self.define(self.local(f"{value.name}_filled"), Given(Choice(arms, sure=True), node))

    def boolean(self, test: Test, node: Node) -> Truth:
        """A condition that is used as a value, and so must give True or False."""
        for column in test.operands:
            if self._file.types.for_truth(column) is not Domain.BOOLEAN:
                message = f"{shown(node)} is not a test that gives True or False"
                raise Refused(node, message, f"compare {quote(column.name)} with a value")
            if not column.is_present and column.blanks[Blank.NONE] is None:
                message = f"where {quote(column.name)} is None, the code gives None or raises an "
                self._file.doubts.add(message + "error, and the rules take it for false", node)
        return test.truth

    def part(
        self, whole: Meaning, key: Value | None, node: Node, width: int | None = None
    ) -> Meaning:
        """An item of a tuple or a dict, or of a choice between such."""
        found = content(whole)
        if isinstance(found, Table) and key in found.items and width is None:
            return found.items[key]
        if isinstance(found, tuple) and type(key) is int and width in (None, len(found)):
            if -len(found) <= key < len(found):
                return found[key]
        elif isinstance(found, Choice):
            return self._part_of_each(found, key, width)
        wanted = f"the item {quote(repr(key))}" if width is None else f"{width} values"
        help = "give the same tuple or dict of results everywhere"
        raise Refused(node, f"this does not give {wanted}", help)

    def _part_of_each(self, choice: Choice, key: Value | None, width: int | None) -> Choice:
        def part_of(then: Given | Choice) -> Meaning:
            if isinstance(then, Choice):
                return self._part_of_each(then, key, width)
            self._file.budget.spend(then.node)
            return Given(self.part(then, key, then.node, width), then.node, then.comments)

        arms = [Arm(test, part_of(then)) for test, then in choice.arms]
        return Choice(arms, choice.sure, choice.earlier and part_of(choice.earlier))
