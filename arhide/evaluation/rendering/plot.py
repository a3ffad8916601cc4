"""The coordinates of the page's plots: support against confidence, and partner ranks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from arhide.evaluation.measures import Measures, RuleChange
from arhide.evaluation.partners import PartnerRank

_MAX_TICKS = 6
_MIN_LOGARITHMIC_RATIO = 8  # of the highest value to the lowest
_MARGIN = 0.12  # at each end of an axis, as a fraction of the range of its values
_SINGLE_VALUE_MARGIN = 0.1  # as a fraction of the value, if all values are equal


class Axis:
    """Maps fractions to the coordinates from `start` to `end`, with a margin around `values`."""

    def __init__(
        self, values: Sequence[float], start: int, end: int, *, allow_logarithmic: bool
    ) -> None:
        low, high = min(values), max(values)
        self.is_logarithmic = allow_logarithmic and 0 < _MIN_LOGARITHMIC_RATIO * low < high
        self._start, self._end = start, end
        low, high = self._scale_value(low), self._scale_value(high)
        margin = (high - low) * _MARGIN or high * _SINGLE_VALUE_MARGIN
        self._low, self._high = low - margin, high + margin

    def to_coordinate(self, value: float) -> float:
        position = (self._scale_value(value) - self._low) / (self._high - self._low)
        return round(self._start + position * (self._end - self._start), 1)

    def list_ticks(self) -> list[tuple[float, str]]:
        """Return the coordinates and labels of some round percentages."""
        if self.is_logarithmic:
            values = [digit * 10.0**power for power in range(-10, 1) for digit in (1, 2, 5)]
        else:
            min_step = (self._high - self._low) / _MAX_TICKS
            magnitude = 10.0 ** math.floor(math.log10(min_step))
            steps = (magnitude * digit for digit in (1, 2, 5, 10))
            step = next(step for step in steps if step >= min_step)
            first_index = max(0, math.ceil(self._low / step))
            values = [index * step for index in range(first_index, first_index + _MAX_TICKS + 1)]
        return [
            (self.to_coordinate(value), f"{value * 100:g}%")
            for value in values
            if self._low <= self._scale_value(value) <= self._high and value < 1 + 1e-9
        ]

    def _scale_value(self, value: float) -> float:
        return math.log10(value) if self.is_logarithmic else value


class RankAxis:
    """Maps partner ranks to a logit scale, with the top on the left, which magnifies both tails."""

    left, right = 6, 234  # in the coordinates of the template's SVG

    def to_coordinate(self, rank: PartnerRank) -> float:
        """Return the coordinate of `rank`. Among tied partners, use the most central position."""
        first_tied, centre = rank.partner_count + 1 - rank.bottom_rank, (rank.partner_count + 1) / 2
        position = min(max(centre, first_tied), rank.rank)
        return self._scale_position(position, rank.partner_count)

    def compute_tail_width(self, rank: PartnerRank) -> float:
        """Return the distance from either end of the SVG to the inner edge of its tail."""
        return (
            self._scale_position(rank.tail_size + 0.5, rank.partner_count) if rank.tail_size else 0
        )

    def _scale_position(self, position: float, partner_count: int) -> float:
        logit = math.log(position / (partner_count + 1 - position))
        fraction = (1 + logit / math.log(max(partner_count, 2))) / 2
        return round(self.left + fraction * (self.right - self.left), 1)


class Point(NamedTuple):
    x: float
    y: float


class Plot:
    """Each rule's position before and after, with support as x and confidence as y.

    An itemset has no confidence, and is drawn at 100%.
    """

    left, right, top, bottom = 64, 784, 12, 352  # in the coordinates of the template's SVG

    def __init__(
        self, changes: Sequence[RuleChange], min_support: float, min_confidence: float
    ) -> None:
        def to_point(change: RuleChange, measures: Measures) -> Point:
            return Point(measures.support, measures.confidence if change.rule.antecedent else 1)

        threshold = Point(min_support, min_confidence)
        segments = [
            (to_point(change, change.before), to_point(change, change.after)) for change in changes
        ]
        points = [threshold, *(point for segment in segments for point in segment)]
        supports, confidences = zip(*points, strict=True)
        self.x_axis = Axis(supports, self.left, self.right, allow_logarithmic=True)
        self.y_axis = Axis(confidences, self.bottom, self.top, allow_logarithmic=False)
        self.threshold = self._to_coordinates(threshold)
        self.segments = [list(map(self._to_coordinates, segment)) for segment in segments]

    def _to_coordinates(self, point: Point) -> Point:
        return Point(self.x_axis.to_coordinate(point.x), self.y_axis.to_coordinate(point.y))
