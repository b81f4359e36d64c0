"""The columns of a table's answers: that of the target, and one for each output."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from rulebridge._support.diagnostics import quote
from rulebridge.formats.xlsx import Heading
from rulebridge.formats.xlsx.cells import ANY, ValueReader, fold, quoted, split_list, splittable
from rulebridge.formats.xlsx.reader.header import Header
from rulebridge.formats.xlsx.reader.names import Names
from rulebridge.formats.xlsx.reader.sheets import SheetCell, SheetRow
from rulebridge.formats.xlsx.reader.syntax import checked_formula, formula_in
from rulebridge.language.spelling import Misspelt
from rulebridge.model import ALL, NO_NUMBER, SUM, Attribute, Domain, Kind, Outputs, Value, domain_of

_ARITHMETIC = re.compile(r"\s[*/+]\s+[\d.]+\b|\d\s+[*/+]\s")
#: What people write where a rule sets no output.
_NONE = ("-", "\u2013", "\u2014", "missing")


class AnswerColumn:
    """Without a declared `attribute`, the cells tell the type."""

    def __init__(
        self, header: Header, column: int, name: str, attribute: Attribute | None, names: Names
    ) -> None:
        self.column, self.name, self._header, self._names = column, name, header, names
        self._is_target = column == header.column_of[Heading.CLASS]
        self._is_count = header.hit_policy is not None and header.hit_policy[0] == "COLLECT COUNT"
        self._is_sum = header.policy is SUM and not self._is_count
        self.values = ValueReader(name, attribute, names=names.by_folded)
        #: The constant in each cell. A formula's `Inline` joins them when it has been parsed.
        self.found: dict[SheetCell, Value] = {}
        self.formulas: dict[SheetCell, str] = {}
        #: In DMN's layout, the values that the first row lists.
        self.ranking: list[Value] = []

    def read(self) -> None:
        for row in self._header.body.values():
            if cell := row.get(self.column):
                self._header.sheet.read(cell, partial(self._read_cell, cell), self.values.domain)

    def _read_cell(self, cell: SheetCell, text: str) -> None:
        values, word = self.values, text.strip()
        is_listed = bool(values.values) and values.listed(word) is not None
        if self._is_sum and fold(word) == "missing":
            self.found[cell] = NO_NUMBER
        elif not (self._is_target or is_listed) and self._is_none(word):
            return
        elif not is_listed and (formula := self._formula(word)):
            self.formulas[cell] = formula
        else:
            value = values.read_alone(text)
            if values.attribute is None:
                if fold(text) in ANY or (self._header.hit_policy and word == "null"):
                    help = f"fill in the class, or write {quote(quoted(text))} if it is called so"
                    raise Misspelt(f"{quote(text)} could be a class, or stand for none", help)
                if self._is_sum and domain_of(value) is not Domain.NUMBER:
                    raise Misspelt(
                        f"{quote(value)} is no number, so it cannot be added", "write one"
                    )
                values.record(value)
            self.found[cell] = value

    def _is_none(self, word: str) -> bool:
        return word.lower() in _NONE or (word == "null" and self._header.hit_policy is not None)

    def _formula(self, text: str) -> str | None:
        """The rule text of a formula, or None for a constant."""
        attribute, known = self.values.attribute, self._names.by_folded
        if re.fullmatch(r"[-\d.]+", text) or (attribute and attribute.values):
            return None
        if self._is_sum or (attribute and attribute.kind in (Kind.NUMBER, Kind.DATE)):
            return self._amount(text)
        # Where text may stand, only backticks make a name of a word.
        if text[0] == text[-1] == "`":
            return checked_formula(text)
        if attribute or text[0] in '"“' or text.isidentifier():
            return None
        formula = formula_in(text)
        words = formula.words if formula and formula.is_arithmetic else ()
        if formula and words and (formula.is_marked or all(fold(word) in known for word in words)):
            return formula.text
        if _ARITHMETIC.search(text) or any(fold(word) in known for word in words):
            help = f"put a formula in round brackets, or write {quote(quoted(text))}"
            raise Misspelt(f"{quote(text)} could be a formula, or text", help)
        return None

    def _amount(self, text: str) -> str | None:
        """The same where only a number or a date may stand, so that a word is a name."""
        known, formula = self._names.by_folded, formula_in(text)
        if fold(text) in known and (formula is None or formula.is_one_token):
            return self._names.reference(text)
        if formula is None:
            has_name = any(fold(word) in known for word in text.split())
            return checked_formula(text) if has_name or text[0] == "=" else None
        # A word that holds a name, as `3*income` does, gets the parser's hint.
        is_word = bool(formula.words) and text[0] != '"' and not self._names.are_open
        has_name = is_word or formula.is_marked or self.values.could_be_name(text)
        return formula.text if has_name or formula.is_arithmetic else None

    def attribute(self, *, is_main: bool) -> Attribute:
        """As declared, or as the cells show. Only the main decision has numbers as classes."""
        if self.values.attribute:
            return self.values.attribute
        constants = list(dict.fromkeys(self.found.values()))
        if not self._is_target:
            if constants or not self.formulas:
                return replace(self.values.inferred_attribute(), scale=None)
            copied = self._names.columns.known(next(iter(self.formulas.values())).strip("`"))
            return Attribute(self.name, Kind(copied.domain.value) if copied else Kind.NUMBER)
        policy = self._header.policy
        are_numbers = all(domain_of(value) is Domain.NUMBER for value in constants)
        if policy is SUM or (
            are_numbers and policy.takes_numbers and (self.formulas or not is_main)
        ):
            return Attribute(self.name, Kind.NUMBER)
        return Attribute(self.name, Kind.NOMINAL, tuple(constants))


class Answers:
    def __init__(self, header: Header, names: Names, *, is_main: bool) -> None:
        self._header, self._source, declared = header, names.columns.source, header.declared
        target = declared.target and replace(declared.target, name=header.target)
        column = header.column_of[Heading.CLASS]
        self.target = AnswerColumn(header, column, header.target, target, names)
        typed = {name: attribute for name, (attribute, _) in declared.outputs.items()}
        outputs = {
            name: AnswerColumn(header, column, name, typed.get(name), names)
            for name, column in header.outputs.items()
        }
        #: The target, and then the outputs: first the declared ones, in their order.
        self.columns = [self.target, *(outputs[name] for name in typed | outputs)]
        if target is None:
            self._take_allowed_values()
        for own in self.columns:
            own.read()
        #: The type of each column.
        self.gives = [own.attribute(is_main=is_main) for own in self.columns]
        for given in self.gives:
            names.results[given.name] = replace(given, is_list=header.policy is ALL)

    def of_row(self, row: SheetRow) -> tuple[Value, Outputs]:
        """After a mistake in a cell, what it returns is of no use."""
        found = {
            own.name: own.found[cell]
            for own in sorted(self.columns, key=lambda own: own.column)
            if (cell := row.get(own.column)) and cell in own.found
        }
        return found.pop(self.target.name, ""), tuple(found.items())

    def _take_allowed_values(self) -> None:
        """In DMN the first row may list each column's values. Remove it, and keep the outputs'."""
        header, sheet, column = self._header, self._header.sheet, self.target.column
        answering = {own.column for own in self.columns}
        numbers = [number for number, row in header.body.items() if answering & row.keys()]
        if len(numbers) < 2:
            return
        first, *others = (header.body[number] for number in numbers)
        lists = {own: _items(first[own]) for own in sorted(answering & first.keys())}
        cell, items = first[column if column in first else min(lists)], lists.get(column, [])
        below = {fold(row[column].text).strip('"') for row in others if column in row}
        lists_classes = len(items) > 1 and any(fold(item).strip('"') in below for item in items)
        is_unnumbered = header.numbering in others[0] and header.numbering not in first
        if not (lists_classes or is_unnumbered):
            return
        if all(len(own) < 2 for own in lists.values()):
            help = "number it if it is a rule, and else delete it"
            sheet.report(cell, "this row has no number", help)
        elif header.hit_policy is None or header.numbering in first:
            help = "put the class in double quotes if it is a rule, and else delete the row"
            sheet.report(cell, "this row could be a rule, or list allowed values", help)
        del header.body[numbers[0]]
        inputs = header.attributes.keys() | header.formulas.keys()
        if any(fold(first[own].text) not in ANY for own in first.keys() & inputs):
            message = "the values that this row allows for the inputs are left out"
            self._source.caveat(sheet.place_of_row(numbers[0]), message)
        for own in self.columns:
            if own.column in first and fold(first[own.column].text) not in ANY:
                own.ranking = sheet.read(first[own.column], partial(_listed, own.values)) or []


def _items(cell: SheetCell) -> list[str]:
    """A mistake in the cell is reported when it is read."""
    with suppress(Misspelt):
        return split_list(splittable(cell.text))
    return []


def _listed(values: ValueReader, text: str) -> list[Value]:
    return list(map(values.read, split_list(splittable(text))))
