"""`verify`: run an export in its real engine, and compare it with the evaluator."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from rulebridge._support import files
from rulebridge._support.diagnostics import RulebridgeError, choose, muted, quote, require_text
from rulebridge._support.validation import require_whole
from rulebridge.analysis.cases import cases_for
from rulebridge.analysis.cases.case import Case, fitted
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.formats import ENGINES, READABLE, reading, target_of
from rulebridge.formats.dmn.decimals import computes
from rulebridge.formats.reading import Source
from rulebridge.formats.running import Engine, find
from rulebridge.formats.sql.vocabulary import dialect_of
from rulebridge.formats.sql.writer import DEFAULT_DIALECT, DIALECTS
from rulebridge.formats.verify.comparison import Comparison, TableCases
from rulebridge.formats.verify.report import Mismatch, Verification
from rulebridge.formats.writing import with_reasons_if_asked
from rulebridge.model import Domain, Model
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.tables.frames import Table
from rulebridge.tables.table_file import OpenTable

__all__ = ["Mismatch", "Verification", "verify"]

_LARGEST_FILE = 200 * 10**6
#: So many cases show which steps a deployed file gives, even if it fails on some.
_TRIAL_CASES = 40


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
    """Run `rules.export(to, **options)` in its engine, and compare its answers with `decide`.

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
    # A deployed query has its table already.
    model, options = with_reasons_if_asked(model, to if file is None else None, options)
    if file is None:
        code = RuleSet(model).export(to, **options)
    else:
        for name in options:
            if (to, name) != ("sql", "dialect"):
                message = f"{quote(name)} has no effect on a deployed file"
                raise RulebridgeError(message, "leave it out")
        code = files.read_text(file, limit=_LARGEST_FILE, advice="save it with the encoding UTF-8")
        code = code.removeprefix("\ufeff")
    if to == "sql":
        engine = _database(options.get("dialect") or dialect_of(code) or DEFAULT_DIALECT, engine)
    table = None if data is None else TableCases(model, data)
    with find(to, engine) as running:
        source = Source(str(file), code, dialect=engine if to == "sql" else None)
        imported = None if file is None else _imported(model, source, to)
        owed = _owed(model, to, options)
        in_decimals = to == "dmn" and computes(model)
        try:
            if owed and imported is not None:
                internal = _internal_steps(model, imported, running, code)
                owed = [name for name in owed if str(name) not in internal]
            built = cases_for(model, cases, owed)
            from_file = [] if imported is None else _deployed_cases(model, imported, cases)
            comparison = Comparison(
                model, running, code, same_names=file is None, owed=owed, in_decimals=in_decimals
            )
            cases_run, rows_run = comparison.run(chain(built.cases, from_file)), 0
            drifting_cases = len(comparison.drifts or ())
            if table is not None:
                running.check_beside(model, code, table.names)
                rows_run = comparison.run(table.cases(running))
        except RulebridgeError as error:
            if file is None:
                raise
            raise type(error)(f"{file}: {error}") from None
    compared = {model.name, *comparison.compared}
    return Verification(
        engine=running.title,
        file=None if file is None else str(file),
        cases=cases_run,
        rows=rows_run,
        skipped=comparison.skipped,
        complete=built.complete,
        unreached=tuple(_unreached(model, comparison.reached)),
        mismatches=tuple(sorted(comparison.mismatches, key=lambda m: not m.changes_a_value)),
        has_probabilities=model.has_probabilities or not model.picks_a_class,
        cleaned=() if table is None else tuple(table.cleaned.values()),
        uncompared=tuple(str(name) for name in model.chain.results if str(name) not in compared),
        unmet=built.unmet,
        hidden=built.hidden,
        drifts=None if comparison.drifts is None else tuple(comparison.drifts),
        drifting_rows=len(comparison.drifts or ()) - drifting_cases,
    )


def _owed(model: Model, to: str, options: Mapping[str, Any]) -> list[str]:
    """The keys of the results that the export must give beside its answer."""
    if model.is_classifier:
        return []
    if to != "sql":
        return model.chain.results
    if options.get("steps"):
        return [name for name in model.chain.results if name != model.chain.main.name]
    return [output.name for output in model.outputs] if options.get("table") else []


def _internal_steps(model: Model, imported: Model, engine: Engine, code: str) -> set[str]:
    """The steps that a deployed file has but does not give, such as a named threshold."""
    trial = Comparison(model, engine, code, same_names=False, owed=())
    trial.run(iter(cases_for(model, _TRIAL_CASES).cases))
    return set(map(str, imported.chain.results)) - trial.compared


def _unreached(model: Model, reached: set[tuple[str, str]]) -> Iterator[str]:
    """Where there are several decisions, a rule is named like `score.r2`."""
    for decision in model.decisions:
        for name in decision.names[: len(decision.rules)]:
            if (decision.name, name) not in reached:
                yield f"{decision.name}.{name}" if len(model.decisions) > 1 else name


def _database(dialect: str, engine: str | None) -> str:
    writer = choose(dialect, DIALECTS, "SQL dialect")
    if not writer.tested:
        raise RulebridgeError(
            f"there is no engine here that runs {writer.language}",
            "run the export there on some of your rows, and compare that with `predict`",
        )
    if engine not in (None, dialect):
        raise RulebridgeError(
            f"the engine {quote(engine)} does not run {writer.language}", "leave it out"
        )
    return dialect


def _imported(model: Model, source: Source, format: str) -> Model | None:
    """A deployed file's own rules, if it can be imported."""
    if format not in READABLE:
        return None
    try:
        # The import's notes would confuse, since only the engine's answers count.
        with muted():
            return reading.read(replace(source, columns=model.attribute), format)
    except RulebridgeError as error:
        # One run cannot show that the answer depends on how the engine breaks a tie.
        if any(each.code == "ambiguous" for each in getattr(error, "diagnostics", ())):
            raise
        return None


def _deployed_cases(model: Model, other: Model, limit: int) -> list[Case]:
    """Cases from a deployed file's own rules, for what only it has."""
    domains = {attribute.name: attribute.domain for attribute in model.attributes}
    if any(domain not in (domains.get(name), Domain.ANY) for name, domain in other.inputs.items()):
        return []
    return [Case(fitted(c.row, domains), c.purpose) for c in _differing(model, other, limit)]


def _differing(model: Model, other: Model, limit: int) -> Iterator[Case]:
    """A row on which the two differ or, where the solver cannot tell, the cases of `other`."""
    if all(each.is_classifier and not each.policy.is_graded for each in (model, other)):
        contrast = Contrast(model, other)
        if (row := contrast.space.example([contrast.differ])) is not None:
            yield Case(row, "a row on which the file's rules differ")
        if not contrast.circuit.undecided:
            return
    if other != model:
        for case in cases_for(other, limit).cases:
            yield Case(case.row, f"in the file, {case.purpose}")
