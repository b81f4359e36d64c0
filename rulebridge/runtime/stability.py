"""The part of an evaluation that needs no labels: how the rows fall to the rules."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from rulebridge.model import Value
from rulebridge.model.rule_base import RECOUNT
from rulebridge.runtime.shift import MAX_SHIFT, Shift, stored_rows
from rulebridge.runtime.totals import Totals
from rulebridge.tables.columns import Floats

NO_ANSWER = "(no answer)"


class Stability:
    #: The same for each value of the column `by`. None stands for its missing cells.
    groups: Mapping[Value | None, "Stability"]

    def __init__(self, totals: Totals, tests: int) -> None:
        """`tests` is the number of shifts that are measured on the table."""
        self._totals, self._tests = totals, tests
        self.model, self.target, self.by = (
            totals.survey.model,
            totals.survey.target,
            totals.survey.by,
        )
        #: With and without a label.
        self.all_rows = round(totals.rows)

    @property
    def max_shift(self) -> float:
        stated = self._totals.survey.max_shift
        return MAX_SHIFT if stated is None else float(stated)

    @property
    def is_watching(self) -> bool:
        """Whether the shift is what was asked for, so that it can fail the run."""
        totals = self._totals
        has_labels = bool(totals.labels or totals.measured)
        return not has_labels or self.by is not None or totals.survey.max_shift is not None

    @cached_property
    def decided(self) -> Floats:
        """The rows of each outcome of the main decision, and last those with no answer."""
        if self.model.policy.is_collecting:
            return np.append(self._totals.fired[self.model.flat.name], 0.0)
        rows = np.zeros(len(self.model.outcomes) + 1)
        for (position, _), own in self._totals.tally.items():
            rows[position] += own
        return rows

    @cached_property
    def shares(self) -> pd.Series:
        """By decision and rule, the share of the rows that a rule decides or, in a sum, fires on.

        It has the main decision, and before that any other under `sum` or `all`.
        """
        steps = [own for own in self._totals.survey.collecting if own.name != self.model.flat.name]
        names = [(str(own.name), name) for own in steps for name in own.names]
        names += [(self.model.name, name) for name in self.model.names]
        rows = np.concatenate([*(self._totals.fired[own.name] for own in steps), self.decided])
        if self.model.may_not_answer and not self.model.policy.is_collecting:
            names.append((self.model.name, NO_ANSWER))
        index = pd.MultiIndex.from_tuples(names, names=["decision", "rule"])
        return pd.Series(rows[: len(names)] / self._totals.rows, index, name="share")

    @cached_property
    def stored_shares(self) -> pd.Series:
        """The same by the stored counts, and NaN where there are none."""
        shares = np.full(len(self.shares), np.nan)
        if (stored := stored_rows(self.model)) is not None:
            start = self.shares.index.get_level_values(0).tolist().index(self.model.name)
            shares[start : start + len(stored)] = stored / stored.sum()
        return pd.Series(shares, self.shares.index, name="stored")

    @property
    def missing(self) -> pd.Series:
        """For each input, the share of the rows that lack it."""
        return self._faults("missing")

    @property
    def unknown(self) -> pd.Series:
        """For each input that lists its values, the share of the rows with another."""
        return self._faults("unknown")

    def _faults(self, kind: str) -> pd.Series:
        rows = {name: own for (name, fault), own in self._totals.faults.items() if fault == kind}
        return pd.Series(rows, dtype=float, name=kind) / self._totals.rows

    @property
    def mean_answer(self) -> float:
        """Of a number target."""
        answers = self._totals.answers
        return answers.mean if answers.rows else np.nan

    @cached_property
    def shift(self) -> Shift | None:
        """That of the main decision's rules against their counts. None if they have none."""
        stored = stored_rows(self.model)
        if stored is None:
            return None
        found = self.decided[:-1]
        if not found.any():  # no rule answers any more, and counts do not say how often that was
            stored, found = np.array([stored.sum(), 0]), np.array([0, self.decided[-1]])
        return Shift.between(stored, found, self.max_shift, self._tests)

    @property
    def shifted(self) -> bool:
        """Whether the shift of the table, or that of any group, is past its limit."""
        shifts = (own.shift for own in (self, *self.groups.values()))
        return any(shift is not None and shift.is_past_limit for shift in shifts)

    @property
    def why_no_shift(self) -> str:
        if not self.model.picks_a_class:
            return "only a decision that picks a class has counts to compare with"
        if self.model.has_stale_counts:
            return f"the rules have changed since their counts were taken; {RECOUNT}"
        return "not all rules have counts to compare with; `evaluate --update` stores them"
