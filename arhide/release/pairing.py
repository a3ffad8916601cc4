"""Pairing the rows of two databases by their content, whatever their order."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from pyroaring import BitMap

from arhide.model.arrays import Ints, find_differing_rows, to_bitmap, to_rows
from arhide.model.database import Database
from arhide.model.selection import renumber_rows, select_rows

_MAX_SUSPECTS = 128  # the items that are tried as the difference between two rows


def find_changed_rows(before: Database, after: Database) -> BitMap:
    """Return the rows that differ between two databases with the same item codes."""
    return find_differing_rows(before.tidlists, after.tidlists, before.find_differing_items(after))


def count_item_edits(before: Database, after: Database) -> Ints:
    """Count, for each item, the rows that contain it in only one of two databases."""
    counts = np.zeros(before.item_count, np.int64)
    for item in before.find_differing_items(after):
        counts[item] = before.tidlists[item].symmetric_difference_cardinality(after.tidlists[item])
    return counts


def has_only_removals(before: Database, after: Database) -> bool:
    """Return whether each row of `after` is a subset of the same row of `before`."""
    return all(map(BitMap.issubset, after.tidlists, before.tidlists))


def pair_by_hashes(hash_pairs: Iterable[tuple[Ints, Ints]]) -> Ints:
    """Return the original's row for each row of a release of the same size.

    Each element of `hash_pairs` has a hash for every row of the original and of the release. Rows
    with equal hashes are paired, earlier rows and earlier hashes first. The remaining rows are
    paired in their order.

    >>> pair_by_hashes([(np.array([10, 20, 30]), np.array([30, 99, 10]))]).tolist()
    [2, 1, 0]
    """
    hash_pairs = iter(hash_pairs)
    first_pair = next(hash_pairs)
    source_rows, old_rows, new_rows = (np.arange(len(first_pair[0])) for _ in range(3))
    for old, new in chain([first_pair], hash_pairs):
        _, old_indices, new_indices = np.intersect1d(
            _make_distinct(old[old_rows]), _make_distinct(new[new_rows]), return_indices=True
        )
        source_rows[new_rows[new_indices]] = old_rows[old_indices]
        old_rows, new_rows = np.delete(old_rows, old_indices), np.delete(new_rows, new_indices)
        if not len(new_rows):
            break
    source_rows[new_rows] = old_rows
    return source_rows


def pair_by_content(before: Database, after: Database, protected: Sequence[int] = ()) -> Ints:
    """Return the row of `before` for each row of `after`, so that few edits lie between them.

    Equal rows are paired first. If some pairing needs only removals, the result is one. Otherwise
    it pairs rows that agree on the `protected` items and on their missing attributes, as far as
    that is possible, and its edits need not be the fewest.
    """
    old_hashes, new_hashes = before.hash_rows(), after.hash_rows()
    source_rows = pair_by_hashes([(old_hashes, new_hashes)])
    new_rows = np.flatnonzero(old_hashes[source_rows] != new_hashes)
    if not len(new_rows):
        return source_rows
    old_rows = np.sort(source_rows[new_rows])
    before, after = (
        select_rows(before, to_bitmap(old_rows)),
        select_rows(after, to_bitmap(new_rows)),
    )
    old_class, new_class = hash_invariants(before, after, protected)
    hash_pairs = ((old + old_class, new + new_class) for old, new in _iter_hashes(before, after))
    pairs = pair_by_hashes(hash_pairs)
    if (after.counts <= before.counts).all():
        pairs = _repair_as_removals(before, after, pairs)
    source_rows[new_rows] = old_rows[pairs]
    return source_rows


def hash_invariants(before: Database, after: Database, protected: Sequence[int]) -> Ints:
    """Hash, for both sides, each row's `protected` items and the set of attributes that it has."""
    item_sets = [*([item] for item in protected), *before.attributes]
    weights = np.random.default_rng(1).integers(2**62, size=len(item_sets))
    hashes = np.zeros((2, before.transaction_count), np.int64)
    for items, weight in zip(item_sets, weights, strict=True):
        hashes[0, to_rows(before.compute_union(items))] += weight
        hashes[1, to_rows(after.compute_union(items))] += weight
    return hashes


def _make_distinct(hashes: Ints) -> Ints:
    """Add 1 to the second occurrence of each hash, 2 to the third, and so on."""
    order = np.argsort(hashes, kind="stable")
    distinct = hashes.copy()
    distinct[order] += np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return distinct


def _iter_hashes(before: Database, after: Database) -> Iterator[tuple[Ints, Ints]]:
    """Yield hashes of both sides that ignore more and more of the items that seem to be edited."""
    hashes = before.hash_rows(), after.hash_rows()
    weights = before.item_hashes

    def hash_without(items: Iterable[int]) -> tuple[Ints, Ints]:
        old, new = hashes[0].copy(), hashes[1].copy()
        for item in items:
            old[to_rows(before.tidlists[item])] -= weights[item]
            new[to_rows(after.tidlists[item])] -= weights[item]
        return old, new

    # An item is suspect if its count changed, or a row without it occurs on the other side.
    scores = (before.counts != after.counts)[: before.item_count].astype(np.int64)
    for database, own, other in (before, *hashes), (after, *hashes[::-1]):
        items = np.repeat(np.arange(before.item_count), database.counts[: before.item_count])
        shortened = own[to_rows(*database.tidlists[: before.item_count])] - weights[items]
        scores += np.bincount(items[np.isin(shortened, other)], minlength=len(scores))
    suspects = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist()
    yield from map(hash_without, before.attributes)
    yield from (hash_without([item]) for item in suspects[:_MAX_SUSPECTS])
    for power in range(1, len(suspects).bit_length() + 1):
        yield hash_without(suspects[: 2**power])
    yield 0 * hashes[0], 0 * hashes[1]


def _repair_as_removals(before: Database, after: Database, pairs: Ints) -> Ints:
    """Return a pairing in which each row of `after` is a subset of its partner, or else `pairs`.

    This is bipartite matching by augmenting paths, started from those `pairs` that are subsets.
    """
    paired = renumber_rows(before, np.argsort(pairs))
    unpaired = BitMap.union(BitMap(), *map(BitMap.difference, after.tidlists, paired.tidlists))
    if not unpaired:
        return pairs
    baskets = after.to_baskets()
    source_rows, partners = pairs.copy(), np.argsort(pairs)
    free = to_bitmap(pairs[to_rows(unpaired)])
    for start in unpaired:
        queue, reached_from, visited = [start], dict[int, int](), BitMap()
        for row in queue:
            supersets = (
                before.compute_cover(before.codes[label] for label in baskets[row]) - visited
            )
            if supersets.intersect(free):
                break
            visited |= supersets
            reached_from |= dict.fromkeys(supersets, row)
            queue += partners[to_rows(supersets)].tolist()
        else:
            return pairs
        source_row = (supersets & free).min()
        free.remove(source_row)
        while True:
            displaced = int(source_rows[row])
            source_rows[row], partners[source_row] = source_row, row
            if row == start:
                break
            row, source_row = reached_from[displaced], displaced
    return source_rows
