"""The table of pair counts, against a matrix product."""

import numpy as np
import pytest

from arhide.mining import pairs
from arhide.model.arrays import to_bitmap
from arhide.model.database import BLOCK_ROWS, Database


@pytest.mark.parametrize("min_length", [0, 2])
def test_table_counts_rows_of_mixed_lengths(min_length):
    # With a `min_length` of 2, one pair is in more rows of a block than 16 bits can count.
    generator = np.random.default_rng(0)
    row_count, item_count = BLOCK_ROWS + 500, 12
    densities = generator.random((row_count, 1)) ** 3
    matrix = generator.random((row_count, item_count)) < densities
    matrix[:, :min_length] = True
    tidlists = [to_bitmap(np.flatnonzero(column)) for column in matrix.T]
    database = Database(list(map(str, range(item_count))), tidlists, row_count)

    table = pairs._count_pairs_in_table(database, list(range(item_count)))

    assert np.array_equal(table, np.triu(matrix.T.astype(int) @ matrix, 1))
