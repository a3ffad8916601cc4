"""The tasks that run where a partition file is: reading it, releasing it and writing it."""

import hashlib
from collections.abc import Mapping, Sequence, Set
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from arhide.errors import HidingError, InputError, Message
from arhide.io.file_formats import detect_content
from arhide.io.output import write_output
from arhide.io.source import NoTransactionsError, Source
from arhide.layouts.dataset import (
    FILE_COLUMN,
    CodedColumn,
    EditKind,
    FileDataset,
    ReleaseOptions,
    RowKeys,
)
from arhide.layouts.options import ReadOptions
from arhide.layouts.reading import read_dataset
from arhide.model.arrays import Ints
from arhide.model.database import Database
from arhide.model.edits import Edits
from arhide.partitions.hive import check_edits_keep_directory, parse_hive_columns
from arhide.partitions.listing import PartitionFile
lazy from arhide.io.table import read_table

STORED_COUNT = 3  # the leading fields of a `ReadResult`, which stay with the workers


class StagedFile(NamedTuple):
    """The name and the uncompressed bytes of one partition of a release."""

    name: str
    content: bytes

    def open_source(self, encoding: str) -> nullcontext[Source]:
        return nullcontext(Source.from_bytes(self.name, [self.content], encoding))


@dataclass(frozen=True, eq=False)
class LocatedRowKeys(RowKeys):
    """The row keys of one file, with the line numbers that the edit log uses instead of ids."""

    line_numbers: Ints | None = None


class Summary(NamedTuple):
    """All that the coordinator learns about a file that has transactions."""

    transaction_count: int
    item_count: int
    sha256: str
    resolved_options: ReadOptions
    column_names: Sequence[str]
    has_ids: bool
    requires_distinct_ids: bool  # false if each row has a column per item, so ids may repeat
    has_integer_items: bool
    ignored_items: Set[str]
    aliases: Mapping[str, str]
    unsupported_edits: Mapping[EditKind, Message]
    notes: Sequence[Message]


class ReadResult(NamedTuple):
    """One file as it was read. The summary of a file without transactions is None."""

    file: PartitionFile | StagedFile
    database: Database | None = None
    keys: LocatedRowKeys | None = None
    summary: Summary | InputError | None = None


@dataclass(frozen=True)
class PartitionReader:
    """How to read every file of one dataset.

    Attributes
    ----------
    options
        The options for one file.
    key_columns
        The Hive columns whose values are prepended to each transaction id.
    column_names
        For JSON Lines, the keys of all files. A key that a file omits is a column of nulls there.
    validate
        Whether to test that the result looks like transactions, which a tiny file may not.
    label_map
        The labels that replace others in a release.
    """

    options: ReadOptions
    key_columns: Sequence[str] = ()
    column_names: Sequence[str] = ()
    validate: bool = True
    label_map: Mapping[str, str] = frozendict()

    def read_partition(self, file: PartitionFile) -> ReadResult:
        """Read `file`. An error is returned, because another file's options may prevent it."""
        try:
            dataset = self._read_dataset(file)
        except NoTransactionsError:
            return ReadResult(file)
        except InputError as error:
            return ReadResult(file, summary=error)
        codes = np.zeros(dataset.database.transaction_count, np.uint8)
        values = {FILE_COLUMN: file.name, **parse_hive_columns(file.name)}
        constants = {name: CodedColumn([value], codes) for name, value in values.items()}
        constants |= dataset.constant_keys.constants
        return self._build_result(file, dataset, RowKeys(dataset.ids, constants=constants))

    def list_items(self, file: PartitionFile) -> set[str]:
        """Return the labels and aliases of the items in `file`, including the ignored ones."""
        reader = replace(self, options=replace(self.options, ignore_item=()))
        try:
            dataset = reader._read_dataset(file)
        except InputError:
            return set()
        return {*dataset.database.labels, *dataset.aliases}

    def release_partition(
        self,
        labels: Sequence[str],
        file: PartitionFile,
        sha256: str,
        edits: Edits,
        options: ReleaseOptions,
        _base: Database,
    ) -> ReadResult:
        """Read `file` again, apply `edits`, and return the release as read back from its bytes.

        `_base` only makes Dask run the task on the worker that stores the original's bitmaps.
        """
        check_edits_keep_directory(file.name, {labels[item] for item in set(edits.items.tolist())})
        original = self._read_dataset(file).merge_items(self.label_map)
        if original.sha256 != sha256:
            raise file.make_changed_error()
        release = original.stage_release(edits, replace(options, item_labels=labels))
        if release.database.transaction_count != original.database.transaction_count:
            raise HidingError(f"{file.name}: the edits would remove every item of a transaction.")
        staged = StagedFile(file.name, b"".join(release.iter_bytes()))
        return self._build_result(staged, release, release.row_keys)

    def _read_dataset(self, file: PartitionFile | StagedFile) -> FileDataset:
        with file.open_source(self.options.encoding) as source:
            return read_dataset(
                source,
                self.options,
                is_partition=True,
                validate=self.validate,
                column_names=self.column_names,
            )

    def _build_result(
        self, file: PartitionFile | StagedFile, dataset: FileDataset, keys: RowKeys
    ) -> ReadResult:
        if self.key_columns and keys.ids is not None:
            values = parse_hive_columns(file.name)
            prefix = "".join(f"{values.get(column, '')} / " for column in self.key_columns)
            keys = replace(keys, ids=prefix + keys.ids)
        options, lines = dataset.resolved_options, dataset.line_numbers
        is_keyed = dataset.has_ids and (lines is None or options.item_column is not None)
        lines = None if lines is None or is_keyed else lines.astype(np.min_scalar_type(lines.max()))
        summary = Summary(
            transaction_count=dataset.database.transaction_count,
            item_count=len(dataset.database.labels),
            sha256=dataset.sha256,
            resolved_options=options,
            column_names=list(dataset.column_names),
            has_ids=dataset.has_ids,
            requires_distinct_ids=is_keyed,
            has_integer_items=dataset.has_integer_items,
            ignored_items=set(dataset.ignored_items),
            aliases=dict(dataset.aliases),
            unsupported_edits=dict(dataset.unsupported_edits),
            notes=list(dataset.notes),
        )
        located = LocatedRowKeys(keys.ids, keys.carried, keys.source_rows, keys.constants, lines)
        # `replace` drops the cached properties, which need not be stored.
        return ReadResult(file, replace(dataset.database), located, summary)


def list_json_keys(file: PartitionFile) -> Sequence[str]:
    """Return the keys of a JSON Lines file, and none for another format or an empty file."""
    try:
        source = Source.open(file.path)
        return read_table(source).names if detect_content(source) == "objects" else ()
    except InputError:  # reading the partition reports it
        return ()


def locate_rows(name: str, keys: LocatedRowKeys, rows: Ints) -> list[Any]:
    """Return "name:line" for each of `rows`, or its id where ids must be distinct."""
    if keys.line_numbers is not None:
        return [f"{name}:{line}" for line in keys.line_numbers[rows].tolist()]
    assert keys.ids is not None
    return keys.ids.gather(rows).to_list()


def write_partition(staging: Path, output: Path, name: str, file: StagedFile, sha256: str) -> int:
    """Write `file` as `name` in the `staging` directory of `output`, and return its size."""
    if not staging.is_dir():
        raise InputError(f"{output}: a worker cannot see this directory.", "Choose a shared one.")
    # If a worker was lost, Dask has computed the bytes a second time.
    if hashlib.sha256(file.content).hexdigest() != sha256:
        raise InputError(
            f"{name}: this partition differs from the one that was checked.", "Run again."
        )
    write_output(staging / name, [file.content], display_name=str(output / name))
    return (staging / name).stat().st_size
