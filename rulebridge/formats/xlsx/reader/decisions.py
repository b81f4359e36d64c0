"""A sheet of rules as one decision of the draft."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.formulas import Operand
from rulebridge.formats.reading.hit_policies import DecisionTable, OutputColumn, TableRow, add_table
from rulebridge.formats.tags import unescaped
from rulebridge.formats.xlsx import Heading
from rulebridge.formats.xlsx.cells import fold, read_comments, read_counts, read_name
from rulebridge.formats.xlsx.reader.answers import Answers
from rulebridge.formats.xlsx.reader.header import Header
from rulebridge.formats.xlsx.reader.names import Names
from rulebridge.formats.xlsx.reader.rule_text import DecisionText
from rulebridge.formats.xlsx.reader.rules import RuleRow, RuleRows
from rulebridge.formats.xlsx.reader.sheets import Sheet
from rulebridge.formats.xlsx.reader.syntax import checked_aim, checked_formula
from rulebridge.language.spelling import spell
from rulebridge.model import (
    Attribute,
    Condition,
    Costs,
    Counted,
    Inline,
    Kind,
    Like,
    Target,
    Value,
    all_of,
    conjuncts,
    map_tests,
    normalise,
    tests_in,
)
from rulebridge.model.formulas import Absent, Formula
from rulebridge.model.tidy import tidy, written


class DecisionSheet:
    """Making one reads the answers, whose types the conditions on other sheets depend on."""

    def __init__(
        self, header: Header, declarations: Sheet | None, names: Names, *, is_main: bool
    ) -> None:
        self.header, self.name, self._names = header, header.target, names
        self.answers = answers = Answers(header, names, is_main=is_main)
        self._heading = header.cells[header.column_of[Heading.CLASS]]
        self.text = DecisionText(header.sheet, self._heading, header.policy, answers.gives)
        for column in answers.columns:
            for cell, formula in column.formulas.items():
                self.text.value(cell, partial(column.found.__setitem__, cell), column.name, formula)
        self.rules = RuleRows(header, answers, self.text, names)
        self._remarks = [*header.declared.remarks, *self._title()]
        self._costs: Costs | None = None
        self._counted: Counted | None = None
        if declarations:
            self._read_settings(declarations)

    def _read_settings(self, sheet: Sheet) -> None:
        declared, classes = self.header.declared, self.answers.target.values
        cells = declared.cells
        if costs := sheet.read(
            cells.get("costs"), partial(read_counts, classes=classes, noun="costs")
        ):
            self._costs = Costs(costs)
        if checksum := sheet.read(cells.get("counted"), read_name):
            self._counted = Counted.read(checksum)
        label = sheet.read(cells.get("probability"), classes.read_alone)
        formula = sheet.read(declared.logistic, checked_formula)
        if declared.logistic and formula and label is not None:
            line = f"probability {spell(label, quoted=True)} = {formula}"
            self.text.setting(sheet, declared.logistic, line)
        if aim := sheet.read(cells.get("aim"), checked_aim):
            self.text.setting(sheet, cells["aim"], aim)

    def _title(self) -> list[str]:
        """What stands above the header is a comment, unless it may be a rule."""
        header, target = self.header, self.answers.target
        above = header.sheet.rows_above(header.row)
        if not above:
            return []
        usual = {(c.column, fold(c.text)) for row in header.body.values() for c in row.values()}
        usual |= {(target.column, fold(str(label))) for label in target.values.values}
        comments = []
        for row in above:
            alike = [cell for cell in row.values() if (cell.column, fold(cell.text)) in usual]
            if alike and len(row) > 1:
                message = f"this looks like a rule, but the header is in row {header.row}"
                help = "move it down, or give every column a heading"
                header.sheet.report(alike[0], message, help)
            own = (c for c in row.values() if not c.flaw and c not in header.cells.values())
            comments += read_comments(" ".join(cell.text for cell in own))
        return comments

    def add_to(self, draft: Draft, *, is_main: bool) -> DecisionDraft:
        header, (target, *outputs) = self.header, self.answers.gives
        step = draft.decision(self.name, header.sheet.place(self._heading), header.policy)
        if header.declared.target or target.kind is Kind.NUMBER:
            step.target = Target(self.name, target.values, target.kind)
        step.outputs = {output.name: output for output in outputs}
        step.costs, step.counted = self._costs, self._counted
        step.probability, step.aim = self.text.probability, self.text.aim
        step.remarks += self._remarks
        (draft.footer if is_main else step.remarks).extend(self.rules.closing)
        scope = self._names.seen_from(self.name)
        if header.is_in_order:
            self._add_rules(step, scope)
        else:
            add_table(draft, step, self._as_table(scope))
        return step

    def _add_rules(self, step: DecisionDraft, scope: Mapping[str, Attribute]) -> None:
        step.is_rule_text = True
        positions = {name: position for position, name in enumerate(self._names.columns.declared)}
        for rule in self.rules.rows:
            if rule.is_start:
                step.start = rule.outcome.label
                step.remarks += unescaped(rule.outcome.comments)
            elif rule.is_default:
                step.default(rule.outcome)
            elif rule.like:
                step.rule(_graded(rule, rule.like, positions), rule.outcome)
            else:
                step.rule(_condition(rule, scope), rule.outcome)

    def _as_table(self, scope: Mapping[str, Attribute]) -> DecisionTable:
        assert self.header.hit_policy is not None
        hit_policy, corner = self.header.hit_policy
        columns = [OutputColumn(own.name, own.ranking) for own in self.answers.columns]
        rows, default = [], None
        for rule in self.rules.rows:
            given = {self.name: rule.outcome.label, **dict(rule.outcome.outputs)}
            results = [_operand(given.get(column.name)) for column in columns]
            row = TableRow(_by_size(_condition(rule, scope), scope), results, rule.outcome)
            if rule.is_default:
                default = row
            else:
                rows.append(row)
        place, derived = self.header.sheet.place(corner), self._names.results.keys() - {self.name}
        return DecisionTable(hit_policy, place, columns, rows, default, derived=derived)


def _condition(rule: RuleRow, scope: Mapping[str, Attribute]) -> Condition:
    """The cells from left to right, and then `and also`. Two columns of one name may merge."""
    by_name: dict[object, list[Condition]] = defaultdict(list)
    for column, trait in sorted(rule.traits.items()):
        by_name[column if isinstance(trait.attribute, Inline) else trait.attribute].append(
            trait.condition
        )
    parts: list[Condition] = []
    for cells in by_name.values():
        is_plain = not any(isinstance(test.attribute, Inline) for test in tests_in(all_of(cells)))
        merged = all_of(cells)
        if len(cells) > 1 and is_plain:
            merged = written(_by_size(merged, scope), scope)
        parts += conjuncts(merged)
    return all_of([*parts, *(trait.condition for trait in rule.rest)])


def _by_size(condition: Condition, scope: Mapping[str, Attribute]) -> Condition:
    """Tidy, and with its tests on levels as sets, so that each `<` is on numbers or dates."""

    def listed(test: Condition) -> Condition:
        attribute = scope.get(next(tests_in(test)).attribute)
        return normalise(test, scope) if attribute and attribute.kind is Kind.ORDERED else test

    return tidy(map_tests(condition, listed))


def _graded(rule: RuleRow, like: Like, positions: Mapping[str, int]) -> Like:
    """Moving a column must not change the order in which distances are added."""
    traits = sorted(
        rule.traits.values(),
        key=lambda trait: (positions.get(trait.attribute, len(positions)), trait.attribute),
    )
    return replace(like, traits=(*traits, *rule.rest))


def _operand(value: Value | None) -> Operand:
    if not isinstance(value, Inline):
        return Absent() if value is None else value
    assert isinstance(value.definition, Formula)
    return value.definition
