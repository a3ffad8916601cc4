"""Itemsets as the sorted rows of a matrix, padded with a code that is above every item's."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from arhide.model.arrays import Ints
from arhide.model.itemsets import pad_itemsets
from arhide.model.rule import Rule


class RuleRows(NamedTuple):
    """Rules as three matrices: their itemsets, their antecedents and their consequents."""

    itemset: Ints
    antecedent: Ints
    consequent: Ints

    @classmethod
    def from_rules(cls, rules: Sequence[Rule], padding: int) -> RuleRows:
        itemset = pad_itemsets([rule.items for rule in rules], padding)
        antecedent = pad_itemsets([rule.antecedent for rule in rules], padding)
        return cls(itemset, antecedent, pad_itemsets([rule.consequent for rule in rules], padding))

    def select(self, indices: Ints) -> RuleRows:
        return RuleRows(*(rows[indices] for rows in self))


def unpad_itemsets(itemsets: Ints, padding: int) -> list[tuple[int, ...]]:
    """Return each row of `itemsets` as a tuple, without its padding."""
    return [tuple(item for item in row if item != padding) for row in itemsets.tolist()]


def stack_itemsets(matrices: Iterable[Ints], padding: int) -> Ints:
    """Stack matrices of different widths, padding the narrower ones."""
    matrices = list(matrices)
    rows = np.full((sum(map(len, matrices)), max(m.shape[1] for m in matrices)), padding, np.int32)
    start = 0
    for matrix in matrices:
        rows[start : start + len(matrix), : matrix.shape[1]] = matrix
        start += len(matrix)
    return rows


def remove_items(itemsets: Ints, items: Ints, padding: int) -> Ints:
    """Remove `items[i]` from `itemsets[i]`, for each index i.

    >>> remove_items(np.array([[1, 2, 3], [1, 3, 9]]), np.array([2, 1]), padding=9).tolist()
    [[1, 3, 9], [3, 9, 9]]
    """
    return np.sort(np.where(itemsets == items[:, None], padding, itemsets), axis=1)


def deduplicate_rows(rows: Ints) -> tuple[Ints, Ints]:
    """Return the distinct rows, and the index of each original row among them.

    >>> distinct, inverse = deduplicate_rows(np.array([[1, 2], [0, 5], [1, 2]]))
    >>> distinct.tolist(), inverse.tolist()
    ([[0, 5], [1, 2]], [1, 0, 1])
    """
    # Columns are packed into integers, since numpy sorts whole rows many times more slowly.
    base, keys = int(rows.max(initial=0)) + 1, np.zeros(len(rows), np.int64)
    bound = 1
    for column in rows.T:
        if bound * base >= 2**63:
            keys, bound = np.unique(keys, return_inverse=True)[1], len(rows)
        keys, bound = keys * base + column, bound * base
    distinct, inverse = np.unique(keys, return_inverse=True)
    representatives = np.empty(len(distinct), np.intp)
    representatives[inverse] = np.arange(len(rows))
    return rows[representatives], inverse
