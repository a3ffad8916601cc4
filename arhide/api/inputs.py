"""Reading what the public functions accept as data: a file, partitions, a frame or a list."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack, cast

from arhide.api.signatures import expand_read_keywords
from arhide.errors import InputError, Message, MessageLike, Option, UnsupportedError, format_list
from arhide.io.source import PathLike
from arhide.layouts import reading
from arhide.layouts.dataset import Dataset, FileDataset
from arhide.layouts.options import ReadKeywords, ReadOptions
from arhide.model.case_variants import find_case_variants, map_case_variants
from arhide.partitions.listing import is_partitioned
lazy from arhide.partitions.reading import read_partitioned, read_partitioned_release

type Data = PathLike | Dataset | Iterable[Iterable[object]] | Any  # or a frame


@dataclass(frozen=True, eq=False, repr=False)
class DatasetPair:
    """An original and its release. As an argument for data, it stands for the release."""

    original: Dataset
    release: Dataset


@expand_read_keywords
def read(data: Data, **options: Unpack[ReadKeywords]) -> Dataset:
    """Read transactions once, for any number of calls to the other functions.

    Parameters
    ----------
    {data}
    {reading}

    Returns
    -------
    Dataset
        The data. If it is passed on with other reading options, it is read again.

    Examples
    --------
    >>> read([("order", "item"), (1, "tea"), (1, "jam")], layout="long").database.to_baskets()
    [['jam', 'tea']]
    """
    data = data.release if isinstance(data, DatasetPair) else data
    keywords: dict[str, Any] = dict(options)
    cluster = keywords.pop("cluster", None)
    read_options = replace(data.options if isinstance(data, Dataset) else ReadOptions(), **keywords)
    dataset = _read_dataset(data, read_options, cluster)
    return _fold_case(dataset) if read_options.fold_case else dataset


def _read_dataset(data: Data, read_options: ReadOptions, cluster: object) -> Dataset:
    if has_partitions(data):
        return read_partitioned(cast(Any, data), read_options, cluster)
    if cluster is not None:
        raise InputError(
            t"{Option('cluster')} applies only to partitioned data.",
            "Provide a directory or a glob, or omit the option.",
        )
    if not isinstance(data, FileDataset):
        return reading.read_dataset(data, read_options)
    if read_options in (data.options, replace(data.options, layout=data.layout)):
        return data
    if read_options.encoding != data.options.encoding:
        raise InputError(
            t"{data.name} was read with {Option('encoding', data.options.encoding)}.",
            "To change the encoding, provide its path.",
        )
    return reading.read_dataset(data.origin, read_options)


def _fold_case(dataset: Dataset) -> Dataset:
    """Give the items that differ only in letter case their most frequent spelling."""
    labels = dataset.database.labels
    for label, ignored in map_case_variants(labels, dataset.options.ignore_item).items():
        raise InputError(
            t'{Option("ignore_item", ignored)} does not exclude the spelling "{label}".',
            "Repeat the option for each spelling.",
        )
    preferred_labels = [labels[items[0]] for items in find_case_variants(dataset.database)]
    label_map = map_case_variants(labels, preferred_labels)
    merged = dataset.merge_items(label_map)
    if label_map:
        note = f"Other letter cases were merged into {format_list(preferred_labels)}."
        merged.notes = [*dataset.notes, Message(note)]
    return merged


def read_release(release: Data, original: Dataset) -> Dataset:
    """Read a release with the options of its original, where they apply."""
    release = release.release if isinstance(release, DatasetPair) else release
    if isinstance(original, FileDataset) and not has_partitions(release):
        dataset: Dataset = reading.read_release(release, original)
    else:
        dataset = read_partitioned_release(release, original)
    if not original.options.fold_case:
        return dataset
    return dataset.merge_items(map_case_variants(dataset.database.labels, original.database.labels))


def has_partitions(data: Data) -> bool:
    """Return whether `data` is a directory or a glob, or was read from one."""
    data = data.release if isinstance(data, DatasetPair) else data
    return not isinstance(data, FileDataset) if isinstance(data, Dataset) else is_partitioned(data)


def reject_on_partitions(data: Data, option: Option, suggestion: MessageLike = "Omit it") -> None:
    """Raise UnsupportedError for `option` if `data` is partitioned."""
    if has_partitions(data):
        raise UnsupportedError(
            t"{option} does not support partitioned data.",
            t"{suggestion}, or provide the data in one file.",
        )
