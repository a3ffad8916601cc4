"""The two candidate lists from which a recipient could identify the hidden rules.

A near miss is a weak rule with a one-item consequent, no longer than the longest sensitive rule,
whose count is over three quarters of the count that would make it strong. A candidate is the
itemset of a near miss. One list ranks the candidates by deficit, and the other by lift.
"""

from typing import NamedTuple, Self

import numpy as np

from arhide.model.arrays import Floats, Ints
from arhide.model.itemsets import Itemsets
from arhide.model.thresholds import Thresholds

CANDIDATES_PER_RULE = 2  # each list has this many candidates for each sensitive rule


def compute_near_miss_min_count(thresholds: Thresholds) -> int:
    """Return the count down to which itemsets must be mined to include every near miss."""
    return min(thresholds.min_count * 3 // 4 + 1, thresholds.min_count)


class Ranking(NamedTuple):
    """Distinct itemsets in ascending order of score, so the most probable candidate is first."""

    itemsets: Ints  # indices into an `Itemsets`
    scores: Floats

    @classmethod
    def from_scores(cls, itemsets: Ints, scores: Ints | Floats) -> Self:
        """Rank each itemset by the minimum of its scores."""
        min_scores = np.full(itemsets.max(initial=0) + 1, np.inf)
        np.minimum.at(min_scores, itemsets, scores.astype(np.float64))
        ranked = np.flatnonzero(min_scores < np.inf)
        ranked = ranked[np.argsort(min_scores[ranked], kind="stable")]
        return cls(ranked, min_scores[ranked])

    def find_ranks(self, indices: Ints, family: Itemsets) -> list[int | None]:
        """Return the rank, from 1, of each itemset of `family` in `indices`; None if it has none.

        Ties are broken by the items' labels, so that ranks do not depend on the item codes.
        """
        tied = np.flatnonzero(np.isin(self.scores, self.scores[np.isin(self.itemsets, indices)]))
        items, inverse = np.unique(family.items[self.itemsets[tied]], return_inverse=True)
        labels = np.array([*family.labels, ""], object)[items]
        label_ranks = np.where(items == family.padding, np.inf, labels.argsort().argsort())
        sort_keys = np.sort(label_ranks[inverse].reshape(len(tied), family.items.shape[1]), axis=1)
        sort_keys[sort_keys == np.inf] = -1  # an itemset precedes those of which it is a prefix
        order = np.lexsort((*sort_keys.T[::-1], self.scores[tied]))
        ranks = dict(zip(self.itemsets[tied[order]].tolist(), (tied + 1).tolist(), strict=True))
        return list(map(ranks.get, indices.tolist()))


class NearMisses(NamedTuple):
    """The near misses among some itemsets, in columns."""

    itemset: Ints  # indices into an `Itemsets`
    antecedent: Ints  # likewise
    deficit: Ints  # the number of transactions that the rule lacks to be strong
    lift: Floats

    def rank_by_deficit(self) -> Ranking:
        return Ranking.from_scores(self.itemset, self.deficit)

    def rank_by_lift(self) -> Ranking:
        return Ranking.from_scores(self.itemset, -self.lift)


def find_near_misses(itemsets: Itemsets, thresholds: Thresholds, max_length: int) -> NearMisses:
    """Return the near misses of up to `max_length` items.

    >>> levels = [([[]], [40]), ([[0], [1]], [20, 10]), ([[0, 1]], [9])]
    >>> itemsets = Itemsets.from_levels("ab", [tuple(map(np.array, level)) for level in levels])
    >>> misses = find_near_misses(itemsets, Thresholds(10), max_length=2)
    >>> misses.deficit.tolist(), misses.lift.tolist()
    ([1, 1], [1.8, 1.8])
    """
    counts = itemsets.counts
    required_counts = thresholds.compute_required_count(counts)  # by antecedent
    item_counts = np.zeros(itemsets.padding + 1, np.int64)
    blocks: list[tuple[Ints, ...]] = [(np.empty(0, np.int64),) * 3]
    for length, level in itemsets.iter_levels():
        if length == 1:
            item_counts[itemsets.items[level, 0]] = counts[level]
        elif length <= max_length:
            for position in range(length):
                subsets = itemsets.subset_indices[position, level]
                required = required_counts.take(subsets)
                is_near = (counts[level] < required) & (4 * counts[level] > 3 * required)
                rows = np.flatnonzero(is_near)
                consequents = itemsets.items[level, position][rows]
                blocks.append((level.start + rows, subsets[rows], item_counts[consequents]))
    indices, antecedents, consequent_counts = map(np.concatenate, zip(*blocks, strict=True))
    lifts = counts[indices] * counts[0] / (counts[antecedents] * consequent_counts)
    return NearMisses(indices, antecedents, required_counts[antecedents] - counts[indices], lifts)
