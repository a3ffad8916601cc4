from hypothesis import given

from arhide.layouts.indexing import build_database
from arhide.mining.frequent import mine_frequent_itemsets
from tests import strategies

LABELS = list(strategies.ITEMS)


def mine_family(baskets):
    return mine_frequent_itemsets(
        build_database(baskets).with_labels(LABELS), 2 if baskets[1:] else 1
    )


def to_counts(family):
    return dict(zip(map(family.__getitem__, range(len(family))), family.counts, strict=True))


@given(strategies.databases())
def test_itemsets_are_in_order_and_linked_to_their_subsets(baskets):
    family = mine_family(baskets)
    itemsets = list(to_counts(family))
    assert itemsets == sorted(itemsets, key=lambda items: (len(items), items))
    assert family.lengths.tolist() == list(map(len, itemsets))
    for position, links in enumerate(family.subset_indices):
        subsets = [items[:position] + items[position + 1 :] for items in itemsets]
        assert [family[index] for index in links] == subsets


@given(strategies.databases(), strategies.databases())
def test_merge_and_lookup_counts(first, second):
    first_family, second_family = mine_family(first), mine_family(second)
    assert to_counts(first_family.merge(second_family)) == dict.fromkeys(
        to_counts(second_family), 0
    ) | to_counts(first_family)
    second_counts = to_counts(second_family)
    assert first_family.lookup_counts(second_family).tolist() == [
        second_counts.get(itemset, 0) for itemset in to_counts(first_family)
    ]
