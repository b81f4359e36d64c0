"""The table of rules: a row for each rule, and `otherwise` last."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.hit_policies import Hit
from rulebridge.formats.tags import escaped
from rulebridge.formats.xlsx import Heading, SheetName
from rulebridge.formats.xlsx.cells import (
    ANY,
    OTHERWISE,
    ValueReader,
    fold,
    quoted,
    read_comments,
    read_counts,
    read_name,
    split_list,
    splittable,
)
from rulebridge.formats.xlsx.reader.conditions import (
    ANYTHING,
    ConditionReader,
    read_rule_texts,
    read_threshold,
)
from rulebridge.formats.xlsx.reader.header import Header
from rulebridge.formats.xlsx.reader.sheets import SheetCell, SheetRow, first_cell
from rulebridge.language.spelling import Misspelt
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    Attribute,
    Compare,
    Condition,
    Kind,
    Like,
    Missing,
    OneOf,
    Op,
    Policy,
    Trait,
    Value,
    all_of,
    normalise,
    tests_in,
    values_in,
)
from rulebridge.model.scalars import TYPED_TRUTHS
from rulebridge.model.tidy import tidy

_TICKS = TYPED_TRUTHS | dict.fromkeys(("x", "locked", "\u2713", "\u2714"), True)
#: A member of `like` that ends in `(required)` or `(weight 2)`.
_WEIGHTED = re.compile(r"(.*\S)\s*\(\s*(?:required|weight\s+([^\s()\"]+))\s*\)\s*", re.I | re.S)
_NO_EXEMPLAR = (
    "an exemplar is one case, not a condition",
    "give one value, or replace `exemplar` with a threshold",
)


@dataclass
class _RuleRow:
    #: The cell of its class, which stands for the row in messages.
    cell: SheetCell
    outcome: Outcome
    #: What its threshold says, if it has one.
    like: Like | None
    #: The conditions in the attributes' columns.
    traits: list[Trait] = field(default_factory=list)
    #: Its cell in the column `and also`, and the conditions there.
    rest: SheetCell | None = None
    rest_traits: list[Trait] = field(default_factory=list)
    is_default: bool = False


class RuleTable:
    def __init__(self, header: Header, draft: Draft, *, is_format_1: bool) -> None:
        self._header, self._sheet, self._draft = header, header.sheet, draft
        self._class_column = header.column_of[Heading.CLASS]
        #: Whether the order of the rows is that of the rules.
        self._is_list = header.hit_policy is None or header.hit_policy.name == "FIRST"
        #: What the rules may test. The attributes that nothing declares are added at the end.
        self._attributes = draft.columns.all_known()

        target = header.target or (draft.target.name if draft.target else "class")
        names = {*self._attributes, *header.names} - {target}
        listed = Attribute(target, Kind.NOMINAL, draft.target.classes) if draft.target else None
        self.classes = ValueReader(target, listed, columns=names)
        as_dmn = header.hit_policy is not None and not draft.columns.declared
        readers = {}
        for name in header.attributes.values():
            known = self._attributes.get(name)
            # The data need not have every value, but among levels a new one would have no rank.
            closed = name in draft.columns.declared or bool(known and known.has_order)
            values = ValueReader(name, known, closed=closed, columns=names, is_format_1=is_format_1)
            readers[name] = ConditionReader(values, as_dmn=as_dmn)
        self._readers = {column: readers[name] for column, name in header.attributes.items()}

    def read(self) -> None:
        """Give the draft the rules, unless there are mistakes."""
        sheet, source = self._sheet, self._draft.source
        self._read_title()
        ranking = self._take_allowed_values()
        rules: list[_RuleRow] = []
        comments: list[str] = []
        for number, row in self._header.body.items():
            for column in self._header.comments:
                comments += sheet.read(row.get(column), read_comments) or []
            for note in sheet.notes.get(number, ()):
                comments += read_comments(note)
            if rule := self._read_row(number, row, comments):
                rules.append(rule)
                comments = []
        self._draft.footer[:0] = comments
        self._check_order(rules)
        self._read_rule_texts(rules)
        if hidden := [str(rule.cell.row) for rule in rules if rule.cell.row in sheet.hidden_rows]:
            source.note(None, f"hidden rows count like any other ({listing(hidden)})")
        if not sheet.mistakes:
            self._add_to_draft(rules, ranking)
        for reader in self._readers.values():
            for text in reader.values.doubtful:
                message = f"{quote(text)} is read as text; if that is meant, put it in quotes"
                source.caveat(None, message)

    def _read_title(self) -> None:
        """What stands above the header is an opening comment, unless it may be a rule."""
        top = self._header.row
        above = self._sheet.rows_above(top)
        if not above:
            return
        below = (cell for row in self._header.body.values() for cell in row.values())
        usual = {(cell.column, fold(cell.text)) for cell in below}
        usual |= {(self._class_column, fold(str(label))) for label in self.classes.values}
        for row in above:
            alike = [cell for cell in row.values() if (cell.column, fold(cell.text)) in usual]
            if alike and len(row) > 1:
                message = f"this looks like a rule, but the header is in row {top}"
                self._sheet.report(
                    alike[0], message, "move it down, or give every column a heading"
                )
            text = " ".join(cell.text for cell in row.values() if not cell.flaw)
            self._draft.header += read_comments(text)

    def _take_allowed_values(self) -> list[Value]:
        """In DMN the first row may list each column's values. Remove it, and return its classes."""
        header, sheet, column = self._header, self._sheet, self._class_column
        numbers = [number for number, row in header.body.items() if column in row]
        if self._draft.target or len(numbers) < 2:
            return []
        first, *others = (header.body[number] for number in numbers)
        items = sheet.read(first[column], lambda text: split_list(splittable(text))) or []
        below = {fold(row[column].text).strip('"') for row in others}
        lists_classes = len(items) > 1 and any(fold(item).strip('"') in below for item in items)
        is_unnumbered = header.numbering in others[0] and header.numbering not in first
        if not (lists_classes or is_unnumbered):
            return []
        if len(items) < 2:
            help = "number it if it is a rule, and else delete it"
            sheet.report(first[column], "this row has no number", help)
        elif header.hit_policy is None or header.numbering in first:
            help = "put the class in double quotes if it is a rule, and else delete the row"
            sheet.report(first[column], "this row could be a rule, or list allowed values", help)
        del header.body[numbers[0]]
        if any(fold(first[c].text) not in ANY for c in first.keys() & self._readers.keys()):
            message = "the values that this row allows for the inputs are left out"
            self._draft.source.caveat(sheet.place_of_row(numbers[0]), message)
        return sheet.read(first[column], lambda _: list(map(self.classes.read, items))) or []

    def _read_row(self, number: int, row: SheetRow, comments: list[str]) -> _RuleRow | None:
        """Return None for a row that holds only a remark, which joins `comments`."""
        header, sheet = self._header, self._sheet
        skipped = (*header.comments, *header.unread)
        row = {column: cell for column, cell in row.items() if column not in skipped}
        otherwise = [cell for cell in row.values() if self._says_otherwise(cell)]
        if len(row) <= 1 and not otherwise and self._class_column not in row:
            remark = first_cell(row) if row else None
            if remark is None or remark.wide or remark.column == header.column_of.get(Heading.NAME):
                comments += sheet.read(remark, read_comments) or []
                return None
            if remark.column == header.numbering:
                return None
        for column, cell in row.items():
            if column not in header.cells and column != header.numbering:
                sheet.report(cell, "this column has no heading", "add one, or empty the cell")
            elif cell.wide and cell not in otherwise and fold(cell.text) not in ANY:
                sheet.report(cell, "this cell is merged across columns", "unmerge it")

        mistakes_before = len(sheet.mistakes)
        rule = self._read_outcome(number, row, comments)
        for column, cell in row.items():
            if cell in otherwise or column == header.numbering:
                sheet.read(cell, str)  # reports a flaw, such as text that is struck through
            elif reader := self._readers.get(column):
                read_trait = partial(self._trait, reader, rule.like)
                if trait := sheet.read(cell, read_trait, reader.values.domain):
                    rule.traits.append(trait)
            elif column == header.column_of.get(Heading.REST) and fold(cell.text) not in ANY:
                rule.rest = cell

        has_condition = rule.traits or rule.rest
        if otherwise:
            rule.is_default = True
            if has_condition or rule.like or rule.outcome.weight != 1:
                sheet.report(
                    otherwise[0],
                    "`otherwise` takes no condition, weight or threshold",
                    "empty its other cells, or put the word in double quotes if it is a name or "
                    "value",
                )
        # Under the other hit policies, a row that always fits is a rule like any other.
        elif not has_condition and self._is_list and len(sheet.mistakes) == mistakes_before:
            # Under the other policies, a rule that always fires is not the same as `otherwise`.
            last = next(n for n, r in reversed(sheet.rows.items()) if self._class_column in r)
            rule.is_default = header.policy is FIRST and number == last
            if not rule.is_default:
                help = "give it one, or make it the last row and call it `otherwise`"
                sheet.report(rule.cell, "this rule has no condition", help)
        return rule

    def _says_otherwise(self, cell: SheetCell) -> bool:
        if cell.column == self._class_column or len(cell.text) > 20:
            return False
        word, reader = fold(cell.text), self._readers.get(cell.column)
        if reader and word in OTHERWISE:
            # "default" is a likely value.
            return word != "default" and all(fold(str(v)) != word for v in reader.values.values)
        return word in OTHERWISE

    def _read_outcome(self, number: int, row: SheetRow, comments: list[str]) -> _RuleRow:
        """Read all of a row but its conditions."""
        read = self._sheet.read
        cells = {heading: row.get(column) for heading, column in self._header.column_of.items()}
        class_cell = SheetCell("", number, self._class_column)
        if cells[Heading.CLASS] is None:
            self._sheet.report(class_cell, "this row has no class", "fill it in, or delete the row")
        outcome = Outcome(
            cast(Value, read(cells[Heading.CLASS], self._label, self.classes.domain)),
            self._sheet.place_of_row(number),
            escaped(comments),
            name=read(cells.get(Heading.NAME), read_name),
            counts=read(cells.get(Heading.COUNTS), partial(read_counts, classes=self.classes))
            or (),
            locked=read(cells.get(Heading.LOCKED), _read_tick) or False,
            weight=read(cells.get(Heading.WEIGHT), self._vote_weight) or 1,
        )
        return _RuleRow(class_cell, outcome, read(cells.get(Heading.THRESHOLD), self._threshold))

    def _label(self, text: str) -> Value:
        label = self.classes.read_alone(text)
        if self.classes.attribute is None:
            if fold(text) in ANY:
                help = f"fill in the class, or write {quote(quoted(text))} if it is called so"
                raise Misspelt(f"{quote(text)} could be a class, or stand for none", help)
            self.classes.record(label)
        return label

    def _vote_weight(self, text: str) -> int:
        weight = 1 if fold(text) == "-" else _read_weight(text)
        if weight != 1:
            self._require_policy(VOTE, "a weight")
        return weight

    def _threshold(self, text: str) -> Like | None:
        if like := read_threshold(text):
            self._require_policy(CLOSEST, "a threshold")
        return like

    def _require_policy(self, needed: Policy, what: str) -> None:
        if self._header.policy is not needed:
            raise Misspelt(
                f"{what} has no meaning under the policy `{self._header.policy}`",
                f"take it out, or set the policy `{needed}` on the sheet {SheetName.DECLARATIONS}",
            )

    def _trait(self, reader: ConditionReader, like: Like | None, text: str) -> Trait | None:
        """Read a cell under an attribute. Return None if any value fits."""
        values = reader.values
        weight: int | None = 1
        may_have_weight = text.rstrip().endswith(")") and text not in values.values
        if may_have_weight and (weighted := _WEIGHTED.fullmatch(text)):
            text = weighted[1]
            weight = _read_weight(weighted[2]) if weighted[2] else None
        trait = Trait(reader.read(text), weight)
        if trait.condition is ANYTHING:
            return None
        if values.attribute is None:
            for test in tests_in(trait.condition):
                for value in values_in(test):
                    values.record(value)
        if like is None and weight != 1:
            self._require_policy(CLOSEST, "a cell's weight")
            message = "a cell has a weight or is required only in a rule with a threshold"
            raise Misspelt(message, f"take it out, or fill in the column `{Heading.THRESHOLD}`")
        if like and like.exemplar and not _fits_exemplar(trait):
            raise Misspelt(*_NO_EXEMPLAR)
        if like and weight is not None:
            attribute = values.inferred_attribute()
            is_measured = not any(isinstance(t, Missing) for t in tests_in(trait.condition))
            if is_measured and attribute.kind is Kind.NUMBER and attribute.range is None:
                raise Misspelt(
                    f"{quote(attribute.name)} has no range to measure a distance against",
                    f"give it values like `0 to 100` on the sheet {SheetName.DECLARATIONS}",
                )
        return trait

    def _check_order(self, rules: list[_RuleRow]) -> None:
        default_row = None
        for rule in rules:
            if default_row:
                first = rule.cell._replace(column=min(self._sheet.rows[rule.cell.row]))
                message = f"this row is below `otherwise` in row {default_row}, which comes last"
                self._sheet.report(first, message, "move it up, or delete it")
            elif rule.is_default:
                default_row = rule.cell.row

    def _read_rule_texts(self, rules: list[_RuleRow]) -> None:
        # With nothing declared, rule text may bring in attributes that have no column.
        allow_new = not self._attributes
        self._declare(reader.values.inferred_attribute() for reader in self._readers.values())
        rules = [rule for rule in rules if rule.rest]
        if not rules:
            return
        cells = [(rule.rest, rule.like is not None) for rule in rules if rule.rest]
        model = read_rule_texts(self._sheet, cells, self._attributes.values(), allow_new=allow_new)
        if model is None:
            return
        self._declare(model.attributes)
        for rule, (cell, _), parsed in zip(rules, cells, model.rules, strict=True):
            found = parsed.condition
            rule.rest_traits = list(found.traits) if isinstance(found, Like) else [Trait(found)]
            comments = [*rule.outcome.comments, *escaped(parsed.comments)]
            rule.outcome = replace(rule.outcome, comments=comments)
            if rule.like and rule.like.exemplar and not all(map(_fits_exemplar, rule.rest_traits)):
                self._sheet.report(cell, *_NO_EXEMPLAR)

    def _declare(self, attributes: Iterable[Attribute]) -> None:
        for attribute in attributes:
            if attribute.name not in self._attributes:
                self._attributes[attribute.name] = attribute
                self._draft.columns.declared[attribute.name] = attribute

    def _add_to_draft(self, rules: list[_RuleRow], ranking: list[Value]) -> None:
        if self._header.hit_policy and not self._is_list:
            by_hit = {
                Hit(tidy(self._condition(rule)), rule.outcome.label, str(rule.outcome.place)): rule
                for rule in rules
                if not rule.is_default
            }
            hits = self._header.hit_policy.ordered(list(by_hit), ranking)
            rules = [by_hit[hit] for hit in hits] + [rule for rule in rules if rule.is_default]
        positions = {name: position for position, name in enumerate(self._attributes)}
        for rule in rules:
            if rule.like:
                # Moving a column must not change the order in which distances are added.
                traits = sorted(rule.traits, key=lambda trait: positions[trait.attribute])
                like = replace(rule.like, traits=(*traits, *rule.rest_traits))
                self._draft.rule(like, rule.outcome)
            elif rule.traits or rule.rest_traits:
                self._draft.rule(self._condition(rule), rule.outcome)
            else:
                self._draft.default(rule.outcome)

    def _condition(self, rule: _RuleRow) -> Condition:
        """Tests on levels become sets, since the draft takes `<` to be on numbers and dates."""
        parts = []
        for trait in (*rule.traits, *rule.rest_traits):
            part = trait.condition
            if any(self._attributes[t.attribute].kind is Kind.ORDERED for t in tests_in(part)):
                part = normalise(part, self._attributes)
            parts.append(part)
        return all_of(parts)


def _read_tick(text: str) -> bool:
    if fold(text) not in (*_TICKS, "", "-"):
        raise Misspelt(f"{quote(text)} is neither yes nor no", "write `yes`, or leave it empty")
    return _TICKS.get(fold(text), False)


def _read_weight(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,9}", text.strip()):
        help = "scale the weights up: 0.5 and 1 become 1 and 2"
        raise Misspelt(f"{quote(text)} is not a whole number above 0", help)
    return int(text)


def _fits_exemplar(trait: Trait) -> bool:
    """An exemplar gives each attribute one value, and no weight."""
    match trait.condition:
        case OneOf(_, [_], negated=False) | Compare(_, Op.EQ):
            return trait.weight == 1
    return False
