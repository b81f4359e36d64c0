"""Where the nodes of a graph stand, and how its edges run (Sugiyama, Tagawa and Toda 1981).

The nodes are put in layers. An edge gets a vertex in each layer that it passes, so that every link
joins neighbouring layers. Each layer is ordered for few crossings, by barycentres and then by
sifting (Matuszewski, Schönfeld and Molitor 1999).

Each layer is drawn as a band. An edge slants only between bands and is upright within one, where it
has a lane of its own. So no edge meets a node or a label but its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.compiled import kernel
from rulebridge.tables.columns import Floats

Point = tuple[float, float]

#: Beside a node, and between two edges.
_GAP, _LANE = 10, 5
#: A layer that would be wider has its nodes at two heights, if that saves much.
_WIDE = 1400
_ROUNDS = 30
Ints = NDArray[np.int64]

#: Links squared, over all starts: a small graph gets many starts and a large graph one.
_EFFORT, _MOST_STARTS = 3_000_000, 16
_SWEEPS, _SIFTS = 2, 30


@dataclass(frozen=True)
class Box:
    """The room that a node and its labels take, around the node's centre."""

    width: float
    above: float
    below: float


@dataclass(frozen=True)
class Placement:
    centres: list[Point]
    #: From the foot of the upper node's box to the head of the lower one's.
    paths: list[list[Point]]
    width: float
    height: float


@dataclass(frozen=True)
class _Layers:
    """The vertices of a graph in layers. The first vertices are its nodes."""

    #: The vertices of each layer, from left to right.
    rows: list[Ints]
    #: The vertices along each edge.
    routes: list[list[int]]
    #: Each link, once from either end: a vertex, and its neighbour.
    ends: Ints
    others: Ints


def lay_out(boxes: Sequence[Box], edges: Sequence[tuple[int, int]], rise: float = 44) -> Placement:
    """Each edge must lead from a lower number to a higher. Layers are at least `rise` apart."""
    if not boxes:
        return Placement([], [], 0, 0)
    layers = _layers_of(len(boxes), edges)
    sizes = np.zeros((sum(map(len, layers.rows)), 3))
    sizes[: len(boxes)] = [(box.width, box.above, box.below) for box in boxes]
    widths, above, below = sizes.T
    spaced = [_spacing(widths[row]) for row in layers.rows]
    x = _x_coordinates(layers, [gaps for gaps, _ in spaced])
    x -= (x - widths / 2).min()

    # Long slants get more height, or they could not be told apart.
    reach = np.zeros(len(x))
    np.maximum.at(reach, layers.ends, np.abs(x[layers.ends] - x[layers.others]))
    # For each vertex: its own height, and where its band begins and ends.
    y, head, foot = np.zeros((3, len(x)))
    level, last = 0.0, None
    for row, (_, lowered) in zip(layers.rows, spaced, strict=True):
        if last is not None:
            level += np.clip(min(reach[row].max(), reach[last].max()) / 5, rise, 400)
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
    return Placement(centres, list(map(path, layers.routes)), (x + widths / 2).max(), level)


def _spacing(widths: Floats) -> tuple[Floats, np.ndarray]:
    """The least distances between neighbours in a layer, and which of them stand lower."""
    left, right = widths[:-1], widths[1:]
    gaps = np.where(left + right > 0, _GAP, _LANE)
    level, staggered = (left + right) / 2 + gaps, np.maximum(left, right) / 2 + gaps
    if level.sum() > _WIDE and staggered.sum() < 0.8 * level.sum():
        return staggered, (widths > 0) & (np.cumsum(widths > 0) % 2 == 0)
    return level, np.zeros(len(widths), bool)


def _x_coordinates(layers: _Layers, gaps: list[Floats]) -> Floats:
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
            x[row] = offset + _isotonic((wanted - offset).tolist(), degrees[row].tolist())
    return x


def _isotonic(values: list[float], weights: list[int]) -> Floats:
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


def _layers_of(nodes: int, edges: Sequence[tuple[int, int]]) -> _Layers:
    depths, routes = _depths(nodes, edges), []
    for upper, lower in edges:
        passed = range(depths[upper] + 1, depths[lower])
        routes.append([upper, *range(len(depths), len(depths) + len(passed)), lower])
        depths += passed
    pairs = [link for route in routes for link in pairwise(route)]
    links = np.array(pairs, np.int64).reshape(-1, 2)
    both = np.concatenate([links, links[:, ::-1]])
    ends, others = np.ascontiguousarray(both[np.argsort(both[:, 0], kind="stable")].T)
    depth = np.array(depths, np.int64)
    bounds = np.concatenate([[0], np.cumsum(np.bincount(depth))])
    first = np.searchsorted(ends, np.arange(len(depth) + 1))

    # RandomState, unlike Generator, promises the same numbers in every version of numpy.
    random, tried = np.random.RandomState(0), []
    for _ in range(min(_MOST_STARTS, 1 + _EFFORT // (1 + len(links) ** 2))):
        order = np.lexsort((random.permutation(len(depth)), depth))
        _by_barycentres(order, bounds, depth, ends, others)
        tried.append((_sift(order, bounds, first, others, _SIFTS), order))
    best = min(tried, key=lambda each: each[0])[1]
    return _Layers([best[start:stop] for start, stop in pairwise(bounds)], routes, ends, others)


def _depths(nodes: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    """Each node's layer: the highest that it can have, or lower where that shortens more edges."""
    depths, parents = [0] * nodes, [0] * nodes
    children: list[list[int]] = [[] for _ in range(nodes)]
    for upper, lower in sorted(edges):
        depths[lower] = max(depths[lower], depths[upper] + 1)
        parents[lower] += 1
        children[upper].append(lower)
    for node in reversed(range(nodes)):
        if len(children[node]) > parents[node]:
            depths[node] = min(depths[child] for child in children[node]) - 1
    return depths


def _by_barycentres(order: Ints, bounds: Ints, depth: Ints, ends: Ints, others: Ints) -> None:
    """Order each layer by its links to the one before it, down the graph and up again."""
    last, place = int(depth.max(initial=0)), np.argsort(order)
    steps = [(layer, layer - 1) for layer in range(1, last + 1)]
    steps += [(layer, layer + 1) for layer in reversed(range(last))]
    for layer, fixed in steps * _SWEEPS:
        start, stop = bounds[layer], bounds[layer + 1]
        links = (depth[ends] == layer) & (depth[others] == fixed)
        own = place[ends[links]] - start
        degrees = np.bincount(own, minlength=stop - start)
        sums = np.bincount(own, place[others[links]], stop - start)
        # A vertex with no link on that side keeps its place.
        slots = np.flatnonzero(degrees)
        ranked = slots[np.argsort(sums[slots] / degrees[slots], kind="stable")]
        order[start + slots] = order[start + ranked]
        place[order[start:stop]] = np.arange(start, stop)


@kernel
def _sift(order: Ints, bounds: Ints, first: Ints, others: Ints, rounds: int) -> int:
    """Move each vertex in turn to its best place in its layer. Gives the crossings that are left.

    `others[first[v]:first[v + 1]]` are the neighbours of the vertex v.
    """
    size = len(order)
    place, pull = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for index in range(size):
        place[order[index]] = index
    crossings, idle, layers = 0, 0, len(bounds) - 1
    for turn in range(rounds):
        before, crossings = crossings, 0
        for layer in range(layers):
            start, stop = bounds[layer], bounds[layer + 1]
            above, below = bounds[max(layer - 1, 0)], bounds[min(layer + 2, layers)]
            for vertex in order[start:stop].copy():
                # For each place above and below: the vertex's neighbours to its left, less those
                # to its right. That many crossings are added by moving past a link that ends there.
                for index in range(above, below):
                    pull[index] = 0
                for link in range(first[vertex], first[vertex + 1]):
                    pull[place[others[link]]] = 1
                for low, high in ((above, start), (stop, below)):
                    left, right = 0, 0
                    for index in range(low, high):
                        right += pull[index]
                    for index in range(low, high):
                        here = pull[index]
                        right -= here
                        pull[index] = left - right
                        left += here
                for index in range(place[vertex], start, -1):
                    order[index] = order[index - 1]
                    place[order[index]] = index
                cost, least, best = 0, 0, start
                for index in range(start + 1, stop):
                    for link in range(first[order[index]], first[order[index] + 1]):
                        cost += pull[place[others[link]]]
                    # Ties go left and right by turns, which lets a long edge shift as a whole.
                    if cost < least + turn % 2:
                        least, best = cost, index
                for index in range(start, best):
                    order[index] = order[index + 1]
                    place[order[index]] = index
                order[best], place[vertex] = vertex, best
            # From left to right, a link from above crosses the earlier ones that start right of it.
            for index in range(above, start):
                pull[index] = 0
            for vertex in order[start:stop]:
                for link in range(first[vertex], first[vertex + 1]):
                    if place[others[link]] < start:
                        crossings += pull[place[others[link]]]
                for link in range(first[vertex], first[vertex + 1]):
                    if place[others[link]] < start:
                        for index in range(above, place[others[link]]):
                            pull[index] += 1
        # Three rounds in a row that each save at most one crossing in 500 are enough.
        idle = idle + 1 if turn and 500 * (before - crossings) <= crossings else 0
        if idle == 3:
            break
    return crossings
