"""Find the fittest rule of a template by branch and bound, exactly or with a beam.

A rule has two endpoints on each axis, a start and a stop. A node gives a minimum and a maximum
for each endpoint. Every rule of the node contains the node's inner box and lies within its outer
box, so the row counts of these two boxes bound its fitness.

Nodes are stored in arrays of the shape (2, endpoint_count, node_count): minima, then maxima.
Starts are the endpoints with even indices, and stops those with odd indices.
"""

import itertools
import math

import numpy as np

from arhide.errors import LimitError, Option
from arhide.intervals.fitness import FITNESS_TOLERANCE
from arhide.intervals.space import BinnedAxis, RuleSpace
from arhide.intervals.table import Floats, Integers, Mask

BATCH_SIZE = 4096  # nodes that are split at once, so that their arrays fit in the processor's cache
MAX_ROOT_COUNT = 200_000
MIN_BATCH_SIZE = 256  # bounding fewer nodes than this costs more than it saves


def find_best_box(space: RuleSpace, beam_width: int | None = None) -> Integers | None:
    """Return the (start, stop) on each axis of the fittest live rule, or None if none is live.

    With `beam_width`, which must not exceed BATCH_SIZE, only that many nodes of each level are
    expanded. This is faster, but can miss the optimum.
    """
    tree = _BoxTree(space)
    best_box, best_fitness = None, -np.inf
    stack = [tree.build_roots()]
    while stack:
        nodes = tree.split_nodes(stack.pop())
        if not nodes.size:
            continue
        outer_fitness, is_feasible, upper_bound = tree.evaluate_nodes(nodes)
        feasible_fitness = np.where(is_feasible, outer_fitness, -np.inf)
        if feasible_fitness.max() > best_fitness + FITNESS_TOLERANCE:
            minima, maxima = nodes[..., feasible_fitness.argmax()]
            best_box = np.column_stack([minima[::2], maxima[1::2]])
            best_fitness = feasible_fitness.max()
        retained = np.flatnonzero(upper_bound > best_fitness + FITNESS_TOLERANCE)
        if len(retained) > (beam_width or BATCH_SIZE):  # the highest priority is popped first
            priorities = (upper_bound + outer_fitness)[retained]
            retained = retained[np.argsort(priorities, kind="stable")][-(beam_width or 0) :]
        stack += (
            nodes.take(retained[offset : offset + BATCH_SIZE], axis=2)
            for offset in range(0, len(retained), BATCH_SIZE)
        )
    return best_box


class _BoxTree:
    """The branching and bounding steps for one rule space."""

    def __init__(self, space: RuleSpace) -> None:
        self.space = space
        if constraint := space.constraint:
            cover = constraint.rule.compute_cover(constraint.original)
            self.count_inside_cover = space.build_counter(constraint.original, cover)
            self.count_outside_cover = space.build_counter(constraint.original, ~cover)
            self.cover_size = np.count_nonzero(cover)
        # The bin edges of all axes are placed on one line, where distance is measured in rows.
        # Each bin counts one extra row, so that the edges of an empty bin have distinct positions.
        bin_sizes = np.concatenate(
            [np.append(np.diff(axis.cumulative_counts), 0) + 1 for axis in space.axes]
        )
        self.edge_positions = bin_sizes.cumsum() - bin_sizes
        self.edge_by_position = np.repeat(np.arange(len(bin_sizes)), bin_sizes)
        edge_counts = np.array([axis.bin_count + 1 for axis in space.axes])
        self.edge_offsets = np.repeat(edge_counts.cumsum() - edge_counts, 2)[:, None]

    def build_roots(self) -> Integers:
        """Return one node for each combination of the frequent labels of the text columns."""
        min_support = self.space.criteria.compute_min_support(self.space.table.row_count)

        def list_endpoint_ranges(axis: BinnedAxis) -> list[list[tuple[int, int]]]:
            if not axis.column.is_text:
                return [[(0, axis.bin_count - 1), (1, axis.bin_count)]]
            labels = np.flatnonzero(np.diff(axis.cumulative_counts) >= min_support).tolist()
            return [[(label, label), (label + 1, label + 1)] for label in labels]

        ranges_by_axis = [list_endpoint_ranges(axis) for axis in self.space.axes]
        if math.prod(map(len, ranges_by_axis)) > MAX_ROOT_COUNT:
            raise LimitError(
                t"template {self.space.template} has more than {MAX_ROOT_COUNT:,} combinations of "
                t"frequent labels. Raise {Option('min_coverage')}, or omit a text column."
            )
        roots = np.array(list(itertools.product(*ranges_by_axis)), np.int64)
        return roots.reshape(-1, len(self.edge_offsets), 2).T

    def evaluate_nodes(self, nodes: Integers) -> tuple[Floats, Mask, Floats]:
        """Return the outer boxes' fitness and feasibility, and an upper bound on the other rules.

        A rule is feasible if it is live and satisfies the overlap constraint. The bound is -inf
        if the node has no other feasible rule.
        """
        space, criteria, row_count = self.space, self.space.criteria, self.space.table.row_count
        (minima, maxima), (antecedent, consequent) = nodes, space.sides
        outer = list(zip(minima[::2], maxima[1::2], strict=True))
        inner = list(zip(maxima[::2], np.maximum(minima[1::2], maxima[::2]), strict=True))
        support = space.count_support(outer)
        fitness = space.compute_fitness(outer, support)
        # Add the rows that are in one side for every rule of the node, and in the other for none.
        antecedent_count, consequent_count = space.count_sides(inner)
        antecedent_count += support - space.count_support(inner[antecedent] + outer[consequent])
        consequent_count += support - space.count_support(outer[antecedent] + inner[consequent])
        upper_bound = criteria.compute_fitness(
            support, antecedent_count, consequent_count, space.compute_width(inner), len(inner)
        )
        is_feasible = criteria.is_live(fitness, support, row_count)
        is_open = criteria.is_live(upper_bound, support, row_count) & (minima != maxima).any(axis=0)
        if space.constraint:  # overlap = rows inside the cover / (cover size + rows outside it)
            max_union_size = self.count_inside_cover(outer) / space.constraint.min_overlap
            is_feasible &= self.count_outside_cover(outer) <= max_union_size - self.cover_size
            is_open &= self.count_outside_cover(inner) <= max_union_size - self.cover_size
        return fitness, is_feasible, np.where(is_open, upper_bound, -np.inf)

    def split_nodes(self, nodes: Integers) -> Integers:
        """Bisect `nodes` until there are MIN_BATCH_SIZE of them, or their count stops growing."""
        while True:
            parent_count, nodes = nodes.shape[2], self._bisect_nodes(nodes)
            if not parent_count < nodes.shape[2] < MIN_BATCH_SIZE:
                return nodes

    def _bisect_nodes(self, nodes: Integers) -> Integers:
        """Split each node's endpoint range that spans the most rows, at its median row."""
        node_count = nodes.shape[2]
        min_positions, max_positions = self.edge_positions.take(nodes + self.edge_offsets)
        endpoints = (max_positions - min_positions).argmax(axis=0)
        flat_indices = endpoints * node_count + np.arange(node_count)
        midpoints = (min_positions.take(flat_indices) + max_positions.take(flat_indices)) // 2
        split_edges = self.edge_by_position.take(midpoints) - self.edge_offsets.take(endpoints)
        lower, upper = nodes.copy(), nodes.copy()
        lower[1].put(flat_indices, split_edges)
        upper[0].put(flat_indices, split_edges + 1)
        minima, maxima = children = np.concatenate([lower, upper], axis=2)
        is_nonempty = (minima[::2] < maxima[1::2]).all(axis=0) & (minima <= maxima).all(axis=0)
        return children.compress(is_nonempty, axis=2)
