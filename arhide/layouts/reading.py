"""Reading data or a release in any layout. polars is imported only for what is not FIMI."""

import os
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from arhide.errors import InputError, Option, format_list, suggest_name
from arhide.io.file_formats import detect_content
from arhide.io.source import PathLike, Source
from arhide.layouts.dataset import Dataset, FileDataset
from arhide.layouts.fimi.dataset import read_fimi, sample_lines
from arhide.layouts.fimi.numbered import get_names_path, read_numbered
from arhide.layouts.fimi_detection import check_not_table, is_delimited
from arhide.layouts.options import ReadOptions
from arhide.layouts.validation import InvalidResultError, check_item_columns, check_labels
lazy from arhide.io.table import is_frame, read_table
lazy from arhide.layouts.detection import read_tabular
lazy from arhide.layouts.suggestions import suggest_options

_MAX_FOREIGN_FRACTION = 0.5  # of a release's item occurrences that its original may lack


def read_dataset(
    data: Any,
    options: ReadOptions,
    *,
    is_partition: bool = False,
    validate: bool = True,
    column_names: Sequence[str] = (),
) -> FileDataset:
    """Read transactions in the layout that `options` name, or else in the one that is detected.

    Parameters
    ----------
    data
        A path, a Source, a frame, lists of items, or the `origin` of a dataset.
    options
        The reading options.
    is_partition
        Whether the data is one of several files, and so need not contain the ignored items.
    validate
        Whether to reject a result whose items are implausible.
    column_names
        The columns of JSON Lines, including any whose keys this file omits.

    Raises
    ------
    NoTransactionsError
        If the data is empty.
    InputError
        If it cannot be read. The suggested options, if any, were tried on the first rows.
    """
    if isinstance(data, str | os.PathLike):
        data = Source.open(data, options.encoding)
    read = partial(_read_data, is_partition=is_partition, validate=validate, names=column_names)
    try:
        dataset = read(data, options)
    except InvalidResultError as error:
        raise InputError(error.cause, suggest_options(data, options, error, read)) from None
    if not is_partition:
        check_ignored_items({*options.ignore_item} - dataset.ignored_items, dataset.database.labels)
    return dataset


def check_ignored_items(absent_items: Set[str], labels: Sequence[str]) -> None:
    """Raise InputError if there are `absent_items`: ignored items that no transaction contains."""
    if absent_items:
        raise InputError(
            t'{Option("ignore_item")}: no transaction contains "{min(absent_items)}".',
            suggest_name(min(absent_items), labels).strip() or "Check its spelling.",
        )


def _read_data(
    data: Any, options: ReadOptions, *, is_partition: bool, validate: bool, names: Sequence[str]
) -> FileDataset:
    if not (isinstance(data, Source) and _is_fimi(data, options)):
        return read_tabular(
            data, options, is_partition=is_partition, validate=validate, column_names=names
        )
    options.check_applicable("fimi")
    if not validate:
        return read_fimi(data, options)
    lines = list(filter(str.strip, sample_lines(data)))
    if options.layout is None:
        check_not_table(data.name, lines)
    rows = [line.split() for line in lines]
    numbers = {column: str(column + 1) for column in range(max(map(len, rows), default=0))}
    check_item_columns(data.name, rows, numbers)
    dataset = read_fimi(data, options)
    check_labels(data.name, dataset.database)
    return dataset


def _is_fimi(source: Source, options: ReadOptions) -> bool:
    content = detect_content(source)
    if options.layout:
        return options.layout == "fimi" and content in ("text", "lists")
    if content != "text" or options.requires_table:
        return False
    return not is_delimited(list(filter(None, sample_lines(source))))


def read_release(release: Any, original: FileDataset) -> FileDataset:
    """Read a release as its original was read or, if that gives other items, in another way.

    A misread release would appear to hide every rule, so most of it must be the original's items.

    Parameters
    ----------
    release
        A path, a frame, lists of items or a dataset.
    original
        The data that the release was made from.
    """
    candidates: list[FileDataset] = []
    errors: list[InputError] = []
    for read in _iter_release_readers(release, original):
        try:
            candidates.append(read())
        except InputError as error:
            errors.append(error)
        if candidates and not _compute_foreign_fraction(candidates[-1], original):
            break
    if not candidates:
        raise InputError(errors[0].cause, errors[0].suggestion)
    best = min(candidates, key=partial(_compute_foreign_fraction, original=original))
    check_release_items(best, original)
    return best


def check_release_items(release: Dataset, original: Dataset) -> None:
    """Raise InputError if most of the item occurrences of `release` are foreign to `original`."""
    if _compute_foreign_fraction(release, original) > _MAX_FOREIGN_FRACTION:
        known_labels = original.database.codes
        foreign = [label for label in release.database.labels if label not in known_labels]
        raise InputError(
            f"{release.name}: most items of this release are not in the original, such as "
            f"{format_list(foreign[:3])}.",
            "Check that the two belong together. A file in numbered FIMI needs its map of names "
            "beside it, as RELEASE.names.",
        )


def _iter_release_readers(
    release: Any, original: FileDataset
) -> Iterator[Callable[[], FileDataset]]:
    """Yield the ways to read `release`, from the most to the least likely."""
    read = partial(_read_data, is_partition=False, validate=False, names=())
    if isinstance(release, FileDataset):
        yield lambda: release
    elif isinstance(release, str | os.PathLike):
        source = _open_release(release, original.options.encoding)
        yield partial(original.read_similar, source)
        if os.path.isfile(get_names_path(release)):
            yield partial(read_numbered, release)
        yield partial(read, source, replace(original.options, where=None))
        for options in (ReadOptions(), ReadOptions("baskets"), ReadOptions("fimi")):
            yield partial(read, source, options)
    elif not is_frame(release):
        yield partial(read, release, ReadOptions())
    elif read_table(release).first_row == ["transaction", "item"]:  # as `to_polars` returns it
        yield partial(read, release, ReadOptions("long"))
    else:
        yield partial(original.read_similar, release)
        yield partial(
            read, release, ReadOptions(None if original.layout == "fimi" else original.layout)
        )


def _open_release(path: PathLike, encoding: str) -> Source:
    """Open a release in the encoding of its original, unless it is JSON, which is UTF-8."""
    if encoding != "utf-8" and path != "-" and os.path.isfile(path):
        with suppress(InputError):
            if detect_content(source := Source.open(path)) in ("objects", "lists"):
                return source
    return Source.open(path, encoding)


def _compute_foreign_fraction(release: Dataset, original: Dataset) -> float:
    database, known_labels = release.database, original.database.codes
    foreign = [item for item, label in enumerate(database.labels) if label not in known_labels]
    return float(database.counts[foreign].sum() / database.counts.sum())
