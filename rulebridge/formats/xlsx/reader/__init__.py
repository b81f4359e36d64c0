"""A rule base in Excel: an export after an expert's edits, or a decision table made from scratch.

A cell is read by the type of its column, and that may be a result of another sheet. So the reading
goes in rounds: the names, the answers, the formulas, the conditions, and the test cases.
"""

from collections.abc import Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import quote, suggest
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Source
from rulebridge.formats.xlsx import BASE_FORMAT, Heading, SheetName
from rulebridge.formats.xlsx.cells import ValueReader, fold
from rulebridge.formats.xlsx.reader.cases import CaseTable
from rulebridge.formats.xlsx.reader.decisions import DecisionSheet
from rulebridge.formats.xlsx.reader.declarations import Declarations
from rulebridge.formats.xlsx.reader.formulas import FormulaRow, read_formulas
from rulebridge.formats.xlsx.reader.header import Header
from rulebridge.formats.xlsx.reader.names import Names
from rulebridge.formats.xlsx.reader.roles import Roles
from rulebridge.formats.xlsx.reader.rule_text import parse_cells
from rulebridge.formats.xlsx.reader.sheets import Mistakes, read_sheets
from rulebridge.model import Comments, Let, Model


def read_xlsx(source: Source) -> Model:
    return _Workbook(source).read()


class _Workbook:
    def __init__(self, source: Source) -> None:
        self._mistakes = mistakes = Mistakes(source)
        self._roles = roles = Roles(source, read_sheets(source, mistakes))
        self._declarations = declarations = Declarations(roles.declarations)
        self._closing: list[str] = []
        formulas = roles.formulas(is_expected=declarations.format == BASE_FORMAT)
        self._formulas = list(read_formulas(formulas, self._closing)) if formulas else []
        # Each cell that uses a faulty declaration would be reported too.
        mistakes.raise_any()
        declared = (own.name or "" for own in declarations.decisions)
        known = {*declarations.attributes, *declared, *(own.name for own in self._formulas)}
        self._tables = roles.tables(declarations.decisions, set(map(fold, known)))
        mistakes.raise_any()
        self._draft = Draft(self._with_target(source))
        self._draft.columns.declared |= declarations.attributes
        has_steps = len(self._tables) > 1 or bool(self._formulas)
        are_declared = declarations.format == BASE_FORMAT or (
            has_steps and bool(declarations.attributes)
        )
        self._names = Names(self._draft.columns, are_declared=are_declared)

    def _with_target(self, source: Source) -> Source:
        """The user's sheet or target chooses one of several decisions."""
        names = {sheet: declared.name or "class" for sheet, declared in self._tables}
        chosen, wanted = self._roles.chosen, source.target
        is_formula = any(own.name == wanted for own in self._formulas)
        if wanted is not None and (len(names) > 1 or is_formula) and wanted not in names.values():
            help = suggest(wanted, names.values(), "decisions")
            raise source.error(None, f"there is no decision {quote(wanted)}", help)
        if chosen is None or len(names) == 1:
            return source
        if wanted not in (None, names[chosen]):
            message = (
                f"the sheet {quote(chosen.title)} holds {quote(names[chosen])}, not {quote(wanted)}"
            )
            raise source.error(None, message, "name either the sheet or the target")
        return replace(source, target=names[chosen])

    def read(self) -> Model:
        names, declarations = self._names, self._declarations
        headers = self._read_headers()
        decisions = [
            DecisionSheet(header, declarations.sheet, names, is_main=header is headers[-1])
            for header in headers
        ]
        lets = self._read_formulas(decisions)
        self._read_conditions(decisions)
        # The draft has no use for rules with mistakes, but the test cases can still be checked.
        steps = {} if self._mistakes else self._add_steps(decisions, lets)
        self._read_cases(decisions, steps)
        self._mistakes.raise_any()
        self._draft.header += declarations.header
        self._draft.footer += [*self._closing, *declarations.footer]
        return self._draft.finish_at(decisions[-1].name)

    def _read_headers(self) -> list[Header]:
        """Give every result its name, and then check what the columns test."""
        names, sheet = self._names, self._declarations.sheet
        several = len(self._tables) > 1
        for declared in self._declarations.decisions:
            if sheet and declared.name and several:
                names.give(declared.name, sheet, declared.cells["target"], is_target=True)
            for name, (_, cell) in declared.outputs.items():
                assert sheet is not None
                names.give(name, sheet, cell)
        for formula in self._formulas:
            names.give(formula.name, formula.sheet, formula.name_cell)
        target = None if several else self._draft.source.target
        headers = [Header(own, declared, names, target) for own, declared in self._tables]
        for header in headers:
            self._name_results(header, is_named=several and "target" in header.declared.cells)
        for header in headers:
            if not names.are_declared:
                names.mention(header.attributes.values())
            header.check_inputs()
        if several or self._formulas or any(header.declared.outputs for header in headers):
            self._mistakes.raise_any()
        return headers

    def _name_results(self, header: Header, *, is_named: bool) -> None:
        sheet, declared = header.sheet, header.declared
        heading = header.cells[header.column_of[Heading.CLASS]]
        if not is_named:
            self._names.give(header.target, sheet, heading, is_target=True)
        if declared not in self._declarations.decisions:
            self._draft.source.note(
                sheet.place(heading),
                f"{quote(header.target)} is read as a new decision, under the policy "
                f"`{header.policy}`; the last `target` on the sheet {SheetName.DECLARATIONS} "
                "stays the main one",
            )
        for name, column in header.outputs.items():
            if name not in declared.outputs:
                self._names.give(name, sheet, header.cells[column])
        for name, (_, cell) in declared.outputs.items():
            if name not in header.outputs and self._declarations.sheet:
                self._declarations.sheet.report(
                    cell,
                    f"the output {quote(name)} has no column on the sheet {quote(sheet.title)}",
                    f"head one {quote(f'{Heading.OUTPUT} {name}')} there, or delete this row",
                )

    def _read_formulas(self, decisions: Sequence[DecisionSheet]) -> dict[str, Let]:
        """Those of the sheet of formulas, of the headings and of the answers."""
        before = len(self._mistakes)
        model = parse_cells(self._names, self._formulas, [own.text for own in decisions])
        if len(self._mistakes) > before:
            self._mistakes.raise_any()
        lets = {own.name: own for own in (model.steps if model else ()) if isinstance(own, Let)}
        self._names.results |= {name: let.gives[0] for name, let in lets.items()}
        return lets

    def _read_conditions(self, decisions: Sequence[DecisionSheet]) -> None:
        declarations, columns = self._declarations, self._names.columns
        is_format_1 = bool(declarations.sheet and self._roles.guide) and not declarations.format
        for decision in decisions:
            as_dmn = decision.header.hit_policy is not None and not declarations.attributes
            decision.rules.read(is_format_1=is_format_1, as_dmn=as_dmn)
        model = parse_cells(self._names, self._formulas, [own.text for own in decisions])
        for attribute in model.attributes if model else ():
            if columns.known(attribute.name) is None:
                columns.declared[attribute.name] = attribute

    def _add_steps(
        self, decisions: Sequence[DecisionSheet], lets: dict[str, Let]
    ) -> dict[str, DecisionDraft]:
        """In the order of a rule file: first the formulas that are listed after no decision."""
        following: dict[str | None, list[FormulaRow]] = {None: []}
        following |= {decision.name: [] for decision in decisions}
        for formula in self._formulas:
            following.get(formula.listed_after, following[None]).append(formula)

        def add_formulas(previous: str | None) -> None:
            for formula in following[previous]:
                let = lets[formula.name]
                comments = Comments((*formula.comments, *let.comments))
                self._draft.let(replace(let, comments=comments), formula.sheet.place(formula.cell))

        add_formulas(None)
        steps = {}
        for decision in decisions:
            steps[decision.name] = decision.add_to(self._draft, is_main=decision is decisions[-1])
            add_formulas(decision.name)
        return steps

    def _read_cases(
        self, decisions: Sequence[DecisionSheet], steps: dict[str, DecisionDraft]
    ) -> None:
        if self._roles.cases is None:
            return
        results = {name: ValueReader(name, own) for name, own in self._names.results.items()}
        for decision in decisions:
            if not decision.header.declared.target:
                results[decision.name] = ValueReader(decision.name)
        table = CaseTable(self._roles.cases, self._names, [own.name for own in decisions], results)
        self._closing += table.read()
        for name, step in steps.items():
            step.expectations += table.cases[name]
