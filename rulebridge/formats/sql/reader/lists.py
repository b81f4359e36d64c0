"""`policy all` in an export: a JSON array that is joined from an item for each rule that fires."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlglot import exp

from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.formulas import Operand
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.comments import Margins
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.constants import constant
from rulebridge.formats.sql.reader.decisions import Decisions
from rulebridge.formats.sql.reader.guards import matched, pattern
from rulebridge.formats.sql.reader.links import needed
from rulebridge.formats.sql.reader.nodes import (
    TRUTH,
    Meaning,
    Node,
    Role,
    bare,
    meaning_of,
    operands,
)
from rulebridge.formats.sql.reader.shapes import only_choice
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import ALL, Condition, OneOf, Op, Value, tests_in
from rulebridge.model.formulas import Formula
from rulebridge.model.tidy import NEVER, both, tidy

_JOINTS = exp.DPipe, exp.Concat, exp.Add


@dataclass(frozen=True)
class Entry:
    """What one outcome adds to a list."""

    #: Its CASE, and the WHEN of that.
    node: Node
    when: Node
    condition: Condition
    item: Operand | None

    def where_item_is(self, value: Value) -> Condition:
        if self.item is None or (fixed := formulas.constant_in(self.item)) not in (None, value):
            return NEVER
        if fixed is not None:
            return self.condition
        return tidy(both([self.condition, formulas.compare(self.item, Op.EQ, value).true]))


Listed = list[Entry]


def _value_sought(entries: Sequence[Entry], ways: Sequence[Condition]) -> Value | None:
    """The value that a list has just where one of these conditions holds."""
    fixed = (own.item for own in entries if own.condition == ways[0])
    compared = (test.values[0] for test in tests_in(ways[0]) if isinstance(test, OneOf))
    for value in (*fixed, *compared):
        if value is not None and not isinstance(value, Formula):
            expected = {own.where_item_is(value) for own in entries}
            if expected - {NEVER} == set(ways) - {NEVER}:
                return value
    return None


class Lists:
    """The lists among an export's steps. It marks each test of whether one has a value.

    Such a test names the list's rules and not the list, which SQL could only search as text.
    """

    def __init__(
        self,
        meanings: Sequence[Meaning],
        names: Mapping[Meaning, str],
        conditions: Conditions,
        margins: Margins,
    ) -> None:
        self._names, self._conditions = names, conditions
        self._decisions = Decisions(conditions, margins)
        self._pieces = {own: _pieces(own.node, conditions.dialect) for own in names}
        #: The lists in which each named test stands.
        self._lists: dict[Meaning | None, list[Meaning]] = {}
        for step, pieces in self._pieces.items():
            for when, _, _ in filter(None, map(only_choice, pieces)):
                if named_test(when):
                    self._lists.setdefault(meaning_of(when.this), []).append(step)
        self._read: dict[Meaning, Listed] = {}
        self._marked: set[Meaning] = set()
        for meaning in meanings if self._lists else ():
            self._mark(meaning)

    def of(self, step: Meaning) -> Listed | None:
        if self._pieces[step] and step not in self._read:
            for meaning in needed([step]):
                self._mark(meaning)
            self._read[step] = list(map(self._entry, self._pieces[step]))
        return self._read.get(step)

    def _entry(self, piece: Node) -> Entry:
        dialect = self._conditions.dialect
        when, then, otherwise = only_choice(piece) or (None, None, None)
        empty = pattern(DIALECTS[dialect].forms.long_text, dialect)
        if constant(otherwise) != "" and otherwise != empty:
            help = "write it like its neighbours, with ELSE ''"
            raise Refused(piece, "this is not the item of one rule", help)
        condition = tidy(self._conditions.when(when))
        return Entry(piece, when, condition, _item(then, dialect, self._decisions))

    def _mark(self, test: Meaning) -> None:
        found = None if test in self._marked or test.role is Role.INPUT else only_choice(test.node)
        self._marked.add(test)
        if not found or [constant(own) for own in found[1:]] != [True, False]:
            return
        steps = next((self._lists[used] for used in test.uses if used in self._lists), [])
        # A target and its outputs may have a value under the same rules.
        named = [own for own in steps if f"{slug(self._names[own])}_has" in test.name.lower()]
        for step in (*named, *steps):
            listed = self.of(step)
            ways = [tidy(self._conditions.when(own)) for own in operands(found[0], exp.Or)]
            if listed and (value := _value_sought(listed, ways)) is not None:
                test.node.meta[TRUTH] = formulas.has(self._names[step], value)
                return


def add_list(
    step: DecisionDraft, target: Listed, outputs: Mapping[str, Listed], decisions: Decisions
) -> None:
    step.policy, step.outputs = ALL, dict.fromkeys(outputs)
    *others, last = target
    for position, entry in enumerate(target):
        if entry.item is None:
            raise Refused(entry.node, "this rule gives no class", "give it one, or delete it")
        items = ((name, own[position].item) for name, own in outputs.items())
        ends = filter(None, [named_test(entry.when), entry.node])
        outcome = replace(
            decisions.giving(entry.item, entry.node, *ends),
            outputs=tuple((name, formulas.value_of(own)) for name, own in items if own is not None),
        )
        if entry is last and is_none_of(last.when, (own.when for own in others)):
            step.default(outcome)
        else:
            step.rule(entry.condition, outcome)


def slug(name: str) -> str:
    """Much as an export spells a name inside the names of its parts."""
    return "_".join(re.findall(r"[a-z0-9]+", name.lower()))


def _pieces(node: Node, dialect: str) -> list[Node]:
    """The CASE of each item, if this joins a list."""
    node = bare(node)
    parts = list(operands(node, type(node))) if type(node) in _JOINTS else []
    if len(parts) != 3 or (constant(parts[0]), constant(parts[2])) != ("[", "]"):
        return []
    inner = matched(parts[1], DIALECTS[dialect].forms.tail, dialect)
    return list(operands(inner[0], type(node))) if inner else []


def _item(node: Node, dialect: str, decisions: Decisions) -> Operand | None:
    """What a comma and some JSON stand for."""
    if isinstance(text := constant(node), str) and text.startswith(", "):
        with suppress(ValueError, RecursionError):
            if not isinstance(value := json.loads(text[2:]), list | dict):
                return value if value != "" else None
    elif found := only_choice(node):
        is_null, null, present = matched(found[0], "{0} IS NULL", dialect), *found[1:]
        if is_null and constant(null) == ", null" and _spells(bare(present), is_null[0], dialect):
            return decisions.value(is_null[0])
    help = """write a comma, a space and the value as JSON, like ', "late"'"""
    raise Refused(node, "this is not an item of a list", help)


def _spells(node: Node, value: Node, dialect: str) -> bool:
    """Whether `node` is a comma and the JSON of `value`."""
    if found := only_choice(node):
        is_true = matched(found[0], "{0} = {1}", dialect)
        words = [constant(own) for own in found[1:]]
        is_tested = is_true[:1] == [value] and constant(is_true[1]) == 1
        return is_tested and words == [", true", ", false"]
    parts = [node.this, node.expression] if type(node) in (exp.DPipe, exp.Add) else node.expressions
    if type(node) not in _JOINTS or len(parts) != 2 or constant(parts[0]) != ", ":
        return False
    forms = DIALECTS[dialect].forms.json.values()
    return any(matched(parts[1], form, dialect) == [value] for form in forms)


def is_none_of(test: Node, others: Iterable[Node]) -> bool:
    """Whether it is NOT of all the others, which is how an export says `otherwise`."""
    if type(test := bare(test)) is not exp.Not:
        return False
    # Only a test that is never NULL has its opposite in NOT.
    tests = list(others)
    if not all(map(named_test, tests)):
        return False
    return list(operands(test.this, exp.Or)) == (tests or [pattern("1 = 0", "sqlite")])


def named_test(test: Node) -> Node | None:
    """The `CASE WHEN .. THEN 1 ELSE 0 END` that `test` asks to be 1."""
    is_asked = type(test) is exp.EQ and constant(test.expression) == 1
    if is_asked and (found := only_choice(test.this)):
        return bare(test.this) if [constant(own) for own in found[1:]] == [1, 0] else None
    return None
