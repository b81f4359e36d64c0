"""The header of the table of rules: what each column holds. Where that is in doubt, it asks."""

import re
from functools import partial

from rulebridge._support.diagnostics import listing, nearest, quote, suggest
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.hit_policies import HitPolicy
from rulebridge.formats.xlsx import Heading, SheetName
from rulebridge.formats.xlsx.cells import (
    fold,
    is_plain,
    looks_like_test,
    quoted,
    read_heading,
    read_name,
)
from rulebridge.formats.xlsx.reader import layout
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell, first_cell
from rulebridge.language.spelling import Misspelt
from rulebridge.model import CLOSEST, FIRST, VOTE, Policy

#: Other words for a `Heading`. They count unless an attribute has that name.
_SYNONYMS = {
    **dict.fromkeys(("rule name", "rule no", "rule no.", "rule id", "rule #"), Heading.NAME),
    **dict.fromkeys(("no.", "#"), Heading.NAME),
    **dict.fromkeys(("comments", "note", "notes", "remark", "remarks"), Heading.COMMENT),
    **dict.fromkeys(("annotation", "annotations"), Heading.COMMENT),
    "lock": Heading.LOCKED,
}
_REMARKS = re.compile(r"(description|explanation|justification|rationale|reason|source|why)s?")
_BOUNDS = re.compile(r"(min|max|minimum|maximum|from|to)([ _.].*)?|.*[ _(](min|max|from|to)\)?")
_NUMERAL = re.compile(r"[-\d.%]+")
_POLICY_OF = {Heading.WEIGHT: VOTE, Heading.THRESHOLD: CLOSEST}


class Header:
    def __init__(self, sheet: Sheet, draft: Draft, declared_policy: Policy | None) -> None:
        """Without a declared policy, the columns tell which it is."""
        self.sheet, self._draft, self._known = sheet, draft, draft.columns.all_known()
        self.row = layout.header_row(sheet)
        self.cells = sheet.rows[self.row]
        self.body = layout.rows_below(sheet, self.row)
        self.policy = declared_policy or FIRST
        self.target: str | None = None
        #: The column of each `Heading` but `comment`, of which there may be several.
        self.column_of: dict[Heading, int] = {}
        self.comments: list[int] = []
        #: The attribute of each column. One attribute may have several, which must all hold.
        self.attributes: dict[int, str] = {}
        #: In DMN's layout: the hit policy, and the column that numbers the rules.
        self.hit_policy: HitPolicy | None = None
        self.numbering: int | None = None
        #: The columns of outputs besides the target.
        self.unread: list[int] = []

        self._read_hit_policy()
        self._read_headings(declared_policy)
        if self.hit_policy and self.policy is not FIRST:
            message = f"a hit policy does not go with the policy `{self.policy}`"
            raise draft.source.error(self.hit_policy.place, message, "keep one of the two")
        self._check_headings()
        if Heading.CLASS not in self.column_of:
            self._find_class()
            self._check_for_title()
        if draft.target and fold(self.target or "") == fold(draft.target.name):
            self.target = draft.target.name
        #: The attributes that have a column. Only here do empty columns count.
        self.names = set(self.attributes.values())
        used = {column for row in self.body.values() for column in row}
        self.attributes = {c: name for c, name in self.attributes.items() if c in used}
        for column, name in self.attributes.items():
            if name not in self._known:
                sheet.read(self.cells[column], partial(self._check_new_attribute, column))

    def _read_hit_policy(self) -> None:
        sheet, cell = self.sheet, first_cell(self.cells)
        name = layout.hit_policy_in_corner(sheet, self.cells, self.body, self._known)
        if name:
            self.numbering = cell.column
        elif above := layout.hit_policy_above(sheet, self.row):
            name, cell = above
            self.numbering = cell.column if cell.column < min(self.cells) else None
        if name:
            self.hit_policy = HitPolicy(self._draft.source, name, sheet.place(cell))
            self.hit_policy.require_one_class()
        for other in list(self.cells.values())[1:]:
            is_policy = other.text not in self._known and layout.bare_hit_policy(other.text)
            if is_policy and self._numbers_several_rules(other.column):
                help = f"make this the first column, or write {quote(quoted(other.text))}"
                sheet.report(other, f"{quote(other.text)} could be a hit policy, or a name", help)
        if self.numbering and not layout.are_rule_numbers(self._cells_below(self.numbering)):
            help = "number them 1, 2, 3 from the top down"
            sheet.report(cell, "the column below the hit policy does not number the rules", help)

    def _cells_below(self, column: int) -> list[SheetCell]:
        return layout.column_cells(column, self.body)

    def _numbers_several_rules(self, column: int) -> bool:
        cells = self._cells_below(column)
        return len(cells) > 1 and layout.are_rule_numbers(cells)

    def _read_headings(self, declared_policy: Policy | None) -> None:
        # Under their policies, `weight` and `threshold` are enough.
        short = {h.split()[-1]: h for h, policy in _POLICY_OF.items() if policy is declared_policy}
        for column, cell in self.cells.items():
            if column == self.numbering:
                continue
            heading, target = read_heading(cell.text)
            if heading in (None, Heading.EXPECTED):
                name = self.sheet.read(cell, partial(read_name, known=self._known))
                heading = None if name in self._known else (_SYNONYMS | short).get(fold(cell.text))
                if name and not heading:
                    self.attributes[column] = name
            if heading is Heading.COMMENT:
                self.comments.append(column)
            elif heading in self.column_of:
                help = f"delete one, or write {quote(quoted(cell.text))} if it is an attribute"
                self.sheet.report(cell, f"this is a second column {quote(heading)}", help)
            elif heading:
                self.column_of[heading] = column
                if target:
                    self.target = self.sheet.read(cell._replace(text=target), read_name)
                if declared_policy is None and heading in _POLICY_OF:
                    self.policy = _POLICY_OF[heading]

    def _check_headings(self) -> None:
        """Someone who has not seen an export may mean an attribute by `locked` or `comment`."""
        is_foreign = Heading.CLASS not in self.column_of
        columns = [*self.column_of.values(), *self.comments] if is_foreign else self.comments
        for column in columns:
            cell = self.cells[column]
            name = cell.text.strip()
            is_twice = sum(other.text == cell.text for other in self.cells.values()) > 1
            may_lock = is_foreign and column == self.column_of.get(Heading.LOCKED)
            if may_lock or (name in self._known and (is_foreign or is_twice)):
                self.sheet.report(
                    cell,
                    f"{quote(name)} could be an attribute, or say something of the rule",
                    f"write {quote(quoted(name))} if it is an attribute; else start the class's "
                    "heading with `then`",
                )

    def _check_for_title(self) -> None:
        """Above a narrow table, a line such as `Author | Ann` is as full as the header."""
        if self.hit_policy or len(self.body) < 2:
            return
        number, row = next(iter(self.body.items()))
        are_names = all(is_plain(cell.text.strip()) for cell in row.values())
        if number > self.row + 1 and len(row) == len(self.cells) and are_names:
            message = f"this row could be the header, or a title above the header in row {number}"
            help = "delete it if it is a title, and else delete the empty rows below it"
            self.sheet.report(first_cell(self.cells), message, help)

    def _find_class(self) -> None:
        """Take the column with the target's name, one that is marked as an output, or the last."""
        sheet, draft, names = self.sheet, self._draft, self.attributes
        wanted = draft.source.target or (draft.target.name if draft.target else "")
        free = [column for column, name in names.items() if name not in draft.columns.declared]
        named = [column for column in free if fold(names[column]) == fold(wanted)]
        marked = [column for column in layout.marked_outputs(sheet, self.row) if column in free]
        if not (named or marked) and (not free or free[-1] != max(names)):
            help = "head it `then`, with the target's name after that, like `then decision`"
            sheet.report(self.cells[max(self.cells)], "no column holds the class", help)
            sheet.mistakes.raise_any()
        column = (named or marked or free)[-1]
        self.column_of[Heading.CLASS] = column
        self.target = names.pop(column)
        self.unread = [other for other in marked if other != column]
        others = listing(quote(names.pop(other)) for other in self.unread)
        place = sheet.place(self.cells[column])
        if others and named:
            draft.source.caveat(place, f"only this output is read, and not {others}")
        elif others:
            message = f"rules have one output, and this table has {others} too"
            raise draft.source.error(place, message, "name the one to read with --target")
        elif not (named or marked):
            self._check_last_column(column, self.target)
            if not sheet.mistakes:
                draft.source.note(place, f"the last column, {quote(self.target)}, holds the class")

    def _check_last_column(self, column: int, target: str) -> None:
        """Only its place says that this column holds the class, so the cells must bear that out."""
        sheet, cell = self.sheet, self.cells[column]
        rules = [row for row in self.body.values() if column in row]
        if _REMARKS.fullmatch(fold(target)):
            message = f"{quote(target)} could hold the classes, or remarks"
            sheet.report(cell, message, "head it `comment`, or start its heading with `then`")
        # The first row may list the allowed values.
        elif any(looks_like_test(row[column].text) for row in rules[1:] or rules):
            message = f"{quote(target)} could hold the classes, or conditions"
            sheet.report(cell, message, "name the column of the classes with --target")
        elif rules and len(self.attributes) > 1:
            *left, last = self.attributes
            name = self.attributes[last]
            disjoint = self.hit_policy is not None and self.hit_policy.name in ("UNIQUE", "ANY")
            is_declared = name in self._draft.columns.declared
            if not (is_declared or layout.is_input(last, left, rules, disjoint=disjoint)):
                sheet.report(
                    self.cells[last],
                    f"{quote(name)} could hold conditions, or be an output like {quote(target)}",
                    f"if {quote(target)} is the only output, name it with --target or head it "
                    f"{quote(f'then {target}')}. Rules have one output: head any other `comment`",
                )

    def _check_new_attribute(self, column: int, text: str) -> None:
        """Take a column that nothing declares for a new attribute, unless that is in doubt."""
        name, source, declared = read_name(text), self._draft.source, self._draft.columns.declared
        unknown = f"there is no attribute {quote(name)}"
        if source.columns:
            raise Misspelt(f"{unknown} in the data", suggest(name, source.columns, "columns"))
        if text.strip().startswith('"'):
            return
        if re.match(r"[<>=≤≥≠]|[\d.]+$", name):
            message = f"this row is the fullest and so the header, but {quote(name)} is no name"
            raise Misspelt(message, "give every column a heading; put such a name in double quotes")
        declare = f"write {quote(quoted(name))}"
        if declared:
            declare = f"declare it on the sheet {SheetName.DECLARATIONS}"
        if close := nearest(name, [other for other in declared if other not in self.names]):
            raise Misspelt(unknown, f"did you mean {quote(close)}? If it is a new one, {declare}")
        if fold(name) in ("priority", "order", "rank", "salience"):
            raise Misspelt(
                f"{quote(name)} could hold conditions, or the order of the rules",
                f"for conditions, {declare}; else sort the rows so that the upper one decides, "
                "and head this column `comment`",
            )
        if column == min(self.cells) and Heading.NAME not in self.column_of:
            is_only = len({*self.cells} - {*self.column_of.values(), *self.comments}) == 1
            is_numbered = not is_only and self._numbers_several_rules(column)
            if is_numbered or fold(name) in ("name", "id", "no", "nr"):
                message = f"{quote(name)} could name the rules, or be an attribute"
                raise Misspelt(message, f"head it `rule`, or {declare}")
        if column > self.column_of[Heading.CLASS]:
            message = f"{quote(name)} could hold conditions, or remarks"
            raise Misspelt(message, f"head it `comment` for remarks; for conditions, {declare}")
        cells = self._cells_below(column)
        if _BOUNDS.fullmatch(fold(name)) and all(_NUMERAL.fullmatch(cell.text) for cell in cells):
            raise Misspelt(
                f"{quote(name)} could hold one end of a range, or be an attribute",
                "for a range, head it with the attribute's name, and write `>= 18`; "
                f"else {declare}",
            )
        if declared:
            place = self.sheet.place(self.cells[column])
            source.note(place, f"{quote(name)} is read as a new attribute")
