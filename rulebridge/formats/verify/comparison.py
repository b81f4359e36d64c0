"""Running cases in an engine, and holding its answers against the evaluator's."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from rulebridge._support.diagnostics import count, log
from rulebridge.analysis.cases.case import Case
from rulebridge.formats.running import Answer, Engine
from rulebridge.formats.verify.report import Mismatch
from rulebridge.language import print_condition
from rulebridge.model import Model, Value
from rulebridge.runtime import Decisions

_BATCH = 20_000


class Comparison:
    """Where rules have been added or removed, a deployed file rightly has other names for them."""

    def __init__(self, model: Model, engine: Engine, code: str, *, same_names: bool) -> None:
        self._model, self._engine, self._code, self._same_names = model, engine, code, same_names
        self.mismatches: list[Mismatch] = []
        self.reached: set[str | None] = set()
        self.skipped = 0
        self._shares = False

    def run(self, cases: Iterator[Case]) -> int:
        done = 0
        while batch := list(islice(cases, _BATCH)):
            held = [
                case for case in batch if all(map(self._takes, (case.held or case.row).values()))
            ]
            self.skipped += len(batch) - len(held)
            done += len(held)
            log.info(f"running {count(done, 'row')} in {self._engine.title}")
            self._compare(held)
        return done

    def _takes(self, value: Value | None) -> bool:
        return value is None or value != value or value == "" or self._engine.takes(value)

    def _compare(self, cases: Sequence[Case]) -> None:
        model, rows = self._model, [case.row for case in cases]
        decisions = Decisions.of_rows(model, rows)
        answers = self._engine.run(model, self._code, [case.held or case.row for case in cases])
        # Code that gives probabilities for some rows owes them for all.
        self._shares |= model.has_probabilities and any(each.probabilities for each in answers)
        outcomes = [*zip(model.outcomes, model.names, strict=True), (None, None)]
        for case, position, shares, actual in zip(
            cases,
            decisions.positions.tolist(),
            _probabilities(decisions),
            answers,
            strict=True,
        ):
            outcome, name = outcomes[position]
            self.reached.add(name)
            expected = Answer() if outcome is None else Answer(outcome.label, name, shares)
            if differs_in := self._difference(expected, actual):
                is_rule = position < len(model.rules)
                text = print_condition(model.rules[position].condition) if is_rule else None
                row = dict.fromkeys(model.inputs) | dict(case.row)
                self.mismatches.append(
                    Mismatch(row, case.purpose, differs_in, expected, actual, text)
                )

    def _difference(self, expected: Answer, actual: Answer) -> str | None:
        same_type = isinstance(actual.label, bool) == isinstance(expected.label, bool)
        if actual.error is not None or actual.label != expected.label or not same_type:
            return "class"
        if self._same_names and actual.rule not in (None, expected.rule):
            return "rule"
        right, given = expected.probabilities or {}, actual.probabilities or {}
        for label in right.keys() | given.keys() if self._shares else ():
            if not math.isclose(given.get(label, 0), right.get(label, 0), abs_tol=1e-9):
                return "probabilities"
        return None


def _probabilities(decisions: Decisions) -> Sequence[dict[Value, float] | None]:
    """Each row's, by class, if the rules have any."""
    if not decisions.model.has_probabilities:
        return [None] * len(decisions.index)
    classes, rows = decisions.model.target.classes, decisions.probabilities().to_numpy().tolist()
    return [dict(zip(classes, row, strict=True)) for row in rows]
