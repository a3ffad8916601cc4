"""Transaction ids: their text and their order."""

import numpy as np
import polars as pl

from arhide.io.values import format_cells, format_labels
from arhide.model.arrays import Ints

_MAX_DIGITS = 20  # a run of digits within text is padded to this length for sorting


def format_ids(keys: pl.DataFrame) -> pl.Series:
    """Return the text of each row's key. The cells of a composite key are joined by " / "."""
    texts = keys.with_columns(map(format_labels, keys))
    return texts.select(id=pl.concat_str(pl.all(), separator=" / ")).to_series()


def make_sort_key(cells: pl.Series) -> pl.Series:
    """Return values that sort `cells` with numbers as numbers, also within text.

    The order depends only on the text of the cells, so every file format gives the same one.

    >>> make_sort_key(pl.Series(["R10", "R9", "Q11"])).arg_sort().to_list()
    [2, 1, 0]
    """
    if cells.dtype.is_integer():
        return cells
    texts = (cells if cells.dtype == pl.String else format_labels(cells)).replace("", None)
    for dtype in (pl.Int64, pl.Float64):
        numbers = texts.cast(dtype, strict=False)
        if numbers.null_count() == texts.null_count():
            return numbers
    if texts.str.len_bytes().n_unique() == 1:
        return texts
    padded = texts.str.replace_all(r"\d+", "0" * _MAX_DIGITS + "${0}")
    return padded.str.replace_all(rf"0*(\d{{{_MAX_DIGITS}}})", "${1}")


def argsort_ids(keys: pl.DataFrame) -> Ints | None:
    """Return the rows in ascending order of their `keys`, or None if two keys are equal."""
    sort_keys = list(map(make_sort_key, keys))
    if (sort_keys[0][1:] > sort_keys[0][:-1]).fill_null(False).all():
        return np.arange(keys.height)
    if keys.n_unique() < keys.height:
        return None
    # The text breaks the tie between ids such as 7 and 007.
    columns = [*sort_keys, *map(format_cells, keys)]
    frame = pl.DataFrame({str(index): cells for index, cells in enumerate(columns)})
    return frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy()
