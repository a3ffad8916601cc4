"""The decision rule of the order check: does a set of outliers identify the edited rows?"""

import math

MIN_PRECISION = 0.3  # the fraction of the outliers that were edited
MIN_ODDS_RATIO = 3  # of that precision, against the precision in a random order
# A random order exceeds this log-likelihood ratio with a probability of about exp(-12).
MIN_LOG_LIKELIHOOD_RATIO = 12
# Natural clusters also give fewer outliers than a random order, but with a low precision. Scarcity
# is evidence only from this precision up.
MIN_SCARCITY_PRECISION = 2 / 3


def is_signal(
    edited_outliers: float, other_outliers: float, expected_edited: float, expected_other: float
) -> bool:
    """Return whether the outliers are edited rows far more often than in a random order.

    Parameters
    ----------
    edited_outliers, other_outliers
        The numbers of edited and of unedited rows that are outliers in the tested order.
    expected_edited, expected_other
        The same numbers, as expected in a random order.

    Examples
    --------
    >>> is_signal(20, 0, 2, 100), is_signal(3, 110, 2, 100), is_signal(9, 1, 6, 10)
    (True, False, False)
    >>> is_signal(6, 1, 6, 67), is_signal(6, 11, 6, 67)
    (True, False)
    """
    outlier_count = edited_outliers + other_outliers
    if not edited_outliers or edited_outliers < MIN_PRECISION * outlier_count:
        return False
    if not expected_edited or not expected_other:
        return False
    if edited_outliers / (other_outliers + 0.5) < MIN_ODDS_RATIO * expected_edited / expected_other:
        return False
    # Two independent findings are evidence: a high precision, and fewer outliers than expected.
    expected_count = expected_edited + expected_other
    scale = outlier_count / expected_count
    evidence = _compute_log_likelihood_ratio(edited_outliers, scale * expected_edited)
    evidence += _compute_log_likelihood_ratio(other_outliers, scale * expected_other)
    if edited_outliers >= MIN_SCARCITY_PRECISION * outlier_count and scale < 1:
        evidence += _compute_log_likelihood_ratio(outlier_count, expected_count)
    return evidence >= MIN_LOG_LIKELIHOOD_RATIO


def _compute_log_likelihood_ratio(observed: float, expected: float) -> float:
    """Compare Poisson distributions with the means `observed` and `expected`, at `observed`."""
    return expected - observed + (observed * math.log(observed / expected) if observed else 0)
