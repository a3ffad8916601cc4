"""Comparing transaction ids across partitions. Only bounds, hashes and samples leave the workers.

Each function takes a handle to the `RowKeys` of every partition.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from arhide.layouts.dataset import RowKeys
from arhide.partitions.workers import Handle, Workers

type Hashes = NDArray[np.uint64]
type SortKey = tuple[int, str]

_HASHES_PER_PASS = 2_000_000  # bounds the coordinator's memory
_COLLISIONS_PER_PASS = 100  # equal hashes whose ids are compared in one pass
_SAMPLE_SIZE = 1000
_HASH_BITS = 63  # so that the end of the range fits in a uint64
_WORD_BYTES = 8
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplication permutes the words


def find_shared_id(
    workers: Workers, row_keys: Sequence[Handle], id_count: int
) -> tuple[str, int, int] | None:
    """Return an id that occurs in two partitions, with their indices, or None."""
    ranges = sorted(workers.map(_find_id_range, row_keys))
    if all(earlier[1] < later[0] for earlier, later in pairwise(ranges)):
        return None
    handles = [handle for (handle,) in workers.map_and_store(_sort_hashes, row_keys)]
    pass_count = 1 + id_count // _HASHES_PER_PASS
    bounds = ((index << _HASH_BITS) // pass_count for index in range(pass_count + 1))
    for start, stop in pairwise(bounds):
        hashes = np.concatenate(list(workers.map(partial(_select_hashes, start, stop), handles)))
        hashes.sort()
        collisions = hashes[1:][hashes[1:] == hashes[:-1]]
        for offset in range(0, len(collisions), _COLLISIONS_PER_PASS):
            select_ids = partial(_select_by_hash, collisions[offset:][:_COLLISIONS_PER_PASS])
            first_partitions: dict[str, int] = {}
            for index, ids in enumerate(workers.map(select_ids, row_keys)):
                for transaction_id in ids:
                    if first_partitions.setdefault(transaction_id, index) != index:
                        return transaction_id, first_partitions[transaction_id], index
    return None


def sample_ids(workers: Workers, row_keys: Sequence[Handle]) -> list[str]:
    """Return evenly spaced ids of the first partition."""
    return next(workers.map(_sample_partition, row_keys[:1]))


def count_ids(workers: Workers, row_keys: Sequence[Handle], ids: list[str]) -> int:
    """Count the occurrences of `ids` in all partitions."""
    return sum(workers.map(partial(_count_in_partition, ids), row_keys))


def hash_strings(strings: pl.Series) -> Hashes:
    """Return a 63-bit hash of each string's UTF-8 bytes.

    `Series.hash` depends on the version of polars, which can differ between workers.

    >>> hash_strings(pl.Series(["7", "invoice 1234"])).tolist()
    [8100113721812671306, 2632912487899086123]
    """
    lengths = strings.str.len_bytes().to_numpy().astype(np.int64)
    offsets = np.cumsum(lengths) - lengths
    content = strings.str.join().cast(pl.Binary).item() + bytes(_WORD_BYTES)
    words = np.ndarray(len(content) - _WORD_BYTES + 1, "<u8", content, strides=(1,))  # overlapping
    masks = np.array([(1 << 8 * count) - 1 for count in range(_WORD_BYTES + 1)], np.uint64)
    hashes, rows = lengths.astype(np.uint64) * _MULTIPLIER, np.arange(len(strings))
    for position in range(0, lengths.max(), _WORD_BYTES):
        rows = rows[lengths[rows] > position]
        mask = masks[np.minimum(lengths[rows] - position, _WORD_BYTES)]
        mixed = (hashes[rows] ^ (words[offsets[rows] + position] & mask)) * _MULTIPLIER
        hashes[rows] = mixed ^ (mixed >> 32)
    return (hashes * _MULTIPLIER) >> (64 - _HASH_BITS)


def _get_ids(keys: RowKeys) -> pl.Series:
    """Return the ids without ".0", which pandas appends in a text file if an id is missing."""
    assert keys.ids is not None
    return keys.ids.str.strip_suffix(".0")


def _find_id_range(keys: RowKeys) -> tuple[SortKey, SortKey]:
    """Return the first and the last id by length and text, which orders integers by value."""
    ids = _get_ids(keys)
    lengths = ids.str.len_bytes()
    first = str(ids.filter(lengths == lengths.min()).min())
    last = str(ids.filter(lengths == lengths.max()).max())
    return (len(first.encode()), first), (len(last.encode()), last)


def _sort_hashes(keys: RowKeys) -> tuple[Hashes]:
    return (np.sort(hash_strings(_get_ids(keys))),)


def _select_hashes(start: int, stop: int, hashes: Hashes) -> Hashes:
    return hashes[slice(*np.searchsorted(hashes, np.array([start, stop], np.uint64)))].copy()


def _select_by_hash(hashes: Hashes, keys: RowKeys) -> list[str]:
    ids = _get_ids(keys)
    return ids.filter(np.isin(hash_strings(ids), hashes)).to_list()


def _sample_partition(keys: RowKeys) -> list[str]:
    ids = _get_ids(keys)
    return ids.gather_every(1 + len(ids) // _SAMPLE_SIZE).to_list()


def _count_in_partition(ids: list[str], keys: RowKeys) -> int:
    return int(_get_ids(keys).is_in(ids).sum())
