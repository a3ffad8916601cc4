"""Rejecting a job on large data by an estimate, since reaching a limit there can take minutes.

Estimates are repeated until the result either exceeds the limits or is within `TOLERANCE` times
them. In the second case, mining continues up to that tolerance rather than fail late.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from arhide.mining.counting import count_itemsets
from arhide.mining.estimate import Estimate, iter_itemset_estimates, thin_rows
from arhide.mining.limits import MAX_ITEMSETS, Limits, count_by_length
from arhide.mining.occurrences import estimate_pair_occurrences
from arhide.mining.pairs import find_frequent_items
from arhide.model.arrays import Floats, Ints
from arhide.model.itemset_rows import stack_itemsets
from arhide.model.transactions import Transactions

TOLERANCE = 2.5  # times the limits

_MIN_PAIR_OCCURRENCES = 3_000_000  # smaller data is mined without an estimate
_SAMPLE_SIZES = 25, 100, 100, 100, 100, 100
# Standard deviations of log(itemsets) and log(rules) at a sample size of 1, on drawn shapes.
_DEVIATIONS = np.array([2, 5])
_Z_SCORE = 2.5
_EARLY_STOP_MULTIPLE = 20  # times the limits, where an estimate stops
_MIN_CONFIRMED_FRACTION = 1 / 3  # of an estimate, by exact counts of its examples
_SUGGESTED_FRACTION = 0.7  # of the limits, for the maximum length that the error suggests


def screen_limits(data: Transactions, min_count: int, max_length: int, limits: Limits) -> Limits:
    """Raise LimitError if the result is estimated to exceed `limits`, or return wider limits."""
    if not _requires_estimate(data, min_count, max_length, limits):
        return limits
    rng, logarithms = np.random.default_rng(0), []
    sample, count_in_sample = thin_rows(data, min_count)
    for estimate_count, size in enumerate(_SAMPLE_SIZES, 1):
        estimates = iter_itemset_estimates(sample, count_in_sample, size, rng)
        fractions, examples = _compute_limit_fractions(estimates, max_length, limits)
        logarithms.append(_compute_log_totals(fractions))
        mean = np.average(logarithms, axis=0, weights=_SAMPLE_SIZES[:estimate_count])
        margin = _compute_margin_of_error(sum(_SAMPLE_SIZES[:estimate_count]))
        is_exceeded = (mean > margin) & bool(examples)
        # In a sample, one long and nearly frequent itemset can seem frequent, with all its subsets.
        if is_exceeded.any() and _is_confirmed(
            data, min_count, fractions[:, is_exceeded.argmax()], examples
        ):
            longer = np.count_nonzero(fractions.cumsum(axis=0).max(axis=1) <= _SUGGESTED_FRACTION)
            raise limits.make_error(1 + int(longer), of_itemsets=is_exceeded[0], estimated=True)
        if (mean + margin < np.log(TOLERANCE)).all():
            break
    return replace(limits, tolerance=TOLERANCE)


def is_safely_within_limits(
    data: Transactions, min_count: int, max_length: int, limits: Limits
) -> bool:
    """Return whether one small estimate, plus its margin of error, is within the tolerance."""
    estimates = iter_itemset_estimates(data, min_count, _SAMPLE_SIZES[0], np.random.default_rng(0))
    fractions, _ = _compute_limit_fractions(estimates, max_length, limits)
    return bool(
        (
            _compute_log_totals(fractions) + _compute_margin_of_error(_SAMPLE_SIZES[0])
            < np.log(TOLERANCE)
        ).all()
    )


def _requires_estimate(data: Transactions, min_count: int, max_length: int, limits: Limits) -> bool:
    """Return whether reaching the limits by mining could be slow. Lowered limits never are."""
    items = find_frequent_items(data, min_count).tolist()
    return (
        limits.itemsets >= MAX_ITEMSETS
        and estimate_pair_occurrences(data, items) >= _MIN_PAIR_OCCURRENCES
        and limits.is_exceeded_by(*limits.compute_size(count_by_length(0, len(items), max_length)))
    )


def _compute_limit_fractions(
    estimates: Iterable[Estimate], max_length: int, limits: Limits
) -> tuple[Floats, list[Ints]]:
    """Return, for each length from 2, its fractions of the two limits, and its examples."""
    fractions, examples = np.empty((0, 2)), list[Ints]()
    for length, estimate in zip(range(2, max_length + 1), estimates, strict=False):
        itemsets, rules = limits.compute_size([(length, round(estimate.itemset_count))])
        length_fractions = itemsets / limits.itemsets, rules / limits.rules if limits.rules else 0
        fractions, examples = (
            np.vstack([fractions, length_fractions]),
            [*examples, estimate.examples],
        )
        if fractions.sum(axis=0).max() > _EARLY_STOP_MULTIPLE:
            break
    return fractions, examples


def _compute_log_totals(fractions: Floats) -> Floats:
    return np.log(np.maximum(fractions.sum(axis=0), np.finfo(float).eps))


def _compute_margin_of_error(sample_size: int) -> Floats:
    return _Z_SCORE * _DEVIATIONS / np.sqrt(sample_size)


def _is_confirmed(
    data: Transactions, min_count: int, fractions: Floats, examples: list[Ints]
) -> bool:
    """Return whether enough of the estimate's examples are frequent in the complete data."""
    counts = count_itemsets(data, stack_itemsets(examples, len(data.labels)))
    frequent = (counts >= min_count).reshape(len(examples), -1).mean(axis=1)
    return bool(fractions @ frequent >= _MIN_CONFIRMED_FRACTION * fractions.sum())
