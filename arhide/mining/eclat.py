"""Frequent itemsets, depth first, after Zaki's Eclat (2000).

A node's children are its frequent pairs with its later siblings. Each step takes a batch of nodes,
so that no Python runs for a single itemset.
"""

from collections import deque

import numpy as np

from arhide.mining.limits import Limits
from arhide.mining.nodes import Covers, NodeCollector, Nodes
from arhide.mining.occurrences import build_item_covers
from arhide.mining.pairs import find_frequent_items
from arhide.model.arrays import map_in_threads
from arhide.model.database import Database
from arhide.model.itemsets import Itemsets


def mine_with_eclat(
    database: Database, min_count: int, max_length: int | None, limits: Limits
) -> Itemsets:
    """Return the frequent itemsets of one partition, or raise TooManyError."""
    length_limit = max_length or len(database.labels)
    collector = NodeCollector(length_limit, limits)

    def grow(nodes: Nodes, covers: Covers, span: slice) -> None:
        pairs = covers.count_pairs(span, min_count)
        firsts, added = pairs.firsts - span.start, nodes.items[:, -1][pairs.seconds]
        perfect = pairs.counts == nodes.counts[pairs.firsts]
        parents = nodes.take(span).with_extensions(firsts[perfect], added[perfect])
        collector.add(parents)
        imperfect = np.flatnonzero(~perfect)
        children = parents.make_children(
            firsts[imperfect], added[imperfect], pairs.counts[imperfect]
        )
        levels = length_limit - children.items.shape[1]
        if not levels or np.diff(firsts[imperfect]).all():  # no two are siblings
            collector.add(children)
            return
        covers = pairs.build_covers(imperfect, levels)
        del pairs
        for batch in covers.split_batches():
            grow(children, covers, batch)

    items = find_frequent_items(database, min_count).astype(
        np.min_scalar_type(len(database.labels))
    )
    is_universal = database.counts[items] == database.transaction_count
    no_items = np.empty((1, 0), items.dtype)
    root = Nodes(no_items, np.array([database.transaction_count]), no_items, np.zeros(1, np.intp))
    root = root.with_extensions(np.zeros(is_universal.sum(), np.intp), items[is_universal])
    collector.add(root)
    items = items[~is_universal]
    singles = root.make_children(np.zeros(len(items), np.intp), items, database.counts[items])
    if length_limit == 1 or len(items) < 2:
        collector.add(singles)
    else:
        covers = build_item_covers(database, items.tolist())
        # The most frequent items go first: they yield most itemsets, so a limit is reached early.
        spans = covers.split_batches()[::-1]
        deque(map_in_threads(lambda span: grow(singles, covers, span), spans), maxlen=0)
        del covers
    return Itemsets.from_levels(database.labels, collector.pop_levels())
