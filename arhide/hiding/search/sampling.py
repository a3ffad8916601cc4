"""Bounded samples of the original and the edited data, and the transfer of their edits back.

A draw depends only on the row indices, so it is the same however the data is partitioned.
The exception is the destinations of moves, since a stratum lies within one partition.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from pyroaring import BitMap

from arhide.hiding.search.strata import Strata
from arhide.model.arrays import Ints, to_bitmap, to_rows
from arhide.model.database import Database
from arhide.model.sampling import sample_rows
from arhide.model.selection import concatenate_databases, select_rows
from arhide.model.transactions import Transactions


class Sample(NamedTuple):
    """The same rows of the original and of the edited data."""

    original: Database
    current: Database
    rows: Ints  # their indices in the complete data
    weight: int  # the number of rows that an edit of one row represents


class RowClass(NamedTuple):
    """The rows that contain `items` or, if `is_edited`, in which the one item is edited."""

    items: Sequence[int]
    is_edited: bool
    probability: float  # with which each of these rows is drawn
    peers_per_row: float = 0  # further rows from the stratum of each, as destinations of moves


def draw_uniform_sample(
    original: Transactions, current: Transactions, weight: int, rng: np.random.Generator
) -> Sample:
    """Draw one row from each interval of `weight` consecutive rows."""
    row_count = current.transaction_count
    rows = np.arange(0, row_count, weight)
    if weight > 1:
        rows = np.minimum(rows + rng.integers(weight, size=len(rows)), row_count - 1)
    return _collect_sample(original, current, to_bitmap(rows), [], 0, weight)


def draw_stratified_sample(
    original: Transactions,
    current: Transactions,
    row_classes: Sequence[RowClass],
    uniform_count: int,
    rng: np.random.Generator,
) -> Sample:
    """Draw rows from each of `row_classes`, and `uniform_count` from all rows. The weight is 1."""
    rows = to_bitmap(rng.integers(current.transaction_count, size=uniform_count))
    return _collect_sample(original, current, rows, row_classes, int(rng.integers(2**63)), weight=1)


def apply_sample_edits(data: Transactions, sample: Sample, edited: Database) -> Transactions:
    """Return `data` with the rows of `sample` as they are in `edited`, an edited copy of it."""
    toggles = {
        item: to_bitmap(sample.rows[to_rows(rows)])
        for item, rows in _find_toggles(sample.current, edited).items()
    }
    return data.transform(partial(_apply_toggles, toggles=toggles)) if toggles else data


def _collect_sample(
    original: Transactions,
    current: Transactions,
    rows: BitMap,
    row_classes: Sequence[RowClass],
    seed: int,
    weight: int,
) -> Sample:
    """Return the sample of `rows` and of a draw from `row_classes`, from all partitions."""
    sample_partition = partial(_sample_partition, rows=rows, row_classes=row_classes, seed=seed)
    toggles, row_indices = dict[int, BitMap](), list[Ints]()

    def iter_databases() -> Iterator[Database]:
        """Yield lazily: many small databases take far more memory than their concatenation."""
        offset = 0
        for database, local_toggles, indices in original.map(sample_partition, current):
            for item, local_rows in local_toggles.items():
                toggles[item] = toggles.get(item, BitMap()) | local_rows.shift(offset)
            row_indices.append(indices)
            offset += database.transaction_count
            yield database

    unedited = concatenate_databases(iter_databases())
    edited = unedited.with_tidlists(
        {item: unedited.tidlists[item] ^ toggled for item, toggled in toggles.items()}
    )
    return Sample(unedited, edited, np.concatenate(row_indices), weight)


def _sample_partition(
    original: Database, current: Database, rows: BitMap, row_classes: Sequence[RowClass], seed: int
) -> tuple[Database, dict[int, BitMap], Ints]:
    """Return the drawn rows of `original`, their toggles in `current`, and their global indices."""
    toggles = _find_toggles(original, current)
    drawn = original.to_local_rows(rows)
    sources = [np.empty(0, np.intp)]
    for items, is_edited, probability, peers_per_row in row_classes:
        class_rows = toggles.get(items[0], BitMap()) if is_edited else current.compute_cover(items)
        selected = sample_rows(original, probability, seed, to_rows(class_rows))
        sources.append(np.resize(selected, math.ceil(peers_per_row * len(selected))))
        drawn |= to_bitmap(selected)
    if any(map(len, sources)):
        strata = Strata.from_indices(original.row_strata, original)
        drawn |= to_bitmap(strata.draw_peers(np.concatenate(sources), np.random.default_rng(seed)))
    indices = to_rows(drawn).astype(np.int64)
    drawn_toggles = {
        item: to_bitmap(indices.searchsorted(to_rows(toggled & drawn)))
        for item, toggled in toggles.items()
    }
    return select_rows(original, drawn), drawn_toggles, original.first_row + indices


def _find_toggles(old: Database, new: Database) -> dict[int, BitMap]:
    """Return, for each item that differs, the rows in which it is removed or inserted."""
    return {item: old.tidlists[item] ^ new.tidlists[item] for item in old.find_differing_items(new)}


def _apply_toggles(partition: Database, toggles: Mapping[int, BitMap]) -> Database:
    return partition.with_tidlists(
        {
            item: partition.tidlists[item] ^ partition.to_local_rows(rows)
            for item, rows in toggles.items()
        }
    )
