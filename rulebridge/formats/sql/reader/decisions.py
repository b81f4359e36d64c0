"""A CASE, however it is nested and wrapped, as branches that end in classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.branches import Branch, Then
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.formulas import Operand
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.comments import Margins
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.constants import constant
from rulebridge.formats.sql.reader.guards import MARK, guarded, matched
from rulebridge.formats.sql.reader.nodes import Node, bare
from rulebridge.formats.sql.reader.places import edge, outside
from rulebridge.formats.sql.reader.query import RULE
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.shapes import choices, fallbacks, is_predicate
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import Domain, Value, canonical
from rulebridge.model.formulas import Formula
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS


@dataclass(frozen=True)
class Lookup:
    """An export may first name or number the rule, and then look up its class or an output."""

    #: The expression that gives the rule.
    rule: Node
    classes: dict[Value, Node]
    otherwise: Node

    def of(self, rule: Value) -> Node:
        return self.classes.get(rule, self.otherwise)


def lookup_in(node: Node, script: Script) -> Lookup | None:
    if type(node) is not exp.Case or not node.this:
        return None
    column, mark = node.this, ""
    if not script.is_base:
        column, mark = _without_guard(column, script)
    if type(column) is not exp.Column or type(bare(column)) is exp.Column:
        return None
    classes: dict[Value, Node] = {}
    for each in node.args["ifs"]:
        key = constant(each.this)
        if script.is_base and type(key) is int:
            classes.setdefault(key, each.args["true"])
        elif RULE.fullmatch(column.name) and isinstance(key, str) and key.endswith(mark):
            classes.setdefault(key.removesuffix(mark), each.args["true"])
        else:
            return None
    return Lookup(bare(column), classes, node.args.get("default"))


def _without_guard(node: Node, script: Script) -> tuple[Node, str]:
    """The column of rule names, and what is put after each."""
    form = DIALECTS[script.dialect].casts[Domain.TEXT]
    # The second is SQLite's in release 0.3.
    holes = matched(node, form, script.dialect) or matched(node, "NULLIF({0}, '')", "sqlite")
    return (holes[0], MARK if MARK in form else "") if holes else (node, "")


def class_in(node: Node) -> Value | None:
    """None is NULL."""
    inner = bare(node).this if isinstance(bare(node), exp.Cast) else bare(node)
    if node is None or type(inner) is exp.Null:
        return None
    label = constant(node)
    if label is not None and (not isinstance(label, float) or math.isfinite(label)):
        return label
    raise outside(node, "a class")


class Decisions:
    """Reads the answers of one step. `outputs` are looked up by the same rule as its class."""

    def __init__(
        self,
        conditions: Conditions,
        margins: Margins,
        lookup: Lookup | None = None,
        outputs: Mapping[str, Lookup] | None = None,
    ) -> None:
        self._conditions, self.margins = conditions, margins
        self.lookup, self.outputs = lookup, outputs or {}
        #: Whether no other step uses its answer.
        self.is_last = False
        #: The type of its constants, where the dialect writes them as another.
        self.domain: Domain | None = None

    def giving(self, value: Operand, place: Node, *ends: Node) -> Outcome:
        """`ends` are the nodes beside or above which its comments stand."""
        return Outcome(self._label(value), edge(place), self.margins.of(*ends))

    def _label(self, value: Operand) -> Value:
        # An export writes every number as a double.
        if isinstance(value, float) and self._conditions.script.is_base:
            return canonical(value)
        label = formulas.value_of(value)
        return as_domain(label, self.domain) if self.domain and label is value else label

    def value(self, node: Node) -> Operand | None:
        if node is None:
            return None
        (_, first), *others = self._conditions.expressions.values(node)
        return self._conditions.amounts.of(node) if others else first

    def outcome(self, value: Operand | None, place: Node, *ends: Node) -> Outcome | None:
        """That of a class or, with a lookup, of a rule's name or number."""
        name, outputs = None, {}
        if self.lookup and value is not None:
            if isinstance(value, Formula) or (node := self.lookup.of(value)) is None:
                help = "add a WHEN for it to the CASE that gives the class"
                raise Refused(place, "this rule is given no class", help)
            name = value if isinstance(value, str) else None
            outputs = {output: self.value(own.of(value)) for output, own in self.outputs.items()}
            value, ends = self.value(node), (*ends, node)
        given = tuple((n, self._label(own)) for n, own in outputs.items() if own is not None)
        if value == "" and self.is_last:
            message = "this SQL answers with empty text, which rules take for no answer"
            self._conditions.discrepancies.caveat(message, place)
        elif value == "":
            message = "the answer is empty text, which rules take for no answer"
            raise Refused(place, message, "write NULL, or give the class a name")
        if value is None and given:
            raise Refused(place, "this rule sets an output, and has no class", "give it one")
        if value is None or value == "":
            return None
        return replace(self.giving(value, place, *ends), name=name, outputs=given)

    def branches(self, node: Node, draft: Draft, when: Node = None, null: Node = None) -> Then:
        """`when` is the innermost WHEN that leads here, and `null` stands in for NULL."""
        conditions, written, node = self._conditions, node, bare(node)

        def answer(value: Operand | None) -> Then:
            if value is None and null:
                return self.branches(null, draft, when)
            outcome = self.outcome(value, when or written, written)
            if not (outcome and isinstance(value, Formula)):
                return outcome
            given = draft.giving(value, outcome)
            return (
                [Branch(formulas.missing(value), answer(None)), Branch(ALWAYS, given)]
                if null
                else given
            )

        if node is None:
            return answer(None)
        conditions.budget.spend(node)
        if is_predicate(node):
            sides = [
                Branch(conditions.when(node, wanted=own), answer(own)) for own in (True, False)
            ]
            return [*sides, Branch(ALWAYS, answer(None))]
        is_whole = guarded(node, conditions.script) or conditions.amounts.is_formula(node)
        if not is_whole and (found := choices(node)):
            arms, otherwise = found
            branches = [
                Branch(conditions.when(own, node), self.branches(then, draft, own, null))
                for own, then in arms
            ]
            return [*branches, *as_branches(self.branches(otherwise, draft, None, null))]
        parts = [] if is_whole or null else fallbacks(node)
        if len(parts) == 2 and constant(parts[1]) is not None:
            return self.branches(parts[0], draft, when, parts[1])
        cases = [
            Branch(condition, answer(value))
            for condition, value in conditions.expressions.values(written)
        ]
        return cases[0].then if len(cases) == 1 else cases


def as_branches(then: Then) -> list[Branch]:
    return list(then) if isinstance(then, Sequence) else [Branch(ALWAYS, then)]
