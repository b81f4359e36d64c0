"""The part of an evaluation that needs no labels: how the rows fall to the rules."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import listing, quote
from rulebridge.model import Domain, Model, Value
from rulebridge.runtime.shift import MAX_SHIFT, Shift, stored_rows, stored_total
from rulebridge.runtime.totals import Totals
from rulebridge.tables.columns import Floats

NO_ANSWER = "(no answer)"


class Stability:
    #: The same for each value of the column `by`. None stands for its missing cells.
    groups: Mapping[Value | None, "Stability"]

    def __init__(self, totals: Totals, whole: "Stability | None") -> None:
        """For a group, `whole` is the table that it is part of."""
        self._totals, self._is_group = totals, whole is not None
        #: The table and its groups, each of which can raise an alarm.
        self._tables: int = 1 + len(totals.groups) if whole is None else whole._tables
        self.model = totals.survey.model
        self.target = totals.survey.target
        self.by = totals.survey.by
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
    def watched(self) -> list[tuple[Model, Floats]]:
        """The other decisions under `sum` and `all`, and then the main one, with their rows.

        Those are the rows that each outcome decides or fires on, and last any with no answer.
        """
        main, fired = self.model.flat, self._totals.fired
        steps = [own for own in self._totals.survey.collecting if own.name != main.name]
        has_gaps = main.may_not_answer and not main.policy.is_collecting
        rows = self.decided if has_gaps else self.decided[:-1]
        return [*((own, fired[own.name]) for own in steps), (main, rows)]

    @cached_property
    def _rule_index(self) -> pd.MultiIndex:
        names = [
            (str(decision.name), name)
            for decision, rows in self.watched
            for name in (*decision.names, NO_ANSWER)[: len(rows)]
        ]
        return pd.MultiIndex.from_tuples(names, names=["decision", "rule"])

    @cached_property
    def shares(self) -> pd.Series:
        """By decision and rule, the share of the rows that a rule decides or fires on."""
        rows = np.concatenate([rows for _, rows in self.watched])
        return pd.Series(rows / self._totals.rows, self._rule_index, name="share")

    @cached_property
    def stored_shares(self) -> pd.Series:
        """The same by the stored counts, and NaN where there are none."""
        parts = []
        for decision, rows in self.watched:
            shares = np.full(len(rows), np.nan)
            if (stored := stored_rows(decision)) is not None:
                shares[: len(stored)] = stored / stored_total(decision)
            parts.append(shares)
        return pd.Series(np.concatenate(parts), self._rule_index, name="stored")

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
    def shifts(self) -> list[Shift]:
        """One for the main decision and, under `sum` and `all`, one for each rule."""
        if self._is_group and self.groups_differ_anyway:
            return []
        compared = [
            (str(decision.name), *each)
            for decision, rows in self.watched
            for each in _comparisons(decision, rows, self._totals.rows)
        ]
        tests = self._tables * len(compared)
        return [
            replace(Shift.between(stored, found, self.max_shift, tests), decision=name, rule=rule)
            for name, rule, stored, found in compared
        ]

    @property
    def shift(self) -> Shift | None:
        """That of `shifts` which is gravest for its limit. None if the rules have no counts."""
        return max(self.shifts, key=lambda shift: shift.severity, default=None)

    @property
    def shifted(self) -> bool:
        """Whether a shift of the table, or of any group, is past its limit."""
        tables = (self, *self.groups.values())
        return any(shift.is_past_limit for table in tables for shift in table.shifts)

    @property
    def groups_differ_anyway(self) -> bool:
        """Whether the rows are grouped by their outcome, or by an input that is not a date."""
        domain = self.model.inputs.get(self.by or "")
        return self.by is not None and (self.by == self.target or domain not in (None, Domain.DATE))

    @property
    def uncounted(self) -> list[str]:
        """The decisions whose shift cannot be measured, for want of valid counts."""
        return [str(own.name) for own, _ in self.watched if stored_rows(own) is None]

    @property
    def why_no_shift(self) -> str:
        if not self.uncounted:
            return "it takes the counts of two rules or more, and rows that they answer"
        names = listing(map(quote, self.uncounted))
        return f"the counts of {names} are lacking or stale; `evaluate --update` stores them"


def _comparisons(
    decision: Model, rows: Floats, total: float
) -> Iterator[tuple[str | None, Floats, Floats]]:
    """The stored and the found rows of the bins of each comparison, with the rule that it is on."""
    stored, counted = stored_rows(decision), stored_total(decision)
    if stored is None:
        return
    if decision.policy.is_collecting:
        for name, then, now in zip(decision.names, stored, rows, strict=True):
            yield name, np.array([then, counted - then]), np.array([now, total - now])
    elif len(rows) == len(stored) or decision.has_counted_rows:
        bins = np.append(stored, counted - stored.sum())[: len(rows)]
        if len(bins) > 1:
            yield None, bins, rows
    # Without `otherwise`, counts by class do not say how many rows had no answer.
    elif len(stored) > 1 and rows[:-1].any():
        yield None, stored, rows[:-1]
