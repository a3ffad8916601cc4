"""The interface that each file format implements for `Table`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from arhide.errors import InputError
from arhide.io.dialect import Dialect
from arhide.io.labels import normalize_cell
from arhide.io.source import Source
from arhide.io.values import format_cells

LINE = "line"  # a pseudo-column: the line or row number of each row, from 1
SAMPLE_ROW_COUNT = 200

_SAMPLE_CELL_COUNT = 4000  # the sample of a wide table has fewer rows
_MIN_SAMPLE_ROW_COUNT = 8

type ColumnKey = int | str  # a column index, or LINE


class Row(NamedTuple):
    """One of the first non-blank rows of a table, as text."""

    cells: list[str]  # labels, without the trailing empty ones
    raw_cells: list[str]  # every cell, unquoted but not normalized
    line: int

    @classmethod
    def from_cells(cls, raw_cells: Sequence[str], line: int) -> Row:
        """Normalize `raw_cells`."""
        cells = list(map(normalize_cell, raw_cells))
        while cells and not cells[-1]:
            cells.pop()
        return cls(cells, list(raw_cells), line)


class Extent(NamedTuple):
    """The part of a file that contains the data."""

    skipped_row_count: int  # the rows of the sample above the data, header included
    has_header: bool
    width: int | None  # None reads each row of delimited text as one list


class Reader(ABC):
    """Reads columns on demand, so that a fault in an unused column is never an error."""

    name: str
    source: Source | None
    dialect: Dialect
    sample: list[Row]
    has_schema = False  # whether the format names its columns; sample[0] then has the names
    notes: Sequence[str] = ()
    index_columns: Sequence[int] = ()  # those that form the pandas index
    pandas_columns: Sequence[tuple[Any, Any]] = ()  # the label and dtype of each column
    row_labels: Any = None  # the index of a pandas frame, if it is not among the columns

    @abstractmethod
    def iter_batches(self, columns: Sequence[ColumnKey], extent: Extent) -> Iterator[pl.DataFrame]:
        """Yield consecutive rows of the distinct `columns`, each named `str(column)`."""

    def get_typed_values(self, extent: Extent) -> Mapping[int, Mapping[str, object]]:
        """Return `Dialect.typed_values`, by column index."""
        return {}

    def measure_width(self, skipped_row_count: int) -> int:
        """Return the number of columns in use below the skipped rows, or 0 if it is unknown."""
        return 0


class MemoryReader(Reader):
    """Named columns in memory: those of a frame, or those parsed from JSON Lines."""

    has_schema = True

    def __init__(
        self,
        name: str,
        names: Sequence[str],
        columns: Sequence[pl.Series],
        source: Source | None = None,
    ) -> None:
        self.name, self.source, self.dialect = name, source, Dialect()
        self.columns = columns
        self.lines: pl.Series | None = None
        self.typed_values: dict[int, dict[str, object]] = {}
        self.errors: dict[int, InputError] = {}  # each is raised when its column is read
        row_count = count_sample_rows(len(self.columns))
        self.sample = build_sample(names, [cells.head(row_count) for cells in columns])

    def iter_batches(self, columns: Sequence[ColumnKey], extent: Extent) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame({str(column): self._get_column(column) for column in columns})

    def get_typed_values(self, extent: Extent) -> Mapping[int, Mapping[str, object]]:
        return self.typed_values

    def _get_column(self, column: ColumnKey) -> pl.Series:
        if isinstance(column, str):
            row_numbers = pl.int_range(1, len(self.columns[0]) + 1, dtype=pl.UInt32, eager=True)
            return row_numbers if self.lines is None else self.lines
        if column in self.errors:
            raise self.errors[column]
        return self.columns[column]


def count_sample_rows(width: int) -> int:
    """Return how many rows to sample from a table with `width` columns."""
    return min(SAMPLE_ROW_COUNT, _MIN_SAMPLE_ROW_COUNT + _SAMPLE_CELL_COUNT // max(width, 1))


def build_sample(names: Sequence[str], columns: Sequence[pl.Series]) -> list[Row]:
    """Return the `names` of a schema as a header, and then the non-blank rows of `columns`."""
    texts: list[str] = []
    # One conversion for adjacent columns of one type: a table may have thousands of them.
    for _, group in groupby(columns, lambda cells: cells.dtype):
        texts += format_cells(pl.concat(group).alias("")).to_list()
    row_count = len(columns[0]) if columns else 0
    rows = (Row.from_cells(texts[row::row_count], row + 1) for row in range(row_count))
    return [
        Row(list(map(normalize_cell, names)), list(names), 0),
        *(row for row in rows if row.cells),
    ]
