"""Vectorized construction of a `Database` from tokens, or from (item id, row) pairs."""

import threading
from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

from arhide.errors import LimitError
from arhide.model.arrays import Ints
from arhide.model.database import Database, make_natural_key
from arhide.model.thresholds import MAX_TRANSACTIONS

type Keys = NDArray[np.uint64]

MAX_ITEM_BYTES = 1000

_KEY_BYTES = 8
_SHIFT_BY_LENGTH = (64 - 8 * np.arange(MAX_ITEM_BYTES + 1).clip(max=_KEY_BYTES)).astype(np.uint64)
_UNUSED_KEY = ~np.uint64(0)
_PAIR_FLAG = 0xFF << 56  # marks a key made of two ids, since UTF-8 never has the byte 0xFF
_ID_BITS = 28
_CACHE_BITS = 18
_FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# A small flush usually has 32-bit sort keys. Each flush also costs a Python step for each item.
_MIN_PAIRS_PER_FLUSH = 1 << 20
_MIN_PAIRS_PER_ITEM = 16


class TokenInterner:
    """Assigns an integer id to each distinct byte string. It is thread-safe.

    A string of up to eight bytes is its own 64-bit key. The key of a longer string combines the
    ids of its prefix and of its last eight-byte block, so equal ids imply equal strings.
    """

    _lock = threading.Lock()  # a class attribute, so that instances can be pickled

    def __init__(self) -> None:
        self._id_by_key: dict[int, int] = {}
        self._key_by_id = np.full(1024, _UNUSED_KEY)  # the last element always stays unused
        self._cache = np.full(1 << _CACHE_BITS, -1, np.int32)  # direct-mapped, from key to id

    def intern_tokens(self, text: bytes, starts: Ints, lengths: Ints) -> Ints:
        """Return the id of each `text[start : start + length]`.

        `text` must not contain a NUL byte, and no length may exceed `MAX_ITEM_BYTES`.
        """
        windows = np.ndarray(len(text) + 1, "<u8", text + bytes(_KEY_BYTES), strides=(1,))
        ids = self._intern_keys(_make_keys(windows.take(starts), lengths))
        unfinished, offset = np.flatnonzero(lengths > _KEY_BYTES), _KEY_BYTES
        while len(unfinished):
            remaining = lengths[unfinished] - offset
            block_keys = _make_keys(windows[starts[unfinished] + offset], remaining)
            block_ids = self._intern_keys(block_keys)
            keys = ids[unfinished].astype(np.uint64) << _ID_BITS | block_ids.astype(np.uint64)
            ids[unfinished] = self._intern_keys(keys | _PAIR_FLAG)
            unfinished, offset = unfinished[remaining > _KEY_BYTES], offset + _KEY_BYTES
        return ids

    def get_keys(self, ids: Ints) -> Keys:
        """Return the key of each id. Keys order short strings by length, and then by bytes."""
        return self._key_by_id.take(ids)

    def list_tokens(self) -> list[bytes]:
        """Return the string of each id. Some are only fragments of the interned strings."""
        keys = self._key_by_id[: len(self._id_by_key)]
        tokens = [key.to_bytes(_KEY_BYTES).lstrip(b"\0") for key in keys.tolist()]
        for token_id in np.flatnonzero(keys >= _PAIR_FLAG).tolist():
            prefix_id, block_id = divmod(int(keys[token_id]) - _PAIR_FLAG, 1 << _ID_BITS)
            tokens[token_id] = tokens[prefix_id] + tokens[block_id]
        return tokens

    def _intern_keys(self, keys: Keys) -> Ints:
        ids = self._cache.take(_hash_keys(keys))
        misses = np.flatnonzero(self._key_by_id.take(ids) != keys)
        if len(misses):
            distinct_keys, inverse = np.unique(keys[misses], return_inverse=True)
            with self._lock:
                table = self._id_by_key
                distinct_ids = np.array(
                    [table.setdefault(key, len(table)) for key in distinct_keys.tolist()]
                )
                if len(table) >= len(self._key_by_id):
                    self._key_by_id = np.append(self._key_by_id, np.full(len(table), _UNUSED_KEY))
                self._key_by_id[distinct_ids] = distinct_keys
                self._cache[_hash_keys(distinct_keys)] = distinct_ids
            ids[misses] = distinct_ids[inverse]
        return ids


def _make_keys(blocks: Keys, lengths: Ints) -> Keys:
    """Convert the first `lengths` bytes of eight-byte `blocks` to big-endian integers, in place."""
    keys = blocks.byteswap(inplace=True)
    keys >>= _SHIFT_BY_LENGTH.take(lengths)
    return keys


def _hash_keys(keys: Keys) -> Ints:
    return (keys * _FIBONACCI_MULTIPLIER >> 64 - _CACHE_BITS).view(np.int64)


class TidlistBuilder:
    """Collects (item id, row) pairs, in any order and with duplicates, into tidlists."""

    def __init__(self) -> None:
        self._tidlists: dict[int, BitMap] = {}
        self._batches: list[tuple[Ints, Ints]] = []
        self._pair_count = 0

    def add_cells(self, item_ids: Ints, rows: Ints) -> None:
        """Record that transaction `rows[k]` contains `item_ids[k]`, for every k."""
        if len(rows):
            self._batches.append((item_ids, rows))
            self._pair_count += len(rows)
        if self._pair_count >= max(_MIN_PAIRS_PER_FLUSH, _MIN_PAIRS_PER_ITEM * len(self._tidlists)):
            self._flush_batches()

    def list_item_ids(self) -> list[int]:
        """Return the ids that occur in at least one row."""
        self._flush_batches()
        return list(self._tidlists)

    def build_database(
        self, labels_by_id: Sequence[str | None] | Mapping[int, str], transaction_count: int
    ) -> Database:
        """Return the database. Ids with equal labels are merged, and those with None dropped."""
        self._flush_batches()
        tidlists: dict[str, BitMap] = {}
        for item_id, tidlist in self._tidlists.items():
            if (label := labels_by_id[item_id]) is not None:
                tidlists[label] = tidlists[label] | tidlist if label in tidlists else tidlist
        labels = sorted(tidlists, key=make_natural_key)
        return Database(labels, [tidlists[label] for label in labels], transaction_count)

    def _flush_batches(self) -> None:
        """Sort the pending pairs by item id, and add each item's rows to its tidlist."""
        batches, pair_count = self._batches, self._pair_count
        self._batches, self._pair_count = [], 0
        if not batches:
            return
        min_row = min(int(rows.min()) for _, rows in batches)
        max_row = max(int(rows.max()) for _, rows in batches)
        max_id = max(int(item_ids.max()) for item_ids, _ in batches)
        if max_row >= MAX_TRANSACTIONS:
            raise LimitError(f"the limit is {MAX_TRANSACTIONS:,} transactions. Split the data.")
        row_bits = (max_row - min_row).bit_length()
        dtype: Any = np.uint32 if row_bits + max_id.bit_length() <= 32 else np.uint64
        # The operations are in place, because allocation would cost more than the arithmetic.
        keys, offset = np.empty(pair_count, dtype), 0
        for item_ids, rows in batches:
            segment = keys[offset : offset + len(rows)]
            np.left_shift(item_ids, row_bits, out=segment, dtype=dtype, casting="unsafe")
            np.add(segment, rows - min_row, out=segment, dtype=dtype, casting="unsafe")
            offset += len(rows)
        keys.sort()
        starts = np.searchsorted(keys, np.arange(max_id + 1, dtype=dtype) << row_bits)
        present_ids = np.flatnonzero(np.diff(starts, append=pair_count))
        keys &= (1 << row_bits) - 1
        keys += min_row
        sorted_rows, tidlists = array("I"), self._tidlists
        sorted_rows.frombytes(keys.astype(np.uint32, copy=False).view(np.uint8).data)
        spans = pairwise([*starts[present_ids].tolist(), pair_count])
        for item_id, (start, end) in zip(present_ids.tolist(), spans, strict=True):
            if item_id in tidlists:
                tidlists[item_id].update(sorted_rows[start:end])
            else:
                tidlists[item_id] = BitMap(sorted_rows[start:end], optimize=False)


def build_database(baskets: Iterable[Sequence[str]]) -> Database:
    """Return the database of `baskets`, each of which is a sequence of labels."""
    ids: dict[str, int] = {}
    encoded = [[ids.setdefault(label, len(ids)) for label in basket] for basket in baskets]
    item_ids = np.array([item_id for basket in encoded for item_id in basket], np.int64)
    builder = TidlistBuilder()
    builder.add_cells(item_ids, np.repeat(np.arange(len(encoded)), list(map(len, encoded))))
    return builder.build_database(list(ids), len(encoded))
