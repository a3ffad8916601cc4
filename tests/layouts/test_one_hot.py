"""One-hot tables that are read in several batches."""

import numpy as np

from arhide.io.source import CHUNK_BYTES
from tests.layouts.helpers import encode_csv, get_bytes, list_baskets, read, stage


def test_batches_with_different_false_cells_give_the_most_frequent_one():
    names = [f"item{index:02}x" for index in range(40)]
    row_count = 3 * CHUNK_BYTES // (2 * len(names))
    matrix = np.random.default_rng(0).random((row_count, len(names))) < 0.2
    matrix[:, 0] = True
    # The first batch has another false cell than the others, which have the most cells.
    false_cells = np.where(np.arange(row_count) < row_count // 3, "n", "0")[:, None]
    ids = np.arange(row_count)[:, None].astype(str)

    def encode_table(cells):
        return encode_csv([["receipt", *names], *np.hstack([ids, cells]).tolist()])

    dataset = read(encode_table(np.where(matrix, "1", false_cells)), layout="one-hot")

    assert list_baskets(dataset) == [np.array(names)[row].tolist() for row in matrix]
    assert get_bytes(stage(dataset)) == encode_table(np.where(matrix, "1", "0"))
