"""Each row retains its stratum through selection, concatenation and editing."""

from dataclasses import replace

import numpy as np
import pytest
from pyroaring import BitMap

from arhide.model.database import Database
from arhide.model.selection import concatenate_databases, select_rows


def make_database(row_count, **fields):
    return Database(["a"], [BitMap(range(0, row_count, 2))], row_count, **fields)


@pytest.mark.parametrize("row_count", [1, 5, 24, 100, 1001])
def test_default_strata_are_24_contiguous_blocks(row_count):
    block_count = min(24, row_count)
    expected = [row * block_count // row_count for row in range(row_count)]
    assert make_database(row_count).row_strata.tolist() == expected


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("has_strata", [False, True])
def test_sample_of_partitions_retains_distinct_strata(step, has_strata):
    partitions = [make_database(60, first_row=first_row) for first_row in (0, 60, 120)]
    if has_strata:
        partitions = [
            replace(partition, strata=partition.first_row + np.arange(60) % 7)
            for partition in partitions
        ]
    rows = BitMap(range(0, 60, step))
    sample = concatenate_databases(select_rows(partition, rows) for partition in partitions)
    expected = [partition.row_strata[::step] for partition in partitions]
    assert sample.row_strata.tolist() == np.concatenate(expected).tolist()
    assert len(set(sample.row_strata)) == sum(len(set(strata)) for strata in expected)


def test_editing_retains_strata():
    database = make_database(4, strata=np.array([0, 1, 0, 1]))
    edited = database.with_tidlists({0: BitMap([1])}).with_labels(["b"]).with_groups({"g": [0]})
    assert edited.row_strata.tolist() == [0, 1, 0, 1]
