"""A dataset as a polars or pandas frame, and the values of an expression over its rows."""

import polars as pl
lazy import pandas

from arhide.errors import Option, UnsupportedError
from arhide.io import frames
from arhide.io.dialect import Dialect
from arhide.layouts.dataset import Dataset, FileDataset
from arhide.layouts.long import LongMapping
from arhide.layouts.pairs import LINE_NUMBER, Pairs
from arhide.layouts.tabular import TabularDataset
from arhide.model.arrays import Floats, Ints


def to_polars(release: FileDataset, original: FileDataset) -> pl.DataFrame:
    """Return a staged release with its named columns, or else as `transaction` and `item`."""
    return frames.to_polars(*_build_frame(release, original))


def to_pandas(release: FileDataset, original: FileDataset) -> pandas.DataFrame:
    """Return `to_polars` as a pandas frame, with the labels, types and index of `original`."""
    frame, dialect = _build_frame(release, original)
    result = frames.to_pandas(frame, dialect)
    rows, line_numbers = release.source_rows, original.line_numbers
    if rows is None or line_numbers is None or not isinstance(original, TabularDataset):
        return result
    row_labels = original.mapping.table.row_labels
    # The original's index would undo a shuffle.
    if row_labels is None or len(rows) != len(result) or not (rows[1:] > rows[:-1]).all():
        return result
    return result.set_axis(row_labels[line_numbers[rows] - 1]) if dialect.pandas_columns else result


def _build_frame(release: FileDataset, original: FileDataset) -> tuple[pl.DataFrame, Dialect]:
    if isinstance(release, TabularDataset) and release.staged_from:
        dataset, pairs, _ = release.staged_from
        if (mapping := dataset.mapping).has_named_columns and mapping.table.has_header:
            return pl.concat(mapping.build_frames(pairs)), mapping.get_dialect(None)
    pairs = Pairs.from_database(release.database)
    ids = pairs.transactions[LINE_NUMBER] if release.ids is None else release.ids
    items = pl.Series(pairs.labels).cast(pl.Int64 if original.has_integer_items else pl.String)
    return pl.DataFrame({"transaction": ids[pairs.rows], "item": items[pairs.items]}), Dialect()


def evaluate_row_values(dataset: Dataset, expression: str) -> tuple[Ints, Ints, Floats]:
    """Return the transaction, the item code and the value of an SQL expression, for each row."""
    if not (isinstance(dataset, TabularDataset) and isinstance(dataset.mapping, LongMapping)):
        raise UnsupportedError(
            t"{Option('value')} requires one file in {Option('layout', 'long')}, which "
            t"{dataset.name} is not.",
            "Omit it: the report still counts transactions.",
        )
    pairs = dataset.pairs.recode_items(dataset.database.labels)
    values = dataset.mapping.table.compute_values(expression).filter(dataset.mapping.pair_mask)
    return pairs.rows, pairs.items, values.to_numpy()
