"""The encoder of xlsx. Every value is stored exactly, and text never becomes a formula."""

import datetime
import io
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import polars as pl
lazy import xlsxwriter  # type: ignore[import-untyped]

from arhide.errors import LimitError
from arhide.io.dialect import Dialect
from arhide.io.objects import restore_values
from arhide.io.values import format_cells

_MAX_ROW_COUNT, _MAX_COLUMN_COUNT, _MAX_CELL_LENGTH = 1 << 20, 1 << 14, 32_767
_MAX_SHEET_NAME_LENGTH = 31
_MAX_DIGIT_COUNT = 15  # the precision of a spreadsheet's numbers
_FIRST_DATE = datetime.date(1900, 3, 1)  # programs disagree about the serial numbers before it
_CREATION_TIME = datetime.datetime(2000, 1, 1)  # a constant, so that the bytes are reproducible
_DATE_COLUMN_WIDTH = 20
_NUMBER_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


class _ExactFloat(float):
    """XlsxWriter formats a float with 16 digits, but some need 17."""

    def __format__(self, specification: str) -> str:
        return repr(float(self)).removesuffix(".0")


def make_sheet_name(name: str) -> str:
    """Return `name` without the characters that Excel forbids, truncated to its length limit."""
    return re.sub(r"[\[\]:*?/\\]", "_", name)[:_MAX_SHEET_NAME_LENGTH].strip("'")


def encode_workbook(frame: pl.DataFrame, dialect: Dialect) -> bytes:
    """Return `frame` as a workbook with one sheet."""
    if dialect.has_header + frame.height > _MAX_ROW_COUNT or frame.width > _MAX_COLUMN_COUNT:
        raise LimitError(
            f"a sheet has at most {_MAX_ROW_COUNT:,} rows and {_MAX_COLUMN_COUNT:,} columns; this "
            f"table has {frame.height:,} and {frame.width:,}. Write it as .csv or .parquet."
        )
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": _CREATION_TIME})
        sheet = workbook.add_worksheet(make_sheet_name(dialect.sheet or ""))
        styles = {
            kind: workbook.add_format({"num_format": pattern})
            for kind, pattern in _NUMBER_FORMATS.items()
        }
        for column, cells in enumerate(frame):
            header = [dialect.header_cells.get(cells.name, cells.name)] * dialect.has_header
            values = header + _convert_column(cells, dialect.typed_values.get(cells.name, {}))
            if styles.keys() & set(map(type, values)):
                sheet.set_column(column, column, _DATE_COLUMN_WIDTH)
            if values and column == 0 and not any(values):
                sheet.write_string(0, 0, "")  # a sheet is read from its first used column
            for row, value in enumerate(values):
                if isinstance(value, str):
                    _write_text(sheet, row, column, value)
                elif value is not None:
                    value = _ExactFloat(value) if isinstance(value, float | Decimal) else value
                    sheet.write(row, column, value, styles.get(type(value)))
    return buffer.getvalue()


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _MAX_CELL_LENGTH:
        raise LimitError(f"a cell has at most {_MAX_CELL_LENGTH:,} characters in xlsx. Use .csv.")
    if text.startswith("<r>") and text.endswith("</r>"):  # write_string would not escape this
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text)


def _convert_column(cells: pl.Series, typed_values: Mapping[str, object]) -> list[Any]:
    """Return the values of `cells` if a sheet can store them all exactly, or else their text."""
    texts = format_cells(cells)
    if cells.dtype in (pl.Date, pl.Datetime, pl.Time):
        # Python's types have four digits in a year, and a sheet resolves milliseconds.
        pattern = r"^(\d{4}-\d\d-\d\d)? ?(\d\d:\d\d:\d\d(\.\d{3}0*)?)?$"
        values = cells.to_list() if texts.str.contains(pattern).all() else texts.to_list()
    elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = (cells.fill_nan(None) if cells.dtype.is_float() else cells).to_list()
        values = (
            texts.cast(pl.Float64, strict=False).to_list() if cells.dtype == pl.Float32 else values
        )
    else:
        values = restore_values(texts.to_list(), typed_values) if typed_values else texts.to_list()
    return values if all(map(_is_storable, values)) else texts.to_list()


def _is_storable(value: object) -> bool:
    match value:
        case None | str() | bool() | datetime.time():
            return True
        case float():
            return abs(value) < 10**_MAX_DIGIT_COUNT
        case int() | Decimal():
            digits = re.sub(r"\D", "", re.sub(r"(\.\d*?)0+$", r"\1", f"{Decimal(value):f}"))
            return len(digits.lstrip("0")) <= _MAX_DIGIT_COUNT
        case datetime.date():
            return value.toordinal() >= _FIRST_DATE.toordinal()
    return False
