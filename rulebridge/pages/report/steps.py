"""The steps of a rule base, and its test cases, as a page shows them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rulebridge.analysis.logic.chain import flat_decision
from rulebridge.language.printer import print_definition
from rulebridge.model import Expectation, Kind, Let, Model, Result, Value
from rulebridge.model.derived import written_names
from rulebridge.pages.report.figures import Figures
from rulebridge.runtime import Decisions
from rulebridge.runtime.steps import Steps
from rulebridge.tables.columns import missing_in


@dataclass(frozen=True)
class DecisionPart:
    #: A flat model.
    model: Model
    figures: Figures
    #: Each class's place among the colours.
    rank: Mapping[Value, int]
    #: Its place among the decisions of the file, or None for the main one.
    place: int | None

    @property
    def name(self) -> str:
        return str(self.model.name)

    @property
    def anchor(self) -> str:
        return "rules" if self.place is None else f"decision-{self.place}"

    def rule_anchor(self, position: int) -> str:
        return f"rule-{position}" if self.place is None else f"rule-{self.place}-{position}"


def decision_parts(
    model: Model, figures: Figures, rank: Mapping[Value, int], run: Steps | None
) -> dict[str, DecisionPart]:
    """By name, in the order of the file. `figures` and `rank` are those of the main decision."""
    parts = {}
    for place, decision in enumerate(model.decisions[:-1]):
        flat = flat_decision(model, decision.name)
        own = Figures.stored(flat)
        if run is not None:
            own = Figures.covered(flat, run, figures.table_rows or 0, figures.scores)
        ranks = {label: index for index, label in enumerate(flat.target.classes)}
        parts[decision.name] = DecisionPart(flat, own, ranks, place)
    return parts | {model.name: DecisionPart(model.flat, figures, rank, None)}


@dataclass(frozen=True)
class LetPart:
    let: Let
    text: str
    #: The rows of the table in which it is missing, and in which a boolean is true.
    missing: int | None = None
    true: int | None = None


def let_parts(model: Model, run: Steps | None) -> Iterator[LetPart]:
    for let in model.steps:
        if not isinstance(let, Let):
            continue
        missing = true = None
        if run is not None:
            column = run.results[let.name]
            missing = int(np.count_nonzero(missing_in(column)))
            if let.kind is Kind.BOOLEAN:
                true = int(np.count_nonzero(column.recoded((True,)).codes == 0))
        yield LetPart(let, print_definition(let, model.needs_quotes), missing, true)


def users_of(model: Model) -> dict[str, list[str]]:
    """For each input, the steps that name it."""
    users: dict[str, list[str]] = {name: [] for name in model.inputs}
    for step in (*model.steps, model):
        for name in written_names(step.uses):
            if name in users and (name == step.name or name not in model.chain.results):
                users[name].append(step.name)
    return users


@dataclass(frozen=True)
class TestCase:
    expectation: Expectation
    expected: Mapping[str, Result]
    given: Mapping[str, Result]
    #: The names of the main decision's rules that answer it.
    rules: Sequence[str]

    @property
    def passes(self) -> bool:
        return self.expected == self.given


def cases_of(model: Model) -> list[TestCase]:
    lines = [(line, own.expected(line)) for own in model.decisions for line in own.expectations]
    if not lines:
        return []
    decisions = Decisions.of_rows(model, [dict(line.row) for line, _ in lines])
    values = {str(name): own for name, own in decisions.values().items()}
    cases = []
    for row, ((line, expected), by) in enumerate(zip(lines, decisions.names(), strict=True)):
        given = {name: values[name][row] for name in expected}
        rules = by if isinstance(by, list) else [by] if isinstance(by, str) else []
        cases.append(TestCase(line, expected, given, rules if model.name in expected else []))
    return cases
