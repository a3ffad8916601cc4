"""Seeded basket data for the tests of row order, and its files."""

from pathlib import Path
from random import Random

import arhide

RULE = "1 ==> 2"
THRESHOLDS = {"min_support": 0.1, "min_confidence": 0.6}
SORT_KEYS = {
    "length": len,
    "length descending": lambda basket: -len(basket),
    "numbers": sorted,
    "numbers descending": lambda basket: [-item for item in sorted(basket)] + [1],
    "text": lambda basket: " ".join(map(str, sorted(basket))),
    "length then numbers": lambda basket: (len(basket), sorted(basket)),
    "contains an item": lambda basket: (1 in basket, 2 in basket),
}


def draw_baskets(count=400, seed=0, item_count=30):
    """Return baskets of integers. A third contain 1, and most of those contain 2."""
    random = Random(seed)
    baskets = [set(random.sample(range(3, item_count), random.randint(2, 6))) for _ in range(count)]
    for basket in baskets:
        if random.random() < 1 / 3:
            basket |= {1, 2} if random.random() < 0.9 else {1}
    return baskets


def shuffle(rows, seed=0):
    return Random(seed).sample(rows, len(rows))


def remove_items(baskets, items, fraction, seed=0):
    """Return a copy in which each occurrence of `items` is removed with probability `fraction`."""
    random = Random(seed)
    return [
        {item for item in sorted(basket) if item not in items or random.random() >= fraction}
        or set(basket)
        for basket in baskets
    ]


def move_item(baskets, item, count, seed=0):
    """Return a copy in which `count` occurrences of `item` are in other baskets."""
    random, release = Random(seed), [set(basket) for basket in baskets]
    for contains in True, False:
        rows = [row for row, basket in enumerate(baskets) if (item in basket) == contains]
        for row in random.sample(rows, count):
            release[row] ^= {item}
    return release


def write_fimi(path, baskets):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(" ".join(map(str, sorted(basket))) + "\n" for basket in baskets))
    return path


def write_long(path, baskets, ids=None, **columns):
    """Write one row for each item. Each of `columns` has one value for each basket."""
    ids = range(1001, 1001 + len(baskets)) if ids is None else ids
    rows = [["order_id", "product", *columns]]
    for transaction_id, basket, *cells in zip(ids, baskets, *columns.values(), strict=True):
        rows += [[transaction_id, item, *cells] for item in sorted(basket)]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def sanitize(data, **options):
    """Hide `RULE` with a quick method, under the order policy of the default method."""
    return arhide.sanitize(data, RULE, **THRESHOLDS | {"method": "brda", "order": "auto"} | options)


def evaluate(original, release, **options):
    return arhide.evaluate(original, release, RULE, **THRESHOLDS | options)
