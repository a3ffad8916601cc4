"""Reference implementations for two-column interval rules. They share no code with arhide.

A table is an array with NaN for a missing value. A box is (x_low, x_high, y_low, y_high).
"""

import itertools
import math
from fractions import Fraction

import numpy as np


def match_sides(table, box):
    """Return the row masks of the antecedent and of the consequent."""
    xs, ys = table.T
    return (box[0] <= xs) & (xs <= box[1]), (box[2] <= ys) & (ys <= box[3])


def score_box(table, box, width="rows"):
    """Return the fitness and the support count."""
    antecedent, consequent = match_sides(table, box)
    support = int((antecedent & consequent).sum())
    side_counts = int(antecedent.sum()), int(consequent.sum())
    penalty = Fraction(sum(side_counts), len(table))
    if width == "domain":
        spans = np.nanmax(table, axis=0) - np.nanmin(table, axis=0)
        penalty = sum(
            (box[2 * axis + 1] - box[2 * axis]) / spans[axis] for axis in (0, 1) if spans[axis]
        )
    return sum(Fraction(support, max(count, 1)) for count in side_counts) - penalty, support


def compute_jaccard(table, first_box, second_box):
    first, second = (np.logical_and(*match_sides(table, box)) for box in (first_box, second_box))
    return Fraction(int((first & second).sum()), max(int((first | second).sum()), 1))


def find_live_boxes(table, min_fitness, coverage=Fraction(1, 20), width="rows", extra_bounds=None):
    """Score every box, one at a time. Return the live ones with their fitness."""
    bounds = table if extra_bounds is None else np.concatenate([table, extra_bounds])
    intervals = [
        itertools.combinations_with_replacement(np.unique(column[~np.isnan(column)]), 2)
        for column in bounds.T
    ]
    boxes = (x_interval + y_interval for x_interval, y_interval in itertools.product(*intervals))
    scored = ((box, *score_box(table, box, width)) for box in boxes)
    return {
        box: fitness
        for box, fitness, support in scored
        if fitness >= min_fitness - 1e-12 and support >= coverage * len(table)
    }


def is_exposed(original, release, sensitive_box, min_fitness=0.5):
    """Return whether any live box of `release` overlaps `sensitive_box` by 0.25 or more.

    Boxes are searched in blocks. A block is pruned only if it fails with its largest numerators
    and its smallest denominators, which is exact for a block of one box.
    """
    levels = [np.unique(column[~np.isnan(column)]) for column in np.vstack([original, release]).T]
    cover = np.logical_and(*match_sides(original, sensitive_box))
    release_sums, original_sums, cover_sums = (
        _build_prefix_sums(table, levels) for table in (release, original, original[cover])
    )
    row_count, limits = len(release), np.repeat([len(level) for level in levels], 2)[:, None]
    corners = np.array(list(itertools.product((0, 1), repeat=4))).T

    def count_rows(sums, x_low, x_high, y_low, y_high):
        x_stop, y_stop = np.maximum(x_high + 1, x_low), np.maximum(y_high + 1, y_low)
        return sums[x_stop, y_stop] - sums[x_low, y_stop] - sums[x_stop, y_low] + sums[x_low, y_low]

    def has_exposing_box(parent_blocks, size):
        first = (parent_blocks[:, :, None] + corners[:, None, :] * size).reshape(4, -1)
        first = first[:, (first < limits).all(axis=0)]
        last = np.minimum(first + size, limits) - 1
        outer = first[0], last[1], first[2], last[3]
        inner = last[0], first[1], last[2], first[3]
        support = count_rows(release_sums, *outer)
        side_counts = (
            count_rows(release_sums, *inner[:2], 0, len(levels[1])),
            count_rows(release_sums, 0, len(levels[0]), *inner[2:]),
        )
        max_fitness = sum(
            support / np.maximum(count, support).clip(1) - count / row_count
            for count in side_counts
        )
        min_union = cover.sum() + count_rows(original_sums, *inner) - count_rows(cover_sums, *inner)
        blocks = first[
            :,
            (max_fitness >= min_fitness - 1e-12)
            & (support >= math.ceil(Fraction(row_count, 20)))
            & (4 * count_rows(cover_sums, *outer) >= min_union),
        ]
        if size == 1:
            return blocks.size > 0
        batches = (blocks[:, start : start + 1000] for start in range(0, blocks.shape[1], 1000))
        return any(has_exposing_box(batch, size // 2) for batch in batches)

    return has_exposing_box(np.zeros((4, 1), int), 2 ** int(limits.max()).bit_length() // 2)


def _build_prefix_sums(table, levels):
    counts = np.zeros([len(level) + 2 for level in levels], int)
    cells = tuple(np.searchsorted(levels[axis], table[:, axis]) + 1 for axis in (0, 1))
    np.add.at(counts, cells, 1)
    return counts.cumsum(axis=0).cumsum(axis=1)


def compute_max_fitness(table):
    """Score all boxes of a table with few distinct values. Return the maximum at 5% coverage."""
    masks = []
    for column in table.T:
        bounds = itertools.combinations_with_replacement(np.unique(column), 2)
        masks.append(np.array([(low <= column) & (column <= high) for low, high in bounds], float))
    support = masks[0] @ masks[1].T
    side_counts = masks[0].sum(axis=1)[:, None], masks[1].sum(axis=1)
    fitness = sum(support / count - count / len(table) for count in side_counts)
    return fitness[20 * support >= len(table)].max()


def rank_near_misses(table):
    """Return the column pairs whose maximum fitness is in [0.25, 0.5), highest first."""
    pairs = itertools.combinations(range(table.shape[1]), 2)
    fitness = {pair: compute_max_fitness(table[:, pair]) for pair in pairs}
    near_misses = [pair for pair in fitness if 0.25 - 1e-12 <= fitness[pair] < 0.5 - 1e-12]
    return sorted(near_misses, key=lambda pair: -fitness[pair])
