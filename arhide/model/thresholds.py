"""What makes a rule strong. Every comparison is on integers, and is made here."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from arhide.arguments import check_positive
from arhide.errors import InputError, Option
from arhide.model.arrays import Ints
from arhide.model.rule import Rule

type Proportion = str | float | Fraction

MAX_TRANSACTIONS = 2**31 - 1  # so that a product of two counts fits in 64 bits
INFEASIBLE_EDIT_COUNT = 2**40  # more edits than any data allows

_PROPORTION = re.compile(r"(\d{1,9}\.?\d{0,40}|\.\d{1,40})(e-?\d{1,2})?\s*(%?)", re.ASCII | re.I)


def parse_proportion(raw_value: Proportion, keyword: str, *, allow_zero: bool = False) -> Fraction:
    """Return the exact value of a fraction or percentage. An error names the option `keyword`.

    >>> parse_proportion("14%", "min_support"), parse_proportion(0.14, "min_support")
    (Fraction(7, 50), Fraction(7, 50))
    """
    proportion = raw_value if isinstance(raw_value, Fraction) else None
    if match := _PROPORTION.fullmatch(str(raw_value).strip()):
        proportion = Fraction(match[1] + (match[2] or "")) / (100 if match[3] else 1)
    if (
        proportion is None
        or proportion > 1
        or proportion < 0
        or (proportion == 0 and not allow_zero)
    ):
        interval = "[0, 1]" if allow_zero else "(0, 1]"
        for_count = t" For a count, use {Option('min_count')}." if keyword == "min_support" else ""
        raise InputError(
            t'{Option(keyword)} must be in {interval}; got "{raw_value}".',
            t"For 5 percent, write 0.05 or 5%.{for_count}",
        )
    return proportion


def compute_min_count(support: Fraction, transaction_count: int) -> int:
    """Return the smallest count at which an itemset is frequent.

    >>> compute_min_count(Fraction("0.14"), 50)
    7
    """
    return max(1, math.ceil(support * transaction_count))


@dataclass(frozen=True)
class Thresholds:
    """The minimum count and confidence of a strong rule.

    The parameters `itemset` and `antecedent` of its methods are the counts of a rule's itemset and
    of its antecedent, as integers or as 64-bit arrays.
    """

    min_count: int
    min_confidence: Fraction = Fraction(0)

    def adapt_to_rule(self, rule: Rule) -> Thresholds:
        """Return these thresholds, without the confidence if `rule` represents an itemset."""
        return self if rule.antecedent else Thresholds(self.min_count)

    def compute_required_count[Count: (int, Ints)](self, antecedent: Count) -> Count:
        """Return the count that a rule needs to be strong, for this count of its antecedent."""
        numerator, denominator = self._confidence_ratio
        confident_count = (antecedent * numerator + denominator - 1) // denominator
        if isinstance(confident_count, int):
            return max(confident_count, self.min_count)
        return np.maximum(confident_count, self.min_count)

    def compute_deficit[Count: (int, Ints)](self, itemset: Count, antecedent: Count) -> Count:
        """Return how many more supporting transactions a rule needs: 0 or less if it is strong."""
        return self.compute_required_count(antecedent) - itemset

    def is_confident[Count: (int, Ints)](self, itemset: Count, antecedent: Count) -> Any:
        numerator, denominator = self._confidence_ratio
        return itemset * denominator >= antecedent * numerator

    def is_strong[Count: (int, Ints)](self, itemset: Count, antecedent: Count) -> Any:
        return itemset >= self.compute_required_count(antecedent)

    def count_edits_to_hide[Count: (int, Ints)](
        self,
        itemset: Count,
        antecedent: Count,
        itemset_decrement: int = 1,
        antecedent_increment: Any = 0,
    ) -> Any:
        """Return the minimum number of edits that make a rule weak.

        Each edit lowers `itemset` by `itemset_decrement` and raises `antecedent` by
        `antecedent_increment`. The result is 0 for a weak rule, and
        INFEASIBLE_EDIT_COUNT if no number suffices.

        >>> half = Thresholds(2, Fraction("0.5"))
        >>> int(half.count_edits_to_hide(20, 20))  # remove a consequent item
        11
        >>> int(half.count_edits_to_hide(20, 20, 1, -1))  # remove an antecedent item
        19
        >>> int(half.count_edits_to_hide(20, 20, 0, 1))  # insert the antecedent
        21
        """
        numerator, denominator = self._confidence_ratio
        surplus = itemset * denominator - antecedent * numerator
        surplus_per_edit = itemset_decrement * denominator + antecedent_increment * numerator
        by_confidence = np.where(
            surplus_per_edit > 0,
            surplus // np.maximum(surplus_per_edit, 1) + 1,
            INFEASIBLE_EDIT_COUNT,
        )
        by_support = itemset - self.min_count + 1 if itemset_decrement else INFEASIBLE_EDIT_COUNT
        return np.where(
            self.is_strong(itemset, antecedent), np.minimum(by_confidence, by_support), 0
        )

    def compute_antecedent_excess[Count: (int, Ints)](
        self, itemset: Count, antecedent: Count
    ) -> Count:
        """Return how far the antecedent's count must fall for a rule to reach the confidence."""
        numerator, denominator = self._confidence_ratio
        return antecedent - itemset * denominator // numerator

    @cached_property
    def _confidence_ratio(self) -> tuple[int, int]:
        """The smallest ratio of two possible counts that is at least `min_confidence`.

        It gives the same verdicts as `min_confidence`, but products with it fit in 64 bits.
        """
        nearest = self.min_confidence.limit_denominator(MAX_TRANSACTIONS)
        numerator, denominator = nearest.as_integer_ratio()
        if nearest >= self.min_confidence:
            return numerator, denominator
        next_denominator = (
            MAX_TRANSACTIONS - (MAX_TRANSACTIONS + pow(numerator, -1, denominator)) % denominator
        )
        # The result is its neighbour in the Farey sequence.
        return (numerator * next_denominator + 1) // denominator, next_denominator


@dataclass(frozen=True)
class Scope:
    """The rules that a job counts: the strong ones within `max_length` and `max_consequent`."""

    thresholds: Thresholds
    max_length: int | None = None
    max_consequent: int | None = None


@dataclass(frozen=True)
class Criteria:
    """Thresholds as the user provided them, before the number of transactions is known."""

    min_support: Proportion | None = None
    min_confidence: Proportion | None = None
    min_count: int | None = None
    max_length: int | None = None
    max_consequent: int | None = None

    def __post_init__(self) -> None:
        if (self.min_support is None) == (self.min_count is None):
            raise InputError(
                t"provide either {Option('min_support')}, such as 5%, or {Option('min_count')}."
            )
        for name in ("min_count", "max_length", "max_consequent"):
            check_positive(name, getattr(self, name))
        self.to_scope(1)

    def require_confidence(self) -> Criteria:
        if self.min_confidence is None:
            raise InputError(t"rules require {Option('min_confidence')}, such as 0.6 or 60%.")
        return self

    def to_scope(self, transaction_count: int) -> Scope:
        return Scope(self.to_thresholds(transaction_count), self.max_length, self.max_consequent)

    def to_thresholds(
        self,
        transaction_count: int,
        support_margin: Proportion = 0,
        confidence_margin: Proportion = 0,
    ) -> Thresholds:
        """Return the thresholds for `transaction_count` transactions, lowered by the margins."""
        count = compute_min_count(
            self._parse_support(transaction_count, support_margin), transaction_count
        )
        return Thresholds(count, self._parse_confidence(confidence_margin))

    def to_disclosure_thresholds(
        self,
        transaction_count: int,
        support_margin: Proportion = 0,
        confidence_margin: Proportion = 0,
    ) -> Thresholds:
        """Like `to_thresholds`, but round the count down, as the most lenient miner does.

        >>> criteria = Criteria("5%")
        >>> criteria.to_thresholds(90).min_count, criteria.to_disclosure_thresholds(90).min_count
        (5, 4)
        """
        count = max(
            1,
            math.floor(self._parse_support(transaction_count, support_margin) * transaction_count),
        )
        return Thresholds(count, self._parse_confidence(confidence_margin))

    def _parse_support(self, transaction_count: int, margin: Proportion) -> Fraction:
        if self.min_support is None:
            support = Fraction(self.min_count or 0, transaction_count)
        else:
            support = parse_proportion(self.min_support, "min_support")
        return _subtract_margin(support, margin, "support_margin")

    def _parse_confidence(self, margin: Proportion) -> Fraction:
        if self.min_confidence is None:
            return Fraction(0)
        confidence = parse_proportion(self.min_confidence, "min_confidence")
        return _subtract_margin(confidence, margin, "confidence_margin")


def _subtract_margin(threshold: Fraction, margin: Proportion, keyword: str) -> Fraction:
    lowered = threshold - parse_proportion(margin, keyword, allow_zero=True)
    if lowered <= 0:
        raise InputError(
            t"{Option(keyword)} must be less than its threshold, {float(threshold):g}; "
            t"got {margin}."
        )
    return lowered
