"""A decision tree as scikit-learn's `export_text` prints it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.printed import NUMBER, Printout, number_of, numbered_lines, value_in
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.splits import Node, Point, Split, add_tree
from rulebridge.model import Compare, Domain, Model, Op, Value

_LINE = re.compile(r"((?:\|\s*+)*)\|-+ (.*)")
_LEAF = re.compile(rf"(?:weights: \[({NUMBER}(?:, {NUMBER})*)\] )?class: (.+)")
_BRANCH = re.compile(rf"(.+) (<=|>) +({NUMBER}|inf)")
#: How encoders name a missing value, and what an imputer puts for it by default.
_BLANKS = ("nan", "None", "<NA>", "missing_value")
_OR_FITTED = "or pass the fitted model to `from_sklearn`"
_WITHOUT_DATA = f"import it without the data, {_OR_FITTED}"
_WHOLE = "import all that `export_text` printed for one tree, and nothing else"


@dataclass
class _Leaf:
    line: int
    label: str
    weights: list[float]


@dataclass
class _Fork:
    line: int
    feature: str
    threshold: str
    #: Positions among the nodes.
    children: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class _Dummy:
    """A feature that is 1 where a column has this value, and else 0."""

    column: str
    value: Point


class _Expected(NamedTuple):
    """A line that is still to come: a node under `fork`, or the `>` branch of `fork` itself."""

    depth: int
    fork: _Fork | None
    is_second_branch: bool = False


def read_tree_text(source: Source) -> Model:
    parsed = _parse(source)
    leaves = [node for node in parsed if isinstance(node, _Leaf)]
    labels = list(dict.fromkeys(leaf.label for leaf in leaves))
    printout = Printout(source, "a tree that scikit-learn printed", labels)
    classes = _classes_of_weights(printout, leaves)
    meaning_of = cache(lambda feature: list(_meanings(printout, feature)))
    nodes: list[Node] = []
    points: dict[str, dict[Value, None]] = {}
    for node in parsed:
        if isinstance(node, _Leaf):
            counts = tuple(zip(classes, node.weights, strict=False))
            nodes.append(Outcome(printout.label[node.label], node.line, counts=counts))
            continue
        meaning = _only_meaning(source, node, meaning_of(node.feature))
        nodes.append(_split(printout, node, meaning))
        if isinstance(meaning, _Dummy) and meaning.value is not None:
            points.setdefault(meaning.column, {})[meaning.value] = None
    if len(parsed) == 1 and labels == ["0"]:
        printout.caveat("A tree that has seen only one class prints it as 0, whatever it is.")
    if len(parsed) > 1 and not source.columns:
        printout.caveat(
            "Every feature is read as a number. With data, dummies become their columns."
        )
    for name, column in source.columns.items():
        if column.domain is Domain.BOOLEAN:
            points[name] = dict.fromkeys((False, True))
    add_tree(printout.draft, nodes, {name: list(values) for name, values in points.items()})
    return printout.finish(classes)


def _parse(source: Source) -> list[_Leaf | _Fork]:
    """The nodes, each before its children."""
    nodes: list[_Leaf | _Fork] = []
    expected = [_Expected(0, None)]  # a stack
    number = None
    lines = numbered_lines(source.text)
    for position, (number, line) in enumerate(lines):
        match = _LINE.fullmatch(line)
        if not match or not expected:
            raise source.error(number, "this line is no part of a tree from `export_text`", _WHOLE)
        depth, fork, is_second_branch = expected.pop()
        text = match[2]
        _refuse_other_trees(source, number, text)
        branch = _BRANCH.fullmatch(text)
        if match[1].count("|") != depth:
            raise source.error(number, "a part of the tree is missing before this line", _WHOLE)
        if fork and is_second_branch:
            if not branch or branch.groups() != (fork.feature, ">", fork.threshold):
                message = f"this should be the `>` branch for line {fork.line}"
                raise source.error(number, message, _WHOLE)
            continue
        if fork:
            fork.children.append(len(nodes))
        # A class may look like a test, and a feature may be called `class: a`.
        following = _LINE.fullmatch(lines[position + 1][1]) if position + 1 < len(lines) else None
        has_children = following is not None and following[1].count("|") > depth
        if (leaf := _LEAF.fullmatch(text)) and not has_children:
            weights = [float(weight) for weight in leaf[1].split(", ")] if leaf[1] else []
            nodes.append(_Leaf(number, leaf[2], weights))
        elif branch and branch[2] == "<=":
            fork = _Fork(number, branch[1], branch[3])
            nodes.append(fork)
            child = _Expected(depth + 1, fork)
            expected += [child, _Expected(depth, fork, is_second_branch=True), child]
        else:
            raise source.error(number, "this should be a `<=` branch or a class", _WHOLE)
    if expected:
        raise source.error(number, "the tree is cut off here" if nodes else "no tree here", _WHOLE)
    _refuse_cut_class(source, nodes)
    return nodes


def _refuse_other_trees(source: Source, line: int, text: str) -> None:
    if text.startswith("truncated branch of depth"):
        raise source.error(
            line,
            "`export_text` has left out this branch, as it stops at `max_depth` (10 unless given)",
            f"print it again with `max_depth=tree.get_depth()`, {_OR_FITTED}",
        )
    if text.startswith("value: ["):
        message = "this is a regression tree, and rules give classes"
        raise source.error(line, message, "import a DecisionTreeClassifier")


def _refuse_cut_class(source: Source, nodes: Sequence[_Leaf | _Fork]) -> None:
    """A file that is cut off in its last line is still a whole tree, but with a wrong class."""
    *others, last = (node for node in nodes if isinstance(node, _Leaf))
    labels = {leaf.label for leaf in others}
    longer = sorted(label for label in labels if label.startswith(last.label))
    if longer and last.label not in labels and source.text.endswith(last.label):
        message = f"the file may be cut off in the class {quote(longer[0])}"
        raise source.error(last.line, message, "if it is whole, add a line end")


def _classes_of_weights(printout: Printout, leaves: Sequence[_Leaf]) -> list[Value]:
    """Find the class that each weight is for. A leaf's class is that of its largest weight."""
    width = len(leaves[0].weights)
    for leaf in leaves:
        if len(leaf.weights) != width:
            message = "this leaf's weights are not like the others"
            raise printout.source.error(leaf.line, message, _WHOLE)
    found: dict[int, Value] = {}
    # Rounded weights may tie where the real ones did not, so clear winners go first.
    for leaf in sorted(leaves, key=lambda leaf: leaf.weights.count(max(leaf.weights, default=0))):
        heaviest = [i for i, weight in enumerate(leaf.weights) if weight == max(leaf.weights)]
        free = [position for position in heaviest if position not in found]
        label = printout.label[leaf.label]
        if free and label not in found.values():
            found[free[0]] = label
    in_data = sorted(printout.column.values) if printout.column else []
    if len(in_data) == width and all(in_data[i] == label for i, label in found.items()):
        return in_data
    if len(found) < width:
        remark = "The weights are left out, since not all of their classes are printed."
        printout.source.note(None, remark)
        printout.draft.header.append(remark)
        return []
    return [found[position] for position in range(width)]


def _meanings(printout: Printout, feature: str) -> Iterator[str | _Dummy]:
    """The columns that a feature could be, or be a dummy of."""
    columns = printout.source.columns
    if not columns or feature in columns:
        yield feature
        return
    if numbered := re.fullmatch(r"feature_([0-9]{1,9})", feature):
        if (name := printout.by_position(int(numbered[1]), feature)) in columns:
            yield name
        return
    # A ColumnTransformer puts the name of its step first. Only `remainder` says what was done.
    step, _, unprefixed = feature.partition("__")
    if step == "remainder" and unprefixed in columns:
        yield unprefixed
        return
    sure: list[_Dummy] = []
    unlisted: list[_Dummy] = []
    for text in filter(None, (feature, unprefixed)):
        name = text.removeprefix("missingindicator_")
        if name != text and name in columns:
            sure.append(_Dummy(name, None))
        for name, column in columns.items():
            if not text.startswith(f"{name}_") or name == printout.target:
                continue
            word = text.removeprefix(f"{name}_")
            value = value_in(column.domain, word)
            if word in _BLANKS and word not in column.values:
                sure.append(_Dummy(name, None))
            elif value is not None and word != "infrequent_sklearn":
                is_sure = not column.values or value in column.values
                (sure if is_sure else unlisted).append(_Dummy(name, value))
    yield from sure or unlisted


def _only_meaning(source: Source, fork: _Fork, meanings: Sequence[str | _Dummy]) -> str | _Dummy:
    if not meanings:
        message = f"{quote(fork.feature)} is neither a column of the data nor a dummy of one"
        raise source.error(fork.line, message, _WITHOUT_DATA)
    if len(meanings) > 1:
        names = (quote(meaning.column) for meaning in meanings if isinstance(meaning, _Dummy))
        message = f"{quote(fork.feature)} could be a dummy of any of {listing(names)}"
        raise source.error(fork.line, message, _WITHOUT_DATA)
    return meanings[0]


def _split(printout: Printout, fork: _Fork, meaning: str | _Dummy) -> Split:
    source, (left, right) = printout.source, fork.children
    if isinstance(meaning, _Dummy):
        if not 0 <= float(fork.threshold) <= 1:
            message = f"{quote(fork.feature)} is no column of the data, and not 0 or 1 like a dummy"
            raise source.error(fork.line, message, _WITHOUT_DATA)
        printout.caveat("A dummy is taken as 0 where its column is missing or has another value.")
        return Split(meaning.column, left, right, lambda point: point != meaning.value, True)
    if fork.threshold == "inf":
        return Split(meaning, left, right, lambda point: point is not None, True)
    domain = source.columns[meaning].domain if source.columns else Domain.NUMBER
    if domain not in (Domain.NUMBER, Domain.BOOLEAN):
        raise source.error(
            fork.line,
            f"the tree has {quote(meaning)} as numbers, and does not say what they stand for",
            f"give the encoded data, {_OR_FITTED}",
        )
    if (threshold := number_of(fork.threshold)) is None:
        raise source.error(fork.line, "this threshold is too large a number", _WHOLE)
    printout.caveat(
        "The print does not say where a missing number goes. Here it takes the `>` side."
    )
    if domain is Domain.BOOLEAN:
        return Split(meaning, left, right, lambda point: point is False, None)
    printout.caveat(
        "The printed thresholds are rounded, so a row close to one may get another class. "
        "`from_sklearn` is exact."
    )

    def goes_left(point: Point) -> bool:
        return isinstance(point, int | float) and point <= threshold

    return Split(meaning, left, right, goes_left, Compare(meaning, Op.LE, threshold))
