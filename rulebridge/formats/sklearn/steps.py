"""What the steps of a fitted pipeline make of the original columns.

Each step that is read works on one column at a time, so each of its outputs is a function of one
original column. Classes are matched exactly, since a subclass may transform in its own way.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from rulebridge._support.diagnostics import RulebridgeError, quote


class Special(Enum):
    """Stand-ins for cells that have no plain value. NaN needs one, as it does not equal itself."""

    NAN = auto()
    #: Any value that no step singles out.
    OTHER = auto()
    #: What a step gives where it would raise an error.
    REFUSED = auto()


#: Cells that rules take for one missing value, and that scikit-learn may tell apart.
BLANKS = {Special.NAN: "NaN", None: "None", "": "empty text"}


@dataclass
class OriginalColumn:
    """An original column, and what the steps tell of it."""

    name: str
    #: The cells that an encoder knows, and those that an imputer takes for missing.
    categories: dict[Any, None] = field(default_factory=dict)
    markers: dict[Any, None] = field(default_factory=dict)
    #: Whether the model's author gave the order of the categories.
    ordered: bool = False


@dataclass(frozen=True)
class Feature:
    """A column of some step's output. Called with an original cell, it gives its own."""

    column: OriginalColumn
    maps: tuple[Callable[[Any], Any], ...] = ()
    #: Whether all values that no step singles out give one result. If not, it rises with them.
    encoded: bool = False
    scaled: bool = False
    #: How it is stored, which changes a scaler's arithmetic.
    sparse: bool = False
    low_precision: bool = False
    #: For a dummy: the function that gives a cell's code, and the code for which it is 1.
    dummy: tuple[Callable[[Any], Any], int] | None = None

    def then(self, step: Callable[[Any], Any], **changes: Any) -> "Feature":
        return replace(self, maps=(*self.maps, step), **changes)

    def __call__(self, cell: Any) -> Any:
        for step in self.maps:
            cell = step(cell)
            if cell is Special.REFUSED:
                break
        return cell


def cell_of(value: Any) -> Any:
    """A value from numpy as a plain one."""
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64 | np.timedelta64):
        value = value.item()
    return Special.NAN if value is pd.NA or (isinstance(value, float) and value != value) else value


def as_number(cell: Any) -> Any:
    """As a step that wants floats converts it."""
    if cell is None:
        return Special.NAN
    if isinstance(cell, Special):
        return cell
    try:
        return cell_of(float(cell))
    except (TypeError, ValueError):
        return Special.REFUSED


def require_fitted(step: Any) -> None:
    try:
        check_is_fitted(step)
    except NotFittedError:
        message = f"this {type(step).__name__} is not fitted"
        raise RulebridgeError(message, "call `fit` first") from None


def active_steps(steps: Iterable[Any]) -> Iterator[Any]:
    """With pipelines opened up, and without the steps that pass their input through."""
    for step in steps:
        is_identity = type(step) is FunctionTransformer and step.func is None
        is_skipped = step is None or (isinstance(step, str) and step == "passthrough")
        if type(step) is Pipeline:
            yield from active_steps(inner for _, inner in step.steps)
        elif not (is_identity or is_skipped):
            yield step


def transformed(steps: Iterable[Any], features: Sequence[Feature]) -> Sequence[Feature]:
    for step in active_steps(steps):
        if type(step) not in _STEPS:
            raise RulebridgeError(
                f"the pipeline has a {type(step).__name__}, which rules cannot follow",
                f"the steps that can be read are {', '.join(kind.__name__ for kind in _STEPS)}; "
                "or import the tree alone, for rules on the transformed columns",
            )
        require_fitted(step)
        require_width(step, features)
        features = list(_STEPS[type(step)](step, features))
    return features


def require_width(step: Any, features: Sequence[Feature]) -> None:
    if step.n_features_in_ != len(features):
        raise RulebridgeError(
            f"the {type(step).__name__} was fitted on {step.n_features_in_} columns, "
            f"but is given {len(features)}",
            "fit the pipeline as a whole",
        )


def _by_column(step: Any, features: Sequence[Feature]) -> Iterator[Feature]:
    if step.transformer_weights:
        message = "the ColumnTransformer has `transformer_weights`, which are not read"
        raise RulebridgeError(message, "leave them out: a tree gains nothing from them")
    names = list(getattr(step, "feature_names_in_", ()))
    for name, inner, selection in step.transformers_:
        # A part that is dropped, or has no columns, has no output and is not fitted.
        outputs = step.output_indices_[name]
        if outputs.start < outputs.stop:
            chosen = [features[i] for i in _positions(selection, names, len(features))]
            for feature in transformed([inner], chosen):
                yield replace(feature, sparse=step.sparse_output_)


def _positions(selection: Any, names: list[str], width: int) -> list[int]:
    if isinstance(selection, slice):
        if isinstance(selection.start, str) or isinstance(selection.stop, str):
            by_name = pd.Series(range(width), index=names)
            return by_name.loc[selection].tolist()
        return list(range(width)[selection])
    keys = np.atleast_1d(np.asarray(selection, dtype=object)).tolist()
    if all(isinstance(key, bool | np.bool_) for key in keys):
        return [position for position, key in enumerate(keys) if key]
    position_of = {name: position for position, name in enumerate(names)}
    return [position_of[key] if isinstance(key, str) else int(key) for key in keys]


def _imputed(step: Any, features: Sequence[Feature]) -> Iterator[Feature]:
    marker = cell_of(step.missing_values)
    markers = [Special.NAN, None] if step.missing_values is pd.NA else [marker]
    keeps_cells = step.strategy in ("most_frequent", "constant")

    def replacing(if_marked: Any, otherwise: Any = Special.OTHER) -> Callable[[Any], Any]:
        def impute(cell: Any) -> Any:
            cell = cell if keeps_cells else as_number(cell)
            if cell in markers:
                return if_marked
            if cell is Special.NAN or cell is Special.REFUSED:
                return Special.REFUSED
            return cell if otherwise is Special.OTHER else otherwise

        return impute

    for feature in features:
        if marker is not Special.NAN:
            _require_unscaled(step, feature)
        if not feature.encoded:
            feature.column.markers[marker] = None
    fills = iter(_fills(step))
    for feature, statistic in zip(features, step.statistics_, strict=True):
        if step.keep_empty_features or cell_of(statistic) is not Special.NAN:
            yield feature.then(replacing(next(fills)))
    for position in step.indicator_.features_ if step.add_indicator else ():
        feature = features[position]
        if not feature.encoded and feature(marker) == marker and marker in BLANKS:
            feature.column.categories[marker] = None
        yield feature.then(replacing(1, 0), encoded=True)


def _fills(imputer: Any) -> list[Any]:
    """`statistics_` are cast to the type of the training data before use, so ask the imputer."""
    marker = math.nan if imputer.missing_values is pd.NA else imputer.missing_values
    row: Any = np.full((1, imputer.n_features_in_), marker, dtype=object)
    if hasattr(imputer, "feature_names_in_"):
        row = pd.DataFrame(row, columns=imputer.feature_names_in_, dtype=object)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about the empty columns that it drops
        return [cell_of(fill) for fill in np.asarray(imputer.transform(row), dtype=object)[0]]


def _coded(step: Any, position: int, feature: Feature) -> tuple[dict[Any, int], int | None]:
    """Each category's code, and the last code if the infrequent ones share it."""
    _require_unscaled(step, feature)
    categories = [cell_of(category) for category in step.categories_[position]]
    if not feature.encoded:
        feature.column.categories.update(dict.fromkeys(categories))
    groups = getattr(step, "infrequent_categories_", None)
    rare = set()
    if groups is not None and groups[position] is not None:
        rare = set(map(cell_of, groups[position]))
    if type(step) is OrdinalEncoder:
        categories = [category for category in categories if category is not Special.NAN]
    frequent = [category for category in categories if category not in rare]
    codes = {category: code for code, category in enumerate(frequent)}
    return codes | dict.fromkeys(rare, len(frequent)), len(frequent) if rare else None


def _one_hot(step: Any, features: Sequence[Feature]) -> Iterator[Feature]:
    for position, feature in enumerate(features):
        codes, rare = _coded(step, position, feature)
        unknown: Special | int | None = Special.REFUSED
        if step.handle_unknown != "error":
            unknown = rare if _unknown_is_rare(step.handle_unknown) else None
        coded = _encoded(step, feature, codes, unknown)
        index = None if step.drop_idx_ is None else step.drop_idx_[position]
        dropped = None if index is None else codes[cell_of(step.categories_[position][index])]
        code_of = cache(coded)
        for code in range(max(codes.values()) + 1):
            if code != dropped:
                is_code = partial(_indicator, code)
                yield coded.then(is_code, sparse=step.sparse_output, dummy=(code_of, code))


@cache
def _unknown_is_rare(mode: str) -> bool:
    """Whether an unknown category joins the infrequent ones. For "warn", versions differ."""
    encoder = OneHotEncoder(handle_unknown=mode, max_categories=2).fit([[0], [0], [1], [2]])
    with warnings.catch_warnings(action="ignore"):
        return bool(encoder.transform([[3]]).sum())


def _indicator(marked: int, code: Any) -> int:
    return int(code == marked)


def _ordinal(step: Any, features: Sequence[Feature]) -> Iterator[Feature]:
    def stored(code: Any) -> Any:
        return cell_of(np.array(code).astype(step.dtype)[()])

    unknown = Special.REFUSED if step.handle_unknown == "error" else stored(step.unknown_value)
    for position, feature in enumerate(features):
        codes = {cell: stored(code) for cell, code in _coded(step, position, feature)[0].items()}
        if Special.NAN in map(cell_of, step.categories_[position]):
            codes[Special.NAN] = stored(step.encoded_missing_value)
        feature.column.ordered |= not (feature.encoded or isinstance(step.categories, str))
        yield _encoded(step, feature, codes, unknown)


def _encoded(step: Any, feature: Feature, codes: dict[Any, Any], unknown: Any) -> Feature:
    is_small = np.dtype(step.dtype) in (np.float16, np.float32)
    return feature.then(lambda cell: codes.get(cell, unknown), encoded=True, low_precision=is_small)


def _require_unscaled(step: Any, feature: Feature) -> None:
    if feature.scaled and not feature.encoded:
        raise RulebridgeError(
            f"the {type(step).__name__} looks for single values of {quote(feature.column.name)} "
            "after it is scaled, which rules cannot follow",
            "put the scaler last, or leave it out: a tree gains nothing from it",
        )


def _standardised(step: Any, features: Sequence[Feature]) -> Iterator[Feature]:
    def scaling(position: int, sparse: bool) -> Callable[[float], float]:
        mean = float(step.mean_[position]) if step.with_mean else 0.0
        scale = float(step.scale_[position]) if step.with_std else 1.0
        return (lambda x: x * (1 / scale)) if sparse else (lambda x: (x - mean) / scale)

    for position, feature in enumerate(features):
        yield _scaled(step, feature, scaling(position, feature.sparse))


def _ranged(step: Any, features: Sequence[Feature]) -> Iterator[Feature]:
    low, high = step.feature_range if step.clip else (-math.inf, math.inf)

    def scaling(scale: float, shift: float) -> Callable[[float], float]:
        return lambda x: min(max(x * scale + shift, float(low)), float(high))

    for feature, scale, shift in zip(features, step.scale_, step.min_, strict=True):
        yield _scaled(step, feature, scaling(float(scale), float(shift)))


def _scaled(step: Any, feature: Feature, scaling: Callable[[float], float]) -> Feature:
    if feature.low_precision:
        raise RulebridgeError(
            f"the {type(step).__name__} may work on {quote(feature.column.name)} in 32 bits, "
            "which rules cannot follow",
            "leave out the encoder's `dtype`, or the scaler: a tree gains nothing from it",
        )

    def scale(cell: Any) -> Any:
        number = as_number(cell)
        return number if isinstance(number, Special) else cell_of(scaling(number))

    return feature.then(scale, scaled=True)


_STEPS: dict[type, Callable[[Any, Sequence[Feature]], Iterator[Feature]]] = {
    ColumnTransformer: _by_column,
    SimpleImputer: _imputed,
    OneHotEncoder: _one_hot,
    OrdinalEncoder: _ordinal,
    StandardScaler: _standardised,
    MinMaxScaler: _ranged,
}
