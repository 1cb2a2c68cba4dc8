"""Differentially private histograms of points in the unit square, to compare `spatial` with.

Each returns its answers to rectangles, which are rows of x_min, y_min, x_max, y_max.  They are told
the exact number of points for free, and their noise is seeded: they protect nothing.
"""

import math

import numpy as np
from numpy.random import Generator

from .server import Floats

PRIVTREE_DEPTH = 11


def exact_counts(points: Floats, rectangles: Floats) -> Floats:
    x, y = points[np.argsort(points[:, 0])].T.copy()
    starts = np.searchsorted(x, rectangles[:, 0])
    ends = np.searchsorted(x, rectangles[:, 2], "right")
    return np.array([np.count_nonzero((y[start:end] >= low) & (y[start:end] <= high))
                     for start, end, (_, low, _, high) in zip(starts, ends, rectangles)], float)


def histogram(points: Floats, side: int) -> Floats:
    x, y = np.clip((points * side).astype(int), 0, side - 1).T
    return np.bincount(x * side + y, minlength=side * side).reshape(side, side).astype(float)


def noisy(counts: Floats, epsilon: float, random: Generator) -> Floats:
    return counts + random.laplace(0, 1 / epsilon, counts.shape)


def overlaps(grid: Floats, rectangles: Floats) -> Floats:
    """Takes each cell's rows to be spread evenly over it."""
    side = len(grid)
    sums = np.pad(grid.cumsum(0).cumsum(1), (1, 0))
    edges = np.clip(rectangles, 0, 1) * side
    cells = np.minimum(edges.astype(int), side - 1)
    parts = edges - cells

    def below(x: int, y: int) -> Floats:
        i, j, u, v = cells[:, x], cells[:, y], parts[:, x], parts[:, y]
        total: Floats = ((1 - u) * ((1 - v) * sums[i, j] + v * sums[i, j + 1])
                         + u * ((1 - v) * sums[i + 1, j] + v * sums[i + 1, j + 1]))
        return total

    return below(2, 3) - below(0, 3) - below(2, 1) + below(0, 1)


def uniform_grid(points: Floats, rectangles: Floats, epsilon: float, side: int,
                 random: Generator) -> Floats:
    return overlaps(noisy(histogram(points, side), epsilon, random), rectangles)


def adaptive_grid(points: Floats, rectangles: Floats, epsilon: float, first_share: float,
                  cell_rows: float, random: Generator) -> Floats:
    """Qardaji, Yang and Li 2013, whose `first_share` is 0.5 and `cell_rows` 5."""
    side = max(10, math.ceil(math.sqrt(len(points) * epsilon / 10) / 4))
    first, second = first_share * epsilon, (1 - first_share) * epsilon
    blocks = np.minimum((points * side).astype(int), side - 1) @ [side, 1]
    order = np.argsort(blocks)
    groups = np.split(points[order] * side, np.searchsorted(blocks[order], range(1, side * side)))
    lows, highs = rectangles[:, :2].T * side, rectangles[:, 2:].T * side
    answers = np.zeros(len(rectangles))
    for block, group in enumerate(groups):
        x, y = divmod(block, side)
        touching = (lows[0] < x + 1) & (highs[0] > x) & (lows[1] < y + 1) & (highs[1] > y)
        total = len(group) + random.laplace(0, 1 / first)
        cuts = max(1, math.ceil(math.sqrt(max(total, 0) * second / cell_rows)))
        grid = noisy(histogram(group - [x, y], cuts), second, random)
        trust = (first * cuts) ** 2 / ((first * cuts) ** 2 + second ** 2)
        grid += trust * (total - grid.sum()) / grid.size
        answers[touching] += overlaps(grid, rectangles[touching] * side - [x, y, x, y])
    return answers


def privtree(points: Floats, rectangles: Floats, epsilon: float, tree_share: float,
             random: Generator) -> Floats:
    """Zhang, Xiao and Xie 2016, with four children to a node.  Their `tree_share` is 0.5."""
    scale = 7 / 3 / (tree_share * epsilon)
    decay = scale * math.log(4)
    density = np.zeros((1, 1))
    alive = np.ones((1, 1), bool)
    for depth in range(PRIVTREE_DEPTH + 1):
        counts = histogram(points, 2 ** depth)[alive]
        splits = noisy(np.maximum(counts - depth * decay, -decay), 1 / scale, random) > 0
        splits &= depth < PRIVTREE_DEPTH
        density[alive] = np.where(splits, 0, noisy(counts, (1 - tree_share) * epsilon, random))
        alive[alive.copy()] = splits
        if not splits.any():
            break
        alive = alive.repeat(2, 0).repeat(2, 1)
        density = density.repeat(2, 0).repeat(2, 1) / 4
    return overlaps(density, rectangles)
