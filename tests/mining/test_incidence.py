from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pyroaring import BitMap

from arhide.layouts.indexing import build_database
from arhide.mining import incidence
from arhide.mining.frequent import mine_frequent_itemsets
from tests import strategies


@given(st.integers(0, 20), st.integers(0, 130))
def test_bits_are_transposed_at_any_width(height, width):
    matrix = np.random.default_rng(width).random((height, width)) < 0.5
    assert np.array_equal(incidence.transpose_bits(incidence.pack_bits(matrix), width), matrix.T)


@given(strategies.databases(), st.integers(1, 3))
def test_sums_over_rows_and_over_itemsets_across_blocks(baskets, step):
    baskets *= 15
    database, rows = build_database(baskets), BitMap(range(0, len(baskets), step))
    family = mine_frequent_itemsets(database, 1)
    names = [{database.labels[item] for item in family[index]} for index in range(len(family))]
    matrix = np.array([[items.issubset(baskets[row]) for row in rows] for items in names])
    weights = np.arange(len(family)) * 10**9 - 7
    with patch.object(incidence, "_CELLS_PER_BLOCK", 1):
        counts = incidence.count_in_rows(database.tidlists, family.items, rows)
        totals = incidence.sum_row_weights(database.tidlists, family.items, weights, rows)
    assert counts.tolist() == matrix.sum(axis=1).tolist()
    assert totals.tolist() == (weights @ matrix).tolist()
