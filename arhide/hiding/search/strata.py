"""The strata of a sample, within which the moves of an unlinked release stay.

A *vacancy* is a removal that no insertion of the same item in the same stratum matches yet. An
insertion either fills a vacancy or is made together with a removal, so no stratum's count rises.
"""

from typing import NamedTuple, Self

import numpy as np

from arhide.model.arrays import Bools, Floats, Ints, find_run_starts, sort_indices, to_rows
from arhide.model.database import Database

_MIN_COVERING_ROWS = 16  # of a stratum in a neighbourhood, unless the stratum has fewer


class LocalStrata(NamedTuple):
    """The strata of a neighbourhood's rows, renumbered from 0."""

    of_row: Ints
    vacancies: Ints  # for each editable item and each stratum
    is_covered: Bools  # whether it has enough of its rows here to show that none is a destination


class Strata(NamedTuple):
    """The rows of each stratum, and the data whose counts in each stratum must not be exceeded."""

    of_row: Ints
    sorted_rows: Ints  # by stratum
    starts: Ints  # of each stratum in `sorted_rows`, followed by the number of rows
    initial: Database

    @classmethod
    def from_indices(cls, row_strata: Ints, initial: Database) -> Self:
        """`row_strata` has a stratum index for each row. The indices need not be consecutive."""
        sorted_rows = sort_indices(row_strata)
        starts = np.append(find_run_starts(row_strata[sorted_rows]), len(sorted_rows))
        of_row = np.empty(len(sorted_rows), np.int32)
        of_row[sorted_rows] = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        return cls(of_row, sorted_rows, starts, initial)

    def draw_peers(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """Return a random row of the stratum of each of `rows`."""
        strata = self.of_row[rows]
        return self.sorted_rows[rng.integers(self.starts[strata], self.starts[strata + 1])]

    def localize(self, data: Database, items: Ints, rows: Ints) -> LocalStrata:
        """Return the strata of `rows`, with the vacancies of `items` in `data`."""
        strata, of_row = np.unique(self.of_row[rows], return_inverse=True)
        vacancies = np.zeros((len(items), len(strata)), np.intp)
        for index, item in enumerate(items.tolist()):
            before, after = self.initial.tidlists[item], data.tidlists[item]
            if len(before) > len(after):
                removed, inserted = (
                    np.bincount(self.of_row[to_rows(edited)], minlength=len(self.starts))
                    for edited in (before - after, after - before)
                )
                vacancies[index] = (removed - inserted)[strata]
        sizes = self.starts[strata + 1] - self.starts[strata]
        is_covered = np.bincount(of_row) >= np.minimum(sizes, _MIN_COVERING_ROWS)
        return LocalStrata(of_row, vacancies, is_covered)


def select_destinations(strata: Ints, sources: Ints, candidates: Ints, keys: Floats) -> Ints:
    """Return for each of the rows `sources` one of the `candidates` in its stratum, if any is left.

    `strata` has the stratum of every row. The candidates with the lowest `keys` are chosen.

    >>> strata = np.array([0, 0, 0, 1, 1, 2])
    >>> select_destinations(strata, np.array([0, 5]), np.array([1, 2, 4]), np.array([7, 3, 1]))
    array([2])
    """
    quotas = np.bincount(strata[sources], minlength=int(strata.max(initial=0)) + 1)
    candidates = candidates[np.argsort(keys)]
    candidates = candidates[sort_indices(strata[candidates])]
    return candidates[rank_within_runs(strata[candidates]) < quotas[strata[candidates]]]


def rank_within_runs(sorted_values: Ints) -> Ints:
    """Return the number of equal values that precede each of `sorted_values`."""
    return np.arange(len(sorted_values)) - sorted_values.searchsorted(sorted_values)
