"""The one writer. Its bytes depend only on the values of a frame and on a dialect."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from arhide.io.delimited import NO_SEPARATOR, DelimitedReader
from arhide.io.dialect import Dialect
from arhide.io.frames import convert_types
from arhide.io.json_lines import read_json_lines
from arhide.io.objects import format_value, restore_values
from arhide.io.source import Source
from arhide.io.table import Table
from arhide.io.values import format_expression, make_json_compatible
from arhide.io.workbook_writer import encode_workbook
from arhide.model.arrays import map_in_threads
lazy from arhide.io.parquet import ParquetReader, encode_parquet
lazy from arhide.io.workbook import WorkbookReader

type Frames = pl.DataFrame | Iterable[pl.DataFrame]

_CELLS_PER_BATCH = 1 << 21


def write_table(frames: Frames, dialect: Dialect, name: str = "the release") -> Source:
    """Write a frame, or at least one batch of its rows, to a private temporary file.

    Cells are quoted only where necessary, nothing precedes the header, and the last line has its
    line end. CSV and TSV are written batch by batch.
    """
    batches = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    if dialect.format in ("csv", "tsv"):
        chunks = _iter_delimited_chunks(batches, dialect)
        return Source.from_text(name, chunks, dialect.encoding, has_bom=dialect.has_bom)
    frame = convert_types(pl.concat(batches).rechunk(), dialect)  # chunks would shape Parquet pages
    if dialect.format == "parquet":
        return Source.from_bytes(name, [encode_parquet(frame, dialect)])
    if dialect.format == "xlsx":
        frame = _spread_lists(frame) if dialect.is_ragged else frame
        return Source.from_bytes(name, [encode_workbook(frame, dialect)])
    return Source.from_bytes(name, [_encode_json_lines(frame, dialect)])


def stage_table(frames: Frames, dialect: Dialect, name: str = "the release") -> Table:
    """Call `write_table`, and return a table that reads those bytes under the frame's names."""
    batches = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    first = next(batches)
    source, names = write_table(chain([first], batches), dialect, name), first.columns
    if dialect.format == "parquet":
        return Table(ParquetReader(source), name_overrides=names)
    if dialect.format == "jsonl" and _has_list_lines(first, dialect):
        return Table(DelimitedReader(source, NO_SEPARATOR), has_header=False)
    if dialect.format == "jsonl":
        return Table(read_json_lines(source, dialect.get_field_names(names)), name_overrides=names)
    table = Table(
        WorkbookReader(source, None)
        if dialect.format == "xlsx"
        else DelimitedReader(source, dialect.separator, may_declare=dialect.declares_separator),
        has_header=dialect.has_header,
    )
    if dialect.is_ragged:
        return replace(table, is_ragged=table.is_text)
    return replace(table, name_overrides=names)


def _iter_delimited_chunks(batches: Iterator[pl.DataFrame], dialect: Dialect) -> Iterator[bytes]:
    first = next(batches)
    if dialect.declares_separator:
        yield f"sep={dialect.separator}{dialect.newline}".encode()
    if dialect.has_header:
        header = [dialect.header_cells.get(name, name) for name in first.columns]
        yield _encode_delimited(replace(dialect, is_ragged=True), pl.DataFrame({"": [header]}))
    row_count = 1 + _CELLS_PER_BATCH // first.width
    slices = (rows for batch in chain([first], batches) for rows in batch.iter_slices(row_count))
    yield from map_in_threads(partial(_encode_delimited, dialect), slices)


def _encode_delimited(dialect: Dialect, frame: pl.DataFrame) -> bytes:
    """Return the rows of `frame` as UTF-8 text. Null and the empty string are written alike."""
    if is_joined := dialect.is_ragged and pl.List in frame.dtypes:
        cells = (
            pl.nth(index).list.eval(_quote_cell(pl.element(), dtype.inner, dialect))
            if isinstance(dtype, pl.List)
            else _quote_cell(pl.nth(index), dtype, dialect)
            for index, dtype in enumerate(frame.dtypes)
        )
        frame = frame.select(pl.concat_list(cells).list.join(dialect.separator))
    else:
        frame = frame.with_columns(
            _format_delimited_cell(pl.col(dtype), dtype, dialect) for dtype in set(frame.dtypes)
        )
    buffer = io.BytesIO()
    frame.write_csv(
        buffer,
        include_header=False,
        separator=dialect.separator,
        line_terminator=dialect.newline,
        null_value=_get_empty_cell(dialect),
        quote_style="never" if is_joined else "necessary",
    )
    return buffer.getvalue()


def _quote_cell(cell: pl.Expr, dtype: Any, dialect: Dialect) -> pl.Expr:
    text = _format_delimited_cell(cell, dtype, dialect).cast(pl.String)
    needs_quotes = text.str.contains(rf'["\r\n\x{ord(dialect.separator):02x}]')
    quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(needs_quotes).then(quoted).otherwise(text).fill_null(_get_empty_cell(dialect))


def _get_empty_cell(dialect: Dialect) -> str:
    return '""' if dialect.separator == " " else ""  # a run of spaces is one separator


def _format_delimited_cell(cell: pl.Expr, dtype: Any, dialect: Dialect) -> pl.Expr:
    """Return the text of `cell`, with null for the empty string, which polars would quote."""
    if dtype.is_integer():  # polars formats these more quickly while it writes
        return cell
    text = format_expression(cell, dtype)
    if dialect.decimal_mark != "." and (dtype.is_float() or dtype.is_decimal()):
        text = text.str.replace(".", dialect.decimal_mark, literal=True)
    return pl.when(text.str.len_bytes() > 0).then(text)


def _encode_json_lines(frame: pl.DataFrame, dialect: Dialect) -> bytes:
    names, dtypes = frame.columns, frame.dtypes
    frame = frame.with_columns(
        make_json_compatible(pl.nth(index), dtype).alias(names[index])
        for index, dtype in enumerate(dtypes)
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.String))
    )
    typed_values = [dialect.typed_values.get(name, {}) for name in names]
    frame.columns = names = dialect.get_field_names(names)
    if not any(typed_values) and not _has_list_lines(frame, dialect):
        return frame.write_ndjson().encode()
    # polars writes only objects, and only columns of one type.
    columns = list(map(restore_values, map(pl.Series.to_list, frame), typed_values))
    objects = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    encode = json.JSONEncoder(
        ensure_ascii=False, separators=(",", ":"), default=format_value
    ).encode
    rows = columns[0] if _has_list_lines(frame, dialect) else objects
    return "".join(encode(row) + "\n" for row in rows).encode()


def _has_list_lines(frame: pl.DataFrame, dialect: Dialect) -> bool:
    return not dialect.has_header and frame.dtypes == [pl.List]


def _spread_lists(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace each column of lists by one column for each position in them."""
    columns = []
    for cells in frame:
        if cells.dtype != pl.List:
            columns.append(cells)
            continue
        for position in range(max(cells.list.len().to_numpy().max(initial=0), 1)):
            name = f"{cells.name} {position + 1}" if position else cells.name
            columns.append(cells.list.get(position, null_on_oob=True).alias(name))
    return pl.DataFrame(columns)
