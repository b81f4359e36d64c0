"""Measuring a picture of a lattice."""

import re
from collections import defaultdict
from itertools import pairwise

import numpy as np


def crossings(svg):
    """Pairs of pieces of edges that swap sides between the same two heights."""
    pieces = defaultdict(list)
    for points in re.findall(r'points="([^"]*)"', svg):
        path = [tuple(map(float, point.split(","))) for point in points.split()]
        for (x, y), (next_x, next_y) in pairwise(path):
            pieces[y, next_y].append((x, next_x))
    sides = (np.array(own).T for own in pieces.values())
    return sum(int(((a > x) & (b < y)).sum()) for a, b in sides for x, y in zip(a, b, strict=True))
