import random
from unittest.mock import patch

import pytest

from arhide.layouts.indexing import build_database
from arhide.mining import counting
from arhide.model.itemsets import pad_itemsets

PATHS = {
    "bits of all rows": {"_WORDS_PER_CALL": 10**9},
    "rows of the rarest item": {"_WORDS_PER_CALL": -(10**9), "_MAX_PACKED_ITEMS": 4},
    "in windows": {"_WORDS_PER_CALL": -(10**9), "_WINDOW_ROWS": 70, "_MIN_USES_FOR_BITS": 30},
}


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("seed", range(8))
def test_counts_match_brute_force(path, seed):
    rng = random.Random(seed)
    frequencies = {item: rng.choice([0.02, 0.3, 0.8, 1]) for item in "abcdefghij"}
    baskets = [
        [item for item in frequencies if rng.random() < frequencies[item]] for _ in range(200)
    ]
    database = build_database(baskets).with_labels([*frequencies, "never"])
    itemsets = [rng.sample(range(11), rng.randrange(6)) for _ in range(rng.choice([3, 200]))]

    with patch.multiple(counting, **PATHS[path]):
        counts = counting.count_itemsets(database, pad_itemsets(itemsets, 11))

    names = [{database.labels[item] for item in items} for items in itemsets]
    assert counts.tolist() == [sum(map(items.issubset, baskets)) for items in names]
