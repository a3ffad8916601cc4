"""Vectorized text formatting with numpy.

A column of text cells is a byte matrix with one row for each cell. Short cells are padded with
0xFF, which never occurs in UTF-8, and which `remove_padding` deletes.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arhide.model.arrays import Floats, Ints

type Cells = NDArray[np.uint8]
type LookupTable = NDArray[Any]

_PADDING = b"\xff"
_MAX_ALIGNED_WIDTH = 16  # numpy copies elements fastest if their size is a power of two up to this
_DIGIT_GROUP_BASE = 10_000  # digits are looked up four at a time


def build_lookup_table(texts: Mapping[int, str], code_count: int) -> LookupTable:
    """Return the table for `format_codes`. A code that is not in `texts` gets empty text."""
    encoded = [text.encode() for text in texts.values()]
    width = max(map(len, encoded), default=1)
    if width <= _MAX_ALIGNED_WIDTH:
        width = 1 << (width - 1).bit_length()
    table = np.full((code_count, width), _PADDING[0], np.uint8).view(f"V{width}")[:, 0]
    padded = b"".join(text.ljust(width, _PADDING) for text in encoded)
    table[list(texts)] = np.frombuffer(padded, table.dtype)
    return table


def format_codes(table: LookupTable, codes: Ints) -> Cells:
    """Return one cell for each code or, if `codes` is a matrix, for each of its rows."""
    return table.take(codes if codes.ndim == 2 else codes[:, None]).view(np.uint8)


def format_integers(values: Ints) -> Cells:
    """Return one cell for each non-negative integer."""
    digit_count = len(str(values.max(initial=0)))
    cells = _format_zero_filled(values, digit_count)
    for column in range(digit_count - 1):
        is_leading_zero = values < 10 ** (digit_count - 1 - column)
        cells[:, column] |= is_leading_zero.view(np.uint8) * _PADDING[0]
    return cells


def format_decimals(values: Floats, precision: int) -> list[Cells | bytes]:
    """Return the columns of non-negative numbers, rounded to `precision` decimal places."""
    scaled = np.rint(values * 10**precision).astype(np.int64)
    integer_parts = scaled // 10**precision
    fractions = _format_zero_filled(scaled - integer_parts * 10**precision, precision)
    return [format_integers(integer_parts), b".", fractions]


def join_columns(*columns: Cells | bytes) -> bytes:
    r"""Concatenate the cells row by row. A column of type bytes is the same in every row.

    >>> counts, fractions = np.array([7, 12345]), np.array([0.5, 1 / 3])
    >>> join_columns(format_integers(counts), b" ", *format_decimals(fractions, 2), b"\n")
    b'7 0.50\n12345 0.33\n'
    """
    row_count = next(len(column) for column in columns if not isinstance(column, bytes))
    template = [
        column if isinstance(column, bytes) else _PADDING * column.shape[1] for column in columns
    ]
    text = np.tile(np.frombuffer(b"".join(template), np.uint8), (row_count, 1))
    start = 0
    for column, width in zip(columns, map(len, template), strict=True):
        if width and not isinstance(column, bytes):
            # Copying a cell as one element is much faster than copying its bytes.
            text[:, start : start + width].view(f"V{width}")[...] = column.view(f"V{width}")
        start += width
    return remove_padding(text)


def remove_padding(cells: Cells) -> bytes:
    """Concatenate `cells` without their padding."""
    return cells.tobytes().translate(None, _PADDING)


def _format_zero_filled(values: Ints, digit_count: int) -> Cells:
    groups = np.empty((len(values), -(-digit_count // 4)), np.uint32)
    for column in reversed(range(groups.shape[1])):
        quotients = values // _DIGIT_GROUP_BASE
        groups[:, column] = _build_digit_table().take(values - quotients * _DIGIT_GROUP_BASE)
        values = quotients
    return groups.view(np.uint8)[:, -digit_count:]


@cache
def _build_digit_table() -> Ints:
    """Return the four ASCII digits of each number below 10,000, as one uint32."""
    digits = np.arange(_DIGIT_GROUP_BASE)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")
    return digits.astype(np.uint8).view(np.uint32)[:, 0]
