"""Synthetic baskets, after the IBM Quest generator of Agrawal and Srikant (1994).

A basket is filled from a fixed pool of patterns, each of which is corrupted by dropping items.
The paper fills one basket after another. Here a stream of patterns is drawn and then split into
baskets, and the split size is fitted so that the mean basket length equals `length`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from arhide.errors import InputError, Option
from arhide.model.arrays import Floats, Ints, find_run_starts, map_in_threads

_CORRELATION = 0.5  # the mean fraction of a pattern that comes from the one before it
_CORRUPTION_MEAN, _CORRUPTION_VARIANCE, _CORRUPTION_MAX = 0.5, 0.1, 0.95

MAX_ITEMS = 10_000_000
MAX_LENGTH = 1_000
MAX_PATTERNS = 100_000
MAX_PATTERN_LENGTH = 100

_BLOCK_ITEMS = 1 << 17
_ITEM_BITS, _SHUFFLE_BITS = 24, 20
_ITEM_MASK = (1 << _ITEM_BITS) - 1
_MAX_SIZE_RATIO = 8  # of the split size to the requested length
_FITTING_STEPS = 12
_TOLERANCE = 0.05


@dataclass(frozen=True)
class Baskets:
    """The concatenated items of several baskets, and the end offset of each basket."""

    items: Ints
    ends: Ints

    def take_first(self, count: int) -> Baskets:
        ends = self.ends[:count]
        return Baskets(self.items[: ends[-1]], ends)


@dataclass(frozen=True)
class Patterns:
    """The itemsets that baskets are composed of, with their items concatenated."""

    items: Ints
    starts: Ints
    sizes: Ints
    weights: Floats
    corruption: Floats  # the probability of losing one more item


def generate_baskets(
    transactions: int, *, items: int, length: float, patterns: int, pattern_length: float, seed: int
) -> Iterator[Baskets]:
    """Return blocks of baskets, none empty, each of distinct items in ascending order.

    A larger `transactions` only appends baskets.
    """
    rng = np.random.default_rng(seed)
    pattern_pool = _draw_patterns(rng, items, patterns, pattern_length)
    return _iter_blocks(rng, pattern_pool, _fit_size(rng, pattern_pool, length), transactions)


def _draw_patterns(rng: np.random.Generator, items: int, count: int, mean_size: float) -> Patterns:
    target_sizes = 1 + rng.poisson(mean_size - 1, count)
    inherited = np.rint(target_sizes * np.minimum(rng.exponential(_CORRELATION, count), 1))
    # Items differ in popularity, as they do in the files that IBM's program made.
    random_items = rng.choice(items, target_sizes.sum(), p=_draw_exponential_weights(rng, items))
    drawn = []
    pattern = random_items[:0]
    for new_items, inherited_count in zip(
        np.split(random_items, target_sizes.cumsum()[:-1]), inherited, strict=True
    ):
        shared = rng.permutation(pattern)[: int(inherited_count)]
        pattern = np.union1d(shared, new_items[len(shared) :])
        drawn.append(pattern)
    sizes = np.array([len(pattern) for pattern in drawn])
    corruption = rng.normal(_CORRUPTION_MEAN, math.sqrt(_CORRUPTION_VARIANCE), count)
    return Patterns(
        items=np.concatenate(drawn),
        starts=sizes.cumsum() - sizes,
        sizes=sizes,
        weights=_draw_exponential_weights(rng, count),
        corruption=corruption.clip(0, _CORRUPTION_MAX),
    )


def _draw_exponential_weights(rng: np.random.Generator, count: int) -> Floats:
    weights = rng.exponential(size=count)
    return weights / math.fsum(weights)


def _fit_size(rng: np.random.Generator, pattern_pool: Patterns, length: float) -> float:
    """Find, by bisection, the mean split size that gives baskets of the mean `length`.

    The two differ because a repeated item counts once, and a split can give an empty basket.
    """
    stream = _draw_stream(rng, pattern_pool)
    low, high = 1.0, length * _MAX_SIZE_RATIO
    for _ in range(_FITTING_STEPS):
        size = math.sqrt(low * high)
        trial = _split_stream(rng, stream, size)
        mean_length = len(trial.items) / len(trial.ends)
        low, high = (size, high) if mean_length < length else (low, size)
    if abs(mean_length - length) > _TOLERANCE * length:
        suggestion = (
            t"Raise {Option('items')} or {Option('patterns')}."
            if mean_length < length
            else t"Lower {Option('pattern_length')}."
        )
        raise InputError(
            t"{Option('length')}: these patterns make baskets of {mean_length:.1f} items, "
            t"not {length:g}.",
            suggestion,
        )
    return size


def _iter_blocks(
    rng: np.random.Generator, pattern_pool: Patterns, size: float, transactions: int
) -> Iterator[Baskets]:
    # Each block has a generator of its own, so the threads cannot change the result.
    generators = (parent.spawn(1)[0] for parent in repeat(rng))
    for block in map_in_threads(
        lambda child: _split_stream(child, _draw_stream(child, pattern_pool), size), generators
    ):
        yield block.take_first(transactions)
        transactions -= len(block.ends)
        if transactions <= 0:
            return


def _draw_stream(rng: np.random.Generator, pattern_pool: Patterns) -> Baskets:
    """Draw a block of patterns by weight, and corrupt each. Each retains at least one item."""
    count = int(_BLOCK_ITEMS / math.fsum(pattern_pool.sizes * pattern_pool.weights))
    pattern_indices = np.arange(len(pattern_pool.sizes)).repeat(
        rng.multinomial(count, pattern_pool.weights)
    )
    rng.shuffle(pattern_indices)
    sizes = pattern_pool.sizes[pattern_indices]
    dropped_counts = rng.geometric(1 - pattern_pool.corruption[pattern_indices]) - 1
    retained_counts = np.maximum(sizes - dropped_counts, 1)

    # One sort of (draw, random bits, item) shuffles every pattern; its first items are retained.
    draw = np.arange(count).repeat(sizes)
    position = np.arange(len(draw)) - (sizes.cumsum() - sizes)[draw]
    keys = draw << _SHUFFLE_BITS | rng.integers(1 << _SHUFFLE_BITS, size=len(draw))
    keys = (
        keys << _ITEM_BITS
        | pattern_pool.items[pattern_pool.starts[pattern_indices][draw] + position]
    )
    keys.sort()
    return Baskets(
        keys.compress(position < retained_counts[draw]) & _ITEM_MASK, retained_counts.cumsum()
    )


def _split_stream(rng: np.random.Generator, stream: Baskets, size: float) -> Baskets:
    """Split a stream of patterns into baskets of Poisson sizes, and discard the remainder."""
    total = len(stream.items)
    cuts = (1 + rng.poisson(size - 1, int(total / size))).cumsum()
    cuts = cuts[cuts <= total]
    # A pattern that overflows a basket is assigned to it or to the next, with equal probability.
    bounds = np.append(0, stream.ends)
    after = bounds.searchsorted(cuts)
    before = after - (bounds[after] > cuts)
    ends = np.maximum.accumulate(bounds[np.where(rng.random(len(cuts)) < 0.5, before, after)])

    basket = np.arange(len(ends)).repeat(np.diff(ends, prepend=0))
    keys = basket << _ITEM_BITS | stream.items[: ends[-1]]
    keys.sort()
    keys = keys[find_run_starts(keys)]
    starts = find_run_starts(keys >> _ITEM_BITS)
    return Baskets(keys & _ITEM_MASK, np.append(starts[1:], len(keys)))
