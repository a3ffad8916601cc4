"""Distinguishing a release of the original from other data, in which any rule could seem hidden."""

from functools import partial

import numpy as np

from arhide.errors import InputError
from arhide.model.arrays import Ints
from arhide.model.database import Database
from arhide.model.transactions import Transactions
from arhide.release.pairing import count_item_edits

_MIN_UNIQUE_BASKETS = 50  # with fewer baskets that occur once, nothing is concluded
_MIN_MATCHING_FRACTION = 0.25  # of those baskets, or of totals; two halves of real data reach 0.1
_MIN_COMMON_COUNT = 30  # two samples give such an item the same total one time in twenty
_SAMPLE_SIZE = 100_000  # baskets


def check_provenance(original: Transactions, release: Transactions, release_name: str) -> None:
    """Raise InputError if `release` resembles `original` neither in its totals nor in its rows.

    The two must have the same item codes.
    """
    if _has_matching_totals(original, release) or _has_matching_rows(original, release):
        return
    sample = partial(_sample_hashes, modulus=1 + release.transaction_count // _SAMPLE_SIZE)
    before, after = (np.concatenate(list(data.map(sample))) for data in (original, release))
    hashes, counts = np.unique(after, return_counts=True)
    unique_hashes = hashes[counts == 1]  # common baskets recur in any sample
    if len(unique_hashes) < _MIN_UNIQUE_BASKETS:
        return
    if (fraction := np.isin(unique_hashes, before).mean()) < _MIN_MATCHING_FRACTION:
        raise InputError(
            t"{release_name} is not a release of the original: the rows do not match, and only "
            t"{fraction:.0%} of its unique baskets occur in the original. Check the two files."
        )


def _has_matching_totals(original: Transactions, release: Transactions) -> bool:
    """Return whether many common items have exactly the same total, as unedited items do."""
    before, after = original.counts, release.counts
    is_common = np.minimum(before, original.transaction_count - before) >= _MIN_COMMON_COUNT
    return bool(is_common.any() and (before == after)[is_common].mean() >= _MIN_MATCHING_FRACTION)


def _has_matching_rows(original: Transactions, release: Transactions) -> bool:
    """Return whether rows in the same position differ half as much as random pairs, or less."""
    if not original.is_aligned_with(release):
        return False
    edit_counts = sum(original.map(count_item_edits, release))
    removed = (edit_counts + original.counts - release.counts) / 2
    expected_removed = original.counts * (1 - release.counts / release.transaction_count)
    return bool(2 * removed.sum() <= expected_removed.sum())


def _sample_hashes(partition: Database, modulus: int) -> Ints:
    """Return the hashes of a sample that has the same baskets in any data."""
    hashes = partition.hash_rows()
    return hashes[hashes % modulus == 0]
