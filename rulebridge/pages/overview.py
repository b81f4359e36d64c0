"""A rule set as a table: a DataFrame, or HTML for a notebook."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING, Any

from rulebridge._support.colours import class_colours
from rulebridge._support.notebook import cell
from rulebridge.language import print_condition
from rulebridge.language.highlighting import highlighted
from rulebridge.language.printer import (
    print_counts,
    print_definition,
    print_result,
    print_statement,
)
from rulebridge.language.spelling import spell
from rulebridge.model import Default, Inline, Let, Model, Output, Outputs, Probability, Rule, Start

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["formula", "condition", "class", "outputs", "weight", "locked"]
_COLUMNS += ["rows", "correct", "precision", "comment"]


def rule_frame(model: Model) -> pd.DataFrame:
    """With more steps than one, the index has the step's name too."""
    import pandas as pd

    records: list[dict[str, Any]] = []
    for step in _steps(model):
        if isinstance(step, Let):
            formula, comment = print_definition(step, model.needs_quotes), _comment(step)
            records.append(
                {"step": step.name, "rule": "let", "formula": formula, "comment": comment}
            )
            continue
        own = {"step": str(step.name)}
        for rule, setting in (("start", step.start), ("probability", step.probability)):
            if setting is not None:
                formula = print_statement(setting, step).removeprefix(f"{rule} ")
                records.append({**own, "rule": rule, "formula": formula})
        records += ({**own, "rule": n, **_record(step, p)} for p, n in enumerate(step.names))
    records = [{"locked": False, "class": None, **record} for record in records]
    frame = pd.DataFrame(records, columns=["step", "rule", *_COLUMNS])
    frame = frame.set_index(["step", "rule"]) if model.steps else frame.set_index("rule")[_COLUMNS]
    # Row weights can make fractions of rows.
    counts = (pair for own in model.decisions for each in own.outcomes for pair in each.counts)
    is_whole = all(rows % 1 == 0 for _, rows in counts)
    counted = dict.fromkeys(("rows", "correct"), "Int64" if is_whole else "Float64")
    frame = frame.astype({"weight": "Int64", "locked": bool, "precision": float, **counted})
    is_shown = {
        "weight": any(decision.policy.is_weighted for decision in model.decisions),
        "outputs": any(decision.outputs for decision in model.decisions),
        "formula": any("formula" in record for record in records),
    }
    return frame.drop(columns=[column for column, shown in is_shown.items() if not shown])


def rules_html(model: Model) -> str:
    graph = None
    if model.steps:
        from rulebridge.pages.pictures.steps import steps_svg

        graph = steps_svg(model, {})
    steps = _steps(model)
    lets = [step for step in steps if isinstance(step, Let)]
    decisions = [step for step in steps if isinstance(step, Model)]
    return cell(
        "rules",
        header=model.header,
        graph=graph,
        lets=[(print_statement(let, model), _comment(let)) for let in lets],
        decisions=decisions,
        record_of=_record,
        settings_of=settings_of,
        class_colours=class_colours,
        code=highlighted,
        print_counts=print_counts,
        print_statement=print_statement,
    )


def settings_of(decision: Model) -> list[Start | Probability | Output]:
    """The lines of a decision that bear on its results, and are no rules."""
    lines = (decision.start, decision.probability, *decision.outputs)
    return [line for line in lines if line is not None]


def print_outputs(outputs: Outputs, names: Container[str]) -> str:
    return ", ".join(f"{spell(name)} = {print_result(value, names)}" for name, value in outputs)


def _steps(model: Model) -> list[Let | Model]:
    """In the order of the file, with each decision as a flat model."""
    if model.is_flat:
        return [model]
    return [model.chain.giver[model.chain.key(step.name)] for step in (*model.steps, model)]


def _comment(node: Let | Rule | Default) -> str | None:
    return "\n".join(node.comments) or None


def _record(model: Model, position: int) -> dict[str, Any]:
    outcome = model.outcomes[position]
    rule = outcome if isinstance(outcome, Rule) else None
    counts = dict(model.valid_counts(outcome))
    rows, correct = sum(counts.values()), counts.get(outcome.label, 0)
    return {
        "condition": rule and print_condition(rule.condition, model.needs_quotes),
        "class": str(outcome.label) if isinstance(outcome.label, Inline) else outcome.label,
        "outputs": print_outputs(outcome.outputs, model.needs_quotes) or None,
        "weight": rule.weight if rule and model.policy.is_weighted else None,
        "locked": rule is not None and rule.locked,
        "rows": rows if counts else None,
        "correct": correct if counts else None,
        "precision": correct / rows if rows else None,
        "comment": _comment(outcome),
    }
