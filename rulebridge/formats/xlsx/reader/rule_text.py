"""The cells that hold rule text: formulas, and conditions that are more than values and bounds.

They are put together as one rule file, with the workbook's declarations. The parser of rule text
reads that, and each of its mistakes is reported at the cell that it comes from.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate

from rulebridge._support.diagnostics import Diagnostic, RuleTextError, quote
from rulebridge.formats.xlsx import SheetName
from rulebridge.formats.xlsx.reader.formulas import FormulaRow
from rulebridge.formats.xlsx.reader.names import Names
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell
from rulebridge.formats.xlsx.reader.syntax import checked_head
from rulebridge.language import parse_model
from rulebridge.language.printer import Statement, print_statement
from rulebridge.language.spelling import read, spell
from rulebridge.model import (
    Aim,
    Attribute,
    Decision,
    Domain,
    Model,
    Output,
    Policy,
    Probability,
    Rule,
    Target,
    Value,
)

_SAMPLE_VALUES: dict[Domain, Value] = {
    Domain.NUMBER: 0,
    Domain.TEXT: "a",
    Domain.BOOLEAN: True,
    Domain.DATE: date.min,
}
#: The condition of a rule that is there only for its answer.
_ANY_CONDITION = "0 + 0 = 0"
_BLANK = Model(Target("class", ()), (), attributes=())


@dataclass(frozen=True)
class _Line:
    text: str
    #: Where a mistake in it is reported.
    sheet: Sheet
    cell: SheetCell
    decision: str | None = None


class DecisionText:
    """The cells of one decision. Each comes with a function that will be given its meaning."""

    def __init__(
        self, sheet: Sheet, heading: SheetCell, policy: Policy, gives: Sequence[Attribute]
    ) -> None:
        """`gives` has the target, and then the outputs."""
        target, *outputs = gives
        self.name, self._sheet, self._heading = target.name, sheet, heading
        declared = Target(target.name, target.values, target.kind)
        statements: list[Statement] = [declared, policy, *map(Output, outputs)]
        self.opening = self.line("\n".join(print_statement(own, _BLANK) for own in statements))
        self.any_answer = spell(next(iter(target.values), 0), quoted=True)
        self.lines: list[_Line] = []
        self.probability: Probability | None = None
        self.aim: Aim | None = None
        self._takers: list[Callable[[Rule], None]] = []

    def line(self, text: str, cell: SheetCell | None = None) -> _Line:
        return _Line(text, self._sheet, cell or self._heading, self.name)

    def condition(
        self, cell: SheetCell, take: Callable[[Rule], None], text: str, *, is_graded: bool = False
    ) -> None:
        head = checked_head(text, is_graded=is_graded)
        self.lines.append(self.line(f"{head} then {self.any_answer}", cell))
        self._takers.append(take)

    def value(self, cell: SheetCell, take: Callable[[Value], None], name: str, text: str) -> None:
        """A formula for the target or for an output."""
        is_target = name == self.name
        answer = text if is_target else f"{self.any_answer} with {spell(name)} = {text}"
        self.lines.append(self.line(f"if {_ANY_CONDITION} then {answer}", cell))
        self._takers.append(lambda rule: take(rule.label if is_target else rule.outputs[0][1]))

    def setting(self, sheet: Sheet, cell: SheetCell, statement: str) -> None:
        """A `probability` or an `aim` line, from the sheet of declarations."""
        self.lines.append(_Line(statement, sheet, cell, self.name))

    def hand_out(self, parsed: Decision) -> None:
        own = parsed.rules[len(parsed.rules) - len(self._takers) :]
        for take, rule in zip(self._takers, own, strict=True):
            take(rule)
        self.probability = parsed.probability or self.probability
        self.aim = parsed.aim or self.aim
        self.lines, self._takers = [], []


def parse_cells(
    names: Names, formulas: Sequence[FormulaRow], decisions: Sequence[DecisionText]
) -> Model | None:
    """Read the formulas, and the cells that the decisions have gathered since the last call.

    Return None if there are no such cells, or after a mistake.
    """
    if not (formulas or any(decision.lines for decision in decisions)):
        return None
    lines = [_Line(f"let {spell(own.name)} = {own.text}", own.sheet, own.cell) for own in formulas]
    for decision in decisions:
        lines.append(decision.opening)
        if decision is decisions[0]:
            lines.append(decision.line("\n".join(_attribute_lines(names, decision.any_answer))))
        lines += decision.lines
    text = "".join(f"{line.text}\n" for line in lines)
    try:
        model = parse_model(text, rules_needed=False)
    except RuleTextError as error:
        ends = list(accumulate(len(line.text) + 1 for line in lines))
        for mistake in error.diagnostics:
            line = lines[min(bisect_right(ends, mistake.span.start), len(lines) - 1)]
            token = text[mistake.span.start : mistake.span.end]
            line.sheet.report(line.cell, *_reworded(mistake, token, names, line.decision))
        return None
    for decision, parsed in zip(decisions, model.decisions, strict=True):
        decision.hand_out(parsed)
    return model


def _attribute_lines(names: Names, any_answer: str) -> Iterator[str]:
    for attribute in names.columns.all_known().values():
        if names.are_open:
            # A rule gives an attribute its type too, and still leaves room for others.
            sample = spell(_SAMPLE_VALUES[attribute.domain], quoted=True)
            yield f"if {spell(attribute.name)} = {sample} then {any_answer}"
        elif attribute.name in names.columns.declared or attribute.name not in names.results:
            yield print_statement(attribute, _BLANK)


def _reworded(
    mistake: Diagnostic, token: str, names: Names, decision: str | None
) -> tuple[str, str]:
    """The message and the hint, for someone who sees sheets and not lines."""
    if mistake.code == "unknown-column":
        return names.unknown(str(read(token)), decision)
    is_stray_word = token.isidentifier() and mistake.message.endswith(f"{quote(token)} is text")
    if is_stray_word and re.search("holds a (number|date),", mistake.message):
        return names.unknown(token, decision)
    help = re.sub(
        r"goes on (?:its own|the)(?: `target`)? line.* first",
        f"goes on the sheet {SheetName.DECLARATIONS} first",
        mistake.help,
    )
    return mistake.message, help
