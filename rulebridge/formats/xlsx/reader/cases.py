"""The sheet of test cases: a row for each `expect` line."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from rulebridge._support.diagnostics import quote, suggest
from rulebridge.formats.xlsx import Heading, SheetName
from rulebridge.formats.xlsx.cells import (
    ANY,
    ValueReader,
    fold,
    name_reader,
    quoted,
    read_comments,
    read_heading,
    read_name,
    split_list,
    splittable,
)
from rulebridge.formats.xlsx.reader.names import Names
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell, SheetRow, first_cell
from rulebridge.language.spelling import Misspelt
from rulebridge.model import Comments, Expectation, Value
from rulebridge.model.decision import Result


class CaseTable:
    def __init__(
        self,
        sheet: Sheet,
        names: Names,
        decisions: Sequence[str],
        results: Mapping[str, ValueReader],
    ) -> None:
        """The last of the `decisions` is the main one. `results` reads what each step gives."""
        self._sheet, self._names = sheet, names
        self._decisions, self._results = decisions, results
        self._main = decisions[-1]
        #: The cases of each decision.
        self.cases: dict[str, list[Expectation]] = {name: [] for name in decisions}
        rows = sheet.rows.values()
        headers = (row for row in rows if len(row) > 1 or read_heading(first_cell(row).text)[0])
        self._header = next(headers, [*rows][-1])
        top = first_cell(self._header).row
        self._body = {number: row for number, row in sheet.rows.items() if number > top}
        self._attributes = names.columns.all_known()
        self._read_attribute = name_reader(self._attributes)
        self._inputs: dict[int, ValueReader] = {}
        #: The name of the result in each column.
        self._expected: dict[int, str] = {}
        self._comments: list[int] = []
        self._decision_column = 0

    def read(self) -> list[str]:
        """Return the comments below the last case."""
        sheet = self._sheet
        headings = {column: read_heading(cell.text)[0] for column, cell in self._header.items()}
        expecting = [column for column in headings if headings[column] is Heading.EXPECTED]
        if not expecting:
            message = "this sheet needs a column of expected classes"
            sheet.report(first_cell(self._header), message, "head it `expect`")
            return []
        used = {column for row in self._body.values() for column in row}
        for column, cell in self._header.items():
            if column in used:
                sheet.read(cell, partial(self._read_heading, column, len(expecting) == 1))
        comments: list[str] = []
        for number, row in self._body.items():
            for column in row.keys() - self._header.keys():
                sheet.report(row[column], "this column has no heading", "add one, or empty it")
            for column in self._comments:
                comments += sheet.read(row.get(column), read_comments) or []
            if row.keys() & expecting:
                self._read_case(row, comments)
                comments = []
            elif row.keys() & self._inputs.keys():
                empty = SheetCell("", number, expecting[0])
                sheet.report(empty, "this case has no class or other result", "fill one in")
        return comments

    def _read_heading(self, column: int, expects_once: bool, text: str) -> None:
        heading, rest = read_heading(text)
        attributes = self._attributes
        if heading is Heading.COMMENT:
            self._comments.append(column)
        elif heading is Heading.DECISION and len(self._decisions) > 1:
            self._decision_column = column
        elif heading is Heading.EXPECTED:
            name = read_name(rest, self._results) if rest.strip() else self._main
            if name not in self._results and (self._names.are_declared or not expects_once):
                message = f"no formula, decision or output gives {quote(name)}"
                raise Misspelt(message, suggest(name, self._results, "results"))
            # The heading of a classifier's rules may have renamed its target.
            name = name if name in self._results else self._main
            if name in self._expected.values():
                raise Misspelt(f"{quote(name)} has two columns", "delete one")
            self._expected[column] = name
        elif (name := self._read_attribute(text)) in attributes:
            if any(reader.name == name for reader in self._inputs.values()):
                raise Misspelt(f"{quote(name)} has two columns", "delete one")
            self._names.columns.declared[name] = attributes[name]
            self._inputs[column] = ValueReader(name, attributes[name], closed=False)
        elif name in self._results:
            message = f"{quote(name)} is worked out by the rules, so a case cannot give it"
            raise Misspelt(message, f"to test it, head this column {quote(f'expect {name}')}")
        else:
            message = f"there is no attribute {quote(name)} on the sheet {SheetName.DECLARATIONS}"
            raise Misspelt(message, suggest(name, attributes, "attributes"))

    def _read_case(self, row: SheetRow, comments: list[str]) -> None:
        read = self._sheet.read
        owner = read(row.get(self._decision_column), self._decision) or self._main
        label: Value | None = None
        values, results = [], []
        for column, cell in row.items():
            if reader := self._inputs.get(column):
                value = read(cell, partial(_case_value, reader), reader.domain)
                values += [] if value is None else [(reader.name, value)]
            elif name := self._expected.get(column):
                result = read(cell, partial(self._result, name), self._results[name].domain)
                # As in rule text, one bare class of the decision's own list is all of that list.
                if name == owner and isinstance(result, tuple) and not _is_bracketed(cell.text):
                    result = result[0] if len(result) == 1 else result
                if name == owner and not isinstance(result, tuple | None):
                    label = result
                else:
                    results.append((name, result))
        case = Expectation(label, tuple(values), Comments(tuple(comments)), tuple(results))
        self.cases[owner].append(case)

    def _decision(self, text: str) -> str:
        if (name := read_name(text, self._decisions)) not in self._decisions:
            help = suggest(name, self._decisions, "decisions")
            raise Misspelt(f"there is no decision {quote(name)}", help)
        return name

    def _result(self, name: str, text: str) -> Result:
        reader = self._results[name]

        def is_missing(token: str) -> bool:
            return fold(token) == "missing" and reader.listed(token) is None

        if not self._names.results[name].is_list:
            if fold(text) in ANY and reader.listed(text) is None:
                help = (
                    "leave the cell empty if it does not matter, or write `missing` for no answer"
                )
                raise Misspelt(f"{quote(text)} could be a value, or stand for none", help)
            return (
                None if text.strip() == "missing" or is_missing(text) else reader.read_alone(text)
            )
        if is_missing(text):
            raise Misspelt("a list is never missing", "write `[]` for an empty one")
        items = split_list(splittable(text.strip()[1:-1] if _is_bracketed(text) else text))
        return tuple(None if is_missing(item) else reader.read(item) for item in items)


def _is_bracketed(text: str) -> bool:
    return bool(re.fullmatch(r"\s*\[.*\]\s*", text, re.S))


def _case_value(reader: ValueReader, text: str) -> Value | None:
    """None is a missing value. A value that is not listed needs quotes."""
    if fold(text) in ("missing", *ANY) and reader.listed(text) is None:
        if fold(text) == "missing":
            return None
        raise Misspelt("a test case gives one value", "fill it in, or leave it empty if missing")
    value = reader.read_alone(text)
    is_new = isinstance(value, str) and reader.values and value not in reader.values
    if is_new and not text.strip().startswith(('"', "“")):
        raise Misspelt(
            f"{quote(reader.name)} has no value {quote(value)}",
            suggest(value, reader.values, "values")
            + f" (write {quote(quoted(str(value)))} to test a value that is not listed)",
        )
    return value
