"""Reading the true outcomes of a table's rows."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model import Attribute, Kind, Model, Value
from rulebridge.model.decision import rest_of
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import (
    Categories,
    Column,
    categories_of,
    distinct_cells,
    labelled_rows,
    read_column,
)
from rulebridge.tables.frames import names_of, series_of

UNLABELLED = "fill in the true outcomes, or name their column with `--target`"

_MOST_UNKNOWN_LABELS = 1000


def read_outcomes(model: Model, frame: pd.DataFrame, target: str) -> Column:
    """The column `target` as it stands: numbers for a number target, and otherwise labels."""
    series, known = series_of(frame, [target])[target], model.target
    if known.is_number:
        return read_column(series, Attribute(target, Kind.NUMBER))
    # Beside classes that are text, outcomes such as 0 and 1 count as their spelling.
    codes, cells = distinct_cells(series, target)
    attribute = Attribute(target, Kind.NOMINAL, known.classes)
    return categories_of(series, codes, cells, attribute, known.domain, lenient=True)


def as_classes(model: Model, labels: Categories) -> Categories:
    """If the classes are `X` and `"not X"`, every label but `X` is the latter."""
    classes = model.target.classes
    for single, rest in (classes, classes[::-1]) if len(classes) == 2 else ():
        if rest == rest_of(single):
            codes = np.array([*(label != single for label in labels.values), -1], np.int8)
            return Categories(codes[labels.codes], (single, rest))
    return labels


def true_classes(model: Model, frame: pd.DataFrame, target: str) -> tuple[Categories, Mask]:
    """The column `target`, read as the model's classes, and the rows that have a class."""
    labels = read_outcomes(model, frame, target)
    assert isinstance(labels, Categories)
    truth = as_classes(model, labels)
    return truth, labelled_rows(truth, target, UNLABELLED)


def column_of_classes(models: Iterable[Model], frame: pd.DataFrame) -> str | None:
    """The first target that the table has a column for, unless that is an input of another type."""
    fitting = (own for own in models if not is_other_input(own))
    return next((own.name for own in fitting if own.name in names_of(frame)), None)


def is_other_input(model: Model) -> bool:
    """Whether the column of the target's name is an input of another type."""
    return model.inputs.get(model.name) not in (None, model.target.domain)


def unknown_labels(model: Model, target: str, labels: Iterable[Value]) -> list[Value]:
    """Those that are none of the model's classes. Too many of them are an error."""
    unknown = set(labels).difference(model.target.classes)
    if len(unknown) > _MOST_UNKNOWN_LABELS:
        raise RulebridgeError(
            f"column {quote(target)} has {len(unknown):,} labels that the rules do not know",
            "name the column of true classes with `--target`",
        )
    return sorted(unknown)


def label_named(wanted: object, labels: Sequence[Value]) -> Value | None:
    """The label that an option names, by its value or as it is typed."""
    if np.ndim(wanted) > 0:  # type: ignore[arg-type]
        return None
    for label in labels:
        has_truth = any(isinstance(own, bool | np.bool_) for own in (label, wanted))
        fold = str.lower if has_truth else str
        if wanted == label or fold(str(wanted)) == fold(str(label)):
            return label
    return None
