"""Data and thresholds of a shape that is drawn at random, so that nothing can be tuned to it."""

import math
import random
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

import arhide
from arhide.mining.frequent import mine_frequent_itemsets
from arhide.mining.limits import Limits
from arhide.model.transactions import Transactions
from benchmarks.problems import Setting

_BISECTIONS = 7


def draw_settings(
    directory: Path, seed: int, setting_count: int, quick: bool = False
) -> Iterator[Setting]:
    """Yield settings with data files named after their shapes. Only one file exists at a time."""
    for index in range(setting_count):
        rng = random.Random(f"{seed}/{index}")
        scale = 100 if quick else 1
        path = _write_data(
            directory, rng, cell_count=_draw_log_uniform(rng, 500_000, 12_000_000) // scale
        )
        max_length = rng.choice([None, None, None, 2, 3])
        confidence = rng.choice([None, "0.3", "0.5", "0.8"])
        itemset_count = _draw_log_uniform(rng, 5_000, 500_000 if confidence else 2_000_000) // scale
        data = arhide.read(path).database
        count = _find_min_count(data, itemset_count, max_length)
        yield Setting(path, f"{(count - 0.5) / data.transaction_count:.7f}", confidence, max_length)
        path.unlink()


def _draw_log_uniform(rng: random.Random, low: float, high: float) -> int:
    """Draw uniformly on a logarithmic scale."""
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def _write_data(directory: Path, rng: random.Random, cell_count: int) -> Path:
    kind = rng.choice(["patterns", "zipf", "attributes"])
    length = _draw_log_uniform(rng, 4, 150 if kind == "zipf" else 40)
    row_count, seed = cell_count // length, rng.randrange(1 << 32)
    item_count = (
        _draw_log_uniform(rng, 3 * length, 10 * length)
        if kind == "attributes"
        else _draw_log_uniform(rng, 500, 5e4)
    )
    skew = round(rng.uniform(0.3, 1.3), 1)
    name = f"{kind} {row_count:,} x {length} of {item_count:,}"
    if kind == "patterns":
        path = directory / f"{name}.dat"
        arhide.generate(path, row_count, items=item_count, length=length, seed=seed)
        return path
    draw = _draw_zipf_baskets if kind == "zipf" else _draw_attribute_baskets
    baskets = draw(np.random.default_rng(seed), row_count, length, item_count, skew)
    path = directory / f"{name}, skew {skew}.dat"
    with open(path, "w") as file:
        file.writelines(" ".join(map(str, basket)) + "\n" for basket in baskets)
    return path


def _compute_zipf_probabilities(item_count: int, skew: float) -> list[float]:
    weights = np.arange(1, item_count + 1) ** -skew
    return (weights / weights.sum()).tolist()


def _draw_zipf_baskets(
    rng: np.random.Generator, row_count: int, length: int, item_count: int, skew: float
) -> Iterator[list[int]]:
    """Independent items, some far more popular than others."""
    ends = np.cumsum(1 + rng.poisson(length - 1, row_count)).tolist()
    drawn = rng.choice(
        item_count, ends[-1], p=_compute_zipf_probabilities(item_count, skew)
    ).tolist()
    return (sorted(set(drawn[start:end])) for start, end in pairwise([0, *ends]))


def _draw_attribute_baskets(
    rng: np.random.Generator, row_count: int, length: int, item_count: int, skew: float
) -> Iterator[list[int]]:
    """Dense rows with one value of each attribute: noisy copies of a few prototype rows."""
    value_count, prototype_count = item_count // length, 20
    probabilities = _compute_zipf_probabilities(value_count, 2 * skew)
    table = rng.choice(value_count, (prototype_count, length), p=probabilities)[
        rng.integers(prototype_count, size=row_count)
    ]
    noisy = rng.random(table.shape) < rng.uniform(0.1, 0.6)
    table[noisy] = rng.choice(value_count, noisy.sum(), p=probabilities)
    return iter((table + value_count * np.arange(length)).tolist())


def _find_min_count(data: Transactions, itemset_count: int, max_length: int | None) -> int:
    """Find by bisection a count that gives about `itemset_count` frequent itemsets."""
    low, high = 3.0, float(data.transaction_count)
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low * high)
        try:
            mine_frequent_itemsets(data, math.ceil(middle), max_length, Limits(itemset_count))
            high = middle
        except arhide.LimitError:
            low = middle
    return math.ceil(high)
