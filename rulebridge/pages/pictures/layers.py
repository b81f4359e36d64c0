"""A graph in layers, ordered for few crossings (Sugiyama, Tagawa and Toda 1981).

An edge gets a vertex in each layer that it passes, so that every link joins neighbouring layers.
The order comes from barycentres and then from sifting (Matuszewski, Schönfeld and Molitor 1999).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.compiled import kernel

Ints = NDArray[np.int64]

#: Links squared, over all starts: a small graph gets many starts and a large graph one.
_EFFORT, _MOST_STARTS = 3_000_000, 16
_SWEEPS, _SIFTS = 2, 30


@dataclass(frozen=True)
class Layers:
    """The first vertices are the nodes."""

    #: The vertices of each layer, from left to right.
    rows: list[Ints]
    #: The vertices along each edge.
    routes: list[list[int]]
    #: Each link, once from either end: a vertex, and its neighbour.
    ends: Ints
    others: Ints


def layers_of(nodes: int, edges: Sequence[tuple[int, int]]) -> Layers:
    """Each edge must lead from a lower number to a higher."""
    depths, routes = _depths(nodes, edges), []
    for upper, lower in edges:
        passed = range(depths[upper] + 1, depths[lower])
        routes.append([upper, *range(len(depths), len(depths) + len(passed)), lower])
        depths += passed
    links = np.array([link for route in routes for link in pairwise(route)], np.int64).reshape(
        -1, 2
    )
    both = np.concatenate([links, links[:, ::-1]])
    ends, others = np.ascontiguousarray(both[np.argsort(both[:, 0], kind="stable")].T)
    depth = np.array(depths, np.int64)
    bounds = np.concatenate([[0], np.cumsum(np.bincount(depth))])
    first = np.searchsorted(ends, np.arange(len(depth) + 1))

    # RandomState, unlike Generator, promises the same numbers in every version of numpy.
    random, tried = np.random.RandomState(0), []
    sweep = _sweep(depth, ends, others)
    for _ in range(min(_MOST_STARTS, 1 + _EFFORT // (1 + len(links) ** 2))):
        order = np.lexsort((random.permutation(len(depth)), depth))
        _by_barycentres(order, bounds, sweep)
        tried.append((_sift(order, bounds, first, others, _SIFTS), order))
    best = min(tried, key=lambda each: each[0])[1]
    return Layers([best[start:stop] for start, stop in pairwise(bounds)], routes, ends, others)


def _depths(nodes: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    """As high as each node can stand, and then lower where that shortens more edges."""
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


def _sweep(depth: Ints, ends: Ints, others: Ints) -> list[tuple[int, Ints, Ints]]:
    """Each layer with its links to the one before it, down the graph and up again."""
    last = int(depth.max(initial=0))
    steps = [(layer, layer - 1) for layer in range(1, last + 1)]
    steps += [(layer, layer + 1) for layer in reversed(range(last))]
    chosen = ((own, (depth[ends] == own) & (depth[others] == fixed)) for own, fixed in steps)
    return [(layer, ends[links], others[links]) for layer, links in chosen]


def _by_barycentres(order: Ints, bounds: Ints, sweep: list[tuple[int, Ints, Ints]]) -> None:
    place = np.argsort(order)
    for layer, ends, others in sweep * _SWEEPS:
        start, stop = bounds[layer], bounds[layer + 1]
        degrees = np.bincount(place[ends] - start, minlength=stop - start)
        sums = np.bincount(place[ends] - start, place[others], stop - start)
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
        idle = idle + 1 if turn and 500 * (before - crossings) <= crossings else 0
        if idle == 3:
            break
    return crossings
