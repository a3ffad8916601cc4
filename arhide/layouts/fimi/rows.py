"""The transactions of a FIMI release, in the order of its lines."""

import numpy as np

from arhide.layouts.dataset import ReleaseOptions
from arhide.model.arrays import Ints, find_run_starts, to_bitmap, to_rows
from arhide.model.database import Database
from arhide.model.edits import Edits
from arhide.model.selection import concatenate_databases, renumber_rows, select_rows


def apply_edits(database: Database, edits: Edits, options: ReleaseOptions) -> Database:
    """Return `database` after `edits`. Items that it does not have get the next codes."""
    labels = options.item_labels or database.labels
    if (
        new_labels := {labels[item] for item in np.unique(edits.items).tolist()}
        - database.codes.keys()
    ):
        database = database.with_labels([*database.labels, *sorted(new_labels)])
    order = np.argsort(edits.items, kind="stable")
    tidlists = {}
    for group in np.split(order, find_run_starts(edits.items[order]))[1:]:
        item = database.codes[labels[edits.items[group[0]]]]
        rows, is_insertion = edits.rows[group], edits.is_insertion[group]
        remaining = database.tidlists[item] - to_bitmap(rows[~is_insertion])
        tidlists[item] = remaining | to_bitmap(rows[is_insertion])
    return database.with_tidlists(tidlists)


def order_rows(database: Database, options: ReleaseOptions) -> tuple[Database, Ints]:
    """Return the rows to write, and the row of `database` that each one stands for.

    The rows of a previous release come first, and then the other rows that are not empty. If that
    changes nothing, `database` itself is returned.
    """
    rows = options.order_new_rows(database.transaction_count)
    nonempty_rows = database.compute_union(range(len(database.labels)))
    if len(nonempty_rows) < database.transaction_count:
        rows = rows[np.isin(rows, to_rows(nonempty_rows))]
    if len(rows) < database.transaction_count:
        database = select_rows(database, to_bitmap(rows))
    if options.shuffle:
        database = renumber_rows(database, np.argsort(rows))
    if options.previous is None or options.previous_rows is None:
        return database, rows
    previous = options.previous.database.with_labels(database.labels)
    database = concatenate_databases([previous, database.with_labels(previous.labels)])
    return database, np.concatenate([options.previous_rows, rows])
