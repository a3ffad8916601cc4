"""Lift and disclosing rules, by brute force. This module does not use arhide."""

import math
from fractions import Fraction
from functools import cache, partial
from itertools import combinations

from tests.oracle import count_support, parse_rule


def to_sides(rule):
    """Return the antecedent and the consequent of a named rule, or of its text, as frozensets."""
    if isinstance(rule, str):
        return parse_rule(rule)
    return frozenset(rule.antecedent), frozenset(rule.consequent)


def compute_lift(baskets, rule):
    antecedent, consequent = rule
    denominator = count_support(baskets, antecedent) * count_support(baskets, consequent)
    return Fraction(
        count_support(baskets, antecedent | consequent) * len(baskets), denominator or 1
    )


def find_disclosing_rules(baskets, sensitive_rule, min_support, min_confidence, max_length=None):
    """Return the rules that disclose `sensitive_rule`, as docs/protection.md defines them."""
    baskets = list(map(set, baskets))
    count = cache(partial(count_support, baskets))
    min_count = max(1, math.floor(Fraction(min_support) * len(baskets)))
    itemset = sensitive_rule[0] | sensitive_rule[1]

    def is_confident(antecedent, consequent):
        return count(antecedent | consequent) >= Fraction(min_confidence) * count(antecedent)

    rules = set()
    if count(sensitive_rule[0]) >= min_count and is_confident(*sensitive_rule):
        rules.add(sensitive_rule)
    other_items = set().union(*baskets) - itemset
    addable_items = sorted(item for item in other_items if count(itemset | {item}) >= min_count)
    max_added_count = max(1, max_length - len(itemset)) if max_length else len(addable_items)
    supersets = (
        itemset.union(added_items)
        for added_count in range(max_added_count + 1)
        for added_items in combinations(addable_items, added_count)
    )
    for superset in supersets:
        if count(superset) < min_count:
            continue
        for item in itemset:
            antecedent, consequent = superset - {item}, frozenset([item])
            is_explained = any(
                is_confident(antecedent - {dropped}, consequent) for dropped in itemset - consequent
            )
            if is_confident(antecedent, consequent) and not is_explained:
                rules.add((antecedent, consequent))
    return rules
