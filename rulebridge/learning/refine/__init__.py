"""`rulebridge.refine`."""

from collections.abc import Iterable
from typing import Any

from rulebridge.learning.examples import Training, examples_in
from rulebridge.learning.refine.lists import ListRefinement, refinable_list
from rulebridge.learning.refine.sums import SumRefinement, sum_to_refine
from rulebridge.learning.training.weights import ClassWeight
from rulebridge.model import (
    Model,
)
from rulebridge.ruleset import RuleSet, model_of
from rulebridge.tables.frames import Table
from rulebridge.tables.options import as_names


def refine(
    rules: RuleSet,
    table: Table,
    *,
    decision: str | None = None,
    target: str | None = None,
    ignore: Iterable[str] | None = None,
    nominal: Iterable[str] | None = None,
    weights: Any = None,
    weights_are_counts: bool = False,
    weights_in_rules: bool = False,
    class_weight: ClassWeight = None,
    simplicity: float = 1.0,
) -> RuleSet:
    """Learn from a table around the rules that are there, changing as few of them as pays.

    `locked` rules stay byte for byte and keep their rows, and `expect` lines that hold go on
    holding. `target` names the column of classes. Errors cost what the rules' `costs` line says,
    unless `class_weight` replaces it. The rules keep to their `aim` line. The other options are
    those of `learn`.

    Of several decisions, the main one is refined, or the one that `decision` names. It may test the
    result of any step that does not depend on it, and all other steps stay byte for byte.

    A `sum` gets other points and further rules. If the main decision takes its probability from a
    sum, that sum is what is refined, unless `decision` names the main one.
    """
    old, kind = refinable(rules, decision)
    training = Training(
        str(target or old.target.name),
        as_names(ignore),
        as_names(nominal),
        weights,
        class_weight,
        weights_are_counts,
        weights_in_rules,
    )
    with examples_in(table, training, old) as examples:
        return kind(rules, examples, simplicity, decision).result()


def refinable(
    rules: RuleSet, decision: str | None
) -> tuple[Model, type[ListRefinement | SumRefinement]]:
    """The rules that are held against a table's target, and the refinement that suits them."""
    if (found := sum_to_refine(model_of(rules), decision)) is not None:
        return found.judged, SumRefinement
    return refinable_list(rules, decision), ListRefinement
