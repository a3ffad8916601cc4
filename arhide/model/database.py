"""Transactions in memory, stored as one tidlist per item: a roaring bitmap of its rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from pyroaring import BitMap

from arhide.model.arrays import Bools, Ints, find_run_starts, map_in_threads, to_rows
from arhide.model.rule import Rule
from arhide.model.transactions import Transactions

BLOCK_ROWS = 1 << 16  # one roaring container
MIN_STRATUM_COUNT = 24  # of the contiguous blocks that are the strata of data without columns


def make_natural_key(label: str) -> tuple[bool, int, str, str]:
    """Return a key that sorts integer labels by value, before all other labels.

    >>> sorted(["tea", "10", "9", "007"], key=make_natural_key)
    ['007', '9', '10', 'tea']
    """
    if label.isdigit():
        digits = label.lstrip("0")
        return False, len(digits), digits, label
    return True, 0, "", label


def split_into_blocks(row_count: int, block_count: int = MIN_STRATUM_COUNT) -> Ints:
    """Return a block index for each row, for contiguous blocks whose sizes differ by at most 1.

    >>> split_into_blocks(7, 3).tolist(), split_into_blocks(2, 3).tolist()
    ([0, 0, 0, 1, 1, 2, 2], [0, 1])
    """
    block_count = max(1, min(block_count, row_count))
    starts = -(-np.arange(block_count + 1) * row_count // block_count)
    return np.repeat(np.arange(block_count, dtype=np.int32), np.diff(starts))


@dataclass(frozen=True, eq=False, repr=False)
class Database(Transactions):
    """The transactions of one partition. Tidlists are shared, so never modify one in place."""

    labels: Sequence[str]
    tidlists: Sequence[BitMap]
    transaction_count: int
    attributes: Sequence[Sequence[int]] = ()
    groups: Mapping[int, Sequence[int]] = field(default_factory=dict)
    first_row: int = 0  # in a partition: the number of transactions in earlier partitions
    strata: Ints | None = None  # see `row_strata`

    def map[Result](
        self, function: Callable[..., Result], *aligned: Transactions
    ) -> Iterator[Result]:
        yield function(self, *aligned)

    def transform(self, edit: Callable[..., Database], *aligned: Transactions) -> Database:
        return edit(self, *aligned)

    @cached_property
    def counts(self) -> Ints:
        return np.fromiter(map(len, self.tidlists), np.int64, len(self.tidlists))

    @property
    def row_strata(self) -> Ints:
        """The stratum of each row: `strata`, or contiguous blocks if that is None.

        An item may only move between rows of one stratum. The indices are not consecutive: they
        are below the transaction count of all partitions, and no two partitions share one.
        """
        if self.strata is not None:
            return self.strata
        return self.first_row + split_into_blocks(self.transaction_count)

    def compute_cover(self, items: Iterable[int]) -> BitMap:
        """Return a new bitmap of the transactions that contain all of `items`."""
        tidlists = sorted((self.tidlists[item] for item in items), key=len)
        return BitMap.intersection(*tidlists) if tidlists else BitMap(range(self.transaction_count))

    def compute_union(self, items: Iterable[int]) -> BitMap:
        """Return the transactions that contain at least one of `items`."""
        return BitMap.union(BitMap(), *(self.tidlists[item] for item in items))

    def to_local_rows(self, rows: BitMap) -> BitMap:
        """Return the global `rows` that lie in this partition, renumbered from its first row."""
        return (
            rows & BitMap(range(self.first_row, self.first_row + self.transaction_count))
        ).shift(-self.first_row)

    def count(self, items: Iterable[int]) -> int:
        return len(self.compute_cover(items))

    def count_rule(self, rule: Rule) -> tuple[int, int]:
        """Return the counts of a rule's itemset and of its antecedent."""
        return self.count(rule.items), self.count(rule.antecedent)

    def iter_blocks(self, items: Iterable[int]) -> Iterator[tuple[Ints, Ints]]:
        """Yield, for each block of rows, the items' concatenated rows and each item's row count."""
        tidlists = [self.tidlists[item] for item in items]
        # With very many items, longer blocks keep the loop over the items in proportion.
        step = BLOCK_ROWS * (1 + len(tidlists) // 8192)
        for start in range(0, self.transaction_count, step):
            block = BitMap(range(start, start + step))
            clipped = (
                tidlists if self.transaction_count <= step else list(map(block.__and__, tidlists))
            )
            yield to_rows(*clipped), np.fromiter(map(len, clipped), np.int64, len(clipped))

    def iter_row_blocks(self, items: Sequence[int]) -> Iterator[tuple[Ints, Ints]]:
        """Yield the transactions that contain any of `items`, in blocks of (cells, row lengths).

        `cells` concatenates the transactions, each as ascending indices into `items`.
        """
        bits = len(items).bit_length()

        def transpose_block(block: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
            rows, counts = block
            rows = rows - rows.min(initial=self.transaction_count)
            dtype = np.uint32 if int(rows.max(initial=0)).bit_length() + bits <= 32 else np.uint64
            cells: Any = rows.astype(dtype, copy=False)
            cells <<= bits
            cells |= np.repeat(np.arange(len(items), dtype=dtype), counts)
            cells.sort()
            lengths = np.diff(find_run_starts(cells >> bits), append=len(cells))
            cells &= (1 << bits) - 1
            return cells.astype(np.min_scalar_type(len(items))), lengths

        return map_in_threads(transpose_block, self.iter_blocks(items))

    def compute_lengths(self) -> Ints:
        """Count the items of each transaction."""
        lengths = np.zeros(self.transaction_count, np.min_scalar_type(-len(self.labels) - 1))
        for rows, _ in self.iter_blocks(range(self.item_count)):
            # `np.add.at` is only fast if it need not convert its arguments.
            np.add.at(lengths, rows.astype(np.intp), lengths.dtype.type(1))
        return lengths

    def hash_rows(self, item_mask: Bools | None = None) -> Ints:
        """Hash each transaction by adding the `item_hashes` of its items in `item_mask`."""
        keys = self.item_hashes if item_mask is None else self.item_hashes * item_mask
        hashes = np.zeros(self.transaction_count, np.int64)
        for rows, counts in self.iter_blocks(range(self.item_count)):
            np.add.at(hashes, rows, np.repeat(keys, counts))
        return hashes

    @property
    def item_hashes(self) -> Ints:
        return np.random.default_rng(0).integers(2**62, size=self.item_count)

    def to_baskets(self) -> list[list[str]]:
        baskets: list[list[str]] = [[] for _ in range(self.transaction_count)]
        for label, tidlist in zip(self.labels[: self.item_count], self.tidlists, strict=False):
            for row in tidlist:
                baskets[row].append(label)
        return baskets

    def find_differing_items(self, other: Database) -> list[int]:
        """Return the items whose tidlists differ in `other`, which has the same item codes."""
        pairs = zip(range(self.item_count), self.tidlists, other.tidlists, strict=False)
        return [item for item, old, new in pairs if old is not new and old != new]

    def with_tidlists(self, changed: Mapping[int, BitMap]) -> Database:
        """Return a copy with the `changed` tidlists, and with the affected groups recomputed."""
        tidlists = list(self.tidlists)
        for item, tidlist in changed.items():
            tidlists[item] = tidlist
        for group, members in self.groups.items():
            if not changed.keys().isdisjoint(members):
                tidlists[group] = BitMap.union(BitMap(), *(tidlists[item] for item in members))
        return replace(self, tidlists=tidlists)

    def regroup(self, groups: Mapping[str, Sequence[int]]) -> Database:
        """Return this partition with `groups` in place of its current groups."""
        items = self.item_count
        return replace(
            self,
            labels=[*self.labels[:items], *groups],
            tidlists=[*self.tidlists[:items], *map(self.compute_union, groups.values())],
            groups=dict(enumerate(groups.values(), items)),
        )

    def recode(self, labels: Sequence[str]) -> Database:
        """Return the data with each item coded by its index in `labels`, which must list all."""
        tidlists = dict(zip(self.labels, self.tidlists, strict=True))
        codes, empty_tidlist = {label: code for code, label in enumerate(labels)}, BitMap()
        return replace(
            self,
            labels=labels,
            tidlists=[tidlists.get(label, empty_tidlist) for label in labels],
            attributes=[[codes[self.labels[item]] for item in group] for group in self.attributes],
        )
