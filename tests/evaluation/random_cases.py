"""Seeded random problems, each with a release."""

import random
from typing import NamedTuple

from tests import oracle

ITEMS = "abcdef"


class Case(NamedTuple):
    """A hiding problem in the oracle's form, and a release that lacks some of its items."""

    original: list
    release: list
    sensitive_rules: list  # strong in the original
    thresholds: dict  # keyword arguments for `evaluate` and for the oracle
    limits: dict  # likewise: `max_length` and `max_consequent`

    @property
    def rule_texts(self):
        return list(map(oracle.format_rule, self.sensitive_rules))


def draw_baskets(rng, count, items=ITEMS):
    """Return `count` non-empty baskets, which are often dense or repeated."""
    density = rng.uniform(0.2, 0.9)
    pool = [
        [item for item in items if rng.random() < density] or [rng.choice(items)]
        for _ in range(rng.randint(1, 2 * count))
    ]
    return rng.choices(pool, k=count)


def draw_case(seed):
    """Return a case with 4 to 20 baskets and 1 to 4 sensitive rules."""
    rng = random.Random(seed)
    strong_rules = {}
    while not strong_rules:
        original = draw_baskets(rng, rng.randint(4, 20))
        thresholds = {
            "min_support": rng.choice(["0.1", "0.2", "0.25", "0.3", "0.4", "0.5"]),
            "min_confidence": rng.choice(["0.3", "0.5", "0.6", "0.75", "0.8", "1"]),
        }
        strong_rules = oracle.mine_rules(original, **thresholds, max_length=rng.randint(2, 6))
    rule_count = min(rng.randint(1, 4), len(strong_rules))
    sensitive_rules = rng.sample(sorted(strong_rules, key=oracle.format_rule), rule_count)
    removal_probability = rng.uniform(0, 0.35)
    release = [
        [item for item in basket if rng.random() > removal_probability] or basket
        for basket in original
    ]
    limits = {
        name: rng.choice([None, rng.randint(1, 4)]) for name in ("max_length", "max_consequent")
    }
    return Case(original, release, sensitive_rules, thresholds, limits)
