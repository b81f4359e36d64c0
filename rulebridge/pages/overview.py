"""A rule set as a table: a DataFrame, or HTML for a notebook."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rulebridge._support.colours import class_colours
from rulebridge._support.notebook import cell, kept
from rulebridge.language import print_condition
from rulebridge.language.highlighting import highlighted
from rulebridge.language.printer import print_counts
from rulebridge.model import Model, Rule

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["condition", "class", "weight", "locked", "rows", "correct", "precision", "comment"]


def rule_frame(model: Model) -> pd.DataFrame:
    import pandas as pd

    records = [_record(model, position) for position in range(len(model.outcomes))]
    frame = pd.DataFrame(records, pd.Index(model.names, name="rule"), _COLUMNS)
    # Row weights can make fractions of rows.
    is_whole = all(rows % 1 == 0 for outcome in model.outcomes for _, rows in outcome.counts)
    counted = dict.fromkeys(("rows", "correct"), "Int64" if is_whole else "Float64")
    frame = frame.astype({"weight": "Int64", "locked": bool, "precision": float, **counted})
    return frame if model.policy.is_weighted else frame.drop(columns="weight")


def rules_html(model: Model) -> str:
    return cell(
        "rules",
        model=model,
        records={position: _record(model, position) for position in kept(len(model.outcomes))},
        colours=class_colours(model.target.classes),
        code=highlighted,
        print_counts=print_counts,
    )


def _record(model: Model, position: int) -> dict[str, Any]:
    outcome = model.outcomes[position]
    rule = outcome if isinstance(outcome, Rule) else None
    counts = dict(model.valid_counts(outcome))
    rows, correct = sum(counts.values()), counts.get(outcome.label, 0)
    return {
        "condition": rule and print_condition(rule.condition, model.attribute),
        "class": outcome.label,
        "weight": rule and rule.weight,
        "locked": rule is not None and rule.locked,
        "rows": rows if counts else None,
        "correct": correct if counts else None,
        "precision": correct / rows if rows else None,
        "comment": "\n".join(outcome.comments) or None,
    }
