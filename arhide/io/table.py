"""A table from any file or frame: its header, its columns and the selected rows."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from arhide.errors import InputError, Option, format_list, suggest_name
from arhide.io.codes import ColumnEncoder, EncodedColumn
from arhide.io.delimited import NO_SEPARATOR, DelimitedReader, detect_separator
from arhide.io.dialect import Dialect
from arhide.io.file_formats import FileFormat, detect_content, get_output_format, sample_lines
from arhide.io.frames import is_frame, read_frame
from arhide.io.json_lines import read_json_lines
from arhide.io.labels import normalize_column_name
from arhide.io.preamble import count_preamble_rows, find_common_width
from arhide.io.reader import LINE, ColumnKey, Extent, Reader, Row
from arhide.io.source import NoTransactionsError, PathLike, Source
from arhide.io.sql import SqlExpression
from arhide.io.values import format_expression, make_categorical
lazy from arhide.io.parquet import ParquetReader
lazy from arhide.io.workbook import WorkbookReader

__all__ = ["LINE", "Table", "is_frame", "read_table"]

_NAME_PATTERN = re.compile(r"\A(\^.*\$|\*)\Z")


@dataclass(frozen=True, eq=False)
class Table:
    """An interpretation of a file or frame. `dataclasses.replace` gives another one.

    Columns are identified by their indices, and are read only when they are requested.
    """

    reader: Reader
    preamble_row_count: int = 0  # the rows of `sample` above the header, such as titles
    has_header: bool = True
    is_ragged: bool = False  # for delimited text: column 0 is each row, as a list of its cells
    row_mask: pl.Series | None = None  # whether each row is selected
    name_overrides: Sequence[str] = ()  # column names to use instead of the header's
    prefers_numbers: bool = False  # whether "2" is the second column even if one has that name
    row_limit: int | None = None  # the number of rows to read, before `row_mask` applies
    replacements: Mapping[int, pl.Series] = frozendict()  # columns to use instead of the file's

    @property
    def name(self) -> str:
        return self.reader.name

    @property
    def source(self) -> Source | None:
        """The file, or None for a frame."""
        return self.reader.source

    @property
    def format(self) -> FileFormat:
        """The format of the file, or "csv" for a frame."""
        return self.reader.dialect.format

    @property
    def is_text(self) -> bool:
        """Whether the file is delimited text, in which every cell is a string."""
        return isinstance(self.reader, DelimitedReader)

    @property
    def separator(self) -> str | None:
        return self.reader.dialect.separator if self.is_text else None

    @property
    def is_list_lines(self) -> bool:
        """Whether each line is a JSON or Python list, which is read as one text cell."""
        return self.separator == NO_SEPARATOR

    @property
    def has_schema(self) -> bool:
        """Whether the format itself names the columns, so that there is always a header."""
        return self.reader.has_schema

    @property
    def notes(self) -> list[str]:
        """Sentences for the user about data that was not read."""
        return list(self.reader.notes)

    @property
    def row_labels(self) -> Any:
        """The index of a pandas frame if it is unnamed integers, and otherwise None."""
        return self.reader.row_labels

    @property
    def sample(self) -> list[Row]:
        """The first non-blank rows, including the preamble and the header."""
        return self.reader.sample

    @property
    def first_row(self) -> list[str]:
        """The labels of the first row below the preamble, whether it is a header or not."""
        return self.sample[self.preamble_row_count].cells

    @cached_property
    def sample_rows(self) -> list[list[str]]:
        """The labels of the sampled rows below `first_row`, without trailing empty cells."""
        return [row.cells for row in self.sample[self.preamble_row_count + 1 :]]

    def get_sample(self, column: int) -> list[str]:
        """Return the labels of `column` in `sample_rows`."""
        return [row[column] if column < len(row) else "" for row in self.sample_rows]

    @cached_property
    def width(self) -> int:
        """The number of columns."""
        if self.name_overrides:
            return len(self.name_overrides)
        if width := self.reader.measure_width(self.preamble_row_count):
            return width
        if self.has_header or self.has_schema:
            return len(self.first_row)
        rows = self.sample[self.preamble_row_count :]
        return min(find_common_width(rows), max(len(row.cells) for row in rows))

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for each column: `header`, `header (2)` or `column3`.

        A name that polars would take for a pattern, such as `^a.*$`, gets a trailing space.
        """
        if self.name_overrides:
            return list(self.name_overrides)
        header = dict(enumerate(self.first_row if self.has_header else ()))
        names: dict[str, None] = {}
        for column in range(self.width):
            name = stem = _NAME_PATTERN.sub(r"\g<0> ", header.get(column) or f"column{column + 1}")
            occurrence = 1
            while name in names:
                name = f"{stem} ({(occurrence := occurrence + 1)})"
            names[name] = None
        return list(names)

    def find_column(self, name: str, option: str) -> int:
        """Return the index of the column with the header `name`, or with that number from 1.

        `option` is the keyword that supplied `name`, for the error message.
        """
        is_number = name in map(str, range(1, max(len(self.first_row), self.width) + 1))
        if is_number and self.prefers_numbers:
            return int(name) - 1
        for normalize in (str, normalize_column_name):
            key = normalize(name)
            matches = [index for index, cell in enumerate(self.first_row) if normalize(cell) == key]
            if len(matches) == 1:
                return matches[0]
        if is_number:
            return int(name) - 1
        cause = "more than one column is" if matches else "no column is"
        raise InputError(
            t'{self.format_location()}: {cause} named "{name}" ({Option(option)}).'
            t"{suggest_name(name, self.first_row)} "
            t"Give a number from 1, or one of these: {format_list(self.first_row)}."
        )

    def find_columns(self, names: Sequence[str], option: str) -> list[int]:
        """Return the distinct columns of `names`. `a,b` names two, unless it is a header cell."""
        split_names = [[name] if name in self.first_row else name.split(",") for name in names]
        columns = (
            self.find_column(name.strip(), option) for group in split_names for name in group
        )
        return list(dict.fromkeys(columns))

    def match_columns(self, pattern: re.Pattern[str]) -> list[int]:
        """Return the columns whose normalized cell in `first_row` matches `pattern`."""
        return [index for index, name in enumerate(self._normal_names) if pattern.fullmatch(name)]

    @cached_property
    def _normal_names(self) -> list[str]:
        return list(map(normalize_column_name, self.first_row))

    def with_header(self, has_header: bool) -> Self:
        """Return the table with or without a header. A table with a schema always has one."""
        return replace(self, has_header=has_header or self.has_schema)

    def with_columns(self, replacements: Mapping[int, pl.Series]) -> Self:
        """Return the table with other cells in some columns: one for each row, selected or not."""
        return replace(self, replacements={**self.replacements, **replacements})

    def head(self, row_count: int) -> Self:
        """Return a table that reads only the first `row_count` rows."""
        return replace(self, row_limit=row_count)

    def format_location(self, line: int | None = None) -> str:
        """Return the file name and `line`, by default that of `first_row`, for a message."""
        line = self.sample[self.preamble_row_count].line if line is None else line
        unit = "line" if self.is_text or self.format == "jsonl" else "row"
        return f"{self.name}, {unit} {line}" if line else self.name

    def read_columns(
        self, columns: Sequence[ColumnKey], *, categorical: bool = False
    ) -> list[pl.Series]:
        """Read `columns`, which may include LINE, in one pass. Blank rows are included.

        Delimited text is read without padding, and its empty cells are null. With `categorical`,
        strings have the type of `make_categorical`, which needs much less memory.
        """
        dtype = make_categorical() if categorical else pl.String()
        batches = (self.convert_strings(batch, dtype) for batch in self.iter_batches(columns))
        frame = pl.concat(batches, rechunk=False)
        return [frame[str(column)] for column in columns]

    def convert_strings(self, batch: pl.DataFrame, dtype: pl.DataType) -> pl.DataFrame:
        """Cast the strings of `batch` to `dtype`. Delimited text is stripped, and null if empty."""
        strings = pl.col(pl.String)
        if self.is_text and self.is_ragged:
            return batch.with_columns(
                pl.col(pl.List(pl.String)).list.eval(pl.element().str.strip_chars())
            )
        if self.is_text:
            strings = strings.str.strip_chars().replace("", None)
        return batch.with_columns(strings.cast(dtype))

    def read_encoded(self, columns: Sequence[int]) -> list[EncodedColumn]:
        """Read `columns` in one pass, each as codes for its labels."""
        encoders: dict[int, ColumnEncoder] = {}
        for batch in self.iter_batches(columns):
            encoders = encoders or {key: ColumnEncoder(batch[str(key)]) for key in columns}
            for column, encoder in encoders.items():
                encoder.add_batch(batch[str(column)])
        encoded = {column: encoders.pop(column).finish() for column in list(encoders)}
        for column, (codes, labels, values) in encoded.items() if self.is_text else ():
            stripped = values.cast(pl.String).str.strip_chars().replace("", None)
            encoded[column] = EncodedColumn(codes, labels, stripped.cast(values.dtype))
        return [encoded[column] for column in columns]

    @property
    def _extent(self) -> Extent:
        width = None if self.is_ragged else self.width
        return Extent(self.preamble_row_count + self.has_header, self.has_header, width)

    def iter_batches(self, columns: Sequence[ColumnKey]) -> Iterator[pl.DataFrame]:
        """Yield consecutive selected rows of `columns`, with any padding that text cells have."""
        start = 0
        for batch in self.reader.iter_batches(list(dict.fromkeys(columns)), self._extent):
            if self.row_limit is not None:
                batch = batch.head(self.row_limit - start)
            row_count = batch.height
            for column in self.replacements.keys() & columns:
                cells = self.replacements[column].slice(start, row_count)
                batch = batch.with_columns(cells.alias(str(column)))
            if self.row_mask is not None:
                batch = batch.filter(self.row_mask.slice(start, row_count))
            yield batch
            if (start := start + row_count) == self.row_limit:
                break
        if not start:
            raise NoTransactionsError(f"{self.name}: it has no rows. Check the file.")

    @cached_property
    def _nonblank_rows(self) -> pl.DataFrame:
        frame = pl.DataFrame(self.read_columns([*range(self.width), LINE]))
        cells = frame.drop(LINE)
        texts = (format_expression(pl.col(dtype), dtype) for dtype in set(cells.dtypes))
        is_nonblank = cells.select(
            pl.any_horizontal(text.str.strip_chars() != "" for text in texts)
        )
        return frame.filter(is_nonblank.to_series())

    @property
    def frame(self) -> pl.DataFrame:
        """Every selected row that is not blank, with the column names `names`."""
        return pl.DataFrame(dict(zip(self.names, self._nonblank_rows, strict=False)))

    @property
    def lines(self) -> pl.Series:
        """The line number of each row of `frame`."""
        return self._nonblank_rows[LINE]

    @cached_property
    def sha256(self) -> str:
        """The digest of the decompressed file, or of the cells of a frame as CSV."""
        if self.source:
            return self.source.sha256
        frame = pl.DataFrame(self.read_columns(range(self.width)))
        texts = frame.with_columns(
            format_expression(pl.col(kind), kind) for kind in {*frame.dtypes}
        )
        return hashlib.sha256(f"{self.first_row}{texts.write_csv()}".encode()).hexdigest()

    def filter_rows(self, condition: str | None) -> Self:
        """Return the table with `row_mask` set to the rows that satisfy the SQL `condition`."""
        if condition is None:
            return self
        mask = replace(self, row_mask=None)._evaluate_sql(condition, "where", pl.Boolean)
        if not mask.any():
            raise NoTransactionsError(
                t'{self.name}: no row satisfies {Option("where")} "{condition}".'
            )
        return replace(self, row_mask=mask)

    def compute_values(self, sql: str) -> pl.Series:
        """Return the number that the expression `sql` gives for each row, with 0 for null."""
        return self._evaluate_sql(sql, "value", pl.Float64)

    def find_sql_columns(self, sql: str, option: str) -> list[int]:
        """Return the columns that the expression `sql` of the keyword `option` uses."""
        return [
            self.names.index(name) if name in self.names else self.find_column(name, option)
            for name in SqlExpression(sql, option, self.names).column_names
        ]

    def _evaluate_sql(self, sql: str, option: str, dtype: type[pl.DataType]) -> pl.Series:
        expression = SqlExpression(sql, option, self.names)
        cells = self.read_columns(self.find_sql_columns(sql, option) or [LINE], categorical=True)
        names = expression.column_names or [LINE]
        return expression.evaluate(dict(zip(names, cells, strict=True)), dtype)

    @cached_property
    def dialect(self) -> Dialect:
        """The dialect of the table in its own format."""
        names, header = self.names, self.sample[self.preamble_row_count].raw_cells
        if self.is_text:
            header = [cell.strip() for cell in header]
        typed_values = self.reader.get_typed_values(self._extent)
        return replace(
            self.reader.dialect,
            has_header=self.has_header,
            header_cells={
                name: cell
                for name, cell in zip(names, header, strict=False)
                if self.has_header and cell != name
            },
            is_ragged=self.is_ragged,
            typed_values={
                name: typed_values[index]
                for index, name in enumerate(names)
                if typed_values.get(index)
            },
            pandas_columns=dict(zip(names, self.reader.pandas_columns, strict=False)),
            index_names=[names[column] for column in self.reader.index_columns],
        )

    def get_dialect(
        self, output: PathLike | None = None, *, numeric_columns: Sequence[str] = ()
    ) -> Dialect:
        """Return the dialect in the format that the name `output` requires.

        If the table is text, a typed format stores its `numeric_columns` as numbers if they are.
        """
        decimal_marks = dict.fromkeys(numeric_columns, "." if self.separator == "," else ",")
        dialect = replace(self.dialect, numeric_columns=decimal_marks if self.is_text else {})
        if (output_format := get_output_format(output, self.name)) in (None, self.format):
            return dialect
        return replace(
            dialect, format=output_format, separator="", newline="\n", declares_separator=False
        )


def read_table(
    data: Any,
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    has_header: bool = True,
    sheet: str | None = None,
    expected_names: Sequence[str] = (),
    all_names: Sequence[str] = (),
) -> Table:
    """Open a table.

    Parameters
    ----------
    data
        A path, a Source, or a pandas, polars or Arrow frame.
    encoding
        The text encoding of a path.
    separator
        The separator of delimited text. By default it is detected.
    has_header
        Whether delimited text or a sheet has a header.
    sheet
        The worksheet. By default it is the first visible one, which must be the longest.
    expected_names
        Column names that identify the header row below a preamble.
    all_names
        The first columns of JSON Lines, which are null if no line has their keys.
    """
    if isinstance(data, str | os.PathLike):
        data = Source.open(data, encoding)
    if isinstance(data, Source):
        reader = _open_reader(data, separator, sheet, all_names)
    elif is_frame(data):
        reader = read_frame(data)
    else:
        raise InputError(f"a table must be a path or a frame; got a {type(data).__name__}.")
    table = Table(reader)
    if len(reader.sample) <= table.has_schema:
        raise NoTransactionsError(f"{reader.name}: it is empty. Check the data.")
    if table.has_schema:
        return table
    if table.is_list_lines:
        return table.with_header(False)
    return Table(reader, count_preamble_rows(reader.sample, expected_names), has_header)


def _open_reader(
    source: Source, separator: str | None, sheet: str | None, all_names: Sequence[str]
) -> Reader:
    content = detect_content(source)
    if content == "workbook":
        return WorkbookReader(source, sheet)
    if sheet is not None:
        raise InputError(t"{Option('sheet')} does not apply to {source.name}: it is no workbook.")
    if content == "parquet":
        return ParquetReader(source)
    if content == "objects":
        return read_json_lines(source, all_names)
    if content == "lists":
        return DelimitedReader(source, NO_SEPARATOR)
    return DelimitedReader(source, separator or detect_separator(sample_lines(source.read_head())))
