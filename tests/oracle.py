"""The definitions, by brute force on plain sets and fractions. This module does not use arhide.

A database is a list of baskets. An itemset is a frozenset, and a rule is a pair of them.
A threshold is any value whose text `Fraction` parses exactly, such as "0.14".
"""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple


class SideEffects(NamedTuple):
    """Each field is a set of rules."""

    before: set
    after: set
    exposed: set
    lost: set
    ghost: set

    def to_counts(self):
        """Return the size of each set, under its key in the JSON report."""
        keys = "rules_before", "rules_after", "exposed", "lost", "ghost"
        return dict(zip(keys, map(len, self), strict=True))


def parse_baskets(text):
    """Return the baskets of FIMI text."""
    return [set(line.split()) for line in text.split("\n") if line.split()]


def parse_rule(text):
    """Parse a rule such as `a b ==> c`, whose items have no spaces or quotes."""
    antecedent, consequent = text.split("#")[0].split("==>")
    return frozenset(antecedent.split()), frozenset(consequent.split())


def format_rule(rule):
    return " ==> ".join(" ".join(sorted(side)) for side in rule)


def to_rule_set(named_rules):
    """Convert objects that have an `antecedent` and a `consequent` to a set of rules."""
    return {(frozenset(rule.antecedent), frozenset(rule.consequent)) for rule in named_rules}


def count_support(baskets, items):
    return sum(map(frozenset(items).issubset, baskets))


def iter_subsets(items, max_length=None):
    """Yield the non-empty subsets of `items`."""
    for length in range(1, min(len(items), max_length or len(items)) + 1):
        yield from map(frozenset, combinations(items, length))


def mine_itemsets(baskets, min_support, max_length=None):
    """Return the count of each frequent itemset."""
    counts = Counter(items for basket in baskets for items in iter_subsets(set(basket), max_length))
    min_count = _to_fraction(min_support) * len(baskets)
    return {items: count for items, count in counts.items() if count >= min_count}


def mine_rules(baskets, min_support, min_confidence, max_length=None, max_consequent=None):
    """Return the itemset count and the antecedent count of each strong rule."""
    counts = mine_itemsets(baskets, min_support, max_length)
    numerator, denominator = _to_fraction(min_confidence).as_integer_ratio()
    return {
        (antecedent, consequent): (count, counts[antecedent])
        for itemset, count in counts.items()
        for consequent in iter_subsets(itemset, max_consequent)
        if (antecedent := itemset - consequent)
        and count * denominator >= numerator * counts[antecedent]
    }


def is_strong(baskets, rule, min_support, min_confidence):
    antecedent, consequent = rule
    count = count_support(baskets, {*antecedent, *consequent})
    is_frequent = count >= _to_fraction(min_support) * len(baskets)
    return is_frequent and count >= _to_fraction(min_confidence) * count_support(
        baskets, antecedent
    )


def find_exposed(baskets, sensitive, min_support, min_confidence):
    return {rule for rule in sensitive if is_strong(baskets, rule, min_support, min_confidence)}


def compute_side_effects(
    original, release, sensitive, min_support, min_confidence, max_length=None, max_consequent=None
):
    before, after = (
        set(mine_rules(baskets, min_support, min_confidence, max_length, max_consequent))
        for baskets in (original, release)
    )
    exposed = find_exposed(release, sensitive, min_support, min_confidence)
    return SideEffects(before, after, exposed, before - after - set(sensitive), after - before)


def count_edits(original, release):
    """Count the edits between databases with the same rows, under the keys of the JSON report."""
    rows = [(set(before), set(after)) for before, after in zip(original, release, strict=True)]
    return {
        "removed": sum(len(before - after) for before, after in rows),
        "inserted": sum(len(after - before) for before, after in rows),
        "transactions_changed": sum(before != after for before, after in rows),
    }


def _to_fraction(threshold):
    return Fraction(str(threshold))
