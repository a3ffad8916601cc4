"""Partner ranks by their definition, from a dense matrix. Shares no code with the product."""

import random
from collections import Counter

import numpy as np
from threadpoolctl import ThreadpoolController

_THREAD_POOLS = ThreadpoolController()


def draw_correlated_baskets(seed, item_count, basket_count):
    """Return baskets of the items "i00", "i01" and so on, drawn from a few overlapping themes."""
    rng = random.Random(seed)
    items = [f"i{index:02}" for index in range(item_count)]
    weights = [1 / (index + 3) for index in range(item_count)]
    themes = [rng.sample(items, min(item_count, rng.randint(2, 4))) for _ in range(item_count // 2)]
    return [
        sorted(
            {item for item in rng.choice(themes) if rng.random() < 0.7}
            | set(rng.choices(items, weights, k=rng.randint(1, 4)))
        )
        for _ in range(basket_count)
    ]


def select_ranked_items(baskets, min_count, sensitive_items):
    """Return the frequent, the 50 most frequent and the sensitive items, unless constant."""
    counts = Counter(item for basket in baskets for item in basket)
    most_frequent = sorted(counts, key=lambda item: (-counts[item], item))[:50]
    return [
        item
        for item, count in counts.items()
        if count < len(baskets)
        and (count >= min_count or item in most_frequent or item in sensitive_items)
    ]


def compute_ranks(baskets, ranked_items, item, partner):
    """Return (rank, bottom rank, tail) by correlation and by partial correlation."""
    if item not in ranked_items or partner not in ranked_items:
        return []
    matrix = np.array([[name in basket for basket in baskets] for name in ranked_items], float)
    with _THREAD_POOLS.limit(limits=1):  # idle threads spin, which slows a busy machine
        correlation = np.corrcoef(matrix)
        precision = np.linalg.inv(correlation + 0.05 * np.eye(len(matrix)))
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    tail_size, ranks = min(3, len(matrix) // 10), []
    for measure in correlation, partial:
        scores = dict(zip(ranked_items, measure[ranked_items.index(item)], strict=True))
        del scores[item]
        rank = sum(score >= scores[partner] - 1e-9 for score in scores.values())
        bottom_rank = sum(score <= scores[partner] + 1e-9 for score in scores.values())
        tail = "top" if rank <= tail_size else "bottom" if bottom_rank <= tail_size else None
        ranks.append((rank, bottom_rank, tail))
    return ranks


def compute_pair_ranks(baskets, min_count, pairs):
    """Return the four ranks of each pair of items, those of its first item first."""
    items = select_ranked_items(baskets, min_count, {item for pair in pairs for item in pair})
    return [
        compute_ranks(baskets, items, *pair) + compute_ranks(baskets, items, *pair[::-1])
        for pair in pairs
    ]
