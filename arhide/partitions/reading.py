"""Reading a directory or a glob as a dataset, or as the release of another dataset."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from arhide.errors import InputError, Message, Option, format_list
from arhide.io.file_formats import get_suffix
from arhide.io.source import NoTransactionsError, PathLike
from arhide.layouts.dataset import Dataset, FileDataset
from arhide.layouts.options import ReadOptions
from arhide.layouts.reading import check_ignored_items, check_release_items, read_dataset
from arhide.partitions import hive
from arhide.partitions.dataset import PartitionedDataset
from arhide.partitions.listing import PartitionFile, is_partitioned, list_partitions
from arhide.partitions.tasks import STORED_COUNT, PartitionReader, Summary, list_json_keys
from arhide.partitions.workers import InProcessWorkers, Workers
lazy from arhide.partitions.cluster import ClusterWorkers
lazy from arhide.partitions.ids import count_ids, find_shared_id, sample_ids

type _Results = dict[str, tuple[Any, ...]]  # a stored `ReadResult` by file name

_MIN_ROWS_TO_DETECT = 20  # the options that a smaller file suggests are not reliable
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_partitioned(
    data: PathLike | PartitionedDataset, options: ReadOptions, cluster: object = None
) -> PartitionedDataset:
    """Read the files of a directory or a glob.

    Parameters
    ----------
    data
        The directory or glob. A dataset is returned as it is, or read again if `options` differ.
    options
        The reading options. What they leave open is detected in the largest file.
    cluster
        None to work in this process, "local", the address of a Dask scheduler, or a Client.
    """
    if isinstance(data, PartitionedDataset):
        if options in (data.options, replace(data.options, layout=data.layout)):
            return data
        if os.path.abspath(data.name) != data.path:
            raise InputError(f"{data.name} cannot be read with other options.", "Pass its path.")
        return read_partitioned(data.name, options, cluster or data.workers)
    files = list_partitions(data)  # first, so that a wrong path does not wait for a cluster
    dataset = _read_files(data, files, options, _start_workers(cluster))
    names = set(dataset.file_names)
    empty_files = [file for file in files if file.name not in names]
    absent_items = set(options.ignore_item) - dataset.ignored_items
    if absent_items and empty_files:  # a file can be empty because its items are ignored
        absent_items.difference_update(*dataset.workers.map(dataset.reader.list_items, empty_files))
    check_ignored_items(absent_items, dataset.database.labels)
    notes = []
    if not options.layout and dataset.layout != "fimi":
        database = dataset.database
        notes.append(
            t"Read {dataset.name} as {Option('layout', dataset.layout)}: "
            t"{database.transaction_count:,} transactions, {len(database.labels):,} items."
        )
    if empty_files:
        examples = format_list([file.name for file in empty_files], 3)
        notes.append(t"These partitions have no transactions, and are left out: {examples}.")
    dataset.notes = [*map(Message, notes), *dataset.notes]
    return dataset


def read_partitioned_release(release: Any, original: Dataset) -> Dataset:
    """Read a release as `original` was read, where one of the two or both are partitioned.

    Parameters
    ----------
    release
        A directory, a glob, a dataset, or anything that `read_dataset` accepts.
    original
        The data from which the release was made.

    Raises
    ------
    InputError
        If most items or ids of the release are not in `original`. A misread or unrelated release
        would seem to hide every rule.
    """
    dataset = release if isinstance(release, Dataset) else _read_like(release, original)
    check_release_items(dataset, original)
    if isinstance(dataset, PartitionedDataset) and isinstance(original, PartitionedDataset):
        _check_release_ids(dataset, original)
    return dataset


def _start_workers(cluster: object) -> Workers:
    if cluster is None or isinstance(cluster, Workers):
        return cluster or InProcessWorkers()
    try:
        return ClusterWorkers(cluster)
    except ModuleNotFoundError as error:
        raise InputError(
            t"{Option('cluster')} requires Dask, and {error.name} is not installed.",
            'Run pip install "arhide[cluster]" or, in a clone, pip install ".[cluster]".',
        ) from None


def _read_like(release: Any, original: Dataset) -> Dataset:
    """Read `release` with the original's options, less those for columns that it may lack."""
    assert isinstance(original, PartitionedDataset | FileDataset)
    workers = original.workers if isinstance(original, PartitionedDataset) else InProcessWorkers()

    def read_with(options: ReadOptions) -> Dataset:
        if is_partitioned(release):
            return _read_files(release, list_partitions(release), options, workers)
        return read_dataset(release, options)

    same = replace(original.resolved_options, where=None, ignore_item=())
    *preferred, narrowest = dict.fromkeys(
        [same, replace(same, ignore_column=()), replace(same, ignore_column=(), carry=())]
    )
    for options in preferred:
        with suppress(InputError):
            return read_with(options)
    return read_with(narrowest)


def _read_files(
    data: PathLike, files: Sequence[PartitionFile], options: ReadOptions, workers: Workers
) -> PartitionedDataset:
    """Read each file by itself, and again if it detected other options than the largest did."""

    def read_all(reader: PartitionReader, files: Sequence[PartitionFile]) -> _Results:
        results = workers.map_and_store(reader.read_partition, files, stored_count=STORED_COUNT)
        return {file.name: result for file, result in zip(files, results, strict=True)}

    name = os.fspath(data)
    by_size = sorted(files, key=lambda file: -file.byte_count)
    hive_columns = hive.list_hive_columns(file.name for file in files)
    reader = PartitionReader(*hive.split_options(options, hive_columns, by_size[0].path))
    results = read_all(reader, files)
    if get_suffix(files[0].name) in _JSON_SUFFIXES and not _have_same_columns(results):
        keys = chain.from_iterable(workers.map(list_json_keys, by_size))
        reader = replace(reader, column_names=list(dict.fromkeys(keys)))
        results = read_all(reader, files)
    if not (detected := _get_summaries(results)):
        raise NoTransactionsError(f"{name}: none of its partitions has a transaction.")
    largest = next(file.name for file in by_size if file.name in detected)
    if isinstance(detected[largest], InputError):
        raise detected[largest]
    reader = replace(reader, options=detected[largest].resolved_options, validate=False)
    # This includes the files that seemed empty, whose only row may have been taken for a header.
    if differing := [
        file
        for file in files
        if getattr(detected.get(file.name), "resolved_options", None) != reader.options
    ]:
        results |= read_all(reader, differing)
    summaries = _get_summaries(results)
    _check_consistent(name, largest, detected, summaries)
    results = {file_name: results[file_name] for file_name in summaries}
    dataset = PartitionedDataset(name, os.path.abspath(data), options, reader, workers, results)
    if summaries[largest].requires_distinct_ids:
        _check_distinct_ids(dataset)
    return dataset


def _get_summaries(results: _Results) -> dict[str, Any]:
    """Return the summary or the error of each file that is not empty."""
    return {name: result[-1] for name, result in results.items() if result[-1] is not None}


def _have_same_columns(results: _Results) -> bool:
    summaries = _get_summaries(results).values()
    if any(isinstance(summary, InputError) for summary in summaries):
        return False
    return len({frozenset(summary.column_names) for summary in summaries}) <= 1


def _check_consistent(
    name: str, largest: str, detected: Mapping[str, Any], summaries: Mapping[str, Any]
) -> None:
    """Reject a file that differs from the file `largest` in its dialect, layout or columns.

    `detected` has each file's summary under the options that it detected itself, and `summaries`
    under those of `largest`.
    """
    expected_columns = summaries[largest].column_names
    for file_name, summary in summaries.items():
        own, has_failed = detected.get(file_name), isinstance(summary, InputError)
        if isinstance(own, Summary) and own.transaction_count >= _MIN_ROWS_TO_DETECT:
            counts = own.transaction_count, own.item_count
            if has_failed or counts != (summary.transaction_count, summary.item_count):
                raise InputError(
                    t"{name}: {file_name} has another layout, separator or columns than {largest}.",
                    t"If they are alike, specify {Option('layout')} and {Option('separator')}.",
                )
        if has_failed:
            raise summary
        if set(summary.column_names) != set(expected_columns):
            raise InputError(
                f"{name}: its partitions have different columns: {largest} has "
                f"{format_list(expected_columns, 20) or 'none'}, and {file_name} has "
                f"{format_list(summary.column_names, 20) or 'none'}."
            )


def _check_distinct_ids(dataset: PartitionedDataset) -> None:
    id_count = dataset.database.transaction_count
    if shared := find_shared_id(dataset.workers, dataset.file_keys, id_count):
        transaction_id, *indices = shared
        first, second = (dataset.file_names[index] for index in indices)
        raise InputError(
            t'{dataset.name}: the transaction "{transaction_id}" has rows in both '
            t"{first} and {second}.",
            t"Write the data again with each transaction in one partition (in Spark, "
            t"repartition by the id). If the ids restart in each shop or day, add that column to "
            t"{Option('transaction_column')}.",
        )


def _check_release_ids(release: PartitionedDataset, original: PartitionedDataset) -> None:
    """Reject a release with mostly foreign ids, unless it was shuffled and so numbered from 1."""
    if not (release.has_ids and original.has_ids):
        return
    sample = sample_ids(release.workers, release.file_keys)
    is_renumbered = sample[0].rpartition(" / ")[2] == "1"
    if not is_renumbered and 2 * count_ids(original.workers, original.file_keys, sample) < len(
        sample
    ):
        raise InputError(
            f"{release.name} is not a release of {original.name}: most transaction ids of "
            f"{release.file_names[0]} are not in the original."
        )
