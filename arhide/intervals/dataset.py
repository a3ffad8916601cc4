"""Read a numeric table from a file or a frame, and stage its release.

A release depends only on its values and on the dialect. Its rows are in the order of their ids,
and every number is formatted from its value, so that no edited cell differs in style.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from arhide.errors import InputError, Option, format_list
from arhide.intervals import columns
from arhide.intervals.options import IntervalOptions
from arhide.intervals.problem import SourceRows
from arhide.intervals.table import Integers, RankedTable
from arhide.io.dialect import Dialect
from arhide.io.file_formats import detect_content, get_output_format
from arhide.io.source import PathLike, Source
from arhide.io.table import Table, read_table
from arhide.io.values import concat_columns, format_cells, is_text
from arhide.io.writer import stage_table
from arhide.layouts.ids import argsort_ids

_TOTAL_LABEL = re.compile(r"(grand )?totals?:?|sum(me)?:?|average:?|mean:?", re.IGNORECASE)
_MAX_LISTED_COLUMNS = 20


class TableEdits(NamedTuple):
    """How a release differs from its original."""

    source_rows: SourceRows
    permutation: Integers | None = None  # if shuffled, the original's row for each released row


@dataclass(frozen=True, eq=False, repr=False)
class NumericDataset:
    """A table's cells as they were read, and their values. Rows are in the order of `key`."""

    file: Table
    cells: pl.DataFrame
    table: RankedTable
    decimal_marks: dict[str, str | None]  # for each numeric column; None if it is ambiguous
    key: str | None  # the first id column whose values are distinct
    file_rows: Integers  # the index of each row in `file.frame`

    def get_dialect(self, output: PathLike | None) -> Dialect:
        """Return the dialect of a release that is named `output`."""
        id_names = [name for name in self.decimal_marks if self.table[name].is_id]
        dialect = self.file.get_dialect(output, numeric_columns=id_names)
        return replace(dialect, decimal_mark="," if "," in self.decimal_marks.values() else ".")

    def build_frame(self, edits: TableEdits) -> pl.DataFrame:
        """Return the cells of a release. Shuffling also renumbers the key from 1."""
        numbers = (
            columns.to_numbers(cells, self.table[cells.name], cells.name in edits.source_rows)
            for cells in self.cells
        )
        frame = pl.DataFrame(list(numbers))
        frame = frame.with_columns(frame[name][rows] for name, rows in edits.source_rows.items())
        if edits.permutation is None:
            return frame
        frame = frame[edits.permutation]
        return frame.with_columns(_renumber_ids(frame[self.key])) if self.key else frame

    def stage_release(self, edits: TableEdits, output: PathLike | None) -> NumericDataset:
        """Write a release to a private file in the format of `output`, and read it back.

        Raises InputError unless the file has exactly the edited values.
        """
        dialect = self.get_dialect(output)
        file = stage_table(self.build_frame(edits), dialect)
        release = _parse_table(file, (), dialect.decimal_mark, self)
        expected = self.table
        for name, rows in edits.source_rows.items():
            expected = expected.with_column(expected[name].take_rows(rows))
        if edits.permutation is not None:
            expected = expected.take_rows(edits.permutation)
            expected = expected.with_column(release.table[self.key]) if self.key else expected
        if changed := expected.count_changed_cells(release.table):
            raise InputError(
                f'the {dialect.format} format would change values in column "{min(changed)}".',
                "Write the release in another format.",
            )
        return release

    def get_row_labels(self, edits: TableEdits) -> Any:
        """Return the unnamed pandas index for a release, or None if it would undo a reordering."""
        is_reordered = edits.permutation is not None or (np.diff(self.file_rows) < 0).any()
        if self.file.row_labels is None or is_reordered:
            return None
        return self.file.row_labels[self.file.lines[self.file_rows].to_numpy() - 1]

    def iter_bytes(self) -> Iterator[bytes]:
        """Yield the content of a staged release."""
        assert self.file.source
        return self.file.source.iter_bytes()

    def __repr__(self) -> str:
        return f"<{self.table.name}: {self.cells.height:,} rows of {self.cells.width} columns>"


def read_dataset(data: Any, options: IntervalOptions) -> NumericDataset:
    """Read a path, a frame or another dataset, without the excluded rows and columns."""
    file = _open_table(data, options).filter_rows(options.where)
    ignored = file.find_columns(options.ignore_column, "ignore_column")
    return _parse_table(file, [file.names[index] for index in ignored], options.decimal, None)


def read_release(data: Any, options: IntervalOptions, original: NumericDataset) -> NumericDataset:
    """Read a release with the columns of `original`, whose file format can be another."""
    if isinstance(data, str | os.PathLike):
        data = Source.open(data, options.encoding)
        options = replace(
            options,
            separator=None
            if get_output_format(data.name, original.file.name)
            else options.separator,
            sheet=options.sheet if detect_content(data) == "workbook" else None,
        )
    file = _open_table(data, options)
    if not file.has_header and file.width == original.cells.width:
        file = replace(file, name_overrides=original.cells.columns)
    ignored = [name for name in original.file.names if name not in original.table.columns]
    return _parse_table(file, ignored, options.decimal, original)


def _open_table(data: Any, options: IntervalOptions) -> Table:
    if isinstance(data, NumericDataset):
        return data.file
    file = read_table(
        data, encoding=options.encoding, separator=options.separator, sheet=options.sheet
    )
    if not file.has_schema:
        file = file.with_header(_detect_header(file) if options.header is None else options.header)
    if file.width < 2:
        raise InputError(
            f"{file.format_location()}: there is only one column.",
            t"Separate columns by commas, semicolons or tabs, or set {Option('separator')}.",
        )
    return file


def _detect_header(file: Table) -> bool:
    """Return whether the first row has text above the numeric columns."""
    first_cells = [
        cell
        for index, cell in enumerate(file.first_row)
        if columns.is_numeric_column(pl.Series(file.get_sample(index), dtype=pl.String))
    ]
    numbers = [cell for cell in first_cells if columns.is_number(cell)]
    words = [cell for cell in first_cells if cell not in numbers and not columns.is_missing(cell)]
    if words and len(numbers) >= len(words):
        raise InputError(
            f'{file.format_location()}, column {file.first_row.index(words[0]) + 1}: "{words[0]}" '
            f'is not a number, but "{numbers[0]}" is.',
            t"If this line names the columns, add {Option('header', True)}; otherwise correct it.",
        )
    return bool(words) or not first_cells


def _parse_table(
    file: Table, ignored: Sequence[str], decimal_mark: str | None, original: NumericDataset | None
) -> NumericDataset:
    """Parse the cells of `file`. A release takes its column types and its key from `original`."""
    cells = file.frame
    # In a release that has no extra row, a last row that is labelled "total" is a data row.
    if cells.height > (original.cells.height if original else 1) and _is_total(cells.row(-1)):
        cells = cells.head(-1)
    cells = cells.drop(ignored, strict=False)
    if original and cells.columns != original.cells.columns:
        raise _make_shape_error(file, cells, original)
    marks = _infer_decimal_marks(file, cells, decimal_mark, original)
    parsed = {
        name: columns.parse_column(
            file, cells[name], marks, original.table[name] if original else None
        )
        for name in cells.columns
    }
    # A row of missing values would be blank in a release, and readers skip blank rows.
    is_present = np.zeros(cells.height, bool)
    for name, column in parsed.items():
        is_present |= (
            cells[name].is_not_null().to_numpy() if column.parse_error else ~np.isnan(column.values)
        )
    rows = np.flatnonzero(is_present)
    if not len(rows):
        raise InputError(f"{file.name}: all its rows have only missing values. Check the file.")
    if original and len(rows) != original.cells.height:
        raise _make_shape_error(file, cells[rows], original)
    key = None
    for name, column in parsed.items():
        is_candidate = name == original.key if original else column.is_id
        if is_candidate and (id_order := argsort_ids(cells[rows, [name]])) is not None:
            key, rows = name, rows[id_order]
            break
    table = RankedTable(file.name, cells.height, parsed).take_rows(rows)
    return NumericDataset(file, cells[rows], table, marks, key, rows)


def _renumber_ids(ids: pl.Series) -> pl.Series:
    """Return the integers from 1, in the type of `ids` if that can represent them."""
    numbers = pl.Series(np.arange(1, len(ids) + 1))
    if ids.dtype.is_numeric():
        return concat_columns([numbers, ids.clear()]).alias(ids.name)
    return numbers.cast(pl.String).alias(ids.name)


def _is_total(row: Sequence[object]) -> bool:
    """Return whether the first non-empty cell of `row` labels it as a total."""
    texts = (str(cell).strip() for cell in row if cell is not None)
    return bool(_TOTAL_LABEL.fullmatch(next(filter(None, texts), "")))


def _make_shape_error(file: Table, cells: pl.DataFrame, original: NumericDataset) -> InputError:
    actual, expected = (
        f"{frame.height:,} rows of {format_list(frame.columns, _MAX_LISTED_COLUMNS)}"
        for frame in (cells, original.cells)
    )
    return InputError(
        f"{file.name} has {actual}, but {original.file.name} has {expected}.",
        "A release keeps the rows and columns of its original: check the two files.",
    )


def _infer_decimal_marks(
    file: Table, cells: pl.DataFrame, decimal_mark: str | None, original: NumericDataset | None
) -> dict[str, str | None]:
    """Return the decimal mark of each numeric column, unless `decimal_mark` sets them all.

    An ambiguous column, such as 1,234, has the mark of the other columns, or else the original's.
    """
    defaults = (
        original.decimal_marks
        if original
        else dict.fromkeys(column.name for column in cells if columns.is_numeric_column(column))
    )
    text_columns = [cells[name] for name in defaults if is_text(cells[name])]
    marks = {column.name: columns.infer_decimal_mark(column) for column in text_columns}
    distinct_marks = set(filter(None, marks.values()))
    has_comma = (format_cells(column).str.contains(",").any() for column in text_columns)
    if not distinct_marks and file.separator != ";" and not any(has_comma):
        distinct_marks = {"."}
    common_mark = min(distinct_marks) if len(distinct_marks) == 1 else None
    return {
        name: decimal_mark or marks.get(name) or common_mark or default
        for name, default in defaults.items()
    }
