"""`verify`: run an export in its real engine, and compare it with the evaluator."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from rulebridge import engines, files
from rulebridge.ast import Model, Value
from rulebridge.diagnostics import RulebridgeError, choose, count, log, quote, require_text
from rulebridge.engines import Answer, Engine
from rulebridge.evaluation import Decisions
from rulebridge.exporters.sql import DEFAULT_DIALECT, DIALECTS, dialect_of
from rulebridge.options import require_whole
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.tables.frames import Table, as_frame
from rulebridge.tables.places import name_row
from rulebridge.text import print_condition
from rulebridge.verification.case import Case
from rulebridge.verification.cases import cases_for
from rulebridge.verification.report import Mismatch, Verification

__all__ = ["Mismatch", "Verification", "verify"]

_BATCH = 20_000
_LARGEST_FILE = 200 * 10**6


def verify(
    rules: RuleSet,
    to: str,
    *,
    data: Table | None = None,
    file: files.PathLike | None = None,
    engine: str | None = None,
    cases: int = 20_000,
    **options: Any,
) -> Verification:
    """Run `rules.export(to, **options)` in its engine, and compare its answers with `predict`.

    The rows are at most `cases` that are built from the rules, and those of `data`. `file` names a
    deployed file to check in place of a fresh export. That RUNS the file, with your permissions.
    """
    model = model_of(rules)
    require_whole("cases", cases, least=1)
    require_text(engine=engine)
    choose(to, engines.ENGINES, "export target with an engine")
    if engine in DIALECTS and to == "sql":
        options.setdefault("dialect", engine)
    if file is None:
        code = rules.export(to, **options)
    else:
        if idle := [name for name in options if name != "dialect" or to != "sql"]:
            raise RulebridgeError(
                f"{quote(idle[0])} has no effect on a deployed file", "leave it out"
            )
        code = files.read_text(file, limit=_LARGEST_FILE, advice="save it with the encoding UTF-8")
        code = code.removeprefix("\ufeff")
    if to == "sql":
        engine = _database(options.get("dialect") or dialect_of(code) or DEFAULT_DIALECT, engine)
    given = () if data is None else _rows(Decisions.of(model, as_frame(data, model.inputs)))
    with engines.find(to, engine) as running:
        built = cases_for(model, cases)
        comparison = _Comparison(model, running, code, same_names=file is None)
        try:
            counts = comparison.run(iter(built.cases)), comparison.run(iter(given))
        except RulebridgeError as error:
            raise type(error)(f"{file}: {error}") if file is not None else error from None
    return Verification(
        running.title,
        None if file is None else str(file),
        *counts,
        comparison.skipped,
        built.complete,
        tuple(name for name in model.names[: len(model.rules)] if name not in comparison.reached),
        tuple(sorted(comparison.mismatches, key=lambda each: each.differs_in != "class")),
    )


def _database(dialect: str, engine: str | None) -> str:
    if not (writer := choose(dialect, DIALECTS, "SQL dialect")).tested:
        raise RulebridgeError(
            f"there is no engine here that runs {writer.language}",
            "run the export there on some of your rows, and compare that with `predict`",
        )
    if engine not in (None, dialect):
        raise RulebridgeError(
            f"the engine {quote(engine)} does not run {writer.language}", "leave it out"
        )
    return dialect


def _rows(decisions: Decisions) -> Iterator[Case]:
    for label, row in zip(decisions.index, decisions.rows(), strict=True):
        yield Case(row, f"{name_row(decisions.index, label)} of the data")


class _Comparison:
    """Where rules have been added or removed, a deployed file rightly has other names for them."""

    def __init__(self, model: Model, engine: Engine, code: str, *, same_names: bool) -> None:
        self._model, self._engine, self._code, self._same_names = model, engine, code, same_names
        self.mismatches: list[Mismatch] = []
        self.reached: set[str | None] = set()
        self.skipped = 0

    def run(self, cases: Iterator[Case]) -> int:
        done = 0
        while batch := list(islice(cases, _BATCH)):
            held = [case for case in batch if all(map(self._takes, case.row.values()))]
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
        outcomes = [*zip(model.outcomes, model.names, strict=True), (None, None)]
        for case, position, shares, actual in zip(
            cases,
            decisions.positions.tolist(),
            decisions.probabilities().to_numpy().tolist(),
            self._engine.run(model, self._code, rows),
            strict=True,
        ):
            outcome, name = outcomes[position]
            self.reached.add(name)
            by_class = dict(zip(model.target.classes, shares, strict=True))
            expected = Answer() if outcome is None else Answer(outcome.label, name, by_class)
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
        right = expected.probabilities or {}
        for label, share in (actual.probabilities or {}).items():
            if not math.isclose(share, right.get(label, 0), abs_tol=1e-9):
                return "probabilities"
        return None
