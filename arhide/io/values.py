"""Conversions of a column between its type and text."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from arhide.io.labels import normalize_cell
from arhide.model.arrays import Ints

MAX_EXACT_INTEGER = 1 << 53  # every integer up to this magnitude is a float

# Text with a leading zero or over 15 digits is a code, which conversion to a number would change.
_INTEGER = r"^[-+]?(0|[1-9]\d{0,14})$"
_DECIMAL = r"^[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]\d+)?$"
_BOOLEAN = "(?i)^(true|false)$"

_CATEGORY_NAMESPACE = "arhide"
_UUID_BYTES = 16
_MAX_EPOCH_DAYS = 90_000_000  # polars panics when it formats a date beyond the year 262,000
_TICKS_PER_DAY = {"ms": 86_400_000, "us": 86_400_000_000}


def make_categorical() -> pl.Categorical:
    """Return a type that stores text in four bytes a cell, and shares its codes with no other.

    It only saves memory: the writer stores such a column as plain text.
    """
    return pl.Categorical(pl.Categories.random(_CATEGORY_NAMESPACE))


def is_encoded_text(dtype: Any) -> bool:
    """Return whether `dtype` comes from `make_categorical`."""
    return isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _CATEGORY_NAMESPACE


def decode_text_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert each column with a type from `make_categorical` to plain text."""
    return frame.cast({dtype: pl.String for dtype in frame.dtypes if is_encoded_text(dtype)})


def is_text(cells: pl.Series) -> bool:
    """Return whether `cells` are strings, categorical or not."""
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)


def format_expression(cells: pl.Expr, dtype: Any) -> pl.Expr:
    """Return the text of `cells`, whose type is `dtype`. Nested values become JSON.

    Nulls and NaN are null. A float without a fraction has the text of the equal integer.
    """
    if dtype == pl.Boolean:
        return cells.cast(pl.String).str.to_titlecase()
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype == pl.Duration:
        return cells.dt.to_string()
    if dtype in (pl.Date, pl.Datetime):
        return _format_timestamps(cells, dtype)
    if dtype == pl.Binary:
        return cells.map_batches(_decode_binary, pl.String)
    if isinstance(dtype, pl.BaseExtension):
        return format_expression(cells.ext.storage(), dtype.ext_storage())
    if dtype.is_nested():
        return cells.map_batches(_encode_json, pl.String)
    return cells.cast(pl.String)


def _format_timestamps(cells: pl.Expr, dtype: Any) -> pl.Expr:
    """Omit a zero fraction and a time of midnight. Out-of-range sentinels become "infinity"."""
    if (time_unit := getattr(dtype, "time_unit", None)) != "ns":
        limit = _MAX_EPOCH_DAYS * _TICKS_PER_DAY.get(time_unit or "", 1)
        ticks = cells.to_physical()
        finite = pl.when(ticks.is_between(-limit, limit)).then(cells).cast(pl.String)
        cells = finite.fill_null(
            pl.when(ticks > 0).then(pl.lit("infinity")).when(ticks < 0).then(pl.lit("-infinity"))
        )
    return cells.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$|\.0+([-+])", "${2}")


def _decode_binary(cells: pl.Series) -> pl.Series:
    return pl.Series(list(map(_decode_bytes, cells.to_list())), dtype=pl.String)


def _decode_bytes(value: bytes | None) -> str | None:
    """Return printable UTF-8 as text, other values of 16 bytes as a UUID, and the rest in hex."""
    if value is None:
        return None
    with suppress(UnicodeDecodeError):
        if (text := value.decode()).isprintable():
            return text
    return str(UUID(bytes=value)) if len(value) == _UUID_BYTES else value.hex()


def _encode_json(cells: pl.Series) -> pl.Series:
    value = make_json_compatible(pl.col("v"), cells.dtype).alias("v")
    objects = cells.to_frame("v").select(pl.struct(value).struct.json_encode()).to_series()
    return objects.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)


def make_json_compatible(cells: pl.Expr, dtype: Any) -> pl.Expr:
    """Convert to text, at any depth of `cells`, the values for which JSON has no type."""
    if isinstance(dtype, pl.List | pl.Array):
        lists = cells.cast(pl.List(dtype.inner))
        return lists.list.eval(make_json_compatible(pl.element(), dtype.inner))
    if isinstance(dtype, pl.Struct):
        fields = (
            make_json_compatible(cells.struct[index], field.dtype).alias(field.name)
            for index, field in enumerate(dtype.fields)
        )
        return pl.when(cells.is_not_null()).then(pl.struct(fields)) if dtype.fields else cells
    has_json_type = dtype.is_numeric() or dtype in (pl.Boolean, pl.Null, pl.Map)
    return cells if has_json_type else format_expression(cells, dtype)


def format_cells(cells: pl.Series) -> pl.Series:
    """Return the text of each cell. A missing value is the empty string."""
    if is_text(cells) or cells.dtype.is_integer():
        return cells.cast(pl.String).fill_null("")
    text = format_expression(pl.col("cell"), cells.dtype).fill_null("")
    return cells.to_frame("cell").select(text).to_series().alias(cells.name)


def format_labels(cells: pl.Series) -> pl.Series:
    """Return `normalize_cell` of the text of each cell."""
    texts = format_cells(cells)
    if cells.dtype.is_numeric() or not len(rows := texts.str.contains("^ | $|[^ -~]").arg_true()):
        return texts
    return texts.scatter(rows, list(map(normalize_cell, texts.gather(rows))))


def infer_type(cells: pl.Series, decimal_mark: str = ".") -> pl.Series:
    """Convert text to integers, floats or Booleans if all its non-empty cells are such.

    >>> columns = ["7", ""], ["7", "1.5"], ["7", "007"]
    >>> [infer_type(pl.Series(column)).to_list() for column in columns]
    [[7, None], [7.0, 1.5], ['7', '007']]
    """
    if not is_text(cells):
        return cells
    distinct = cells.unique().drop_nulls()
    texts = format_labels(distinct).replace("", None).str.replace(decimal_mark, ".", literal=True)
    for pattern, dtype in ((_INTEGER, pl.Int64), (_DECIMAL, pl.Float64), (_BOOLEAN, pl.Boolean)):
        if texts.count() and texts.str.contains(pattern).all():
            return cells.replace_strict(distinct, _parse_texts(texts, dtype()), default=None)
    return cells.cast(pl.String)


def narrow_type(cells: pl.Series) -> pl.Series:
    """Convert floats to integers, and timestamps to dates, if that changes no value."""
    for wide, narrow in ((pl.Float64, pl.Int64), (pl.Datetime, pl.Date)):
        if cells.dtype == wide:
            narrowed = cells.cast(narrow, strict=False)
            return narrowed if narrowed.cast(cells.dtype).equals(cells) else cells
    return cells


def _parse_texts(texts: pl.Series, dtype: Any) -> pl.Series:
    """Invert `format_cells`. Text that is not a value of `dtype` becomes null."""
    if dtype == pl.Boolean:
        return texts.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    if dtype == pl.Date:
        return texts.str.to_date("%F", strict=False)
    if dtype == pl.Time:
        return texts.str.to_time("%T%.f", strict=False)
    if dtype == pl.Datetime:
        timestamps = texts.str.replace(r"^(\d+-\d\d-\d\d)$", "$1 00:00:00")
        pattern = "%F %T%.f%:z" if dtype.time_zone else "%F %T%.f"
        return timestamps.str.strptime(dtype, pattern, strict=False)
    if dtype == pl.Binary:
        is_hex = texts.str.contains("^([0-9a-f]{2}-?){16,}$")
        decoded = texts.str.replace_all("-", "").str.decode("hex", strict=False)
        return decoded.zip_with(is_hex, texts.cast(pl.Binary))
    return texts.str.json_decode(dtype) if dtype.is_nested() else texts.cast(dtype, strict=False)


def _convert_exactly(cells: pl.Series, dtype: Any) -> pl.Series | None:
    """Return `cells` as `dtype`, or None if that would change a value."""
    if cells.dtype == dtype:
        return cells
    texts = format_cells(cells)
    with suppress(pl.exceptions.PolarsError):
        converted = _parse_texts(texts.replace("", None), dtype)
        results = format_cells(converted)
        if dtype.is_float() or dtype.is_decimal():  # 1.50 equals 1.5
            texts, results = (
                side.str.replace(r"\.0*$|(\.\d*[1-9])0+$", "$1") for side in (texts, results)
            )
        if dtype.is_nested() or texts.str.to_lowercase().equals(results.str.to_lowercase()):
            return converted
    return None


def concat_columns(columns: Sequence[pl.Series]) -> pl.Series:
    """Concatenate `columns` in a type of theirs that changes no value, or else as text.

    The types of later columns are preferred, and any type is preferred to plain text.

    >>> [concat_columns([pl.Series([text]), pl.Series([2])]).to_list() for text in ("1", "01")]
    [[1, 2], ['01', '2']]
    """
    for dtype in dict.fromkeys(cells.dtype for cells in reversed(columns)):
        if dtype not in (pl.String, pl.Null):
            converted = [_convert_exactly(cells, dtype) for cells in columns]
            if len(exact := [cells for cells in converted if cells is not None]) == len(columns):
                return pl.concat(exact)
    return pl.concat([format_cells(cells).replace("", None) for cells in columns])


def split_into_lists(cells: pl.Series, lengths: Ints) -> pl.Series:
    """Split `cells` into consecutive lists with the given `lengths`.

    >>> split_into_lists(pl.Series([1, 2, 3]), np.array([2, 0, 1])).to_list()
    [[1, 2], [], [3]]
    """
    rows = pl.Series("row", np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths))
    frame = pl.DataFrame([rows.set_sorted(), cells.alias("cell")])
    lists = frame.group_by("row", maintain_order=True).agg("cell")["cell"].alias(cells.name)
    if len(lists) == len(lengths):
        return lists
    indices = np.where(lengths > 0, np.cumsum(lengths > 0) - 1, len(lists))
    return lists.append(pl.Series([[]], dtype=lists.dtype)).gather(indices)
