"""Parse the cells of a column into numbers or labels, and detect id columns.

A number can have either decimal mark, thousands separators, and a currency or percent sign.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from arhide.errors import Message, MessageLike, Option
from arhide.intervals.table import RankedColumn
from arhide.io.codes import factorize
from arhide.io.table import Table
from arhide.io.values import format_cells, format_labels, is_text, narrow_type

MISSING_VALUES = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null"})
DECIMAL_MARKS = (".", ",")
SAMPLE_SIZE = 300  # the cells from which a column's type and decimal mark are inferred
MIN_ID_DISTINCT_FRACTION = 0.9  # distinct values per row, in a column of ids

_UNIT = r"\s*[$€£¥%]?\s*"
_SPACE_SEPARATORS = " '\u2019\u00a0\u202f"  # thousands separators with either decimal mark


def _compile_number_pattern(decimal_mark: str, thousands_separator: str) -> re.Pattern[str]:
    separator = f"[{thousands_separator}{_SPACE_SEPARATORS}]"
    integer = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+)"
    mantissa = rf"(?:{integer}(?:[{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+)"
    return re.compile(rf"([-+\u2212]?){_UNIT}([-\u2212]?{mantissa}(?:[eE][-+]?[0-9]+)?){_UNIT}")


_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_TO_FLOAT_SYNTAX = {
    mark: str.maketrans({**dict.fromkeys(separator + _SPACE_SEPARATORS), mark: ".", "\u2212": "-"})
    for mark, separator in (".,", ",.")
}
# A column is an id if its name ends in one of _ID_WORDS. One of _KEY_WORDS is only evidence.
_ID_WORDS = {"uuid", "guid", "identifier", "zip", "zipcode", "postcode", "phone", "ssn"}
_KEY_WORDS = {"code", "number", "no", "nr", "num", "key", "index", "ref", "row", "unnamed"}
_LEADING_ZERO = r"^\s*0[0-9]+\s*$"
_LONG_INTEGER = r"^\s*[-+]?[0-9]{16,}\s*$"
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_VALUES


def parse_number(cell: str, decimal_mark: str) -> float | None:
    """Return the finite number in `cell`, or None if there is none.

    >>> parse_number("1.234,5 €", ","), parse_number("1,234.5", "."), parse_number("1,5", ".")
    (1234.5, 1234.5, None)
    """
    match = _NUMBER_PATTERNS[decimal_mark].fullmatch(cell.strip())
    if not match or (match[1] and match[2][0] in "-\u2212"):
        return None
    value = float((match[1] + match[2]).translate(_TO_FLOAT_SYNTAX[decimal_mark]))
    return value if math.isfinite(value) else None


def is_number(cell: str) -> bool:
    return any(parse_number(cell, mark) is not None for mark in DECIMAL_MARKS)


def is_numeric_column(cells: pl.Series) -> bool:
    """Return whether most non-missing cells of a sample are numbers."""
    if cells.dtype.is_numeric():
        return True
    sample = format_cells(cells.gather_every(len(cells) // SAMPLE_SIZE + 1))
    present = [cell for cell in sample if not is_missing(cell)]
    present = present or [cell for cell in format_cells(cells.unique()) if not is_missing(cell)]
    return 2 * sum(map(is_number, present)) > len(present)


def infer_decimal_mark(cells: pl.Series) -> str | None:
    """Return the decimal mark of most unambiguous `cells`, or None if all are ambiguous."""
    distinct_cells = cells.head(20 * SAMPLE_SIZE).unique(maintain_order=True).head(SAMPLE_SIZE)
    valid_marks = (
        [mark for mark in DECIMAL_MARKS if parse_number(cell, mark) is not None]
        for cell in format_cells(distinct_cells)
    )
    votes = Counter(marks[0] for marks in valid_marks if len(marks) == 1)
    return votes.most_common(1)[0][0] if votes else None


def parse_column(
    file: Table,
    cells: pl.Series,
    decimal_marks: Mapping[str, str | None],
    original: RankedColumn | None,
) -> RankedColumn:
    """Parse a column of `file`: as numbers if it is in `decimal_marks`, and otherwise as labels.

    A column of a release is coded like `original`, so that their values can be compared.
    """
    if cells.name in decimal_marks:
        column = _parse_numeric_column(file, cells, decimal_marks[cells.name])
        column = column.align_levels(original) if original else column
    else:
        column = _parse_text_column(cells, (original and original.labels) or ())
    return replace(column, is_id=original.is_id if original else _is_id_column(file, cells, column))


def _parse_numeric_column(file: Table, cells: pl.Series, decimal_mark: str | None) -> RankedColumn:
    """Parse `cells` as numbers, and record the first invalid cell in `parse_error`.

    If `decimal_mark` is None, a cell whose value depends on it is invalid.
    """
    if cells.dtype.is_integer() or cells.dtype == pl.Float64:
        castable, decimal_mark = cells, "."
    elif cells.dtype.is_numeric():  # through text, so that 0.1 in single precision is 0.1
        castable, decimal_mark = format_cells(cells), "."
    elif decimal_mark == ".":
        castable = format_cells(cells)
    else:  # "?" makes the cast fail for a cell that may have a thousands separator
        separator_pattern = r"\." if decimal_mark else "[.,]"
        castable = format_cells(cells).str.replace(separator_pattern, "?").str.replace(",", ".")
    values = castable.cast(pl.Float64, strict=False).to_numpy(writable=True)
    # The cells that polars could not cast are parsed in Python, each distinct cell once.
    failed_rows = np.flatnonzero(~np.isfinite(values))
    codes, distinct_cells = factorize(format_cells(cells.gather(failed_rows)))
    numbers = [parse_number(cell, decimal_mark or ".") for cell in distinct_cells]
    values[failed_rows] = np.array(numbers, float)[codes]
    column = RankedColumn.from_values(cells.name, values)
    for code, (cell, number) in enumerate(zip(distinct_cells, numbers, strict=True)):
        if (number is None or not decimal_mark) and (error := _validate_cell(cell, decimal_mark)):
            line = file.lines[int(failed_rows[np.argmax(codes == code)])]
            location = f'{file.format_location(line)}, column "{cells.name}": '
            return replace(column, parse_error=Message(location, error))
    return column


def _validate_cell(cell: str, decimal_mark: str | None) -> MessageLike | None:
    """Return the error in a cell of a numeric column, or None if the cell is valid."""
    numbers = {parse_number(cell, mark) for mark in (decimal_mark or DECIMAL_MARKS)}
    if is_missing(cell) or (len(numbers) == 1 and None not in numbers):
        return None
    if not is_number(cell):
        return (
            t'"{cell[:40]}" is not a number, but the column is numeric. Correct it, write ? for '
            t"a missing value, or select other columns with {Option('columns')}."
        )
    if decimal_mark:
        return (
            t'"{cell}" does not match the decimal mark "{decimal_mark}". '
            t"Correct it, or set {Option('decimal')}."
        )
    return t'"{cell}" has an ambiguous decimal mark. Set {Option("decimal")}.'


def _parse_text_column(cells: pl.Series, known_labels: Sequence[str]) -> RankedColumn:
    """Parse `cells` as labels. Each of `known_labels` retains its index."""
    codes, distinct_cells = factorize(cells)
    cell_labels = [" ".join(label.split()) for label in format_labels(distinct_cells)]
    present_labels = (label for label in cell_labels if label not in ("", "?"))
    labels = tuple(dict.fromkeys([*known_labels, *present_labels]))
    indices = {label: index for index, label in enumerate(labels)}
    values = np.array([*map(indices.get, cell_labels)], float)[codes]
    return RankedColumn.from_values(cells.name, values, labels)


def _is_id_column(file: Table, cells: pl.Series, column: RankedColumn) -> bool:
    """Return whether a column identifies rows.

    It does if its header names an id. A column of nearly distinct integers also does if its header
    names a key, if it has leading zeros, or if it is first and either unnamed or ascending.
    """
    index = file.names.index(cells.name)
    words = [
        word.lower() for word in _WORD.findall(file.first_row[index] if file.has_header else "")
    ]
    if "id" in words or not _ID_WORDS.isdisjoint(words[-1:]):
        return True
    return bool(
        not column.is_text
        and (column.levels == column.levels.round()).all()
        and len(column.levels) >= MIN_ID_DISTINCT_FRACTION * column.cumulative_counts[-1]
        and (
            not _KEY_WORDS.isdisjoint(words)
            or format_cells(cells).str.contains(_LEADING_ZERO).any()
            or (index == 0 and (not words or (np.diff(column.values) > 0).all()))
        )
    )


def to_numbers(cells: pl.Series, column: RankedColumn, is_edited: bool) -> pl.Series:
    """Convert the text of a measure to numbers, so that the writer formats all of them alike.

    Codes stay text: integers that a float would round, and unedited ones with leading zeros.
    """
    if not is_text(cells) or not column.is_measure or column.parse_error:
        return cells
    code_pattern = _LONG_INTEGER if is_edited else f"{_LONG_INTEGER}|{_LEADING_ZERO}"
    if format_cells(cells).str.contains(code_pattern).any():
        return cells
    return narrow_type(pl.Series(cells.name, column.values, nan_to_null=True))
