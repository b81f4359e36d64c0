"""`rulebridge check`, `diff`, `simplify` and `refine`."""

import operator
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from rulebridge.ast import Domain, Model
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import (
    json_option,
    open_table,
    output_option,
    table_options,
    target_option,
    write,
    write_json,
    write_rules,
)
from rulebridge.cli.training import held_out_plan, read_training, training_options
from rulebridge.diagnostics import count, log
from rulebridge.files import check_output
from rulebridge.formats import load
from rulebridge.importers import RULE_TEXT, format_of
from rulebridge.ruleset import RuleSet

if TYPE_CHECKING:
    import pandas as pd

    from rulebridge.tables.reading import Reader

_effort_option = click.option(
    "--effort", type=float, default=1.0, metavar="X", help="Search X times as long for proofs."
)


@click.command()
@click.argument("paths", metavar="RULES...", nargs=-1, required=True)
@click.option("--data", metavar="FILE", help="Also find unused rules, stale counts and new values.")
@_effort_option
@json_option
@table_options
def check(
    paths: tuple[str, ...], data: str | None, effort: float, as_json: bool, **options: Any
) -> None:
    """Find rules that do nothing, ties, rows with no answer and failed `expect` lines.

    The exit status is 1 if there is a finding. Notes do not count.

    \b
    rulebridge check loans.rules
    rulebridge check loans.rules --data march.csv --json
    """
    loaded = {path: load(path) for path in paths}

    from rulebridge.analysis import checking

    table = _opened(data, options)
    reports = {
        path: checking.check(rules, _frame(table, [rules.model], None), effort=effort)
        for path, rules in loaded.items()
    }
    if as_json:
        files = [{"file": path, **findings.to_dict()} for path, findings in reports.items()]
        listed = {
            key: [{"file": f["file"], **x} for f in files for x in f[key]]
            for key in ("findings", "notes")
        }
        write_json({key: all(f[key] for f in files) for key in ("ok", "decided")} | listed)
    else:
        names = (
            path if format_of(path) == RULE_TEXT else f"{path} (as rule text)" for path in paths
        )
        write(
            "".join(
                f"{found.render(name)}\n"
                for name, found in zip(names, reports.values(), strict=False)
            )
        )
    sys.exit(1 if any(reports.values()) else 0)


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--data", metavar="FILE", help="Also count the rows of this table that change.")
@target_option
@click.option("--regions", type=int, default=20, metavar="N", help="List at most N. Default: 20.")
@_effort_option
@json_option
@table_options
def diff(
    old: str,
    new: str,
    data: str | None,
    target: str | None,
    regions: int,
    effort: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Prove that OLD and NEW answer alike on every possible row, or show where they do not.

    Either may be in any format that `import` reads. The exit status is 0 only for a proof.

    \b
    rulebridge diff loans.rules edited.rules --data march.csv
    rulebridge diff loans.rules deployed.sql
    """
    before, after = load(old), load(new)

    from rulebridge.analysis import diffing

    frame = _frame(_opened(data, options), [before.model, after.model], target)
    found = diffing.diff(before, after, frame, target=target, regions=regions, effort=effort)
    if as_json:
        write_json(found.to_dict())
    else:
        write(f"{found}\n")
    sys.exit(0 if found.equivalent else 1)


@click.command()
@click.argument("rules")
@output_option
@click.option("--data", metavar="FILE", help="A table with known classes, to count on.")
@click.option(
    "--tolerance",
    type=float,
    metavar="SHARE",
    help="Also give up this much accuracy on it, such as 0.01.",
)
@target_option
@_effort_option
@json_option
@table_options
def simplify(
    rules: str,
    output: str | None,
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
    old = load(rules)

    from rulebridge.analysis import simplifying

    frame = _frame(_opened(data, options), [old.model], target)
    new = simplifying.simplify(old, frame, tolerance=tolerance, target=target, effort=effort)
    report: dict[str, Any] = {}
    verdict = "no answer changes, on any possible row" if new != old else "nothing has changed"
    if frame is not None and tolerance is not None:
        report["accuracy"] = before, after = [
            r.evaluate(frame, target).accuracy for r in (old, new)
        ]
        report["rows_changed"] = changed = sum(
            map(operator.ne, old.predict(frame), new.predict(frame))
        )
        verdict = (
            f"accuracy on the data {before:.1%} \u2192 {after:.1%}; {count(changed, 'row')} changed"
        )
    _deliver(old, new, output, report if as_json else None, [verdict])


@click.command()
@click.argument("rules")
@click.argument("data")
@output_option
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
    target: str | None,
    simplicity: float,
    folds: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn from DATA around RULES, changing as few of them as pays.

    Locked rules stay as they are, and `expect` lines go on holding.

    \b
    rulebridge refine loans.rules april.csv -o loans.rules
    rulebridge refine expert.rules loans.csv --target decision -o loans.rules
    """
    if output is not None:
        check_output(output, data)
    old = load(rules)

    from rulebridge.analysis.changes import changes
    from rulebridge.refinement import Refinement

    declared = {a.name: old.model.inputs.get(a.name, a.domain) for a in old.model.attributes}
    frame, training = read_training(
        data, target or old.target, options, declared, old.model.target.domain
    )
    refinement = Refinement(old, frame, simplicity=simplicity, **training)
    new = refinement.result()
    edits = changes(old.model, new.model)
    report: dict[str, Any] = {"changes": list(map(vars, edits)), "held_out_accuracy": None}
    lines = list(map(str, edits)) or ["no change earns its price"]
    if plan := held_out_plan(folds, len(refinement.data), len(new)):
        before, after = (
            refinement.held_out(plan.folds, plan.runs) if edits else refinement.unchanged()
        )
        report["held_out_accuracy"] = before, after
        lines.append(
            f"accuracy on held-out rows {before:.1%} \u2192 {after:.1%}"
            + f" ({plan})" * bool(edits)
        )
        if any(rule.counts for rule in old):
            log.warning("rows that the old rules were learned from make both accuracies too high")
        if after < before:
            log.warning(
                "the changes did not pay on held-out rows; a higher `--simplicity` makes fewer"
            )
    if edits and any(rule.counts for rule in old):
        log.warning("unchanged rules keep their old counts; `evaluate --update` renews them")
    _deliver(old, new, output, report if as_json else None, lines)


def _opened(path: str | None, options: dict[str, Any]) -> "Reader | None":
    return None if path is None else open_table(path, options)


def _frame(
    reader: "Reader | None", models: Iterable[Model], target: str | None
) -> "pd.DataFrame | None":
    """The columns that the models test and, if the file has it, that of the classes."""
    if reader is None:
        return None
    wanted: dict[str, Domain] = {}
    for model in models:
        wanted |= {n: d for n, d in model.inputs.items() if wanted.get(n, Domain.ANY) is Domain.ANY}
        if target is not None or model.target.name in reader.cells.names:
            wanted.setdefault(target or model.target.name, model.target.domain)
    return reader.frame(wanted)


def _deliver(
    old: RuleSet, new: RuleSet, output: str | None, report: dict[str, Any] | None, lines: list[str]
) -> None:
    if output is not None or report is None:
        write_rules(new, output)
    sizes = {
        "rules": [len(old), len(new)],
        "conditions": [old.condition_count, new.condition_count],
    }
    if report is not None:
        write_json({**sizes, **report, "text": str(new)})
    summary = ", ".join(f"{a:,} \u2192 {b:,} {noun}" for noun, (a, b) in sizes.items())
    for line in (*lines, summary + f"; wrote {output}" * bool(output)):
        messages().say(line)
