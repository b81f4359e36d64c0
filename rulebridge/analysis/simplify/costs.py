"""Revising rules that were not made for the fewest errors, and have no `costs` line to say so."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.language.spelling import spell
from rulebridge.model import Model, Rule, Value
from rulebridge.runtime.costs import NOTABLE_RECALL, RARE, Score


def counted_rows(model: Model) -> Counter[Value]:
    """The rows of each class, over all the rules' counts."""
    return sum((Counter(dict(outcome.counts)) for outcome in model.outcomes), Counter[Value]())


def with_bold_rules_locked(model: Model, table: Mapping[Value, float]) -> Model:
    """Lock each rule that accepts false alarms to find a rare class.

    Judged by its errors, it would go. `table` has the rows of each class in the table at hand.
    Where costs are stated, they decide instead.
    """
    if model.costs is not None:
        return model
    rare = _rare_in(counted_rows(model)) | _rare_in(table)
    rules = (replace(r, locked=True) if _is_bold(r, rare) else r for r in model.rules)
    return replace(model, rules=tuple(rules))


def _rare_in(rows: Mapping[Value, float]) -> set[Value]:
    return {label for label in rows if 0 < rows[label] * RARE <= max(rows.values())}


def _is_bold(rule: Rule, rare: set[Value]) -> bool:
    counts = dict(rule.counts)
    return rule.label in rare and 0 < counts.get(rule.label, 0) < 0.6 * sum(counts.values())


def may_hide_costs(model: Model) -> bool:
    """Whether rules may have been learned with class weights that the file does not state.

    What writes a `counted` line also writes any costs, so only counts with neither leave a doubt.
    """
    has_counts = any(outcome.counts for outcome in model.outcomes)
    return has_counts and model.costs is None and model.counted is None


def refuse_trading_recall(before: Score, after: Score) -> None:
    """For such rules, refuse a change that buys accuracy with the recall of a class."""
    lost = before.correct - after.correct
    # Fewer than ten rows may be chance, whatever share of their class they are.
    is_notable = (lost >= NOTABLE_RECALL * before.rows) & (lost >= 10)
    if after.accuracy > before.accuracy and is_notable.any():
        label = before.classes[int(np.argmax(is_notable))]
        raise RulebridgeError(
            "the rules do not say what errors cost, and at equal costs the recall of "
            f"{quote(label)} would fall from {before.recall[label]:.0%} to "
            f"{after.recall[label]:.0%}",
            "if they were learned with class weights, add those in a line such as "
            f"`costs [{spell(label)} 4]`; if all errors cost the same, add "
            f"`costs [{spell(label)} 1]`",
        )


def require_plain_counts(model: Model, remedy: str) -> None:
    """Refuse rules that were counted with row weights, where the rows at hand have none."""
    if any(rows % 1 for outcome in model.outcomes for _, rows in outcome.counts):
        raise RulebridgeError(
            "the rules' counts have fractions, as after learning with row weights, "
            "but these rows have no weights",
            f"{remedy}; or, if all rows are to weigh the same from now on, first count again with "
            "`rulebridge evaluate RULES DATA --update`, or `rules.recount(table)`",
        )
