"""A fitted scikit-learn tree, with the steps before it, as rules on the original columns."""

import math
import struct
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from rulebridge._support.diagnostics import RulebridgeError, count, listing, quote
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.float32 import float32, float32_cut
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.splits import Node, Point, Split, add_tree
from rulebridge.formats.sklearn.steps import (
    BLANKS,
    Feature,
    OriginalColumn,
    Special,
    active_steps,
    as_number,
    cell_of,
    require_fitted,
    require_width,
    transformed,
)
from rulebridge.model import Attribute, Compare, Domain, Kind, Model, Op, Value, domain_of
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
    columns = [OriginalColumn(name) for name in _names([*steps, tree], feature_names)]
    features = transformed(steps, [Feature(column) for column in columns])
    require_width(tree, features)

    used = {feature.column.name for feature in features}
    inputs = {c.name: _Input.of(c, source.columns.get(c.name)) for c in columns if c.name in used}
    if target in inputs:
        message = f"the model has a column {quote(target)}, so its target needs another name"
        raise RulebridgeError(message, "pass `target=`")
    classes = [
        label if isinstance(label, float) else _as_value(label, target)
        for label in map(cell_of, tree.classes_)
    ]
    # The table need not have every column of the model.
    draft = Draft(replace(source, columns={}))
    draft.columns.declared = {name: declaration(i.attribute) for name, i in inputs.items()}
    nodes = _nodes(tree.tree_, features, inputs, classes)
    add_tree(draft, nodes, {name: i.points for name, i in inputs.items()})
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
    first = next(active_steps(steps))
    if not hasattr(first, "n_features_in_"):
        transformed([first], [])  # raises the error that says whether it is unfitted or unknown
    fitted = [str(name) for name in getattr(first, "feature_names_in_", ())]
    if given is None:
        return fitted or [f"x{position}" for position in range(first.n_features_in_)]
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    names = [str(name) for name in given] if is_list else []
    if not len(names) == len(set(names) - {""}) == first.n_features_in_:
        raise RulebridgeError(
            f"the model has {count(first.n_features_in_, 'column')}",
            "give `feature_names` as a list with a name of its own for each",
        )
    if fitted and names != fitted and set(names) == set(fitted):
        message = "`feature_names` has the model's columns in another order"
        raise RulebridgeError(message, "leave it out: the model knows their names")
    return names


def _nodes(
    tree: Any, features: Sequence[Feature], inputs: Mapping[str, "_Input"], classes: Sequence[Value]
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
            column = inputs[feature.column.name]
            nodes.append(column.split(feature, threshold, bool(missing_left), left, right))
    return nodes


def _caveats(inputs: Mapping[str, "_Input"], features: Sequence[Feature]) -> Iterable[str]:
    if any(feature.scaled and not feature.encoded for feature in features):
        yield "Thresholds of scaled columns are exact for tables of 64-bit numbers."
    for blank, word in BLANKS.items():
        names = [n for n, i in inputs.items() if i.tells_blanks_apart and i.blanks[0] == blank]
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
    cells = [Special.NAN, Special.OTHER] if feature.encoded else [Special.NAN]
    return any(feature(cell) is Special.REFUSED for cell in cells)


@dataclass
class _Input:
    """An original column as the rules see it."""

    attribute: Attribute
    #: The values that some step singles out.
    points: tuple[Value, ...]
    #: The blanks that the model was trained on or set up for. A missing value goes as they do.
    blanks: tuple[Any, ...]
    #: Whether some split sends another blank another way.
    tells_blanks_apart: bool = False

    @classmethod
    def of(cls, column: OriginalColumn, known: Attribute | None) -> "_Input":
        name = column.name
        values = [_as_value(cell, name) for cell in column.categories if cell not in BLANKS]
        domains = {domain_of(value) for value in values}
        if len(domains) > 1:
            message = f"the categories of {quote(name)} mix {' and '.join(sorted(domains))}"
            raise RulebridgeError(message, "give them one type, and fit again")
        domain = known.domain if known else Domain.NUMBER
        if domains:
            domain = domains.pop()
        if known and known.domain is Domain.BOOLEAN and domain is Domain.NUMBER:
            domain = Domain.BOOLEAN
        blanks = [blank for blank in BLANKS if blank in column.categories]
        if not blanks and domain is not Domain.NUMBER:
            blanks = [blank for blank in BLANKS if blank in column.markers]
        markers = [_as_value(cell, name) for cell in column.markers if cell not in BLANKS]
        points = tuple(dict.fromkeys(values + [m for m in markers if domain_of(m) is domain]))
        if domain is Domain.BOOLEAN:
            attribute, points = Attribute(name, Kind.BOOLEAN), (False, True)
        elif values:
            ordered = column.ordered and domain is Domain.TEXT and len(values) == len(points) > 1
            attribute = Attribute(name, Kind.ORDERED if ordered else Kind.NOMINAL, points)
        else:
            attribute = Attribute(name, Kind(domain.value))
        return cls(attribute, points, tuple(blanks) or (Special.NAN,))

    def split(
        self, feature: Feature, threshold: float, missing_left: bool, left: int, right: int
    ) -> Split:
        def way(cell: Any) -> bool | None:
            """Whether an original cell goes left. None if the model fails on it."""
            number = as_number(feature(cell))
            if isinstance(number, Special):
                return missing_left if number is Special.NAN else None
            return float32(number) <= threshold

        name, missing = self.attribute.name, self._way_of_blanks(way)
        others: Compare | bool | None
        if self.attribute.kind is Kind.BOOLEAN:
            others = None
        elif feature.encoded:
            others = way(Special.OTHER)
        elif self.attribute.domain is not Domain.NUMBER:
            raise RulebridgeError(
                f"the tree takes {quote(name)} for a number, but it holds {self.attribute.domain}",
                "convert the column to numbers",
            )
        else:
            others = _cut(name, feature, threshold)

        way_of_dummy: dict[bool | None, bool | None] = {}

        def goes_left(point: Point) -> bool | None:
            if point is None:
                return missing
            if feature.dummy is None:
                return way(point)
            # A column may have thousands of dummies, and each has only two ways.
            code_of, marked = feature.dummy
            code = code_of(point)
            is_marked = None if code is Special.REFUSED else code == marked
            if is_marked not in way_of_dummy:
                way_of_dummy[is_marked] = way(point)
            return way_of_dummy[is_marked]

        return Split(name, left, right, goes_left, others)

    def _way_of_blanks(self, way: Callable[[Any], bool | None]) -> bool | None:
        ways = {blank: way(blank) for blank in BLANKS if way(blank) is not None}
        followed = {ways[blank] for blank in self.blanks if blank in ways}
        if len(followed) > 1:
            raise RulebridgeError(
                f"the tree tells apart {listing(BLANKS[blank] for blank in self.blanks)} in "
                f"{quote(self.attribute.name)}, which rules all take for a missing value",
                "make them all NaN, or give them names of their own, and fit again",
            )
        self.tells_blanks_apart |= len(set(ways.values())) > 1
        return next(iter(followed or ways.values()), None)


def _as_value(cell: Any, name: str) -> Value:
    """A category as rules write it. An imputer turns whole numbers into floats."""
    if isinstance(cell, float) and math.isfinite(cell):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, str) or type(cell) in (bool, date):
        return cell  # type: ignore[no-any-return]
    if isinstance(cell, int) and abs(cell) <= 2**53:
        return cell
    raise RulebridgeError(
        f"{quote(name)} has the {type(cell).__name__} {quote(cell)}, which rules cannot hold",
        "convert the column to text, and fit again",
    )


def _cut(name: str, feature: Feature, threshold: float) -> Compare | bool:
    """Where the numbers that no step singles out change sides."""
    if threshold == math.inf:
        return True
    if not feature.scaled:
        return Compare(name, *float32_cut(Op.LE, threshold))

    def goes_left(rank: int) -> bool:
        number = _double(rank)
        # An imputer's marker has a way of its own, and its neighbour stands in for it.
        while number in feature.column.markers:
            number = math.nextafter(number, math.inf)
        return float32(feature(number)) <= threshold

    # Rounded arithmetic never reverses the order of two numbers, so there is one cut.
    high: int = struct.unpack("<q", struct.pack("<d", sys.float_info.max))[0]
    low = -high
    if goes_left(low) == goes_left(high):
        return goes_left(low)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if goes_left(middle) else (low, middle)
    return Compare(name, Op.LE, _double(low))


def _double(rank: int) -> float:
    """A positive double's bits, read as an integer, are its rank among the doubles."""
    return math.copysign(struct.unpack("<d", struct.pack("<q", abs(rank)))[0], rank)
