"""`rulebridge.report`."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from rulebridge._support import files
from rulebridge._support.colours import class_colours
from rulebridge._support.controls import visible
from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge._support.templating import render, render_html
from rulebridge._support.wording import amount, percent
from rulebridge.analysis.check import check
from rulebridge.analysis.check.findings import Finding
from rulebridge.language.printer import print_condition, print_statement
from rulebridge.language.spelling import spell
from rulebridge.model import CLOSEST, FIRST, VOTE, Model, Support, tests_in
from rulebridge.model.privacy import without_private_values
from rulebridge.pages.report import wording
from rulebridge.pages.report.figures import Figures
from rulebridge.pages.report.form import Form
from rulebridge.pages.report.request import (
    Request,
    check_page,
    delivered,
    has_exemplars,
    is_exemplar,
)
from rulebridge.pages.report.samples import wrong_rows
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.runtime import Decisions
from rulebridge.tables.frames import Table, as_frame

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST))


def report(
    rules: RuleSet,
    data: Table | None = None,
    *,
    target: str | None = None,
    samples: int = 0,
    exemplars: bool = False,
    title: str | None = None,
    effort: float = 1,
    output: files.PathLike | None = None,
) -> str:
    """One HTML page with the rules, their record, `check`'s findings and a form to try a case.

    The figures are those of `data`, whose true classes are in the column `target`, or else the
    counts in the rules. The page holds no cell of `data`, unless `samples` asks for so many of the
    rows that each rule gets wrong. Learned exemplars are rows too, so they and the form that runs
    them stay out without `exemplars`. `effort` is that of `check`. `output` names a file for it.
    """
    check_page(output, data)
    model = without_private_values(model_of(rules))
    frame = None if data is None else as_frame(data, model)
    request = Request(target, samples, exemplars, title, effort).on(frame, [model])
    wrong = {}
    if samples and frame is not None:
        if request.target is None:
            raise RulebridgeError(
                f"the table has no column {quote(model.target.name)} to tell which rows are wrong",
                "name the column of true classes with `--target`",
            )
        wrong = wrong_rows(model, frame, request.target, samples)
    context = describe([model], rules, frame, request)
    return delivered(render_html("report/page.j2", **context, wrong=wrong), output)


def describe(
    models: Sequence[Model], rules: RuleSet, frame: pd.DataFrame | None, request: Request
) -> dict[str, Any]:
    """What the templates show of `rules`. The form runs all `models`, of which theirs is last."""
    for each in models:
        _SUPPORT.require(each, "`report`")
    if withheld := request.withholds(models):
        log.warning(
            "left out the exemplars, which are rows of a table, and the form that runs them; "
            "`--exemplars` puts them in"
        )
    model, form = models[-1], Form(models, runs=not withheld)
    figures = (
        Figures.stored(model) if frame is None else Figures.measured(model, frame, request.target)
    )
    findings = check(RuleSet(model, str(rules)), frame, effort=request.effort)
    # With a table, the page does not use the stored counts, so it is no flaw that they differ.
    remarks, notes = (
        [
            each if request.samples else _without_cells(each, model)
            for each in part
            if each.code != "stale-counts"
        ]
        for part in (findings, findings.notes)
    )
    about = defaultdict(list)
    for index, finding in enumerate(remarks):
        about[finding.rule].append(index)
    expected = Decisions.of_rows(model, [dict(each.row) for each in model.expectations])
    colours = class_colours(dict.fromkeys(c for m in reversed(models) for c in m.target.classes))
    uses = Counter(n for r in model.rules for n in {t.attribute for t in tests_in(r.condition)})
    scripts = [render("report/search.js.j2"), *form.scripts]
    return {
        "title": request.title,
        "model": model,
        "models": models,
        "position": {name: position for position, name in enumerate(model.names)},
        "colours": colours,
        "rank": {label: rank for rank, label in enumerate(colours)},
        "figures": figures,
        "with_rows": bool(request.samples),
        "exemplars": has_exemplars(models),
        "withheld": withheld,
        "is_exemplar": is_exemplar,
        "findings": remarks,
        "notes": notes,
        "decided": findings.decided,
        "about": dict(about),
        "expected": list(
            zip(model.expectations, expected.answers(), expected.positions.tolist(), strict=True)
        ),
        "uses": uses,
        "form": form,
        "scripts": scripts,
        "hashes": list(map(_hash, scripts)),
        "print_condition": print_condition,
        "declared": lambda a: print_statement(a, model).removeprefix(
            f"attribute {spell(a.name)}: "
        ),
        "visible": visible,
        "amount": amount,
        "percent": percent,
        "say": wording,
    }


def _without_cells(finding: Finding, model: Model) -> Finding:
    """Only this finding quotes the table. Witnesses are built by logic, or are `expect` lines."""
    if finding.code != "unknown-value":
        return finding
    name = next(name for name in map(quote, model.tested) if finding.message.startswith(name))
    return replace(finding, message=f"{name} has undeclared values in the data (not shown here)")


def _hash(script: str) -> str:
    """How a Content-Security-Policy names a script that may run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
