"""The steps that variables and functions become, once a rule needs their values."""

from __future__ import annotations

from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from rulebridge._support.diagnostics import quote
from rulebridge.formats import tags
from rulebridge.formats.python.reader.columns import TAKEN_FOR_VALUES
from rulebridge.formats.python.reader.decisions import DecisionReader, Layout
from rulebridge.formats.python.reader.meanings import (
    Added,
    Arm,
    Blank,
    Choice,
    Given,
    Meaning,
    Node,
    Table,
    Test,
    Varying,
    Won,
    content,
    is_blank,
    is_number,
    latest,
    take_comments,
    wrappers,
)
from rulebridge.formats.python.reader.syntax import shown
from rulebridge.formats.reading.draft import Local
from rulebridge.formats.reading.formulas import call
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import CLOSEST, Domain, Missing, Value, domain_of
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
        if isinstance(found, Won) and not (found.position == 0 and found.contest.policy is CLOSEST):
            message = "the winner of a vote, or the closest rule, can only be returned as it is"
            raise Refused(node, message, "use it in a decision of its own")
        is_formula = isinstance(found, Varying) and not isinstance(found.formula, Reference)
        if not (is_formula or isinstance(found, Choice | Added | Won)):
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
        reader = DecisionReader(self._file, name, given, Layout())
        reader.define()
        return reader.result(name)

    def let(self, constant: Given) -> Varying:
        if constant.let is None:
            name, value = self.local(str(constant.name)), content(constant)
            comments = tags.unescaped(take_comments(constant))
            self._file.draft.define(name, value, constant.node.lineno, comments)
            number = Varying(Reference(name), domain=Domain.NUMBER, is_present=True)
            constant.let = replace(number, is_nonzero=value != 0)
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
        if is_number(default) or isinstance(default, date):
            formula = call(Function.IF_MISSING, value.formula, default)
            is_nonzero = value.is_nonzero and bool(default)
            return Varying(formula, domain=domain, is_present=True, is_nonzero=is_nonzero)
        if value not in self._made:
            kept = replace(value, domain=domain, is_present=True)
            arms = [Arm(Missing(value.name), Given(default, node)), Arm(ALWAYS, Given(kept, node))]
            name = self.local(f"{value.name}_or_default")
            self._made[value] = self.define(name, Given(Choice(arms, sure=True), node))
        return self._made[value]

    def boolean(self, test: Test, node: Node, *, may_be_none: bool = False) -> Truth:
        """A condition that is used as a value, and so must give True or False."""
        for column in test.operands:
            if self._file.types.for_truth(column) is not Domain.BOOLEAN:
                message = f"{shown(node)} is not a test that gives True or False"
                raise Refused(node, message, f"compare {quote(column.name)} with a value")
            if not (may_be_none or column.is_present or column.blanks[Blank.NONE] is not None):
                message = f"the code may give None where {quote(column.name)} is None, and the "
                self._file.doubts.add(message + "rules give true or false", node)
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
        elif found is None:
            message = "the code raises an error where it takes None apart, and the rules do not"
            self._file.doubts.add(message, node)
            return None
        elif isinstance(found, Choice):
            return self._part_of_each(found, key, width)
        wanted = f"the item {quote(repr(key))}" if width is None else f"{width} values"
        help = "give the same tuple or dict of results everywhere"
        raise Refused(node, f"this does not give {wanted}", help)

    def _part_of_each(self, choice: Choice, key: Value | None, width: int | None) -> Choice:
        def of_given(given: Given) -> Given:
            self._file.budget.spend(given.node)
            return Given(self.part(given, key, given.node, width), given.node, given.comments)

        arms = [
            Arm(test, of_given(to) if isinstance(to, Given) else self._part_of_each(to, key, width))
            for test, to in choice.arms
        ]
        return Choice(arms, choice.sure, choice.earlier and of_given(choice.earlier))
