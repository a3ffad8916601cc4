"""Hive-style partitioning: directories such as shop=north/ that give a column's value.

Spark omits such a column from the files, and polars stores it there too. Both read alike here. A
release has the directory names of its original, so it always discloses these columns.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from urllib.parse import unquote

from arhide.errors import HidingError, InputError, Option
from arhide.io.file_formats import detect_content, sample_lines
from arhide.io.source import Source
from arhide.layouts.options import ReadOptions
lazy from arhide.io.table import read_table


def parse_hive_columns(name: str) -> dict[str, str]:
    """Return the column values in the directory names of a partition.

    >>> parse_hive_columns("year=2026/shop=A%2F1/0.csv")
    {'year': '2026', 'shop': 'A/1'}
    """
    assignments = (directory.partition("=") for directory in name.split("/")[:-1])
    return {unquote(column): unquote(value) for column, equals, value in assignments if equals}


def list_hive_columns(names: Iterable[str]) -> list[str]:
    """Return the columns that occur in the directory names of any of the partitions `names`."""
    return list(dict.fromkeys(column for name in names for column in parse_hive_columns(name)))


def split_options(
    options: ReadOptions, columns: Sequence[str], sample_path: str
) -> tuple[ReadOptions, list[str]]:
    """Return the options for reading one file, and the key columns to take from directory names.

    `columns` are the Hive columns, and the file `sample_path` shows which of them the files also
    store. Those are carried, so that they are not items, except in attribute data.
    """
    options = _split_name_lists(options, columns)
    stored = _find_stored_columns(options, columns, sample_path) if columns else set()
    key_columns = [name for name in options.transaction_column if name in columns]
    file_key = [name for name in options.transaction_column if name not in columns]
    if key_columns and not file_key:
        if not stored.issuperset(key_columns):
            raise InputError(
                t"{Option('transaction_column')} names only columns of the directories.",
                t"Add a column that identifies the transactions within a file.",
            )
        key_columns, file_key = [], key_columns
    assigned = {*file_key, options.item_column, *options.ignore_column, *options.carry}
    implied = key_columns if options.layout == "table" else columns
    carry = [*options.carry, *(name for name in implied if name not in assigned)]
    absent = set(columns) - stored
    file_options = replace(
        options,
        transaction_column=file_key,
        ignore_column=[name for name in options.ignore_column if name not in absent],
        carry=[name for name in carry if name not in absent],
    )
    return file_options, key_columns


def _split_name_lists(options: ReadOptions, columns: Sequence[str]) -> ReadOptions:
    """Split each option value such as `shop,week` that lists one of the Hive `columns`."""

    def split_values(values: Sequence[str]) -> list[str]:
        names = []
        for value in values:
            listed = [name.strip() for name in value.split(",")]
            names += [value] if {*listed}.isdisjoint(columns) else listed
        return names

    return replace(
        options,
        transaction_column=split_values(options.transaction_column),
        ignore_column=split_values(options.ignore_column),
        carry=split_values(options.carry),
    )


def check_names_releasable(names: Sequence[str], options: ReadOptions) -> None:
    """Raise InputError if the directory names of a partition contain excluded data."""
    options = _split_name_lists(options, list_hive_columns(names))
    for name in names:
        for column, value in parse_hive_columns(name).items():
            if column in options.ignore_column:
                option = Option("ignore_column", column)
            elif (item := f"{column}={value}") in options.ignore_item:
                option = Option("ignore_item", item)
            else:
                continue
            raise InputError(
                t"{option} cannot be honoured, because the release would have the directory "
                t"names of {name}.",
                t"Write the data again, partitioned by another column.",
            )


def check_edits_keep_directory(name: str, edited_labels: Iterable[str]) -> None:
    """Raise HidingError if an edited attribute's original value is in the partition's `name`."""
    for column, value in parse_hive_columns(name).items():
        if (item := f"{column}={value}") in edited_labels:
            raise HidingError(
                t'the directory of {name} would disclose that "{item}" was edited.',
                t"Add {Option('protect', item)}, and the same for the other values of that column.",
            )


def _find_stored_columns(options: ReadOptions, columns: Sequence[str], path: str) -> set[str]:
    source = Source.open(path, options.encoding)
    if detect_content(source) == "text":
        head = "\n".join(sample_lines(source.read_head()))
        if not any(column in head for column in columns):  # FIMI data must not import polars
            return set()
    table = read_table(source, separator=options.separator, sheet=options.sheet)
    return set(columns).intersection(table.names)
