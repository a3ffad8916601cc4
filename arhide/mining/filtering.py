"""Filtering and ranking tables of rules or itemsets."""

import random
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Literal

import numpy as np

from arhide.errors import InputError, Option
from arhide.mining.rules import generate_strong_rules
from arhide.model.arrays import Bools
from arhide.model.database import Database
from arhide.model.itemsets import Itemsets
from arhide.model.tables import MEASURES, ItemsetTable, RuleTable
from arhide.model.thresholds import Scope
from arhide.model.transactions import Transactions

type Shape = Literal["one-one", "one-many", "many-one", "many-many"]
SHAPES = ("one-one", "one-many", "many-one", "many-many")


def filter_by_itemset[Table: (RuleTable, ItemsetTable)](
    table: Table, itemset_mask: Bools, side: str = "itemset_indices"
) -> Table:
    """Return the rows whose `side` ("itemset_indices", "left" or "right") is in `itemset_mask`."""
    return table[itemset_mask[getattr(table, side)]]


def filter_by_shape(rules: RuleTable, shape: str | None) -> RuleTable:
    """Return the rules of a `shape`: "many-one" has several antecedent items and one consequent."""
    if shape is None:
        return rules
    is_long_antecedent, is_long_consequent = (side == "many" for side in shape.split("-"))
    antecedent, consequent = (
        rules.itemsets.lengths[rules.left],
        np.bitwise_count(rules.consequent_positions),
    )
    return rules[
        ((antecedent > 1) == is_long_antecedent) & ((consequent > 1) == is_long_consequent)
    ]


def filter_by_lift(rules: RuleTable, min_lift: Fraction | None) -> RuleTable:
    if min_lift is None:
        return rules
    lifts, counts = rules.lift, rules.itemsets.counts
    is_selected = lifts >= float(min_lift)
    # Floats are exact enough, except for lifts at the threshold.
    for row in np.flatnonzero(np.isclose(lifts, float(min_lift), rtol=1e-12, atol=0)):
        itemset, antecedent, consequent = counts[
            [rules.itemset_indices[row], rules.left[row], rules.right[row]]
        ].tolist()
        is_selected[row] = itemset * int(counts[0]) >= min_lift * antecedent * consequent
    return rules[is_selected]


def match_pattern(
    itemsets: Itemsets,
    scope: Scope,
    antecedent: Sequence[Sequence[int]],
    consequent: Sequence[Sequence[int]],
) -> RuleTable | ItemsetTable:
    """Return the strong rules that match a pattern.

    `antecedent` and `consequent` list, for each term of that side of the pattern, the items that it
    matches. On each side, every term must match an item and every item a term. With an empty
    `antecedent`, the pattern matches itemsets.
    """

    def match_side(terms: Sequence[Sequence[int]]) -> Bools:
        covered = itemsets.count_overlap(set().union(*terms)) == itemsets.lengths
        return np.logical_and.reduce(
            [covered, *(itemsets.count_overlap(term) > 0 for term in terms)]
        )

    if not antecedent:
        return ItemsetTable(itemsets, np.flatnonzero(match_side(consequent)))
    antecedent_mask, consequent_mask = match_side(antecedent), match_side(consequent)
    return generate_strong_rules(
        itemsets,
        scope,
        lambda batch: filter_by_itemset(
            filter_by_itemset(batch, antecedent_mask, "left"), consequent_mask, "right"
        ),
    )


def project_items(data: Transactions, members: Mapping[str, Sequence[int]]) -> Transactions:
    """Return data with one item per key of `members`, in the transactions that contain a member."""
    return data.transform(partial(_project_partition, members=members))


def _project_partition(partition: Database, members: Mapping[str, Sequence[int]]) -> Database:
    tidlists = [partition.compute_union(codes) for codes in members.values()]
    return Database(
        list(members), tidlists, partition.transaction_count, first_row=partition.first_row
    )


def select_top[Table: (RuleTable, ItemsetTable)](
    table: Table, row_count: int | None, measure: str
) -> Table:
    """Return the `row_count` rows of highest `measure`. Ties go to the higher count."""
    if measure not in MEASURES or not hasattr(type(table), measure):
        valid = ", ".join(name for name in MEASURES if hasattr(type(table), name))
        raise InputError(t'{Option("by")} must be one of {valid}; got "{measure}".')
    values = getattr(table, measure)
    if row_count is not None and row_count < len(table):
        is_candidate = values >= np.partition(values, -row_count)[-row_count]
        table, values = table[is_candidate], values[is_candidate]
    return table[np.lexsort((-table.count, -values))[:row_count]]


def select_random(rules: RuleTable, row_count: int, seed: int) -> RuleTable:
    if row_count > len(rules):
        raise InputError(
            t"{Option('random', row_count)} exceeds the {len(rules):,} strong rules that match.",
            "Select fewer, or lower the thresholds.",
        )
    return rules[random.Random(seed).sample(range(len(rules)), row_count)]
