"""The files of a directory or a glob as one dataset."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, chain
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from arhide.errors import LimitError, Message, format_list
from arhide.io.output import OutputBatch
from arhide.io.source import PathLike
from arhide.layouts.dataset import Dataset, EditKind, ReleaseOptions, RowKeys
from arhide.layouts.options import ReadOptions
from arhide.model.arrays import Ints
from arhide.model.database import Database
from arhide.model.edits import Edits
from arhide.model.selection import renumber_rows
from arhide.model.thresholds import MAX_TRANSACTIONS
from arhide.model.transactions import Transactions
from arhide.partitions import hive, tasks
from arhide.partitions.publishing import check_release_directory, stage_directory
from arhide.partitions.transactions import (
    PartitionedTransactions,
    group_files,
    merge_databases,
)
from arhide.partitions.workers import Handle, Workers

_MAX_NOTES = 8
_MIN_ROWS_TO_CLASSIFY = 30  # in fewer, a carried column can resemble a total by coincidence
_READ_ONLY_WORKBOOKS = (".ods", ".xls", ".xlsb", ".xlsm")  # released as .xlsx


class PartitionedDataset(Dataset):
    """The transactions of several files, in the order of the files. The workers store the rows.

    Parameters
    ----------
    name
        The dataset's name in messages.
    path
        The absolute directory or glob of the original data.
    options
        The reading options, as the caller provided them.
    reader
        The reader that gave `results`, with nothing left to detect.
    workers
        The workers that store `results`.
    results
        The stored `ReadResult` of each file that has transactions, by the file's name.
    """

    database: PartitionedTransactions

    def __init__(
        self,
        name: str,
        path: str,
        options: ReadOptions,
        reader: tasks.PartitionReader,
        workers: Workers,
        results: Mapping[str, tuple[Any, ...]],
    ) -> None:
        self.name, self.path, self.options = name, path, options
        self.workers, self.reader, self._is_shuffled = workers, reader, False
        self.file_names = list(results)
        self._files, databases, self.file_keys, summaries = zip(*results.values(), strict=True)
        self._summaries: Sequence[tasks.Summary] = summaries
        self._file_sizes = [summary.transaction_count for summary in self._summaries]
        self._first_rows = list(accumulate(self._file_sizes[:-1], initial=0))
        if sum(self._file_sizes) > MAX_TRANSACTIONS:
            raise LimitError(f"{name}: the limit is {MAX_TRANSACTIONS:,} transactions.")
        self.database = merge_databases(workers, databases, self._file_sizes)
        assert reader.options.layout
        self.layout = reader.options.layout
        self.column_names = self._summaries[0].column_names
        self.has_ids = all(summary.has_ids for summary in summaries)
        self.has_integer_items = all(summary.has_integer_items for summary in summaries)
        self.ignored_items = {item for summary in summaries for item in summary.ignored_items}
        notes = dict.fromkeys(note for summary in summaries for note in summary.notes)
        self.notes = list(notes)[:_MAX_NOTES]

    @cached_property
    def sha256(self) -> str:
        """The digest of what `sha256sum` prints for the decompressed files with transactions."""
        pairs = zip(self._summaries, self.file_names, strict=True)
        listing = "".join(f"{summary.sha256}  {name}\n" for summary, name in pairs)
        return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()

    @property
    def resolved_options(self) -> ReadOptions:
        """The options that read a similar directory in the same way."""
        options = self.reader.options
        key = [*self.reader.key_columns, *options.transaction_column]
        return replace(options, transaction_column=key)

    @cached_property
    def aliases(self) -> Mapping[str, str]:
        """The aliases of all files. Where two files disagree, the larger one decides."""
        by_size = sorted(self._summaries, key=lambda summary: summary.transaction_count)
        return {alias: label for summary in by_size for alias, label in summary.aliases.items()}

    @property
    def unsupported_edits(self) -> Mapping[EditKind, Message]:
        min_row_count = min(_MIN_ROWS_TO_CLASSIFY, max(self._file_sizes))
        reasons: dict[EditKind, Message] = {}
        for summary in self._summaries:
            if summary.transaction_count >= min_row_count:
                reasons |= summary.unsupported_edits
        return reasons

    @property
    def row_keys(self) -> list[list[Handle]]:
        return group_files(self.file_keys, self._file_sizes)

    @property
    def constant_keys(self) -> list[list[Handle]]:
        return self.row_keys

    @cached_property
    def aligned_database(self) -> Transactions:
        if not self._is_shuffled:
            return self.database
        return self.database.transform(_restore_row_numbers, self.row_keys)

    def get_locations(self, rows: Ints) -> list[Any]:
        """Return the id, or the file and line, of each of `rows`, which must be sorted."""
        groups = np.split(rows, np.searchsorted(rows, self._first_rows[1:]))
        local_rows = list(map(np.subtract, groups, self._first_rows))
        results = self.workers.map(tasks.locate_rows, self.file_names, self.file_keys, local_rows)
        return list(chain.from_iterable(results))

    def stage_release(self, edits: Edits, options: ReleaseOptions) -> PartitionedDataset:
        """Release each file by itself, in its own format, with the `edits` of its rows."""
        assert options.previous is None
        hive.check_names_releasable(self.file_names, self.options)
        seed = [options.seed] if isinstance(options.seed, int) else options.seed
        # Without strata a move can cross files, each of which sees a removal or an insertion.
        shared_options = ReleaseOptions(
            insertions_are_moves=options.insertions_are_moves and edits.strata is not None,
            shuffle=options.shuffle,
        )
        file_options = [
            replace(shared_options, seed=[*seed, row], first_id=options.first_id + row)
            for row in self._first_rows
        ]
        groups = zip(self.database.bases, self.row_keys, strict=True)
        results = self.workers.map_and_store(
            partial(self.reader.release_partition, options.item_labels or self.database.labels),
            self._files,
            [summary.sha256 for summary in self._summaries],
            list(map(edits.select_range, self._first_rows, self._file_sizes)),
            file_options,
            [base for base, files in groups for _ in files],
            stored_count=tasks.STORED_COUNT,
        )
        results_by_name = dict(zip(map(_make_release_name, self.file_names), results, strict=True))
        release = PartitionedDataset(
            f"the release of {self.name}",
            self.path,
            self.options,
            self.reader,
            self.workers,
            results_by_name,
        )
        release._is_shuffled = options.shuffle
        if columns := hive.list_hive_columns(self.file_names):
            note = f"The release's directory names contain the values of {format_list(columns)}."
            release.notes = [*release.notes, Message(note)]
        return release

    def stage_output(self, batch: OutputBatch, path: PathLike) -> PartitionedDataset:
        check_release_directory(path, self.path)
        digests = [summary.sha256 for summary in self._summaries]
        stage_directory(batch, path, self.workers, self.file_names, self._files, digests)
        return self

    def _rename_items(self, label_map: Mapping[str, str]) -> None:
        self.reader = replace(self.reader, label_map=self.label_map)


def _restore_row_numbers(database: Database, row_keys: RowKeys) -> Database:
    assert row_keys.source_rows is not None
    return renumber_rows(database, row_keys.source_rows)


def _make_release_name(name: str) -> str:
    """Return the name of a file's release, whose extension must match its format."""
    path = PurePosixPath(name)
    return str(path.with_suffix(".xlsx")) if path.suffix.lower() in _READ_ONLY_WORKBOOKS else name
