"""The interfaces that transaction data implements, whatever its layout and format.

The rows of a dataset's database are numbered in release order: by id, or by position if there
are no ids. Row k of a release is therefore row k of its original, unless it was shuffled or
extends a previous release. `Dataset.aligned_database` has the original's numbering in every case.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain
from typing import Any, Literal, NamedTuple, Self

import numpy as np
lazy import polars as pl

from arhide.errors import Message
from arhide.io.output import OutputBatch
from arhide.io.source import PathLike
from arhide.layouts.options import Layout, ReadOptions
from arhide.model.arrays import Ints
from arhide.model.case_variants import merge_items
from arhide.model.database import Database
from arhide.model.edits import Edits
from arhide.model.selection import renumber_rows
from arhide.model.transactions import Transactions

# Unlike an annotation of a dataclass field, an alias does not trigger the lazy import.
type Series = pl.Series
type EditKind = Literal["remove", "replace", "move", "any"]

NO_EDITS = Edits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool))
FILE_COLUMN = " file"  # in partitioned data, the name of each transaction's file


@dataclass(frozen=True, eq=False)
class ReleaseOptions:
    """How a release is written.

    Attributes
    ----------
    seed
        The private seed, from which every random choice is drawn.
    output_name
        A file name whose extension selects the format. None selects the original's format.
    insertions_are_moves
        Whether each inserted item takes the carried values of a removed occurrence of it. If the
        edits have strata, that occurrence is in the same stratum.
    shuffle
        Whether to write the transactions in a random order, with ids numbered from `first_id`.
    first_id
        The lowest id of a shuffled release. Partitions use it to keep their ids distinct.
    previous
        An earlier release. Its transactions are copied from it, and edits to them are ignored.
    previous_rows
        The original's row for each row of `previous`.
    item_labels
        The labels that the edits' item codes refer to, if not those of the dataset's database.
        They may include items that the dataset does not contain.
    """

    seed: int | Sequence[int] = 0
    output_name: PathLike | None = None
    insertions_are_moves: bool = False
    shuffle: bool = False
    first_id: int = 1
    previous: FileDataset | None = None
    previous_rows: Ints | None = None
    item_labels: Sequence[str] | None = None

    def order_new_rows(self, transaction_count: int) -> Ints:
        """Return the original's rows that are not in `previous`, in the order to write them."""
        rows: Ints = np.arange(transaction_count)
        if self.previous_rows is not None:
            rows = np.delete(rows, self.previous_rows)
        return np.random.default_rng(self.seed).permutation(rows) if self.shuffle else rows


class CodedColumn(NamedTuple):
    """A column whose row k has the text `labels[codes[k]]`. Two codes may have the same text."""

    labels: Collection[str]
    codes: Ints

    @classmethod
    def concatenate(cls, columns: Sequence[CodedColumn]) -> CodedColumn:
        """Join `columns`, so that no two of them share a code."""
        offsets = accumulate((len(column.labels) for column in columns), initial=0)
        codes = [
            column.codes.astype(np.int32) + offset
            for column, offset in zip(columns, offsets, strict=False)
        ]
        return cls([*chain(*(column.labels for column in columns))], np.concatenate(codes))


@dataclass(frozen=True, eq=False)
class RowKeys:
    """The released values that can identify or sort transactions, one for each database row.

    Attributes
    ----------
    ids
        The distinct ids as text, or None if the transactions have none.
    carried
        Each carried column by name, as values that sort in the column's natural order.
    source_rows
        In a staged release, the original's row for each row.
    constants
        The columns that have one value in each transaction. See `Dataset.constant_keys`.
    """

    ids: Series | None = None
    carried: Mapping[str, Series] = field(default_factory=dict)
    source_rows: Ints | None = None
    constants: Mapping[str, CodedColumn] = field(default_factory=dict)

    @classmethod
    def concatenate(cls, row_keys: Sequence[RowKeys]) -> RowKeys:
        """Join the keys of consecutive files that have the same columns."""
        ids = [keys.ids for keys in row_keys if keys.ids is not None]
        carried = {
            name: pl.concat(
                [keys.carried[name].to_frame() for keys in row_keys], how="vertical_relaxed"
            ).to_series()
            for name in row_keys[0].carried
            if all(name in keys.carried for keys in row_keys)
        }
        source_rows = [keys.source_rows for keys in row_keys if keys.source_rows is not None]
        offsets = accumulate(map(len, source_rows), initial=0)
        source_rows = [rows + offset for rows, offset in zip(source_rows, offsets, strict=False)]
        constants = {
            name: CodedColumn.concatenate([keys.constants[name] for keys in row_keys])
            for name in row_keys[0].constants
            if all(name in keys.constants for keys in row_keys)
        }
        return cls(
            pl.concat(ids) if len(ids) == len(row_keys) else None,
            carried,
            np.concatenate(source_rows) if len(source_rows) == len(row_keys) else None,
            constants,
        )


class Dataset(ABC):
    """Transactions with the form that they were read from: one file or frame, or partitions."""

    name: str
    layout: Layout
    options: ReadOptions  # as provided by the caller
    database: Transactions
    notes: Sequence[Message] = ()  # on how it was read or, for a release, how it was written
    has_ids: bool = False  # whether each transaction has a distinct id
    has_integer_items: bool = False  # whether the items were typed as integers
    column_names: Sequence[str] = ()  # all partitions of a dataset must agree on these
    label_map: Mapping[str, str] = frozendict()  # the label that replaced each merged label

    @property
    @abstractmethod
    def sha256(self) -> str:
        """The hexadecimal digest of the content."""

    @property
    def aliases(self) -> Mapping[str, str]:
        """Other names that a rule may use for items, each mapped to the item's label."""
        return {}

    @property
    def unsupported_edits(self) -> Mapping[EditKind, Message]:
        """The kinds of edit that a release in this layout would disclose, each with the reason."""
        return {}

    @property
    @abstractmethod
    def row_keys(self) -> Any:
        """An argument for `database.map`, which passes each partition's `RowKeys` in its stead."""

    @property
    @abstractmethod
    def constant_keys(self) -> Any:
        """An argument like `row_keys`, whose `RowKeys` have the released columns' `constants`."""

    @property
    @abstractmethod
    def aligned_database(self) -> Transactions:
        """The transactions of this staged release, with the row numbers of its original."""

    @abstractmethod
    def get_locations(self, rows: Ints) -> list[Any]:
        """Return the line number or id by which the edit log refers to each of `rows`."""

    @abstractmethod
    def stage_release(self, edits: Edits, options: ReleaseOptions) -> Dataset:
        """Write the edited data to private storage, and return it as read back from there."""

    @abstractmethod
    def stage_output(self, batch: OutputBatch, path: PathLike) -> Dataset:
        """Add this staged release to `batch`, and return it in the format that `path` selects."""

    def merge_items(self, label_map: Mapping[str, str]) -> Self:
        """Return a copy with each key of `label_map` replaced by its value, in any release."""
        if not label_map:
            return self
        merged = copy(self)
        merged.label_map = {**self.label_map, **label_map}
        merged.database = self.database.transform(partial(merge_items, label_map=label_map))
        merged._rename_items(label_map)
        return merged

    @abstractmethod
    def _rename_items(self, label_map: Mapping[str, str]) -> None:
        """Apply `label_map` to whatever releases are written from, after `database` has them."""

    def __repr__(self) -> str:
        database = self.database
        counts = f"{database.transaction_count:,} transactions of {len(database.labels):,} items"
        return f"<{self.name}: {counts}, layout {self.layout}>"


class FileDataset(Dataset):
    """A dataset in one file, frame or list. It can be pickled."""

    database: Database
    origin: Any  # what `read_dataset` accepts to read the same data with other options
    line_numbers: Ints | None = None  # of each row; None if a transaction spans several lines
    ids: pl.Series | None = None  # each row's id as text, if `has_ids`
    ignored_items: Set[str] = frozenset()  # those of `options.ignore_item` that occur
    source_rows: Ints | None = None  # in a staged release: the original's row for each row

    @property
    @abstractmethod
    def resolved_options(self) -> ReadOptions:
        """The options that read a similar file in the same way, with nothing left to detect."""

    @property
    def row_keys(self) -> RowKeys:
        return RowKeys(self.ids, source_rows=self.source_rows)

    @property
    def constant_keys(self) -> RowKeys:
        return RowKeys()

    @property
    def aligned_database(self) -> Database:
        rows = self.source_rows
        if rows is None or (rows[1:] > rows[:-1]).all():
            return self.database
        return renumber_rows(self.database, rows)

    def get_locations(self, rows: Ints) -> list[Any]:
        if self.line_numbers is not None:
            return list(self.line_numbers[rows].tolist())
        assert self.ids is not None
        return self.ids.gather(rows).to_list()

    def stage_output(self, batch: OutputBatch, path: PathLike) -> FileDataset:
        release = self.convert_release(path)
        batch.add_file(path, release.iter_bytes())
        return release

    @abstractmethod
    def stage_release(self, edits: Edits, options: ReleaseOptions) -> FileDataset:
        """Write the edited data to private storage, and return it as read back from there."""

    @abstractmethod
    def convert_release(self, output_name: PathLike) -> FileDataset:
        """Return this staged release in the format that `output_name` selects."""

    @abstractmethod
    def iter_bytes(self) -> Iterator[bytes]:
        """Yield the uncompressed bytes of this staged release."""

    @abstractmethod
    def read_similar(self, data: Any) -> FileDataset:
        """Read a Source or a frame, such as a release, with this dataset's layout and columns."""
