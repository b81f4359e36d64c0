"""The header of the table of rules: what each column holds. Where that is in doubt, it asks."""

import re
from functools import partial

from rulebridge._support.diagnostics import nearest, quote, suggest
from rulebridge.formats.reading.hit_policies import LISTS
from rulebridge.formats.xlsx import Heading, SheetName
from rulebridge.formats.xlsx.cells import (
    fold,
    is_plain,
    looks_like_test,
    name_reader,
    quoted,
    read_heading,
    read_name,
    read_target,
)
from rulebridge.formats.xlsx.reader import layout
from rulebridge.formats.xlsx.reader.declarations import Declared
from rulebridge.formats.xlsx.reader.names import Names
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell, first_cell
from rulebridge.formats.xlsx.reader.syntax import formula_in
from rulebridge.language.spelling import Misspelt
from rulebridge.model import ALL, CLOSEST, FIRST, SUM, VOTE, Policy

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
_POLICY_OF_HITS: dict[str, Policy] = {"COLLECT SUM": SUM, "COLLECT COUNT": SUM}
_POLICY_OF_HITS |= dict.fromkeys(LISTS, ALL)


class Header:
    def __init__(self, sheet: Sheet, declared: Declared, names: Names, target: str | None) -> None:
        """`target` is the one that the user has named, if this is the only table.

        Without a declared policy, the columns tell which it is.
        """
        self.sheet, self.declared, self._names = sheet, declared, names
        self._source, self._known = names.columns.source, names.seen_from(declared.name)
        self.row = layout.header_row(sheet)
        self.cells = sheet.rows[self.row]
        self.body = layout.rows_below(sheet, self.row)
        self.policy = declared.policy or FIRST
        self.target = declared.name or "class"
        #: The column of each `Heading` but `comment` and `with`, of which there may be several.
        self.column_of: dict[Heading, int] = {}
        self.comments: list[int] = []
        #: The name that each column tests. One name may have several, which must all hold.
        self.attributes: dict[int, str] = {}
        #: The rule text of the headings that are formulas.
        self.formulas: dict[int, str] = {}
        #: The column of each output besides the target.
        self.outputs: dict[str, int] = {}
        #: In DMN's layout: the hit policy with its cell, and the column that numbers the rules.
        self.hit_policy: tuple[str, SheetCell] | None = None
        self.numbering: int | None = None

        self._read_hit_policy()
        self._read_headings()
        if self.hit_policy:
            implied = _POLICY_OF_HITS.get(self.hit_policy[0], FIRST)
            if self.policy not in (FIRST, implied):
                message = f"this hit policy does not go with the policy `{self.policy}`"
                sheet.report(self.hit_policy[1], message, "keep one of the two")
            self.policy = implied
        self._check_headings()
        if Heading.CLASS not in self.column_of:
            self._find_class(target or declared.name or "")
            self._check_for_title()
        if declared.name and fold(self.target) == fold(declared.name):
            self.target = declared.name

    @property
    def is_in_order(self) -> bool:
        """Whether the rows are the rules as they stand, and no hit policy has a say."""
        return self.hit_policy is None or self.hit_policy[0] == "FIRST"

    def check_inputs(self) -> None:
        """Call it when the results of all sheets have their names. Empty columns are dropped."""
        self._known = self._names.seen_from(self.target)
        headed = set(self.attributes.values())
        used = {column for row in self.body.values() for column in row}
        self.attributes = {c: name for c, name in self.attributes.items() if c in used}
        for column, name in list(self.attributes.items()):
            cell = self.cells[column]
            if name in self._known:
                continue
            if formula := self._formula(cell.text, headed):
                self.formulas[column] = formula
                del self.attributes[column]
            else:
                self.sheet.read(cell, partial(self._check_new_attribute, column, headed))

    def _formula(self, text: str, headed: set[str]) -> str | None:
        """Unless all names are declared, `price / kg` may well be the name of a column."""
        formula = formula_in(text)
        if formula is None or formula.is_one_token:
            return None
        is_marked = self._names.are_declared or formula.is_marked
        has_names = any(word in self._known for word in formula.words)
        is_of_columns = bool(formula.words) and headed.issuperset(formula.words)
        return formula.text if is_marked or has_names or is_of_columns else None

    def _read_hit_policy(self) -> None:
        sheet, cell = self.sheet, first_cell(self.cells)
        name = layout.hit_policy_in_corner(sheet, self.cells, self.body, self._known)
        if name:
            self.numbering = cell.column
        elif above := layout.hit_policy_above(sheet, self.row):
            name, cell = above
            self.numbering = cell.column if cell.column < min(self.cells) else None
        if name:
            self.hit_policy = name, cell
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

    def _read_headings(self) -> None:
        declared_policy = self.declared.policy
        # Under their policies, `weight` and `threshold` are enough.
        short = {h.split()[-1]: h for h, policy in _POLICY_OF.items() if policy is declared_policy}
        read_known = name_reader(self._known)
        for column, cell in self.cells.items():
            if column == self.numbering:
                continue
            heading, rest = read_heading(cell.text)
            if heading is Heading.OUTPUT and (output := self._output_in(cell, rest)):
                self._add_output(output, column)
                continue
            if heading in (None, Heading.EXPECTED, Heading.OUTPUT, Heading.DECISION):
                name = self.sheet.read(cell, read_known)
                heading = None if name in self._known else (_SYNONYMS | short).get(fold(cell.text))
                if name in self.declared.outputs:
                    self._add_output(name, column)
                elif name and not heading:
                    self.attributes[column] = name
            if heading is Heading.COMMENT:
                self.comments.append(column)
            elif heading in self.column_of:
                help = f"delete one, or write {quote(quoted(cell.text))} if it is an attribute"
                if heading is Heading.CLASS:
                    help = "start the heading of a further answer with `with`"
                self.sheet.report(cell, f"this is a second column {quote(heading)}", help)
            elif heading:
                self.column_of[heading] = column
                if rest.strip():
                    self._read_target(cell, rest)
                if declared_policy is None and heading in _POLICY_OF:
                    self.policy = _POLICY_OF[heading]

    def _read_target(self, cell: SheetCell, text: str) -> None:
        declared = self.declared
        policy, name = read_target(text, [declared.name or ""])
        self.target = self.sheet.read(cell._replace(text=name), read_name) or self.target
        if policy and declared.policy not in (None, policy):
            self.sheet.report(
                cell,
                f"this heading says `{policy}`, but the declared policy is `{declared.policy}`",
                f"change the one here, or the one on the sheet {SheetName.DECLARATIONS}",
            )
        self.policy = policy or self.policy

    def _output_in(self, cell: SheetCell, text: str) -> str | None:
        """What follows `with`, unless that is a part of a name, as in `with children`."""
        read_output = partial(read_name, known=self.declared.outputs)
        name = self.sheet.read(cell._replace(text=text), read_output) if text.strip() else None
        is_placed = Heading.CLASS in self.column_of or self._names.are_declared
        is_new = is_placed and cell.text.strip() not in self._known
        return name if is_new or name in self.declared.outputs else None

    def _add_output(self, name: str, column: int) -> None:
        if name in self.outputs:
            self.sheet.report(self.cells[column], f"{quote(name)} has two columns", "delete one")
        self.outputs.setdefault(name, column)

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

    def _find_class(self, wanted: str) -> None:
        """Take the column with the target's name, the first marked output, or the last column."""
        sheet, names = self.sheet, self.attributes
        free = [
            column for column, name in names.items() if name not in self._names.columns.declared
        ]
        named = [column for column in free if fold(names[column]) == fold(wanted)]
        marked = [column for column in layout.marked_outputs(sheet, self.row) if column in free]
        if not (named or marked) and (not free or free[-1] != max(names)):
            help = "head it `then`, with the target's name after that, like `then decision`"
            sheet.report(self.cells[max(self.cells)], "no column holds the class", help)
            sheet.mistakes.raise_any()
        column = named[-1] if named else marked[0] if marked else free[-1]
        self.column_of[Heading.CLASS] = column
        self.target = names.pop(column)
        for other in marked:
            if other != column:
                self._add_output(names.pop(other), other)
        if not (named or marked):
            self._check_last_column(column, self.target)
            if not sheet.mistakes:
                message = f"the last column, {quote(self.target)}, holds the class"
                self._source.note(sheet.place(self.cells[column]), message)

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
            disjoint = self.hit_policy is not None and self.hit_policy[0] in ("UNIQUE", "ANY")
            is_declared = name in self._names.columns.declared
            if not (is_declared or layout.is_input(last, left, rules, disjoint=disjoint)):
                sheet.report(
                    self.cells[last],
                    f"{quote(name)} could hold conditions, or be an output like {quote(target)}",
                    f"if {quote(target)} is the only output, name it with --target or head it "
                    f"{quote(f'then {target}')}. Of several, head the first `then`, and each other "
                    "`with`, before its name",
                )

    def _check_new_attribute(self, column: int, headed: set[str], text: str) -> None:
        """Take a column that nothing declares for a new attribute, unless that is in doubt."""
        name, source, declared = read_name(text), self._source, self._names.columns.declared
        unknown = f"there is no attribute {quote(name)}"
        if self._names.are_declared:
            message, help = self._names.unknown(name, self.target)
            if column > self.column_of[Heading.CLASS]:
                help += f". For a further answer, head it {quote(f'with {name}')}"
            raise Misspelt(message, help)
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
        if close := nearest(name, [other for other in declared if other not in headed]):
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
            message = f"{quote(name)} could hold conditions, or remarks, or be an output"
            help = f"head it `comment` for remarks, or {quote(f'with {name}')} for an output"
            raise Misspelt(message, f"{help}; for conditions, {declare}")
        cells = self._cells_below(column)
        if _BOUNDS.fullmatch(fold(name)) and all(_NUMERAL.fullmatch(cell.text) for cell in cells):
            raise Misspelt(
                f"{quote(name)} could hold one end of a range, or be an attribute",
                "for a range, head it with the attribute's name, and write `>= 18`; "
                f"else {declare}",
            )
        place = self.sheet.place(self.cells[column])
        if (formula := formula_in(text)) and formula.is_arithmetic:
            source.note(place, f"{quote(name)} is read as a name; put a formula in round brackets")
        elif declared:
            source.note(place, f"{quote(name)} is read as a new attribute")
