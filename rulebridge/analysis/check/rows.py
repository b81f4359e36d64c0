"""The findings of `check` that rows show: those of `expect` lines, and those of a table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import count, quote
from rulebridge.analysis.check.findings import Remark
from rulebridge.analysis.logic.chain import flat_decision
from rulebridge.analysis.wording import answer_text, names_text
from rulebridge.language.printer import print_result
from rulebridge.language.spelling import spell
from rulebridge.model import Decision, Model, Result, canonical, tests_in
from rulebridge.runtime import Decisions, evaluate
from rulebridge.runtime.block import Mask
from rulebridge.runtime.inputs import InputCheck
from rulebridge.runtime.results import results_of
from rulebridge.runtime.shift import is_by_chance, stored_rows, stored_total
from rulebridge.runtime.steps import columns_of_rows, run_steps
from rulebridge.tables.frames import names_of


def failed_expectations(model: Model, decision: Decision) -> Iterator[Remark]:
    """One remark for each of the decision's `expect` lines that says something untrue."""
    if not decision.expectations:
        return
    chain, rows = model.chain, [dict(line.row) for line in decision.expectations]
    expected = list(map(decision.expected, decision.expectations))
    keys = {name: chain.key(name) for own in expected for name in own}
    found = run_steps(chain, columns_of_rows(model, rows), len(rows), list(keys.values()))
    values = {n: results_of(found.results[key], chain.attribute[key]) for n, key in keys.items()}
    for index, own in enumerate(expected):
        wrong = [name for name in own if _canonical(own[name]) != _canonical(values[name][index])]
        claims, by = [], tuple[int, ...]()
        for name in wrong:
            wanted, given = own[name], values[name][index]
            if name != decision.name or not decision.picks_a_class:
                claim = f"{spell(name)} = {print_result(wanted)}, but it is {print_result(given)}"
            elif given is None:
                claim = f"{print_result(wanted)}, but no rule answers"
            else:
                by = (int(found.positions[keys[name]][index]),)
                label = decision.outcomes[by[0]].label
                said = "no answer" if wanted is None else print_result(wanted)
                claim = f"{said}, but {names_text(decision, by)} answers {answer_text(label)}"
            claims.append(f"expected {claim}")
        if claims:
            inputs = chain.inputs_of(keys[name] for name in wrong)
            yield Remark(
                "expect",
                ("expectation", index),
                "; ".join(claims),
                "correct the rules, or this line",
                {**dict.fromkeys(inputs), **rows[index]},
                by,
            )


def _canonical(result: Result) -> object:
    if isinstance(result, tuple):
        return tuple(map(_canonical, result))
    return None if result is None else canonical(result)


class OnData:
    """A table and the `expect` lines, run once through all the steps.

    Where the rules' counts show that healthy new rows could give a remark by chance, it is a note.
    """

    def __init__(self, model: Model, frame: pd.DataFrame) -> None:
        self._model, self._frame = model, frame
        decisions = Decisions.of(model, frame)
        cases = [dict(line.row) for own in model.decisions for line in own.expectations]
        self._used = [_used_rules(decisions), _used_rules(Decisions.of_rows(model, cases))]
        self._inputs = InputCheck(model, (), case="keep")
        self._inputs.add(decisions.columns)
        self._unknown = self._inputs.unknown()
        #: The size of the table that the rules were counted on, or 0.
        self._counted = max(map(stored_total, model.chain.decisions))

    def remarks(self, name: str) -> Iterator[Remark]:
        """Those of one decision. Each column is reported once."""
        flat = flat_decision(self._model, name)
        yield from self._unused_rules(flat)
        yield from self._unknown_values(flat, is_last=name == self._model.name)
        if stored_rows(flat) is not None and len(self._frame):
            yield from self._shifts(flat)
        if flat.picks_a_class and name in names_of(self._frame):
            yield from self._other_counts(flat)

    def _unused_rules(self, flat: Model) -> Iterator[Remark]:
        in_data, in_cases = (used[str(flat.name)] for used in self._used)
        stored, size = stored_rows(flat), len(self._frame)
        for position in np.flatnonzero(~in_data & ~in_cases).tolist():
            message = (
                f"{quote(flat.names[position])} has no part in any of the {count(size, 'row')}"
            )
            is_rare = stored is not None and is_by_chance(
                stored[position], stored_total(flat), size, len(flat.rules)
            )
            help = (
                "by its counts, that can be chance"
                if is_rare
                else "check its values against the data"
            )
            yield Remark("unused", ("rule", position), message, help, is_note=is_rare)

    def _unknown_values(self, flat: Model, *, is_last: bool) -> Iterator[Remark]:
        for name in [name for name in self._unknown if is_last or name in flat.tested]:
            at = ("attribute", list(self._model.attribute).index(name))
            if not self._model.attribute[name].values:
                at = ("rule", first_to_test(flat, name) or 0)
            message = f"{quote(name)} has undeclared values in the data: {self._unknown.pop(name)}"
            help = "such a value passes only `!=` and `not in`; declare it, or correct the data"
            yield Remark("unknown-value", at, message, help, is_note=self._has_rare_values(name))

    def _has_rare_values(self, name: str) -> bool:
        """Whether the unknown values may just have been too rare to occur in the counted rows."""
        if not self._counted or self._inputs.has_near_miss(name):
            return False
        rows, size = self._inputs.unknown_rows(name), len(self._frame)
        # At worst, each known value occurred once. By Good and Turing's estimate, as many rows
        # of a table of that size would then have a new one.
        expected = len(self._model.known_values[name]) * size / self._counted
        return rows < size and is_by_chance(rows - expected, size, self._counted)

    def _shifts(self, flat: Model) -> Iterator[Remark]:
        name = str(flat.name)
        for shift in evaluate(self._model.decision(name), self._frame, None).shifts:
            if shift.decision == name and shift.is_past_limit:
                position = 0 if shift.rule is None else flat.names.index(shift.rule)
                help = "`rulebridge evaluate --max-shift` shows each rule's share, then and now"
                yield Remark("shift", ("rule", position), str(shift), help)

    def _other_counts(self, flat: Model) -> Iterator[Remark]:
        if not any(outcome.counts for outcome in flat.outcomes):
            return
        name = str(flat.name)
        scores = evaluate(self._model.decision(name), self._frame, name)
        counted = scores.renewed_counts(flat) if scores.has_classes else []
        if other := [position for position, _ in counted if flat.outcomes[position].counts]:
            message = f"the counts of {names_text(flat, other)} are not those of this data"
            help = "`rulebridge evaluate --update` renews them"
            at, related = ("rule", other[0]), tuple(other[1:])
            yield Remark("stale-counts", at, message, help, related=related, is_note=True)


def _used_rules(decisions: Decisions) -> dict[str, Mask]:
    """For each rule of each decision, whether it has a part in some row."""
    model, size = decisions.model, len(decisions.index)
    if model.is_classifier:
        return {model.name: decisions.used()}
    chain, used = model.chain, {}
    wanted = [name for flat in chain.decisions for name in (flat.name, *flat.uses)]
    found = run_steps(chain, decisions.columns, size, [n for n in wanted if n in chain.giver])
    values = {**decisions.columns, **found.results}
    for flat in chain.decisions:
        if flat.policy.is_collecting:
            own = np.array([mask.any() for mask in found.fired[flat.name][: len(flat.rules)]], bool)
        else:
            columns = {name: values[name] for name in flat.uses}
            own = Decisions(flat, columns, decisions.index, found.positions[flat.name]).used()
        used[str(flat.name)] = own
    return used


def first_to_test(model: Model, name: str) -> int | None:
    tested = ({test.attribute for test in tests_in(rule.condition)} for rule in model.rules)
    return next((position for position, names in enumerate(tested) if name in names), None)
