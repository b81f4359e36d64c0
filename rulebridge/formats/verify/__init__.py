"""`verify`: run an export in its real engine, and compare it with the evaluator."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from rulebridge._support import files
from rulebridge._support.diagnostics import RulebridgeError, choose, log, quote, require_text
from rulebridge._support.validation import require_whole
from rulebridge.analysis.cases import cases_for
from rulebridge.analysis.cases.case import Case, fitted
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.formats import ENGINES, READABLE, reading, target_of
from rulebridge.formats.reading import Source
from rulebridge.formats.running import find
from rulebridge.formats.sql.writer import DEFAULT_DIALECT, DIALECTS, dialect_of
from rulebridge.formats.verify.comparison import Comparison, Data, Loading
from rulebridge.formats.verify.report import Mismatch, Verification
from rulebridge.model import Domain, Model
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.tables.frames import Table
from rulebridge.tables.table_file import OpenTable

__all__ = ["Mismatch", "Verification", "verify"]

_LARGEST_FILE = 200 * 10**6


def verify(
    rules: RuleSet,
    to: str | None = None,
    *,
    data: Table | OpenTable | None = None,
    file: files.PathLike | None = None,
    engine: str | None = None,
    cases: int = 20_000,
    **options: Any,
) -> Verification:
    """Run `rules.export(to, **options)` in its engine, and compare its answers with `predict`.

    The rows are at most `cases` that are built from the rules, and those of `data`. `file` names a
    deployed file to check in place of a fresh export. That RUNS the file, with your permissions.
    Its suffix can stand for `to`.
    """
    model = model_of(rules)
    require_whole("cases", cases, least=1)
    require_text(engine=engine)
    to = to or target_of(file)
    choose(to, ENGINES, "export target with an engine")
    assert to is not None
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
    table = Data.of(model, data) if data is not None else None
    with find(to, engine) as running:
        built = cases_for(model, cases)
        source = Source(str(file), code, dialect=engine if to == "sql" else None)
        own = [] if file is None else deployed_cases(model, source, to, cases)
        comparison = Comparison(model, running, code, same_names=file is None)
        rows, cleaned = 0, {}
        try:
            tried = comparison.run(chain(built.cases, own))
            if table is not None:
                running.check_beside(model, code, table.names)
                loading = Loading(table, running)
                rows = comparison.run(loading.cases())
                cleaned = loading.cleaned
        except RulebridgeError as error:
            raise type(error)(f"{file}: {error}") if file is not None else error from None
    return Verification(
        running.title,
        None if file is None else str(file),
        tried,
        rows,
        comparison.skipped,
        built.complete,
        tuple(name for name in model.names[: len(model.rules)] if name not in comparison.reached),
        tuple(sorted(comparison.mismatches, key=lambda each: each.differs_in != "class")),
        model.has_probabilities,
        tuple(cleaned.values()),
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


def deployed_cases(model: Model, source: reading.Source, format: str, limit: int) -> list[Case]:
    """There are none if the file cannot be imported. The engine is the judge either way."""
    if format not in READABLE:
        return []
    muted = logging.Filter("nothing")
    log.addFilter(muted)
    try:
        other = reading.read(replace(source, columns=model.attribute), format)
    except RulebridgeError as error:
        # One run cannot show that the answer depends on how the engine breaks a tie.
        if any(each.code == "ambiguous" for each in getattr(error, "diagnostics", ())):
            raise
        return []
    finally:
        log.removeFilter(muted)
    domains = {attribute.name: attribute.domain for attribute in model.attributes}
    if any(own not in (domains.get(name), Domain.ANY) for name, own in other.inputs.items()):
        return []
    return [Case(fitted(c.row, domains), c.purpose) for c in _cases(model, other, limit)]


def _cases(model: Model, other: Model, limit: int) -> Iterator[Case]:
    if not (model.policy.is_graded or other.policy.is_graded):
        contrast = Contrast(model, other)
        if (row := contrast.space.example([contrast.differ])) is not None:
            yield Case(row, "a row on which the file's rules differ")
        if not contrast.circuit.undecided:
            return
    if other != model:
        for case in cases_for(other, limit).cases:
            yield Case(case.row, f"in the file, {case.purpose}")
