"""Mining frequent itemsets: by Eclat on all rows, or from a sample that is then verified."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from arhide.errors import LimitError, Option
from arhide.mining.eclat import mine_with_eclat
from arhide.mining.estimate import estimate_candidate_triples
from arhide.mining.limits import MAX_CANDIDATE_ITEMSETS, Limits
from arhide.mining.nodes import TooManyError
from arhide.mining.occurrences import is_dense
from arhide.mining.pairs import count_partners, find_frequent_items
from arhide.mining.sampling import (
    TooManyCandidatesError,
    Verifier,
    choose_sample_fraction,
    sample_database,
    scale_min_count,
)
from arhide.mining.screening import is_safely_within_limits, screen_limits
from arhide.model.arrays import Ints
from arhide.model.database import Database
from arhide.model.itemsets import Itemsets
from arhide.model.transactions import Transactions

_LOWERED_DEVIATIONS = -3  # at this count, a sample misses few frequent itemsets
_RAISED_DEVIATIONS = 5  # at this count, a sample finds no infrequent itemset
_MIN_SAMPLE_COUNT = 8  # at a lower count, most itemsets of a sample are noise
# A single partition is sampled only where that saves time: large, sparse data with few itemsets.
_MIN_CELLS_FOR_SAMPLING = 4_000_000
_MAX_SAMPLE_FRACTION = 0.25
_MAX_SAMPLE_ITEMSETS = 300_000


def mine_frequent_itemsets(
    data: Transactions, min_count: int, max_length: int | None = None, limits: Limits | None = None
) -> Itemsets:
    """Return the itemsets in at least `min_count` transactions, or raise LimitError."""
    limits, items = limits or Limits(), find_frequent_items(data, min_count)
    length_limit = min(max_length or len(items), len(items))
    if length_limit < 2:
        return _mine_single_items(data, items, limits)
    if not isinstance(data, Database):
        return _restore_item_codes(
            _mine_partitions(data, items, min_count, length_limit, limits), items, data
        )
    # Mining by sample stops early if there are many itemsets, so it needs no estimate of them.
    if (
        itemsets := _try_mining_by_sample(data, items, min_count, length_limit, limits)
    ) is not None:
        return _restore_item_codes(itemsets, items, data)
    limits = screen_limits(data, min_count, length_limit, limits)
    return _mine_all_rows(data, min_count, length_limit, limits)


def _mine_single_items(data: Transactions, items: Ints, limits: Limits) -> Itemsets:
    if limits.is_exceeded_by(1 + len(items), 0):
        raise limits.make_error(1, of_itemsets=True)
    empty = np.empty((1, 0), np.int64), np.array([data.transaction_count])
    return Itemsets.from_levels(data.labels, [empty, (items[:, None], data.counts[items])])


def _mine_all_rows(
    partition: Database, min_count: int, max_length: int, limits: Limits
) -> Itemsets:
    try:
        return mine_with_eclat(partition, min_count, max_length, limits)
    except TooManyError as error:
        itemsets = error.itemsets
    # If the pairs are too many, counting them again would give no information.
    length = (
        limits.find_safe_length(count_partners(partition, min_count, limits))
        if max_length > 2
        else 1
    )
    raise limits.make_error(length, of_itemsets=itemsets > limits.itemsets)


def _try_mining_by_sample(
    partition: Database, items: Ints, min_count: int, max_length: int, limits: Limits
) -> Itemsets | None:
    """Mine a sample and verify the result, or return None where mining all rows is faster."""
    fraction = choose_sample_fraction(partition, items, min_count)
    is_large = partition.counts[items].sum() >= _MIN_CELLS_FOR_SAMPLING
    if not is_large or fraction > _MAX_SAMPLE_FRACTION or is_dense(partition, items.tolist()):
        return None
    lowered = scale_min_count(min_count, fraction, _LOWERED_DEVIATIONS)
    with suppress(TooManyError, TooManyCandidatesError):
        sample_limits = replace(limits, itemsets=_MAX_SAMPLE_ITEMSETS, rules=None, tolerance=1)
        predicted = mine_with_eclat(
            sample_database(partition, items, fraction), lowered, max_length, sample_limits
        )
        verifier = Verifier(partition, items, min_count, max_length, limits)
        return verifier.mine_itemsets(predicted, 4 * _MAX_SAMPLE_ITEMSETS)
    return None


def _mine_partitions(
    data: Transactions, items: Ints, min_count: int, max_length: int, limits: Limits
) -> Itemsets:
    fraction = choose_sample_fraction(data, items, min_count)
    sample = sample_database(data, items, fraction)
    if fraction == 1:
        limits = screen_limits(sample, min_count, max_length, limits)
        return _mine_all_rows(sample, min_count, max_length, limits)
    lowered = scale_min_count(min_count, fraction, _LOWERED_DEVIATIONS)
    if lowered < _MIN_SAMPLE_COUNT or not is_safely_within_limits(
        sample, lowered, max_length, limits
    ):
        limits = screen_limits(data, min_count, max_length, limits)
    predicted = None
    if max_length > 2:
        expected = max(scale_min_count(min_count, fraction, 0), _MIN_SAMPLE_COUNT)
        if estimate_candidate_triples(sample, expected) > MAX_CANDIDATE_ITEMSETS:
            raise _make_candidate_limit_error(3)
        predicted = _mine_sample(sample, min_count, fraction, max_length, limits)
    del sample
    verifier = Verifier(data, items, min_count, max_length, limits)
    try:
        return verifier.mine_itemsets(predicted, MAX_CANDIDATE_ITEMSETS)
    except TooManyError as error:
        length = limits.find_safe_length(verifier.count_partners())
        raise limits.make_error(length, of_itemsets=error.itemsets > limits.itemsets) from None
    except TooManyCandidatesError as error:
        raise _make_candidate_limit_error(error.length) from None


def _make_candidate_limit_error(length: int) -> LimitError:
    return LimitError(
        f"these thresholds give more than {MAX_CANDIDATE_ITEMSETS:,} itemsets to count in each "
        "partition, which is the limit.",
        t"Raise the minimum support, or use {Option('max_length', length - 1)}.",
    )


def _mine_sample(
    sample: Database, min_count: int, fraction: float, max_length: int, limits: Limits
) -> Itemsets:
    """Mine a sample at a lowered count, or else at a raised one. Fail if both exceed `limits`."""
    lowered = scale_min_count(min_count, fraction, _LOWERED_DEVIATIONS)
    with suppress(TooManyError):
        return mine_with_eclat(sample, max(lowered, _MIN_SAMPLE_COUNT), max_length, limits)
    try:
        raised = max(
            scale_min_count(min_count, fraction, _RAISED_DEVIATIONS), 2 * _MIN_SAMPLE_COUNT
        )
        return mine_with_eclat(sample, raised, max_length, limits)
    except TooManyError as error:
        itemsets = error.itemsets
    length = limits.find_safe_length(count_partners(sample, lowered, limits))
    raise limits.make_error(length, of_itemsets=itemsets > limits.itemsets)


def _restore_item_codes(itemsets: Itemsets, items: Ints, data: Transactions) -> Itemsets:
    """Recode `itemsets` from indices into `items` to the item codes of `data`."""
    codes = items.astype(np.min_scalar_type(len(data.labels)))
    levels = [
        (codes[itemsets.items[span, :length]], itemsets.counts[span])
        for length, span in itemsets.iter_levels(0)
    ]
    return Itemsets.from_levels(data.labels, levels)
