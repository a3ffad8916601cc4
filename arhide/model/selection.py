"""Selecting, renumbering and concatenating the rows of databases."""

from array import array
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from pyroaring import BitMap

from arhide.model.arrays import Ints, to_bitmap, to_rows
from arhide.model.database import Database


def select_rows(database: Database, rows: BitMap) -> Database:
    """Return a database of `rows` alone, renumbered from 0 in their order.

    Each row retains its stratum.
    """
    if len(rows) == database.transaction_count:
        strata = database.row_strata if database.first_row else database.strata
        return replace(database, first_row=0, strata=strata)
    selected = [tidlist & rows for tidlist in database.tidlists]
    new_indices = np.empty(database.transaction_count, np.uint32)
    new_indices[to_rows(rows)] = np.arange(len(rows))
    members = array("I", new_indices.take(to_rows(*selected)).tobytes())
    bounds = pairwise([0, *np.cumsum([len(tidlist) for tidlist in selected]).tolist()])
    tidlists = [BitMap(members[start:stop]) for start, stop in bounds]
    strata = database.row_strata[to_rows(rows)]
    return replace(
        database, tidlists=tidlists, transaction_count=len(rows), first_row=0, strata=strata
    )


def renumber_rows(database: Database, new_indices: Ints) -> Database:
    """Return `database` with row i moved to row `new_indices[i]`, and without strata."""
    tidlists = [to_bitmap(new_indices[to_rows(rows)]) for rows in database.tidlists]
    return replace(database, tidlists=tidlists, strata=None)


def concatenate_databases(partitions: Iterable[Database]) -> Database:
    """Concatenate the rows of `partitions`, which must use the same item codes.

    The rows retain their strata if every partition after the first has `strata`, as selections
    from the partitions of one dataset do.
    """
    partitions = iter(partitions)
    combined = first = next(partitions)
    later_strata: list[Any] = []
    for partition in partitions:
        later_strata.append(partition.strata)
        tidlists = list(map(BitMap, first.tidlists)) if combined is first else combined.tidlists
        for tidlist, appended in zip(tidlists, partition.tidlists, strict=True):
            tidlist |= appended.shift(combined.transaction_count)
        combined = replace(
            first,
            tidlists=tidlists,
            transaction_count=combined.transaction_count + partition.transaction_count,
            strata=None,
        )
    if later_strata and all(strata is not None for strata in later_strata):
        return replace(combined, strata=np.concatenate([first.row_strata, *later_strata]))
    return combined
