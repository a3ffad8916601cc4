"""Counts, rates and lists, formatted for reports and messages."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple


class BoundedCount(NamedTuple):
    """A count that is only a lower bound if a work limit stopped the counting.

    >>> print(BoundedCount(1200, exact=False))
    at least 1,200
    """

    number: int
    exact: bool = True

    def __str__(self) -> str:
        return f"{'' if self.exact else 'at least '}{self.number:,}"


def format_percent(fraction: float | Fraction) -> str:
    """Format `fraction` rounded down, so that a value below a threshold never appears to meet it.

    >>> format_percent(0.79999), format_percent(0.29), format_percent(1.0)
    ('79.99%', '29.00%', '100.00%')
    """
    return f"{int(fraction * 10_000 + 1e-9) / 100:.2f}%"


def format_count(count: int | BoundedCount, noun: str) -> str:
    """Return `count` followed by `noun` in the singular or the plural.

    >>> format_count(1, "rule"), format_count(BoundedCount(2, exact=False), "rule")
    ('1 rule', 'at least 2 rules')
    """
    bounded = count if isinstance(count, BoundedCount) else BoundedCount(count)
    return f"{bounded} {noun}{'' if bounded.number == 1 else 's'}"


def compute_rate(numerator: int, denominator: int) -> float:
    """Return the quotient, or 0 if `denominator` is 0."""
    return numerator / denominator if denominator else 0.0


def format_examples(examples: Sequence[str], max_count: int = 10) -> str:
    """Join the first `max_count` examples, and state how many are omitted.

    >>> format_examples(["a ==> b", "b ==> c", "c ==> d"], max_count=2)
    'a ==> b; b ==> c; and 1 more'
    """
    omitted_count = len(examples) - max_count
    suffix = f"; and {omitted_count:,} more" if omitted_count > 0 else ""
    return "; ".join(examples[:max_count]) + suffix
