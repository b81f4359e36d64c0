"""A fitted scikit-learn tree, with the steps before it, as rules on the original columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from rulebridge._support.diagnostics import RulebridgeError, count, listing, quote
from rulebridge.formats.reading.draft import Draft, Outcome
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.splits import Node, add_tree
from rulebridge.formats.sklearn.fitted.features import Cell, Column, Feature, cell_of
from rulebridge.formats.sklearn.fitted.routes import BLANKS, Input, plain
from rulebridge.formats.sklearn.fitted.steps import (
    passes_through,
    require_fitted,
    require_width,
    transformed,
)
from rulebridge.model import Model, Value
from rulebridge.tables.attributes import declaration

_SEARCHES = (GridSearchCV, RandomizedSearchCV)
#: Importing these takes switching them on for the whole process.
_EXPERIMENTAL_SEARCHES = "sklearn.model_selection._search_successive_halving"


def read_fitted(source: Source, model: Any, feature_names: Iterable[str] | None) -> Model:
    """The source's columns are those of the user's table, since a tree does not record types."""
    target = source.target or "class"
    *steps, tree = _chain(model)
    if type(tree) not in (DecisionTreeClassifier, ExtraTreeClassifier):
        raise RulebridgeError(
            f"a {type(tree).__name__} cannot be read as rules",
            "give a fitted DecisionTreeClassifier or ExtraTreeClassifier, alone or in a Pipeline",
        )
    require_fitted(tree)
    if tree.n_outputs_ != 1:
        message = f"this {type(tree).__name__} has {tree.n_outputs_} outputs, and rules have one"
        raise RulebridgeError(message, "fit one tree for each")
    columns = [Column(name) for name in _names([*steps, tree], feature_names)]
    features: Sequence[Feature] = [Feature(column) for column in columns]
    for step in steps:
        features = transformed(step, features)
    require_width(tree, features)

    used = {feature.column.name for feature in features}
    inputs = {c.name: Input.of(c, source.columns.get(c.name)) for c in columns if c.name in used}
    if target in inputs:
        message = f"the model has a column {quote(target)}, so its target needs another name"
        raise RulebridgeError(message, "pass `target=`")
    classes = [
        label if isinstance(label, float) else plain(label, target)
        for label in map(cell_of, tree.classes_)
    ]
    # The table need not have every column of the model.
    draft = Draft(replace(source, columns={}))
    draft.columns.declared = {name: declaration(own.attribute) for name, own in inputs.items()}
    nodes = _nodes(tree.tree_, features, inputs, classes)
    add_tree(draft, nodes, {name: own.points for name, own in inputs.items()})
    draft.header = [f"From a scikit-learn {type(tree).__name__}."]
    if any(not feature.encoded for feature in features):
        draft.header.append(
            "It rounds numbers to 32 bits. The long thresholds are where its answer changes."
        )
    for caveat in _caveats(inputs, features):
        source.caveat(None, caveat)
        draft.header.append(caveat)
    return draft.finish(classes=classes)


def _chain(model: Any) -> list[Any]:
    """The steps that a row goes through, and last what predicts."""
    if type(model) in _SEARCHES or type(model).__module__ == _EXPERIMENTAL_SEARCHES:
        if not hasattr(model, "best_estimator_"):
            message = f"this {type(model).__name__} has no best estimator"
            raise RulebridgeError(message, "fit it with `refit=True`")
        return _chain(model.best_estimator_)
    if type(model) is Pipeline and model.steps:
        return [*(step for _, step in model.steps[:-1]), *_chain(model.steps[-1][1])]
    return [model]


def _names(steps: Sequence[Any], given: Iterable[str] | None) -> list[str]:
    first = next(step for step in _flat(steps) if not passes_through(step))
    if not hasattr(first, "n_features_in_"):
        transformed(first, [])  # says whether it is unfitted or unknown
    own = [str(name) for name in getattr(first, "feature_names_in_", ())]
    if given is None:
        return own or [f"x{position}" for position in range(first.n_features_in_)]
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    names = [str(name) for name in given] if is_list else []
    if not len(names) == len(set(names) - {""}) == first.n_features_in_:
        raise RulebridgeError(
            f"the model has {count(first.n_features_in_, 'column')}",
            "give `feature_names` as a list with a name of its own for each",
        )
    if own and names != own and set(names) == set(own):
        message = "`feature_names` has the model's columns in another order"
        raise RulebridgeError(message, "leave it out: the model knows their names")
    return names


def _flat(steps: Iterable[Any]) -> Iterable[Any]:
    for step in steps:
        yield from _flat(s for _, s in step.steps) if type(step) is Pipeline else [step]


def _nodes(
    tree: Any, features: Sequence[Feature], inputs: Mapping[str, Input], classes: Sequence[Value]
) -> list[Node]:
    nodes: list[Node] = []
    for left, right, position, threshold, missing_left, shares, rows in zip(
        tree.children_left.tolist(),
        tree.children_right.tolist(),
        tree.feature.tolist(),
        tree.threshold.tolist(),
        tree.missing_go_to_left.tolist(),
        tree.value[:, 0].tolist(),
        tree.weighted_n_node_samples.tolist(),
        strict=True,
    ):
        if left < 0:
            counts = tuple((c, share * rows) for c, share in zip(classes, shares, strict=True))
            nodes.append(Outcome(classes[shares.index(max(shares))], None, counts=counts))
        else:
            feature = features[position]
            own = inputs[feature.column.name]
            nodes.append(own.split(feature, threshold, bool(missing_left), left, right))
    return nodes


def _caveats(inputs: Mapping[str, Input], features: Sequence[Feature]) -> Iterable[str]:
    if any(feature.scaled and not feature.encoded for feature in features):
        yield "Thresholds of scaled columns are exact for tables of 64-bit numbers."
    for blank, word in BLANKS.items():
        names = [
            n for n, own in inputs.items() if own.tells_blanks_apart and own.blanks[0] == blank
        ]
        if names:
            yield (
                f"Every missing value in {listing(map(quote, names))} goes the way of {word}. "
                "The model takes other blanks for something else."
            )
    refusing = dict.fromkeys(feature.column.name for feature in features if _refuses(feature))
    if refusing:
        names = list(map(quote, refusing))
        yield f"The model fails on a new or missing value in {listing(names)}. The rules answer."


def _refuses(feature: Feature) -> bool:
    cells = [Cell.NAN, Cell.OTHER] if feature.encoded else [Cell.NAN]
    return any(feature(cell) is Cell.REFUSED for cell in cells)
