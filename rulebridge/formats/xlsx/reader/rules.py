"""The table of rules: a row for each rule, and `otherwise` last."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar, cast

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.draft import Draft, Outcome
from rulebridge.formats.reading.hit_policies import Hit
from rulebridge.formats.tags import escaped
from rulebridge.formats.xlsx.cells import (
    ANY,
    OTHERWISE,
    Heading,
    Vocabulary,
    fold,
    quoted,
    read_comments,
    read_counts,
    read_mark,
    read_name,
    read_weight,
    sealed,
    split_list,
)
from rulebridge.formats.xlsx.reader.conditions import (
    NO_EXEMPLAR,
    ConditionColumn,
    Usage,
    check_date,
    is_example,
    read_rest,
    read_threshold,
    require,
)
from rulebridge.formats.xlsx.reader.header import read_header
from rulebridge.formats.xlsx.reader.sheets import Cell, Mistakes, Page, Row
from rulebridge.language.spelling import Misspelt
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    Attribute,
    Condition,
    Kind,
    Like,
    Policy,
    Trait,
    Value,
    all_of,
    normalise,
    tests_in,
)
from rulebridge.model.tidy import tidy

T = TypeVar("T")


@dataclass
class _Line:
    """A row that has been read, but for its rule text."""

    #: Its class's cell, which stands for the row in messages.
    cell: Cell
    outcome: Outcome
    like: Like | None
    traits: list[Trait] = field(default_factory=list)
    rest: Cell | None = None
    #: What `rest` says.
    more: list[Trait] = field(default_factory=list)
    is_default: bool = False


class RuleTable:
    def __init__(
        self,
        page: Page,
        draft: Draft,
        policy: Policy | None,
        mistakes: Mistakes,
        *,
        is_format_1: bool,
    ) -> None:
        self._page, self._draft, self._mistakes = page, draft, mistakes
        self._header = header = read_header(page, draft, policy, mistakes)
        self.policy, self.target = header.policy, header.target
        name = self.target or (draft.target.name if draft.target else "class")
        listed = Attribute(name, Kind.NOMINAL, draft.target.classes) if draft.target else None
        known = draft.columns
        columns = {*draft.source.columns, *known.declared, *header.names} - {name}
        self.classes, self._labels = Vocabulary(name, listed, columns=columns), Usage()
        as_dmn = header.hit_policy is not None and not known.declared
        by_name = {
            name: ConditionColumn(
                Vocabulary(
                    name,
                    known.known(name),
                    closed=name in known.declared,
                    columns=columns,
                    is_format_1=is_format_1,
                ),
                self.policy,
                as_dmn=as_dmn,
            )
            for name in header.attributes.values()
        }
        self._columns = {column: by_name[name] for column, name in header.attributes.items()}
        #: Whether the order of the rows is that of the rules.
        self._is_list = header.hit_policy is None or header.hit_policy.name == "FIRST"
        #: By the end, all that the rules may test.
        self._attributes = {**draft.source.columns, **known.declared}

    def read(self) -> None:
        """Give the draft the rules, unless there are mistakes."""
        lines, comments = list[_Line](), list[str]()
        self._read_title()
        ranking = self._take_allowed_values()
        for number, row in self._header.body.items():
            comments += self._comments(number, row)
            if line := self._line(number, row, comments):
                lines.append(line)
                comments = []
        self._draft.footer[:0] = comments
        self._check_order(lines)
        self._read_rest([line for line in lines if line.rest])
        if hidden := [str(x.cell.row) for x in lines if x.cell.row in self._page.hidden_rows]:
            self._draft.source.note(None, f"hidden rows count like any other ({listing(hidden)})")
        if not self._mistakes:
            self._hand_over(lines, ranking)
        for column in self._columns.values():
            for text in column.words.doubtful:
                message = f"{quote(text)} is read as text; if that is meant, put it in quotes"
                self._draft.source.caveat(None, message)

    def _take_allowed_values(self) -> list[Value]:
        """The classes, if the first row lists each column's values, as in DMN. It is no rule."""
        header, column = self._header, self._header.own[Heading.CLASS]
        rules = {number: row for number, row in header.body.items() if column in row}
        if self._draft.target or len(rules) < 2:
            return []
        (number, first), *others = rules.items()
        items = self._get(first[column], lambda text: split_list(sealed(text))) or []
        below = {fold(row[column].text).strip('"') for _, row in others}
        is_unnumbered = header.numbering in others[0][1] and header.numbering not in first
        lists_classes = len(items) > 1 and any(fold(item).strip('"') in below for item in items)
        if not (lists_classes or is_unnumbered):
            return []
        if len(items) < 2:
            help = "number it if it is a rule, and else delete it"
            self._report(first[column], "this row has no number", help)
        elif header.hit_policy is None or header.numbering in first:
            help = "put the class in double quotes if it is a rule, and else delete the row"
            self._report(first[column], "this row could be a rule, or list allowed values", help)
        del header.body[number]
        if any(own in self._columns and fold(cell.text) not in ANY for own, cell in first.items()):
            message = "the values that this row allows for the inputs are left out"
            self._draft.source.caveat(self._page.place(number), message)
        return self._get(first[column], lambda _: list(map(self.classes.value, items))) or []

    def _get(self, cell: Cell | None, reader: Callable[[str], T]) -> T | None:
        return self._mistakes.read(self._page, cell, reader)

    def _report(self, cell: Cell, message: str, help: str) -> None:
        self._mistakes.add(self._page, cell, message, help)

    def _read_title(self) -> None:
        """What stands above the header is an opening comment, unless it may be a rule."""
        top, rows = self._header.row, self._page.rows
        above = [list(row.values()) for number, row in rows.items() if number < top]
        below = (cell for row in self._header.body.values() for cell in row.values())
        usual = {(cell.column, fold(cell.text)) for cell in below} if above else set()
        usual |= {(self._header.own[Heading.CLASS], fold(str(c))) for c in self.classes.values}
        for cells in above:
            alike = [cell for cell in cells if (cell.column, fold(cell.text)) in usual]
            if alike and len(cells) > 1:
                message = f"this looks like a rule, but the header is in row {top}"
                self._report(alike[0], message, "move it down, or give every column a heading")
            self._draft.header += read_comments(" ".join(c.text for c in cells if not c.flaw))

    def _comments(self, number: int, row: Row) -> list[str]:
        cells = (row.get(column) for column in self._header.comments)
        lines = [line for cell in cells for line in self._get(cell, read_comments) or ()]
        return lines + [x for note in self._page.notes.get(number, ()) for x in read_comments(note)]

    def _line(self, number: int, row: Row, comments: list[str]) -> _Line | None:
        """None for a row that holds only remarks, which join `comments`."""
        header = self._header
        skipped = (*header.comments, *header.unread)
        cells = {column: cell for column, cell in row.items() if column not in skipped}
        own = {heading: row.get(column) for heading, column in header.own.items()}
        marks = [
            column
            for column, cell in cells.items()
            if self._says_otherwise(cell) and column != header.own[Heading.CLASS]
        ]
        if len(cells) <= 1 and not marks and not own[Heading.CLASS]:
            remark = next(iter(cells.values()), None)
            if remark and remark.column == header.numbering and not remark.wide:
                return None
            if remark is None or remark.wide or remark is own.get(Heading.NAME):
                comments += self._get(remark, read_comments) or []
                return None
        for column, cell in cells.items():
            if column not in header.cells and column != header.numbering:
                self._report(cell, "this column has no heading", "add one, or empty the cell")
            elif cell.wide and column not in marks and fold(cell.text) not in ANY:
                self._report(cell, "this cell is merged across columns", "unmerge it")
        before, answer = len(self._mistakes), own[Heading.CLASS]
        answer = check_date(answer, self.classes) if answer else None
        if answer is None:
            answer = Cell("", number, header.own[Heading.CLASS])
            self._report(answer, "this row has no class", "fill it in, or delete the row")
        outcome = Outcome(
            cast(Value, self._get(answer, self._label)),
            self._page.place(number),
            escaped(comments),
            self._get(own.get(Heading.NAME), read_name),
            self._get(own.get(Heading.COUNTS), partial(read_counts, classes=self.classes)) or (),
            bool(self._get(own.get(Heading.LOCKED), read_mark)),
            self._get(own.get(Heading.WEIGHT), self._weight) or 1,
        )
        like = self._get(own.get(Heading.THRESHOLD), self._threshold)
        line = _Line(answer._replace(row=number), outcome, like)
        for column, cell in cells.items():
            if column in marks or column == header.numbering:
                self._get(cell, str)
            elif tested := self._columns.get(column):
                trait = self._get(check_date(cell, tested.words), partial(tested.read, like))
                line.traits += [trait] if trait else []
            elif cell is own.get(Heading.REST) and fold(cell.text) not in ANY:
                line.rest = cell
        is_empty = not (line.traits or line.rest) and len(self._mistakes) == before
        # Under the other hit policies, a row that always fits is a rule like any other.
        is_empty &= self._is_list
        line.is_default = bool(marks) or is_empty
        if marks and (line.traits or line.rest or like or outcome.weight != 1):
            help = (
                "empty its other cells, or put the word in double quotes if it is a name or value"
            )
            self._report(row[marks[0]], "`otherwise` takes no condition, weight or threshold", help)
        elif is_empty and not marks and not self._may_be_default(number):
            line.is_default = False
            help = "give it one, or make it the last row and call it `otherwise`"
            self._report(line.cell, "this rule has no condition", help)
        return line

    def _may_be_default(self, number: int) -> bool:
        """Under the other policies, a rule that always fires is not the same as `otherwise`."""
        column, rows = self._header.own[Heading.CLASS], reversed(self._page.rows.items())
        last = next(own for own, row in rows if column in row)
        return self.policy is FIRST and number == last

    def _says_otherwise(self, cell: Cell) -> bool:
        if len(cell.text) > 20 or (word := fold(cell.text)) not in OTHERWISE:
            return False
        if tested := self._columns.get(cell.column):
            # "default" is a likely value.
            return word != "default" and not any(fold(str(v)) == word for v in tested.words.values)
        return True

    def _label(self, text: str) -> Value:
        label = self.classes.alone(text)
        if self.classes.attribute is None:
            if text.strip() and fold(text) in ANY:
                help = f"fill in the class, or write {quote(quoted(text))} if it is called so"
                raise Misspelt(f"{quote(text)} could be a class, or stand for none", help)
            self._labels.add(label)
        return label

    def _weight(self, text: str) -> int:
        weight = 1 if fold(text) == "-" else read_weight(text)
        if weight != 1:
            require(VOTE, self.policy, "a weight")
        return weight

    def _threshold(self, text: str) -> Like | None:
        if like := read_threshold(text):
            require(CLOSEST, self.policy, "a threshold")
        return like

    def _check_order(self, lines: list[_Line]) -> None:
        default = None
        for line in lines:
            if default:
                message = (
                    f"this row is below `otherwise` in row {default.cell.row}, which comes last"
                )
                first = min(self._page.rows[line.cell.row])
                self._report(line.cell._replace(column=first), message, "move it up, or delete it")
            elif line.is_default:
                default = line

    def _read_rest(self, lines: list[_Line]) -> None:
        # With nothing declared, rule text may bring in attributes that have no column.
        is_open = not self._attributes
        self._declare(column.attribute for column in self._columns.values())
        cells = [(cast(Cell, line.rest), line.like is not None) for line in lines]
        if not cells:
            return
        attributes = self._attributes.values()
        model = read_rest(self._page, cells, attributes, self._mistakes, is_open=is_open)
        if model is None:
            return
        self._declare(model.attributes)
        for line, rule in zip(lines, model.rules, strict=True):
            found = rule.condition
            line.more = list(found.traits) if isinstance(found, Like) else [Trait(found)]
            comments = [*line.outcome.comments, *escaped(rule.comments)]
            line.outcome = replace(line.outcome, comments=comments)
            if line.like and line.like.exemplar and not all(map(is_example, line.more)):
                self._report(cast(Cell, line.rest), *NO_EXEMPLAR)

    def _declare(self, attributes: Iterable[Attribute]) -> None:
        for own in attributes:
            if own.name not in self._attributes:
                self._attributes[own.name] = self._draft.columns.declared[own.name] = own

    def _hand_over(self, lines: list[_Line], ranking: list[Value]) -> None:
        attributes = self._attributes
        positions = {name: position for position, name in enumerate(attributes)}
        ordered = {name for name, own in attributes.items() if own.kind is Kind.ORDERED}

        def settled(part: Condition) -> Condition:
            """The draft takes order tests to be on numbers and dates."""
            has_levels = ordered and any(test.attribute in ordered for test in tests_in(part))
            return normalise(part, attributes) if has_levels else part

        def condition(line: _Line) -> Condition:
            return all_of([settled(trait.condition) for trait in (*line.traits, *line.more)])

        if self._header.hit_policy and not self._is_list:
            rules = {
                Hit(tidy(condition(line)), line.outcome.label, str(line.outcome.place)): line
                for line in lines
                if not line.is_default
            }
            hits = self._header.hit_policy.ordered(list(rules), ranking)
            lines = [*(rules[hit] for hit in hits), *(line for line in lines if line.is_default)]
        for line in lines:
            if line.like:
                # Moving a column must not change the order in which distances are added.
                traits = sorted(line.traits, key=lambda trait: positions[trait.attribute])
                self._draft.rule(replace(line.like, traits=(*traits, *line.more)), line.outcome)
            elif line.traits or line.more:
                self._draft.rule(condition(line), line.outcome)
            else:
                self._draft.default(line.outcome)
