"""The learners as scikit-learn estimators."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.learning.examples import Training
from rulebridge.learning.learn import learned
from rulebridge.learning.learners import configure
from rulebridge.learning.learners.limits import BUDGET
from rulebridge.learning.training.amounts import Amounts
from rulebridge.learning.training.weights import ClassWeight
from rulebridge.model.decision import rest_of
from rulebridge.runtime import Decisions
from rulebridge.tables.frames import as_frame, is_foreign, names_of
from rulebridge.tables.options import as_names


class _RuleEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass names its learner, and has that learner's options as its fields."""

    _learner: str
    _amounts = Amounts.NONE

    def fit(self, X: Any, y: Any) -> Self:
        """Learn `rules_`. `X` may hold text, categories, booleans, dates and missing values."""
        return self._fit(X, y, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        # If this fit fails, an earlier one's rules must not meet the new columns.
        self.__dict__.pop("rules_", None)
        X = as_frame(X) if is_foreign(X) else X
        with _as_bad_input():
            cells = _cells(X)
            validate_data(self, X, y, skip_check_array=True)
            labels = self._target(y)
            if len(labels) != len(cells):
                raise ValueError(f"X has {len(cells):,} rows, but y has {len(labels):,}")

        if isinstance(cells, pd.DataFrame):
            names = names_of(cells)
        elif hasattr(self, "feature_names_in_"):
            names = list(self.feature_names_in_)
        else:
            names = [f"x{index}" for index in range(cells.shape[1])]
        target = _target_name(y, names)
        columns = _frame(cells, names).reset_index(drop=True)
        table = pd.concat([columns, labels.rename(target)], axis=1)
        table.index = getattr(cells, "index", table.index)

        weights, options = sample_weight, self.get_params()
        if isinstance(weights, Real):
            weights = np.full(len(table), weights)
        elif isinstance(weights, pd.Series):
            weights = weights.to_numpy()
        # A fold may lack a rare class. As in scikit-learn, that passes if all others have a weight.
        costs = options.pop("class_weight", None)
        if isinstance(costs, Mapping) and costs.keys() >= set(present := self.classes_.tolist()):
            costs = {label: costs[label] for label in present}
        are_counts = options.pop("weights_are_counts", False)
        training = Training(
            target,
            as_names(options.pop("ignore")),
            # What a classifier is given are classes, however many numbers they are.
            [*as_names(options.pop("nominal")), target],
            weights,
            costs,
            weights_are_counts=weights is not None and are_counts,
            # scikit-learn expects whole weights to give the probabilities of repeated rows.
            keeps_scale=True,
            amounts=self._amounts,
        )
        self.rules_ = learned(configure(self._learner, options), table, training)
        self._names = names
        return self

    def _target(self, y: Any) -> "pd.Series[Any]":
        raise NotImplementedError

    def _decide(self, X: Any) -> Decisions:
        check_is_fitted(self)
        # Where both tables name their columns, their order and any other columns do not matter.
        model, named = self.rules_.model, hasattr(self, "feature_names_in_")
        if is_foreign(X):
            X = as_frame(X, only=model.inputs if named else None)
        if isinstance(X, pd.DataFrame) and named:
            return Decisions.of(model, X)
        with _as_bad_input():
            cells = _cells(X)
            validate_data(self, X, reset=False, skip_check_array=True)
        return Decisions.of(model, _frame(cells, self._names))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rules_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _RuleClassifier(ClassifierMixin, _RuleEstimator):  # type: ignore[misc]
    def _target(self, y: Any) -> "pd.Series[Any]":
        # scikit-learn would turn nullable booleans and integers into floats.
        cells = y.dropna().to_numpy() if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
        known = cells[~pd.isna(cells)]
        if known.dtype.kind in "OU":
            known = known[known != ""]
        self.classes_ = np.array(sorted(pd.unique(known)), known.dtype)
        # Each is given twice, or scikit-learn would warn that there are as many classes as rows.
        check_classification_targets(np.array(self.classes_.tolist() * 2))
        return y.reset_index(drop=True) if isinstance(y, pd.Series) else pd.Series(cells)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row."""
        decisions = self._decide(X)
        answers = self._positions(outcome.label for outcome in decisions.model.outcomes)
        return np.asarray(self.classes_[answers].take(decisions.positions))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's probabilities, in the order of `classes_`."""
        shares = self._decide(X).probabilities()
        table = np.zeros((len(shares), len(self.classes_)))
        table[:, self._positions(self.rules_.classes)] = shares
        return table

    def _positions(self, labels: Iterable[Any]) -> list[int]:
        position = {label: index for index, label in enumerate(self.classes_.tolist())}
        return [position[label] for label in labels]


@dataclass(kw_only=True, eq=False, repr=False)
class _Shaped(_RuleEstimator):
    """The parameters that `list` and `points` share for any target."""

    max_rules: int | None = None
    max_conditions: int | None = None
    simplicity: float = 1.0
    min_rows: int | None = None
    increasing: Iterable[str] | None = None
    decreasing: Iterable[str] | None = None
    formulas: bool = False
    weights_are_counts: bool = False
    ignore: Iterable[str] | None = None
    nominal: Iterable[str] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `rules_`. `X` may hold text, categories, booleans, dates and missing values."""
        return self._fit(X, y, sample_weight)


@dataclass(kw_only=True, eq=False, repr=False)
class _ShapedClassifier(_RuleClassifier, _Shaped):
    positive: Any = None
    flag_share: float | None = None
    min_precision: float | None = None
    class_weight: ClassWeight = None


@dataclass(kw_only=True, eq=False, repr=False)
class RuleListClassifier(_ShapedClassifier):
    """A short decision list. The parameters are those of `rulebridge.learn`.

    Attributes
    ----------
    rules_ : RuleSet
        The rules, to print, save or export. The columns of an array are called `x0`, `x1`, ...
    classes_ : ndarray
        The classes, sorted.
    """

    _learner = "list"
    not_equal: bool = True
    effort: str = "normal"
    find_rare: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class PointsClassifier(_ShapedClassifier):
    """A score of whole points, and a cut-off. See `rulebridge.learn` and `RuleListClassifier`.

    Of more than two classes, `positive` names one. `classes_` are then that one and the rest.
    """

    _learner = "points"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `rules_`. `X` may hold text, categories, booleans, dates and missing values."""
        self._fit(X, y, sample_weight)
        if len(self.classes_) > 2:
            self.classes_ = np.array(sorted(self.rules_.classes), object)
        return self

    def _target(self, y: Any) -> "pd.Series[Any]":
        labels = super()._target(y)
        if len(self.classes_) > 2 and self.positive is None:
            raise RulebridgeError(
                f"Only binary classification is supported. There are {len(self.classes_)} classes",
                "name one with `positive=`, or wrap this in scikit-learn's `OneVsRestClassifier`",
            )
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, in which all classes but the positive one count as one."""
        check_is_fitted(self)
        positive = self.rules_.model.positive
        if positive is not None and rest_of(positive) in self.rules_.classes:
            y = np.where(np.asarray(y).astype(str) == positive, str(positive), rest_of(positive))
        return float(super().score(X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class PointsRegressor(RegressorMixin, _Shaped):  # type: ignore[misc]
    """Rules that add up to a number. See `rulebridge.learn` and `RuleListClassifier`."""

    _learner = "points"
    _amounts = Amounts.ALL

    def _target(self, y: Any) -> "pd.Series[Any]":
        if isinstance(y, pd.Series):
            return y.reset_index(drop=True)
        return pd.Series(column_or_1d(y, warn=True))

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The number of each row."""
        return self._decide(X).labels().to_numpy(np.float64)


@dataclass(kw_only=True, eq=False, repr=False)
class ILAClassifier(_RuleClassifier):
    """The shortest rules that make no error. See `rulebridge.learn` and `RuleListClassifier`."""

    _learner = "ila"
    penalty: float | None = None
    budget: int = BUDGET
    ignore: Iterable[str] | None = None
    nominal: Iterable[str] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class RulearnerClassifier(_RuleClassifier):
    """Rules from the concept lattice. See `rulebridge.learn` and `RuleListClassifier`."""

    _learner = "rulearner"
    mode: str = "list"
    noise: float = 0.0
    positive: Any = None
    budget: int = BUDGET
    ignore: Iterable[str] | None = None
    nominal: Iterable[str] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class FCLSClassifier(_RuleClassifier):
    """Graded rules and exemplars. See `rulebridge.learn` and `RuleListClassifier`."""

    _learner = "fcls"
    mode: str = "weighted"
    max_error: float = 0.0
    min_coverage: float = 0.0
    beam_width: int = 3
    max_tries: int = 5
    finish: bool = True
    positive: Any = None
    budget: int = BUDGET
    ignore: Iterable[str] | None = None
    nominal: Iterable[str] | None = None

    def typicality(self, X: Any) -> NDArray[np.float64]:
        """Each row's relative similarity to its closest rule, from -1 to 1."""
        return self._decide(X).typicality().to_numpy(np.float64)


def _target_name(y: Any, taken: list[str]) -> str:
    name = getattr(y, "name", None)
    if not isinstance(name, str) or not name:
        name = "class"
    while name in taken:
        name += "_"
    return name


def _cells(X: Any) -> pd.DataFrame | NDArray[Any]:
    if isinstance(X, pd.DataFrame):
        return X
    # numpy would turn the numbers in a list of mixed rows into text.
    cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    return np.asarray(check_array(cells, dtype=None, ensure_all_finite=False))


def _frame(cells: pd.DataFrame | NDArray[Any], names: list[str]) -> pd.DataFrame:
    if isinstance(cells, pd.DataFrame):
        return cells.set_axis(names, axis=1)
    frame = pd.DataFrame(cells, columns=names, copy=False)
    return frame.infer_objects() if cells.dtype == object else frame


@contextmanager
def _as_bad_input() -> Iterator[None]:
    """scikit-learn's complaints about the input, as our own kind of error."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise RulebridgeError(str(error)) from None
