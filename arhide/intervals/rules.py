"""Interval rules, their templates, and their text form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_

import numpy as np

from arhide.intervals.table import Floats, Mask, RankedTable
from arhide.model.rule import quote

# A name needs quotes only if the rule parser would misread it, or if it would start a formula
# in a spreadsheet.
_UNQUOTED_NAME = re.compile(
    r'(?![-+@]|(?:.*\s)?(?:in|and)(?:\s|$))[^",\[\]=<>≤≥∈#&→⇒]+', re.IGNORECASE
)


@dataclass(frozen=True)
class IntervalCondition:
    """The condition `low <= column <= high`.

    For a text column it is `column == label`, and both bounds are the index of `label`.
    """

    column: str
    low: float
    high: float
    label: str | None = None

    def contains(self, values: Floats) -> Mask:
        return (self.low <= values) & (values <= self.high)

    def __str__(self) -> str:
        name = _format_name(self.column)
        if self.label is not None:
            return f"{name} = {_format_name(self.label)}"
        return f"{name} in [{_format_bound(self.low)}, {_format_bound(self.high)}]"


@dataclass(frozen=True)
class Template:
    """The column names of a rule's antecedent and consequent, without the intervals."""

    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.antecedent + self.consequent

    @property
    def is_pair(self) -> bool:
        return len(self.columns) == 2

    @property
    def key(self) -> frozenset[frozenset[str]]:
        """A key that is equal for `A ==> B` and `B ==> A`, because fitness is symmetric."""
        return frozenset({frozenset(self.antecedent), frozenset(self.consequent)})

    def build_rule(self, conditions: Sequence[IntervalCondition]) -> IntervalRule:
        """Return the rule with `conditions`, which has one element for each of `columns`."""
        split_index = len(self.antecedent)
        return IntervalRule(tuple(conditions[:split_index]), tuple(conditions[split_index:]))

    def __str__(self) -> str:
        sides = self.antecedent, self.consequent
        return " ==> ".join(", ".join(map(_format_name, side)) for side in sides)


@dataclass(frozen=True)
class IntervalRule:
    """An association rule whose antecedent and consequent are conjunctions of conditions.

    >>> alcohol = IntervalCondition("alcohol", 10.5, 14)
    >>> quality = IntervalCondition("quality", 6, 8)
    >>> print(IntervalRule((alcohol,), (quality,)))
    alcohol in [10.5, 14] ==> quality in [6, 8]
    """

    antecedent: tuple[IntervalCondition, ...]
    consequent: tuple[IntervalCondition, ...]

    @property
    def sides(self) -> tuple[tuple[IntervalCondition, ...], tuple[IntervalCondition, ...]]:
        return self.antecedent, self.consequent

    @property
    def conditions(self) -> tuple[IntervalCondition, ...]:
        return self.antecedent + self.consequent

    @property
    def template(self) -> Template:
        return Template(*(tuple(condition.column for condition in side) for side in self.sides))

    def compute_cover(self, table: RankedTable) -> Mask:
        """Return the mask of the rows of `table` that support the rule."""
        return match_conditions(table, self.conditions)

    def __str__(self) -> str:
        return " ==> ".join(", ".join(map(str, side)) for side in self.sides)


def match_conditions(table: RankedTable, conditions: Sequence[IntervalCondition]) -> Mask:
    """Return the mask of the rows of `table` that satisfy all `conditions`."""
    masks = (condition.contains(table[condition.column].values) for condition in conditions)
    return reduce(and_, masks)


def compute_overlap(first: IntervalRule, second: IntervalRule, original: RankedTable) -> float:
    """Return the Jaccard index of two rules' covers in `original`, or 0 if the templates differ."""
    if first.template.key != second.template.key:
        return 0.0
    first_cover, second_cover = first.compute_cover(original), second.compute_cover(original)
    union_size = int(np.count_nonzero(first_cover | second_cover))
    intersection_size = int(np.count_nonzero(first_cover & second_cover))
    return intersection_size / union_size if union_size else float(first == second)


def _format_name(name: str) -> str:
    return name if _UNQUOTED_NAME.fullmatch(name) else quote(name)


def _format_bound(value: float) -> str:
    return repr(float(value)).removesuffix(".0")
