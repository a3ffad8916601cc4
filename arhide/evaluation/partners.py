"""Partner rankings: the answer to "what goes with this item?", which needs no thresholds.

For a sensitive rule with two items, each item's partners are ranked by correlation, and by partial
correlation, which controls for the other items. The rule is an outlier if one of its items is in
the top or bottom tail of a ranking of the other. A group of items is ranked among the groups of its
catalogue column. Everything is computed from pair counts, which add up over partitions.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import batched, permutations
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from threadpoolctl import threadpool_limits

from arhide.mining.pairs import iter_frequent_pairs
from arhide.model.arrays import Floats, Ints, find_differing_rows
from arhide.model.database import Database
from arhide.model.rule import Rule
from arhide.model.selection import select_rows
from arhide.model.transactions import Transactions

type Groups = Mapping[str, Sequence[int]]  # the member codes for each label `column=value`
type Measure = Literal["correlation", "partial_correlation"]
type Tail = Literal["top", "bottom"]

RIDGE = 0.05  # added to the diagonal of the correlation matrix, so that it has an inverse
MIN_RANKED_ITEMS = 50  # this many of the most frequent items are ranked, even if infrequent
MAX_RANKED_ITEMS = 2500  # a square matrix of this size takes 50 MB
MAX_TAIL_SIZE = 3
ITEMS_PER_TAIL_ITEM = 10  # a tail has at most a tenth of the ranked items

_TIE_TOLERANCE = 1e-9  # scores that differ by less are equal, apart from rounding errors
_MAX_DIRECT_INVERSE_SIZE = 64  # larger matrices are inverted faster in blocks
# A larger matrix is inverted in single precision, in half the time. Its partial correlations then
# have errors of about 1e-6, which can swap two nearly tied partners.
_MAX_DOUBLE_PRECISION_SIZE = 1000
_MAX_EDITED_FRACTION = 0.25  # with more of its items edited, a model is rebuilt and not updated


class PartnerRank(NamedTuple):
    """The position of `partner` in one ranking of the partners of `item`.

    `rank` counts from the top and `bottom_rank` from the bottom. Both include tied partners.
    """

    item: str
    partner: str
    measure: Measure
    rank: int
    bottom_rank: int
    partner_count: int
    tail_size: int

    @property
    def tail(self) -> Tail | None:
        """The tail that contains `partner`, if any."""
        if self.rank <= self.tail_size:
            return "top"
        return "bottom" if self.bottom_rank <= self.tail_size else None


def find_extreme_rank(ranks: Iterable[PartnerRank]) -> PartnerRank:
    """Return the rank nearest to an end, preferring one in the top tail and then in the bottom."""
    return min(
        ranks,
        key=lambda rank: (rank.tail != "top", not rank.tail, min(rank.rank, rank.bottom_rank)),
    )


def find_tail(ranks: Sequence[PartnerRank]) -> Tail | None:
    """Return the tail that makes a rule with these `ranks` an outlier. The top has precedence."""
    return find_extreme_rank(ranks).tail if ranks else None


@dataclass(frozen=True, eq=False, repr=False)
class PartnerModel:
    """The pair counts of the ranked items, and the statistics that follow from them.

    Every array is indexed like `items`, which are ascending codes of items or groups. Each of them
    is in some transactions but not in all.
    """

    labels: Sequence[str]  # by code
    items: Ints
    pair_counts: Ints  # symmetric, with the item counts on its diagonal
    transaction_count: int

    def find_index(self, item: int) -> int:
        """Return the index of the code `item` in `items`."""
        return int(np.searchsorted(self.items, item))

    @cached_property
    def counts(self) -> Ints:
        return self.pair_counts.diagonal().astype(np.int64)

    @cached_property
    def deviations(self) -> Floats:
        """The square roots of the diagonal of the covariance."""
        return np.sqrt(self.counts * (1 - self.counts / self.transaction_count))

    def compute_covariance(self, indices: int | Ints | slice = slice(None)) -> Floats:
        """Return the rows `indices` of the covariance matrix, times `transaction_count`."""
        independent = np.multiply.outer(self.counts[indices], self.counts / self.transaction_count)
        return np.subtract(self.pair_counts[indices], independent, out=independent)

    def compute_correlation(self, indices: int | Ints | slice = slice(None)) -> Floats:
        """Return the rows `indices` of the correlation matrix."""
        correlation = self.compute_covariance(indices)
        correlation /= self.deviations
        correlation /= self.deviations[indices, None]
        return correlation

    def compute_precision(self, index: int) -> Floats:
        """Return one row of the inverse of the correlation matrix with `RIDGE` on its diagonal."""
        return np.array(self._precision[index], float)

    def compute_partial_correlation(self, index: int) -> Floats:
        """Return one row of the partial correlation matrix."""
        scales = np.sqrt(self._precision.diagonal())
        return np.negative(self._precision[index] / (scales * scales[index]))

    def rank_partner(self, item: int, partner: int) -> list[PartnerRank]:
        """Return the position of the code `partner` in both rankings of the code `item`."""
        index, partner_index = self.find_index(item), self.find_index(partner)
        tail_size = min(MAX_TAIL_SIZE, len(self.items) // ITEMS_PER_TAIL_ITEM)

        def rank_by(measure: Measure, scores: Floats) -> PartnerRank:
            differences = np.delete(scores, index) - scores[partner_index]
            return PartnerRank(
                self.labels[item],
                self.labels[partner],
                measure,
                rank=int((differences >= -_TIE_TOLERANCE).sum()),
                bottom_rank=int((differences <= _TIE_TOLERANCE).sum()),
                partner_count=len(differences),
                tail_size=tail_size,
            )

        return [
            rank_by("correlation", self.compute_correlation(index)),
            rank_by("partial_correlation", self.compute_partial_correlation(index)),
        ]

    def apply_edits(self, items: Ints, edited_items: Ints, count_changes: Ints) -> PartnerModel:
        """Return the model of edited data, in quadratic time where a new inverse takes cubic time.

        `items` is a subset of this model's, and `count_changes` is added to their pair counts. It
        must be 0 outside the rows and columns of `edited_items`.
        """
        retained = np.searchsorted(self.items, items)
        pair_counts = self.pair_counts[retained].take(retained, axis=1) + count_changes
        model = PartnerModel(self.labels, items, pair_counts, self.transaction_count)
        edited = np.searchsorted(items, edited_items)
        stale = np.setdiff1d(np.arange(len(self.items)), np.delete(retained, edited))
        stale_rows = self._precision[stale]
        edited_rows = model.compute_correlation(edited).astype(stale_rows.dtype)
        with threadpool_limits(1, "blas"):
            # Eliminate the stale items from the inverse, and then add the edited ones again.
            precision = self._precision[retained].take(retained, axis=1)
            cross = stale_rows[:, retained]
            precision -= cross.T @ np.linalg.solve(stale_rows[:, stale], cross)
            weights, identity = edited_rows @ precision, np.eye(len(edited), dtype=precision.dtype)
            complement = edited_rows[:, edited] + RIDGE * identity - weights @ edited_rows.T
            weights[:, edited] = -identity
            precision += weights.T @ np.linalg.solve(complement, weights)
        vars(model)["_precision"] = precision
        return model

    @cached_property
    def _precision(self) -> Floats:
        is_small = len(self.items) <= _MAX_DOUBLE_PRECISION_SIZE
        matrix = self.compute_correlation().astype(float if is_small else np.float32, copy=False)
        np.fill_diagonal(matrix, 1 + RIDGE)
        with threadpool_limits(1, "blas"):  # threads cost more than they save on small blocks
            _invert_by_blocks(matrix)
        return matrix


# The last model of each database's items. The search, the check and the report all need the
# original's, and derive those of its releases from it.
_item_models = WeakKeyDictionary[Transactions, PartnerModel]()


def rank_rules(
    data: Transactions,
    rules: Sequence[Rule],
    min_count: int,
    peer_groups: Groups = frozendict(),
    original: Transactions | None = None,
    max_items: int = MAX_RANKED_ITEMS,
) -> list[tuple[PartnerRank, ...]]:
    """Rank each side of each rule among the partners of the other side.

    Parameters
    ----------
    data
        The transactions, with the groups that `rules` use.
    rules
        The sensitive rules.
    min_count
        The count at which an item or a group is frequent, and therefore ranked.
    peer_groups
        All the groups of the catalogue columns that `rules` use.
    original
        The data of which `data` is a release. If it was ranked before, that work is reused.
    max_items
        The size limit of a ranking. It has the rules' own items, and then the most frequent ones.

    Returns
    -------
    list of tuple of PartnerRank
        Four ranks for each rule: two measures for each side, the antecedent first. There are none
        in attribute data, for a rule of more than two items, or if an item's column is constant.
    """
    models = iter_models(add_peer_groups(data, peer_groups), rules, min_count, original, max_items)
    ranks = {pair: model.rank_partner(*pair) for model, pairs in models for pair in pairs}
    sides = (rule.antecedent + rule.consequent for rule in rules)
    return [(*ranks.get(pair, ()), *ranks.get(pair[::-1], ())) for pair in sides]


def add_peer_groups(data: Transactions, peer_groups: Groups) -> Transactions:
    """Return `data` with `peer_groups` after its own groups, which keep their codes."""
    own_groups = {data.labels[code]: members for code, members in data.groups.items()}
    if peer_groups.keys() <= own_groups.keys():
        return data
    return data.with_groups({**own_groups, **peer_groups})


def iter_models(
    data: Transactions,
    rules: Sequence[Rule],
    min_count: int,
    original: Transactions | None = None,
    max_items: int = MAX_RANKED_ITEMS,
) -> Iterator[tuple[PartnerModel, list[tuple[int, ...]]]]:
    """Yield the models that `rules` need, each with the (item, partner) pairs that it ranks.

    `data` must have its peer groups. Rules between items need one model, and so do rules between
    the groups of one column. The two directions of any other rule are in different models.
    The other parameters are as in `rank_rules`.
    """
    original = original or data
    if original.attributes:  # edits can change whether a release still looks like attribute data
        return
    for items, pairs in _select_rankings(data, rules, min_count, max_items).items():
        codes = np.array(items)
        if not (model := _derive_model(original, data, codes)):
            pair_counts = data.sum_partitions(partial(_count_pairs, items=codes))
            model = PartnerModel(data.labels, codes, pair_counts, data.transaction_count)
            if data is original and codes[-1] < data.item_count:
                _item_models[data] = model
        yield model, pairs


def _derive_model(original: Transactions, data: Transactions, items: Ints) -> PartnerModel | None:
    """Return the model of `items` in `data` from that of `original`, if that saves work."""
    model = _item_models.get(original)
    if not model or not np.isin(items, model.items).all() or not original.is_aligned_with(data):
        return None
    if data is original:
        return model if len(items) == len(model.items) else None
    differing_items = set().union(*original.map(Database.find_differing_items, data))
    edited_items = np.intersect1d(items, np.fromiter(differing_items, np.int64))
    if len(edited_items) > _MAX_EDITED_FRACTION * len(items):
        return None
    changes = original.map(partial(_count_pair_changes, items=items), data)
    return model.apply_edits(items, edited_items, reduce(np.add, changes))


def _select_rankings(
    data: Transactions, rules: Sequence[Rule], min_count: int, max_items: int
) -> dict[tuple[int, ...], list[tuple[int, ...]]]:
    """Map each set of ranked codes to the (item, partner) pairs that are ranked in it.

    An item's partners are of the same level as the rule's other side: all items, or all groups of
    one column. A partner that contains the item, or is contained in it, is omitted.
    """
    counts, is_variable = data.counts, (data.counts > 0) & (data.counts < data.transaction_count)
    levels = [""] * data.item_count + [data.labels[code].partition("=")[0] for code in data.groups]
    pairs_by_levels = defaultdict(list)
    for rule in rules:
        if len(rule.items) == 2 and is_variable[list(rule.items)].all():
            for pair in permutations(rule.items):
                pairs_by_levels[levels[pair[0]], levels[pair[1]]].append(pair)

    sensitive_items = {item for rule in rules for item in rule.items}
    rankings: dict[tuple[int, ...], list[tuple[int, ...]]] = defaultdict(list)
    for (item_level, partner_level), pairs in pairs_by_levels.items():
        by_count = np.argsort(-counts, kind="stable").tolist()
        peers = [
            code
            for rank, code in enumerate(code for code in by_count if levels[code] == partner_level)
            if is_variable[code]
            and (rank < MIN_RANKED_ITEMS or counts[code] >= min_count or code in sensitive_items)
        ]
        if item_level != partner_level:
            peers = _drop_nested(data, peers, {item for item, _ in pairs})
        for batch in batched(pairs, max_items // 2, strict=False):
            by_priority = list(dict.fromkeys([*(code for pair in batch for code in pair), *peers]))
            rankings[tuple(sorted(by_priority[:max_items]))] += batch
    return rankings


def _drop_nested(data: Transactions, peers: Sequence[int], items: set[int]) -> list[int]:
    """Return the `peers` whose members are no subset or superset of those of any of `items`."""
    members = {code: set(data.groups.get(code, [code])) for code in (*peers, *items)}
    return [
        peer
        for peer in peers
        if not any(
            members[peer] <= members[item] or members[item] <= members[peer] for item in items
        )
    ]


def _count_pairs(partition: Database, items: Ints) -> Ints:
    """Return the symmetric matrix of the counts of all pairs of `items`."""
    table = np.zeros((len(items), len(items)), np.int32)
    for pairs, counts in iter_frequent_pairs(partition, items, 1):
        firsts, seconds = np.divmod(pairs, len(items))
        table[firsts, seconds] = table[seconds, firsts] = counts
    np.fill_diagonal(table, partition.counts[items])
    return table


def _count_pair_changes(old: Database, new: Database, items: Ints) -> Ints:
    """Return the difference in `_count_pairs`, which only the edited rows contribute to."""
    codes, indices = items.tolist(), np.arange(len(items))
    rows = find_differing_rows(old.tidlists, new.tidlists, codes)
    before, after = (
        Database(codes, [partition.tidlists[code] for code in codes], partition.transaction_count)
        for partition in (old, new)
    )
    changes = _count_pairs(select_rows(after, rows), indices)
    changes -= _count_pairs(select_rows(before, rows), indices)
    return changes


def _invert_by_blocks(matrix: Floats) -> None:
    """Overwrite a positive definite `matrix` with its inverse, in half the operations of `inv`."""
    if len(matrix) <= _MAX_DIRECT_INVERSE_SIZE:
        matrix[:] = np.linalg.inv(matrix)
        return
    head, tail = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
    _invert_by_blocks(matrix[head, head])
    weights = matrix[tail, head] @ matrix[head, head]
    matrix[tail, tail] -= weights @ matrix[head, tail]  # the Schur complement
    _invert_by_blocks(matrix[tail, tail])
    matrix[tail, head] = -(matrix[tail, tail] @ weights)
    matrix[head, tail] = matrix[tail, head].T
    matrix[head, head] -= matrix[head, tail] @ weights
