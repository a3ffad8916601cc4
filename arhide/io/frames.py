"""Conversions from pandas, polars and Arrow frames, and to the frames that the API returns."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
lazy import pandas

from arhide.errors import InputError
from arhide.io.dialect import Dialect
from arhide.io.objects import build_series, restore_values
from arhide.io.reader import MemoryReader
from arhide.io.values import decode_text_columns, infer_type, is_encoded_text

_FRAME_NAME = "the frame"


def is_frame(data: object) -> bool:
    """Return whether `data` is a pandas, polars or Arrow frame, rather than a column or a list."""
    is_tabular = hasattr(data, "__arrow_c_stream__") or hasattr(data, "iloc")
    return isinstance(data, pl.LazyFrame) or (is_tabular and hasattr(type(data), "columns"))


def read_frame(data: Any) -> MemoryReader:
    """Read a frame. The levels of a pandas index come first, except unnamed integers."""
    if not hasattr(data, "iloc"):
        frame = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data)
        return MemoryReader(_FRAME_NAME, frame.columns, frame.get_columns())
    if data.columns.nlevels > 1:
        raise InputError("the frame must have one level of column names.")
    levels = map(data.index.get_level_values, range(data.index.nlevels))
    index = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    originals = [*index, *(column for _, column in data.items())]
    typed_values: dict[int, dict[str, object]] = {column: {} for column in range(len(originals))}
    reader = MemoryReader(
        _FRAME_NAME,
        ["" if column.name is None else str(column.name) for column in originals],
        list(map(_convert_pandas_column, originals, typed_values.values())),
    )
    reader.typed_values, reader.index_columns = typed_values, range(len(index))
    reader.pandas_columns = [(column.name, column.dtype) for column in originals]
    reader.row_labels = None if index else data.index
    return reader


def _convert_pandas_column(column: Any, typed_values: dict[str, object]) -> pl.Series:
    is_numpy = isinstance(getattr(column.dtype, "subtype", column.dtype), np.dtype)  # or sparse
    if is_numpy and column.dtype.kind in "biuf":
        return pl.Series(np.asarray(column), nan_to_null=True)
    if isinstance(column.dtype, pandas.DatetimeTZDtype) and not hasattr(column.dtype.tz, "key"):
        column = pandas.Series(column).dt.tz_convert("UTC")  # polars has no zone such as +05:30
    if column.dtype != object:  # pyarrow would reject or coerce objects of mixed types
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            if (cells := pl.Series(pl.from_pandas(column))).dtype not in (pl.Object, pl.Extension):
                return cells
    return build_series(column.tolist(), typed_values)


def to_polars(frame: pl.DataFrame, dialect: Dialect) -> pl.DataFrame:
    """Return `frame` with the column names and types that a release in `dialect` has."""
    result = decode_text_columns(convert_types(frame, dialect))
    result.columns = dialect.get_field_names(frame.columns)
    return result


def convert_types(frame: pl.DataFrame, dialect: Dialect) -> pl.DataFrame:
    """Parse the numeric columns of `dialect`, and delete every category that is not in use."""
    columns = []
    for cells in frame:
        if cells.name in dialect.numeric_columns:
            cells = infer_type(cells, dialect.numeric_columns[cells.name]).alias(cells.name)
        if cells.dtype.is_nested() or cells.dtype == pl.Enum:
            cells = cells.cast(_derive_public_type(cells))
        columns.append(cells)
    return pl.DataFrame(columns)


def _derive_public_type(cells: pl.Series) -> Any:
    """Return the type of `cells`, with each Enum, at any depth, reduced to the values in use."""
    dtype = cells.dtype
    if isinstance(dtype, pl.Enum):
        return pl.Enum(cells.drop_nulls().unique().sort().cast(pl.String))
    if isinstance(dtype, pl.List | pl.Array):
        inner = _derive_public_type(cells.explode(empty_as_null=False))
        return pl.Array(inner, dtype.size) if isinstance(dtype, pl.Array) else pl.List(inner)
    if isinstance(dtype, pl.Struct):
        return pl.Struct(
            {field.name: _derive_public_type(field) for field in cells.struct.unnest()}
        )
    return pl.String if is_encoded_text(dtype) else dtype


def to_pandas(frame: pl.DataFrame, dialect: Dialect | None = None) -> pandas.DataFrame:
    """Convert `frame` to pandas, restoring the labels, dtypes and index of `dialect`."""
    dialect = dialect or Dialect()
    columns: list[pandas.Series] = []
    index: list[pandas.Series] = []
    names = dialect.get_field_names(frame.columns)
    for cells, name in zip(decode_text_columns(convert_types(frame, dialect)), names, strict=True):
        label, dtype = dialect.pandas_columns.get(cells.name, (name, None))
        column = _build_pandas_column(cells, dtype, dialect).rename(label)
        (index if cells.name in dialect.index_names else columns).append(column)
    result = pandas.DataFrame(dict(enumerate(columns)), index=pandas.RangeIndex(frame.height))
    result.columns = [column.name for column in columns]
    return result.set_index(index) if index else result


def _build_pandas_column(cells: pl.Series, dtype: Any, dialect: Dialect) -> pandas.Series:
    typed_values = dialect.typed_values.get(cells.name, {})
    if typed_values or cells.dtype.is_nested():
        return pandas.Series(restore_values(cells.to_list(), typed_values), dtype=object)
    # With a dtype to restore, dates must not become timestamps, nor integers with nulls floats.
    is_restored = dtype is not None
    column = cells.to_pandas(date_as_object=is_restored, integer_object_nulls=is_restored)
    with suppress(TypeError, ValueError):  # such as integers that now have a missing value
        if is_restored and (converted := column.astype(dtype)).isna().equals(column.isna()):
            column = converted
    return column.cat.remove_unused_categories() if column.dtype == "category" else column
