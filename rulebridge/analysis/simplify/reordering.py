"""A list written afresh. A tree's leaves, taken in another order, need far fewer conditions.

The old list is cut into boxes that do not overlap, and two kinds of list are made from those.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress, islice, starmap
from operator import or_

from rulebridge.analysis.logic import Space
from rulebridge.analysis.logic.boxes import Box, Boxes, Index, Mask, meet, members, shared
from rulebridge.model import Default, Model, Rule, Value
from rulebridge.model.trimming import size

_MOST_LEAVES = 6000
#: How many boxes are tried as the start of each rule.
_STARTS = 48
_DEEPEST = 200


@dataclass(frozen=True)
class _Bound:
    """A limit on one attribute, with the leaves that it excludes and includes, as bits."""

    name: str
    mask: Mask
    size: float
    excludes: int
    includes: int


@dataclass(frozen=True)
class _Leaves:
    bounds: list[list[_Bound]]
    splits: list[list[_Bound]]
    labels: list[Value | None]
    of_class: dict[Value | None, int]


#: Rules as their bounds and their class. The last is the default.
_List = list[tuple[list[_Bound], Value | None]]


def reordered(model: Model, space: Space) -> list[Model]:
    """Return a few equivalent lists, or none if some rule is not a box."""
    boxes = Boxes(space)
    if (leaves := _leaves(model, boxes)) is None:
        return []
    known: dict[tuple[str, Mask], _Bound] = {}
    index = Index(boxes, [box for box, _ in leaves])

    def bound(name: str, mask: Mask) -> _Bound:
        if (name, mask) not in known:
            excludes = index.clear_of(name, mask)
            includes = index.clear_of(name, boxes.whole[name] ^ mask)
            known[name, mask] = _Bound(name, mask, size(boxes.test(name, mask)), excludes, includes)
        return known[name, mask]

    bounds = [
        [bound(n, end) for n, mask in box.items() for end in boxes.bounds(n, mask)]
        for box, _ in leaves
    ]
    labels = [label for _, label in leaves]
    defaults = [None] if None in labels else [label for label, _ in Counter(labels).most_common(2)]
    of_class = {c: sum(1 << i for i, own in enumerate(labels) if own == c) for c in set(labels)}

    def splits(each: _Bound) -> list[_Bound]:
        """A split higher up in a tree may have sent missing values either way."""
        whole = boxes.whole[each.name]
        sides = (each.mask, each.mask ^ (whole ^ whole >> 1))
        return [
            bound(each.name, m) for side in sides for m in (side, whole ^ side) if 0 < m < whole
        ]

    parts = _Leaves(
        bounds, [[s for each in own for s in splits(each)] for own in bounds], labels, of_class
    )
    lists = [_cover(parts, default) for default in defaults]
    if None not in labels and (nested := _nested(parts, (1 << len(labels)) - 1, 0)):
        lists.append(nested)

    def rule(chosen: list[_Bound], label: Value | None) -> Rule:
        box: Box = {}
        for each in chosen:
            box[each.name] = box.get(each.name, each.mask) & each.mask
        assert label is not None
        return Rule(
            boxes.condition({name: box[name] for name in model.tested if name in box}), label
        )

    return [
        replace(
            model,
            rules=tuple(starmap(rule, rules)),
            default=None if last is None else Default(last),
        )
        for *rules, (_, last) in lists
    ]


def _leaves(model: Model, boxes: Boxes) -> list[tuple[Box, Value | None]] | None:
    """Cut all rows into disjoint boxes with one answer each. Give up if they are too many."""
    leaves: list[tuple[Box, Value | None]] = []
    uncovered: list[Box] = [{}]
    earlier: list[Box] = []

    def add(pieces: list[Box], label: Value | None) -> None:
        """Pieces that make up one box count as one."""
        names = [name for name in model.tested if pieces and all(name in p for p in pieces)]
        hull = {name: reduce(or_, (piece[name] for piece in pieces)) for name in names}
        hull = {name: mask for name, mask in hull.items() if mask != boxes.whole[name]}
        joined = len(pieces) > 1 and not any(meet(hull, other) for other in earlier)
        leaves.extend((piece, label) for piece in ([hull] if joined else pieces))

    for rule, (box, rest) in zip(model.rules, map(boxes.of, model.conditions), strict=True):
        if rest or len(leaves) + len(uncovered) > min(_MOST_LEAVES, 6 * len(model.rules) + 50):
            return None
        if not all(box.values()):
            continue
        before, uncovered, taken = uncovered, [], []
        for piece in before:
            if meet(box, piece):
                uncovered += boxes.without(piece, box)
                taken.append(shared(piece, box))
            else:
                uncovered.append(piece)
        add(taken, rule.label)
        earlier.append(box)
    add(uncovered, model.default_label)
    return leaves


def _nested(leaves: _Leaves, some: int, depth: int) -> _List:
    """Split the leaves as a tree would. The side that comes second need not mention the split.

    The list is empty if they form no tree.
    """
    first = (some & -some).bit_length() - 1
    if not some & ~leaves.of_class[leaves.labels[first]]:
        return [([], leaves.labels[first])]
    offered = {id(each): each for leaf in members(some) for each in leaves.splits[leaf]}
    splits = {
        each.includes & some: each
        for each in sorted(offered.values(), key=lambda each: -each.size)
        if each.excludes & some
        and each.includes & some
        and not some & ~(each.includes | each.excludes)
    }
    if not splits or depth > _DEEPEST:
        return []
    side = min(splits, key=lambda side: side.bit_count() * splits[side].size)
    lists = {own: _nested(leaves, own, depth + 1) for own in (side, some & ~side)}
    if not all(lists.values()):
        return []
    side = min(
        lists.keys() & splits.keys(), key=lambda own: (len(lists[own]) * splits[own].size, own)
    )
    return [([splits[side], *bounds], label) for bounds, label in lists[side]] + lists[some & ~side]


def _cover(leaves: _Leaves, default: Value | None) -> _List:
    """Each rule keeps just enough of one leaf's bounds to stay clear of the other classes left."""
    bounds, labels, of_class = leaves.bounds, leaves.labels, leaves.of_class
    left, rules = (1 << len(labels)) - 1, []
    # Large boxes have few bounds.
    answered = (i for i, label in enumerate(labels) if label is not None)
    starts = dict.fromkeys(sorted(answered, key=lambda i: len(bounds[i])))
    needed = dict.fromkeys(i for i in starts if labels[i] != default)
    while left & ~of_class[default]:
        options = []
        for leaf in dict.fromkeys([*islice(starts, _STARTS // 2), *islice(needed, _STARTS // 2)]):
            own = of_class[labels[leaf]]
            chosen = _separating(bounds[leaf], left & ~own)
            taken = left & own
            for each in chosen:
                taken &= each.includes
            # The default's boxes need no rule, but one for them shortens the rules below it.
            worth = taken.bit_count() * (0.5 if labels[leaf] == default else 1)
            options.append(
                (worth / max(0.1, sum(each.size for each in chosen)), leaf, chosen, taken)
            )
        _, leaf, chosen, taken = max(options, key=lambda option: option[0])
        if not chosen:
            default = labels[leaf]
            break
        rules.append((chosen, labels[leaf]))
        left &= ~taken
        for leaf in members(taken):
            del starts[leaf]
            needed.pop(leaf, None)
    return [*rules, ([], default)]


def _separating(bounds: list[_Bound], others: int) -> list[_Bound]:
    """Few of a box's bounds that exclude all `others`, or all of them."""
    chosen, useful = [], bounds
    while others:
        gains = [(each.excludes & others).bit_count() / each.size for each in useful]
        if not any(gains):
            return bounds
        best = useful[gains.index(max(gains))]
        useful = list(compress(useful, gains))
        chosen.append(best)
        others ^= others & best.excludes
    return chosen
