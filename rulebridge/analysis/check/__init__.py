"""`check`: what logic proves to be wrong with rules, and what rows show to be."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import LINE_END, count, quote
from rulebridge.analysis.check.findings import Finding, Findings, Remark
from rulebridge.analysis.check.flaws import flaws
from rulebridge.analysis.logic import budget_for
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.wording import answer_text, names_text
from rulebridge.language import parse_model
from rulebridge.language.document import Document
from rulebridge.model import CLOSEST, FIRST, VOTE, Model, Support, same_ranks, tests_in
from rulebridge.model.rule_base import RECOUNT
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.runtime import Decisions, evaluate
from rulebridge.runtime.inputs import InputCheck
from rulebridge.tables.frames import Table, as_frame, names_of

_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST))


def check(rules: RuleSet, data: Table | None = None, *, effort: float = 1) -> Findings:
    """Find rules that do nothing, ties, rows with no answer and failed `expect` lines.

    With `data`, also rules that it never uses, stale counts and undeclared values. `effort`
    multiplies the work that may go into proofs.
    """
    model, text = model_of(rules), str(rules)
    _SUPPORT.require(model, "`check`")
    remarks = [] if data is None else list(on_data(model, as_frame(data, model)))
    proven = [each for each in flaws(model, budget_for(effort)) if not _settles_ties(rules, each)]
    dead = {remark.at for remark in proven if remark.code in ("impossible", "shadowed")}
    remarks = [each for each in remarks if each.code != "unused" or each.at not in dead]
    remarks = [*proven, *failed_expectations(model), *notes_on_counts(model), *remarks]

    for caveat in rules.caveats:
        message = f"undecided for the file that these rules come from: {caveat}"
        help = "only the rules were checked; `verify --file` runs the file"
        remarks.append(Remark("undecided", ("rule", 0), message, help, is_note=True))

    document, line_ends = Document(text), [end.start() for end in LINE_END.finditer(text)]
    if not document.declares_attributes:
        remarks += target_as_input(model)
    placed = []
    for remark in remarks:
        span, (kind, position) = document.span(*remark.at), remark.at
        related = [model.names[other] for other in remark.related]
        if kind == "rule" and remark.code not in ("gap", "undecided"):
            related.insert(0, model.names[position])
        finding = Finding(
            remark.code,
            related[0] if related else None,
            tuple(related[1:]),
            bisect_right(line_ends, span.start) + 1,
            remark.message,
            remark.help,
            remark.witness,
        )
        placed.append((finding, span, remark.is_note))
    return Findings(text, placed)


def _settles_ties(rules: RuleSet, remark: Remark) -> bool:
    """Whether a rule that looks redundant is needed for the order of the classes.

    Without a `target` line, classes rank by their first mention, and that rank settles ties.
    """
    model, (_, position) = rules.model, remark.at
    if remark.code != "redundant" or not model.policy.is_weighted or len(model.outcomes) < 2:
        return False
    rule, earlier = model.rules[position], {own.label for own in model.rules[:position]}
    if {rule.label, *dict(rule.counts)} <= earlier:
        return False
    without = parse_model(Document(str(rules)).remove(position))
    if same_ranks(model, without):
        return False
    contrast = Contrast(model, without)
    return contrast.circuit.possible([contrast.differ]) is not False


def failed_expectations(model: Model) -> Iterator[Remark]:
    rows = [dict(expectation.row) for expectation in model.expectations]
    decisions = Decisions.of_rows(model, rows)
    for index, (label, position) in enumerate(
        zip(decisions.answers(), decisions.positions.tolist(), strict=True)
    ):
        if label != (wanted := model.expectations[index].label):
            by = () if label is None else (position,)
            given = (
                f"{names_text(model, by)} answers {answer_text(label)}" if by else "no rule answers"
            )
            yield Remark(
                "expect",
                ("expectation", index),
                f"expected {answer_text(wanted)}, but {given}",
                "correct the rules, or this line",
                {**dict.fromkeys(model.inputs), **rows[index]},
                by,
            )


def target_as_input(model: Model) -> Iterator[Remark]:
    """For a file without `attribute` lines, where the name may be meant as an earlier answer."""
    if (name := model.target.name) in model.tested:
        yield Remark(
            "target-as-input",
            ("rule", _first_to_test(model, name)),
            f"{quote(name)} is the target, but here it means a column of the table",
            "a rule cannot test what other rules conclude, so write out their conditions; "
            "if the column is meant, declare it and the others with `attribute` lines",
        )


def notes_on_counts(model: Model) -> Iterator[Remark]:
    if model.has_stale_counts:
        first = next(position for position, own in enumerate(model.outcomes) if own.counts)
        message = "the rules have changed since their counts were taken"
        yield Remark("counts", ("rule", first), message, RECOUNT, is_note=True)
        return
    for position, outcome in enumerate(model.outcomes):
        counts = dict(outcome.counts)
        most = max(counts, key=counts.__getitem__, default=None)
        if most is not None and counts[most] > counts.get(outcome.label, 0):
            yield Remark(
                "counts",
                ("rule", position),
                f"{quote(model.names[position])} answers {quote(outcome.label)}, "
                f"but more of its rows were {quote(most)}",
                "its probabilities follow the counts; delete them if they should follow the class",
                is_note=True,
            )


def on_data(model: Model, frame: pd.DataFrame) -> Iterator[Remark]:
    decisions = Decisions.of(model, frame)
    expected = Decisions.of_rows(model, [dict(each.row) for each in model.expectations])
    for position in np.flatnonzero(~decisions.used() & ~expected.used()).tolist():
        message = (
            f"{quote(model.names[position])} has no part in any of the {count(len(frame), 'row')}"
        )
        yield Remark("unused", ("rule", position), message, "check its values against the data")
    check = InputCheck(model, (), case="keep")
    check.add(decisions.columns)
    for name, values in check.unknown().items():
        message = f"{quote(name)} has undeclared values in the data: {values}"
        help = "such a value passes only `!=` and `not in`; declare it, or correct the data"
        at = ("attribute", list(model.attribute).index(name))
        yield Remark(
            "unknown-value",
            at if model.attribute[name].values else ("rule", _first_to_test(model, name)),
            message,
            help,
        )
    if model.target.name in names_of(frame) and any(own.counts for own in model.outcomes):
        counted = evaluate(model, frame, model.target.name).renewed_counts(model)
        if stale := [p for p, _ in counted if model.outcomes[p].counts]:
            message = f"the counts of {names_text(model, stale)} are not those of this data"
            help = "`rulebridge evaluate --update` renews them"
            yield Remark(
                "stale-counts", ("rule", stale[0]), message, help, related=tuple(stale[1:])
            )


def _first_to_test(model: Model, name: str) -> int:
    tested = ({test.attribute for test in tests_in(rule.condition)} for rule in model.rules)
    return next(position for position, names in enumerate(tested) if name in names)
