"""Reading a file, a frame or lists as a table, in the layout that is named or detected."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from arhide.errors import InputError, Message, Option, format_list
from arhide.io.delimited import SEPARATORS, detect_separator
from arhide.io.file_formats import detect_content, sample_lines
from arhide.io.objects import build_baskets, is_missing
from arhide.io.reader import MemoryReader
from arhide.io.source import Source
from arhide.io.table import Table, is_frame, read_table
from arhide.layouts.attribute_table import AttributeTableMapping
from arhide.layouts.basket_detection import (
    check_detected_baskets,
    create_list_mapping,
    create_row_mapping,
    find_list_column,
)
from arhide.layouts.baskets import LISTS_NAME, BasketsMapping
from arhide.layouts.headers import find_series, has_header
from arhide.layouts.line_items import LineItemsMapping, find_object_column
from arhide.layouts.long import LongMapping, find_named_columns
from arhide.layouts.mapping import ColumnRoles, LayoutMapping
from arhide.layouts.one_hot import OneHotMapping, is_one_hot
from arhide.layouts.options import ReadOptions
from arhide.layouts.tabular import TabularDataset
from arhide.layouts.validation import InvalidResultError, check_labels

_MIN_SEPARATOR_RATIO = 0.8  # of the lines that two separators split, for both to be plausible


def read_tabular(
    data: Any,
    options: ReadOptions,
    *,
    is_partition: bool = False,
    validate: bool = True,
    column_names: Sequence[str] = (),
) -> TabularDataset:
    """Read anything but FIMI. `read_dataset` describes the parameters."""
    if isinstance(data, Table) and data.name == LISTS_NAME:
        data = data.read_columns([0])[0]
    if not (isinstance(data, Source | Table) or is_frame(data)):
        if options.layout in (None, "baskets") and not (options.requires_table or options.header):
            return read_basket_lists(data, options)
        options = replace(options, separator=options.separator or ",")
        data = _encode_rows(data, options.separator or ",")
    if options.layout == "fimi":
        raise InputError(t"{Option('layout', 'fimi')} is for plain text, and this is a table.")
    table = open_table(data, options, column_names)
    if not (mapping := _create_mapping(table, options)):
        table = open_table(data, replace(options, layout="baskets"), column_names)
        if validate and not (options.layout or options.separator):
            _check_separator(table)
        mapping = create_row_mapping(table, options)
    options.check_applicable(mapping.layout)
    dataset = TabularDataset(mapping)
    if validate:
        _validate_dataset(dataset)
    if options.layout is None and not is_partition:
        note = Message(
            t"Read {table.name} as {Option('layout', dataset.layout)}: "
            t"{dataset.database.transaction_count:,} transactions, "
            t"{len(dataset.database.labels):,} items."
        )
        dataset.notes = [note, *dataset.notes]
    return dataset


def open_table(data: Any, options: ReadOptions, column_names: Sequence[str] = ()) -> Table:
    """Open a Source or a frame, before its layout and header are settled."""
    if isinstance(data, Table):
        return data
    separator = options.separator
    if not separator and isinstance(data, Source) and detect_content(data) == "text":
        lines = sample_lines(data.read_head())
        if options.item_separator not in (None, ","):
            lines = [line.replace(options.item_separator or "", "") for line in lines]
        separator = detect_separator(lines, is_ragged=options.layout == "baskets")
        if options.layout not in (None, "baskets") and all(
            separator not in line and " " in line for line in lines
        ):
            separator = " "
    table = read_table(
        data,
        separator=separator,
        sheet=options.sheet,
        expected_names=[*options.transaction_column, *filter(None, [options.item_column])],
        all_names=column_names,
    )
    return replace(table, prefers_numbers=not options.header and not table.has_schema)


def _create_mapping(table: Table, options: ReadOptions) -> LayoutMapping | None:
    """Return the mapping that the options or the header identify. None means rows of items."""
    layout = options.layout
    if layout == "table":
        return AttributeTableMapping.from_options(table, options)
    if layout != "one-hot" and (column := find_object_column(table, options)) is not None:
        return LineItemsMapping.from_options(table, options, column)
    if layout != "one-hot" and (column := find_list_column(table, options)) is not None:
        return create_list_mapping(table, options, column)
    if layout == "one-hot" or not (layout or options.item_column or not is_one_hot(table, options)):
        return OneHotMapping.from_options(table, options)
    ids, items = find_named_columns(table)
    has_long_header = (options.transaction_column or ids) and items and has_header(table, items)
    looks_long = (has_long_header or options.carry) and not find_series(table.first_row)
    is_long = layout == "long" if layout else options.item_column or looks_long
    return LongMapping.from_options(table, options) if is_long else None


def _check_separator(table: Table) -> None:
    """Reject a detected separator if another one, or whitespace, splits about as many lines."""
    if not table.source or table.separator in (None, " "):
        return
    lines = [re.sub(r'"[^"]*"', "", line) for line in sample_lines(table.source.read_head())]
    counts = {mark: sum(mark in line for line in lines) for mark in (*SEPARATORS, " ")}
    count, space_count = counts.pop(table.separator or "", len(lines)), counts.pop(" ")
    other = max(counts, key=counts.__getitem__)
    if "\t" not in (table.separator, other) and counts[other] > _MIN_SEPARATOR_RATIO * count:
        raise InputError(
            f"{table.name}: both {table.separator!r} and {other!r} may separate its items.",
            t"Choose one with {Option('separator')}.",
        )
    numeric_count = sum(bool(re.search(r"\b\d+ \d+ \d+\b", line)) for line in lines)
    if count < (1 - _MIN_SEPARATOR_RATIO) * space_count or 2 * numeric_count > len(lines):
        raise InvalidResultError(
            f"{table.name}: the layout is ambiguous, because {count} of its first lines have "
            f"{table.separator!r} and {space_count} have spaces."
        )


def _validate_dataset(dataset: TabularDataset) -> None:
    """Reject an implausible result, and add a note on two labels that may be one product."""
    mapping, database = dataset.mapping, dataset.database
    mapping.validate_columns(database)
    if dataset.layout in ("baskets", "long"):
        check_labels(dataset.name, database)
    if (
        isinstance(mapping, BasketsMapping)
        and mapping.has_item_columns
        and not dataset.options.layout
    ):
        check_detected_baskets(mapping, database)
    last_by_folded = {label.casefold(): label for label in database.labels}
    for label in [label for label in database.labels if last_by_folded[label.casefold()] != label][
        :1
    ]:
        examples = format_list([label, last_by_folded[label.casefold()]])
        dataset.notes = [
            *dataset.notes,
            Message(f"Names that differ only in case are different items, such as {examples}."),
        ]


def read_basket_lists(baskets: Any, options: ReadOptions) -> TabularDataset:
    """Read lists of items, a mapping to them, or a column of them."""
    if not (isinstance(baskets, pl.Series) and baskets.dtype == pl.List):
        baskets = baskets.to_pylist() if hasattr(baskets, "to_pylist") else baskets  # Arrow
        if not isinstance(baskets, Iterable):
            raise InputError(
                f"data must be a path, a frame or baskets; got {type(baskets).__name__}."
            )
        baskets = build_baskets(baskets.values() if isinstance(baskets, Mapping) else baskets)
    table = Table(MemoryReader(LISTS_NAME, ["items"], [baskets]))
    dataset = TabularDataset(BasketsMapping(table, ColumnRoles([], [0]), options))
    labels, lengths = {*dataset.database.labels}, dataset.pairs.count_lengths()
    is_binary = labels <= {"0", "1"} and lengths.min() == lengths.max() > 2
    if options.layout is None and (is_binary or labels <= {"True", "False"}):
        raise InputError(
            "the baskets look like a one-hot matrix.",
            t"Pass a frame with the items as its columns, or use {Option('layout', 'baskets')}.",
        )
    return dataset


def _encode_rows(rows: Iterable[Iterable[object]], separator: str) -> Source:
    """Write rows in memory as CSV, so that their header is detected as a file's is."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows([None if is_missing(cell) else cell for cell in row] for row in rows)
    return Source.from_bytes("the rows", [text.getvalue().encode(errors="backslashreplace")])
