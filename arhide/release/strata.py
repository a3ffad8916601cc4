"""Strata: the sets of transactions within which an item may move.

The transactions of a stratum agree in some columns, such as the store and the week, and are in one
file. Without columns, a stratum is a contiguous block of a file.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from arhide.evaluation.result import StrataSummary
from arhide.evaluation.totals import Totals
from arhide.layouts.dataset import FILE_COLUMN, CodedColumn, RowKeys
from arhide.model.arrays import Ints
from arhide.model.database import MIN_STRATUM_COUNT, Database, make_natural_key, split_into_blocks
from arhide.model.edits import Edits
from arhide.model.transactions import Transactions

# Columns are added by default while the median transaction's stratum has this many transactions.
MIN_MEDIAN_STRATUM_SIZE = 8


class _PartitionStrata(NamedTuple):
    """The strata of one partition. Each field has one element for each stratum."""

    indices: Ints
    occurrence_counts: Ints
    columns: list[CodedColumn]


@dataclass(frozen=True, eq=False)
class Strata:
    """The strata of a dataset, with what a report needs to know about each.

    Attributes
    ----------
    data
        The transactions, with a stratum for each row.
    column_names
        The columns in which the transactions of a stratum agree.
    """

    data: Transactions
    column_names: Sequence[str]
    _partitions: Sequence[_PartitionStrata]

    @classmethod
    def from_columns(cls, data: Transactions, row_keys: Any, names: Sequence[str]) -> Strata:
        """Divide `data` by the columns `names` of `row_keys`, a dataset's `constant_keys`."""
        assign = partial(_assign_strata, names=names, total_count=data.transaction_count)
        data = data.transform(assign, row_keys)
        return cls(data, names, list(data.map(partial(_describe_strata, names=names), row_keys)))

    def summarize(self, edits: Edits) -> StrataSummary:
        """Return the effect on the strata of `edits`, which must have been taken from `data`."""
        assert edits.strata is not None
        partitions = self._partitions
        indices = np.concatenate([partition.indices for partition in partitions])
        before = np.concatenate([partition.occurrence_counts for partition in partitions])
        after = before.copy()
        np.add.at(after, indices.searchsorted(edits.strata), np.where(edits.is_insertion, 1, -1))
        totals = []
        for name, *columns in zip(
            self.column_names, *(partition.columns for partition in partitions), strict=True
        ):
            column = CodedColumn.concatenate(columns)
            labels = sorted({*column.labels}, key=make_natural_key)
            code_by_label = {label: code for code, label in enumerate(labels)}
            codes = np.array([code_by_label[label] for label in column.labels])[column.codes]
            old, new = (np.bincount(codes, counts).astype(np.int64) for counts in (before, after))
            totals.append(Totals(labels, old, new, measure=name))
        unmatched_count = -int(compute_net_changes(edits).clip(max=0).sum())
        return StrataSummary(tuple(self.column_names), len(indices), unmatched_count, tuple(totals))


def compute_net_changes(edits: Edits) -> Ints:
    """Return the insertions less the removals, for each edited item in each stratum."""
    assert edits.strata is not None
    codes = _combine_codes(edits.strata, edits.items)
    return np.bincount(codes, np.where(edits.is_insertion, 1, -1)).astype(np.int64)


def list_constant_columns(data: Transactions, row_keys: Any) -> dict[str, int]:
    """Return the columns of `row_keys` that all partitions have, each with its number of values.

    A value counts once for each file that it occurs in.
    """
    partitions = list(data.map(_count_values, row_keys))
    return {
        name: sum(counts[name] for counts in partitions)
        for name in dict.fromkeys(chain.from_iterable(partitions))
        if name != FILE_COLUMN and all(name in counts for counts in partitions)
    }


def select_default_columns(data: Transactions, row_keys: Any) -> list[str]:
    """Select columns from the fewest values up, until the strata would become too small."""
    value_counts = list_constant_columns(data, row_keys)
    samples = list(data.map(_sample_values, row_keys))
    # A column with one value would make a whole file one stratum, which is coarser than blocks.
    names = [
        name for name in value_counts if len({*chain(*(sample[name] for sample in samples))}) > 1
    ]
    names.sort(key=value_counts.__getitem__)
    if not names:
        return []
    row_counts = sum(data.map(partial(_count_rows_in_large_strata, names=names), row_keys))
    return names[: np.count_nonzero(2 * row_counts >= data.transaction_count)]


def _count_values(_partition: Database, keys: RowKeys) -> dict[str, int]:
    return {name: len(column.labels) for name, column in keys.constants.items()}


def _sample_values(_partition: Database, keys: RowKeys) -> dict[str, tuple[str, str]]:
    """Return each column's lowest and highest text, which are equal if it has no other."""
    return {name: (min(labels), max(labels)) for name, (labels, _) in keys.constants.items()}


def _count_rows_in_large_strata(partition: Database, keys: RowKeys, names: Sequence[str]) -> Ints:
    """Count the rows whose stratum is large enough, for each non-empty prefix of `names`."""
    codes: Ints = np.zeros(partition.transaction_count, np.int64)
    row_counts = []
    for name in names:
        codes = _combine_codes(codes, keys.constants[name].codes)
        sizes = np.bincount(codes)
        row_counts.append(sizes[sizes >= MIN_MEDIAN_STRATUM_SIZE].sum())
    return np.array(row_counts)


def _assign_strata(
    partition: Database, keys: RowKeys, names: Sequence[str], total_count: int
) -> Database:
    """Number the strata of `partition` from its first row. All partitions have `total_count`."""
    files = keys.constants.get(FILE_COLUMN)
    if names:
        codes: Ints = np.zeros(partition.transaction_count, np.int64)
        for name in names:  # no two files share a code
            codes = _combine_codes(codes, keys.constants[name].codes)
    else:
        sizes = np.bincount(files.codes) if files else np.array([partition.transaction_count])
        block_counts = -(-MIN_STRATUM_COUNT * sizes // total_count)
        codes = np.concatenate(list(map(split_into_blocks, sizes.tolist(), block_counts.tolist())))
        codes += np.repeat(np.cumsum(sizes) - sizes, sizes)
    return replace(partition, strata=(partition.first_row + codes).astype(np.int32))


def _describe_strata(partition: Database, keys: RowKeys, names: Sequence[str]) -> _PartitionStrata:
    indices, first_rows, codes = np.unique(
        partition.row_strata, return_index=True, return_inverse=True
    )
    counts = np.bincount(codes, partition.compute_lengths()) if names else np.zeros(len(indices))
    columns = [keys.constants[name] for name in names]
    columns = [CodedColumn([*column.labels], column.codes[first_rows]) for column in columns]
    return _PartitionStrata(indices, counts.astype(np.int64), columns)


def _combine_codes(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs of non-negative 32-bit codes consecutively."""
    return np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)[1]
