"""HTML pages for the people who approve rules. Each is one file that works offline.

A page gets passed around. So it takes only counts from a table, unless it is asked for rows.
"""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from rulebridge._support import files
from rulebridge._support.colours import class_colours
from rulebridge._support.controls import visible
from rulebridge._support.diagnostics import RulebridgeError, log, quote, require_text
from rulebridge._support.templating import render, render_html
from rulebridge._support.validation import require_flag, require_whole
from rulebridge._support.wording import amount, percent
from rulebridge.analysis.check import check
from rulebridge.analysis.check.findings import Finding
from rulebridge.analysis.diff import diff, in_types_of
from rulebridge.analysis.diff.difference import Difference
from rulebridge.analysis.diff.effect import column_of_outcomes
from rulebridge.language.printer import print_condition, print_statement
from rulebridge.language.spelling import spell
from rulebridge.model import (
    ALL,
    CLOSEST,
    FIRST,
    SUM,
    VOTE,
    Attribute,
    Decision,
    Like,
    Model,
    Rule,
    Support,
    Value,
    tests_in,
)
from rulebridge.model.privacy import without_private_values
from rulebridge.pages.overview import print_outputs, settings_of
from rulebridge.pages.pictures.steps import steps_svg
from rulebridge.pages.report import wording
from rulebridge.pages.report.edits import compared, edited_rules, without_exemplars
from rulebridge.pages.report.figures import Figures, flipped_rows, wrong_rows
from rulebridge.pages.report.form import CaseForm
from rulebridge.pages.report.performance import Performance
from rulebridge.pages.report.steps import cases_of, decision_parts, let_parts, users_of
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.runtime import Decisions, Evaluation, evaluate
from rulebridge.runtime.comparison import Comparison
from rulebridge.runtime.steps import Steps, run_steps
from rulebridge.tables.frames import Table, as_frame

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST, SUM, ALL), whole_bases=True)


@dataclass(frozen=True)
class Request:
    """The options that `report` and `diff_report` share."""

    target: str | None
    samples: int
    exemplars: bool
    title: str | None
    effort: float
    positive: Value | None = None
    #: Whether the page may name a positive outcome that the rules do not know.
    names_outcome: bool = False

    def __post_init__(self) -> None:
        require_text(target=self.target, title=self.title)
        require_whole("samples", self.samples, least=0)
        require_flag("exemplars", self.exemplars)

    def on(self, frame: pd.DataFrame | None, models: Sequence[Model]) -> "Request":
        """With the column of true outcomes as `target`, if the table has one."""
        if frame is not None:
            is_asked = self.target is not None or self.positive is not None or self.samples > 0
            target = column_of_outcomes(list(models), frame, self.target)
            return replace(self, target=target, names_outcome=is_asked)
        given = {"samples": self.samples or None, "target": self.target, "positive": self.positive}
        for option in (name for name, value in given.items() if value is not None):
            raise RulebridgeError(f"`{option}` needs a table", "give one with `--data`")
        return self

    def withholds(self, models: Sequence[Model]) -> bool:
        """Whether exemplars stay out. Those of rules with counts are taken for rows of a table."""
        counted = any(outcome.counts for own in _decisions(models) for outcome in own.outcomes)
        return counted and _has_exemplars(models) and not self.exemplars


def _is_exemplar(rule: Rule) -> bool:
    return isinstance(rule.condition, Like) and rule.condition.exemplar


def _has_exemplars(models: Sequence[Model]) -> bool:
    return any(_is_exemplar(rule) for own in _decisions(models) for rule in own.rules)


def _decisions(models: Sequence[Model]) -> list[Decision]:
    return [decision for model in models for decision in model.decisions]


def check_page(output: files.PathLike | None, *inputs: object) -> None:
    """A slip in the arguments must not put a page in the place of rules or a table."""
    if output is None:
        return
    files.check_output(output, *(each for each in inputs if isinstance(each, str | Path)))
    if Path(output).suffix.lower() not in ("", ".html", ".htm"):
        raise RulebridgeError(
            f"a page is HTML, so it cannot be written to {output}",
            "name a .html file; a browser prints that as a PDF",
        )


def _written(page: str, output: files.PathLike | None) -> str:
    if output is not None:
        files.replace(output, page.encode())
    return page


def report(
    rules: RuleSet,
    data: Table | None = None,
    *,
    target: str | None = None,
    positive: Value | None = None,
    samples: int = 0,
    exemplars: bool = False,
    title: str | None = None,
    effort: float = 1,
    output: files.PathLike | None = None,
) -> str:
    """One HTML page with the rules, their record, `check`'s findings and a form to try a case.

    The figures are those of `data`, whose true classes are in the column `target`, or else the
    counts in the rules. `positive` is the outcome whose rate and curves are shown.

    The page holds no cell of `data`, unless `samples` asks for so many of the
    rows that each rule gets wrong. Learned exemplars are rows too, so they and the form that runs
    them stay out without `exemplars`. `effort` is that of `check`. `output` names a file for it.
    """
    check_page(output, data)
    model = without_private_values(model_of(rules))
    frame = None if data is None else as_frame(data, model)
    request = Request(target, samples, exemplars, title, effort, positive).on(frame, [model])
    wrong = {}
    if samples and frame is not None:
        model.require_one_class("wrong rows to show")
        if request.target is None:
            raise RulebridgeError(
                f"the table has no column {quote(model.target.name)} to tell which rows are wrong",
                "name the column of true classes with `--target`",
            )
        wrong = wrong_rows(model, frame, request.target, samples)
    context = _template_context([model], rules, frame, request)
    return _written(render_html("report/page.j2", **context, wrong=wrong), output)


def _template_context(
    models: Sequence[Model],
    rules: RuleSet,
    frame: pd.DataFrame | None,
    request: Request,
    comparison: Comparison | None = None,
) -> dict[str, Any]:
    """What the templates show of `rules`. The form runs all `models`, of which theirs is last."""
    for each in models:
        _SUPPORT.require(each, "`report`")
    if withheld := request.withholds(models):
        log.warning(
            "left out the exemplars, which are rows of a table, and the form that runs them; "
            "`--exemplars` puts them in"
        )
    model, form = models[-1], CaseForm(models, runs=not withheld)
    figures, run = _figures(model, frame, request)
    findings = check(RuleSet(model, str(rules)), frame, effort=request.effort)
    remarks, notes = _shown(findings, model, request), _shown(findings.notes, model, request)
    about = defaultdict(list)
    for index, finding in enumerate(remarks):
        about[finding.decision or model.name, finding.rule].append(index)
    colours = class_colours(dict.fromkeys(c for m in reversed(models) for c in m.target.classes))
    rank = {label: rank for rank, label in enumerate(colours)}
    decisions, lets = decision_parts(model, figures, rank, run), list(let_parts(model, run))
    links = {part.let.name: f"#let-{index}" for index, part in enumerate(lets)}
    links |= {
        own.name: f"#{part.anchor}" for part in decisions.values() for own in part.model.gives
    }
    uses: Counter[str] = Counter()
    for rule in model.rules:
        uses.update({test.attribute for test in tests_in(rule.condition)})
    scripts = [render("report/search.js.j2"), *form.scripts]
    return {
        "title": request.title,
        "model": model,
        "models": models,
        "decisions": decisions,
        "lets": lets,
        "graph": steps_svg(model, links) if model.steps else None,
        "settings_of": settings_of,
        "users": users_of(model),
        "palette": class_colours(range(max(len(part.rank) for part in decisions.values()))),
        "colours": colours,
        "rank": rank,
        "figures": figures,
        "positive_name": _positive_name(figures.scores, request),
        "performance": Performance.of(figures.scores, model, frame, comparison),
        "with_rows": bool(request.samples),
        "exemplars": _has_exemplars(models),
        "withheld": withheld,
        "is_exemplar": _is_exemplar,
        "findings": remarks,
        "notes": notes,
        "decided": findings.decided,
        "about": dict(about),
        "expected": cases_of(model),
        "uses": uses,
        "form": form,
        "scripts": scripts,
        "hashes": list(map(_hash, scripts)),
        "print_condition": print_condition,
        "print_statement": print_statement,
        "print_outputs": print_outputs,
        "declared": lambda attribute: _declared_type(attribute, model),
        "visible": visible,
        "amount": amount,
        "percent": percent,
        "say": wording,
    }


def _figures(
    model: Model, frame: pd.DataFrame | None, request: Request
) -> tuple[Figures, Steps | None]:
    """The main decision's figures, and what all steps give on the table if that is needed."""
    if frame is None:
        return Figures.stored(model.flat), None
    decisions, run, scores = Decisions.of(model, frame), None, None
    if request.target is not None:
        scores = evaluate(model.pruned, frame, request.target, request.positive)
    if not model.is_classifier:
        run = run_steps(model.chain, decisions.columns, len(frame), model.chain.results)
        if not model.picks_a_class:
            return Figures.covered(model.chain.main, run, len(frame), scores), run
    return Figures.measured(decisions, frame, scores), run


def _positive_name(scores: Evaluation | None, request: Request) -> str | None:
    """An outcome that is no class of the rules is a cell of the table."""
    if scores is None or scores.positive is None:
        return None
    if request.names_outcome or scores.positive in scores.model.target.classes:
        return wording.shown(scores.positive)
    return "the rarer outcome"


def _shown(findings: Iterable[Finding], model: Model, request: Request) -> list[Finding]:
    """The findings for the page. They quote no cell of the table, unless samples are asked for."""
    shown = []
    for finding in findings:
        # With a table, the page does not use the stored counts, so it is no flaw that they differ.
        if finding.code == "stale-counts":
            continue
        # Only this finding quotes the table. Witnesses are built by logic, or are `expect` lines.
        if finding.code == "unknown-value" and not request.samples:
            name = next(filter(finding.message.startswith, map(quote, model.inputs)))
            message = f"{name} has undeclared values in the data (not shown here)"
            finding = replace(finding, message=message)
        # In a rule base, the search for a witness tries the values of the exemplars.
        if not model.is_classifier and request.withholds([model]):
            finding = replace(finding, witness=None, raised=None)
        shown.append(finding)
    return shown


def _declared_type(attribute: Attribute, model: Model) -> str:
    return print_statement(attribute, model).removeprefix(f"attribute {spell(attribute.name)}: ")


def _hash(script: str) -> str:
    """How a Content-Security-Policy names a script that may run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def diff_report(
    old: RuleSet,
    new: RuleSet,
    data: Table | None = None,
    *,
    target: str | None = None,
    positive: Value | None = None,
    samples: int = 0,
    exemplars: bool = False,
    title: str | None = None,
    regions: int = 20,
    effort: float = 1,
    output: files.PathLike | None = None,
) -> str:
    """One HTML page for reviewing a change, with a form that tries a case on both rule sets.

    It holds no cell of `data`, unless `samples` asks for so many rows of each change of answer.
    The other options are those of `report` and `diff`.
    """
    check_page(output, data)
    request = Request(target, samples, exemplars, title, effort, positive)
    page, _ = review(old, new, data, request, regions)
    return _written(page, output)


def review(
    old: RuleSet, new: RuleSet, data: Table | None, request: Request, regions: int
) -> tuple[str, Difference]:
    """The page, and what `diff` gives."""
    given = _without_private_values(old), _without_private_values(new)
    old, new = given
    new = _in_types_of(old, new)
    old = _in_types_of(new, old)
    frame = None if data is None else as_frame(data, old.model, new.model)
    request = request.on(frame, [new.model, old.model])
    target, samples, effort = request.target, request.samples, request.effort
    shown = found = diff(
        *given, frame, target=target, positive=request.positive, regions=regions, effort=effort
    )
    if request.withholds([old.model, new.model]):
        shown = without_exemplars(found)
    elif frame is not None and found.witness is not None and not found.regions and not samples:
        # Where logic finds no region, the witness may be a row of the table.
        shown = replace(found, witness=diff(old, new, regions=regions, effort=effort).witness)
    comparison = None if found.effect is None else found.effect.comparison
    flipped = {}
    if samples and frame is not None:
        flipped = flipped_rows(old.model, new.model, frame, target, samples)
    page = render_html(
        "report/change.j2",
        **_template_context([old.model, new.model], new, frame, request, comparison),
        difference=shown,
        edited=edited_rules(found, new.target),
        kinds=Counter(change.kind for change in found.changes),
        compared=compared,
        flipped=flipped,
        wrong={},
    )
    return page, found


def _without_private_values(rules: RuleSet) -> RuleSet:
    model = without_private_values(model_of(rules))
    return rules if model is rules.model else RuleSet(model, str(rules), rules.caveats)


def _in_types_of(other: RuleSet, rules: RuleSet) -> RuleSet:
    """One form and one table must suit both sides."""
    model = in_types_of(model_of(other), model_of(rules))
    return rules if model is rules.model else RuleSet(model)
