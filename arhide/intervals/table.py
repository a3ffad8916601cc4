"""A table in memory, with each column stored as ranks among its distinct values."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from arhide.errors import InputError, Message, MessageLike, suggest_name
from arhide.model.rule import normalize_label

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Mask = NDArray[np.bool_]

ROUNDING_TOLERANCE = 1e-15  # exceeds the relative error of rounding to 16 significant digits


@dataclass(frozen=True, eq=False)
class RankedColumn:
    """A column of numbers or labels.

    `levels` are the distinct values in ascending order, and `ranks` has each cell's index in
    `levels`. A missing cell has the rank `len(levels)` and the value NaN, which is in no interval.
    The value of a text cell is its index in `labels`.
    """

    name: str
    levels: Floats
    ranks: Integers
    labels: tuple[str, ...] | None = None
    is_id: bool = False
    parse_error: Message | None = None  # is raised only if the column is mined

    @classmethod
    def from_values(
        cls, name: str, values: Floats, labels: tuple[str, ...] | None = None
    ) -> RankedColumn:
        levels, ranks = np.unique(values, return_inverse=True)
        return cls(name, levels[~np.isnan(levels)], ranks, labels)

    @property
    def is_text(self) -> bool:
        return self.labels is not None

    @property
    def is_measure(self) -> bool:
        """Whether it is numeric and no id. Only a measure is mined by default, or ever edited."""
        return not self.is_text and not self.is_id

    def check_parsed(self) -> None:
        if self.parse_error:
            raise InputError(self.parse_error)

    @cached_property
    def values(self) -> Floats:
        return np.append(self.levels, np.nan).take(self.ranks)

    @cached_property
    def cumulative_counts(self) -> Integers:
        """The number of cells below each level, followed by the number of non-missing cells."""
        return np.append(0, np.bincount(self.ranks, minlength=len(self.levels) + 1)[:-1].cumsum())

    @cached_property
    def sorted_values(self) -> Floats:
        """The non-missing values in ascending order."""
        return np.repeat(self.levels, np.diff(self.cumulative_counts))

    def take_rows(self, rows: Integers) -> RankedColumn:
        return replace(self, ranks=self.ranks.take(rows))

    def align_levels(self, original: RankedColumn) -> RankedColumn:
        """Replace each value by a value of `original` that differs only in the 16th digit.

        This undoes the rounding of a workbook, which stores no more digits.
        """
        if not len(original.levels) or np.array_equal(self.levels, original.levels):
            return replace(self, levels=original.levels) if len(original.levels) else self
        tolerance = ROUNDING_TOLERANCE * np.abs(self.levels)
        indices = np.searchsorted(original.levels, self.levels - tolerance)
        nearest = original.levels.take(indices, mode="clip")
        is_close = np.abs(nearest - self.levels) <= tolerance
        levels = np.where(is_close & ~np.isin(self.levels, original.levels), nearest, self.levels)
        aligned = RankedColumn.from_values(self.name, np.append(levels, np.nan).take(self.ranks))
        return replace(aligned, parse_error=self.parse_error)

    def compute_bit_set(self, low: float, high: float) -> int:
        """Return the rows with a value in [low, high] as the bits of an integer, and cache it."""
        if (low, high) not in self._bit_set_cache:
            is_inside = (low <= self.values) & (self.values <= high)
            self._bit_set_cache[low, high] = int.from_bytes(np.packbits(is_inside).tobytes())
        return self._bit_set_cache[low, high]

    @cached_property
    def _bit_set_cache(self) -> dict[tuple[float, float], int]:
        return {}

    def scale_to_domain(self, values: Floats) -> Floats:
        """Map `values` linearly, so that the column's minimum is 0 and its maximum is 1."""
        sorted_values = self.sorted_values
        if self.is_text or not len(sorted_values) or sorted_values[0] == sorted_values[-1]:
            return np.zeros(len(values))
        minimum, maximum = sorted_values[0], sorted_values[-1]
        return (np.clip(values, minimum, maximum) - minimum) / (maximum - minimum)


@dataclass(frozen=True, eq=False)
class RankedTable:
    name: str
    row_count: int
    columns: dict[str, RankedColumn]

    def __getitem__(self, name: str) -> RankedColumn:
        return self.columns[name]

    @property
    def measures(self) -> dict[str, RankedColumn]:
        """The numeric columns that are not ids."""
        return {name: column for name, column in self.columns.items() if column.is_measure}

    def resolve_column(self, raw_name: str, location: MessageLike) -> RankedColumn:
        """Return the column `raw_name`, ignoring case. An error message starts with `location`."""
        name = raw_name if raw_name in self.columns else resolve_name(raw_name, self.columns)
        if name not in self.columns:
            hint = suggest_name(name, self.columns) or f" It has {', '.join(self.columns)}."
            raise InputError(t'{location}: {self.name} has no column "{name}".{hint}')
        self[name].check_parsed()
        return self[name]

    def with_column(self, column: RankedColumn) -> RankedTable:
        return replace(self, columns={**self.columns, column.name: column})

    def take_rows(self, rows: Integers) -> RankedTable:
        columns = {name: column.take_rows(rows) for name, column in self.columns.items()}
        return RankedTable(self.name, len(rows), columns)

    def compute_correlation(self, first: str, second: str) -> float:
        return compute_correlation(self[first], self[second])

    def count_changed_cells(self, other: RankedTable) -> dict[str, int]:
        """Return the number of cells that differ in `other`, for each column that has any."""
        counts = {
            name: int(find_changed_cells(self[name], other[name]).sum()) for name in self.columns
        }
        return {name: count for name, count in counts.items() if count}


def find_changed_cells(before: RankedColumn, after: RankedColumn) -> Mask:
    """Return the mask of the rows whose values differ. Two missing values are equal."""
    return (before.values != after.values) & ~(np.isnan(before.values) & np.isnan(after.values))


def compute_correlation(first: RankedColumn, second: RankedColumn) -> float:
    """Return Pearson's r over the rows that have both values, or 0 if a column is constant."""
    xs, ys = first.values, second.values
    if not (is_complete := ~np.isnan(xs + ys)).all():
        xs, ys = xs[is_complete], ys[is_complete]
    if not len(xs) or xs.min() == xs.max() or ys.min() == ys.max():
        return 0.0
    xs, ys = xs - xs.mean(), ys - ys.mean()
    return float((xs * ys).sum() / np.sqrt((xs * xs).sum()) / np.sqrt((ys * ys).sum()))


def resolve_name(raw_name: str, names: Iterable[str]) -> str:
    """Return the only one of `names` that equals `raw_name`, ignoring case and extra white space.

    If there is none, or more than one, return `raw_name` with its white space normalized.

    >>> resolve_name(" fixed  ph", ["Fixed pH", "alcohol"])
    'Fixed pH'
    """
    matches = [name for name in names if _fold_name(name) == _fold_name(raw_name)]
    return matches[0] if len(matches) == 1 else " ".join(normalize_label(raw_name).split())


def _fold_name(name: str) -> str:
    return " ".join(normalize_label(name).casefold().split())
