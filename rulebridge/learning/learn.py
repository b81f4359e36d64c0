"""`rulebridge.learn`."""

from collections.abc import Iterable
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.learning.base import Base
from rulebridge.learning.examples import Training, examples_in
from rulebridge.learning.learners import Learner, configure
from rulebridge.learning.training.weights import ClassWeight
from rulebridge.ruleset import RuleSet
from rulebridge.tables.frames import Table
from rulebridge.tables.options import as_names


def learn(
    table: Table,
    target: str,
    *,
    base: RuleSet | None = None,
    learner: str | None = None,
    ignore: Iterable[str] | None = None,
    nominal: Iterable[str] | None = None,
    weights: Any = None,
    weights_are_counts: bool = False,
    weights_in_rules: bool = False,
    class_weight: ClassWeight = None,
    **options: Any,
) -> RuleSet:
    """Learn rules that predict the column `target` from the other columns.

    Rows with no label and columns that only identify rows are left out, with a note to the
    `rulebridge` logger. The same input gives the same rules.

    Parameters
    ----------
    table
        A frame of pandas, Polars, Arrow or Spark, a list of dicts, the path of a file, folder or
        glob, or what `open_table` gives. Text and categorical columns are nominal, and ordered
        categoricals are ordered. Of a large table that is not in memory, the search takes a
        sample, and the counts come from all rows.
    base
        Rules whose lets, targets and outputs are further columns to learn from. The result is
        their text, with any declarations that it then needs, and the new decision last.
    learner
        "list", "points", "ila", "rulearner" or "fcls". The default is "list" or, for a target that
        is plainly an amount, "points".
    ignore
        Columns, or names of the base, that rules must not use.
    nominal
        Columns whose values are categories, even if they are numbers. Name the target here if its
        classes are many numeric codes.
    weights
        A weight for each row, or the name of the column that holds them. It is what an error
        on the row costs, so only the ratios matter.
    weights_are_counts
        True if each weight is the number of times that its row occurred.
    weights_in_rules
        True lets rules test the column that `weights` names.
    class_weight
        What an error on each class costs: a dict (1 for a class left out), or "balanced". The
        rules record it.
    **options
        The options of the `learner`.

        "list", a short and accurate decision list:

        - `max_rules`: the most rules, not counting `otherwise`;
        - `max_conditions`: the most conditions in one rule;
        - `simplicity`: above 1 for a shorter list, below 1 for a closer fit;
        - `not_equal`: False forbids `!=` and `not in`;
        - `effort`: "high" buys accuracy with time and a longer list;
        - `find_rare`: False never accepts false alarms to find a rare class.

        "points", rules that add up to a score with a cut-off, or to an amount:

        - `max_rules`: the most rules in the sum;
        - `max_conditions`: the most conditions in one rule, 3 by default; 1 gives a scorecard;
        - `simplicity`: above 1 for fewer rules, below 1 for a closer fit.

        Both of those:

        - `flag_share`: flag at most this share of new rows as `positive`, and catch the most;
        - `min_precision`: at least this share of the flagged new rows must be `positive`;
        - `increasing`, `decreasing`: columns in which a higher value never lowers, or never
          raises, the positive class or the amount;
        - `min_rows`: the fewest training rows of a rule;
        - `formulas`: True also finds ratios, differences and sums of columns, as `let` lines.

        "ila", the shortest rules that make no error:

        - `penalty`: allow errors, each at the cost of this many correct rows.

        "rulearner", rules from the concept lattice:

        - `mode`: "list", or "unordered" for rules that vote;
        - `noise`: the share of a rule's rows that may have another class.

        "fcls", graded rules and exemplars:

        - `mode`: "weighted", "threshold" (equal weights) or "dnf" (crisp rules);
        - `max_error`: the share of a rule's rows, and of all rows, that may be wrong;
        - `min_coverage`: the share of its class that a rule must cover; 1 gives only exemplars;
        - `beam_width`, `max_tries`: the breadth and the patience of the search;
        - `finish`: False leaves the paper's search alone.

        All but "ila" take `positive`: write rules for this class alone. The last three take
        `budget`: the millions of steps after which the search becomes a greedy one.
    """
    if "folds" in options:
        raise RulebridgeError(
            "only the command takes `folds`",
            "for a held-out score, run sklearn's `cross_val_score(RuleListClassifier(), X, y)`",
        )
    configured = configure(learner, options)
    training = Training(
        str(target),
        as_names(ignore),
        as_names(nominal),
        weights,
        class_weight,
        weights_are_counts,
        weights_in_rules,
        amounts=configured.amounts,
    )
    if base is None:
        return learned(configured, table, training)
    on = Base(base, training.target)
    with examples_in(table, training, on.types, configured.most_rows) as examples:
        data = on.encoded(examples, configured)
        return on.extended(configured.fit(data), examples, data)


def learned(learner: Learner, table: Table, training: Training) -> RuleSet:
    with examples_in(table, training, most=learner.most_rows) as examples:
        data = examples.encoded()
        return RuleSet(examples.completed(learner.fit(data), data))
