"""Disclosing rules, against the brute-force oracle."""

import random
from collections import Counter
from fractions import Fraction

import pytest

import arhide
from arhide.evaluation.disclosure import find_disclosing_rules
from arhide.model.thresholds import Criteria
from tests import secrecy


@pytest.mark.parametrize("max_length", [None, 2, 4])
def test_disclosing_rules_match_oracle(max_length):
    has_added_items = set()
    for seed in range(40):
        rng = random.Random(seed)
        baskets = [{*rng.sample("abcdef", rng.randint(1, 5))} for _ in range(rng.randint(20, 30))]
        data = arhide.read(list(map(sorted, baskets))).database
        support, confidence = Fraction(rng.randint(5, 25), 100), Fraction(rng.randint(4, 8), 10)
        itemsets = [tuple(rng.sample("abcdef", rng.randint(2, 4))) for _ in range(3)]
        rules = [data.encode_rule(arhide.NamedRule(items[1:], items[:1])) for items in itemsets]
        thresholds = Criteria(support, confidence).to_disclosure_thresholds(data.transaction_count)

        results = find_disclosing_rules(data, rules, thresholds, max_length)

        for rule, disclosing_rules in zip(rules, results, strict=True):
            sides = secrecy.to_sides(data.decode_rule(rule))
            expected = secrecy.find_disclosing_rules(
                baskets, sides, support, confidence, max_length
            )
            actual = map(secrecy.to_sides, map(data.decode_rule, disclosing_rules))
            assert Counter(actual) == Counter(expected)
            has_added_items |= {len(other.items) > len(rule.items) for other in disclosing_rules}
    assert has_added_items == {False, True}
