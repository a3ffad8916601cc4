"""Limits on the size of a mining result, and the maximum length that satisfies them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from math import comb, inf

from arhide.errors import LimitError, Option

MAX_ITEMSETS = 10_000_000
MAX_CANDIDATE_RULES = 200_000_000
MAX_CANDIDATE_ITEMSETS = 20_000_000  # for partitioned data: the itemsets to count in one pass

_MAX_POSSIBLE_LENGTH = 32  # one itemset of this length has more subsets than any limit allows


@dataclass(frozen=True)
class Limits:
    """The maximum numbers of itemsets and candidate rules. If `rules` is None, it is unlimited."""

    itemsets: int = MAX_ITEMSETS
    rules: int | None = MAX_CANDIDATE_RULES
    max_consequent: int | None = None
    tolerance: float = 1  # a result up to this multiple of the limits is accepted

    def compute_size(self, counts_by_length: Iterable[tuple[int, int]]) -> tuple[int, int]:
        """Return the numbers of itemsets and of candidate rules, from (length, count) pairs."""
        itemsets = rules = 0
        for length, count in counts_by_length:
            itemsets += count
            rules += count * _count_splits(length, self.max_consequent)
        return itemsets, rules

    def is_exceeded_by(self, itemsets: int, rules: int) -> bool:
        max_rules = inf if self.rules is None else self.tolerance * self.rules
        return itemsets > self.tolerance * self.itemsets or rules > max_rules

    def find_safe_length(self, partner_counts: list[int]) -> int:
        """Return a maximum length that is certain to satisfy the limits.

        `partner_counts` has, for each item, the number of later items in a frequent pair with it.
        """
        length, bounds = 1, [(0, 1), (1, len(partner_counts))]
        while length < _MAX_POSSIBLE_LENGTH:
            bounds.append(
                (length + 1, sum(comb(partner_count, length) for partner_count in partner_counts))
            )
            if replace(self, tolerance=1).is_exceeded_by(*self.compute_size(bounds)):
                break
            length += 1
        return length

    def make_error(self, length: int, *, of_itemsets: bool, estimated: bool = False) -> LimitError:
        """Return the error for an exceeded limit, which suggests `length` as the maximum length."""
        excess = (
            f"{self.itemsets:,} frequent itemsets"
            if of_itemsets
            else f"{self.rules:,} candidate rules"
        )
        verb = "give, by estimate," if estimated else "give"
        return LimitError(
            f"these thresholds {verb} more than {excess}, which is the limit.",
            t"Raise the minimum support, or use {Option('max_length', length)}.",
        )


def count_by_length(
    required_count: int, optional_count: int, max_length: int
) -> list[tuple[int, int]]:
    """Count, by length, the itemsets of all required items and any subset of the optional ones.

    >>> count_by_length(required_count=1, optional_count=3, max_length=3)
    [(1, 1), (2, 3), (3, 3)]
    """
    max_added = min(optional_count, max_length - required_count, _MAX_POSSIBLE_LENGTH)
    return [(required_count + added, comb(optional_count, added)) for added in range(max_added + 1)]


@cache
def _count_splits(length: int, max_consequent: int | None) -> int:
    longest = min(length - 1, max_consequent or length)
    return sum(comb(length, size) for size in range(1, longest + 1))
