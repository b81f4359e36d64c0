"""The findings of `check` that come from rows: `expect` lines, counts, and the user's data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulebridge.analysis.findings import Remark
from rulebridge.analysis.wording import answer_text, names_text
from rulebridge.ast import Model, canonical
from rulebridge.diagnostics import count, listing, quote
from rulebridge.evaluation import Decisions, evaluate
from rulebridge.tables.columns import Categories
from rulebridge.tables.frames import names_of


def failed_expectations(model: Model) -> Iterator[Remark]:
    rows = [dict(expectation.row) for expectation in model.expectations]
    decisions = Decisions.of_rows(model, rows)
    for index, (label, position) in enumerate(
        zip(decisions.answers(), decisions.positions.tolist(), strict=True)
    ):
        if label != (wanted := model.expectations[index].label):
            by = () if label is None else (position,)
            given = (
                f"{names_text(model, by)} answers {answer_text(label)}" if by else "no rule answers"
            )
            yield Remark(
                "expect",
                ("expectation", index),
                f"expected {answer_text(wanted)}, but {given}",
                "correct the rules, or this line",
                {**dict.fromkeys(model.inputs), **rows[index]},
                by,
            )


def overruled_counts(model: Model) -> Iterator[Remark]:
    for position, outcome in enumerate(model.outcomes):
        counts = dict(outcome.counts)
        most = max(counts, key=counts.__getitem__, default=None)
        if most is not None and counts[most] > counts.get(outcome.label, 0):
            yield Remark(
                "counts",
                ("rule", position),
                f"{quote(model.names[position])} answers {quote(outcome.label)}, "
                f"but more of its rows were {quote(most)}",
                "its probabilities follow the counts; delete them if they should follow the class",
                is_note=True,
            )


def on_data(model: Model, frame: pd.DataFrame) -> Iterator[Remark]:
    decisions = Decisions.of(model, frame)
    expected = Decisions.of_rows(model, [dict(each.row) for each in model.expectations])
    for position in np.flatnonzero(~decisions.used() & ~expected.used()).tolist():
        message = (
            f"{quote(model.names[position])} has no part in any of the {count(len(frame), 'row')}"
        )
        yield Remark("unused", ("rule", position), message, "check its values against the data")
    for index, attribute in enumerate(model.attributes):
        column = decisions.columns.get(attribute.name)
        if attribute.values and isinstance(column, Categories):
            known = set(map(canonical, attribute.values))
            rows = zip(column.values, column.totals().tolist(), strict=True)
            new = sorted(
                (-n, str(value)) for value, n in rows if n and canonical(value) not in known
            )
            if new:
                values = listing((f"{quote(value)} ({count(-n, 'row')})" for n, value in new), 5)
                message = f"{quote(attribute.name)} has undeclared values in the data: {values}"
                help = "such a value passes only `!=` and `not in`; declare it, or correct the data"
                yield Remark("unknown-value", ("attribute", index), message, help)
    if model.target.name in names_of(frame) and any(own.counts for own in model.outcomes):
        counted = evaluate(model, frame, model.target.name).renewed_counts(model)
        if stale := [p for p, _ in counted if model.outcomes[p].counts]:
            message = f"the counts of {names_text(model, stale)} are not those of this data"
            help = "`rulebridge evaluate --update` renews them"
            yield Remark(
                "stale-counts", ("rule", stale[0]), message, help, related=tuple(stale[1:])
            )
