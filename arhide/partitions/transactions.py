"""Transactions whose partitions are stored by workers.

Most passes use few tidlists, so each tidlist is deserialized on first use. Most transformations
change few tidlists, so a transformed partition is stored as an overlay: it has only the changed
tidlists, and refers to its base, the partition as it was read, for the others.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, cast

import numpy as np
from pyroaring import BitMap

from arhide.errors import InputError, UnsupportedError
from arhide.layouts.attributes import MIN_FILL_FRACTION
from arhide.layouts.dataset import RowKeys
from arhide.model.arrays import Ints, split_into_batches
from arhide.model.database import Database, make_natural_key
from arhide.model.selection import concatenate_databases
from arhide.model.transactions import Transactions
from arhide.partitions.workers import Handle, Workers, serialize

# Smaller files are concatenated, because a pass over one costs more per itemset than per row.
MIN_PARTITION_ROWS = 1 << 18
_MAX_CACHED_COUNTS = 50_000  # in the result of one pass


# A partition to store, its transaction count, its item counts and, from the first partition only,
# the database without its tidlists. The coordinator receives a handle for the first element.
type _PackedPartition = tuple[Database, int, Ints, Database | None]


class PartitionedTransactions(Transactions):
    """Non-empty partitions that all have the same item codes.

    An argument of `map` or `transform` is either aligned transactions, or a list with each
    partition's handles to the `RowKeys` of its files.
    """

    def __init__(
        self,
        workers: Workers,
        partitions: Iterable[tuple[Any, ...]],
        bases: list[Handle] | None = None,
    ) -> None:
        """Take a `_PackedPartition` for each partition, and their `bases` if they are overlays."""
        self.workers, self.partition_sizes, handles = workers, list[int](), list[Handle]()
        for handle, transaction_count, counts, schema in partitions:
            if schema:
                self.labels, self.attributes = schema.labels, schema.attributes
                self.groups, total_counts = schema.groups, np.zeros_like(counts)
            total_counts += counts
            handles.append(handle)
            self.partition_sizes.append(transaction_count)
        self.transaction_count, self.counts = sum(self.partition_sizes), total_counts
        self.bases = bases or handles
        self._overlays: Sequence[Handle | None] = handles if bases else [None] * len(handles)
        self._cached_sums: dict[bytes, Ints] = {}

    def __repr__(self) -> str:
        return f"<{self.transaction_count:,} transactions in {len(self.bases):,} partitions>"

    def map[Result](self, function: Callable[..., Result], *aligned: Any) -> Iterator[Result]:
        task = partial(_call_on_partition, function)
        return self.workers.map(task, *map(self._list_handles, [self, *aligned]))

    def transform(
        self, function: Callable[..., Database], *aligned: Any
    ) -> PartitionedTransactions:
        task = partial(_transform_partition, function)
        partitions = self.workers.map_and_store(task, *map(self._list_handles, [self, *aligned]))
        return PartitionedTransactions(self.workers, partitions, self.bases)

    def sum_partitions(self, count: Callable[[Database], Ints]) -> Ints:
        """Cache small sums, since the search, the check and the report request the same ones."""
        key = hashlib.sha256(serialize(count)).digest()
        if (counts := self._cached_sums.get(key)) is None:
            counts = super().sum_partitions(count)
            if counts.size <= _MAX_CACHED_COUNTS:
                self._cached_sums[key] = counts
        return counts.copy()

    def is_aligned_with(self, other: Transactions) -> bool:
        return (
            isinstance(other, PartitionedTransactions)
            and self.partition_sizes == other.partition_sizes
            and self.workers.can_resolve_handles_of(other.workers)
        )

    def _list_handles(self, argument: Any) -> list[Any]:
        """Return the handles of each partition of an argument of `map`.

        For transactions they are [base, overlay]. A base that `self` already supplies is None.
        """
        if isinstance(argument, list):
            return argument
        if not self.is_aligned_with(argument):
            raise UnsupportedError("both datasets must have partitions of the same sizes.")
        is_shared = argument is not self and argument.bases is self.bases
        layers = zip(argument.bases, argument._overlays, strict=True)
        return [[None if is_shared else base, overlay] for base, overlay in layers]


class _LazyTidlists(Sequence[BitMap]):
    def __init__(self, entries: list[Any]) -> None:
        self.entries = entries  # each a BitMap, its serialization, or an index into `base`
        self.base: Sequence[BitMap] = ()

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, slice):
            return [self[index] for index in range(len(self))[item]]
        entry = self.entries[item]
        if isinstance(entry, bytes):
            entry = self.entries[item] = BitMap.deserialize(entry)
        return self.base[entry] if isinstance(entry, int) else entry


def _pack_partition(database: Database, base: Database | None = None) -> _PackedPartition:
    """Serialize the tidlists of `database`, except those that it shares with `base`."""
    tidlists = list(database.tidlists)
    base_entries = cast(_LazyTidlists, base.tidlists).entries if base else []
    base_indices = {id(entry): index for index, entry in enumerate(base_entries)}
    entries = [
        base_indices[id(tidlist)] if id(tidlist) in base_indices else tidlist.serialize()
        for tidlist in tidlists
    ]
    packed = replace(database, tidlists=_LazyTidlists(entries))
    vars(packed)["counts"] = database.counts  # computing them would deserialize every tidlist
    schema = None if database.first_row else replace(database, tidlists=())
    return packed, database.transaction_count, database.counts, schema


def _load_argument(shared_base: Database, values: list[Any]) -> Database | RowKeys:
    """Return one partition's argument from the values of the handles of `_list_handles`."""
    if isinstance(values[0], RowKeys):
        return RowKeys.concatenate(values)
    base, overlay = values[0] or shared_base, values[1]
    if overlay:
        overlay.tidlists.base = base.tidlists
    return overlay or base


def _call_on_partition[Result](function: Callable[..., Result], *stored: list[Any]) -> Result:
    return function(*(_load_argument(stored[0][0], values) for values in stored))


def _transform_partition(function: Callable[..., Database], *stored: list[Any]) -> _PackedPartition:
    base = stored[0][0]
    transformed = _call_on_partition(function, *stored)
    return _pack_partition(replace(transformed, first_row=base.first_row), base)


def group_files[Value](values: Sequence[Value], file_sizes: Sequence[int]) -> list[list[Value]]:
    """Group one value per file by partition. Consecutive small files form one partition."""
    spans = split_into_batches(np.array(file_sizes), MIN_PARTITION_ROWS)
    return [list(values[span]) for span in spans]


def merge_databases(
    workers: Workers, databases: Sequence[Handle], file_sizes: Sequence[int]
) -> PartitionedTransactions:
    """Give the databases of separately read files common item codes and attributes."""
    label_set: set[str] = set()
    distinct_decimals: set[str] = set()  # labels such as "9.0" of a file that also has "9"
    attributes_by_count: dict[int, list[set[str]]] = {}
    for file_labels, file_attributes in workers.map(_get_labels, databases):
        label_set |= file_labels
        distinct_decimals |= _find_ambiguous_labels(file_labels)
        count = len(file_attributes)
        merged = attributes_by_count.setdefault(count, [set() for _ in range(count)])
        for values, file_values in zip(merged, file_attributes, strict=True):
            values.update(file_values)
    if ambiguous := _find_ambiguous_labels(label_set) - distinct_decimals:
        label = min(ambiguous)
        raise InputError(
            f'some partitions have the item "{label}" and others "{label.removesuffix(".0")}", '
            "which would count as two items.",
            "Write the column with one type in every partition.",
        )
    labels = sorted(label_set, key=make_natural_key)
    codes = {label: code for code, label in enumerate(labels)}
    attributes = [
        sorted(codes[label] for label in values)
        for values in attributes_by_count[max(attributes_by_count)]
    ]
    if attributes and not _are_attributes(workers, databases, labels, attributes, sum(file_sizes)):
        attributes = []
    first_rows = [0, *accumulate(map(sum, group_files(file_sizes, file_sizes)[:-1]))]
    concatenate = partial(_concatenate_files, labels, attributes)
    partitions = workers.map_and_store(concatenate, group_files(databases, file_sizes), first_rows)
    return PartitionedTransactions(workers, partitions)


def _get_labels(database: Database) -> tuple[set[str], list[list[str]]]:
    """Return the labels of all items, and those of each attribute."""
    labels = database.labels
    return set(labels), [[labels[item] for item in items] for items in database.attributes]


def _find_ambiguous_labels(labels: set[str]) -> set[str]:
    """Return the labels that equal another one followed by ".0"."""
    return {label for label in labels if label.endswith(".0") and label[:-2] in labels}


def _are_attributes(
    workers: Workers,
    databases: Sequence[Handle],
    labels: Sequence[str],
    attributes: Sequence[Sequence[int]],
    transaction_count: int,
) -> bool:
    """Return whether all files fit `attributes`, including those too small to detect any."""
    if sum(map(len, attributes)) > len({item for items in attributes for item in items}):
        return False
    counts = list(workers.map(partial(_count_attribute_cells, labels, attributes), databases))
    filled_count, value_count = np.sum(counts, axis=0)
    min_count = MIN_FILL_FRACTION * transaction_count * len(attributes)
    return bool(filled_count == value_count >= min_count)


def _count_attribute_cells(
    labels: Sequence[str], attributes: Sequence[Sequence[int]], database: Database
) -> tuple[int, int]:
    """Count the (row, attribute) cells that have a value, and the values in those cells."""
    database = database.recode(labels)
    value_count = sum(int(database.counts[list(items)].sum()) for items in attributes)
    return sum(len(database.compute_union(items)) for items in attributes), value_count


def _concatenate_files(
    labels: Sequence[str],
    attributes: Sequence[Sequence[int]],
    databases: list[Database],
    first_row: int,
) -> _PackedPartition:
    database = concatenate_databases([database.recode(labels) for database in databases])
    return _pack_partition(replace(database, attributes=attributes, first_row=first_row))
