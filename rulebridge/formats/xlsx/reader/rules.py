"""The rows of a table of rules: one for each rule, and `otherwise` last."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.tags import escaped
from rulebridge.formats.xlsx import START, Heading, SheetName
from rulebridge.formats.xlsx.cells import (
    ANY,
    OTHERWISE,
    ValueReader,
    fold,
    read_comments,
    read_counts,
    read_name,
)
from rulebridge.formats.xlsx.reader.answers import Answers
from rulebridge.formats.xlsx.reader.comparisons import ComparisonReader
from rulebridge.formats.xlsx.reader.conditions import ANYTHING, ConditionReader, read_threshold
from rulebridge.formats.xlsx.reader.header import Header
from rulebridge.formats.xlsx.reader.names import Names
from rulebridge.formats.xlsx.reader.rule_text import DecisionText
from rulebridge.formats.xlsx.reader.sheets import SheetCell, SheetRow, first_cell
from rulebridge.language.spelling import Misspelt
from rulebridge.model import (
    CLOSEST,
    FIRST,
    SUM,
    VOTE,
    Attribute,
    Compare,
    Inline,
    Kind,
    Like,
    Missing,
    OneOf,
    Op,
    Policy,
    Rule,
    Trait,
    conjuncts,
    tests_in,
)
from rulebridge.model.scalars import TYPED_TRUTHS

_TICKS = TYPED_TRUTHS | dict.fromkeys(("x", "locked", "\u2713", "\u2714"), True)
#: A member of `like` that ends in `(required)` or `(weight 2)`.
_WEIGHTED = re.compile(r"(.*\S)\s*\(\s*(?:required|weight\s+([^\s()\"]+))\s*\)\s*", re.I | re.S)
_NO_EXEMPLAR = (
    "an exemplar is one case, not a condition",
    "give one value, or replace `exemplar` with a threshold",
)


@dataclass
class RuleRow:
    #: The cell of its class, which stands for the row in messages.
    cell: SheetCell
    outcome: Outcome
    #: What its threshold says, if it has one.
    like: Like | None
    #: The conditions in the columns of names and formulas, by column.
    traits: dict[int, Trait] = field(default_factory=dict)
    #: Those in the column `and also`.
    rest: list[Trait] = field(default_factory=list)
    is_default: bool = False
    #: Whether it holds what a sum starts from.
    is_start: bool = False


class RuleRows:
    """Making one hands the headings that are formulas to the rule text.

    Call `read` when that has been parsed. The rows are complete when it has been parsed again.
    """

    def __init__(self, header: Header, answers: Answers, text: DecisionText, names: Names) -> None:
        self._header, self._sheet, self._answers = header, header.sheet, answers
        self._text, self._names = text, names
        self._class_column = header.column_of[Heading.CLASS]
        #: What each column tests: a name, or the `Inline` of its heading.
        self._subjects = dict(header.attributes)
        self._readers: dict[int, ComparisonReader] = {}
        self.rows: list[RuleRow] = []
        #: The comments below the last rule.
        self.closing: list[str] = []
        for column, formula in header.formulas.items():
            cell, take = header.cells[column], partial(self._take_heading, column)
            self._sheet.read(
                cell._replace(text=f"{formula}\nis missing"), partial(text.condition, cell, take)
            )

    def _take_heading(self, column: int, parsed: Rule) -> None:
        self._subjects[column] = next(tests_in(parsed.condition)).attribute

    def read(self, *, is_format_1: bool, as_dmn: bool) -> None:
        sheet, source = self._sheet, self._names.columns.source
        self._open_columns(is_format_1, as_dmn)
        comments: list[str] = []
        for number, row in self._header.body.items():
            for column in self._header.comments:
                comments += sheet.read(row.get(column), read_comments) or []
            for note in sheet.notes.get(number, ()):
                comments += read_comments(note)
            if rule := self._read_row(number, row, comments):
                self.rows.append(rule)
                comments = []
        self.closing = comments
        self._check_order()
        if hidden := [str(own.cell.row) for own in self.rows if own.cell.row in sheet.hidden_rows]:
            place = f"sheet {quote(sheet.title)}"
            source.note(place, f"hidden rows count like any other ({listing(hidden)})")
        for reader in dict.fromkeys(self._readers.values()):
            if attribute := reader.new_attribute():
                self._names.columns.declared[attribute.name] = attribute
            for text in reader.values.doubtful:
                message = f"{quote(text)} is read as text; if that is meant, put it in quotes"
                source.caveat(None, message)

    def _open_columns(self, is_format_1: bool, as_dmn: bool) -> None:
        names, target = self._names, self._header.target
        scope, readers = names.seen_from(target), {}
        # A target's name is a likely value, as in `risk`, and no name inside its own decision.
        others = names.by_folded.keys() - ([] if target in scope else [fold(target)])
        for name in dict.fromkeys(self._subjects.values()):
            known = Attribute(name, name.kind) if isinstance(name, Inline) else scope.get(name)
            # The data need not have every value, but among levels a new one would have no rank.
            is_listed = name in names.columns.declared or name in names.results
            closed = is_listed or bool(known and known.has_order)
            values = ValueReader(name, known, closed=closed, names=others, is_format_1=is_format_1)
            readers[name] = ComparisonReader(ConditionReader(values, as_dmn=as_dmn), names)
        self._readers = {column: readers[name] for column, name in self._subjects.items()}

    def _read_row(self, number: int, row: SheetRow, comments: list[str]) -> RuleRow | None:
        """Return None for a row that holds only a remark, which joins `comments`."""
        header, sheet = self._header, self._sheet
        row = {column: cell for column, cell in row.items() if column not in header.comments}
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

        rule = self._read_outcome(number, row, comments)
        # A cell with a mistake counts as a condition, so that the row is not reported twice.
        has_condition = False
        for column, cell in row.items():
            if cell in otherwise or column == header.numbering:
                sheet.read(cell, str)  # reports a flaw, such as text that is struck through
            elif reader := self._readers.get(column):
                read_cell = partial(self._read_cell, reader, rule, cell)
                has_condition |= sheet.read(cell, read_cell, reader.values.domain) is not False
            elif column == header.column_of.get(Heading.REST) and fold(cell.text) not in ANY:
                take, is_graded = partial(self._take_rest, rule, cell), rule.like is not None
                sheet.read(cell, partial(self._text.condition, cell, take, is_graded=is_graded))
                has_condition = True
            elif column in header.attributes or column in header.formulas:
                has_condition = True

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
        elif not has_condition and header.is_in_order:
            self._read_unconditional(rule)
        return rule

    def _read_unconditional(self, rule: RuleRow) -> None:
        policy, rows = self._header.policy, self._sheet.rows
        last = next((n for n in reversed(rows) if self._class_column in rows[n]), None)
        # Under the other policies, a rule that always fires is not the same as `otherwise`.
        rule.is_default = policy is FIRST and rule.cell.row == last
        rule.is_start = policy is SUM and fold(rule.outcome.name or "") == START
        if rule.is_start and any(earlier.is_start for earlier in self.rows):
            self._sheet.report(rule.cell, f"this is a second `{START}`", "delete one")
        elif not (rule.is_default or rule.is_start):
            help = "give it one, or make it the last row and call it `otherwise`"
            if policy is SUM:
                help += f"; a number that always counts goes in a row called `{START}`"
            self._sheet.report(rule.cell, "this rule has no condition", help)

    def _says_otherwise(self, cell: SheetCell) -> bool:
        if cell.column == self._class_column or len(cell.text) > 20:
            return False
        word, reader = fold(cell.text), self._readers.get(cell.column)
        if reader and word in OTHERWISE:
            # "default" is a likely value.
            return word != "default" and all(fold(str(v)) != word for v in reader.values.values)
        return word in OTHERWISE

    def _read_outcome(self, number: int, row: SheetRow, comments: list[str]) -> RuleRow:
        """Read all of a row but its conditions."""
        read = self._sheet.read
        cells = {heading: row.get(column) for heading, column in self._header.column_of.items()}
        class_cell = SheetCell("", number, self._class_column)
        if cells[Heading.CLASS] is None:
            self._sheet.report(class_cell, "this row has no class", "fill it in, or delete the row")
        label, outputs = self._answers.of_row(row)
        read_own_counts = partial(read_counts, classes=self._answers.target.values)
        outcome = Outcome(
            label,
            self._sheet.place_of_row(number),
            escaped(comments),
            name=read(cells.get(Heading.NAME), read_name),
            counts=read(cells.get(Heading.COUNTS), read_own_counts) or (),
            locked=read(cells.get(Heading.LOCKED), _read_tick) or False,
            weight=read(cells.get(Heading.WEIGHT), self._vote_weight) or 1,
            outputs=outputs,
        )
        return RuleRow(class_cell, outcome, read(cells.get(Heading.THRESHOLD), self._threshold))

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

    def _read_cell(
        self, reader: ComparisonReader, rule: RuleRow, cell: SheetCell, text: str
    ) -> bool:
        """Add a cell's condition to its rule. Return False if any value fits."""
        values, like = reader.values, rule.like
        weight: int | None = 1
        may_have_weight = text.rstrip().endswith(")") and text not in values.values
        if may_have_weight and (weighted := _WEIGHTED.fullmatch(text)):
            text = weighted[1]
            weight = _read_weight(weighted[2]) if weighted[2] else None
        found = reader.read(text)
        if found is ANYTHING:
            return False
        if like is None and weight != 1:
            self._require_policy(CLOSEST, "a cell's weight")
            message = "a cell has a weight or is required only in a rule with a threshold"
            raise Misspelt(message, f"take it out, or fill in the column `{Heading.THRESHOLD}`")
        if (
            like
            and like.exemplar
            and (isinstance(found, str) or not _fits_exemplar(Trait(found, weight)))
        ):
            raise Misspelt(*_NO_EXEMPLAR)
        if isinstance(found, str):

            def take(parsed: Rule) -> None:
                rule.traits[cell.column] = Trait(parsed.plain, weight)

            self._text.condition(cell, take, found)
            return True
        rule.traits[cell.column] = Trait(found, weight)
        if like and weight is not None:
            attribute = values.inferred_attribute()
            is_measured = not any(isinstance(t, Missing) for t in tests_in(found))
            if is_measured and attribute.kind is Kind.NUMBER and attribute.range is None:
                raise Misspelt(
                    f"{quote(attribute.name)} has no range to measure a distance against",
                    f"give it values like `0 to 100` on the sheet {SheetName.DECLARATIONS}",
                )
        return True

    def _take_rest(self, rule: RuleRow, cell: SheetCell, parsed: Rule) -> None:
        found = parsed.condition
        rule.rest = list(found.traits if isinstance(found, Like) else map(Trait, conjuncts(found)))
        comments = [*rule.outcome.comments, *escaped(parsed.comments)]
        rule.outcome = replace(rule.outcome, comments=comments)
        if rule.like and rule.like.exemplar and not all(map(_fits_exemplar, rule.rest)):
            self._sheet.report(cell, *_NO_EXEMPLAR)

    def _check_order(self) -> None:
        default_row = None
        for rule in self.rows:
            if default_row:
                first = rule.cell._replace(column=min(self._sheet.rows[rule.cell.row]))
                message = f"this row is below `otherwise` in row {default_row}, which comes last"
                self._sheet.report(first, message, "move it up, or delete it")
            elif rule.is_default:
                default_row = rule.cell.row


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
