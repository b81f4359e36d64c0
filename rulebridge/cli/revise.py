"""`rulebridge simplify` and `refine`."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import click

from rulebridge._support.diagnostics import count, log, quote
from rulebridge._support.files import check_output
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import (
    decision_option,
    effort_option,
    json_option,
    load_with,
    output_option,
    target_option,
    write_json,
    write_rules,
)
from rulebridge.cli.tables import frame_for, open_optional, table_options
from rulebridge.cli.training import held_out_plan, read_examples, training_options
from rulebridge.model import Model
from rulebridge.ruleset import RuleSet

if TYPE_CHECKING:
    from rulebridge.runtime.costs import Score


@click.command()
@click.argument("rules")
@output_option
@click.option("--decision", metavar="NAME", help="Simplify only this decision. Default: all.")
@click.option("--data", metavar="FILE", help="A table with known classes, to count on.")
@click.option(
    "--tolerance",
    type=float,
    metavar="SHARE",
    help="Also give up this much accuracy on it, such as 0.01.",
)
@target_option
@effort_option
@json_option
@table_options
def simplify(
    rules: str,
    output: str | None,
    decision: str | None,
    data: str | None,
    tolerance: float | None,
    target: str | None,
    effort: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Make RULES smaller, with a proof that no answer changes.

    \b
    rulebridge simplify tree.rules -o short.rules
    rulebridge simplify tree.rules --data loans.csv --tolerance 0.01 -o shorter.rules
    """
    if output is not None:
        check_output(output, *filter(None, [data]))
    old = load_with(rules, decision)

    from rulebridge.analysis.simplify import simplify as run_simplify

    name = old.target if decision is None else decision
    frame = frame_for(open_optional(data, options), [old.model.decision(name)], target)
    new = run_simplify(
        old, frame, decision=decision, tolerance=tolerance, target=target, effort=effort
    )
    report: dict[str, Any] = {}
    lines = ["no answer changes, on any possible row" if new != old else "nothing has changed"]
    if frame is not None and tolerance is not None:
        from rulebridge.runtime.costs import Score

        sides = old.decision(name), new.decision(name)
        before, after = (Score.of_evaluation(r.model, r.evaluate(frame, target)) for r in sides)
        changed = sum(map(operator.ne, *(side.predict(frame) for side in sides)))
        report["accuracy"] = before.accuracy, after.accuracy
        report["cost"] = before.cost, after.cost
        report["rows_changed"] = changed
        lines = _comparison(before, after, "the data", f"; {count(changed, 'row')} changed")
    _deliver(old, new, output, report if as_json else None, lines)


@click.command()
@click.argument("rules")
@click.argument("data")
@output_option
@decision_option
@target_option
@training_options
@click.option(
    "--simplicity", type=float, default=1.0, metavar="X", help="Above 1 for fewer changes."
)
@json_option
@table_options
def refine(
    rules: str,
    data: str,
    output: str | None,
    decision: str | None,
    target: str | None,
    simplicity: float,
    folds: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn from DATA around RULES, changing as few of them as pays.

    Locked rules stay as they are, and `expect` lines go on holding. Errors cost what the rules'
    `costs` line says, unless --class-weight replaces it.

    \b
    rulebridge refine loans.rules april.csv -o loans.rules
    rulebridge refine expert.rules loans.csv --target decision -o loans.rules
    """
    if output is not None:
        check_output(output, data)
    old = load_with(rules, decision)

    from rulebridge.analysis.diff.changes import changes
    from rulebridge.learning.refine import refinable
    from rulebridge.runtime.comparison import Comparison
    from rulebridge.runtime.score_views import without_nan

    given, kind = refinable(old, decision)
    examples = read_examples(data, target or given.name, options, given)
    refinement = kind(old, examples, simplicity, decision)
    new = refinement.result()
    refined = new.model.decision(given.name)
    edits = changes(old.model, new.model)
    report: dict[str, Any] = {
        "changes": list(map(vars, edits)),
        "held_out_accuracy": None,
        "held_out_cost": None,
        "held_out_figures": {},
    }
    lines = list(map(str, edits)) or ["no change earns its price"]
    if refined.counted != given.counted and not refined.has_stale_counts:
        lines.append("counts that may no longer hold were taken again on these rows")
    if plan := held_out_plan(folds, len(refinement.data), len(refined.rules)):
        if edits:
            befores, afters = zip(
                *map(refinement.scores, plan.shares(refinement.data)), strict=True
            )
            before, after = (sum(scores[1:], scores[0]) for scores in (befores, afters))
        else:  # nothing was fitted, so all rows count as held out
            before = after = refinement.score_as_given()
        if given.picks_a_class:
            report["held_out_accuracy"] = before.accuracy, after.accuracy
            report["held_out_cost"] = before.cost, after.cost
        report["held_out_figures"] = without_nan(
            Comparison(before.measures, after.measures).figures
        )
        lines += _comparison(before, after, "held-out rows", f" ({plan})" if edits else "")
        if given.has_counted_rows or any(rule.counts for rule in given.rules):
            lines.append("if the old rules were learned from these rows, both figures are too good")
        if _loss(after, given) > _loss(before, given) + 1e-9:
            log.warning(
                "the changes did not pay on held-out rows; a higher `--simplicity` makes fewer"
            )
    _deliver(old, new, output, report if as_json else None, lines)


def _loss(score: Score, rules: Model) -> float:
    """The figure that refining such rules should lower."""
    if not rules.picks_a_class:
        return score.measures.figures["rmse"]
    return score.cost if rules.probability is None else score.measures.figures["log_loss"]


def _comparison(before: Score, after: Score, rows: str, remark: str) -> list[str]:
    """The measure that the rules are made for, how they rank, and each recall that has moved."""
    from rulebridge.runtime.comparison import Comparison
    from rulebridge.runtime.costs import NOTABLE_RECALL

    if not after.classes:
        lines = [f"on {rows}{remark}:"]
    elif (after.costs == 1).all():
        lines = [f"accuracy on {rows} {before.accuracy:.1%} \u2192 {after.accuracy:.1%}{remark}"]
    else:
        lines = [f"cost per row on {rows} {before.cost:.3g} \u2192 {after.cost:.3g}{remark}"]
    lines += Comparison(before.measures, after.measures).lines()
    for label, old in before.recall.items():
        new = after.recall[label]
        if abs(new - old) >= NOTABLE_RECALL and label != after.measures.positive:
            lines.append(f"recall of {quote(label)} {old:.1%} \u2192 {new:.1%}")
    return lines


def _deliver(
    old: RuleSet, new: RuleSet, output: str | None, report: dict[str, Any] | None, lines: list[str]
) -> None:
    if output is not None or report is None:
        write_rules(new, output)
    sides = old.model.decisions, new.model.decisions
    sizes = {
        "rules": [sum(len(own.rules) for own in side) for side in sides],
        "conditions": [sum(own.condition_count for own in side) for side in sides],
    }
    if report is not None:
        write_json({**sizes, **report, "text": str(new)})
    summary = ", ".join(f"{a:,} \u2192 {b:,} {noun}" for noun, (a, b) in sizes.items())
    for line in (*lines, f"{summary}; wrote {output}" if output else summary):
        messages().say(line)
