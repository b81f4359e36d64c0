"""A CASE, however it is nested and wrapped, as branches that end in classes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from rulebridge.formats.reading.branches import Branch
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.comments import Margins
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.guards import MARK, guarded
from rulebridge.formats.sql.reader.nodes import (
    PREDICATES,
    Node,
    bare,
    choices,
    constant,
    edge,
    fallbacks,
    outside,
)
from rulebridge.formats.sql.reader.query import RULE
from rulebridge.model import Value, domain_of
from rulebridge.model.tidy import ALWAYS

Then = Outcome | Sequence[Branch] | None
#: What becomes of a value (None is NULL), given the node that spells it and its WHEN.
Answer = Callable[[Value | None, Node, Node], Then]


@dataclass(frozen=True)
class Lookup:
    """An export with a `rule` column first names the rule, and then looks up its class."""

    #: The expression that names the rule.
    rule: Node
    classes: dict[Value, Node]
    otherwise: Node


def lookup_in(node: Node, dialect: str) -> Lookup | None:
    if type(node) is not exp.Case or not node.this:
        return None
    guard, column = guarded(node.this, dialect) or (None, node.this)
    if type(column) is exp.Nullif and constant(column.expression) == "":
        column = column.this
    if type(column) is not exp.Column or type(bare(column)) is exp.Column:
        return None
    mark = MARK if guard and guard.marked else ""
    classes: dict[Value, Node] = {}
    for each in node.args["ifs"]:
        name = constant(each.this)
        if not (RULE.fullmatch(column.name) and isinstance(name, str) and name.endswith(mark)):
            return None
        classes.setdefault(name.removesuffix(mark), each.args["true"])
    return Lookup(bare(column), classes, node.args.get("default"))


def class_in(node: Node) -> Value | None:
    """None is NULL."""
    if node is None or type(bare(node)) is exp.Null:
        return None
    label = constant(node)
    if label is not None and (not isinstance(label, float) or math.isfinite(label)):
        return label
    if type(bare(node)) is exp.Column:
        message = "the answer here is a column, and a rule gives a constant class"
        raise Refused(node, message, "if it is text, write it in single quotes")
    raise outside(node, "a class")


class Decisions:
    def __init__(self, conditions: Conditions, margins: Margins, lookup: Lookup | None) -> None:
        self._conditions, self._margins, self._lookup = conditions, margins, lookup

    def outcome(self, value: Value | None, place: Node, *ends: Node) -> Outcome | None:
        """`ends` are the nodes beside or above which its comments stand."""
        name = None
        if self._lookup and value is not None:
            if value not in self._lookup.classes and self._lookup.otherwise is None:
                help = "add a WHEN with its name to the CASE of the prediction"
                raise Refused(place, "this rule is given no class", help)
            node = self._lookup.classes.get(value, self._lookup.otherwise)
            name = str(value)
            value = class_in(node)
            ends = (*ends, node)
        if value == "":
            message = "the answer is empty text, which rules take for no answer"
            raise Refused(place, message, "write NULL, or give the class a name")
        if value is None:
            return None
        return Outcome(value, edge(place), self._margins.of(*ends), name)

    def branches(self, node: Node) -> Sequence[Branch]:
        def answer(value: Value | None, own: Node, when: Node) -> Then:
            return self.outcome(value, when or own, own)

        return _listed(self._then(node, None, answer))

    def _then(self, node: Node, when: Node, answer: Answer) -> Then:
        """What an expression comes to. `when` is the innermost WHEN that leads to it."""
        conditions = self._conditions
        if node is None:
            return answer(None, node, when)
        node = bare(node)
        conditions.budget.spend(node)
        if found := choices(node):
            arms, otherwise = found
            branches = [
                Branch(conditions.when(own, node), self._then(then, own, answer))
                for own, then in arms
            ]
            return [*branches, *_listed(self._then(otherwise, None, answer))]
        if parts := fallbacks(node):
            return self._first_present(parts, when, answer)
        if type(node) is exp.Nullif and (hidden := constant(node.expression)) is not None:

            def unless(value: Value | None, own: Node, when: Node) -> Then:
                if value is not None and domain_of(value) is not domain_of(hidden):
                    raise outside(node, "a class")
                return answer(None if value == hidden else value, own, when)

            return self._then(node.this, when, unless)
        if type(node) in PREDICATES:
            return [
                Branch(conditions.when(node, wanted=True), answer(True, node, when)),
                Branch(conditions.when(node, wanted=False), answer(False, node, when)),
                Branch(ALWAYS, answer(None, node, when)),
            ]
        return answer(class_in(node), node, when)

    def _first_present(self, parts: Sequence[Node], when: Node, answer: Answer) -> Then:
        def or_else(value: Value | None, own: Node, when: Node) -> Then:
            if value is None and parts[1:]:
                return self._first_present(parts[1:], when, answer)
            return answer(value, own, when)

        return self._then(parts[0], when, or_else)


def _listed(then: Then) -> Sequence[Branch]:
    return then if isinstance(then, Sequence) else [Branch(ALWAYS, then)]
