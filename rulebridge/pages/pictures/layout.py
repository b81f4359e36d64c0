"""Where the nodes of a layered graph stand, and how its edges run.

Each layer is a band. An edge slants only between bands and is upright within one, where it has a
lane of its own. So no edge meets a node or a label but its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulebridge.pages.pictures.layers import Layers, layers_of
from rulebridge.tables.columns import Floats

Point = tuple[float, float]

#: Beside a node, and between two edges.
_GAP, _LANE = 10, 5
#: A layer that would be wider has its nodes at two heights, if that saves much.
_WIDE = 1400
_ROUNDS = 30


@dataclass(frozen=True)
class Box:
    """The room that a node and its labels take, around the node's centre."""

    width: float
    above: float
    below: float


@dataclass(frozen=True)
class Layout:
    centres: list[Point]
    #: From the foot of the upper node's box to the head of the lower one's.
    paths: list[list[Point]]
    width: float
    height: float


def lay_out(boxes: Sequence[Box], edges: Sequence[tuple[int, int]]) -> Layout:
    """Each edge must lead from a lower number to a higher."""
    if not boxes:
        return Layout([], [], 0, 0)
    layers = layers_of(len(boxes), edges)
    sizes = np.zeros((sum(map(len, layers.rows)), 3))
    sizes[: len(boxes)] = [(box.width, box.above, box.below) for box in boxes]
    widths, above, below = sizes.T
    spaced = [_spacing(widths[row]) for row in layers.rows]
    x = _across(layers, [gaps for gaps, _ in spaced])
    x -= (x - widths / 2).min()

    # Long slants get more height, or they could not be told apart.
    reach = np.zeros(len(x))
    np.maximum.at(reach, layers.ends, np.abs(x[layers.ends] - x[layers.others]))
    y, head, foot, level, last = np.zeros(len(x)), np.zeros(len(x)), np.zeros(len(x)), 0.0, None
    for row, (_, lowered) in zip(layers.rows, spaced, strict=True):
        if last is not None:
            level += np.clip(min(reach[row].max(), reach[last].max()) / 5, 44, 400)
        head[row] = level
        for tier in (row[~lowered], row[lowered]):
            y[tier] = level + above[tier].max(initial=0)
            level += above[tier].max(initial=0) + below[tier].max(initial=0)
        foot[row], last = level, row

    def path(route: list[int]) -> list[Point]:
        upper, lower = route[0], route[-1]
        points = [(x[vertex], edge[vertex]) for vertex in route for edge in (head, foot)]
        points[0] = x[upper], y[upper] + below[upper]
        points[-1] = x[lower], y[lower] - above[lower]
        return list(dict.fromkeys((round(float(a), 1), round(float(b), 1)) for a, b in points))

    centres = [(round(float(x[n]), 1), round(float(y[n]), 1)) for n in range(len(boxes))]
    return Layout(centres, list(map(path, layers.routes)), (x + widths / 2).max(), level)


def _spacing(widths: Floats) -> tuple[Floats, np.ndarray]:
    """The least distances between neighbours in a layer, and which of them stand lower."""
    left, right = widths[:-1], widths[1:]
    gaps = np.where(left + right > 0, _GAP, _LANE)
    level, staggered = (left + right) / 2 + gaps, np.maximum(left, right) / 2 + gaps
    if level.sum() > _WIDE and staggered.sum() < 0.8 * level.sum():
        return staggered, (widths > 0) & (np.cumsum(widths > 0) % 2 == 0)
    return level, np.zeros(len(widths), bool)


def _across(layers: Layers, gaps: list[Floats]) -> Floats:
    """Each vertex as near the middle of its neighbours as the order and the gaps allow."""
    # Left alone, a narrow layer would huddle in the middle, under a thicket of slants.
    room = 0.85 * max(own.sum() for own in gaps)
    offsets = [
        np.concatenate([[0], np.cumsum(own)]) * np.clip(room / (1 + own.sum()), 1, 2)
        for own in gaps
    ]
    x = np.zeros(sum(map(len, layers.rows)))
    for row, offset in zip(layers.rows, offsets, strict=True):
        x[row] = offset - offset[-1] / 2
    degrees = np.maximum(np.bincount(layers.ends, minlength=len(x)), 1)
    for _ in range(_ROUNDS):
        for row, offset in zip(layers.rows, offsets, strict=True):
            wanted = np.bincount(layers.ends, x[layers.others], len(x))[row] / degrees[row]
            x[row] = offset + _rising((wanted - offset).tolist(), degrees[row].tolist())
    return x


def _rising(values: list[float], weights: list[int]) -> Floats:
    """The nearest sequence that never falls, by pooling adjacent violators."""
    pools: list[tuple[float, int, int]] = []
    for value, weight in zip(values, weights, strict=True):
        size = 1
        while pools and pools[-1][0] > value:
            mean, more, members = pools.pop()
            value = (value * weight + mean * more) / (weight + more)
            weight, size = weight + more, size + members
        pools.append((value, weight, size))
    return np.repeat([pool[0] for pool in pools], [pool[2] for pool in pools])
