"""The (transaction, item) pairs to which every layout maps its table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from arhide.model.arrays import Ints, to_rows
from arhide.model.database import Database

# The names of internal columns start with a space, which the name of a table's column never does.
ROW = " row"  # the index of a pair's transaction
ITEM = " item"  # the index of a pair's label
LINE_NUMBER = " line"  # of a transaction in the input
SOURCE_ROW = " source"  # the original's row of a released transaction

_TRANSACTIONS_PER_BLOCK = 1 << 12  # a power of 2, small enough for the processor's cache


@dataclass(frozen=True, eq=False)
class Pairs:
    """The occurrences of items in transactions.

    Attributes
    ----------
    frame
        One row for each occurrence, in any order: ROW, ITEM, and cells such as a quantity.
    transactions
        One row for each transaction, with cells such as its id.
    labels
        The label of each item.
    """

    frame: pl.DataFrame
    transactions: pl.DataFrame
    labels: Sequence[str]

    @classmethod
    def from_database(cls, database: Database) -> Pairs:
        """Return the sorted pairs of `database`, with line numbers from 1."""
        items = np.repeat(np.arange(len(database.labels)), database.counts)
        frame = sort_pairs(build_pair_frame(to_rows(*database.tidlists), items))
        lines = pl.DataFrame({LINE_NUMBER: 1 + np.arange(database.transaction_count)})
        return cls(frame, lines, database.labels)

    @property
    def rows(self) -> Ints:
        return self.frame[ROW].to_numpy()

    @property
    def items(self) -> Ints:
        return self.frame[ITEM].to_numpy()

    def count_lengths(self) -> Ints:
        """Return the number of pairs of each transaction."""
        return np.bincount(self.rows, minlength=self.transactions.height)

    def select_transactions(self, rows: Ints) -> Pairs:
        """Return only the transactions in `rows`, numbered in that order."""
        if np.array_equal(rows, np.arange(self.transactions.height)):
            return self
        new_rows = np.full(self.transactions.height, len(rows), np.uint32)
        new_rows[rows] = np.arange(len(rows))
        frame = self.frame.with_columns(pl.Series(ROW, new_rows[self.rows]))
        return Pairs(frame.filter(pl.col(ROW) < len(rows)), self.transactions[rows], self.labels)

    def drop_empty_transactions(self) -> Pairs:
        """Return only the transactions that have a pair."""
        rows = self.frame[ROW]
        return self.select_transactions(
            (rows.set_sorted() if rows.is_sorted() else rows).unique().sort().to_numpy()
        )

    def recode_items(self, labels: Sequence[str]) -> Pairs:
        """Return the same pairs with indices into `labels`, which must include all their items."""
        code_by_label = {label: code for code, label in enumerate(labels)}
        codes = pl.Series(ITEM, [code_by_label.get(label) for label in self.labels], pl.UInt32)
        return replace(self, frame=self.frame.with_columns(codes[self.frame[ITEM]]), labels=labels)


def build_pair_frame(rows: Ints, items: Ints) -> pl.DataFrame:
    """Return a frame with the columns ROW and ITEM."""
    return pl.DataFrame({ROW: rows, ITEM: items}).cast(pl.UInt32)


def sort_pairs(frame: pl.DataFrame) -> pl.DataFrame:
    """Sort a frame of pairs by ROW, then by ITEM, and then by its other columns."""
    if frame.width > 2:
        return frame.sort(frame.columns)
    # Sorting 32-bit keys in blocks is several times faster than sorting rows with polars.
    frame = frame if frame[ROW].is_sorted() else frame.sort(ROW)
    rows, items = frame[ROW].to_numpy(), frame[ITEM].to_numpy()
    item_bits = int(items.max(initial=0)).bit_length()
    keys = rows << item_bits | items  # the bits that overflow are equal within a block
    step = min(_TRANSACTIONS_PER_BLOCK, 1 << (32 - item_bits))
    first_rows = np.arange(0, rows.max(initial=0) + 1, step, dtype=np.uint32)
    for block in np.split(keys, np.searchsorted(rows, first_rows)):
        block.sort()
    return frame.with_columns(pl.Series(ITEM, keys & ((1 << item_bits) - 1)))
