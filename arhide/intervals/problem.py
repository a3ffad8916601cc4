"""The interface of a hiding method: its problem, and the table that it edits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from numpy.random import Generator

from arhide.intervals.fitness import FitnessCriteria
from arhide.intervals.rules import IntervalRule
from arhide.intervals.table import Integers, RankedTable

# For each edited column, the row of the original from which each cell takes its value.
type SourceRows = Mapping[str, Integers]
# The rules to hide, each with the criteria under which it must not be live.
type HidingTargets = Mapping[IntervalRule, FitnessCriteria]


@dataclass(frozen=True)
class IntervalProblem:
    criteria: FitnessCriteria  # the user's thresholds, under which `rules_to_keep` are live
    editable_columns: frozenset[str]
    sensitive_rules: Sequence[IntervalRule]
    rules_to_keep: Sequence[IntervalRule]  # non-sensitive rules; a duplicate doubles the weight
    rules_to_avoid: Sequence[IntervalRule]  # the ghost rules of earlier attempts
    rng: Generator


class TableEditor:
    """Edits a table by copying values of the original within their column.

    A new value therefore always has the range and the precision of its column. `table` is the
    current state, and is replaced by each edit.
    """

    def __init__(self, original: RankedTable) -> None:
        self.original = self.table = original
        self.source_rows: SourceRows = {}

    def copy_values(self, column: str, rows: Integers, source_rows: Integers) -> None:
        """Set `column` in `rows` to the values that the original has in `source_rows`."""
        updated_sources = self._get_source_rows(column).copy()
        updated_sources[rows] = source_rows
        self.source_rows = {**self.source_rows, column: updated_sources}
        self.table = self.table.with_column(self.original[column].take_rows(updated_sources))

    def swap_values(self, column: str, first_rows: Integers, second_rows: Integers) -> None:
        source_rows = self._get_source_rows(column)[np.concatenate([second_rows, first_rows])]
        self.copy_values(column, np.concatenate([first_rows, second_rows]), source_rows)

    def _get_source_rows(self, column: str) -> Integers:
        if column in self.source_rows:
            return self.source_rows[column]
        return np.arange(self.original.row_count)


class IntervalMethod(Protocol):
    """A hiding method. It only edits: the caller chooses the targets, and verifies the release."""

    max_attempts: ClassVar[int]  # restarts with other random draws, while there are side effects
    supports_guarded_protection: ClassVar[bool]

    def __init__(self, editor: TableEditor, problem: IntervalProblem) -> None: ...

    def hide_rules(self, targets: HidingTargets) -> None:
        """Edit the table so that each target, in sequence, fails its criteria."""
