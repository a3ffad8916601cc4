"""Random samples of rows.

Whether a row is drawn depends only on its index in the complete data and on the seed, so a sample
is the same however the data is partitioned.
"""

import numpy as np
from numpy.typing import NDArray

from arhide.model.arrays import Floats, Ints
from arhide.model.database import Database

# The constants of SplitMix64 (Steele, Lea and Flood 2014).
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_SHIFTS_AND_MULTIPLIERS = (30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB))
_ROWS_PER_BLOCK = 1 << 15  # the hashes of one block stay in the processor's cache


def hash_indices(indices: Ints, seed: int) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each index."""
    hashes = indices.astype(np.uint64) * _INCREMENT + np.uint64(seed % 2**64)
    for shift, multiplier in _SHIFTS_AND_MULTIPLIERS:
        hashes ^= hashes >> shift
        hashes *= multiplier
    return hashes


def draw_probabilities(indices: Ints, seed: int) -> Floats:
    """Return a uniform number from 0 to 1 for each index, determined by the index and `seed`."""
    return hash_indices(indices, seed) / 2.0**64


def sample_rows(
    partition: Database, fraction: float, seed: int = 0, candidates: Ints | None = None
) -> Ints:
    """Draw each row of `partition` with probability `fraction`, and return the rows in order.

    If `candidates` is provided, only those rows can be drawn. Rows are numbered from 0 within the
    partition, in both the argument and the result.
    """
    rows = (
        np.arange(partition.transaction_count, dtype=np.uint32)
        if candidates is None
        else candidates
    )
    if fraction >= 1:
        return rows
    blocks = np.array_split(rows, 1 + len(rows) // _ROWS_PER_BLOCK)
    offset = partition.first_row
    return np.concatenate(
        [block[draw_probabilities(offset + block, seed) < fraction] for block in blocks]
    )
