"""The search space of one template.

Each column is discretized into bins. An interval is then a range of bins, and a rule is a box.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from arhide.intervals.box_counting import BoxCounter, Span, build_box_counter
from arhide.intervals.fitness import FitnessCriteria
from arhide.intervals.rules import IntervalCondition, IntervalRule, Template
from arhide.intervals.table import Floats, Integers, Mask, RankedColumn, RankedTable


@dataclass(frozen=True)
class OverlapConstraint:
    """Restricts a search to rules that overlap `rule` by `min_overlap` or more in `original`."""

    rule: IntervalRule
    original: RankedTable
    min_overlap: float


class BinnedAxis:
    """A column with one bin for each value, or at most `max_bins` bins of about equal row counts.

    An interval is the half-open range of bins [start, stop). If `original` is provided, its
    values have bins too, and its quantiles determine the bin edges.
    """

    def __init__(
        self, column: RankedColumn, max_bins: int | None, width: str, original: RankedColumn | None
    ) -> None:
        self.column = column
        reference = original or column
        levels = column.levels
        if reference.levels is not levels:
            levels = np.union1d(levels, reference.levels)
        self.bin_minima = self.bin_maxima = levels
        if max_bins and len(levels) > max_bins and not column.is_text:
            starts = _find_bin_starts(
                reference if len(reference.levels) else column, levels, max_bins
            )
            self.bin_minima, self.bin_maxima = levels[starts], levels[np.append(starts[1:], 0) - 1]
        self.bin_count = len(self.bin_minima)
        self.cumulative_counts = column.cumulative_counts.take(self._find_start_ranks(column))
        # The width of [start, stop) is _stop_positions[stop] - _start_positions[start].
        self._start_positions = self._stop_positions = self.cumulative_counts / len(column.ranks)
        if width == "domain":
            self._start_positions = np.append(column.scale_to_domain(self.bin_minima), 1)
            self._stop_positions = np.append(0, column.scale_to_domain(self.bin_maxima))

    def find_bins(self, column: RankedColumn, rows: Mask | slice) -> Integers:
        """Return the bin index of `column` in `rows`. A missing value has the index `bin_count`."""
        ranks_per_bin = np.diff(self._find_start_ranks(column), append=len(column.levels) + 1)
        return np.repeat(np.arange(self.bin_count + 1), ranks_per_bin).take(column.ranks[rows])

    def _find_start_ranks(self, column: RankedColumn) -> Integers:
        """Return the rank in `column` at which each bin starts, followed by the level count."""
        if self.bin_minima is column.levels:
            return np.arange(self.bin_count + 1)
        return np.append(np.searchsorted(column.levels, self.bin_minima), len(column.levels))

    def count_rows(self, start: Integers, stop: Integers) -> Integers:
        return self.cumulative_counts.take(stop) - self.cumulative_counts.take(start)

    def compute_width(self, start: Integers, stop: Integers) -> Floats:
        return np.maximum(self._stop_positions.take(stop) - self._start_positions.take(start), 0)

    def build_condition(self, start: int, stop: int) -> IntervalCondition:
        low, high = float(self.bin_minima[start]), float(self.bin_maxima[stop - 1])
        labels = self.column.labels
        return IntervalCondition(self.column.name, low, high, labels[int(low)] if labels else None)


def _find_bin_starts(column: RankedColumn, levels: Floats, max_bins: int) -> Integers:
    """Return the indices in `levels` of the `max_bins` quantiles of `column`."""
    row_offsets = np.arange(max_bins) * column.cumulative_counts[-1] // max_bins
    ranks = np.searchsorted(column.cumulative_counts, row_offsets, side="right") - 1
    starts, repeats = np.unique(np.searchsorted(levels, column.levels[ranks]), return_counts=True)
    # A value that spans several quantiles gets its own bin, so another bin starts after it.
    after_frequent_values = np.minimum(starts[repeats > 1] + 1, len(levels) - 1)
    return np.union1d(np.append(0, starts), after_frequent_values)


class RuleSpace:
    """All rules of one template. Each method takes one span for each axis, and is vectorized."""

    def __init__(
        self,
        table: RankedTable,
        template: Template,
        criteria: FitnessCriteria,
        max_bins: int | None,
        constraint: OverlapConstraint | None = None,
    ) -> None:
        self.table, self.template = table, template
        self.criteria, self.constraint = criteria, constraint
        split_index = len(template.antecedent)
        self.sides = slice(split_index), slice(split_index, None)  # of `axes`
        original = constraint.original.columns if constraint else {}
        self.axes = [
            BinnedAxis(table[name], max_bins, criteria.width, original.get(name))
            for name in template.columns
        ]

    @property
    def is_empty(self) -> bool:
        """Whether some column has only missing values."""
        return any(not axis.cumulative_counts[-1] for axis in self.axes)

    def build_counter(
        self, table: RankedTable, rows: Mask | slice, axis_slice: slice = slice(None)
    ) -> BoxCounter:
        """Index the `rows` of `table` by their bins on `axes[axis_slice]`."""
        axes = self.axes[axis_slice]
        bins = [axis.find_bins(table[axis.column.name], rows) for axis in axes]
        return build_box_counter(bins, [axis.bin_count for axis in axes])

    @cached_property
    def count_support(self) -> BoxCounter:
        return self.build_counter(self.table, slice(None))

    def count_sides(self, spans: Sequence[Span]) -> list[Integers]:
        """Return the row counts of the antecedents and of the consequents."""
        counters = zip(self.sides, self._side_counters, strict=True)
        return [count_rows(spans[side]) for side, count_rows in counters]

    def compute_width(self, spans: Sequence[Span]) -> Floats:
        widths = (axis.compute_width(*span) for axis, span in zip(self.axes, spans, strict=True))
        return reduce(add, widths)

    def compute_fitness(self, spans: Sequence[Span], support: Integers) -> Floats:
        antecedent_count, consequent_count = self.count_sides(spans)
        return self.criteria.compute_fitness(
            support, antecedent_count, consequent_count, self.compute_width(spans), len(spans)
        )

    def build_rule(self, box: Integers) -> IntervalRule:
        """Return the rule of `box`, which has one (start, stop) row for each axis."""
        spans = zip(self.axes, box.tolist(), strict=True)
        return self.template.build_rule([axis.build_condition(*span) for axis, span in spans])

    @cached_property
    def _side_counters(self) -> list[BoxCounter]:
        return [self._build_side_counter(side) for side in self.sides]

    def _build_side_counter(self, side: slice) -> BoxCounter:
        first_axis, *other_axes = self.axes[side]
        if other_axes:
            return self.build_counter(self.table, slice(None), side)
        return lambda spans: first_axis.count_rows(*spans[0])
